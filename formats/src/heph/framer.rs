//! Lays packets out so that Heph's `convert_trace` can read them.
//!
//! That tool needs each packet wholly inside a buffer which it refills only when nearly empty. We
//! follow the state of that buffer, and use it up with a padded epoch packet where we must.

use std::{io::Write, ops::Range};

use tracebridge_core::{Result, Seal};

use super::layout::{self, BARE_EPOCH, COUNTER, EPOCH, OPTION_MAGIC, ORIGIN_TAG};

/// The size of that buffer.
pub const BUFFER: usize = 4096;
/// It is refilled when fewer bytes than this remain.
const REFILL_BELOW: usize = 128;
/// The tool recurses for each option in a row. Its debug build survives twice as many.
const MOST_OPTIONS_IN_A_ROW: usize = 2000;
const FLUSH_SIZE: usize = 256 << 10;

/// Sums up the epoch and the event packets of a file that has an origin record.
pub struct Sealer {
    seal: Seal,
    packets: u64,
}

impl Sealer {
    pub fn new(epoch: u64) -> Self {
        Self { seal: Seal::of(u64::MAX, &epoch.to_be_bytes()), packets: 0 }
    }

    #[inline]
    pub fn add(&mut self, packet: &[u8]) {
        self.seal += Seal::of(self.packets, packet);
        self.packets += 1;
    }

    /// Adds so many `packets`, whose seals were summed up elsewhere.
    pub fn add_sum(&mut self, seal: Seal, packets: u64) {
        self.seal += seal;
        self.packets += packets;
    }

    pub fn packets(&self) -> u64 {
        self.packets
    }

    pub fn seal(&self) -> Seal {
        self.seal
    }
}

pub struct Framer {
    out: Box<dyn Write + Send>,
    bytes: Vec<u8>,
    written: u64,
    /// The bytes of the tool's buffer that are left for the next packet.
    room: usize,
    /// Whether we may add padding. A file that is to come back byte for byte gets none.
    pads: bool,
    epoch: Option<u64>,
    options_in_a_row: usize,
    /// The part of the origin record that is not written yet.
    record: Vec<u8>,
    sealer: Option<Sealer>,
    /// The events in `bytes` that it has yet to take. Hashing one at once would wait for its stores.
    unsealed: Vec<Range<usize>>,
}

impl Framer {
    pub fn new(out: Box<dyn Write + Send>, pads: bool) -> Self {
        Self {
            out,
            bytes: Vec::new(),
            written: 0,
            room: BUFFER,
            pads,
            epoch: None,
            options_in_a_row: 0,
            record: Vec::new(),
            sealer: None,
            unsealed: Vec::new(),
        }
    }

    /// The value of the latest epoch packet.
    #[inline]
    pub fn epoch(&self) -> Option<u64> {
        self.epoch
    }

    pub fn is_empty(&self) -> bool {
        self.written == 0
    }

    /// Writes the first packet of a file that has an origin record.
    pub fn start_origin(&mut self, epoch: u64) -> Result<()> {
        self.sealer = Some(Sealer::new(epoch));
        self.put_epoch(epoch, &[ORIGIN_TAG])
    }

    pub fn seal(&mut self) -> Seal {
        self.seal_events();
        self.sealer.as_ref().map(Sealer::seal).unwrap_or_default()
    }

    /// Where the next packet starts, unless some of the origin record is still waiting.
    pub fn bookmark(&self) -> Option<u64> {
        self.record.is_empty().then_some(self.written)
    }

    /// Writes an event packet, with another `counter` if one is given.
    #[inline]
    pub fn put_event(&mut self, packet: &[u8], counter: Option<u32>) -> Result<()> {
        let stored = self.put_packet(packet);
        if let Some(counter) = counter {
            self.bytes[stored..][COUNTER].copy_from_slice(&counter.to_be_bytes());
        }
        if self.sealer.is_some() {
            self.unsealed.push(stored..self.bytes.len());
        }
        self.options_in_a_row = 0;
        if self.record.is_empty() { self.flush_when_full() } else { self.put_origin(&[]) }
    }

    /// Writes an epoch packet with the pieces of `extra` after its value.
    pub fn put_epoch(&mut self, epoch: u64, extra: &[&[u8]]) -> Result<()> {
        self.epoch = Some(epoch);
        self.put_option(EPOCH, &[&epoch.to_be_bytes()[..], &extra.concat()].concat())
    }

    pub fn put_option(&mut self, name: &str, value: &[u8]) -> Result<()> {
        let mut packet = [OPTION_MAGIC, [0; 4]].concat();
        layout::put_string(&mut packet, name.as_bytes())?;
        packet.extend_from_slice(value);
        layout::fill_in_size(&mut packet)?;
        self.put_packet(&packet);
        self.options_in_a_row += 1;
        self.flush_when_full()
    }

    /// Writes more of the origin record. What would make too long a row waits for the next event.
    pub fn put_origin(&mut self, piece: &[u8]) -> Result<()> {
        self.record.extend_from_slice(piece);
        self.drain_record(MOST_OPTIONS_IN_A_ROW)
    }

    pub fn finish(mut self) -> Result<()> {
        self.drain_record(usize::MAX)?;
        // The tool wants a byte after the value of an epoch.
        if let Some(epoch) = self.epoch.filter(|_| self.pads && self.written == BARE_EPOCH as u64) {
            self.put_epoch(epoch, &[&[0]])?;
        }
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.write_out()?;
        Ok(self.out.flush()?)
    }

    fn seal_events(&mut self) {
        if let Some(sealer) = &mut self.sealer {
            self.unsealed.drain(..).for_each(|event| sealer.add(&self.bytes[event]));
        }
    }

    fn write_out(&mut self) -> Result<()> {
        self.seal_events();
        self.out.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }

    fn drain_record(&mut self, most_in_a_row: usize) -> Result<()> {
        let record = std::mem::take(&mut self.record);
        let mut rest = &record[..];
        while !rest.is_empty() && self.options_in_a_row < most_in_a_row {
            let (piece, later) = rest.split_at(rest.len().min(self.room - BARE_EPOCH - ORIGIN_TAG.len()));
            self.put_epoch(self.epoch.unwrap_or(0), &[ORIGIN_TAG, piece])?;
            rest = later;
        }
        self.record = rest.to_vec();
        Ok(())
    }

    /// Returns where it starts in `bytes`.
    #[inline]
    fn put_packet(&mut self, packet: &[u8]) -> usize {
        if packet.len() > self.room && packet.len() <= BUFFER && self.pads {
            self.put_padding();
        }
        self.bytes.extend_from_slice(packet);
        self.count(packet.len());
        self.bytes.len() - packet.len()
    }

    /// Puts the shortest epoch packet that makes the tool refill.
    fn put_padding(&mut self) {
        let Some(epoch) = self.epoch else { return };
        let size = (self.room + 1 - REFILL_BELOW).max(BARE_EPOCH);
        let end = self.bytes.len() + size;
        let stored_size = (size as u32).to_be_bytes();
        let name_size = (EPOCH.len() as u16).to_be_bytes();
        for part in [&OPTION_MAGIC[..], &stored_size, &name_size, EPOCH.as_bytes(), &epoch.to_be_bytes()] {
            self.bytes.extend_from_slice(part);
        }
        self.bytes.resize(end, 0);
        self.count(size);
    }

    #[inline]
    fn count(&mut self, size: usize) {
        self.written += size as u64;
        self.room = self.room.checked_sub(size).filter(|&room| room >= REFILL_BELOW).unwrap_or(BUFFER);
    }

    #[inline]
    fn flush_when_full(&mut self) -> Result<()> {
        if self.bytes.len() >= FLUSH_SIZE { self.write_out() } else { Ok(()) }
    }
}
