//! The flags of every command that reads traces.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::Duration,
};

use clap::Args;

use super::{
    clock_flags::ClockFlags, debug_info_flags::DebugInfoFlags, edit_flags::EditFlags,
    filter_flags::FilterFlags, meaning_flags::MeaningFlags, values::key_value,
};
use crate::{
    Align, Error, Filter, ReadContext, Reader, Registry, Report, Result, Retiming, Stopper, WriteContext,
    is_url, parse_size,
};

/// A pipe that is open for longer than this is likely to be fed by a running program.
const SLOW_PIPE: Duration = Duration::from_secs(2);

#[derive(Args, Clone)]
pub struct ReadFlags {
    #[command(flatten)]
    pub source: SourceFlags,
    /// The input is still being written: read on until Ctrl-C, and wait for a peer or session to appear
    #[arg(long, help_heading = "Reading")]
    follow: bool,
    /// Fail if a peer, a followed pipe or a device sends nothing for so long [default: 15s for a relay, else never]
    #[arg(long, value_name = "SPAN", value_parser = timeout, help_heading = "Reading")]
    #[arg(hide_short_help = true)]
    timeout: Option<Duration>,
    #[command(flatten)]
    meaning: MeaningFlags,
    #[command(flatten)]
    debug_info: DebugInfoFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    edits: EditFlags,
    #[command(flatten)]
    clocks: ClockFlags,
}

#[cfg(unix)]
fn is_serial_line(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let is_device = path.metadata().is_ok_and(|facts| facts.file_type().is_char_device());
    is_device && ["tty", "pts", "serial", "cu."].iter().any(|part| path.to_string_lossy().contains(part))
}

#[cfg(not(unix))]
fn is_serial_line(_: &Path) -> bool {
    false
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    super::values::span(text).map(Duration::from_nanos)
}

/// How to get at a whole trace, as it is.
#[derive(Args, Clone)]
#[command(next_help_heading = "Reading")]
pub struct SourceFlags {
    /// The input's format [default: recognised by its content]
    #[arg(long, value_name = "FORMAT")]
    from: Option<String>,
    /// An option of the input's format; `tracebridge formats` lists them
    #[arg(short = 'I', long = "input-option", value_name = "KEY=VALUE", value_parser = key_value)]
    pub options: Vec<(String, String)>,
    /// Keep every intact event of a damaged trace, and exit with 3
    #[arg(long)]
    pub salvage: bool,
    /// Read a converted file as its format's own tools see it, ignoring the origin record
    #[arg(long, hide_short_help = true)]
    as_stored: bool,
    /// How many threads may work at once [default: one per core]
    #[arg(long, value_name = "N", hide_short_help = true)]
    threads: Option<NonZeroUsize>,
    /// Where unpacked input and sorts go [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER", hide_short_help = true)]
    temp_dir: Option<PathBuf>,
    /// Change a limit on input: nesting, length, classes, streams, metadata-size, block-size,
    /// unpacked-size or empty-elements
    #[arg(long, value_name = "LIMIT=N", value_parser = key_value, hide_short_help = true)]
    pub max: Vec<(String, String)>,
}

/// More threads than this only cost memory.
pub const MOST_THREADS: usize = 8;

impl SourceFlags {
    /// The settings that the flags stand for, with a report that nobody listens to yet.
    pub fn context(&self, registry: &Registry) -> Result<ReadContext> {
        let mut context = ReadContext::default();
        context.format.clone_from(&self.from);
        context.options = self.options.iter().cloned().collect();
        context.report = Report::new(self.salvage);
        context.as_stored = self.as_stored;
        context.threads = self.threads.map_or(context.threads.min(MOST_THREADS), usize::from);
        context.temp_dir = self.temp_dir.clone().unwrap_or(context.temp_dir);
        for (limit, value) in &self.max {
            let wrong = || {
                Error::usage(format!("the limit `{limit}` cannot be `{value}`"))
                    .remedy("give a number such as 500 or 1G")
            };
            context.limits.set(limit, parse_size(value).ok_or_else(wrong)?)?;
        }
        let known: Vec<_> =
            registry.formats().iter().flat_map(|format| format.info().read_options).copied().collect();
        context.options.check(&known, "any format's reader")?;
        Ok(context)
    }
}

/// What it takes to open traces as the flags say.
#[derive(Clone)]
pub struct Session {
    pub registry: Registry,
    pub context: ReadContext,
    pub filter: Filter,
    /// The folder that relative inputs lie in, if it is not the working directory.
    pub folder: Option<PathBuf>,
    /// Called before a capture is opened, with what ends it.
    pub on_capture: fn(&Stopper),
    clocks: ClockFlags,
}

impl Session {
    /// A session whose report nobody listens to yet.
    pub fn new(flags: &ReadFlags) -> Result<Self> {
        let registry = crate::registry();
        let mut context = flags.source.context(&registry)?;
        context.follow = flags.follow;
        context.timeout = flags.timeout;
        let mut filter = flags.edits.add_to(flags.meaning.add_to(flags.filters.filter())?)?;
        filter.debug_info = flags.debug_info.settings();
        Ok(Self { registry, context, filter, folder: None, on_capture: |_| {}, clocks: flags.clocks.clone() })
    }

    /// Opens `paths` as one trace, merged and filtered.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Reader> {
        self.open_unfiltered(paths)?.filter(&self.filter, &self.context.report)
    }

    pub fn open_unfiltered(&self, paths: &[PathBuf]) -> Result<Reader> {
        let align = self.align()?;
        Reader::merge(self.open_whole(paths)?, align)
    }

    fn align(&self) -> Result<Align> {
        Ok(self.clocks.align(self.context.options.flag("force-correlate")? == Some(true)))
    }

    /// Opens each of `paths` as a trace of its own, filtered.
    pub fn open_each(&self, paths: &[PathBuf]) -> Result<Vec<Reader>> {
        let retimed =
            self.open_whole(paths)?.into_iter().map(|input| Reader::merge(vec![input], Align::Clocks));
        retimed.map(|reader| reader?.filter(&self.filter, &self.context.report)).collect()
    }

    /// Whether `paths` have no end of their own.
    pub fn is_capture(&self, paths: &[PathBuf]) -> bool {
        self.context.follow || paths.iter().any(|path| is_url(path))
    }

    /// Whether opening `paths` again would not give the same events.
    pub fn comes_once(&self, paths: &[PathBuf]) -> bool {
        let is_stored = |path: PathBuf| {
            path.as_os_str() != "-"
                && (path.is_file() || path.is_dir())
                && !tracebridge_core::is_made_up(&path)
        };
        self.is_capture(paths) || !paths.iter().map(|path| self.locate(path)).all(is_stored)
    }

    fn locate(&self, path: &Path) -> PathBuf {
        let is_place = !is_url(path) && path.as_os_str() != "-" && !path.as_os_str().is_empty();
        self.folder.as_ref().filter(|_| is_place).map_or_else(|| path.to_owned(), |folder| folder.join(path))
    }

    fn open_whole(&self, paths: &[PathBuf]) -> Result<Vec<(Reader, Retiming)>> {
        if paths.iter().filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Error::usage("stdin can be read only once"));
        }
        if self.is_capture(paths) {
            (self.on_capture)(&self.context.stopper);
        }
        for path in
            paths.iter().filter(|path| !self.context.follow && !self.context.prompt && is_serial_line(path))
        {
            let warning = Error::usage("a device has no end, and Ctrl-C would throw away what was read");
            self.context.report.warn(warning.remedy("pass --follow").in_file(path));
        }
        let mut context = self.context.clone();
        context.align = self.align()?;
        let open = |(path, retiming): (&PathBuf, _)| {
            let open = || Reader::open(&self.registry, self.locate(path), &context);
            let reader = if self.is_bare_pipe(path) { self.warn_if_slow(path, open) } else { open() };
            Ok((reader?, retiming))
        };
        paths.iter().zip(self.clocks.retimings(paths)?).map(open).collect()
    }

    /// Whether `path` is a pipe with a bare stream, as a board sends it, and is read to its end before it is decoded.
    fn is_bare_pipe(&self, path: &PathBuf) -> bool {
        let mut options = self.registry.formats().iter().filter_map(|format| format.info().claiming_option);
        let paths = std::slice::from_ref(path);
        options.any(|option| self.context.options.text(option).is_some())
            && self.comes_once(paths)
            && !(self.is_capture(paths) || self.context.prompt || is_serial_line(path))
    }

    /// Runs `open`, and warns meanwhile if the pipe at `path` stays open for long.
    fn warn_if_slow<T>(&self, path: &Path, open: impl FnOnce() -> T) -> T {
        let report = &self.context.report;
        thread::scope(|scope| {
            let (opening, opened) = mpsc::channel::<()>();
            scope.spawn(move || {
                if opened.recv_timeout(SLOW_PIPE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let warning =
                        Error::usage("the pipe is still open, and Ctrl-C would throw away what was read");
                    let name = if path == "-" { Path::new("<stdin>") } else { path };
                    report.warn(warning.remedy("if a board is sending, pass --follow").in_file(name));
                }
            });
            let result = open();
            drop(opening);
            result
        })
    }

    /// The settings for a sink of this session.
    pub fn write_context(&self, options: impl IntoIterator<Item = (String, String)>) -> WriteContext {
        let mut context = WriteContext::default();
        context.options = options.into_iter().collect();
        context.report = self.context.report.clone();
        context.canceller = self.context.canceller.clone();
        (context.threads, context.temp_dir) = (self.context.threads, self.context.temp_dir.clone());
        context
    }
}
