//! What lies at the kernel's addresses: its symbols, and its constant texts.

use std::{io::Write, ops::Range, sync::OnceLock};

use rustc_hash::FxHashMap;

fn address(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?.trim().trim_start_matches("0x"), 16).ok()
}

/// The text of `/proc/kallsyms`. It has megabytes, and is parsed only once an event needs it.
#[derive(Default)]
pub(crate) struct Symbols {
    text: Vec<u8>,
    /// Each address with the place of its name, sorted.
    index: OnceLock<Vec<(u64, Range<usize>)>>,
}

impl Symbols {
    pub(crate) fn new(text: &[u8]) -> Self {
        Self { text: text.to_vec(), index: OnceLock::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    fn parse(&self) -> Vec<(u64, Range<usize>)> {
        let entry = |line: &[u8]| {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let (address, kind, name) = (address(words.next()?)?, words.next()?, words.next()?);
            // Absolute symbols are no addresses, `$x` marks ARM code, and without the right all are 0.
            let is_usable = address != 0 && !matches!(kind, b"a" | b"A") && !name.starts_with(b"$");
            let start = name.as_ptr().addr() - self.text.as_ptr().addr();
            is_usable.then_some((address, start..start + name.len()))
        };
        let mut index: Vec<_> = self.text.split(|&byte| byte == b'\n').filter_map(entry).collect();
        index.sort_by_key(|(address, _)| *address);
        index.dedup_by_key(|(address, _)| *address);
        index
    }

    /// The symbol that `address` lies in, and how far. The last has no known end, so it holds only its start.
    fn find(&self, address: u64) -> Option<(&[u8], u64)> {
        let index = self.index.get_or_init(|| self.parse());
        let after = index.partition_point(|(start, _)| *start <= address);
        let (start, name) = &index[after.checked_sub(1)?];
        (after < index.len() || *start == address).then(|| (&self.text[name.clone()], address - start))
    }

    /// Appends the name of the symbol at `address`, or else the address.
    pub(super) fn put_name(&self, address: u64, out: &mut Vec<u8>) {
        match self.find(address) {
            Some((name, _)) => out.extend_from_slice(name),
            None => _ = write!(out, "{address:#x}"),
        }
    }

    pub(super) fn put_name_and_offset(&self, address: u64, out: &mut Vec<u8>) {
        self.put_name(address, out);
        if let Some((_, offset)) = self.find(address) {
            _ = write!(out, "+{offset:#x}");
        }
    }
}

/// The texts of `printk_formats`, by their addresses.
#[derive(Default)]
pub(crate) struct Constants(FxHashMap<u64, Vec<u8>>);

impl Constants {
    /// Reads lines such as `0xc0891100 : "x=%d\n"`.
    pub(crate) fn new(text: &[u8]) -> Self {
        let entry = |line: &[u8]| {
            let colon = memchr::memchr(b':', line)?;
            let quoted = line[colon + 1..].trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
            Some((address(&line[..colon])?, unescape(quoted)))
        };
        Self(text.split(|&byte| byte == b'\n').filter_map(entry).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, address: u64) -> Option<&[u8]> {
        self.0.get(&address).map(Vec::as_slice)
    }
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'"', rest @ ..] => (b'"', rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return plain,
        };
        plain.push(byte);
        text = rest;
    }
}
