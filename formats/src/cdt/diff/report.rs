//! The result of a comparison by tick, for scripts and for people.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{channels::ChannelMismatch, value::Value};

/// The text shows this many differences of a channel, each cut to this many characters.
const SHOWN_LINES: usize = 8;
const SHOWN_CHARACTERS: usize = 160;

/// What [`diff_by_tick`](super::diff_by_tick) found.
///
/// It serialises to the JSON report of the game's `dbg diff`, and displays as a few lines of text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TickReport {
    checked: u64,
    divergence: Option<Divergence>,
}

#[derive(Clone, Debug)]
pub(super) enum Divergence {
    MissingChannel { channel: &'static str, expected_has: bool, actual_has: bool },
    MissingTick { tick: i32, in_expected: bool },
    Channels { tick: i32, channels: Vec<ChannelMismatch> },
}

impl TickReport {
    pub(super) fn new(checked: u64, divergence: Option<Divergence>) -> Self {
        Self { checked, divergence }
    }

    /// Whether the traces agree at every tick.
    pub fn is_equal(&self) -> bool {
        self.divergence.is_none()
    }
}

impl Divergence {
    fn to_value(&self) -> Value {
        let (kind, tick, detail) = match *self {
            Self::MissingChannel { channel, expected_has, actual_has } => {
                let detail = [
                    ("channel", channel.into()),
                    ("expected_has", Value::Bool(expected_has)),
                    ("actual_has", Value::Bool(actual_has)),
                ];
                ("missing_channel", -1, Value::record(detail))
            }
            Self::MissingTick { tick, .. } => ("missing_tick", tick, Value::Nil),
            Self::Channels { tick, ref channels } => {
                let rows = channels.iter().map(|&ChannelMismatch { kind, channel, ref detail, .. }| {
                    Value::record([
                        ("kind", kind.into()),
                        ("channel", channel.into()),
                        ("detail", detail.clone()),
                    ])
                });
                let detail =
                    [("mismatch_count", channels.len().into()), ("mismatches", Value::List(rows.collect()))];
                ("tick_mismatch", tick, Value::record(detail))
            }
        };
        Value::record([
            ("kind", kind.into()),
            ("tick_index", Value::Integer(tick.into())),
            ("detail", detail),
        ])
    }
}

impl Serialize for TickReport {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let report = Value::record([
            ("schema_version", Value::Integer(1)),
            ("status", if self.is_equal() { "ok" } else { "diverged" }.into()),
            ("checked_count", Value::Integer(self.checked.into())),
            ("tick_start", Value::Nil),
            ("tick_end", Value::Nil),
            ("mismatch", self.divergence.as_ref().map_or(Value::Nil, Divergence::to_value)),
        ]);
        report.serialize(out)
    }
}

impl fmt::Display for TickReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.divergence {
            None => write!(out, "the traces agree at every tick ({} checked)", self.checked),
            Some(Divergence::MissingChannel { channel, expected_has, actual_has }) => {
                let side = match (expected_has, actual_has) {
                    (true, _) => "the second trace lacks",
                    (_, true) => "the first trace lacks",
                    _ => "both traces lack",
                };
                write!(out, "{side} the channel {channel}")
            }
            Some(Divergence::MissingTick { tick, in_expected }) => {
                let side = if *in_expected { "second" } else { "first" };
                write!(out, "the {side} trace lacks tick {tick} ({} checked)", self.checked)
            }
            Some(Divergence::Channels { tick, channels }) => {
                write!(out, "the traces diverge at tick {tick} ({} checked)", self.checked)?;
                channels.iter().try_for_each(|channel| show_channel(out, channel))
            }
        }
    }
}

fn show_channel(out: &mut fmt::Formatter<'_>, mismatch: &ChannelMismatch) -> fmt::Result {
    write!(out, "\n{}", mismatch.channel)?;
    for line in mismatch.lines.iter().take(SHOWN_LINES) {
        let mut letters = line.chars().map(|letter| if letter.is_control() { '\u{fffd}' } else { letter });
        let shown: String = letters.by_ref().take(SHOWN_CHARACTERS).collect();
        write!(out, "\n  {shown}{}", if letters.next().is_some() { "..." } else { "" })?;
    }
    match mismatch.lines.len().saturating_sub(SHOWN_LINES) {
        0 => Ok(()),
        more => write!(out, "\n  and {more} more; --json lists them all"),
    }
}
