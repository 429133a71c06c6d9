//! Stands in for tar and zip in a build without the feature `archives`.

use std::path::{Path, PathBuf};

use super::{Archive, Hidden};
use crate::{
    diagnostics::Result,
    io::{ByteWindow, left_out, store::Store},
};

/// A tar of the 1970s has no magic number, and is not recognised here.
pub(super) fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar")
}

impl Archive {
    pub(crate) fn extract(
        self,
        _content: &mut ByteWindow,
        _folder: &Path,
        _store: &mut Store<'_>,
        _hidden: &mut Vec<Hidden>,
    ) -> Result<PathBuf> {
        Err(left_out(self.name()))
    }

    pub(crate) fn create(self, _folder: &Path, _top: &Path, _out: impl std::io::Write) -> Result<()> {
        Err(left_out(self.name()))
    }
}
