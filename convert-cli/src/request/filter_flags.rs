//! The flags that choose events.

use std::{ops::RangeInclusive, time::Duration};

use clap::Args;

use super::values::span;
use crate::{Condition, Error, Filter, Moment, Result, did_you_mean, model::Level};

#[derive(Args, Clone)]
#[command(next_help_heading = "Filters")]
pub struct FilterFlags {
    /// Drop events before this time: 14:03:07.25, "2024-05-01 14:03", 2024-05-01T14:03:07Z, seconds
    /// from the clock's origin, or a span after the first event such as +1.5s
    #[arg(short, long, value_name = "TIME", allow_negative_numbers = true)]
    begin: Option<Moment>,
    /// Drop events after this time
    #[arg(short, long, value_name = "TIME", allow_negative_numbers = true)]
    end: Option<Moment>,
    /// End the window so long after --begin, or after the first event
    #[arg(long, value_name = "SPAN", value_parser = span, conflicts_with_all = ["end", "timerange"])]
    #[arg(hide_short_help = true)]
    duration: Option<u64>,
    /// Both ends at once
    #[arg(long, value_name = "BEGIN,END", value_parser = time_range, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["begin", "end"], hide_short_help = true)]
    timerange: Option<(Moment, Moment)>,
    /// Keep these raw clock values or ticks, both ends included; either end may be left out
    #[arg(long, value_name = "A-B", value_parser = cycles, allow_hyphen_values = true)]
    #[arg(hide_short_help = true)]
    cycles: Option<RangeInclusive<u64>>,
    /// Keep events whose name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    name: Vec<String>,
    /// Drop events whose name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Keep the traces whose path, name or host matches; may be repeated
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    trace: Vec<String>,
    /// Keep events of streams whose name matches; may be repeated
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    stream: Vec<String>,
    /// Like --stream, but any part of the name may match, as with Chronon's trace_reader
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    unit: Vec<String>,
    /// Keep events of this level or a more severe one, such as error, warning, info or debug
    #[arg(long, value_parser = level, hide_short_help = true)]
    level: Option<Level>,
    /// Keep events whose fields pass, as in 'prev_pid == 42 && comm ~ "ssh*"'
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<Condition>,
    /// Stop after so many events; 0 is no limit
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

impl FilterFlags {
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        (filter.begin, filter.end) = self.timerange.clone().unzip();
        (filter.begin, filter.end) = (filter.begin.or(self.begin.clone()), filter.end.or(self.end.clone()));
        (filter.cycles, filter.level) = (self.cycles.clone(), self.level);
        let literally = |unit: &str| {
            unit.chars()
                .flat_map(|it| "[]{}\\".contains(it).then_some('\\').into_iter().chain([it]))
                .collect::<String>()
        };
        filter.streams = self
            .stream
            .iter()
            .cloned()
            .chain(self.unit.iter().map(|unit| format!("*{}*", literally(unit))))
            .collect();
        (filter.names, filter.excluded_names) = (self.name.clone(), self.exclude.clone());
        filter.duration = self.duration.map(Duration::from_nanos);
        filter.traces.clone_from(&self.trace);
        filter.conditions.clone_from(&self.conditions);
        filter.limit = self.limit.filter(|&limit| limit > 0);
        filter
    }
}

pub fn time_range(text: &str) -> Result<(Moment, Moment)> {
    let bare =
        text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).filter(|it| !it.contains(']'));
    let (begin, end) =
        bare.unwrap_or(text).split_once(',').ok_or_else(|| Error::usage("write it as BEGIN,END"))?;
    Ok((begin.parse()?, end.parse()?))
}

fn cycles(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, ""));
    let bound = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { text.trim().parse() };
    match (bound(first, 0), bound(last, u64::MAX)) {
        (Ok(first), Ok(last)) => Ok(first..=last),
        _ => Err("write it like 1000-2000, 1000- or -2000".to_owned()),
    }
}

/// Takes LTTng's and syslog's spellings too.
fn level(text: &str) -> Result<Level, String> {
    let text = text.to_lowercase().replace(['_', ':'], "-");
    let text = text.strip_prefix("trace-").unwrap_or(&text);
    let by_number = || text.parse().ok().and_then(|number: usize| Level::ALL.get(number));
    let by_name = Level::ALL.iter().find(|(_, name)| *name == text);
    let by_start = || Level::ALL.iter().find(|(_, name)| text.len() >= 3 && name.starts_with(text));
    let known = by_name.or_else(by_start).or_else(by_number);
    known.map(|&(level, _)| level).ok_or_else(|| did_you_mean(text, Level::ALL.map(|(_, name)| name)))
}
