//! Archives: tar and zip.

pub(crate) mod create;
mod sparse;
mod tree;
mod untar;
mod unzip;

use std::{
    fs,
    path::{Path, PathBuf},
};

use self::tree::Tree;
use super::{ByteWindow, store::Store};
use crate::diagnostics::Result;

/// The comment of our own archives. The paths below their top folder are part of the trace, so
/// reading must not step further down.
const TOP_COMMENT: &str = "The top folder is one trace, written by tracebridge.";

/// A kind of file that holds a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archive {
    Tar,
    Zip,
}

/// A dot file or dot folder that lies beside the content of an archive, and is no part of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hidden {
    /// Its own name.
    pub name: PathBuf,
    /// Where it was unpacked to.
    pub path: PathBuf,
}

impl Archive {
    /// Recognises an archive by its first bytes. A tar needs up to 512 of them.
    pub(crate) fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => untar::is_header(start).then_some(Self::Tar),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tar => "tar",
            Self::Zip => "zip",
        }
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
