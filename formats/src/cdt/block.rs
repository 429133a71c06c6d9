//! The payload of a TICK chunk: rows, and the frame of keys around them.

use rmp::Marker;
use serde::{Deserialize, Serialize};
use tracebridge_core::model::Bytes;

use super::{
    layout::Span,
    msgpack::{self, Fault, Put, Reader, Token},
    record::Record,
};

/// The name of every class of rows.
pub const CLASS_NAME: &str = "tick";
const ROWS: &str = "ticks";
pub const TICK_INDEX: &str = "tick_index";
const ROW_WITH_TICK: &str = "a row with a 32-bit `tick_index`";

/// The hint of a boundary mark whose block is not framed in the usual way.
#[derive(Debug, Serialize, Deserialize)]
pub struct BlockHint {
    /// The block as MessagePack, with no rows.
    pub frame: Bytes,
}

/// The hint of a class of rows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ClassHint {
    /// Whether its one field is the whole row, because that is no regular map.
    pub whole_row: bool,
    /// The keys that an edit dropped, and that the game may need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
}

/// What is known of some rows from their ticks alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: u64,
    /// The ticks of the first and the last row.
    pub ends: Span,
    /// The lowest and the highest tick, which are the ends unless ticks fall.
    pub bounds: Span,
}

impl Tally {
    pub fn add_row(&mut self, tick: i32) {
        self.add(Self { rows: 1, ends: (tick, tick), bounds: (tick, tick) });
    }

    pub fn add(&mut self, later: Self) {
        if self.rows == 0 {
            *self = later;
        } else if later.rows > 0 {
            self.rows += later.rows;
            self.ends.1 = later.ends.1;
            self.bounds = (self.bounds.0.min(later.bounds.0), self.bounds.1.max(later.bounds.1));
        }
    }
}

/// The time of the event for a row. Times cannot be negative, so such a row has none.
pub fn time_of(tick: i32) -> Option<u64> {
    tick.try_into().ok()
}

/// Lets `read_row` step over each row of a block, and returns the block's frame.
pub fn split<'a>(
    payload: &'a [u8],
    depth: u32,
    mut read_row: impl FnMut(&mut Reader<'a>) -> Result<(), Fault>,
) -> Result<Vec<u8>, Fault> {
    const WANTED: &str = "the array `ticks`";
    let mut reader = Reader::new(payload);
    let mut parts = None;
    for _ in 0..reader.map(WANTED)? {
        if !reader.is_key(ROWS, depth)? || parts.is_some() {
            reader.value(depth)?;
            continue;
        }
        let (before, start) = (reader.since(Reader::new(payload)), reader);
        let count = reader.array(WANTED)?;
        // A count that is wider than it needs to be keeps its width in the frame.
        let mut no_rows = reader.since(start).to_vec();
        no_rows[1..].fill(0);
        if start.clone().shortest_token().is_some() {
            no_rows = msgpack::spell(&[Token::Array(0)]);
        }
        (0..count).try_for_each(|_| read_row(&mut reader))?;
        parts = Some((before, no_rows, reader.rest()));
    }
    reader.end()?;
    let (before, no_rows, after) = parts.ok_or(Fault::Lacks(WANTED))?;
    Ok([before, &no_rows, after].concat())
}

/// The `tick_index` of a row.
pub fn tick_of(row: &[u8], depth: u32) -> Result<i32, Fault> {
    let mut reader = Reader::new(row);
    for _ in 0..reader.map(ROW_WITH_TICK)? {
        let (is_tick, value) = (reader.is_key(TICK_INDEX, depth)?, reader.value(depth)?);
        if is_tick {
            let tick = msgpack::integer(value).and_then(|tick| tick.try_into().ok());
            return tick.ok_or(Fault::Lacks(ROW_WITH_TICK));
        }
    }
    Err(Fault::Lacks(ROW_WITH_TICK))
}

/// The frame that the game writes, with any further entry after the rows.
pub fn usual_frame(ends: Span, extra: Option<(&str, Token<'_>)>) -> Vec<u8> {
    let mut frame = msgpack::spell(&[Token::Map(3 + u32::from(extra.is_some()))]);
    let entries = [
        ("start_tick", Token::Signed(ends.0.into())),
        ("end_tick", Token::Signed(ends.1.into())),
        (ROWS, Token::Array(0)),
    ];
    for (key, value) in entries.into_iter().chain(extra) {
        frame.put_text(key);
        frame.put(value);
    }
    frame
}

/// Turns `rows` into a block by putting `frame` around them. Fails if that is no frame.
pub fn enclose(rows: &mut Vec<u8>, tally: Tally, frame: &[u8]) -> Option<()> {
    let mut frame = Record::parse(frame)?;
    frame.set_integer("start_tick", tally.ends.0);
    frame.set_integer("end_tick", tally.ends.1);
    frame.items(ROWS).filter(Vec::is_empty)?;
    let (mut before, after) = frame.around(ROWS)?;
    let (marker, count) = (*frame.get(ROWS)?.first()?, u32::try_from(tally.rows).ok()?);
    match (Marker::from_u8(marker), u16::try_from(count)) {
        (Marker::Array16, Ok(count)) => before.extend([marker].into_iter().chain(count.to_be_bytes())),
        (Marker::Array32, _) => before.extend([marker].into_iter().chain(count.to_be_bytes())),
        _ => before.put(Token::Array(count)),
    }
    rows.splice(0..0, before);
    rows.extend_from_slice(&after);
    Some(())
}
