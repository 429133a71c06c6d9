//! Walks a source tree, and lists each folder that is a trace and each other file.

use std::{
    ffi::OsString,
    fs::FileType,
    io,
    path::{Path, PathBuf},
};

use tracebridge::{Confidence, Error, Input, Registry, codes};

use super::{
    files::{Relative, files_below},
    in_parallel,
    naming::{EXTRA, Namer, is_reserved},
};

/// How many entries of a folder are looked into ahead of the walk, and how many are worth a thread.
const LOOK_AHEAD: usize = 1024;
const FOLDERS_PER_JOB: usize = 16;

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

/// The items of the tree at `source`, which may itself be one trace.
pub(super) fn discover(
    registry: &Registry,
    source: &Path,
    mut namer: Namer,
    destination: &Path,
    jobs: usize,
) -> Vec<Item> {
    let name = source
        .canonicalize()
        .ok()
        .and_then(|real| real.file_name().map(|name| name.as_encoded_bytes().to_vec()));
    let (name, top) = (name.unwrap_or_else(|| b"trace".to_vec()), Relative::default());
    if source.is_dir() {
        return Walker::new(registry, namer, Some(destination), jobs).walk(
            source,
            &top,
            &top,
            &top.join(&name),
        );
    }
    let path = top.join(source.file_name().map_or(&name[..], |name| name.as_encoded_bytes()));
    let (stem, gave_way) = namer.stem(&path, &top, path.bytes(), false);
    vec![Item {
        source: path.clone(),
        place: source.to_owned(),
        kind: Kind::File,
        stem,
        copy: path,
        gave_way,
    }]
}

pub(super) fn root_of(source: &Path) -> &Path {
    if source.is_dir() { source } else { source.parent().unwrap_or(source) }
}

/// A look into a folder. Unlike naming, that can be done for many at once.
struct Contents {
    /// If the folder is a trace, the subfolders that are part of it.
    own_subfolders: Option<&'static [&'static str]>,
    /// Sorted by name.
    children: io::Result<Vec<Child>>,
}

struct Child {
    name: OsString,
    kind: Result<FileType, Error>,
}

impl Contents {
    fn of(folder: &Path, registry: &Registry) -> Self {
        let recognised = registry.recognise(&Input::new(folder)).ok().flatten();
        let format = recognised.filter(|&(_, confidence)| confidence == Confidence::Certain);
        let list = || {
            let mut children = Vec::new();
            for entry in folder.read_dir()? {
                let entry = entry?;
                children
                    .push(Child { name: entry.file_name(), kind: entry.file_type().map_err(Error::from) });
            }
            children.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(children)
        };
        Self { own_subfolders: format.map(|(format, _)| format.info().subfolders), children: list() }
    }
}

impl Child {
    fn is(&self, test: fn(&FileType) -> bool) -> bool {
        self.kind.as_ref().is_ok_and(test)
    }
}

pub struct Walker<'a> {
    registry: &'a Registry,
    jobs: usize,
    namer: Namer,
    /// The real paths of the root, and of the linked folders that the walk is inside.
    trees: Vec<PathBuf>,
    /// The real path of the destination, which is never a source.
    destination: Option<PathBuf>,
    items: Vec<Item>,
}

impl<'a> Walker<'a> {
    pub fn new(registry: &'a Registry, namer: Namer, destination: Option<&Path>, jobs: usize) -> Self {
        let destination = destination.and_then(|path| path.canonicalize().ok());
        Self { registry, jobs, namer, trees: Vec::new(), destination, items: Vec::new() }
    }

    /// The items of the folder at `place`, in a fixed order. It is called `source`, and mirrored
    /// at `mirror`; if it is itself a trace, that goes to `stem`.
    pub fn walk(mut self, place: &Path, source: &Relative, mirror: &Relative, stem: &Relative) -> Vec<Item> {
        self.trees.extend(place.canonicalize());
        let (source, place, copy) = (source.clone(), place.to_owned(), mirror.clone());
        let root = Item { source, place, kind: Kind::File, stem: stem.clone(), copy, gave_way: false };
        let contents = Contents::of(&root.place, self.registry);
        self.folder(root, contents);
        self.items
    }

    fn folder(&mut self, mut item: Item, Contents { own_subfolders, children }: Contents) {
        let mut children = match children {
            Ok(children) => children,
            Err(error) => return self.items.push(Item { kind: Kind::Unreadable(error.into()), ..item }),
        };
        let (source, folder) = (item.source.clone(), item.place.clone());
        let mirror = if own_subfolders.is_some() { item.stem.with_suffix(EXTRA) } else { item.copy.clone() };
        if let Some(own_subfolders) = own_subfolders {
            let mut files = Vec::new();
            children.retain(|child| {
                let (name, place) = (child.name.as_encoded_bytes(), || folder.join(&child.name));
                let path = source.join(name);
                if child.is(FileType::is_file) || place().is_file() {
                    let is_hidden = name.starts_with(b".");
                    files.extend((!is_hidden).then_some(path));
                    return is_hidden;
                }
                let is_own =
                    child.is(FileType::is_dir) && own_subfolders.iter().any(|own| child.name == *own);
                !is_own || files_below(&place(), &path).map(|own| files.extend(own)).is_err()
            });
            item.kind = Kind::Folder(files);
            self.items.push(item);
        }
        children.iter().for_each(|child| self.namer.reserve(&mirror.join(child.name.as_encoded_bytes())));
        for children in children.chunks(LOOK_AHEAD) {
            for (child, contents) in children.iter().zip(self.look_into(&folder, children)) {
                self.child(child, folder.join(&child.name), contents, &source, &mirror);
            }
        }
    }

    /// The contents of each of `children` that is a real folder.
    fn look_into(&self, folder: &Path, children: &[Child]) -> Vec<Option<Contents>> {
        let folders = children.iter().filter(|child| child.is(FileType::is_dir)).count();
        let look = |child: &Child| {
            Ok(child.is(FileType::is_dir).then(|| Contents::of(&folder.join(&child.name), self.registry)))
        };
        in_parallel(children, self.jobs.min(folders / FOLDERS_PER_JOB), look).expect("looking never fails")
    }

    fn child(
        &mut self,
        child: &Child,
        place: PathBuf,
        contents: Option<Contents>,
        parent: &Relative,
        mirror: &Relative,
    ) {
        let name = child.name.as_encoded_bytes();
        let (source, copy) = (parent.join(name), mirror.join(name));
        let copy = if is_reserved(&copy) { copy.with_suffix(".original") } else { copy };
        let mut item =
            Item { source, place, kind: Kind::File, stem: Relative::default(), copy, gave_way: false };
        let (is_folder, linked_tree) = match self.classify(child, &item.place) {
            Ok(found) => found,
            Err(kind) => return self.items.push(Item { kind, ..item }),
        };
        let contents = contents.or_else(|| is_folder.then(|| Contents::of(&item.place, self.registry)));
        if contents.as_ref().is_none_or(|contents| contents.own_subfolders.is_some()) {
            (item.stem, item.gave_way) = self.namer.stem(&item.source, mirror, name, is_folder);
        }
        let depth = self.trees.len();
        self.trees.extend(linked_tree);
        match contents {
            Some(contents) => self.folder(item, contents),
            None => self.items.push(item),
        }
        self.trees.truncate(depth);
    }

    /// Whether it is a folder, and where it leads if it is a link; or why it is not to be read.
    fn classify(&self, child: &Child, place: &Path) -> Result<(bool, Option<PathBuf>), Kind> {
        let skip = |code, cause: String| Kind::Skipped(Error::invalid(code, cause));
        let unreadable = |error: io::Error| Kind::Unreadable(error.into());
        let (mut kind, mut linked) = (child.kind.clone().map_err(Kind::Unreadable)?, None);
        if kind.is_symlink() {
            let real = place.canonicalize();
            let real = real.map_err(|error| {
                skip(codes::BAD_LINK, format!("this link leads nowhere, or in a loop: {error}"))
            })?;
            if place
                .ancestors()
                .skip(1)
                .any(|above| above.canonicalize().is_ok_and(|it| it.starts_with(&real)))
            {
                return Err(skip(
                    codes::LINK_LOOP,
                    "this link is a loop: it leads to a folder above it".to_owned(),
                ));
            } else if self.trees.iter().any(|tree| real.starts_with(tree)) {
                return Err(skip(
                    codes::LINK,
                    "this link leads to something that is migrated under its own name".to_owned(),
                ));
            }
            (kind, linked) = (real.metadata().map_err(unreadable)?.file_type(), Some(real));
        }
        if let Some(destination) = &self.destination
            && (linked.is_some() || destination.file_name() == Some(&child.name))
            && place.canonicalize().is_ok_and(|real| real.starts_with(destination))
        {
            return Err(skip(codes::DESTINATION, "this is the destination, inside the source".to_owned()));
        }
        match kind.is_dir() || kind.is_file() {
            true => Ok((kind.is_dir(), linked)),
            false => Err(skip(codes::SPECIAL_FILE, "this is a pipe, a socket or a device".to_owned())),
        }
    }
}
