//! Gives back one trace or file: writes it aside, compares it with the manifest, and moves it into place.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use tracebridge_core::{Error, Graph, ReadContext, Result, Scratch, Target, codes};

use super::{Likeness, Restoration, Restored, places::Task};
use crate::migrate::{
    commit::rename_to_free_name,
    entry::{Entry, Fate},
    files::FileRecord,
    naming::PACKED,
    path::RelativePath,
    proof::open_output,
};

/// How many files a line names.
const NAMED_FILES: usize = 3;

pub struct Restorer {
    pub settings: Restoration,
    pub context: ReadContext,
}

impl Restorer {
    pub fn restore(&self, task: &Task) -> Restored {
        let (status, detail) = match (&task.place, &task.part.output) {
            (Some(_), _) if self.settings.dry_run => (Likeness::Planned, String::new()),
            (Some(place), Some(output)) => self
                .attempt(task, place, output)
                .unwrap_or_else(|error| (Likeness::Failed, error.to_string())),
            _ => (Likeness::NotArchived, why_absent(&task.part).to_owned()),
        };
        self.settings.progress.advance(task.stored_bytes());
        let place = task.place.clone().filter(|_| status != Likeness::Failed);
        Restored { source: task.part.source.clone(), place, format: task.part.format.clone(), status, detail }
    }

    fn attempt(
        &self,
        task: &Task,
        place: &RelativePath,
        output: &RelativePath,
    ) -> Result<(Likeness, String)> {
        let Restoration { archive, destination, .. } = &self.settings;
        if let Some(file) =
            task.part.output_files.iter().find(|file| !file.is_intact(archive).unwrap_or(false))
        {
            let error = Error::invalid(
                codes::DIFFERENT,
                format!("`{}` is missing from the archive, or changed", file.path),
            );
            return Err(error.remedy("`tracebridge convert --salvage` may save a part of it"));
        }
        fs::create_dir_all(destination).map_err(|error| Error::from(error).in_file(destination))?;
        let scratch = Scratch::new(destination)?;
        // The name may ask for compression.
        let is_compressed = place.without_extension(&PACKED).is_some() && task.originals.len() <= 1;
        let name = RelativePath::default().join(if is_compressed { place.name() } else { b"trace" });
        let staged = name.below(scratch.path());
        let mut may_differ_in = "";
        match task.part.format.as_deref().filter(|_| task.part.digest.is_some()) {
            Some(format) => {
                may_differ_in = self.write_trace(task, &output.below(archive), &staged, format)?
            }
            None => copy(&output.below(archive), &staged)?,
        }
        let files = FileRecord::read_all(&staged, place)?;
        self.move_into_place(task, &files, &staged, place)?;
        Ok(judge(task, &files, place, if is_compressed { "compression" } else { may_differ_in }))
    }

    /// Returns in what the format's files may differ.
    fn write_trace(&self, task: &Task, stored: &Path, staged: &Path, format: &str) -> Result<&'static str> {
        let registry = &self.settings.registry;
        let mut target = Target::new(registry, staged, Some(format))?;
        let names: Vec<_> = task.originals.iter().map(|file| file.path.below(Path::new(""))).collect();
        // The first release recorded no options.
        let options = target.format().options_like(&[], &names).into_iter();
        let mut options: BTreeMap<_, _> =
            options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        options.extend(task.part.source_options.clone());
        target.context.options = options.into_iter().collect();
        target.context.threads = self.context.threads;
        target.context.temp_dir.clone_from(&self.context.temp_dir);
        target.context.allows_empty = true;
        target.verify = true;
        let may_differ_in = target.format().info().may_differ_in;
        Graph::new(open_output(registry, stored, &self.context)?).to(target).run()?;
        Ok(may_differ_in)
    }

    /// Moves no file unless each has a free place, or is there already.
    fn move_into_place(
        &self,
        task: &Task,
        files: &[FileRecord],
        staged: &Path,
        place: &RelativePath,
    ) -> Result<()> {
        let root = &self.settings.destination;
        let mut missing = Vec::new();
        for file in files {
            if let Some(link) = file.path.folders().iter().find(|folder| folder.below(root).is_symlink()) {
                return Err(Error::invalid(codes::LINK, format!("`{link}` is a link")).remedy("remove it"));
            }
            if !file.path.is_present(root) {
                missing.push(file);
            } else if !file.is_intact(root).unwrap_or(false) {
                let cause = format!("`{}` is there already, with other content", file.path);
                return Err(Error::invalid(codes::OUTPUT_EXISTS, cause).remedy("move it away"));
            }
        }
        for file in missing {
            let inner = RelativePath::default().join(file.path.after(place));
            let original = original_of(task, file, place);
            if let Some(nanos) =
                original.and_then(|it| it.modified).or(task.modified.filter(|_| task.part.digest.is_some()))
            {
                File::options()
                    .write(true)
                    .open(inner.below(staged))?
                    .set_modified(UNIX_EPOCH + Duration::from_nanos(nanos))?;
            }
            let to = file.path.below(root);
            fs::create_dir_all(to.parent().unwrap_or(root))?;
            rename_to_free_name(&inner.below(staged), &to)?;
        }
        Ok(())
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let (mut original, mut copy) = (File::open(from)?, File::create_new(to)?);
    std::io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)?;
    Ok(copy.sync_all()?)
}

/// The original of a `file` of what is restored at `place`.
fn original_of<'a>(task: &'a Task, file: &FileRecord, place: &RelativePath) -> Option<&'a FileRecord> {
    let path = task.part.source.join(file.path.after(place));
    task.originals.binary_search_by(|original| original.path.cmp(&path)).ok().map(|at| &task.originals[at])
}

fn judge(task: &Task, files: &[FileRecord], place: &RelativePath, may_differ_in: &str) -> (Likeness, String) {
    let Task { part, originals, .. } = task;
    if part.status == Fate::Salvaged {
        let rest =
            if part.events == Some(0) { "no event of it was intact" } else { "this has its intact events" };
        return (Likeness::Salvaged, format!("the original was damaged, and {rest}"));
    }
    if part.digest.is_none() {
        return (Likeness::Identical, String::new());
    }
    if part.kept {
        return (Likeness::Equal, "an earlier version, of whose files the manifest has no hashes".to_owned());
    }
    if originals.is_empty() || *place != part.source {
        return (
            Likeness::Equal,
            "it was packed, and the manifest has no hashes of the files inside".to_owned(),
        );
    }
    let (mut other_bytes, mut new) = (Vec::new(), Vec::new());
    for file in files {
        match original_of(task, file, place) {
            Some(original) if original.blake2b == file.blake2b => {}
            Some(_) => other_bytes.push(&file.path),
            None => new.push(&file.path),
        }
    }
    let is_written = |path: &&RelativePath| files.binary_search_by(|file| file.path.cmp(path)).is_ok();
    let gone: Vec<_> = originals.iter().map(|file| &file.path).filter(|path| !is_written(path)).collect();
    let lists = [
        (other_bytes, format!("other bytes ({may_differ_in})")),
        (gone, "not written".to_owned()),
        (new, "new".to_owned()),
    ];
    let differences: Vec<_> = lists
        .iter()
        .filter(|(paths, _)| !paths.is_empty())
        .map(|(paths, what)| listed(what, paths, place))
        .collect();
    (if differences.is_empty() { Likeness::Identical } else { Likeness::Equal }, differences.join("; "))
}

fn listed(what: &str, paths: &[&RelativePath], place: &RelativePath) -> String {
    if paths == [place] {
        return what.to_owned();
    }
    let name = |path: &&RelativePath| RelativePath::default().join(path.after(place)).to_string();
    let mut names: Vec<_> = paths.iter().take(NAMED_FILES).map(name).collect();
    names.extend((paths.len() > NAMED_FILES).then(|| format!("and {} more", paths.len() - NAMED_FILES)));
    format!("{what}: {}", names.join(", "))
}

fn why_absent(part: &Entry) -> &'static str {
    match part.status {
        Fate::NotATrace => {
            "it counted as no trace; migrate it with --copy-other, or a timeline or kernel recording with --also"
        }
        Fate::Failed => "its migration failed",
        _ => "the migration skipped it",
    }
}
