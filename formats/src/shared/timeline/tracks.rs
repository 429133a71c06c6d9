//! Gives each place a named thread in a named process.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tracebridge_core::model::{Schema, StreamId, TraceId};

use super::{
    Canvas, Track, TrackKind,
    lanes::Lanes,
    pairs::Calls,
    tasks::{Host, Place, Tasks},
};

/// Threads that are remembered. One that comes back after it was forgotten gets a new track.
const MOST_THREADS: usize = 1 << 15;
/// Above every number that Linux gives a thread.
const FIRST_UNREAL_ID: u32 = 5_000_000;
const LONGEST_NAME: usize = 256;

/// The process in which a [`Place`] is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Process(Host, u64),
    Cpus(Host),
    Stream(StreamId),
    Trace(TraceId),
}

impl Group {
    pub fn of(place: Place, schema: &Schema) -> Self {
        match place {
            Place::Thread { host, pid, .. } => Self::Process(host, pid),
            Place::Cpu(host, _) | Place::Running(host, _) => Self::Cpus(host),
            Place::Substream(stream, _) => Self::Stream(stream),
            Place::Stream(stream) => Self::Trace(schema[stream].trace),
            Place::Losses(trace) => Self::Trace(trace),
        }
    }
}

/// The tracks of one place.
#[derive(Debug)]
pub(super) struct Thread {
    pub own: OwnTrack,
    pub lanes: Lanes,
    pub calls: Calls,
    /// The tracks and their names, by counter.
    pub counters: FxHashMap<usize, (Track, String)>,
    group: Group,
    /// The name as the trace spells it.
    raw_name: Vec<u8>,
    last_use: u64,
}

/// A thread's first track, which has its instants and the first kind of slice to ask for it.
#[derive(Debug)]
pub(super) struct OwnTrack {
    pub track: Track,
    pub name: String,
    has_slices: bool,
}

/// A canvas, and the numbers that its tracks have been given.
pub(super) struct Sheet<C> {
    pub canvas: C,
    /// The machine whose processes and threads keep their numbers.
    pub main_host: Option<Host>,
    tracks: u64,
    unreal_ids: u32,
}

impl<C: Canvas> Sheet<C> {
    pub fn new(canvas: C) -> Self {
        Self { canvas, main_host: None, tracks: 0, unreal_ids: 0 }
    }

    /// A track of `thread` that has no slices yet.
    pub fn lane(&mut self, thread: &mut OwnTrack) -> Track {
        if !std::mem::replace(&mut thread.has_slices, true) {
            return thread.track;
        }
        let tid = self.unreal_id();
        self.add(thread.track.pid, tid, TrackKind::Lane(thread.track), &thread.name)
    }

    /// Describes a new track.
    pub fn add(&mut self, pid: u32, tid: u32, kind: TrackKind, name: &str) -> Track {
        self.tracks += 1;
        let track = Track { id: self.tracks, pid, tid };
        self.canvas.track(track, kind, name);
        track
    }

    /// The number of a process or a thread, if it can be shown as it is.
    fn real_id(&self, host: Host, id: u64) -> Option<u32> {
        u32::try_from(id).ok().filter(|id| Some(host) == self.main_host && (1..FIRST_UNREAL_ID).contains(id))
    }

    fn unreal_id(&mut self) -> u32 {
        self.unreal_ids = self.unreal_ids % (i32::MAX as u32 - FIRST_UNREAL_ID) + 1;
        self.unreal_ids + if self.main_host.is_some() { FIRST_UNREAL_ID } else { 0 }
    }
}

/// What a new or renamed thread is named from.
#[derive(Clone, Copy)]
pub(super) struct Naming<'a> {
    pub schema: &'a Schema,
    pub tasks: &'a Tasks,
    /// The name in the event's context, or an empty one.
    pub given: &'a [u8],
}

/// The processes and threads so far.
#[derive(Debug, Default)]
pub(super) struct Tracks {
    processes: FxHashMap<Group, Track>,
    threads: FxHashMap<Place, Box<Thread>>,
    uses: u64,
}

impl Tracks {
    /// The tracks of `place`, described or renamed as needed.
    #[inline]
    pub fn thread<C: Canvas>(
        &mut self,
        place: Place,
        naming: Naming<'_>,
        sheet: &mut Sheet<C>,
    ) -> &mut Thread {
        let name = match place {
            Place::Thread { host, tid, .. } if naming.given.is_empty() => naming.tasks.name(host, tid),
            Place::Thread { .. } => clipped(naming.given),
            _ => &[],
        };
        let processes = &mut self.processes;
        let thread =
            self.threads.entry(place).or_insert_with(|| new_thread(place, name, naming, processes, sheet));
        if !name.is_empty() && thread.raw_name != name {
            rename(thread, place, name, naming, processes, sheet);
        }
        self.uses += 1;
        thread.last_use = self.uses;
        thread
    }

    pub fn existing(&mut self, place: Place) -> Option<&mut Thread> {
        self.threads.get_mut(&place).map(|thread| &mut **thread)
    }

    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.threads.len() >= MOST_THREADS
    }

    /// Forgets all threads but the `kept` that were used last, and returns them.
    pub fn retire(&mut self, kept: usize) -> Vec<Thread> {
        let mut by_age: Vec<_> =
            self.threads.iter().map(|(place, thread)| (thread.last_use, *place)).collect();
        by_age.sort_unstable();
        by_age.truncate(by_age.len().saturating_sub(kept));
        let retired = by_age.iter().filter_map(|(_, place)| self.threads.remove(place).map(|thread| *thread));
        let retired = retired.collect();
        let groups = self.threads.values().map(|thread| thread.group);
        self.processes = groups.filter_map(|group| Some((group, *self.processes.get(&group)?))).collect();
        retired
    }

    /// Makes room in a crowded table.
    pub fn thin_out(&mut self) -> Vec<Thread> {
        self.retire(MOST_THREADS / 2)
    }
}

#[cold]
fn new_thread<C: Canvas>(
    place: Place,
    raw_name: &[u8],
    naming: Naming<'_>,
    processes: &mut FxHashMap<Group, Track>,
    sheet: &mut Sheet<C>,
) -> Box<Thread> {
    let group = Group::of(place, naming.schema);
    let is_new = !processes.contains_key(&group);
    let process = *processes.entry(group).or_insert_with(|| {
        let real = if let Group::Process(host, pid) = group { sheet.real_id(host, pid) } else { None };
        let (pid, name) =
            (real.unwrap_or_else(|| sheet.unreal_id()), group_name(group, raw_name, naming, sheet));
        sheet.add(pid, 0, TrackKind::Process, &name)
    });
    if matches!(place, Place::Thread { pid, tid, .. } if pid == tid) && !is_new && !raw_name.is_empty() {
        let name = group_name(group, raw_name, naming, sheet);
        sheet.canvas.track(process, TrackKind::Process, &name);
    }
    let real = if let Place::Thread { host, tid, .. } = place { sheet.real_id(host, tid) } else { None };
    let (tid, name) =
        (real.unwrap_or_else(|| sheet.unreal_id()), place_name(place, raw_name, naming.schema, sheet));
    let track = sheet.add(process.pid, tid, TrackKind::Thread, &name);
    Box::new(Thread {
        own: OwnTrack { track, name, has_slices: false },
        lanes: Lanes::default(),
        calls: Calls::default(),
        counters: FxHashMap::default(),
        group,
        raw_name: raw_name.to_vec(),
        last_use: 0,
    })
}

#[cold]
fn rename<C: Canvas>(
    thread: &mut Thread,
    place: Place,
    raw_name: &[u8],
    naming: Naming<'_>,
    processes: &FxHashMap<Group, Track>,
    sheet: &mut Sheet<C>,
) {
    raw_name.clone_into(&mut thread.raw_name);
    thread.own.name = place_name(place, raw_name, naming.schema, sheet);
    sheet.canvas.track(thread.own.track, TrackKind::Thread, &thread.own.name);
    if let (Place::Thread { pid, tid, .. }, Some(&process)) = (place, processes.get(&thread.group))
        && pid == tid
    {
        sheet.canvas.track(process, TrackKind::Process, &thread.own.name);
    }
}

fn place_name<C: Canvas>(place: Place, raw_name: &[u8], schema: &Schema, sheet: &Sheet<C>) -> String {
    match place {
        Place::Thread { host, tid, .. } => {
            numbered(raw_name, "thread", tid, sheet.real_id(host, tid).is_some())
        }
        Place::Cpu(_, cpu) => format!("CPU {cpu} events"),
        Place::Running(_, cpu) => format!("CPU {cpu}"),
        Place::Stream(stream) | Place::Substream(stream, 0) => stream_name(schema, stream),
        Place::Substream(_, id) if id > u32::MAX.into() => format!("substream {id:#x}"),
        Place::Substream(_, id) => format!("substream #{id}"),
        Place::Losses(_) => "Losses".to_owned(),
    }
}

/// A process has the name of its main thread, or else that of the first one seen.
fn group_name<C: Canvas>(group: Group, thread_name: &[u8], naming: Naming<'_>, sheet: &Sheet<C>) -> String {
    let Naming { schema, tasks, .. } = naming;
    match group {
        Group::Process(host, pid) => {
            let name = Some(tasks.name(host, pid)).filter(|name| !name.is_empty()).unwrap_or(thread_name);
            numbered(name, "process", pid, sheet.real_id(host, pid).is_some())
        }
        Group::Cpus(host) => format!("CPUs of {}", trace_name(schema, host, &["hostname", "host"])),
        Group::Stream(stream) => stream_name(schema, stream),
        Group::Trace(trace) => trace_name(schema, trace, &["procname"]),
    }
}

/// A name that tells the real number, unless the viewer is given that.
fn numbered(name: &[u8], noun: &str, id: u64, viewer_has_id: bool) -> String {
    match (text(name), viewer_has_id) {
        (name, true) if name.is_empty() => noun.to_owned(),
        (name, false) if name.is_empty() => format!("{noun} {id}"),
        (name, true) => name.into_owned(),
        (name, false) => format!("{name} ({id})"),
    }
}

pub(super) fn stream_name(schema: &Schema, stream: StreamId) -> String {
    match schema[stream].name.as_str() {
        "" => "events".to_owned(),
        name if name.bytes().all(|byte| byte.is_ascii_digit()) => format!("stream #{name}"),
        name => name.to_owned(),
    }
}

/// The first of the environment's `keys` that a trace has, or any other name for it.
fn trace_name(schema: &Schema, id: TraceId, keys: &[&str]) -> String {
    let Some(trace) = schema.traces().get(id.index()) else { return "trace".to_owned() };
    let env = |key: &&str| trace.env(key).map(ToString::to_string);
    let names = keys.iter().filter_map(env).chain(trace.name.clone()).chain([trace.path.clone()]);
    names.chain(env(&"hostname")).find(|name| !name.is_empty()).unwrap_or_else(|| "trace".to_owned())
}

/// As much of a thread's name as is kept.
#[inline]
pub(super) fn clipped(name: &[u8]) -> &[u8] {
    &name[..name.len().min(LONGEST_NAME)]
}

/// A thread's name as text. Kernels pad it with NUL.
pub(super) fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(name))
}
