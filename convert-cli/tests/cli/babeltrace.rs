//! Scripts for `babeltrace2` run unchanged.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::support::{Outcome, Sandbox, testdata, tree};

/// Each case is a line for the shell, and what it printed with Babeltrace 2.1.1.
const TRANSCRIPTS: &str = include_str!("../../../testdata/babeltrace/transcripts.txt");

const TRACES: [(&str, &str); 5] = [
    ("gaps", "ctf/lttng-compact-gaps"),
    ("pids", "ctf/lttng-per-pid"),
    ("snapshots", "ctf/lttng-two-snapshots"),
    ("bits", "ctf/barectf-bits-be"),
    ("flags", "babeltrace/flags"),
];

fn with_traces() -> Sandbox {
    let sandbox = Sandbox::new();
    TRACES.iter().for_each(|(name, trace)| symlink(testdata(trace), sandbox.path(name)).unwrap());
    sandbox
}

/// Set `BABELTRACE` to the real one, to check the transcripts themselves.
#[test]
fn transcripts() {
    let program = std::env::var("BABELTRACE").unwrap_or(env!("CARGO_BIN_EXE_tracebridge").to_owned());
    let links = Sandbox::new();
    symlink(program, links.path("babeltrace2")).unwrap();
    let search_path = format!("{}:{}", links.path("").display(), std::env::var("PATH").unwrap());
    for case in TRANSCRIPTS.split_terminator("\n\n") {
        let (command, wanted) = case.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        let sandbox = with_traces();
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(sandbox.path(""));
        let outcome = Outcome::of(shell.envs([("PATH", &*search_path), ("TZ", "UTC"), ("LC_ALL", "C")]));
        assert_eq!(outcome.text().trim_end_matches('\n'), wanted, "{command}\n{}", outcome.stderr);
    }
}

#[test]
fn what_we_lack_gets_one_line_with_the_nearest_command() {
    let cases: [(&[&str], _); 7] = [
        (&["-v", "run"], "`run`; give the components to `convert`"),
        (&["query", "src.ctf.fs", "x"], "`query`; `tracebridge info --json`"),
        (&["list-plugins"], "`list-plugins`; `tracebridge formats`"),
        (&["gaps", "--run-args-0"], "`tracebridge convert --explain`"),
        (&["gaps", "-c", "sink.text.details"], "`sink.text.details`; `tracebridge info --verbose`"),
        (&["gaps", "-c", "sink.other.thing"], "`sink.other.thing`; it loads no plugins"),
        (&["gaps", "-c", "sink.text.pretty", "-p", "no-delt=yes"], "did you mean `no-delta`?"),
    ];
    for (arguments, part) in cases {
        let outcome = with_traces().run(&[&["babeltrace"], arguments].concat()).expect(1).says(part);
        assert_eq!((outcome.stderr.lines().count(), outcome.stdout.len()), (1, 0), "{arguments:?}");
    }
}

#[test]
fn other_commands_point_to_this_mode() {
    let sandbox = with_traces();
    let cases: [&[&str]; 3] = [
        &["gaps", "-o", "dummy"],
        &["convert", "gaps", "-o", "ctf", "-w", "out"],
        &["convert", "gaps", "-o", "text"],
    ];
    for arguments in cases {
        sandbox.run(arguments).expect(2).says("`tracebridge babeltrace ARGS` takes its command line");
    }
    assert!(!sandbox.run(&["gaps", "--unknown"]).expect(2).stderr.contains("Babeltrace"));
    sandbox.run(&["mytrace"]).expect(2).says("mytrace: no such file or folder");
}

#[test]
fn text_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    let trace = tree(testdata("babeltrace/flags").as_ref());
    trace.iter().for_each(|(name, bytes)| sandbox.write(&format!("all/trace/{name}"), bytes));
    sandbox.write("log", "[    1.000000] a\n");
    symlink("all/trace/stream", sandbox.path("link")).unwrap();
    let cases: [&[&str]; 3] = [
        &["all", "-w", "link"],
        &["all/trace", "-o", "ctf-metadata", "-w", "all/trace/metadata"],
        &["-c", "src.text.dmesg", "-p", "path=log", "-w", "log"],
    ];
    for arguments in cases {
        sandbox.run(&[&["babeltrace"], arguments].concat()).expect(1).says("would replace an input");
    }
    assert_eq!(tree(&sandbox.path("all/trace")), trace);
    assert_eq!(sandbox.read("log"), b"[    1.000000] a\n");
}

#[test]
fn a_cut_trace_is_copied_up_to_the_cut_and_fails() {
    let sandbox = Sandbox::new();
    let mut trace = tree(testdata("ctf/barectf-bits-be").as_ref());
    let stream = trace.iter_mut().find(|(name, _)| *name != "metadata").unwrap().1;
    stream.truncate(stream.len() / 2 + 7);
    trace.iter().for_each(|(name, bytes)| sandbox.write(&format!("cut/{name}"), bytes));
    let sound = sandbox.run(&["babeltrace", "cut"]).expect(1).text();
    assert!(!sound.is_empty());
    sandbox.run(&["babeltrace", "cut", "-o", "ctf", "-w", "out"]).expect(1);
    assert_eq!(sandbox.ok(&["babeltrace", "out"]), sound);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn losses_are_kept_or_ignored() {
    let sandbox = Sandbox::new();
    let lines = r#"/* CTF 1.8 */ typealias integer { size = 8; } := u8; trace { major = 1; minor = 8; byte_order = le; };
        stream { packet.context := struct { u8 packet_size; u8 events_discarded; }; };
        event { name = e; fields := struct { u8 v; }; };"#;
    sandbox.write("lossy/metadata", lines);
    sandbox.write("lossy/stream", [24, 0, 1, 24, 5, 2]);
    for (params, lost) in [("path=kept", true), ("path=ignored,ignore-discarded-events=yes", false)] {
        sandbox.ok(&["babeltrace", "lossy", "-c", "sink.ctf.fs", "-p", params]);
        let outcome = sandbox.run(&["babeltrace", if lost { "kept" } else { "ignored" }]).expect(0);
        assert_eq!(outcome.text(), "e: { v = 1 }\ne: { v = 2 }\n");
        assert_eq!(outcome.stderr.contains("discarded 5 events"), lost, "{}", outcome.stderr);
    }
    assert_eq!(sandbox.run(&["babeltrace", "-l", "N", "lossy"]).expect(0).stderr, "");
}

#[test]
fn a_kernel_log_converts_like_any_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("boot.log", "<6>[    0.500000] up\n<3>[    1.250000] down\n  and out\n");
    let errors = sandbox.ok(&["boot.log", "--level", "error", "--clock-seconds"]);
    assert_eq!(errors, "[1.250000000] (+?.?????????) string: { str = \"down\" }\n");
    sandbox.ok(&["convert", "boot.log", "-o", "boot.ctrace", "--verify"]);
    sandbox.ok(&["babeltrace", "-c", "src.text.dmesg", "-p", "path=boot.log", "-o", "ctf", "-w", "out"]);
    assert_eq!(sandbox.ok(&["babeltrace", "out/boot.log"]), sandbox.ok(&["boot.ctrace"]));
}

#[test]
fn a_kernel_log_beside_a_trace_is_not_merged_unasked() {
    let sandbox = with_traces();
    sandbox.write("crash/dmesg.txt", "[    0.500000] up\n");
    symlink(testdata("babeltrace/flags"), sandbox.path("crash/trace")).unwrap();
    let outcome =
        sandbox.run(&["crash"]).expect(0).says("crash/dmesg.txt: this lies beside traces of other formats");
    assert_eq!(outcome.text(), sandbox.ok(&["flags"]));
}

#[test]
fn lines_without_times_get_none_in_ctf() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "a\n");
    sandbox.ok(&["babeltrace", "-c", "src.text.dmesg", "-p", "path=log", "-o", "ctf", "-w", "out"]);
    assert_eq!(sandbox.ok(&["babeltrace", "out"]), "string: { str = \"a\" }\n");
}

#[test]
fn a_closed_stdout_costs_no_trace() {
    let sandbox = with_traces();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Outcome::of(sandbox.command(&["babeltrace", "pids", "-o", "ctf", "-w", "out"]).stdout(writer)).expect(0);
    assert_eq!(sandbox.ok(&["babeltrace", "out"]), sandbox.ok(&["pids"]));
}
