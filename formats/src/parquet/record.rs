//! The origin record: what the tables cannot say. Specified in `spec/parquet.md`.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracebridge_core::{
    Error, Limit, Limits, ReadAt, Result, Seal, codes, json,
    model::{Class, ClassId, Clock, Schema, Stream, Trace},
};

/// Data tools pass over what starts with an underscore.
pub(super) const FOLDER: &str = "_tracebridge";
pub(super) const PATH: &str = "_tracebridge/origin";

const MAGIC: &[u8; 4] = b"TBPQ";
const VERSION: u32 = 1;
/// The magic and the version.
pub(super) const START: u64 = 8;
/// A frame's kind, and its sizes as stored and after decompression.
const FRAME_HEAD: u64 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// What a reader needs to know of a section, also if it skips it.
    Summary = 1,
    /// The order of a section's events.
    Order = 2,
    Residue = 3,
    Contents = 4,
}

/// The last frame.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub thinned: bool,
    pub compact: bool,
    pub traces: Vec<Arc<Trace>>,
    pub clocks: Vec<Arc<Clock>>,
    pub streams: Vec<Arc<Stream>>,
    pub classes: Vec<Arc<Class>>,
    pub tables: Vec<TableEntry>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TableEntry {
    pub file: String,
    /// The classes whose events it holds. The table of losses has none.
    pub classes: Vec<ClassId>,
    pub groups: Vec<GroupEntry>,
    pub footer: Stretch,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct GroupEntry {
    pub rows: u64,
    /// It starts where the one before it ends.
    #[serde(flatten)]
    pub stored: Stretch,
    /// Where the frame with its residue starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub residue: Option<u64>,
}

/// Some bytes of a table's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub bytes: u64,
    pub seal: Seal,
}

impl Stretch {
    pub fn of(bytes: &[u8]) -> Self {
        Self { bytes: bytes.len() as u64, seal: Seal::of(0, bytes) }
    }
}

impl TableEntry {
    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        self.groups.iter().map(|group| group.stored).chain([self.footer])
    }

    pub fn size(&self) -> u64 {
        self.stretches().map(|stretch| stretch.bytes).fold(0, u64::saturating_add)
    }
}

impl Contents {
    pub fn schema(&self, limits: &Limits) -> Result<Schema> {
        let mut schema = Schema::default();
        self.traces.iter().for_each(|trace| _ = schema.add_trace(Arc::clone(trace)));
        self.clocks.iter().for_each(|clock| _ = schema.add_clock(Arc::clone(clock)));
        for stream in &self.streams {
            schema.check_stream(stream, limits)?;
            schema.add_stream(Arc::clone(stream));
        }
        for class in &self.classes {
            schema.check_class(class, limits)?;
            schema.add_class(Arc::clone(class));
        }
        Ok(schema)
    }
}

pub(super) struct RecordWriter {
    file: BufWriter<File>,
    size: u64,
    compressor: zstd::bulk::Compressor<'static>,
}

impl RecordWriter {
    pub fn create(folder: &Path, level: i32) -> Result<Self> {
        fs::create_dir(folder.join(FOLDER))?;
        let mut file = BufWriter::new(File::create_new(folder.join(PATH))?);
        file.write_all(&[*MAGIC, VERSION.to_le_bytes()].concat())?;
        let mut compressor = zstd::bulk::Compressor::new(level)?;
        compressor.include_checksum(true)?;
        Ok(Self { file, size: START, compressor })
    }

    /// Appends a frame, and returns where it starts.
    pub fn put(&mut self, kind: Kind, payload: &[u8]) -> Result<u64> {
        let stored = self.compressor.compress(payload)?;
        self.file.write_all(&[kind as u8])?;
        for size in [stored.len(), payload.len()] {
            let size = u32::try_from(size).map_err(|_| Error::unsupported("the schema is over 4 GiB"))?;
            self.file.write_all(&size.to_le_bytes())?;
        }
        self.file.write_all(&stored)?;
        let start = self.size;
        self.size += FRAME_HEAD + stored.len() as u64;
        Ok(start)
    }

    pub fn finish(mut self, contents: &Contents) -> Result<()> {
        let start = self.put(Kind::Contents, &to_json(contents))?;
        self.file.write_all(&start.to_le_bytes())?;
        Ok(self.file.flush()?)
    }
}

/// Where a frame lies.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub kind: Kind,
    start: u64,
    stored_size: u32,
    size: u32,
}

impl Frame {
    pub fn end(self) -> u64 {
        self.start + FRAME_HEAD + u64::from(self.stored_size)
    }
}

pub(super) struct RecordReader {
    file: ReadAt,
    limits: Limits,
}

impl RecordReader {
    pub fn open(folder: &Path, limits: Limits) -> Result<Self> {
        let file = ReadAt::open(&folder.join(PATH))?;
        let mut start = [[0; 4]; 2];
        file.read_exact(0, start.as_flattened_mut()).map_err(|_| damaged())?;
        match (&start[0], u32::from_le_bytes(start[1])) {
            (MAGIC, VERSION) => Ok(Self { file, limits }),
            (MAGIC, version) => {
                let cause =
                    format!("the origin record has version {version}, and this release knows only {VERSION}");
                Err(Error::unsupported(cause).remedy("upgrade tracebridge, or pass --as-stored"))
            }
            _ => Err(damaged()),
        }
    }

    /// The contents, and where their frame starts.
    pub fn contents(&self) -> Result<(Contents, u64)> {
        let mut start = [0; 8];
        self.file.read_exact(self.file.size() - start.len() as u64, &mut start)?;
        let start = u64::from_le_bytes(start);
        Ok((self.parse(&self.load(start, Kind::Contents)?)?, start))
    }

    /// Checks every frame before `end`.
    pub fn check_frames(&self, end: u64) -> Result<()> {
        let mut start = START;
        while start < end {
            let frame = self.frame(start)?;
            self.load(start, frame.kind)?;
            start = frame.end();
        }
        Ok(())
    }

    pub fn frame(&self, start: u64) -> Result<Frame> {
        let mut head = [0; FRAME_HEAD as usize];
        (start < self.file.size())
            .then(|| self.file.read_exact(start, &mut head).ok())
            .flatten()
            .ok_or_else(damaged)?;
        let size = |at: usize| u32::from_le_bytes([head[at], head[at + 1], head[at + 2], head[at + 3]]);
        let mut kinds = [Kind::Summary, Kind::Order, Kind::Residue, Kind::Contents].into_iter();
        let kind = kinds.find(|&kind| kind as u8 == head[0]).ok_or_else(damaged)?;
        let frame = Frame { kind, start, stored_size: size(1), size: size(5) };
        if frame.end() <= self.file.size() { Ok(frame) } else { Err(damaged()) }
    }

    /// The payload of the frame at `start`, which has to be of `kind`.
    pub fn load(&self, start: u64, kind: Kind) -> Result<Vec<u8>> {
        let frame = self.frame(start)?;
        let stored = self.file.load(start + FRAME_HEAD, frame.stored_size.into())?;
        let stated = zstd::zstd_safe::get_frame_content_size(&stored).ok().flatten();
        if frame.kind != kind || stated != Some(frame.size.into()) {
            return Err(damaged());
        }
        self.limits.check(Limit::BlockSize, frame.size.into(), "a frame of the origin record")?;
        zstd::bulk::decompress(&stored, frame.size as usize).map_err(|_| damaged())
    }

    pub fn parse<T: DeserializeOwned>(&self, text: &[u8]) -> Result<T> {
        // Types can nest more deeply than serde_json's own limit allows.
        json::check_type_depth(json::depth(text), &self.limits, "the depth of the origin record")?;
        let mut parser = serde_json::Deserializer::from_slice(text);
        parser.disable_recursion_limit();
        T::deserialize(&mut parser).map_err(|_| damaged())
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the model has a JSON form")
}

pub(super) fn damaged() -> Error {
    Error::invalid(codes::ORIGIN_MISMATCH, format!("the origin record `{PATH}` is cut or damaged"))
}
