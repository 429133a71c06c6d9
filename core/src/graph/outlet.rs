//! The way from a sink's bytes to the user's output: compression, packing, and the hidden place
//! where a file or folder is built.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use super::Target;
use crate::{
    diagnostics::Result,
    format::{Output, Storage},
    io::{Archive, Packer, Packing, Scratch, Staged, WriteBehind, real_place},
};

/// Where one output goes.
pub(super) struct Outlet {
    /// None if the bytes go straight to a pipe, a device or a program's own writer.
    staged: Option<Staged>,
    ending: Ending,
}

/// What is left to do once the sink has finished.
enum Ending {
    Nothing,
    EndStream(Packer),
    Pack(Archive, Scratch),
}

impl Outlet {
    /// Also gives what the sink is to write to.
    pub(super) fn open(target: &Target) -> Result<(Self, Output)> {
        let mut staged = None;
        if !target.is_piped() {
            staged.insert(Staged::at(&real_place(&target.path), &target.path)?).sync = target.sync;
        }
        let mut outlet = Self { staged, ending: Ending::Nothing };
        if target.format.info().storage == Storage::File {
            let packer = outlet.stream(target)?;
            outlet.ending = Ending::EndStream(packer.clone());
            return Ok((outlet, Output::Stream(Box::new(packer))));
        }
        let mut folder = outlet.place().unwrap_or_else(|| target.path.clone());
        if let Some(archive) = target.archive() {
            let beside = outlet.staged.as_ref().map_or(&*target.context.temp_dir, Staged::folder);
            let scratch = Scratch::new(beside)?;
            folder = scratch.path().join("folder");
            outlet.ending = Ending::Pack(archive, scratch);
        }
        fs::create_dir(&folder)?;
        Ok((outlet, Output::Folder(folder)))
    }

    /// Where the output is until it is moved into place.
    pub(super) fn place(&self) -> Option<PathBuf> {
        self.staged.as_ref().map(Staged::path)
    }

    /// Passes on what compression holds back.
    pub(super) fn flush(&self) -> Result<()> {
        if let Ending::EndStream(packer) = &self.ending {
            packer.end_block()?;
        }
        Ok(())
    }

    /// Completes the bytes. What is left is the move into place, if any.
    pub(super) fn close(self, target: &Target) -> Result<Option<Staged>> {
        match &self.ending {
            Ending::Nothing => {}
            Ending::EndStream(packer) => packer.finish()?,
            Ending::Pack(archive, scratch) => self.pack(*archive, scratch, target)?,
        }
        Ok(self.staged)
    }

    fn pack(&self, archive: Archive, scratch: &Scratch, target: &Target) -> Result<()> {
        let folder = scratch.path().join("folder");
        let name = Packing::strip(&target.path).with_extension("");
        // A top folder that is hidden would not be stepped into.
        let top = name.file_name().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
        let top = top.unwrap_or("trace".as_ref()).as_ref();
        let stream = self.stream(target)?;
        archive.create(&folder, top, stream.clone())?;
        Ok(stream.finish()?)
    }

    fn stream(&self, target: &Target) -> Result<Packer> {
        let threads = target.context.threads;
        let stream: Box<dyn Write + Send> = match self.place() {
            Some(place) if threads > 1 => Box::new(WriteBehind::new(File::create(place)?, threads)),
            Some(place) => Box::new(File::create(place)?),
            None => target.open_pipe()?,
        };
        Ok(Packer::new(stream, target.packing())?)
    }
}
