//! Cuts the bytes of one link into packets as they arrive, by the same walk as for a file.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tracebridge_core::{Lane, Limit, Result, codes};

use super::feed::{Manner, TraceKey};
use crate::ctf::read::{
    file::DataFile,
    packet::Packet,
    program::Program,
    resync,
    senders::Senders,
    stray,
    walk::{FileWalk, More, Note, Scanner},
};

/// A link that has had nothing for so long has paused.
const PAUSE: Duration = Duration::from_millis(25);
/// Bytes that cannot be used yet are tried again only after so many times as long as the last try took.
const WAIT_PER_TRY: u32 = 4;

pub(super) struct Link {
    pub(super) trace: TraceKey,
    pub(super) name: String,
    /// The lane of each sender. The first is there before any packet.
    pub(super) lanes: Vec<Lane>,
    pub(super) senders: Senders,
    pub(super) has_ended: bool,
    /// Since when its next bytes have been waiting for their metadata.
    pub(super) lags_since: Option<Instant>,
    /// Since when it has had nothing though it was asked.
    quiet_since: Option<Instant>,
    file: Arc<DataFile>,
    /// What has arrived after the end of `file`.
    fresh: Vec<u8>,
    walk: Option<FileWalk>,
    /// What the last try assumed, unless there is a reason for another.
    tried: Option<More>,
    next_try: Instant,
    is_stray: bool,
}

/// What was found in a link's bytes.
pub(super) enum Framed {
    Packet(Box<Packet>),
    Note(Note),
}

/// How to frame.
pub(super) struct Framing<'a> {
    pub(super) program: &'a Arc<Program>,
    pub(super) manner: Manner,
    /// Whether what the metadata lacks may still be added.
    pub(super) awaits_metadata: bool,
    pub(super) skip: u64,
    pub(super) scanner: &'a mut Scanner,
}

impl Link {
    pub(super) fn new(trace: TraceKey, name: String, file: PathBuf, lane: Lane) -> Self {
        Self {
            trace,
            name,
            lanes: vec![lane],
            senders: Senders::default(),
            has_ended: false,
            lags_since: None,
            quiet_since: None,
            file: DataFile::arriving(file, 0, Vec::new()),
            fresh: Vec::new(),
            walk: None,
            tried: None,
            next_try: Instant::now(),
            is_stray: false,
        }
    }

    pub(super) fn add(&mut self, mut bytes: Vec<u8>) {
        match self.fresh.is_empty() {
            _ if self.is_stray => {}
            true => self.fresh = bytes,
            false => self.fresh.append(&mut bytes),
        }
        self.quiet_since = None;
        self.tried = None;
    }

    /// Notes that it is being asked for bytes. If none come, it has been quiet from now.
    pub(super) fn ask(&mut self, now: Instant) {
        self.quiet_since.get_or_insert(now);
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.quiet_since.is_some() || self.lags_since.is_some() || self.is_stray
    }

    /// Has its bytes looked at again, since the metadata has grown or is no longer waited for.
    pub(super) fn retry(&mut self) {
        self.tried = None;
    }

    /// Whether it has bytes for which time alone may change what is made of them.
    pub(super) fn is_unsettled(&self) -> bool {
        self.tried != Some(More::Paused) && self.unframed() > 0
    }

    /// How many bytes it holds that are in no packet yet.
    pub(super) fn unframed(&self) -> u64 {
        self.file.size - self.needed_from() + self.fresh.len() as u64
    }

    pub(super) fn file(&self) -> &DataFile {
        &self.file
    }

    fn needed_from(&self) -> u64 {
        self.walk.as_ref().map_or(self.file.start(), FileWalk::needed_from).max(self.file.start())
    }

    /// The packets that are whole by now, and what was noticed among them.
    pub(super) fn frame(&mut self, framing: Framing<'_>) -> Result<Vec<Framed>> {
        let start = Instant::now();
        let more = match self.quiet_since {
            _ if self.has_ended => More::Never,
            Some(since) if start - since >= PAUSE => More::Paused,
            _ => More::Coming,
        };
        if self.is_stray || self.tried == Some(more) || (more == More::Coming && start < self.next_try) {
            return Ok(Vec::new());
        }
        self.tried = Some(more);
        self.take_fresh();
        let limits = framing.program.limits;
        let framed = self.walk_on(more, framing)?;
        let fits = limits.check(
            Limit::BlockSize,
            self.unframed(),
            "the size of what is neither a packet nor an event",
        );
        fits.map_err(|error| self.file.blame(self.needed_from(), error))?;
        if framed.is_empty() {
            self.next_try = Instant::now() + WAIT_PER_TRY * start.elapsed();
        }
        Ok(framed)
    }

    fn take_fresh(&mut self) {
        if self.fresh.is_empty() {
            return;
        }
        let (start, fresh) = (self.needed_from(), std::mem::take(&mut self.fresh));
        let held = self.file.held_from(start).unwrap_or_default();
        let bytes = if held.is_empty() { fresh } else { [held, &fresh].concat() };
        self.file = DataFile::arriving(self.file.name.clone(), start, bytes);
    }

    fn walk_on(&mut self, more: More, framing: Framing<'_>) -> Result<Vec<Framed>> {
        let Framing { program, manner, awaits_metadata, skip, scanner } = framing;
        let walk = match &mut self.walk {
            Some(walk) => walk,
            // Too little tells nothing, and a single byte is a stream's as much as any.
            None if self.file.size == 0
                || manner.has_strays && self.file.size < 4 && more == More::Coming =>
            {
                return Ok(Vec::new());
            }
            None => {
                let mut walk =
                    FileWalk::new(program, &self.file, skip).borrowing_metadata(!manner.metadata_lags);
                walk.takes_any_stream = true;
                if manner.has_strays && stray::is_stray(program, &walk, scanner)? {
                    self.is_stray = true;
                    self.file = DataFile::arriving(self.file.name.clone(), 0, Vec::new());
                    return Ok(vec![Framed::Note(Note::Warning(stray::warning(&self.file)))]);
                }
                self.walk.insert(walk)
            }
        };
        walk.grow(program, Arc::clone(&self.file), more);
        let mut framed = Vec::new();
        loop {
            let (before, mut notes) = (awaits_metadata.then(|| walk.clone()), Vec::new());
            let packet = walk.next(scanner, &mut notes)?;
            if let Some(before) = before {
                let has_unknown = |packet| resync::has_unknown_event(program, packet, &mut scanner.data);
                if notes.iter().any(names_unknown_class) || packet.as_ref().map_or(Ok(false), has_unknown)? {
                    *walk = before;
                    self.lags_since.get_or_insert_with(Instant::now);
                    return Ok(framed);
                }
            }
            self.lags_since = None;
            framed.extend(notes.into_iter().map(Framed::Note));
            let Some(packet) = packet else { return Ok(framed) };
            framed.push(Framed::Packet(Box::new(packet)));
        }
    }
}

fn names_unknown_class(note: &Note) -> bool {
    matches!(note, Note::Damage(error) if [codes::UNKNOWN_EVENT, codes::UNKNOWN_STREAM].contains(&error.finding().code))
}
