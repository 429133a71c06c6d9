//! Babeltrace's own command line. See `docs/babeltrace.md`.
//!
//! The [`flags`] become [`components`] with [`params`], as they do in Babeltrace. The [`sources`] are then
//! opened as one reader, which goes through the [`filters`] to a sink: [`pretty`], [`counter`] or [`ctf_sink`].

mod colours;
mod components;
mod counter;
mod ctf_sink;
mod filters;
mod flags;
pub mod hint;
mod output;
mod params;
mod pretty;
mod relabel;
mod sources;
mod trace_folder;
mod trace_writer;
mod value;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tracebridge::{
    Batch, Error, ErrorKind, Order, ReadContext, Reader, Result, Source, request::input::MOST_THREADS,
};
use tracebridge_formats::ctf::Ctf;

pub use self::flags::command;
use self::{
    colours::Colours,
    components::{Components, Sink},
    filters::Filters,
    flags::{Arguments, InputFormat, OutputFormat},
    output::Output,
    sources::Sources,
};
use crate::{commands::print, status::Status, terminal};

/// The name of the subcommand.
const NAME: &str = "babeltrace";

/// The arguments for this mode, if the process was started as `babeltrace2` or `tracebridge babeltrace`.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut arguments = std::env::args_os();
    let program = arguments.next()?;
    let is_linked = Path::new(&program).file_stem().is_some_and(|name| name == "babeltrace2");
    (is_linked || arguments.next()? == NAME).then(|| arguments.collect())
}

/// As in Babeltrace, the status is 1 for any error, and 2 after a signal.
pub fn run(arguments: Vec<OsString>) -> Status {
    let mut context = ReadContext::default();
    context.threads = context.threads.min(MOST_THREADS);
    let outcome =
        Arguments::parse(arguments).and_then(|parsed| parsed.map_or(Ok(()), |it| convert(&it, &context)));
    match outcome {
        Err(error) if error.kind() != ErrorKind::Io(io::ErrorKind::BrokenPipe) => {
            terminal::say(format_args!("error: {error}"));
            Status::Failed
        }
        _ if context.stopper.is_stopped() => Status::Trouble,
        _ => Status::Done,
    }
}

fn convert(arguments: &Arguments, context: &ReadContext) -> Result<()> {
    if arguments.shows_warnings() {
        terminal::show_findings(&context.report);
    }
    let flags = &arguments.flags;
    if flags.output_format == Some(OutputFormat::CtfMetadata) {
        return print_metadata(arguments, context);
    }
    if let (Some(InputFormat::LttngLive), [url]) = (flags.input_format, &flags.inputs[..])
        && let Some(sessions) = tracebridge::registry().list(url, context)
    {
        let lines: String = sessions?.iter().map(|line| terminal::printable(line) + "\n").collect();
        return print_to(flags.output.as_deref(), &flags.inputs, lines.as_bytes());
    }
    let Components { sources, filters, sink } = Components::new(arguments, &context.report)?;
    let filters = Filters::new(filters);
    let sources = Sources::new(sources, flags.stream_intersection)?;
    let paths = sources.paths();
    let Some((reader, mut names)) = sources.open(context, flags.allows_ctf2())? else {
        return sink.run_empty();
    };
    let outcome = match sink {
        Sink::Pretty(pretty) => {
            // The filters may take away the hints by which the traces are known.
            names.traces(reader.schema());
            pretty.run(filters.apply(reader, context)?.then(names)?, &paths, context)
        }
        Sink::Ctf(sink) => sink.run(reader, &filters, names, context),
        Sink::Counter(counter) => counter.run(reader, &filters),
        Sink::Dummy => discard(filters.apply(reader, context)?),
    };
    // Babeltrace leaves the terminal in its plain colours.
    let reset = if Colours::of_terminal() == Colours::Off { "" } else { colours::RESET };
    outcome.and(print(reset))
}

fn discard(mut reader: Reader) -> Result<()> {
    reader.set_order(Order::PerStream);
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {}
    Ok(())
}

/// The text need not be valid, since people print it to see what is wrong with it.
fn print_metadata(arguments: &Arguments, context: &ReadContext) -> Result<()> {
    let [folder] = &arguments.flags.inputs[..] else {
        return Err(Error::usage("-o ctf-metadata takes exactly one path"));
    };
    let path = folder.join("metadata");
    if !path.is_file() {
        let error = Error::usage("there is no such file").in_file(path);
        return Err(error.remedy("name the very folder of a trace, or use `tracebridge info --metadata`"));
    }
    let text = Ctf::metadata_text(&path, &context.limits).map_err(|error| error.in_file(&path))?;
    let needs_signature = !text.starts_with("/* CTF 1.8") && !text.starts_with('\x1e');
    let signature = if needs_signature { "/* CTF 1.8 */\n\n" } else { "" };
    let output = arguments.flags.output.as_deref();
    print_to(output, &arguments.flags.inputs, format!("{signature}{text}\n").as_bytes())
}

fn print_to(path: Option<&Path>, inputs: &[PathBuf], text: &[u8]) -> Result<()> {
    match Output::open(path, inputs)? {
        Output::Stdout => print(text),
        Output::File(path, mut file) => {
            file.write_all(text).map_err(|error| Error::from(error).in_file(path))
        }
    }
}
