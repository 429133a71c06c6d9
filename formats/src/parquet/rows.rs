//! Keeps each table's rows until there are enough for a row group.
//!
//! With thousands of tables, cutting row groups whenever memory is full would make them tiny. So
//! rows wait in a temporary file instead, and row groups have the same size whatever else goes on.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use tracebridge_core::{
    short, temp_file,
    values::{Cursor, PutValues, WORD},
};

/// Rows wait in pieces of about this size. One large buffer would be copied as it grows, and its pages
/// would go back to the system after every row group.
const PIECE_BYTES: usize = 96 << 10;

/// The waiting rows of one table, each as a byte string of values.
#[derive(Debug, Default)]
pub(super) struct Rows {
    recent: Vec<u8>,
    /// The pieces in memory before `recent`, and their bytes.
    full: Vec<Vec<u8>>,
    full_bytes: usize,
    /// The last piece that was spilled, which leads to the one before it.
    last_piece: Piece,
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
        let file = self.file.take().map_or_else(|| temp_file(&self.folder), Ok)?;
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
    #[inline(always)]
    pub fn push(&mut self, head: &RowHead<'_>, values: &[u8]) -> usize {
        let row = &mut self.recent;
        let start = row.len();
        // The row's length, its position, and four optional times.
        short::append_with::<{ 10 * WORD }>(row, |room| {
            let (words, mut count) = (room.as_chunks_mut::<WORD>().0, 1);
            let mut put = |word: u64| {
                words[count] = word.to_le_bytes();
                count += 1;
            };
            head.index.into_iter().for_each(&mut put);
            let mut put_optional = |word: Option<u64>| {
                put(word.is_some().into());
                word.into_iter().for_each(&mut put);
            };
            put_optional(head.time);
            put_optional(head.end);
            if head.index.is_some() {
                put_optional(head.nanos.map(i64::cast_unsigned));
                put_optional(head.duration.map(i64::cast_unsigned));
            }
            count * WORD
        });
        row.put_bytes(head.stream.as_bytes());
        head.trace.into_iter().for_each(|trace| row.put_bytes(trace.as_bytes()));
        row.extend_from_slice(values);
        row.patch_word(start, (row.len() - start - WORD) as u64);
        row.len() - start
    }

    /// Starts another piece, if the last one is nearly full.
    #[inline]
    pub fn cut_if_full(&mut self) {
        if self.recent.len() >= PIECE_BYTES - PIECE_BYTES / 32 {
            self.full_bytes += self.recent.len();
            self.full.push(std::mem::replace(&mut self.recent, Vec::with_capacity(PIECE_BYTES)));
        }
    }

    /// The row that was just added, whose size is `size`.
    pub fn newest(&self, size: usize) -> &[u8] {
        &self.recent[self.recent.len() - size..]
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.full_bytes + self.recent.len()
    }

    /// Moves the rows in memory to the temporary file.
    pub fn spill(&mut self, spill: &mut Spill) -> io::Result<()> {
        let length = self.bytes_in_memory();
        let Self { recent, full, last_piece, .. } = std::mem::take(self);
        self.last_piece = last_piece;
        if length == 0 {
            return Ok(());
        }
        let mut link = Vec::new();
        link.put_word(last_piece.offset);
        link.put_word(last_piece.length as u64);
        let file = spill.file()?;
        self.last_piece = Piece { offset: file.seek(SeekFrom::End(0))?, length };
        [&link].into_iter().chain(&full).chain([&recent]).try_for_each(|bytes| file.write_all(bytes))
    }

    /// Takes out the rows, none of which was cut off or spilled. Later ones go into the memory of `spare`.
    pub fn replace_in_memory(&mut self, mut spare: Vec<u8>) -> Vec<u8> {
        spare.clear();
        std::mem::replace(&mut self.recent, spare)
    }

    /// Takes out all rows, in order. No piece is empty.
    pub fn take(&mut self, spill: &mut Spill) -> io::Result<Vec<Vec<u8>>> {
        let Self { recent, full, last_piece: mut piece, .. } = std::mem::take(self);
        let mut pieces = Vec::new();
        while piece.length > 0 {
            let file = spill.file()?;
            let mut link = [0; 2 * WORD];
            let mut rows = vec![0; piece.length];
            file.seek(SeekFrom::Start(piece.offset))?;
            file.read_exact(&mut link)?;
            file.read_exact(&mut rows)?;
            pieces.push(rows);
            let mut link = Cursor::new(&link);
            piece = Piece { offset: link.word(), length: link.word() as usize };
        }
        pieces.reverse();
        pieces.extend(full);
        pieces.extend((!recent.is_empty()).then_some(recent));
        Ok(pieces)
    }
}
