//! Turns a `RecordBatch` into the compressed column chunks of one row group. This runs on the workers.

use std::{io, sync::Arc};

use arrow_array::{Array, ArrayRef, ListArray, RecordBatch, StructArray, cast::AsArray};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::{
    arrow::{
        ArrowSchemaConverter,
        arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves},
    },
    basic::{Compression, Encoding, Type as Physical},
    errors::Result,
    file::{
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder},
        writer::SerializedFileWriter,
    },
    schema::types::{ColumnDescriptor, ColumnPath, SchemaDescriptor},
};

use super::layout::TIME;

/// What the footer names as the writer.
pub(super) const CREATOR: &str = "tracebridge";

/// A column of distinct values stops trying a dictionary at this size.
const DICTIONARY_BYTES: usize = 512 << 10;
/// The rows on which encodings are tried: this share of a row group, but all of a small one.
const COMPACT_SAMPLE: usize = 6;
const QUICK_SAMPLE: usize = 32;
const FEWEST_SAMPLE_ROWS: usize = 64;

/// The ways to encode a column. DuckDB, Arrow, Polars and Spark read them all.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Plain,
    Dictionary,
    /// Differences between numbers, or between the starts of texts.
    Delta,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Encoder {
    pub compression: Compression,
    pub is_compact: bool,
}

impl Encoder {
    /// What holds for a whole file. Page indexes are left out, since they wait in memory for the footer.
    pub fn properties(self) -> WriterPropertiesBuilder {
        WriterProperties::builder()
            .set_created_by(format!("{CREATOR} version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(self.compression)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_data_page_row_count_limit(usize::MAX)
            .set_statistics_enabled(if self.is_compact {
                EnabledStatistics::None
            } else {
                EnabledStatistics::Chunk
            })
            .set_column_statistics_enabled(ColumnPath::from(TIME), EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
    }

    /// Encodes each column in the way that makes a sample of it smallest.
    pub fn row_group(self, batch: &RecordBatch) -> Result<Vec<ArrowColumnChunk>> {
        let share = if self.is_compact { COMPACT_SAMPLE } else { QUICK_SAMPLE };
        let rows = (batch.num_rows() / share).max(FEWEST_SAMPLE_ROWS).min(batch.num_rows());
        let mut chunks = Vec::new();
        let schema = batch.schema();
        // One column at a time, because each writer takes megabytes and a table may have hundreds.
        for (field, array) in
            schema.fields().iter().zip(batch.columns()).flat_map(|(it, array)| leaves(it, array))
        {
            let way = match array.null_count() == array.len() {
                true => Way::Plain,
                false => self.best_way(&field, &array.slice((array.len() - rows) / 2, rows))?,
            };
            chunks.push(self.encode(&field, &array, way)?.1);
        }
        Ok(chunks)
    }

    fn best_way(self, field: &FieldRef, sample: &ArrayRef) -> Result<Way> {
        let mut best = (i64::MAX, Way::Plain);
        for way in [Way::Plain, Way::Delta, Way::Dictionary] {
            let (mut file, chunk) = self.encode(field, sample, way)?;
            let mut group = file.next_row_group()?;
            chunk.append_to_row_group(&mut group)?;
            let size = group.close()?.compressed_size();
            if size < best.0 {
                best = (size, way);
            }
        }
        Ok(best.1)
    }

    /// The chunk of a field with one leaf, and a file that goes nowhere and can measure it.
    fn encode(
        self,
        field: &FieldRef,
        array: &ArrayRef,
        way: Way,
    ) -> Result<(SerializedFileWriter<io::Sink>, ArrowColumnChunk)> {
        let arrow_schema = Arc::new(Schema::new([Arc::clone(field)]));
        let schema = descriptor(&arrow_schema)?;
        let properties = self
            .properties()
            .set_dictionary_enabled(way == Way::Dictionary)
            .set_encoding(encoding(&schema.column(0), way));
        let file =
            SerializedFileWriter::new(io::sink(), schema.root_schema_ptr(), Arc::new(properties.build()))?;
        let mut writer =
            ArrowRowGroupWriterFactory::new(&file, arrow_schema).create_column_writers(0)?.remove(0);
        writer.write(&compute_leaves(field, array)?[0])?;
        Ok((file, writer.close()?))
    }
}

/// For each column that `field` has in Parquet: the field and the array with only that one in them.
fn leaves(field: &FieldRef, array: &ArrayRef) -> Vec<(FieldRef, ArrayRef)> {
    let arrays: Vec<ArrayRef> = match field.data_type() {
        DataType::Struct(members) => {
            let members =
                members.iter().zip(array.as_struct().columns()).flat_map(|(it, array)| leaves(it, array));
            let alone = |(member, values)| {
                StructArray::new(vec![member].into(), vec![values], array.nulls().cloned())
            };
            members.map(|leaf| Arc::new(alone(leaf)) as _).collect()
        }
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            let alone = |(element, values)| {
                ListArray::new(element, list.offsets().clone(), values, list.nulls().cloned())
            };
            leaves(element, list.values()).into_iter().map(|leaf| Arc::new(alone(leaf)) as _).collect()
        }
        _ => vec![Arc::clone(array)],
    };
    let field_of = |array: &ArrayRef| Arc::new(Field::clone(field).with_data_type(array.data_type().clone()));
    arrays.into_iter().map(|array| (field_of(&array), array)).collect()
}

fn encoding(column: &ColumnDescriptor, way: Way) -> Encoding {
    match (way, column.physical_type()) {
        (Way::Delta, Physical::INT32 | Physical::INT64) => Encoding::DELTA_BINARY_PACKED,
        (Way::Delta, Physical::BYTE_ARRAY) => Encoding::DELTA_BYTE_ARRAY,
        _ => Encoding::PLAIN,
    }
}

pub(super) fn descriptor(schema: &SchemaRef) -> Result<SchemaDescriptor> {
    ArrowSchemaConverter::new().schema_root("event").convert(schema)
}
