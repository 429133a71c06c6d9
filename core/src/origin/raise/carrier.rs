//! Reads a converted file as two things at once: the segments of its record, and its events.

use std::{
    collections::VecDeque,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{Polled, ReadContext, Section, Source},
    origin::{
        mismatch,
        record::{Closing, Opening, from_json},
        segment::{self, Kind, Parsed},
    },
};

/// Events that may wait for their segment. More than this have surely lost it.
const MOST_WAITING_BATCHES: usize = 64;
/// How much of the record's end is searched for the closing, step by step.
const END_SIZES: [usize; 3] = [64 << 10, 1 << 20, 16 << 20];
const LONG_WAIT: Duration = Duration::from_secs(1);

/// What comes next in the record.
pub(in crate::origin) enum Next {
    Segment(Kind, Vec<u8>),
    /// The input has nothing more yet.
    Idle,
    /// The input has ended.
    Missing,
}

pub(in crate::origin) struct Carrier {
    pub(in crate::origin) source: Box<dyn Source>,
    pub(in crate::origin) context: ReadContext,
    pub(in crate::origin) is_thinned: bool,
    name: PathBuf,
    record: Vec<u8>,
    /// Batches that were read in search of more of the record.
    waiting: VecDeque<Batch>,
    /// A batch of which the last run took only the start, and the events that are left of it.
    begun: Option<(Arc<Batch>, Range<usize>)>,
    spare: Vec<Batch>,
    ended: bool,
    /// The source's own error, held back until the events before it are raised.
    failure: Option<Error>,
    events: u64,
    damaged: bool,
}

impl Carrier {
    pub(in crate::origin) fn new(source: Box<dyn Source>, name: &Path, context: &ReadContext) -> Self {
        Self {
            source,
            context: context.clone(),
            is_thinned: false,
            name: name.to_owned(),
            record: Vec::new(),
            waiting: VecDeque::new(),
            begun: None,
            spare: Vec::new(),
            ended: false,
            failure: None,
            events: 0,
            damaged: false,
        }
    }

    pub(in crate::origin) fn opening(&mut self) -> Result<Opening> {
        loop {
            return match self.parse_segment(LONG_WAIT)? {
                None => continue,
                Some(Parsed::Segment(Kind::Opening, payload)) => from_json(&payload, &self.context.limits)
                    .inspect(|opening: &Opening| self.is_thinned = opening.thinned),
                _ => Err(mismatch("the start of the origin record is cut or damaged").salvage_remedy(
                    "pass --as-stored, with --salvage if need be, to read the events without it",
                )),
            };
        }
    }

    /// Notices metadata that another tool changed, before the record gives out the old one.
    pub(in crate::origin) fn check_metadata(&mut self) -> Result<()> {
        let Some(found) = self.source.metadata_seal() else { return Ok(()) };
        if self.find_closing().and_then(|closing| closing.metadata_seal).is_none_or(|wanted| wanted == found)
        {
            return Ok(());
        }
        let cause =
            "the metadata was changed after the trace was converted, and its origin record has the old one";
        self.own_damage(mismatch(cause).salvage_remedy(
            "pass --as-stored to read it as it is now; to remove a value for good, convert with --redact or --drop-field",
        ))
    }

    /// The next sound segment.
    pub(in crate::origin) fn segment(&mut self, patience: Duration) -> Result<Next> {
        loop {
            match self.parse_segment(patience)? {
                Some(Parsed::Segment(kind, payload)) => return Ok(Next::Segment(kind, payload)),
                Some(Parsed::Damaged) => {
                    self.damage(mismatch("a segment of the origin record is damaged"))?
                }
                Some(Parsed::Incomplete) => return Ok(Next::Missing),
                None => return Ok(Next::Idle),
            }
        }
    }

    /// None if the input is idle.
    fn parse_segment(&mut self, patience: Duration) -> Result<Option<Parsed>> {
        let mut is_idle = false;
        loop {
            let (parsed, used) = segment::parse(&self.record, &self.context.limits)?;
            self.record.drain(..used);
            if parsed != Parsed::Incomplete {
                return Ok(Some(parsed));
            }
            let held = self.record.len();
            self.source.read_origin(&mut self.record)?;
            if self.record.len() > held {
                continue;
            } else if self.ended || is_idle {
                return Ok(self.ended.then_some(Parsed::Incomplete));
            }
            let mut batch = self.spare.pop().unwrap_or_default();
            is_idle = matches!(self.poll_source(&mut batch, patience), Polled::Idle { .. });
            if !batch.is_empty() {
                self.waiting.drain(..self.waiting.len().saturating_sub(MOST_WAITING_BATCHES));
                self.waiting.push_back(batch);
            }
        }
    }

    /// Gets the next stored batch. The source's error ends them, and is kept for later.
    pub(in crate::origin) fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Polled {
        let Some(waiting) = self.waiting.pop_front() else { return self.poll_source(batch, patience) };
        self.spare.push(std::mem::replace(batch, waiting));
        Polled::Batch
    }

    /// The same, however long it takes. Returns false at the end.
    pub(super) fn read(&mut self, batch: &mut Batch) -> bool {
        Polled::wait(|patience| Ok(self.poll(batch, patience))) == Ok(true)
    }

    /// Reads what follows the last run. Returns false if the input is idle before its end.
    pub(super) fn read_to_end(&mut self, patience: Duration) -> bool {
        let mut surplus = Batch::default();
        loop {
            match self.poll(&mut surplus, patience) {
                Polled::Batch => {}
                Polled::Idle { .. } => return false,
                Polled::End => return true,
            }
        }
    }

    /// Adds the next events to `stored`, until none is `lacking` or they end. Returns false if the input is idle first.
    pub(super) fn gather(
        &mut self,
        stored: &mut Vec<(Arc<Batch>, Range<usize>)>,
        lacking: &mut usize,
        patience: Duration,
    ) -> bool {
        while *lacking > 0 {
            let Some((batch, events)) = self.begun.take() else {
                let mut batch = self.spare.pop().unwrap_or_default();
                match self.poll(&mut batch, patience) {
                    Polled::Batch => {
                        let all = 0..batch.len();
                        self.begun = Some((Arc::new(batch), all));
                    }
                    Polled::Idle { .. } => return false,
                    Polled::End => break,
                }
                continue;
            };
            let end = events.start + events.len().min(*lacking);
            *lacking -= end - events.start;
            self.begun = (end < events.end).then(|| (Arc::clone(&batch), end..events.end));
            stored.push((batch, events.start..end));
        }
        true
    }

    /// Takes back a batch that [`Carrier::gather`] gave out.
    pub(super) fn recycle(&mut self, batch: Arc<Batch>) {
        self.spare.extend(Arc::into_inner(batch));
    }

    fn poll_source(&mut self, batch: &mut Batch, patience: Duration) -> Polled {
        batch.clear();
        while !self.ended && batch.is_empty() {
            match self.source.poll(batch, patience) {
                Ok(Polled::Batch) => {}
                Ok(Polled::Idle { .. }) => return Polled::Idle { watermark: None },
                Ok(Polled::End) => self.ended = true,
                Err(failure) => {
                    self.ended = true;
                    self.failure = Some(failure);
                }
            }
            self.events += batch.len() as u64;
        }
        Polled::of_read(!batch.is_empty())
    }

    /// The closing, if the source can get at the end of the record without reading up to it.
    pub(super) fn find_closing(&mut self) -> Option<Closing> {
        for size in END_SIZES {
            let end = self.source.origin_end(size)?;
            if let Some(payload) = segment::find_closing(&end, &self.context.limits) {
                return from_json(&payload, &self.context.limits).ok();
            }
        }
        None
    }

    /// Starts again, with only the events and the record of `sections`, if the source can.
    pub(super) fn read_only(&mut self, sections: &[Section]) -> bool {
        let has_moved = self.failure.is_none() && self.source.read_only(sections);
        if has_moved {
            self.record.clear();
            self.waiting.clear();
            self.ended = false;
        }
        has_moved
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Reports damage. Where the source has failed, that is the cause, and the better message.
    pub(in crate::origin) fn damage(&mut self, damage: Error) -> Result<()> {
        self.pass_on_failure()?;
        self.own_damage(damage)
    }

    /// Reports damage that lies before any failure of the source.
    pub(super) fn own_damage(&mut self, damage: Error) -> Result<()> {
        self.damaged = true;
        self.context.report.damage(damage.in_file(&self.name))
    }

    pub(in crate::origin) fn damage_of_missing_end(&mut self) -> Result<()> {
        self.damage(mismatch("the file is cut: its origin record has no end"))
    }

    pub(in crate::origin) fn pass_on_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Compares the totals, once all events have been read.
    pub(in crate::origin) fn close(&mut self, closing: &Closing) -> Result<()> {
        self.pass_on_failure()?;
        let found = self.events;
        let wanted = closing.stored_events;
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
