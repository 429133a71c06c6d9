//! Sparse members of a pax archive, in the three forms of GNU tar. `bsdtar` writes the last by default.
//!
//! Such a member has only the stretches of its file that are not holes. A map gives the offset and
//! length of each: in the extended header (forms 0.0 and 0.1), or as text before the data (1.0).

use std::{
    io::{self, Read},
    ops::Range,
    path::PathBuf,
};

const BLOCK: u64 = 512;
/// A longer map would take more than 64 MB.
const MOST_STRETCHES: u64 = 1 << 22;

/// What the extended header says of a sparse member.
#[derive(Default)]
pub(super) struct SparseHeader {
    /// The real name; the member's own is made up.
    pub(super) name: Option<PathBuf>,
    pub(super) size: Option<u64>,
    has_map_in_data: bool,
    /// Offsets and lengths in turn.
    map: Vec<u64>,
}

impl SparseHeader {
    /// Takes in a record of the extended header.
    pub(super) fn add(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        match key.strip_prefix(b"GNU.sparse.").unwrap_or_default() {
            b"name" => self.name = Some(super::path_of(value)),
            b"size" | b"realsize" => self.size = Some(number(value)?),
            b"major" => self.has_map_in_data = number(value)? > 0,
            b"offset" | b"numbytes" | b"map" => {
                for text in value.split(|&byte| byte == b',').filter(|text| !text.is_empty()) {
                    self.map.push(number(text)?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The whole file, from the member's `data`.
    pub(super) fn expand<R: Read>(self, mut data: R) -> io::Result<Expanded<R>> {
        let map = if self.has_map_in_data { read_map(&mut data)? } else { self.map };
        let size = self.size.ok_or_else(malformed)?;
        let (pairs, []) = map.as_chunks() else { return Err(malformed()) };
        let mut stretches = Vec::new();
        let mut end = 0;
        for &[offset, length] in pairs {
            end = offset
                .checked_add(length)
                .filter(|&new| offset >= end && new <= size)
                .ok_or_else(malformed)?;
            stretches.push(offset..end);
        }
        stretches.reverse();
        Ok(Expanded { data, stretches, position: 0, size })
    }
}

/// The map of form 1.0: a count and then the numbers, one on each line, padded to a whole block.
fn read_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    let mut digits = Vec::new();
    let mut block = [0; BLOCK as usize];
    loop {
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' && digits.len() < 20 {
                digits.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut digits))?);
            if numbers[0] > MOST_STRETCHES {
                return Err(malformed());
            }
            if numbers.len() as u64 == 1 + 2 * numbers[0] {
                return Ok(numbers.split_off(1));
            }
        }
    }
}

fn number(text: &[u8]) -> io::Result<u64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(malformed)
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the map of a sparse member is malformed")
}

/// A sparse file with its holes as zeros.
pub(super) struct Expanded<R> {
    data: R,
    /// Those still to come, the next one last.
    stretches: Vec<Range<u64>>,
    position: u64,
    size: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.stretches.pop_if(|stretch| stretch.end <= self.position).is_some() {}
        let next = self.stretches.last().cloned().unwrap_or(self.size..self.size);
        let is_hole = self.position < next.start;
        let end = if is_hole { next.start } else { next.end };
        let length = (end - self.position).min(out.len() as u64) as usize;
        if is_hole {
            out[..length].fill(0);
        } else {
            self.data.read_exact(&mut out[..length])?;
        }
        self.position += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(records: &[(&str, &str)], data: &[u8]) -> io::Result<Vec<u8>> {
        let mut header = SparseHeader::default();
        for (key, value) in records {
            header.add(format!("GNU.sparse.{key}").as_bytes(), value.as_bytes())?;
        }
        let mut whole = Vec::new();
        header.expand(data)?.read_to_end(&mut whole).map(|_| whole)
    }

    #[test]
    fn all_three_forms_give_the_file() {
        let oldest = [("size", "8"), ("offset", "1"), ("numbytes", "2"), ("offset", "5"), ("numbytes", "1")];
        let mut with_map = b"2\n1\n2\n5\n1\n".to_vec();
        with_map.resize(512, 0);
        with_map.extend(b"abc");
        assert_eq!(expanded(&oldest, b"abc").unwrap(), b"\0ab\0\0c\0\0");
        assert_eq!(expanded(&[("size", "8"), ("map", "1,2,5,1")], b"abc").unwrap(), b"\0ab\0\0c\0\0");
        assert_eq!(expanded(&[("major", "1"), ("realsize", "8")], &with_map).unwrap(), b"\0ab\0\0c\0\0");
    }

    #[test]
    fn a_wrong_map_is_an_error() {
        for map in ["1", "4,2,1,1", "7,2", "0,4", "x,1"] {
            assert!(expanded(&[("size", "8"), ("map", map)], b"abc").is_err(), "{map}");
        }
    }
}
