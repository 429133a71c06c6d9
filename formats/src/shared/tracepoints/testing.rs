//! Lays out the kernel's files by hand, and reads them into lines that a test can compare.

use tracebridge_core::{
    Batch, Entry, Error, Input, ReadContext, Reader, Report, Source,
    json::{Style, put_fields},
    model::Role,
};

use super::{bytes::Endian, metadata::MAGIC};

/// The machine that a file is from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub(crate) endian: Endian,
    pub(crate) long_size: usize,
}

pub(crate) const MACHINES: [Machine; 4] = [
    Machine { endian: Endian::Little, long_size: 8 },
    Machine { endian: Endian::Little, long_size: 4 },
    Machine { endian: Endian::Big, long_size: 8 },
    Machine { endian: Endian::Big, long_size: 4 },
];

/// The id of the event that [`Machine::systems`] describes, and that of `print`.
pub(crate) const SALE: u64 = 300;
pub(crate) const PRINT: u64 = 5;

/// The description of an event with the usual first 8 bytes. A field is its declaration, offset, size and sign.
pub(crate) fn description(name: &str, id: u64, fields: &[(&str, usize, usize, u8)], print: &str) -> String {
    let common = [("unsigned short common_type", 0, 2, 0), ("int common_pid", 4, 4, 1)];
    let line = |(field, offset, size, signed): &(&str, usize, usize, u8)| {
        format!("\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n")
    };
    let lines: String = common.iter().chain(fields).map(line).collect();
    format!("name: {name}\nID: {id}\nformat:\n{lines}\nprint fmt: {print}\n")
}

impl Machine {
    /// `numbers`, of `size` bytes each.
    pub(crate) fn ints(self, size: usize, numbers: &[u64]) -> Vec<u8> {
        let bytes = |number: &u64| match self.endian {
            Endian::Little => number.to_le_bytes()[..size].to_vec(),
            Endian::Big => number.to_be_bytes()[8 - size..].to_vec(),
        };
        numbers.iter().flat_map(bytes).collect()
    }

    /// `bytes` after their length, which has `size` bytes.
    pub(crate) fn sized(self, size: usize, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        [&self.ints(size, &[bytes.as_ref().len() as u64]), bytes.as_ref()].concat()
    }

    pub(crate) fn start(self, version: &str, page_size: u64) -> Vec<u8> {
        let facts = [0, u8::from(self.endian == Endian::Big), self.long_size as u8];
        [MAGIC, version.as_bytes(), &facts, &self.ints(4, &[page_size])].concat()
    }

    pub(crate) fn headers(self) -> Vec<u8> {
        let page = format!("\tfield: local_t commit;\toffset:8;\tsize:{};\tsigned:1;\n", self.long_size);
        [&b"header_page\0"[..], &self.sized(8, page), b"header_event\0", &self.sized(8, "")].concat()
    }

    pub(crate) fn own_events(self) -> Vec<u8> {
        let fields = [("unsigned long ip", 8, self.long_size, 0), ("char buf[]", 8 + self.long_size, 0, 0)];
        let print = description("print", PRINT, &fields, r#""%ps: %s", (void *)REC->ip, REC->buf"#);
        [self.ints(4, &[1]), self.sized(8, print)].concat()
    }

    pub(crate) fn systems(self) -> Vec<u8> {
        let fields =
            [("short change", 8, 2, 1), ("u16 coins[1]", 10, 2, 0), ("__data_loc char[] item", 12, 4, 0)];
        let sale = description("sale", SALE, &fields, r#""change=%d", REC->change"#);
        [self.ints(4, &[1]), b"shop\0".to_vec(), self.ints(4, &[1]), self.sized(8, sale)].concat()
    }

    pub(crate) fn symbols(self) -> Vec<u8> {
        self.sized(4, "00001000 T till\n00002000 t door\t[shop]\n")
    }

    /// All that follows [`Machine::start`] where a file has no sections.
    pub(crate) fn parts(self) -> Vec<u8> {
        [self.headers(), self.own_events(), self.systems(), self.symbols(), self.sized(4, "")].concat()
    }

    /// The first 8 bytes of a record, with the flags 1 and the preemption count 2.
    pub(crate) fn common(self, id: u64, tid: u64) -> Vec<u8> {
        [self.ints(2, &[id]), vec![1, 2], self.ints(4, &[tid])].concat()
    }

    /// A record of 20 bytes: thread 7 sells tea for 258 coins.
    pub(crate) fn sale(self, change: i16) -> Vec<u8> {
        let fields = [self.ints(2, &[change as u64, 258]), self.ints(4, &[4 << 16 | 16]), b"tea\0".to_vec()];
        [self.common(SALE, 7), fields.concat()].concat()
    }
}

/// What reading has given.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// `TIME STREAM NAME PAYLOAD` for an event, and the kind, stream and count for a mark.
    pub(crate) lines: Vec<String>,
    /// For each event.
    pub(crate) contexts: Vec<String>,
    pub(crate) error: Option<Error>,
    /// The codes of the findings.
    pub(crate) findings: Vec<&'static str>,
}

impl Outcome {
    pub(crate) fn of(source: &mut dyn Source) -> Self {
        let mut outcome = Self::default();
        let mut batch = Batch::default();
        loop {
            let read = source.read(&mut batch);
            batch.validate().unwrap();
            batch.entries().for_each(|entry| outcome.add(entry, &batch));
            if read != Ok(true) {
                return Self { error: read.err(), ..outcome };
            }
        }
    }

    fn add(&mut self, entry: Entry<'_>, batch: &Batch) {
        let schema = batch.schema();
        let event = match entry {
            Entry::Event(event) => event,
            Entry::Mark(mark) => {
                let stream = mark.stream.map_or("", |stream| &schema[stream].name);
                return self.lines.push(format!("{:?} {stream} {:?}", mark.kind, mark.count));
            }
        };
        let (class, mut values) = (&schema[event.head.class], event.cursor());
        let mut context = Vec::new();
        let mut payload = Vec::new();
        for scope in &class.scopes {
            let out = if scope.role == Role::Payload { &mut payload } else { &mut context };
            put_fields(out, &scope.fields, &mut values, Style::Readable);
        }
        let plain = |json: &[u8]| String::from_utf8_lossy(json).replace('"', "");
        let nanos = event.head.time.map_or(-1, |raw| schema.timebase(event.head.stream).nanos(raw));
        let stream = &schema[event.head.stream].name;
        self.lines.push(format!("{nanos} {stream} {} {}", class.name, plain(&payload)));
        self.contexts.push(plain(&context));
    }

    /// The lines of the events.
    pub(crate) fn events(&self) -> Vec<&String> {
        self.lines.iter().filter(|line| !line.starts_with(char::is_uppercase)).collect()
    }
}

pub(crate) fn context(format: &str, salvage: bool) -> ReadContext {
    let mut context = ReadContext::default();
    context.format = Some(format.to_owned());
    context.report = Report::new(salvage);
    context
}

pub(crate) fn read_with(bytes: &[u8], context: &ReadContext) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let format = crate::registry().by_name(context.format.as_deref().unwrap()).unwrap();
    let outcome = match format.open(&Input::new(file.path()), context) {
        Ok(mut source) => Outcome::of(&mut *source),
        Err(error) => Outcome { error: Some(error), ..Outcome::default() },
    };
    Outcome { findings: context.report.findings().iter().map(|finding| finding.code).collect(), ..outcome }
}

/// Reads a sound file, which has to give the same from a pipe.
#[track_caller]
pub(crate) fn read(format: &str, bytes: &[u8]) -> Outcome {
    let outcome = read_with(bytes, &context(format, false));
    assert_eq!(outcome.error, None);
    let pipe = std::io::Cursor::new(bytes.to_vec());
    let mut piped = Reader::from_read(&crate::registry(), "pipe", pipe, &context(format, false)).unwrap();
    assert_eq!(Outcome::of(&mut piped).lines, outcome.lines);
    outcome
}

/// Reads `file` cut at each byte, and with a bit of each byte flipped, and gives what salvage kept of each cut.
///
/// Nothing may panic or give values that do not fit their class. What salvage steps over has to be an error without it.
pub(crate) fn cut_and_flip(format: &str, file: &[u8]) -> Vec<Outcome> {
    let both_ways = |bytes: &[u8], what: &str| {
        let salvaging = context(format, true);
        let kept = read_with(bytes, &salvaging);
        if salvaging.report.is_damaged() {
            let error = read_with(bytes, &context(format, false)).error.expect(what).to_string();
            assert!(error.contains("--salvage"), "{what}: {error}");
        }
        kept
    };
    for at in 0..file.len() {
        let mut flipped = file.to_vec();
        flipped[at] ^= 1 << (at % 8);
        both_ways(&flipped, &format!("flip at {at}"));
    }
    (0..file.len()).map(|at| both_ways(&file[..at], &format!("cut at {at}"))).collect()
}
