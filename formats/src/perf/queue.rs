//! Sorts the kernel's records by time, in bounded memory.
//!
//! Records are cut into *runs* of 64 KiB as they come. A run is loaded and sorted only once its earliest record
//! is due, and the loaded runs are merged. perf writes one CPU at a time, so about one for each CPU is loaded.
//! Until then a run stays in the input if that is a plain file, else in memory, or in a temporary file.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque, binary_heap::PeekMut},
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use tracebridge_core::{Error, ReadAt, Result, blame_temp_dir};

use super::{record::Record, session::Session};

/// Bounds on memory, and how long records wait.
#[derive(Clone, Copy)]
pub struct Budget {
    pub run: usize,
    /// For the runs that cannot be read from the input again.
    pub held: usize,
    /// For those that were read again.
    pub loaded: usize,
    /// The bytes that have to follow a round before it counts. Some records are later than the rounds promise.
    pub slack: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { run: 64 << 10, held: 40 << 20, loaded: 48 << 20, slack: 16 << 20 }
    }
}

/// Where a record is in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub part: usize,
    pub offset: u64,
    /// Whether `offset` is only that of the compressed record that it came in.
    pub is_packed: bool,
}

impl Place {
    #[inline]
    fn after(self, bytes: usize) -> Self {
        Self { offset: self.offset + if self.is_packed { 0 } else { bytes as u64 }, ..self }
    }
}

#[derive(Default)]
struct Run {
    place: Place,
    size: usize,
    storage: Storage,
    /// The time of the record before it, for those that have none.
    time_before: u64,
    /// Empty unless it is held or loaded.
    bytes: Vec<u8>,
    /// Once it is due: the time and the start of each record, sorted.
    keys: Vec<(u64, u32)>,
    next: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Storage {
    #[default]
    Input,
    Memory,
    Spill(u64),
}

pub struct Queue {
    budget: Budget,
    /// By part.
    files: Vec<Option<ReadAt>>,
    /// The run that is being filled, and its earliest time.
    open: Run,
    open_time: u64,
    runs: Vec<Run>,
    free_slots: Vec<usize>,
    /// For each run its next time, its number and its slot.
    due: BinaryHeap<Reverse<(u64, u64, usize)>>,
    run_count: u64,
    /// The slots of the runs that were read again.
    loaded: Vec<usize>,
    loaded_bytes: usize,
    held_bytes: usize,
    /// The buffers of a run that has ended.
    spare: (Vec<u8>, Vec<(u64, u32)>),
    spill: Spill,
    previous_time: u64,
    /// The earliest time so far other than 0.
    pub first_time: Option<u64>,
    rounds: Rounds,
}

/// What perf's rounds promise: once one ends, nothing comes that is before the end of the one before.
#[derive(Default)]
struct Rounds {
    bytes: u64,
    latest_time: u64,
    end_of_last: Option<u64>,
    /// The promises that are not relied on yet: after how many bytes each was made, and its time.
    fresh: VecDeque<(u64, u64)>,
}

struct Spill {
    folder: PathBuf,
    file: Option<File>,
    size: u64,
    /// How many runs still need it.
    runs: usize,
}

impl Queue {
    pub fn new(files: Vec<Option<ReadAt>>, temp_dir: PathBuf, budget: Budget) -> Self {
        Self {
            budget,
            files,
            open: Run::default(),
            open_time: u64::MAX,
            runs: Vec::new(),
            free_slots: Vec::new(),
            due: BinaryHeap::new(),
            run_count: 0,
            loaded: Vec::new(),
            loaded_bytes: 0,
            held_bytes: 0,
            spare: Default::default(),
            spill: Spill { folder: temp_dir, file: None, size: 0, runs: 0 },
            previous_time: 0,
            first_time: None,
            rounds: Rounds::default(),
        }
    }

    /// Whether it has had a record.
    pub fn has_begun(&self) -> bool {
        self.rounds.bytes > 0
    }

    /// Adds the record in `bytes`.
    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8], time: Option<u64>, place: Place) -> Result<()> {
        if self.open.size >= self.budget.run
            || self.open.size == 0
            || self.open.place.after(self.open.size) != place
        {
            self.start_run(place)?;
        }
        if self.open.storage == Storage::Memory {
            self.open.bytes.extend_from_slice(bytes);
        }
        self.open.size += bytes.len();
        self.previous_time = time.unwrap_or(self.previous_time);
        self.open_time = self.open_time.min(self.previous_time);
        if self.previous_time > 0 && self.first_time.is_none_or(|first| self.previous_time < first) {
            self.first_time = Some(self.previous_time);
        }
        self.rounds.latest_time = self.rounds.latest_time.max(self.previous_time);
        self.rounds.bytes += bytes.len() as u64;
        Ok(())
    }

    #[inline(never)]
    fn start_run(&mut self, place: Place) -> Result<()> {
        self.seal()?;
        let storage = if place.is_packed || self.files[place.part].is_none() {
            Storage::Memory
        } else {
            Storage::Input
        };
        self.open = Run { place, storage, time_before: self.previous_time, ..Run::default() };
        Ok(())
    }

    /// Ends the run that is being filled.
    fn seal(&mut self) -> Result<()> {
        let mut run = std::mem::take(&mut self.open);
        if run.size == 0 {
            return Ok(());
        }
        if run.storage == Storage::Memory && self.held_bytes + run.size > self.budget.held {
            run.storage = Storage::Spill(self.spill.write(&std::mem::take(&mut run.bytes))?);
        }
        run.bytes.shrink_to_fit();
        self.held_bytes += run.bytes.len();
        let slot = self.free_slots.pop().unwrap_or(self.runs.len());
        match self.runs.get_mut(slot) {
            Some(free) => *free = run,
            None => self.runs.push(run),
        }
        self.due.push(Reverse((std::mem::replace(&mut self.open_time, u64::MAX), self.run_count, slot)));
        self.run_count += 1;
        Ok(())
    }

    pub fn end_round(&mut self) {
        let Rounds { bytes, latest_time, end_of_last, fresh } = &mut self.rounds;
        // Until there is a time, the records without one cannot be given any.
        let Some(promise) = end_of_last.replace(*latest_time).filter(|&time| time > 0) else { return };
        fresh.pop_back_if(|(made, _)| made == bytes);
        fresh.push_back((*bytes, promise));
    }

    /// The time up to which all records have come, if there is news of it. `is_idle` spares the slack.
    pub fn take_promise(&mut self, is_idle: bool) -> Option<u64> {
        let Rounds { bytes, fresh, .. } = &mut self.rounds;
        let is_old = |(made, _): &mut (u64, u64)| is_idle || *made + self.budget.slack <= *bytes;
        std::iter::from_fn(|| fresh.pop_front_if(is_old)).last().map(|(_, time)| time)
    }

    /// Shows `visit` the records up to `limit` in order, until it returns false. Returns whether it did.
    #[inline(always)]
    pub fn drain(
        &mut self,
        limit: u64,
        session: &Session,
        mut visit: impl FnMut(Record<'_>, Place) -> Result<bool>,
    ) -> Result<bool> {
        if self.open_time <= limit {
            self.seal()?;
        }
        while let Some(&Reverse((time, _, slot))) = self.due.peek()
            && time <= limit
        {
            if self.runs[slot].keys.is_empty() {
                self.load(slot, session)?;
            }
            let run = &mut self.runs[slot];
            let start = run.keys.get(run.next).map_or(run.size, |&(_, start)| start as usize);
            let goes_on = match Record::of(&run.bytes[start..], session.endian) {
                Some(record) => visit(record, run.place.after(start))?,
                None => return Err(Error::from(std::io::Error::other("the file changed while it was read"))),
            };
            run.next += 1;
            let mut earliest = self.due.peek_mut().expect("it was just looked at");
            if let Some(&(time, _)) = run.keys.get(run.next) {
                earliest.0.0 = time;
            } else {
                PeekMut::pop(earliest);
                self.release(slot);
            }
            if !goes_on {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn load(&mut self, slot: usize, session: &Session) -> Result<()> {
        let (mut bytes, mut keys) = std::mem::take(&mut self.spare);
        let Run { place, size, storage, time_before: mut time, .. } = self.runs[slot];
        if storage == Storage::Memory {
            bytes = std::mem::take(&mut self.runs[slot].bytes);
        } else {
            self.make_room(size);
            self.loaded.push(slot);
            self.loaded_bytes += size;
            // A large buffer would count for less than it takes.
            bytes.shrink_to(2 * size);
            bytes.resize(size, 0);
        }
        match (storage, &self.files[place.part]) {
            (Storage::Spill(offset), _) => self.spill.read(offset, &mut bytes)?,
            (Storage::Input, Some(file)) => file.read_exact(place.offset, &mut bytes)?,
            _ => {}
        }
        keys.clear();
        let mut start = 0;
        while let Some(record) = Record::of(&bytes[start..], session.endian) {
            time = session.attrs.time_of(&record).unwrap_or(time);
            keys.push((time, start as u32));
            start += record.header.size;
        }
        keys.sort_by_key(|&(time, _)| time);
        self.runs[slot].bytes = bytes;
        self.runs[slot].keys = keys;
        Ok(())
    }

    /// Unloads the runs that are needed last, until `size` more bytes fit.
    fn make_room(&mut self, size: usize) {
        let next_time = |run: &Run| run.keys.get(run.next).map(|&(time, _)| time);
        while self.loaded_bytes + size > self.budget.loaded
            && let Some(at) = (0..self.loaded.len()).max_by_key(|&at| next_time(&self.runs[self.loaded[at]]))
        {
            let run = &mut self.runs[self.loaded.swap_remove(at)];
            self.loaded_bytes -= run.size;
            run.bytes = Vec::new();
            run.keys = Vec::new();
        }
    }

    #[inline(never)]
    fn release(&mut self, slot: usize) {
        let run = std::mem::take(&mut self.runs[slot]);
        self.free_slots.push(slot);
        if run.storage == Storage::Memory {
            self.held_bytes -= run.size;
        } else {
            self.loaded.retain(|&other| other != slot);
            self.loaded_bytes -= run.size;
        }
        self.spill.runs -= usize::from(matches!(run.storage, Storage::Spill(_)));
        self.spare = (run.bytes, run.keys);
    }
}

impl Spill {
    /// Returns where the bytes are.
    fn write(&mut self, bytes: &[u8]) -> Result<u64> {
        let offset = if self.runs == 0 { 0 } else { self.size };
        self.at(offset, |file| file.write_all(bytes))?;
        self.size = offset + bytes.len() as u64;
        self.runs += 1;
        Ok(offset)
    }

    fn read(&mut self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.at(offset, |file| file.read_exact(out))
    }

    fn at(&mut self, offset: u64, act: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
        let outcome =
            self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok).and_then(|file| {
                let file = self.file.insert(file);
                file.seek(SeekFrom::Start(offset))?;
                act(file)
            });
        outcome.map_err(|error| blame_temp_dir(error, &self.folder).into())
    }
}
