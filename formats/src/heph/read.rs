//! The source: turns packets into events and marks, and collects the origin record.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tracebridge_core::{
    Batch, Error, ErrorKind, Head, Input, Patience, Polled, ReadAt, ReadContext, Result, Seal, Section,
    Source, codes,
    model::{Mark, Schema},
    values::PutValues,
};

use super::{
    ahead::ReadAhead,
    catalog::Catalog,
    chunk::Chunk,
    framer::Sealer,
    layout::Setting,
    mapping::Note,
    packets::{self, Packet, Packets},
};
use crate::shared::sequence::Sequence;

/// A batch ends after this much input, so that a long run of options cannot fill memory.
const BATCH_INPUT: u64 = 2 << 20;

pub struct Reader {
    name: PathBuf,
    context: ReadContext,
    packets: Packets,
    catalog: Catalog,
    ahead: ReadAhead,
    /// The same input, if it can be read at any offset, and the parts of it that are to be read next.
    file: Option<ReadAt>,
    later_parts: VecDeque<Range<u64>>,
    first_epoch: Option<u64>,
    epoch: Option<u64>,
    has_origin: bool,
    /// Present when the origin record is wanted.
    origin: Option<Origin>,
    /// By stream, if they are checked.
    counters: Option<BTreeMap<u32, Sequence>>,
    has_datagrams: bool,
}

struct Origin {
    record: Vec<u8>,
    sealer: Sealer,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut packets = Packets::open(input, context)?;
        let has_origin = matches!(packets.peek().and_then(Packet::parse),
            Ok(Packet::Option(setting)) if setting.origin().is_some());
        packets.window.keep_start();
        let first_epoch = find_first_epoch(&mut packets, input.is_capture())?;
        packets.window.rewind()?;
        let origin = first_epoch.filter(|_| has_origin && !context.as_stored);
        Ok(Self {
            name: input.name.clone(),
            context: context.clone(),
            ahead: ReadAhead::new(context, has_origin, origin.is_some()),
            file: input.read_at().ok().filter(|_| origin.is_some()),
            later_parts: VecDeque::new(),
            epoch: first_epoch,
            packets,
            catalog: Catalog::new(first_epoch, origin.is_some(), context.limits),
            first_epoch,
            has_origin,
            origin: origin.map(|epoch| Origin { record: Vec::new(), sealer: Sealer::new(epoch) }),
            counters: (context.thorough || input.datagrams().is_some()).then(BTreeMap::new),
            has_datagrams: input.datagrams().is_some(),
        })
    }

    /// Fills `batch` from the next chunk. Returns false if the next packets are not for the workers.
    fn take_chunk(&mut self, batch: &mut Batch) -> bool {
        if !self.catalog.is_full() {
            let events = self.origin.as_ref().map_or(0, |origin| origin.sealer.packets());
            self.ahead.start_chunks(&mut self.packets.window, self.epoch, events);
        }
        let Some((mut chunk, is_sound)) = self.ahead.next() else { return false };
        if !is_sound || self.settle_ids(&mut chunk).is_none() {
            self.ahead.give_up(&chunk, &mut self.packets.window);
            return false;
        }
        std::mem::swap(batch, &mut chunk.batch);
        if let Some(origin) = &mut self.origin {
            origin.record.append(&mut chunk.record);
            origin.sealer.add_sum(chunk.seal, chunk.events);
        }
        if let Some(counters) = &mut self.counters {
            for (header, offset) in chunk.headers() {
                counters.entry(header.stream).or_default().see(header.counter, offset);
            }
        }
        self.context.advance(chunk.packets.len() as u64);
        self.ahead.recycle(chunk);
        true
    }

    /// Gives the chunk's events the ids of the schema, unless a limit or the cap on shapes is in the way.
    fn settle_ids(&mut self, chunk: &mut Chunk) -> Option<()> {
        let class_of = |body: &Range<usize>| {
            (!self.catalog.is_full()).then(|| self.catalog.look_up(&chunk.buffer[body.clone()]).ok())?
        };
        let classes: Vec<_> = chunk.classes.iter().map(class_of).collect::<Option<_>>()?;
        let streams: Vec<_> =
            chunk.streams.iter().map(|&id| self.catalog.stream(id).ok()).collect::<Option<_>>()?;
        chunk.batch.map_heads(|mut head| {
            head.class = classes[head.class.index()];
            head.stream = streams[head.stream.index()];
            head
        });
        Some(())
    }

    /// Moves on to the next part of the file that is wanted, if there is one.
    fn start_next_part(&mut self) -> bool {
        let Some((file, part)) = self.file.as_ref().zip(self.later_parts.pop_front()) else { return false };
        self.packets.window = file.window(part);
        true
    }

    /// Reads packet by packet, until the batch is full, the input is idle, or it ends.
    fn fill(&mut self, batch: &mut Batch, patience: Patience) -> Result<Polled> {
        let enough = self.packets.offset() + BATCH_INPUT;
        let is_live = self.packets.window.is_live();
        while !batch.is_full() && self.packets.offset() < enough {
            if is_live && !self.packets.wait(patience.deadline(batch)) {
                return Ok(Polled::Idle { watermark: None });
            }
            if self.packets.is_at_end() {
                self.report_counters();
                return Ok(Polled::End);
            }
            if let Err(error) = self.read_packet(batch) {
                batch.rollback();
                self.skip_damage(error, batch)?;
            }
        }
        Ok(Polled::Batch)
    }

    fn report_counters(&mut self) {
        let counters = self.counters.take().unwrap_or_default();
        let late: u64 = counters.values().map(|sequence| sequence.late).sum();
        let disorder = (self.has_datagrams && late > 0).then(|| {
            Error::invalid(codes::DATAGRAMS, format!("events that came out of order, and were kept: {late}"))
        });
        for warning in counters.into_iter().filter_map(counter_gap).chain(disorder) {
            self.context.report.warn(warning.in_file(&self.name));
        }
    }

    #[inline]
    fn read_packet(&mut self, batch: &mut Batch) -> Result<()> {
        let offset = self.packets.offset();
        let bytes = self.packets.peek()?;
        match (Packet::parse(bytes)?, &mut self.origin) {
            (Packet::Event(header, body), origin) => {
                let values = batch.values_mut();
                values.put_word(header.counter.into());
                values.put_word(header.substream);
                let class = self.catalog.decode(body, values)?;
                let stream = self.catalog.stream(header.stream)?;
                batch.commit(Head::new(class, stream, Some(header.start)).until(Some(header.end)));
                if let Some(origin) = origin {
                    origin.sealer.add(bytes);
                }
                if let Some(counters) = &mut self.counters {
                    counters.entry(header.stream).or_default().see(header.counter, offset);
                }
            }
            (Packet::Option(setting @ Setting::Epoch(epoch, _)), Some(origin))
                if Some(epoch) == self.first_epoch =>
            {
                origin.record.extend_from_slice(setting.origin().unwrap_or_default());
            }
            // We write no other option beside a record, so this one has to break the seal.
            (Packet::Option(_), Some(origin)) => origin.sealer.add(bytes),
            (Packet::Option(setting), None) => {
                if let Setting::Epoch(epoch, _) = setting {
                    self.catalog.set_epoch(epoch)?;
                    self.epoch = Some(epoch);
                }
                batch.push_mark(Note::in_file(setting, self.has_origin).to_mark());
            }
        }
        let size = bytes.len();
        self.packets.consume(size);
        Ok(())
    }

    #[cold]
    fn skip_damage(&mut self, error: Error, batch: &mut Batch) -> Result<()> {
        let (start, report) = (self.packets.offset(), &self.context.report);
        // Nothing can be read beyond a failure of the input itself.
        if self.packets.window.failure() == Some(&error) {
            return Err(error);
        }
        let error = error.in_file(&self.name).at_byte(start);
        // A packet over the limit may only have a damaged size. A schema over its limits is not damage.
        let is_framed = self.packets.peek().is_ok();
        if error.kind() == ErrorKind::Limit && is_framed {
            return Err(error);
        }
        let only_zeros = self.packets.resynchronise()?;
        let skipped = self.packets.offset() - start;
        if only_zeros && start > 0 && self.packets.is_at_end() {
            let cause = format!("the file ends in {skipped} zero bytes, which are ignored");
            report.warn(Error::invalid(codes::ZERO_TAIL, cause).in_file(&self.name).at_byte(start));
            return Ok(());
        }
        report.damage(error.skipping(skipped, is_framed.into()))?;
        batch.push_mark(Mark::gap(None, skipped));
        Ok(())
    }
}

/// The warning for a stream in which some numbers never came.
fn counter_gap((stream, sequence): (u32, Sequence)) -> Option<Error> {
    let [_, offset] = sequence.gaps().first()?.places;
    let cause = format!("the counter of stream {stream} skips {} events", sequence.missing());
    let remedy = "unless the trace was filtered, look for lost packets between the program and the file";
    Some(Error::invalid(codes::COUNTER_GAP, cause).at_byte(offset).remedy(remedy))
}

/// The first epoch applies to the events before it too. In a real file it is the first packet.
/// A capture that has missed that one may never get another.
fn find_first_epoch(packets: &mut Packets, is_capture: bool) -> Result<Option<u64>> {
    while !packets.is_at_end() {
        match packets.peek().and_then(|bytes| Ok((Packet::parse(bytes)?, bytes.len()))) {
            Ok((Packet::Option(Setting::Epoch(epoch, _)), _)) => return Ok(Some(epoch)),
            Ok((Packet::Event(..), _)) if is_capture => break,
            Ok((_, size)) => packets.consume(size),
            Err(_) => _ = packets.resynchronise()?,
        }
    }
    Ok(None)
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        self.catalog.schema()
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        if self.take_chunk(batch) {
            batch.set_schema(self.catalog.schema());
            return Ok(Polled::Batch);
        }
        let start = self.packets.offset();
        let filled = self.fill(batch, Patience::new(patience));
        batch.set_schema(self.catalog.schema());
        self.context.advance(self.packets.offset() - start);
        let polled = filled.map_err(|error| error.in_file(&self.name))?;
        let goes_on = self.packets.offset() > start || (polled == Polled::End && self.start_next_part());
        Ok(if goes_on { Polled::Batch } else { polled })
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let epoch = self.first_epoch.map_or("none".to_owned(), |epoch| format!("{epoch} ns"));
        vec![("compression", "none".to_owned()), ("epoch", epoch)]
    }

    fn has_origin(&self) -> bool {
        self.has_origin
    }

    fn read_origin(&mut self, record: &mut Vec<u8>) -> Result<()> {
        if let Some(origin) = &mut self.origin {
            record.append(&mut origin.record);
        }
        Ok(())
    }

    fn origin_end(&mut self, size: usize) -> Option<Vec<u8>> {
        let file = self.file.as_ref()?;
        let end = file.load(file.size().saturating_sub(size as u64), size as u64).ok()?;
        Some(packets::trailing_options(&end).iter().filter_map(|it| it.origin()).flatten().copied().collect())
    }

    fn read_only(&mut self, sections: &[Section]) -> bool {
        let Some((file, origin)) = self.file.as_ref().zip(self.origin.as_mut()) else { return false };
        origin.record.clear();
        self.ahead.reset();
        self.packets.window = file.window(0..0);
        self.later_parts = sections.iter().map(|section| section.places.clone()).collect();
        true
    }

    fn seal(&self) -> Seal {
        self.origin.as_ref().map(|origin| origin.sealer.seal()).unwrap_or_default()
    }
}
