//! The texts of `--where` and `--begin`.

#![no_main]

use tracebridge_core::{Condition, Moment};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    _ = (text.parse::<Condition>(), text.parse::<Moment>());
});
