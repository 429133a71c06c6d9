//! The library's front door: memory and streams in and out, iteration, and `info`.

use std::{
    fs,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use tracebridge::{ErrorKind, Graph, ReadContext, Reader, Target, registry};

use crate::support::Sandbox;

/// A `Write` whose bytes the test can still get at.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn digest(mut reader: Reader) -> String {
    tracebridge::info::Summary::with_digest(&mut reader, 1).unwrap().digest.unwrap()
}

#[test]
fn every_format_goes_to_a_write_and_comes_back_from_memory_and_a_read() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 300, "k.ctf");
    let open = || tracebridge::open(sandbox.path("k.ctf")).unwrap();
    let context = ReadContext::default();
    for (name, format) in [
        ("t.heph", None),
        ("t.cdt", None),
        ("t.ctrace", None),
        ("t.jsonl.gz", None),
        ("t.tar.zst", Some("ctf")),
        ("t.zip", Some("ctf2")),
    ] {
        let out = Shared::default();
        let target = Target::to_writer(&registry(), name, out.clone(), format).unwrap();
        Graph::new(open()).to(target).run().unwrap();
        let bytes = out.0.lock().unwrap().clone();
        let from_read = Reader::from_read(&registry(), name, io::Cursor::new(bytes.clone()), &context);
        assert_eq!(digest(from_read.unwrap()), digest(open()), "{name}");
        let from_bytes = Reader::from_bytes(&registry(), name, bytes, &context);
        assert_eq!(digest(from_bytes.unwrap()), digest(open()), "{name}");
    }
    assert_eq!(sandbox.names(), ["k.ctf"]);
}

#[test]
fn the_iterator_gives_the_events_before_damage_then_the_error_then_ends() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 9000, "k.heph");
    let mut whole = Vec::new();
    let mut reader = tracebridge::open(sandbox.path("k.heph")).unwrap();
    reader.for_each(|event| whole.push((event.name().to_owned(), event.nanos()))).unwrap();

    // Kept events stay valid while the iterator goes on.
    let kept: Vec<_> = tracebridge::open(sandbox.path("k.heph")).unwrap().events().collect();
    let kept = kept.iter().map(|event| event.as_ref().unwrap().view());
    assert_eq!(kept.map(|event| (event.name().to_owned(), event.nanos())).collect::<Vec<_>>(), whole);

    let lines = "{\"time\":1,\"x\":1}\n{\"time\":2,\"x\":2}\n{\"time\":";
    let reader = Reader::from_bytes(&registry(), "cut.jsonl", lines.as_bytes(), &ReadContext::default());
    let x_of = |event: tracebridge::OwnedEvent| event.view().get("x").unwrap().as_integer::<u8>();
    let got: Vec<_> = reader.unwrap().events().map(|it| it.map(x_of).map_err(|error| error.kind())).collect();
    assert_eq!(got, [Ok(Some(1)), Ok(Some(2)), Err(ErrorKind::Invalid)]);
}

#[test]
fn info_counts_as_the_command_does() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 123, "k.ctrace");
    let summary = tracebridge::info(sandbox.path("k.ctrace")).unwrap();
    assert_eq!(summary.events, 123);
    let printed = sandbox.json(&["info", "k.ctrace", "--json"]);
    assert_eq!(serde_json::to_value(&summary.classes).unwrap(), printed["classes"]);
}

#[test]
fn a_protected_file_is_not_replaced() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 10, "k.heph");
    sandbox.preset("kernel", 20, "other.heph");
    let before = sandbox.read("other.heph");
    let mut target = Target::new(&registry(), sandbox.path("other.heph"), None).unwrap();
    target.force = true;
    target.protect(sandbox.path("other.heph"));
    Graph::new(tracebridge::open(sandbox.path("k.heph")).unwrap()).to(target).run().unwrap_err();
    assert_eq!(fs::read(sandbox.path("other.heph")).unwrap(), before);
}
