//! Follows a session on an LTTng relay. Specified in `spec/ctf-live.md`.

mod listing;
mod socket;
mod wire;

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;
use tracebridge_core::{Error, Limit, ReadContext, Result, Url, codes, did_you_mean};

pub(in crate::ctf) use self::listing::list;
use self::{
    listing::address,
    socket::Socket,
    wire::{Attached, Fetched, Flags, Index, Session, Stream, Wire},
};
use super::feed::{Arrival, Feed, LinkKey, Manner, TraceKey, sleep_until};

/// How often the relay is asked for new streams, and for new sessions of our name.
const STREAMS_AFTER: Duration = Duration::from_millis(100);
const SESSIONS_AFTER: Duration = Duration::from_millis(500);
/// The bounds of the pause before an idle stream is asked again, which is a quarter of its timer.
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(50));
/// A packet that the relay has announced and then refuses for so long will not come.
const LONGEST_REFUSAL: Duration = Duration::from_secs(15);

/// Connects to the relay of `url`, for the session that it names.
pub(super) fn open(url: &Url, seeks_start: bool, context: &ReadContext) -> Result<Box<dyn Feed>> {
    let path = url.path.strip_prefix("host/").and_then(|rest| rest.trim_end_matches('/').split_once('/'));
    let Some(wanted) = path else {
        let remedy =
            format!("write it like {0}/host/HOST/SESSION; `tracebridge cat {0}` lists them", address(url));
        return Err(Error::usage("the URL names no session").remedy(remedy));
    };
    Ok(Box::new(RelayFeed::new(Socket::connect(url, context)?, wanted, seeks_start, context)?))
}

pub(super) struct RelayFeed<S> {
    wire: Wire<S>,
    context: ReadContext,
    host: String,
    name: String,
    seeks_start: bool,
    /// One name can have several, such as one for the kernel. Each with whether it is still open.
    sessions: BTreeMap<u64, bool>,
    traces: BTreeMap<TraceKey, Trace>,
    streams: BTreeMap<LinkKey, Link>,
    /// We number them ourselves, so that a relay's repeated ids cannot join two.
    next_key: u64,
    pause: Duration,
    /// False if the replies are recorded, so that nothing is worth waiting for.
    takes_time: bool,
    next_streams: Instant,
    next_sessions: Instant,
}

struct Trace {
    /// The relay's session and its id for the trace.
    id: (u64, u64),
    metadata_stream: Option<u64>,
    has_new_metadata: bool,
    /// Whether its metadata has ended.
    is_gone: bool,
}

struct Link {
    id: u64,
    trace: TraceKey,
    ask_after: Instant,
    /// The rest of a packet that the relay has announced: its offset and size, and since when.
    announced: Option<(u64, u64, Instant)>,
}

impl<S: Read + Write> RelayFeed<S> {
    pub(super) fn new(
        socket: S,
        (host, name): (&str, &str),
        seeks_start: bool,
        context: &ReadContext,
    ) -> Result<Self> {
        let mut wire = Wire::connect(socket, context.limits)?;
        wire.become_viewer()?;
        Ok(Self {
            wire,
            context: context.clone(),
            host: host.to_owned(),
            name: name.to_owned(),
            seeks_start,
            sessions: BTreeMap::new(),
            traces: BTreeMap::new(),
            streams: BTreeMap::new(),
            next_key: 0,
            pause: PAUSES.1,
            takes_time: true,
            next_streams: Instant::now(),
            next_sessions: Instant::now(),
        })
    }

    /// Asks everything in every round, and so in an order that does not depend on time.
    pub(super) fn without_pauses(self) -> Self {
        Self { takes_time: false, ..self }
    }

    fn attach_sessions(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let listed = self.wire.sessions()?;
        for session in &listed {
            if (&session.host, &session.name) != (&self.host, &self.name)
                || self.sessions.contains_key(&session.id)
            {
                continue;
            }
            match self.wire.attach(session.id, self.seeks_start)? {
                Attached::Gone => {}
                Attached::Taken => {
                    let error = Error::invalid(
                        codes::NO_SESSION,
                        "the session has a viewer already, and takes only one",
                    );
                    return Err(error.remedy("end the other one"));
                }
                Attached::Streams(streams) => {
                    self.sessions.insert(session.id, true);
                    self.pause =
                        self.pause.min(Duration::from_micros(session.timer.into()) / 4).max(PAUSES.0);
                    self.add_streams(session.id, streams, arrivals)?;
                }
            }
        }
        if self.sessions.is_empty() && !self.context.follow {
            return Err(self.no_session(&listed));
        }
        // Whatever appears from now on began after we did.
        self.seeks_start = true;
        self.next_sessions =
            Instant::now() + if self.sessions.is_empty() { STREAMS_AFTER } else { SESSIONS_AFTER };
        Ok(())
    }

    fn no_session(&self, listed: &[Session]) -> Error {
        let wanted = format!("{}/{}", self.host, self.name);
        let mut names: Vec<_> = listed.iter().map(|it| format!("{}/{}", it.host, it.name)).collect();
        names.dedup();
        let others = match names.is_empty() {
            true => "it has no live session at all".to_owned(),
            false => did_you_mean(&wanted, names.iter().map(String::as_str)),
        };
        Error::invalid(codes::NO_SESSION, format!("the relay has no live session `{wanted}`"))
            .remedy(format!("--follow waits for it; {others}"))
    }

    fn ask_for_streams(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let open: Vec<_> = self.sessions.iter().filter(|(_, is_open)| **is_open).map(|(&id, _)| id).collect();
        for session in open {
            match self.wire.new_streams(session)? {
                Some(streams) => self.add_streams(session, streams, arrivals)?,
                None => _ = self.sessions.insert(session, false),
            }
        }
        self.next_streams = Instant::now() + STREAMS_AFTER;
        Ok(())
    }

    fn add_streams(&mut self, session: u64, streams: Vec<Stream>, arrivals: &mut Vec<Arrival>) -> Result<()> {
        for stream in streams {
            let path = self.trace_path(&stream.path);
            let file = |name: &str| PathBuf::from([&path, "/", name].concat().trim_start_matches('/'));
            let known = self.traces.iter().find(|(_, trace)| trace.id == (session, stream.trace));
            let trace = known.map_or(self.next_key, |(&key, _)| key);
            let entry = self.traces.entry(trace).or_insert_with(|| {
                arrivals.push(Arrival::Trace { trace, path: path.clone(), file: file("metadata") });
                Trace {
                    id: (session, stream.trace),
                    metadata_stream: None,
                    has_new_metadata: true,
                    is_gone: false,
                }
            });
            if stream.is_metadata {
                entry.metadata_stream = Some(stream.id);
                entry.has_new_metadata = true;
            } else {
                let (link, name) = (self.next_key, stream.name.replace('/', "_"));
                arrivals.push(Arrival::Link { link, trace, file: file(&name), name });
                self.streams
                    .insert(link, Link { id: stream.id, trace, ask_after: Instant::now(), announced: None });
            }
            self.next_key += 1;
            self.context.limits.check(Limit::Streams, self.next_key, "the number of streams")?;
        }
        Ok(())
    }

    /// The part of a relay's `path` below the session, with nothing that leads out of a folder.
    fn trace_path(&self, path: &str) -> String {
        let mut parts = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).peekable();
        parts.next_if(|part| *part == self.host);
        parts.next_if(|part| part.starts_with(&self.name));
        parts.collect::<Vec<_>>().join("/")
    }

    /// Fetches the next packet of a stream, or learns why there is none.
    fn fetch(&mut self, key: LinkKey, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let Some(link) = self.streams.get_mut(&key) else { return Ok(()) };
        let (mut flags, mut has_ended) = (Flags::default(), false);
        if link.announced.is_none() {
            let index;
            (index, flags) = self.wire.next_index(link.id)?;
            match index {
                Index::Packet { offset, size } => link.announced = Some((offset, size, Instant::now())),
                Index::End => has_ended = true,
                Index::Beacon { cycles } => arrivals.push(Arrival::Beacon { link: key, cycles }),
                Index::Nothing => {}
            }
            if link.announced.is_none() {
                link.ask_after = Instant::now() + self.pause;
                has_ended |= self.context.stopper.is_stopped();
            }
        }
        let trace = link.trace;
        self.heed(trace, flags, arrivals)?;
        if has_ended || !self.fetch_announced(key, arrivals)? {
            self.streams.remove(&key);
            arrivals.push(Arrival::LinkEnd { link: key });
        }
        Ok(())
    }

    /// Returns false if the stream has gone.
    fn fetch_announced(&mut self, key: LinkKey, arrivals: &mut Vec<Arrival>) -> Result<bool> {
        while let Some(link) = self.streams.get_mut(&key)
            && let Some((offset, size, since)) = link.announced.take().filter(|&(_, size, _)| size > 0)
        {
            let (trace, mut bytes) = (link.trace, Vec::new());
            let (fetched, flags) = self.wire.packet(link.id, offset, size, &mut bytes)?;
            let count = bytes.len() as u64;
            link.announced = Some((offset.saturating_add(count), size - count, since));
            match fetched {
                Fetched::Bytes => arrivals.push(Arrival::Bytes { link: key, bytes }),
                Fetched::Gone => {
                    let cause = "the relay dropped a stream before we had fetched its last packet";
                    self.context.report.warn(Error::invalid(codes::LOST_PACKETS, cause));
                    return Ok(false);
                }
                Fetched::Nothing if since.elapsed() > self.context.timeout.unwrap_or(LONGEST_REFUSAL) => {
                    return Err(Error::invalid(
                        codes::BAD_REPLY,
                        "the relay keeps refusing a packet that it has announced",
                    ));
                }
                Fetched::Nothing => link.ask_after = Instant::now() + PAUSES.0,
            }
            self.heed(trace, flags, arrivals)?;
            if count == 0 {
                break;
            }
        }
        Ok(true)
    }

    /// Fetches at once what `flags` announce: the relay holds packets back until it has sent their metadata, and a
    /// new stream may have the earliest event.
    fn heed(&mut self, trace: TraceKey, flags: Flags, arrivals: &mut Vec<Arrival>) -> Result<()> {
        if let Some(trace) = self.traces.get_mut(&trace) {
            trace.has_new_metadata |= flags.new_metadata;
        }
        if flags.new_streams {
            self.ask_for_streams(arrivals)?;
        }
        if flags.new_metadata || flags.new_streams { self.fetch_metadata(arrivals) } else { Ok(()) }
    }

    fn fetch_metadata(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        for (&key, trace) in self.traces.iter_mut().filter(|(_, trace)| trace.has_new_metadata) {
            let Some(stream) = trace.metadata_stream else { continue };
            let mut bytes = Vec::new();
            let last = loop {
                match self.wire.metadata(stream, &mut bytes)? {
                    Fetched::Bytes => {}
                    last => break last,
                }
            };
            trace.has_new_metadata = false;
            if !bytes.is_empty() {
                arrivals.push(Arrival::Metadata { trace: key, bytes, is_anew: false });
            }
            if let Fetched::Gone = last {
                trace.metadata_stream = None;
                trace.is_gone = true;
                arrivals.push(Arrival::MetadataEnd { trace: key });
            }
        }
        Ok(())
    }

    /// Forgets the traces whose streams have all ended and whose metadata has gone, as those of exited processes.
    fn forget_traces(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let used: FxHashSet<_> = self.streams.values().map(|link| link.trace).collect();
        // The relay keeps a trace until we have heard that its metadata has ended.
        for (key, trace) in &mut self.traces {
            trace.has_new_metadata |= !used.contains(key);
        }
        self.fetch_metadata(arrivals)?;
        let gone = self.traces.extract_if(.., |key, trace| trace.is_gone && !used.contains(key));
        arrivals.extend(gone.map(|(trace, _)| Arrival::TraceEnd { trace }));
        Ok(())
    }

    fn ask(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<bool> {
        let now = Instant::now() + if self.takes_time { Duration::ZERO } else { LONGEST_REFUSAL };
        let is_stopped = self.context.stopper.is_stopped();
        if now >= self.next_sessions && !is_stopped {
            self.attach_sessions(arrivals)?;
        }
        if now >= self.next_streams && !is_stopped {
            self.ask_for_streams(arrivals)?;
            self.forget_traces(arrivals)?;
        }
        let is_due = |(key, link): &(&LinkKey, &Link)| (is_stopped || link.ask_after <= now) && wants(**key);
        for key in self.streams.iter().filter(is_due).map(|(&key, _)| key).collect::<Vec<_>>() {
            self.fetch(key, arrivals)?;
        }
        let is_closed = !self.sessions.is_empty() && !self.sessions.values().any(|&is_open| is_open);
        Ok(!(self.streams.is_empty() && (is_closed || is_stopped)))
    }
}

impl<S: Read + Write + Send> Feed for RelayFeed<S> {
    fn manner(&self) -> Manner {
        Manner { has_beacons: true, ..Manner::default() }
    }

    fn gather(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<bool> {
        let outcome = self.ask(wants, arrivals);
        if self.context.stopper.is_overdue() { Ok(false) } else { outcome }
    }

    fn wait(&mut self, deadline: Instant) {
        let now = Instant::now();
        let pauses = self.streams.values().map(|link| link.ask_after).filter(|&time| time > now);
        if self.takes_time {
            sleep_until(pauses.fold(deadline.min(now + self.pause), Instant::min));
        }
    }
}
