//! Describes a trace: its format, clocks, time range, streams, classes and losses.

mod details;

use serde::Serialize;
use serde_json::{Map, Value};
use tracebridge_core::{
    Batch, Census, Digest, Digester, Order, Reader, Registry, Result, Source,
    model::{Clock, MarkKind, Schema, StreamId, Trace},
};

use tracebridge_formats::CounterGaps;

pub use self::details::{ClassDetails, Details, FieldDetails, StreamDetails};

/// What there is to say about a whole trace. It serialises as `info --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The format that it is stored in; empty for a merge.
    pub format: &'static str,
    /// Its size, after unpacking.
    pub bytes: u64,
    /// Facts about how it is stored, such as its version and compression.
    pub storage: Map<String, Value>,
    /// How many events it has.
    pub events: u64,
    /// Its earliest time.
    pub first: Option<Moment>,
    /// Its latest time.
    pub last: Option<Moment>,
    /// The events that the tracer says it lost.
    pub lost_events: u64,
    /// The packets that the tracer says it lost.
    pub lost_packets: u64,
    /// The events that their streams' own counters show to be missing. None without counters, or after a filter.
    pub missing_by_counter: Option<u64>,
    /// The places where salvage skipped something.
    pub gaps: u64,
    /// Its content digest, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Its recordings.
    pub traces: Vec<TraceSummary>,
    /// Its clocks.
    pub clocks: Vec<ClockSummary>,
    /// Its streams, by id.
    pub streams: Vec<Count>,
    /// Its classes, the most frequent first. Those of one name count together.
    pub classes: Vec<Count>,
    /// All that its schema declares, if [`Summary::with_details`] added that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Details>,
    /// The events of each class, by id.
    #[serde(skip)]
    events_by_class: Vec<u64>,
}

/// A time in a trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// The raw value of its clock.
    pub time: u64,
    /// Nanoseconds from the clock's origin.
    pub ns: i128,
    /// For people.
    pub text: String,
}

/// One recording.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TraceSummary {
    /// Its folder below the input.
    pub path: String,
    /// The format that it was first read from.
    pub original_format: String,
    /// The name that the producer gave it.
    pub name: Option<String>,
    /// Its unique id.
    pub uid: Option<String>,
    /// Facts about the recording, such as `hostname`.
    pub environment: Map<String, Value>,
}

/// One clock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClockSummary {
    /// Its name.
    pub name: String,
    /// Its cycles per second, if known.
    pub frequency: Option<u64>,
    /// The nanoseconds from its origin to its value 0.
    pub offset_ns: i128,
    /// Whether its origin is 1970.
    pub unix_epoch: bool,
}

/// A stream or a class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Count {
    /// Its name.
    pub name: String,
    /// How many events it has.
    pub events: u64,
}

impl Summary {
    /// Reads `reader` to its end.
    pub fn of(reader: &mut Reader) -> Result<Self> {
        reader.set_order(Order::PerStream);
        Self::read(reader, None)
    }

    /// The same with the digest, which takes longer. That is hashed on up to `threads` threads.
    pub fn with_digest(reader: &mut Reader, threads: usize) -> Result<Self> {
        Self::read(reader, Some(Digester::on_threads(threads)))
    }

    /// Adds the details of `schema`, the final one of the trace. The formats of `registry` explain their hints.
    #[must_use]
    pub fn with_details(self, schema: &Schema, registry: &Registry) -> Self {
        Self { details: Some(Details::new(schema, &self.events_by_class, registry)), ..self }
    }

    fn read(reader: &mut Reader, mut digester: Option<Digester>) -> Result<Self> {
        let mut census = Census::default();
        let mut counter_gaps = CounterGaps::default();
        let mut batch = Batch::default();
        while reader.read(&mut batch)? {
            census.add(&batch);
            counter_gaps.add(&batch);
            if let Some(digester) = &mut digester {
                digester.add(&batch);
            }
        }
        let summary = Self::new(reader, &census, digester.map(|digester| digester.finish(reader.schema())));
        Ok(Self { missing_by_counter: counter_gaps.missing().filter(|_| !reader.is_thinned()), ..summary })
    }

    fn new(reader: &Reader, census: &Census, digest: Option<Digest>) -> Self {
        let schema = reader.schema();
        let [first, last] =
            census.range(schema).map_or([None, None], |range| range.map(|it| Some(Moment::new(schema, it))));
        let marks = |kind| census.marks.get(&kind).copied().unwrap_or_default();
        let stream_events = census.streams.iter().map(|stream| stream.events).chain(std::iter::repeat(0));
        let streams = schema.streams().iter().zip(stream_events);
        Self {
            format: reader.format(),
            bytes: reader.size(),
            storage: reader
                .facts()
                .into_iter()
                .map(|(name, fact)| (name.replace(' ', "_"), fact.into()))
                .collect(),
            events: census.events,
            first,
            last,
            lost_events: marks(MarkKind::LostEvents).1,
            lost_packets: marks(MarkKind::LostPackets).1,
            missing_by_counter: None,
            gaps: marks(MarkKind::Gap).0,
            digest: digest.map(|digest| digest.to_string()),
            traces: schema.traces().iter().map(|trace| TraceSummary::new(trace)).collect(),
            clocks: schema.clocks().iter().map(|clock| ClockSummary::new(clock)).collect(),
            streams: streams.map(|(stream, events)| Count { name: stream.name.clone(), events }).collect(),
            classes: classes_by_name(schema, census),
            details: None,
            events_by_class: census.classes.clone(),
        }
    }
}

fn classes_by_name(schema: &Schema, census: &Census) -> Vec<Count> {
    let mut by_name = std::collections::BTreeMap::<&str, u64>::new();
    for (index, class) in schema.classes().iter().enumerate() {
        *by_name.entry(&class.name).or_default() += census.classes.get(index).copied().unwrap_or(0);
    }
    let mut counts: Vec<_> =
        by_name.into_iter().map(|(name, events)| Count { name: name.to_owned(), events }).collect();
    counts.sort_by_key(|count| std::cmp::Reverse(count.events));
    counts
}

impl Moment {
    fn new(schema: &Schema, (stream, time): (StreamId, u64)) -> Self {
        let text = schema[stream].clock.map_or_else(|| time.to_string(), |clock| schema[clock].moment(time));
        Self { time, ns: schema.timebase(stream).nanos(time), text }
    }
}

impl TraceSummary {
    fn new(trace: &Trace) -> Self {
        let environment =
            trace.environment.iter().map(|(key, value)| (key.clone(), serde_json::json!(value))).collect();
        let (path, original_format) = (trace.path.clone(), trace.format.clone());
        Self { path, original_format, name: trace.name.clone(), uid: trace.uid.clone(), environment }
    }
}

impl ClockSummary {
    fn new(clock: &Clock) -> Self {
        let offset_ns = clock.timebase().nanos(0);
        Self { name: clock.name.clone(), frequency: clock.frequency, offset_ns, unix_epoch: clock.unix_epoch }
    }
}
