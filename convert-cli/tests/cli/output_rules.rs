//! An output is whole or absent, and never harms what is there.

use crate::support::{Sandbox, testdata, tree};

#[test]
fn only_force_replaces_and_only_a_file_or_a_trace() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/lttng-compact-gaps"));
    sandbox.write("old.cdt", "old");
    sandbox.run(&["convert", &input, "-o", "old.cdt"]).expect(1).says("--force");
    assert_eq!(sandbox.read("old.cdt"), b"old");
    sandbox.ok(&["convert", &input, "-o", "old.cdt", "--force"]);
    sandbox.ok(&["convert", &input, "-o", "home/run", "--to", "ctf2"]);
    sandbox.ok(&["convert", "old.cdt", "-o", "home/run", "--to", "ctf", "--force"]);
    sandbox.ok(&["diff", &input, "home/run"]);
    sandbox.write("home/thesis.txt", "precious");
    sandbox
        .run(&["convert", &input, "-o", "home", "--to", "ctf", "--force"])
        .expect(1)
        .says("more than a trace");
    assert_eq!(sandbox.read("home/thesis.txt"), b"precious");
}

#[test]
fn an_input_is_never_replaced_or_added_to() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &testdata("ctf/barectf-bits-be"), "-o", "all/run", "--to", "ctf"]);
    for output in ["all/run", "all", "all/./run/main_0", "all/run/new"] {
        sandbox.run(&["convert", "all/run", "-o", output, "--to", "heph", "--force"]).expect(1).says("input");
    }
    sandbox.ok(&["diff", "all/run", &testdata("ctf/barectf-bits-be")]);
}

#[test]
fn damaged_input_leaves_nothing() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/garbage-in-middle.heph"));
    sandbox
        .run(&["convert", &input, "-o", "a.cdt", "-o", "new/b.jsonl"])
        .expect(1)
        .says("byte ")
        .says("--salvage");
    assert_eq!(sandbox.names(), [""; 0]);
    sandbox.run(&["convert", &input, "-o", "a.cdt", "--salvage"]).expect(3).says("skipped 333 bytes");
    assert_eq!(sandbox.json(&["info", "a.cdt", "--json"])["gaps"], 1);
    let report = sandbox.run(&["check", &input, "--json"]).expect(1).json();
    assert_eq!((&report["status"], &report["findings"][0]["code"]), (&"damaged".into(), &"bad-magic".into()));
}

#[test]
fn bytes_do_not_depend_on_the_number_of_threads() {
    let (sandbox, registry) = (Sandbox::new(), tracebridge::registry());
    sandbox.ok(&["generate", "--preset", "kernel", "--events", "20000", "-o", "in", "--to", "ctf"]);
    for threads in ["1", "8"] {
        for format in registry.formats().iter().map(|format| format.info()).filter(|info| info.writes) {
            let [there, back] = ["there", "back"].map(|way| format!("{threads}/{}-{way}", format.name));
            sandbox.ok(&["convert", "in", "-o", &there, "--to", format.name, "--threads", threads]);
            if format.reads {
                sandbox.ok(&["convert", &there, "-o", &back, "--to", "heph", "--threads", threads]);
            }
        }
    }
    let [one, eight] = ["1", "8"].map(|threads| tree(&sandbox.path(threads)));
    assert!(one.keys().eq(eight.keys()));
    one.iter().for_each(|(name, bytes)| assert!(*bytes == eight[name], "{name}"));
}

#[cfg(unix)]
mod unix {
    use std::{
        os::unix::process::ExitStatusExt,
        process::{Command, Stdio},
        time::Duration,
    };

    use crate::support::{Outcome, Sandbox, testdata};

    #[test]
    fn a_file_size_limit_leaves_the_old_output() {
        let sandbox = Sandbox::new();
        sandbox.write("out", "old");
        for format in ["heph", "ctf"] {
            let mut shell = Command::new("sh");
            shell.args([
                "-c",
                "ulimit -f 8 && exec \"$@\"",
                "sh",
                env!("CARGO_BIN_EXE_tracebridge"),
                "convert",
            ]);
            shell.args([&testdata("cdt/s10_tutorial.cdt"), "-o", "out", "--to", format, "--force"]);
            Outcome::of(shell.current_dir(sandbox.path(""))).expect(1).says("too large");
            assert_eq!((sandbox.names(), sandbox.read("out")), (vec!["out".to_owned()], b"old".to_vec()));
        }
    }

    #[test]
    fn a_signal_leaves_the_old_output() {
        for (signal, number) in [("HUP", 1), ("INT", 2), ("TERM", 15), ("KILL", 9)] {
            let sandbox = Sandbox::new();
            sandbox.write("out.heph", "old");
            // Not endless: under `nohup` a signal is ignored, and the test must fail before the disk is full.
            let lengthy =
                ["generate", "--preset", "actors", "--events", "10000000", "-o", "out.heph", "--force"];
            let mut child = sandbox.command(&lengthy).spawn().unwrap();
            while sandbox.names().len() < 2 {
                assert_eq!(child.try_wait().unwrap(), None);
                std::thread::sleep(Duration::from_millis(5));
            }
            let kill = format!("kill -{signal} {}", child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            assert_eq!(child.wait().unwrap().signal(), Some(number));
            assert_eq!(sandbox.read("out.heph"), b"old");
            assert_eq!(sandbox.names().len(), if signal == "KILL" { 2 } else { 1 }, "{signal}");
        }
    }

    #[test]
    fn a_closed_pipe_is_no_failure() {
        let mut command = Sandbox::new().command(&["cat", &testdata("cdt/s10_tutorial.cdt")]);
        let mut child =
            command.current_dir("/").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_full_stdout_is_a_failure() {
        let (sandbox, input) = (Sandbox::new(), testdata("heph/nan-infinity.heph"));
        for command in ["cat", "info", "check"] {
            let full = std::fs::File::create("/dev/full").unwrap();
            Outcome::of(sandbox.command(&[command, &input]).stdout(full))
                .expect(1)
                .says("<stdout>: No space left");
        }
    }
}
