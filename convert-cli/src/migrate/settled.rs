//! Whether what an earlier run did for a source still stands.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use tracebridge_core::codes;

use super::{
    convert::Converter,
    discover::Item,
    entry::{Entry, Fate},
    files::{FileRecord, Stamp, changed, modified, stamp},
    history::{Known, RunTimes},
};

/// Failures that the same source may not meet next time.
const WORTH_RETRYING: [&str; 5] =
    [codes::IO, codes::OUTPUT_EXISTS, codes::OUTPUT_IS_INPUT, codes::VERIFY_FAILED, codes::SOURCE_CHANGED];

pub struct Resumer<'a> {
    pub source_root: &'a Path,
    pub destination: &'a Path,
    pub stamps: &'a HashSet<Stamp>,
    /// Has today's settings, and writes nothing.
    pub looker: Converter<'a>,
}

impl Resumer<'_> {
    /// The item's entry, if it needs no work.
    pub fn settled(&self, item: &Item, known: &Known) -> Option<Entry> {
        let entry = &known.entry;
        let same_files =
            !item.files().is_empty() && entry.source_files.iter().map(|file| &file.path).eq(item.files());
        if !same_files || known.has_leftovers || !self.has_same_result(entry) || is_worth_retrying(entry) {
            return None;
        }
        let sources = entry.source_files.iter().map(|file| self.unchanged_source(file, known.listed));
        let source_files: Vec<_> = sources.collect::<Option<_>>()?;
        if !entry.all_output_files().all(|file| self.is_unchanged_output(file, known.listed)) {
            return None;
        }
        // An entry without stamps may be from the first release, which overlooked some members.
        let is_stamped = |file: &FileRecord| file.stamp.is_some_and(|stamp| self.stamps.contains(&stamp));
        if !source_files.iter().all(is_stamped) && known.listed.is_some() && self.lacks_members(item, entry) {
            return None;
        }
        Some(Entry { source_files, options: self.looker.settings.clone(), ..entry.clone() })
    }

    /// Whether today's options would do to `entry` what its own did.
    fn has_same_result(&self, entry: &Entry) -> bool {
        let now = self.looker.settings;
        let mut then = entry.options.clone();
        let has = |fates: &[Fate]| {
            entry.parts().iter().any(|it| fates.contains(&it.status) && !it.kept && !it.original)
        };
        if !has(&[Fate::Failed, Fate::Salvaged]) {
            then.salvage = now.salvage;
            then.limits.clone_from(&now.limits);
        }
        if !has(&[Fate::NotATrace, Fate::Copied]) {
            then.copy_other = now.copy_other;
        }
        let is_taken_now =
            |name: &String| self.looker.registry.by_name(name).is_ok_and(|it| now.takes(&it.info()));
        let parts = entry.parts().into_iter().filter(|part| !part.kept);
        let stays = |part: &Entry| part.original || part.format.as_ref().is_some_and(is_taken_now);
        if parts.filter(|part| !matches!(part.status, Fate::Skipped | Fate::Unpacked)).all(stays) {
            then.also.clone_from(&now.also);
        }
        then == *now
    }

    /// Today's record of the source, if it has the same content. It is hashed only if it may have been touched.
    fn unchanged_source(&self, file: &FileRecord, listed: Option<RunTimes>) -> Option<FileRecord> {
        let facts = file.path.below(self.source_root).metadata().ok().filter(|it| it.len() == file.bytes)?;
        // Size and times are not enough: a file of another source tree can have the same.
        let stamp = stamp(&facts, &file.blake2b);
        let is_untouched = self.stamps.contains(&stamp)
            && modified(&facts) == file.modified
            && listed.zip(changed(&facts)).is_some_and(|(run, changed)| changed < run.began);
        if is_untouched {
            return Some(FileRecord { stamp: Some(stamp), ..file.clone() });
        }
        FileRecord::read_source(self.source_root, &file.path).ok().filter(|now| now.blake2b == file.blake2b)
    }

    fn is_unchanged_output(&self, file: &FileRecord, listed: Option<RunTimes>) -> bool {
        let Ok(facts) = file.path.below(self.destination).metadata() else { return false };
        let is_untouched = listed.zip(changed(&facts)).is_some_and(|(run, changed)| changed < run.ended);
        facts.len() == file.bytes && (is_untouched || file.is_intact(self.destination).unwrap_or(false))
    }

    /// Whether the item has a file that `entry` does not list, or a trace that it takes for none.
    fn lacks_members(&self, item: &Item, entry: &Entry) -> bool {
        let current = entry.parts().into_iter().filter(|part| !part.kept);
        let listed: HashMap<_, _> = current.map(|part| ((&part.source, part.original), part)).collect();
        let is_listed = |part: &Entry| {
            listed
                .get(&(&part.source, part.original))
                .is_some_and(|it| part.format.is_none() || it.status > Fate::Copied)
        };
        entry.status != Fate::Failed && !self.looker.entry(item).parts().into_iter().all(is_listed)
    }
}

fn is_worth_retrying(entry: &Entry) -> bool {
    let failed = entry.parts().into_iter().filter(|part| part.status == Fate::Failed);
    failed.filter_map(|part| part.findings.last()).any(|cause| WORTH_RETRYING.contains(&&*cause.code))
}
