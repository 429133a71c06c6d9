//! What to write, where, and how.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    diagnostics::{Error, Result},
    format::{Format, Registry, Storage, WriteContext},
    io::Packing,
};

/// One output of a graph.
#[derive(Clone)]
#[non_exhaustive]
pub struct Target {
    /// The file or folder to make; `-` is standard output. A file whose name ends in `.gz` or
    /// `.zst` is compressed.
    pub path: PathBuf,
    /// The sink's options and resources.
    pub context: WriteContext,
    /// Whether to leave out the origin record, and so drop what the format cannot hold.
    pub plain: bool,
    /// Whether to replace a file or a trace that is there.
    pub force: bool,
    /// Whether to read the output back and compare it before it is moved into place.
    pub verify: bool,
    /// Whether to wait until it is on the disk before it is moved into place. On by default.
    pub sync: bool,
    /// Whether to write a series of parts, such as `run-0001.cdt`, in place of one `run.cdt`.
    pub split: Option<super::Split>,
    pub(crate) format: Arc<dyn Format>,
    pub(super) registry: Registry,
}

impl Target {
    /// An output at `path` in the format called `format`, or else in that of its extension.
    pub fn new(registry: &Registry, path: impl Into<PathBuf>, format: Option<&str>) -> Result<Self> {
        let path = path.into();
        let format = match format {
            Some(name) => registry.by_name(name)?,
            None => by_extension(registry, &path)?,
        };
        let (context, registry) = (WriteContext::default(), registry.clone());
        let target = Self {
            path,
            context,
            plain: false,
            force: false,
            verify: false,
            split: None,
            sync: true,
            format,
            registry,
        };
        let info = target.format.info();
        if !info.writes {
            return Err(Error::usage(format!("the format `{}` cannot be written", info.name)));
        }
        if info.storage == Storage::Folder && (target.is_stdout() || Packing::of(&target.path).is_some()) {
            let cause = format!("a `{}` trace is a folder, so it cannot be piped or compressed", info.name);
            return Err(Error::usage(cause).remedy("give a plain folder name to -o"));
        }
        Ok(target)
    }

    /// The format to write.
    pub fn format(&self) -> &Arc<dyn Format> {
        &self.format
    }

    /// Whether it is standard output.
    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    /// What messages call it.
    pub(super) fn name(&self) -> &Path {
        if self.is_stdout() { Path::new("<stdout>") } else { &self.path }
    }
}

fn by_extension(registry: &Registry, path: &Path) -> Result<Arc<dyn Format>> {
    let unpacked = if Packing::of(path).is_some() { path.with_extension("") } else { path.to_owned() };
    registry.by_extension(&unpacked).ok_or_else(|| {
        let written = registry.formats().iter().map(|format| format.info()).filter(|info| info.writes);
        let names: Vec<_> = written.map(|info| info.name).collect();
        Error::usage(format!("the name `{}` does not say which format to write", path.display()))
            .remedy(format!("pass --to with one of: {}", names.join(", ")))
    })
}
