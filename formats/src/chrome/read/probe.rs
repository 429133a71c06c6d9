//! Tells a Chrome trace from other JSON, by the start of an input.

use std::{fs::File, io::Read, path::Path};

use tracebridge_core::{Confidence, to_utf8};

use super::{
    outside::each_member,
    run::{Search, find_entry},
    scan::{Fault, Scanner},
};
use crate::chrome::hints::EVENTS;

/// The keys that tracers put before their entries.
const USUAL_KEYS: [&[u8]; 8] = [
    b"deviceProperties",
    b"displayTimeUnit",
    b"distributedInfo",
    b"metadata",
    b"otherData",
    b"samples",
    b"stackFrames",
    b"systemTraceEvents",
];
/// What a probe is given of a longer input, and how much of a plain file is searched if that does not tell.
const GIVEN: usize = 4096;
const SEARCHED: u64 = 4 << 20;

pub(in crate::chrome) fn rate(path: &Path, start: &[u8]) -> Confidence {
    let mut has_usual_key = false;
    let mut rating = rate_text(&to_utf8(start).0, &mut has_usual_key);
    if rating.is_none() && start.len() >= GIVEN {
        let mut more = Vec::new();
        if File::open(path).and_then(|file| file.take(SEARCHED).read_to_end(&mut more)).is_ok() {
            rating = rate_text(&to_utf8(&more).0, &mut has_usual_key);
        }
        return rating.unwrap_or(if has_usual_key { Confidence::Possible } else { Confidence::No });
    }
    rating.unwrap_or(Confidence::No)
}

/// None if `text` ends before it tells.
fn rate_text(text: &[u8], has_usual_key: &mut bool) -> Option<Confidence> {
    let mut scanner = Scanner::new(text);
    // Under a comment or a fence of Markdown it is still no other format, and opening it names that line.
    while matches!(scanner.peek().ok()?, b'/' | b'#' | b'`') {
        scanner.at += memchr::memchr(b'\n', &text[scanner.at..])?;
    }
    if scanner.eat(b'[').ok()? {
        return match scanner.peek().ok()? {
            b']' => Some(Confidence::Possible),
            b'{' => match find_entry(text, 100, true) {
                Search::Entry(_) => Some(Confidence::Certain),
                Search::NoneBefore(_) => {
                    *has_usual_key = memchr::memmem::find(text, b"\"args\"").is_some();
                    (text.len() > GIVEN).then_some(Confidence::No)
                }
            },
            _ => Some(Confidence::No),
        };
    }
    if !scanner.eat(b'{').ok()? {
        return Some(Confidence::No);
    }
    let is_other = |key: &[u8], _: Option<&[u8]>| {
        *has_usual_key |= USUAL_KEYS.contains(&key);
        key != EVENTS
    };
    match each_member(&mut scanner, is_other) {
        Ok(false) => Some(Confidence::Certain),
        Err(Fault::Short) => None,
        _ => Some(Confidence::No),
    }
}
