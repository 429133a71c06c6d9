//! Unpacks a zip archive. Its list of members is at its end, so it is first copied to disk.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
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
            let modified = member.last_modified().and_then(date).unwrap_or(UNIX_EPOCH);
            tree.add_file(&name, member.size(), modified, &mut member)?;
        }
    }
    let has_comment = archive.comment() == TOP_COMMENT.as_bytes();
    drop(archive);
    fs::remove_file(copy)?;
    Ok(has_comment)
}

/// A zip archive names no zone, so its dates are taken as UTC.
fn date(stored: zip::DateTime) -> Option<SystemTime> {
    let [month, day, hour, minute, second] =
        [stored.month(), stored.day(), stored.hour(), stored.minute(), stored.second()]
            .map(|part| part as i8);
    let civil = jiff::civil::DateTime::new(stored.year() as i16, month, day, hour, minute, second, 0).ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(civil).ok()?.into())
}
