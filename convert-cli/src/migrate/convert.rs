//! Opens one item of the source and all that it holds, and describes what became of each part.

use std::{collections::HashSet, path::Path};

use tracebridge_core::{
    Confidence, Error, ErrorKind, Finding, Input, ReadContext, Reader, Registry, Report, Result, Source,
    Storage, Unpacked, codes,
};

use super::{
    action::{Action, Look},
    discover::{Item, Kind, Walker},
    entry::{Entry, Fate, Settings},
    files::modified,
    naming::{EXTRA, Namer, ORIGINAL},
    path::RelativePath,
};
use crate::finding::FindingRecord;

/// Findings of one trace beyond this many stay out of the manifest.
const LISTED_FINDINGS: usize = 100;
/// Archives inside archives deeper than this are taken for one that holds itself.
const DEEPEST_ARCHIVE: usize = 4;

/// Finds the traces and other files in an item, and hands each to an [`Action`].
#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub registry: &'a Registry,
    pub context: &'a ReadContext,
    pub settings: &'a Settings,
    pub namer: &'a Namer,
    pub action: &'a dyn Action,
}

impl Converter<'_> {
    pub fn entry(&self, item: &Item) -> Entry {
        self.entry_at(item, 0)
    }

    /// `depth` is the number of archives around the item.
    fn entry_at(&self, item: &Item, depth: usize) -> Entry {
        let mut entry = match &item.kind {
            Kind::Skipped(cause) => return Entry::with_cause(&item.source, Fate::Skipped, cause),
            Kind::Unreadable(cause) => return Entry::with_cause(&item.source, Fate::Failed, cause),
            Kind::File | Kind::Folder(_) => self.attempt(item, depth, false),
        };
        // Salvage comes second, because it promises less of a sound trace.
        if entry.status == Fate::Failed && self.settings.salvage {
            entry = self.attempt(item, depth, true);
        }
        if entry.status == Fate::Failed && matches!(item.kind, Kind::Folder(_)) {
            // The failure covers the folder's other files, but a trace among them can still be saved.
            let traces = item.files().iter().filter(|file| self.is_trace_file(&item.place_of(file)));
            entry.members = self.strays(item, traces.collect(), depth);
        }
        if item.gave_way && entry.status > Fate::Copied {
            entry.note_new_name();
        }
        entry
    }

    fn attempt(&self, item: &Item, depth: usize, salvage: bool) -> Entry {
        let mut context = self.context.clone();
        context.report = Report::new(salvage);
        let mut entry = Entry::new(&item.source, Fate::NotATrace);
        let unpacked = Unpacked::new(&item.place, &context);
        let outcome = match &unpacked {
            Ok(unpacked) => self.convert(item, unpacked, &context, depth, &mut entry),
            Err(error) => Err(error.clone()),
        };

        let outcome = outcome.and_then(|()| refuse_repeated_members(&entry, &context.report));

        let root = unpacked.as_ref().map_or(&item.place, |unpacked| &unpacked.input.path);
        let record = |finding: &Finding| {
            let file = finding.file.as_deref().and_then(|file| item.source.join_below(file, root));
            FindingRecord::from(finding).in_file(file.as_ref().unwrap_or(&item.source).to_string())
        };
        entry.findings = context.report.findings().iter().take(LISTED_FINDINGS).map(record).collect();
        if let Err(cause) = outcome {
            entry.findings.push(record(cause.finding()));
            let failed = Entry::new(&item.source, Fate::Failed);
            return Entry { format: entry.format, findings: entry.findings, ..failed };
        }
        if context.report.is_damaged() {
            entry.status = Fate::Salvaged;
        }
        entry
    }

    fn convert(
        &self,
        item: &Item,
        unpacked: &Unpacked,
        context: &ReadContext,
        depth: usize,
        entry: &mut Entry,
    ) -> Result<()> {
        let place = &unpacked.input.path;
        let is_archive = matches!(item.kind, Kind::File) && place.is_dir();
        if depth >= DEEPEST_ARCHIVE && (is_archive || !unpacked.hidden.is_empty()) {
            return Err(Error::new(ErrorKind::Limit, codes::OVER_LIMIT, "archives are nested too deeply")
                .remedy("unpack it first"));
        }
        if is_archive {
            self.convert_archive(item, place, depth, entry)?;
        } else {
            self.convert_one(item, place, context, depth, entry)?;
        }

        let hidden = self.hidden_members(item, unpacked, entry);
        // An archive without any trace is one file to us.
        if entry.status > Fate::Copied || self.holds_trace(&hidden, depth + 1) {
            entry.members.extend(hidden.iter().map(|member| self.entry_at(member, depth + 1)));
        }
        Ok(())
    }

    fn convert_one(
        &self,
        item: &Item,
        place: &Path,
        context: &ReadContext,
        depth: usize,
        entry: &mut Entry,
    ) -> Result<()> {
        let recognised = self.registry.recognise(&Input::new(place))?;
        let Some((format, _)) = recognised.filter(|(_, confidence)| *confidence > Confidence::Unlikely)
        else {
            return self.keep_other(item, entry);
        };
        if !self.settings.takes(&format.info()) {
            entry.passed_over = Some(format.info().name);
            return self.keep_other(item, entry);
        }
        let mut context = context.clone();
        // With a format named, a folder is not opened as the merge of all the traces in it.
        entry.format = Some(context.format.get_or_insert_with(|| format.info().name.to_owned()).clone());
        entry.status = Fate::Converted;
        entry.output = Some(item.stem.with_suffix(&self.namer.suffix));
        let reader = Reader::open(self.registry, place, &context)?;
        let files: Vec<_> = item.files().iter().map(|file| item.place_of(file)).collect();
        let options = format.options_like(&reader.facts(), &files).into_iter();
        entry.source_options = options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        if depth > 0 {
            entry.modified = files.iter().filter_map(|file| modified(&file.metadata().ok()?)).max();
        }
        format.warn_of_rewriting(&reader.facts(), &context.report);
        self.action.on_trace(reader, &context, entry)?;

        let mut unread = Vec::new();
        if matches!(item.kind, Kind::Folder(_)) {
            unread = unread_files(item, &context.report, || format.own_files(place))?;
        }
        if !self.registry.by_name(entry.format.as_deref().unwrap_or_default())?.info().writes {
            let own = item.files().iter().filter(|file| !unread.contains(file));
            entry.members = own.map(|file| self.copy_original(item, file, entry)).collect::<Result<_>>()?;
        }
        entry.members.extend(self.strays(item, unread, depth));
        Ok(())
    }

    /// Copies a `file` of the trace `item` beside the output of `trace`.
    fn copy_original(&self, item: &Item, file: &RelativePath, trace: &Entry) -> Result<Entry> {
        let is_taken = trace.output.as_ref().is_some_and(|output| output.folded() == item.copy.folded());
        let place = if is_taken { item.copy.with_suffix(ORIGINAL) } else { item.copy.clone() };
        let output = Some(place.join(file.after(&item.source)));
        let mut copy = Entry { original: true, output, ..Entry::new(file, Fate::Copied) };
        self.action.on_copy(&item.place_of(file), &mut copy)?;
        Ok(copy)
    }

    fn convert_archive(&self, item: &Item, folder: &Path, depth: usize, entry: &mut Entry) -> Result<()> {
        let members = self.walk(folder, &item.source, &item.stem);
        if !self.holds_trace(&members, depth + 1) {
            entry.passed_over = self.look_for(&members, depth + 1, |part| part.passed_over);
            return self.keep_other(item, entry);
        }
        entry.members = members.iter().map(|member| self.entry_at(member, depth + 1)).collect();
        entry.status = Fate::Unpacked;
        Ok(())
    }

    /// The dot files and dot folders that lie around the content of an archive.
    fn hidden_members(&self, item: &Item, unpacked: &Unpacked, entry: &Entry) -> Vec<Item> {
        let mut taken: HashSet<_> = entry.parts().into_iter().map(|part| part.source.clone()).collect();
        let mut members = Vec::new();
        for hidden in &unpacked.hidden {
            let below =
                |root: &RelativePath| root.join_below(&hidden.name, Path::new("")).unwrap_or_default();
            // The content's own members are named from further down, and so may have this name.
            let wanted = below(&item.source);
            let names = [wanted.clone()].into_iter().chain((2..).map(|number| wanted.numbered(number)));
            let source = names.into_iter().find(|name| !taken.contains(name)).unwrap_or_default();
            let mirror = below(&item.stem.with_suffix(EXTRA));
            members.extend(self.walk(&hidden.path, &source, &mirror));
            taken.insert(source);
        }
        members
    }

    /// The entries of `files`, which lie in the folder of a trace without being part of it.
    fn strays(&self, folder: &Item, files: Vec<&RelativePath>, depth: usize) -> Vec<Entry> {
        let extra = folder.stem.with_suffix(EXTRA);
        let copy_of = |file: &RelativePath| extra.join(file.after(&folder.source));
        let mut namer = self.namer.fresh();
        files.iter().for_each(|file| namer.reserve(&copy_of(file)));
        let stray = |file: &RelativePath| {
            let copy = copy_of(file);
            let mirror = copy.folders().pop().unwrap_or_default();
            let (stem, gave_way) = namer.stem(file, &mirror, file.name(), false);
            let place = folder.place_of(file);
            let item = Item { source: file.clone(), place, kind: Kind::File, stem, copy, gave_way };
            if !self.is_piece_of_folder(&item.place) {
                return self.entry_at(&item, depth);
            }
            let mut entry = Entry::new(file, Fate::NotATrace);
            match self.keep_other(&item, &mut entry) {
                Ok(()) => entry,
                Err(cause) => Entry::with_cause(file, Fate::Failed, &cause),
            }
        };
        files.into_iter().map(stray).collect()
    }

    fn keep_other(&self, item: &Item, entry: &mut Entry) -> Result<()> {
        if self.settings.copy_other {
            entry.status = Fate::Copied;
            entry.output = Some(item.copy.clone());
            self.action.on_copy(&item.place, entry)?;
        } else if let Some(format) = entry.passed_over {
            self.action.on_left_behind(&item.place, format, entry)?;
        }
        Ok(())
    }

    fn holds_trace(&self, items: &[Item], depth: usize) -> bool {
        self.look_for(items, depth, |part| part.format.clone()).is_some()
    }

    /// The first thing that `find` finds in a part of `items`. Nothing is written.
    fn look_for<T>(&self, items: &[Item], depth: usize, find: fn(&Entry) -> Option<T>) -> Option<T> {
        let looker = Converter { action: &Look, ..*self };
        items.iter().find_map(|item| looker.entry_at(item, depth).parts().into_iter().find_map(find))
    }

    fn is_trace_file(&self, file: &Path) -> bool {
        self.recognise(file) == Some((Storage::File, Confidence::Certain))
    }

    /// Whether the file looks like part of a trace that is a folder, as the backup of a stream does.
    fn is_piece_of_folder(&self, file: &Path) -> bool {
        self.recognise(file)
            .is_some_and(|(storage, it)| storage == Storage::Folder && it > Confidence::Unlikely)
    }

    fn recognise(&self, file: &Path) -> Option<(Storage, Confidence)> {
        let (format, confidence) = self.registry.recognise(&Input::new(file)).ok()??;
        self.settings.takes(&format.info()).then(|| (format.info().storage, confidence))
    }

    /// The items at and below `place`, as [`Walker::walk`] finds them.
    fn walk(&self, place: &Path, source: &RelativePath, mirror: &RelativePath) -> Vec<Item> {
        let taken = self.registry.filtered(|format| self.settings.takes(format));
        Walker::new(&taken, self.namer.fresh(), None, 1).walk(place, source, mirror, mirror).items
    }
}

/// A member that a later one hides has no fate, and would be lost with the original. So it is damage.
fn refuse_repeated_members(entry: &Entry, report: &Report) -> Result<()> {
    let repeat = report.findings().into_iter().find(|finding| finding.code == codes::REPEATED_MEMBER);
    match repeat.filter(|_| entry.status > Fate::Copied) {
        Some(repeat) => {
            report.damage(Error::invalid(repeat.code, repeat.cause).remedy(repeat.remedy.unwrap_or_default()))
        }
        None => Ok(()),
    }
}

/// The files of a trace's folder that reading it did not use.
///
/// A reader reports those that it passes over, but it does not look at every file of its subfolders,
/// and a report keeps only so many findings. There we go by the format's list of its `own_files`.
fn unread_files<'a>(
    folder: &'a Item,
    report: &Report,
    own_files: impl FnOnce() -> Result<Vec<std::path::PathBuf>>,
) -> Result<Vec<&'a RelativePath>> {
    let findings = report.findings();
    let strays = findings.iter().filter(|finding| finding.code == codes::STRAY_FILE);
    let reported: HashSet<_> = strays.filter_map(|finding| finding.file.as_deref()).collect();
    let is_report_cut = reported.len() > LISTED_FINDINGS && report.count() > findings.len() as u64;
    let is_in_doubt = |file: &RelativePath| is_report_cut || file.after(&folder.source).contains(&b'/');

    let mut own = HashSet::new();
    if folder.files().iter().any(is_in_doubt) {
        own.extend(own_files()?);
    }
    let is_unread = |file: &&RelativePath| {
        let place = folder.place_of(file);
        reported.contains(&*place) || (is_in_doubt(file) && !own.contains(&place))
    };
    Ok(folder.files().iter().filter(is_unread).collect())
}
