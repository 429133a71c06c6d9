//! Walks a source tree, and lists each folder that is a trace and each other file.

use std::{
    fs::DirEntry,
    io,
    path::{Path, PathBuf},
};

use tracebridge::{Confidence, Error, Input, Registry};

use super::{
    files::{Relative, files_below},
    naming::{EXTRA, Namer, is_reserved},
};

/// One unit of work.
pub struct Item {
    /// Its path below the tree's root.
    pub source: Relative,
    /// Where it is now.
    pub place: PathBuf,
    pub kind: Kind,
    /// Where it goes if it is a trace, without the format's extension.
    pub stem: Relative,
    /// Where it goes if it is copied.
    pub copy: Relative,
    /// Whether its usual name was taken.
    pub gave_way: bool,
}

pub enum Kind {
    File,
    /// A trace, and its files.
    Folder(Vec<Relative>),
    Skipped(Error),
    Unreadable(Error),
}

impl Item {
    pub fn files(&self) -> &[Relative] {
        match &self.kind {
            Kind::File => std::slice::from_ref(&self.source),
            Kind::Folder(files) => files,
            Kind::Skipped(_) | Kind::Unreadable(_) => &[],
        }
    }
}

pub struct Walker<'a> {
    registry: &'a Registry,
    namer: Namer,
    /// The real paths of the root, and of the linked folders that the walk is inside.
    trees: Vec<PathBuf>,
    /// The real path of the destination, which is never a source.
    destination: Option<PathBuf>,
    items: Vec<Item>,
}

impl<'a> Walker<'a> {
    pub fn new(registry: &'a Registry, namer: Namer, destination: Option<&Path>) -> Self {
        let destination = destination.and_then(|path| path.canonicalize().ok());
        Self { registry, namer, trees: Vec::new(), destination, items: Vec::new() }
    }

    /// The items of the folder at `place`, in a fixed order. It is called `source`, and mirrored
    /// at `mirror`; if it is itself a trace, that goes to `stem`.
    pub fn walk(mut self, place: &Path, source: &Relative, mirror: &Relative, stem: &Relative) -> Vec<Item> {
        self.trees.extend(place.canonicalize());
        let (source, place, copy) = (source.clone(), place.to_owned(), mirror.clone());
        let root = Item { source, place, kind: Kind::File, stem: stem.clone(), copy, gave_way: false };
        let own_subfolders = self.own_subfolders(&root.place);
        self.folder(root, own_subfolders);
        self.items
    }

    /// If the folder is a trace, the subfolders that are part of it.
    fn own_subfolders(&self, folder: &Path) -> Option<&'static [&'static str]> {
        let (format, confidence) = self.registry.recognise(&Input::new(folder)).ok()??;
        (confidence == Confidence::Certain).then(|| format.info().subfolders)
    }

    fn folder(&mut self, mut item: Item, own_subfolders: Option<&[&str]>) {
        let mut entries: Vec<DirEntry> =
            match item.place.read_dir().and_then(Iterator::collect::<io::Result<_>>) {
                Ok(entries) => entries,
                Err(error) => return self.items.push(Item { kind: Kind::Unreadable(error.into()), ..item }),
            };
        entries.sort_by_cached_key(DirEntry::file_name);
        let source = item.source.clone();
        let mirror = if own_subfolders.is_some() { item.stem.with_suffix(EXTRA) } else { item.copy.clone() };
        if let Some(own_subfolders) = own_subfolders {
            let mut files = Vec::new();
            entries.retain(|entry| {
                let (name, place) = (entry.file_name(), entry.path());
                let path = source.join(name.as_encoded_bytes());
                if entry.file_type().is_ok_and(|kind| kind.is_file()) || place.is_file() {
                    let is_hidden = name.as_encoded_bytes().starts_with(b".");
                    files.extend((!is_hidden).then_some(path));
                    return is_hidden;
                }
                let own =
                    own_subfolders.iter().any(|own| name == *own).then(|| files_below(&place, &path).ok());
                let own = own.flatten().filter(|_| !place.is_symlink() && place.is_dir());
                own.map(|own| files.extend(own)).is_none()
            });
            item.kind = Kind::Folder(files);
            self.items.push(item);
        }
        entries
            .iter()
            .for_each(|entry| self.namer.reserve(&mirror.join(entry.file_name().as_encoded_bytes())));
        entries.iter().for_each(|entry| self.entry(entry, &source, &mirror));
    }

    fn entry(&mut self, entry: &DirEntry, parent: &Relative, mirror: &Relative) {
        let (name, place) = (entry.file_name(), entry.path());
        let (source, copy) = (parent.join(name.as_encoded_bytes()), mirror.join(name.as_encoded_bytes()));
        let copy = if is_reserved(&copy) { copy.with_suffix(".original") } else { copy };
        let mut item =
            Item { source, place, kind: Kind::File, stem: Relative::default(), copy, gave_way: false };
        let (is_folder, linked_tree) = match self.classify(entry) {
            Ok(found) => found,
            Err(kind) => return self.items.push(Item { kind, ..item }),
        };
        let own_subfolders = if is_folder { self.own_subfolders(&item.place) } else { None };
        if !is_folder || own_subfolders.is_some() {
            (item.stem, item.gave_way) =
                self.namer.stem(&item.source, mirror, name.as_encoded_bytes(), is_folder);
        }
        let depth = self.trees.len();
        self.trees.extend(linked_tree);
        if is_folder {
            self.folder(item, own_subfolders)
        } else {
            self.items.push(item)
        }
        self.trees.truncate(depth);
    }

    /// Whether it is a folder, and where it leads if it is a link; or why it is not to be read.
    fn classify(&self, entry: &DirEntry) -> Result<(bool, Option<PathBuf>), Kind> {
        let skip = |code, cause: String| Kind::Skipped(Error::invalid(code, cause));
        let unreadable = |error: io::Error| Kind::Unreadable(error.into());
        let (mut kind, mut linked) = (entry.file_type().map_err(unreadable)?, None);
        if kind.is_symlink() {
            let real = entry.path().canonicalize();
            let real = real.map_err(|error| {
                skip("bad-link", format!("this link leads nowhere, or in a loop: {error}"))
            })?;
            if entry
                .path()
                .ancestors()
                .skip(1)
                .any(|above| above.canonicalize().is_ok_and(|it| it.starts_with(&real)))
            {
                return Err(skip(
                    "link-loop",
                    "this link is a loop: it leads to a folder above it".to_owned(),
                ));
            } else if self.trees.iter().any(|tree| real.starts_with(tree)) {
                return Err(skip(
                    "link",
                    "this link leads to something that is migrated under its own name".to_owned(),
                ));
            }
            (kind, linked) = (real.metadata().map_err(unreadable)?.file_type(), Some(real));
        }
        if let Some(destination) = &self.destination
            && (linked.is_some() || destination.file_name() == Some(&entry.file_name()))
            && entry.path().canonicalize().is_ok_and(|real| real.starts_with(destination))
        {
            return Err(skip("destination", "this is the destination, inside the source".to_owned()));
        }
        match kind.is_dir() || kind.is_file() {
            true => Ok((kind.is_dir(), linked)),
            false => Err(skip("special-file", "this is a pipe, a socket or a device".to_owned())),
        }
    }
}
