//! What the packets of one writer may take for granted.

use rustc_hash::FxHashMap;

use super::clocks::OwnClock;
use crate::perfetto::{
    interning::Use,
    layout::{event, interned, packet},
    wire::{Fields, Malformed, Wire},
};

#[derive(Debug, Default)]
pub(super) struct Sequence {
    pub state: State,
    /// Whether the state is whole: it has been cleared, and no packet was lost since.
    pub is_valid: bool,
    pub has_had_packet: bool,
    pub clocks: Vec<OwnClock>,
}

/// What a writer can clear.
#[derive(Debug, Default)]
pub(super) struct State {
    texts: [Texts; 4],
    pub clock: Option<u64>,
    pub track: Option<u64>,
    /// The tracks of the integers and of the doubles that ride on events.
    pub counter_tracks: [Vec<u64>; 2],
    /// By track, and whether it is of doubles: the sum so far of a counter that is written as differences.
    pub sums: FxHashMap<(u64, bool), u64>,
    /// The track of the thread that it last described.
    pub thread: Option<u64>,
    /// The time, thread time and instructions that legacy events count from.
    pub references: [u64; 3],
    /// Our number for it, once an event has needed one.
    pub number: Option<u64>,
}

/// Interned texts. Writers count their ids from 1, so nearly all lie in the list.
#[derive(Debug, Default)]
struct Texts {
    counted: Vec<Box<[u8]>>,
    others: FxHashMap<u64, Box<[u8]>>,
}

impl Texts {
    #[inline]
    fn get(&self, iid: u64) -> Option<&[u8]> {
        let counted = usize::try_from(iid.wrapping_sub(1)).ok().and_then(|index| self.counted.get(index));
        counted.or_else(|| self.others.get(&iid)).map(|text| &**text)
    }

    fn insert(&mut self, iid: u64, text: Box<[u8]>) {
        match usize::try_from(iid.wrapping_sub(1)) {
            Ok(index) if index < self.counted.len() => self.counted[index] = text,
            Ok(index) if index == self.counted.len() => self.counted.push(text),
            _ => _ = self.others.insert(iid, text),
        }
    }
}

impl State {
    #[inline]
    pub fn text(&self, purpose: Use, iid: u64) -> Option<&[u8]> {
        self.texts[purpose as usize].get(iid)
    }

    /// Takes in the tables that we read, and appends the others to `unread`.
    pub fn intern(&mut self, tables: &[u8], unread: &mut Vec<u8>) -> Result<(), Malformed> {
        let mut tables = Fields(tables);
        while let Some(field) = tables.next()? {
            match (Use::ALL.into_iter().find(|purpose| purpose.fields().0 == field.number), field.value) {
                (Some(purpose), Wire::Bytes(entry)) => {
                    let (iid, text) =
                        (Fields(entry).number(interned::IID), Fields(entry).bytes(interned::TEXT));
                    self.texts[purpose as usize].insert(iid.unwrap_or(0), text.unwrap_or_default().into());
                }
                _ => unread.extend_from_slice(field.raw),
            }
        }
        Ok(())
    }

    /// Takes in the defaults that we read, and appends the others to `unread`.
    pub fn set_defaults(&mut self, defaults: &[u8], unread: &mut Vec<u8>) -> Result<(), Malformed> {
        (self.clock, self.track, self.counter_tracks) = Default::default();
        let mut defaults = Fields(defaults);
        while let Some(field) = defaults.next()? {
            match (field.number, field.value) {
                (packet::CLOCK_ID, Wire::Number(id)) => self.clock = Some(id),
                (packet::TRACK_EVENT, Wire::Bytes(of_events)) => {
                    self.track = Fields(of_events).number(event::TRACK_UUID);
                    for (number, tracks) in
                        [event::EXTRA_TRACKS, event::EXTRA_DOUBLE_TRACKS].iter().zip(&mut self.counter_tracks)
                    {
                        for list in Fields(of_events).sound().filter(|list| list.number == *number) {
                            list.each_number(false, |uuid| tracks.push(uuid))?;
                        }
                    }
                }
                _ => unread.extend_from_slice(field.raw),
            }
        }
        Ok(())
    }
}
