//! The front end for the metadata language of the 2010 proposal.

mod expand;
mod parser;
#[cfg(test)]
mod tests;
mod types;

use rustc_hash::FxHashMap;
use tracebridge_core::Result;

use self::{
    expand::expand,
    parser::{Declarations, Event, Section},
};
use super::{
    entries::session_of,
    layout::{Architecture, SESSION_KEY},
};
use crate::ctf::metadata::{
    Packetized,
    assembly::Assembly,
    document::Document,
    tree::{
        ClockClass, ClockOrigin, Dialect, EnvValue, EventClass, FieldClass, Identity, Integer, Kind, Member,
        Scope, StreamClass, Struct, TraceClass,
    },
};

/// The field that `event_size = true` asks for, as the proposal's example of a context has it.
pub(crate) const SIZE_FIELD: (&str, u8) = ("payload_size", 16);

/// The tree of a text that came in `packets`. Sections become stream classes 0, 1 and so on.
pub(crate) fn parse<'a>(document: &'a Document<'a>, packets: Option<Packetized>) -> Result<TraceClass> {
    let found = parser::parse(document)?;
    let (Some(packets), true) = (packets, found.has_trace) else {
        return Err(document.error(0, "the metadata needs packets, and a `trace` block in them"));
    };
    let architecture = Architecture { byte_order: packets.byte_order, word: word_alignment(&found) };
    let trace = TraceClass {
        dialect: Dialect::Draft,
        byte_order: Some(packets.byte_order),
        environment: vec![(SESSION_KEY.to_owned(), EnvValue::Integer(session_of(packets.uuid).into()))],
        ..TraceClass::default()
    };
    let mut builder = Builder {
        document,
        architecture,
        assembly: Assembly::new(document, trace),
        sections: FxHashMap::default(),
    };
    builder.assembly.add_clock(0, clock(&found))?;
    found.sections.iter().try_for_each(|section| builder.section(section))?;
    found.events.iter().try_for_each(|event| builder.event(event))?;
    Ok(builder.assembly.trace)
}

/// The proposal has no clocks, so its times count nanoseconds.
fn clock(found: &Declarations) -> ClockClass {
    let origin = if found.clock_is_absolute { ClockOrigin::UnixEpoch } else { ClockOrigin::Unknown };
    ClockClass { offset_cycles: found.clock_offset, origin, ..ClockClass::named("default") }
}

/// The metadata doesn't name its architecture, but shows it in the types that headers are made of.
fn word_alignment(found: &Declarations) -> u64 {
    let declared = |name| found.types.get(name)?.alignment;
    declared("uint64_t")
        .or(declared("uint32_t").filter(|&bits| bits < 32))
        .map_or(64, |bits| bits.clamp(8, 64))
}

struct Builder<'a> {
    document: &'a Document<'a>,
    architecture: Architecture,
    assembly: Assembly<'a>,
    /// The index of each section, by its name.
    sections: FxHashMap<String, usize>,
}

impl Builder<'_> {
    fn section(&mut self, section: &Section) -> Result<()> {
        let (Some(name), Some(header)) = (&section.name, section.header) else {
            return Err(self.document.error(section.at, "a section needs a `name` and a `header_type`"));
        };
        let index = self.sections.len();
        if self.sections.insert(name.clone(), index).is_some() {
            return Err(self
                .document
                .error(section.at, format_args!("the section `{name}` is declared already")));
        }
        let stream = StreamClass {
            id: index as u64,
            identity: Identity { name: Some(name.clone()), ..Identity::default() },
            clock: Some(0),
            event_header: Some(self.architecture.event_header(header)),
            common_context: self.context(section)?,
            ..StreamClass::default()
        };
        self.assembly.add_stream(section.at, stream).map(drop)
    }

    fn context(&self, section: &Section) -> Result<Option<FieldClass>> {
        let declared = section.context.as_ref();
        let mut context = declared
            .map(|ty| expand(self.document, self.architecture, Scope::CommonContext, ty))
            .transpose()?;
        let (name, size) = SIZE_FIELD;
        let empty = || Kind::Struct(Struct { members: Vec::new(), min_alignment: 1 }).into();
        if section.has_event_size
            && let Kind::Struct(Struct { members, .. }) = &mut context.get_or_insert_with(empty).kind
            && members.iter().all(|member| member.name != name)
        {
            members.push(Member::new(name, Kind::Integer(Integer::new(self.architecture.bits(size), false))));
        }
        Ok(context)
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        let error = |cause: &str| self.document.error(event.at, cause);
        let section = match &event.section {
            Some(name) => {
                *self.sections.get(name).ok_or_else(|| error(&format!("no section is called `{name}`")))?
            }
            None if self.sections.len() == 1 => 0,
            None => return Err(error("an event needs a `section`")),
        };
        let id = event.id.filter(|&id| id <= u32::MAX.into());
        let payload =
            event.fields.as_ref().map(|ty| expand(self.document, self.architecture, Scope::Payload, ty));
        let class = EventClass {
            id: id.ok_or_else(|| error("an event needs an `id` of at most 32 bits"))?,
            identity: Identity { name: event.name.clone(), ..Identity::default() },
            payload: payload.transpose()?,
            ..EventClass::default()
        };
        self.assembly.add_event(event.at, section, class)
    }
}
