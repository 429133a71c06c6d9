//! Cuts the parts of the input into records, unpacks those of `-z`, and finds the way back after damage.

use std::{collections::VecDeque, time::Instant};

use tracebridge_core::{ByteWindow, Error, ErrorKind, Limit, ReadContext, Result, codes};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::{
    container::Part,
    queue::{Place, Queue},
    record::{HEADER, Header, Record, kind},
    session::{Session, feature, malformed},
};
use crate::shared::tracepoints::bytes::{Bytes, Endian};

/// So many sound records in a row show that damage has ended.
const PROOF: usize = 3;
const LARGEST_RECORD: usize = 1 << 16;
/// How much is unpacked at once.
const UNPACKED: usize = 256 << 10;

/// What a step of the intake has met.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Records,
    /// The bytes that salvage has skipped.
    Gap(u64),
    Idle,
    End,
}

pub struct Intake {
    parts: VecDeque<Part>,
    /// The number of the first of those.
    part: usize,
    /// Whether rounds count. Those of one file of a folder say nothing of the others.
    has_rounds: bool,
    pub session: Session,
    pub queue: Queue,
    context: ReadContext,
    unpacking: Unpacking,
    /// The types of record that were left out with a warning.
    left_out: Vec<u32>,
}

/// The one zstd stream that runs through all compressed records of a part.
#[derive(Default)]
struct Unpacking {
    decoder: Option<Decoder<'static>>,
    /// The start of a record whose rest is still to come.
    bytes: Vec<u8>,
    total: u64,
    has_failed: bool,
}

fn cut() -> Error {
    Error::invalid(codes::TRUNCATED, "the data ends inside a record")
}

impl Intake {
    pub fn new(parts: Vec<Part>, session: Session, queue: Queue, context: ReadContext) -> Self {
        Self {
            has_rounds: parts.len() == 1,
            parts: parts.into(),
            part: 0,
            session,
            queue,
            context,
            unpacking: Unpacking::default(),
            left_out: Vec::new(),
        }
    }

    /// Takes in some records. With a `deadline`, it waits no longer for a pipe.
    pub fn step(&mut self, deadline: Option<Instant>) -> Result<Step> {
        let Some(mut part) = self.parts.pop_front() else { return Ok(Step::End) };
        let start = part.window.offset();
        let outcome = self.step_in(&mut part.window, deadline);
        self.context.advance(part.window.offset() - start);
        let outcome = match outcome {
            Err(error)
                if matches!(error.kind(), ErrorKind::Invalid) && part.window.failure() != Some(&error) =>
            {
                let skipped = error.finding().skipped_bytes;
                self.context
                    .report
                    .damage(error.in_file(&part.name).at_byte(start))
                    .map(|()| Step::Gap(skipped))
            }
            outcome => outcome.map_err(|error| error.in_file(&part.name)),
        };
        if outcome == Ok(Step::End) {
            self.part += 1;
            self.unpacking = Unpacking { total: self.unpacking.total, ..Unpacking::default() };
            return Ok(Step::Records);
        }
        self.parts.push_front(part);
        outcome
    }

    /// Damage is an error, with the window moved past it.
    fn step_in(&mut self, window: &mut ByteWindow, deadline: Option<Instant>) -> Result<Step> {
        let endian = self.session.endian;
        let has_come =
            |window: &mut ByteWindow, size| deadline.is_none_or(|deadline| window.wait(size, deadline));
        if !has_come(window, HEADER) {
            return Ok(Step::Idle);
        }
        if window.is_at_end() {
            let rest = std::mem::take(&mut self.unpacking.bytes).len();
            return if rest == 0 { Ok(Step::End) } else { Err(cut().skipping(rest as u64, 1)) };
        }
        let header = Header::of(window.peek(HEADER)?, endian);
        if let Some(Header { kind, size, .. }) = header.filter(|header| !header.is_sound()) {
            let error =
                Error::invalid(codes::BAD_SIZE, format!("no record has the type {kind} and the size {size}"));
            return Err(error.skipping(resynchronise(window, endian)?, 0));
        }
        let size = header.map_or(HEADER, |header| header.size);
        if !has_come(window, size) {
            return Ok(Step::Idle);
        }
        let place = Place { part: self.part, offset: window.offset(), is_packed: false };
        let Some(record) = Record::of(window.peek(size)?, endian) else {
            return Err(cut().skipping(resynchronise(window, endian)?, 1));
        };
        if record.header.is_from_kernel() {
            let taken = self.queue_all(window.held(), place)?;
            window.consume(taken);
            return Ok(Step::Records);
        }
        let mut body = record.body;
        let (kind, outcome) = (record.header.kind, self.take_own(record, place));
        // These are followed by data that their size does not count.
        let following = match kind {
            kind::TRACING_DATA => body.u32().map(u64::from),
            kind::AUXTRACE => body.u64(),
            _ => None,
        };
        window.consume(size);
        match following {
            Some(size) if kind == kind::TRACING_DATA => self.read_tracing_data(window, size)?,
            Some(size) => skip(window, size)?,
            None => {}
        }
        outcome.map(|()| Step::Records).map_err(|error| error.skipping(size as u64, 0))
    }

    /// Queues the whole records of the kernel that `bytes` start with, and returns their size.
    fn queue_all(&mut self, bytes: &[u8], mut place: Place) -> Result<usize> {
        let mut rest = bytes;
        while let Some(record) = Record::of(rest, self.session.endian)
            && record.header.is_sound()
            && record.header.is_from_kernel()
        {
            let (whole, later) = rest.split_at(record.header.size);
            self.queue.push(whole, self.session.attrs.time_of(&record), place)?;
            place.offset += if place.is_packed { 0 } else { whole.len() as u64 };
            rest = later;
        }
        Ok(bytes.len() - rest.len())
    }

    /// Takes in a record that perf itself has written.
    fn take_own(&mut self, record: Record<'_>, place: Place) -> Result<()> {
        let mut body = record.body;
        match record.header.kind {
            kind::FINISHED_ROUND if self.has_rounds => self.queue.end_round(),
            kind::COMPRESSED if !place.is_packed => self.unpack(body.rest, place)?,
            kind::COMPRESSED_ALIGNED if !place.is_packed => {
                self.unpack(body.sized64().ok_or_else(|| malformed("a compressed record"))?, place)?;
            }
            kind::AUXTRACE => {
                self.leave_out(kind::AUXTRACE, "the processor's own trace, such as Intel PT, is")
            }
            kind::STAT => self.leave_out(kind::STAT, "the counts of `perf stat` are"),
            _ => self.session.add_record(record, &self.context.limits)?,
        }
        Ok(())
    }

    fn leave_out(&mut self, kind: u32, what: &str) {
        if !self.left_out.contains(&kind) {
            self.left_out.push(kind);
            let warning = Error::invalid(codes::NOT_KEPT, format!("{what} left out"));
            self.context.report.warn(warning.remedy("keep the original, which `perf script` can decode"));
        }
    }

    fn read_tracing_data(&mut self, window: &mut ByteWindow, size: u64) -> Result<()> {
        self.session.grow(size, &self.context.limits)?;
        let bytes = window.peek(size as usize)?;
        let bytes = &bytes[..bytes.len().min(size as usize)];
        let read = self.session.read_feature(feature::TRACING_DATA, Bytes::new(bytes, self.session.endian));
        skip(window, size)?;
        read.ok_or_else(|| malformed("the description of the tracepoints"))
    }

    fn unpack(&mut self, packed: &[u8], place: Place) -> Result<()> {
        self.session.is_compressed = true;
        if self.unpacking.has_failed {
            return Err(Error::invalid(
                codes::BAD_COMPRESSION,
                "compressed records go on from a damaged one",
            ));
        }
        let mut decoder = self.unpacking.decoder.take().map_or_else(Decoder::new, Ok)?;
        let mut bytes = std::mem::take(&mut self.unpacking.bytes);
        let mut input = InBuffer::around(packed);
        self.unpacking.has_failed = true;
        loop {
            let before = bytes.len();
            bytes.reserve(UNPACKED);
            decoder.run(&mut input, &mut OutBuffer::around_pos(&mut bytes, before)).map_err(|error| {
                Error::invalid(codes::BAD_COMPRESSION, format!("a compressed record is damaged: {error}"))
            })?;
            if bytes.len() == before && input.pos() == packed.len() {
                break;
            }
            self.unpacking.total += (bytes.len() - before) as u64;
            self.context.limits.check(
                Limit::UnpackedSize,
                self.unpacking.total,
                "the size of the unpacked records",
            )?;
            let taken = self.take_unpacked(&bytes, Place { is_packed: true, ..place })?;
            bytes.drain(..taken);
        }
        self.unpacking =
            Unpacking { decoder: Some(decoder), bytes, total: self.unpacking.total, has_failed: false };
        Ok(())
    }

    /// Takes in the whole records that `bytes` start with, and returns their size.
    fn take_unpacked(&mut self, bytes: &[u8], place: Place) -> Result<usize> {
        let mut taken = 0;
        loop {
            taken += self.queue_all(&bytes[taken..], place)?;
            if Header::of(&bytes[taken..], self.session.endian).is_some_and(|header| !header.is_sound()) {
                return Err(Error::invalid(
                    codes::BAD_COMPRESSION,
                    "a compressed record unpacks to no records",
                ));
            }
            let Some(record) = Record::of(&bytes[taken..], self.session.endian) else { return Ok(taken) };
            self.take_own(record, place)?;
            taken += record.header.size;
        }
    }
}

fn skip(window: &mut ByteWindow, mut size: u64) -> Result<()> {
    while size > 0 {
        let held = window.peek(1)?.len().min(usize::try_from(size).unwrap_or(usize::MAX));
        if held == 0 {
            return Err(cut());
        }
        window.consume(held);
        size -= held as u64;
    }
    Ok(())
}

/// Moves to the next place where sound records follow each other, or to the end. Returns how far that was.
fn resynchronise(window: &mut ByteWindow, endian: Endian) -> Result<u64> {
    let start = window.offset();
    loop {
        window.consume(1);
        let bytes = window.peek(PROOF * LARGEST_RECORD)?;
        if bytes.is_empty() || starts_with_records(bytes, endian) {
            return Ok(window.offset() - start);
        }
    }
}

fn starts_with_records(mut bytes: &[u8], endian: Endian) -> bool {
    for _ in 0..PROOF {
        let is_likely =
            |header: Header| header.is_sound() && (header.size.is_multiple_of(8) || !header.is_from_kernel());
        match Record::of(bytes, endian) {
            Some(record) if is_likely(record.header) => bytes = &bytes[record.header.size..],
            _ => return bytes.is_empty(),
        }
    }
    true
}
