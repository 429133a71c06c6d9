//! The text of a `-p` of Babeltrace's command line.

#![no_main]

#[allow(dead_code, reason = "only the command looks into the values")]
#[path = "../../convert-cli/src/cli/babeltrace/value.rs"]
mod value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = value::parse_params(&String::from_utf8_lossy(input));
});
