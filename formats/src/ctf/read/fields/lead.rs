//! The values that an event starts with: those of its packet's context and of its stream's.
//!
//! A stream's context mostly names the thread, which seldom changes on one CPU. So the quick way keeps the latest
//! values, and decodes a context only if its bytes are others.

use wide::u8x16;

use super::{
    bits::WideView,
    plan::Plan,
    quick::{Progress, QuickBody, Room},
};

/// The most bytes of a stream's context as it is stored, and of the values that are kept.
const STORED: usize = 32;
const VALUES: usize = 64;

/// A stream's context that is worth keeping: it has a name, and its size does not vary.
#[derive(Debug)]
pub(in crate::ctf) struct QuickContext {
    body: QuickBody,
    size: usize,
}

impl QuickContext {
    /// Numbers alone are left to the class's body, which takes them in one step with its own.
    pub(in crate::ctf) fn of(plan: &Plan) -> Option<Self> {
        let body = QuickBody::of(plan).filter(QuickBody::has_text)?;
        let size = body.fixed_size().filter(|&size| size <= STORED)?;
        Some(Self { body, size })
    }
}

/// The first values of the events of one packet.
pub(in crate::ctf) struct Lead<'a> {
    context: Option<&'a QuickContext>,
    /// The packet's values, and perhaps those of the latest context after them.
    values: [u8; VALUES],
    packet_size: usize,
    latest: Option<Latest>,
}

/// A context whose values are kept.
struct Latest {
    /// Its bytes, and those that happened to follow.
    stored: [u8x16; 2],
    /// With those of the packet.
    values_size: usize,
}

impl<'a> Lead<'a> {
    /// None if the packet has too many values.
    pub(in crate::ctf) fn new(of_packet: &[u8], context: Option<&'a QuickContext>) -> Option<Self> {
        let mut values = [0; VALUES];
        values.get_mut(..of_packet.len())?.copy_from_slice(of_packet);
        Some(Self { context, values, packet_size: of_packet.len(), latest: None })
    }

    /// Writes the values to the start of `room`, and steps over the context that follows the event's header.
    #[inline(always)]
    pub(in crate::ctf) fn put(
        &mut self,
        event: &WideView,
        room: &mut Room,
        mut at: Progress,
    ) -> Option<Progress> {
        room[..VALUES].copy_from_slice(&self.values);
        at.written = self.packet_size;
        let Some(context) = self.context else { return Some(at) };
        at.written = match &self.latest {
            Some(latest) if latest.equal_bytes(pieces(event, at)) >= context.size => latest.values_size,
            _ => self.decode(context, event, room, at)?,
        };
        at.read += context.size;
        Some(at)
    }

    /// Decodes a context and keeps its values, if they fit. Returns where they end.
    #[cold]
    #[inline(never)]
    fn decode(
        &mut self,
        context: &QuickContext,
        event: &WideView,
        room: &mut Room,
        at: Progress,
    ) -> Option<usize> {
        let values_size = context.body.decode(event, room, at)?.written;
        if values_size <= VALUES {
            self.values.copy_from_slice(&room[..VALUES]);
            self.latest = Some(Latest { stored: pieces(event, at), values_size });
        }
        Some(values_size)
    }
}

impl Latest {
    /// How many of the first `bytes` are its own.
    #[inline(always)]
    fn equal_bytes(&self, bytes: [u8x16; 2]) -> usize {
        let equal = |half: usize| u64::from(self.stored[half].simd_eq(bytes[half]).to_bitmask());
        (equal(0) | equal(1) << (STORED / 2)).trailing_ones() as usize
    }
}

/// The next [`STORED`] bytes of an event.
#[inline(always)]
fn pieces(event: &WideView, at: Progress) -> [u8x16; 2] {
    let halves = at.view(event).as_chunks().0;
    [halves[0].into(), halves[1].into()]
}
