//! Turns the values that a recipe spells out into the bytes of a batch, checking their types.

use rmp::encode::{self, ByteBuf};

use super::spec::{Data, Spec};
use crate::{
    data::values::{self, PutValues},
    diagnostics::Result,
    model::{Field, Hints, Integer, Meaning, Type},
};

/// The quiet NaN. The bits of `f64::NAN` are not promised.
pub(super) const NAN: u64 = 0x7ff8 << 48;

/// The lowest and highest value of an integer.
pub(super) fn range_of(integer: &Integer) -> (i128, i128) {
    let span = 1i128 << integer.bits;
    if integer.signed { (-span / 2, span / 2 - 1) } else { (0, span - 1) }
}

/// The word for the float of `bits` that is nearest to `number`.
#[inline]
pub(super) fn float_word(number: f64, bits: u8) -> u64 {
    match bits {
        _ if number.is_nan() => NAN | number.to_bits() & 1 << 63,
        16 => nearest_half(number).to_bits(),
        32 => values::widen((number as f32).to_bits()),
        _ => number.to_bits(),
    }
}

fn nearest_half(number: f64) -> f64 {
    if number.abs() >= 65520.0 {
        return f64::INFINITY.copysign(number);
    }
    // A half has ten bits of fraction, and no exponent below -14.
    let exponent = (number.abs().to_bits() >> 52).max(1023 - 14);
    let quantum = f64::from_bits((exponent - 10) << 52);
    (number / quantum).round_ties_even() * quantum
}

/// `value` as a value of `ty`.
pub(super) fn bytes(value: &Spec, ty: &Type) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    put(value, ty, &mut out).map(|()| out)
}

fn put(value: &Spec, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
    match ty {
        Type::Bool => out.put_word(value.flag()?.into()),
        Type::Integer(integer) => out.put_word(number(value, integer)? as u64),
        Type::Float(bits) => out.put_word(float_word(value.float()?, *bits)),
        Type::Text | Type::Blob => out.put_bytes(&byte_string(value)?),
        Type::Dynamic => {
            let mut packed = ByteBuf::new();
            pack(value, &mut packed)?;
            out.put_bytes(packed.as_slice());
        }
        Type::Struct(fields) => {
            for (field, given) in fields.iter().zip(assign(value, fields)?) {
                let missing = || value.error(format!("the member `{}` is missing", field.name));
                put(given.ok_or_else(missing)?, &field.ty, out)?;
            }
        }
        Type::Array(element, count) => {
            if value.list()?.len() as u64 != *count {
                return Err(value.expected(&format!("an array of {count}")));
            }
            value.list()?.iter().try_for_each(|item| put(item, element, out))?;
        }
        Type::List(element) => {
            out.put_word(value.list()?.len() as u64);
            value.list()?.iter().try_for_each(|item| put(item, element, out))?;
        }
        Type::Optional(element) => {
            out.put_word((!is_none(value)).into());
            if !is_none(value) {
                put(value, element, out)?;
            }
        }
        Type::Variant(options) => {
            let given = assign(value, options)?;
            let mut chosen = given.iter().enumerate().filter_map(|(index, given)| Some((index, (*given)?)));
            let (Some((index, given)), None) = (chosen.next(), chosen.next()) else {
                return Err(value.error("a variant's value is a table of one option and its value"));
            };
            out.put_word(index as u64);
            put(given, &options[index].ty, out)?;
        }
    }
    Ok(())
}

/// What `table` gives for each of `fields`. A repeated name means the next field of that name.
pub(super) fn assign<'a, 'f>(
    table: &'a Spec,
    fields: impl IntoIterator<Item = &'f Field>,
) -> Result<Vec<Option<&'a Spec>>> {
    let names: Vec<_> = fields.into_iter().map(|field| field.name.as_str()).collect();
    let mut given = vec![None; names.len()];
    for (name, value) in table.pairs()? {
        match (0..names.len()).find(|&index| given[index].is_none() && name.is(names[index])) {
            Some(index) => given[index] = Some(value),
            None if names.iter().any(|known| name.is(known)) => {
                return Err(name.error(format!("the field {name} has a value already")));
            }
            None => return Err(name.unknown("field", names)),
        }
    }
    Ok(given)
}

/// TOML has no null, so this stands for it: `{ none = true }`.
fn is_none(value: &Spec) -> bool {
    only_key(value, "none").is_some_and(|none| matches!(none.data, Data::Bool(true)))
}

fn only_key<'a>(table: &'a Spec, key: &str) -> Option<&'a Spec> {
    table.get(key).filter(|_| matches!(&table.data, Data::Table(pairs) if pairs.len() == 1))
}

fn number(value: &Spec, integer: &Integer) -> Result<i128> {
    if let (Data::Text(name), Meaning::Enumeration(labels)) = (&value.data, &integer.meaning) {
        let range = labels.iter().find(|label| label.name == *name).and_then(|label| label.ranges.first());
        let unknown = || value.unknown("label", labels.iter().map(|label| label.name.as_str()));
        return range.map(|&(low, _)| low).ok_or_else(unknown);
    }
    let (low, high) = range_of(integer);
    value.integer(low, high)
}

/// A string, or `{ hex = "00ff" }`.
pub(super) fn byte_string(value: &Spec) -> Result<Vec<u8>> {
    match (&value.data, only_key(value, "hex")) {
        (Data::Text(text), _) => Ok(text.clone().into_bytes()),
        (_, Some(digits)) => {
            hex::decode(digits.text()?.replace(' ', "")).map_err(|_| digits.expected("pairs of hex digits"))
        }
        _ => Err(value.expected("a string or { hex = \"...\" }")),
    }
}

/// Appends `value` as MessagePack. Writing to memory cannot fail.
fn pack(value: &Spec, out: &mut ByteBuf) -> Result<()> {
    match &value.data {
        Data::Bool(flag) => _ = encode::write_bool(out, *flag),
        Data::Integer(..0) => _ = encode::write_sint(out, value.signed()?),
        Data::Integer(_) => _ = encode::write_uint(out, value.unsigned()?),
        Data::Float(number) => _ = encode::write_f64(out, f64::from_bits(float_word(*number, 64))),
        Data::Text(text) => _ = encode::write_str(out, text),
        Data::List(items) => {
            _ = encode::write_array_len(out, items.len() as u32);
            items.iter().try_for_each(|item| pack(item, out))?;
        }
        Data::Table(_) if is_none(value) => _ = encode::write_nil(out),
        Data::Table(_) if only_key(value, "hex").is_some() => {
            _ = encode::write_bin(out, &byte_string(value)?)
        }
        Data::Table(pairs) => {
            _ = encode::write_map_len(out, pairs.len() as u32);
            pairs.iter().try_for_each(|(key, item)| pack(key, out).and_then(|()| pack(item, out)))?;
        }
    }
    Ok(())
}

/// The `hints` of `table`.
pub(super) fn hints(table: &Spec) -> Result<Hints> {
    let Some(hints) = table.get("hints") else { return Ok(Hints::default()) };
    serde_json::from_value(json(hints)?).map_err(|_| hints.expected("a table of hints by format"))
}

fn json(value: &Spec) -> Result<serde_json::Value> {
    Ok(match &value.data {
        Data::Bool(flag) => (*flag).into(),
        Data::Integer(..0) => value.signed()?.into(),
        Data::Integer(_) => value.unsigned()?.into(),
        Data::Float(_) => value.finite()?.into(),
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => items.iter().map(json).collect::<Result<_>>()?,
        Data::Table(_) if is_none(value) => serde_json::Value::Null,
        Data::Table(pairs) => {
            let pairs = pairs.iter().map(|(key, item)| Ok((key.string()?, json(item)?)));
            serde_json::Value::Object(pairs.collect::<Result<_>>()?)
        }
    })
}
