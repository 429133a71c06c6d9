//! Notices what would trip Heph's `convert_trace` in a foreign trace, for one warning at the end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracebridge_core::{Error, codes, short::ByteSet};

/// The tool moves events that start in one microsecond apart, in time that grows with the square of their
/// number. Recorded programs stay far below this many.
const CROWD: u32 = 32;

/// What the tool would copy into its JSON as it is. Encoders on any thread note it here.
#[derive(Default)]
pub struct BadJson {
    has_special_text: AtomicBool,
    has_non_number: AtomicBool,
}

/// Bytes that are UTF-8 and need no escape.
pub const HARMLESS: ByteSet<2> = ByteSet::new(b' '..=0x7f, *b"\"\\");

impl BadJson {
    #[inline]
    pub fn see_text(&self, text: &[u8]) {
        if needs_escape(text) {
            self.see_special_text();
        }
    }

    #[inline]
    pub fn see_special_text(&self) {
        self.has_special_text.store(true, Relaxed);
    }

    #[inline]
    pub fn see_float(&self, value: f64) {
        if !value.is_finite() {
            self.has_non_number.store(true, Relaxed);
        }
    }
}

#[inline]
pub fn needs_escape(text: &[u8]) -> bool {
    const PLAIN: ByteSet<2> = ByteSet::new(b' '..=0xff, *b"\"\\");
    !PLAIN.has_all(text)
}

/// Counts the events of a stream that start in one microsecond.
#[derive(Default)]
pub struct Crowd {
    microsecond: u64,
    events: u32,
    pub was_large: bool,
}

impl Crowd {
    #[inline]
    pub fn see(&mut self, nanos: u64) {
        let microsecond = nanos / 1000;
        self.events = if microsecond == self.microsecond { self.events.saturating_add(1) } else { 1 };
        self.microsecond = microsecond;
        self.was_large |= self.events >= CROWD;
    }
}

pub fn warning(json: &BadJson, is_crowded: bool) -> Option<Error> {
    let faults = [
        (
            json.has_special_text.load(Relaxed),
            "does not escape the quotes, backslashes or controls in its texts",
        ),
        (json.has_non_number.load(Relaxed), "writes its NaN or infinity as invalid JSON"),
        (is_crowded, "moves its many events of one microsecond apart, which can take very long"),
    ];
    let faults: Vec<_> =
        faults.into_iter().filter_map(|(is_found, fault)| is_found.then_some(fault)).collect();
    let cause = format!("the output is sound, but Heph's convert_trace {}", faults.join(", and "));
    let remedy = "for a timeline, convert with --to perfetto or --to chrome";
    (!faults.is_empty()).then(|| Error::invalid(codes::TOOL_LIMIT, cause).remedy(remedy))
}
