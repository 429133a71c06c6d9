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

use super::heads::RowHead;

/// Rows wait in pieces of about this size. One large buffer would be copied as it grows, and its pages
/// would go back to the system after every row group.
const PIECE_BYTES: usize = 96 << 10;

/// The waiting rows of one table, each as a byte string of its head and its values.
#[derive(Debug, Default)]
pub(super) struct Rows {
    recent: Vec<u8>,
    /// How many there are, spilled ones too.
    count: usize,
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

impl Rows {
    /// Adds a row, and returns its size.
    #[inline(always)]
    pub fn push(&mut self, head: RowHead, values: &[u8]) -> usize {
        let row = &mut self.recent;
        let start = row.len();
        short::append_with::<{ WORD + RowHead::LONGEST }>(row, |room| {
            let head_size = head.put(&mut room[WORD..]);
            room[..WORD].copy_from_slice(&((head_size + values.len()) as u64).to_le_bytes());
            WORD + head_size
        });
        row.extend_from_slice(values);
        self.count += 1;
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

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.full_bytes + self.recent.len()
    }

    /// Moves the rows in memory to the temporary file.
    pub fn spill(&mut self, spill: &mut Spill) -> io::Result<()> {
        let recent = std::mem::take(&mut self.recent);
        let full = std::mem::take(&mut self.full);
        self.full_bytes = 0;
        for rows in full.iter().chain([&recent]).filter(|rows| !rows.is_empty()) {
            let mut link = Vec::new();
            link.put_word(self.last_piece.offset);
            link.put_word(self.last_piece.length as u64);
            let file = spill.file()?;
            self.last_piece = Piece { offset: file.seek(SeekFrom::End(0))?, length: rows.len() };
            file.write_all(&link)?;
            file.write_all(rows)?;
        }
        Ok(())
    }

    /// Takes out the rows, none of which was cut off or spilled. Later ones go into the memory of `spare`.
    pub fn replace_in_memory(&mut self, mut spare: Vec<u8>) -> Vec<u8> {
        spare.clear();
        self.count = 0;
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
