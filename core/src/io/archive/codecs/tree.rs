//! The folder that an archive is unpacked into.
//!
//! No link is ever made in it, so no member can be written through one. Links are noted, and once
//! all members are there, each that leads to a file becomes a copy of that file.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufReader, Read},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use crate::{
    diagnostics::{Error, Result, codes},
    io::store::Store,
};

/// The links that one path may pass through, as on Linux.
const MOST_LINKS: usize = 40;

pub(super) struct Tree<'a, 'b> {
    pub(super) store: &'a mut Store<'b>,
    root: &'a Path,
    /// Where each link leads, from the folder that it lies in.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl<'a, 'b> Tree<'a, 'b> {
    pub(super) fn new(root: &'a Path, store: &'a mut Store<'b>) -> Self {
        Self { store, root, links: BTreeMap::new() }
    }

    pub(super) fn root(&self) -> &Path {
        self.root
    }

    /// Adds a file that claims to have `size` bytes. Returns false if salvage kept only its start.
    pub(super) fn add_file(
        &mut self,
        name: &Path,
        size: u64,
        modified: SystemTime,
        content: &mut dyn Read,
    ) -> Result<bool> {
        let Some(path) = path_of_member(name)? else { return Ok(true) };
        let place = self.make_room(&path)?;
        let earlier = self.root.with_extension("earlier");
        let is_repeat = place.is_file() && fs::rename(&place, &earlier).is_ok();
        self.remove_earlier(&path);
        self.store.check_room(size)?;
        let is_whole = self.store.copy(content, &place)?;
        set_date(&place, modified);
        // `tar --update` adds a file again when it has grown, which loses nothing.
        if is_repeat && !begins_with(&place, &earlier)? {
            self.warn_of_repeat(&path);
        }
        Ok(is_whole)
    }

    pub(super) fn add_symbolic_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        if let Some(path) = self.claim(name)? {
            self.links.insert(path, target.to_owned());
        }
        Ok(())
    }

    /// `original` counts from the top of the archive.
    pub(super) fn add_hard_link(&mut self, name: &Path, original: &Path) -> Result<()> {
        let Some(original) = tidy(original) else {
            self.leave_out(name);
            return Ok(());
        };
        // A file that is named twice on tar's command line becomes a link to itself.
        if Some(&original) == tidy(name).as_ref() {
            return Ok(());
        }
        let Some(path) = self.claim(name)? else { return Ok(()) };
        if self.root.join(&original).is_file() {
            return self.copy(&original, &path);
        }
        let to_top: PathBuf = path.components().skip(1).map(|_| Component::ParentDir).collect();
        self.links.insert(path, to_top.join(original));
        Ok(())
    }

    /// Turns the links into files.
    pub(super) fn finish(mut self) -> Result<()> {
        let resolved: Vec<_> = self.links.keys().map(|link| (link.clone(), self.resolve(link))).collect();
        for (link, target) in resolved {
            match target {
                // What the folder holds is read under its own name.
                Some(folder) if self.root.join(&folder).is_dir() => {}
                Some(file) if self.root.join(&file).is_file() && !self.root.join(&link).exists() => {
                    self.copy(&file, &link)?;
                }
                _ => self.leave_out(&link),
            }
        }
        Ok(())
    }

    pub(super) fn warn(&self, warning: Error) {
        self.store.context.report.warn(warning.in_file(self.store.name));
    }

    /// The path for the new link `name`.
    fn claim(&mut self, name: &Path) -> Result<Option<PathBuf>> {
        Ok(path_of_member(name)?.inspect(|path| self.remove_earlier(path)))
    }

    fn remove_earlier(&mut self, path: &Path) {
        if self.links.remove(path).is_some() || self.root.join(path).is_file() {
            self.warn_of_repeat(path);
            _ = fs::remove_file(self.root.join(path));
        }
    }

    fn warn_of_repeat(&self, path: &Path) {
        let cause =
            format!("the archive has several members `{}`, and only the last is read", path.display());
        let remedy = "unpack the others with `tar --occurrence=N`";
        self.warn(Error::invalid(codes::REPEATED_MEMBER, cause).remedy(remedy));
    }

    fn make_room(&self, path: &Path) -> Result<PathBuf> {
        let place = self.root.join(path);
        fs::create_dir_all(place.parent().unwrap_or(self.root))?;
        Ok(place)
    }

    fn copy(&mut self, original: &Path, path: &Path) -> Result<()> {
        let modified = self.root.join(original).metadata()?.modified()?;
        self.store.copy(&mut File::open(self.root.join(original))?, &self.make_room(path)?).map(drop)?;
        set_date(&self.root.join(path), modified);
        Ok(())
    }

    /// Where `path` leads. None if out of the archive, or round in a circle.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut ahead: Vec<_> = path.components().rev().collect();
        let mut resolved = PathBuf::new();
        let mut links_left = MOST_LINKS;
        while let Some(part) = ahead.pop() {
            match part {
                Component::Normal(name) => resolved.push(name),
                Component::CurDir => {}
                Component::ParentDir if resolved.pop() => {}
                _ => return None,
            }
            if let Some(target) = self.links.get(&resolved) {
                links_left = links_left.checked_sub(1)?;
                resolved.pop();
                ahead.extend(target.components().rev());
            }
        }
        Some(resolved)
    }

    fn leave_out(&self, link: &Path) {
        let cause = format!("the link `{}` leads to nothing in the archive, and is left out", link.display());
        self.warn(Error::invalid(codes::STRAY_FILE, cause));
    }
}

/// `name` as a path below the top, unless it climbs. A leading root is dropped, as tar does.
fn tidy(name: &Path) -> Option<PathBuf> {
    name.components().try_fold(PathBuf::new(), |path, part| match part {
        Component::Normal(part) => Some(path.join(part)),
        Component::ParentDir => None,
        Component::RootDir | Component::Prefix(_) | Component::CurDir => Some(path),
    })
}

/// The path of the new member `name`, unless it is a desktop's own bookkeeping.
fn path_of_member(name: &Path) -> Result<Option<PathBuf>> {
    let path = tidy(name).filter(|path| !path.as_os_str().is_empty()).ok_or_else(|| {
        Error::invalid(
            codes::BAD_ARCHIVE,
            format!("the member `{}` leads out of the archive", name.display()),
        )
        .remedy("pack the trace again with relative names")
    })?;
    let is_dot_file = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if path.starts_with("__MACOSX") && is_dot_file {
        return Ok(None);
    }
    Ok(Some(path))
}

/// Whether the file `whole` starts with all the bytes of the file `start`.
fn begins_with(whole: &Path, start: &Path) -> Result<bool> {
    let mut whole = BufReader::new(File::open(whole)?).bytes();
    for byte in BufReader::new(File::open(start)?).bytes() {
        if whole.next().transpose()? != Some(byte?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A date that the file system cannot hold costs only the date.
fn set_date(file: &Path, modified: SystemTime) {
    _ = File::options().write(true).open(file).and_then(|file| file.set_modified(modified));
}
