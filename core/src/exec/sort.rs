//! Sorts any amount of records in bounded memory, through a temporary file.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use crate::{
    data::values::{Cursor, PutValues, WORD},
    diagnostics::{Error, Result},
};

/// What records are sorted by.
pub(crate) type Key = (u64, u64);

/// The memory for records before they are spilled, and for read buffers afterwards.
const BUDGET: usize = 16 << 20;
const FRAME: usize = 3 * WORD;

/// Takes records in any order.
pub(crate) struct Sorter {
    temp_dir: PathBuf,
    budget: usize,
    /// Each record as its key, its length and its bytes.
    arena: Vec<u8>,
    index: Vec<(Key, usize)>,
    spill: Option<BufWriter<File>>,
    runs: Vec<Range<u64>>,
    last_spilled: Key,
}

impl Sorter {
    pub(crate) fn new(temp_dir: &Path) -> Self {
        let (arena, index, runs) = Default::default();
        Self {
            temp_dir: temp_dir.to_owned(),
            budget: BUDGET,
            arena,
            index,
            spill: None,
            runs,
            last_spilled: (0, 0),
        }
    }

    /// Adds the record that `put` appends to its argument.
    pub(crate) fn push(&mut self, key: Key, put: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.index.push((key, self.arena.len()));
        self.arena.put_word(key.0);
        self.arena.put_word(key.1);
        let length = self.arena.reserve_word();
        put(&mut self.arena);
        self.arena.patch_word(length, (self.arena.len() - length - WORD) as u64);
        if self.arena.len() >= self.budget {
            self.spill().map_err(|error| blame(error, &self.temp_dir))?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        let temp_dir = self.temp_dir.clone();
        if self.spill.is_none() {
            self.index.sort();
            let mut buffer = Vec::with_capacity(self.arena.len());
            self.index.iter().for_each(|&(_, at)| buffer.extend_from_slice(framed(&self.arena[at..])));
            return Sorted::new(None, vec![Run { unread: 0..0, buffer, at: 0 }], temp_dir);
        }
        self.spill().map_err(|error| blame(error, &temp_dir))?;
        let file = self.spill.map(|spill| spill.into_inner().map_err(|it| blame(it.into_error(), &temp_dir)));
        let runs = self.runs.into_iter().map(|unread| Run { unread, buffer: Vec::new(), at: 0 }).collect();
        Sorted::new(file.transpose()?, runs, temp_dir)
    }

    fn spill(&mut self) -> io::Result<()> {
        // The stable sort is the one that is quick on input that is nearly in order.
        self.index.sort();
        let (Some(&(first, _)), Some(&(last, _))) = (self.index.first(), self.index.last()) else {
            return Ok(());
        };
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(BufWriter::with_capacity(1 << 18, tempfile::tempfile_in(&self.temp_dir)?)),
        };
        self.index.iter().try_for_each(|&(_, at)| spill.write_all(framed(&self.arena[at..])))?;
        let start = self.runs.last().map_or(0, |run| run.end);
        let end = start + self.arena.len() as u64;
        match self.runs.last_mut() {
            Some(run) if self.last_spilled <= first => run.end = end,
            _ => self.runs.push(start..end),
        }
        self.last_spilled = last;
        self.index.clear();
        self.arena.clear();
        Ok(())
    }
}

/// Gives the records back by rising key.
pub(crate) struct Sorted {
    file: Option<File>,
    runs: Vec<Run>,
    queue: BinaryHeap<Reverse<(Key, usize)>>,
    /// The run whose record was lent out last.
    lent: Option<usize>,
    temp_dir: PathBuf,
}

struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    at: usize,
}

impl Sorted {
    fn new(file: Option<File>, runs: Vec<Run>, temp_dir: PathBuf) -> Result<Self> {
        let mut sorted = Self { file, runs, queue: BinaryHeap::new(), lent: None, temp_dir };
        (0..sorted.runs.len()).try_for_each(|run| sorted.enqueue(run))?;
        Ok(sorted)
    }

    pub(crate) fn next(&mut self) -> Result<Option<(Key, &[u8])>> {
        if let Some(run) = self.lent.take() {
            self.enqueue(run)?;
        }
        let Some(Reverse((key, number))) = self.queue.pop() else { return Ok(None) };
        self.lent = Some(number);
        let run = &mut self.runs[number];
        let record = framed(&run.buffer[run.at..]);
        run.at += record.len();
        Ok(Some((key, &record[FRAME..])))
    }

    fn enqueue(&mut self, number: usize) -> Result<()> {
        let share = (BUDGET / self.runs.len()).clamp(1 << 12, 1 << 18);
        let run = &mut self.runs[number];
        let mut hold = |run: &mut Run, bytes| {
            run.hold(bytes, share, &mut self.file).map_err(|it| blame(it, &self.temp_dir))
        };
        hold(run, FRAME)?;
        if run.at < run.buffer.len() {
            let mut frame = Cursor::new(&run.buffer[run.at..]);
            let (key, length) = ((frame.word(), frame.word()), frame.word() as usize);
            hold(run, FRAME + length)?;
            self.queue.push(Reverse((key, number)));
        }
        Ok(())
    }
}

impl Run {
    /// Reads on until the buffer holds `bytes` more, or the run ends.
    fn hold(&mut self, bytes: usize, share: usize, file: &mut Option<File>) -> io::Result<()> {
        let Some(file) = file.as_mut().filter(|_| self.buffer.len() - self.at < bytes) else { return Ok(()) };
        self.buffer.drain(..std::mem::take(&mut self.at));
        let (held, more) =
            (self.buffer.len(), (self.unread.end - self.unread.start).min(bytes.max(share) as u64));
        self.buffer.resize(held + more as usize, 0);
        file.seek(SeekFrom::Start(self.unread.start))?;
        self.unread.start += more;
        file.read_exact(&mut self.buffer[held..])
    }
}

/// The record at the start of `bytes`, with its frame.
fn framed(bytes: &[u8]) -> &[u8] {
    &bytes[..FRAME + Cursor::new(&bytes[2 * WORD..]).word() as usize]
}

fn blame(error: io::Error, temp_dir: &Path) -> Error {
    Error::from(error).in_file(temp_dir).remedy("choose a --temp-dir with more room")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_with_and_without_spilling() {
        for budget in [300, BUDGET] {
            let mut sorter = Sorter { budget, ..Sorter::new(&std::env::temp_dir()) };
            for step in 0..1000u64 {
                let key = step * 367 % 1000;
                sorter
                    .push((key / 10, key % 10), |out| out.extend(vec![key as u8; key as usize * 9]))
                    .unwrap();
            }
            let mut sorted = sorter.finish().unwrap();
            for key in 0..1000u64 {
                let record = vec![key as u8; key as usize * 9];
                assert_eq!(sorted.next().unwrap(), Some(((key / 10, key % 10), &record[..])));
            }
            assert_eq!(sorted.next().unwrap(), None);
        }
    }
}
