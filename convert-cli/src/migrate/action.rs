//! What is done with each trace and each other file that is found.

use std::{
    cell::Cell,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use tracebridge_core::{Graph, ReadContext, Reader, Registry, Result, Target};

use super::{
    destination::SYNCS_EACH_FILE,
    entry::{Entry, Settings},
    files::FileRecord,
};

/// Each method fills in what `entry` says of its output.
pub trait Action {
    fn on_trace(&self, reader: Reader, context: &ReadContext, entry: &mut Entry) -> Result<()>;

    fn on_copy(&self, _original: &Path, _entry: &mut Entry) -> Result<()> {
        Ok(())
    }
}

/// Only looks, as for `--dry-run`.
pub struct Look;

impl Action for Look {
    fn on_trace(&self, _: Reader, _: &ReadContext, _: &mut Entry) -> Result<()> {
        Ok(())
    }
}

/// Writes and verifies each output in a staging folder.
///
/// There outputs are numbered, not named: two may want one name, and a name that ends in `.gz`
/// would ask for compression.
pub struct WriteOutputs<'a> {
    registry: &'a Registry,
    settings: &'a Settings,
    staging: &'a Path,
    count: Cell<u64>,
}

impl<'a> WriteOutputs<'a> {
    pub fn new(registry: &'a Registry, settings: &'a Settings, staging: &'a Path) -> Self {
        Self { registry, settings, staging, count: Cell::new(0) }
    }

    fn next_path(&self, entry: &mut Entry) -> PathBuf {
        self.count.set(self.count.get() + 1);
        entry.staged = self.count.get().to_string();
        self.staging.join(&entry.staged)
    }
}

impl Action for WriteOutputs<'_> {
    fn on_trace(&self, reader: Reader, context: &ReadContext, entry: &mut Entry) -> Result<()> {
        let path = self.next_path(entry);
        let mut target = Target::new(self.registry, &path, Some(&self.settings.to))?;
        target.context.options = self.settings.output_options.clone().into_iter().collect();
        target.context.report = context.report.clone();
        target.context.threads = context.threads;
        target.context.temp_dir.clone_from(&context.temp_dir);
        target.verify = true;
        target.sync = SYNCS_EACH_FILE;
        for written in Graph::new(reader).to(target).run()? {
            entry.digest = written.digest.map(|digest| digest.to_string());
            (entry.first_ns, entry.last_ns) = written.nanos.unzip();
            entry.events = Some(written.events);
        }
        list_files(&path, entry)
    }

    fn on_copy(&self, original: &Path, entry: &mut Entry) -> Result<()> {
        let path = self.next_path(entry);
        let mut copy = File::create(&path)?;
        io::copy(&mut File::open(original)?, &mut copy)?;
        if SYNCS_EACH_FILE {
            copy.sync_all()?;
        }
        list_files(&path, entry)
    }
}

fn list_files(staged: &Path, entry: &mut Entry) -> Result<()> {
    entry.output_files = FileRecord::read_all(staged, &entry.output.clone().unwrap_or_default())?;
    Ok(())
}
