//! Turns an event into cells that a spreadsheet takes for what they are.

use std::ops::Range;

use tracebridge_core::{
    Event,
    digits::{put_hex, put_hex_bytes, put_wide},
    json::{Style, put_string, put_value},
    model::{Base, Clock, Schema, Type},
    values::Cursor,
};

use super::columns::{Cell, DURATION, END, MORE, NAME, NS, STREAM, Step, TIME, TRACE};

/// The cells of one event that are not empty.
#[derive(Default)]
pub(super) struct Row {
    /// Each with its column.
    pub(super) cells: Vec<(usize, Range<usize>)>,
    pub(super) text: Vec<u8>,
    pub(super) decimal: u8,
    /// The members of a JSON object.
    more: Vec<u8>,
}

/// Appends `text` as valid UTF-8. One that would be run as a formula gets a quote before it.
pub(super) fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    let text = String::from_utf8_lossy(text);
    let is_number = |rest: &str| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !text.strip_prefix('-').is_some_and(is_number) {
        out.push(b'\'');
    }
    out.extend_from_slice(text.as_bytes());
}

impl Row {
    /// Replaces the cells with those of `event`, whose class has `steps`.
    pub(super) fn fill(&mut self, event: Event<'_>, schema: &Schema, steps: &[Step]) {
        self.cells.clear();
        self.text.clear();
        self.more.clear();
        let (head, stream) = (event.head, &schema[event.head.stream]);
        if let Some(time) = head.time {
            let timebase = schema.timebase(head.stream);
            let (nanos, decimal) = (timebase.nanos(time), self.decimal);
            self.add(TIME, |out| put_time(out, stream.clock.map(|clock| &schema[clock]), time, decimal));
            self.add(NS, |out| put_wide(out, nanos));
            if let Some(end) = head.end.map(|end| timebase.nanos(end)) {
                self.add(END, |out| put_wide(out, end));
                self.add(DURATION, |out| put_wide(out, end - nanos));
            }
        }
        self.add(STREAM, |out| put_text(out, stream.name.as_bytes()));
        self.add(NAME, |out| put_text(out, schema[head.class].name.as_bytes()));
        if let Some(label) = schema.label_of(stream.trace) {
            self.add(TRACE, |out| put_text(out, label.as_bytes()));
        }
        let mut cursor = event.cursor();
        steps.iter().for_each(|step| self.step(step, &mut cursor));
        if let Some((b',', members)) = std::mem::take(&mut self.more).split_first() {
            self.add(MORE, |out| out.extend([b"{", members, b"}"].concat()));
        }
    }

    fn add(&mut self, column: usize, put: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len();
        put(&mut self.text);
        self.cells.push((column, start..self.text.len()));
    }

    fn put(&mut self, cell: &Cell, put: impl FnOnce(&mut Vec<u8>)) {
        match cell {
            Cell::Column(column) => self.add(*column, put),
            Cell::More(name) => {
                let mut value = Vec::new();
                put(&mut value);
                for (before, text) in [(b',', name.as_bytes()), (b':', &value)] {
                    self.more.push(before);
                    put_string(&mut self.more, text);
                }
            }
        }
    }

    fn step(&mut self, step: &Step, cursor: &mut Cursor<'_>) {
        let decimal = self.decimal;
        match step {
            Step::Skip(ty) => _ = cursor.skip(ty),
            Step::Value(ty, cell) => self.put(cell, |out| put_cell(out, ty, cursor, decimal)),
            Step::Labelled(ty, number, labels, label) => {
                let names = labels.names(Cursor::new(cursor.rest()).word()).collect::<Vec<_>>().join("|");
                self.put(number, |out| put_cell(out, ty, cursor, decimal));
                self.put(label, |out| put_text(out, names.as_bytes()));
            }
            Step::Members(steps) => steps.iter().for_each(|step| self.step(step, cursor)),
            Step::Options(steps) => self.step(&steps[cursor.word() as usize], cursor),
            Step::Optional(step) if cursor.word() != 0 => self.step(step, cursor),
            Step::Optional(_) => {}
        }
    }
}

fn put_cell(out: &mut Vec<u8>, ty: &Type, cursor: &mut Cursor<'_>, decimal: u8) {
    let start = out.len();
    match ty {
        Type::Text => put_text(out, cursor.bytes()),
        // With the prefix, no address or blob passes for a number, which would be rounded.
        Type::Blob => {
            out.extend_from_slice(b"0x");
            put_hex_bytes(out, cursor.bytes());
        }
        Type::Integer(integer) if integer.base == Base::Hex && !integer.signed => {
            out.extend_from_slice(b"0x");
            put_hex(out, cursor.word());
        }
        Type::Integer(integer) => put_wide(out, integer.value(cursor.word())),
        _ => {
            put_value(out, ty, cursor, Style::Readable);
            match out[start] {
                b'"' => {
                    let text: String = serde_json::from_slice(&out[start..]).unwrap_or_default();
                    out.truncate(start);
                    put_text(out, text.as_bytes());
                }
                b'n' => out.truncate(start),
                b'-' | b'0'..=b'9' => use_decimal(&mut out[start..], decimal),
                _ => {}
            }
        }
    }
}

fn use_decimal(number: &mut [u8], decimal: u8) {
    number.iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = decimal);
}

/// A date in UTC, which stays text and so keeps its digits; or seconds; or cycles.
fn put_time(out: &mut Vec<u8>, clock: Option<&Clock>, raw: u64, decimal: u8) {
    let moment = clock.map_or_else(|| raw.to_string(), |clock| clock.moment(raw));
    let start = out.len();
    out.extend_from_slice(moment.trim_start_matches("cycle ").trim_end_matches(" s").as_bytes());
    if !moment.ends_with('Z') {
        use_decimal(&mut out[start..], decimal);
    }
}
