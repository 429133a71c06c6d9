//! Adds a format and a stage from outside: `cargo run --example extend -- INPUT OUTPUT.tally`
//!
//! A `.tally` file is text: the line `tally`, then for each event its time and its values, with
//! tabs between them. That is all it can hold, yet any trace comes back from it whole, because it
//! also carries the origin record, on lines that start with `#`.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Lines, Write},
    sync::Arc,
};

use tracebridge::{model::*, values::PutValues, *};

const FIRST_LINE: &str = "tally";
const FIRST_LINE_WITH_ORIGIN: &str = "tally, with an origin record";

struct Tally;

impl Format for Tally {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("tally", "Times and values, as lines of text");
        (info.extensions, info.reads, info.writes) = (&["tally"], true, true);
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::File(_, start) if start.starts_with(FIRST_LINE.as_bytes()) => Confidence::Certain,
            _ => Confidence::No,
        }
    }

    fn open(&self, input: &Input, _: &ReadContext) -> Result<Box<dyn Source>> {
        let mut lines = BufReader::new(input.open()?).lines();
        let has_origin = lines.next().transpose()?.is_some_and(|line| line == FIRST_LINE_WITH_ORIGIN);
        let mut schema = Schema::default();
        schema.add_trace(Trace::new("tally"));
        schema.add_stream(Stream::new("", None));
        Ok(Box::new(TallySource { lines, schema: Arc::new(schema), has_origin, origin: Vec::new() }))
    }

    /// Asks for flat events of numbers and texts. The graph lowers everything else to that.
    fn fit(&self, _: &Schema, _: &WriteContext) -> Result<Fit> {
        Ok(Fit::Lowered(Capacity::default()))
    }

    fn create(
        &self,
        output: Output,
        _: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let mut out = BufWriter::new(output.into_stream()?);
        writeln!(out, "{}", if context.has_origin { FIRST_LINE_WITH_ORIGIN } else { FIRST_LINE })?;
        Ok(Box::new(TallySink(out)))
    }
}

struct TallySink(BufWriter<Box<dyn Write + Send>>);

impl Sink for TallySink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        for event in batch.events() {
            write!(self.0, "{}", event.head.time.unwrap_or(0))?;
            let mut values = event.cursor();
            for field in batch.schema()[event.head.class].payload() {
                match field.ty {
                    Type::Text => {
                        write!(self.0, "\t{}", serde_json::json!(String::from_utf8_lossy(values.bytes())))?
                    }
                    _ => write!(self.0, "\t{}", values.word())?,
                }
            }
            writeln!(self.0)?;
        }
        Ok(())
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        Ok(writeln!(self.0, "#{}", hex::encode(record))?)
    }

    fn finish(mut self: Box<Self>, _: &Arc<Schema>) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

struct TallySource {
    lines: Lines<BufReader<File>>,
    schema: Arc<Schema>,
    has_origin: bool,
    origin: Vec<u8>,
}

impl TallySource {
    fn parse(&mut self, line: &str, batch: &mut Batch) -> Option<()> {
        if let Some(record) = line.strip_prefix('#') {
            return hex::decode(record).ok().map(|record| self.origin.extend(record));
        }
        let mut cells = line.split('\t');
        let (time, mut fields) = (cells.next()?.parse().ok()?, Vec::new());
        for cell in cells {
            match cell.parse() {
                Ok(word) => batch.values_mut().put_word(word),
                Err(_) => batch.values_mut().put_bytes(serde_json::from_str::<String>(cell).ok()?.as_bytes()),
            }
            fields.push(Field::new(
                "value",
                if cell.starts_with('"') { Type::Text } else { Type::unsigned(64) },
            ));
        }
        let known = self.schema.classes().iter().position(|class| class.payload() == fields);
        let class = match known {
            Some(index) => ClassId(index as u32),
            None => Arc::make_mut(&mut self.schema).add_class(Class::new("event", fields)),
        };
        batch.commit(Head::new(class, StreamId(0), Some(time)));
        Some(())
    }
}

impl Source for TallySource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        while !batch.is_full()
            && let Some(line) = self.lines.next().transpose()?
        {
            let parsed = self.parse(&line, batch);
            batch.set_schema(&self.schema);
            parsed
                .ok_or_else(|| Error::invalid("bad-event", format!("the line `{line:.40}` is malformed")))?;
        }
        Ok(!batch.is_empty())
    }

    fn has_origin(&self) -> bool {
        self.has_origin
    }

    fn read_origin(&mut self, record: &mut Vec<u8>) -> Result<()> {
        record.append(&mut self.origin);
        Ok(())
    }
}

/// Keeps every second event.
#[derive(Default)]
struct EveryOther {
    seen: u64,
}

impl Stage for EveryOther {
    fn describe(&self) -> String {
        "keep every second event".to_owned()
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        let mut kept = Batch::default();
        for entry in batch.entries() {
            self.seen += u64::from(matches!(entry, Entry::Event(_)));
            if self.seen % 2 == 1 || matches!(entry, Entry::Mark(_)) {
                kept.push_entry(entry);
            }
        }
        *batch = kept;
        Ok(Flow::Continue)
    }
}

fn main() -> Result<()> {
    let [input, output] =
        [1, 2].map(|place| std::env::args().nth(place).expect("give an input and an output"));
    let mut registry = registry();
    registry.add(Tally);

    let reader = Reader::open(&registry, input, &ReadContext::default())?.then(EveryOther::default())?;
    let mut target = Target::new(&registry, output, None)?;
    target.verify = true;
    for written in Graph::new(reader).to(target).run()? {
        println!("wrote {} events as {}, and read them back equal", written.events, written.format);
    }
    Ok(())
}
