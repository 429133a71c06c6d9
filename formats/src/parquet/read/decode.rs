//! A worker's job: checks a row group, and turns some of its rows into the values of events.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use arrow_array::RecordBatch;
use bytes::{Buf, Bytes};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    errors::ParquetError,
    file::{
        metadata::ParquetMetaDataReader,
        reader::{ChunkReader, Length},
    },
};
use tracebridge_core::{
    Error, ErrorKind, Limit, Limits, ReadAt, Result, codes,
    model::Class,
    values::{PutValues, WORD},
};

use super::spares::Spares;
use crate::parquet::{
    from_arrow::Values,
    guarded,
    layout::{Column, Form, Layout},
    record::{GroupEntry, Kind, RecordReader, Stretch, TableEntry},
    residue::ResidueReader,
};

/// The length of the footer, and the magic number.
const FOOTER_END: usize = 8;
/// About how many bytes of a row group, as stored before compression, become Arrow arrays at once.
const BATCH_BYTES: u64 = 1 << 17;
const BATCH_ROWS: std::ops::RangeInclusive<u64> = 16..=4096;

/// What it takes to read one table.
pub(super) struct TableFacts {
    pub path: PathBuf,
    /// What the user calls its file.
    pub name: PathBuf,
    pub class: Arc<Class>,
    pub form: Form,
    /// The columns of the head that each row is to start with.
    pub head: &'static [&'static str],
    pub entry: TableEntry,
    /// The record that vouches for the table, if it is read by one.
    pub record: Option<Arc<RecordReader>>,
    pub limits: Limits,
}

/// A table's footer, parsed by the first job that needs it.
pub(super) type SharedFooter = Arc<OnceLock<Result<ArrowReaderMetadata>>>;

pub(super) struct Job {
    pub facts: Arc<TableFacts>,
    pub footer: SharedFooter,
    pub group: usize,
    /// Counted from the start of the row group.
    pub rows: Range<u64>,
    pub spares: Spares,
}

/// Some rows, each as a byte string, and their number.
pub(super) type RowBytes = (Vec<u8>, u64);

impl TableFacts {
    pub fn changed(&self, what: &str) -> Error {
        Error::invalid(codes::ORIGIN_MISMATCH, format!("this table is not as it was written: {what}"))
            .in_file(&self.name)
    }

    /// The bytes of the row group at `index`, or after the last of the footer, and where they start.
    pub fn load(&self, index: usize) -> Result<(u64, Vec<u8>)> {
        let start = self.entry.stretches().take(index).map(|it| it.bytes).fold(0, u64::saturating_add);
        let wanted = self.entry.stretches().nth(index).unwrap_or_default();
        let file = ReadAt::open(&self.path).map_err(|error| match error.kind() {
            ErrorKind::Io(std::io::ErrorKind::NotFound) => self.changed("it is missing"),
            _ => error.in_file(&self.name),
        })?;
        if start.saturating_add(wanted.bytes) > file.size() {
            return Err(self.changed("it is cut"));
        }
        let bytes = file.load(start, wanted.bytes).map_err(|error| error.in_file(&self.name))?;
        if self.record.is_some() && Stretch::of(&bytes) != wanted {
            return Err(self.changed("its bytes differ").at_byte(start));
        }
        Ok((start, bytes))
    }

    /// The stored size of the row group that has `row`.
    pub fn bytes_of(&self, mut row: u64) -> u64 {
        let has_row = |group: &&GroupEntry| row.checked_sub(group.rows).map(|rest| row = rest).is_none();
        self.entry.groups.iter().find(has_row).map_or(0, |group| group.stored.bytes)
    }

    fn footer(&self) -> Result<ArrowReaderMetadata> {
        let (_, bytes) = self.load(self.entry.groups.len())?;
        let (rest, end) =
            bytes.split_last_chunk::<FOOTER_END>().ok_or_else(|| self.changed("it has no footer"))?;
        let length = u32::from_le_bytes([end[0], end[1], end[2], end[3]]) as usize;
        self.library(|| {
            let footer = ParquetMetaDataReader::decode_metadata(&rest[rest.len().saturating_sub(length)..])?;
            ArrowReaderMetadata::try_new(
                Arc::new(footer),
                ArrowReaderOptions::new().with_skip_arrow_metadata(true),
            )
        })
    }

    fn library<T>(&self, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
        guarded(call).map_err(|cause| self.changed(&cause.to_string()))
    }
}

impl Job {
    pub fn run(&self) -> Result<Vec<RowBytes>> {
        let facts = &*self.facts;
        let footer = self.footer.get_or_init(|| facts.footer()).clone()?;
        let group =
            footer.metadata().row_groups().get(self.group).ok_or_else(|| facts.changed("it lacks rows"))?;
        let (rows, size) = (group.num_rows() as u64, group.total_byte_size() as u64);
        facts.limits.check(Limit::BlockSize, size, "a row group's size")?;
        let batch_rows =
            (BATCH_BYTES.saturating_mul(rows) / size.max(1)).clamp(*BATCH_ROWS.start(), *BATCH_ROWS.end());

        let mut layout = Layout::new(&facts.class, facts.form);
        layout.columns.retain(|it| it.role.is_some() || facts.head.contains(&it.node.name.as_str()));
        let roots = layout.columns.iter().map(|column| footer.schema().index_of(&column.node.name).ok());
        let roots = roots.collect::<Option<Vec<_>>>().ok_or_else(|| facts.changed("it lacks a column"))?;
        let mask = ProjectionMask::roots(footer.parquet_schema(), roots);
        let (start, bytes) = facts.load(self.group)?;
        let mut batches = facts.library(|| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(Loaded { start, bytes: bytes.into() }, footer)
                .with_row_groups(vec![self.group])
                .with_projection(mask)
                .with_offset(self.rows.start as usize)
                .with_limit((self.rows.end - self.rows.start) as usize)
                .with_batch_size(batch_rows as usize)
                .build()
        })?;

        let residue = facts.entry.groups[self.group].residue.zip(facts.record.as_ref());
        let residue =
            residue.map(|(start, record)| record.load(start, Kind::Residue)).transpose()?.unwrap_or_default();
        let mut rows =
            RowMaker { residue: ResidueReader::new(&residue), next: self.rows.start, pieces: Vec::new() };
        while let Some(batch) = facts.library(|| Ok(batches.next().transpose()?))? {
            rows.add(&layout.columns, &batch, &self.spares)
                .ok_or_else(|| facts.changed("it has other types"))?;
        }
        rows.pieces.last_mut().into_iter().for_each(|(bytes, _)| self.spares.fit(bytes));
        if rows.next == self.rows.end { Ok(rows.pieces) } else { Err(facts.changed("it lacks rows")) }
    }
}

struct RowMaker<'a> {
    residue: ResidueReader<'a>,
    /// The number of the next row in its row group.
    next: u64,
    pieces: Vec<RowBytes>,
}

impl RowMaker<'_> {
    fn add(&mut self, columns: &[Column], batch: &RecordBatch, spares: &Spares) -> Option<()> {
        let values = columns.iter().map(|it| Values::new(&it.node, batch.column_by_name(&it.node.name)?));
        let values = values.collect::<Option<Vec<_>>>()?;
        let (head, fields) = values.split_at(columns.partition_point(|column| column.role.is_none()));
        let mut no_residue = ResidueReader::new(&[]);
        for index in 0..batch.num_rows() {
            if self.pieces.last().is_none_or(|(bytes, _)| spares.is_filled_by(bytes.len())) {
                self.pieces.last_mut().into_iter().for_each(|(bytes, _)| spares.fit(bytes));
                self.pieces.push((spares.take(), 0));
            }
            let (out, count) = self.pieces.last_mut()?;
            let start = out.reserve_word();
            head.iter().try_for_each(|values| values.put(index, &mut no_residue, out))?;
            out.extend_from_slice(self.residue.start_row(self.next));
            fields.iter().try_for_each(|values| values.put(index, &mut self.residue, out))?;
            out.patch_word(start, (out.len() - start - WORD) as u64);
            *count += 1;
            self.next += 1;
        }
        Some(())
    }
}

/// A part of a file that is in memory.
struct Loaded {
    start: u64,
    bytes: Bytes,
}

impl Loaded {
    fn from(&self, start: u64) -> parquet::errors::Result<Bytes> {
        let offset = start.checked_sub(self.start).filter(|&offset| offset <= self.bytes.len() as u64);
        offset.map(|offset| self.bytes.slice(offset as usize..)).ok_or_else(outside)
    }
}

fn outside() -> ParquetError {
    ParquetError::General("a column lies outside its row group".to_owned())
}

impl Length for Loaded {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Loaded {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.from(start)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let rest = self.from(start)?;
        if length <= rest.len() { Ok(rest.slice(..length)) } else { Err(outside()) }
    }
}
