//! Prints an event as one object, from texts that are made once for each stream and class.

use std::sync::Arc;

use tracebridge_core::{
    Batch, ByClass, Entry, Event, Head,
    digits::{NearNumbers, put_unsigned, put_wide},
    json::{Style, put_string, put_value, unique_keys},
    model::{ClassId, Field, Schema, StreamId, Timebase, Type},
    short::Fragment,
    values::Cursor,
};

use super::layout::{GROUPS, groups};
use crate::shared::listing::Printer;

/// In the exact style, a line also has the ids of its stream and class, and its hidden fields.
#[derive(Clone)]
pub(super) struct EventPrinter {
    style: Style,
    streams: ByClass<(Timebase, Fragment)>,
    classes: ByClass<Plan>,
    times: NearNumbers,
    nanos: NearNumbers,
}

impl EventPrinter {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            streams: ByClass::default(),
            classes: ByClass::default(),
            times: NearNumbers::default(),
            nanos: NearNumbers::default(),
        }
    }

    #[inline]
    pub fn put(&mut self, out: &mut Vec<u8>, event: Event<'_>, schema: &Schema) {
        let (Head { class, stream, time, end, .. }, style) = (event.head, self.style);
        let (timebase, stream) = self
            .streams
            .get(stream.index(), || (schema.timebase(stream), stream_text(schema, stream, style)));
        if let Some(time) = time {
            out.extend_from_slice(b"{\"time\":");
            self.times.put(out, time);
            out.extend_from_slice(b",\"ns\":");
            let nanos = timebase.nanos(time);
            match u64::try_from(nanos) {
                Ok(nanos) => self.nanos.put(out, nanos),
                Err(_) => put_wide(out, nanos),
            }
        } else {
            out.extend_from_slice(b"{\"time\":null,\"ns\":null");
        }
        if let Some(end) = end {
            out.extend_from_slice(b",\"end\":");
            put_unsigned(out, end);
        }
        stream.put(out);
        self.classes.get(class.index(), || Plan::of(schema, class, style)).put(out, event.cursor(), style);
    }
}

impl Printer for EventPrinter {
    type Carry = ();

    #[inline]
    fn print(&mut self, out: &mut Vec<u8>, entry: Entry<'_>, schema: &Arc<Schema>, (): &mut ()) {
        if let Entry::Event(event) = entry {
            self.put(out, event, schema);
        }
    }

    fn pass_over(&self, _: &Batch, (): &mut ()) {}
}

fn stream_text(schema: &Schema, stream: StreamId, style: Style) -> Fragment {
    let mut text = named(["stream", "stream_id"], &schema[stream].name, stream.0, style);
    if let Some(label) = schema.label_of(schema[stream].trace).filter(|_| style == Style::Readable) {
        text.extend_from_slice(b",\"trace\":");
        put_string(&mut text, label.as_bytes());
    }
    Fragment::new(text)
}

/// The members that give a name and, in the exact style, an id.
fn named([name_key, id_key]: [&str; 2], name: &str, id: u32, style: Style) -> Vec<u8> {
    let mut text = format!(",\"{name_key}\":").into_bytes();
    put_string(&mut text, name.as_bytes());
    if style == Style::Exact {
        text.extend(format!(",\"{id_key}\":{id}").bytes());
    }
    text
}

/// The values of a class, each with the text before it. Structs are spread out.
#[derive(Clone, Default)]
struct Plan {
    steps: Vec<(Fragment, Step)>,
    end: Fragment,
}

#[derive(Clone)]
enum Step {
    Value(Type),
    Skip(Vec<Field>),
    /// A dynamic value without a name, which stands for a whole group of fields.
    Group,
}

impl Plan {
    fn of(schema: &Schema, class: ClassId, style: Style) -> Self {
        let (mut plan, mut text) =
            (Self::default(), named(["name", "class_id"], &schema[class].name, class.0, style));
        for (key, fields) in GROUPS.into_iter().zip(groups(&schema[class])) {
            if key == "hidden" && (fields.is_empty() || style == Style::Readable) {
                if !fields.is_empty() {
                    plan.step(&mut text, Step::Skip(fields));
                }
                continue;
            }
            text.extend(format!(",\"{key}\":").bytes());
            if style == Style::Readable && fields == [Field::new("", Type::Dynamic)] {
                plan.step(&mut text, Step::Group);
            } else {
                plan.object(&mut text, &fields);
            }
        }
        Self { end: Fragment::new([&text[..], b"}\n"].concat()), ..plan }
    }

    fn step(&mut self, text: &mut Vec<u8>, step: Step) {
        self.steps.push((Fragment::new(std::mem::take(text)), step));
    }

    fn object(&mut self, text: &mut Vec<u8>, fields: &[Field]) {
        let keys = unique_keys(fields.iter().map(|field| field.name.as_str()));
        text.push(b'{');
        for (index, (key, field)) in keys.iter().zip(fields).enumerate() {
            text.extend((index > 0).then_some(b','));
            put_string(text, key.as_bytes());
            text.push(b':');
            match &field.ty {
                Type::Struct(members) => self.object(text, members),
                ty => self.step(text, Step::Value(ty.clone())),
            }
        }
        text.push(b'}');
    }

    #[inline]
    fn put(&self, out: &mut Vec<u8>, mut cursor: Cursor<'_>, style: Style) {
        for (before, step) in &self.steps {
            before.put(out);
            match step {
                Step::Value(ty) => put_value(out, ty, &mut cursor, style),
                Step::Skip(fields) => _ = cursor.skip_fields(fields),
                Step::Group => put_group(out, &mut cursor),
            }
        }
        self.end.put(out);
    }
}

fn put_group(out: &mut Vec<u8>, cursor: &mut Cursor<'_>) {
    let start = out.len();
    put_value(out, &Type::Dynamic, cursor, Style::Readable);
    if out[start] != b'{' {
        out.splice(start..start, *b"{\"\":");
        out.push(b'}');
    }
}
