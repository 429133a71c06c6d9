//! Walks a source tree, and lists each folder that is a trace and each other file.

use std::{
    ffi::OsString,
    fs::FileType,
    io,
    path::{Path, PathBuf},
};

use tracebridge_core::{Confidence, Error, Input, Registry, codes};

use super::{
    files::files_below,
    naming::{EXTRA, Namer},
    own_files::is_reserved,
    parallel,
    path::RelativePath,
};

/// How many entries of a folder are looked into ahead of the walk, and how many make one job.
const LOOK_AHEAD: usize = 1024;
const FOLDERS_PER_JOB: usize = 16;

/// One unit of work.
pub struct Item {
    /// Its path below the tree's root.
    pub source: RelativePath,
    /// Where it is now.
    pub place: PathBuf,
    pub kind: Kind,
    /// Where it goes if it is a trace, without the format's extension.
    pub stem: RelativePath,
    /// Where it goes if it is copied.
    pub copy: RelativePath,
    /// Whether its usual name was taken.
    pub gave_way: bool,
}

pub enum Kind {
    File,
    /// A trace, and its files.
    Folder(Vec<RelativePath>),
    Skipped(Error),
    Unreadable(Error),
}

impl Item {
    pub fn files(&self) -> &[RelativePath] {
        match &self.kind {
            Kind::File => std::slice::from_ref(&self.source),
            Kind::Folder(files) => files,
            Kind::Skipped(_) | Kind::Unreadable(_) => &[],
        }
    }

    /// Where one of its files is now.
    pub fn place_of(&self, file: &RelativePath) -> PathBuf {
        RelativePath::default().join(file.after(&self.source)).below(&self.place)
    }
}

/// What a walk found.
#[derive(Default)]
pub struct Found {
    /// In a fixed order.
    pub items: Vec<Item>,
    /// The real paths that links lead to, which are inputs as well.
    pub linked: Vec<PathBuf>,
}

/// The items of the tree at `source`, which may itself be one trace.
pub fn discover(
    registry: &Registry,
    source: &Path,
    mut namer: Namer,
    destination: &Path,
    jobs: usize,
) -> Found {
    let real = source.canonicalize().unwrap_or_default();
    let real_name = real.file_name().map_or(&b"trace"[..], |name| name.as_encoded_bytes());
    let top = RelativePath::default();
    if source.is_dir() {
        let walker = Walker::new(registry, namer, Some(destination), jobs);
        return walker.walk(source, &top, &top, &top.join(real_name));
    }
    let path = top.join(source.file_name().map_or(real_name, |name| name.as_encoded_bytes()));
    let (stem, gave_way) = namer.stem(&path, &top, path.bytes(), false);
    let copy = unreserved(path.clone());
    let item = Item { source: path, place: source.to_owned(), kind: Kind::File, stem, copy, gave_way };
    Found { items: vec![item], linked: Vec::new() }
}

/// `place`, or another if the migration needs that one for itself.
fn unreserved(place: RelativePath) -> RelativePath {
    if is_reserved(&place) { place.with_suffix(".original") } else { place }
}

/// The folder that the paths of the items count from.
pub fn root_of(source: &Path) -> &Path {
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
    found: Found,
}

impl<'a> Walker<'a> {
    pub fn new(registry: &'a Registry, namer: Namer, destination: Option<&Path>, jobs: usize) -> Self {
        let destination = destination.and_then(|path| path.canonicalize().ok());
        Self { registry, jobs, namer, trees: Vec::new(), destination, found: Found::default() }
    }

    /// The items at and below `place`, which is called `source` and mirrored at `mirror`.
    /// If it is itself a trace, that goes to `stem`.
    pub fn walk(
        mut self,
        place: &Path,
        source: &RelativePath,
        mirror: &RelativePath,
        stem: &RelativePath,
    ) -> Found {
        self.trees.extend(place.canonicalize());
        let root = Item {
            source: source.clone(),
            place: place.to_owned(),
            kind: Kind::File,
            stem: stem.clone(),
            copy: mirror.clone(),
            gave_way: false,
        };
        if place.is_dir() {
            self.folder(root, Contents::of(place, self.registry));
        } else {
            self.found.items.push(root);
        }
        self.found
    }

    fn folder(&mut self, mut item: Item, Contents { own_subfolders, children }: Contents) {
        let mut children = match children {
            Ok(children) => children,
            Err(error) => {
                return self.found.items.push(Item { kind: Kind::Unreadable(error.into()), ..item });
            }
        };
        let source = item.source.clone();
        let folder = item.place.clone();
        let mut mirror = item.copy.clone();
        if let Some(own_subfolders) = own_subfolders {
            mirror = item.stem.with_suffix(EXTRA);
            item.kind = Kind::Folder(self.take_trace_files(&item, &mut children, own_subfolders));
            self.found.items.push(item);
        }
        children.iter().for_each(|child| self.namer.reserve(&mirror.join(child.name.as_encoded_bytes())));
        for children in children.chunks(LOOK_AHEAD) {
            for (child, contents) in children.iter().zip(self.look_into(&folder, children)) {
                self.child(child, folder.join(&child.name), contents, &source, &mirror);
            }
        }
    }

    /// Removes from `children` what the reader of `trace` may use, and returns those files.
    fn take_trace_files(
        &mut self,
        trace: &Item,
        children: &mut Vec<Child>,
        own_subfolders: &[&str],
    ) -> Vec<RelativePath> {
        let mut files = Vec::new();
        for child in std::mem::take(children) {
            let name = child.name.as_encoded_bytes();
            let place = trace.place.join(&child.name);
            let path = trace.source.join(name);
            let is_own_folder =
                child.is(FileType::is_dir) && own_subfolders.iter().any(|own| child.name == *own);
            if !name.starts_with(b".") && (child.is(FileType::is_file) || place.is_file()) {
                if child.is(FileType::is_symlink) {
                    self.found.linked.extend(place.canonicalize());
                }
                files.push(path);
            } else if is_own_folder && let Ok(own) = files_below(&place, &path) {
                files.extend(own);
            } else {
                children.push(child);
            }
        }
        files
    }

    /// The contents of each of `children` that is a real folder.
    fn look_into(&self, folder: &Path, children: &[Child]) -> Vec<Option<Contents>> {
        let places: Vec<_> = children
            .iter()
            .map(|child| child.is(FileType::is_dir).then(|| folder.join(&child.name)))
            .collect();
        let jobs = self.jobs.min(places.iter().flatten().count() / FOLDERS_PER_JOB).max(1);
        let registry = self.registry.clone();
        let look = move |place: Option<PathBuf>| Ok(place.map(|place| Contents::of(&place, &registry)));
        parallel::map(places, jobs, FOLDERS_PER_JOB, look).expect("looking never fails")
    }

    fn child(
        &mut self,
        child: &Child,
        place: PathBuf,
        contents: Option<Contents>,
        parent: &RelativePath,
        mirror: &RelativePath,
    ) {
        let name = child.name.as_encoded_bytes();
        let source = parent.join(name);
        let copy = unreserved(mirror.join(name));
        let mut item =
            Item { source, place, kind: Kind::File, stem: RelativePath::default(), copy, gave_way: false };
        let (is_folder, linked_tree) = match self.classify(child, &item.place) {
            Ok(found) => found,
            Err(kind) => return self.found.items.push(Item { kind, ..item }),
        };
        let contents = contents.or_else(|| is_folder.then(|| Contents::of(&item.place, self.registry)));
        if contents.as_ref().is_none_or(|contents| contents.own_subfolders.is_some()) {
            (item.stem, item.gave_way) = self.namer.stem(&item.source, mirror, name, is_folder);
        }
        let depth = self.trees.len();
        self.trees.extend(linked_tree);
        match contents {
            Some(contents) => self.folder(item, contents),
            None => self.found.items.push(item),
        }
        self.trees.truncate(depth);
    }

    /// Whether it is a folder, and where it leads if it is a link; or why it is not to be read.
    fn classify(&mut self, child: &Child, place: &Path) -> Result<(bool, Option<PathBuf>), Kind> {
        let skip = |code, cause: String| Kind::Skipped(Error::invalid(code, cause));
        let unreadable = |error: io::Error| Kind::Unreadable(error.into());
        let mut kind = child.kind.clone().map_err(Kind::Unreadable)?;
        let mut linked = None;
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
            kind = real.metadata().map_err(unreadable)?.file_type();
            self.found.linked.push(real.clone());
            linked = Some(real);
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
