//! Archives: tar and zip.

#[cfg(not(feature = "archives"))]
mod absent;
#[cfg(feature = "archives")]
mod codecs;

use std::path::PathBuf;

#[cfg(not(feature = "archives"))]
use self::absent::is_tar;
#[cfg(feature = "archives")]
use self::codecs::is_tar;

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
            _ => is_tar(start).then_some(Self::Tar),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tar => "tar",
            Self::Zip => "zip",
        }
    }
}
