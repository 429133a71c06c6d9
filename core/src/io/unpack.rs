//! Puts a pipe, a compressed file or an archive on disk, for a format that has to seek.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use super::{
    Input, Scratch,
    archive::{Archive, Hidden},
    incoming::{Incoming, SNIFF_BYTES, name_of},
    store::Store,
};
use crate::{diagnostics::Result, format::ReadContext};

/// An input as plain files, which last as long as this does.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unpacked {
    /// The plain file or folder.
    pub input: Input,
    /// What an archive has beside it.
    pub hidden: Vec<Hidden>,
    /// Holds the files, unless the input was plain already.
    pub(crate) scratch: Option<Scratch>,
    /// The layers that were taken off, outermost first.
    pub(crate) layers: Vec<&'static str>,
}

impl Unpacked {
    /// Unpacks `path` if it needs it. `-` is standard input.
    pub fn new(path: &Path, context: &ReadContext) -> Result<Self> {
        match Incoming::open(path, context.limits)? {
            Some(incoming) => Self::spool(incoming, name_of(path), context),
            None => Ok(Self::in_place(Input::new(path), Vec::new())),
        }
    }

    /// An input that needs no temporary files.
    pub(crate) fn in_place(input: Input, layers: Vec<&'static str>) -> Self {
        Self { input, hidden: Vec::new(), scratch: None, layers }
    }

    /// Copies `incoming`, which the user calls `name`, to temporary files.
    pub(crate) fn spool(incoming: Incoming, name: &Path, context: &ReadContext) -> Result<Self> {
        let scratch = Scratch::in_temp_dir(&context.temp_dir)?;
        let mut store = Store::new(name, context);
        let mut hidden = Vec::new();
        let place =
            unpack(incoming, scratch.path(), &mut store, &mut hidden).map_err(|error| error.in_file(name))?;
        let mut input = Input::new(place);
        input.name = name.to_owned();
        Ok(Self { input, hidden, scratch: Some(scratch), layers: store.layers })
    }
}

/// Returns the file or folder below `root` that holds the innermost content.
fn unpack(
    mut incoming: Incoming,
    root: &Path,
    store: &mut Store<'_>,
    hidden: &mut Vec<Hidden>,
) -> Result<PathBuf> {
    loop {
        let Incoming { mut content, layers, .. } = incoming;
        store.layers = layers;
        let place = root.join(store.layers.len().to_string());
        // A failure comes again when the content is copied.
        _ = content.peek(SNIFF_BYTES);
        let Some(archive) = Archive::sniff(content.held()) else {
            return store.copy(&mut content, &place).map(|_| place);
        };
        store.layers.push(archive.name());
        let extracted = archive.extract(&mut content, &place, store, hidden)?;
        if extracted.is_dir() {
            return Ok(extracted);
        }
        incoming = Incoming::new(File::open(extracted)?, store.layers.clone(), store.context.limits)?;
    }
}
