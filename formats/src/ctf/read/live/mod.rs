//! The source of a trace that is still being made. Specified in `spec/ctf-live.md`.
//!
//! A [`feed`] brings bytes from a [`relay`], a [`folder`] or a [`pipe`]. The [`intake`] adds each [`trace`] to
//! the schema, has each [`link`] cut into packets, and queues those in a [`lane`] for each stream. From there
//! on, decoding and merging are those of files.

mod feed;
mod folder;
mod intake;
mod lane;
mod link;
mod pipe;
mod relay;
mod reorder;
mod trace;

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tracebridge_core::{
    Batch, Error, Input, Merger, Patience, Polled, ReadContext, Result, Source, codes,
    model::{Schema, Trace},
};

pub(in crate::ctf) use self::relay::list;
use self::{
    feed::Feed,
    folder::FolderFeed,
    intake::{Intake, NOT_WAITED_FOR},
    lane::Decoding,
    pipe::PipeFeed,
    relay::RelayFeed,
};
use super::{file::Buffer, settings::Settings};
use crate::ctf::metadata::tree::Dialect;

/// How often the wait for a feed is broken off while events are held back for a moment, and otherwise.
const BRIEF_WAIT: Duration = Duration::from_millis(5);
const LONG_WAIT: Duration = Duration::from_millis(250);

/// Opens an input that is at a URL, is followed, or comes through a pipe. Waits for its first metadata.
pub(super) fn open(input: &Input, settings: Settings, context: &ReadContext) -> Result<Box<dyn Source>> {
    if settings.intersect {
        return Err(Error::usage("`stream-intersection` needs to know how each stream ends")
            .remedy("store the trace first"));
    }
    let feed: Box<dyn Feed> = match input.url() {
        Some(url) => relay::open(url, settings.seeks_start, context)?,
        None if input.is_live() => Box::new(PipeFeed::new(input, &settings, context)?),
        None => Box::new(FolderFeed::new(input, &settings, context)),
    };
    let source = LiveSource::open(feed, settings, context)?;
    if let Some(datagrams) = input.datagrams() {
        let mut programs =
            source.intake.traces.values().flat_map(|trace| &trace.described).map(|it| &it.program);
        datagrams.keep_repeats(programs.any(|program| program.may_repeat_itself()));
    }
    Ok(Box::new(source))
}

/// Follows the session `host/a/b` of a relay that gives `replies`, whatever it is asked.
pub(in crate::ctf) fn replay_relay(replies: Vec<u8>, context: &ReadContext) -> Result<Box<dyn Source>> {
    struct Replay(io::Cursor<Vec<u8>>);
    impl Read for Replay {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            self.0.read(out)
        }
    }
    impl Write for Replay {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let feed = RelayFeed::new(Replay(io::Cursor::new(replies)), ("a", "b"), false, context)?.without_pauses();
    Ok(Box::new(LiveSource::open(Box::new(feed), Settings::new(&context.options)?, context)?))
}

struct LiveSource {
    /// None once it has ended.
    feed: Option<Box<dyn Feed>>,
    /// Why it has, to be said when what arrived before is passed on.
    failure: Option<Error>,
    intake: Intake,
    merger: Merger,
    buffer: Buffer,
    metadata_path: Option<PathBuf>,
}

impl LiveSource {
    fn open(feed: Box<dyn Feed>, settings: Settings, context: &ReadContext) -> Result<Self> {
        let metadata_path = settings.metadata.clone();
        let intake = Intake::new(feed.manner(), settings, context)?;
        let (merger, buffer) = (Merger::new(0), Buffer::default());
        let mut source = Self { feed: Some(feed), failure: None, intake, merger, buffer, metadata_path };
        while source.schema().traces().is_empty() && source.feed.is_some() {
            source.gather(Instant::now() + LONG_WAIT);
        }
        if source.schema().traces().is_empty() {
            let fault = source.intake.traces.values().find_map(|trace| trace.fault.clone());
            source.failure.take().or(fault).map_or(Ok(()), Err)?;
            context
                .report
                .warn(Error::invalid(codes::NO_EVENTS, "the capture ended before anything arrived"));
            Arc::make_mut(&mut source.intake.schema).add_trace(Trace::new(Dialect::V1.name()));
        }
        Ok(source)
    }

    /// Takes in what has arrived, or else waits a little, and no longer than `deadline`.
    fn gather(&mut self, deadline: Instant) {
        let Some(feed) = &mut self.feed else { return };
        let (sated, mut arrivals) = (self.intake.sated(), Vec::new());
        let outcome = feed.gather(&|link| !sated.contains(&link), &mut arrivals);
        let goes_on = outcome.as_ref().is_ok_and(|&goes_on| goes_on);
        self.failure = outcome.err();
        self.intake.has_failed = self.failure.is_some();
        match self.intake.take(arrivals, !goes_on) {
            Ok(false) => {
                let wait = if self.intake.is_unsettled() { BRIEF_WAIT } else { LONG_WAIT };
                feed.wait(deadline.min(Instant::now() + wait));
            }
            Ok(true) => {}
            Err(failure) => _ = self.failure.get_or_insert(failure),
        }
        if !goes_on || self.failure.is_some() {
            self.feed = None;
            self.intake.lanes.iter_mut().for_each(|lane| lane.has_ended = true);
        }
        (self.merger.lanes()..self.intake.lanes.len()).for_each(|_| self.merger.add_lane());
        self.merger.wake();
    }

    fn merge(&mut self, batch: &mut Batch) -> Result<Polled> {
        let is_broken_off = self.intake.is_broken_off();
        let Intake { schema, lanes, time_key, gaps, context, .. } = &mut self.intake;
        if !gaps.is_empty() && self.failure.is_none() {
            batch.clear();
            gaps.drain(..).for_each(|gap| batch.push_mark(gap));
            return Ok(Polled::Batch);
        }
        let mut decoding =
            Decoding { context, time_key: time_key.as_ref(), buffer: &mut self.buffer, is_broken_off };
        self.merger.poll(batch, |lane, batch, _| {
            let polled = lanes[lane].poll(&mut decoding, batch);
            batch.set_schema(schema);
            polled
        })
    }
}

impl Source for LiveSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.intake.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let deadline = Patience::new(patience).deadline(batch);
        let mut has_gathered = false;
        loop {
            let polled = self.merge(batch);
            batch.set_schema(&self.intake.schema);
            let watermark = match polled? {
                Polled::Batch => return Ok(Polled::Batch),
                Polled::Idle { watermark } => watermark.filter(|&nanos| nanos != NOT_WAITED_FOR),
                _ if self.feed.is_none() => return self.failure.take().map_or(Ok(Polled::End), Err),
                _ => None,
            };
            if has_gathered && Instant::now() >= deadline {
                return Ok(Polled::Idle { watermark });
            }
            self.gather(deadline);
            has_gathered = true;
        }
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        let described = self.intake.traces.values().filter_map(|trace| trace.described.as_ref());
        Some(described.map(|it| it.text.as_str()).collect::<Vec<_>>().join("\n").into_bytes())
    }

    fn files(&self) -> Vec<PathBuf> {
        self.metadata_path.iter().cloned().collect()
    }
}
