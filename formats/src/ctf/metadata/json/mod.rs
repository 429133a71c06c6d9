//! The front end for CTF 2, whose metadata is a sequence of JSON fragments.
//!
//! A syntax error points at its character. Any other points at its fragment, and names the property
//! and the field.

mod fields;
mod fragments;
mod object;
#[cfg(test)]
mod tests;

use serde_json::Value;
use tracebridge_core::Result;

use self::{
    fields::{Aliases, Fields},
    fragments::Fragments,
    object::{Object, SIGNED, TEXT, UNSIGNED, UUID},
};
use super::{
    assembly::Assembly,
    document::{Document, bad_metadata},
    tree::{
        Attributes, ClockClass, ClockOrigin, Dialect, EnvValue, EventClass, FieldClass, LOG_LEVELS, Scope,
        StreamClass, TraceClass,
    },
};

const IDENTITY: &[&str] = &["namespace", "name", "uid"];
/// The namespaces of attributes in which tracers give an event's level and model.
const KNOWN_NAMESPACES: [&str; 2] = ["babeltrace.org,2020", "lttng.org,2009"];

pub(crate) fn parse<'a>(document: &'a Document<'a>) -> Result<TraceClass> {
    let mut fragments = Fragments::new(document);
    let (at, first) = fragments.next()?.ok_or_else(|| document.error(0, "the metadata has no preamble"))?;
    let assembly = Assembly::new(document, TraceClass { dialect: Dialect::V2, ..TraceClass::default() });
    let mut builder = Builder { document, assembly, aliases: Aliases::default(), at, has_trace_class: false };
    builder.preamble(&first).map_err(|error| document.place(at, error))?;
    while let Some((at, fragment)) = fragments.next()? {
        builder.at = at;
        builder.fragment(&fragment).map_err(|error| document.place(at, error))?;
    }
    Ok(builder.assembly.trace)
}

struct Builder<'a> {
    document: &'a Document<'a>,
    assembly: Assembly<'a>,
    aliases: Aliases,
    /// Where the fragment at hand starts.
    at: usize,
    has_trace_class: bool,
}

impl Builder<'_> {
    fn preamble(&mut self, fragment: &Value) -> Result<()> {
        let object = Object::new(fragment, "the first fragment")?;
        if object.need("type", TEXT)? != "preamble" {
            return Err(object.must_be("type", "preamble"));
        }
        if object.need("version", UNSIGNED)? != 2 {
            return Err(object.must_be("version", "2"));
        }
        self.warn_of_others(object, &["version", "uuid"]);
        self.assembly.trace.uuid = object.get("uuid", UUID)?;
        self.assembly.trace.preamble_attributes = object.attributes()?;
        Ok(())
    }

    fn fragment(&mut self, fragment: &Value) -> Result<()> {
        let object = Object::new(fragment, "a fragment")?;
        let titled = |title| Object { title, ..object };
        match object.need("type", TEXT)? {
            "field-class-alias" => self.alias(titled("an alias")),
            "trace-class" => self.trace(titled("the trace class")),
            "clock-class" => self.clock(titled("a clock class")),
            "data-stream-class" => self.stream(titled("a data stream class")),
            "event-record-class" => self.event(titled("an event record class")),
            _ => Err(object.must_be("type", "one that may follow CTF 2's preamble")),
        }
    }

    fn alias(&mut self, object: Object) -> Result<()> {
        self.warn_of_others(object, &["field-class"]);
        object.attributes()?;
        self.aliases.add(object.need("name", TEXT)?, object.value("field-class")?)
    }

    fn trace(&mut self, object: Object) -> Result<()> {
        if std::mem::replace(&mut self.has_trace_class, true) || !self.assembly.trace.streams.is_empty() {
            return Err(bad_metadata("there can be one trace class, before every data stream class"));
        }
        self.warn_of_others(object, &["environment", "packet-header-field-class"]);
        let packet_header = self.scope(object, "packet-header-field-class", Scope::PacketHeader)?;
        let trace = &mut self.assembly.trace;
        (trace.identity, trace.attributes) = (object.identity()?, object.attributes()?);
        trace.packet_header = packet_header;
        if let Some(environment) = object.object("environment")? {
            for (name, value) in environment.properties {
                let text = value.as_str().map(|text| EnvValue::Text(text.to_owned()));
                let value = text.or_else(|| object::integer(value).map(EnvValue::Integer));
                let value = value.ok_or_else(|| environment.must_be(name, "a string or an integer"))?;
                trace.environment.push((name.clone(), value));
            }
        }
        self.assembly.check_header(self.at)
    }

    fn clock(&mut self, object: Object) -> Result<()> {
        let known =
            ["id", "description", "frequency", "origin", "offset-from-origin", "precision", "accuracy"];
        self.warn_of_others(object, &known);
        let mut clock = ClockClass {
            id: object.need("id", TEXT)?.to_owned(),
            identity: object.identity()?,
            description: object.string("description")?,
            frequency: object.need("frequency", UNSIGNED)?,
            is_implied: false,
            origin: match object.properties.get("origin") {
                None => ClockOrigin::Unknown,
                Some(origin) if origin == "unix-epoch" => ClockOrigin::UnixEpoch,
                Some(origin) => {
                    ClockOrigin::Named(Object::new(origin, "any origin but unix-epoch")?.identity()?)
                }
            },
            precision: object.get("precision", UNSIGNED)?,
            accuracy: object.get("accuracy", UNSIGNED)?,
            attributes: object.attributes()?,
            ..ClockClass::default()
        };
        if let Some(offset) = object.object("offset-from-origin")? {
            clock.offset_seconds = offset.get("seconds", SIGNED)?.unwrap_or(0);
            clock.offset_cycles = offset.get("cycles", UNSIGNED)?.unwrap_or(0);
        }
        self.assembly.add_clock(self.at, clock).map(drop)
    }

    fn stream(&mut self, object: Object) -> Result<()> {
        const CONTEXT: &str = "packet-context-field-class";
        const HEADER: &str = "event-record-header-field-class";
        const COMMON: &str = "event-record-common-context-field-class";
        const CLOCK: &str = "default-clock-class-id";
        self.warn_of_others(object, &["id", CLOCK, CONTEXT, HEADER, COMMON]);
        let clock =
            |id| self.assembly.clock(id).ok_or_else(|| object.must_be(CLOCK, "an earlier clock's id"));
        let stream = StreamClass {
            id: object.get("id", UNSIGNED)?.unwrap_or(0),
            identity: object.identity()?,
            clock: object.get(CLOCK, TEXT)?.map(clock).transpose()?,
            packet_context: self.scope(object, CONTEXT, Scope::PacketContext)?,
            event_header: self.scope(object, HEADER, Scope::EventHeader)?,
            common_context: self.scope(object, COMMON, Scope::CommonContext)?,
            events: Vec::new(),
            attributes: object.attributes()?,
        };
        self.assembly.add_stream(self.at, stream).map(drop)
    }

    fn event(&mut self, object: Object) -> Result<()> {
        const CONTEXT: &str = "specific-context-field-class";
        const PAYLOAD: &str = "payload-field-class";
        const STREAM: &str = "data-stream-class-id";
        self.warn_of_others(object, &["id", STREAM, CONTEXT, PAYLOAD]);
        let stream_id = object.get(STREAM, UNSIGNED)?.unwrap_or(0);
        let absent = || bad_metadata(format!("no data stream class {stream_id} is declared before this"));
        let stream = self.assembly.stream(stream_id).ok_or_else(absent)?;
        let attributes = object.attributes()?;
        let event = EventClass {
            id: object.get("id", UNSIGNED)?.unwrap_or(0),
            identity: object.identity()?,
            log_level: known_attribute(&attributes, "log-level", log_level),
            emf_uri: known_attribute(&attributes, "emf-uri", |uri| uri.as_str().map(str::to_owned)),
            callsites: Vec::new(),
            specific_context: self.scope(object, CONTEXT, Scope::SpecificContext)?,
            payload: self.scope(object, PAYLOAD, Scope::Payload)?,
            attributes,
        };
        self.assembly.add_event(self.at, stream, event)
    }

    fn scope(&self, object: Object, property: &str, scope: Scope) -> Result<Option<FieldClass>> {
        let read = |value| Fields::read(self.document, &self.aliases, self.at, scope, value);
        object.properties.get(property).map(read).transpose()
    }

    fn warn_of_others(&self, object: Object, known: &[&str]) {
        object.warn_of_others(&[IDENTITY, known], self.document, self.at);
    }
}

fn known_attribute<T>(attributes: &Attributes, name: &str, read: fn(&Value) -> Option<T>) -> Option<T> {
    KNOWN_NAMESPACES.iter().find_map(|&namespace| read(attributes.map()?.get(namespace)?.get(name)?))
}

fn log_level(level: &Value) -> Option<i64> {
    level.as_i64().or_else(|| LOG_LEVELS.iter().position(|name| level == name).map(|index| index as i64))
}
