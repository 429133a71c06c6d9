//! Turns standard input, pipes, compressed files and archives into plain files and folders.
//!
//! They are unpacked to disk because sources seek: to a footer, or from stream to stream.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{Scratch, archive::Archive, store::Store};
use crate::{
    diagnostics::{Error, Result},
    format::{Input, ReadContext},
};

/// Enough for a tar header.
const SNIFF_BYTES: u64 = 512;
/// A `.tar.gz` has two layers. Many more are a file that unpacks to itself.
const MOST_LAYERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wrapper {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Archive(Archive),
}

impl Wrapper {
    fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            _ => Archive::sniff(start).map(Self::Archive),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
            Self::Archive(archive) => archive.name(),
        }
    }
}

/// An input as plain files, which last as long as this does.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unpacked {
    /// The plain file or folder.
    pub input: Input,
    /// Holds the files, unless the input was plain already.
    pub(crate) scratch: Option<Scratch>,
    /// The layers that were taken off, outermost first.
    pub(crate) layers: Vec<&'static str>,
}

impl Unpacked {
    /// Unpacks `path` if it needs it. `-` is standard input.
    pub fn new(path: &Path, context: &ReadContext) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let mut input = Input::new(path);
        if is_stdin {
            input.name = "<stdin>".into();
        } else if is_plain(&input)? {
            return Ok(Self { input, scratch: None, layers: Vec::new() });
        }
        let stream: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(input.open()?) };
        let scratch = Scratch::new(&context.temp_dir)?;
        let mut unpacker = Unpacker { root: scratch.path(), store: Store::new(&input.name, context) };
        input.path = unpacker.unpack(stream).map_err(|error| error.in_file(&input.name))?;
        let layers = unpacker.store.layers;
        Ok(Self { input, scratch: Some(scratch), layers })
    }
}

fn is_plain(input: &Input) -> Result<bool> {
    let facts = input.path.metadata().map_err(|error| Error::from(error).in_file(&input.name))?;
    if !facts.is_file() {
        return Ok(facts.is_dir());
    }
    let mut start = Vec::new();
    input.open()?.take(SNIFF_BYTES).read_to_end(&mut start)?;
    Ok(Wrapper::sniff(&start).is_none())
}

struct Unpacker<'a> {
    root: &'a Path,
    store: Store<'a>,
}

impl Unpacker<'_> {
    fn unpack(&mut self, mut stream: Box<dyn Read>) -> Result<PathBuf> {
        while self.store.layers.len() < MOST_LAYERS {
            let mut start = Vec::new();
            if let Err(error) = stream.by_ref().take(SNIFF_BYTES).read_to_end(&mut start) {
                self.store.damage(error)?;
                stream = Box::new(io::empty());
            }
            let wrapper = Wrapper::sniff(&start);
            let mut whole = io::Cursor::new(start).chain(stream);
            let place = self.root.join(self.store.layers.len().to_string());
            let Some(wrapper) = wrapper else { return self.store.copy(&mut whole, &place).map(|_| place) };
            self.store.layers.push(wrapper.name());
            stream = match wrapper {
                Wrapper::Gzip => Box::new(flate2::read::MultiGzDecoder::new(whole)),
                Wrapper::Zstd => Box::new(zstd::Decoder::new(whole)?),
                Wrapper::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(whole)),
                Wrapper::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(whole)),
                Wrapper::Archive(archive) => match archive.extract(&mut whole, &place, &mut self.store)? {
                    folder if folder.is_dir() => return Ok(folder),
                    file => Box::new(File::open(file)?),
                },
            };
        }
        Err(Error::unsupported(format!("it is packed more than {MOST_LAYERS} times over"))
            .remedy("unpack it first"))
    }
}
