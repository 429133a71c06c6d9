//! Turns the kernel's records, in the order of time, into events and marks.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Error, Head, Limit, ReadContext, Result, codes,
    model::{Class, ClassId, ClockId, Field, Role, Schema, Scope, Stream, StreamId, Type},
    values::PutValues,
};

use super::{
    attr::{Attr, Stamp, has},
    record::{Record, kind},
    sample::{Layout, Sample},
    session::Session,
    side_band::SideBand,
};
use crate::shared::tracepoints::{self, TaskNames, bytes::until_nul, decoder::Decoder, id_field, loss};

/// The bit of `misc` that says that samples were not lost, but filtered out on request.
const FILTERED: u16 = 1 << 15;
/// Totals that are remembered, to tell how far a counter has moved.
const MOST_TOTALS: usize = 1 << 20;

pub struct Events {
    pub schema: Arc<Schema>,
    context: ReadContext,
    names: TaskNames,
    streams: FxHashMap<i32, StreamId>,
    /// By counter: its name, and the plan of its own samples.
    counters: Vec<(String, Option<Arc<Plan>>)>,
    /// By the counter that was sampled, and the one that was read with it.
    group_plans: FxHashMap<(usize, usize), Arc<Plan>>,
    side_band_classes: FxHashMap<(SideBand, bool), ClassId>,
    /// By a counter's id, or else its position, and its thread.
    totals: FxHashMap<(u64, i32), u64>,
    /// The time for the records of what was there before the recording.
    pub first_time: Option<u64>,
    latest_time: u64,
    /// How many events came after a later one.
    late: u64,
    /// The losses that were reported as they happened, and those of perf's summary.
    lost: u64,
    lost_in_summary: u64,
}

struct Plan {
    class: ClassId,
    layout: Layout,
    decoder: Option<Decoder>,
}

fn misfit(record: &Record<'_>) -> Error {
    let what = if record.header.kind == kind::SAMPLE { "sample" } else { "record" };
    Error::invalid(
        codes::BAD_EVENT,
        format!("a {what} of {} bytes does not fit its layout", record.header.size),
    )
}

fn unknown_counter() -> Error {
    Error::invalid(codes::UNKNOWN_EVENT, "a record is of no counter that the file describes")
}

fn class(name: &str, has_cpu: bool, payload: Vec<Field>) -> Class {
    let cpu = has_cpu.then(|| id_field("cpu_id"));
    let task = [id_field("pid"), id_field("tid"), Field::new("comm", Type::Text)];
    tracepoints::class(name, cpu.into_iter().chain(task).collect(), payload)
}

impl Events {
    pub fn new(schema: Schema, context: ReadContext) -> Self {
        let mut names = TaskNames::default();
        names.set(0, b"swapper");
        Self {
            schema: Arc::new(schema),
            context,
            names,
            streams: FxHashMap::default(),
            counters: Vec::new(),
            group_plans: FxHashMap::default(),
            side_band_classes: FxHashMap::default(),
            totals: FxHashMap::default(),
            first_time: None,
            latest_time: 0,
            late: 0,
            lost: 0,
            lost_in_summary: 0,
        }
    }

    /// Gives a class to each new counter that is sampled, so that profiles see all that was recorded.
    pub fn follow(&mut self, session: &Session) -> Result<()> {
        for attr in &session.attrs.list[self.counters.len()..] {
            let described = attr.tracepoint().and_then(|id| Decoder::compile(&session.kernel, id).ok()?);
            let described = described.map(|decoder| format!("{}:{}", decoder.system, decoder.name));
            let name = attr.name.clone().or(described).unwrap_or_else(|| attr.generic_name());
            let plan = attr.is_sampled().then(|| self.compile(attr, &name, true, session)).transpose()?;
            self.counters.push((name, plan));
        }
        Ok(())
    }

    /// The plan for samples of `attr` under `name`. Only its `own` have its tracepoint's fields.
    #[cold]
    fn compile(&mut self, attr: &Attr, name: &str, is_own: bool, session: &Session) -> Result<Arc<Plan>> {
        let report = &self.context.report;
        let tracepoint = attr.tracepoint().filter(|_| is_own && attr.has(has::RAW));
        let decoder = match tracepoint.map(|id| Decoder::compile(&session.kernel, id)) {
            Some(Ok(None)) => {
                let cause = format!("the file does not describe `{name}`, so its fields are kept as bytes");
                report.warn(Error::invalid(codes::UNKNOWN_EVENT, cause));
                None
            }
            Some(Ok(decoder)) => decoder,
            Some(Err(error)) => report.damage(error).map(|()| None)?,
            None => None,
        };
        let layout = Layout::new(attr, decoder.is_some());
        let payload = decoder.as_ref().map(|decoder| decoder.fields.clone()).unwrap_or_default();
        let mut class = class(name, attr.has(has::CPU), payload);
        class.scopes.insert(1, Scope::new(Role::Class, layout.fields.clone()));
        class.category = decoder.as_ref().map(|decoder| decoder.system.clone());
        let class = tracepoints::add_class(&mut self.schema, class, &self.context.limits)?;
        Ok(Arc::new(Plan { class, layout, decoder }))
    }

    /// Appends what `record` says. After an error, the batch has to be rolled back.
    #[inline(always)]
    pub fn put(&mut self, record: Record<'_>, session: &Session, batch: &mut Batch) -> Result<()> {
        let index = session.attrs.index_of(&record).ok_or_else(unknown_counter)?;
        let attr = &session.attrs.list[index];
        if record.header.kind != kind::SAMPLE {
            return self.put_side_band(record, index, session, batch);
        }
        let sample = Sample::parse(attr, record.header.misc, record.body).ok_or_else(|| misfit(&record))?;
        if attr.has(has::READ) || self.counters[index].1.is_none() {
            return self.put_counters(&record, sample, index, session, batch);
        }
        let head = self.head(sample.stamp)?;
        let plan = self.counters[index].1.as_ref().expect("it was just looked at");
        self.put_sample(&record, &sample, (attr, plan), session, batch.values_mut())?;
        batch.commit(Head::new(plan.class, head.0, head.1));
        Ok(())
    }

    #[inline(always)]
    fn put_sample(
        &self,
        record: &Record<'_>,
        sample: &Sample<'_>,
        (attr, plan): (&Attr, &Plan),
        session: &Session,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.put_context(sample.stamp, attr.has(has::CPU), out);
        let payload = plan.layout.put(attr, sample, out).ok_or_else(|| misfit(record))?;
        plan.decoder.as_ref().map_or(Ok(()), |decoder| decoder.decode(payload, &session.kernel, out))
    }

    /// Appends an event for each counter of a sample that has moved, or one if it has read none.
    #[inline(never)]
    fn put_counters(
        &mut self,
        record: &Record<'_>,
        sample: Sample<'_>,
        leader: usize,
        session: &Session,
        batch: &mut Batch,
    ) -> Result<()> {
        let attr = &session.attrs.list[leader];
        for (position, (id, count)) in sample.counters(attr).enumerate() {
            let mut own = sample;
            let mut member = leader;
            if attr.has(has::READ) {
                member = id
                    .map_or(Some(leader + position), |id| session.attrs.index_of_id(id))
                    .unwrap_or(usize::MAX);
                let key = id.unwrap_or((member as u64) << 32 | u64::from(sample.stamp.cpu as u32));
                let thread = if attr.counts_by_thread() { sample.stamp.tid } else { -1 };
                if self.totals.len() == MOST_TOTALS {
                    return Err(Error::unsupported(format!(
                        "samples read over {MOST_TOTALS} different counters"
                    )));
                }
                own.count = count;
                own.period = count.wrapping_sub(self.totals.insert((key, thread), count).unwrap_or(0));
                if own.period == 0 {
                    continue;
                }
            }
            let plan = self.plan(leader, member, session)?;
            let (stream, time) = self.head(sample.stamp)?;
            self.put_sample(record, &own, (attr, &plan), session, batch.values_mut())?;
            batch.commit(Head::new(plan.class, stream, time));
        }
        Ok(())
    }

    fn plan(&mut self, leader: usize, member: usize, session: &Session) -> Result<Arc<Plan>> {
        let (name, own) = self.counters.get(member).ok_or_else(unknown_counter)?;
        if let Some(plan) =
            own.as_ref().filter(|_| leader == member).or(self.group_plans.get(&(leader, member)))
        {
            return Ok(Arc::clone(plan));
        }
        let plan = self.compile(&session.attrs.list[leader], &name.clone(), leader == member, session)?;
        self.group_plans.insert((leader, member), Arc::clone(&plan));
        Ok(plan)
    }

    #[inline(never)]
    fn put_side_band(
        &mut self,
        whole: Record<'_>,
        index: usize,
        session: &Session,
        batch: &mut Batch,
    ) -> Result<()> {
        let (attr, mut record) = (&session.attrs.list[index], whole);
        let mut stamp = attr.split_trailer(&mut record.body).ok_or_else(|| misfit(&whole))?;
        if matches!(record.header.kind, kind::LOST | kind::LOST_SAMPLES) {
            return self.put_loss(record, stamp, batch);
        }
        let side_band = SideBand::of(&record);
        if stamp.time == Some(0) {
            // perf has made it up, and filled the trailer with zeros.
            stamp =
                Stamp { time: self.first_time.map(|first| first.max(self.latest_time)), ..Stamp::default() };
        }
        if let Some((pid, tid)) = side_band.task(record.body).filter(|&(pid, _)| stamp.tid == -1 && pid != -1)
        {
            stamp.pid = pid;
            stamp.tid = tid;
        }
        self.learn_name(side_band, record).ok_or_else(|| misfit(&whole))?;
        let has_cpu = attr.has(has::CPU);
        let class = match self.side_band_classes.get(&(side_band, has_cpu)) {
            Some(&class) => class,
            None => {
                let (name, payload) = side_band.describe();
                tracepoints::add_class(&mut self.schema, class(name, has_cpu, payload), &self.context.limits)?
            }
        };
        self.side_band_classes.insert((side_band, has_cpu), class);
        let (stream, time) = self.head(stamp)?;
        self.put_context(stamp, has_cpu, batch.values_mut());
        side_band
            .put(record, &self.counters[index].0, session, batch.values_mut())
            .ok_or_else(|| misfit(&whole))?;
        batch.commit(Head::new(class, stream, time));
        Ok(())
    }

    fn learn_name(&mut self, side_band: SideBand, Record { mut body, .. }: Record<'_>) -> Option<()> {
        match side_band {
            SideBand::Comm => {
                let (_pid, tid) = (body.i32()?, body.i32()?);
                self.names.set(tid, until_nul(body.rest));
            }
            SideBand::Fork => {
                body.take(8)?;
                self.names.inherit(body.i32()?, body.i32()?);
            }
            _ => {}
        }
        Some(())
    }

    fn put_loss(&mut self, record: Record<'_>, stamp: Stamp, batch: &mut Batch) -> Result<()> {
        let is_of_samples = record.header.kind == kind::LOST_SAMPLES;
        let count = record.body.endian.u64(record.body.rest, if is_of_samples { 0 } else { 8 });
        let count = count.ok_or_else(|| misfit(&record))?;
        if is_of_samples && record.header.misc & FILTERED != 0 {
            return Ok(());
        }
        if is_of_samples && stamp.time == Some(0) {
            self.lost_in_summary = self.lost_in_summary.saturating_add(count);
            return Ok(());
        }
        self.lost = self.lost.saturating_add(count);
        let mut mark = loss(Some(self.stream(stamp.cpu)?), Some(count));
        mark.time = stamp.time;
        batch.push_mark(mark);
        Ok(())
    }

    /// Appends the losses that only the summary tells of, and warns of late events.
    pub fn finish(&mut self, batch: &mut Batch) {
        let unreported = std::mem::take(&mut self.lost_in_summary).saturating_sub(self.lost);
        if unreported > 0 {
            batch.push_mark(loss(None, Some(unreported)));
        }
        let late = std::mem::take(&mut self.late);
        if late > 0 {
            let cause =
                format!("events that perf wrote too late to be sorted, and that keep their times: {late}");
            self.context.report.warn(Error::invalid(codes::TIME_FALLS, cause));
        }
    }

    #[inline(always)]
    fn put_context(&self, stamp: Stamp, has_cpu: bool, out: &mut Vec<u8>) {
        if has_cpu {
            out.put_word(i64::from(stamp.cpu) as u64);
        }
        out.put_word(i64::from(stamp.pid) as u64);
        out.put_word(i64::from(stamp.tid) as u64);
        out.put_bytes(self.names.get(stamp.tid));
    }

    /// The stream and the time of the next event.
    #[inline(always)]
    fn head(&mut self, stamp: Stamp) -> Result<(StreamId, Option<u64>)> {
        let time = stamp.time.unwrap_or(self.latest_time);
        self.late += u64::from(time < self.latest_time);
        self.latest_time = self.latest_time.max(time);
        Ok((self.stream(stamp.cpu)?, stamp.time))
    }

    #[inline(always)]
    fn stream(&mut self, cpu: i32) -> Result<StreamId> {
        match self.streams.get(&cpu) {
            Some(&stream) => Ok(stream),
            None => self.add_stream(cpu),
        }
    }

    #[cold]
    fn add_stream(&mut self, cpu: i32) -> Result<StreamId> {
        self.context.limits.check(Limit::Streams, self.streams.len() as u64 + 1, "the number of CPUs")?;
        let stream = Stream::new(tracepoints::stream_name("", cpu), Some(ClockId(0)));
        let stream = Arc::make_mut(&mut self.schema).add_stream(stream);
        self.streams.insert(cpu, stream);
        Ok(stream)
    }
}
