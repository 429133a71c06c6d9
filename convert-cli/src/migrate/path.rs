//! Paths as the manifest spells them.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tracebridge_core::{model::Bytes, printable};

/// A path that stays below the folder it is joined to, with `/` between its parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Bytes")]
pub struct RelativePath(Bytes);

impl TryFrom<Bytes> for RelativePath {
    type Error = String;

    fn try_from(bytes: Bytes) -> Result<Self, String> {
        let path = Self(bytes);
        let stays_below =
            path.below(Path::new("")).components().all(|part| matches!(part, Component::Normal(_)));
        if stays_below { Ok(path) } else { Err(format!("the path `{path}` leads out of its folder")) }
    }
}

impl RelativePath {
    /// The path's bytes, which need not be UTF-8.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path joined to `root`.
    pub fn below(&self, root: &Path) -> PathBuf {
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.bytes());
        #[cfg(not(unix))]
        let path = &*String::from_utf8_lossy(self.bytes());
        if self.is_empty() { root.to_owned() } else { root.join(path) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether anything is there below `root`, be it only a link that leads nowhere.
    pub(super) fn is_present(&self, root: &Path) -> bool {
        self.below(root).symlink_metadata().is_ok()
    }

    pub(super) fn join(&self, name: &[u8]) -> Self {
        let separator: &[u8] = if self.is_empty() || name.is_empty() { b"" } else { b"/" };
        Self(Bytes([self.bytes(), separator, name].concat()))
    }

    /// This path joined with what `path` has after `root`, if it lies there.
    pub(super) fn join_below(&self, path: &Path, root: &Path) -> Option<Self> {
        let names = path.strip_prefix(root).ok()?.iter();
        Some(names.fold(self.clone(), |path, name| path.join(name.as_encoded_bytes())))
    }

    /// The same path with `suffix` after its last part.
    pub(super) fn with_suffix(&self, suffix: &str) -> Self {
        Self(Bytes([self.bytes(), suffix.as_bytes()].concat()))
    }

    /// The same path with a number before its extension: `run~2.cdt` for `run.cdt`.
    pub(super) fn numbered(&self, number: u64) -> Self {
        let name = self.name();
        let last_dot = |name: &[u8]| name.iter().rposition(|&byte| byte == b'.').filter(|&dot| dot > 0);
        let dot = name.strip_suffix(b".zst").and_then(last_dot).or_else(|| last_dot(name));
        let extension_length = dot.map_or(0, |dot| name.len() - dot);
        let (stem, extension) = self.bytes().split_at(self.bytes().len() - extension_length);
        Self(Bytes([stem, format!("~{number}").as_bytes(), extension].concat()))
    }

    /// The same path without its last extension, if that is one of `extensions`.
    pub(super) fn without_extension(&self, extensions: &[&str]) -> Option<Self> {
        let (stem, extension) = self.name().split_at(self.name().iter().rposition(|&byte| byte == b'.')?);
        let is_known = extensions.iter().any(|known| extension[1..].eq_ignore_ascii_case(known.as_bytes()));
        let is_a_name = stem.iter().any(|&byte| byte != b'.');
        (is_known && is_a_name)
            .then(|| Self(Bytes(self.bytes()[..self.bytes().len() - extension.len()].to_vec())))
    }

    pub(super) fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.bytes().split(|&byte| byte == b'/')
    }

    /// The last part.
    pub(super) fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    /// The folders above it, outermost first.
    pub(super) fn folders(&self) -> Vec<Self> {
        let slashes = self.bytes().iter().enumerate().filter(|&(_, &byte)| byte == b'/');
        slashes.map(|(at, _)| Self(Bytes(self.bytes()[..at].to_vec()))).collect()
    }

    /// What follows `outer`, which is this path or a folder above it.
    pub(super) fn after(&self, outer: &Self) -> &[u8] {
        let rest = self.bytes().strip_prefix(outer.bytes()).unwrap_or(self.bytes());
        rest.strip_prefix(b"/").unwrap_or(rest)
    }

    /// In lower case, as file systems that ignore case compare it.
    pub(super) fn folded(&self) -> Vec<u8> {
        match str::from_utf8(self.bytes()) {
            Ok(text) => text.to_lowercase().into_bytes(),
            Err(_) => self.bytes().to_ascii_lowercase(),
        }
    }
}

impl fmt::Display for RelativePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return out.write_str(".");
        }
        out.write_str(&printable(&String::from_utf8_lossy(self.bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::RelativePath;

    #[test]
    fn a_number_goes_before_the_extension() {
        for (path, wanted) in [("run.cdt", "run~2.cdt"), ("v1.0/run", "v1.0/run~2"), ("a/.env", "a/.env~2")] {
            assert_eq!(RelativePath::default().join(path.as_bytes()).numbered(2).to_string(), wanted);
        }
    }
}
