//! Tests of the source, on bytes that tracers recorded or that are laid out here by hand.

mod boards;
mod damage;
mod fast_path;
mod mock_relay;
mod plans;
mod reference;
mod relay;
mod resync;
mod streams;
mod untidy;

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tracebridge_core::{
    Batch, Entry, Error, Head, Input, ReadContext, Reader, Report, Source,
    model::{Mark, MarkKind, Schema},
};

const PRELUDE: &str = "/* CTF 1.8 */
    typealias integer { size = 8; } := u8;
    typealias integer { size = 16; } := u16;
    typealias integer { size = 32; } := u32;
    typealias integer { size = 64; } := u64;
    clock { name = tick; };
    typealias integer { size = 64; map = clock.tick.value; } := stamp;";

/// The bytes of a packet's head and of an event under [`metadata`].
const HEAD: usize = 34;
const EVENT: usize = 13;

/// The metadata for [`Packet`]s.
fn metadata() -> String {
    format!(
        "{PRELUDE}
        trace {{
            major = 1; minor = 8; byte_order = le; uuid = \"00000000-0000-0000-0000-000000000001\";
            packet.header := struct {{ u32 magic; u16 stream_instance_id; }};
        }};
        stream {{
            packet.context := struct {{
                u32 packet_size; u32 content_size; stamp timestamp_begin; stamp timestamp_end;
                u16 packet_seq_num; u16 events_discarded;
            }};
            event.header := struct {{ stamp timestamp; u8 id; }};
        }};
        event {{ name = sample; id = 1; fields := struct {{ u32 v; }}; }};"
    )
}

/// The metadata for [`events`] with no packets around them.
fn bare_metadata() -> String {
    format!(
        "{PRELUDE}
        trace {{ major = 1; minor = 8; byte_order = le; }};
        stream {{ event.header := struct {{ stamp timestamp; u8 id; }}; }};
        event {{ name = sample; id = 1; fields := struct {{ u32 v; }}; }};"
    )
}

/// An event at each time, whose field holds that time too.
fn events(times: &[u64]) -> Vec<u8> {
    times
        .iter()
        .flat_map(|&time| [&time.to_le_bytes()[..], &[1], &(time as u32).to_le_bytes()].concat())
        .collect()
}

#[derive(Clone, Default)]
struct Packet {
    instance: u16,
    bounds: (u64, u64),
    sequence: u16,
    discarded: u16,
    times: Vec<u64>,
    padding: usize,
}

impl Packet {
    fn new(sequence: u16, times: impl IntoIterator<Item = u64>) -> Self {
        let times: Vec<_> = times.into_iter().collect();
        Self { sequence, bounds: (times[0], times[times.len() - 1]), times, padding: 3, ..Self::default() }
    }

    fn bytes(&self) -> Vec<u8> {
        let content = (HEAD + EVENT * self.times.len()) as u32;
        let parts: [&[u8]; _] = [
            b"\xC1\x1F\xFC\xC1",
            &self.instance.to_le_bytes(),
            &(8 * (content + self.padding as u32)).to_le_bytes(),
            &(8 * content).to_le_bytes(),
            &self.bounds.0.to_le_bytes(),
            &self.bounds.1.to_le_bytes(),
            &self.sequence.to_le_bytes(),
            &self.discarded.to_le_bytes(),
            &events(&self.times),
            &vec![0; self.padding],
        ];
        parts.concat()
    }
}

fn file(packets: &[Packet]) -> Vec<u8> {
    packets.iter().flat_map(Packet::bytes).collect()
}

/// `count` packets of `each` events, at the times 1, 2, 3 and so on.
fn packets(count: u16, each: u64) -> Vec<Packet> {
    (0..count)
        .map(|index| Packet::new(index, (1..=each).map(|time| u64::from(index) * each + time)))
        .collect()
}

/// A packet as the source knows it.
pub(super) fn first_packet() -> super::packet::Packet {
    use super::{file, packet, program::Program};
    let (limits, report) = (tracebridge_core::Limits::default(), Report::default());
    let text = crate::ctf::dialects::unpack(metadata().as_bytes(), &limits).unwrap();
    let tree = crate::ctf::dialects::parse(&text, &limits, &report).unwrap();
    let program = Program::new(tree.into(), Default::default(), limits);
    let data = file::DataFile::arriving(PathBuf::new(), 0, Packet::new(0, [1]).bytes());
    match packet::read_head(&program, &mut file::Buffer::default(), &data, 0, 0).unwrap() {
        packet::Head::Sound(packet) => packet,
        _ => panic!("the packet is not sound"),
    }
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// A trace of one stream file.
fn trace(metadata: &str, stream: &[u8]) -> TempDir {
    folder(&[("metadata", metadata.as_bytes()), ("chan", stream)])
}

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/ctf").join(name)
}

fn context(options: &[(&str, &str)]) -> ReadContext {
    let mut context = ReadContext::default();
    (context.options, context.threads) = (options.iter().copied().collect(), 1);
    context
}

fn salvaging() -> ReadContext {
    let mut context = context(&[]);
    context.report = Report::new(true);
    context
}

/// All that reading gave.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    schema: Schema,
    events: Vec<(Head, Vec<u8>)>,
    /// Each with the number of events before it.
    marks: Vec<(usize, Mark)>,
    findings: Vec<String>,
    codes: Vec<&'static str>,
    error: Option<Error>,
}

impl Outcome {
    fn times(&self) -> Vec<u64> {
        self.events.iter().map(|(head, _)| head.time.unwrap()).collect()
    }

    fn marks_of(&self, kind: MarkKind) -> Vec<&Mark> {
        self.marks.iter().map(|(_, mark)| mark).filter(|mark| mark.kind == kind).collect()
    }

    fn failure(&self) -> (&'static str, String) {
        let error = self.error.as_ref().expect("reading failed");
        (error.finding().code, error.to_string())
    }
}

fn read(path: impl AsRef<Path>, context: &ReadContext) -> Outcome {
    read_after(path, context, |_| {})
}

fn read_after(
    path: impl AsRef<Path>,
    context: &ReadContext,
    prepare: impl FnOnce(&mut dyn Source),
) -> Outcome {
    let source = super::open(&Input::new(path.as_ref()), context).map(|mut source| {
        prepare(&mut *source);
        source
    });
    drain(source, context)
}

/// Reads `bytes` as a live stream, which arrives `piece` bytes at a time.
fn read_live(metadata: &str, bytes: &[u8], piece: usize, mut context: ReadContext) -> Outcome {
    struct Trickle(std::io::Cursor<Vec<u8>>, usize);
    impl std::io::Read for Trickle {
        fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
            let length = out.len().min(self.1);
            std::thread::yield_now();
            self.0.read(&mut out[..length])
        }
    }
    let folder = folder(&[("metadata", metadata.as_bytes())]);
    context.options = [("metadata", folder.path().to_str().unwrap())].into_iter().collect();
    context.prompt = true;
    let trickle = Trickle(std::io::Cursor::new(bytes.to_vec()), piece);
    let reader = Reader::from_read(&crate::registry(), "link", trickle, &context);
    drain(reader.map(|reader| Box::new(reader) as _), &context)
}

fn drain(source: Result<Box<dyn Source>, Error>, context: &ReadContext) -> Outcome {
    let (mut outcome, mut batch) = (Outcome::default(), Batch::default());
    let result = source.and_then(|mut source| {
        loop {
            let more = source.read(&mut batch);
            batch.validate().unwrap();
            outcome.schema = Schema::clone(source.schema());
            for entry in batch.entries() {
                match entry {
                    Entry::Event(event) => outcome.events.push((event.head, event.values.to_vec())),
                    Entry::Mark(mark) => outcome.marks.push((outcome.events.len(), mark.clone())),
                }
            }
            if !more? {
                return Ok(());
            }
        }
    });
    let findings = context.report.findings();
    (outcome.findings, outcome.codes) =
        findings.iter().map(|finding| (finding.to_string(), finding.code)).unzip();
    Outcome { error: result.err(), ..outcome }
}

/// Repeatable numbers, by SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
