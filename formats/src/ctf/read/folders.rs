//! Lists the folders of an input, and sorts their files by what they are for.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::{OsStr, OsString},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{Error, ErrorKind, Input, Report, Result, json::unique_keys, model::Bytes};

use super::file::DataFile;
use crate::ctf::origin;

pub(super) const METADATA: &str = "metadata";
const INDEX: &str = "index";

type Files = BTreeMap<OsString, Arc<DataFile>>;
/// Names, each with whether it is a link.
type Subfolders = Vec<(OsString, bool)>;

/// A folder of the input.
#[derive(Debug, Default)]
pub(super) struct Folder {
    /// What the user calls it.
    pub(super) name: PathBuf,
    /// Its path below the input, with `/` between the parts.
    pub(super) below: Bytes,
    pub(super) metadata: Option<Arc<DataFile>>,
    /// What may be data streams, by name.
    pub(super) files: Files,
    /// The packet indexes, by the name of their stream file.
    pub(super) indexes: Files,
    pub(super) origin: Option<Arc<DataFile>>,
    subfolders: Subfolders,
}

/// The folders of `input` that hold files, in the order of their paths.
///
/// A `metadata` file stands for its folder, and any other file for its folder with no other stream.
pub(super) fn list(input: &Input, report: &Report) -> Result<Vec<Folder>> {
    if !input.pieces().is_empty() {
        return list_pieces(input.pieces(), report);
    }
    if !input.path.is_dir() {
        return Ok(vec![folder_of(input)?]);
    }
    let mut folders = Vec::new();
    for folder in Walk::new(input) {
        match folder {
            Ok(folder) => folders.push(folder),
            // Such as `lost+found`, on a disk that holds nothing but traces.
            Err(error)
                if error.kind() == ErrorKind::Io(io::ErrorKind::PermissionDenied) && !folders.is_empty() =>
            {
                report.warn(error.remedy("any trace in it is not read"));
            }
            Err(error) => return Err(error),
        }
    }
    folders.retain(|folder| folder.metadata.is_some() || !folder.files.is_empty() || folder.origin.is_some());
    folders.sort_by(|one, other| one.below.cmp(&other.below));
    Ok(folders)
}

/// Lists each of `pieces` as a subfolder of its own name.
fn list_pieces(pieces: &[Input], report: &Report) -> Result<Vec<Folder>> {
    let name_of =
        |piece: &Input| piece.name.file_name().map_or("trace".into(), |it| it.to_string_lossy().into_owned());
    let names: Vec<_> = pieces.iter().map(name_of).collect();
    let mut folders = Vec::new();
    for (piece, name) in pieces.iter().zip(unique_keys(names.iter().map(String::as_str))) {
        for mut folder in list(piece, report)? {
            let separator: &[u8] = if folder.below.is_empty() { b"" } else { b"/" };
            folder.below = Bytes([name.as_bytes(), separator, &folder.below[..]].concat());
            folders.push(folder);
        }
    }
    folders.sort_by(|one, other| one.below.cmp(&other.below));
    Ok(folders)
}

fn folder_of(input: &Input) -> Result<Folder> {
    let parent = |path: &Path| path.parent().unwrap_or(path).to_owned();
    let size = input.open()?.metadata()?.len();
    let name = input.path.file_name().unwrap_or_default();
    let mut around = Input::new(parent(&input.path));
    around.name = parent(&input.name);
    if around.path.as_os_str().is_empty() {
        around.path = ".".into();
    }
    if name == METADATA {
        return Folder::read(&around, &around.path, Bytes::default());
    }
    let beside = |path: PathBuf| {
        let size = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.len();
        Some(DataFile::new(&around, path, size))
    };
    let metadata = beside(around.path.join(METADATA));
    let files = BTreeMap::from([(name.to_owned(), DataFile::new(input, input.path.clone(), size))]);
    Ok(Folder { name: input.name.clone(), metadata, files, ..Folder::default() })
}

/// Visits a folder and those below it. Links are followed, and no folder is visited twice.
pub(super) struct Walk<'a> {
    input: &'a Input,
    pending: Vec<(PathBuf, Bytes)>,
    /// Links wait until the real folders are done, so that those keep their own paths.
    links: Vec<(PathBuf, Bytes)>,
    seen: HashSet<PathBuf>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(input: &'a Input) -> Self {
        let pending = vec![(input.path.clone(), Bytes::default())];
        Self { input, pending, links: Vec::new(), seen: HashSet::new() }
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<Folder>;

    fn next(&mut self) -> Option<Self::Item> {
        let (path, below) = loop {
            let (path, below) = self.pending.pop().or_else(|| self.links.pop())?;
            let is_new = self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
            if is_new && !self.input.leaves_out(&path) {
                break (path, below);
            }
        };
        Some(Folder::read(self.input, &path, below).inspect(|folder| {
            for (name, is_link) in folder.subfolders.iter().rev() {
                let separator: &[u8] = if folder.below.is_empty() { b"" } else { b"/" };
                let below = Bytes([&folder.below[..], separator, name.as_encoded_bytes()].concat());
                let queue = if *is_link { &mut self.links } else { &mut self.pending };
                queue.push((path.join(name), below));
            }
        }))
    }
}

impl Folder {
    /// The paths of all that reading may use.
    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.files.values().chain(self.indexes.values());
        files.chain(&self.metadata).chain(&self.origin).map(|file| file.path.clone())
    }

    fn read(input: &Input, path: &Path, below: Bytes) -> Result<Self> {
        let (mut files, mut subfolders) = entries(input, path)?;
        let mut folder = Self { name: input.name_of(path), below, ..Self::default() };
        folder.metadata = files.remove(OsStr::new(METADATA));
        folder.files = files;
        // Our own two subfolders are not searched, unless they happen to be traces.
        let mut take_subfolder = |name: &str| -> Result<_> {
            let Some(at) = subfolders.iter().position(|(subfolder, _)| subfolder == name) else {
                return Ok(BTreeMap::new());
            };
            let (files, deeper) = entries(input, &path.join(name))?;
            if deeper.is_empty() && !files.contains_key(OsStr::new(METADATA)) {
                subfolders.remove(at);
            }
            Ok(files)
        };
        folder.origin = take_subfolder(origin::FOLDER)?.remove(OsStr::new(origin::FILE));
        let indexes = take_subfolder(INDEX)?.into_values();
        let indexes =
            indexes.filter(|index| index.path.extension().is_some_and(|extension| extension == "idx"));
        folder.indexes =
            indexes.filter_map(|index| Some((index.path.file_stem()?.to_owned(), index))).collect();
        folder.subfolders = subfolders;
        Ok(folder)
    }
}

/// The regular files of a folder whose names have no leading dot, and its sorted subfolders.
fn entries(input: &Input, path: &Path) -> Result<(Files, Subfolders)> {
    let blame = |path: &Path, error: io::Error| Error::from(error).in_file(input.name_of(path));
    let (mut files, mut subfolders) = (BTreeMap::new(), Vec::new());
    for entry in fs::read_dir(path).map_err(|error| blame(path, error))? {
        let entry = entry.map_err(|error| blame(path, error))?;
        let name = entry.file_name();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            subfolders.push((name, false));
            continue;
        }
        let (path, is_hidden) = (entry.path(), name.as_encoded_bytes().starts_with(b"."));
        match fs::metadata(&path) {
            Ok(facts) if facts.is_dir() => subfolders.push((name, true)),
            Ok(facts) if facts.is_file() && !is_hidden => {
                _ = files.insert(name, DataFile::new(input, path, facts.len()))
            }
            Ok(_) => {}
            // A link that leads nowhere is no file, and a tracer's ring of files deletes as we look.
            Err(error) if is_hidden || error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(blame(&path, error)),
        }
    }
    subfolders.sort();
    Ok((files, subfolders))
}
