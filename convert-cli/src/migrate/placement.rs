//! Decides where the new outputs of a source go, and what becomes of its earlier ones.
//!
//! Nothing here changes a file. An earlier output is removed only if its *successor*, the new output
//! of the same trace or file, provably holds all that it does.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tracebridge_core::{Error, ReadContext, Registry, Result, codes};

use super::{
    commit::{Moves, NewOutput},
    entry::{Entry, Fate},
    files::{FileRecord, files_below},
    links::SourceGuard,
    naming::ORIGINAL,
    owners::Owners,
    path::RelativePath,
    proof::{begins_with_bytes, begins_with_events},
};
use crate::finding::FindingRecord;

/// A trace output that is wrong in no more bytes than this is damaged, rather than someone's own work.
const DAMAGED_BYTES: u64 = 64;

/// What is to become of something that is in the destination.
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    /// Its successor holds all that it does.
    Remove,
    /// It stays where it is, and a new output that wants its name gets another.
    Stay,
    /// It stays, under another name if a new output wants this one.
    GiveWay,
}

struct Earlier {
    part: Entry,
    treatment: Treatment,
}

/// The earlier outputs of a source, by their places.
type EarlierOutputs = BTreeMap<RelativePath, Earlier>;

pub struct Placer<'a> {
    /// The destination.
    pub root: &'a Path,
    /// The folder that holds the new outputs.
    pub staging: &'a Path,
    pub registry: &'a Registry,
    pub context: &'a ReadContext,
    pub guard: &'a SourceGuard,
    pub owners: &'a Mutex<Owners>,
    /// Where a run that was cut short was about to put outputs.
    pub announced: &'a HashSet<RelativePath>,
    pub force: bool,
}

impl Placer<'_> {
    /// The moves that bring the outputs of `entry` into the destination. `before` is its last entry.
    pub fn plan(&self, mut entry: Entry, before: Option<&Entry>) -> Result<Moves> {
        let mut earlier = self.judge_all(&mut entry, before);
        let source = entry.source.clone();
        let mut moves = Moves::default();
        let mut taken = HashSet::new();
        entry.try_for_each_part(&mut |part| {
            let Some(wanted) = part.output.clone() else { return Ok(()) };
            let place = self.claim_place(&wanted, &source, &earlier, &taken);
            self.guard.check(&place)?;
            if place != wanted {
                part.relist_output(&place);
                part.note_new_name();
            }
            pair_with_originals(part, &place, place != wanted, &mut earlier);
            taken.insert(place.clone());
            self.plan_arrival(part, place, &mut earlier, &mut moves)
        })?;

        let mut kept = Vec::new();
        for (mut place, Earlier { mut part, treatment }) in earlier {
            let is_in_the_way = taken.contains(&place);
            if is_in_the_way || treatment == Treatment::Remove {
                self.refuse_foreign_files(&place, &part)?;
            }
            if is_in_the_way {
                let aside = self.claim_unused(&place, &source);
                part.relist_output(&aside);
                moves.aside.push((place, aside.clone()));
                moves.meanwhile.push(part.to_kept());
                place = aside;
            }
            match treatment {
                Treatment::Remove => moves.removed.push(place),
                Treatment::Stay | Treatment::GiveWay => kept.push(part.to_kept()),
            }
        }
        kept.sort_by(|one, other| one.output.cmp(&other.output));
        entry.members.extend(kept);
        Ok(Moves { entry, ..moves })
    }

    /// Plans the move of one new output to `place`. What it overwrites is taken out of `earlier`.
    fn plan_arrival(
        &self,
        new: &Entry,
        place: RelativePath,
        earlier: &mut EarlierOutputs,
        moves: &mut Moves,
    ) -> Result<()> {
        if !earlier.contains_key(&place) && place.is_present(self.root) {
            match self.judge_foreign(&place, new)? {
                Some(found) => _ = earlier.insert(place.clone(), found),
                None => moves.cleared.push(place.clone()),
            }
        }
        let mut overwrites = false;
        if let Some(Earlier { part: old, treatment: Treatment::Remove }) = earlier.get(&place)
            && old.source == new.source
        {
            // An output that is there already, byte for byte, is left alone.
            if old.has_same_bytes(new) && old.has_intact_output(self.root) {
                earlier.remove(&place);
                return Ok(());
            }
            overwrites = self.staging.join(&new.staged).is_file() && !place.below(self.root).is_dir();
        }
        if overwrites {
            earlier.remove(&place);
        }
        moves.new.push(NewOutput { staged: new.staged.clone(), place, overwrites });
        Ok(())
    }

    /// Decides on each output of `before`. One that is gone for good leaves a warning in `entry`.
    fn judge_all(&self, entry: &mut Entry, before: Option<&Entry>) -> EarlierOutputs {
        // A source may have both a trace and a copy. Each is best followed by its like.
        let successors: HashMap<_, _> =
            entry.outputs().map(|(_, part)| ((&part.source, part.digest.is_some()), part)).collect();
        let mut earlier = EarlierOutputs::new();
        let mut warnings = Vec::new();
        for (place, old) in before.into_iter().flat_map(Entry::outputs) {
            let kinds = [old.digest.is_some(), old.digest.is_none()];
            let successor =
                kinds.iter().find_map(|&is_trace| successors.get(&(&old.source, is_trace))).copied();
            let is_intact = old.has_intact_output(self.root);
            if is_intact || !self.is_gone(place, &entry.source) {
                let judged = successor.and_then(|new| self.judge(place, old, is_intact, new));
                let stays = || Earlier { part: old.clone(), treatment: Treatment::Stay };
                earlier.insert(place.clone(), judged.unwrap_or_else(stays));
            } else if !successor.is_some_and(|new| new.has_same_content(old)) {
                let cause = format!("its earlier output `{place}` is gone, and is no longer listed");
                warnings.push(FindingRecord::warning(codes::OUTPUT_GONE, &old.source, &cause));
            }
        }
        entry.findings.splice(0..0, warnings);
        earlier
    }

    /// Whether nothing is at `place`, or the output of another source is.
    fn is_gone(&self, place: &RelativePath, source: &RelativePath) -> bool {
        let is_absent = place.below(self.root).symlink_metadata().is_err_and(|error| {
            matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory)
        });
        is_absent || self.owners().claims(place).iter().any(|it| it.place == *place && it.source != *source)
    }

    /// None if `old` is to stay as it is.
    fn judge(&self, place: &RelativePath, old: &Entry, is_intact: bool, new: &Entry) -> Option<Earlier> {
        self.guard.check(place).ok()?;
        let old_path = place.below(self.root);
        let new_path = self.staging.join(&new.staged);
        let treat = |treatment| Some(Earlier { part: old.clone(), treatment });
        if !is_intact {
            // Only what the manifest says is left to go by. Without a match, `verify` is to go on naming it.
            if !new.has_same_content(old) {
                return None;
            }
            let most_wrong = if old.digest.is_some() { DAMAGED_BYTES } else { 0 };
            if begins_with_bytes(&new_path, &old_path, most_wrong) {
                return treat(Treatment::Remove);
            }
            // A foreign file must not become ours by being listed.
            return match self.refuse_foreign_files(place, old) {
                Ok(()) => {
                    Some(Earlier { part: self.as_found(place, old).ok()?, treatment: Treatment::GiveWay })
                }
                Err(_) => treat(Treatment::Remove),
            };
        }
        match (&old.digest, &new.digest) {
            _ if new.has_same_content(old) => treat(Treatment::Remove),
            (Some(_), Some(_)) => {
                // With no more events, the remains of a trace are not as good as the whole.
                let is_worse =
                    old.status == Fate::Converted && new.status == Fate::Salvaged && new.events == old.events;
                let holds_all = new.events >= old.events
                    && !is_worse
                    && begins_with_events(self.registry, &new_path, &old_path, self.context);
                treat(if holds_all { Treatment::Remove } else { Treatment::Stay })
            }
            (None, _) if begins_with_bytes(&new_path, &old_path, 0) => treat(Treatment::Remove),
            // A copy has the name of its original, by which other files may refer to it.
            (None, None) => treat(Treatment::GiveWay),
            _ => None,
        }
    }

    /// Decides on something at `place` that no manifest lists, or refuses to touch it.
    /// None if it holds no data, and can simply go.
    fn judge_foreign(&self, place: &RelativePath, new: &Entry) -> Result<Option<Earlier>> {
        let path = place.below(self.root);
        let new_path = self.staging.join(&new.staged);
        if files_below(&path, place)?.is_empty() {
            return Ok(None);
        }
        let holds_data = !path.is_symlink() && (path.is_file() || path.is_dir());
        let has_all_bytes = || holds_data && begins_with_bytes(&new_path, &path, 0);
        let treat = |treatment| Ok(Some(Earlier { part: self.as_found(place, new)?, treatment }));
        // What a power cut left of an output.
        if self.announced.contains(place) && has_all_bytes() {
            return treat(Treatment::Remove);
        }
        if !self.force {
            let cause = format!("`{place}` is in the destination already, and no migration made it");
            return Err(Error::invalid(codes::OUTPUT_EXISTS, cause)
                .remedy("move it away, or pass --force to let the output take its name"));
        }
        if !holds_data {
            return Ok(None);
        }
        if path.is_dir()
            && let Some(file) = self.registry.foreign_file(&path)?
        {
            return Err(foreign_file(&place.join_below(&file, &path).unwrap_or_default(), place));
        }
        // It may be an output whose manifest was lost, and whose original is gone.
        let is_held = has_all_bytes()
            || (new.digest.is_some() && begins_with_events(self.registry, &new_path, &path, self.context));
        treat(if is_held { Treatment::Remove } else { Treatment::GiveWay })
    }

    /// An entry for the bytes that are at `place`, whatever they mean.
    fn as_found(&self, place: &RelativePath, like: &Entry) -> Result<Entry> {
        Ok(Entry {
            output: Some(place.clone()),
            output_files: FileRecord::read_all(&place.below(self.root), place)?,
            ..Entry::new(&like.source, Fate::Copied)
        })
    }

    fn refuse_foreign_files(&self, place: &RelativePath, part: &Entry) -> Result<()> {
        let listed: HashSet<_> = part.output_files.iter().map(|file| &file.path).collect();
        match files_below(&place.below(self.root), place)?.iter().find(|file| !listed.contains(file)) {
            Some(file) => Err(foreign_file(file, place)),
            None => Ok(()),
        }
    }

    /// Takes `wanted`, or if an output that stays is there, the first numbered name beside it that is free.
    fn claim_place(
        &self,
        wanted: &RelativePath,
        source: &RelativePath,
        earlier: &EarlierOutputs,
        taken: &HashSet<RelativePath>,
    ) -> RelativePath {
        let mut owners = self.owners();
        let wanted = self.outside_outputs(wanted, &owners);
        let is_free = |place: &RelativePath| match earlier.get(place) {
            _ if taken.contains(place) => false,
            Some(it) => {
                it.treatment == Treatment::Remove || it.treatment == Treatment::GiveWay && *place == wanted
            }
            None => {
                let is_present = place.is_present(self.root);
                // With something there, a claim in another case may well be on the same file.
                let mut claims = owners.claims(place).iter().filter(|it| it.place == *place || is_present);
                !claims.any(|it| it.source != *source || !it.is_output) && (*place == wanted || !is_present)
            }
        };
        let mut place = wanted.clone();
        for number in 2.. {
            if is_free(&place) {
                break;
            }
            place = wanted.numbered(number);
        }
        owners.add(&place, source);
        place
    }

    /// Takes a numbered name beside `place` that nothing has.
    fn claim_unused(&self, place: &RelativePath, source: &RelativePath) -> RelativePath {
        let mut owners = self.owners();
        let is_unused = |it: &RelativePath| owners.claims(it).is_empty() && !it.is_present(self.root);
        let unused =
            (2..).map(|number| place.numbered(number)).find(is_unused).expect("numbers do not run out");
        owners.add(&unused, source);
        unused
    }

    /// `place`, with another name for each folder on its way that is an output.
    fn outside_outputs(&self, place: &RelativePath, owners: &Owners) -> RelativePath {
        let is_output = |folder: &RelativePath| {
            let mut claims = owners.claims(folder).iter();
            claims.any(|it| it.is_output && (it.place == *folder || folder.is_present(self.root)))
        };
        let mut path = RelativePath::default();
        for name in place.names() {
            while !path.is_empty() && is_output(&path) {
                path = path.with_suffix("~folder");
            }
            path = path.join(name);
        }
        path
    }

    fn owners(&self) -> MutexGuard<'_, Owners> {
        self.owners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps each output beside the copy of its own original, where the new `trace` goes to `place`.
///
/// The new copies are named after `place` if their usual names could be taken for those of another version.
fn pair_with_originals(
    trace: &mut Entry,
    place: &RelativePath,
    is_renamed: bool,
    earlier: &mut EarlierOutputs,
) {
    let Entry { source, members, .. } = trace;
    let mut copies: Vec<_> = members.iter_mut().filter(|member| member.original).collect();
    if copies.is_empty() {
        return;
    }
    let stays = |old: &Earlier| old.treatment != Treatment::Remove;
    let has_other_version =
        earlier.values().any(|old| old.part.source == *source && old.part.digest.is_some() && stays(old));
    let is_taken = |copy: &&mut Entry| copy.output.as_ref().and_then(|it| earlier.get(it)).is_some_and(stays);
    if is_renamed || has_other_version && copies.iter().any(is_taken) {
        for copy in &mut copies {
            let beside = place.with_suffix(ORIGINAL).join(copy.source.after(source));
            copy.relist_output(&beside);
        }
    }
    if !has_other_version {
        return;
    }
    // The other version needs all its files, also those that the new one has too.
    for (old_place, old) in earlier.iter_mut().filter(|(_, old)| old.part.original) {
        let is_of_trace = copies.iter().any(|copy| copy.source == old.part.source);
        if is_of_trace && copies.iter().all(|copy| copy.output.as_ref() != Some(old_place)) {
            old.treatment = Treatment::Stay;
        }
    }
}

fn foreign_file(file: &RelativePath, place: &RelativePath) -> Error {
    let cause = format!("`{file}` in the destination is no part of a trace, so `{place}` is not replaced");
    Error::invalid(codes::OUTPUT_EXISTS, cause).remedy("move that file away")
}
