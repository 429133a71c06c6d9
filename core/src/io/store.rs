//! Puts unpacked bytes on disk, within the limit on their size.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
};

use super::window::read_uninterrupted;
use crate::{
    diagnostics::{Error, ErrorKind, Result, codes},
    format::{Limit, ReadContext},
};

/// Writes the files of one packed input, and counts their bytes.
pub(crate) struct Store<'a> {
    /// What the user calls the input.
    pub(crate) name: &'a Path,
    pub(crate) context: &'a ReadContext,
    /// The layers that were taken off so far, outermost first.
    pub(crate) layers: Vec<&'static str>,
    bytes: u64,
}

impl<'a> Store<'a> {
    pub(crate) fn new(name: &'a Path, context: &'a ReadContext) -> Self {
        Self { name, context, layers: Vec::new(), bytes: 0 }
    }

    /// Fails at once if `bytes` more would be over the limit.
    pub(crate) fn check_room(&self, bytes: u64) -> Result<()> {
        self.context.limits.check(Limit::UnpackedSize, self.bytes.saturating_add(bytes), "the unpacked size")
    }

    /// Copies `stream` to a new file. Returns false if salvage kept only its start.
    pub(crate) fn copy(&mut self, stream: &mut dyn Read, place: &Path) -> Result<bool> {
        let cannot_write =
            |error| Error::from(error).in_file(&self.context.temp_dir).remedy("choose another --temp-dir");
        let mut file = File::create(place).map_err(cannot_write)?;
        let mut buffer = vec![0; 1 << 16];
        let mut length = 0;
        // An empty file takes room too.
        self.bytes += 4096;
        let failure = loop {
            self.check_room(0)?;
            self.context.canceller.check()?;
            let bytes = match read_uninterrupted(stream, &mut buffer) {
                Ok(0) => break None,
                Ok(count) => &buffer[..count],
                Err(error) => break Some(error),
            };
            self.bytes += bytes.len() as u64;
            length += bytes.len() as u64;
            // Zeros become a hole, so that a sparse file needs no room for them.
            let is_hole = bytes.iter().all(|&byte| byte == 0);
            if is_hole { file.seek(SeekFrom::Start(length)).map(drop) } else { file.write_all(bytes) }
                .map_err(cannot_write)?;
        };
        file.set_len(length).map_err(cannot_write)?;
        failure.map_or(Ok(true), |failure| self.damage(failure.into()).map(|()| false))
    }

    /// Reports a failed read. It is an error unless the user asked for salvage.
    pub(crate) fn damage(&self, error: Error) -> Result<()> {
        self.context.report.damage(as_damage(error, &self.layers)?.in_file(self.name))
    }
}

/// The damage that `failure` stands for, if it came of unpacking `layers`. Any other comes back.
pub(super) fn as_damage(failure: Error, layers: &[&str]) -> Result<Error> {
    if layers.is_empty() || !matches!(failure.kind(), ErrorKind::Io(_)) {
        return Err(failure);
    }
    let cause = format!("the {} data is cut or damaged: {}", layers.join(" or "), failure.finding().cause);
    Ok(Error::invalid(codes::BAD_COMPRESSION, cause))
}
