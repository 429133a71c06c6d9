//! The lines of a file as parts, so that a made-up trace can be damaged.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use tracebridge_core::{Part, Purpose, Result};

/// How the sink starts every line that is not an event.
const KIND: &[u8] = b"{\"kind\":\"";

pub fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let (mut file, mut line, mut start) = (BufReader::new(File::open(path)?), Vec::new(), 0);
    while file.read_until(b'\n', &mut line)? > 0 {
        let purpose = match line.strip_prefix(KIND) {
            None => Purpose::Events,
            Some(kind) if kind.starts_with(b"end\"") => Purpose::Footer,
            Some(_) => Purpose::Header,
        };
        let mut part = Part::new(purpose, "line", start..start + line.len() as u64);
        (part.events, part.magic, part.guarded) =
            ((purpose == Purpose::Events).into(), part.field(0, 1), Some(start));
        start = part.bytes.end;
        visit(part);
        line.clear();
    }
    Ok(())
}
