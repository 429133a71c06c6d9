//! Single chunks of a file: loading one, checking it, and finding the next sound one after damage.

use std::path::PathBuf;

use tracebridge_core::{Error, ErrorKind, Input, Limit, ReadAt, ReadContext, Result, codes};
use zstd::zstd_safe::{self, DCtx};

use crate::cdt::layout::{self, HEADER_SIZE, Header, Kind};

const SEARCH_STEP: usize = 64 << 10;

/// A chunk, in buffers that are used again.
#[derive(Debug, Default)]
pub struct Chunk {
    pub offset: u64,
    pub header: Header,
    /// The MessagePack bytes, once the chunk is unpacked.
    pub payload: Vec<u8>,
    stored: Vec<u8>,
}

impl Chunk {
    /// The offset of what follows it.
    pub fn end(&self) -> u64 {
        self.offset + self.header.chunk_size()
    }

    /// Compares `sum`, which is that of the payload, with the header's.
    pub fn check(&self, sum: u64) -> Result<()> {
        let (kind, stated) = (self.header.kind.name(), self.header.checksum);
        if sum != stated {
            let cause = format!("the {kind} chunk's checksum is {sum:#x}, but its header says {stated:#x}");
            return Err(Error::invalid(codes::BAD_CHECKSUM, cause));
        }
        Ok(())
    }
}

/// Decompresses chunks and checks their sums.
#[derive(Default)]
pub struct Unpacker(Option<DCtx<'static>>);

impl Unpacker {
    pub fn unpack(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.expand(chunk)?;
        chunk.check(layout::checksum(&chunk.payload))
    }

    /// Makes the payload, which has yet to pass [`Chunk::check`].
    pub fn expand(&mut self, chunk: &mut Chunk) -> Result<()> {
        let (header, kind) = (chunk.header, chunk.header.kind.name());
        if header.compressed {
            self.decompress(chunk).map_err(|code| {
                let cause = zstd_safe::get_error_name(code);
                Error::invalid(
                    codes::BAD_COMPRESSION,
                    format!("the {kind} chunk does not decompress: {cause}"),
                )
            })?;
        } else {
            std::mem::swap(&mut chunk.payload, &mut chunk.stored);
        }
        let (size, stated) = (chunk.payload.len(), header.payload_size);
        if size != stated as usize {
            let cause = format!("the {kind} chunk holds {size} bytes, but its header says {stated}");
            return Err(Error::invalid(codes::BAD_SIZE, cause));
        }
        Ok(())
    }

    fn decompress(&mut self, chunk: &mut Chunk) -> Result<(), zstd_safe::ErrorCode> {
        chunk.payload.clear();
        // Growing by just what is needed would leave a hole for every larger chunk.
        chunk.payload.reserve(chunk.header.payload_size as usize);
        self.0.get_or_insert_with(DCtx::create).decompress(&mut chunk.payload, &chunk.stored).map(drop)
    }
}

/// An open file, and where its findings go.
pub struct ChunkFile {
    file: ReadAt,
    name: PathBuf,
    context: ReadContext,
    /// The bytes that searches may still spend on chunks that turn out unsound. Without a bound, a
    /// file full of false headers would take quadratic time.
    search_budget: u64,
}

impl ChunkFile {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let file = input.read_at()?;
        let search_budget = file.size().saturating_mul(64).saturating_add(1 << 30);
        Ok(Self { file, name: input.name.clone(), context: context.clone(), search_budget })
    }

    pub fn size(&self) -> u64 {
        self.file.size()
    }

    pub fn context(&self) -> &ReadContext {
        &self.context
    }

    /// Replaces the contents of `bytes` with up to `length` bytes from `offset`.
    pub fn read_at(&self, offset: u64, length: usize, bytes: &mut Vec<u8>) -> Result<()> {
        self.file.load_into(offset, length as u64, bytes).map_err(|error| self.locate(offset, error))
    }

    /// The header at `offset`, if its chunk lies within the file and the limits.
    pub fn header(&self, offset: u64) -> Result<Header> {
        let mut bytes = Vec::new();
        self.read_at(offset, HEADER_SIZE, &mut bytes)?;
        let left = self.file.size().saturating_sub(offset);
        if bytes.len() < HEADER_SIZE {
            let cause = match left {
                0 => "the file ends before its footer".to_owned(),
                _ => format!("a chunk's header needs {HEADER_SIZE} bytes, {left} remain"),
            };
            return Err(Error::invalid(codes::TRUNCATED, cause));
        }
        let header = Header::parse(&bytes).ok_or_else(|| {
            Error::invalid(codes::BAD_MAGIC, format!("no chunk starts with {}", hex::encode(&bytes[..16])))
        })?;
        if header.chunk_size() > left {
            let (kind, need) = (header.kind.name(), header.chunk_size());
            return Err(Error::invalid(
                codes::TRUNCATED,
                format!("the {kind} chunk needs {need} bytes, {left} remain"),
            ));
        }
        let limit = if header.kind == Kind::Meta { Limit::MetadataSize } else { Limit::BlockSize };
        let size = header.payload_size.max(header.stored_size);
        self.context.limits.check(limit, size.into(), "the chunk's size")?;
        Ok(header)
    }

    /// Reads the chunk at `offset`, as it is stored.
    pub fn load(&self, offset: u64, chunk: &mut Chunk) -> Result<()> {
        chunk.offset = offset;
        chunk.header = self.header(offset)?;
        self.read_at(offset + HEADER_SIZE as u64, chunk.header.stored_size as usize, &mut chunk.stored)
    }

    /// Whether the file holds only zeros from `offset` on.
    pub fn is_zero_from(&self, offset: u64) -> Result<bool> {
        let mut bytes = Vec::new();
        for offset in (offset..self.file.size()).step_by(SEARCH_STEP) {
            self.read_at(offset, SEARCH_STEP, &mut bytes)?;
            if bytes.iter().any(|&byte| byte != 0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reports that the chunk at `offset` is damaged, and returns where reading goes on.
    pub fn recover(&mut self, offset: u64, error: Error) -> Result<u64> {
        if matches!(error.kind(), ErrorKind::Io(_)) {
            return Err(error);
        }
        let resume = if !self.context.report.is_salvaging() {
            self.file.size()
        } else if error.finding().code == codes::MISSING_METADATA {
            offset
        } else {
            self.next_chunk(offset)?
        };
        self.damage(offset, error.skipping(resume - offset, 0))?;
        Ok(resume)
    }

    pub fn damage(&self, offset: u64, error: Error) -> Result<()> {
        self.context.report.damage(self.locate(offset, error))
    }

    pub fn warn(&self, offset: u64, warning: Error) {
        self.context.report.warn(self.locate(offset, warning));
    }

    pub fn locate(&self, offset: u64, error: Error) -> Error {
        error.in_file(&self.name).at_byte(offset)
    }

    /// The first chunk after the damaged one at `offset`, or else the end of the file.
    fn next_chunk(&mut self, offset: u64) -> Result<u64> {
        let mut end = self.file.size();
        if let Ok(header) = self.header(offset)
            && self.header(offset + header.chunk_size()).is_ok()
        {
            end = offset + header.chunk_size();
            // Two sizes that agree are right, and only the payload was hit. Searching it could
            // mistake a chunk that a row holds as bytes for one of the file's own.
            if header.stored_size == header.payload_size {
                return Ok(end);
            }
        }
        let mut bytes = Vec::new();
        for start in (offset + 1..end).step_by(SEARCH_STEP) {
            let length = (end - start).min(SEARCH_STEP as u64) as usize;
            self.read_at(start, length + HEADER_SIZE - 1, &mut bytes)?;
            for at in memchr::memchr2_iter(b'T', b'F', &bytes) {
                let Some(header) = Header::parse(&bytes[at..]) else { continue };
                if self.is_sound(start + at as u64, &header) {
                    return Ok(start + at as u64);
                }
            }
        }
        Ok(end)
    }

    fn is_sound(&mut self, offset: u64, header: &Header) -> bool {
        let mut chunk = Chunk::default();
        if self.search_budget == 0 || self.load(offset, &mut chunk).is_err() {
            return false;
        }
        let is_sound = Unpacker::default().unpack(&mut chunk).is_ok();
        if !is_sound {
            let cost = header.chunk_size() + u64::from(header.payload_size);
            self.search_budget = self.search_budget.saturating_sub(cost);
        }
        is_sound
    }
}
