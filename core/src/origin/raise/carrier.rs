//! Reads a converted file as two things at once: the segments of its record, and its events.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{ReadContext, Source},
    origin::{
        mismatch,
        record::{Closing, Opening, from_json},
        segment::{self, Kind, Parsed},
    },
};

/// Events that may wait for their segment. More than this have surely lost it.
const MOST_WAITING_BATCHES: usize = 64;

pub(in crate::origin) struct Carrier {
    pub(in crate::origin) source: Box<dyn Source>,
    pub(in crate::origin) context: ReadContext,
    pub(in crate::origin) is_thinned: bool,
    name: PathBuf,
    record: Vec<u8>,
    /// Batches that were read in search of more of the record.
    waiting: VecDeque<Batch>,
    ended: bool,
    /// The source's own error, held back until the events before it are raised.
    failure: Option<Error>,
    events: u64,
    damaged: bool,
}

impl Carrier {
    pub(in crate::origin) fn new(source: Box<dyn Source>, name: &Path, context: &ReadContext) -> Self {
        let (context, name) = (context.clone(), name.to_owned());
        let (record, waiting) = Default::default();
        Self {
            source,
            context,
            name,
            record,
            waiting,
            ended: false,
            failure: None,
            events: 0,
            damaged: false,
            is_thinned: false,
        }
    }

    pub(in crate::origin) fn opening(&mut self) -> Result<Opening> {
        match self.parse_segment()? {
            Parsed::Segment(Kind::Opening, payload) => from_json(&payload, &self.context.limits)
                .inspect(|opening: &Opening| self.is_thinned = opening.thinned),
            _ => Err(mismatch("the start of the origin record is cut or damaged").salvage_remedy(
                "pass --as-stored, with --salvage if need be, to read the events without it",
            )),
        }
    }

    /// The next sound segment. Without one, the record is cut.
    pub(in crate::origin) fn segment(&mut self) -> Result<Option<(Kind, Vec<u8>)>> {
        loop {
            match self.parse_segment()? {
                Parsed::Segment(kind, payload) => return Ok(Some((kind, payload))),
                Parsed::Damaged => self.damage(mismatch("a segment of the origin record is damaged"))?,
                Parsed::Incomplete => {
                    return self
                        .damage(mismatch("the file is cut: its origin record has no end"))
                        .map(|()| None);
                }
            }
        }
    }

    fn parse_segment(&mut self) -> Result<Parsed> {
        loop {
            let (parsed, used) = segment::parse(&self.record, &self.context.limits)?;
            self.record.drain(..used);
            if parsed != Parsed::Incomplete {
                return Ok(parsed);
            }
            let held = self.record.len();
            self.source.read_origin(&mut self.record)?;
            if self.record.len() == held {
                let mut batch = Batch::default();
                if self.ended {
                    return Ok(Parsed::Incomplete);
                } else if self.read_source(&mut batch) {
                    self.waiting.drain(..self.waiting.len().saturating_sub(MOST_WAITING_BATCHES));
                    self.waiting.push_back(batch);
                }
            }
        }
    }

    /// Gets the next stored batch. The source's error ends them, and is kept for later.
    pub(in crate::origin) fn read(&mut self, batch: &mut Batch) -> bool {
        self.waiting.pop_front().map(|waiting| *batch = waiting).is_some() || self.read_source(batch)
    }

    fn read_source(&mut self, batch: &mut Batch) -> bool {
        batch.clear();
        while !self.ended && batch.is_empty() {
            let outcome = self.source.read(batch);
            self.ended = outcome != Ok(true);
            self.failure = outcome.err();
            self.events += batch.len() as u64;
        }
        !batch.is_empty()
    }

    /// Reports damage. Where the source has failed, that is the cause, and the better message.
    pub(in crate::origin) fn damage(&mut self, damage: Error) -> Result<()> {
        self.pass_on_failure()?;
        self.damaged = true;
        self.context.report.damage(damage.in_file(&self.name))
    }

    pub(in crate::origin) fn pass_on_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Compares the totals, once all events have been read.
    pub(in crate::origin) fn close(&mut self, closing: &Closing) -> Result<()> {
        self.pass_on_failure()?;
        let (found, wanted) = (self.events, closing.stored_events);
        if self.damaged {
            Ok(())
        } else if found != wanted {
            let cause = format!(
                "the file was cut or changed: it has {found} events, and its origin record says {wanted}"
            );
            self.damage(mismatch(cause).skipping(0, wanted.saturating_sub(found)))
        } else if self.source.seal() != closing.seal {
            self.damage(mismatch(
                "the file was changed after it was converted: it no longer fits its origin record",
            ))
        } else {
            Ok(())
        }
    }
}
