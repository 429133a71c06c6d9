//! The content digest: equal for equal traces, whatever their format. Defined in `spec/model.md`.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use blake2::{Blake2b, Digest as _, digest::consts::U32};
use serde::Serialize;
use twox_hash::XxHash3_128;

use crate::{
    data::{Batch, Entry, Event, values::PutValues},
    exec::Relay,
    model::{ClassId, Mark, Schema, StreamId},
};

/// Events are hashed once they have made this many bytes.
const PIECE: usize = 256 << 10;

type Hasher = Blake2b<U32>;
type Hash = [u8; 32];

/// A BLAKE2b-256 digest of a trace. It prints as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub(crate) events: Hash,
    pub(crate) marks: Hash,
    pub(crate) schema: Hash,
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(Hasher::digest([self.events, self.marks, self.schema].concat())))
    }
}

/// Works out a [`Digest`] from batches in the trace's own order.
///
/// Classes and streams count by their first use, not by their ids, which depend on the source.
pub struct Digester {
    /// In a mutex only so that the digester stays `Sync`.
    events: Mutex<Relay<EventHashes, Vec<u8>>>,
    marks: Hasher,
    schema: Hasher,
    classes: FirstUses,
    streams: FirstUses,
    event_count: u64,
    buffer: Vec<u8>,
}

/// The hashes of the events' bytes that are wanted.
struct EventHashes {
    for_digest: Option<Hasher>,
    /// Twenty times as fast, and as sure to show a fault that nobody has planned.
    checksum: Option<XxHash3_128>,
}

impl EventHashes {
    fn add(&mut self, bytes: &[u8]) {
        self.for_digest.iter_mut().for_each(|hasher| hasher.update(bytes));
        self.checksum.iter_mut().for_each(|hasher| hasher.write(bytes));
    }
}

/// What a [`Digester`] makes of the events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Digest,
    /// The digest then covers only the marks and the schema.
    Checksum,
    Both,
}

#[derive(Default)]
struct FirstUses {
    numbers: Vec<Option<u32>>,
    used: u32,
}

impl FirstUses {
    #[inline(always)]
    fn number(&mut self, index: usize, on_first_use: impl FnOnce()) -> u32 {
        if self.numbers.len() <= index {
            self.numbers.resize(index + 1, None);
        }
        *self.numbers[index].get_or_insert_with(|| {
            on_first_use();
            self.used += 1;
            self.used - 1
        })
    }
}

impl Default for Digester {
    fn default() -> Self {
        Self::on_threads(1)
    }
}

impl Digester {
    /// A digester that hashes on the graph's pool of `threads` threads, beside the caller's work.
    #[doc(hidden)]
    pub fn on_threads(threads: usize) -> Self {
        Self::new(threads, Wanted::Digest)
    }

    pub(crate) fn new(threads: usize, wanted: Wanted) -> Self {
        let hashes = EventHashes {
            for_digest: (wanted != Wanted::Checksum).then(Hasher::default),
            checksum: (wanted != Wanted::Digest).then(XxHash3_128::new),
        };
        // A checksum takes less time than handing its bytes to another thread.
        let threads = if wanted == Wanted::Checksum { 1 } else { threads };
        Self {
            events: Mutex::new(Relay::new(threads, hashes, |hashes, bytes: &mut Vec<u8>| hashes.add(bytes))),
            marks: Hasher::default(),
            schema: Hasher::default(),
            classes: FirstUses::default(),
            streams: FirstUses::default(),
            event_count: 0,
            buffer: Vec::new(),
        }
    }

    /// Takes in the next batch.
    pub fn add(&mut self, batch: &Batch) {
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => self.add_event(event, batch.schema()),
                Entry::Mark(mark) => self.add_mark_after(self.event_count, mark, batch.schema()),
            }
        }
        if self.buffer.len() >= PIECE {
            self.events.get_mut().unwrap_or_else(PoisonError::into_inner).exchange(&mut self.buffer);
            self.buffer.clear();
        }
    }

    /// The digest of the trace whose final schema is `schema`.
    pub fn finish(self, schema: &Schema) -> Digest {
        self.finish_with_checksum(schema).0
    }

    /// The same, and the checksum of the events if that is wanted.
    pub(crate) fn finish_with_checksum(mut self, schema: &Schema) -> (Digest, Option<u128>) {
        self.schema.update(json(&(schema.essential_traces(), schema.clocks())));
        let streams = schema.streams().iter().map(|stream| Hasher::digest(json(stream)));
        let classes = schema.classes().iter().map(|class| Hasher::digest(json(class)));
        let mut declared: Vec<_> = streams.chain(classes).collect();
        declared.sort_unstable();
        declared.iter().for_each(|hash| self.schema.update(hash));
        let (mut hashes, _) = self.events.into_inner().unwrap_or_else(PoisonError::into_inner).finish();
        hashes.add(&self.buffer);
        let events = hashes.for_digest.unwrap_or_default();
        let [events, marks, schema] =
            [events, self.marks, self.schema].map(|hasher| hasher.finalize().into());
        (Digest { events, marks, schema }, hashes.checksum.map(|hasher| hasher.finish_128()))
    }

    #[inline(always)]
    fn add_event(&mut self, event: Event<'_>, schema: &Schema) {
        let head = event.head;
        let (class, stream) =
            (self.class_number(head.class, schema), self.stream_number(head.stream, schema));
        self.buffer.push(u8::from(head.time.is_some()) | u8::from(head.end.is_some()) << 1);
        self.buffer.put_word(u64::from(stream) << 32 | u64::from(class));
        head.time.into_iter().chain(head.end).for_each(|time| self.buffer.put_word(time));
        self.buffer.put_bytes(event.values);
        self.event_count += 1;
    }

    fn class_number(&mut self, id: ClassId, schema: &Schema) -> u32 {
        self.classes.number(id.index(), || {
            self.buffer.push(b'C');
            self.buffer.put_bytes(&json(&(&schema[id].name, &schema[id].scopes)));
            self.schema.update(json(&schema[id]));
        })
    }

    fn stream_number(&mut self, id: StreamId, schema: &Schema) -> u32 {
        self.streams.number(id.index(), || {
            self.buffer.push(b'S');
            self.buffer.put_bytes(schema[id].name.as_bytes());
            self.schema.update(json(&schema[id]));
        })
    }

    /// The events so far.
    pub(crate) fn events(&self) -> u64 {
        self.event_count
    }

    pub(crate) fn add_mark_after(&mut self, events: u64, mark: &Mark, schema: &Schema) {
        let stream = mark.stream.map(|stream| &schema[stream]);
        let unnumbered = Mark { stream: None, ..mark.clone() };
        self.marks.update(json(&(events, stream, unnumbered)));
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the model has a JSON form")
}
