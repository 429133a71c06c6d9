//! What the columns of a row group cannot hold: hidden fields, and the exact bytes of odd values.
//!
//! An item is three words and some bytes: the row, the place in it, and a length. Place 0 is the
//! row's hidden fields. The texts and self-describing values of its other fields count from 1.

use std::{
    io::{Read, Seek, Write},
    path::Path,
};

use tracebridge_core::{
    LateTempFile, Result,
    values::{Cursor, PutValues},
};

const SPOOL_MEMORY: usize = 1 << 20;

/// The value at hand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    row: u64,
    place: u64,
}

#[derive(Debug, Default)]
pub(super) struct ResidueWriter {
    pub bytes: Vec<u8>,
    at: Position,
}

impl ResidueWriter {
    pub fn start_row(&mut self, row: u64) {
        self.at = Position { row, place: 0 };
    }

    /// Goes on to the next text or self-describing value.
    #[inline]
    pub fn next_place(&mut self) {
        self.at.place += 1;
    }

    /// Keeps the exact bytes of the value at hand.
    pub fn keep(&mut self, bytes: &[u8]) {
        self.bytes.put_word(self.at.row);
        self.bytes.put_word(self.at.place);
        self.bytes.put_bytes(bytes);
    }
}

pub(super) struct ResidueReader<'a> {
    items: Cursor<'a>,
    at: Position,
}

impl<'a> ResidueReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { items: Cursor::new(bytes), at: Position::default() }
    }

    /// Returns the row's hidden fields.
    #[inline]
    pub fn start_row(&mut self, row: u64) -> &'a [u8] {
        self.at = Position { row, place: 0 };
        self.exact().unwrap_or_default()
    }

    /// Goes on to the next text or self-describing value, and returns its bytes if the column's are others.
    #[inline]
    pub fn next_place(&mut self) -> Option<&'a [u8]> {
        self.at.place += 1;
        self.exact()
    }

    #[inline]
    fn exact(&mut self) -> Option<&'a [u8]> {
        while !self.items.rest().is_empty() {
            let mut item = self.items;
            let position = Position { row: item.word(), place: item.word() };
            if position > self.at {
                break;
            }
            let bytes = item.bytes();
            self.items = item;
            if position == self.at {
                return Some(bytes);
            }
        }
        None
    }
}

/// Residues follow the sections in the record, so that its bytes do not depend on when a worker is done.
pub(super) struct WaitingResidues {
    spool: LateTempFile,
    /// The table, the row group and the size of each.
    places: Vec<(usize, usize, usize)>,
}

impl WaitingResidues {
    pub fn new(temp_dir: &Path) -> Self {
        Self { spool: LateTempFile::new(SPOOL_MEMORY, temp_dir), places: Vec::new() }
    }

    pub fn push(&mut self, table: usize, group: usize, residue: &[u8]) -> Result<()> {
        self.places.push((table, group, residue.len()));
        Ok(self.spool.write_all(residue)?)
    }

    pub fn for_each(mut self, mut visit: impl FnMut(usize, usize, &[u8]) -> Result<()>) -> Result<()> {
        self.spool.rewind()?;
        for (table, group, size) in self.places {
            let mut residue = vec![0; size];
            self.spool.read_exact(&mut residue)?;
            visit(table, group, &residue)?;
        }
        Ok(())
    }
}
