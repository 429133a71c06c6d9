//! A whole CDT file, or the payloads of one.

#![no_main]

use tracebridge_fuzz::{framing::cdt_file, parts, read_file};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match &parts(input)[..] {
        [file] => read_file("cdt", file),
        payloads => read_file("cdt", &cdt_file(payloads)),
    }
});
