//! Reads the parts of an ELF file that are asked for, and no others.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use object::{Object, ObjectSection, ObjectSegment, ReadCache};

/// A compressed section may not claim more than this.
const LARGEST_SECTION: u64 = 4 << 30;
/// A mapping is of whole pages, and a trace does not say how large they are.
const LARGEST_PAGE: u64 = 64 << 10;

pub(super) type Elf<'a> = object::File<'a, &'a ReadCache<File>>;

/// Why a file is of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Missing,
    Unreadable,
    OtherBuild,
}

/// Opens only a regular file, since a trace may as well name a pipe or a device.
fn open(path: &Path) -> Result<File, Fault> {
    match path.metadata() {
        Ok(facts) if facts.is_file() => File::open(path).map_err(|_| Fault::Unreadable),
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Err(Fault::Missing),
        _ => Err(Fault::Unreadable),
    }
}

/// What `read` makes of the ELF file at `path`.
pub(super) fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf<'_>) -> T) -> Result<T, Fault> {
    let cache = ReadCache::new(open(path)?);
    Ok(read(&Elf::parse(&cache).map_err(|_| Fault::Unreadable)?))
}

/// The content of a section, unpacked. None if it is absent or damaged.
pub(super) fn section(elf: &Elf<'_>, name: &str) -> Option<Vec<u8>> {
    let packed = elf.section_by_name(name)?.compressed_data().ok()?;
    (packed.uncompressed_size <= LARGEST_SECTION).then(|| packed.decompress().ok().map(Vec::from))?
}

/// The offset beyond which no mapping of the binary at `path` reaches.
///
/// That can be beyond the file's end, since a loader first maps the room for all segments in one piece.
pub(super) fn mappable_size(elf: &Elf<'_>, path: &Path) -> u64 {
    let (start, offset) =
        elf.segments().map(|it| (it.address(), it.file_range().0)).min().unwrap_or_default();
    let end = elf.segments().map(|it| it.address().saturating_add(it.size())).max().unwrap_or(start);
    let size = offset.saturating_add(end - start).max(path.metadata().map_or(0, |facts| facts.len()));
    size.checked_next_multiple_of(LARGEST_PAGE).unwrap_or(u64::MAX)
}

/// The checksum by which a debug link knows its file.
pub(super) fn crc(path: &Path) -> Option<u32> {
    let mut file = open(path).ok()?;
    let mut hasher = crc32fast::Hasher::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// Where a debug file with `build_id` lies below `dir`.
pub(super) fn by_build_id(dir: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    Some(dir.join(format!(".build-id/{first:02x}/{}.debug", hex::encode(rest))))
}

/// `path` below `folder`, even if it is absolute.
pub(super) fn below(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path.strip_prefix("/").unwrap_or(path))
}

#[cfg(unix)]
pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
