//! What the fuzz targets share: reading made-up files as `tracebridge check` does.

pub mod framing;

use std::{fs, path::Path};

use tracebridge_core::{Batch, ReadContext, Reader, Report, Source};

/// Stands between the files or parts of one fuzz input.
pub const SEPARATOR: &[u8] = b"\n--8<--\n";

pub fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = memchr::memmem::find(input, SEPARATOR) {
        parts.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

pub fn read_file(format: &str, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(format, file.path());
}

pub fn read_folder<'a>(format: &str, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
    read(format, folder.path());
}

/// The context of `tracebridge check --from FORMAT`.
pub fn salvaging(format: &str) -> ReadContext {
    let mut context = ReadContext::default();
    (context.format, context.report) = (Some(format.to_owned()), Report::new(true));
    (context.threads, context.thorough) = (1, true);
    context
}

fn read(format: &str, path: &Path) {
    let registry = tracebridge_formats::registry();
    // Without its feature, a format would refuse every input, and its target would test nothing.
    registry.by_name(format).unwrap();
    if let Ok(mut reader) = Reader::open(&registry, path, &salvaging(format)) {
        drain(&mut reader, usize::MAX);
    }
}

/// Reads up to `batches`, and checks that each event's values are just what its class says.
pub fn drain(source: &mut dyn Source, batches: usize) {
    let mut batch = Batch::default();
    for _ in 0..batches {
        let outcome = source.read(&mut batch);
        batch.validate().unwrap();
        batch.views().for_each(|event| _ = event.nanos());
        if outcome != Ok(true) {
            break;
        }
    }
}
