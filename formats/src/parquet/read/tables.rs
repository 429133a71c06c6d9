//! Gives the rows of any number of tables, each table's in order, in bounded memory.
//!
//! A row group is decoded once, into *pieces*. Those that memory has no room for wait in a temporary
//! file, so a table that is seldom asked for holds only one small piece.

use std::{
    collections::VecDeque,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use tracebridge_core::{
    Error, ErrorKind, ReadContext, Result, Workers, temp_file,
    values::{Cursor, WORD},
};

use super::{
    decode::{Job, RowBytes, SharedFooter, TableFacts},
    spares::Spares,
};
use crate::parquet::sink::MOST_THREADS;

/// The bytes of the pieces that wait in memory, and of those that are being read.
const WAITING_BYTES: usize = 12 << 20;
const OPEN_BYTES: usize = 8 << 20;
const PIECE_BYTES: Range<usize> = 128..128 << 10;
/// A temporary file is gone once all its pieces are read, so none grows beyond this.
const SPILL_BYTES: u64 = 256 << 20;

pub(super) struct Tables {
    tables: Vec<Table>,
    workers: Workers<Job, Result<Vec<RowBytes>>>,
    /// The table and the rows of each job that is out.
    under_way: VecDeque<(usize, Range<u64>)>,
    waiting_bytes: usize,
    spares: Spares,
    spill: Spill,
    /// Whether only some rows are wanted, so that decoding a row group to its end may be a waste.
    pub is_narrowed: bool,
    context: ReadContext,
}

struct Table {
    facts: Arc<TableFacts>,
    footer: SharedFooter,
    /// The row group that the next request falls into at the earliest, and its first row.
    group: (usize, u64),
    /// The row up to which jobs are made, and how many rows they had.
    requested: u64,
    requested_rows: u64,
    pieces: VecDeque<(Range<u64>, Piece)>,
    /// The piece that is being read: the rows that are left, and where the first of those starts.
    open_rows: Range<u64>,
    open: Option<Vec<u8>>,
    offset: usize,
}

enum Piece {
    InMemory(Vec<u8>),
    Spilled { file: Arc<File>, start: u64, size: usize },
    Damaged(Error),
}

struct Spill {
    folder: PathBuf,
    /// The newest file, and its size.
    file: Option<(Arc<File>, u64)>,
}

impl Spill {
    fn put(&mut self, bytes: &[u8]) -> Result<Piece> {
        let (file, start) = match self.file.take().filter(|(_, size)| *size < SPILL_BYTES) {
            Some(newest) => newest,
            None => (Arc::new(temp_file(&self.folder)?), 0),
        };
        (&*file).seek(SeekFrom::Start(start))?;
        (&*file).write_all(bytes)?;
        self.file = Some((Arc::clone(&file), start + bytes.len() as u64));
        Ok(Piece::Spilled { file, start, size: bytes.len() })
    }
}

impl Tables {
    pub fn new(facts: Vec<TableFacts>, context: &ReadContext) -> Self {
        let table = |facts| Table {
            facts: Arc::new(facts),
            footer: SharedFooter::default(),
            group: (0, 0),
            requested: 0,
            requested_rows: 0,
            pieces: VecDeque::new(),
            open_rows: 0..0,
            open: None,
            offset: 0,
        };
        Self {
            spares: Spares::new((OPEN_BYTES / facts.len().max(1)).clamp(PIECE_BYTES.start, PIECE_BYTES.end)),
            tables: facts.into_iter().map(table).collect(),
            workers: Workers::new(context.threads.min(MOST_THREADS), || |job: Job| job.run())
                .with_long_jobs(),
            under_way: VecDeque::new(),
            waiting_bytes: 0,
            spill: Spill { folder: context.temp_dir.clone(), file: None },
            is_narrowed: false,
            context: context.clone(),
        }
    }

    pub fn facts(&self) -> impl ExactSizeIterator<Item = &TableFacts> {
        self.tables.iter().map(|table| &*table.facts)
    }

    /// Starts to decode `rows` of a table, which lie after any that were asked for before.
    pub fn request(&mut self, index: usize, rows: Range<u64>) -> Result<()> {
        while let Some((job, rows)) = self.tables[index].next_job(&rows, self.is_narrowed, &self.spares) {
            if self.workers.is_busy() {
                self.collect()?;
            }
            if job.rows.start == 0 {
                self.context.advance(job.facts.entry.groups[job.group].stored.bytes);
            }
            self.under_way.push_back((index, rows));
            self.workers.submit(job);
        }
        Ok(())
    }

    /// Takes in the result of the oldest job. Returns false if there is none.
    fn collect(&mut self) -> Result<bool> {
        let Some((result, (index, rows))) = self.workers.next_result().zip(self.under_way.pop_front()) else {
            return Ok(false);
        };
        let pieces = &mut self.tables[index].pieces;
        let mut start = rows.start;
        match result {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                pieces.push_back((rows, Piece::Damaged(error)))
            }
            result => {
                for (bytes, count) in result? {
                    let piece = if self.waiting_bytes + bytes.len() <= WAITING_BYTES {
                        self.waiting_bytes += bytes.len();
                        Piece::InMemory(bytes)
                    } else {
                        let spilled = self.spill.put(&bytes)?;
                        self.spares.give_back(bytes);
                        spilled
                    };
                    pieces.push_back((start..start + count, piece));
                    start += count;
                }
            }
        }
        Ok(true)
    }

    /// A row that was requested, and that is not before the last one given. None if salvage skips it.
    #[inline]
    pub fn row(&mut self, index: usize, row: u64) -> Result<Option<&[u8]>> {
        if !self.tables[index].open_rows.contains(&row) {
            self.open_piece(index, row)?;
        }
        let Table { open, open_rows, offset, .. } = &mut self.tables[index];
        let Some(bytes) = open else { return Ok(None) };
        let mut rows = Cursor::new(&bytes[*offset..]);
        for _ in open_rows.start..row {
            *offset += WORD + rows.bytes().len();
        }
        open_rows.start = row;
        Ok(Some(rows.bytes()))
    }

    #[cold]
    fn open_piece(&mut self, index: usize, row: u64) -> Result<()> {
        let (rows, piece) = loop {
            match self.tables[index].pieces.pop_front() {
                Some((rows, piece)) => {
                    if let Piece::InMemory(bytes) = &piece {
                        self.waiting_bytes -= bytes.len();
                    }
                    if rows.contains(&row) {
                        break (rows, piece);
                    }
                }
                None if self.collect()? => {}
                None => return Err(self.tables[index].facts.changed("it lacks rows")),
            }
        };
        let table = &mut self.tables[index];
        table.open.take().into_iter().for_each(|done| self.spares.give_back(done));
        table.open = match piece {
            Piece::InMemory(bytes) => Some(bytes),
            Piece::Spilled { file, start, size } => {
                let mut bytes = if self.spares.is_filled_by(size) { self.spares.take() } else { Vec::new() };
                bytes.resize(size, 0);
                (&*file).seek(SeekFrom::Start(start))?;
                (&*file).read_exact(&mut bytes)?;
                Some(bytes)
            }
            Piece::Damaged(error) => {
                let bytes = table.facts.bytes_of(rows.start);
                self.context.report.damage(error.skipping(bytes, rows.end - rows.start))?;
                None
            }
        };
        table.open_rows = rows;
        table.offset = 0;
        Ok(())
    }
}

impl Table {
    /// The next job that `wanted` needs, and its rows.
    fn next_job(
        &mut self,
        wanted: &Range<u64>,
        is_narrowed: bool,
        spares: &Spares,
    ) -> Option<(Job, Range<u64>)> {
        let start = Some(wanted.start.max(self.requested)).filter(|&start| start < wanted.end)?;
        let groups = &self.facts.entry.groups;
        let group_end = loop {
            let end = self.group.1.saturating_add(groups.get(self.group.0)?.rows);
            if start < end {
                break end;
            }
            self.group = (self.group.0 + 1, end);
        };
        // Doubling keeps both the waste and the number of jobs in proportion.
        let most =
            if is_narrowed { wanted.end.max(start.saturating_add(self.requested_rows)) } else { u64::MAX };
        let end = group_end.min(most);
        let (group, first) = self.group;
        let job = Job {
            facts: Arc::clone(&self.facts),
            footer: Arc::clone(&self.footer),
            group,
            rows: start - first..end - first,
            spares: spares.clone(),
        };
        self.requested = end;
        self.requested_rows += end - start;
        if end == group_end && group + 1 == groups.len() {
            self.footer = SharedFooter::default();
        }
        Some((job, start..end))
    }
}
