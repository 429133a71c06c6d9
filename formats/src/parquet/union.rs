//! Makes one table of events that have the same name and different fields.
//!
//! It has every column of any of them, with nulls where an event lacks one.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray, new_null_array, types::Int64Type};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use arrow_select::interleave::interleave;
use rustc_hash::FxHashMap;
use tracebridge_core::{Error, Report, Result, codes, model::Role};

use super::{
    layout::{Kind, Layout, distinct},
    to_arrow::failure,
    widen::common_numbers,
};

const CHUNK_ROWS: usize = 1 << 16;
/// Nulls take as much memory as values. A table with more cells than this has to be filled to some share.
const MOST_SPARSE_CELLS: usize = 1 << 27;
const MOST_CELLS_PER_VALUE: usize = 16;

/// The events of one shape.
pub(super) struct Part {
    pub layout: Arc<Layout>,
    pub batches: Vec<RecordBatch>,
}

/// Where a column's values come from, in the order of their claims to a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Scope {
    Head,
    Payload,
    Context,
}

/// A column of the united table.
struct Column {
    field: Field,
    scope: Scope,
    /// Whether it has self-describing values, as JSON.
    is_json: bool,
    /// How many parts have it.
    parts: usize,
    /// Its arrays, each with the number of its batch among those of all parts.
    arrays: Vec<(usize, ArrayRef)>,
}

/// The columns and rows of the table `name`.
pub(super) fn unite(
    name: &str,
    mut parts: Vec<Part>,
    report: &Report,
) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    if let [only] = &mut parts[..] {
        return Ok((only.layout.schema(), std::mem::take(&mut only.batches)));
    }
    let batches: Vec<_> = parts.iter().flat_map(|part| &part.batches).collect();
    let mut columns: Vec<_> = columns_by_field(&parts).into_iter().flat_map(join_types).collect();
    check_size(name, &batches, columns.len())?;
    rename_repeats(name, &mut columns, report);
    let field = |column: &Column| {
        column.field.clone().with_nullable(column.field.is_nullable() || column.parts < parts.len())
    };
    let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
    let chunk = |rows: &[(usize, usize)]| {
        let arrays = columns.iter().map(|column| column.take(rows, batches.len()));
        RecordBatch::try_new(Arc::clone(&schema), arrays.collect::<Result<_, _>>()?)
    };
    let united = rows_in_order(&batches).chunks(CHUNK_ROWS).map(chunk).collect::<Result<_, _>>();
    Ok((schema, united.map_err(failure)?))
}

/// For each field, in the order in which they first appear: a column for each type that it has.
fn columns_by_field(parts: &[Part]) -> Vec<Vec<Column>> {
    let mut fields: Vec<Vec<Column>> = Vec::new();
    let mut by_name = FxHashMap::default();
    let mut first_batch = 0;
    for part in parts {
        let schema = part.layout.schema();
        for (position, (field, (scope, is_json))) in
            schema.fields().iter().zip(origins(&part.layout)).enumerate()
        {
            let index = *by_name.entry((field.name().clone(), scope)).or_insert_with(|| {
                fields.push(Vec::new());
                fields.len() - 1
            });
            let arrays = part.batches.iter().map(|batch| Arc::clone(batch.column(position)));
            let arrays = (first_batch..).zip(arrays).collect();
            let column = Column { field: Field::clone(field), scope, is_json, parts: 1, arrays };
            let is_alike =
                |it: &&mut Column| it.is_json == is_json && it.field.data_type() == field.data_type();
            match fields[index].iter_mut().find(is_alike) {
                Some(alike) => alike.absorb(column),
                None => fields[index].push(column),
            }
        }
        first_batch += part.batches.len();
    }
    fields
}

/// For each column of `layout`, those of labels too: its scope, and whether it is JSON.
fn origins(layout: &Layout) -> impl Iterator<Item = (Scope, bool)> {
    layout.columns.iter().flat_map(|column| {
        let scope = match column.role {
            None => Scope::Head,
            Some(Role::Payload) => Scope::Payload,
            Some(_) => Scope::Context,
        };
        let labels = column.labels.as_ref().map(|_| (scope, false));
        [(scope, matches!(column.node.kind, Kind::Json(_)))].into_iter().chain(labels)
    })
}

/// Makes one column of those of a field, if they differ only in nulls and in the types of numbers.
fn join_types(mut columns: Vec<Column>) -> Vec<Column> {
    if columns.len() > 1 {
        columns.retain(|column| !column.is_json_null());
    }
    let arrays: Vec<_> =
        columns.iter().flat_map(|it| &it.arrays).map(|(_, array)| Arc::clone(array)).collect();
    let wide = if columns.len() > 1 { common_numbers(&arrays) } else { None };
    let Some(wide) = wide.filter(|wide| !wide.is_empty()) else { return columns };
    let mut joined = columns.remove(0);
    columns.into_iter().for_each(|column| joined.absorb(column));
    joined.field.set_data_type(wide[0].data_type().clone());
    joined.arrays.iter_mut().zip(wide).for_each(|((_, array), wide)| *array = wide);
    vec![joined]
}

fn check_size(name: &str, batches: &[&RecordBatch], columns: usize) -> Result<()> {
    let rows: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    let values: usize = batches.iter().map(|batch| batch.num_rows() * batch.num_columns()).sum();
    let cells = rows.saturating_mul(columns);
    if cells > MOST_SPARSE_CELLS && cells / MOST_CELLS_PER_VALUE > values {
        let cause =
            format!("the {rows} events called `{name}` would have {columns} columns, nearly all null");
        return Err(
            Error::unsupported(cause).remedy("choose with --keep-field, or read the events one by one")
        );
    }
    Ok(())
}

/// Gives columns of one name different ones. Their user has to know that the first has only some values.
fn rename_repeats(table: &str, columns: &mut [Column], report: &Report) {
    let mut by_claim: Vec<_> = columns.iter_mut().collect();
    by_claim.sort_by_key(|column| column.scope);
    let names = distinct(by_claim.iter().map(|column| column.field.name().clone()));
    for (column, name) in by_claim.into_iter().zip(names).filter(|(column, name)| column.field.name() != name)
    {
        let cause = format!(
            "the events called `{table}` have several kinds of field `{}`; the one of type {} is the column `{name}`",
            column.field.name(),
            column.field.data_type(),
        );
        report.warn(Error::invalid(codes::NAME_COLLISION, cause));
        column.field.set_name(name);
    }
}

/// The batch and the row of each event, by its `event_index`, which is the first column.
fn rows_in_order(batches: &[&RecordBatch]) -> Vec<(usize, usize)> {
    let indices: Vec<_> =
        batches.iter().map(|it| it.column(0).as_primitive::<Int64Type>().values()).collect();
    let rows_of = |batch: usize| (0..indices[batch].len()).map(move |row| (batch, row));
    let mut rows: Vec<_> = (0..batches.len()).flat_map(rows_of).collect();
    rows.sort_by_key(|&(batch, row)| indices[batch][row]);
    rows
}

impl Column {
    fn absorb(&mut self, other: Self) {
        self.field.set_nullable(self.field.is_nullable() || other.field.is_nullable());
        self.parts += other.parts;
        self.arrays.extend(other.arrays);
    }

    fn is_json_null(&self) -> bool {
        let mut texts = self.arrays.iter().filter_map(|(_, array)| array.as_string_opt::<i32>()).flatten();
        self.is_json && texts.all(|text| text.is_none_or(|text| text == "null"))
    }

    /// Its values at `rows`, which lie in `batches` batches.
    fn take(&self, rows: &[(usize, usize)], batches: usize) -> Result<ArrayRef, ArrowError> {
        let null = new_null_array(self.field.data_type(), 1);
        let mut sources: Vec<&dyn Array> = vec![&null];
        let mut source_of_batch = vec![None; batches];
        for (batch, array) in &self.arrays {
            source_of_batch[*batch] = Some(sources.len());
            sources.push(array);
        }
        let place =
            |&(batch, row): &(usize, usize)| source_of_batch[batch].map_or((0, 0), |source| (source, row));
        interleave(&sources, &rows.iter().map(place).collect::<Vec<_>>())
    }
}
