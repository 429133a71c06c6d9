//! What to write, where, and how.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    diagnostics::{Error, Result},
    format::{Format, Limits, ReadContext, Registry, Storage, WriteContext},
    io::{Archive, Inputs, Packing},
};

/// A program's own writer, until the output takes it.
type OwnWriter = Arc<Mutex<Option<Box<dyn Write + Send>>>>;

/// One output of a graph.
#[derive(Clone)]
#[non_exhaustive]
pub struct Target {
    /// The file or folder to make; `-` is standard output. A file whose name ends in `.gz` or
    /// `.zst` is compressed. A folder whose name ends in `.zip`, `.tar`, `.tar.gz` or `.tar.zst` is packed.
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
    pub(crate) registry: Registry,
    /// What it must not replace.
    pub(super) inputs: Arc<Inputs>,
    /// Whether the input may be over the default limits.
    pub(super) has_raised_limits: bool,
    /// Whether an edit has changed the trace, so that its packets or inferred types may change too.
    pub(super) is_edited: bool,
    /// Whether the input is a capture, and whether it may gain traces after its start.
    pub(super) is_capture: bool,
    pub(super) may_gain_traces: bool,
    own_writer: Option<OwnWriter>,
}

impl Target {
    /// An output at `path` in the format called `format`, or else in that of its extension.
    pub fn new(registry: &Registry, path: impl Into<PathBuf>, format: Option<&str>) -> Result<Self> {
        let path = path.into();
        let format = match format {
            Some(name) => registry.by_name(name)?,
            None => by_extension(registry, &path)?,
        };
        let target = Self {
            path,
            context: WriteContext::default(),
            plain: false,
            force: false,
            verify: false,
            split: None,
            sync: true,
            format,
            registry: registry.clone(),
            inputs: Arc::default(),
            has_raised_limits: false,
            is_edited: false,
            is_capture: false,
            may_gain_traces: false,
            own_writer: None,
        };
        let info = target.format.info();
        if !info.writes {
            return Err(Error::usage(format!("the format `{}` cannot be written", info.name)));
        }
        if target.is_folder() && (target.is_stdout() || Packing::of(&target.path).is_some()) {
            return Err(target.folder_refusal());
        }
        Ok(target)
    }

    /// An output that goes to `writer`. `name` is for messages, and its extension counts as a path's does.
    pub fn to_writer(
        registry: &Registry,
        name: impl Into<PathBuf>,
        writer: impl Write + Send + 'static,
        format: Option<&str>,
    ) -> Result<Self> {
        let mut target = Self::new(registry, name, format)?;
        target.own_writer = Some(Arc::new(Mutex::new(Some(Box::new(writer)))));
        if target.is_folder() { Err(target.folder_refusal()) } else { Ok(target) }
    }

    /// Keeps the output from replacing the file or folder at `path`, as if that were an input.
    pub fn protect(&mut self, path: impl AsRef<Path>) {
        Arc::make_mut(&mut self.inputs).add_files([path.as_ref().to_owned()]);
    }

    /// The format to write.
    pub fn format(&self) -> &Arc<dyn Format> {
        &self.format
    }

    /// Whether it is standard output.
    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-") && self.own_writer.is_none()
    }

    /// Whether its bytes go straight to a reader. Something like `/dev/null` or a named pipe is never replaced.
    pub(crate) fn is_piped(&self) -> bool {
        let is_device = || self.path.metadata().is_ok_and(|facts| !facts.is_file() && !facts.is_dir());
        self.own_writer.is_some() || self.is_stdout() || is_device()
    }

    /// The stream of an output that [`Target::is_piped`].
    pub(super) fn open_pipe(&self) -> Result<Box<dyn Write + Send>> {
        match &self.own_writer {
            Some(writer) => {
                let writer = writer.lock().unwrap_or_else(PoisonError::into_inner).take();
                writer.ok_or_else(|| Error::usage("a writer can take only one output"))
            }
            None if self.is_stdout() => Ok(Box::new(io::stdout())),
            None => Ok(Box::new(File::create(&self.path)?)),
        }
    }

    /// The archive that its name asks for, if its format is a folder.
    pub(super) fn archive(&self) -> Option<Archive> {
        archive_of(&self.path).filter(|_| self.format.info().storage == Storage::Folder)
    }

    pub(super) fn packing(&self) -> Option<Packing> {
        let is_tgz = self.archive().is_some() && has_extension(&self.path, "tgz");
        if is_tgz { Some(Packing::Gzip) } else { Packing::of(&self.path) }
    }

    /// The settings with which to read the output back.
    pub(crate) fn read_back_context(&self, limits: Limits) -> ReadContext {
        let mut context = ReadContext::default();
        context.format = Some(self.format.info().name.to_owned());
        context.threads = self.context.threads;
        context.temp_dir.clone_from(&self.context.temp_dir);
        context.canceller = self.context.canceller.clone();
        context.limits = limits;
        context
    }

    fn is_folder(&self) -> bool {
        self.format.info().storage == Storage::Folder && self.archive().is_none()
    }

    fn folder_refusal(&self) -> Error {
        let cause =
            format!("a `{}` trace is a folder, so it cannot be piped or compressed", self.format.info().name);
        Error::usage(cause).remedy("give -o a folder, or a name that ends in .zip, .tar, .tar.gz or .tar.zst")
    }

    /// What messages call it.
    pub(super) fn name(&self) -> &Path {
        if self.is_stdout() { Path::new("<stdout>") } else { &self.path }
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn archive_of(path: &Path) -> Option<Archive> {
    if has_extension(path, "zip") {
        return Some(Archive::Zip);
    }
    (has_extension(&Packing::strip(path), "tar") || has_extension(path, "tgz")).then_some(Archive::Tar)
}

fn by_extension(registry: &Registry, path: &Path) -> Result<Arc<dyn Format>> {
    let unpacked = Packing::strip(path);
    let in_archive = || {
        let inner = archive_of(path).and_then(|_| registry.by_extension(&unpacked.with_extension("")));
        inner.filter(|format| format.info().storage == Storage::Folder)
    };
    registry.by_extension(&unpacked).or_else(in_archive).ok_or_else(|| {
        let written = registry.formats().iter().map(|format| format.info()).filter(|info| info.writes);
        let names: Vec<_> = written.map(|info| info.name).collect();
        Error::usage(format!("the name `{}` does not say which format to write", path.display()))
            .remedy(format!("pass --to with one of: {}", names.join(", ")))
    })
}
