//! The source of tables with their origin record: the original trace, section by section.

use std::{
    collections::VecDeque,
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{
    Batch, Error, Head, Input, ReadContext, Result, Source, Window, codes,
    model::{Class, ClassId, Mark, Schema, StreamId},
    values::Cursor,
};

use super::{decode::TableFacts, optional_word, tables::Tables};
use crate::parquet::{
    layout::{END, Form, STREAM, TIME},
    record::{self, Contents, Kind, RecordReader, damaged},
    sections::{StreamNames, Summary, next_in},
};

/// How many sections have their rows decoded before they are needed.
const SECTIONS_AHEAD: usize = 3;

pub(super) struct RecordedSource {
    schema: Arc<Schema>,
    record: Arc<RecordReader>,
    /// The frames that are still to be looked at.
    frames: std::ops::Range<u64>,
    sections: VecDeque<Section>,
    tables: Tables,
    /// By class.
    table_of: Vec<Option<usize>>,
    /// By table: its next row, and whether it is wanted.
    cursors: Vec<(u64, bool)>,
    streams: StreamNames,
    window: Option<Window>,
    /// What salvage had skipped at the last gap mark.
    skipped_bytes: Option<u64>,
    is_thinned: bool,
    is_compact: bool,
    name: PathBuf,
    context: ReadContext,
}

struct Section {
    summary: Summary,
    /// Empty if the events are skipped.
    order: Vec<u8>,
    /// How many bytes of `order`, events and marks are done.
    order_done: usize,
    events_done: u64,
    marks_done: usize,
}

impl RecordedSource {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let record = Arc::new(RecordReader::open(&input.path, context.limits)?);
        let (contents, end) = record.contents()?;
        // Without any one frame, events could not be put in their places. Salvage then reads the tables alone.
        if context.report.is_salvaging() {
            record.check_frames(end)?;
        }
        let schema = contents.schema(&context.limits)?;
        let Contents { thinned, compact, tables, .. } = contents;
        let form = Form { is_compact: compact, names_trace: schema.traces().len() > 1 };
        let mut table_of = vec![None; schema.classes().len()];
        let mut facts = Vec::new();
        for entry in tables {
            let class = entry.classes.first().and_then(|id| schema.classes().get(id.index()));
            let class = class.cloned().unwrap_or_else(|| Arc::new(Class::default()));
            for id in &entry.classes {
                let is_alike = schema.classes().get(id.index()).is_some_and(|it| it.scopes == class.scopes);
                *table_of.get_mut(id.index()).filter(|_| is_alike).ok_or_else(damaged)? = Some(facts.len());
            }
            if !matches!(Path::new(&entry.file).components().collect::<Vec<_>>()[..], [Component::Normal(_)])
            {
                return Err(damaged());
            }
            let path = input.path.join(&entry.file);
            let (head, record) = (&[TIME, END, STREAM], Some(Arc::clone(&record)));
            facts.push(TableFacts {
                name: input.name_of(&path),
                path,
                class,
                form,
                head,
                entry,
                record,
                limits: context.limits,
            });
        }
        let mut streams = StreamNames::default();
        streams.follow(&schema);
        Ok(Self {
            schema: Arc::new(schema),
            record,
            frames: record::START..end,
            sections: VecDeque::new(),
            cursors: vec![(0, true); facts.len()],
            tables: Tables::new(facts, context),
            table_of,
            streams,
            window: None,
            skipped_bytes: None,
            is_thinned: thinned,
            is_compact: compact,
            name: input.name.clone(),
            context: context.clone(),
        })
    }

    /// Finds at once the tables that are gone, of another size, or not of this trace.
    pub fn check_files(&self, input: &Input) -> Result<()> {
        let mut strays =
            fs::read_dir(&input.path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let mut own: Vec<_> = self.tables.facts().map(|facts| &facts.path).collect();
        own.sort();
        strays.retain(|path| !path.is_dir() && own.binary_search(&path).is_err());
        strays.sort();
        for path in strays {
            let warning =
                Error::invalid(codes::STRAY_FILE, "this file is no part of the trace, and is not read");
            self.context.report.warn(warning.in_file(input.name_of(&path)));
        }
        for facts in self.tables.facts() {
            let size = facts.path.metadata().ok().map(|it| it.len());
            let mut outcome = match size {
                Some(size) if size == facts.entry.size() => Ok(()),
                Some(size) => Err(facts.changed(&format!("it has {size} bytes, not {}", facts.entry.size()))),
                None => Err(facts.changed("it is missing")),
            };
            // No event leads to the table of losses.
            if facts.entry.classes.is_empty() {
                outcome =
                    outcome.and((0..=facts.entry.groups.len()).try_for_each(|it| facts.load(it).map(drop)));
            }
            outcome.or_else(|damage| self.context.report.damage(damage))?;
        }
        Ok(())
    }

    fn look_ahead(&mut self) -> Result<()> {
        while self.sections.len() < SECTIONS_AHEAD && !self.frames.is_empty() {
            let start = self.frames.start;
            let frame = self.record.frame(start)?;
            self.frames.start = frame.end();
            if ![Kind::Order, Kind::Residue].contains(&frame.kind) {
                let section = self.load_section(start)?;
                self.sections.push_back(section);
            }
        }
        Ok(())
    }

    /// Loads the section whose summary is at `start`, and has its rows decoded.
    fn load_section(&mut self, start: u64) -> Result<Section> {
        let mut summary: Summary = self.record.parse(&self.record.load(start, Kind::Summary)?)?;
        let has_tables = summary.rows.iter().all(|(table, ..)| *table < self.cursors.len());
        if !has_tables || summary.marks.iter().any(|(_, mark)| self.schema.check_mark(mark).is_err()) {
            return Err(damaged());
        }
        summary.rows.retain(|(table, ..)| self.cursors[*table].1);
        let mut order = Vec::new();
        if !summary.rows.is_empty()
            && self.window.as_ref().is_none_or(|it| !it.has_times() || summary.touches(it))
        {
            order = self.record.load(self.frames.start, Kind::Order)?;
            for &(table, first, count) in &summary.rows {
                self.tables.request(table, first..first.saturating_add(count))?;
            }
        }
        Ok(Section { summary, order, order_done: 0, events_done: 0, marks_done: 0 })
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while !batch.is_full() {
            self.look_ahead()?;
            let Some(mut section) = self.sections.pop_front() else { break };
            if !self.fill_from(&mut section, batch)? {
                self.sections.push_front(section);
            }
        }
        Ok(())
    }

    /// Returns whether the section is done.
    fn fill_from(&mut self, section: &mut Section, batch: &mut Batch) -> Result<bool> {
        let Section { summary, order, order_done, events_done, marks_done } = section;
        if *events_done == 0 {
            summary.rows.iter().for_each(|&(table, first, _)| self.cursors[table].0 = first);
        }
        let mut rest = &order[*order_done..];
        while !batch.is_full() {
            let is_due = |(after, _): &&(u64, Mark)| *after <= *events_done || rest.is_empty();
            if let Some((_, mark)) = summary.marks.get(*marks_done).filter(is_due) {
                batch.push_mark(mark.clone());
                *marks_done += 1;
            } else if rest.is_empty() {
                return Ok(true);
            } else {
                let (class, stream) = next_in(&mut rest).ok_or_else(damaged)?;
                self.add_event(class, stream, batch)?;
                *events_done += 1;
            }
        }
        *order_done = order.len() - rest.len();
        Ok(false)
    }

    #[inline]
    fn add_event(&mut self, class: ClassId, stream: Option<StreamId>, batch: &mut Batch) -> Result<()> {
        let table = self.table_of.get(class.index()).copied().flatten().ok_or_else(damaged)?;
        let (next, is_wanted) = &mut self.cursors[table];
        if !*is_wanted {
            return Ok(());
        }
        let row = std::mem::replace(next, next.saturating_add(1));
        let Some(row) = self.tables.row(table, row)? else {
            self.mark_gap(batch);
            return Ok(());
        };
        let mut row = Cursor::new(row);
        let time = optional_word(&mut row);
        let end = optional_word(&mut row);
        let name = row.bytes();
        let stream = stream.filter(|stream| stream.index() < self.schema.streams().len());
        let stream =
            stream.or_else(|| self.streams.find(self.schema[class].trace, name)).ok_or_else(damaged)?;
        batch.push(Head::new(class, stream, time).until(end), row.rest());
        Ok(())
    }

    /// A lost row group leaves holes all over, so one mark says where the first is.
    fn mark_gap(&mut self, batch: &mut Batch) {
        let (bytes, _) = self.context.report.skipped();
        let before = self.skipped_bytes.replace(bytes);
        if before != Some(bytes) {
            batch.push_mark(Mark::gap(None, bytes - before.unwrap_or(0)));
        }
    }
}

impl Source for RecordedSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        batch.set_schema(&self.schema);
        let filled = self.fill(batch);
        super::check_values(batch, &self.name)?;
        filled.map(|()| !batch.is_empty())
    }

    fn narrow(&mut self, window: &Window) {
        for ((_, is_wanted), facts) in self.cursors.iter_mut().zip(self.tables.facts()) {
            *is_wanted = facts.entry.classes.iter().any(|&class| window.wants(class));
        }
        self.tables.is_narrowed = window.has_times();
        self.window = Some(window.clone());
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let form = if self.is_compact { "compact" } else { "full" };
        vec![
            ("tables", self.cursors.len().to_string()),
            ("form", form.to_owned()),
            ("origin record", "used".to_owned()),
        ]
    }

    fn is_thinned(&self) -> bool {
        self.is_thinned
    }
}
