//! Sorts events into tables, has full row groups encoded, and appends them to their files.

use std::{path::PathBuf, sync::Arc};

use parquet::{basic::Compression, file::properties::WriterPropertiesPtr};
use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Entry, Error, Report, Result, Sink, Workers, WriteContext, codes,
    model::{Class, ClassId, Field, Mark, MarkKind, Schema, Scope, StreamId, Timebase, Type},
    values::{Cursor, PutValues, WORD},
};

use super::{
    encode::{self, RowGroup},
    failure,
    files::{Names, TableFile},
    layout::{Layout, Node},
    rows::{RowHead, Rows, Spill},
};

/// Each worker holds a few row groups, so their number is bounded.
const MOST_THREADS: usize = 3;
/// What an absent value costs while a row group is encoded.
const LEVEL_BYTES: usize = 4;
/// No class's table starts with an underscore, and tools that read a whole folder pass it over.
const LOSSES: &str = "_losses";

/// Bytes of rows, as they lie in a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub row_group: usize,
    pub in_memory: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { row_group: 8 << 20, in_memory: 32 << 20 }
    }
}

/// What the classes of one table have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Shape {
    name: String,
    scopes: Vec<Scope>,
}

struct Table {
    class: Arc<Class>,
    file_name: String,
    rows: Rows,
    /// The least that a row counts for, and what the waiting ones do.
    row_weight: usize,
    weight: usize,
    /// The shape of a row, if its size says little about the memory that encoding it takes.
    swelling: Option<Box<Node>>,
    file: Option<Box<TableFile>>,
}

struct Job {
    table: usize,
    class: Arc<Class>,
    names_trace: bool,
    rows: Vec<u8>,
    is_last: bool,
}

struct Encoded {
    table: usize,
    layout: Layout,
    /// None if the table's last row group was full.
    group: Option<RowGroup>,
    is_last: bool,
}

/// The tables of one trace.
pub(super) struct Tables {
    folder: PathBuf,
    sizes: Sizes,
    properties: WriterPropertiesPtr,
    report: Report,
    workers: Workers<Job, parquet::errors::Result<Encoded>>,
    spill: Spill,
    names: Names,
    tables: Vec<Table>,
    by_shape: FxHashMap<Shape, usize>,
    by_class: Vec<Option<usize>>,
    losses: Option<usize>,
    timebases: Vec<Timebase>,
    names_trace: bool,
    events: u64,
    in_memory: usize,
    times_out_of_range: u64,
    mended_texts: u64,
}

impl Tables {
    pub fn new(
        folder: PathBuf,
        schema: &Schema,
        compression: Compression,
        sizes: Sizes,
        context: &WriteContext,
    ) -> Self {
        let properties = encode::properties(compression);
        let for_workers = properties.clone();
        let new_work = move || {
            let properties = for_workers.clone();
            move |job: Job| job.run(&properties)
        };
        Self {
            folder,
            sizes,
            properties,
            report: context.report.clone(),
            workers: Workers::new(context.threads.min(MOST_THREADS), new_work).with_long_jobs(),
            spill: Spill::new(context.temp_dir.clone()),
            names: Names::default(),
            tables: Vec::new(),
            by_shape: FxHashMap::default(),
            by_class: Vec::new(),
            losses: None,
            timebases: Vec::new(),
            names_trace: schema.traces().len() > 1,
            events: 0,
            in_memory: 0,
            times_out_of_range: 0,
            mended_texts: 0,
        }
    }

    #[cold]
    fn assign_table(&mut self, schema: &Schema, id: ClassId) -> Result<usize> {
        let class = &schema.classes()[id.index()];
        let shape = Shape { name: class.name.clone(), scopes: class.scopes.clone() };
        let table = match self.by_shape.get(&shape) {
            Some(&table) => table,
            None => {
                let file_name = self.names.next(&class.name);
                self.add_table(Arc::clone(class), file_name)?
            }
        };
        self.by_shape.insert(shape, table);
        self.by_class[id.index()] = Some(table);
        Ok(table)
    }

    fn add_table(&mut self, class: Arc<Class>, file_name: String) -> Result<usize> {
        let layout = Layout::new(&class, self.names_trace).map_err(failure)?;
        let row_weight = LEVEL_BYTES * layout.schema.num_columns();
        let swelling = layout.row.can_swell(false).then(|| Box::new(layout.row));
        self.tables.push(Table {
            class,
            file_name,
            rows: Rows::default(),
            row_weight,
            weight: 0,
            swelling,
            file: None,
        });
        Ok(self.tables.len() - 1)
    }

    #[inline]
    fn head<'a>(
        &mut self,
        schema: &'a Schema,
        stream: Option<StreamId>,
        time: Option<u64>,
        end: Option<u64>,
    ) -> RowHead<'a> {
        let timebase = stream.map(|stream| self.timebases[stream.index()]);
        let [start, stop] = [time, end].map(|raw| Some(timebase?.nanos(raw?)));
        let [nanos, duration] = [start, start.zip(stop).map(|(start, stop)| stop - start)]
            .map(|nanos| i64::try_from(nanos?).inspect_err(|_| self.times_out_of_range += 1).ok());
        let stream = stream.map(|stream| &schema[stream]);
        let trace = self.names_trace.then(|| stream.map_or("", |stream| &schema[stream.trace].path));
        RowHead {
            index: self.events,
            time,
            end,
            nanos,
            duration,
            stream: stream.map_or("", |stream| &stream.name),
            trace,
        }
    }

    #[inline]
    fn add_row(&mut self, index: usize, head: &RowHead<'_>, values: &[u8]) -> Result<()> {
        let table = &mut self.tables[index];
        let size = table.rows.push(head, values);
        let mut weight = size.max(table.row_weight);
        if let Some(shape) = &table.swelling {
            let entries = shape.count_entries(&mut Cursor::new(&table.rows.newest(size)[WORD..]));
            weight = weight.max((entries as usize).saturating_mul(WORD));
        }
        table.weight = table.weight.saturating_add(weight);
        self.in_memory += size;
        if table.weight >= self.sizes.row_group {
            self.submit(index, false)?;
        }
        if self.in_memory >= self.sizes.in_memory {
            self.tables.iter_mut().try_for_each(|table| table.rows.spill(&mut self.spill))?;
            self.in_memory = 0;
        }
        Ok(())
    }

    fn add_loss(&mut self, schema: &Schema, mark: &Mark) -> Result<()> {
        let kind = match mark.kind {
            MarkKind::LostEvents => "lost-events",
            MarkKind::LostPackets => "lost-packets",
            MarkKind::Gap => "gap",
            _ => return Ok(()),
        };
        let table = match self.losses {
            Some(table) => table,
            None => {
                let count = Field::new("count", Type::Optional(Box::new(Type::unsigned(64))));
                let class = Class::new(LOSSES, vec![Field::new("kind", Type::Text), count]);
                self.add_table(Arc::new(class), format!("{LOSSES}.parquet"))?
            }
        };
        self.losses = Some(table);
        let mut values = Vec::new();
        values.put_bytes(kind.as_bytes());
        values.put_word(mark.count.is_some().into());
        mark.count.into_iter().for_each(|count| values.put_word(count));
        let head = self.head(schema, mark.stream, mark.time, mark.end);
        self.add_row(table, &head, &values)
    }

    /// Hands the waiting rows of a table to the workers.
    fn submit(&mut self, index: usize, is_last: bool) -> Result<()> {
        if self.workers.is_busy() {
            self.store_next()?;
        }
        let table = &mut self.tables[index];
        self.in_memory -= table.rows.bytes_in_memory();
        table.weight = 0;
        let (class, rows) = (Arc::clone(&table.class), table.rows.take(&mut self.spill)?);
        self.workers.submit(Job { table: index, class, names_trace: self.names_trace, rows, is_last });
        Ok(())
    }

    /// Writes the oldest row group that is being encoded. Returns false if there is none.
    fn store_next(&mut self) -> Result<bool> {
        let Some(encoded) = self.workers.next_result() else { return Ok(false) };
        encoded.and_then(|encoded| self.store(encoded)).map(|()| true).map_err(failure)
    }

    fn store(&mut self, encoded: Encoded) -> parquet::errors::Result<()> {
        let table = &mut self.tables[encoded.table];
        let create = || {
            let path = self.folder.join(&table.file_name);
            TableFile::create(path, &table.class.name, &encoded.layout, &self.properties).map(Box::new)
        };
        let mut file = table.file.take().map_or_else(create, Ok)?;
        if let Some(group) = encoded.group {
            self.mended_texts += group.mended_texts;
            file.append(group)?;
        }
        if encoded.is_last {
            return file.close();
        }
        table.file = Some(file);
        Ok(())
    }

    fn warn(&self) {
        if self.mended_texts > 0 {
            let cause =
                format!("texts that are not UTF-8: {}; their stray bytes became U+FFFD", self.mended_texts);
            self.report.warn(Error::invalid(codes::NOT_UTF8, cause).remedy("`--to jsonl` keeps every byte"));
        }
        if self.times_out_of_range > 0 {
            let cause = format!(
                "values of `ns` and `duration_ns` beyond 64 bits: {}; they are null",
                self.times_out_of_range
            );
            self.report
                .warn(Error::invalid(codes::TIME_OUT_OF_RANGE, cause).remedy("use the raw `time` and `end`"));
        }
    }
}

impl Job {
    /// A layout is made for each row group, because keeping thousands would cost more.
    fn run(self, properties: &WriterPropertiesPtr) -> parquet::errors::Result<Encoded> {
        let layout = Layout::new(&self.class, self.names_trace)?;
        let group =
            (!self.rows.is_empty()).then(|| encode::row_group(&layout, self.rows, properties)).transpose()?;
        Ok(Encoded { table: self.table, layout, group, is_last: self.is_last })
    }
}

impl Sink for Tables {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = batch.schema();
        self.by_class.resize(self.by_class.len().max(schema.classes().len()), None);
        let new_streams = self.timebases.len()..schema.streams().len();
        self.timebases.extend(new_streams.map(|stream| schema.timebase(StreamId(stream as u32))));
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let (class, stream) = (event.head.class, event.head.stream);
                    let table =
                        self.by_class[class.index()].map_or_else(|| self.assign_table(schema, class), Ok)?;
                    let head = self.head(schema, Some(stream), event.head.time, event.head.end);
                    self.add_row(table, &head, event.values)?;
                    self.events += 1;
                }
                Entry::Mark(mark) => self.add_loss(schema, mark)?,
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _schema: &Arc<Schema>) -> Result<()> {
        (0..self.tables.len()).try_for_each(|table| self.submit(table, true))?;
        while self.store_next()? {}
        self.warn();
        Ok(())
    }
}
