//! Finds the comparisons that no event of a trace can pass, to explain why none did.

use super::{Builtin, Expression, Operand, Operator, paths::locate};
use crate::{
    diagnostics::{Error, codes},
    model::{Integer, Meaning, Schema, Type},
    stages::names::{no_match, plain_classes},
};

/// Adds a warning for each such comparison in `expression`.
pub(super) fn find(expression: &Expression, schema: &Schema, warnings: &mut Vec<Error>) {
    match expression {
        Expression::Any(parts) | Expression::All(parts) => {
            parts.iter().for_each(|part| find(part, schema, warnings));
        }
        Expression::Glob(Operand::Builtin(builtin), glob, true) => {
            warnings.extend(unknown_name(*builtin, glob.glob().glob(), |name| glob.is_match(name), schema));
        }
        Expression::Compare(Operand::Text(text), Operator::Equal, other)
        | Expression::Compare(other, Operator::Equal, Operand::Text(text)) => warnings.extend(match other {
            Operand::Builtin(builtin) => unknown_name(*builtin, text, |name| name == text, schema),
            Operand::Field(path) => quoted_number(path, text, schema),
            _ => None,
        }),
        _ => {}
    }
}

/// The warning if `builtin` stands for a name, and none that the trace has `passes`.
fn unknown_name(
    builtin: Builtin,
    wanted: &str,
    passes: impl Fn(&str) -> bool,
    schema: &Schema,
) -> Option<Error> {
    let classes = plain_classes(schema);
    let (what, names): (_, Vec<&str>) = match builtin {
        Builtin::Name => ("event name", classes.map(|class| &*class.name).collect()),
        Builtin::Category => ("category", classes.filter_map(|class| class.category.as_deref()).collect()),
        Builtin::Stream => ("stream", schema.streams().iter().map(|stream| &*stream.name).collect()),
        _ => return None,
    };
    (!names.iter().any(|name| passes(name))).then(|| no_match(what, wanted, names.into_iter()))
}

/// The warning if the field at `path`, which is compared with `text`, is a number in every class.
fn quoted_number(path: &str, text: &str, schema: &Schema) -> Option<Error> {
    let is_number =
        |ty: &Type| matches!(ty, Type::Float(_) | Type::Integer(Integer { meaning: Meaning::Number, .. }));
    let mut types = plain_classes(schema).filter_map(|class| Some(locate(class, path)?.1)).peekable();
    (types.peek().is_some() && types.all(is_number)).then(|| {
        let cause = format!("`{path}` is a number, and never equals the text \"{text}\"");
        Error::invalid(codes::NO_MATCH, cause).remedy("write a number without quotes")
    })
}
