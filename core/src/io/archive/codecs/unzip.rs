//! Unpacks a zip archive. Its list of members is at its end, so it is first copied to disk.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::{TOP_COMMENT, tree::Tree};
use crate::diagnostics::{Error, Result, codes};

/// Longer than any path.
const LONGEST_LINK: u64 = 1 << 16;

/// Returns whether the archive has [`TOP_COMMENT`].
pub(super) fn unzip(content: &mut dyn Read, tree: &mut Tree<'_, '_>) -> Result<bool> {
    let copy = tree.root().with_extension("zip");
    tree.store.copy(content, &copy)?;
    let unreadable =
        |error| Error::invalid(codes::BAD_ARCHIVE, format!("the zip archive cannot be read: {error}"));
    let mut archive = zip::ZipArchive::new(File::open(&copy)?).map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(unreadable)?;
        let name = PathBuf::from(member.name().replace('\\', "/"));
        if member.is_symlink() {
            let mut target = String::new();
            member.take(LONGEST_LINK).read_to_string(&mut target)?;
            tree.add_symbolic_link(&name, Path::new(&target))?;
        } else if member.is_file() {
            tree.add_file(&name, member.size(), &mut member)?;
        }
    }
    let has_comment = archive.comment() == TOP_COMMENT.as_bytes();
    drop(archive);
    fs::remove_file(copy)?;
    Ok(has_comment)
}
