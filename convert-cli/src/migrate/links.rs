//! Keeps a migration from writing into its source through a link.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use tracebridge_core::{Error, Result, codes};

use super::path::RelativePath;

pub struct SourceGuard {
    /// The real paths of the source, and of all that its links lead to.
    trees: HashSet<PathBuf>,
    real_destination: PathBuf,
}

impl SourceGuard {
    pub fn new(trees: impl IntoIterator<Item = PathBuf>, destination: &Path) -> Self {
        Self { trees: trees.into_iter().collect(), real_destination: real_path(destination) }
    }

    /// Fails if `place` in the destination is really in the source.
    pub fn check(&self, place: &RelativePath) -> Result<()> {
        let path = place.below(&self.real_destination);
        // The last part is not followed: a rename replaces a link, not what it leads to.
        let real = real_path(path.parent().unwrap_or(&path)).join(path.file_name().unwrap_or_default());
        // The destination may lie inside the source, and is then no part of it.
        let mut above = real.ancestors().take_while(|&above| above != self.real_destination);
        if above.any(|above| self.trees.contains(above)) {
            let cause = format!("through a link, `{place}` in the destination is part of the source");
            return Err(Error::invalid(codes::OUTPUT_IS_INPUT, cause).remedy("remove the link"));
        }
        Ok(())
    }
}

/// `path` with its links resolved, as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
