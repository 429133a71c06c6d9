//! CTF metadata, then its streams.

#![no_main]

use tracebridge_fuzz::{parts, read_folder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read_folder("ctf", ["metadata", "a", "b"].into_iter().zip(parts(input)));
});
