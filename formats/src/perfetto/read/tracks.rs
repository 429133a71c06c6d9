//! The tracks that have been described, and whose they are.

use rustc_hash::FxHashMap;

use crate::perfetto::{
    layout::{packet, trace, track},
    wire::Fields,
};

/// With more, those that are no thread, process or counter are forgotten. Their events then lack only names.
const MOST_TRACKS: usize = 1 << 18;
const MOST_PARENTS: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Track {
    pub name: Box<[u8]>,
    parent: Option<u64>,
    pid: Option<i64>,
    tid: Option<i64>,
    pub counter: Option<Counter>,
    /// The hash of the last event that declared it.
    declared: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    pub multiplier: i64,
    pub is_incremental: bool,
}

impl Track {
    fn of(descriptor: Fields<'_>) -> Self {
        let inner = |number| descriptor.bytes(number).map(Fields);
        let (thread, counter) = (inner(track::THREAD), inner(track::COUNTER));
        let built_in: &[u8] = match counter.and_then(|counter| counter.number(track::COUNTER_TYPE)) {
            Some(1) => b"thread_time",
            Some(2) => b"thread_instruction_count",
            _ => b"",
        };
        let name = [track::NAME, track::STATIC_NAME, track::ATRACE_NAME]
            .into_iter()
            .find_map(|it| descriptor.bytes(it));
        Self {
            name: name.unwrap_or(built_in).into(),
            parent: descriptor.number(track::PARENT_UUID),
            pid: thread
                .or(inner(track::PROCESS))
                .and_then(|it| it.number(track::PID))
                .map(|pid| (pid as i32).into()),
            tid: thread.and_then(|thread| thread.number(track::TID)).map(|tid| tid as i64),
            counter: counter.map(|counter| Counter {
                multiplier: counter.number(track::MULTIPLIER).filter(|&factor| factor != 0).unwrap_or(1)
                    as i64,
                is_incremental: counter.number(track::IS_INCREMENTAL).unwrap_or(0) != 0,
            }),
            declared: None,
        }
    }
}

/// Whose a track is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Owner {
    pub pid: Option<i64>,
    pub tid: Option<i64>,
    /// Whether it is the thread's own track, and not one below that.
    pub is_thread: bool,
}

/// The packets after the one at hand, as far as they may be searched.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ahead<'a> {
    pub packets: &'a [u8],
    /// Where they start among all packets so far, those that were compressed too.
    pub offset: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tracks {
    known: FxHashMap<u64, Track>,
    /// The offset up to which later packets have been searched.
    searched: u64,
}

impl Tracks {
    /// Takes in a descriptor, whose event has the hash `declared`. Returns whether that is news.
    pub fn describe(&mut self, descriptor: &[u8], declared: u64) -> bool {
        let uuid = Fields(descriptor).number(track::UUID).unwrap_or(0);
        self.make_room();
        let old =
            self.known.insert(uuid, Track { declared: Some(declared), ..Track::of(Fields(descriptor)) });
        old.is_none_or(|old| old.declared != Some(declared))
    }

    fn make_room(&mut self) {
        if self.known.len() >= MOST_TRACKS {
            self.known.retain(|_, track| track.pid.is_some() || track.counter.is_some());
        }
        if self.known.len() >= MOST_TRACKS {
            self.known.clear();
        }
    }

    #[inline]
    pub fn get(&self, uuid: u64) -> Option<&Track> {
        self.known.get(&uuid)
    }

    /// The owner of a track. A descriptor that is missing is looked for `ahead`.
    #[inline]
    pub fn owner(&mut self, mut uuid: u64, ahead: Ahead<'_>) -> Owner {
        for depth in 0..MOST_PARENTS {
            let facts = |track: &Track| (track.pid, track.tid, track.parent);
            let found = self.get(uuid).map(facts).or_else(|| self.search(ahead).get(uuid).map(facts));
            match found {
                Some((pid @ Some(_), tid, _)) => {
                    return Owner { pid, tid, is_thread: depth == 0 && tid.is_some() };
                }
                Some((_, _, Some(parent))) => uuid = parent,
                _ => break,
            }
        }
        Owner::default()
    }

    #[cold]
    fn search(&mut self, Ahead { packets, offset }: Ahead<'_>) -> &Self {
        let start = self.searched.saturating_sub(offset).min(packets.len() as u64);
        self.searched = self.searched.max(offset);
        for field in Fields(&packets[start as usize..]).sound() {
            self.searched += field.raw.len() as u64;
            let packet = Fields(field.raw).bytes(trace::PACKET).unwrap_or_default();
            if let Some(descriptor) = Fields(packet).bytes(packet::TRACK_DESCRIPTOR).map(Fields) {
                self.make_room();
                self.known
                    .entry(descriptor.number(track::UUID).unwrap_or(0))
                    .or_insert_with(|| Track::of(descriptor));
            }
        }
        self
    }

    /// Says that the next packets lie elsewhere, as on the way into or out of a compressed one.
    pub fn forget_search(&mut self) {
        self.searched = 0;
    }
}
