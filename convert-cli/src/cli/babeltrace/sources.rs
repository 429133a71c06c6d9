//! Opens the source components as one reader.

use std::path::{Path, PathBuf};

use tracebridge::{
    Align, Confidence, Error, Format, Probe, ReadContext, Reader, Registry, Result, Retiming, Source, codes,
};
use tracebridge_formats::ctf::Ctf;

use super::{
    components::{CTF_SOURCE, LIVE_SOURCE},
    params::Params,
    relabel::{MoveClocks, NameTraces},
};
use crate::signals;

const STDIN: &str = "-";

/// One path or URL of a source component.
struct Input {
    path: PathBuf,
    format: &'static str,
    /// The `-I` options that are on.
    options: Vec<&'static str>,
    /// Nanoseconds to add to its clocks' offsets.
    offset: i128,
    trace_name: Option<String>,
    /// For a live session: what to do if it is not there.
    if_absent: Option<&'static str>,
}

pub struct Sources(Vec<Input>);

/// Whether `path` is a folder with a CTF trace at some depth.
pub fn holds_ctf(path: &Path) -> Result<bool> {
    Ok(path.metadata()?.is_dir() && Ctf.probe(Probe::Folder(path)) >= Confidence::Possible)
}

impl Sources {
    pub fn new(components: Vec<(Params, Option<PathBuf>)>, intersects: bool) -> Result<Self> {
        let mut inputs = Vec::new();
        for (mut params, implied) in components {
            match params.class {
                CTF_SOURCE => inputs.extend(Input::stored(&mut params, implied, intersects)?),
                class if intersects => {
                    return Err(Error::usage(format!("--stream-intersection is not for {class}")));
                }
                LIVE_SOURCE => inputs.push(Input::live(&mut params, implied)?),
                _ => inputs.push(Input::dmesg(&mut params)?),
            }
            params.finish()?;
        }
        if inputs.iter().filter(|input| input.path == Path::new(STDIN)).count() > 1 {
            return Err(Error::usage("stdin can be read only once"));
        }
        Ok(Self(inputs))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.iter().map(|input| input.path.clone()).collect()
    }

    /// The merge, and the stage that gives its traces Babeltrace's names. None if there is nothing to read.
    pub fn open(&self, context: &ReadContext, allows_ctf2: bool) -> Result<Option<(Reader, NameTraces)>> {
        let registry = tracebridge::registry();
        // Pieces of one recording are joined only if no stage stands before the merge.
        let common_offset =
            Some(self.0[0].offset).filter(|&first| self.0.iter().all(|it| it.offset == first));
        let mut names = NameTraces::default();
        let mut readers = Vec::new();
        for input in &self.0 {
            let Some(reader) = input.open(&registry, context)? else { continue };
            if !allows_ctf2 && reader.schema().traces().iter().any(|trace| trace.format == "ctf2") {
                return Err(Error::usage("this has CTF 2, which -m 0 rules out").in_file(&input.path));
            }
            names.expect(reader.schema(), input.trace_name.as_deref());
            let own_offset = if common_offset.is_some() { 0 } else { input.offset };
            readers.push((MoveClocks::apply(reader, own_offset)?, Retiming::default()));
        }
        if readers.is_empty() {
            return Ok(None);
        }
        let merged = Reader::merge(readers, Align::Clocks).map_err(|error| match error.finding().code {
            codes::UNRELATED_CLOCKS => in_other_words(&error),
            _ => error,
        })?;
        Ok(Some((MoveClocks::apply(merged, common_offset.unwrap_or(0))?, names)))
    }
}

/// The same error, with the remedy that this command line has.
fn in_other_words(error: &Error) -> Error {
    let finding = error.finding();
    let error = Error::invalid(finding.code, &finding.cause).remedy("pass --clock-force-correlate");
    finding.file.iter().fold(error, Error::in_file)
}

impl Input {
    fn new(path: PathBuf, format: &'static str) -> Self {
        Self { path, format, options: Vec::new(), offset: 0, trace_name: None, if_absent: None }
    }

    fn stored(params: &mut Params, implied: Option<PathBuf>, intersects: bool) -> Result<Vec<Self>> {
        let seconds = params.signed("clock-class-offset-s")?.unwrap_or(0);
        let nanos = params.signed("clock-class-offset-ns")?.unwrap_or(0);
        let correlates = params.is_on("force-clock-class-origin-unix-epoch")?;
        let options = [("force-correlate", correlates), ("stream-intersection", intersects)];
        let trace_name = params.text("trace-name")?;
        let given = params.paths("inputs")?;
        let paths = match implied {
            Some(path) => vec![path],
            None => given
                .ok_or_else(|| params.missing("inputs"))?
                .into_iter()
                .map(trace_folder)
                .collect::<Result<_>>()?,
        };
        let input = |path| Self {
            options: options.iter().filter(|(_, is_on)| *is_on).map(|&(option, _)| option).collect(),
            offset: i128::from(seconds) * 1_000_000_000 + i128::from(nanos),
            trace_name: trace_name.clone(),
            ..Self::new(path, "ctf")
        };
        Ok(paths.into_iter().map(input).collect())
    }

    fn live(params: &mut Params, implied: Option<PathBuf>) -> Result<Self> {
        let action = params.choice("session-not-found-action", &["continue", "fail", "end"])?;
        let given = params.paths("inputs")?;
        let urls = implied.map(|url| vec![url]).or(given).ok_or_else(|| params.missing("inputs"))?;
        match <[_; 1]>::try_from(urls) {
            Ok([url]) if tracebridge::is_url(&url) => {
                Ok(Self { if_absent: action.or(Some("continue")), ..Self::new(url, "ctf") })
            }
            _ => {
                Err(Error::usage(format!("{LIVE_SOURCE} takes one URL, like net://HOST/host/TARGET/SESSION")))
            }
        }
    }

    fn dmesg(params: &mut Params) -> Result<Self> {
        let option = "no-extract-timestamp";
        let options = Vec::from_iter(params.is_on(option)?.then_some(option));
        let (path, name) = match params.path("path")? {
            None => (STDIN.into(), "STDIN".to_owned()),
            Some(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                // Here neither `-` nor a URL is anything but a file's name.
                let is_special = path == Path::new(STDIN) || tracebridge::is_url(&path);
                (if is_special { Path::new(".").join(path) } else { path }, name)
            }
        };
        Ok(Self { options, trace_name: Some(name), ..Self::new(path, "dmesg") })
    }

    /// None for a live session that is not there, if that is to be no error.
    fn open(&self, registry: &Registry, context: &ReadContext) -> Result<Option<Reader>> {
        let mut context = context.clone();
        context.format = Some(self.format.to_owned());
        context.as_stored = true;
        context.prompt = true;
        self.options.iter().for_each(|option| context.options.set(*option, "true"));
        if let Some(action) = self.if_absent {
            signals::stop_on_signal(&context.stopper);
            context.follow = !is_offered(&self.path, registry, &context)?;
            let absent =
                Error::invalid(codes::NO_SESSION, "the relay has no such session").in_file(&self.path);
            match action {
                "fail" if context.follow => {
                    return Err(absent.remedy("`-i lttng-live net://HOST` lists those it has"));
                }
                "end" if context.follow => {
                    context.report.warn(absent);
                    return Ok(None);
                }
                _ => {}
            }
        }
        // A folder called `-` is no pipe.
        let is_dash = self.format == "ctf" && self.path == Path::new(STDIN);
        Reader::open(registry, if is_dash { Path::new("./-") } else { &self.path }, &context).map(Some)
    }
}

/// `path`, if it is the very folder of a trace.
fn trace_folder(path: PathBuf) -> Result<PathBuf> {
    if path.join("metadata").is_file() {
        return Ok(path);
    }
    let error = Error::invalid(codes::MISSING_METADATA, "this is no folder with a `metadata` file");
    Err(error.in_file(path).remedy("to search a folder for traces, name it without -c"))
}

/// Whether the relay lists the session of `url`. A malformed URL is for opening to refuse.
fn is_offered(url: &Path, registry: &Registry, context: &ReadContext) -> Result<bool> {
    let url = url.to_string_lossy();
    let Some((relay, session)) = url.trim_end_matches('/').split_once("/host/") else { return Ok(true) };
    let Some(lines) = registry.list(Path::new(relay), context) else { return Ok(true) };
    Ok(lines?.iter().any(|line| line.contains(&format!("/host/{session} (timer = "))))
}
