//! Frames the packets of one stream, and stores them in its files.
//!
//! A packet's sizes and end time are filled in when it ends. One that outgrows memory goes to its
//! file early, and is then mended and sealed there.

use std::sync::Arc;

use tracebridge_core::{Result, Seal, values::Cursor};

use super::{
    draft::Envelope,
    encode::{
        Encoded, Misfit,
        buffer::{Buffer, SLACK},
        execute::{Blank, Encoder, Frame},
        quick::QuickEvent,
    },
    file::PacketFile,
    program::{EventPlan, HeadPlan},
};
use crate::ctf::{
    draft::packet::HEADER,
    hints::PacketHint,
    metadata::tree::Role,
    origin::{SEAL_CHUNK, seal_chunk, seal_packet},
};

const MAGIC: u64 = 0xC1FC_1FC1;

/// What the head of a packet says.
#[derive(Default)]
pub(super) struct Packet {
    /// Its `size` is the least that it takes.
    pub(super) hint: PacketHint,
    pub(super) begin: Option<u64>,
    pub(super) end: Option<u64>,
}

pub(super) struct PacketWriter {
    pub(super) head: Arc<HeadPlan>,
    instance: u64,
    files: Vec<PacketFile>,
    out: Buffer,
    frame: Frame,
    slots: Vec<u64>,
    /// The file of the open or last packet, and the packet's offset there.
    place: (usize, u64),
    head_bytes: usize,
    /// What frames its packets, if they are the 2010 proposal's.
    envelope: Option<Envelope>,
    /// The seal of the packets so far, if anybody wants it.
    pub(super) seal: Option<Seal>,
}

impl PacketWriter {
    pub(super) fn new(
        head: Arc<HeadPlan>,
        instance: u64,
        files: Vec<PacketFile>,
        envelope: Option<Envelope>,
        sealed: bool,
    ) -> Self {
        let mut frame = Frame::default();
        frame.uuid = head.uuid;
        frame.set(Role::PacketMagic, Some(MAGIC));
        frame.set(Role::StreamClassId, Some(head.class_id));
        frame.set(Role::StreamId, Some(instance));
        let (slots, seal) = (vec![0; head.slots.len()], sealed.then(Seal::default));
        Self {
            head,
            instance,
            files,
            out: Buffer::default(),
            frame,
            slots,
            place: (0, 0),
            head_bytes: 0,
            envelope,
            seal,
        }
    }

    /// The number of its files.
    pub(super) fn files(&self) -> usize {
        self.files.len()
    }

    /// The packets that its present file holds in full.
    pub(super) fn packets(&self) -> u64 {
        self.files[self.place.0].packets
    }

    /// The time of the last event or packet, as a reader has it.
    #[inline]
    pub(super) fn clock(&self) -> u64 {
        self.frame.clock
    }

    /// Writes the head of a packet. Returns the most bits that the packet can take.
    pub(super) fn begin(&mut self, packet: &Packet) -> Result<u64> {
        let PacketHint { file, size, sequence, discarded, header, context, .. } = &packet.hint;
        if *file != self.place.0 {
            self.files[self.place.0].release()?;
        }
        self.place = (*file, self.files[*file].data.len());
        if self.envelope.is_some() {
            self.frame.clock = packet.begin.unwrap_or(self.frame.clock);
            self.out.bytes(8, HEADER as u64)?;
            return Ok(Envelope::MOST_BITS);
        }
        if self.place.1 > 0 && !self.head.has_content_size && !self.head.has_packet_size {
            return Err(Misfit::SecondPacket.into());
        }
        let expected_bits = size.checked_mul(8).filter(|&bits| bits > 0);
        let frame = &mut self.frame;
        frame.blanks.clear();
        frame.time = packet.begin.unwrap_or(frame.clock);
        frame.set(Role::PacketTotalLength, expected_bits);
        frame.set(Role::PacketContentLength, expected_bits);
        frame.set(Role::PacketEndTimestamp, packet.end);
        frame.set(Role::PacketSequenceNumber, *sequence);
        frame.set(Role::DiscardedEvents, *discarded);
        let mut encoder = Encoder { out: &mut self.out, frame, slots: &mut self.slots };
        encoder.run(&self.head.header, &mut Cursor::new(header))?;
        encoder.run(&self.head.context, &mut Cursor::new(context))?;
        self.head_bytes = self.out.filled().len();
        Ok(self.most_bits())
    }

    fn most_bits(&self) -> u64 {
        let sizes = self.frame.blanks.iter().filter(|blank| blank.role != Role::PacketEndTimestamp);
        sizes.map(Blank::most).min().unwrap_or(u64::MAX) & !7
    }

    /// Adds an event, unless the packet would then be over `most_bits`. Returns whether it did.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        plan: &EventPlan,
        time: Option<u64>,
        (header, body): (&[u8], &[u8]),
        most_bits: u64,
    ) -> Encoded<bool> {
        if self.slots.len() < plan.slots {
            self.slots.resize(plan.slots, 0);
        }
        let (start, clock) = (self.out.checkpoint(), self.frame.clock);
        self.frame.time = time.unwrap_or(clock);
        let mut encoder = Encoder { out: &mut self.out, frame: &mut self.frame, slots: &mut self.slots };
        plan.encode(&mut encoder, header, body)?;
        let fits = self.out.position() <= most_bits;
        if !fits {
            self.out.rewind(start);
            self.frame.clock = clock;
        }
        Ok(fits)
    }

    /// Adds as many of `events` as go the quick way, like [`PacketWriter::add`]. Returns their number.
    #[inline(always)]
    pub(super) fn add_quickly<'a>(
        &mut self,
        events: impl Iterator<Item = (&'a QuickEvent, Option<u64>, &'a [u8])>,
        most_bits: u64,
    ) -> usize {
        self.out.put_quickly(events, &mut self.frame.clock, most_bits)
    }

    /// Ends the open packet.
    pub(super) fn end(&mut self, packet: &Packet) -> Result<()> {
        if let Some(envelope) = self.envelope {
            return self.end_in(envelope, packet);
        }
        let content_bits = self.out.position();
        let content = content_bits.div_ceil(8);
        let can_pad = self.head.has_content_size && self.head.has_packet_size;
        let size = if can_pad { content.max(packet.hint.size) } else { content };
        let bits = size.checked_mul(8).filter(|&bits| bits <= self.most_bits()).ok_or(Misfit::Number)?;
        let (begin, end) = (packet.begin.unwrap_or(0), packet.end.unwrap_or(self.frame.clock));
        self.store(size - content, |role| match role {
            Role::PacketTotalLength => bits,
            Role::PacketContentLength => content_bits,
            _ => end,
        })?;

        let [discarded, sequence] =
            [packet.hint.discarded, packet.hint.sequence].map(Option::unwrap_or_default);
        let entry = [bits, content_bits, begin, end, discarded, self.head.class_id, self.instance, sequence];
        self.files[self.place.0].count_packet(self.place.1, &entry)?;
        for &copy in &packet.hint.copies {
            let offset = self.files[copy].data.len();
            for index in 0..content.div_ceil(SEAL_CHUNK as u64) {
                let chunk = self.stored_chunk(index, content)?;
                self.files[copy].data.append(&chunk, 0)?;
            }
            self.files[copy].data.append(&[], size - content)?;
            self.files[copy].count_packet(offset, &entry)?;
            self.files[copy].release()?;
        }
        Ok(())
    }

    /// Ends a packet of the 2010 proposal, which is compressed and summed as a whole.
    fn end_in(&mut self, envelope: Envelope, packet: &Packet) -> Result<()> {
        let file = &mut self.files[self.place.0];
        let mut content = file.data.take_from(self.place.1)?;
        content.extend_from_slice(self.out.filled());
        self.out.clear();
        let (stored, content_size) = envelope.wrap(packet, self.frame.clock, &content[HEADER..])?;
        if let Some(seal) = &mut self.seal {
            *seal += seal_packet(file.packets, &stored[..content_size]);
        }
        file.packets += 1;
        Ok(file.data.append(&stored, 0)?)
    }

    /// Fills in the blanks, stores the rest of the packet with its `padding`, and seals it.
    fn store(&mut self, padding: u64, value: impl Fn(Role) -> u64) -> Result<()> {
        let fill =
            |head: &mut [u8]| self.frame.blanks.iter().for_each(|blank| blank.fill(head, value(blank.role)));
        let (file, content) = (&mut self.files[self.place.0], self.out.position().div_ceil(8));
        let (number, is_in_memory) = (file.packets, file.data.len() == self.place.1);
        if is_in_memory {
            fill(self.out.start_mut());
            if let Some(seal) = &mut self.seal {
                *seal += seal_packet(number, self.out.filled());
            }
            return Ok(file.data.append_from(&mut self.out, padding)?);
        }
        file.data.append_from(&mut self.out, padding)?;
        let mut head = file.data.read(self.place.1, self.head_bytes)?;
        head.resize(self.head_bytes + SLACK, 0);
        fill(&mut head);
        file.data.overwrite(self.place.1, &head[..self.head_bytes])?;
        if let Some(mut seal) = self.seal {
            for index in 0..content.div_ceil(SEAL_CHUNK as u64) {
                seal += seal_chunk(number, index, &self.stored_chunk(index, content)?);
            }
            self.seal = Some(seal);
        }
        Ok(())
    }

    /// The chunk at `index` of the packet that was just stored, which has `content` bytes.
    fn stored_chunk(&mut self, index: u64, content: u64) -> Result<Vec<u8>> {
        let start = index * SEAL_CHUNK as u64;
        let length = (content - start).min(SEAL_CHUNK as u64) as usize;
        Ok(self.files[self.place.0].data.read(self.place.1 + start, length)?)
    }

    /// The memory that it takes.
    pub(super) fn footprint(&self) -> usize {
        self.packet_footprint() + self.files[self.place.0].footprint()
    }

    /// The memory that the open packet takes.
    #[inline(always)]
    pub(super) fn packet_footprint(&self) -> usize {
        self.out.footprint()
    }

    /// Moves all that it can from memory to its file. An open packet stays open.
    pub(super) fn release(&mut self) -> Result<()> {
        let file = &mut self.files[self.place.0];
        file.data.append(&self.out.take_full_bytes(), 0)?;
        Ok(file.release()?)
    }
}
