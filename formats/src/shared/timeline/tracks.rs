//! Gives each place a named thread in a named process.

use rustc_hash::FxHashMap;
use tracebridge_core::{model::Schema, short};

use super::{
    Canvas, Scheduling, Task, Track, TrackKind,
    lanes::Lanes,
    names::{clipped, group_name, place_name},
    places::{Group, Place},
    sheet::Sheet,
};

/// Threads that are remembered. One that comes back after it was forgotten gets a new track.
const MOST_THREADS: usize = 1 << 15;

/// The tracks of one place.
#[derive(Debug)]
pub(super) struct Thread {
    /// The first, which has its instants and its first lane.
    pub track: Track,
    pub name: String,
    /// The tracks and their names, by counter.
    pub counters: FxHashMap<CounterKey, (Track, String)>,
    pub lanes: Lanes,
    /// The time of its last instant.
    pub last_instant: Option<u64>,
    has_slices: bool,
    group: Group,
    /// Its name and its process's as the trace spells them, and the time of the event that did.
    raw_names: [Vec<u8>; 2],
    named_at: u64,
    last_use: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CounterKey {
    /// A field that is plotted, by its number among those.
    Picked(usize),
    /// One that the trace states, by the hash of its name.
    Stated(u64),
}

impl Thread {
    /// The track on which a span nests.
    pub fn lane<C: Canvas>(&mut self, start: u64, end: u64, sheet: &mut Sheet<C>) -> Track {
        self.lanes.place(start, end, || match std::mem::replace(&mut self.has_slices, true) {
            false => self.track,
            true => {
                let like = Track { tid: sheet.unreal_id(), ..self.track };
                sheet.add(like, TrackKind::Lane(self.track), &self.name)
            }
        })
    }
}

/// What an event says that a thread and its process are called. Either name may be empty.
#[derive(Clone, Copy)]
pub(super) struct Naming<'a> {
    pub schema: &'a Schema,
    pub thread: &'a [u8],
    pub process: &'a [u8],
    pub time: u64,
    /// Whether the thread is born in this event.
    pub is_birth: bool,
    /// Whether the process has a name of its own, and not that of its main thread.
    pub is_declared: bool,
}

impl<'a> Naming<'a> {
    pub fn none(schema: &'a Schema) -> Self {
        Self { schema, thread: &[], process: &[], time: 0, is_birth: false, is_declared: false }
    }
}

#[derive(Debug)]
struct Process {
    track: Track,
    raw_name: Vec<u8>,
    named_at: u64,
}

/// The processes and threads so far.
#[derive(Debug, Default)]
pub(super) struct Tracks {
    processes: FxHashMap<Group, Process>,
    threads: FxHashMap<Place, Box<Thread>>,
    uses: u64,
}

impl Tracks {
    /// The tracks of `place`, described or renamed as needed.
    #[inline(always)]
    pub fn thread<C: Canvas>(
        &mut self,
        place: Place,
        naming: Naming<'_>,
        sheet: &mut Sheet<C>,
    ) -> &mut Thread {
        let is_main = matches!(place, Place::Thread { pid, tid, .. } if pid == tid);
        let names_process = is_main && (naming.process.is_empty() || !naming.is_declared);
        let process = if names_process && !naming.thread.is_empty() { naming.thread } else { naming.process };
        let naming = Naming { thread: clipped(naming.thread), process: clipped(process), ..naming };
        if self.threads.len() >= MOST_THREADS {
            self.thin_out();
        }
        if naming.is_birth {
            self.threads.remove(&place);
            if is_main {
                self.processes.remove(&Group::of(place, naming.schema));
            }
        }
        let processes = &mut self.processes;
        let thread = self.threads.entry(place).or_insert_with(|| new_thread(place, naming, processes, sheet));
        // A span comes late, with the names from when it began.
        if naming.time >= thread.named_at {
            thread.named_at = naming.time;
            if is_news(naming.thread, &thread.raw_names[0]) || is_news(naming.process, &thread.raw_names[1]) {
                rename(thread, place, naming, processes, sheet);
            }
        }
        self.uses += 1;
        thread.last_use = self.uses;
        thread
    }

    /// Forgets the half of the threads that has been silent longest.
    #[cold]
    fn thin_out(&mut self) {
        let mut uses: Vec<_> = self.threads.values().map(|thread| thread.last_use).collect();
        let (_, &mut oldest_kept, _) = uses.select_nth_unstable(MOST_THREADS / 2);
        self.threads.retain(|_, thread| thread.last_use >= oldest_kept);
        let groups = self.threads.values().map(|thread| thread.group);
        self.processes = groups.filter_map(|group| Some((group, self.processes.remove(&group)?))).collect();
    }
}

#[inline(always)]
fn is_news(given: &[u8], known: &[u8]) -> bool {
    !given.is_empty() && !short::same(given, known)
}

fn real_ids<C: Canvas>(place: Place, sheet: &Sheet<C>) -> (Option<u32>, Option<u32>) {
    match place {
        Place::Thread { host, pid, tid } => (sheet.real_id(host, pid), sheet.real_id(host, tid)),
        Place::Track { host, pid, .. } => (sheet.real_id(host, pid), None),
        _ => (None, None),
    }
}

#[cold]
fn new_thread<C: Canvas>(
    place: Place,
    naming: Naming<'_>,
    processes: &mut FxHashMap<Group, Process>,
    sheet: &mut Sheet<C>,
) -> Box<Thread> {
    let (group, (pid, tid)) = (Group::of(place, naming.schema), real_ids(place, sheet));
    let born = naming.is_birth.then_some(naming.time);
    let process = processes.entry(group).or_insert_with(|| {
        let machine =
            if let Group::Process(host, _) | Group::Cpus(host) = group { sheet.machine(host) } else { None };
        // Until its main thread is heard of, it has the name of its first one.
        let is_thread = matches!(place, Place::Thread { .. });
        let raw_name = if naming.process.is_empty() && is_thread { naming.thread } else { naming.process };
        let name = group_name(group, raw_name, naming.schema, pid.is_some());
        let (pid, born) = (pid.unwrap_or_else(|| sheet.unreal_id()), born.filter(|_| pid == tid));
        let like = Track { pid, machine: machine.unwrap_or(0), born, ..Track::default() };
        Process {
            track: sheet.add(like, TrackKind::Process, &name),
            raw_name: raw_name.to_vec(),
            named_at: 0,
        }
    });
    let name = place_name(place, naming.thread, naming.schema, tid.is_some());
    let is_main = matches!(place, Place::Thread { pid, tid, .. } if pid == tid);
    let like = Track {
        tid: tid.or(is_main.then_some(process.track.pid)).unwrap_or_else(|| sheet.unreal_id()),
        born: born.or(process.track.born),
        ..process.track
    };
    Box::new(Thread {
        track: sheet.add(like, TrackKind::Thread, &name),
        name,
        counters: FxHashMap::default(),
        lanes: Lanes::default(),
        last_instant: None,
        has_slices: false,
        group,
        raw_names: [naming.thread.to_vec(), Vec::new()],
        named_at: 0,
        last_use: 0,
    })
}

#[cold]
fn rename<C: Canvas>(
    thread: &mut Thread,
    place: Place,
    naming: Naming<'_>,
    processes: &mut FxHashMap<Group, Process>,
    sheet: &mut Sheet<C>,
) {
    let (pid, tid) = real_ids(place, sheet);
    if !naming.thread.is_empty() && naming.thread != thread.raw_names[0] {
        naming.thread.clone_into(&mut thread.raw_names[0]);
        let name = place_name(place, naming.thread, naming.schema, tid.is_some());
        if name != thread.name {
            sheet.canvas.track(thread.track, TrackKind::Thread, &name);
            thread.name = name;
        }
    }
    naming.process.clone_into(&mut thread.raw_names[1]);
    let is_news =
        |process: &&mut Process| naming.time >= process.named_at && naming.process != process.raw_name;
    if let (Group::Process(..), [_, ..]) = (thread.group, naming.process)
        && let Some(process) = processes.get_mut(&thread.group).filter(is_news)
    {
        naming.process.clone_into(&mut process.raw_name);
        process.named_at = naming.time;
        let name = group_name(thread.group, naming.process, naming.schema, pid.is_some());
        sheet.canvas.track(process.track, TrackKind::Process, &name);
        if let Some(tid) = pid.filter(|_| C::SCHEDULES) {
            let task = Task { tid, name: name.as_bytes(), priority: 0 };
            sheet.canvas.schedule(process.track.machine, 0, naming.time, &Scheduling::Rename { task });
        }
    }
}
