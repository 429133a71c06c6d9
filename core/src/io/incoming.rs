//! The bytes of an input that is no plain file, with its layers of compression taken off.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    ByteWindow,
    archive::Archive,
    decompress::{Compression, Decompressor},
};
use crate::{
    diagnostics::{Error, Result},
    format::Limits,
};

/// Enough for a tar header.
pub(super) const SNIFF_BYTES: usize = 512;
/// A `.tar.gz` has two layers. Many more are a file that unpacks to itself.
const MOST_LAYERS: usize = 8;

pub(super) const STDIN: &str = "-";

/// What messages call the input at `path`.
pub(crate) fn name_of(path: &Path) -> &Path {
    if path == Path::new(STDIN) { Path::new("<stdin>") } else { path }
}

/// Bytes that can be read any number of times.
#[derive(Clone)]
pub(crate) enum Stored {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

impl Stored {
    pub(crate) fn open(&self, limits: Limits) -> Result<Incoming> {
        let (read, length): (Box<dyn Read + Send>, _) = match self {
            Self::File(path) => {
                let file = File::open(path)?;
                let length = file.metadata()?.len();
                (Box::new(file), length)
            }
            Self::Memory(bytes) => (Box::new(io::Cursor::new(Arc::clone(bytes))), bytes.len() as u64),
        };
        let mut incoming = Incoming::new(read, Vec::new(), limits)?;
        incoming.stored = Some(self.clone());
        incoming.packed_length = Some(length);
        Ok(incoming)
    }
}

/// An input that is read forwards.
pub(crate) struct Incoming {
    /// The innermost content that can be had without unpacking to disk.
    pub(crate) content: ByteWindow,
    /// The names of the layers that were taken off, outermost first.
    pub(crate) layers: Vec<&'static str>,
    /// Where to get it again. None for a pipe.
    pub(super) stored: Option<Stored>,
    /// Its size before decompression, if known, and how much of that has been read.
    pub(super) packed_length: Option<u64>,
    pub(super) packed_read: Arc<AtomicU64>,
}

impl Incoming {
    /// Opens `path`, unless it is a folder or a plain file. `-` is standard input.
    pub(crate) fn open(path: &Path, limits: Limits) -> Result<Option<Self>> {
        Self::open_unnamed(path, limits).map_err(|error| error.in_file(name_of(path)))
    }

    fn open_unnamed(path: &Path, limits: Limits) -> Result<Option<Self>> {
        if path == Path::new(STDIN) {
            return Self::new(io::stdin(), Vec::new(), limits).map(Some);
        }
        let facts = path.metadata()?;
        if facts.is_dir() {
            return Ok(None);
        }
        if !facts.is_file() || super::live::is_made_up(path) {
            return Self::new(super::live::open_device(path)?, Vec::new(), limits).map(Some);
        }
        let mut start = Vec::with_capacity(SNIFF_BYTES);
        File::open(path)?.take(SNIFF_BYTES as u64).read_to_end(&mut start)?;
        let is_packed = Compression::sniff(&start).is_some() || Archive::sniff(&start).is_some();
        is_packed.then(|| Stored::File(path.to_owned()).open(limits)).transpose()
    }

    /// Takes the compression off `read`, which came out of `layers`.
    pub(crate) fn new(
        read: impl Read + Send + 'static,
        mut layers: Vec<&'static str>,
        limits: Limits,
    ) -> Result<Self> {
        let Self { mut content, packed_read, .. } = Self::unpacked(read);
        while layers.len() < MOST_LAYERS {
            let start = sniffable_start(&mut content);
            let Some(compression) = Compression::sniff(start) else {
                return Ok(Self { content, layers, stored: None, packed_length: None, packed_read });
            };
            layers.push(compression.name());
            content = ByteWindow::new(Decompressor::new(compression, content, limits)?);
        }
        Err(Error::unsupported(format!("it is packed more than {MOST_LAYERS} times over"))
            .remedy("unpack it first"))
    }

    /// Takes `read` as it is, without waiting for the bytes that would show how it is packed.
    pub(crate) fn unpacked(read: impl Read + Send + 'static) -> Self {
        let packed_read = Arc::default();
        let content = ByteWindow::new(Counted { read, bytes: Arc::clone(&packed_read) });
        Self { content, layers: Vec::new(), stored: None, packed_length: None, packed_read }
    }

    /// Whether it comes only once, and may keep us waiting.
    pub(crate) fn is_live(&self) -> bool {
        self.stored.is_none()
    }

    /// Whether the content starts as an archive does.
    pub(crate) fn is_archive(&self) -> bool {
        Archive::sniff(self.content.held()).is_some()
    }

    /// The content, if it lies in memory as it is.
    pub(crate) fn memory(&self) -> Option<&Arc<[u8]>> {
        match &self.stored {
            Some(Stored::Memory(bytes)) if self.layers.is_empty() => Some(bytes),
            _ => None,
        }
    }
}

/// Enough of `content` to tell how it is packed, and no more, since a pipe may have no more yet.
/// A failure is left for whoever reads the content.
fn sniffable_start(content: &mut ByteWindow) -> &[u8] {
    // A tar header is names, octal digits and zeros.
    let may_be_tar = |start: &[u8]| !start.iter().any(|byte| (1..b' ').contains(byte));
    let mut wanted = Compression::MAGIC_BYTES;
    while let Ok(start) = content.peek(wanted)
        && (wanted..SNIFF_BYTES).contains(&start.len())
        && may_be_tar(start)
    {
        wanted = start.len() + 1;
    }
    content.held()
}

struct Counted<R> {
    read: R,
    bytes: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.read.read(out).inspect(|&count| _ = self.bytes.fetch_add(count as u64, Ordering::Relaxed))
    }
}
