//! Unpacks and packs tar and zip. This is the feature `archives`.

mod create;
mod sparse;
mod tree;
mod untar;
mod unzip;

use std::{
    fs,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use self::tree::Tree;
pub(super) use self::untar::is_header as is_tar;
use super::{Archive, Hidden};
use crate::{
    diagnostics::Result,
    io::{ByteWindow, store::Store},
};

/// The comment of our own archives. The paths below their top folder are part of the trace, so
/// reading must not step further down.
const TOP_COMMENT: &str = "The top folder is one trace, written by tracebridge.";

impl Archive {
    /// Writes the files below `folder` to `out`, as the members below `top`.
    pub(crate) fn create(self, folder: &Path, top: &Path, mut out: impl Write) -> Result<()> {
        if self == Self::Tar {
            return create::write_tar(folder, top, out);
        }
        // A zip's sizes are filled in afterwards, which a stream does not allow.
        let mut file = tempfile::tempfile_in(folder.parent().unwrap_or(folder))?;
        create::write_zip(folder, top, file.try_clone()?)?;
        file.rewind()?;
        io::copy(&mut file, &mut out)?;
        Ok(())
    }

    /// Unpacks `content` into the new `folder`. Returns the file or folder that the archive stands for.
    pub(crate) fn extract(
        self,
        content: &mut ByteWindow,
        folder: &Path,
        store: &mut Store<'_>,
        hidden: &mut Vec<Hidden>,
    ) -> Result<PathBuf> {
        fs::create_dir(folder)?;
        let mut tree = Tree::new(folder, store);
        let is_ours = match self {
            Self::Tar => untar::untar(content, &mut tree)?,
            Self::Zip => unzip::unzip(content, &mut tree)?,
        };
        tree.finish()?;
        sole_content(folder.to_owned(), if is_ours { 1 } else { usize::MAX }, hidden)
    }
}

/// Steps down through folders that hold one visible thing, so that an archive of a trace reads
/// just as the trace does. What that passes by goes into `hidden`.
fn sole_content(mut path: PathBuf, most_steps: usize, hidden: &mut Vec<Hidden>) -> Result<PathBuf> {
    for _ in 0..most_steps {
        let Ok(entries) = path.read_dir() else { break };
        let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
        names.sort();
        let (dotted, visible): (Vec<_>, _) =
            names.into_iter().partition(|name| name.as_encoded_bytes().starts_with(b"."));
        let [only] = &visible[..] else { break };
        hidden.extend(dotted.into_iter().map(|name| Hidden { path: path.join(&name), name: name.into() }));
        path.push(only);
    }
    Ok(path)
}

/// The path that a tar archive spells as `bytes`.
fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}
