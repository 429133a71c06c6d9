//! Writes an event as the track event that it was.

use tracebridge_core::{
    Folding,
    dynamic::{DynamicCursor, Token},
    json::{self, Style},
    model::{Base, Class, Role, Type},
    values::widen,
};

use super::fields::{Value, Values};
use crate::perfetto::{
    hints::field,
    interning::{Interner, Use},
    layout::{annotation, event, nested},
    messages,
    proto::PutProto,
};

/// Appends the fields of a track event of the type `ty`.
pub(super) fn put_event(
    out: &mut Vec<u8>,
    (ty, is_legacy): (u64, bool),
    class: &Class,
    values: Values<'_>,
    interner: &mut Interner,
) {
    let is_folded = Folding::of(class) == Some(Folding::NamedPayload);
    let own = |name| values.context(name).filter(|_| is_folded).and_then(Value::bytes);
    if ty != 0 {
        out.number(event::TYPE, ty);
    }
    // A counter is named by its track.
    let name = own(Folding::NAME).unwrap_or(class.name.as_bytes());
    if !name.is_empty() && ty != event::COUNTER {
        interner.put(out, Use::EventName, name);
    }
    let category = own(Folding::CATEGORY).or(class.category.as_deref().map(str::as_bytes));
    category.filter(|text| !text.is_empty()).inspect(|text| interner.put(out, Use::Category, text));
    let last = values.all().next_back().filter(|it| ty == event::COUNTER && it.field.name == field::VALUE);
    let count = values.layout.fields.len() - usize::from(last.is_some());
    for value in values.all().take(count) {
        match value.role {
            Role::Payload if is_folded && value.field.ty == Type::Dynamic => {
                put_members(out, value, interner)
            }
            Role::Payload => out.message(event::ANNOTATIONS, |out| {
                interner.put(out, Use::Key, value.field.name.as_bytes());
                put_value(out, value, interner);
            }),
            _ => put_context(out, value),
        }
    }
    last.inspect(|value| put_number(out, *value, [event::COUNTER_VALUE, event::DOUBLE_COUNTER_VALUE]));
    put_counters(out, values);
    if is_legacy {
        out.message(event::LEGACY, |out| {
            values.put_message(out, Role::Stream, messages::LEGACY, field::UNREAD_INNER)
        });
    }
}

fn put_context(out: &mut Vec<u8>, value: Value<'_>) {
    match value.field.name.as_str() {
        field::TRACK_UUID => value.words().for_each(|uuid| out.number(event::TRACK_UUID, uuid)),
        field::FLOWS => value.words().for_each(|id| out.double(event::FLOW_IDS, id)),
        field::ENDING_FLOWS => value.words().for_each(|id| out.double(event::TERMINATING_FLOW_IDS, id)),
        field::THREAD_TIME => value.words().for_each(|time| out.number(event::THREAD_TIME_US, time)),
        field::INSTRUCTIONS => value.words().for_each(|count| out.number(event::INSTRUCTIONS, count)),
        field::UNREAD => out.extend_from_slice(value.bytes().unwrap_or_default()),
        _ => {}
    }
}

fn put_number(out: &mut Vec<u8>, value: Value<'_>, [integer, double]: [u32; 2]) {
    match (value.word(), &value.field.ty) {
        (Some(word), Type::Float(_)) => out.double(double, word),
        (Some(word), _) => out.number(integer, word),
        (None, _) => {}
    }
}

/// Appends the counters that ride on the event. Each has a hidden field with its track, in the same order.
fn put_counters(out: &mut Vec<u8>, values: Values<'_>) {
    let mut contexts_done = 0;
    for track in values.all().take_while(|value| value.role == Role::Hidden) {
        let Some(name) = track.field.name.strip_prefix(field::COUNTER_TRACK) else { continue };
        let mut later = values.all().enumerate().skip(contexts_done);
        let Some((index, value)) = later.find(|(_, it)| it.role == Role::Stream && it.field.name == name)
        else {
            continue;
        };
        let is_double = matches!(value.field.ty, Type::Float(_));
        out.number(
            if is_double { event::EXTRA_DOUBLE_TRACKS } else { event::EXTRA_TRACKS },
            track.word().unwrap_or(0),
        );
        put_number(out, value, [event::EXTRA_VALUES, event::EXTRA_DOUBLE_VALUES]);
        contexts_done = index + 1;
    }
}

/// Appends an annotation for each member of a folded event's payload.
fn put_members(out: &mut Vec<u8>, mut map: Value<'_>, interner: &mut Interner) {
    let mut cursor = DynamicCursor::new(map.cursor.bytes());
    let count = cursor.map("fields").unwrap_or(0);
    put_items(out, (event::ANNOTATIONS, count, true), &mut cursor, interner);
}

fn put_value(out: &mut Vec<u8>, Value { field, mut cursor, .. }: Value<'_>, interner: &mut Interner) {
    match &field.ty {
        Type::Bool => out.number(annotation::BOOL, cursor.word()),
        Type::Integer(integer) if integer.signed => out.number(annotation::SIGNED, cursor.word()),
        Type::Integer(integer) if integer.base == Base::Hex => out.number(annotation::POINTER, cursor.word()),
        Type::Integer(_) => out.number(annotation::UNSIGNED, cursor.word()),
        Type::Float(_) => out.double(annotation::DOUBLE, cursor.word()),
        Type::Text => interner.put(out, Use::Value, cursor.bytes()),
        Type::Dynamic => put_dynamic(out, &mut DynamicCursor::new(cursor.bytes()), interner),
        ty => out.message(annotation::JSON, |out| json::put_value(out, ty, &mut cursor, Style::Readable)),
    }
}

fn put_dynamic(out: &mut Vec<u8>, cursor: &mut DynamicCursor<'_>, interner: &mut Interner) {
    match cursor.token().unwrap_or(Token::Nil) {
        Token::Nil => {}
        Token::Bool(value) => out.number(annotation::BOOL, value.into()),
        Token::Unsigned(number) if i64::try_from(number).is_err() => out.number(annotation::UNSIGNED, number),
        Token::Unsigned(number) => out.number(annotation::SIGNED, number),
        Token::Signed(number) => out.number(annotation::SIGNED, number as u64),
        Token::Single(bits) => out.double(annotation::DOUBLE, widen(bits)),
        Token::Double(bits) => out.double(annotation::DOUBLE, bits),
        Token::Text(text) => interner.put(out, Use::Value, text),
        Token::Blob(bytes) | Token::Extension(bytes) => {
            out.text(annotation::STRING, hex::encode(bytes).as_bytes())
        }
        // Only the older form can be empty.
        Token::Map(0) => out.message(annotation::NESTED, |out| out.number(nested::TYPE, nested::MAP)),
        Token::Array(0) => out.message(annotation::NESTED, |out| out.number(nested::TYPE, nested::ARRAY)),
        Token::Map(count) => put_items(out, (annotation::MEMBERS, count, true), cursor, interner),
        Token::Array(count) => put_items(out, (annotation::ELEMENTS, count, false), cursor, interner),
    }
}

/// Appends the next `count` values, with their keys if they have any, as annotations in the field `number`.
fn put_items(
    out: &mut Vec<u8>,
    (number, count, has_keys): (u32, u32, bool),
    cursor: &mut DynamicCursor<'_>,
    interner: &mut Interner,
) {
    for _ in 0..count {
        out.message(number, |out| {
            if has_keys {
                let key = cursor.skip().and_then(tracebridge_core::dynamic::text);
                interner.put(out, Use::Key, key.unwrap_or_default());
            }
            put_dynamic(out, cursor, interner);
        });
    }
}
