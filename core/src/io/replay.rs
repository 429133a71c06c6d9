//! How a window gets back to the start of its input after a long look ahead.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::PathBuf,
};

use super::window::Supply;
use crate::{
    diagnostics::{Error, Result},
    format::{Limit, Limits, ReadContext},
};

pub(super) enum Replay {
    /// The input can be opened again.
    Reopen(Box<dyn FnOnce() -> Result<Supply> + Send>),
    /// The input comes only once, so what was passed over has to be kept.
    Spill(Spill),
}

/// Bytes of a pipe in a temporary file, which is made when the first of them come.
pub(super) struct Spill {
    file: Option<File>,
    bytes: u64,
    temp_dir: PathBuf,
    limits: Limits,
}

impl Spill {
    pub(super) fn new(context: &ReadContext) -> Self {
        Self { file: None, bytes: 0, temp_dir: context.temp_dir.clone(), limits: context.limits }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        self.limits.check(Limit::UnpackedSize, self.bytes, "the unpacked size")?;
        let blame = |error| Error::from(super::blame_temp_dir(error, &self.temp_dir));
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.temp_dir).map_err(blame)?),
        };
        file.write_all(bytes).map_err(blame)
    }

    /// Gives all that was appended, if anything was, and starts anew.
    pub(super) fn take(&mut self) -> Result<Option<File>> {
        let Some(mut file) = self.file.take() else { return Ok(None) };
        file.rewind()?;
        Ok(Some(file))
    }
}

impl Replay {
    /// Notes bytes that the window is about to drop.
    pub(super) fn keep(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Reopen(_) => Ok(()),
            Self::Spill(spill) => spill.append(bytes),
        }
    }

    /// The whole input once more: what was kept, what the window still holds, and the `rest`.
    pub(super) fn restart(self, held: &[u8], rest: Supply) -> Result<Supply> {
        let mut spill = match self {
            Self::Reopen(reopen) => return reopen(),
            Self::Spill(spill) => spill,
        };
        spill.append(held)?;
        Ok(match (spill.take()?, rest) {
            (Some(start), Supply::Ready(rest)) => Supply::Ready(Box::new(start.chain(rest))),
            (Some(start), Supply::Live(rest)) => Supply::Live(rest.after(start)),
            (None, rest) => rest,
        })
    }
}
