//! The plan that reads and writes the events of one description and one list of attributes.
//!
//! Such events differ only in their values. So a shape has, for each value, the fixed bytes before it.

use tracebridge_core::{
    Result,
    short::{self, ASCII, Fragment, ShortText},
    values::{Cursor, PutValues, WORD},
};

use super::{
    layout::{self, Body, Kind, cannot_hold, put_count, put_string},
    own_tool::{BadJson, HARMLESS},
};

#[derive(Debug)]
pub struct Shape {
    description: Fragment,
    /// Each attribute's name and tag as they are stored, and its type.
    attributes: Vec<(Fragment, Kind)>,
}

impl Shape {
    pub fn new(description: &str, attributes: &[(&str, Kind)]) -> Result<Self> {
        let stored = |text: &str, tag: Option<u8>| -> Result<_> {
            let mut bytes = Vec::new();
            put_string(&mut bytes, text.as_bytes())?;
            bytes.extend(tag);
            Ok(Fragment::new(bytes))
        };
        let attribute = |&(name, kind): &(&str, Kind)| Ok((stored(name, Some(kind.tag()))?, kind));
        Ok(Self {
            description: stored(description, None)?,
            attributes: attributes.iter().map(attribute).collect::<Result<_>>()?,
        })
    }

    /// Appends the values of an event's body. Gives up midway unless it is sound and of this shape.
    #[inline(always)]
    pub fn decode(&self, body: &[u8], values: &mut Vec<u8>) -> Option<()> {
        let mut body = Body(self.description.strip_from(body)?);
        for (label, kind) in &self.attributes {
            body.0 = label.strip_from(body.0)?;
            decode_value(*kind, &mut body, values)?;
        }
        body.0.is_empty().then_some(())
    }

    /// Appends the body of the event whose payload is at `values`.
    #[inline(always)]
    pub fn encode(&self, mut values: Cursor<'_>, out: &mut Vec<u8>, bad_json: &BadJson) -> Result<()> {
        self.description.put(out);
        for (label, kind) in &self.attributes {
            if kind.is_number() {
                let word = values.word();
                if *kind == Kind::FLOAT {
                    std::hint::cold_path();
                    bad_json.see_float(f64::from_bits(word));
                }
                label.put_before(out, |room| {
                    *room = word.to_be_bytes();
                    WORD
                });
            } else if *kind == Kind::TEXT
                && let Some(text) = values.short_text(HARMLESS)
            {
                label.put_before::<{ 2 + ShortText::LONGEST }>(out, |room| {
                    room[..2].copy_from_slice(&(text.length() as u16).to_be_bytes());
                    2 + text.copy_to(&mut room[2..])
                });
            } else {
                values = encode_other(label, *kind, values, out, bad_json)?;
            }
        }
        Ok(())
    }
}

/// Appends an attribute that is an array or any text, and returns the values after it.
#[inline(never)]
fn encode_other<'a>(
    label: &Fragment,
    kind: Kind,
    mut values: Cursor<'a>,
    out: &mut Vec<u8>,
    bad_json: &BadJson,
) -> Result<Cursor<'a>> {
    if kind == Kind::TEXT {
        bad_json.see_text(values.clone().bytes());
    }
    label.put(out);
    encode_value(kind, &mut values, out).map(|()| values)
}

/// Appends the values of an event's body, whatever its names are.
pub fn decode_nameless(body: &[u8], values: &mut Vec<u8>) -> Result<()> {
    layout::walk_event(body, |attribute| _ = decode_value(attribute.kind, &mut Body(attribute.value), values))
        .map(drop)
}

/// Appends the values of an event's body as the self-describing class lays them out.
pub fn decode_self_describing(body: &[u8], values: &mut Vec<u8>) -> Result<()> {
    values.put_bytes(Body(body).string().unwrap_or_default());
    let (count_at, mut count) = (values.reserve_word(), 0);
    layout::walk_event(body, |attribute| {
        values.put_bytes(attribute.name.as_bytes());
        values.put_word(attribute.kind.index() as u64);
        decode_value(attribute.kind, &mut Body(attribute.value), values);
        count += 1;
    })?;
    values.patch_word(count_at, count);
    Ok(())
}

/// The reverse of [`decode_self_describing`].
pub fn encode_self_describing(mut values: Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
    put_string(out, values.bytes())?;
    for _ in 0..values.word() {
        put_string(out, values.bytes())?;
        let kind = Kind::ALL.get(values.word() as usize).ok_or_else(|| cannot_hold("an unknown type"))?;
        out.push(kind.tag());
        encode_value(*kind, &mut values, out)?;
    }
    Ok(())
}

#[inline(always)]
fn decode_value(kind: Kind, body: &mut Body<'_>, values: &mut Vec<u8>) -> Option<()> {
    if !kind.is_array() {
        return decode_scalar(kind, body, values);
    }
    let count = body.count()?;
    values.put_word(count as u64);
    (0..count).try_for_each(|_| decode_scalar(kind.element(), body, values))
}

#[inline(always)]
fn decode_scalar(kind: Kind, body: &mut Body<'_>, values: &mut Vec<u8>) -> Option<()> {
    match kind {
        Kind::TEXT => {
            let length = body.count()?;
            let short_text = ShortText::at(body.0, length).filter(|text| text.is_within(ASCII));
            let text = body.take(length)?;
            match short_text {
                Some(text) => text.put_value(values),
                None => values.put_bytes(short::is_utf8(text).then_some(text)?),
            }
        }
        _ => values.put_word(body.number()?),
    }
    Some(())
}

#[inline(always)]
fn encode_value(kind: Kind, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
    if !kind.is_array() {
        return encode_scalar(kind, values, out);
    }
    let count = values.word();
    put_count(out, count, "elements in an array")?;
    (0..count).try_for_each(|_| encode_scalar(kind.element(), values, out))
}

#[inline(always)]
fn encode_scalar(kind: Kind, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
    match kind {
        Kind::TEXT => put_string(out, values.bytes())?,
        _ => out.extend_from_slice(&values.word().to_be_bytes()),
    }
    Ok(())
}
