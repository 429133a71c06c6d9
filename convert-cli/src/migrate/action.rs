//! What is done with each trace and each other file that is found.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tracebridge_core::{Graph, ReadContext, Reader, Registry, Result, Target};

use super::{
    destination::SYNCS_EACH_FILE,
    entry::{Entry, Settings},
    files::FileRecord,
};

/// The manifest lists the names of a trace's events only if they take no more than this.
const NAME_BYTES: usize = 64 << 10;

/// Each method fills in what `entry` says of its output.
pub trait Action {
    fn on_trace(&self, reader: Reader, context: &ReadContext, entry: &mut Entry) -> Result<()>;

    fn on_copy(&self, _original: &Path, _entry: &mut Entry) -> Result<()> {
        Ok(())
    }

    /// Called for a file that holds a trace of `format`, and is neither converted nor copied.
    fn on_left_behind(&self, _original: &Path, _format: &str, _entry: &Entry) -> Result<()> {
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
        let mut path = self.next_path(entry);
        if let Some(output) = entry.output.as_ref().filter(|_| self.settings.pack.is_some()) {
            // The name asks for the packing, and becomes that of the folder inside.
            let name = String::from_utf8_lossy(output.name());
            fs::create_dir(&path)?;
            path.push(&*name);
            entry.staged = format!("{}/{name}", entry.staged);
        }
        let mut target = target(self.registry, &path, self.settings, context)?;
        target.verify = true;
        target.sync = SYNCS_EACH_FILE;
        for written in Graph::new(reader).to(target).run()? {
            entry.digest = written.digest.map(|digest| digest.to_string());
            (entry.first_ns, entry.last_ns) = written.nanos.unzip();
            entry.events = Some(written.events);
            entry.names =
                written.names.filter(|names| names.keys().map(String::len).sum::<usize>() <= NAME_BYTES);
        }
        list_files(&path, entry)
    }

    fn on_copy(&self, original: &Path, entry: &mut Entry) -> Result<()> {
        let path = self.next_path(entry);
        let mut copy = File::create(&path)?;
        let mut original = File::open(original)?;
        io::copy(&mut original, &mut copy)?;
        copy.set_modified(original.metadata()?.modified()?)?;
        if SYNCS_EACH_FILE {
            copy.sync_all()?;
        }
        list_files(&path, entry)
    }
}

/// The output at `path`, written as `settings` say.
pub fn target(
    registry: &Registry,
    path: &Path,
    settings: &Settings,
    context: &ReadContext,
) -> Result<Target> {
    let mut target = Target::new(registry, path, Some(&settings.to))?;
    let defaults = target.format().info().archive_options.iter();
    let mut options: BTreeMap<_, _> =
        defaults.map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    options.extend(settings.output_options.clone());
    target.context.options = options.into_iter().collect();
    target.context.report = context.report.clone();
    target.context.threads = context.threads;
    target.context.temp_dir.clone_from(&context.temp_dir);
    Ok(target)
}

fn list_files(staged: &Path, entry: &mut Entry) -> Result<()> {
    entry.output_files = FileRecord::read_all(staged, &entry.output.clone().unwrap_or_default())?;
    Ok(())
}
