//! Reading CTF. Each `.txt` beside a trace is what Babeltrace 2.1 prints for it.

use std::fs;

use crate::support::{Sandbox, testdata};

#[test]
fn recorded_traces_print_as_in_babeltrace() {
    for name in ["barectf-bits-be", "ctf2-made-all-be", "lttng-compact-gaps"] {
        let wanted = fs::read(testdata(&format!("ctf/{name}.txt"))).unwrap();
        let got = Sandbox::new().run(&["cat", &testdata(&format!("ctf/{name}")), "--clock-gmt"]).expect(0);
        assert_eq!(got.text(), String::from_utf8_lossy(&wanted), "{name}");
    }
}

#[test]
fn a_cut_stream_needs_salvage() {
    let (sandbox, stream) = (Sandbox::new(), fs::read(testdata("ctf/barectf-bits-be/main_0")).unwrap());
    sandbox.write("metadata", fs::read(testdata("ctf/barectf-bits-be/metadata")).unwrap());
    sandbox.write("main_0", &stream[..stream.len() / 2 + 100]);
    sandbox.run(&["cat", "."]).expect(1).says("main_0").says("--salvage");
    let salvaged = sandbox.run(&["cat", ".", "--salvage", "--clock-gmt"]).expect(3).text();
    let whole = fs::read_to_string(testdata("ctf/barectf-bits-be.txt")).unwrap();
    assert!(salvaged.lines().count() >= 90 && whole.starts_with(&salvaged));
}

#[cfg(unix)]
#[test]
fn streams_can_outnumber_open_files() {
    let sandbox = Sandbox::new();
    let metadata = "trace { major = 1; minor = 8; byte_order = le; };
        stream { event.header := struct { integer { size = 16; } timestamp; }; };
        event { name = tick; };";
    sandbox.write("metadata", metadata);
    for time in 1..=500u16 {
        sandbox.write(&format!("cpu{time}"), [time, time + 500].map(u16::to_le_bytes).concat());
    }
    let mut command = std::process::Command::new("sh");
    let script = "ulimit -n 32 && exec \"$0\" cat . --clock-cycles --no-delta";
    command.args(["-c", script, env!("CARGO_BIN_EXE_tracebridge")]).current_dir(sandbox.path(""));
    let wanted: String = (1..=1000).map(|time| format!("[{time:020}] tick: \n")).collect();
    assert_eq!(crate::support::Outcome::of(&mut command).expect(0).text(), wanted);
}

#[test]
fn long_event_headers_without_packet_sizes_verify() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/long-header-no-size"));
    for format in ["ctf", "ctf2", "ctrace"] {
        sandbox.ok(&["convert", &input, "-o", format, "--to", format, "--verify"]);
        sandbox.ok(&["convert", format, "-o", "back", "--to", "ctf", "--force"]);
        sandbox.ok(&["diff", &input, "back"]);
    }
}
