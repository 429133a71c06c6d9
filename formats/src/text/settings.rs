//! The options of the text format, which follow Babeltrace's flags.

use tracebridge_core::{Error, OptionInfo, Options, Result, did_you_mean};

const FLAG: &str = "true|false";

pub(super) const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("clock-seconds", FLAG, "Show times as seconds from the clock's origin"),
    OptionInfo::new("clock-cycles", FLAG, "Show times as raw clock values"),
    OptionInfo::new("clock-date", FLAG, "Show the date before the time of day"),
    OptionInfo::new("clock-gmt", FLAG, "Show the time of day in UTC, not in the local zone"),
    OptionInfo::new("no-delta", FLAG, "Leave out the time since the previous line"),
    OptionInfo::new("clock-offset", "SECONDS", "Add this many seconds to every clock's offset"),
    OptionInfo::new("clock-offset-ns", "NANOSECONDS", "Add this many nanoseconds to every clock's offset"),
    OptionInfo::new(
        "names",
        "LIST",
        "Show the names of: payload, context, scope, header, all or none (default: payload,context)",
    ),
    OptionInfo::new(
        "fields",
        "LIST",
        "Show before an event's name: trace, trace:hostname, trace:domain, trace:procname, trace:vpid, \
         loglevel, emf, stream, all or none (default: trace:hostname,trace:procname,trace:vpid)",
    ),
    OptionInfo::new("indent", FLAG, "Spread each event over indented lines, a field on each"),
    OptionInfo::new("color", FLAG, "Colour the text with terminal codes"),
    OptionInfo::new(
        "bright",
        FLAG,
        "With color: use the codes for bright colours, where bold text is not bright",
    ),
    OptionInfo::new(
        "print-enum-flags",
        FLAG,
        "Show an enumeration's unknown value as the labels of its bits",
    ),
];

const NAMES: [&str; 9] = ["payload", "args", "arg", "context", "ctx", "scope", "header", "all", "none"];
const FIELDS: [&str; 11] = [
    "trace",
    "trace:hostname",
    "trace:domain",
    "trace:procname",
    "trace:vpid",
    "loglevel",
    "emf",
    "callsite",
    "stream",
    "all",
    "none",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TimeForm {
    TimeOfDay,
    DateAndTime,
    Seconds,
    Cycles,
}

/// Which parts of a line have their names shown.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names {
    pub payload: bool,
    pub context: bool,
    pub scope: bool,
    pub header: bool,
}

/// The terminal codes that start each kind of text, or none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Palette {
    pub strong: &'static str,
    pub field: &'static str,
    pub unknown: &'static str,
    pub event: &'static str,
    pub time: &'static str,
    pub reset: &'static str,
}

const COLOURS: Palette = Palette {
    strong: "\x1b[1m",
    field: "\x1b[36m",
    unknown: "\x1b[1m\x1b[1m\x1b[31m",
    event: "\x1b[1m\x1b[1m\x1b[35m",
    time: "\x1b[1m\x1b[1m\x1b[33m",
    reset: "\x1b[0m",
};

const BRIGHT_COLOURS: Palette =
    Palette { unknown: "\x1b[1m\x1b[91m", event: "\x1b[1m\x1b[95m", time: "\x1b[1m\x1b[93m", ..COLOURS };

impl Palette {
    pub fn paint(&self, colour: &str, text: &str) -> String {
        format!("{colour}{text}{}", self.reset)
    }

    /// The name of a part of the line that is not a field.
    pub fn caption(&self, name: &str) -> String {
        self.paint(self.strong, name) + " = "
    }
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub time_form: TimeForm,
    pub utc: bool,
    pub delta: bool,
    pub indent: bool,
    /// Nanoseconds to add to every clock's offset.
    pub offset: i128,
    pub names: Names,
    /// The words of the `fields` option, if it was given.
    pub fields: Option<Vec<&'static str>>,
    pub enum_flags: bool,
    pub palette: Palette,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let flag = |key| options.flag(key).map(Option::unwrap_or_default);
        let offset = |key| options.number::<i64>(key).map(|number| i128::from(number.unwrap_or(0)));
        let time_form = match (flag("clock-cycles")?, flag("clock-seconds")?, flag("clock-date")?) {
            (true, _, _) => TimeForm::Cycles,
            (_, true, _) => TimeForm::Seconds,
            (_, _, true) => TimeForm::DateAndTime,
            _ => TimeForm::TimeOfDay,
        };
        Ok(Self {
            time_form,
            utc: flag("clock-gmt")?,
            delta: !flag("no-delta")?,
            indent: flag("indent")?,
            offset: offset("clock-offset")? * 1_000_000_000 + offset("clock-offset-ns")?,
            names: Names::new(&words(options, "names", &NAMES)?.unwrap_or(vec!["payload", "context"]))?,
            fields: words(options, "fields", &FIELDS)?,
            enum_flags: flag("print-enum-flags")?,
            palette: match (flag("color")?, flag("bright")?) {
                (false, _) => Palette::default(),
                (true, false) => COLOURS,
                (true, true) => BRIGHT_COLOURS,
            },
        })
    }

    /// Whether the heading shows `field`, one of Babeltrace's words.
    pub fn shows(&self, field: &str) -> bool {
        match &self.fields {
            Some(fields) => fields.contains(&field) || fields.contains(&"all"),
            None => ["trace:hostname", "trace:procname", "trace:vpid"].contains(&field),
        }
    }
}

impl Names {
    fn new(words: &[&str]) -> Result<Self> {
        if words.contains(&"all") && words.contains(&"none") {
            return Err(Error::usage("`names` has both `all` and `none`").remedy("leave one out"));
        }
        let any = |spellings: &[&str]| words.iter().any(|word| *word == "all" || spellings.contains(word));
        Ok(Self {
            payload: any(&["payload", "args", "arg"]),
            context: any(&["context", "ctx"]),
            scope: any(&["scope"]),
            header: any(&["header"]),
        })
    }
}

/// The value of `key` as a list with commas, unless it is absent or empty.
fn words(options: &Options, key: &str, known: &[&'static str]) -> Result<Option<Vec<&'static str>>> {
    let find = |word: &str| {
        known.iter().copied().find(|&name| name == word).ok_or_else(|| {
            Error::usage(format!("`{key}` cannot have `{word}`"))
                .remedy(did_you_mean(word, known.iter().copied()))
        })
    };
    let given = options.text(key).unwrap_or_default().split([',', ' ']).filter(|word| !word.is_empty());
    let words: Vec<_> = given.map(find).collect::<Result<_>>()?;
    Ok((!words.is_empty()).then_some(words))
}
