//! Sorts any number of entries in bounded memory.
//!
//! Workers sort them a chunk at a time. The first chunks stay in memory, and the rest go to a
//! temporary file. [`Sorted`] merges the chunks, and opens each only when its first key comes up, so
//! input that is nearly in order has few open at once.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use super::Workers;
use crate::{
    data::{
        Batch,
        values::{Cursor, PutValues, WORD},
    },
    diagnostics::{Error, Result},
    io::{blame_temp_dir, spool},
};

/// What entries are sorted by.
pub(crate) type Key = (u64, u64);

/// The memory for chunks that are not spilled, and that for read buffers afterwards.
const BUDGET: usize = 8 << 20;
/// The size of a chunk. It grows with every [`MANY_CHUNKS`], since each that is open takes a buffer.
const CHUNK: Range<usize> = 1 << 20..32 << 20;
/// The size of such a buffer, and as many of the smallest as fill the budget.
const READ_BUFFER: Range<usize> = 4 << 10..128 << 10;
const MANY_CHUNKS: usize = BUDGET / READ_BUFFER.start;
/// About what an entry takes in a batch, beside its values.
const ENTRY_BYTES: usize = 48;
/// Each record is its key, its length and its bytes.
const FRAME: usize = 3 * WORD;

type Spill = Arc<Mutex<File>>;

/// Takes entries in any order.
pub(crate) struct Sorter {
    temp_dir: PathBuf,
    budget: usize,
    workers: Workers<Job, (Job, io::Result<Chunk>)>,
    open: Job,
    spare: Vec<Batch>,
    spill: Option<Spill>,
    chunks: Vec<Chunk>,
    bytes: usize,
}

/// The entries of one chunk.
#[derive(Default)]
struct Job {
    batches: Vec<Batch>,
    keys: Vec<Key>,
    bytes: usize,
    spill: Option<Spill>,
}

/// Records by rising key.
#[derive(Default)]
struct Chunk {
    first_key: Key,
    /// The part that is still in the file.
    unread: Range<u64>,
    buffer: Vec<u8>,
    at: usize,
}

impl Sorter {
    pub(crate) fn new(temp_dir: &Path, threads: usize) -> Self {
        let workers = Workers::new(threads, || {
            let mut records = Vec::new();
            move |job: Job| {
                let chunk = job.sort(&mut records);
                (job, chunk)
            }
        });
        Self {
            temp_dir: temp_dir.to_owned(),
            budget: BUDGET,
            workers,
            open: Job::default(),
            spare: Vec::new(),
            spill: None,
            chunks: Vec::new(),
            bytes: 0,
        }
    }

    /// Takes the entries of `batch`, each with its key, and leaves it empty.
    pub(crate) fn push(&mut self, batch: &mut Batch, keys: impl Iterator<Item = Key>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        self.open.keys.extend(keys);
        self.open.bytes += batch.values_size() + ENTRY_BYTES * batch.entry_count();
        self.open.batches.push(std::mem::replace(batch, self.spare.pop().unwrap_or_default()));
        batch.clear();
        let enough = (CHUNK.start * (1 + self.chunks.len() / MANY_CHUNKS)).min(CHUNK.end).min(self.budget);
        if self.open.bytes >= enough {
            self.submit().map_err(|error| blame(error, &self.temp_dir))
        } else {
            Ok(())
        }
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        let mut end = || {
            self.submit()?;
            while self.collect()? {}
            Ok(())
        };
        end().map_err(|error| blame(error, &self.temp_dir))?;
        let queue = self.chunks.iter().enumerate().map(|(number, chunk)| Reverse((chunk.first_key, number)));
        Ok(Sorted {
            queue: queue.collect(),
            chunks: self.chunks,
            open: 0,
            spill: self.spill,
            temp_dir: self.temp_dir,
        })
    }

    fn submit(&mut self) -> io::Result<()> {
        if self.open.keys.is_empty() {
            return Ok(());
        }
        // Large chunks go one at a time, so that they do not fill memory.
        while (self.workers.is_busy() || self.open.bytes > BUDGET / 2) && self.collect()? {}
        self.bytes += self.open.bytes;
        if self.bytes > self.budget && self.spill.is_none() {
            self.spill = Some(Arc::new(Mutex::new(tempfile::tempfile_in(&self.temp_dir)?)));
        }
        self.workers.submit(Job { spill: self.spill.clone(), ..std::mem::take(&mut self.open) });
        Ok(())
    }

    /// Waits for the oldest chunk, if one is being sorted.
    fn collect(&mut self) -> io::Result<bool> {
        let Some((job, chunk)) = self.workers.next_result() else { return Ok(false) };
        self.spare.extend(job.batches);
        self.chunks.push(chunk?);
        Ok(true)
    }
}

impl Job {
    fn sort(&self, records: &mut Vec<u8>) -> io::Result<Chunk> {
        let entries: Vec<_> = self.batches.iter().flat_map(Batch::entries).collect();
        let mut order: Vec<_> = self.keys.iter().copied().zip(0..entries.len()).collect();
        // The stable sort is the one that is quick on input that is nearly in order.
        order.sort();
        records.clear();
        for &(key, index) in &order {
            records.put_word(key.0);
            records.put_word(key.1);
            let length = records.reserve_word();
            spool::put(entries[index], records);
            records.patch_word(length, (records.len() - length - WORD) as u64);
        }
        let chunk = Chunk { first_key: order[0].0, ..Chunk::default() };
        let Some(spill) = &self.spill else { return Ok(Chunk { buffer: records.clone(), ..chunk }) };
        let mut file = spill.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(records)?;
        Ok(Chunk { unread: start..start + records.len() as u64, ..chunk })
    }
}

/// Gives the entries back by rising key.
pub(crate) struct Sorted {
    chunks: Vec<Chunk>,
    /// The next key of each chunk that has one.
    queue: BinaryHeap<Reverse<(Key, usize)>>,
    /// How many chunks hold a buffer for the file.
    open: usize,
    spill: Option<Spill>,
    temp_dir: PathBuf,
}

impl Sorted {
    /// Adds the next entries to `batch` until it is full, and shows `see` the key of each.
    pub(crate) fn fill(&mut self, batch: &mut Batch, mut see: impl FnMut(Key)) -> Result<()> {
        while !batch.is_full()
            && let Some(mut earliest) = self.queue.peek_mut()
        {
            let Reverse((key, number)) = *earliest;
            let chunk = &mut self.chunks[number];
            if !chunk.unread.is_empty() && !chunk.holds_record() {
                self.open += usize::from(chunk.buffer.capacity() == 0);
                let share = (BUDGET / self.open).clamp(READ_BUFFER.start, READ_BUFFER.end);
                chunk.load(share, self.spill.as_ref()).map_err(|error| blame(error, &self.temp_dir))?;
            }
            let record = &chunk.buffer[chunk.at..][..record_size(&chunk.buffer[chunk.at..])];
            spool::unpack(&record[FRAME..], batch)?;
            see(key);
            chunk.at += record.len();
            if chunk.at < chunk.buffer.len() {
                let mut frame = Cursor::new(&chunk.buffer[chunk.at..]);
                earliest.0.0 = (frame.word(), frame.word());
            } else {
                self.open -= usize::from(chunk.unread.end > 0);
                *chunk = Chunk::default();
                PeekMut::pop(earliest);
            }
        }
        Ok(())
    }
}

impl Chunk {
    /// Whether the buffer has the next record, and the frame of the one after it.
    #[inline]
    fn holds_record(&self) -> bool {
        let held = &self.buffer[self.at..];
        held.len() >= FRAME && held.len() >= record_size(held) + FRAME
    }

    /// Reads at least `share` bytes at a time, until [`Chunk::holds_record`] or all is read.
    fn load(&mut self, share: usize, spill: Option<&Spill>) -> io::Result<()> {
        let spill = spill.expect("a chunk with an unread part was spilled");
        let mut file = spill.lock().unwrap_or_else(PoisonError::into_inner);
        self.buffer.drain(..std::mem::take(&mut self.at));
        self.buffer.shrink_to(2 * share);
        while !self.unread.is_empty() && !self.holds_record() {
            let held = self.buffer.len();
            let wanted =
                if held < FRAME { share } else { share.max(record_size(&self.buffer) + FRAME - held) };
            let more = (self.unread.end - self.unread.start).min(wanted as u64);
            self.buffer.resize(held + more as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer[held..])?;
            self.unread.start += more;
        }
        Ok(())
    }
}

/// The size of the record at the start of `bytes`, with its frame.
#[inline]
fn record_size(bytes: &[u8]) -> usize {
    FRAME + Cursor::new(&bytes[2 * WORD..]).word() as usize
}

fn blame(error: io::Error, temp_dir: &Path) -> Error {
    blame_temp_dir(error, temp_dir).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::Head,
        model::{ClassId, StreamId},
    };

    #[test]
    fn entries_come_back_in_order_with_and_without_spilling() {
        let values_of =
            |number: u64| vec![number as u8; if number == 7 { 300_000 } else { number as usize * 9 }];
        for (budget, threads) in [(30_000, 1), (30_000, 4), (1 << 30, 2)] {
            let mut sorter = Sorter { budget, ..Sorter::new(&std::env::temp_dir(), threads) };
            let mut batch = Batch::default();
            for number in (0..1000u64).map(|step| step * 367 % 1000) {
                batch.push(Head::new(ClassId(0), StreamId(0), Some(number)), &values_of(number));
                sorter.push(&mut batch, [(number / 10, number % 10)].into_iter()).unwrap();
            }
            let mut sorted = sorter.finish().unwrap();
            let mut keys = Vec::new();
            while keys.len() < 1000 {
                let first = keys.len() as u64;
                batch.clear();
                sorted.fill(&mut batch, |key| keys.push(key.0 * 10 + key.1)).unwrap();
                assert!(!batch.is_empty());
                for (number, event) in (first..).zip(batch.events()) {
                    assert!(event.head.time == Some(number) && event.values == values_of(number));
                }
            }
            assert_eq!(keys, Vec::from_iter(0..1000));
        }
    }
}
