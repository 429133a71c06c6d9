//! Takes in what a feed has gathered: metadata goes to the schema, and packets to their lanes.

mod queuing;
mod waiting;

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc, time::Duration};

use rustc_hash::FxHashSet;
use tracebridge_core::{
    Lane, Limit, ReadContext, Result,
    model::{Mark, Schema},
};

use super::{
    feed::{Arrival, LinkKey, Manner, TraceKey},
    lane::LiveLane,
    link::Link,
    trace::{Catalog, LiveTrace},
};
use crate::ctf::read::{
    settings::{Settings, unreadable_metadata},
    time_key::TimeKey,
    walk::Scanner,
};

/// After so long, the user hears that events are waiting for their metadata.
const LONG_LAG: Duration = Duration::from_secs(5);
/// The watermark of a lane that is not waited for.
pub(super) const NOT_WAITED_FOR: i128 = i128::MAX;

/// All that is known of a live input.
pub(super) struct Intake {
    pub(super) schema: Arc<Schema>,
    pub(super) lanes: Vec<LiveLane>,
    pub(super) traces: BTreeMap<TraceKey, LiveTrace>,
    pub(super) time_key: Option<TimeKey>,
    /// For damage in links that are of no stream yet.
    pub(super) gaps: Vec<Mark>,
    pub(super) context: ReadContext,
    /// Whether the feed has failed.
    pub(super) has_failed: bool,
    links: BTreeMap<LinkKey, Link>,
    /// The traces that can be forgotten once their links have ended.
    ended: Vec<TraceKey>,
    /// The links whose lag was reported.
    lagging: FxHashSet<LinkKey>,
    has_warned_of_clocks: bool,
    /// The user's metadata and its path.
    given: Option<(Vec<u8>, PathBuf)>,
    manner: Manner,
    settings: Settings,
    scanner: Scanner,
}

impl Intake {
    pub(super) fn new(manner: Manner, settings: Settings, context: &ReadContext) -> Result<Self> {
        let read = |path: &PathBuf| {
            context.limits.check(Limit::MetadataSize, fs::metadata(path)?.len(), "the metadata's size")?;
            Ok((fs::read(path)?, path.clone()))
        };
        let given = settings
            .metadata
            .as_ref()
            .map(|path| read(path).map_err(|error| unreadable_metadata(error, path)));
        Ok(Self {
            schema: Arc::default(),
            lanes: Vec::new(),
            traces: BTreeMap::new(),
            time_key: settings.time_key.as_deref().map(TimeKey::new),
            gaps: Vec::new(),
            context: context.clone(),
            has_failed: false,
            links: BTreeMap::new(),
            ended: Vec::new(),
            lagging: FxHashSet::default(),
            has_warned_of_clocks: false,
            given: given.transpose()?,
            manner,
            settings,
            scanner: Scanner { salvage: context.report.is_salvaging(), ..Scanner::default() },
        })
    }

    pub(super) fn is_broken_off(&self) -> bool {
        self.has_failed || self.context.stopper.is_stopped()
    }

    /// Takes `arrivals`, which are the last if the feed `has_ended`. Returns whether lanes have gained something.
    pub(super) fn take(&mut self, arrivals: Vec<Arrival>, has_ended: bool) -> Result<bool> {
        let (mut beacons, mut has_news) = (Vec::new(), has_ended);
        for arrival in arrivals {
            has_news = true;
            self.note(arrival, &mut beacons)?;
        }
        if has_ended {
            self.links.values_mut().for_each(|link| link.has_ended = true);
            self.traces.values_mut().for_each(LiveTrace::complete);
        }
        self.refresh_traces()?;
        for key in self.links.keys().copied().collect::<Vec<_>>() {
            let Some(mut link) = self.links.remove(&key) else { continue };
            has_news |= self.frame(key, &mut link)?;
            if link.has_ended && link.lags_since.is_none() {
                link.lanes.iter().for_each(|&lane| self.end_lane(lane));
                continue;
            }
            self.links.insert(key, link);
        }
        beacons.into_iter().for_each(|(link, cycles)| self.heed_beacon(link, cycles));
        let is_unused = |key: &mut TraceKey| self.links.values().all(|link| link.trace != *key);
        for key in self.ended.extract_if(.., is_unused) {
            self.traces.remove(&key);
        }
        Ok(self.excuse_silent_lanes() || has_news)
    }

    fn note(&mut self, arrival: Arrival, beacons: &mut Vec<(LinkKey, u64)>) -> Result<()> {
        match arrival {
            Arrival::Trace { trace, path, file } => {
                let new = self.traces.entry(trace).or_insert(LiveTrace::new(path, file));
                if let Some((bytes, path)) = &self.given {
                    new.file.clone_from(path);
                    new.add(bytes, true, &self.context)?;
                    new.complete();
                }
            }
            Arrival::Metadata { trace, bytes, is_anew } => {
                if let Some(trace) = self.traces.get_mut(&trace).filter(|trace| !trace.is_complete) {
                    trace.add(&bytes, is_anew, &self.context)?;
                }
            }
            Arrival::TraceEnd { trace } => self.ended.push(trace),
            Arrival::MetadataEnd { trace } => {
                self.traces.get_mut(&trace).into_iter().for_each(LiveTrace::complete)
            }
            Arrival::Link { link, trace, name, file } => {
                let lane = self.add_lane()?;
                self.links.insert(link, Link::new(trace, name, file, lane));
            }
            Arrival::Bytes { link, bytes } => _ = self.links.get_mut(&link).map(|link| link.add(bytes)),
            Arrival::Beacon { link, cycles } => beacons.push((link, cycles)),
            Arrival::LinkEnd { link } => _ = self.links.get_mut(&link).map(|link| link.has_ended = true),
        }
        Ok(())
    }

    fn add_lane(&mut self) -> Result<Lane> {
        self.lanes.push(LiveLane::default());
        self.context.limits.check(Limit::Streams, self.lanes.len() as u64, "the number of streams")?;
        Ok(self.lanes.len() - 1)
    }

    fn refresh_traces(&mut self) -> Result<()> {
        for (key, trace) in &mut self.traces {
            let (schema, is_single) = (&mut self.schema, self.manner.is_single);
            let has_grown = trace.refresh(Catalog {
                schema,
                settings: &self.settings,
                context: &self.context,
                is_single,
            })?;
            if self.given.is_some() && trace.described.is_none() {
                return Err(trace.lack());
            }
            if has_grown {
                self.links.values_mut().filter(|link| link.trace == *key).for_each(Link::retry);
                self.time_key.as_mut().map_or(Ok(()), |key| key.learn(&self.schema))?;
            }
        }
        Ok(())
    }
}
