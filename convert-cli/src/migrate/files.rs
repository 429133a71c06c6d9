//! Relative paths as the manifest spells them, and the size, time and hash of a file.

use std::{
    fs::{File, Metadata},
    io,
    path::{Component, Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use blake2::{Blake2b512, Digest};
use serde::{Deserialize, Serialize};
use tracebridge::{Error, Result, model::Bytes};

use crate::terminal::printable;

/// A path that stays below the folder it is joined to, with `/` between its parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Bytes")]
pub struct Relative(Bytes);

impl TryFrom<Bytes> for Relative {
    type Error = String;

    fn try_from(bytes: Bytes) -> Result<Self, String> {
        let path = Self(bytes);
        let stays_below =
            path.below(Path::new("")).components().all(|part| matches!(part, Component::Normal(_)));
        if stays_below { Ok(path) } else { Err(format!("the path `{path}` leads out of its folder")) }
    }
}

impl Relative {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        let separator: &[u8] = if self.is_empty() || name.is_empty() { b"" } else { b"/" };
        Self(Bytes([self.bytes(), separator, name].concat()))
    }

    /// The same path with `suffix` after its last part.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self(Bytes([self.bytes(), suffix.as_bytes()].concat()))
    }

    /// This path joined with what `path` has after `root`, if it lies there.
    pub fn join_below(&self, path: &Path, root: &Path) -> Option<Self> {
        Some(
            path.strip_prefix(root)
                .ok()?
                .iter()
                .fold(self.clone(), |path, part| path.join(part.as_encoded_bytes())),
        )
    }

    pub fn below(&self, root: &Path) -> PathBuf {
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.bytes());
        #[cfg(not(unix))]
        let path = &*String::from_utf8_lossy(self.bytes());
        if self.is_empty() { root.to_owned() } else { root.join(path) }
    }
}

impl std::fmt::Display for Relative {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&if self.is_empty() {
            ".".to_owned()
        } else {
            printable(&String::from_utf8_lossy(self.bytes()))
        })
    }
}

/// A source or output file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    pub path: Relative,
    pub bytes: u64,
    /// BLAKE2b-512 in hex, as `b2sum` prints it.
    pub blake2b: String,
    /// For a source: when it was last modified, in nanoseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<u64>,
}

impl FileFacts {
    /// Reads the file at `place`, which the manifest calls `path`.
    pub fn read(place: &Path, path: Relative) -> Result<Self> {
        let mut hasher = Blake2b512::new();
        let copied = File::open(place).and_then(|mut file| io::copy(&mut file, &mut hasher));
        let bytes = copied.map_err(|error| Error::from(error).in_file(place))?;
        Ok(Self { path, bytes, blake2b: hex::encode(hasher.finalize()), modified: None })
    }

    pub fn read_source(root: &Path, path: &Relative) -> Result<Self> {
        let place = path.below(root);
        let modified = place.metadata().ok().as_ref().and_then(modified);
        Ok(Self { modified, ..Self::read(&place, path.clone())? })
    }

    /// Whether the file below `root` still has this content.
    pub fn is_intact(&self, root: &Path) -> Result<bool> {
        Ok(Self::read(&self.path.below(root), self.path.clone())?.blake2b == self.blake2b)
    }
}

pub fn modified(facts: &Metadata) -> Option<u64> {
    facts.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

/// When anything about the file last changed. On Unix no program can set this back.
pub fn changed(facts: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        UNIX_EPOCH
            .checked_add(std::time::Duration::new(facts.ctime().try_into().ok()?, facts.ctime_nsec() as u32))
    }
    #[cfg(not(unix))]
    facts.modified().ok()
}

/// Everything but folders at or below `place`, which is called `path`, sorted. Links are not followed.
pub fn files_below(place: &Path, path: &Relative) -> Result<Vec<Relative>> {
    if !place.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
        return Ok(vec![path.clone()]);
    }
    let mut files = Vec::new();
    for entry in place.read_dir().map_err(|error| Error::from(error).in_file(place))? {
        let entry = entry?;
        files.extend(files_below(&entry.path(), &path.join(entry.file_name().as_encoded_bytes()))?);
    }
    files.sort();
    Ok(files)
}
