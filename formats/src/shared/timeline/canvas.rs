//! What a timeline format is told to draw.

use tracebridge_core::{
    LabelIndex,
    digits::put_wide,
    dynamic::{self, DynamicCursor},
    model::{ClassId, Link, Type},
};

/// Spells a timeline in the bytes of one format. Tracks are described before they are drawn on.
///
/// Times are nanoseconds below 2^63. They come in any order, but the slices of one track nest,
/// even for a reader that sorts by time and leaves ties in file order.
pub(crate) trait Canvas: Send + 'static {
    /// Whether times count from the trace's start, rather than from its clock's origin.
    const RELATIVE: bool;
    /// Whether it has CPU scheduling tracks of its own, for any number of machines, and so takes
    /// [`Canvas::schedule`].
    const SCHEDULES: bool;

    /// Comes first.
    fn start(&mut self, opening: &Opening);

    /// Describes a track, or renames a process or a thread.
    fn track(&mut self, track: Track, kind: TrackKind, name: &str);

    /// Draws an instant or a slice.
    fn draw(&mut self, track: Track, time: u64, shape: Shape, content: &Content<'_>);

    /// Gives a counter's track a finite value.
    fn count(&mut self, track: Track, name: &str, time: u64, value: Number);

    /// Adds a point to the arrow `id`. The viewer ties it to what is open on the track, or to what comes next.
    fn link(&mut self, track: Track, time: u64, link: Link, id: u64, content: &Content<'_>);

    /// Says what the scheduler did on a machine's CPU.
    fn schedule(&mut self, _machine: u32, _cpu: u32, _time: u64, _change: &Scheduling<'_>) {}

    /// Comes last.
    fn finish(&mut self) {}

    /// The output so far. The caller empties it.
    fn bytes(&mut self) -> &mut Vec<u8>;
}

/// Facts about the whole timeline.
#[derive(Clone, Debug, Default)]
pub(crate) struct Opening {
    /// The nanoseconds from the clock's origin that are drawn as time 0.
    pub origin: i128,
    /// For each machine, of which there is at least one: the version of its kernel, which gives task states
    /// their meaning.
    pub kernel_releases: Vec<Option<String>>,
}

/// A row of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Track {
    /// Unique, from 1.
    pub id: u64,
    /// Its process.
    pub pid: u32,
    /// Its thread. A lane has a number of its own, for formats that have only threads.
    pub tid: u32,
    /// Within which its numbers hold. Always 0 for a canvas that does not schedule.
    pub machine: u32,
    /// When its thread or process was born, if that is in the trace. Before, its number was another's.
    pub born: Option<u64>,
}

/// What a track is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TrackKind {
    Process,
    Thread,
    /// Slices of the given thread that would not nest on its own track.
    Lane(Track),
    /// A counter of the given thread.
    Counter(Track),
}

/// The form of one drawing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Instant,
    /// A slice that ends at this time.
    Until(u64),
}

/// The name and arguments of one drawing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Content<'a> {
    /// The name, if it is not that of the event's class.
    pub name: Option<&'a str>,
    /// The event's class and values.
    pub event: Option<(&'a Look, &'a [u8])>,
    /// Further arguments.
    pub notes: &'a [(&'static str, &'a str)],
    pub flows: &'a [Flow],
}

/// An arrow through all drawings that have its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flow {
    pub id: u64,
    pub ends: bool,
}

impl<'a> Content<'a> {
    /// The further arguments of its class, and then its own.
    #[cfg(any(feature = "chrome", test))]
    pub(crate) fn all_notes(&self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let shared = self.event.into_iter().flat_map(|(look, _)| &look.notes);
        shared.map(|(key, text)| (*key, text.as_str())).chain(self.notes.iter().copied())
    }
}

/// How the events of one class are shown.
#[derive(Clone, Debug)]
pub(crate) struct Look {
    pub class: ClassId,
    /// The name of an instant or a span.
    pub name: String,
    pub category: Option<String>,
    /// Every field, in the order of the values, with its key if it is shown.
    pub fields: Vec<(Option<String>, Type)>,
    /// Further arguments that every event of the class has.
    pub notes: Vec<(&'static str, String)>,
}

/// The value of a counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    Float(f64),
}

impl Number {
    /// The number of type `ty` that is stored as `word`, if it is finite.
    #[inline]
    pub(super) fn of(ty: &Type, word: u64) -> Option<Self> {
        match ty {
            Type::Float(_) => Some(f64::from_bits(word)).filter(|value| value.is_finite()).map(Self::Float),
            Type::Integer(integer) if integer.value(word) > i64::MAX.into() => Some(Self::Float(word as f64)),
            _ => Some(Self::Integer(word as i64)),
        }
    }
}

/// A decision of the kernel's scheduler.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scheduling<'a> {
    /// The CPU passes from one task to another, and the first is left in `state`.
    Switch { from: Task<'a>, state: i64, to: Task<'a> },
    /// The thread `by` makes a task ready to run on `cpu`.
    Wake { by: u32, task: Task<'a>, cpu: u32 },
    /// The thread `by` makes a task: another thread of its process, or a process.
    Birth { by: u32, task: Task<'a>, is_thread: bool },
    /// The main thread of a process gets another name. Perfetto renames a process on nothing else.
    Rename { task: Task<'a> },
    /// The last of a task is cleared away.
    Gone { task: Task<'a> },
}

/// A thread, as the scheduler sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task<'a> {
    pub tid: u32,
    pub name: &'a [u8],
    /// On the kernel's own scale, where 120 is normal.
    pub priority: i64,
}

/// The letter by which viewers know a point of an arrow.
pub(crate) fn link_letter(link: Link) -> u8 {
    match link {
        Link::Start => b's',
        Link::Step => b't',
        _ => b'f',
    }
}

/// The members of the field `key`, if that is a map without a name, which stands for its whole scope.
pub(crate) fn spliced<'a>(key: &str, packed: &'a [u8]) -> Option<impl Iterator<Item = (&'a [u8], &'a [u8])>> {
    let mut cursor = DynamicCursor::new(packed);
    let count = cursor.map("fields").ok().filter(|_| key.is_empty())?;
    Some((0..count).map_while(move |_| Some((dynamic::text(cursor.skip()?).unwrap_or(b"_"), cursor.skip()?))))
}

/// Writes the labels of an integer and then its number, as in `PUT (2)`. Returns false if it has
/// no label.
pub(crate) fn put_labelled(out: &mut Vec<u8>, labels: &LabelIndex, word: u64) -> bool {
    let start = out.len();
    for name in labels.names(word) {
        out.extend_from_slice(name.as_bytes());
        out.push(b'|');
    }
    if out.len() == start {
        return false;
    }
    out.pop();
    out.extend_from_slice(b" (");
    put_wide(out, labels.number().value(word));
    out.push(b')');
    true
}
