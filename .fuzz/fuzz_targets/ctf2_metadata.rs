//! CTF 2 metadata, plain or in packets.

#![no_main]

use tracebridge_fuzz::read_folder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read_folder("ctf2", [("metadata", input)]);
});
