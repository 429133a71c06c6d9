//! The front end for TSDL, the metadata language of CTF 1.8.
//!
//! The first pass ([`declarations`], [`specifiers`]) parses the text and binds type names. The
//! second ([`blocks`], [`expand`], [`roles`]) builds the tree. It takes two because the byte order,
//! the clocks and the streams may be declared after what uses them.

mod blocks;
mod declarations;
mod expand;
mod roles;
mod specifiers;
mod syntax;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use tracebridge_core::Result;

use self::{
    expand::{Roots, Surroundings},
    roles::{StreamClock, has_role},
    syntax::Block,
};
use super::{
    assembly::Assembly,
    document::{Document, NODE_WEIGHT},
    tree::{Callsite, Role, Scope, StreamClass, TraceClass},
};

pub(crate) fn parse<'a>(document: &'a Document<'a>) -> Result<TraceClass> {
    let (blocks, types) = declarations::parse(document)?;
    blocks.iter().try_for_each(|block| block.check_repeats(document))?;
    let called = |keyword: &'static str| blocks.iter().filter(move |block| block.keyword == keyword);
    let trace_block = match (called("trace").next(), called("trace").nth(1)) {
        (Some(block), None) => block,
        (_, Some(second)) => return Err(document.error(second.at, "there is a `trace` block already")),
        (None, _) => return Err(document.error(0, "the metadata has no `trace` block")),
    };
    let (trace, byte_order) = trace_block.trace(document)?;
    let environment = blocks::environment(called("env"));
    let mut builder = Builder {
        around: Surroundings { document, types: &types, byte_order, environment: &environment },
        assembly: Assembly::new(document, trace),
        trace_roots: trace_block.roots(document, &Roots::default())?,
        stream_roots: Vec::new(),
        callsites: FxHashMap::default(),
    };
    builder.packet_header(trace_block.at)?;
    for block in called("clock") {
        builder.assembly.add_clock(block.at, block.clock(document)?)?;
    }
    for block in called("callsite") {
        let (name, site) = block.callsite()?;
        builder.callsites.entry(name).or_default().push(site);
    }
    called("stream").try_for_each(|block| builder.stream(block))?;
    if builder.stream_roots.is_empty() {
        builder.stream_roots.push(builder.trace_roots);
        builder.assembly.add_stream(trace_block.at, StreamClass::default())?;
    }
    called("event").try_for_each(|block| builder.event(block))?;
    let trace = builder.assembly.trace;
    Ok(TraceClass { environment, ..trace })
}

struct Builder<'s, 'a> {
    around: Surroundings<'s, 'a>,
    assembly: Assembly<'a>,
    trace_roots: Roots<'a>,
    /// For each stream class, its scopes and the trace's.
    stream_roots: Vec<Roots<'a>>,
    /// By the name of their event.
    callsites: FxHashMap<&'s str, Vec<Callsite>>,
}

impl<'a> Builder<'_, 'a> {
    fn packet_header(&mut self, at: usize) -> Result<()> {
        let trace = &mut self.assembly.trace;
        trace.packet_header =
            self.around.expand(&self.trace_roots, Scope::PacketHeader, &mut StreamClock::default())?;
        if let (Some(header), Some(_)) = (&mut trace.packet_header, trace.uuid) {
            roles::mark_uuid(header);
        }
        self.assembly.check_header(at)
    }

    fn stream(&mut self, block: &Block<'a>) -> Result<()> {
        let document = self.around.document;
        let (roots, mut clock) = (block.roots(document, &self.trace_roots)?, StreamClock::default());
        let stream = StreamClass {
            id: block.stream_id()?,
            packet_context: self.around.expand(&roots, Scope::PacketContext, &mut clock)?,
            event_header: self.around.expand(&roots, Scope::EventHeader, &mut clock)?,
            common_context: self.around.expand(&roots, Scope::CommonContext, &mut clock)?,
            clock: clock.resolve(document, &mut self.assembly)?,
            ..StreamClass::default()
        };
        self.stream_roots.push(roots);
        let is_second = self.assembly.add_stream(block.at, stream)? == 1;
        let header = self.assembly.trace.packet_header.as_ref();
        if is_second && !header.is_some_and(|header| has_role(header, Role::StreamClassId)) {
            return Err(
                document.error(block.at, "a second stream class needs a `stream_id` in the packet header")
            );
        }
        Ok(())
    }

    fn event(&mut self, block: &Block<'a>) -> Result<()> {
        let document = self.around.document;
        let (mut event, stream_id) = block.event()?;
        let stream = match stream_id {
            Some(id) => self.assembly.stream(id).ok_or_else(|| format!("there is no stream class {id}")),
            None if self.stream_roots.len() == 1 => Ok(0),
            None => Err("an event needs a `stream_id` when there are several stream classes".to_owned()),
        };
        let stream = stream.map_err(|cause| document.error(block.at, cause))?;
        let (roots, clock) =
            (block.roots(document, &self.stream_roots[stream])?, &mut StreamClock::default());
        event.specific_context = self.around.expand(&roots, Scope::SpecificContext, clock)?;
        event.payload = self.around.expand(&roots, Scope::Payload, clock)?;
        if let Some(sites) = event.identity.name.as_deref().and_then(|name| self.callsites.get(name)) {
            let text =
                |site: &Callsite| site.file.iter().chain(&site.function).map(String::len).sum::<usize>();
            document.charge(block.at, sites.iter().map(|site| NODE_WEIGHT + text(site) as u64).sum())?;
            event.callsites.clone_from(sites);
        }
        self.assembly.add_event(block.at, stream, event)?;
        let StreamClass { events, event_header, .. } = &self.assembly.trace.streams[stream];
        if events.len() == 2
            && !event_header.as_ref().is_some_and(|header| has_role(header, Role::EventClassId))
        {
            return Err(document.error(block.at, "a second event class needs an `id` in the event header"));
        }
        Ok(())
    }
}
