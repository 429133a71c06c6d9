//! Turns standard input, pipes, compressed files and archives into plain files and folders.
//!
//! They are unpacked to disk because sources seek: to a footer, or from stream to stream.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
};

use super::Scratch;
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Input, Limit, ReadContext},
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
    Tar,
    Zip,
}

impl Wrapper {
    fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => (start.get(257..262) == Some(b"ustar")).then_some(Self::Tar),
        }
    }

    fn name(self) -> &'static str {
        ["gzip", "zstd", "xz", "bzip2", "tar", "zip"][self as usize]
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
        let mut unpacker =
            Unpacker { name: &input.name, root: scratch.path(), context, bytes: 0, layers: Vec::new() };
        input.path = unpacker.unpack(stream).map_err(|error| error.in_file(&input.name))?;
        let layers = unpacker.layers;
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
    name: &'a Path,
    root: &'a Path,
    context: &'a ReadContext,
    bytes: u64,
    layers: Vec<&'static str>,
}

impl Unpacker<'_> {
    fn unpack(&mut self, mut stream: Box<dyn Read>) -> Result<PathBuf> {
        while self.layers.len() < MOST_LAYERS {
            let mut start = Vec::new();
            if let Err(error) = stream.by_ref().take(SNIFF_BYTES).read_to_end(&mut start) {
                self.damage(error)?;
                stream = Box::new(io::empty());
            }
            let wrapper = Wrapper::sniff(&start);
            let mut whole = io::Cursor::new(start).chain(stream);
            let place = self.root.join(self.layers.len().to_string());
            let Some(wrapper) = wrapper else { return self.store(&mut whole, &place).map(|_| place) };
            self.layers.push(wrapper.name());
            stream = match wrapper {
                Wrapper::Gzip => Box::new(flate2::read::MultiGzDecoder::new(whole)),
                Wrapper::Zstd => Box::new(zstd::Decoder::new(whole)?),
                Wrapper::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(whole)),
                Wrapper::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(whole)),
                Wrapper::Tar | Wrapper::Zip => {
                    fs::create_dir(&place)?;
                    if wrapper == Wrapper::Tar {
                        self.untar(whole, &place)?
                    } else {
                        self.unzip(whole, &place)?
                    }
                    match sole_content(place) {
                        folder if folder.is_dir() => return Ok(folder),
                        file => Box::new(File::open(file)?),
                    }
                }
            };
        }
        Err(Error::unsupported(format!("it is packed more than {MOST_LAYERS} times over"))
            .remedy("unpack it first"))
    }

    fn untar(&mut self, stream: impl Read, folder: &Path) -> Result<()> {
        let mut archive = tar::Archive::new(stream);
        for member in archive.entries()? {
            let mut member = match member {
                Ok(member) => member,
                Err(error) => return self.damage(error),
            };
            let (name, kind) = (member.path()?.into_owned(), member.header().entry_type());
            if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
                let Some(place) = self.place(folder, &name)? else { continue };
                if !self.store(&mut member, &place)? {
                    return Ok(());
                }
            } else if kind.is_hard_link() || kind.is_symlink() {
                let original = member.link_name()?.unwrap_or_default();
                let base = if kind.is_symlink() { name.parent() } else { None };
                self.copy_link(folder, &name, &base.unwrap_or(Path::new("")).join(original))?;
            }
        }
        // A compressor's checksum comes after the archive's end.
        io::copy(&mut archive.into_inner().take(1 << 20), &mut io::sink())
            .map_or_else(|it| self.damage(it), |_| Ok(()))
    }

    fn unzip(&mut self, mut stream: impl Read, folder: &Path) -> Result<()> {
        let copy = folder.with_extension("zip");
        self.store(&mut stream, &copy)?;
        let unreadable =
            |error| Error::invalid(codes::BAD_ARCHIVE, format!("the zip archive cannot be read: {error}"));
        let mut archive = zip::ZipArchive::new(File::open(&copy)?).map_err(unreadable)?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index).map_err(unreadable)?;
            let name = PathBuf::from(member.name().replace('\\', "/"));
            if member.is_symlink() {
                self.skip_link(&name);
            } else if member.is_file()
                && let Some(place) = self.place(folder, &name)?
            {
                self.store(&mut member, &place)?;
            }
        }
        Ok(fs::remove_file(copy)?)
    }

    /// No link is ever made, so no later member can be written through one.
    fn copy_link(&mut self, folder: &Path, name: &Path, original: &Path) -> Result<()> {
        let original = below(folder, original).filter(|path| original.is_relative() && path.is_file());
        match (original, self.place(folder, name)?) {
            (Some(original), Some(place)) if original != place => {
                _ = self.store(&mut File::open(original)?, &place)?
            }
            _ => self.skip_link(name),
        }
        Ok(())
    }

    fn skip_link(&self, name: &Path) {
        let cause = format!("the link `{}` in the archive is left out", name.display());
        self.context.report.warn(Error::invalid(codes::STRAY_FILE, cause).in_file(self.name));
    }

    /// Where the member `name` goes, unless it is a desktop's own bookkeeping.
    fn place(&self, folder: &Path, name: &Path) -> Result<Option<PathBuf>> {
        let place = below(folder, name).filter(|place| place != folder).ok_or_else(|| {
            Error::invalid(
                codes::BAD_ARCHIVE,
                format!("the member `{}` leads out of the archive", name.display()),
            )
            .remedy("pack the trace again with relative names")
        })?;
        if name.starts_with("__MACOSX") {
            return Ok(None);
        }
        fs::create_dir_all(place.parent().unwrap_or(folder))?;
        Ok(Some(place))
    }

    /// Copies `stream` to a new file. Returns false if salvage kept only its start.
    fn store(&mut self, stream: &mut impl Read, place: &Path) -> Result<bool> {
        let cannot_write =
            |error| Error::from(error).in_file(&self.context.temp_dir).remedy("choose another --temp-dir");
        let (mut file, mut buffer) = (File::create(place).map_err(cannot_write)?, vec![0; 1 << 16]);
        // An empty file takes room too.
        self.bytes += 4096;
        loop {
            self.context.limits.check(Limit::UnpackedSize, self.bytes, "the unpacked size")?;
            match stream.read(&mut buffer) {
                Ok(0) => return Ok(true),
                Ok(count) => {
                    self.bytes += count as u64;
                    file.write_all(&buffer[..count]).map_err(cannot_write)?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return self.damage(error).map(|()| false),
            }
        }
    }

    fn damage(&self, error: io::Error) -> Result<()> {
        if self.layers.is_empty() {
            return Err(error.into());
        }
        let cause = format!("the {} data is cut or damaged: {error}", self.layers.join(" or "));
        self.context.report.damage(Error::invalid(codes::BAD_COMPRESSION, cause).in_file(self.name))
    }
}

/// `name` inside `folder`, unless it climbs out. A leading root is dropped, as tar does.
fn below(folder: &Path, name: &Path) -> Option<PathBuf> {
    name.components().try_fold(folder.to_owned(), |path, part| match part {
        Component::Normal(part) => Some(path.join(part)),
        Component::ParentDir => None,
        Component::RootDir | Component::Prefix(_) | Component::CurDir => Some(path),
    })
}

/// Steps down through folders that hold one visible thing, so that an archive of a trace reads
/// just as the trace does.
fn sole_content(mut path: PathBuf) -> PathBuf {
    while let Ok(entries) = path.read_dir() {
        let mut visible =
            entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        match (visible.next(), visible.next()) {
            (Some(only), None) => path = only.path(),
            _ => break,
        }
    }
    path
}
