//! Splits CTF 2 metadata at its record separators, and parses each piece as JSON.

use serde::Deserialize;
use serde_json::Value;
use tracebridge_core::{Error, Result, json::depth};

use crate::ctf::metadata::{document::Document, unpack::RECORD_SEPARATOR};

/// A struct takes three levels of JSON: itself, its array of members, and a member.
const JSON_LEVELS_PER_TYPE: usize = 3;
/// Levels that a fragment and the properties of its deepest field class may add.
const SPARE_JSON_LEVELS: usize = 8;

pub(super) struct Fragments<'a> {
    document: &'a Document<'a>,
    /// Where the text that is still to be read starts.
    at: usize,
}

impl<'a> Fragments<'a> {
    pub(super) fn new(document: &'a Document<'a>) -> Self {
        Self { document, at: 0 }
    }

    /// The next fragment, and where it starts.
    pub(super) fn next(&mut self) -> Result<Option<(usize, Value)>> {
        let is_between = |character: char| character == RECORD_SEPARATOR || character.is_ascii_whitespace();
        let rest = self.document.text[self.at..].trim_start_matches(is_between);
        let at = self.document.text.len() - rest.len();
        let Some(text) = rest.split(RECORD_SEPARATOR).next().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        self.at = at + text.len();
        let levels = depth(text.as_bytes()) as usize;
        self.document.check_depth(at, levels.saturating_sub(SPARE_JSON_LEVELS) / JSON_LEVELS_PER_TYPE)?;
        let mut json = serde_json::Deserializer::from_str(text);
        json.disable_recursion_limit();
        match Value::deserialize(&mut json).and_then(|value| json.end().map(|()| value)) {
            Ok(value) => Ok(Some((at, value))),
            Err(error) if error.is_eof() && text.len() == rest.len() => {
                self.document.salvage(at, self.document.cut(at, "inside this fragment")).map(|()| None)
            }
            Err(error) => Err(self.syntax_error(at, text, &error)),
        }
    }

    fn syntax_error(&self, at: usize, text: &str, error: &serde_json::Error) -> Error {
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        self.document.error(at + offset, format_args!("this is not JSON: {cause}"))
    }
}
