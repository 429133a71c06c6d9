//! Pipes and compressed files are read as they come.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use crate::support::{Outcome, Sandbox};

/// Gives `input` to the command on a pipe that stays open, and waits for `lines` of output.
fn prints_while_open(sandbox: &Sandbox, arguments: &[&str], input: &[u8], lines: usize) -> String {
    let mut child = sandbox.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(input).unwrap();
    let mut out = BufReader::new(child.stdout.take().unwrap());
    let (printed, arrived) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut text = String::new();
        (0..lines).for_each(|_| _ = out.read_line(&mut text).unwrap());
        _ = printed.send(text);
        std::io::copy(&mut out, &mut std::io::sink())
    });
    // The deadline only keeps a fault from hanging the tests.
    let text = arrived.recv_timeout(std::time::Duration::from_secs(60));
    assert!(child.wait().unwrap().success());
    text.expect("nothing was printed while the pipe was open")
}

#[test]
fn a_pipe_is_printed_while_it_is_open() {
    let sandbox = Sandbox::new();
    for name in ["a.heph", "a.heph.gz", "a.jsonl", "a.jsonl.zst"] {
        sandbox.preset("actors", 3, name);
        let wanted = sandbox.ok(&["cat", name]);
        for flags in [["--threads", "1"], ["--threads", "4"], ["--name", "*"], ["--shift", "0s"]] {
            let arguments = [&["cat", "-"][..], &flags].concat();
            assert_eq!(prints_while_open(&sandbox, &arguments, &sandbox.read(name), 3), wanted, "{name}");
        }
    }
    let line = prints_while_open(&sandbox, &["cat", "-"], b"{\"time\":1,\"name\":\"first\"}\n", 1);
    assert!(line.contains("first"), "{line}");
}

#[test]
fn a_converted_file_is_printed_while_its_pipe_is_open() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 5, "k.ctf");
    sandbox.ok(&["convert", "k.ctf", "-o", "k.heph"]);
    let printed = prints_while_open(&sandbox, &["cat", "-"], &sandbox.read("k.heph"), 5);
    assert_eq!(printed, sandbox.ok(&["cat", "k.ctf"]));
}

#[test]
fn a_pipe_is_merged_with_a_file_as_far_as_it_has_come() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 5, "a.heph");
    let first = prints_while_open(&sandbox, &["cat", "-", "a.heph"], &sandbox.read("a.heph"), 9);
    assert!(first.lines().count() == 9 && sandbox.ok(&["cat", "a.heph", "a.heph"]).starts_with(&first));
}

#[test]
fn only_a_format_that_seeks_needs_the_temporary_folder() {
    let sandbox = Sandbox::new();
    for (name, status) in [("a.heph.zst", 0), ("a.jsonl.gz", 0), ("a.cdt.gz", 1)] {
        sandbox.preset("actors", 2000, name);
        sandbox.run(&["check", name, "--temp-dir", "absent"]).expect(status);
        let mut piped = sandbox.command(&["check", "-", "--temp-dir", "absent"]);
        Outcome::of(piped.stdin(std::fs::File::open(sandbox.path(name)).unwrap())).expect(status);
    }
}

#[test]
fn a_timeline_is_not_taken_for_damaged_lines() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 5, "a.heph");
    sandbox.ok(&["convert", "a.heph", "-o", "a.json", "--to", "chrome"]);
    assert_eq!(sandbox.json(&["info", "a.json", "--json"])["format"], "chrome");
    let outcome = sandbox.run(&["info", "a.json", "--from", "jsonl"]).expect(1);
    assert!(!outcome.stderr.contains("--salvage"), "{}", outcome.stderr);
}

#[test]
fn a_missing_temporary_folder_is_named_with_its_flag() {
    let sandbox = Sandbox::new();
    // Over 8 MiB, so that a .ctrace file leaves memory.
    sandbox.write(
        "long.jsonl",
        format!("{{\"name\":\"a\",\"fields\":{{\"t\":\"{}\"}}}}\n", "x".repeat(30_000)).repeat(300),
    );
    let cases: [&[&str]; 3] = [
        &["-o", "out.ctrace", "-O", "compression=none"],
        &["-o", "out.heph", "--split-size", "1M"],
        &["-o", "out.cdt", "-O", "schema=12"],
    ];
    for flags in cases {
        let outcome = sandbox.run(&[&["convert", "long.jsonl", "--temp-dir", "absent"], flags].concat());
        outcome.expect(1).says("error: absent: ").says("choose a --temp-dir that can be written");
    }
    assert_eq!(sandbox.names(), ["long.jsonl"]);
}

#[test]
fn a_capture_warns_of_a_missing_temporary_folder_before_anything_arrives() {
    let sandbox = Sandbox::new();
    // The timeout only keeps a fault from hanging the tests.
    let mut command = sandbox.command(&["convert", "-", "--follow", "--timeout=60s", "--temp-dir=absent"]);
    command.args(["-o", "live.heph"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    let warning = messages.next().unwrap().unwrap();
    assert!(
        warning.contains("warning: absent: ") && warning.contains("a long capture needs it"),
        "{warning}"
    );
    let event = "{\"name\":\"a\",\"time\":1}\n";
    child.stdin.take().unwrap().write_all(event.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());

    sandbox.write("in.jsonl", event);
    let stored = sandbox.run(&["convert", "in.jsonl", "--temp-dir=absent", "-o", "stored.heph"]);
    assert!(!stored.expect(0).stderr.contains("absent"));
}
