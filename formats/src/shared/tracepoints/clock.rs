//! The kernel's trace clocks, as clocks of the model.

use tracebridge_core::model::Clock;

const GIGAHERTZ: u64 = 1_000_000_000;

/// The clock that tracefs calls `name`.
///
/// Its origin is its own name. That relates it to other recordings on the same clock, and lets a merge
/// take the date from one that has it.
pub(crate) fn named(name: &str) -> Clock {
    let (name, frequency) = match name {
        // perf stamps its samples with the scheduler's clock too.
        "local" | "global" | "perf" => ("local", Some(GIGAHERTZ)),
        "mono" => ("monotonic", Some(GIGAHERTZ)),
        "mono_raw" => ("monotonic_raw", Some(GIGAHERTZ)),
        "boot" => ("boottime", Some(GIGAHERTZ)),
        "tai" | "realtime" | "tsc2nsec" => (name, Some(GIGAHERTZ)),
        "uptime" => (name, Some(100)),
        _ => (name, None),
    };
    let mut clock = Clock::new(name, frequency);
    match name {
        "realtime" => clock.unix_epoch = true,
        // It only numbers the events of one recording.
        "counter" => {}
        _ => clock.origin = Some(name.to_owned()),
    }
    clock
}

/// Says that the raw value 0 of `clock` is `nanos` after the start of 1970.
pub(crate) fn set_date(clock: &mut Clock, nanos: i128) {
    clock.set_offset(nanos);
    clock.unix_epoch = true;
    clock.origin = None;
}
