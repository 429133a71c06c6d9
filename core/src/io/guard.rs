//! Decides whether an output may be written where the user asked.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Component, Path, PathBuf},
    sync::OnceLock,
};

use super::{Input, staged::parent_of};
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Confidence, Registry},
};

/// The files and folders that a conversion reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// As the user gave them; `-` is standard input.
    named: Vec<PathBuf>,
    /// The further files that reading those uses.
    files: Vec<PathBuf>,
    /// The real paths of those that are followed, and in which an output would thus be read again.
    followed: Vec<PathBuf>,
    /// Worked out only when an output exists, since it costs system calls for every file.
    resolved: OnceLock<Resolved>,
}

#[derive(Clone, Debug)]
struct Resolved {
    real_paths: BTreeSet<PathBuf>,
    identities: HashSet<Identity>,
}

/// The same for all names of one file.
type Identity = (u64, u64);

impl Inputs {
    pub(crate) fn add_named(&mut self, path: &Path) {
        self.named.push(path.to_owned());
    }

    pub(crate) fn add_followed(&mut self, path: &Path) {
        self.followed.extend(path.canonicalize());
    }

    pub(crate) fn add_files(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.files.extend(files);
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.named.extend(other.named);
        self.files.extend(other.files);
        self.followed.extend(other.followed);
    }

    /// Whether an input is at the real path `place` or below it, or is another name of that file.
    fn would_lose(&self, place: &Path) -> bool {
        let resolved = self.resolved.get_or_init(|| {
            let named =
                self.named.iter().map(|path| if path == "-" { Path::new("/dev/stdin") } else { path });
            let paths = named.chain(self.files.iter().map(PathBuf::as_path));
            let real_paths: BTreeSet<_> = paths.filter_map(|path| path.canonicalize().ok()).collect();
            Resolved { identities: real_paths.iter().filter_map(|path| identity(path)).collect(), real_paths }
        });
        resolved.real_paths.range(place.to_owned()..).next().is_some_and(|input| input.starts_with(place))
            || identity(place).is_some_and(|it| resolved.identities.contains(&it))
    }

    /// Whether the real path `folder` is a named input, lies in one, or is reached from one by a link.
    fn includes_folder(&self, folder: &Path) -> bool {
        let parents = self.files.iter().filter_map(|file| file.parent());
        let linked: HashSet<_> =
            parents.filter(|parent| self.named.iter().any(|named| parent.starts_with(named))).collect();
        self.named.iter().filter_map(|named| named.canonicalize().ok()).any(|real| folder.starts_with(real))
            || linked.into_iter().any(|parent| parent.canonicalize().is_ok_and(|real| real == folder))
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|facts| (facts.dev(), facts.ino()))
}

/// Elsewhere real paths have to do.
#[cfg(not(unix))]
fn identity(_: &Path) -> Option<Identity> {
    None
}

/// Where an output at `path` really goes, once the missing folders above it are made. A link in its
/// very place is not followed, because a rename replaces the link.
pub(crate) fn real_place(path: &Path) -> PathBuf {
    let mut place = Path::new(".").canonicalize().unwrap_or_default();
    for part in path.components() {
        place = place.canonicalize().unwrap_or(place);
        match part {
            Component::ParentDir => _ = place.pop(),
            Component::CurDir => {}
            part => place.push(part),
        }
    }
    place
}

/// Fails if two of `outputs` are at one place, or one lies inside another.
pub(crate) fn check_apart<'a>(outputs: impl Iterator<Item = &'a Path>) -> Result<()> {
    let mut places: Vec<_> = outputs.map(|path| (real_place(path), path)).collect();
    places.sort();
    let Some([(outer_place, outer), (inner_place, inner)]) =
        places.array_windows().find(|[outer, inner]| inner.0.starts_with(&outer.0))
    else {
        return Ok(());
    };
    let relation = if outer_place == inner_place { "is the same as" } else { "lies inside" };
    let cause = format!("the output `{}` {relation} the output `{}`", inner.display(), outer.display());
    Err(Error::usage(cause).remedy("give each a place of its own"))
}

/// Fails if writing `target` would harm an input, or replace something that should stay.
pub(crate) fn check_replaceable(
    target: &Path,
    force: bool,
    inputs: &Inputs,
    registry: &Registry,
) -> Result<()> {
    let refuse =
        |code, cause: &str, remedy: &str| Err(Error::invalid(code, cause).in_file(target).remedy(remedy));
    let place = real_place(target);
    let is_in_an_input_trace = |path: &Path| {
        let folder = parent_of(path);
        inputs.includes_folder(folder) && confidence(folder, registry) == Confidence::Certain
    };
    let real_start =
        || std::path::absolute(&place).ok()?.ancestors().find_map(|path| path.canonicalize().ok());
    if inputs.followed.iter().any(|folder| real_start().is_some_and(|start| start.starts_with(folder))) {
        return refuse(
            codes::OUTPUT_IS_INPUT,
            "the output would lie in what is followed",
            "write it elsewhere",
        );
    }
    if place.symlink_metadata().is_err() {
        if is_in_an_input_trace(&place) {
            return refuse(
                codes::OUTPUT_IS_INPUT,
                "the output would lie inside the input trace",
                "write it elsewhere",
            );
        }
        return Ok(());
    }
    if let Ok(real) = place.canonicalize()
        && (inputs.would_lose(&real)
            || is_in_an_input_trace(&real)
            || (real.is_dir() && inputs.includes_folder(&real)))
    {
        return refuse(codes::OUTPUT_IS_INPUT, "the output would replace an input", "choose another name");
    }
    if !force {
        return refuse(codes::OUTPUT_EXISTS, "the output exists already", "pass --force to replace it");
    }
    if place.is_dir()
        && let Some(file) = registry.foreign_file(&place)?
    {
        let file = target.join(file.strip_prefix(&place).unwrap_or(&file));
        let cause = format!(
            "this folder holds more than a trace, so --force does not replace it: `{}` would be lost",
            file.display()
        );
        return refuse(codes::OUTPUT_EXISTS, &cause, "move that away, or choose another name");
    }
    Ok(())
}

fn confidence(folder: &Path, registry: &Registry) -> Confidence {
    let recognised = registry.recognise(&Input::new(folder)).ok().flatten();
    recognised.map_or(Confidence::No, |(_, confidence)| confidence)
}
