//! Opens a folder as the merge of all the traces in it, whatever their formats.
//!
//! A format that is a folder finds its own traces at any depth, so all of those are one input. The
//! *members* are the others: traces that are files, and converted folders, which have to be raised
//! one by one. Whatever looks like a trace and is not read gets a warning.

use std::{
    collections::HashSet,
    fs::{DirEntry, FileType},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Align, Reader, Retiming,
    compose::{borrow_dates, line_up, sort_for_ties, unrelated},
};
use crate::{
    diagnostics::{Error, ErrorKind, Result, codes},
    format::{Confidence, Format, FormatInfo, ReadContext, Registry, Source, Storage},
    io::{Incoming, Input, Packing, Scratch, Unpacked, size_of_tree},
    json::unique_keys,
    model::Trace,
};

/// What a folder holds.
pub(super) struct Contents<'a> {
    registry: &'a Registry,
    top: &'a Input,
    context: &'a ReadContext,
    /// The names of the files that mark a converted folder.
    origin_files: Vec<&'static str>,
    members: Vec<PathBuf>,
    /// The traces of side formats. They are members only if there is no other trace.
    side_traces: Vec<PathBuf>,
    /// The files that are named as those are, and are of no known format.
    doubtful: Vec<PathBuf>,
    /// Whether there are trace folders other than the members.
    has_plain_folders: bool,
    /// The real paths of all that was met, so that a link leads to nothing twice.
    seen: HashSet<PathBuf>,
}

/// Why the traces at some place are not read.
#[derive(Clone, Copy)]
enum Barrier {
    Hidden,
    InsideTrace,
}

impl<'a> Contents<'a> {
    /// Looks through the folder `top`, which was `recognised` as a whole.
    pub(super) fn of(
        registry: &'a Registry,
        top: &'a Input,
        recognised: Option<&(Arc<dyn Format>, Confidence)>,
        context: &'a ReadContext,
    ) -> Self {
        let mut contents = Self::new(registry, top, context);
        if !contents.is_converted(&top.path) {
            contents.walk(recognised.filter(|it| it.1 == Confidence::Certain).map(|it| it.0.info()), None);
        }
        contents.settle_side_traces();
        contents.members.sort();
        contents
    }

    fn new(registry: &'a Registry, top: &'a Input, context: &'a ReadContext) -> Self {
        let mut origin_files: Vec<_> =
            registry.formats().iter().filter_map(|it| it.info().origin_file).collect();
        origin_files.dedup();
        let seen = top.path.canonicalize().into_iter().collect();
        Self {
            registry,
            top,
            context,
            origin_files,
            members: Vec::new(),
            side_traces: Vec::new(),
            doubtful: Vec::new(),
            has_plain_folders: false,
            seen,
        }
    }

    fn settle_side_traces(&mut self) {
        if self.members.is_empty() && !self.has_plain_folders {
            for path in self.doubtful.iter().filter(|_| !self.side_traces.is_empty()) {
                self.leave_out(path, only_by_name());
            }
            return self.members.append(&mut self.side_traces);
        }
        for path in &self.side_traces {
            let warning = Error::invalid(
                codes::STRAY_FILE,
                "this lies beside traces of other formats, and is not read",
            );
            self.leave_out(path, warning.remedy("name it as an input to read it"));
        }
    }

    pub(super) fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    fn is_converted(&self, folder: &Path) -> bool {
        !self.context.as_stored && self.origin_files.iter().any(|file| folder.join(file).is_file())
    }

    /// `trace` is the format of the top folder, if that is a trace itself.
    fn walk(&mut self, trace: Option<FormatInfo>, barrier: Option<Barrier>) {
        let mut pending = vec![(self.top.path.clone(), trace, barrier)];
        // Links wait until the real folders are done, so that those keep their own paths.
        let mut links = Vec::new();
        loop {
            while let Some((folder, trace, barrier)) = pending.pop() {
                let barrier = barrier.or(trace.as_ref().map(|_| Barrier::InsideTrace));
                for (path, kind) in self.entries(&folder) {
                    // A trace's own reader accounts for the files in its folder.
                    let is_own = |info: &FormatInfo| {
                        !path.is_dir() || info.subfolders.iter().any(|name| path.ends_with(name))
                    };
                    match trace.as_ref().is_some_and(is_own) {
                        true => {}
                        false if kind.is_symlink() => links.push((path, barrier)),
                        false => pending.extend(self.visit(path, barrier)),
                    }
                }
            }
            let Some((link, barrier)) = links.pop() else { return };
            pending.extend(self.visit(link, barrier));
        }
    }

    fn entries(&self, folder: &Path) -> Vec<(PathBuf, FileType)> {
        let describe = |entry: DirEntry| Ok((entry.path(), entry.file_type()?));
        let list = || folder.read_dir()?.map(|entry| describe(entry?)).collect::<io::Result<Vec<_>>>();
        let mut entries: Vec<_> = list().unwrap_or_else(|error| {
            self.leave_out(folder, Error::from(error).remedy("any trace in it is not read"));
            Vec::new()
        });
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries
    }

    /// Deals with a file, or returns what the walk needs to go into a folder.
    fn visit(
        &mut self,
        path: PathBuf,
        barrier: Option<Barrier>,
    ) -> Option<(PathBuf, Option<FormatInfo>, Option<Barrier>)> {
        let name = path.file_name()?.to_string_lossy();
        if name.starts_with(Scratch::PREFIX) || !self.seen.insert(path.canonicalize().ok()?) {
            return None;
        }
        let barrier = barrier.or(name.starts_with('.').then_some(Barrier::Hidden));
        if !path.is_dir() {
            self.visit_file(path, barrier);
            return None;
        }
        if barrier.is_none() && self.is_converted(&path) {
            self.members.push(path);
            return None;
        }
        let recognised = self.registry.recognise(&Input::new(&path)).ok().flatten();
        let trace = recognised.filter(|it| it.1 == Confidence::Certain).map(|it| it.0.info());
        // A format that is usually a file does not search folders for its traces.
        if barrier.is_none() && trace.as_ref().is_some_and(|info| info.storage == Storage::File) {
            self.side_traces.push(path);
            return None;
        }
        self.has_plain_folders |= trace.is_some();
        Some((path, trace, barrier))
    }

    fn visit_file(&mut self, path: PathBuf, barrier: Option<Barrier>) {
        let stray = |cause: &str, remedy: &str| Error::invalid(codes::STRAY_FILE, cause).remedy(remedy);
        const NAME_IT: &str = "name it as an input to read it";
        let warning = match (self.classify(&path), barrier) {
            (Ok(FileKind::Trace), None) => return self.members.push(path),
            (Ok(FileKind::SideTrace), None) => return self.side_traces.push(path),
            (Ok(FileKind::SideByName), None) => return self.doubtful.push(path),
            (Ok(FileKind::FolderPart), _) => return self.has_plain_folders = true,
            (Ok(FileKind::Other), _) | (Ok(FileKind::SideTrace | FileKind::SideByName) | Err(_), Some(_)) => {
                return;
            }
            (Ok(FileKind::Trace), Some(Barrier::Hidden)) => {
                stray("this trace is hidden, and is not read", NAME_IT)
            }
            (Ok(FileKind::Trace), Some(Barrier::InsideTrace)) => {
                stray("this trace lies in the folder of another, and is not read", NAME_IT)
            }
            (Ok(FileKind::Archive), _) => stray("this archive inside the input is not read", NAME_IT),
            (Ok(FileKind::OnlyByName), _) => only_by_name(),
            (Err(error), None) => error.remedy("if it is a trace, it is not read"),
        };
        self.leave_out(&path, warning);
    }

    fn classify(&self, path: &Path) -> Result<FileKind> {
        if !path.is_file() {
            return Ok(FileKind::Other);
        }
        let recognised = match Incoming::open(path, self.context.limits)? {
            Some(incoming) if incoming.is_archive() => return Ok(FileKind::Archive),
            Some(mut incoming) => self.registry.recognise_start(&mut incoming.content),
            None => self.registry.recognise(&Input::new(path))?,
        };
        let by_name = self.registry.by_extension(&Packing::strip(path)).map(|format| format.info());
        let is_dot_file = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_side = recognised.as_ref().is_some_and(|(format, _)| format.info().is_side_format());
        Ok(match recognised.map(|(format, confidence)| (format.info().storage, confidence)) {
            Some((_, confidence)) if is_side && confidence >= Confidence::Possible => FileKind::SideTrace,
            Some((Storage::File, confidence)) if confidence >= Confidence::Possible => FileKind::Trace,
            Some((Storage::Folder, confidence)) if confidence >= Confidence::Possible => FileKind::FolderPart,
            _ if is_dot_file => FileKind::Other,
            _ if by_name.as_ref().is_some_and(FormatInfo::is_side_format) => FileKind::SideByName,
            None if by_name.is_some_and(|info| info.reads) => FileKind::OnlyByName,
            _ => FileKind::Other,
        })
    }

    fn leave_out(&self, path: &Path, warning: Error) {
        self.context.report.warn(warning.in_file(self.top.name_of(path)));
    }

    /// Opens the members and the plain trace folders with `open`, and merges them.
    pub(super) fn merge(&self, open: impl Fn(Input) -> Result<Reader>) -> Result<Reader> {
        let Self { top, context, .. } = *self;
        let mut failure = None;
        let mut open = |input: Input| match open(input.clone()) {
            Err(error) if error.kind() == ErrorKind::Invalid && context.report.is_salvaging() => {
                failure.get_or_insert_with(|| error.clone());
                context.report.damage(error.skipping(size_of_tree(&input.path), 0)).map(|()| None)
            }
            outcome => outcome.map(Some),
        };
        let mut inputs = Vec::new();
        if self.has_plain_folders {
            let mut rest = top.clone();
            rest.left_out.clone_from(&self.members);
            inputs.extend(open(rest)?.map(|reader| (reader, None)));
        }
        let own_traces = inputs.first().map(|(reader, _)| reader.schema().traces().to_vec());
        for (path, folder) in self.members.iter().zip(self.folders()) {
            let Some(reader) = open(top.inner(path))? else { continue };
            if own_traces.as_ref().is_some_and(|own| are_same_traces(own, reader.schema().traces())) {
                let cause = "this is a conversion of the folder that it lies in, and is not read";
                self.leave_out(path, Error::invalid(codes::STRAY_FILE, cause).remedy("move it elsewhere"));
                continue;
            }
            inputs.push((reader, Some(folder)));
        }
        if inputs.len() <= 1 {
            let only = inputs.pop().map(|(reader, _)| reader);
            return only.ok_or_else(|| failure.expect("a member is left out only for damage or for another"));
        }
        sort_for_ties(&mut inputs, |(reader, _)| reader);
        let (readers, folders): (Vec<_>, _) = inputs.into_iter().unzip();
        let format = self.common_format(&readers);
        let mut inputs: Vec<_> = readers.into_iter().map(|it| (it, Retiming::default())).collect();
        borrow_dates(&mut inputs);
        if context.align != Align::Clocks && unrelated(&inputs).is_some() {
            line_up(&mut inputs, context.align)?;
        } else if let Some((_, leader, stranger)) = unrelated(&inputs) {
            let leader = leader.name().display();
            let cause =
                format!("its clock is not related to that of {leader}, so events may be out of order");
            let warning = Error::invalid(codes::UNRELATED_CLOCKS, cause).in_file(stranger.name());
            let remedy =
                "pass --align origin to take the times as they are, or --align start to start them together";
            context.report.warn(warning.remedy(remedy));
        }
        let mut merged = Reader::combine(inputs, folders);
        merged.about_mut().format = format;
        merged.about_mut().facts.clear();
        Ok(merged)
    }

    /// The format of all `readers`. If they differ, one may be a conversion of another, so that is said.
    fn common_format(&self, readers: &[Reader]) -> &'static str {
        let first = &readers[0];
        let Some(other) = readers.iter().find(|reader| reader.format() != first.format()) else {
            return first.format();
        };
        let cause = format!(
            "traces of several formats are merged, such as {} ({}) and {} ({})",
            first.name().display(),
            first.format(),
            other.name().display(),
            other.format()
        );
        let warning = Error::invalid(codes::MIXED_FORMATS, cause).remedy("name one of them to read it alone");
        self.context.report.warn(warning.in_file(&self.top.name));
        ""
    }

    /// The path that each member's traces get: its own, without the extension of a file.
    fn folders(&self) -> Vec<String> {
        let path_of = |member: &PathBuf| {
            let path =
                if member.is_dir() { member.clone() } else { Packing::strip(member).with_extension("") };
            let names = path.strip_prefix(&self.top.path).unwrap_or(&path).iter();
            names.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
        };
        let paths: Vec<_> = self.members.iter().map(path_of).collect();
        unique_keys(paths.iter().map(String::as_str)).into_iter().map(String::from).collect()
    }
}

enum FileKind {
    /// A trace of a [side format](FormatInfo::is_side_format).
    SideTrace,
    Trace,
    /// Part of a trace that is a folder, away from such a folder.
    FolderPart,
    Archive,
    OnlyByName,
    /// The same for a side format, whose extension many other files have.
    SideByName,
    Other,
}

/// Whether they agree in all but the format, which a stage may have cleared.
fn are_same_traces(ones: &[Arc<Trace>], others: &[Arc<Trace>]) -> bool {
    let plain = |trace: &Arc<Trace>| Trace { format: String::new(), ..Trace::clone(trace) };
    ones.iter().map(plain).eq(others.iter().map(plain))
}

/// Warns of the traces among the dot files and dot folders that lie around the content of an archive.
pub(super) fn warn_of_hidden(registry: &Registry, unpacked: &Unpacked, context: &ReadContext) {
    for hidden in &unpacked.hidden {
        let top = Input { name: unpacked.input.name.join(&hidden.name), ..Input::new(&hidden.path) };
        let mut contents = Contents::new(registry, &top, context);
        if !top.path.is_dir() {
            contents.visit_file(top.path.clone(), Some(Barrier::Hidden));
            continue;
        }
        contents.walk(None, Some(Barrier::Hidden));
        if contents.has_plain_folders {
            let warning =
                Error::invalid(codes::STRAY_FILE, "this hidden folder has a trace, which is not read");
            contents.leave_out(&top.path, warning.remedy("unpack the archive, or use `migrate`"));
        }
    }
}

fn only_by_name() -> Error {
    let cause = "this file is named as a trace is, but its content is of no known format, and it is not read";
    Error::invalid(codes::STRAY_FILE, cause)
        .remedy("if it is a damaged trace, name it as an input, with --from FORMAT --salvage")
}
