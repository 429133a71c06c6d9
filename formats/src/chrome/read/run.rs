//! Reads a run of entries into a batch. A run stands alone, so any thread can read one.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Head, Result,
    model::{ClassId, StreamId},
};

use super::{
    entry::{EARLIEST, EntryReader, Times},
    scan::{Fault, Scanner},
};
use crate::shared::sketch::{Catalog, put_folded};

/// The stream of the entries whose time is below 0, which has a clock that starts at [`EARLIEST`].
pub(super) const EARLY_STREAM: StreamId = StreamId(1);

/// What ends a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// Nothing but a comma or spaces is left.
    Used,
    /// The array ends with the byte before this one.
    Bracket(usize),
    /// The entry that starts here cannot be read, because of what is at the second place.
    Fault(usize, usize, Fault),
}

pub(super) struct Run {
    /// Its classes are indices into `shapes`.
    batch: Batch,
    shapes: FxHashMap<Box<[u8]>, u32>,
    pub has_early_time: bool,
    /// The bytes up to the end of its last entry.
    pub used: usize,
    pub stop: Stop,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            batch: Batch::default(),
            shapes: FxHashMap::default(),
            has_early_time: false,
            used: 0,
            stop: Stop::Used,
        }
    }
}

impl Run {
    /// Reads the entries at the start of `text`, whose values may nest `depth` deep.
    pub fn read(&mut self, text: &[u8], depth: u64) {
        self.batch.clear();
        self.shapes.clear();
        self.has_early_time = false;
        let (mut scanner, mut reader) = (Scanner::new(text), EntryReader::new(depth));
        self.stop = loop {
            self.used = scanner.at;
            let next = scanner.eat(b',').and_then(|_| scanner.peek());
            let start = scanner.at;
            let times = match next {
                Ok(b'{') => reader.read(&mut scanner),
                Ok(b']') => break Stop::Bracket(start + 1),
                Ok(_) => Err(Fault::Expected("an event in braces")),
                Err(_) => break Stop::Used,
            };
            match times {
                Ok(times) => self.add(&reader, times),
                Err(fault) => break Stop::Fault(start, scanner.at, fault),
            }
        };
    }

    #[inline]
    fn add(&mut self, reader: &EntryReader<'_>, times: Times) {
        let (shape, count) = (reader.sketch.shape(), self.shapes.len() as u32);
        let class = self.shapes.get(shape).copied().unwrap_or_else(|| {
            self.shapes.insert(shape.into(), count);
            count
        });
        let is_early = times.start.is_some_and(|nanos| nanos < 0);
        let (stream, offset) =
            if is_early { (EARLY_STREAM, EARLIEST * 1_000_000_000) } else { (StreamId(0), 0) };
        let time = times.start.map(|nanos| (nanos - offset) as u64);
        let end = time.zip(times.duration).map(|(time, duration)| time + duration as u64);
        self.has_early_time |= is_early;
        reader.sketch.put_values(self.batch.values_mut());
        self.batch.commit(Head::new(ClassId(class), stream, time).until(end));
    }

    /// Moves its events into the empty `batch`, with the classes that `catalog` has for them.
    pub fn settle(&mut self, catalog: &mut Catalog, batch: &mut Batch) -> Result<()> {
        let mut shapes = vec![&[][..]; self.shapes.len()];
        self.shapes.iter().for_each(|(shape, &index)| shapes[index as usize] = shape);
        let found = shapes.iter().map(|shape| catalog.find(shape)).collect::<Result<Vec<_>>>()?;
        if found.iter().any(|found| found.is_folded) {
            for event in self.batch.events() {
                match event.head.class.index() {
                    index if found[index].is_folded => {
                        put_folded(shapes[index], event.values, batch.values_mut())
                    }
                    _ => batch.values_mut().extend_from_slice(event.values),
                }
                batch.commit(event.head);
            }
        } else {
            std::mem::swap(batch, &mut self.batch);
        }
        batch.map_heads(|mut head| {
            head.class = found[head.class.index()].class;
            head
        });
        Ok(())
    }
}

/// What [`find_entry`] found.
pub(super) enum Search {
    Entry(usize),
    /// None before this place, where one may start that the bytes cut short.
    NoneBefore(usize),
}

/// Looks for the first object in `text` that is most likely an entry, and not a value inside one.
pub(super) fn find_entry(text: &[u8], depth: u64, is_whole: bool) -> Search {
    let mut reader = EntryReader::new(depth);
    for start in memchr::memchr_iter(b'{', text) {
        if text[..start].trim_ascii_end().ends_with(b":") {
            continue;
        }
        match reader.read(&mut Scanner { text, at: start }) {
            Ok(_) if reader.looks_real() => return Search::Entry(start),
            Err(Fault::Short) if !is_whole => return Search::NoneBefore(start),
            _ => {}
        }
    }
    Search::NoneBefore(text.len())
}
