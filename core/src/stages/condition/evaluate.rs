//! Tests events against conditions.
//!
//! A path can lead to many values, through a list or an enumeration's labels. A comparison holds
//! if it holds for any of them, and so never for a field that is absent.

use std::cmp::Ordering;

use super::{Builtin, Condition, Expression, Operand, Operator};
use crate::{
    data::{
        Event,
        dynamic::{DynamicCursor, Token},
        values::Cursor,
    },
    json,
    model::{Class, Field, Label, Meaning, Role, Schema, Type},
};

#[derive(Clone, Copy)]
enum Scalar<'a> {
    /// With the labels that it may have.
    Integer(i128, &'a [Label]),
    Float(f64),
    Text(&'a [u8]),
    /// A struct, or a list without elements.
    Other {
        is_empty: bool,
    },
}

/// Parts of a dynamic value below this many levels are not searched, so that the stack holds.
const DEEPEST: u32 = 500;

type Test<'t> = &'t mut dyn FnMut(Scalar<'_>) -> bool;

pub(in crate::stages) struct Tester {
    expression: Expression,
    /// The paths that no class has had so far.
    unknown: Vec<String>,
}

impl Tester {
    pub(in crate::stages) fn new(conditions: &[Condition]) -> Self {
        let expression =
            Expression::All(conditions.iter().map(|condition| condition.expression.clone()).collect());
        let mut paths = Vec::new();
        collect_paths(&expression, &mut paths);
        let unknown = paths.into_iter().map(str::to_owned).collect();
        Self { expression, unknown }
    }

    #[inline]
    pub(in crate::stages) fn passes(&self, event: Event<'_>, schema: &Schema) -> bool {
        matches!(&self.expression, Expression::All(none) if none.is_empty())
            || holds(&self.expression, event, schema)
    }

    /// Takes note of the fields of `class`.
    pub(in crate::stages) fn see(&mut self, class: &Class) {
        self.unknown.retain(|path| locate(class, path).is_none());
    }

    /// The paths that no class has, which are likely mistyped.
    pub(in crate::stages) fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        self.unknown.iter().map(String::as_str)
    }
}

fn collect_paths<'a>(expression: &'a Expression, paths: &mut Vec<&'a str>) {
    let operands = match expression {
        Expression::Any(parts) | Expression::All(parts) => {
            return parts.iter().for_each(|it| collect_paths(it, paths));
        }
        Expression::Not(inner) => return collect_paths(inner, paths),
        Expression::Truthy(operand) | Expression::Glob(operand, ..) => vec![operand],
        Expression::Compare(left, _, right) => vec![left, right],
    };
    paths.extend(
        operands
            .into_iter()
            .filter_map(|it| if let Operand::Field(path) = it { Some(path.as_str()) } else { None }),
    );
}

fn holds(expression: &Expression, event: Event<'_>, schema: &Schema) -> bool {
    let any_value = |operand, test: Test<'_>| any_value(operand, event, schema, test);
    match expression {
        Expression::Any(parts) => parts.iter().any(|part| holds(part, event, schema)),
        Expression::All(parts) => parts.iter().all(|part| holds(part, event, schema)),
        Expression::Not(inner) => !holds(inner, event, schema),
        Expression::Truthy(operand) => any_value(operand, &mut |value| match value {
            Scalar::Integer(number, _) => number != 0,
            Scalar::Float(number) => number != 0.0,
            Scalar::Text(text) => !text.is_empty(),
            Scalar::Other { is_empty } => !is_empty,
        }),
        Expression::Glob(operand, glob, wanted) => any_value(operand, &mut |value| match value {
            Scalar::Text(text) => glob.is_match(&*String::from_utf8_lossy(text)) == *wanted,
            Scalar::Integer(number, labels) if !labels.is_empty() => {
                labels.iter().any(|label| label.covers(number) && glob.is_match(&label.name)) == *wanted
            }
            _ => false,
        }),
        Expression::Compare(left, operator, right) => {
            any_value(left, &mut |left| any_value(right, &mut |right| compare(left, *operator, right)))
        }
    }
}

fn compare(left: Scalar<'_>, operator: Operator, right: Scalar<'_>) -> bool {
    let order = match (left, right) {
        (Scalar::Integer(left, _), Scalar::Integer(right, _)) => Some(left.cmp(&right)),
        (Scalar::Integer(left, _), Scalar::Float(right)) => (left as f64).partial_cmp(&right),
        (Scalar::Float(left), Scalar::Integer(right, _)) => left.partial_cmp(&(right as f64)),
        (Scalar::Float(left), Scalar::Float(right)) => left.partial_cmp(&right),
        (Scalar::Text(left), Scalar::Text(right)) => Some(left.cmp(right)),
        (Scalar::Integer(number, labels), Scalar::Text(name))
        | (Scalar::Text(name), Scalar::Integer(number, labels)) => labels
            .iter()
            .any(|label| label.name.as_bytes() == name && label.covers(number))
            .then_some(Ordering::Equal),
        _ => None,
    };
    match operator {
        Operator::Equal => order.is_some_and(Ordering::is_eq),
        Operator::NotEqual => order.is_none_or(Ordering::is_ne),
        Operator::Less => order.is_some_and(Ordering::is_lt),
        Operator::AtMost => order.is_some_and(Ordering::is_le),
        Operator::Greater => order.is_some_and(Ordering::is_gt),
        Operator::AtLeast => order.is_some_and(Ordering::is_ge),
    }
}

fn any_value(operand: &Operand, event: Event<'_>, schema: &Schema, test: Test<'_>) -> bool {
    let (head, integer) = (event.head, |number| Scalar::Integer(number, &[]));
    let nanos = |raw: Option<u64>| raw.map(|raw| schema.timebase(head.stream).nanos(raw));
    let value = match operand {
        Operand::Integer(number) => Some(integer(*number)),
        Operand::Float(number) => Some(Scalar::Float(*number)),
        Operand::Text(text) => Some(Scalar::Text(text.as_bytes())),
        Operand::Builtin(Builtin::Name) => Some(Scalar::Text(schema[head.class].name.as_bytes())),
        Operand::Builtin(Builtin::Stream) => Some(Scalar::Text(schema[head.stream].name.as_bytes())),
        Operand::Builtin(Builtin::Time) => head.time.map(|raw| integer(raw.into())),
        Operand::Builtin(Builtin::Nanos) => nanos(head.time).map(integer),
        Operand::Builtin(Builtin::Duration) => {
            nanos(head.time).zip(nanos(head.end)).map(|(time, end)| integer(end - time))
        }
        Operand::Field(path) => {
            let Some((index, ty, rest)) = locate(&schema[head.class], path) else { return false };
            let mut values = event.cursor();
            schema[head.class].fields().take(index).for_each(|(_, field)| _ = values.skip(&field.ty));
            return visit(ty, values, rest, test);
        }
    };
    value.is_some_and(test)
}

/// What is left of `path` after the name `name`, which may itself hold dots.
fn after<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(name)?;
    if rest.is_empty() || rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') }
}

/// The field of `class` that `path` leads into: its index and type, and the rest of the path.
fn locate<'a>(class: &'a Class, path: &'a str) -> Option<(usize, &'a Type, &'a str)> {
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
}

/// The index that `path` starts with, if any, and the rest.
fn split_index(path: &str) -> (Option<u64>, &str) {
    let split = path.strip_prefix('[').and_then(|inner| inner.split_once(']'));
    split.map_or((None, path), |(index, rest)| (index.parse().ok(), rest.strip_prefix('.').unwrap_or(rest)))
}

fn can_have(ty: &Type, path: &str) -> bool {
    let has = |field: &Field| after(path, &field.name).is_some_and(|rest| can_have(&field.ty, rest));
    match ty {
        Type::Struct(fields) => path.is_empty() || fields.iter().any(has),
        Type::Variant(options) => options.iter().any(|option| has(option) || can_have(&option.ty, path)),
        Type::Array(element, _) | Type::List(element) => can_have(element, split_index(path).1),
        Type::Optional(inner) => can_have(inner, path),
        _ => path.is_empty() || *ty == Type::Dynamic,
    }
}

fn visit(ty: &Type, mut values: Cursor<'_>, path: &str, test: Test<'_>) -> bool {
    match ty {
        Type::Struct(fields) if path.is_empty() => test(Scalar::Other { is_empty: fields.is_empty() }),
        Type::Struct(fields) => fields.iter().any(|field| {
            let value = Cursor::new(values.skip(&field.ty));
            after(path, &field.name).is_some_and(|rest| visit(&field.ty, value, rest, test))
        }),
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
            visit(&option.ty, values, after(path, &option.name).unwrap_or(path), test)
        }
        Type::Optional(inner) => values.word() == 1 && visit(inner, values, path, test),
        Type::Dynamic => visit_dynamic(DynamicCursor::new(values.bytes()), DEEPEST, path, test),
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
fn visit_dynamic(mut cursor: DynamicCursor<'_>, depth: u32, path: &str, test: Test<'_>) -> bool {
    let (Some(token), Some(depth)) = (cursor.token(), depth.checked_sub(1)) else { return false };
    match token {
        Token::Map(count) if path.is_empty() => test(Scalar::Other { is_empty: count == 0 }),
        Token::Map(count) => {
            let members: Vec<_> =
                (0..count).map_while(|_| Some((json::key_name(cursor.skip()?), cursor.skip()?))).collect();
            let mut renamed = Vec::new();
            if json::has_repeats(&members, |(name, _)| name.as_bytes()) {
                renamed = json::unique_keys(members.iter().map(|(name, _)| &**name));
            }
            members.iter().enumerate().any(|(index, (name, value))| {
                after(path, renamed.get(index).unwrap_or(name))
                    .is_some_and(|rest| visit_dynamic(DynamicCursor::new(value), depth, rest, test))
            })
        }
        Token::Array(count) => {
            let (wanted, rest) = split_index(path);
            (0..count).map_while(|_| cursor.skip()).zip(0..).any(|(item, index)| {
                wanted.is_none_or(|wanted| wanted == index)
                    && visit_dynamic(DynamicCursor::new(item), depth, rest, test)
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
        Token::Extension(_) => test(Scalar::Other { is_empty: false }),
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
