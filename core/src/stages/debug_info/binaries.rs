//! Finds the binaries that a trace names, and their debug files. Each is read once.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use object::{Object, ObjectKind, ObjectSegment};
use rustc_hash::FxHashMap;

use super::{
    DebugInfo,
    contents::{Contents, Segment},
    dwarf::Dwarf,
    elf::{self, Elf, Fault, below, path_of, with_elf},
    symbols::Symbols,
};
use crate::diagnostics::{Error, codes};

const DEFAULT_DIR: &str = "/usr/lib/debug";
/// Further ones are not looked for.
const MOST_BINARIES: usize = 1 << 16;
/// How many files one warning names.
const MOST_LISTED: usize = 20;

/// The name of a debug file, and its checksum.
pub(super) type DebugLink = (Vec<u8>, u32);

/// What a trace says about a binary.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) path: Vec<u8>,
    pub(super) build_id: Option<Vec<u8>>,
    pub(super) debug_link: Option<DebugLink>,
    /// Without a build id: the offset in the file at which its mapping ends.
    pub(super) mapped_end: Option<u64>,
}

impl Identity {
    /// Linux also has names such as `[vdso]` and `//anon` for memory without a file.
    fn is_file(&self) -> bool {
        !self.path.starts_with(b"[") && !self.path.starts_with(b"//anon")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BinaryId(u32);

pub(super) struct Binaries {
    dir: PathBuf,
    prefix: Option<PathBuf>,
    ids: FxHashMap<Identity, BinaryId>,
    /// By id: the place in `contents`.
    places: Vec<Option<usize>>,
    contents: Vec<Contents>,
    /// By the path of the binary and of its debug file, since several identities can lead to these.
    read: FxHashMap<(PathBuf, Vec<PathBuf>), usize>,
    faults: BTreeMap<Fault, BTreeSet<PathBuf>>,
    is_over_limit: bool,
}

impl Binaries {
    pub(super) fn new(settings: &DebugInfo) -> Self {
        Self {
            dir: settings.dir.clone().unwrap_or_else(|| DEFAULT_DIR.into()),
            prefix: settings.target_prefix.clone(),
            ids: FxHashMap::default(),
            places: Vec::new(),
            contents: Vec::new(),
            read: FxHashMap::default(),
            faults: BTreeMap::new(),
            is_over_limit: false,
        }
    }

    /// Where the binary lies on this machine.
    pub(super) fn path(&self, identity: &Identity) -> PathBuf {
        let path = path_of(&identity.path);
        let prefix =
            self.prefix.as_ref().filter(|prefix| identity.is_file() && !prefix.as_os_str().is_empty());
        prefix.map_or_else(|| path.clone(), |prefix| below(prefix, &path))
    }

    /// Reads the binary, unless that was tried before. None if there are too many.
    pub(super) fn find(&mut self, identity: &Identity) -> Option<BinaryId> {
        if let Some(&id) = self.ids.get(identity) {
            return Some(id);
        }
        if self.places.len() == MOST_BINARIES {
            self.is_over_limit = true;
            return None;
        }
        let place = identity.is_file().then(|| self.read_any_copy(identity)).flatten();
        let id = BinaryId(self.places.len() as u32);
        self.places.push(place);
        self.ids.insert(identity.clone(), id);
        Some(id)
    }

    /// None if the file is absent, or not the one that was traced.
    pub(super) fn contents(&mut self, id: BinaryId) -> Option<&mut Contents> {
        Some(&mut self.contents[self.places[id.0 as usize]?])
    }

    /// Tries the binary's own path, and then the copy that a profiler may keep by its build id.
    fn read_any_copy(&mut self, identity: &Identity) -> Option<usize> {
        let path = self.path(identity);
        let by_id = identity.build_id.as_ref().and_then(|id| elf::by_build_id(&self.dir, id));
        let copy = by_id.map(|file| file.with_extension("").join("elf"));
        let mut read = |path: &Path| with_elf(path, |elf| self.read(elf, path, identity)).flatten();
        let place = read(&path).or_else(|fault| copy.and_then(|copy| read(&copy).ok()).ok_or(fault));
        place.inspect_err(|&fault| _ = self.faults.entry(fault).or_default().insert(path)).ok()
    }

    fn read(&mut self, elf: &Elf<'_>, path: &Path, identity: &Identity) -> Result<usize, Fault> {
        let build_id = elf.build_id().ok().flatten();
        let is_other = match &identity.build_id {
            Some(wanted) => build_id != Some(wanted.as_slice()),
            None => identity.mapped_end.is_some_and(|end| end > elf::mappable_size(elf, path)),
        };
        if is_other {
            return Err(Fault::OtherBuild);
        }
        let own_link = || elf.gnu_debuglink().ok()?.map(|(name, crc)| (name.to_vec(), crc));
        let debug_files = self.debug_files(path, build_id, identity.debug_link.clone().or_else(own_link));
        let key = (path.to_owned(), debug_files);
        if let Some(&place) = self.read.get(&key) {
            return Ok(place);
        }
        self.contents.push(self.read_contents(elf, path, &key.1));
        self.read.insert(key, self.contents.len() - 1);
        Ok(self.contents.len() - 1)
    }

    /// The separate files with a binary's debug information, best first.
    fn debug_files(&self, binary: &Path, build_id: Option<&[u8]>, link: Option<DebugLink>) -> Vec<PathBuf> {
        let by_id = build_id.and_then(|id| elf::by_build_id(&self.dir, id)).filter(|path| path.is_file());
        let by_link = link.and_then(|(name, crc)| {
            let folder = binary.parent()?;
            let folders = [folder.to_owned(), folder.join(".debug"), below(&self.dir, folder)];
            let mut paths = folders.into_iter().map(|folder| below(&folder, &path_of(&name)));
            paths.find(|path| elf::crc(path) == Some(crc))
        });
        by_id.into_iter().chain(by_link).collect()
    }

    fn read_contents(&self, elf: &Elf<'_>, path: &Path, debug_files: &[PathBuf]) -> Contents {
        let symbols = Symbols::of(elf);
        let mut dwarf = self.dwarf(elf, path);
        let mut spare_symbols = Symbols::default();
        for file in debug_files {
            _ = with_elf(file, |elf| {
                dwarf = dwarf.take().or_else(|| self.dwarf(elf, file));
                if symbols.is_empty() && spare_symbols.is_empty() {
                    spare_symbols = Symbols::of(elf);
                }
            });
        }
        if symbols.is_empty() && spare_symbols.is_empty() {
            spare_symbols = Symbols::exported(elf);
        }
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment { offset, size, address: segment.address() }
        });
        let is_fixed = elf.kind() == ObjectKind::Executable;
        Contents { dwarf, symbols, spare_symbols, segments: segments.collect(), is_fixed }
    }

    fn dwarf(&self, elf: &Elf<'_>, path: &Path) -> Option<Dwarf> {
        let mut dwarf = Dwarf::of(elf)?;
        if let Ok(Some((name, build_id))) = elf.gnu_debugaltlink() {
            let name = path_of(name);
            let in_dir = name.strip_prefix(DEFAULT_DIR).ok().map(|rest| self.dir.join(rest));
            let beside = path.parent().map(|folder| folder.join(&name));
            for file in [elf::by_build_id(&self.dir, build_id), in_dir, beside].into_iter().flatten() {
                let add = |shared: &Elf<'_>| {
                    (shared.build_id() == Ok(Some(build_id))).then(|| dwarf.add_shared(shared))
                };
                if with_elf(&file, add) == Ok(Some(())) {
                    break;
                }
            }
        }
        dwarf.index_units();
        Some(dwarf)
    }

    /// A warning for each reason why binaries were of no use.
    pub(super) fn warnings(&self) -> Vec<Error> {
        let warning = |(fault, paths): (&Fault, &BTreeSet<PathBuf>)| {
            let (what, remedy) = match fault {
                Fault::Missing => (
                    "were not found",
                    "copy them below a folder, and give that to --debug-info-target-prefix",
                ),
                Fault::Unreadable => {
                    ("cannot be read as ELF files", "check their content and their permissions")
                }
                Fault::OtherBuild => {
                    ("are other builds than those that were traced", "use the files that ran")
                }
            };
            let mut names: Vec<_> =
                paths.iter().take(MOST_LISTED).map(|it| it.display().to_string()).collect();
            names.extend(
                (paths.len() > MOST_LISTED).then(|| format!("and {} more", paths.len() - MOST_LISTED)),
            );
            let cause = format!("addresses stay unnamed in binaries that {what}: {}", names.join(", "));
            Error::invalid(codes::MISSING_BINARY, cause).remedy(remedy)
        };
        let over_limit = self.is_over_limit.then(|| {
            Error::invalid(
                codes::OVER_LIMIT,
                format!("addresses are named only in the first {MOST_BINARIES} binaries"),
            )
        });
        self.faults.iter().map(warning).chain(over_limit).collect()
    }
}
