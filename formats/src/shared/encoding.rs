//! The two halves of a binary sink: an [`Encoder`] spells each event on the pool, and a
//! [`Container`] frames the results in order.

use std::sync::Arc;

use tracebridge_core::{Batch, Entry, Event, Head, Result, Workers, model::Mark};

/// A worker stops after this many bytes, because a small batch can make any amount of them.
const MOST_BYTES: usize = 8 << 20;
/// Up to this many threads have enough other work, so the sink's own thread encodes. It takes steps of
/// [`CACHED_BYTES`], which are still in the processor's cache when they are framed.
const FEW_THREADS: usize = 2;
const CACHED_BYTES: usize = 16 << 10;

/// Spells an event, knowing nothing of the others.
pub(crate) trait Encoder: Send + Sync + 'static {
    fn encode(&self, event: Event<'_>, out: &mut Vec<u8>) -> Result<()>;
}

/// Takes all that a sink is given, in order. The methods mean what those of `Sink` mean.
pub(crate) trait Container {
    /// `bytes` are what the encoder made of the event.
    fn put_event(&mut self, head: Head, bytes: &[u8]) -> Result<()>;

    fn put_mark(&mut self, mark: &Mark) -> Result<()>;

    fn put_origin(&mut self, record: &[u8]) -> Result<()>;

    /// Ends what is open, and gives the place, if reading can start there.
    fn bookmark(&mut self) -> Result<Option<u64>>;
}

/// What a sink is given between two batches.
enum Between {
    Origin(Vec<u8>),
    Bookmark,
}

struct Job<E> {
    encoder: Arc<E>,
    before: Vec<Between>,
    batch: Batch,
    encoded: Encoded,
}

/// Some events of a batch.
#[derive(Default)]
struct Encoded {
    bytes: Vec<u8>,
    /// Where each ends in `bytes`.
    ends: Vec<usize>,
}

impl Encoded {
    /// Encodes the events from `first` on, as far as there is room and they fit the format.
    fn fill(&mut self, encoder: &impl Encoder, batch: &Batch, first: usize, room: usize) -> Result<()> {
        self.bytes.clear();
        self.ends.clear();
        for event in batch.events_in(first..batch.len()) {
            encoder.encode(event, &mut self.bytes)?;
            self.ends.push(self.bytes.len());
            if self.bytes.len() >= room {
                break;
            }
        }
        Ok(())
    }
}

/// Feeds a container with encoded events.
pub(crate) struct Encoding<E, C> {
    /// It is up to date only after [`Encoding::drain`].
    pub(crate) container: C,
    pub(crate) bookmarks: Vec<Option<u64>>,
    workers: Workers<Job<E>, Result<Job<E>>>,
    since_last_batch: Vec<Between>,
    /// The bytes that are encoded in one step.
    room: usize,
}

impl<E: Encoder, C: Container> Encoding<E, C> {
    pub(crate) fn new(container: C, threads: usize) -> Self {
        let (threads, room) = if threads <= FEW_THREADS { (1, CACHED_BYTES) } else { (threads, MOST_BYTES) };
        let encode =
            move |mut job: Job<E>| job.encoded.fill(&*job.encoder, &job.batch, 0, room).map(|()| job);
        let workers = Workers::new(threads, move || encode);
        Self { container, bookmarks: Vec::new(), workers, since_last_batch: Vec::new(), room }
    }

    /// Takes `batch`, whose classes and streams `encoder` has to know, and leaves a spare one in its place.
    pub(crate) fn write(&mut self, batch: &mut Batch, encoder: &Arc<E>) -> Result<()> {
        let spare = if self.workers.is_busy() { self.commit_oldest()? } else { None };
        let (spare_batch, encoded) = spare.unwrap_or_default();
        self.workers.submit(Job {
            encoder: Arc::clone(encoder),
            before: std::mem::take(&mut self.since_last_batch),
            batch: std::mem::replace(batch, spare_batch),
            encoded,
        });
        Ok(())
    }

    pub(crate) fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        /// With more than this waiting, the record comes without events, and must not pile up.
        const MOST_WAITING: usize = 8;
        self.since_last_batch.push(Between::Origin(record.to_vec()));
        if self.since_last_batch.len() > MOST_WAITING { self.drain() } else { Ok(()) }
    }

    pub(crate) fn bookmark(&mut self) {
        self.since_last_batch.push(Between::Bookmark);
    }

    /// Waits until the container has all that was written.
    pub(crate) fn drain(&mut self) -> Result<()> {
        while self.commit_oldest()?.is_some() {}
        let last = std::mem::take(&mut self.since_last_batch);
        self.commit_between(last)
    }

    /// Returns the buffers of the job, if there was one.
    fn commit_oldest(&mut self) -> Result<Option<(Batch, Encoded)>> {
        let Some(job) = self.workers.next_result().transpose()? else { return Ok(None) };
        let Job { encoder, before, batch, mut encoded } = job;
        self.commit_between(before)?;
        // The events before those in `encoded`, and how many of the latter are done.
        let mut first = 0;
        let mut done = 0;
        let mut start = 0;
        for entry in batch.entries() {
            let event = match entry {
                Entry::Event(event) => event,
                Entry::Mark(mark) => {
                    self.container.put_mark(mark)?;
                    continue;
                }
            };
            if done == encoded.ends.len() {
                first += std::mem::take(&mut done);
                start = 0;
                encoded.fill(&*encoder, &batch, first, self.room)?;
            }
            let end = encoded.ends[done];
            self.container.put_event(event.head, &encoded.bytes[start..end])?;
            start = end;
            done += 1;
        }
        Ok(Some((batch, encoded)))
    }

    fn commit_between(&mut self, items: Vec<Between>) -> Result<()> {
        for item in items {
            match item {
                Between::Origin(record) => self.container.put_origin(&record)?,
                Between::Bookmark => self.bookmarks.push(self.container.bookmark()?),
            }
        }
        Ok(())
    }
}
