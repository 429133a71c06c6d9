//! A whole file of the format `dmesg`.

#![no_main]

use tracebridge_fuzz::read_file;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read_file("dmesg", input);
});
