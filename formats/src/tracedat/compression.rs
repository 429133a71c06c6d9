//! The compressed blocks of version 7, which hold sections and runs of pages.

use std::io::Read;

use tracebridge_core::{Error, Limit, Limits, ReadAt, Result, codes};

use crate::shared::tracepoints::bytes::Endian;

/// The two sizes before a block's data.
pub const BLOCK_HEADER: u64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    None,
    Zlib,
    Zstd,
}

impl Compression {
    pub fn named(name: &str) -> Result<Self> {
        let found = [Self::None, Self::Zlib, Self::Zstd].into_iter().find(|it| it.name() == name);
        found.ok_or_else(|| {
            Error::unsupported(format!("the file is compressed with `{name:.20}`"))
                .remedy("`trace-cmd convert --compression zstd` makes one that can be read")
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        }
    }
}

/// Where a block is, and what it unpacks to.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    start: u64,
    packed_size: u64,
    pub size: u64,
}

impl Block {
    /// The block at `start`, if the file has its header.
    pub fn at(file: &ReadAt, start: u64, endian: Endian) -> Result<Option<Self>> {
        let header = file.load(start, BLOCK_HEADER)?;
        let sizes = endian.u32(&header, 0).zip(endian.u32(&header, 4));
        Ok(sizes.map(|(packed, size)| Self { start, packed_size: packed.into(), size: size.into() }))
    }

    pub fn end(self) -> u64 {
        self.start + BLOCK_HEADER + self.packed_size
    }
}

/// Unpacks blocks, with buffers that are used again.
pub struct Unpacker {
    compression: Compression,
    limits: Limits,
    packed: Vec<u8>,
    zstd: zstd::bulk::Decompressor<'static>,
    /// The bytes of all blocks so far.
    total: u64,
}

impl Unpacker {
    pub fn new(compression: Compression, limits: Limits) -> Result<Self> {
        Ok(Self { compression, limits, packed: Vec::new(), zstd: zstd::bulk::Decompressor::new()?, total: 0 })
    }

    /// Replaces `out` with the content of `block`, whose size is held to `limit`.
    pub fn unpack(&mut self, file: &ReadAt, block: Block, limit: Limit, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        if block.end() > file.size() {
            return Err(Error::invalid(codes::TRUNCATED, "the file ends inside a compressed block"));
        }
        self.limits.check(limit, block.size.max(block.packed_size), "the size of a compressed block")?;
        self.total += block.size;
        self.limits.check(Limit::UnpackedSize, self.total, "the size of the unpacked blocks")?;
        file.load_into(block.start + BLOCK_HEADER, block.packed_size, &mut self.packed)?;
        out.reserve_exact(block.size as usize);
        let unpacked = match self.compression {
            Compression::Zstd => self.zstd.decompress_to_buffer(&self.packed, out),
            Compression::Zlib => {
                flate2::bufread::ZlibDecoder::new(&self.packed[..]).take(block.size + 1).read_to_end(out)
            }
            Compression::None => Err(std::io::Error::other("the file names no compression")),
        };
        let cause = match unpacked {
            Ok(size) if size as u64 == block.size => return Ok(()),
            Ok(size) => format!("it has {size} bytes, not {}", block.size),
            Err(error) => error.to_string(),
        };
        out.clear();
        Err(Error::invalid(codes::BAD_COMPRESSION, format!("a compressed block is damaged: {cause}")))
    }
}
