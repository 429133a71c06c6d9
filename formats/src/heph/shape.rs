//! The plan that reads and writes the events of one description and one list of attributes.
//!
//! Such events differ only in their values. So a shape is a few runs of constant bytes, with holes
//! for the numbers, and each run ends where a text or an array makes the length vary.

use tracebridge_core::{
    Result,
    values::{Cursor, PutValues},
};

use super::layout::{self, Body, Kind, cannot_hold, put_count, put_string};

#[derive(Debug)]
pub struct Shape(Vec<Run>);

#[derive(Debug, Default)]
struct Run {
    template: Vec<u8>,
    /// Where the 8 bytes of each number start in the template.
    holes: Vec<usize>,
    then: Option<Kind>,
}

impl Shape {
    pub fn new(description: &str, attributes: &[(&str, Kind)]) -> Result<Self> {
        let (mut runs, mut run) = (Vec::new(), Run::default());
        put_string(&mut run.template, description.as_bytes())?;
        for &(name, kind) in attributes {
            put_string(&mut run.template, name.as_bytes())?;
            run.template.push(kind.tag());
            if kind.is_number() {
                run.holes.push(run.template.len());
                run.template.put_word(0);
            } else {
                runs.push(Run { then: Some(kind), ..std::mem::take(&mut run) });
            }
        }
        if !run.template.is_empty() {
            runs.push(run);
        }
        Ok(Self(runs))
    }

    /// Appends the values of an event's body. Gives up midway unless it is sound and of this shape.
    #[inline]
    pub fn decode(&self, body: &[u8], values: &mut Vec<u8>) -> Option<()> {
        let mut body = Body(body);
        for run in &self.0 {
            let (stored, mut from) = (body.take(run.template.len())?, 0);
            for &hole in &run.holes {
                (stored[from..hole] == run.template[from..hole]).then_some(())?;
                values.put_word(Body(&stored[hole..]).number()?);
                from = hole + 8;
            }
            (from == stored.len() || stored[from..] == run.template[from..]).then_some(())?;
            if let Some(kind) = run.then {
                decode_value(kind, &mut body, values)?;
            }
        }
        body.0.is_empty().then_some(())
    }

    /// Appends the body of the event whose payload is at `values`.
    #[inline]
    pub fn encode(&self, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        for run in &self.0 {
            let start = out.len();
            out.extend_from_slice(&run.template);
            let stored = &mut out[start..];
            for &hole in &run.holes {
                stored[hole..hole + 8].copy_from_slice(&values.word().to_be_bytes());
            }
            if let Some(kind) = run.then {
                encode_value(kind, values, out)?;
            }
        }
        Ok(())
    }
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
pub fn encode_self_describing(values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
    put_string(out, values.bytes())?;
    for _ in 0..values.word() {
        put_string(out, values.bytes())?;
        let kind = Kind::ALL.get(values.word() as usize).ok_or_else(|| cannot_hold("an unknown type"))?;
        out.push(kind.tag());
        encode_value(*kind, values, out)?;
    }
    Ok(())
}

#[inline]
fn decode_value(kind: Kind, body: &mut Body<'_>, values: &mut Vec<u8>) -> Option<()> {
    let count =
        if kind.is_array() { body.count().inspect(|&count| values.put_word(count as u64))? } else { 1 };
    for _ in 0..count {
        match kind.element() {
            Kind::TEXT => values.put_bytes(body.string().filter(|text| layout::is_utf8(text))?),
            _ => values.put_word(body.number()?),
        }
    }
    Some(())
}

#[inline]
fn encode_value(kind: Kind, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
    let mut count = 1;
    if kind.is_array() {
        count = values.word();
        put_count(out, count, "elements in an array")?;
    }
    for _ in 0..count {
        match kind.element() {
            Kind::TEXT => put_string(out, values.bytes())?,
            _ => out.extend_from_slice(&values.word().to_be_bytes()),
        }
    }
    Ok(())
}
