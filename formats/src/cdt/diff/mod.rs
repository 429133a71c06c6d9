//! Compares two recordings tick by tick, as the game's own `dbg diff` does.

mod channels;
mod fields;
mod pretty;
mod report;
mod schema7;
#[cfg(test)]
mod tests;
mod ticks;
mod value;

use tracebridge_core::{Comparison, Error, Result, Source, codes};

use self::{channels::Rules, report::Divergence, ticks::Ticks};
pub use self::{report::TickReport, schema7::is_optional_channel_key};
use super::msgpack::{Reader, Token};

/// The channels that both traces must list, in the order in which that is checked.
const REQUIRED_CHANNELS: [&str; 5] =
    ["checkpoint", "sim_state", "entity_samples", "rng_stream", "timing_samples"];

/// Finds the first tick at which two traces differ, and every channel's mismatch at that tick.
///
/// It holds one row of each trace at a time, and stops reading at the first difference. Both
/// traces must have come from the rows of a CDT file, through any chain of formats, and their
/// ticks must not fall. It is an error if there is no tick or no channel to compare.
pub fn diff_by_tick(expected: &mut dyn Source, actual: &mut dyn Source) -> Result<TickReport> {
    diff_by_tick_with(expected, actual, &Comparison::default())
}

/// Like [`diff_by_tick`], without the fields that `comparison` ignores. Its other settings have
/// no effect, since neither times nor metadata are compared.
pub fn diff_by_tick_with(
    expected: &mut dyn Source,
    actual: &mut dyn Source,
    comparison: &Comparison,
) -> Result<TickReport> {
    let (mut expected, mut actual) = (Ticks::new(expected, "first")?, Ticks::new(actual, "second")?);
    for channel in REQUIRED_CHANNELS {
        let (expected_has, actual_has) = (expected.has_channel(channel), actual.has_channel(channel));
        if !(expected_has && actual_has) {
            return Ok(TickReport::new(
                0,
                Some(Divergence::MissingChannel { channel, expected_has, actual_has }),
            ));
        }
    }
    let rules = Rules::new([expected.schema_version(), actual.schema_version()], comparison);
    let (mut checked, mut saw_channel) = (0, false);
    loop {
        let divergence = match (expected.next()?, actual.next()?) {
            (None, None) if checked == 0 => {
                return Err(Error::invalid(codes::NO_MATCH, "there is no tick to compare")
                    .remedy("check the time window and the filters"));
            }
            (None, None) if !saw_channel => {
                return Err(Error::invalid(codes::NO_MATCH, "no tick has a channel to compare")
                    .remedy("drop or ignore fewer fields"));
            }
            (None, None) => return Ok(TickReport::new(checked, None)),
            (Some((tick, left)), Some((other, right))) if tick == other => {
                saw_channel = saw_channel || rules.has_any_channel(left);
                let is_surely_equal = left == right && !has_nan(left);
                let channels =
                    if is_surely_equal { Vec::new() } else { channels::compare(left, right, &rules) };
                (!channels.is_empty()).then_some(Divergence::Channels { tick, channels })
            }
            (left, right) => {
                let sides = [(left, true), (right, false)].into_iter();
                let first = sides.filter_map(|(row, in_expected)| Some((row?.0, in_expected))).min();
                first.map(|(tick, in_expected)| Divergence::MissingTick { tick, in_expected })
            }
        };
        checked += 1;
        if divergence.is_some() {
            return Ok(TickReport::new(checked, divergence));
        }
    }
}

/// Whether a row can differ from its own copy, because the game holds NaN unequal to NaN.
fn has_nan(row: &[u8]) -> bool {
    let mut reader = Reader::new(row);
    std::iter::from_fn(|| reader.token()).any(|token| match token {
        Token::Single(bits) => f32::from_bits(bits).is_nan(),
        Token::Double(bits) => f64::from_bits(bits).is_nan(),
        _ => false,
    })
}
