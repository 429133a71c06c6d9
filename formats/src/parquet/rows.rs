//! Keeps each table's rows until there are enough for a row group.
//!
//! With thousands of tables, cutting row groups whenever memory is full would make them tiny. So
//! rows wait in a temporary file instead, and row groups have the same size whatever else goes on.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use tracebridge_core::values::{Cursor, PutValues, WORD};

/// The waiting rows of one table, each as a byte string of values.
#[derive(Debug, Default)]
pub(super) struct Rows {
    recent: Vec<u8>,
    /// The last piece that was spilled, which leads to the one before it.
    last_piece: Piece,
    spilled: usize,
}

/// Some rows in the temporary file. They come after a `Piece` of their own.
#[derive(Clone, Copy, Debug, Default)]
struct Piece {
    offset: u64,
    length: usize,
}

/// The temporary file, made when it is first needed.
#[derive(Debug)]
pub(super) struct Spill {
    folder: PathBuf,
    file: Option<File>,
}

impl Spill {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None }
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        Ok(self.file.insert(file))
    }
}

/// The values of the columns that every table starts with.
pub(super) struct RowHead<'a> {
    /// None in the compact form, which has neither this nor `nanos` and `duration`.
    pub index: Option<u64>,
    pub time: Option<u64>,
    pub end: Option<u64>,
    pub nanos: Option<i64>,
    pub duration: Option<i64>,
    pub stream: &'a str,
    pub trace: Option<&'a str>,
}

impl Rows {
    /// Adds a row, and returns its size.
    #[inline]
    pub fn push(&mut self, head: &RowHead<'_>, values: &[u8]) -> usize {
        let row = &mut self.recent;
        let start = row.reserve_word();
        head.index.into_iter().for_each(|index| row.put_word(index));
        let signed = [head.nanos, head.duration].map(|nanos| nanos.map(|nanos| nanos as u64));
        let words = [head.time, head.end, signed[0], signed[1]];
        for word in &words[..if head.index.is_some() { 4 } else { 2 }] {
            row.put_word(word.is_some().into());
            word.iter().for_each(|&word| row.put_word(word));
        }
        row.put_bytes(head.stream.as_bytes());
        head.trace.into_iter().for_each(|trace| row.put_bytes(trace.as_bytes()));
        row.extend_from_slice(values);
        row.patch_word(start, (row.len() - start - WORD) as u64);
        row.len() - start
    }

    /// The row that was just added, whose size is `size`.
    pub fn newest(&self, size: usize) -> &[u8] {
        &self.recent[self.recent.len() - size..]
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.recent.len()
    }

    /// Moves the rows in memory to the temporary file.
    pub fn spill(&mut self, spill: &mut Spill) -> io::Result<()> {
        let (rows, mut link) = (std::mem::take(&mut self.recent), Vec::new());
        if rows.is_empty() {
            return Ok(());
        }
        link.put_word(self.last_piece.offset);
        link.put_word(self.last_piece.length as u64);
        let file = spill.file()?;
        self.last_piece = Piece { offset: file.seek(SeekFrom::End(0))?, length: rows.len() };
        self.spilled += rows.len();
        file.write_all(&link)?;
        file.write_all(&rows)
    }

    /// Takes out the rows that were not spilled. Later ones go into the memory of `spare`.
    pub fn replace_in_memory(&mut self, mut spare: Vec<u8>) -> Vec<u8> {
        spare.clear();
        std::mem::replace(&mut self.recent, spare)
    }

    /// Takes out all rows, in order.
    pub fn take(&mut self, spill: &mut Spill) -> io::Result<Vec<u8>> {
        let Self { recent, last_piece: mut piece, spilled: mut end } = std::mem::take(self);
        if end == 0 {
            return Ok(recent);
        }
        let (mut rows, file) = (vec![0; end + recent.len()], spill.file()?);
        rows[end..].copy_from_slice(&recent);
        while end > 0 {
            let mut link = [0; 2 * WORD];
            file.seek(SeekFrom::Start(piece.offset))?;
            file.read_exact(&mut link)?;
            file.read_exact(&mut rows[end - piece.length..end])?;
            end -= piece.length;
            let mut link = Cursor::new(&link);
            piece = Piece { offset: link.word(), length: link.word() as usize };
        }
        Ok(rows)
    }
}
