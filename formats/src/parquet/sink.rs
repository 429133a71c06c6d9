//! Sorts events into tables, has full row groups encoded, and appends them to their files.

use std::{path::PathBuf, sync::Arc};

use parquet::arrow::arrow_writer::ArrowColumnChunk;
use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Entry, Event, Report, Result, Sink, Workers, WriteContext,
    model::{Class, ClassId, Clock, Hints, Mark, Schema},
    values::{Cursor, WORD},
};

use super::{
    Settings,
    encode::Encoder,
    failure,
    files::{Names, TableFile},
    heads::{HeadColumns, Heads, RowHead},
    layout::{Form, Layout, Shape},
    losses,
    record::{Contents, GroupEntry, Kind, RecordWriter, TableEntry},
    residue::WaitingResidues,
    rows::{Rows, Spill},
    sections::SectionWriter,
    to_arrow::{self, Misfits},
};

/// Each worker holds a few row groups, so their number is bounded.
pub(super) const MOST_THREADS: usize = 3;
/// What an absent value costs while a row group is encoded.
const ABSENT_BYTES: usize = 8;

/// Bytes of rows: with their derived columns in a row group, and without in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub row_group: usize,
    pub in_memory: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { row_group: 5 << 20, in_memory: 14 << 20 }
    }
}

struct Table {
    class: Arc<Class>,
    entry: TableEntry,
    rows: Rows,
    /// The least that a row counts for, and what the waiting ones do.
    row_weight: usize,
    weight: usize,
    /// The shape of a row, if its size says little about the memory that encoding it takes.
    swelling: Option<Box<Layout>>,
    file: Option<Box<TableFile>>,
}

struct Job {
    table: usize,
    class: Arc<Class>,
    head_columns: HeadColumns,
    rows: Vec<Vec<u8>>,
    count: usize,
    is_last: bool,
}

struct Encoded {
    table: usize,
    layout: Layout,
    /// None if the table's last row group was full.
    group: Option<RowGroup>,
    is_last: bool,
}

struct RowGroup {
    rows: u64,
    chunks: Vec<ArrowColumnChunk>,
    residue: Vec<u8>,
    misfits: Misfits,
}

/// The tables of one trace.
pub(super) struct Tables {
    folder: PathBuf,
    sizes: Sizes,
    encoder: Encoder,
    form: Form,
    /// None if the tables are only a view.
    record: Option<RecordWriter>,
    sections: SectionWriter,
    residues: WaitingResidues,
    is_thinned: bool,
    /// What all times count, once it is known that they count the same.
    clock: Option<Clock>,
    report: Report,
    workers: Workers<Job, parquet::errors::Result<Encoded>>,
    spill: Spill,
    names: Names,
    tables: Vec<Table>,
    by_shape: FxHashMap<Shape, usize>,
    by_class: Vec<Option<usize>>,
    losses: Option<usize>,
    heads: Heads,
    in_memory: usize,
    misfits: Misfits,
}

impl Tables {
    pub fn new(
        folder: PathBuf,
        schema: &Schema,
        settings: Settings,
        sizes: Sizes,
        context: &WriteContext,
    ) -> Result<Self> {
        let encoder = Encoder { compression: settings.compression, is_compact: settings.is_compact };
        let form = Form { is_compact: settings.is_compact, names_trace: schema.traces().len() > 1 };
        let new_work = move || move |job: Job| job.run(form, encoder);
        Ok(Self {
            record: (!context.plain).then(|| RecordWriter::create(&folder, settings.level)).transpose()?,
            sections: SectionWriter::default(),
            residues: WaitingResidues::new(&context.temp_dir),
            is_thinned: context.thinned,
            clock: None,
            folder,
            sizes,
            encoder,
            form,
            report: context.report.clone(),
            workers: Workers::new(context.threads.min(MOST_THREADS), new_work).with_long_jobs(),
            spill: Spill::new(context.temp_dir.clone()),
            names: Names::default(),
            tables: Vec::new(),
            by_shape: FxHashMap::default(),
            by_class: Vec::new(),
            losses: None,
            heads: Heads::new(form),
            in_memory: 0,
            misfits: Misfits::default(),
        })
    }

    #[cold]
    fn assign_table(&mut self, schema: &Schema, id: ClassId) -> usize {
        let class = &schema.classes()[id.index()];
        let shape = Shape::of(class);
        let table = match self.by_shape.get(&shape) {
            Some(&table) => table,
            None => {
                let file_name = self.names.next(&class.name);
                self.add_table(Arc::clone(class), file_name)
            }
        };
        self.by_shape.insert(shape, table);
        self.by_class[id.index()] = Some(table);
        self.tables[table].entry.classes.push(id);
        table
    }

    fn add_table(&mut self, class: Arc<Class>, file: String) -> usize {
        let layout = Layout::new(&class, self.form);
        let nodes = || layout.columns.iter().map(|column| &column.node);
        let row_weight = ABSENT_BYTES * nodes().map(|node| node.leaves()).sum::<usize>();
        let can_swell = nodes().any(|node| node.can_swell(false));
        self.tables.push(Table {
            class,
            entry: TableEntry { file, ..TableEntry::default() },
            rows: Rows::default(),
            row_weight,
            weight: 0,
            swelling: can_swell.then(|| Box::new(layout)),
            file: None,
        });
        self.tables.len() - 1
    }

    #[inline(always)]
    fn add_row(&mut self, index: usize, head: RowHead, values: &[u8]) -> Result<()> {
        let table = &mut self.tables[index];
        let size = table.rows.push(head, values);
        let mut weight = (size + self.heads.derived_bytes(head)).max(table.row_weight);
        if let Some(shape) = &table.swelling {
            let entries = shape.count_entries(Cursor::new(values));
            weight = weight.max((entries as usize).saturating_mul(WORD));
        }
        table.rows.cut_if_full();
        table.weight = table.weight.saturating_add(weight);
        self.in_memory += size;
        if table.weight >= self.sizes.row_group {
            self.submit(index, false)?;
        }
        if self.in_memory >= self.sizes.in_memory {
            self.spill_some()?;
        }
        Ok(())
    }

    /// Frees a quarter of the memory. It starts with the tables that came last, whose rows tend to wait longest.
    #[cold]
    fn spill_some(&mut self) -> Result<()> {
        for table in self.tables.iter_mut().rev() {
            if self.in_memory <= self.sizes.in_memory / 4 * 3 {
                break;
            }
            self.in_memory -= table.rows.bytes_in_memory();
            table.rows.spill(&mut self.spill)?;
        }
        Ok(())
    }

    #[inline]
    fn add_event(&mut self, schema: &Schema, event: Event<'_>) -> Result<()> {
        let class = event.head.class;
        let table = self.by_class[class.index()].unwrap_or_else(|| self.assign_table(schema, class));
        let head = self.heads.of_event(event.head);
        self.add_row(table, head, event.values)?;
        if self.record.is_some() {
            self.sections.add_event(event.head, table, schema);
        }
        Ok(())
    }

    fn add_loss(&mut self, mark: &Mark) -> Result<()> {
        let Some(values) = losses::values(mark) else { return Ok(()) };
        let table = match self.losses {
            Some(table) => table,
            None => self.add_table(Arc::new(losses::class()), format!("{}.parquet", losses::NAME)),
        };
        self.losses = Some(table);
        let head = self.heads.of_mark(mark);
        self.add_row(table, head, &values)
    }

    /// Hands the waiting rows of a table to the workers.
    fn submit(&mut self, index: usize, is_last: bool) -> Result<()> {
        if self.workers.is_busy() {
            self.store_next()?;
        }
        let table = &mut self.tables[index];
        self.in_memory -= table.rows.bytes_in_memory();
        table.weight = 0;
        let count = table.rows.count();
        let rows = table.rows.take(&mut self.spill)?;
        let head_columns = self.heads.columns.clone();
        self.workers.submit(Job {
            table: index,
            class: Arc::clone(&table.class),
            head_columns,
            rows,
            count,
            is_last,
        });
        Ok(())
    }

    /// Writes the oldest row group that is being encoded. Returns false if there is none.
    fn store_next(&mut self) -> Result<bool> {
        let Some(encoded) = self.workers.next_result() else { return Ok(false) };
        self.store(encoded.map_err(failure)?).map(|()| true)
    }

    fn store(&mut self, encoded: Encoded) -> Result<()> {
        let table = &mut self.tables[encoded.table];
        let create = || {
            let path = self.folder.join(&table.entry.file);
            TableFile::create(path, &table.class.name, &encoded.layout, self.encoder).map(Box::new)
        };
        let mut file = table.file.take().map_or_else(create, Ok).map_err(failure)?;
        if let Some(RowGroup { rows, chunks, residue, misfits }) = encoded.group {
            self.misfits.add(misfits);
            let stored = file.append(chunks).map_err(failure)?;
            table.entry.groups.push(GroupEntry { rows, stored, residue: None });
            if !residue.is_empty() && self.record.is_some() {
                self.residues.push(encoded.table, table.entry.groups.len() - 1, &residue)?;
            }
        }
        if encoded.is_last {
            table.entry.footer = file.close(self.clock.as_ref()).map_err(failure)?;
        } else {
            table.file = Some(file);
        }
        Ok(())
    }

    fn finish_record(self, schema: &Schema) -> Result<()> {
        let Self { record: Some(mut record), mut sections, mut tables, residues, .. } = self else {
            return Ok(());
        };
        sections.end_section(&mut record, schema)?;
        residues.for_each(|table, group, residue| {
            tables[table].entry.groups[group].residue = Some(record.put(Kind::Residue, residue)?);
            Ok(())
        })?;
        record.finish(&Contents {
            thinned: self.is_thinned,
            compact: self.form.is_compact,
            traces: schema.traces().to_vec(),
            clocks: schema.clocks().to_vec(),
            streams: schema.streams().to_vec(),
            classes: schema.classes().to_vec(),
            tables: tables.into_iter().map(|table| table.entry).collect(),
        })
    }

    fn warn(&self) {
        let remedy =
            if self.record.is_some() { "tracebridge reads the bytes back" } else { "leave out --plain" };
        self.misfits.warn(remedy, &self.report);
    }
}

impl Job {
    /// A layout is made for each row group, because keeping thousands would cost more.
    fn run(self, form: Form, encoder: Encoder) -> parquet::errors::Result<Encoded> {
        let layout = Layout::new(&self.class, form);
        let mut group = None;
        if !self.rows.is_empty() {
            let to_arrow::Columns { batch, residue, misfits } =
                to_arrow::columns(&layout, &self.head_columns, &self.rows, self.count)?;
            drop(self.rows);
            let chunks = encoder.row_group(&batch)?;
            group = Some(RowGroup { rows: batch.num_rows() as u64, chunks, residue, misfits });
        }
        Ok(Encoded { table: self.table, layout, group, is_last: self.is_last })
    }
}

impl Sink for Tables {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = batch.schema();
        self.by_class.resize(self.by_class.len().max(schema.classes().len()), None);
        self.heads.follow(schema);
        self.sections.follow(schema);
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => self.add_event(schema, event)?,
                Entry::Mark(mark) => {
                    self.add_loss(mark)?;
                    self.record.iter().for_each(|_| self.sections.add_mark(mark));
                }
            }
            if let Some(record) = self.record.as_mut().filter(|_| self.sections.is_full()) {
                self.sections.end_section(record, schema)?;
            }
        }
        Ok(())
    }

    fn keeps_gaps(&self) -> bool {
        true
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        let first = schema.clocks().first();
        let common = first.filter(|first| schema.clocks().iter().all(|it| it.timebase() == first.timebase()));
        self.clock = common.map(|clock| Clock::clone(clock));
        self.clock.iter_mut().for_each(|clock| clock.hints = Hints::default());
        (0..self.tables.len()).try_for_each(|table| self.submit(table, true))?;
        while self.store_next()? {}
        self.warn();
        self.finish_record(schema)
    }
}
