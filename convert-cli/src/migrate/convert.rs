//! Converts one item of an archive into a staging folder, and describes what became of it.

use std::{fs, path::Path};

use tracebridge::{
    Confidence, Error, ErrorKind, Finding, Graph, Input, ReadContext, Reader, Registry, Report, Result,
    Target, Unpacked, codes,
};

use super::{
    discover::{Item, Kind, Walker},
    files::{FileFacts, Relative, files_below},
    manifest::{Entry, Fate, Settings},
    naming::{EXTRA, Namer},
};
use crate::finding::FindingJson;

/// Findings of one trace beyond this many stay out of the manifest.
const LISTED_FINDINGS: usize = 100;
/// Archives inside archives deeper than this are taken for one that holds itself.
const DEEPEST_ARCHIVE: usize = 4;

/// What to do with each trace that is found.
pub trait Action: Sync {
    /// Fills in what `entry` says of its output.
    fn on_trace(&self, reader: Reader, context: &ReadContext, entry: &mut Entry) -> Result<()>;

    fn on_copy(&self, _place: &Path, _entry: &mut Entry) -> Result<()> {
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

/// Writes and verifies each output below `folder`, at the path that it will have in the end.
pub struct Stage<'a> {
    pub registry: &'a Registry,
    pub settings: &'a Settings,
    pub folder: &'a Path,
}

impl Action for Stage<'_> {
    fn on_trace(&self, reader: Reader, context: &ReadContext, entry: &mut Entry) -> Result<()> {
        let output = entry.output.clone().unwrap_or_default();
        // Under a name of ours, since one that ends in `.gz` would ask for compression.
        let mut target =
            Target::new(self.registry, self.folder.join(super::state::FOLDER), Some(&self.settings.to))?;
        target.context.options = self.settings.output_options.clone().into_iter().collect();
        target.context.report = context.report.clone();
        (target.context.threads, target.context.temp_dir) = (context.threads, context.temp_dir.clone());
        (target.verify, target.sync) = (true, super::state::SYNCS_EACH_FILE);
        for written in Graph::new(reader).to(target).run()? {
            entry.digest = written.digest.map(|digest| digest.to_string());
            (entry.first_ns, entry.last_ns) = written.nanos.unzip();
            entry.events = Some(written.events);
            self.place(&output, entry, |place| fs::rename(&written.path, place))?;
        }
        Ok(())
    }

    fn on_copy(&self, original: &Path, entry: &mut Entry) -> Result<()> {
        let copy = |place: &Path| {
            let mut copy = fs::File::create(place)?;
            std::io::copy(&mut fs::File::open(original)?, &mut copy)?;
            if super::state::SYNCS_EACH_FILE { copy.sync_all() } else { Ok(()) }
        };
        self.place(&entry.output.clone().unwrap_or_default(), entry, copy)
    }
}

impl Stage<'_> {
    fn place(
        &self,
        output: &Relative,
        entry: &mut Entry,
        make: impl FnOnce(&Path) -> std::io::Result<()>,
    ) -> Result<()> {
        let place = output.below(self.folder);
        fs::create_dir_all(place.parent().unwrap_or(self.folder)).and_then(|()| make(&place))?;
        let files = files_below(&place, output)?
            .into_iter()
            .map(|path| FileFacts::read(&path.below(self.folder), path));
        entry.output_files = files.collect::<Result<_>>()?;
        Ok(())
    }
}

/// Opens an item, and every trace inside it.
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

    fn entry_at(&self, item: &Item, depth: usize) -> Entry {
        let entry = match &item.kind {
            Kind::Skipped(cause) => with_cause(item, Fate::Skipped, cause),
            Kind::Unreadable(cause) => with_cause(item, Fate::Failed, cause),
            Kind::File | Kind::Folder(_) => match self.attempt(item, depth, false) {
                // Salvage comes second, because it promises less of a sound trace.
                failed if failed.status == Fate::Failed && self.settings.salvage => {
                    self.attempt(item, depth, true)
                }
                entry => entry,
            },
        };
        if item.gave_way && entry.status > Fate::Copied { with_new_name(entry) } else { entry }
    }

    fn attempt(&self, item: &Item, depth: usize, salvage: bool) -> Entry {
        let mut context = self.context.clone();
        context.report = Report::new(salvage);
        let mut entry = Entry { source: item.source.clone(), ..Entry::default() };
        let unpacked = Unpacked::new(&item.place, &context);
        let outcome = unpacked
            .as_ref()
            .map_err(Error::clone)
            .and_then(|it| self.convert(item, it, &context, depth, &mut entry));
        let (findings, inner) =
            (context.report.findings(), unpacked.as_ref().map_or(&item.place, |it| &it.input.path));
        let relative = |finding: &Finding| {
            let file = finding.file.as_deref();
            file.and_then(|file| item.source.join_below(file, inner)).unwrap_or_else(|| item.source.clone())
        };
        let cause = outcome.as_ref().err().map(Error::finding);
        let listed = findings.iter().take(LISTED_FINDINGS).chain(cause);
        entry.findings =
            listed.map(|finding| FindingJson::new(finding).in_file(relative(finding).to_string())).collect();
        if outcome.is_err() {
            return Entry {
                source: entry.source,
                status: Fate::Failed,
                format: entry.format,
                findings: entry.findings,
                ..Entry::default()
            };
        }
        if context.report.is_damaged() {
            entry.status = Fate::Salvaged;
        }
        for stray in findings
            .iter()
            .filter(|finding| finding.code == codes::STRAY_FILE && matches!(item.kind, Kind::Folder(_)))
        {
            let Some(place) = stray.file.as_deref().filter(|_| item.files().contains(&relative(stray)))
            else {
                continue;
            };
            let copy = item.stem.with_suffix(EXTRA).join_below(place, inner).unwrap_or_default();
            let mut member = Entry { source: relative(stray), ..Entry::default() };
            if let Err(cause) = self.keep_other(place, &copy, &mut member) {
                (member.status, member.findings) = (Fate::Failed, vec![FindingJson::new(cause.finding())]);
            }
            entry.members.push(member);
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
        if matches!(item.kind, Kind::File) && place.is_dir() {
            return self.convert_archive(item, place, depth, entry);
        }
        let recognised =
            self.registry.recognise(&Input::new(place))?.filter(|(_, sure)| *sure > Confidence::Unlikely);
        let Some((format, _)) = recognised else { return self.keep_other(&item.place, &item.copy, entry) };
        entry.format = Some(context.format.clone().unwrap_or_else(|| format.info().name.to_owned()));
        (entry.status, entry.output) = (Fate::Converted, Some(item.stem.with_suffix(&self.namer.suffix)));
        self.action.on_trace(Reader::open(self.registry, place, context)?, context, entry)
    }

    fn convert_archive(&self, item: &Item, folder: &Path, depth: usize, entry: &mut Entry) -> Result<()> {
        if depth >= DEEPEST_ARCHIVE {
            return Err(Error::new(ErrorKind::Limit, codes::OVER_LIMIT, "archives are nested too deeply")
                .remedy("unpack it first"));
        }
        let members = Walker::new(self.registry, self.namer.fresh(), None, 1).walk(
            folder,
            &item.source,
            &item.stem,
            &item.stem,
        );
        let look = Converter { action: &Look, ..*self };
        let holds_trace =
            |member: &Item| look.entry_at(member, depth + 1).parts().iter().any(|part| part.format.is_some());
        if !members.iter().any(holds_trace) {
            return self.keep_other(&item.place, &item.copy, entry);
        }
        entry.members = members.iter().map(|member| self.entry_at(member, depth + 1)).collect();
        entry.status = Fate::Unpacked;
        Ok(())
    }

    fn keep_other(&self, place: &Path, copy: &Relative, entry: &mut Entry) -> Result<()> {
        if self.settings.copy_other {
            (entry.status, entry.output) = (Fate::Copied, Some(copy.clone()));
            self.action.on_copy(place, entry)?;
        }
        Ok(())
    }
}

pub fn with_cause(item: &Item, status: Fate, cause: &Error) -> Entry {
    let findings = vec![FindingJson::new(cause.finding()).in_file(item.source.to_string())];
    Entry { source: item.source.clone(), status, findings, ..Entry::default() }
}

fn with_new_name(mut entry: Entry) -> Entry {
    let cause = Error::invalid(
        codes::NAME_COLLISION,
        "its usual name in the destination is taken, so it gets another",
    );
    let finding = FindingJson::new(cause.finding()).in_file(entry.source.to_string());
    entry.findings.insert(0, FindingJson { severity: "warning".to_owned(), ..finding });
    entry
}
