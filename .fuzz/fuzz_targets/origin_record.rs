//! CTF metadata, its stream, and the payloads of its origin record.

#![no_main]

use tracebridge_fuzz::{framing::origin_record, parts, read_folder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [metadata, stream, payloads @ ..] = &parts(input)[..] {
        let record = origin_record(payloads);
        read_folder("ctf", [("metadata", *metadata), ("a", stream), ("tracebridge/origin", &record)]);
    }
});
