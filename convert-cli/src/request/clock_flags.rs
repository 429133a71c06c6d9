//! The flags that place inputs on one time line.

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};

use crate::{Align, Error, Result, Retiming, parse_duration};

#[derive(Args, Clone)]
#[command(next_help_heading = "Clocks and merging")]
pub struct ClockFlags {
    /// How to line up inputs whose clocks are not related
    #[arg(long, value_name = "HOW")]
    align: Option<Alignment>,
    /// Move times by a span such as -1.5s or 200us. INPUT is a path or a number from 1 [default: all]
    #[arg(long, value_name = "[INPUT=]SPAN", allow_hyphen_values = true)]
    shift: Vec<String>,
    /// The frequency of clocks that state none, such as 3.2GHz; with INPUT, of all its clocks
    #[arg(long, value_name = "[INPUT=]HZ", hide_short_help = true)]
    clock_frequency: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Alignment {
    /// Each starts when the first input does
    Start,
    /// All clocks count from the same moment
    #[value(alias = "none", alias = "raw")]
    Origin,
}

impl ClockFlags {
    /// `correlate` is Babeltrace's way to ask for `--align origin`.
    pub fn align(&self, correlate: bool) -> Align {
        match self.align {
            Some(Alignment::Start) => Align::Start,
            Some(Alignment::Origin) => Align::Origin,
            None if correlate => Align::Origin,
            None => Align::Clocks,
        }
    }

    /// The change to the clocks of each of `inputs`.
    pub fn retimings(&self, inputs: &[PathBuf]) -> Result<Vec<Retiming>> {
        let mut retimings = vec![Retiming::default(); inputs.len()];
        for flag in &self.shift {
            let (input, text) = addressee(flag, inputs)?;
            let wrong =
                || Error::usage(format!("`{text}` is not a span")).remedy("write it like -1.5s or 200us");
            let shift = parse_duration(text).ok_or_else(wrong)?;
            let addressed =
                retimings.iter_mut().enumerate().filter(|(index, _)| input.is_none_or(|it| it == *index));
            addressed.for_each(|(_, retiming)| retiming.shift = retiming.shift.saturating_add(shift));
        }
        for flag in &self.clock_frequency {
            let (input, text) = addressee(flag, inputs)?;
            let wrong =
                || Error::usage(format!("`{text}` is not a frequency")).remedy("write it like 60 or 3.2GHz");
            let hertz = Some(frequency(text).ok_or_else(wrong)?.get());
            match input {
                Some(index) => retimings[index].frequency = hertz,
                None => retimings.iter_mut().for_each(|retiming| retiming.default_frequency = hertz),
            }
        }
        Ok(retimings)
    }
}

/// Splits `[INPUT=]VALUE`.
fn addressee<'a>(flag: &'a str, inputs: &[PathBuf]) -> Result<(Option<usize>, &'a str)> {
    let Some((input, value)) = flag.rsplit_once('=') else { return Ok((None, flag)) };
    let by_number = || input.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < inputs.len());
    let index =
        inputs.iter().position(|path| path == Path::new(input)).or_else(by_number).ok_or_else(|| {
            Error::usage(format!("`{input}` is none of the inputs"))
                .remedy("give its path as above, or its number from 1")
        })?;
    Ok((Some(index), value))
}

fn frequency(text: &str) -> Option<NonZeroU64> {
    let text = text.trim().to_lowercase();
    let text = text.strip_suffix("hz").unwrap_or(&text);
    let prefixes = [('k', 1e3), ('m', 1e6), ('g', 1e9)];
    let (number, scale) = prefixes
        .iter()
        .find_map(|&(prefix, scale)| Some((text.strip_suffix(prefix)?, scale)))
        .unwrap_or((text, 1.0));
    NonZeroU64::new((number.trim().parse::<f64>().ok().filter(|it| it.is_finite())? * scale).round() as u64)
}
