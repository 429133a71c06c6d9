//! Inputs that are still being made: growing files and folders, pipes, and sockets on loopback.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    net::{TcpListener, TcpStream, UdpSocket},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use crate::support::{Outcome, Sandbox, testdata};

/// A command that runs beside the test, with its output in the files `stdout` and `stderr`.
struct Running<'a>(Child, &'a Sandbox);

impl<'a> Running<'a> {
    fn start(sandbox: &'a Sandbox, arguments: &[&str]) -> Self {
        let file = |name| fs::File::create(sandbox.path(name)).unwrap();
        let mut command = sandbox.command(arguments);
        Self(
            command.stdin(Stdio::piped()).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap(),
            sandbox,
        )
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.0.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    #[track_caller]
    fn await_lines(&self, count: usize) {
        until(|| {
            (self.1.read("stdout").iter().filter(|&&byte| byte == b'\n').count() >= count).then_some(())
        });
    }

    /// SIGTERM, because a shell's background jobs ignore SIGINT.
    fn stop(self) -> Outcome {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
        self.end()
    }

    fn end(mut self) -> Outcome {
        let status = until(|| self.0.try_wait().unwrap()).code().unwrap_or(-1);
        Outcome {
            status,
            stdout: self.1.read("stdout"),
            stderr: String::from_utf8(self.1.read("stderr")).unwrap(),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[track_caller]
fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn append(sandbox: &Sandbox, name: &str, bytes: &[u8]) {
    OpenOptions::new().append(true).create(true).open(sandbox.path(name)).unwrap().write_all(bytes).unwrap();
}

/// A server that sends `bytes` to its first client, and then closes.
fn serve(bytes: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(&bytes));
    url
}

/// The option that names the metadata of a board's trace, and its stream.
fn board(name: &str, stream: &str) -> (String, Vec<u8>) {
    let folder = testdata(&format!("boards/{name}"));
    (format!("metadata={folder}/metadata"), fs::read(format!("{folder}/{stream}")).unwrap())
}

#[test]
fn a_growing_file_is_printed_as_it_grows() {
    for name in ["a.heph", "a.jsonl"] {
        let sandbox = Sandbox::new();
        sandbox.preset("actors", 50, name);
        let bytes = sandbox.read(name);
        let (first, rest) = bytes.split_at(bytes.len() * 2 / 3);
        sandbox.write("growing", first);
        let running = Running::start(&sandbox, &["cat", "--follow", "growing"]);
        running.await_lines(5);
        append(&sandbox, "growing", rest);
        running.await_lines(50);
        assert_eq!(running.stop().expect(0).text(), sandbox.ok(&["cat", name]));
    }
}

#[test]
fn a_stop_inside_an_event_keeps_whole_outputs() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 50, "a.heph");
    let bytes = sandbox.read("a.heph");
    let outputs = ["o.cdt", "o.ctf", "o.ctrace", "o.parquet"];
    let mut arguments = vec!["convert", "-", "--follow"];
    arguments.extend(outputs.iter().flat_map(|output| ["-o", output]));
    let mut running = Running::start(&sandbox, &arguments);
    running.feed(&bytes[..bytes.len() - 3]);
    until(|| sandbox.names().iter().any(|name| name.starts_with('.')).then_some(()));
    running.stop().expect(0).says("the capture was stopped here");
    for output in outputs {
        assert_eq!(sandbox.ok(&["cat", output]), sandbox.ok(&["cat", "a.heph", "--limit", "49"]), "{output}");
    }
}

#[test]
fn a_growing_folder_gains_packets_streams_traces_and_classes() {
    let sandbox = Sandbox::new();
    let whole = testdata("ctf/barectf-arrays-le");
    let metadata = fs::read_to_string(format!("{whole}/metadata")).unwrap();
    let stream =
        crate::support::tree(whole.as_ref()).into_iter().find(|(name, _)| name != "metadata").unwrap().1;
    let count = sandbox.ok(&["cat", &whole]).lines().count();
    sandbox.write("run/notes.txt", "not a stream\n");
    let running = Running::start(&sandbox, &["cat", "--follow", "run", "--no-delta"]);
    // The events come before the metadata has all their classes.
    let (early, late) = metadata.split_at(metadata.rfind("event {").unwrap());
    sandbox.write("run/metadata", early);
    for piece in stream.chunks(stream.len() / 3 + 1) {
        append(&sandbox, "run/chan", piece);
        std::thread::sleep(Duration::from_millis(30));
    }
    append(&sandbox, "run/metadata", late.as_bytes());
    running.await_lines(count);
    sandbox.write("run/second/metadata", &metadata);
    sandbox.write("run/second/chan", &stream);
    running.await_lines(2 * count);
    let outcome = running.stop().expect(0).says("notes.txt: this is not a data stream");
    assert_eq!(outcome.text(), sandbox.ok(&["cat", &whole, "--no-delta"]).repeat(2));
}

#[test]
fn a_bare_stream_is_printed_while_its_pipe_is_open() {
    let (sandbox, (metadata, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    for salvage in [None, Some("--salvage")] {
        let mut running =
            Running::start(&sandbox, &[&["cat", "-", "-I", &metadata], salvage.as_slice()].concat());
        running.feed(&stream);
        running.await_lines(80);
        drop(running.0.stdin.take());
        assert_eq!(running.end().expect(0).text(), sandbox.ok(&["cat", &testdata("boards/rtos-threads")]));
    }
}

#[test]
fn a_bare_stream_over_tcp_becomes_an_ordinary_trace() {
    let (sandbox, (metadata, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    sandbox.ok(&["convert", &serve(stream.clone()), "-I", &metadata, "-o", "out", "--to", "ctf", "--verify"]);
    assert_eq!(sandbox.read("out/stream"), stream);
    let (metadata, stream) = board("cpus-on-one-link", "link");
    sandbox
        .run(&["convert", &serve(stream), "-I", &metadata, "-o", "cpus.ctf", "--verify"])
        .expect(0)
        .says("discarded 7");
    assert_eq!(sandbox.run(&["cat", "cpus.ctf", "--format", "jsonl"]).numbers("v"), Vec::from_iter(0..40));
}

#[test]
fn a_sender_that_dies_leaves_an_error_and_what_had_arrived() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 50, "a.heph");
    let mut bytes = sandbox.read("a.heph");
    bytes.pop();
    sandbox.run(&["convert", &serve(bytes), "-o", "o.heph"]).expect(1).says("the output is kept");
    assert_eq!(sandbox.ok(&["cat", "o.heph"]).lines().count(), 49);
}

#[test]
fn a_sender_that_stalls_fails_after_the_timeout() {
    let (sandbox, (metadata, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("tcp-listen://:{}", address.port());
    let running =
        Running::start(&sandbox, &["convert", &url, "-I", &metadata, "-o", "o.jsonl", "--timeout", "2s"]);
    let mut socket = until(|| TcpStream::connect(address).ok());
    socket.write_all(&stream).unwrap();
    running.end().expect(1).says("nothing has arrived for 2s");
    assert_eq!(sandbox.ok(&["cat", "o.jsonl"]).lines().count(), 80);
}

#[test]
fn lost_repeated_and_reordered_datagrams_are_counted() {
    let sandbox = Sandbox::new();
    let metadata = "/* CTF 1.8 */ typealias integer { size = 8; } := u8;
        trace { major = 1; minor = 8; byte_order = le; };
        stream { packet.context := struct { u8 packet_size; u8 packet_seq_num; }; event.header := struct { u8 timestamp; }; };
        event { name = e; fields := struct { u8 v; }; };";
    sandbox.write("metadata", metadata);
    let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("udp-listen://:{}", address.port());
    let running = Running::start(&sandbox, &["cat", &url, "-I", "metadata=metadata", "--format", "jsonl"]);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |numbers: &[u8]| {
        let datagram: Vec<_> = numbers.iter().flat_map(|&number| [32, number, number, number]).collect();
        socket.send(&datagram).unwrap();
    };
    // Until it listens, an empty datagram is refused.
    socket.connect(address).unwrap();
    until(|| {
        socket.send(&[]).and_then(|_| socket.take_error()).is_ok_and(|error| error.is_none()).then_some(())
    });
    send(&[0]);
    running.await_lines(1);
    // One datagram has two packets here, so that no pause can come between them.
    for numbers in [&[1][..], &[3, 2], &[1], &[6]] {
        send(numbers);
    }
    running.await_lines(5);
    let outcome = running.stop().expect(0);
    assert_eq!(outcome.numbers("v"), [0, 1, 2, 3, 6]);
    outcome.says("discarded 2 packets").says("out of order: 1").says("repeated an earlier one");
}

#[test]
fn each_finished_part_is_in_place_at_once() {
    for split in [["--split-time", "20us"], ["--split-size", "2K"]] {
        let sandbox = Sandbox::new();
        sandbox.preset("actors", 300, "a.heph");
        let mut running = Running::start(
            &sandbox,
            &[&["convert", "-", "--follow", "-o", "parts/p.heph"], &split[..]].concat(),
        );
        running.feed(&sandbox.read("a.heph"));
        let parts = || {
            Vec::from_iter(
                sandbox
                    .path("parts")
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|it| it.file_name().into_string().unwrap())
                    .filter(|name| name.starts_with('p')),
            )
        };
        let first = until(|| parts().into_iter().min());
        sandbox.ok(&["check", &format!("parts/{first}")]);
        running.stop().expect(0);
        let events =
            parts().into_iter().map(|part| sandbox.ok(&["cat", &format!("parts/{part}")]).lines().count());
        assert_eq!(events.sum::<usize>(), 300);
    }
}

#[test]
fn a_capture_with_nothing_in_it_is_an_empty_trace() {
    let sandbox = Sandbox::new();
    sandbox.run(&["convert", &serve(Vec::new()), "-o", "o.ctrace"]).expect(0).says("before anything arrived");
    assert_eq!(sandbox.ok(&["cat", "o.ctrace"]), "");
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run(&["cat", "--follow", &testdata("cdt/s10_tutorial.cdt")]).expect(2).says("cannot be followed");
    sandbox.run(&["cat", "tpc://localhost:1"]).expect(2).says("`tcp`");
    sandbox.run(&["cat", "net://localhost/shop"]).expect(2).says("/host/HOST/SESSION");
}

#[test]
fn a_frequency_applies_to_a_clock_that_is_only_implied() {
    let (sandbox, trace) = (Sandbox::new(), testdata("boards/time-in-payload"));
    let flags = ["-I", "time-key=timestamp", "--clock-frequency", "1kHz"];
    let text = sandbox.ok(&[&["cat", &trace, "--clock-seconds"], &flags[..]].concat());
    assert!(text.starts_with("[70.000000000]"), "{text}");
    sandbox.ok(&[&["convert", &trace, "-o", "out.ctf", "--verify"], &flags[..]].concat());
    assert_eq!(sandbox.ok(&["cat", "out.ctf", "--clock-seconds"]), text);
    let stamped = sandbox.ok(&[
        "cat",
        &testdata("boards/cpus-on-one-link"),
        "--clock-frequency",
        "1Hz",
        "--clock-seconds",
    ]);
    assert!(stamped.lines().all(|line| line.contains(".000000000] ")), "{stamped}");
}

#[test]
fn a_bare_stream_with_a_clock_is_written_after_a_filter() {
    let (sandbox, (_, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    let metadata = fs::read_to_string(testdata("boards/rtos-threads/metadata")).unwrap();
    sandbox.write("metadata", metadata.replace("stream {", "clock { name = c; freq = 1000; }; stream {"));
    for flags in [&["--salvage"][..], &["--name", "isr*"], &["--shift", "1s"]] {
        let url = serve(stream.clone());
        sandbox
            .ok(&[&["convert", &url, "-I", "metadata=metadata", "-o", "o.ctf", "--force"], flags].concat());
        assert_eq!(sandbox.ok(&["cat", "o.ctf", "--name", "isr*"]).lines().count(), 20);
    }
}

#[test]
fn neither_a_capture_nor_what_is_in_its_way_is_lost() {
    let (sandbox, (metadata, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    let mut running =
        Running::start(&sandbox, &["convert", "-", "--follow", "-I", &metadata, "-o", "o.jsonl"]);
    running.feed(&stream);
    until(|| sandbox.names().iter().any(|name| name.starts_with('.')).then_some(()));
    sandbox.write("o.jsonl", "mine");
    drop(running.0.stdin.take());
    running.end().expect(0).says("`o~2.jsonl`");
    assert_eq!(sandbox.ok(&["cat", "o~2.jsonl"]).lines().count(), 80);
    sandbox.run(&["convert", &serve(Vec::new()), "-o", "o.jsonl", "--force"]).expect(0).says("is empty");
    assert_eq!(sandbox.read("o.jsonl"), b"mine");
    sandbox.write("p-0003.jsonl", "mine");
    let split = ["convert", &serve(stream), "-I", &metadata, "-o", "p.jsonl", "--split-events", "9"];
    sandbox.run(&split).says("p-0003.jsonl: the output exists already");
    assert!(!sandbox.path("p-0001.jsonl").exists());
}

#[test]
fn a_followed_input_is_neither_written_into_nor_anew() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 10, "run.ctf");
    sandbox.run(&["convert", "--follow", "run.ctf", "-o", "run.ctf/sub/o.ctf"]).says("in what is followed");
    sandbox.write("a.jsonl", "{\"time\":1}\n");
    let running = Running::start(&sandbox, &["cat", "--follow", "a.jsonl"]);
    running.await_lines(1);
    let mut file = OpenOptions::new().write(true).open(sandbox.path("a.jsonl")).unwrap();
    file.write_all(b"{\"time\":2}\n{\"time\":3}\n").unwrap();
    running.end().expect(1).says("written anew");
}

#[test]
fn a_signal_that_is_repeated_at_once_counts_as_one() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 20_000, "a.jsonl");
    for (pause, status) in [("0.05", Some(0)), ("1.5", None)] {
        let mut child =
            sandbox.command(&["cat", "--follow", "a.jsonl"]).stdout(Stdio::piped()).spawn().unwrap();
        // The full pipe keeps it from ending between the signals.
        let mut output = child.stdout.take().unwrap();
        std::io::Read::read_exact(&mut output, &mut [0]).unwrap();
        let script =
            format!("sleep 0.5; kill -TERM {0}; sleep {pause}; kill -TERM {0}; sleep 0.3", child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        std::io::copy(&mut output, &mut std::io::sink()).unwrap();
        assert_eq!(child.wait().unwrap().code(), status, "after {pause} s");
    }
}

#[test]
fn a_board_on_a_pipe_is_not_thrown_away_in_silence() {
    let (sandbox, (metadata, stream)) = (Sandbox::new(), board("rtos-threads", "channel0_0"));
    let arguments = ["convert", "-", "-I", &metadata, "-o", "o.jsonl"];
    let mut running = Running::start(&sandbox, &arguments);
    running.feed(&stream);
    until(|| (!sandbox.read("stderr").is_empty()).then_some(()));
    running.stop().says("<stdin>: the pipe is still open").says("interrupted: no file is written");

    let mut running = Running::start(&sandbox, &arguments);
    running.feed(&stream[..stream.len() - 1]);
    drop(running.0.stdin.take());
    running.end().expect(1).says("with --follow, what has arrived");
}
