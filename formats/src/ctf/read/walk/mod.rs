//! Finds the packets of one file, one after another, and the next packet after damage.

mod growing;

use std::sync::Arc;

use tracebridge_core::{Error, Report, Result, codes};

use super::{
    file::{Buffer, DataFile},
    index::IndexCheck,
    packet::{Head, MAGIC, Packet, read_head, starts_with_magic},
    program::Program,
    resync::{self, Stretches},
    stray, zeros,
};
use crate::ctf::model::uuid_text;

/// Packets up to this size are read along with their neighbours.
const SMALL_PACKET: u64 = 4096;

/// Something to tell the user, when the events before it have been delivered.
#[derive(Clone, Debug)]
pub(super) enum Note {
    Warning(Error),
    Damage(Error),
}

impl Note {
    /// Fails on damage, unless salvaging.
    pub(super) fn report(self, report: &Report) -> Result<()> {
        match self {
            Self::Warning(warning) => report.warn(warning),
            Self::Damage(damage) => report.damage(damage)?,
        }
        Ok(())
    }
}

/// Whether a file will have more than it has now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum More {
    #[default]
    Never,
    Coming,
    /// None has come for a moment, so its sender has probably said all that it has to say for now.
    Paused,
}

/// Stands for any number of packets.
const UNKNOWN_COUNT: u64 = u32::MAX as u64;

/// What all walks on one thread share.
#[derive(Default)]
pub(super) struct Scanner {
    pub(super) salvage: bool,
    pub(super) data: Buffer,
    pub(super) index: Buffer,
}

/// A position in a stream file.
#[derive(Clone, Debug)]
pub(super) struct FileWalk {
    program: Arc<Program>,
    pub(super) file: Arc<DataFile>,
    /// The bytes at its start that the user told us to skip.
    skipped: u64,
    offset: u64,
    packets: u64,
    /// The stream class, instance and size of the last packet.
    last: Option<(usize, Option<u64>, u64)>,
    index: Option<IndexCheck>,
    /// The UUID of the first packet.
    uuid: Option<[u8; 16]>,
    /// Whether the metadata is from another recording, so that a draft trace's session id is too.
    borrows_metadata: bool,
    /// Whether its packets may be of several streams.
    pub(super) takes_any_stream: bool,
    more: More,
    /// Present while a packet without a size is read in parts.
    stretches: Option<Stretches>,
    /// The damaged head from which the next packet is still being looked for.
    search: Option<(u64, Error)>,
    /// Where the last packet ends, unless it was cut short.
    last_end: Option<u64>,
}

impl FileWalk {
    pub(super) fn new(program: &Arc<Program>, file: &Arc<DataFile>, skipped: u64) -> Self {
        Self {
            program: Arc::clone(program),
            file: Arc::clone(file),
            skipped,
            offset: skipped,
            packets: 0,
            last: None,
            index: None,
            uuid: None,
            borrows_metadata: false,
            takes_any_stream: false,
            more: More::Never,
            stretches: None,
            search: None,
            last_end: None,
        }
    }

    pub(super) fn checking(self, index: Option<IndexCheck>) -> Self {
        Self { index, ..self }
    }

    pub(super) fn borrowing_metadata(self, borrows_metadata: bool) -> Self {
        Self { borrows_metadata, ..self }
    }

    /// The next packet, or none for now. What was noticed before it, or before the file's end, goes to `notes`.
    pub(super) fn next(&mut self, scanner: &mut Scanner, notes: &mut Vec<Note>) -> Result<Option<Packet>> {
        if let Some(stretches) = &mut self.stretches {
            return stretches.next(&self.program, &self.file, self.more, &mut scanner.data, notes);
        }
        while self.offset < self.file.size || self.search.is_some() {
            if let Some((start, error)) = self.search.take() {
                let Some(note) = self.search_on(start, error, scanner)? else { return Ok(None) };
                notes.push(note);
                continue;
            }
            let head = self.head_at(self.offset, scanner)?;
            if self.more != More::Never && self.is_unfinished(&head, scanner)? {
                return Ok(None);
            }
            let error = match head {
                Head::Sound(packet) if !packet.is_sized => return self.start_unsized(packet, scanner, notes),
                Head::Sound(packet) => return self.accept(packet, scanner, notes).map(Some),
                Head::Foreign(packet, error)
                    if self.borrows_metadata && error.finding().code == codes::BAD_SESSION =>
                {
                    notes.extend((self.packets == 0).then_some(Note::Warning(error)));
                    return self.accept(packet, scanner, notes).map(Some);
                }
                Head::Foreign(packet, error) if scanner.salvage && self.is_framed(&packet, scanner)? => {
                    notes.push(Note::Damage(error));
                    return self.accept(packet, scanner, notes).map(Some);
                }
                Head::Foreign(_, error) | Head::Broken(error) => error,
            };
            if self.more != More::Never && scanner.salvage {
                self.search = Some((self.offset, error));
                self.offset += 1;
                continue;
            }
            notes.push(self.step_over(error, scanner)?);
        }
        if let Some(index) = self.index.take() {
            notes.extend(index.check_end(self.packets).map(Note::Warning));
        }
        Ok(None)
    }

    /// Reads a packet that is the rest of the file: in parts, if that may be damaged or is still arriving.
    fn start_unsized(
        &mut self,
        head: Packet,
        scanner: &mut Scanner,
        notes: &mut Vec<Note>,
    ) -> Result<Option<Packet>> {
        let packet = self.accept(head, scanner, notes)?;
        if !scanner.salvage
            && let Some(error) = resync::late_start(&self.program, &packet, self.more, &mut scanner.data)?
        {
            notes.push(Note::Damage(error));
            return Ok(None);
        }
        if !scanner.salvage && self.more == More::Never {
            return Ok(Some(packet));
        }
        self.stretches = Some(Stretches::new(packet, scanner.salvage));
        self.next(scanner, notes)
    }

    /// Whether the file, which has no sound packet at its start, still shows signs of a stream.
    pub(super) fn resembles_stream(&self, scanner: &mut Scanner) -> Result<bool> {
        let start = scanner.data.get(&self.file, self.offset, 4)?;
        let differences =
            |magic: [u8; 4]| start.iter().zip(magic).filter(|&(&byte, wanted)| byte != wanted).count();
        let nearest = differences(MAGIC.to_le_bytes()).min(differences(MAGIC.to_be_bytes()));
        Ok(nearest <= start.len() / 4
            || matches!(self.head_at(self.offset, scanner)?, Head::Foreign(packet, _) if self.is_framed(&packet, scanner)?)
            || scanner.data.is_zero_from(&self.file, self.offset)?
            || self.find_packet(self.offset + 1, self.file.size, scanner)?.is_some())
    }

    fn head_at(&self, offset: u64, scanner: &mut Scanner) -> Result<Head> {
        let ahead =
            self.last.map_or(0, |(.., size)| if size <= SMALL_PACKET { 16 * size as usize } else { 0 });
        let head = read_head(&self.program, &mut scanner.data, &self.file, offset, ahead)?;
        let (Head::Sound(packet) | Head::Foreign(packet, _)) = &head else { return Ok(head) };
        if let Some(error) = self.other_stream(packet).filter(|_| !self.takes_any_stream) {
            return Ok(Head::Broken(error));
        }
        // Tools do change the UUID in the metadata alone, so that of the first packet counts too.
        Ok(match (self.other_uuid(packet), head) {
            (Some(error), Head::Sound(packet)) if self.uuid.is_some() && self.uuid != packet.uuid => {
                Head::Foreign(packet, error)
            }
            (_, head) => head,
        })
    }

    /// The error for a packet of another stream than those before it.
    fn other_stream(&self, packet: &Packet) -> Option<Error> {
        let (class, instance, _) =
            self.last.filter(|last| (last.0, last.1) != (packet.class, packet.instance))?;
        let (this, others) =
            (self.stream_name(packet.class, packet.instance), self.stream_name(class, instance));
        let cause = format!("the packet is of {this}, and those before it are of {others}");
        Some(packet.blame(0, Error::invalid(codes::MIXED_STREAMS, cause)))
    }

    /// The error for a packet whose UUID is not the metadata's.
    fn other_uuid(&self, packet: &Packet) -> Option<Error> {
        let (found, wanted) =
            packet.uuid.zip(self.program.tree.uuid).filter(|(found, wanted)| found != wanted)?;
        let cause =
            format!("the packet's UUID is {}, and the metadata's is {}", uuid_text(found), uuid_text(wanted));
        Some(packet.blame(
            0,
            Error::invalid(codes::BAD_UUID, cause).remedy("make sure that both are of one recording"),
        ))
    }

    fn stream_name(&self, class: usize, instance: Option<u64>) -> String {
        let instance = instance.map(|id| format!(", instance {id}")).unwrap_or_default();
        format!("stream class {}{instance}", self.program.streams[class].id)
    }

    /// Whether a packet's size leads to the end of the file or to another head.
    fn is_framed(&self, packet: &Packet, scanner: &mut Scanner) -> Result<bool> {
        let next = packet.next_offset();
        Ok(packet.is_sized
            && next <= self.file.size
            && (next == self.file.size || !matches!(self.head_at(next, scanner)?, Head::Broken(_))))
    }

    fn accept(&mut self, mut packet: Packet, scanner: &mut Scanner, notes: &mut Vec<Note>) -> Result<Packet> {
        if let Some(index) = &mut self.index {
            notes.extend(
                index.check(self.packets, &packet, self.skipped, &mut scanner.index)?.map(Note::Warning),
            );
        }
        if self.packets == 0 {
            self.uuid = packet.uuid;
            notes.extend(self.other_uuid(&packet).map(Note::Warning));
        }
        let last_size = self.last.map_or(packet.size, |(.., size)| size);
        self.last = Some((packet.class, packet.instance, last_size));
        packet.passed_over = match self.last_end.map(|end| packet.offset - end) {
            Some(0) => 0,
            Some(skipped) if last_size == packet.size && skipped.is_multiple_of(last_size) => {
                skipped / last_size
            }
            None if self.packets == 0 => 0,
            _ => UNKNOWN_COUNT,
        };
        let mut end = packet.next_offset().min(self.file.size);
        // Bytes may be missing from its middle. What follows them must not pass for its events.
        let is_followed = |scanner| Ok::<_, Error>(matches!(self.head_at(end, scanner)?, Head::Sound(_)));
        if scanner.salvage
            && packet.is_sized
            && packet.next_offset() != self.file.size
            && !is_followed(scanner)?
        {
            end = self
                .find_packet(packet.offset + packet.events.start.div_ceil(8), end, scanner)?
                .unwrap_or(end);
        }
        self.last_end = Some(end).filter(|&end| end == packet.next_offset());
        if end < packet.next_offset() {
            packet.cut_at(end);
        } else {
            self.last = Some((packet.class, packet.instance, packet.size));
        }
        packet.number = self.packets;
        (self.offset, self.packets) = (end, self.packets + 1);
        Ok(packet)
    }

    /// Moves on from a head that has `error` to the next packet, or to the end.
    fn step_over(&mut self, mut error: Error, scanner: &mut Scanner) -> Result<Note> {
        let start = std::mem::replace(&mut self.offset, self.file.size);
        let is_first = start == self.skipped;
        if (!is_first || error.finding().code != codes::TRUNCATED)
            && scanner.data.is_zero_from(&self.file, start)?
        {
            return Ok(Note::Warning(zeros::warning(&self.file, start)));
        }
        let searches = scanner.salvage || is_first;
        let next = if searches { self.find_packet(start + 1, self.file.size, scanner)? } else { None };
        if is_first {
            error = stray::suggest_skip(error, &self.file, start, next, &mut scanner.data)?;
        }
        let next = next.unwrap_or(self.file.size);
        if scanner.salvage {
            self.offset = next;
        }
        // The index lists packets that we can't count.
        self.index = None;
        Ok(Note::Damage(error.skipping(next - start, 0)))
    }

    /// The first packet that starts from byte `from` on and before `to`.
    fn find_packet(&self, mut from: u64, to: u64, scanner: &mut Scanner) -> Result<Option<u64>> {
        if !self.program.has_magic() {
            return self.find_by_size(from, to, scanner);
        }
        let search = |bytes: &[u8]| {
            memchr::memchr_iter(MAGIC as u8, bytes).find(|&at| starts_with_magic(&bytes[at..]))
        };
        while let Some(offset) = scanner.data.find(&self.file, from..to, 4, search)? {
            if let Head::Sound(_) = self.head_at(offset, scanner)? {
                return Ok(Some(offset));
            }
            from = offset + 1;
        }
        Ok(None)
    }

    /// Without a magic number, we only trust a packet that lies on the grid of the earlier ones.
    fn find_by_size(&self, from: u64, to: u64, scanner: &mut Scanner) -> Result<Option<u64>> {
        let Some((.., size)) = self.last else { return Ok(None) };
        let first = self.skipped + (from - self.skipped).next_multiple_of(size);
        for offset in (first..to).step_by(size as usize) {
            if matches!(self.head_at(offset, scanner)?, Head::Sound(packet) if packet.size == size) {
                return Ok(Some(offset));
            }
        }
        Ok(None)
    }
}
