//! Whether a new output holds all that an earlier one does. What cannot be read is not proven.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use tracebridge_core::{
    Comparison, Error, Limits, ReadContext, Reader, Registry, Result, Source, model::EnvValue,
};

use super::{files::files_below, path::RelativePath};

/// Opens one of our outputs, whatever options and limits its source needed.
pub fn open_output(registry: &Registry, path: &Path, resources: &ReadContext) -> Result<Reader> {
    let mut context = ReadContext::default();
    context.threads = resources.threads;
    context.temp_dir.clone_from(&resources.temp_dir);
    context.limits = Limits::none();
    Reader::open(registry, path, &context)
}

/// Whether the events of the trace at `new` begin with all those of the trace at `old`, and its
/// environment has all the entries of that.
pub fn begins_with_events(registry: &Registry, new: &Path, old: &Path, context: &ReadContext) -> bool {
    let compare = || {
        let mut old = open_output(registry, old, context)?;
        let mut new = open_output(registry, new, context)?;
        let report = Comparison::default().run(&mut old, &mut new)?;
        Ok::<_, Error>((report, environment(&old).is_subset(&environment(&new))))
    };
    compare().is_ok_and(|(report, has_environment)| {
        // Each event that only the new trace has counts as a difference.
        let [in_old, in_new] = report.events;
        // Without events to go by, any file that opens would pass.
        let is_alike = in_old > 0 || !report.different_schemas;
        is_alike && has_environment && in_new.checked_sub(in_old) == Some(report.different_events)
    })
}

fn environment(reader: &Reader) -> HashSet<&(String, EnvValue)> {
    reader.schema().traces().iter().flat_map(|trace| &trace.environment).collect()
}

/// Whether each file at or below `old` is the start of its like at `new`, but for `most_wrong` bytes in all.
pub fn begins_with_bytes(new: &Path, old: &Path, most_wrong: u64) -> bool {
    let Ok(files) = files_below(old, &RelativePath::default()) else { return false };
    let mut wrong = 0;
    for file in files {
        match count_wrong_bytes(&file.below(new), &file.below(old), most_wrong - wrong) {
            Ok(Some(count)) => wrong += count,
            Ok(None) | Err(_) => return false,
        }
    }
    true
}

/// In how many bytes `old` differs from the start of `new`. None if in more than `most`, or if it is longer.
fn count_wrong_bytes(new: &Path, old: &Path, most: u64) -> io::Result<Option<u64>> {
    if !old.is_file() || !new.is_file() {
        return Ok(None);
    }
    let mut new = BufReader::with_capacity(1 << 16, File::open(new)?);
    let mut old = BufReader::with_capacity(1 << 16, File::open(old)?);
    let (mut wrong, mut total) = (0, 0);
    loop {
        let old_bytes = old.fill_buf()?;
        if old_bytes.is_empty() {
            // Any short text is but a few bytes from any other.
            return Ok((wrong * 8 <= total).then_some(wrong));
        }
        let new_bytes = new.fill_buf()?;
        let length = old_bytes.len().min(new_bytes.len());
        wrong += old_bytes.iter().zip(new_bytes).filter(|(old, new)| old != new).count() as u64;
        if length == 0 || wrong > most {
            return Ok(None);
        }
        total += length as u64;
        old.consume(length);
        new.consume(length);
    }
}
