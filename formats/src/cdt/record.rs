//! A MessagePack map in which single values are replaced while every other byte stays.

use std::borrow::Cow;

use super::msgpack::{self, DEEPEST, Reader, Token};

/// A map whose keys and values are still MessagePack.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    header: Cow<'a, [u8]>,
    entries: Vec<(&'a [u8], Cow<'a, [u8]>)>,
}

impl<'a> Record<'a> {
    /// The map that `bytes` are, if they are exactly one.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes);
        let count = reader.map("a map").ok()?;
        let header = reader.since(Reader::new(bytes));
        let entry = |_| Some((reader.value(DEEPEST).ok()?, reader.value(DEEPEST).ok()?.into()));
        let entries = (0..count).map(entry).collect::<Option<_>>()?;
        reader.end().ok()?;
        Some(Self { header: header.into(), entries })
    }

    /// The entries whose keys are UTF-8 text.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let name = |key| str::from_utf8(msgpack::text(key)?).ok();
        self.entries.iter().filter_map(move |(key, value)| Some((name(key)?, &**value)))
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        Some(&self.entries[self.position(name)?].1)
    }

    pub fn integer(&self, name: &str) -> Option<i128> {
        msgpack::integer(self.get(name)?)
    }

    pub fn record(&self, name: &str) -> Option<Record<'_>> {
        Record::parse(self.get(name)?)
    }

    /// The items of the array under `name`.
    pub fn items(&self, name: &str) -> Option<Vec<&[u8]>> {
        let mut reader = Reader::new(self.get(name)?);
        (0..reader.array("an array").ok()?).map(|_| reader.value(DEEPEST).ok()).collect()
    }

    /// Replaces the value under `name`, if there is one.
    pub fn set(&mut self, name: &str, value: Vec<u8>) {
        if let Some(position) = self.position(name) {
            self.entries[position].1 = value.into();
        }
    }

    /// Replaces the value under `name`, unless it is `number` already, in whatever spelling.
    pub fn set_integer(&mut self, name: &str, number: impl Into<i128>) {
        let number = number.into();
        if self.integer(name) != Some(number) {
            let token = u64::try_from(number).map_or(Token::Signed(number as i64), Token::Unsigned);
            self.set(name, msgpack::spell(&[token]));
        }
    }

    /// Removes the entry under `name`, if there is one.
    pub fn remove(&mut self, name: &str) {
        if let Some(position) = self.position(name) {
            self.entries.remove(position);
            self.count_entries();
        }
    }

    /// Adds an entry at the end. `key` is MessagePack.
    pub fn push(&mut self, key: &'a [u8], value: Vec<u8>) {
        self.entries.push((key, value.into()));
        self.count_entries();
    }

    fn count_entries(&mut self) {
        self.header = msgpack::spell(&[Token::Map(self.entries.len() as u32)]).into();
    }

    pub fn to_vec(&self) -> Vec<u8> {
        [&self.header[..], &join(&self.entries)].concat()
    }

    /// The bytes before and after the value under `name`.
    pub fn around(&self, name: &str) -> Option<(Vec<u8>, Vec<u8>)> {
        let position = self.position(name)?;
        let before = [&self.header[..], &join(&self.entries[..position]), self.entries[position].0].concat();
        Some((before, join(&self.entries[position + 1..])))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|(key, _)| msgpack::text(key) == Some(name.as_bytes()))
    }
}

fn join(entries: &[(&[u8], Cow<'_, [u8]>)]) -> Vec<u8> {
    entries.iter().flat_map(|(key, value)| [*key, value]).collect::<Vec<_>>().concat()
}
