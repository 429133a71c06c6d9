//! Looks for lost events by each stream's counter.
//!
//! A jump alone proves nothing, because threads that share a stream append out of order. So the
//! numbers that were jumped over are set against those that came late.

use std::collections::BTreeMap;

use tracebridge_core::{Error, codes};

#[derive(Default)]
pub struct Counters(BTreeMap<u32, Counter>);

struct Counter {
    next: u32,
    missing: u64,
    /// The offset of the first event after a jump that is still open.
    jumped_at: u64,
}

impl Counters {
    pub fn see(&mut self, stream: u32, number: u32, offset: u64) {
        let counter = self.0.entry(stream).or_insert(Counter { next: number, missing: 0, jumped_at: 0 });
        let Ok(ahead) = u64::try_from(number.wrapping_sub(counter.next).cast_signed()) else {
            counter.missing = counter.missing.saturating_sub(1);
            return;
        };
        if counter.missing == 0 {
            counter.jumped_at = offset;
        }
        counter.missing = counter.missing.saturating_add(ahead);
        counter.next = number.wrapping_add(1);
    }

    /// A warning for each stream in which some numbers never came.
    pub fn gaps(&self) -> impl Iterator<Item = Error> {
        self.0.iter().filter(|(_, counter)| counter.missing > 0).map(|(stream, counter)| {
            let cause = format!("the counter of stream {stream} skips {} events", counter.missing);
            let remedy =
                "unless the trace was filtered, look for lost packets between the program and the file";
            Error::invalid(codes::COUNTER_GAP, cause).at_byte(counter.jumped_at).remedy(remedy)
        })
    }
}
