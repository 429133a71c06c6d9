//! Unpacks the members of an archive.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use crate::{
    diagnostics::{Error, Result, codes},
    io::store::Store,
};

pub(super) struct Extractor<'a, 'b> {
    pub(super) store: &'a mut Store<'b>,
}

impl Extractor<'_, '_> {
    pub(super) fn untar(&mut self, stream: impl Read, folder: &Path) -> Result<()> {
        let mut archive = tar::Archive::new(stream);
        for member in archive.entries()? {
            let mut member = match member {
                Ok(member) => member,
                Err(error) => return self.store.damage(error),
            };
            let (name, kind) = (member.path()?.into_owned(), member.header().entry_type());
            if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
                let Some(place) = self.place(folder, &name)? else { continue };
                if !self.store.copy(&mut member, &place)? {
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
            .map_or_else(|it| self.store.damage(it), |_| Ok(()))
    }

    pub(super) fn unzip(&mut self, mut stream: impl Read, folder: &Path) -> Result<()> {
        let copy = folder.with_extension("zip");
        self.store.copy(&mut stream, &copy)?;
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
                self.store.copy(&mut member, &place)?;
            }
        }
        Ok(fs::remove_file(copy)?)
    }

    /// No link is ever made, so no later member can be written through one.
    fn copy_link(&mut self, folder: &Path, name: &Path, original: &Path) -> Result<()> {
        let original = below(folder, original).filter(|path| original.is_relative() && path.is_file());
        match (original, self.place(folder, name)?) {
            (Some(original), Some(place)) if original != place => {
                _ = self.store.copy(&mut File::open(original)?, &place)?
            }
            _ => self.skip_link(name),
        }
        Ok(())
    }

    fn skip_link(&self, name: &Path) {
        let cause = format!("the link `{}` in the archive is left out", name.display());
        self.store.context.report.warn(Error::invalid(codes::STRAY_FILE, cause).in_file(self.store.name));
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
}

/// `name` inside `folder`, unless it climbs out. A leading root is dropped, as tar does.
fn below(folder: &Path, name: &Path) -> Option<PathBuf> {
    name.components().try_fold(folder.to_owned(), |path, part| match part {
        Component::Normal(part) => Some(path.join(part)),
        Component::ParentDir => None,
        Component::RootDir | Component::Prefix(_) | Component::CurDir => Some(path),
    })
}
