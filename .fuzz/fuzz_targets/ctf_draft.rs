//! Metadata of the 2010 proposal, the name of a stream, and its bytes.

#![no_main]

use tracebridge_fuzz::{parts, read_folder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [metadata, name, stream] = parts(input)[..] {
        let name: String = name
            .iter()
            .take(40)
            .map(|&byte| char::from(byte))
            .filter(|it| it.is_ascii_alphanumeric() || *it == '_')
            .collect();
        read_folder(
            "ctf-draft",
            [("metadata", metadata), (if name.is_empty() { "a" } else { &name }, stream)],
        );
    }
});
