//! Turns rows into the compressed column chunks of one row group. This runs on the workers.

use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding},
    column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer},
    data_type::ByteArray,
    errors::Result,
    file::{
        metadata::KeyValue,
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr},
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::{ColumnDescPtr, ColumnPath},
};
use tracebridge_core::values::narrow;

use super::{
    columns::{Leaf, shred},
    layout::Layout,
};

/// What the footer names as the writer.
pub(super) const CREATOR: &str = "tracebridge";

/// A column of distinct values stops trying a dictionary at this size.
const DICTIONARY_BYTES: usize = 128 << 10;

/// The columns of one row group, each with its entry for the footer.
pub(super) struct RowGroup {
    pub chunks: Vec<(Bytes, ColumnCloseResult)>,
    /// How many texts had bytes that are not UTF-8.
    pub mended_texts: u64,
}

/// How every table is encoded. Page indexes are left out, since they wait in memory for the footer.
pub(super) fn properties(compression: Compression) -> WriterPropertiesPtr {
    let mut builder = WriterProperties::builder()
        .set_created_by(format!("{CREATOR} version {}", env!("CARGO_PKG_VERSION")))
        .set_compression(compression)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for rising in ["event_index", "time", "end", "ns"].map(ColumnPath::from) {
        builder = builder
            .set_column_dictionary_enabled(rising.clone(), false)
            .set_column_encoding(rising, Encoding::DELTA_BINARY_PACKED);
    }
    builder.build().into()
}

/// The footer's facts about the class called `name`.
pub(super) fn key_values(name: &str, layout: &Layout) -> [KeyValue; 3] {
    let names = |names: &[String]| serde_json::Value::from(names).to_string();
    [("name", name.to_owned()), ("context", names(&layout.context)), ("fields", names(&layout.payload))]
        .map(|(key, value)| KeyValue::new(format!("{CREATOR}.{key}"), value))
}

pub(super) fn row_group(
    layout: &Layout,
    rows: Vec<u8>,
    properties: &WriterPropertiesPtr,
) -> Result<RowGroup> {
    let leaves = shred(layout, &rows);
    drop(rows);
    let mended_texts = leaves.iter().map(|leaf| leaf.mended_texts).sum();
    let chunks =
        leaves.into_iter().zip(layout.schema.columns()).map(|(leaf, column)| chunk(leaf, column, properties));
    Ok(RowGroup { chunks: chunks.collect::<Result<_>>()?, mended_texts })
}

fn chunk(
    leaf: Leaf,
    column: &ColumnDescPtr,
    properties: &WriterPropertiesPtr,
) -> Result<(Bytes, ColumnCloseResult)> {
    fn each<T>(words: &[u64], convert: impl FnMut(u64) -> T) -> Vec<T> {
        words.iter().copied().map(convert).collect()
    }
    let mut bytes = TrackedWrite::new(Vec::new());
    let pages = Box::new(SerializedPageWriter::new(&mut bytes));
    let mut writer = get_column_writer(column.clone(), properties.clone(), pages);
    let [defined, repeated] =
        [&leaf.definitions[..], &leaf.repetitions[..]].map(|levels| (!levels.is_empty()).then_some(levels));
    let words = &leaf.words;
    match &mut writer {
        ColumnWriter::BoolColumnWriter(to) => {
            to.write_batch(&each(words, |word| word != 0), defined, repeated)
        }
        ColumnWriter::Int32ColumnWriter(to) => {
            to.write_batch(&each(words, |word| word as i32), defined, repeated)
        }
        ColumnWriter::Int64ColumnWriter(to) => {
            to.write_batch(&each(words, |word| word as i64), defined, repeated)
        }
        ColumnWriter::FloatColumnWriter(to) => {
            to.write_batch(&each(words, |word| f32::from_bits(narrow(word))), defined, repeated)
        }
        ColumnWriter::DoubleColumnWriter(to) => {
            to.write_batch(&each(words, f64::from_bits), defined, repeated)
        }
        ColumnWriter::ByteArrayColumnWriter(to) => {
            let (all, mut start) = (Bytes::from(leaf.bytes), 0);
            let slice =
                |end| ByteArray::from(all.slice(std::mem::replace(&mut start, end as usize)..end as usize));
            to.write_batch(&each(words, slice), defined, repeated)
        }
        ColumnWriter::Int96ColumnWriter(_) | ColumnWriter::FixedLenByteArrayColumnWriter(_) => {
            unreachable!("no layout has such a column")
        }
    }?;
    let entry = writer.close()?;
    Ok((bytes.into_inner()?.into(), entry))
}
