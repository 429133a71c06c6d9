//! Tests events against conditions.
//!
//! A path can lead to many values, through a list or an enumeration's labels. A comparison holds
//! if it holds for any of them, and so never for a field that is absent.

use std::cmp::Ordering;

use super::{
    ANYWHERE, Builtin, Condition, Expression, Operand, Operator, mistakes,
    paths::{
        DEEPEST, Inside, Scalar, Test, can_have, locate, locate_argument, rests, visit, visit_dynamic,
        visit_fields,
    },
};
use crate::{
    data::{Event, values::Cursor},
    diagnostics::Error,
    model::{Class, Field, Schema},
};

/// What a condition is tested on.
#[derive(Clone, Copy)]
struct Subject<'a> {
    event: Event<'a>,
    schema: &'a Schema,
    /// Within `any`, the value at which paths start.
    element: Option<Scalar<'a>>,
}

pub(in crate::stages) struct Tester {
    expression: Expression,
    /// The paths that no class has had so far.
    unknown: Vec<String>,
}

impl Tester {
    pub(in crate::stages) fn new(conditions: &[Condition]) -> Self {
        let expression =
            Expression::All(conditions.iter().map(|condition| condition.expression.clone()).collect());
        let mut unknown = Vec::new();
        collect_paths(&expression, "", &mut unknown);
        Self { expression, unknown }
    }

    #[inline]
    pub(in crate::stages) fn passes(&self, event: Event<'_>, schema: &Schema) -> bool {
        matches!(&self.expression, Expression::All(none) if none.is_empty())
            || holds(&self.expression, Subject { event, schema, element: None })
    }

    /// Takes note of the fields of `class`.
    pub(in crate::stages) fn see(&mut self, class: &Class) {
        let has = |path: &str| {
            let below = |field: &Field| rests(path, &field.name).any(|rest| can_have(&field.ty, rest));
            locate(class, path).is_some() || class.fields().any(|(_, field)| below(field))
        };
        self.unknown.retain(|path| !has(path));
    }

    /// Whether it tests how long an event lasts.
    pub(in crate::stages) fn tests_duration(&self) -> bool {
        tests_duration(&self.expression)
    }

    /// Whether `path` stands where a text would: alone, after `==` or `!=`.
    pub(in crate::stages) fn may_lack_quotes(&self, path: &str) -> bool {
        is_compared_to(&self.expression, path)
    }

    /// A warning for each comparison that no event of `schema` can pass.
    pub(in crate::stages) fn mistakes(&self, schema: &Schema) -> Vec<Error> {
        let mut warnings = Vec::new();
        mistakes::find(&self.expression, schema, &mut warnings);
        warnings
    }

    /// The paths that no class has, which are likely mistyped.
    pub(in crate::stages) fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        self.unknown.iter().map(String::as_str)
    }
}

fn tests_duration(expression: &Expression) -> bool {
    let is_duration = |operand: &Operand| matches!(operand, Operand::Builtin(Builtin::Duration));
    match expression {
        Expression::Any(parts) | Expression::All(parts) => parts.iter().any(tests_duration),
        Expression::Not(inner) | Expression::OneElement(_, inner) => tests_duration(inner),
        Expression::Truthy(operand) | Expression::Glob(operand, ..) => is_duration(operand),
        Expression::Compare(left, _, right) => is_duration(left) || is_duration(right),
    }
}

fn is_compared_to(expression: &Expression, path: &str) -> bool {
    match expression {
        Expression::Any(parts) | Expression::All(parts) => parts.iter().any(|it| is_compared_to(it, path)),
        Expression::Not(inner) => is_compared_to(inner, path),
        Expression::Compare(_, Operator::Equal | Operator::NotEqual, Operand::Field(own)) => own == path,
        _ => false,
    }
}

/// Adds the paths of `expression`, each after `outer`.
fn collect_paths(expression: &Expression, outer: &str, paths: &mut Vec<String>) {
    let operands = match expression {
        Expression::Any(parts) | Expression::All(parts) => {
            return parts.iter().for_each(|it| collect_paths(it, outer, paths));
        }
        Expression::Not(inner) => return collect_paths(inner, outer, paths),
        Expression::OneElement(list, test) => {
            paths.push(format!("{outer}{list}"));
            return collect_paths(test, &format!("{outer}{list}."), paths);
        }
        Expression::Truthy(operand) | Expression::Glob(operand, ..) => vec![operand],
        Expression::Compare(left, _, right) => vec![left, right],
    };
    for operand in operands {
        let operand = if let Operand::Masked(value, _) = operand { value } else { operand };
        if let Operand::Field(path) = operand {
            paths.push(format!("{outer}{path}"));
        }
    }
}

fn holds(expression: &Expression, subject: Subject<'_>) -> bool {
    let any_value = |operand, test: Test<'_>| any_value(operand, subject, test);
    match expression {
        Expression::Any(parts) => parts.iter().any(|part| holds(part, subject)),
        Expression::All(parts) => parts.iter().all(|part| holds(part, subject)),
        Expression::Not(inner) => !holds(inner, subject),
        Expression::OneElement(list, test) => {
            any_at(list, subject, &mut |element| holds(test, Subject { element: Some(element), ..subject }))
        }
        Expression::Truthy(operand) => any_value(operand, &mut |value| match value {
            Scalar::Integer(number, _) => number != 0,
            Scalar::Float(number) => number != 0.0,
            Scalar::Text(text) => !text.is_empty(),
            Scalar::Other { is_empty, .. } => !is_empty,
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

fn any_value(operand: &Operand, subject: Subject<'_>, test: Test<'_>) -> bool {
    let Subject { event, schema, element } = subject;
    let (head, integer) = (event.head, |number| Scalar::Integer(number, &[]));
    let nanos = |raw: Option<u64>| raw.map(|raw| schema.timebase(head.stream).nanos(raw));
    let value = match operand {
        Operand::Integer(number) => Some(integer(*number)),
        Operand::Float(number) => Some(Scalar::Float(*number)),
        Operand::Text(text) => Some(Scalar::Text(text.as_bytes())),
        Operand::Builtin(Builtin::Name) => Some(Scalar::Text(schema[head.class].name.as_bytes())),
        Operand::Builtin(Builtin::Category) => {
            schema[head.class].category.as_ref().map(|it| Scalar::Text(it.as_bytes()))
        }
        Operand::Builtin(Builtin::Stream) => Some(Scalar::Text(schema[head.stream].name.as_bytes())),
        Operand::Builtin(Builtin::Time) => head.time.map(|raw| integer(raw.into())),
        Operand::Builtin(Builtin::Nanos) => nanos(head.time).map(integer),
        Operand::Builtin(Builtin::Duration) => {
            nanos(head.time).zip(nanos(head.end)).map(|(time, end)| integer(end - time))
        }
        Operand::Builtin(Builtin::Element) => element,
        Operand::Masked(value, mask) => {
            return any_value(
                value,
                subject,
                &mut |value| matches!(value, Scalar::Integer(number, _) if test(Scalar::Integer(number & mask, &[]))),
            );
        }
        Operand::Field(path) => return any_at(path, subject, test),
    };
    value.is_some_and(test)
}

/// Whether a value that `path` leads to passes.
fn any_at(path: &str, subject: Subject<'_>, test: Test<'_>) -> bool {
    let (class, mut values) = (&subject.schema[subject.event.head.class], subject.event.cursor());
    match subject.element {
        Some(Scalar::Other { inside: Inside::Typed(ty, bytes), .. }) => {
            visit(ty, Cursor::new(bytes), path, test)
        }
        Some(Scalar::Other { inside: Inside::Dynamic(bytes), .. }) => {
            visit_dynamic(bytes, DEEPEST, path, test)
        }
        Some(_) => false,
        None if path.starts_with(ANYWHERE) && locate_argument(class, path).is_none() => {
            visit_fields(class.fields().map(|it| it.1), values, path, test)
        }
        None => {
            let Some((index, ty, rest)) = locate(class, path) else { return false };
            class.fields().take(index).for_each(|(_, field)| _ = values.skip(&field.ty));
            visit(ty, values, rest, test)
        }
    }
}
