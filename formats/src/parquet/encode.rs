//! Turns a `RecordBatch` into the compressed column chunks of one row group. This runs on the workers.

use std::{io, sync::Arc};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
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
        let schema = descriptor(&batch.schema())?;
        let share = if self.is_compact { COMPACT_SAMPLE } else { QUICK_SAMPLE };
        let rows = (batch.num_rows() / share).max(FEWEST_SAMPLE_ROWS).min(batch.num_rows());
        let sample = batch.slice((batch.num_rows() - rows) / 2, rows);
        let mut best = vec![(i64::MAX, Way::Plain); schema.num_columns()];
        for way in [Way::Plain, Way::Delta, Way::Dictionary] {
            let (mut file, chunks) = self.encode(&sample, &schema, |_| way)?;
            let mut group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            for (best, column) in best.iter_mut().zip(group.close()?.columns()) {
                if column.compressed_size() < best.0 {
                    *best = (column.compressed_size(), way);
                }
            }
        }
        Ok(self.encode(batch, &schema, |column| best[column].1)?.1)
    }

    /// The chunks, and a file that goes nowhere and can measure them.
    fn encode(
        self,
        batch: &RecordBatch,
        schema: &SchemaDescriptor,
        way_of: impl Fn(usize) -> Way,
    ) -> Result<(SerializedFileWriter<io::Sink>, Vec<ArrowColumnChunk>)> {
        let mut properties = self.properties();
        for (index, column) in schema.columns().iter().enumerate() {
            properties = properties
                .set_column_dictionary_enabled(column.path().clone(), way_of(index) == Way::Dictionary)
                .set_column_encoding(column.path().clone(), encoding(column, way_of(index)));
        }
        let file =
            SerializedFileWriter::new(io::sink(), schema.root_schema_ptr(), Arc::new(properties.build()))?;
        let mut writers =
            ArrowRowGroupWriterFactory::new(&file, batch.schema()).create_column_writers(0)?.into_iter();
        let mut chunks = Vec::new();
        for (field, array) in batch.schema().fields().iter().zip(batch.columns()) {
            for (leaf, mut writer) in compute_leaves(field, array)?.into_iter().zip(writers.by_ref()) {
                writer.write(&leaf)?;
                chunks.push(writer.close()?);
            }
        }
        Ok((file, chunks))
    }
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
