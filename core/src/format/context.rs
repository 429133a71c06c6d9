//! What a source or a sink is given to work with.

use std::{
    io::Write,
    ops::RangeInclusive,
    path::PathBuf,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use crate::{
    diagnostics::{Error, Report, Result, codes},
    format::{Canceller, FieldLayout, Limits, Options, Stopper},
    io::OpenPipes,
    model::{ClassId, ClockId},
};

/// The number of cores. Cached, because the query reads cgroup files.
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Where a sink writes. The graph moves it into place once the sink has finished.
#[non_exhaustive]
pub enum Output {
    /// An unbuffered stream that cannot seek, for a format that is one file.
    Stream(Box<dyn Write + Send>),
    /// An empty folder, for a format that is a folder.
    Folder(PathBuf),
}

impl Output {
    /// The stream of a format that is one file.
    pub fn into_stream(self) -> Result<Box<dyn Write + Send>> {
        match self {
            Self::Stream(stream) => Ok(stream),
            Self::Folder(_) => Err(Error::usage("this format is one file, not a folder")),
        }
    }

    /// The folder of a format that is a folder.
    pub fn into_folder(self) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => Ok(folder),
            Self::Stream(_) => Err(Error::usage("this format is a folder, not one file")),
        }
    }
}

/// The order in which events are needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The trace's own: file order, or by time where streams are stored apart.
    #[default]
    Trace,
    /// Each stream in its own order, and the streams mixed in any repeatable way.
    PerStream,
}

/// The times and classes that a filter will keep, so that a source can skip the rest by its index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    ranges: Vec<RangeInclusive<u64>>,
    /// By class: whether its events can be kept. Later classes are not narrowed.
    classes: Vec<bool>,
}

impl Window {
    /// A window of one range of raw values for each clock, by id. Later clocks are not narrowed.
    pub fn new(ranges: Vec<RangeInclusive<u64>>) -> Self {
        Self { ranges, classes: Vec::new() }
    }

    pub(crate) fn with_classes(self, classes: Vec<bool>) -> Self {
        Self { classes, ..self }
    }

    /// The window for a source whose clocks and classes have these ids here.
    pub(crate) fn of_member(&self, clocks: &[ClockId], classes: &[ClassId]) -> Self {
        let range = |clock: &ClockId| self.ranges.get(clock.index()).cloned().unwrap_or(0..=u64::MAX);
        let ranges = clocks.iter().filter(|_| self.has_times()).map(range).collect();
        Self { ranges, classes: classes.iter().map(|&class| self.wants(class)).collect() }
    }

    /// Whether it leaves out any times.
    #[doc(hidden)]
    pub fn has_times(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// Whether events of `class` can be inside.
    #[doc(hidden)]
    pub fn wants(&self, class: ClassId) -> bool {
        self.classes.get(class.index()) != Some(&false)
    }

    /// Whether an event of `clock` with a time from `first` to `last` can be inside.
    pub fn touches(&self, clock: ClockId, first: u64, last: u64) -> bool {
        let range = self.ranges.get(clock.index());
        range.is_none_or(|range| !range.is_empty() && first <= *range.end() && last >= *range.start())
    }
}

/// The settings of one source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadContext {
    /// The name of the input's format. With none, it is recognised by its content.
    pub format: Option<String>,
    /// The user's `-I` options.
    pub options: Options,
    /// Where findings go, and whether to go on after damage.
    pub report: Report,
    /// What the input may ask for.
    pub limits: Limits,
    /// How many threads may work at once. With 1, a source starts none.
    pub threads: usize,
    /// Whether the user wants the file as its format's own tools see it.
    pub as_stored: bool,
    /// Whether to make the checks that reading does not need, such as an index against its data.
    pub thorough: bool,
    /// Whether events are wanted as soon as they arrive, as in a listing. A source may then stop
    /// looking ahead into a slow pipe, so what it infers can depend on timing.
    #[doc(hidden)]
    pub prompt: bool,
    /// Whether the input is still being written, so that its present end is not its last. A peer or a
    /// session that is not there yet is waited for.
    pub follow: bool,
    /// How to line up the traces in a folder, if their clocks are not related.
    #[doc(hidden)]
    pub align: crate::Align,
    /// What ends an input that is followed, or that is at a URL.
    pub stopper: Stopper,
    /// What makes reading fail, if the user gives up.
    #[doc(hidden)]
    pub canceller: Canceller,
    /// How long a peer, a followed pipe or a device may send nothing. With none, only one that owes an answer has a limit.
    pub timeout: Option<Duration>,
    /// Where large temporary files go.
    pub temp_dir: PathBuf,
    progress: Arc<Progress>,
    pub(crate) pipes: OpenPipes,
}

/// Bytes of input, after unpacking.
#[derive(Debug, Default)]
struct Progress {
    read: AtomicU64,
    expected: AtomicU64,
}

impl Default for ReadContext {
    fn default() -> Self {
        Self {
            format: None,
            options: Options::default(),
            report: Report::default(),
            limits: Limits::default(),
            threads: *CORES,
            as_stored: false,
            thorough: false,
            prompt: false,
            follow: false,
            align: crate::Align::Clocks,
            stopper: Stopper::default(),
            canceller: Canceller::default(),
            timeout: None,
            temp_dir: std::env::temp_dir(),
            progress: Arc::default(),
            pipes: OpenPipes::default(),
        }
    }
}

impl ReadContext {
    /// The same settings for a second look at the input, which the user does not hear of.
    #[doc(hidden)]
    #[must_use]
    pub fn quiet_copy(&self) -> Self {
        let report = Report::new(self.report.is_salvaging());
        Self { report, threads: 1, progress: Arc::default(), ..self.clone() }
    }

    /// Counts `bytes` more of the input as done, for the progress bar.
    pub fn advance(&self, bytes: u64) {
        self.progress.read.fetch_add(bytes, Ordering::Relaxed);
    }

    /// The bytes that sources with this context, or a clone of it, have done.
    pub fn bytes_read(&self) -> u64 {
        self.progress.read.load(Ordering::Relaxed)
    }

    /// What [`ReadContext::bytes_read`] will come to. That is an estimate for a compressed file, which
    /// gets better as it is read, and it leaves out pipes.
    pub fn bytes_expected(&self) -> u64 {
        self.progress.expected.load(Ordering::Relaxed)
    }

    /// Changes what one input is expected to have.
    pub(crate) fn expect(&self, before: u64, now: u64) {
        self.progress.expected.fetch_add(now.wrapping_sub(before), Ordering::Relaxed);
    }
}

/// The settings of one sink.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteContext {
    /// The user's `-O` options.
    pub options: Options,
    /// Where warnings go.
    pub report: Report,
    /// How many threads may work at once. The bytes written must not depend on it.
    pub threads: usize,
    /// Whether events may be missing from the trace, after a filter, a split or salvage.
    pub thinned: bool,
    /// Whether [`crate::Sink::write_origin`] will be called, first before any event.
    pub has_origin: bool,
    /// Whether the user wants no origin record. Only a sink that stores one by itself has to look.
    #[doc(hidden)]
    pub plain: bool,
    /// Whether a recipe made the trace for this very format. The sink then supplies the hints that
    /// its source would have, so what is read back has the same events but not the same schema.
    pub made_up: bool,
    /// With `made_up`: for each class, how the recipe wants each of its fields stored.
    #[doc(hidden)]
    pub layouts: Arc<[Vec<FieldLayout>]>,
    /// Whether the trace's threads have been found and its spans joined, so that a timeline need not.
    #[doc(hidden)]
    pub has_spans: bool,
    /// Whether to write a trace without events even if the format's own tools refuse one.
    #[doc(hidden)]
    pub allows_empty: bool,
    /// Whether the output is shown on a terminal, which text from the trace must not drive.
    #[doc(hidden)]
    pub on_terminal: bool,
    /// What makes writing fail, if the user gives up.
    #[doc(hidden)]
    pub canceller: Canceller,
    /// Where large temporary files go.
    pub temp_dir: PathBuf,
}

impl Default for WriteContext {
    fn default() -> Self {
        Self {
            options: Options::default(),
            report: Report::default(),
            threads: 1,
            thinned: false,
            has_origin: false,
            plain: false,
            made_up: false,
            layouts: Arc::default(),
            has_spans: false,
            allows_empty: false,
            on_terminal: false,
            canceller: Canceller::default(),
            temp_dir: std::env::temp_dir(),
        }
    }
}

impl WriteContext {
    /// Warns that a recipe lacks the shape of `format`, which its key `native` names.
    #[doc(hidden)]
    pub fn warn_of_recipe(&self, format: &str, cause: &str) {
        let cause =
            format!("the recipe is not native to `{format}`, and is written as a foreign trace: {cause}");
        self.report.warn(Error::invalid(codes::NOT_NATIVE, cause).remedy("change that, or remove `native`"));
    }
}
