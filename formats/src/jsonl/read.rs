//! Reads a file line by line, and accounts for its start, its end and any damage between.

use std::{path::PathBuf, sync::Arc, time::Duration};

use tracebridge_core::{
    Batch, Error, Input, Limit, Patience, Polled, ReadContext, Result, Source, codes,
    json::Reader,
    model::{Mark, Schema, Trace},
};

use super::{
    NAME,
    declared::{Declarations, Line, bad_schema, deserialize},
    layout::{End, Header, Kind, Tally, VERSION},
    lines::Lines,
    plain::Inference,
    plain::RESHAPE,
    probe,
};

const AS_STORED: &str = "pass --as-stored to read the events as they are";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// No event or mark has come yet.
    Opening,
    Reading,
    /// The end line has come.
    Ended,
    /// There are no more lines.
    Done,
}

pub(super) struct JsonlSource {
    name: PathBuf,
    context: ReadContext,
    lines: Lines,
    /// Whether the current line has yet to be taken.
    is_pending: bool,
    stage: Stage,
    schema: Arc<Schema>,
    /// None for a plain file.
    declarations: Option<Arc<Declarations>>,
    inference: Inference,
    tally: Tally,
    events: u64,
    is_damaged: bool,
    is_thinned: bool,
    /// The bytes skipped since the last event or mark, if there was damage.
    gap: Option<u64>,
}

impl JsonlSource {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut source = Self {
            name: input.name.clone(),
            context: context.clone(),
            lines: Lines::new(input.text_window(context)?, &context.limits),
            is_pending: false,
            stage: Stage::Opening,
            schema: Arc::default(),
            declarations: None,
            inference: Inference::new(&context.options)?,
            tally: Tally::default(),
            events: 0,
            is_damaged: false,
            is_thinned: false,
            gap: None,
        };
        source.read_start().map_err(|error| error.in_file(&input.name))?;
        Ok(source)
    }

    /// Reads the lines before the first event or mark, so that the schema has what is known.
    fn read_start(&mut self) -> Result<()> {
        if !self.context.report.is_salvaging() && probe::is_one_document(self.lines.ahead()) {
            let cause = "this is one JSON document over several lines, and not an object on each line";
            return Err(Error::invalid(codes::BAD_JSON, cause).at_line(1, 1).remedy(RESHAPE));
        }
        self.lines.keep_start();
        self.is_pending = self.lines.advance()?;
        if !self.is_pending {
            self.context
                .report
                .warn(Error::invalid(codes::NO_EVENTS, "the file is empty").in_file(&self.name));
        }
        if self.read_header()? {
            self.lines.forget_start();
            self.declarations = Some(Arc::default());
            let mut unused = Batch::default();
            while self.next_line()? {
                if self.is_event_or_mark() {
                    self.is_pending = true;
                    break;
                }
                self.take_line(&mut unused)?;
            }
            self.lines.use_workers(self.context.threads, self.context.limits);
        }
        if self.schema.traces().is_empty() {
            Arc::make_mut(&mut self.schema).add_trace(Trace::new(NAME));
        }
        if self.declarations.is_none() {
            self.inference.look_ahead(&mut self.lines, &mut self.schema, &self.context)?;
            self.lines.rewind()?;
            self.is_pending = false;
        }
        self.stage = if self.stage == Stage::Opening { Stage::Reading } else { self.stage };
        self.context.advance(self.lines.offset);
        Ok(())
    }

    /// Whether the file declares its schema.
    fn read_header(&mut self) -> Result<bool> {
        match deserialize(self.line(), &self.context.limits) {
            Ok(Header { kind: Kind::Tracebridge, version: VERSION, thinned }) => {
                self.is_thinned = thinned;
                self.tally.add(&self.lines.text);
                self.is_pending = false;
                Ok(true)
            }
            Ok(Header { kind: Kind::Tracebridge, version, .. }) => {
                let cause = format!("the file is of version {version}, and only {VERSION} is known");
                Err(self.here(Error::unsupported(cause)).remedy("use a newer tracebridge"))
            }
            // The first line is missing or harmed if what follows it in every such file is here.
            _ if self.lines.text.starts_with(br#"{"kind":"trace","id":0,"value":"#) => {
                self.changed(Error::invalid(codes::TRUNCATED, "the first line of the file is missing"))?;
                Ok(true)
            }
            Err(error) if self.lines.text.starts_with(br#"{"kind":"tracebr"#) => {
                self.damage(self.here(error).skipping(self.lines.length, 0), self.lines.length)?;
                self.is_pending = false;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn is_event_or_mark(&self) -> bool {
        let (Some(declarations), reader) = (&self.declarations, self.reader()) else { return true };
        let line = declarations.read(reader, &self.schema, &mut Vec::new(), true);
        matches!(line, Ok(Line::Event(_) | Line::Plain | Line::Other(Kind::Mark)))
    }

    fn next_line(&mut self) -> Result<bool> {
        Ok(std::mem::take(&mut self.is_pending) || (self.stage != Stage::Done && self.lines.advance()?))
    }

    fn line(&self) -> (&[u8], u64) {
        (&self.lines.text, self.lines.number)
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(&self.lines.text, self.lines.number, &self.context.limits)
    }

    fn here(&self, error: Error) -> Error {
        error.in_file(&self.name).at_line(self.lines.number, 1)
    }

    /// Reads until the batch is full, the input is idle, or it ends.
    fn fill(&mut self, batch: &mut Batch, patience: Patience) -> Result<()> {
        while !batch.is_full() && self.stage != Stage::Done {
            if !self.is_pending && !self.lines.wait(patience.deadline(batch))? {
                break;
            }
            if let Some(declarations) = &self.declarations {
                self.lines.supply_workers(|| (Arc::clone(declarations), Arc::clone(&self.schema)));
            }
            if self.next_line()? {
                self.take_line(batch)?;
                continue;
            }
            if self.declarations.is_some() && self.stage != Stage::Ended {
                self.changed(Error::invalid(codes::TRUNCATED, "the file stops here without its end line"))?;
            }
            self.stage = Stage::Done;
        }
        if self.stage == Stage::Done {
            self.close_gap(batch);
        }
        Ok(())
    }

    /// Takes the current line, or skips it if it is damaged.
    fn take_line(&mut self, batch: &mut Batch) -> Result<()> {
        if self.stage == Stage::Ended && !self.is_damaged {
            self.changed(Error::invalid(codes::BAD_CHECKSUM, "the file goes on after its end line"))?;
        }
        match self.parse_line(batch) {
            Ok(Some(end)) => self.check_end(&end)?,
            Ok(None) => {}
            Err(error) => {
                batch.rollback();
                let is_cut = !self.lines.has_line_end() && self.declarations.is_some();
                let is_stopped = !self.lines.has_line_end() && self.context.stopper.is_stopped();
                let error =
                    if is_stopped { Error::invalid(codes::TRUNCATED, "the line has no end") } else { error };
                self.damage(self.here(error).skipping(self.lines.length, 0), self.lines.length)?;
                // A cut inside the last line is one fault, not two.
                self.stage = if is_cut { Stage::Ended } else { self.stage };
            }
        }
        self.tally.add(&self.lines.text);
        Ok(())
    }

    /// Adds what the current line holds to the batch or the schema, unless it is the end line.
    fn parse_line(&mut self, batch: &mut Batch) -> Result<Option<End>> {
        // After damage, the ids may mean something else than they did for the workers.
        if let Some(event) = self.lines.parsed_event().filter(|_| !self.is_damaged) {
            batch.push(event.head, event.values);
            self.events += 1;
            return Ok(None);
        }
        let (limits, line) = (&self.context.limits, (&self.lines.text[..], self.lines.number));
        limits.check(Limit::BlockSize, self.lines.length, "the length of the line")?;
        let reader = Reader::new(line.0, line.1, limits);
        let parsed = match &self.declarations {
            Some(declarations) => {
                declarations.read(reader, &self.schema, batch.values_mut(), self.is_damaged)?
            }
            None if line.0.starts_with(br#"{"kind":"end","#) && deserialize::<End>(line, limits).is_ok() => {
                Line::Other(Kind::End)
            }
            None => Line::Plain,
        };
        let head = match parsed {
            Line::Event(head) => head,
            Line::Plain => {
                batch.rollback();
                self.inference.event(reader, &mut self.schema, batch.values_mut(), limits)?
            }
            Line::Other(Kind::End) => return deserialize(line, limits).map(Some),
            Line::Other(kind) => return self.parse_item(kind, batch).map(|()| None),
        };
        self.close_gap(batch);
        batch.commit(head);
        self.events += 1;
        Ok(None)
    }

    fn parse_item(&mut self, kind: Kind, batch: &mut Batch) -> Result<()> {
        let line = (&self.lines.text[..], self.lines.number);
        let Some(declarations) = &mut self.declarations else { return Ok(()) };
        match kind {
            Kind::Mark => {
                let mark = declarations.mark(line, &self.context.limits)?;
                self.close_gap(batch);
                batch.push_mark(mark);
                Ok(())
            }
            Kind::Tracebridge => {
                // The ids that follow are not those of the schema so far.
                *declarations = Arc::default();
                let error = bad_schema("another file starts here".to_owned());
                Err(error.remedy("give the files as separate inputs"))
            }
            Kind::Trace if self.stage != Stage::Opening => {
                Err(bad_schema("a trace is declared after an event or a mark".to_owned()))
            }
            _ => Arc::make_mut(declarations).add(kind, line, &mut self.schema, &self.context.limits),
        }
    }

    fn check_end(&mut self, stored: &End) -> Result<()> {
        let found = self.tally.end(self.events);
        self.stage = Stage::Ended;
        let cause = if self.is_damaged || *stored == found {
            return Ok(());
        } else if self.declarations.is_none() {
            "this is the end line of a file whose start is missing".to_owned()
        } else if stored.events != found.events {
            format!("the file was written with {} events, but has {}", stored.events, found.events)
        } else if stored.lines != found.lines {
            format!("the file was written with {} lines before this, but has {}", stored.lines, found.lines)
        } else {
            "a line was changed after the file was written: the checksum differs".to_owned()
        };
        let lost = stored.events.saturating_sub(found.events);
        self.changed(Error::invalid(codes::BAD_CHECKSUM, cause).skipping(0, lost))
    }

    /// Reports that the file is not as it was written, unless the user does not care.
    fn changed(&mut self, error: Error) -> Result<()> {
        if self.context.as_stored { Ok(()) } else { self.damage(self.here(error).remedy(AS_STORED), 0) }
    }

    fn damage(&mut self, error: Error, skipped: u64) -> Result<()> {
        self.context.report.damage(error)?;
        self.is_damaged = true;
        *self.gap.get_or_insert(0) += skipped;
        Ok(())
    }

    fn close_gap(&mut self, batch: &mut Batch) {
        if let Some(bytes) = self.gap.take() {
            batch.push_mark(Mark::gap(None, bytes));
        }
    }
}

impl Source for JsonlSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = self.lines.offset;
        batch.clear();
        let outcome = self.fill(batch, Patience::new(patience));
        batch.set_schema(&self.schema);
        self.context.advance(self.lines.offset - start);
        outcome.map_err(|error| error.in_file(&self.name))?;
        Ok(match self.stage {
            _ if !batch.is_empty() => Polled::Batch,
            Stage::Done => Polled::End,
            _ => Polled::Idle { watermark: None },
        })
    }

    fn is_thinned(&self) -> bool {
        self.is_thinned
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        match self.declarations {
            Some(_) => vec![("version", VERSION.to_string()), ("types", "declared".to_owned())],
            None => vec![("types", "inferred".to_owned())],
        }
    }
}
