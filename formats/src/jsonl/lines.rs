//! Splits a file into lines, whatever editor or shell saved it.

use std::io::{self, BufRead, BufReader, Read};

use tracebridge_core::{Input, Limit, Limits, Result};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The lines that are neither blank nor comments.
pub(super) struct Lines {
    input: Box<dyn BufRead + Send>,
    most_bytes: u64,
    /// LF, or CR in a file that has only those.
    line_end: u8,
    /// The current line with its line end. Of one over the limit, only the start.
    pub text: Vec<u8>,
    /// Its length.
    pub length: u64,
    /// Its number, from 1.
    pub number: u64,
    /// The bytes up to its end.
    pub offset: u64,
}

impl Lines {
    pub fn open(input: &Input, limits: &Limits) -> Result<Self> {
        Ok(Self::new(input.open()?, limits)?)
    }

    pub fn new(file: impl Read + Send + 'static, limits: &Limits) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 17, file);
        let mut input: Box<dyn BufRead + Send> = match file.fill_buf()? {
            [0xff, 0xfe, ..] => Box::new(BufReader::new(Utf16 { file, unit: u16::from_le_bytes })),
            [0xfe, 0xff, ..] => Box::new(BufReader::new(Utf16 { file, unit: u16::from_be_bytes })),
            _ => Box::new(file),
        };
        let start = input.fill_buf()?.trim_ascii_end();
        let line_end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        let most_bytes = limits.get(Limit::BlockSize).saturating_add(1);
        Ok(Self { input, most_bytes, line_end, text: Vec::new(), length: 0, number: 0, offset: 0 })
    }

    pub fn has_line_end(&self) -> bool {
        self.text.last() == Some(&self.line_end)
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.text.clear();
            self.length =
                (&mut self.input).take(self.most_bytes).read_until(self.line_end, &mut self.text)? as u64;
            if self.length == 0 {
                return Ok(false);
            }
            if !self.has_line_end() {
                self.length += self.input.skip_until(self.line_end)? as u64;
            }
            self.number += 1;
            self.offset += self.length;
            // Joining files leaves a mark at the start of each.
            if self.text.starts_with(UTF8_MARK) {
                self.text.drain(..UTF8_MARK.len());
            }
            // DOS ends a file with 0x1a, and a JSON text sequence starts each record with 0x1e.
            if let Some(control @ (0x1a | 0x1e)) = self.text.first_mut() {
                *control = b' ';
            }
            if !matches!(
                self.text.trim_ascii_start(),
                [] | [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..]
            ) {
                return Ok(true);
            }
        }
    }
}

/// Reads UTF-16, which is what PowerShell's `>` writes, as UTF-8.
struct Utf16<R> {
    file: R,
    unit: fn([u8; 2]) -> u16,
}

impl<R: BufRead> Read for Utf16<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length + 4 <= out.len() && !self.file.fill_buf()?.is_empty() {
            let units = std::iter::from_fn(|| {
                let mut bytes = [0; 2];
                self.file.read_exact(&mut bytes).ok().map(|()| (self.unit)(bytes))
            });
            // A NUL is valid nowhere in JSON, so a broken letter makes its line an error.
            let letter = char::decode_utf16(units).next().and_then(Result::ok).unwrap_or('\0');
            length += letter.encode_utf8(&mut out[length..]).len();
        }
        Ok(length)
    }
}
