//! The source: takes packet after packet from the file, and from the packets that are compressed.

mod annotations;
mod classes;
mod clocks;
mod declarations;
mod framing;
mod ftrace;
mod opening;
mod output;
mod packet;
mod repeats;
mod sequence;
#[cfg(test)]
mod tests;
mod track_event;
mod tracks;

use std::{path::PathBuf, sync::Arc, time::Duration};

use tracebridge_core::{
    Batch, ByteWindow, Error, Input, Limit, Patience, Polled, ReadContext, Result, Source, codes,
    model::{Mark, Schema},
};

pub(super) use self::framing::rate;
use self::{
    framing::{Frame, TAG, frame, inflate, starts_packet},
    opening::Opening,
    output::Failure,
    packet::{Decoder, Outcome},
    tracks::Ahead,
};
use super::wire::{Fields, Malformed};

/// The name of the clock that the trace's times are on.
pub(super) const TRACE_CLOCK: &str = "trace";
/// How much of the start is searched for snapshots of clocks.
const OPENING: usize = 1 << 20;
/// How far beyond an event its track's descriptor is looked for. Twice this stays in the processor's cache.
const LOOK_AHEAD: usize = 128 << 10;

/// The packets of a compressed one.
#[derive(Default)]
struct Inner {
    packets: Vec<u8>,
    at: usize,
    /// Where the compressed packet starts in the file.
    offset: u64,
}

pub(super) struct Reader {
    name: PathBuf,
    context: ReadContext,
    window: ByteWindow,
    decoder: Decoder,
    inner: Inner,
    /// Whether packets are read as they come, with no look at those that have not.
    is_prompt: bool,
    compressed_packets: u64,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut window = input.window(context)?;
        let is_prompt = input.is_capture() || context.prompt && window.is_live();
        // A failure comes again when its place is reached.
        _ = window.peek(if is_prompt { 1 } else { OPENING });
        let start = &window.held()[..window.held().len().min(OPENING)];
        Ok(Self {
            name: input.name.clone(),
            context: context.clone(),
            decoder: Decoder::new(Opening::of(start, &context.limits), context.limits),
            window,
            inner: Inner::default(),
            is_prompt,
            compressed_packets: 0,
        })
    }

    fn fill(&mut self, patience: Patience) -> Result<Polled> {
        while !self.decoder.output().batch.is_full() {
            if self.inner.at < self.inner.packets.len() {
                self.read_inner()?;
                continue;
            }
            let needed = match frame(self.window.held()) {
                Frame::Packet(_, size) => size as u64,
                Frame::Short(size) => size,
                Frame::Other => 1,
            };
            let is_possible = self.window.remaining().is_none_or(|left| needed <= left);
            if let Err(refusal) = self.context.limits.check(Limit::BlockSize, needed, "a packet's size") {
                self.skip_damage(if is_possible { refusal } else { cut_short() })?;
                continue;
            }
            let needed = if is_possible { needed as usize } else { 1 };
            if self.is_prompt && !self.window.wait(needed, patience.deadline(&self.decoder.output().batch)) {
                return Ok(Polled::Idle { watermark: None });
            }
            let wanted = if self.is_prompt { needed } else { needed + 2 * LOOK_AHEAD };
            if self.window.held().len() < wanted.min(needed + LOOK_AHEAD) {
                _ = self.window.peek(wanted);
            }
            let held = self.window.peek(needed)?;
            match frame(held) {
                Frame::Packet(..) => self.read_held()?,
                Frame::Short(_) if held.is_empty() => return Ok(Polled::End),
                Frame::Short(_) if held.len() >= needed && is_possible => {}
                Frame::Short(_) => self.skip_damage(cut_short())?,
                Frame::Other => self.skip_other()?,
            }
        }
        Ok(Polled::Batch)
    }

    /// Reads the first packet that is held, and those after it that have enough bytes beyond them.
    fn read_held(&mut self) -> Result<()> {
        let (held, offset) = (self.window.held(), self.window.offset());
        let spared =
            if self.is_prompt || self.window.remaining() == Some(held.len() as u64) { 0 } else { LOOK_AHEAD };
        let (mut at, mut failure) = (0, None);
        while let Frame::Packet(packet, size) = frame(&held[at..])
            && (at == 0 || at + size + spared <= held.len() && !self.decoder.output().batch.is_full())
        {
            let later = &held[at + size..];
            let ahead =
                Ahead { packets: &later[..later.len().min(LOOK_AHEAD)], offset: offset + (at + size) as u64 };
            match self.decoder.read(packet, ahead) {
                Ok(Outcome::Done) => at += size,
                Ok(Outcome::Compressed(number, compressed)) => {
                    let unpacked = inflate(number, compressed, &self.context.limits, &mut self.inner.packets);
                    (self.inner.at, self.inner.offset) = (0, offset + at as u64);
                    self.compressed_packets += 1;
                    self.decoder.forget_search();
                    match unpacked {
                        Ok(()) => at += size,
                        Err(error) => {
                            self.inner.packets.clear();
                            failure = Some(Ok(error));
                        }
                    }
                    break;
                }
                Err(Failure::Malformed(fault)) => failure = Some(Ok(malformed(fault))),
                Err(Failure::Refused(error)) => failure = Some(Err(error)),
            }
            if failure.is_some() {
                break;
            }
        }
        self.window.consume(at);
        match failure {
            Some(Ok(damage)) => self.skip_damage(damage),
            Some(Err(refusal)) => Err(refusal.at_byte(self.window.offset())),
            None => Ok(()),
        }
    }

    fn read_inner(&mut self) -> Result<()> {
        let Inner { packets, at, offset } = &mut self.inner;
        let rest = &packets[*at..];
        let (fault, size) = match frame(rest) {
            Frame::Packet(packet, size) => {
                let ahead = Ahead { packets: &rest[size..], offset: (*at + size) as u64 };
                match self.decoder.read(packet, ahead) {
                    Ok(Outcome::Done) => (None, size),
                    Ok(Outcome::Compressed(..)) => {
                        (Some(Malformed("a compressed packet holds another")), size)
                    }
                    Err(Failure::Malformed(fault)) => (Some(fault), size),
                    Err(Failure::Refused(error)) => return Err(error.at_byte(*offset)),
                }
            }
            _ => (Some(Malformed("a compressed packet holds something other than packets")), rest.len()),
        };
        *at += size;
        if *at == packets.len() {
            self.decoder.forget_search();
        }
        if let Some(fault) = fault {
            self.context
                .report
                .damage(malformed(fault).in_file(&self.name).at_byte(*offset).skipping(size as u64, 1))?;
            self.decoder.output_mut().batch.push_mark(Mark::gap(None, size as u64));
        }
        Ok(())
    }

    /// Deals with something other than a packet: zeros at the end, a field that Perfetto would pass over, or damage.
    #[cold]
    fn skip_other(&mut self) -> Result<()> {
        let (held, start) = (self.window.held(), self.window.offset());
        let warn = |code, cause: String| {
            self.context.report.warn(Error::invalid(code, cause).in_file(&self.name).at_byte(start))
        };
        let stray = Fields(held).sound().next().filter(|field| field.number > 1 && start > 0);
        if let Some(size) = stray.map(|field| field.raw.len())
            && (starts_packet(&held[size..], true) || self.window.remaining() == Some(size as u64))
        {
            warn(
                codes::NOT_KEPT,
                format!("a field of {size} bytes lies between the packets, and is left out"),
            );
            self.window.consume(size);
            return Ok(());
        }
        while let zeros @ 1.. = self.window.peek(1)?.iter().take_while(|&&byte| byte == 0).count() {
            self.window.consume(zeros);
        }
        if start > 0 && self.window.is_at_end() {
            warn(
                codes::ZERO_TAIL,
                format!("the file ends in {} zero bytes, which are ignored", self.window.offset() - start),
            );
            return Ok(());
        }
        self.skip_from(start, Error::invalid(codes::BAD_MAGIC, "no packet starts here"))
    }

    #[cold]
    fn skip_damage(&mut self, error: Error) -> Result<()> {
        let start = self.window.offset();
        self.window.consume(1);
        self.skip_from(start, error)
    }

    /// Goes on with the next packet, wherever that is. The damage began at `start`.
    fn skip_from(&mut self, start: u64, error: Error) -> Result<()> {
        /// A packet that is larger is not found after damage.
        const LARGEST: usize = 4 << 20;
        let error = error.in_file(&self.name).at_byte(start);
        if !self.context.report.is_salvaging() {
            self.context.report.damage(error.clone())?;
        }
        loop {
            let is_whole = self.window.peek(2 * LARGEST).map_or(true, |held| held.len() < 2 * LARGEST);
            let held = self.window.held();
            let searched = if is_whole { held.len() } else { LARGEST };
            let starts = |&at: &usize| starts_packet(&held[at..held.len().min(at + LARGEST)], is_whole);
            let found = memchr::memchr_iter(TAG, &held[..searched]).find(starts);
            self.window.consume(found.unwrap_or(searched));
            if found.is_some() || is_whole {
                break;
            }
        }
        let skipped = self.window.offset() - start;
        self.decoder.forget_search();
        self.context.report.damage(error.skipping(skipped, 0))?;
        self.decoder.output_mut().batch.push_mark(Mark::gap(None, skipped));
        Ok(())
    }
}

fn cut_short() -> Error {
    Error::invalid(codes::TRUNCATED, "the file ends inside a packet")
}

fn malformed(Malformed(cause): Malformed) -> Error {
    Error::invalid(codes::BAD_EVENT, format!("a packet is malformed: {cause}"))
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.decoder.output().catalog.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = self.window.offset();
        let polled = self.fill(Patience::new(patience));
        batch.clear();
        std::mem::swap(batch, &mut self.decoder.output_mut().batch);
        batch.set_schema(self.schema());
        self.context.advance(self.window.offset() - start);
        let polled = polled.map_err(|error| error.in_file(&self.name))?;
        if polled == Polled::End {
            self.decoder
                .take_warnings()
                .into_iter()
                .for_each(|it| self.context.report.warn(it.in_file(&self.name)));
        }
        Ok(if batch.is_empty() { polled } else { Polled::Batch })
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let compressed = (self.compressed_packets > 0).then(|| self.compressed_packets.to_string());
        compressed.map(|count| ("compressed packets", count)).into_iter().collect()
    }
}
