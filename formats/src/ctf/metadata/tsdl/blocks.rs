//! What the attributes of each TSDL block mean.

use rustc_hash::FxHashMap;
use tracebridge_core::Result;

use super::{expand::Roots, syntax::Block};
use crate::ctf::metadata::{
    attribute::Value,
    document::Document,
    tree::{ByteOrder, Callsite, ClockClass, ClockOrigin, EnvValue, EventClass, Scope, TraceClass},
    validate::first_repeat,
};

impl<'a> Block<'a> {
    /// Refuses a block that says one thing twice.
    pub(super) fn check_repeats(&self, document: &Document) -> Result<()> {
        let attribute = first_repeat(self.attributes.iter().map(|attribute| attribute.name));
        match attribute.or_else(|| first_repeat(self.scopes.iter().map(|scope| scope.name))) {
            Some(name) if self.keyword != "env" => {
                Err(document.error(self.at, format_args!("this block sets `{name}` twice")))
            }
            _ => Ok(()),
        }
    }

    /// `outer` with the scopes that this block declares.
    pub(super) fn roots(&self, document: &Document, outer: &Roots<'a>) -> Result<Roots<'a>> {
        let mut roots = *outer;
        for assignment in &self.scopes {
            let is_named =
                |scope: &Scope| scope.tsdl_name().split_once('.') == Some((self.keyword, assignment.name));
            match Scope::ALL.into_iter().find(is_named) {
                Some(scope) => roots[scope as usize] = Some(*assignment),
                None if matches!(assignment.name, "name" | "id" | "stream_id") => {
                    return Err(document.error(assignment.at, "this attribute takes a value, not a type"));
                }
                None => document.unknown_attribute(assignment.at, self.keyword, assignment.name),
            }
        }
        Ok(roots)
    }

    /// A trace with what this `trace` block says, and its byte order.
    pub(super) fn trace(&self, document: &Document) -> Result<(TraceClass, ByteOrder)> {
        let mut trace = TraceClass::default();
        for attribute in &self.attributes {
            match attribute.name {
                "major" if attribute.unsigned()? > 1 => return Err(attribute.must_be("1 in TSDL")),
                "major" | "minor" => _ = attribute.unsigned()?,
                "uuid" => trace.uuid = Some(attribute.uuid()?),
                "byte_order" => trace.byte_order = attribute.byte_order()?,
                _ => attribute.ignore("trace"),
            }
        }
        let missing = || document.error(self.at, "a trace needs `byte_order = le` or `be`");
        trace.byte_order.ok_or_else(missing).map(|byte_order| (trace, byte_order))
    }

    pub(super) fn clock(&self, document: &Document) -> Result<ClockClass> {
        let name = self.attributes.iter().find(|attribute| attribute.name == "name");
        let name = name.ok_or_else(|| document.error(self.at, "a clock needs a `name`"))?;
        let (mut clock, mut cycles) = (ClockClass::named(name.text()?), 0);
        for attribute in &self.attributes {
            match (attribute.name, &attribute.value) {
                ("name", _) => {}
                ("uuid", _) => {
                    clock.identity.uid = attribute.uuid().and(attribute.text())?.to_lowercase().into()
                }
                ("description", _) => clock.description = Some(attribute.text()?.to_owned()),
                ("freq", _) => clock.frequency = attribute.positive()?,
                ("precision", _) => clock.precision = Some(attribute.unsigned()?),
                ("offset_s", _) => clock.offset_seconds = attribute.signed()?,
                ("offset", Value::Integer(value)) => cycles = *value,
                ("offset", _) => return Err(attribute.must_be("an integer")),
                ("absolute", _) if attribute.boolean()? => clock.origin = ClockOrigin::UnixEpoch,
                ("absolute", _) => {}
                _ => attribute.ignore("clock"),
            }
        }
        let borrowed = cycles.div_euclid(clock.frequency.into()).min(0);
        clock.offset_cycles = (cycles - borrowed * i128::from(clock.frequency)) as u64;
        clock.offset_seconds = (i128::from(clock.offset_seconds) + borrowed)
            .try_into()
            .map_err(|_| document.error(self.at, "this clock's offset doesn't fit in 64 bits of seconds"))?;
        Ok(clock)
    }

    pub(super) fn stream_id(&self) -> Result<u64> {
        let mut id = 0;
        for attribute in &self.attributes {
            match attribute.name {
                "id" => id = attribute.unsigned()?,
                _ => attribute.ignore("stream"),
            }
        }
        Ok(id)
    }

    /// An event class without its fields, and the id of its stream class if it names one.
    pub(super) fn event(&self) -> Result<(EventClass, Option<u64>)> {
        let (mut event, mut stream_id) = (EventClass::default(), None);
        for attribute in &self.attributes {
            match attribute.name {
                "name" => event.identity.name = Some(attribute.text()?.to_owned()),
                "id" => event.id = attribute.unsigned()?,
                "stream_id" => stream_id = Some(attribute.unsigned()?),
                "loglevel" => event.log_level = Some(attribute.signed()?),
                "model.emf.uri" => event.emf_uri = Some(attribute.text()?.to_owned()),
                _ => attribute.ignore("event"),
            }
        }
        Ok((event, stream_id))
    }

    /// A call site, and the name of its event.
    pub(super) fn callsite(&self) -> Result<(&str, Callsite)> {
        let (mut name, mut site) = ("", Callsite::default());
        for attribute in &self.attributes {
            match attribute.name {
                "name" => name = attribute.text()?,
                "func" => site.function = Some(attribute.text()?.to_owned()),
                "file" => site.file = Some(attribute.text()?.to_owned()),
                "line" => site.line = Some(attribute.unsigned()?),
                "ip" => site.address = Some(attribute.unsigned()?),
                _ => attribute.ignore("callsite"),
            }
        }
        Ok((name, site))
    }
}

/// The entries of the `env` blocks. A repeated name keeps its first place and its last value.
pub(super) fn environment<'b, 'a: 'b>(
    blocks: impl Iterator<Item = &'b Block<'a>>,
) -> Vec<(String, EnvValue)> {
    let (mut entries, mut places) = (Vec::new(), FxHashMap::default());
    for attribute in blocks.flat_map(|block| &block.attributes) {
        let value = match &attribute.value {
            Value::Integer(value) => EnvValue::Integer(*value),
            Value::Word(text) => EnvValue::Text((*text).to_owned()),
            Value::Quoted(text) => EnvValue::Text(text.clone()),
        };
        match *places.entry(attribute.name).or_insert(entries.len()) {
            place if place == entries.len() => entries.push((attribute.name.to_owned(), value)),
            place => entries[place].1 = value,
        }
    }
    entries
}
