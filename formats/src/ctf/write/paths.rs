//! Turns the names in hints, which users can edit, into paths that stay inside the output.

use std::path::{Component, PathBuf};

use tracebridge_core::{Error, Result, codes};

/// The name of a trace's metadata file.
pub(super) const METADATA: &str = "metadata";

/// The folder that `path` names, with `/` between its parts.
pub(super) fn folder(path: &[u8]) -> Result<PathBuf> {
    if path.is_empty() { Ok(PathBuf::new()) } else { path.split(|&byte| byte == b'/').map(part).collect() }
}

/// The name of a file that a reader will take for a stream.
pub(super) fn file_name(name: &[u8]) -> Result<PathBuf> {
    if name.starts_with(b".") || name == METADATA.as_bytes() { Err(refused(name)) } else { part(name) }
}

fn part(name: &[u8]) -> Result<PathBuf> {
    let path = from_bytes(name);
    let is_plain =
        matches!(path.components().next(), Some(Component::Normal(first)) if first == path.as_os_str());
    if is_plain && !name.contains(&0) { Ok(path) } else { Err(refused(name)) }
}

#[cfg(unix)]
fn from_bytes(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
fn from_bytes(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).into_owned().into()
}

fn refused(name: &[u8]) -> Error {
    Error::invalid(codes::BAD_HINT, format!("`{}` cannot be part of a path in a trace", name.escape_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_output() {
        assert_eq!(folder(b"ust/uid/0"), Ok(["ust", "uid", "0"].iter().collect()));
        assert_eq!(folder(b""), Ok(PathBuf::new()));
        for path in ["/etc", "..", "a/../..", "a//b", "./a", "a\0"] {
            assert!(folder(path.as_bytes()).is_err(), "{path}");
        }
        assert_eq!(file_name(b"ch_0"), Ok("ch_0".into()));
        for name in ["", "a/b", "a/", "..", ".hidden", "metadata"] {
            assert!(file_name(name.as_bytes()).is_err(), "{name}");
        }
    }
}
