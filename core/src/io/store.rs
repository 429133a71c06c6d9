//! Puts unpacked bytes on disk, within the limit on their size.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use crate::{
    diagnostics::{Error, Result, codes},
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

    /// Copies `stream` to a new file. Returns false if salvage kept only its start.
    pub(crate) fn copy(&mut self, stream: &mut impl Read, place: &Path) -> Result<bool> {
        let cannot_write =
            |error| Error::from(error).in_file(&self.context.temp_dir).remedy("choose another --temp-dir");
        let (mut file, mut buffer) = (File::create(place).map_err(cannot_write)?, vec![0; 1 << 16]);
        // An empty file takes room too.
        self.bytes += 4096;
        loop {
            self.context.limits.check(Limit::UnpackedSize, self.bytes, "the unpacked size")?;
            match stream.read(&mut buffer) {
                Ok(0) => return Ok(true),
                Ok(count) => {
                    self.bytes += count as u64;
                    file.write_all(&buffer[..count]).map_err(cannot_write)?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return self.damage(error).map(|()| false),
            }
        }
    }

    /// Reports a failed read. It is an error unless the user asked for salvage.
    pub(crate) fn damage(&self, error: io::Error) -> Result<()> {
        if self.layers.is_empty() {
            return Err(error.into());
        }
        let cause = format!("the {} data is cut or damaged: {error}", self.layers.join(" or "));
        self.context.report.damage(Error::invalid(codes::BAD_COMPRESSION, cause).in_file(self.name))
    }
}
