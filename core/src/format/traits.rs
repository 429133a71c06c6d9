//! What a format implements to join the graph.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{
    data::Batch,
    diagnostics::{Error, Report, Result},
    format::{Fit, OptionInfo, Order, Output, Part, Patcher, ReadContext, Seal, Window, WriteContext},
    io::{Input, Url},
    model::{Class, Hints, Schema, Trace},
};

/// Whether a trace of some format is a file or a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// One file.
    #[default]
    File,
    /// A folder of files.
    Folder,
}

/// How a format gets its bytes from an [`Input`]. That decides which inputs are first copied to disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// By [`Input::path`]. All but plain files and folders are copied.
    #[default]
    Paths,
    /// Only by [`Input::read_at`]. Pipes and compressed files are copied.
    Offsets,
    /// Only by one [`Input::window`] or [`Input::text_window`]. Only archives are copied.
    Forwards,
}

/// What `tracebridge formats` says about a format.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FormatInfo {
    /// The name for `--from` and `--to`.
    pub name: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    /// What it holds of its own, in a line.
    pub holds: &'static str,
    /// The extensions, without a dot, that choose it for an output. The first is the usual one.
    pub extensions: &'static [&'static str],
    /// Whether a trace is a file or a folder.
    pub storage: Storage,
    /// How it gets its bytes.
    pub access: Access,
    /// For a folder: the subfolders that are part of the trace.
    pub subfolders: &'static [&'static str],
    /// For a folder: the file below it that holds the origin record. Inside another folder, a trace
    /// that has one is opened on its own, and the rest with [`Input::leaves_out`] set for it.
    #[doc(hidden)]
    pub origin_file: Option<&'static str>,
    /// For a folder: whether it reads [`Input::pieces`].
    #[doc(hidden)]
    pub joins_pieces: bool,
    /// The path that its source gives to [`crate::model::Mark::with_incidental_hint`], if any.
    #[doc(hidden)]
    pub incidental_hint: Option<&'static str>,
    /// The schemes of the URLs that its source connects to by itself, such as `net`.
    #[doc(hidden)]
    pub url_schemes: &'static [&'static str],
    /// For a folder: whether its source follows one that grows, and takes a bare stream from a pipe.
    #[doc(hidden)]
    pub follows: bool,
    /// An `-I` option that says that an input of no other format is its own.
    #[doc(hidden)]
    pub claiming_option: Option<&'static str>,
    /// What its own files call an event's payload, if users know it by that name. Edits take it for `fields`.
    #[doc(hidden)]
    pub payload_name: Option<&'static str>,
    /// Whether its source can skip the classes that a [`Window`] does not want. Other sources are
    /// narrowed only by times.
    #[doc(hidden)]
    pub skips_classes: bool,
    /// Whether it draws threads and spans, so that its input is best filtered with [`crate::Filter::for_timeline`].
    pub is_timeline: bool,
    /// Whether its source infers types from all values, so that a part of a trace may get others.
    #[doc(hidden)]
    pub infers_types: bool,
    /// Whether its source builds an event out of several records, so that an edited trace comes back otherwise.
    #[doc(hidden)]
    pub derives_fields: bool,
    /// In what a file that is written back may differ from the one that was read, in a few words.
    #[doc(hidden)]
    pub may_differ_in: &'static str,
    /// Whether [`Format::open`] works.
    pub reads: bool,
    /// Whether [`Format::create`] works.
    pub writes: bool,
    /// Its `-I` options.
    pub read_options: &'static [OptionInfo],
    /// Its `-O` options.
    pub write_options: &'static [OptionInfo],
    /// The `-O` options that a migration sets, unless the user does.
    #[doc(hidden)]
    pub archive_options: &'static [(&'static str, &'static str)],
}

impl FormatInfo {
    /// A single-file format that has no options, and is neither read nor written yet.
    pub fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..Self::default() }
    }

    /// Whether it is read, but does not hold every trace. Its files often lie beside other traces, as their views or
    /// their raw material, so a folder or a migration does not take them along unasked.
    #[doc(hidden)]
    pub fn is_side_format(&self) -> bool {
        self.reads && (self.is_timeline || !self.writes)
    }
}

/// An input whose format is to be recognised.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Probe<'a> {
    /// A file, with its first 4,096 bytes. A pipe is probed with fewer as they come, until a format
    /// is certain. For an input that is not on disk, the path leads nowhere.
    File(&'a Path, &'a [u8]),
    /// A folder.
    Folder(&'a Path),
}

/// How sure a format is that an input is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Confidence {
    /// It is not.
    No,
    /// Most likely not, but if no format claims it, opening it gives the best advice.
    Unlikely,
    /// It may be a part of a trace, or a damaged one: opening it will say what is missing.
    Possible,
    /// It is a folder with traces somewhere below it.
    Contains,
    /// It is a trace, or the very folder of one.
    Certain,
}

/// What some hints belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum HintOwner {
    Trace,
    Stream,
    Class,
}

/// A trace format: how to recognise, read and write it.
pub trait Format: Send + Sync {
    /// Its name, abilities and options.
    fn info(&self) -> FormatInfo;

    /// Rates an input by its content.
    fn probe(&self, _probe: Probe<'_>) -> Confidence {
        Confidence::No
    }

    /// Starts reading.
    fn open(&self, _input: &Input, _context: &ReadContext) -> Result<Box<dyn Source>> {
        Err(Error::usage(format!("the format `{}` cannot be read", self.info().name)))
    }

    /// If `url` names a server and no trace: a line for each trace that it offers.
    #[doc(hidden)]
    fn list(&self, _url: &Url, _context: &ReadContext) -> Option<Result<Vec<String>>> {
        None
    }

    /// Says how well it holds the trace that starts with `schema`, and checks its options.
    fn fit(&self, _schema: &Schema, _context: &WriteContext) -> Result<Fit> {
        Ok(Fit::View)
    }

    /// Whether its sink would draw this trace, and so needs its threads and spans found before any filter.
    #[doc(hidden)]
    fn draws(&self, _schema: &Schema, _context: &WriteContext) -> bool {
        self.info().is_timeline
    }

    /// The order in which its sink needs events, given what [`Format::fit`] said.
    fn order(&self, _fit: &Fit) -> Order {
        Order::Trace
    }

    /// Whether its sink stores the events of `class` as they are, in a trace that is lowered to a
    /// capacity with an [own context](crate::Capacity::own_context).
    #[doc(hidden)]
    fn holds_class(&self, _class: &Class) -> bool {
        false
    }

    /// Warns of what its own tools will miss in a trace that is written as `fit` says.
    #[doc(hidden)]
    fn warn_of_misfit(&self, _schema: &Schema, _fit: &Fit, _context: &WriteContext) {}

    /// A line for the summary on how its own tools could be served better than `fit` and the options do.
    #[doc(hidden)]
    fn advice(&self, _schema: &Schema, _fit: &Fit, _context: &WriteContext) -> Option<String> {
        None
    }

    /// What its own hints among `hints` tell people, such as an id, for `info --verbose`.
    #[doc(hidden)]
    fn explain_hints(&self, _owner: HintOwner, _hints: &Hints) -> Vec<(&'static str, serde_json::Value)> {
        Vec::new()
    }

    /// What keeps its hints true of `trace` through an edit. With none, the trace becomes foreign.
    #[doc(hidden)]
    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        None
    }

    /// What stays of the environment's entry `name` when all texts are hidden, if `trace` is of its tracer and
    /// has no patcher. That is what viewers and profiles need, and what tells nothing of the user.
    #[doc(hidden)]
    fn harmless_entry(&self, _trace: &Trace, _name: &str) -> Option<String> {
        None
    }

    /// What to advise if a merge fails because the clock of one of its traces has no origin.
    #[doc(hidden)]
    fn clock_remedy(&self) -> Option<&'static str> {
        None
    }

    /// Starts writing. With [`Fit::Lowered`], `schema` is the lowered one.
    fn create(
        &self,
        _output: Output,
        _schema: &Arc<Schema>,
        _fit: &Fit,
        _context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        Err(Error::usage(format!("the format `{}` cannot be written", self.info().name)))
    }

    /// For a format that is a folder: the files below `folder` that are part of the trace in it,
    /// each as a path that starts with `folder`. A folder that holds any other is never replaced.
    ///
    /// The default goes by [`FormatInfo::extensions`]. Look at the content if you can.
    fn own_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        super::ownership::files_by_extension(folder, &self.info())
    }

    /// The `-O` options with which its sink writes a trace as it was stored, going by the
    /// [facts](Source::facts) of its source and its files.
    #[doc(hidden)]
    fn options_like(
        &self,
        _facts: &[(&str, String)],
        _files: &[PathBuf],
    ) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Warns if a source with these facts holds more than the trace that is read from it.
    #[doc(hidden)]
    fn warn_of_rewriting(&self, _facts: &[(&str, String)], _report: &Report) {}

    /// Shows `visit` the parts of the undamaged trace that its sink wrote at `path`, in the order
    /// of their events, so that a fixture can be damaged in a known way.
    fn parts(&self, _path: &Path, _visit: &mut dyn FnMut(Part)) -> Result<()> {
        Err(Error::usage(format!("the format `{}` cannot be damaged on request", self.info().name)))
    }
}

/// What [`Source::poll`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Polled {
    /// The batch holds the next events and marks.
    Batch,
    /// Nothing yet: the input is still being written. The batch is empty.
    Idle {
        /// If it is known: no later event is before this many nanoseconds from its clock's origin.
        watermark: Option<i128>,
    },
    /// The trace has ended. The batch is empty.
    End,
}

impl Polled {
    /// What the result of [`Source::read`] means.
    pub(crate) fn of_read(has_batch: bool) -> Self {
        if has_batch { Self::Batch } else { Self::End }
    }

    /// Calls `poll` until it is not idle, and answers as [`Source::read`] does.
    pub fn wait(mut poll: impl FnMut(Duration) -> Result<Self>) -> Result<bool> {
        loop {
            match poll(Duration::from_secs(1))? {
                Self::Batch => return Ok(true),
                Self::Idle { .. } => {}
                Self::End => return Ok(false),
            }
        }
    }
}

/// A stretch of an input with an origin record. A range that ends at `u64::MAX` goes to the very end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// From one of [`Sink::bookmarks`] to a later one.
    pub places: Range<u64>,
    /// Its bytes of the record, for a format that stores that apart from the events.
    pub record: Range<u64>,
}

impl Section {
    /// Whether one of `sections`, which are in order, has `place`.
    #[doc(hidden)]
    pub fn any_has(sections: &[Self], place: u64) -> bool {
        let later = &sections[sections.partition_point(|section| section.places.end <= place)..];
        later.first().is_some_and(|section| section.places.contains(&place))
    }
}

/// Yields a trace, batch by batch.
pub trait Source: Send {
    /// The schema so far. Unless it is a capture, it has every trace from the start, and each clock that is known.
    fn schema(&self) -> &Arc<Schema>;

    /// Replaces the contents and schema of `batch` with the next events and marks. Returns false,
    /// with `batch` empty, at the end. After an error, `batch` holds the intact events before it.
    fn read(&mut self, batch: &mut Batch) -> Result<bool>;

    /// Like [`Source::read`], but gives up after `patience` if the input has nothing more yet.
    /// A source of finished files needs only the default, which reads.
    fn poll(&mut self, batch: &mut Batch, _patience: Duration) -> Result<Polled> {
        self.read(batch).map(Polled::of_read)
    }

    /// Asks for another order than [`Order::Trace`]. Called before the first read, if at all.
    fn set_order(&mut self, _order: Order) {}

    /// Lets it skip events outside `window`. Called before the first read, if at all.
    fn narrow(&mut self, _window: &Window) {}

    /// Facts about how the trace is stored, such as its version and compression, for `info`.
    fn facts(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The trace's own metadata as text, if its format has any.
    fn metadata_text(&self) -> Option<Vec<u8>> {
        None
    }

    /// The files that it reads, other than the input's own path. No output may replace them.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether the input says that it was written with [`WriteContext::thinned`] set.
    fn is_thinned(&self) -> bool {
        false
    }

    /// Whether the input carries an origin record.
    fn has_origin(&self) -> bool {
        false
    }

    /// Appends further bytes of the origin record to `record`: those met among the events read so
    /// far, or the next piece of a record that is stored apart. Appends none if it has none now.
    fn read_origin(&mut self, _record: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    /// The last `size` or so bytes of the origin record, if it can get at them without reading the rest.
    fn origin_end(&mut self, _size: usize) -> Option<Vec<u8>> {
        None
    }

    /// Starts again, and from now on gives only the events and the record of `sections`, which are in
    /// order. Returns false, and goes on as before, if it cannot.
    fn read_only(&mut self, _sections: &[Section]) -> bool {
        false
    }

    /// What [`Sink::metadata_seal`] returned, worked out again as soon as the input is open.
    fn metadata_seal(&self) -> Option<Seal> {
        None
    }

    /// After the last read of an input with an origin record: what [`Sink::seal`] returned,
    /// worked out again from the stored bytes.
    fn seal(&self) -> Seal {
        Seal::default()
    }
}

/// Stores a trace, batch by batch.
pub trait Sink: Send {
    /// Writes a batch. It may keep it, and leave another in its place.
    fn write(&mut self, batch: &mut Batch) -> Result<()>;

    /// Passes on all that it can of what was written so far. Called when the input is idle.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether it stores the marks of salvage. If not, the graph reports them as dropped.
    fn keeps_gaps(&self) -> bool {
        false
    }

    /// Stores further bytes of the origin record, cut into any pieces, where the format's own
    /// tools do not look. They should not lie far behind the events that are written next.
    fn write_origin(&mut self, _record: &[u8]) -> Result<()> {
        Err(Error::unsupported("this format has no room for an origin record"))
    }

    /// Asks for a place here at which [`Source::read_only`] can start or stop: all events and all
    /// of the origin record so far lie before it, and all later ones after it.
    fn bookmark(&mut self) -> Result<()> {
        Ok(())
    }

    /// After [`Sink::seal`]: for each bookmark its place in any rising terms, such as the number of a
    /// block, or none if it could not be set. The start is 0.
    fn bookmarks(&self) -> Vec<Option<u64>> {
        Vec::new()
    }

    /// Ends the events of an output that has an origin record, and sums up all that it stores of
    /// them, their names too. Only the end of the record and [`Sink::finish`] follow.
    fn seal(&mut self, _schema: &Arc<Schema>) -> Result<Seal> {
        Ok(Seal::default())
    }

    /// After [`Sink::seal`]: the sum of the metadata alone, if a source reads that before any event.
    fn metadata_seal(&self) -> Option<Seal> {
        None
    }

    /// Writes whatever remains, and flushes. `schema` is the final one.
    fn finish(self: Box<Self>, schema: &Arc<Schema>) -> Result<()>;
}
