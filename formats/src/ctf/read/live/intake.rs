//! Takes in what a feed has gathered: metadata goes to the schema, and packets to their lanes.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;
use tracebridge_core::{
    Error, Lane, Limit, ReadContext, Result, codes,
    model::{ClockId, Mark, Schema, Stream},
};

use super::{
    feed::{Arrival, LinkKey, Manner, TraceKey},
    lane::{LiveLane, Queue, excuse_cut},
    link::{Framed, Framing, Link},
    reorder::Reorder,
    trace::{Catalog, Described, LiveTrace},
};
use crate::ctf::{
    hints::{Hint, StreamFile, StreamHint},
    model,
    read::{
        catalog::unrelated_clocks,
        settings::Settings,
        time_key::TimeKey,
        walk::{Note, Scanner},
    },
};

/// A link with so many bytes waiting gives no more, and its silent senders no longer hold back the others.
const MOST_WAITING: u64 = 8 << 20;
/// How long a lane without beacons holds back the others once its link is quiet.
const HOLD: Duration = Duration::from_millis(25);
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
        let given =
            settings.metadata.as_ref().map(|path| read(path).map_err(|error: Error| error.in_file(path)));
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

    /// The links that are not to be asked for bytes now, since the merge does not wait for them.
    pub(super) fn sated(&mut self) -> FxHashSet<LinkKey> {
        let (now, lanes) = (Instant::now(), &self.lanes);
        let mut sated = FxHashSet::default();
        for (&key, link) in &mut self.links {
            if link.lanes.iter().all(|&lane| lanes[lane].is_busy()) || is_full(link, lanes) {
                sated.insert(key);
            } else {
                link.ask(now);
            }
        }
        sated
    }

    /// Whether time alone may bring out more events.
    pub(super) fn is_unsettled(&self) -> bool {
        let holds_packets =
            |lane: &LiveLane| lane.stream.iter().flat_map(|queue| &queue.reorder).any(|it| !it.is_empty());
        let is_held = |lane: &LiveLane| lane.blocks_since.is_some() || holds_packets(lane);
        self.links
            .values()
            .any(|link| link.is_unsettled() || link.lanes.iter().any(|&lane| is_held(&self.lanes[lane])))
    }

    /// Takes `arrivals`, after which there are more unless the feed `has_ended`. Returns whether lanes have gained something.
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

    /// Moves the whole packets of `link` to its lanes. Returns whether there were any.
    fn frame(&mut self, key: LinkKey, link: &mut Link) -> Result<bool> {
        let Some(trace) = self.traces.get(&link.trace) else { return Ok(false) };
        let lags_long = link.lags_since.is_some_and(|since| since.elapsed() > LONG_LAG);
        let gives_up = trace.is_complete || lags_long && self.scanner.salvage && trace.described.is_some();
        if gives_up && link.lags_since.is_some() {
            link.retry();
        } else if lags_long && self.lagging.insert(key) {
            let cause = "events are waiting for metadata that describes them";
            let warning = Error::invalid(codes::MISSING_METADATA, cause).in_file(&link.file().name);
            self.context
                .report
                .warn(trace.fault.clone().unwrap_or(warning).remedy("they are read once it is whole"));
        }
        let Some(described) = &trace.described else {
            link.lags_since =
                (link.unframed() > 0 && !gives_up).then(|| link.lags_since.unwrap_or_else(Instant::now));
            if gives_up && link.unframed() > 0 {
                self.give_up(link, trace.lack())?;
            }
            return Ok(false);
        };
        let program = Arc::clone(&described.program);
        // A writer that goes by the hints has to know the stream from the start.
        if described.has_hints && self.schema.streams().is_empty() {
            self.queue_of(link, 0, 0)?;
        }
        let trace = &self.traces[&link.trace];
        let awaits_metadata = !gives_up && (self.manner.metadata_lags || trace.fault.is_some());
        let (manner, skip, scanner) = (self.manner, self.settings.skip, &mut self.scanner);
        let framed = link.frame(Framing { program: &program, manner, awaits_metadata, skip, scanner })?;
        let (has_any, mut notes) = (!framed.is_empty(), Vec::new());
        for found in framed {
            match found {
                Framed::Note(note) => notes.push(note),
                Framed::Packet(mut packet) => {
                    // LTTng's streams are of one CPU, or else say nothing by it.
                    let sender = if model::is_by_lttng(&program.tree) && packet.instance.is_none() {
                        0
                    } else {
                        link.senders.sort(&program, &mut packet)
                    };
                    let thorough = self.context.thorough;
                    let queue = self.queue_of(link, sender, packet.class)?;
                    queue.program = Arc::clone(&program);
                    notes.drain(..).for_each(|note| queue.push_note(note));
                    queue.push(*packet, thorough);
                }
            }
        }
        notes.into_iter().try_for_each(|note| self.add_note(link, note))?;
        for &lane in &link.lanes {
            self.lanes[lane]
                .stream
                .iter_mut()
                .for_each(|queue| queue.release(link.has_ended, self.context.thorough));
        }
        Ok(has_any)
    }

    /// Drops the bytes of a link whose metadata has not come, and will not.
    fn give_up(&self, link: &mut Link, lack: Error) -> Result<()> {
        link.has_ended = true;
        let lack = lack.skipping(link.unframed(), 0);
        if self.is_broken_off() {
            self.context.report.warn(lack.remedy("the capture ended before it came"));
        } else if self.manner.has_beacons && lack.finding().code == codes::MISSING_METADATA {
            self.context
                .report
                .warn(lack.remedy("their process ended too soon; record with per-user buffers"));
        } else {
            self.context.report.damage(lack)?;
        }
        Ok(())
    }

    fn add_note(&mut self, link: &Link, note: Note) -> Result<()> {
        if let Some(queue) = &mut self.lanes[link.lanes[0]].stream {
            queue.push_note(note);
            return Ok(());
        }
        let note = if self.is_broken_off() { excuse_cut(note) } else { note };
        if let Note::Damage(damage) = &note {
            self.gaps.push(Mark::gap(None, damage.finding().skipped_bytes));
        }
        note.report(&self.context.report)
    }

    /// The queue of a link's `sender`, whose stream class has the index `class`. Adds its stream to the schema if need be.
    fn queue_of(&mut self, link: &mut Link, sender: usize, class: usize) -> Result<&mut Queue> {
        if sender == link.lanes.len() {
            link.lanes.push(self.add_lane()?);
        }
        let lane = link.lanes[sender];
        let queue = match self.lanes[lane].stream.take() {
            Some(queue) => queue,
            None => self.add_stream(link, sender, class),
        };
        let lane = &mut self.lanes[lane];
        lane.watermark.take_if(|watermark| *watermark == NOT_WAITED_FOR);
        lane.blocks_since = None;
        Ok(lane.stream.insert(queue))
    }

    fn add_stream(&mut self, link: &Link, sender: usize, class: usize) -> Box<Queue> {
        let described = self.traces[&link.trace].described.as_ref().expect("it has read the packet's head");
        let Described { id, program, clocks, has_hints, .. } = described;
        let (index, class) = (class, &program.streams[class]);
        let name = if sender == 0 { link.name.clone() } else { format!("{}_{sender}", link.name) };
        let mut stream = Stream::new(&name, self.settings.clock_of(class).map(|index| clocks[index]));
        stream.trace = *id;
        if *has_hints {
            let files = vec![StreamFile { piece: 0, name: name.as_bytes().into() }];
            stream.hints = StreamHint { class: class.id, instance: None, files }.to_hints();
        }
        let id = Arc::make_mut(&mut self.schema).add_stream(stream);
        if !self.has_warned_of_clocks
            && let Some(warning) = unrelated_clocks(&self.schema)
        {
            self.context.report.warn(warning);
            self.has_warned_of_clocks = true;
        }
        let mut queue = Queue::new(id, program, index, self.settings.period);
        queue.reorder = self.manner.has_datagrams.then(Reorder::default);
        Box::new(queue)
    }

    fn end_lane(&mut self, lane: Lane) {
        let lane = &mut self.lanes[lane];
        lane.has_ended = true;
        let count = lane.stream.iter().flat_map(|queue| &queue.reorder).map(|it| it.overtaken).sum::<u64>();
        if count > 0 {
            let cause = format!("packets that came out of order: {count}");
            self.context.report.warn(Error::invalid(codes::DATAGRAMS, cause));
        }
    }

    fn heed_beacon(&mut self, link: LinkKey, cycles: u64) {
        let Some(link) = self.links.get(&link).filter(|link| link.unframed() == 0) else { return };
        let described = self.traces.get(&link.trace).and_then(|trace| trace.described.as_ref());
        for &lane in &link.lanes {
            let lane = &mut self.lanes[lane];
            let clock: Option<ClockId> = match &lane.stream {
                Some(queue) => self.schema[queue.id].clock,
                None => described.and_then(|described| described.clocks.first().copied()),
            };
            // Without a clock that the beacon speaks of, it still says that the stream is idle.
            let clock = clock.filter(|_| self.time_key.is_none());
            lane.watermark =
                Some(clock.map_or(NOT_WAITED_FOR, |clock| self.schema[clock].timebase().nanos(cycles)));
        }
    }

    /// Stops waiting for lanes that have kept others waiting for a while, and have no beacons to say how long that goes on.
    fn excuse_silent_lanes(&mut self) -> bool {
        let now = Instant::now();
        let is_any_busy =
            self.links.values().flat_map(|link| &link.lanes).any(|&lane| self.lanes[lane].is_busy());
        let is_any_busy = is_any_busy || self.lanes.iter().rev().any(|lane| lane.has_ended && lane.is_busy());
        let mut has_excused = false;
        for link in self.links.values() {
            let lags_long = link.lags_since.is_some_and(|since| now - since > LONG_LAG);
            let is_stuck = lags_long || is_full(link, &self.lanes);
            for &lane in &link.lanes {
                let lane = &mut self.lanes[lane];
                if !is_any_busy {
                    lane.watermark.take_if(|watermark| *watermark == NOT_WAITED_FOR);
                    lane.blocks_since = None;
                } else if !lane.is_busy()
                    && lane.watermark != Some(NOT_WAITED_FOR)
                    && (!self.manner.has_beacons || is_stuck)
                {
                    let has_waited = now - *lane.blocks_since.get_or_insert(now) >= HOLD;
                    if is_stuck || has_waited && link.is_quiet() {
                        lane.watermark = Some(NOT_WAITED_FOR);
                        has_excused = true;
                    }
                }
            }
        }
        has_excused
    }
}

/// Whether so much of `link` is waiting, for the merge or for its metadata, that no more is taken.
fn is_full(link: &Link, lanes: &[LiveLane]) -> bool {
    let queued: u64 = link.lanes.iter().flat_map(|&lane| &lanes[lane].stream).map(|queue| queue.bytes).sum();
    queued + link.lags_since.map_or(0, |_| link.unframed()) >= MOST_WAITING
}
