//! Compresses a single-file output whose name asks for it.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

type Stream = Box<dyn Write + Send>;

/// How a whole output file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// `path` without the extension that says how it is compressed.
    pub(crate) fn strip(path: &Path) -> PathBuf {
        if Self::of(path).is_some() { path.with_extension("") } else { path.to_owned() }
    }
}

enum Encoder {
    Plain(Stream),
    Gzip(flate2::write::GzEncoder<Stream>),
    Zstd(zstd::Encoder<'static, Stream>),
}

/// A stream that the sink writes through one clone, and the graph ends through another, so that
/// an error in the last bytes is not lost in a destructor.
#[derive(Clone)]
pub(crate) struct Packer(Arc<Mutex<Encoder>>);

impl Packer {
    pub(crate) fn new(stream: Stream, packing: Option<Packing>) -> io::Result<Self> {
        let encoder = match packing {
            None => Encoder::Plain(stream),
            Some(Packing::Gzip) => {
                Encoder::Gzip(flate2::write::GzEncoder::new(stream, flate2::Compression::default()))
            }
            Some(Packing::Zstd) => {
                let mut encoder = zstd::Encoder::new(stream, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Encoder::Zstd(encoder)
            }
        };
        Ok(Self(Arc::new(Mutex::new(encoder))))
    }

    /// Writes all that the compressor holds, at a small cost in size.
    pub(crate) fn end_block(&self) -> io::Result<()> {
        match &mut *self.encoder() {
            Encoder::Plain(stream) => stream.flush(),
            Encoder::Gzip(encoder) => encoder.flush(),
            Encoder::Zstd(encoder) => encoder.flush(),
        }
    }

    pub(crate) fn finish(&self) -> io::Result<()> {
        match &mut *self.encoder() {
            Encoder::Plain(stream) => stream.flush(),
            Encoder::Gzip(encoder) => encoder.try_finish().and_then(|()| encoder.get_mut().flush()),
            Encoder::Zstd(encoder) => encoder.do_finish().and_then(|()| encoder.get_mut().flush()),
        }
    }

    fn encoder(&self) -> MutexGuard<'_, Encoder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut *self.encoder() {
            Encoder::Plain(stream) => stream.write(bytes),
            Encoder::Gzip(encoder) => encoder.write(bytes),
            Encoder::Zstd(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut *self.encoder() {
            Encoder::Plain(stream) => stream.flush(),
            // Flushing would end a compressed block early; `end_block` and `finish` do that.
            Encoder::Gzip(_) | Encoder::Zstd(_) => Ok(()),
        }
    }
}
