//! Looks ahead for what the schema needs before the first event: the file's form, and where its time starts.

use std::io::{self, Write};

use tracebridge_core::{
    ByteWindow, Error, Input, Result, codes,
    model::{Clock, Hints, Schema, Stream, Trace},
};

use super::{
    entry::EntryReader,
    outside::{Next, copy_value, each_member, expected, next_member, skip_spaces},
    scan::{Fault, Scanner},
};
use crate::chrome::{NAME, hints::Framing, numbers};

/// How much of the file's end is searched for its base, and of its entries for a first time.
const SEARCHED: usize = 1 << 20;
/// A time from the year 2001 on cannot be one since a machine started.
const EARLIEST_DATE: i128 = 1_000_000_000_000_000_000;
const BASE_KEYS: [&str; 2] = ["baseTimeNanoseconds", "beginningOfTime"];

/// Where the times of a file count from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Base {
    nanos: i128,
    /// A key and a value that say so.
    member: (String, String),
}

impl Base {
    /// The base that a member of the file's object gives, if any.
    pub fn of(key: &[u8], value: &[u8]) -> Option<Self> {
        let (key, text) = (str::from_utf8(key).ok()?, str::from_utf8(value).ok()?);
        let (nanos, json) = match key {
            "baseTimeNanoseconds" => (text.trim_matches('"').parse::<i64>().ok()?.into(), text.to_owned()),
            "beginningOfTime" => {
                (numbers::nanos(text.trim_matches('"').as_bytes())?.0.into(), text.to_owned())
            }
            // Our own timelines say it there.
            "otherData" => {
                let data: serde_json::Value = serde_json::from_str(text).ok()?;
                let nanos: i128 = data["start_ns"].as_str()?.parse().ok()?;
                (nanos, format!("{{\"start_ns\":\"{nanos}\"}}"))
            }
            _ => return None,
        };
        Some(Self { nanos, member: (key.to_owned(), json) })
    }
}

/// Keeps the start of what is written to it, which is enough for [`Base::of`].
#[derive(Default)]
struct Start(Vec<u8>);

pub(super) const LONGEST_BASE: usize = 4096;

impl Write for Start {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(&bytes[..bytes.len().min(LONGEST_BASE - self.0.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Opening {
    pub is_object: bool,
    pub base: Option<Base>,
    first_time: i64,
}

impl Opening {
    /// Leaves `window` after the file's first bracket or brace.
    pub fn of(input: &Input, window: &mut ByteWindow, depth: u64) -> Result<Self> {
        window.keep_start();
        let mut opening = Self { is_object: enter(window)?, ..Self::default() };
        // Damage is for the real reading to report.
        _ = opening.look_at_start(window, depth, input.is_capture());
        if opening.is_object && opening.base.is_none() && !input.is_capture() {
            opening.base = base_in(&file_end(input).unwrap_or_else(|| stream_end(window)));
        }
        window.rewind()?;
        enter(window).map(|_| opening)
    }

    fn look_at_start(&mut self, window: &mut ByteWindow, depth: u64, is_capture: bool) -> Result<()> {
        while self.is_object {
            let Next::Key(key) = next_member(window)? else { break };
            let mut value = Start::default();
            copy_value(window, &mut value)?;
            self.base = self.base.take().or_else(|| Base::of(&key, &value.0));
        }
        let mut wanted = usize::from(!is_capture);
        loop {
            let held = window.peek(wanted)?;
            match first_time(&held[..held.len().min(SEARCHED)], depth) {
                Err(Fault::Short) if (wanted..SEARCHED).contains(&held.len()) && !is_capture => {
                    wanted = held.len() + 1;
                }
                found => {
                    self.first_time = found.unwrap_or(0);
                    return Ok(());
                }
            }
        }
    }

    pub fn schema(&self) -> Schema {
        let mut schema = Schema::default();
        let mut trace = Trace::new(NAME);
        let base = self.base.as_ref().map(|base| base.member.clone());
        trace.hints = Hints::of(NAME, &Framing { is_object: self.is_object, base });
        trace.timeline = true;
        schema.add_trace(trace);
        let offset = self.base.as_ref().map_or(0, |base| base.nanos);
        let mut clock = Clock::new("time", Some(1_000_000_000));
        clock.set_offset(offset);
        clock.unix_epoch = offset.saturating_add(self.first_time.into()) >= EARLIEST_DATE;
        let clock = schema.add_clock(clock);
        schema.add_stream(Stream::new("", Some(clock)));
        schema
    }
}

/// Steps over the file's first bracket or brace, and says whether it is a brace.
fn enter(window: &mut ByteWindow) -> Result<bool> {
    let first = skip_spaces(window)?;
    let error = match first {
        Some(b'{' | b'[') => {
            window.consume(1);
            return Ok(first == Some(b'{'));
        }
        Some(_) => expected("`{` or `[`", window.peek(80).unwrap_or_default()),
        None => Error::invalid(codes::TRUNCATED, "the file has no JSON"),
    };
    Err(error
        .at_byte(window.offset())
        .remedy("a Chrome trace is an array of events, or an object with `traceEvents`"))
}

/// The first time above 0 among some entries.
fn first_time(entries: &[u8], depth: u64) -> Result<i64, Fault> {
    let (mut scanner, mut reader) = (Scanner::new(entries), EntryReader::new(depth));
    loop {
        scanner.eat(b',')?;
        if scanner.peek()? != b'{' {
            return Ok(0);
        }
        if let Some(time @ 1..) = reader.read(&mut scanner)?.start {
            return Ok(time);
        }
    }
}

/// The last bytes of a plain file in UTF-8.
fn file_end(input: &Input) -> Option<Vec<u8>> {
    let file = input.read_at().ok()?;
    let size = file.size().min(SEARCHED as u64);
    let is_utf16 = matches!(*file.load(0, 2).ok()?, [0xff, 0xfe] | [0xfe, 0xff]);
    file.load(file.size() - size, size).ok().filter(|_| !is_utf16).map(|bytes| bytes.to_vec())
}

/// The same of any input, by reading all of it.
fn stream_end(window: &mut ByteWindow) -> Vec<u8> {
    while window.peek(4 * SEARCHED).is_ok_and(|held| held.len() >= 4 * SEARCHED) {
        window.consume(window.held().len() - SEARCHED);
    }
    window.held()[window.held().len().saturating_sub(SEARCHED)..].to_vec()
}

/// The base among the members with which the file's object ends.
fn base_in(end: &[u8]) -> Option<Base> {
    /// A key of that name inside some value is passed over, but not without end.
    const MOST_TRIES: usize = 8;
    let base_at = |at| {
        let (mut scanner, mut base) = (Scanner { text: end, at }, None);
        let has_ended = each_member(&mut scanner, |key, value| {
            base = base.take().or_else(|| Base::of(key, value?));
            true
        });
        base.filter(|_| has_ended == Ok(true) && matches!(scanner.peek(), Err(_) | Ok(0)))
    };
    let quoted = BASE_KEYS.map(|key| format!("\"{key}\""));
    quoted.iter().find_map(|key| memchr::memmem::rfind_iter(end, key).take(MOST_TRIES).find_map(base_at))
}
