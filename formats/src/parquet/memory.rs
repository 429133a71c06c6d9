//! A trace as Arrow tables in memory, with the columns of its Parquet tables.
//!
//! Unlike there, all events of one name share a table, whatever their fields. Whoever asks for a name
//! must not get only some of its events.

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Entry, Error, ReadContext, Report, Result, Source, Workers, did_you_mean,
    json::unique_keys,
    model::{Class, Schema},
};

use super::{
    heads::{HeadColumns, Heads, RowHead},
    layout::{Form, Layout, Shape},
    losses,
    rows::Rows,
    to_arrow::{self, Columns, Misfits},
    union::{self, Part},
};

/// The bytes of rows that become one chunk of columns. Small chunks are made in the cache and without fresh
/// pages, and large ones are quicker to query. So each chunk of a table is a step larger, up to the most.
const CHUNK_STEP: usize = 128 << 10;
const LARGEST_CHUNK: usize = 8 << 20;

/// The events of one name, or the losses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Table {
    /// The name of its events.
    pub name: String,
    /// Its columns.
    pub schema: SchemaRef,
    /// Its rows, in the order of the trace.
    pub batches: Vec<RecordBatch>,
}

/// Reads `source` to its end. Gives a table for each name that has events, in the order of their first
/// ones, and then the losses if there are any.
pub fn tables(source: &mut dyn Source, context: &ReadContext) -> Result<Vec<Table>> {
    let mut gatherer = Gatherer::new(source.schema(), None, context.threads);
    gatherer.read(source)?;
    gatherer.finish(&context.report)
}

/// Reads `source` to its end, and gives the table called `name`. A class without events has an empty one.
pub fn table(source: &mut dyn Source, name: &str, context: &ReadContext) -> Result<Table> {
    let mut gatherer = Gatherer::new(source.schema(), Some(name), context.threads);
    gatherer.read(source)?;
    let classes = source.schema().classes();
    if gatherer.parts.is_empty() {
        for class in classes {
            gatherer.part_of(class);
        }
    }
    if name == losses::NAME {
        gatherer.part_of_losses();
    }
    gatherer.finish(&context.report)?.into_iter().next().ok_or_else(|| {
        let names: BTreeSet<_> = classes.iter().map(|class| class.name.as_str()).collect();
        Error::usage(format!("the trace has no events called `{name}`")).remedy(did_you_mean(name, names))
    })
}

/// The events of one shape so far.
struct GrowingPart {
    name: String,
    done: Part,
    rows: Rows,
    /// The bytes of those rows with their derived columns, and how many make a chunk.
    bytes: usize,
    chunk_bytes: usize,
}

/// Some rows of a part, on their way to the workers and back.
struct Chunk {
    part: usize,
    layout: Arc<Layout>,
    head_columns: HeadColumns,
    rows: Vec<u8>,
    count: usize,
}

/// Sorts events by their shapes, and has them made into columns.
struct Gatherer<'a> {
    /// The only name that is wanted, if not all are.
    wanted: Option<&'a str>,
    form: Form,
    heads: Heads,
    parts: Vec<GrowingPart>,
    by_shape: FxHashMap<Shape, usize>,
    losses: Option<usize>,
    workers: Workers<Chunk, (Chunk, Result<Columns, ArrowError>)>,
    spare_rows: Vec<u8>,
    misfits: Misfits,
}

impl<'a> Gatherer<'a> {
    fn new(schema: &Schema, wanted: Option<&'a str>, threads: usize) -> Self {
        let form = Form { is_compact: false, names_trace: schema.traces().len() > 1 };
        let work = |chunk: Chunk| {
            let pieces = std::slice::from_ref(&chunk.rows);
            let columns = to_arrow::columns(&chunk.layout, &chunk.head_columns, pieces, chunk.count);
            (chunk, columns)
        };
        Self {
            wanted,
            form,
            heads: Heads::new(form),
            parts: Vec::new(),
            by_shape: FxHashMap::default(),
            losses: None,
            workers: Workers::new(threads, move || work),
            spare_rows: Vec::new(),
            misfits: Misfits::default(),
        }
    }

    fn wants(&self, name: &str) -> bool {
        self.wanted.is_none_or(|wanted| wanted == name)
    }

    /// The index of the part for `class`, if it is wanted.
    fn part_of(&mut self, class: &Class) -> Option<usize> {
        if !self.wants(&class.name) {
            return None;
        }
        let shape = Shape::of(class);
        let part = self.by_shape.get(&shape).copied().unwrap_or_else(|| self.add_part(class));
        self.by_shape.insert(shape, part);
        Some(part)
    }

    fn part_of_losses(&mut self) -> usize {
        let part = self.losses.unwrap_or_else(|| self.add_part(&losses::class()));
        *self.losses.insert(part)
    }

    fn add_part(&mut self, class: &Class) -> usize {
        self.parts.push(GrowingPart {
            name: class.name.clone(),
            done: Part { layout: Arc::new(Layout::new(class, self.form)), batches: Vec::new() },
            rows: Rows::default(),
            bytes: 0,
            chunk_bytes: CHUNK_STEP,
        });
        self.parts.len() - 1
    }

    fn read(&mut self, source: &mut dyn Source) -> Result<()> {
        let mut batch = Batch::default();
        let mut by_class = Vec::new();
        while source.read(&mut batch)? {
            self.add_batch(batch.unfolded().as_ref().unwrap_or(&batch), &mut by_class)?;
            // The classes that unfolding has added hold for one batch.
            by_class.truncate(batch.schema().classes().len());
        }
        Ok(())
    }

    /// `by_class` remembers the answers of [`Self::part_of`].
    fn add_batch(&mut self, batch: &Batch, by_class: &mut Vec<Option<Option<usize>>>) -> Result<()> {
        let schema = batch.schema();
        by_class.resize(schema.classes().len(), None);
        self.heads.follow(schema);
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let class = event.head.class;
                    let part = by_class[class.index()].get_or_insert_with(|| self.part_of(&schema[class]));
                    let Some(part) = *part else {
                        self.heads.skip_event();
                        continue;
                    };
                    let head = self.heads.of_event(event.head);
                    self.add_row(part, head, event.values)?;
                }
                Entry::Mark(mark) => {
                    if let Some(values) = losses::values(mark).filter(|_| self.wants(losses::NAME)) {
                        let part = self.part_of_losses();
                        let head = self.heads.of_mark(mark);
                        self.add_row(part, head, &values)?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn add_row(&mut self, index: usize, head: RowHead, values: &[u8]) -> Result<()> {
        let part = &mut self.parts[index];
        part.bytes += part.rows.push(head, values) + self.heads.derived_bytes(head);
        if part.bytes >= part.chunk_bytes { self.submit(index) } else { Ok(()) }
    }

    /// Hands the waiting rows of a part to the workers.
    fn submit(&mut self, index: usize) -> Result<()> {
        if self.workers.is_busy() {
            self.store_next()?;
        }
        let part = &mut self.parts[index];
        part.chunk_bytes = LARGEST_CHUNK.min(part.chunk_bytes + CHUNK_STEP);
        part.bytes = 0;
        let count = part.rows.count();
        let rows = part.rows.replace_in_memory(std::mem::take(&mut self.spare_rows));
        if !rows.is_empty() {
            let layout = Arc::clone(&part.done.layout);
            let head_columns = self.heads.columns.clone();
            self.workers.submit(Chunk { part: index, layout, head_columns, rows, count });
        }
        Ok(())
    }

    /// Keeps the oldest chunk that the workers have. Returns false if there is none.
    fn store_next(&mut self) -> Result<bool> {
        let Some((chunk, columns)) = self.workers.next_result() else { return Ok(false) };
        let columns = columns.map_err(to_arrow::failure)?;
        self.misfits.add(columns.misfits);
        self.parts[chunk.part].done.batches.push(columns.batch);
        self.spare_rows = chunk.rows;
        Ok(true)
    }

    fn finish(mut self, report: &Report) -> Result<Vec<Table>> {
        for part in 0..self.parts.len() {
            self.submit(part)?;
            self.parts[part].rows = Rows::default();
        }
        while self.store_next()? {}
        self.misfits.warn("read the events one by one to get the bytes", report);
        let losses = self.losses.map(|index| self.parts.remove(index));
        let mut groups = group_by_name(self.parts);
        groups.extend(losses.map(|losses| (losses.name, vec![losses.done])));
        // A class may be called as the losses are.
        let names = unique_keys(groups.iter().map(|(name, _)| name.as_str()));
        let names: Vec<_> = names.into_iter().map(String::from).collect();
        let table = |(name, (_, parts)): (String, _)| {
            let (schema, batches) = union::unite(&name, parts, report)?;
            Ok(Table { name, schema, batches })
        };
        names.into_iter().zip(groups).map(table).collect()
    }
}

fn group_by_name(parts: Vec<GrowingPart>) -> Vec<(String, Vec<Part>)> {
    let mut groups = Vec::new();
    let mut by_name = FxHashMap::default();
    for part in parts {
        let index = *by_name.entry(part.name).or_insert_with_key(|name| {
            groups.push((name.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(part.done);
    }
    groups
}
