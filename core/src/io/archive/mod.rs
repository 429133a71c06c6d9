//! Archives: tar and zip.

mod extract;

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use super::store::Store;
use crate::diagnostics::Result;

/// A kind of file that holds a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archive {
    Tar,
    Zip,
}

impl Archive {
    /// Recognises an archive by its first bytes. A tar needs 262 of them.
    pub(crate) fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => (start.get(257..262) == Some(b"ustar")).then_some(Self::Tar),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tar => "tar",
            Self::Zip => "zip",
        }
    }

    /// Unpacks `stream` into the new `folder`. Returns the file or folder that the archive stands for.
    pub(crate) fn extract(
        self,
        stream: &mut dyn Read,
        folder: &Path,
        store: &mut Store<'_>,
    ) -> Result<PathBuf> {
        fs::create_dir(folder)?;
        let mut extractor = extract::Extractor { store };
        match self {
            Self::Tar => extractor.untar(stream, folder)?,
            Self::Zip => extractor.unzip(stream, folder)?,
        }
        Ok(sole_content(folder.to_owned()))
    }
}

/// Steps down through folders that hold one visible thing, so that an archive of a trace reads
/// just as the trace does.
fn sole_content(mut path: PathBuf) -> PathBuf {
    while let Ok(entries) = path.read_dir() {
        let mut visible =
            entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        match (visible.next(), visible.next()) {
            (Some(only), None) => path = only.path(),
            _ => break,
        }
    }
    path
}
