//! Lays packets out so that Heph's `convert_trace` can read them.
//!
//! That tool needs each packet wholly inside a buffer which it refills only when nearly empty. We
//! follow the state of that buffer, and use it up with a padded epoch packet where we must.

use std::io::Write;

use tracebridge_core::{Result, Seal};

use super::layout::{self, BARE_EPOCH, EPOCH, OPTION_MAGIC, ORIGIN_TAG, PREFIX, cannot_hold};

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

    pub fn seal(&self) -> Seal {
        self.seal
    }
}

pub struct Framer {
    out: Box<dyn Write + Send>,
    bytes: Vec<u8>,
    /// Where the packet that is being built starts in `bytes`.
    packet_start: usize,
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
}

impl Framer {
    pub fn new(out: Box<dyn Write + Send>, pads: bool) -> Self {
        Self {
            out,
            bytes: Vec::new(),
            packet_start: 0,
            written: 0,
            room: BUFFER,
            pads,
            epoch: None,
            options_in_a_row: 0,
            record: Vec::new(),
            sealer: None,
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

    pub fn seal(&self) -> Seal {
        self.sealer.as_ref().map(Sealer::seal).unwrap_or_default()
    }

    /// The buffer to which an event packet is appended before [`Framer::end_event`].
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    #[inline]
    pub fn end_event(&mut self) -> Result<()> {
        let size = self.end_packet()?;
        if let Some(sealer) = &mut self.sealer {
            sealer.add(&self.bytes[self.bytes.len() - size..]);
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
        self.bytes.extend_from_slice(&OPTION_MAGIC);
        self.bytes.extend_from_slice(&[0; 4]);
        layout::put_string(&mut self.bytes, name.as_bytes())?;
        self.bytes.extend_from_slice(value);
        self.end_packet()?;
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

    fn write_out(&mut self) -> Result<()> {
        self.out.write_all(&self.bytes)?;
        self.bytes.clear();
        self.packet_start = 0;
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

    /// Fills in the size of the packet that was just appended, and returns it.
    #[inline]
    fn end_packet(&mut self) -> Result<usize> {
        let size = self.bytes.len() - self.packet_start;
        let stored = u32::try_from(size).map_err(|_| cannot_hold(&format!("a packet of {size} bytes")))?;
        self.bytes[self.packet_start..][4..PREFIX].copy_from_slice(&stored.to_be_bytes());
        if size > self.room && size <= BUFFER && self.pads {
            self.insert_padding();
        }
        self.count(size);
        Ok(size)
    }

    /// Puts the shortest epoch packet that makes the tool refill before the packet being built.
    fn insert_padding(&mut self) {
        let Some(epoch) = self.epoch else { return };
        let size = (self.room + 1 - REFILL_BELOW).max(BARE_EPOCH);
        let packet_end = self.bytes.len();
        let (stored_size, name_size) = ((size as u32).to_be_bytes(), (EPOCH.len() as u16).to_be_bytes());
        for part in [&OPTION_MAGIC[..], &stored_size, &name_size, EPOCH.as_bytes(), &epoch.to_be_bytes()] {
            self.bytes.extend_from_slice(part);
        }
        self.bytes.resize(packet_end + size, 0);
        self.bytes[self.packet_start..].rotate_right(size);
        self.count(size);
    }

    #[inline]
    fn count(&mut self, size: usize) {
        self.packet_start += size;
        self.written += size as u64;
        self.room = self.room.checked_sub(size).filter(|&room| room >= REFILL_BELOW).unwrap_or(BUFFER);
    }

    #[inline]
    fn flush_when_full(&mut self) -> Result<()> {
        if self.bytes.len() >= FLUSH_SIZE { self.write_out() } else { Ok(()) }
    }
}
