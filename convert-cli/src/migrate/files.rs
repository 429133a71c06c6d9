//! The size, time and hash of a file.

use std::{
    fs::{File, Metadata},
    io,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use blake2::{Blake2b, Blake2b512, Digest, digest::consts::U16};
use serde::{Deserialize, Serialize};
use tracebridge_core::{Error, Result};

use super::path::RelativePath;

/// Says that one particular file, in one state, had a certain hash. It spares hashing the file again.
pub type Stamp = [u8; 16];

/// A source or output file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileRecord {
    /// Below the source, or below the destination.
    pub path: RelativePath,
    /// Its size.
    pub bytes: u64,
    /// BLAKE2b-512 in hex, as `b2sum` prints it.
    pub blake2b: String,
    /// For a source: when it was last modified, in nanoseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<u64>,
    /// For a source that this run has looked at.
    #[serde(skip)]
    pub(super) stamp: Option<Stamp>,
}

impl FileRecord {
    /// Reads the file at `place`, which the manifest calls `path`.
    pub(super) fn read(place: &Path, path: RelativePath) -> Result<Self> {
        let mut hasher = Blake2b512::new();
        let copied = File::open(place).and_then(|mut file| io::copy(&mut file, &mut hasher));
        let bytes = copied.map_err(|error| Error::from(error).in_file(place))?;
        Ok(Self { path, bytes, blake2b: hex::encode(hasher.finalize()), modified: None, stamp: None })
    }

    /// Reads each file at or below `place`, which the manifest calls `path`.
    pub(super) fn read_all(place: &Path, path: &RelativePath) -> Result<Vec<Self>> {
        let files = files_below(place, &RelativePath::default())?;
        files.iter().map(|file| Self::read(&file.below(place), path.join(file.bytes()))).collect()
    }

    pub(super) fn read_source(root: &Path, path: &RelativePath) -> Result<Self> {
        let place = path.below(root);
        let facts = place.metadata().map_err(|error| Error::from(error).in_file(&place))?;
        let record = Self::read(&place, path.clone())?;
        Ok(Self { modified: modified(&facts), stamp: Some(stamp(&facts, &record.blake2b)), ..record })
    }

    /// Whether the file below `root` still has this content.
    pub(super) fn is_intact(&self, root: &Path) -> Result<bool> {
        let place = self.path.below(root);
        let facts = place.metadata().map_err(|error| Error::from(error).in_file(&place))?;
        // Reading a pipe that has taken its place would never end.
        if !facts.is_file() || facts.len() != self.bytes {
            return Ok(false);
        }
        Ok(Self::read(&place, self.path.clone())?.blake2b == self.blake2b)
    }
}

pub fn stamp(facts: &Metadata, blake2b: &str) -> Stamp {
    let mut hasher = Blake2b::<U16>::new_with_prefix(blake2b);
    #[cfg(unix)]
    hasher.update(std::os::unix::fs::MetadataExt::ino(facts).to_le_bytes());
    let since_1970 = changed(facts).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    hasher.update(since_1970.unwrap_or_default().as_nanos().to_le_bytes());
    hasher.finalize().into()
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
pub fn files_below(place: &Path, path: &RelativePath) -> Result<Vec<RelativePath>> {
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
