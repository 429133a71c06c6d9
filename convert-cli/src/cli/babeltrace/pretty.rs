//! `sink.text.pretty`: its parameters become options of the text format.

use std::path::PathBuf;

use tracebridge::{Error, Graph, Options, ReadContext, Reader, Result, Target, did_you_mean};

use super::{
    colours::Colours, components::PRETTY, flags::TextFlags, output::Output, params::Params, value::Value,
};

/// The parameters that are options of the same name.
const FLAGS: [&str; 6] =
    ["clock-cycles", "clock-date", "clock-gmt", "clock-seconds", "no-delta", "print-enum-flags"];

/// The words of a list, each with whether it is shown by default.
type Words = [(&'static str, bool)];

const NAMES: &Words = &[("payload", true), ("context", true), ("scope", false), ("header", false)];
const FIELDS: &Words = &[
    ("trace", false),
    ("trace:hostname", true),
    ("trace:domain", false),
    ("trace:procname", true),
    ("trace:vpid", true),
    ("loglevel", false),
    ("emf", false),
    ("callsite", false),
];

pub struct Pretty {
    path: Option<PathBuf>,
    options: Options,
}

/// The parameters that `flags` stand for. None if none of them is given.
pub fn implied(flags: &TextFlags) -> Result<Option<Params>> {
    let mut params = Params::new(PRETTY);
    let given = [flags.clock_cycles, flags.clock_date, flags.clock_gmt, flags.clock_seconds, flags.no_delta];
    for (key, _) in FLAGS.into_iter().zip(given).filter(|&(_, is_on)| is_on) {
        params.set(key, Value::Bool(true));
    }
    flags.color.iter().for_each(|when| params.set_text("color", when));
    flags.names.iter().try_for_each(|list| add_list(&mut params, "name", NAMES, list))?;
    flags.fields.iter().try_for_each(|list| add_list(&mut params, "field", FIELDS, list))?;
    Ok((!params.is_empty() || !flags.names.is_empty() || !flags.fields.is_empty()).then_some(params))
}

/// Adds one `-n` or `-f`. Its words stay through later ones, but `all` does not.
fn add_list(params: &mut Params, kind: &str, known: &Words, list: &str) -> Result<()> {
    let words: Vec<_> = list.split([',', ' ', '\t', '\n']).filter(|word| !word.is_empty()).collect();
    let has_all = words.contains(&"all");
    for &word in &words {
        let word = match (kind, word) {
            ("name", "none") if has_all => {
                return Err(Error::usage("--names has both `all` and `none`").remedy("leave one out"));
            }
            (_, "all") | ("name", "none") => continue,
            ("name", "arg" | "args") => "payload",
            ("name", "ctx") => "context",
            _ => word,
        };
        if !known.iter().any(|(name, _)| *name == word) {
            let error = Error::usage(format!("--{kind}s cannot have `{word}`"));
            return Err(error.remedy(did_you_mean(word, known.iter().map(|&(name, _)| name))));
        }
        params.set(format!("{kind}-{word}"), Value::Bool(true));
    }
    if !words.is_empty() {
        params.set_text(format!("{kind}-default"), if has_all { "show" } else { "hide" });
    }
    Ok(())
}

/// The value of the option `names` or `fields`.
fn shown(params: &mut Params, kind: &str, known: &Words) -> Result<String> {
    let default = params.choice(&format!("{kind}-default"), &["show", "hide"])?.map(|it| it == "show");
    let mut words = vec!["none"];
    for &(word, usually) in known {
        if params.flag(&format!("{kind}-{word}"))?.or(default).unwrap_or(usually) {
            words.push(word);
        }
    }
    Ok(words.join(","))
}

impl Pretty {
    /// `path` is that of `-w`.
    pub fn new(params: &mut Params, path: Option<PathBuf>) -> Result<Self> {
        let path = params.path("path")?.or(path);
        let mut options = Options::default();
        for key in FLAGS {
            options.set(key, params.is_on(key)?.to_string());
        }
        options.set("names", shown(params, "name", NAMES)?);
        options.set("fields", shown(params, "field", FIELDS)?);
        let colours = match params.choice("color", &["never", "auto", "always"])? {
            Some("always") => Colours::of_terminal(),
            None | Some("auto") if path.is_none() => Colours::of_terminal(),
            _ => Colours::Off,
        };
        options.set("color", (colours != Colours::Off).to_string());
        options.set("bright", (colours == Colours::Bright).to_string());
        // It changes nothing in Babeltrace either.
        params.flag("verbose")?;
        Ok(Self { path, options })
    }

    pub fn run(self, reader: Reader, inputs: &[PathBuf], context: &ReadContext) -> Result<()> {
        let registry = tracebridge::registry();
        let mut target = match Output::open(self.path.as_deref(), inputs)? {
            Output::Stdout => Target::new(&registry, "-", Some("text"))?,
            // The quotes keep an extension such as `.gz` from compressing the text.
            Output::File(path, file) => {
                Target::to_writer(&registry, format!("`{}`", path.display()), file, Some("text"))?
            }
        };
        target.context.options = self.options;
        target.context.report = context.report.clone();
        target.context.threads = context.threads;
        Graph::new(reader).to(target).run().map(drop)
    }

    pub fn run_empty(self) -> Result<()> {
        Output::open(self.path.as_deref(), &[]).map(drop)
    }
}
