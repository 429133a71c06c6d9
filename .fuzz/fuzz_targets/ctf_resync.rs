//! CTF metadata, then a damaged stream: salvaged as a file, and as it arrives piece by piece.

#![no_main]

use std::io::{self, Cursor, Read};

use tracebridge_core::Reader;
use tracebridge_fuzz::{drain, parts, read_folder, salvaging};

/// Gives a few bytes at a time.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = out.len().min(97);
        self.0.read(&mut out[..length])
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [metadata, stream, ..] = parts(input)[..] else { return };
    read_folder("ctf", [("metadata", metadata), ("a", stream)]);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, metadata).unwrap();
    let mut context = salvaging("ctf");
    context.options = [("metadata", file.path().to_str().unwrap())].into_iter().collect();
    context.prompt = true;
    let trickle = Trickle(Cursor::new(stream.to_vec()));
    if let Ok(mut reader) = Reader::from_read(&tracebridge_formats::registry(), "link", trickle, &context) {
        drain(&mut reader, usize::MAX);
    }
});
