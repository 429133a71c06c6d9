//! Spells a timeline as one JSON object, with a trace event on each line.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    LabelIndex,
    digits::{put_hex, put_padded, put_signed, put_unsigned, put_wide},
    json::{Style, put_dynamic, put_string, put_value},
    model::{Base, Link, Meaning, Type},
    values::Cursor,
};

use crate::shared::timeline::{
    Canvas, Content, Flow, Look, Number, Opening, Shape, Track, TrackKind, link_letter, put_labelled, spliced,
};

/// With more flows open, each starts anew.
const MOST_FLOWS: usize = 1 << 18;

/// The text so far.
#[derive(Default)]
pub(super) struct Events {
    out: Vec<u8>,
    has_event: bool,
    /// By class, then by field.
    arguments: Vec<Option<Vec<Argument>>>,
    scratch: Vec<u8>,
    /// Our number for each open flow. A trace may use an id again, but a viewer would join the two.
    open_flows: FxHashMap<u64, u64>,
    flows: u64,
}

/// What is worked out once for a field.
#[derive(Clone)]
struct Argument {
    /// Quoted and with its colon; empty for a field that is not shown.
    key: Vec<u8>,
    labels: Option<Box<LabelIndex>>,
}

impl Events {
    /// Starts an event, up to where its further members go.
    fn open(&mut self, phase: u8, track: Track) {
        self.put(if self.has_event { ",\n{\"ph\":\"" } else { "\n{\"ph\":\"" });
        self.has_event = true;
        self.out.push(phase);
        self.put("\",\"pid\":");
        put_unsigned(&mut self.out, track.pid.into());
        self.put(",\"tid\":");
        put_unsigned(&mut self.out, track.tid.into());
    }

    #[inline(always)]
    fn put(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    fn put_text(&mut self, before: &str, text: &str) {
        self.put(before);
        put_string(&mut self.out, text.as_bytes());
    }

    /// The format counts microseconds; three decimals make them exact.
    fn put_time(&mut self, before: &str, nanos: u64) {
        self.put(before);
        put_unsigned(&mut self.out, nanos / 1000);
        self.out.push(b'.');
        put_padded(&mut self.out, nanos % 1000, 3);
    }

    /// Adds a step to a flow, at the slice that has just been drawn.
    fn put_flow(&mut self, track: Track, time: u64, Flow { id, ends }: Flow) {
        if self.open_flows.len() == MOST_FLOWS {
            self.open_flows.clear();
        }
        let (phase, id) = match (self.open_flows.entry(id), ends) {
            (Entry::Vacant(_), true) => return,
            (Entry::Occupied(open), true) => (b'f', open.remove()),
            (Entry::Occupied(open), false) => (b't', *open.get()),
            (Entry::Vacant(place), false) => {
                self.flows += 1;
                (b's', *place.insert(self.flows))
            }
        };
        self.open(phase, track);
        self.put_time(",\"ts\":", time);
        self.put(",\"name\":\"flow\",\"cat\":\"flow\",\"bp\":\"e\",\"id\":\"0x");
        put_hex(&mut self.out, id);
        self.put("\"}");
    }

    /// Closes an object, each of whose members has a comma after it.
    fn close_members(&mut self) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(b'}');
    }

    fn put_fields(&mut self, look: &Look, values: &[u8]) {
        if self.arguments.len() <= look.class.index() {
            self.arguments.resize(look.class.index() + 1, None);
        }
        let arguments = self.arguments[look.class.index()].get_or_insert_with(|| arguments_of(look));
        let mut cursor = Cursor::new(values);
        for (argument, (key, ty)) in arguments.iter().zip(&look.fields) {
            let Some(key) = key else {
                cursor.skip(ty);
                continue;
            };
            if let Some(members) = (*ty == Type::Dynamic).then(|| spliced(key, { cursor }.bytes())).flatten()
            {
                for (name, value) in members {
                    put_string(&mut self.out, name);
                    self.out.push(b':');
                    put_dynamic(&mut self.out, value, Style::Readable);
                    self.out.push(b',');
                }
                cursor.skip(ty);
                continue;
            }
            self.out.extend_from_slice(&argument.key);
            self.scratch.clear();
            let mut ahead = cursor;
            if let Some(labels) = &argument.labels
                && put_labelled(&mut self.scratch, labels, ahead.word())
            {
                cursor = ahead;
                put_string(&mut self.out, &self.scratch);
            } else {
                put_unlabelled(&mut self.out, ty, &mut cursor);
            }
            self.out.push(b',');
        }
    }
}

fn arguments_of(look: &Look) -> Vec<Argument> {
    let argument = |(name, ty): &(Option<String>, Type)| {
        let mut key = Vec::new();
        if let Some(name) = name {
            put_string(&mut key, name.as_bytes());
            key.push(b':');
        }
        let labels = match ty {
            Type::Integer(integer) if integer.meaning != Meaning::Number => {
                Some(Box::new(LabelIndex::new(integer)))
            }
            _ => None,
        };
        Argument { key, labels }
    };
    look.fields.iter().map(argument).collect()
}

/// Appends a field's JSON form, but for addresses, which people read better as text.
fn put_unlabelled(out: &mut Vec<u8>, ty: &Type, cursor: &mut Cursor<'_>) {
    match ty {
        Type::Integer(integer) if integer.base == Base::Hex && !integer.signed => {
            out.extend_from_slice(b"\"0x");
            put_hex(out, cursor.word());
            out.push(b'"');
        }
        _ => put_value(out, ty, cursor, Style::Readable),
    }
}

impl Canvas for Events {
    const RELATIVE: bool = true;
    const SCHEDULES: bool = false;

    fn start(&mut self, opening: &Opening) {
        self.put("{\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"");
        put_wide(&mut self.out, opening.origin);
        self.put("\"},\"traceEvents\":[");
    }

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) {
        let purpose = match kind {
            TrackKind::Process => "process_name",
            TrackKind::Thread | TrackKind::Lane(_) => "thread_name",
            TrackKind::Counter(_) => return,
        };
        self.open(b'M', track);
        self.put_text(",\"name\":", purpose);
        self.put_text(",\"args\":{\"name\":", name);
        self.put("}}");
    }

    fn draw(&mut self, track: Track, time: u64, shape: Shape, content: &Content<'_>) {
        let phase = match shape {
            Shape::Instant => b'i',
            Shape::Until(_) => b'X',
        };
        self.open(phase, track);
        self.put_time(",\"ts\":", time);
        if let Shape::Until(end) = shape {
            self.put_time(",\"dur\":", end - time);
        }
        let look = content.event.map(|(look, _)| look);
        let name = look.map(|look| &*look.name);
        self.put_text(",\"name\":", content.name.or(name).unwrap_or_default());
        if let Some(category) = look.and_then(|look| look.category.as_deref()) {
            self.put_text(",\"cat\":", category);
        }
        self.put(if shape == Shape::Instant { ",\"s\":\"t\",\"args\":{" } else { ",\"args\":{" });
        if let Some((look, values)) = content.event {
            self.put_fields(look, values);
        }
        for (key, text) in content.all_notes() {
            self.put_text("", key);
            self.put_text(":", text);
            self.put(",");
        }
        self.close_members();
        self.put("}");
        content.flows.iter().for_each(|&flow| self.put_flow(track, time, flow));
    }

    fn link(&mut self, track: Track, time: u64, link: Link, id: u64, content: &Content<'_>) {
        self.open(link_letter(link), track);
        self.put_time(",\"ts\":", time);
        let look = content.event.map(|(look, _)| look);
        self.put_text(",\"name\":", content.name.or(look.map(|look| &*look.name)).unwrap_or_default());
        self.put_text(",\"cat\":", look.and_then(|look| look.category.as_deref()).unwrap_or("flow"));
        self.put(if link == Link::End { ",\"bp\":\"e\",\"id\":\"0x" } else { ",\"id\":\"0x" });
        put_hex(&mut self.out, id);
        self.put("\"}");
    }

    fn count(&mut self, track: Track, name: &str, time: u64, value: Number) {
        self.open(b'C', track);
        self.put_time(",\"ts\":", time);
        self.put_text(",\"name\":", name);
        // Counters belong to the process, so only this keeps apart those of threads with one name.
        self.put(",\"id\":");
        put_unsigned(&mut self.out, track.tid.into());
        self.put(",\"args\":{\"value\":");
        match value {
            Number::Integer(value) => put_signed(&mut self.out, value),
            Number::Float(value) => {
                let word = value.to_le_bytes();
                put_value(&mut self.out, &Type::Float(64), &mut Cursor::new(&word), Style::Readable);
            }
        }
        self.put("}}");
    }

    fn finish(&mut self) {
        self.put("\n]}\n");
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }
}
