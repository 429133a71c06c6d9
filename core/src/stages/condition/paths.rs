//! Follows a path into an event's values, and offers each value that it leads to.

use super::ANYWHERE;
use crate::{
    data::{
        dynamic::{DynamicCursor, Token},
        values::Cursor,
    },
    json,
    model::{Class, Field, Label, Meaning, Role, Semantics, Type},
};

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    /// With the labels that it may have.
    Integer(i128, &'a [Label]),
    Float(f64),
    Text(&'a [u8]),
    /// A struct, or a list without elements.
    Other {
        is_empty: bool,
        /// Its type and bytes, by which a path can go on into it.
        inside: Inside<'a>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Inside<'a> {
    Typed(&'a Type, &'a [u8]),
    Dynamic(&'a [u8]),
}

/// Parts of a dynamic value below this many levels are not searched, so that the stack holds.
pub(super) const DEEPEST: u32 = 500;

pub(super) type Test<'t> = &'t mut dyn FnMut(Scalar<'_>) -> bool;

/// Each way in which `path` can go on inside a member called `name`.
pub(super) fn rests<'p>(path: &'p str, name: &str) -> impl Iterator<Item = &'p str> + use<'p> {
    let ending = path.strip_prefix(ANYWHERE);
    [after(path, name), ending.and_then(|ending| after(ending, name)), ending.map(|_| path)]
        .into_iter()
        .flatten()
}

/// What is left of `path` after the name `name`, which may itself hold dots.
fn after<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(name)?;
    if rest.is_empty() || rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') }
}

/// The field of `class` that `path` leads into: its index and type, and the rest of the path.
pub(super) fn locate<'a>(class: &'a Class, path: &'a str) -> Option<(usize, &'a Type, &'a str)> {
    let find = |path: &'a str, in_payload: bool| {
        let fields = class.fields().enumerate();
        fields.filter(|(_, (role, _))| (*role == Role::Payload) == in_payload).find_map(
            |(index, (_, field))| {
                let rest = after(path, &field.name).filter(|rest| can_have(&field.ty, rest))?;
                Some((index, &field.ty, rest))
            },
        )
    };
    (find(path, true).or_else(|| find(path, false)))
        .or_else(|| find(path.strip_prefix("fields.")?, true))
        .or_else(|| find(path.strip_prefix("context.")?, false))
        .or_else(|| locate_argument(class, path))
        .or_else(|| locate_in_exit(class, path.strip_prefix("fields.").unwrap_or(path)))
}

/// The same for a field of a span's exit, which thus goes by the name that it had before it was joined.
fn locate_in_exit<'a>(class: &'a Class, path: &'a str) -> Option<(usize, &'a Type, &'a str)> {
    class.semantics.as_ref().filter(|semantics| semantics.joins.len() == 2)?;
    let (index, (_, exit)) = class.fields().enumerate().last()?;
    (exit.name == Semantics::EXIT && can_have(&exit.ty, path)).then_some((index, &exit.ty, path))
}

/// The same for the argument that the template of `class` calls `path`.
pub(super) fn locate_argument<'a>(class: &'a Class, path: &'a str) -> Option<(usize, &'a Type, &'a str)> {
    class.template.as_ref()?;
    let path = path.strip_prefix(ANYWHERE).or(path.strip_prefix("fields.")).unwrap_or(path);
    let payload = class.fields().enumerate().filter(|(_, (role, _))| *role == Role::Payload);
    payload.zip(class.argument_names()).find_map(|((index, (_, field)), name)| {
        Some((index, &field.ty, after(path, name?).filter(|rest| can_have(&field.ty, rest))?))
    })
}

/// The index that `path` starts with, if any, and the rest.
fn split_index(path: &str) -> (Option<u64>, &str) {
    let split = path.strip_prefix('[').and_then(|inner| inner.split_once(']'));
    split.map_or((None, path), |(index, rest)| (index.parse().ok(), rest.strip_prefix('.').unwrap_or(rest)))
}

pub(super) fn can_have(ty: &Type, path: &str) -> bool {
    let has = |field: &Field| rests(path, &field.name).any(|rest| can_have(&field.ty, rest));
    match ty {
        Type::Struct(fields) => path.is_empty() || fields.iter().any(has),
        Type::Variant(options) => options.iter().any(|option| has(option) || can_have(&option.ty, path)),
        Type::Array(element, _) | Type::List(element) => can_have(element, split_index(path).1),
        Type::Optional(inner) => can_have(inner, path),
        _ => path.is_empty() || *ty == Type::Dynamic,
    }
}

pub(super) fn visit_fields<'a>(
    mut fields: impl Iterator<Item = &'a Field>,
    mut values: Cursor<'_>,
    path: &str,
    test: Test<'_>,
) -> bool {
    fields.any(|field| {
        let value = values.skip(&field.ty);
        rests(path, &field.name).any(|rest| visit(&field.ty, Cursor::new(value), rest, test))
    })
}

pub(super) fn visit(ty: &Type, mut values: Cursor<'_>, path: &str, test: Test<'_>) -> bool {
    match ty {
        Type::Struct(fields) if path.is_empty() => {
            test(Scalar::Other { is_empty: fields.is_empty(), inside: Inside::Typed(ty, values.rest()) })
        }
        Type::Struct(fields) => visit_fields(fields.iter(), values, path, test),
        Type::Array(element, _) | Type::List(element) => {
            let count = if let Type::Array(_, count) = ty { *count } else { values.word() };
            let (wanted, rest) = split_index(path);
            (0..count).any(|index| {
                let value = Cursor::new(values.skip(element));
                wanted.is_none_or(|wanted| wanted == index) && visit(element, value, rest, test)
            })
        }
        Type::Variant(options) => {
            let option = &options[values.word() as usize];
            // A path need not name the option.
            let mut rests = rests(path, &option.name).peekable();
            let unnamed = rests.peek().is_none().then_some(path);
            let value = values.rest();
            rests.chain(unnamed).any(|rest| visit(&option.ty, Cursor::new(value), rest, test))
        }
        Type::Optional(inner) => values.word() == 1 && visit(inner, values, path, test),
        Type::Dynamic => visit_dynamic(values.bytes(), DEEPEST, path, test),
        _ if !path.is_empty() => false,
        Type::Bool => test(Scalar::Integer(values.word().into(), &[])),
        Type::Integer(integer) => {
            let labels = if let Meaning::Enumeration(labels) = &integer.meaning { &labels[..] } else { &[] };
            test(Scalar::Integer(integer.value(values.word()), labels))
        }
        Type::Float(_) => test(Scalar::Float(f64::from_bits(values.word()))),
        Type::Text | Type::Blob => test(Scalar::Text(values.bytes())),
    }
}

/// Visits a dynamic value as its JSON listing shows it: blobs are hex, and repeated keys numbered.
pub(super) fn visit_dynamic(bytes: &[u8], depth: u32, path: &str, test: Test<'_>) -> bool {
    let (mut cursor, inside) = (DynamicCursor::new(bytes), Inside::Dynamic(bytes));
    let (Some(token), Some(depth)) = (cursor.token(), depth.checked_sub(1)) else { return false };
    match token {
        Token::Map(count) if path.is_empty() => test(Scalar::Other { is_empty: count == 0, inside }),
        Token::Map(count) => {
            let members: Vec<_> =
                (0..count).map_while(|_| Some((json::key_name(cursor.skip()?), cursor.skip()?))).collect();
            let mut renamed = Vec::new();
            if json::has_repeats(&members, |(name, _)| name.as_bytes()) {
                renamed = json::unique_keys(members.iter().map(|(name, _)| &**name));
            }
            members.iter().enumerate().any(|(index, (name, value))| {
                rests(path, renamed.get(index).unwrap_or(name))
                    .any(|rest| visit_dynamic(value, depth, rest, test))
            })
        }
        Token::Array(count) => {
            let (wanted, rest) = split_index(path);
            (0..count).map_while(|_| cursor.skip()).zip(0..).any(|(item, index)| {
                wanted.is_none_or(|wanted| wanted == index) && visit_dynamic(item, depth, rest, test)
            })
        }
        _ if !path.is_empty() => false,
        Token::Nil => false,
        Token::Bool(truth) => test(Scalar::Integer(truth.into(), &[])),
        Token::Unsigned(number) => test(Scalar::Integer(number.into(), &[])),
        Token::Signed(number) => test(Scalar::Integer(number.into(), &[])),
        Token::Single(bits) => visit_listed_float(as_listed(f32::from_bits(bits)), test),
        Token::Double(bits) => visit_listed_float(f64::from_bits(bits), test),
        Token::Text(text) => test(Scalar::Text(text)),
        Token::Blob(bytes) => test(Scalar::Text(hex::encode(bytes).as_bytes())),
        Token::Extension(_) => test(Scalar::Other { is_empty: false, inside }),
    }
}

/// The double with the digits that listings show for `single`, so that `x == 0.1` finds it.
fn as_listed(single: f32) -> f64 {
    ryu::Buffer::new().format(single).parse().unwrap_or(single.into())
}

/// JSON has no number that is not finite, so listings show those as text.
fn visit_listed_float(number: f64, test: Test<'_>) -> bool {
    match number {
        f64::INFINITY => test(Scalar::Text(b"Infinity")),
        f64::NEG_INFINITY => test(Scalar::Text(b"-Infinity")),
        _ if number.is_nan() => test(Scalar::Text(b"NaN")),
        _ => test(Scalar::Float(number)),
    }
}
