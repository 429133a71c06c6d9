//! A folder whose files grow, and in which files and whole traces appear.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use rustc_hash::{FxHashMap, FxHashSet};
use tracebridge_core::{Error, ErrorKind, FileIdentity, GrowingFile, Input, ReadContext, Report, Result};

use super::feed::{Arrival, Feed, LinkKey, Manner, TraceKey, sleep_until};
use crate::ctf::read::{
    file::DataFile,
    folders::{self, Folder},
    settings::Settings,
    stray,
};

/// How often files are looked at, and the folder listed. Either takes at most a twentieth of the time.
const LOOK_AFTER: Duration = Duration::from_millis(20);
const LIST_AFTER: Duration = Duration::from_millis(40);
const IDLE_PER_BUSY: u32 = 20;
/// What is read of one file at a time.
const PIECE: u64 = 256 << 10;

pub(super) struct FolderFeed {
    input: Input,
    context: ReadContext,
    /// The user's metadata, which takes the place of any other.
    given: Option<Option<FileIdentity>>,
    traces: Vec<Traced>,
    /// Tracers rename their files and folders, so files are known by what they are.
    known: FxHashMap<FileIdentity, Known>,
    strays: FxHashSet<PathBuf>,
    links: BTreeMap<LinkKey, Followed>,
    next_link: LinkKey,
    next_look: Instant,
    next_listing: Instant,
}

#[derive(Clone, Copy)]
enum Known {
    Metadata(TraceKey),
    Link,
}

struct Traced {
    path: String,
    metadata: Option<Followed>,
}

struct Followed {
    file: GrowingFile,
    identity: FileIdentity,
    name: PathBuf,
}

impl Followed {
    /// None if it has gone since it was listed.
    fn open(file: &DataFile, identity: FileIdentity) -> Result<Option<Self>> {
        match GrowingFile::open(&file.path) {
            Ok(opened) => Ok(Some(Self { file: opened, identity, name: file.name.clone() })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::from(error).in_file(&file.name)),
        }
    }
}

impl FolderFeed {
    pub(super) fn new(input: &Input, settings: &Settings, context: &ReadContext) -> Self {
        Self {
            input: input.clone(),
            context: context.clone(),
            given: settings.metadata.as_ref().map(|path| GrowingFile::identity_at(path).ok()),
            traces: Vec::new(),
            known: FxHashMap::default(),
            strays: FxHashSet::default(),
            links: BTreeMap::new(),
            next_link: 0,
            next_look: Instant::now(),
            next_listing: Instant::now(),
        }
    }

    fn list(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let folders = match folders::list(&self.input, &Report::default()) {
            // Something was renamed as we looked.
            Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::NotFound) => return Ok(()),
            listed => listed?,
        };
        for folder in folders {
            // Our own outputs may lie here: hidden while they are written, and then with their record.
            let is_hidden = folder.below.split(|&byte| byte == b'/').any(|part| part.starts_with(b"."));
            if is_hidden || folder.origin.is_some() {
                continue;
            }
            if let Some(trace) = self.trace_of(&folder, arrivals)? {
                self.add_links(trace, &folder, arrivals)?;
            }
        }
        Ok(())
    }

    /// None while the folder has no metadata.
    fn trace_of(&mut self, folder: &Folder, arrivals: &mut Vec<Arrival>) -> Result<Option<TraceKey>> {
        let path = String::from_utf8_lossy(&folder.below).into_owned();
        let mut metadata = None;
        if self.given.is_none() {
            let Some(file) = &folder.metadata else { return Ok(None) };
            let Ok(identity) = GrowingFile::identity_at(&file.path) else { return Ok(None) };
            if let Some(&Known::Metadata(trace)) = self.known.get(&identity) {
                return Ok(Some(trace));
            }
            let Some(followed) = Followed::open(file, identity)? else { return Ok(None) };
            metadata = Some(followed);
        }
        // A new file takes the place of the old one, unless that has only moved away with its trace.
        let is_same = |trace: &Traced| {
            trace.path == path && trace.metadata.as_ref().is_none_or(|it| it.file.is_deleted())
        };
        let index = self.traces.iter().position(is_same).unwrap_or(self.traces.len());
        let trace = index as TraceKey;
        if index == self.traces.len() {
            let file = metadata.as_ref().map_or(&folder.name, |it| &it.name).clone();
            arrivals.push(Arrival::Trace { trace, path: path.clone(), file });
            self.traces.push(Traced { path, metadata: None });
        }
        if let Some(metadata) = metadata {
            self.known.insert(metadata.identity.clone(), Known::Metadata(trace));
            if let Some(old) = self.traces[index].metadata.replace(metadata) {
                self.known.remove(&old.identity);
            }
            arrivals.push(Arrival::Metadata { trace, bytes: Vec::new(), is_anew: true });
        }
        Ok(Some(trace))
    }

    fn add_links(&mut self, trace: TraceKey, folder: &Folder, arrivals: &mut Vec<Arrival>) -> Result<()> {
        for (name, file) in &folder.files {
            let Ok(identity) = GrowingFile::identity_at(&file.path) else { continue };
            if self.known.contains_key(&identity)
                || self.given.iter().flatten().any(|given| *given == identity)
            {
                continue;
            }
            if stray::has_stray_name(name, folder) {
                if self.strays.insert(file.path.clone()) {
                    self.context.report.warn(stray::warning(file));
                }
                continue;
            }
            let Some(followed) = Followed::open(file, identity.clone())? else { continue };
            let (link, name) = (self.next_link, name.to_string_lossy().into_owned());
            arrivals.push(Arrival::Link { link, trace, name, file: file.name.clone() });
            self.known.insert(identity, Known::Link);
            self.links.insert(link, followed);
            self.next_link += 1;
        }
        Ok(())
    }

    fn read_links(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let (is_stopped, mut ended) = (self.context.stopper.is_stopped(), Vec::new());
        for (&link, followed) in self.links.iter_mut().filter(|(link, _)| wants(**link)) {
            let (is_deleted, mut bytes) = (followed.file.is_deleted(), Vec::new());
            let count = followed.file.append_new(&mut bytes, PIECE);
            match count.map_err(|error| Error::from(error).in_file(&followed.name))? {
                0 if is_stopped || is_deleted => ended.push((link, is_deleted)),
                0 => {}
                _ => arrivals.push(Arrival::Bytes { link, bytes }),
            }
        }
        for (link, is_deleted) in ended {
            // The system may give its identity to the next file.
            if let Some(followed) = self.links.remove(&link).filter(|_| is_deleted) {
                self.known.remove(&followed.identity);
            }
            arrivals.push(Arrival::LinkEnd { link });
        }
        Ok(())
    }

    fn read_metadata(&mut self, arrivals: &mut Vec<Arrival>) {
        let most = self.context.limits.get(tracebridge_core::Limit::MetadataSize).saturating_add(1);
        for (trace, traced) in (0..).zip(&mut self.traces) {
            let mut bytes = Vec::new();
            match traced.metadata.as_mut().map(|followed| followed.file.append_new(&mut bytes, most)) {
                None | Some(Ok(0)) => {}
                Some(Ok(_)) => arrivals.push(Arrival::Metadata { trace, bytes, is_anew: false }),
                // It is being written again. The next listing takes it up from its start.
                Some(Err(_)) => _ = traced.metadata.take().map(|old| self.known.remove(&old.identity)),
            }
        }
    }
}

impl Feed for FolderFeed {
    fn manner(&self) -> Manner {
        Manner {
            metadata_lags: self.given.is_none(),
            has_strays: self.input.path.is_dir(),
            ..Manner::default()
        }
    }

    fn gather(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<bool> {
        let (start, is_stopped) = (Instant::now(), self.context.stopper.is_stopped());
        if start >= self.next_listing || is_stopped {
            self.list(arrivals)?;
            self.next_listing = start + LIST_AFTER.max(IDLE_PER_BUSY * start.elapsed());
        }
        let start = Instant::now();
        self.read_links(wants, arrivals)?;
        // After the events, so that it has their classes if the tracer wrote those first.
        self.read_metadata(arrivals);
        self.next_look = start + LOOK_AFTER.max(IDLE_PER_BUSY * start.elapsed());
        Ok(!(self.context.stopper.is_overdue() || is_stopped && self.links.is_empty()))
    }

    fn wait(&mut self, deadline: Instant) {
        sleep_until(self.next_look.min(deadline));
    }
}
