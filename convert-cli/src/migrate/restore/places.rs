//! Works out from the manifest where each trace and file goes.

use std::{cmp::Reverse, collections::HashSet};

use tracebridge_core::{FormatInfo, Registry, Storage};

use crate::migrate::{
    entry::{Entry, Fate},
    files::FileRecord,
    naming::PACKED,
    path::RelativePath,
};

/// The compressions that an output can have.
const WRITTEN_PACKED: [&str; 2] = ["gz", "zst"];

/// One trace or file to give back.
pub struct Task {
    /// Without its members.
    pub part: Entry,
    /// None if the archive does not have it.
    pub place: Option<RelativePath>,
    /// Its own files as they were. There are none for what lay in a tar or zip file, or for an earlier version.
    pub originals: Vec<FileRecord>,
    /// The date for a file that has none of its own.
    pub modified: Option<u64>,
}

impl Task {
    pub fn stored_bytes(&self) -> u64 {
        self.part.output_files.iter().map(|file| file.bytes).sum()
    }
}

pub fn tasks(entries: &[Entry], registry: &Registry) -> Vec<Task> {
    let taken =
        entries.iter().flat_map(|entry| entry.source.folders().into_iter().chain([entry.source.clone()]));
    let mut planner =
        Planner { registry, taken: taken.collect(), versions: HashSet::new(), tasks: Vec::new() };
    entries.iter().for_each(|entry| planner.add(entry, entry.source.clone(), entry));
    planner.tasks
}

struct Planner<'a> {
    registry: &'a Registry,
    taken: HashSet<RelativePath>,
    /// The sources of which an earlier version has a place.
    versions: HashSet<RelativePath>,
    tasks: Vec<Task>,
}

impl Planner<'_> {
    /// Adds `part`, which is `top` or a member of it, and would be at `place` if it kept its name.
    fn add(&mut self, part: &Entry, mut place: RelativePath, top: &Entry) {
        let format = self.format(part);
        if part.digest.is_some() && format.as_ref().is_some_and(|format| !format.writes) {
            // It comes back from the copies of its files.
            return self.add_members(part, &place, top);
        }
        let is_folder = format.is_some_and(|format| format.storage == Storage::Folder);
        // A tar or zip file comes back as a folder, and a compression that we do not write is left off.
        let keeps_name = part.status != Fate::Unpacked
            && (part.digest.is_none()
                || (is_folder && top.source_files.iter().all(|it| it.path != part.source)));
        if !keeps_name {
            let is_file = !is_folder && part.status != Fate::Unpacked;
            place = self.unpacked(place, is_file);
        }
        if part.kept {
            let has_successor = top.outputs().any(|(_, other)| other.source == part.source && !other.kept);
            let is_first = self.versions.insert(part.source.clone());
            place = self.claim(place, has_successor || !is_first);
        }
        let has_outputs_below = part.members.iter().any(|member| member.outputs().next().is_some());
        let is_only_a_holder = match part.status {
            Fate::Unpacked => true,
            Fate::Skipped | Fate::NotATrace => has_outputs_below,
            _ => false,
        };
        if !is_only_a_holder {
            self.taken.insert(place.clone());
            self.tasks.push(task(part, part.output.as_ref().map(|_| place.clone()), top));
        }
        self.add_members(part, &place, top);
    }

    fn add_members(&mut self, part: &Entry, place: &RelativePath, top: &Entry) {
        // Where all versions of a source are kept ones, the first gets its name, so that has to be the latest.
        let mut members: Vec<_> = part.members.iter().collect();
        members.sort_by_key(|member| {
            member.kept.then(|| Reverse((is_copy_of_source(member, top), member.modified)))
        });
        for member in members {
            let below = member.source.after(&part.source);
            let is_version = member.kept && below.is_empty();
            self.add(member, if is_version { member.source.clone() } else { place.join(below) }, top);
        }
    }

    fn format(&self, part: &Entry) -> Option<FormatInfo> {
        Some(self.registry.by_name(part.format.as_deref()?).ok()?.info())
    }

    /// `place` without the extensions of archives and compressions. A `file` keeps one that we can write.
    fn unpacked(&mut self, place: RelativePath, is_file: bool) -> RelativePath {
        let inner = place.without_extension(&WRITTEN_PACKED);
        if is_file && inner.is_some_and(|inner| inner.without_extension(&PACKED).is_none()) {
            return place;
        }
        let shorter = std::iter::successors(Some(place.clone()), |place| place.without_extension(&PACKED));
        match shorter.last().filter(|short| *short != place) {
            Some(short) => self.claim(short.clone(), self.taken.contains(&short)),
            None => place,
        }
    }

    /// `place`, or if that `is_taken` the first like it that is free.
    fn claim(&mut self, place: RelativePath, is_taken: bool) -> RelativePath {
        let mut numbered = (2..).map(|number| place.numbered(number));
        let free =
            if is_taken { numbered.find(|it| !self.taken.contains(it)) } else { None }.unwrap_or(place);
        self.taken.insert(free.clone());
        free
    }
}

/// Whether `part` is a copy of a file as the last migration found it.
fn is_copy_of_source(part: &Entry, top: &Entry) -> bool {
    let ([copy], None) = (&part.output_files[..], &part.digest) else { return false };
    top.source_files.iter().any(|file| file.path == part.source && file.blake2b == copy.blake2b)
}

fn task(part: &Entry, place: Option<RelativePath>, top: &Entry) -> Task {
    let is_within = |file: &FileRecord, source: &RelativePath| {
        source.is_empty() || file.path == *source || file.path.folders().contains(source)
    };
    let is_own = |file: &&FileRecord| {
        let mut others = part.members.iter().filter(|member| !member.kept);
        !part.kept && is_within(file, &part.source) && !others.any(|it| is_within(file, &it.source))
    };
    let mut originals: Vec<_> = top.source_files.iter().filter(is_own).cloned().collect();
    originals.sort_by(|one, other| one.path.cmp(&other.path));
    let dated = if originals.is_empty() { &top.source_files } else { &originals };
    let modified =
        part.modified.or(dated.iter().filter_map(|file| file.modified).max().filter(|_| !part.kept));
    Task {
        part: Entry { members: Vec::new(), source_files: Vec::new(), ..part.clone() },
        place,
        originals,
        modified,
    }
}
