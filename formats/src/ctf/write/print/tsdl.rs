//! Prints a type tree as the TSDL of CTF 1.8: the blocks. [`super::tsdl_fields`] prints the types.

use tracebridge_core::UniqueNames;

use super::tsdl_fields::{Gathered, declare_scope};
use crate::ctf::{
    metadata::tree::{
        ByteOrder, ClockClass, ClockOrigin, EnvValue, EventClass, Role, Scope, StreamClass, TraceClass,
    },
    model::uuid_text,
    write::{
        names::identifier,
        uuid,
        walk::{Scopes, has_role},
    },
};

/// The metadata text of `trace`, unless it has a type that TSDL lacks.
pub(super) fn print(trace: &TraceClass) -> Option<(String, Gathered)> {
    let mut namer = UniqueNames::default();
    let clock_names = trace
        .clocks
        .iter()
        .map(|clock| namer.claim(identifier(clock.identity.name.as_ref().unwrap_or(&clock.id))));
    let mut printer = Printer {
        trace,
        clock_names: clock_names.collect(),
        text: "/* CTF 1.8 */\n".into(),
        gathered: Gathered::default(),
    };
    printer.trace()?;
    printer.environment();
    for (index, clock) in trace.clocks.iter().enumerate() {
        printer.clock(clock, index);
    }
    let before_streams = printer.text.len();
    for stream in &trace.streams {
        printer.stream(stream)?;
    }
    for stream in &trace.streams {
        stream.events.iter().try_for_each(|event| printer.event(stream, event))?;
    }
    printer.text.insert_str(before_streams, &printer.gathered.declarations);
    Some((printer.text, printer.gathered))
}

struct Printer<'a> {
    trace: &'a TraceClass,
    clock_names: Vec<String>,
    text: String,
    gathered: Gathered,
}

impl Printer<'_> {
    fn trace(&mut self) -> Option<()> {
        let mut block = Block::new("trace");
        block.set("major", Some(1)).set("minor", Some(8));
        block.quote("uuid", self.trace.uuid.map(uuid_text).as_deref());
        block.set("byte_order", Some(order_name(self.trace.byte_order.unwrap_or_default())));
        self.scope(&mut block, "packet.header", Scope::PacketHeader, None, None)?;
        block.end(&mut self.text);
        Some(())
    }

    fn environment(&mut self) {
        if self.trace.environment.is_empty() {
            return;
        }
        let (mut block, mut namer) = (Block::new("env"), UniqueNames::default());
        for (name, value) in &self.trace.environment {
            let name = namer.claim(identifier(name));
            match value {
                EnvValue::Integer(number) => block.set(&name, Some(number)),
                EnvValue::Text(text) => block.quote(&name, Some(text)),
            };
        }
        block.end(&mut self.text);
    }

    fn clock(&mut self, clock: &ClockClass, index: usize) {
        let uuid = clock.identity.uid.as_deref().map(|uid| uuid_text(uuid::standing_for(uid)));
        let mut block = Block::new("clock");
        block.quote("name", Some(&self.clock_names[index])).quote("uuid", uuid.as_deref());
        block.quote("description", clock.description.as_deref());
        block.set("freq", Some(clock.frequency)).set("precision", clock.precision);
        block.set("offset_s", Some(clock.offset_seconds)).set("offset", Some(clock.offset_cycles));
        block.set("absolute", (clock.origin == ClockOrigin::UnixEpoch).then_some(true));
        block.end(&mut self.text);
    }

    fn stream(&mut self, stream: &StreamClass) -> Option<()> {
        let mut block = Block::new("stream");
        block.set("id", self.stream_id(stream));
        self.scope(&mut block, "packet.context", Scope::PacketContext, Some(stream), None)?;
        self.scope(&mut block, "event.header", Scope::EventHeader, Some(stream), None)?;
        self.scope(&mut block, "event.context", Scope::CommonContext, Some(stream), None)?;
        block.end(&mut self.text);
        Some(())
    }

    fn event(&mut self, stream: &StreamClass, event: &EventClass) -> Option<()> {
        // An event needs a name; this is what Babeltrace shows for none.
        let name = event.identity.name.as_deref().unwrap_or("<unknown>");
        let mut block = Block::new("event");
        block.quote("name", Some(name)).set("id", Some(event.id)).set("stream_id", self.stream_id(stream));
        block.set("loglevel", event.log_level).quote("model.emf.uri", event.emf_uri.as_deref());
        self.scope(&mut block, "context", Scope::SpecificContext, Some(stream), Some(event))?;
        self.scope(&mut block, "fields", Scope::Payload, Some(stream), Some(event))?;
        block.end(&mut self.text);
        for callsite in &event.callsites {
            let mut block = Block::new("callsite");
            block.quote("name", Some(name)).quote("func", callsite.function.as_deref());
            block.quote("file", callsite.file.as_deref()).set("line", callsite.line);
            block.set("ip", callsite.address);
            block.end(&mut self.text);
        }
        Some(())
    }

    /// Babeltrace refuses a stream class id that no packet header can state.
    fn stream_id(&self, stream: &StreamClass) -> Option<u64> {
        has_role(&self.trace.packet_header, Role::StreamClassId).then_some(stream.id)
    }

    fn scope(
        &mut self,
        block: &mut Block,
        key: &str,
        scope: Scope,
        stream: Option<&StreamClass>,
        event: Option<&EventClass>,
    ) -> Option<()> {
        let scopes = Scopes::of(self.trace, stream, event);
        if scopes.get(scope).is_some() {
            let clock = stream.and_then(|stream| self.clock_names.get(stream.clock?));
            let order = self.trace.byte_order.unwrap_or_default();
            let declaration =
                declare_scope(scopes, scope, order, clock.map(String::as_str), &mut self.gathered)?;
            block.0 += &format!("\t{key} := {declaration};\n");
        }
        Some(())
    }
}

/// A top-level block under construction.
struct Block(String);

impl Block {
    fn new(keyword: &str) -> Self {
        Self(format!("\n{keyword} {{\n"))
    }

    fn set(&mut self, key: &str, value: Option<impl std::fmt::Display>) -> &mut Self {
        self.0.extend(value.map(|value| format!("\t{key} = {value};\n")));
        self
    }

    fn quote(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        self.set(key, value.map(quoted))
    }

    fn end(self, text: &mut String) {
        *text += &self.0;
        *text += "};\n";
    }
}

pub(super) fn order_name(order: ByteOrder) -> &'static str {
    match order {
        ByteOrder::Little => "le",
        ByteOrder::Big => "be",
    }
}

/// A string literal. Escapes are octal, because readers disagree on where a hexadecimal one ends.
pub(super) fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => literal.extend(['\\', letter]),
            _ if letter.is_ascii_control() => literal += &format!("\\{:03o}", u32::from(letter)),
            _ => literal.push(letter),
        }
    }
    literal + "\""
}
