//! Tests of the whole format, and their tools. Files are built and taken apart here without the
//! code under test.

mod damage;
mod foreign;
mod rows;

use std::{io::Write, path::Path, sync::Arc};

use blake2::{Blake2b, Digest, digest::consts::U8};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;
use tracebridge_core::{
    Batch, Entry, Format, Head, Input, Output, ReadContext, Report, Result, Source, WriteContext,
    model::{Mark, Schema},
};

use super::Cdt;

/// A row as MessagePack, and its tick.
pub type Row = (i32, Vec<u8>);

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/cdt").join(name)).unwrap()
}

pub fn pack(value: &Json) -> Vec<u8> {
    rmp_serde::to_vec(value).unwrap()
}

pub fn meta_of(schema: u32) -> Json {
    json!({"trace_format_version": 1, "trace_schema_version": schema, "source": {"tick_rate": 60}})
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn checksum(payload: &[u8]) -> u64 {
    u64::from_le_bytes(Blake2b::<U8>::digest(payload).into())
}

/// An uncompressed chunk.
fn chunk(kind: &str, (first, last): (i32, i32), payload: &[u8]) -> Vec<u8> {
    let size = payload.len() as i32;
    let words = [first, last, 2, size, size].map(i32::to_le_bytes).concat();
    [kind.as_bytes(), &words, &checksum(payload).to_le_bytes(), payload].concat()
}

/// The usual payload of a TICK chunk.
fn block(rows: &[Row]) -> Vec<u8> {
    let mut block = pack(&json!({"start_tick": rows[0].0, "end_tick": rows[rows.len() - 1].0, "ticks": []}));
    block.pop();
    rmp::encode::write_array_len(&mut block, rows.len() as u32).unwrap();
    block.extend(rows.iter().flat_map(|(_, row)| row));
    block
}

/// A whole file. `block` makes the payload of some rows, and `edit` may change the footer.
fn assemble(
    meta: &Json,
    blocks: &[Vec<Row>],
    block: impl Fn(&[Row]) -> Vec<u8>,
    edit: impl FnOnce(&mut Json),
) -> Vec<u8> {
    let mut bytes =
        [b"crimson_debug_trace_v1\n\x01\0\0\0", &chunk("META", (-1, -1), &pack(meta))[..]].concat();
    let (mut index, ticks) = (Vec::new(), blocks.concat());
    for rows in blocks {
        let (first, last, payload) = (rows[0].0, rows[rows.len() - 1].0, block(rows));
        index.push(json!({
            "start_tick": first, "end_tick": last, "file_offset": bytes.len(),
            "compressed_len": payload.len(), "uncompressed_len": payload.len(), "checksum": checksum(&payload),
        }));
        bytes.extend(chunk("TICK", (first, last), &payload));
    }
    let (first, last) = (ticks[0].0, ticks[ticks.len() - 1].0);
    let mut footer =
        json!({"tick_blocks": index, "tick_count": ticks.len(), "first_tick": first, "last_tick": last});
    edit(&mut footer);
    let offset = (bytes.len() as u64).to_le_bytes();
    [&bytes[..], &chunk("FOTR", (-1, -1), &pack(&footer)), b"CDTFTR1\n", &offset].concat()
}

/// The offset and the checked payload of each chunk of a sound file.
fn chunks(bytes: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let (mut found, mut offset) = (Vec::new(), 27);
    while offset < bytes.len() - 16 {
        let word = |at: usize| u32::from_le_bytes(*bytes[offset + at..].first_chunk().unwrap()) as usize;
        let stored = &bytes[offset + 32..][..word(16)];
        let payload =
            if word(12) == 3 { zstd::bulk::decompress(stored, word(20)).unwrap() } else { stored.into() };
        assert_eq!(checksum(&payload).to_le_bytes(), bytes[offset + 24..offset + 32]);
        found.push((offset, payload));
        offset += 32 + stored.len();
    }
    assert_eq!(bytes[offset + 8..], (found[found.len() - 1].0 as u64).to_le_bytes());
    found
}

fn unpack(payload: &[u8]) -> Json {
    rmp_serde::from_slice(payload).unwrap()
}

/// A temporary file.
pub struct File(NamedTempFile);

impl File {
    pub fn new(bytes: &[u8]) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        Self(file)
    }

    pub fn build(meta: &Json, blocks: &[Vec<Row>]) -> Self {
        Self::new(&assemble(meta, blocks, block, |_| {}))
    }

    pub fn open(&self) -> Result<Box<dyn Source>> {
        self.open_with(&reading(1, false))
    }

    fn open_with(&self, context: &ReadContext) -> Result<Box<dyn Source>> {
        Cdt.open(&Input::new(self.0.path()), context)
    }

    fn read(&self, context: &ReadContext) -> Result<Whole> {
        Whole::read(&mut *self.open_with(context)?)
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.0.path()).unwrap()
    }

    fn output(&self) -> Output {
        Output::Stream(Box::new(self.0.reopen().unwrap()))
    }
}

fn reading(threads: usize, salvage: bool) -> ReadContext {
    let mut context = ReadContext::default();
    (context.threads, context.report) = (threads, Report::new(salvage));
    context
}

fn writing(options: &[(&str, &str)]) -> WriteContext {
    let mut context = WriteContext::default();
    context.options = options.iter().copied().collect();
    context
}

fn codes(report: &Report) -> Vec<&'static str> {
    report.findings().iter().map(|finding| finding.code).collect()
}

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Event(Head, Vec<u8>),
    Mark(Mark),
}

/// A trace in memory.
#[derive(Clone, Debug, PartialEq)]
struct Whole {
    schema: Arc<Schema>,
    items: Vec<Item>,
}

impl Whole {
    fn read(source: &mut dyn Source) -> Result<Self> {
        let (mut batch, mut items) = (Batch::default(), Vec::new());
        while source.read(&mut batch)? {
            items.extend(batch.entries().map(|entry| match entry {
                Entry::Event(event) => Item::Event(event.head, event.values.to_vec()),
                Entry::Mark(mark) => Item::Mark(mark.clone()),
            }));
        }
        Ok(Self { schema: Arc::clone(source.schema()), items })
    }

    fn events(&self) -> impl Iterator<Item = (Head, &[u8])> {
        self.items.iter().filter_map(|item| match item {
            Item::Event(head, values) => Some((*head, &values[..])),
            Item::Mark(_) => None,
        })
    }

    fn times(&self) -> Vec<u64> {
        self.events().filter_map(|(head, _)| head.time).collect()
    }

    fn batch(&self, items: &[Item]) -> Batch {
        let mut batch = Batch::default();
        batch.set_schema(&self.schema);
        for item in items {
            match item {
                Item::Event(head, values) => batch.push(*head, values),
                Item::Mark(mark) => batch.push_mark(mark.clone()),
            }
        }
        batch
    }

    fn write(&self, context: &WriteContext) -> Result<File> {
        let (file, fit) = (File::new(b""), Cdt.fit(&self.schema, context)?);
        let mut sink = Cdt.create(file.output(), &self.schema, &fit, context)?;
        self.items.chunks(5).try_for_each(|items| sink.write(&mut self.batch(items)))?;
        sink.finish(&self.schema).map(|()| file)
    }
}

/// Blocks of `size` small rows, for the ticks from 0 to `count`.
fn counting_blocks(count: i32, size: usize) -> Vec<Vec<Row>> {
    let rows: Vec<_> =
        (0..count).map(|tick| (tick, pack(&json!({"tick_index": tick, "v": tick * 3})))).collect();
    rows.chunks(size).map(<[Row]>::to_vec).collect()
}
