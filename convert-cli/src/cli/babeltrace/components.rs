//! Turns the flags into components, by Babeltrace's rules: those of `-c`, and those that other flags imply.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use tracebridge::{Error, Report, Result, codes, is_url};

use super::{
    counter::Counter,
    ctf_sink::CtfSink,
    filters::Step,
    flags::{Arguments, Flags, InputFormat, OutputFormat, Subject},
    params::Params,
    pretty::{self, Pretty},
    sources::holds_ctf,
    value::Value,
};

pub const CTF_SOURCE: &str = "source.ctf.fs";
pub const LIVE_SOURCE: &str = "source.ctf.lttng-live";
const DMESG_SOURCE: &str = "source.text.dmesg";
pub const TRIMMER: &str = "filter.utils.trimmer";
const MUXER: &str = "filter.utils.muxer";
pub const DEBUG_INFO: &str = "filter.lttng-utils.debug-info";
const CTF_SINK: &str = "sink.ctf.fs";
pub const PRETTY: &str = "sink.text.pretty";
const COUNTER: &str = "sink.utils.counter";
const DUMMY: &str = "sink.utils.dummy";

const CLASSES: [&str; 10] =
    [CTF_SOURCE, LIVE_SOURCE, DMESG_SOURCE, TRIMMER, MUXER, DEBUG_INFO, CTF_SINK, PRETTY, COUNTER, DUMMY];

pub struct Components {
    /// Each with the path or URL that implied it, if one did.
    pub sources: Vec<(Params, Option<PathBuf>)>,
    pub filters: Vec<Step>,
    pub sink: Sink,
}

pub enum Sink {
    Pretty(Pretty),
    Ctf(CtfSink),
    Counter(Counter),
    Dummy,
}

impl Components {
    pub fn new(arguments: &Arguments, report: &Report) -> Result<Self> {
        let flags = &arguments.flags;
        let mut sources = Vec::new();
        let mut filters = Step::implied(flags)?;
        let mut sinks = Vec::new();
        let mut names = HashSet::new();
        let mut unread = Vec::new();
        for (subject, texts) in &arguments.subjects {
            let (class, input) = match subject {
                Subject::Component(text) => (class_of(text, &mut names)?, None),
                Subject::Input(path) => match source_for(path, flags.input_format) {
                    Ok(class) => (class, Some(path.clone())),
                    Err(error) => {
                        unread.push(error.in_file(path));
                        continue;
                    }
                },
            };
            let mut params = Params::new(class);
            texts.iter().try_for_each(|text| params.add(text))?;
            match class {
                CTF_SOURCE | LIVE_SOURCE | DMESG_SOURCE => sources.push((params, input)),
                TRIMMER | MUXER | DEBUG_INFO => filters.extend(Step::new(params)?),
                _ => sinks.push(params),
            }
        }
        let failure = unread.pop_if(|_| sources.is_empty());
        unread.into_iter().for_each(|warning| report.warn(warning));
        if sources.is_empty() {
            let none =
                || Error::usage("there is no source").remedy("name a folder with CTF traces, or give -c");
            return Err(failure.unwrap_or_else(none));
        }
        apply_source_flags(flags, &mut sources)?;
        Ok(Self { sources, filters, sink: Sink::new(flags, sinks)? })
    }
}

/// The class of `[NAME:]TYPE.PLUGIN.CLASS`. `names` has the names so far.
fn class_of<'a>(text: &'a str, names: &mut HashSet<&'a str>) -> Result<&'static str> {
    let (name, class) = text.rsplit_once(':').unwrap_or(("", text));
    if !name.is_empty() && !names.insert(name) {
        return Err(Error::usage(format!("two components are called `{name}`")));
    }
    let full = match class.split_once('.') {
        Some(("src", rest)) => format!("source.{rest}"),
        Some(("flt", rest)) => format!("filter.{rest}"),
        _ => class.to_owned(),
    };
    CLASSES.into_iter().find(|known| *known == full).ok_or_else(|| {
        let nearest = match full.as_str() {
            "sink.text.details" => "`tracebridge info --verbose` shows the classes, and `tracebridge cat --indent` the events",
            _ => "it loads no plugins; `tracebridge babeltrace --help` lists the components, and `tracebridge formats` the formats",
        };
        Error::unsupported(format!("tracebridge has no component class `{class}`")).remedy(nearest)
    })
}

/// The class of the source that reads `input`.
fn source_for(input: &Path, format: Option<InputFormat>) -> Result<&'static str> {
    let is_live = is_url(input) && ["net:", "net4:", "net6:"].iter().any(|scheme| input.starts_with(scheme));
    match format {
        None | Some(InputFormat::LttngLive) if is_live => Ok(LIVE_SOURCE),
        Some(InputFormat::LttngLive) => {
            Err(Error::usage("this is no URL of a relay")
                .remedy("write it like net://HOST/host/TARGET/SESSION"))
        }
        _ if holds_ctf(input)? => Ok(CTF_SOURCE),
        _ => Err(Error::invalid(codes::UNKNOWN_FORMAT, "this is no folder with a CTF trace")
            .remedy("`tracebridge cat` reads other formats too")),
    }
}

/// These flags are only for the sources that paths imply.
fn apply_source_flags(flags: &Flags, sources: &mut [(Params, Option<PathBuf>)]) -> Result<()> {
    let correlate = flags.clock_force_correlate.then(|| "yes".to_owned());
    let given = [
        ("--clock-force-correlate", "force-clock-class-origin-unix-epoch", &correlate),
        ("--clock-offset", "clock-class-offset-s", &flags.clock_offset),
        ("--clock-offset-ns", "clock-class-offset-ns", &flags.clock_offset_ns),
    ];
    for (flag, key, value) in given {
        let Some(value) = value else { continue };
        let implied =
            sources.iter_mut().filter(|(params, input)| params.class == CTF_SOURCE && input.is_some());
        let mut implied = implied.peekable();
        if implied.peek().is_none() {
            let error =
                Error::usage(format!("{flag} is for traces that are given as paths, and there is none"));
            return Err(error.remedy(format!("{CTF_SOURCE} has the parameter `{key}`")));
        }
        // A path's own `-p` wins.
        implied
            .filter(|(params, _)| !params.has(key))
            .try_for_each(|(params, _)| params.add(&format!("{key}={value}")))?;
    }
    if flags.input_format == Some(InputFormat::LttngLive) {
        let mut implied = sources.iter_mut().filter(|(_, input)| input.is_some());
        let (Some((params, _)), None) = (implied.next(), implied.next()) else {
            return Err(Error::usage("-i lttng-live takes exactly one URL"));
        };
        params.set("session-not-found-action", Value::Text("end".to_owned()));
    }
    Ok(())
}

impl Sink {
    /// The one sink among those of `-c` and those that `flags` imply.
    fn new(flags: &Flags, given: Vec<Params>) -> Result<Self> {
        let mut all: Vec<_> = given.into_iter().map(|params| (params, None)).collect();
        let output = || flags.output.clone();
        match flags.output_format {
            Some(OutputFormat::Ctf) if flags.output.is_none() => {
                return Err(Error::usage("-o ctf needs a folder to write to").remedy("give it with -w"));
            }
            Some(OutputFormat::Ctf) => all.push((Params::new(CTF_SINK), output())),
            Some(OutputFormat::Dummy) => all.push((Params::new(DUMMY), None)),
            _ => {}
        }
        let text = pretty::implied(&flags.text)?;
        if all.is_empty() || text.is_some() || flags.output_format == Some(OutputFormat::Text) {
            all.push((text.unwrap_or_else(|| Params::new(PRETTY)), output()));
        }
        let classes: Vec<_> = all.iter().map(|(params, _)| params.class).collect();
        let Ok([(mut params, path)]) = <[_; 1]>::try_from(all) else {
            let error = Error::usage(format!("there can be only one sink, not {}", classes.join(" and ")));
            return Err(error.remedy(format!("each flag for text, such as --clock-gmt, implies a {PRETTY}")));
        };
        let sink = match params.class {
            PRETTY => Self::Pretty(Pretty::new(&mut params, path)?),
            CTF_SINK => Self::Ctf(CtfSink::new(&mut params, path, flags.allows_ctf2())?),
            COUNTER => Self::Counter(Counter::new(&mut params)?),
            _ => Self::Dummy,
        };
        params.finish().map(|()| sink)
    }

    /// Leaves what a source without any stream leaves.
    pub fn run_empty(self) -> Result<()> {
        match self {
            Self::Pretty(pretty) => pretty.run_empty(),
            Self::Ctf(sink) => sink.prepare().map(drop),
            Self::Counter(counter) => counter.print_last(),
            Self::Dummy => Ok(()),
        }
    }
}
