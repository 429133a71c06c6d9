//! The source of tables without their origin record: the events as data tools see them.
//!
//! Full tables are merged by `event_index`, and have their times in nanoseconds. Compact ones are
//! merged by `time`.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_schema::{DataType, Field as ArrowField};
use parquet::{arrow::parquet_to_arrow_schema, file::metadata::ParquetMetaData};
use tracebridge_core::{
    Batch, Error, Head, Input, ReadContext, Result, Source, codes,
    model::{Class, ClassId, Clock, ClockId, Field, Role, Schema, Scope, Stream, Trace, TraceId, Type},
    values::Cursor,
};

use super::{decode::TableFacts, optional_word, tables::Tables};
use crate::parquet::{
    files::{self, CLOCK_KEY, CONTEXT_KEY, FIELDS_KEY, NAME_KEY},
    guarded,
    layout::{DURATION, END, EVENT_INDEX, Form, NANOS, STREAM, TIME},
    losses,
    record::{GroupEntry, Stretch, TableEntry},
    sections::StreamNames,
};

pub(super) struct BareSource {
    schema: Arc<Schema>,
    tables: Tables,
    /// By table, whose class has the same number: its rows, and whether it is compact.
    sizes: Vec<(u64, bool)>,
    /// The key, the table and the number of each table's next row. None before the first read.
    next: Option<BinaryHeap<Reverse<(u64, usize, u64)>>>,
    streams: StreamNames,
    name: PathBuf,
    context: ReadContext,
}

impl BareSource {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut schema = Schema::default();
        schema.add_trace(Trace::default());
        let mut facts = Vec::new();
        for path in files::tables_in(&input.path)?
            .into_iter()
            .filter(|it| it.file_stem() != Some(losses::NAME.as_ref()))
        {
            let footer = files::our_footer(&path);
            let Some((table, footer)) =
                footer.and_then(|it| Some((describe(&path, &it, input, context)?, it)))
            else {
                let damage =
                    Error::invalid(codes::BAD_METADATA, "this is no whole table that tracebridge wrote");
                context
                    .report
                    .damage(damage.in_file(input.name_of(&path)).skipping(path.metadata()?.len(), 0))?;
                continue;
            };
            if schema.clocks().is_empty() {
                schema.add_clock(clock(&footer, table.form));
            }
            schema.check_class(&table.class, &context.limits)?;
            schema.add_class(Arc::clone(&table.class));
            facts.push(table);
        }
        let rows =
            |facts: &TableFacts| facts.entry.groups.iter().map(|it| it.rows).fold(0, u64::saturating_add);
        Ok(Self {
            schema: Arc::new(schema),
            sizes: facts.iter().map(|facts| (rows(facts), facts.form.is_compact)).collect(),
            tables: Tables::new(facts, context),
            next: None,
            streams: StreamNames::default(),
            name: input.name.clone(),
            context: context.clone(),
        })
    }

    /// The first sound row of a table from `row` on, with the key that it is merged by.
    fn peek(&mut self, table: usize, row: u64) -> Result<Option<Reverse<(u64, usize, u64)>>> {
        let (rows, is_compact) = self.sizes[table];
        for row in row..rows {
            self.tables.request(table, row..row + 1)?;
            if let Some(mut head) = self.tables.row(table, row)?.map(Cursor::new) {
                let key = if is_compact { optional_word(&mut head).unwrap_or(0) } else { head.word() };
                return Ok(Some(Reverse((key, table, row))));
            }
        }
        Ok(None)
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        let mut next = match self.next.take() {
            Some(next) => next,
            None => (0..self.sizes.len())
                .filter_map(|table| self.peek(table, 0).transpose())
                .collect::<Result<_>>()?,
        };
        while !batch.is_full()
            && let Some(Reverse((_, table, row))) = next.pop()
        {
            self.add_event(table, row, batch)?;
            next.extend(self.peek(table, row + 1)?);
        }
        self.next = Some(next);
        Ok(())
    }

    fn add_event(&mut self, table: usize, row: u64, batch: &mut Batch) -> Result<()> {
        let is_compact = self.sizes[table].1;
        let mut row = Cursor::new(self.tables.row(table, row)?.unwrap_or_default());
        if !is_compact {
            row.word();
        }
        let mut time = optional_word(&mut row);
        let mut end = optional_word(&mut row);
        if !is_compact {
            time = time.filter(|&nanos| nanos as i64 >= 0);
            end = time.zip(end).map(|(nanos, duration)| nanos.wrapping_add(duration));
        }
        let name = row.bytes();
        let stream = match self.streams.find(TraceId(0), name) {
            Some(stream) => stream,
            None => {
                let stream = Stream::new(String::from_utf8_lossy(name), Some(ClockId(0)));
                self.schema.check_stream(&stream, &self.context.limits)?;
                let id = Arc::make_mut(&mut self.schema).add_stream(stream);
                self.streams.follow(&self.schema);
                id
            }
        };
        batch.push(Head::new(ClassId(table as u32), stream, time).until(end), row.rest());
        Ok(())
    }
}

impl Source for BareSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let filled = self.fill(batch);
        batch.set_schema(&self.schema);
        super::check_values(batch, &self.name)?;
        filled.map(|()| !batch.is_empty())
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        vec![("tables", self.sizes.len().to_string())]
    }
}

fn fact<'a>(footer: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    footer.file_metadata().key_value_metadata()?.iter().find(|fact| fact.key == key)?.value.as_deref()
}

fn clock(footer: &ParquetMetaData, form: Form) -> Clock {
    let stated = fact(footer, CLOCK_KEY).and_then(|text| serde_json::from_str::<Clock>(text).ok());
    let mut clock = stated.unwrap_or_else(|| Clock::new(TIME, None));
    if !form.is_compact {
        clock.frequency = Some(1_000_000_000);
        clock.set_offset(0);
    }
    clock
}

fn describe(
    path: &Path,
    footer: &ParquetMetaData,
    input: &Input,
    context: &ReadContext,
) -> Option<TableFacts> {
    let columns = guarded(|| parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)).ok()?;
    let fields = |key| {
        let names: Vec<String> = serde_json::from_str(fact(footer, key)?).ok()?;
        names.iter().map(|name| field(columns.field_with_name(name).ok()?)).collect::<Option<Vec<_>>>()
    };
    let mut class = Class::new(fact(footer, NAME_KEY)?, fields(FIELDS_KEY)?);
    class.scopes.splice(
        ..0,
        Some(fields(CONTEXT_KEY)?).filter(|it| !it.is_empty()).map(|it| Scope::new(Role::Class, it)),
    );
    let is_compact = columns.index_of(EVENT_INDEX).is_err();
    let mut entry = TableEntry::default();
    let mut start = 0;
    for group in footer.row_groups() {
        let ends = group.columns().iter().map(|it| {
            let first = it.dictionary_page_offset().unwrap_or(it.data_page_offset());
            u64::try_from(first.checked_add(it.compressed_size())?).ok()
        });
        let end = ends.max()??;
        let stored = Stretch { bytes: end.checked_sub(start)?, ..Stretch::default() };
        entry.groups.push(GroupEntry { rows: group.num_rows().try_into().ok()?, stored, residue: None });
        start = end;
    }
    entry.footer.bytes = path.metadata().ok()?.len().checked_sub(start)?;
    Some(TableFacts {
        path: path.to_owned(),
        name: input.name_of(path),
        class: Arc::new(class),
        form: Form { is_compact, names_trace: false },
        head: if is_compact { &[TIME, END, STREAM] } else { &[EVENT_INDEX, NANOS, DURATION, STREAM] },
        entry,
        record: None,
        limits: context.limits,
    })
}

fn field(column: &ArrowField) -> Option<Field> {
    let bits = column.data_type().primitive_width().map(|bytes| 8 * bytes as u8);
    let ty = match column.data_type() {
        DataType::Boolean => Type::Bool,
        DataType::Float32 | DataType::Float64 => Type::Float(bits?),
        signed if signed.is_signed_integer() => Type::signed(bits?),
        unsigned if unsigned.is_unsigned_integer() => Type::unsigned(bits?),
        DataType::Utf8 => Type::Text,
        DataType::Binary => Type::Blob,
        DataType::Struct(members) => Type::Struct(members.iter().map(|it| field(it)).collect::<Option<_>>()?),
        DataType::List(element) => Type::list(field(element)?.ty),
        _ => return None,
    };
    Some(Field::new(column.name(), if column.is_nullable() { Type::Optional(Box::new(ty)) } else { ty }))
}
