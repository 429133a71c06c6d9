//! How a recipe spells types: their names, shorthands, bases and labels, in both directions.

use super::{
    literal,
    numbers::ordered,
    spec::{Data, Spec},
};
use crate::{
    diagnostics::Result,
    model::{Base, Field, Integer, Label, Meaning, Type},
};

/// For suggestions. Integers have every width from 1 to 64.
pub(super) const NAMES: [&str; 20] = [
    "bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "text", "blob",
    "dynamic", "struct", "array", "list", "variant", "optional",
];

const BASES: [(i128, Base); 4] = [(2, Base::Binary), (8, Base::Octal), (10, Base::Decimal), (16, Base::Hex)];

/// The type called `name`, if it has no members.
pub(super) fn scalar(name: &str) -> Option<Type> {
    let width = |digits: &str| digits.parse().ok().filter(|bits| (1..=64).contains(bits));
    Some(match (name, name.split_at_checked(1)?) {
        ("bool", _) => Type::Bool,
        ("text", _) => Type::Text,
        ("blob", _) => Type::Blob,
        ("dynamic", _) => Type::Dynamic,
        (_, ("f", digits @ ("16" | "32" | "64"))) => Type::Float(width(digits)?),
        (_, ("u", digits)) => Type::unsigned(width(digits)?),
        (_, ("i", digits)) => Type::signed(width(digits)?),
        _ => return None,
    })
}

/// The table that the shorthand `T[]`, `T[N]` or `T?` stands for.
pub(super) fn expand_shorthand(name: &Spec) -> Option<Spec> {
    let text = name.text().ok()?;
    let here = |data| Spec { data, place: name.place };
    let of = |kind, element: &str| Spec {
        place: name.place,
        ..Spec::of(kind).set("of", here(Data::Text(element.to_owned())))
    };
    if let Some(element) = text.strip_suffix('?') {
        return Some(of("optional", element));
    }
    match text.strip_suffix(']')?.rsplit_once('[')? {
        (element, "") => Some(of("list", element)),
        (element, length) => {
            Some(of("array", element).set("length", here(Data::Integer(length.parse().ok()?))))
        }
    }
}

/// Gives `integer` the `base`, and the `labels` or `flags`, of `table`.
pub(super) fn present(integer: &mut Integer, table: &Spec) -> Result<()> {
    if let Some(base) = table.get("base") {
        let known = BASES.iter().find(|(radix, _)| base.integer(*radix, *radix).is_ok());
        integer.base = known.ok_or_else(|| base.expected("the base 2, 8, 10 or 16"))?.1;
    }
    integer.meaning = match table.one_of(&["labels", "flags"])? {
        None => Meaning::Number,
        Some(("labels", given)) => Meaning::Enumeration(labels(given, literal::range_of(integer))?),
        Some((_, given)) => Meaning::Bits(labels(given, (0, i128::from(integer.bits) - 1))?),
    };
    Ok(())
}

fn labels(given: &Spec, (low, high): (i128, i128)) -> Result<Vec<Label>> {
    let number = |number: &Spec| number.integer(low, high);
    let label = |(index, (name, values)): (usize, (&Spec, Option<&Spec>))| {
        let ranges = match values.map(|values| (values, values.list())) {
            None => {
                let position = number(&Spec { data: Data::Integer(index as i128), place: name.place })?;
                vec![(position, position)]
            }
            Some((_, Ok(ranges))) if ranges.first().is_some_and(|first| first.list().is_ok()) => {
                ranges.iter().map(|range| ordered(range, number)).collect::<Result<_>>()?
            }
            Some((range, Ok(_))) => vec![ordered(range, number)?],
            Some((value, Err(_))) => vec![(number(value)?, number(value)?)],
        };
        Ok(Label::new(name.text()?, ranges))
    };
    let entries: Vec<_> = match given.list() {
        Ok(names) if names.iter().all(|name| name.text().is_ok()) => {
            names.iter().map(|name| (name, None)).collect()
        }
        _ => given.pairs()?.into_iter().map(|(name, values)| (name, Some(values))).collect(),
    };
    entries.into_iter().enumerate().map(label).collect()
}

/// How a recipe says `ty`.
pub(super) fn spell(ty: &Type) -> Spec {
    let around = |kind, element: &Type, suffix: &str| match spell(element) {
        Spec { data: Data::Text(name), .. } => format!("{name}{suffix}").into(),
        element => Spec::of(kind).set("of", element),
    };
    match ty {
        Type::Bool => "bool".into(),
        Type::Integer(integer) => spell_integer(integer),
        Type::Float(bits) => format!("f{bits}").into(),
        Type::Text => "text".into(),
        Type::Blob => "blob".into(),
        Type::Dynamic => "dynamic".into(),
        Type::Struct(fields) => Spec::of("struct").set("fields", Spec::from_pairs(spell_fields(fields))),
        Type::Variant(options) => {
            let options = options.iter().map(|option| (option.name.as_str(), spell(&option.ty)));
            Spec::of("variant").set("options", Spec::from_pairs(options))
        }
        Type::List(element) => around("list", element, "[]"),
        Type::Optional(element) => around("optional", element, "?"),
        Type::Array(element, length) => match around("array", element, &format!("[{length}]")) {
            table if table.is_table() => table.set("length", *length),
            shorthand => shorthand,
        },
    }
}

/// The names and types of `fields`. A list that follows its own length keeps to it.
pub(super) fn spell_fields(fields: &[Field]) -> Vec<(&str, Spec)> {
    let is_sequence = |index: usize| {
        matches!(fields.get(index), Some(Field { ty: Type::List(_), .. }))
            && index > 0
            && fields[index - 1].names_a_length()
    };
    let spelled = fields.iter().enumerate().map(|(index, field)| match spell(&field.ty) {
        length if is_sequence(index + 1) => with_key(
            length,
            "range",
            [0, if matches!(&field.ty, Type::Integer(it) if it.bits > 2) { 4 } else { 1 }].into(),
        ),
        list if is_sequence(index) => with_key(list, "length", "previous".into()),
        other => other,
    });
    fields.iter().map(|field| field.name.as_str()).zip(spelled).collect()
}

/// A spelled type with one more key.
pub(super) fn with_key(spelled: Spec, key: &str, value: Spec) -> Spec {
    (if spelled.is_table() { spelled } else { Spec::table().set("type", spelled) }).set(key, value)
}

fn spell_integer(integer: &Integer) -> Spec {
    let name = format!("{}{}", if integer.signed { 'i' } else { 'u' }, integer.bits);
    let spell_labels = |labels: &[Label]| {
        let values = |label: &Label| match label.ranges[..] {
            [(low, high)] if low == high => low.into(),
            _ => Spec::from(label.ranges.iter().map(|&(low, high)| [low, high]).collect::<Vec<_>>()),
        };
        Spec::from_pairs(labels.iter().map(|label| (label.name.as_str(), values(label))))
    };
    let table = match &integer.meaning {
        Meaning::Number if integer.base == Base::Decimal => return name.into(),
        Meaning::Number => Spec::of(&name),
        Meaning::Enumeration(labels) => Spec::of(&name).set("labels", spell_labels(labels)),
        Meaning::Bits(labels) => Spec::of(&name).set("flags", spell_labels(labels)),
    };
    match BASES.iter().find(|(_, base)| *base == integer.base && *base != Base::Decimal) {
        Some(&(radix, _)) => table.set("base", radix),
        None => table,
    }
}
