//! The stage that says whose each event is, and joins entries and exits into spans. See `docs/threads.md`.
//!
//! A [`library`] of [`profile`]s gives each class a [`plan`]. By that, [`events`] follows the scheduler's
//! [`tasks`] and the open [`calls`], and passes everything on in [`classes`] that state what they mean.

mod calls;
mod classes;
mod declared;
mod events;
mod late_starts;
mod library;
mod mismatches;
mod naming;
mod pairing;
mod plan;
mod profile;
mod tasks;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::Path,
    sync::Arc,
};

use rustc_hash::FxHashMap;

#[cfg(feature = "debug-info")]
pub(super) use self::plan::scope_of;
pub use self::profile::Profile;
pub(super) use self::profile::Texts;
use self::{
    events::{State, site_of},
    library::Library,
    plan::{HIDDEN, Plan, Setting, Sources, is_about_task},
    tasks::Host,
};
use super::{ByTime, Filter, Ties, window::TimeWindow};
use crate::{
    data::{Batch, Entry, Finder},
    diagnostics::{Error, Report, Result, codes},
    format::{Effects, Flow, Stage},
    model::{Class, ClassId, Fact, Hints, MarkKind, Phase, Schema, StreamId, TraceId, Type},
};

/// So many of the first events and marks, or bytes of their values, tell who runs at the start.
const SURVEYED: usize = 1 << 16;
const SURVEYED_BYTES: usize = 32 << 20;

/// Does what [`Filter::tasks`] and [`Filter::spans`] ask for.
pub struct Understand {
    library: Library,
    plans: Vec<Option<Box<Plan>>>,
    state: State,
    before: Arc<Schema>,
    /// The type of the thread ids of each machine that has a scheduler's events.
    schedulers: FxHashMap<Host, Type>,
    /// The traces that have those events.
    scheduled_traces: BTreeSet<TraceId>,
    /// Whether the result for an event can depend on those before it.
    pub(crate) needs_history: bool,
    /// Present until the first events have been looked at.
    survey: Option<Survey>,
    held: VecDeque<Batch>,
    spare: Batch,
    window: Option<TimeWindow>,
    /// The fields that tell threads, processes and their names.
    sources: Sources,
    joins: bool,
    for_timeline: bool,
    /// Present if the input is a timeline.
    sorting: Option<Sorting>,
    /// The bytes that notes have carried outside the events.
    noted_bytes: u64,
    report: Report,
}

/// A timeline is sorted before it is understood. Spans are made at their ends, so they are sorted once more.
struct Sorting {
    input: ByTime,
    output: ByTime,
    /// Whether the trace has anything to join.
    has_pairs: bool,
    is_input_done: bool,
}

#[derive(Default)]
struct Survey {
    entries: usize,
    bytes: usize,
}

impl Understand {
    /// The stage for `filter`, which knows the `built_in` profiles beside the user's.
    pub fn new(filter: &Filter, built_in: &[&str], report: &Report) -> Result<Self> {
        let rules = filter.pairs.iter().flat_map(|list| list.split(',')).map(str::trim);
        let own = Profile::of_pairs(rules.clone().filter(|&rule| rule != "none"))?;
        let users = [own].into_iter().chain(filter.profiles.iter().cloned()).collect();
        let built_in = built_in.iter().map(|text| Profile::parse(text)).collect::<Result<_>>()?;
        Ok(Self {
            library: Library::new(users, built_in, rules.clone().all(|rule| rule != "none")),
            plans: Vec::new(),
            state: State::new(filter),
            before: Arc::default(),
            schedulers: FxHashMap::default(),
            scheduled_traces: BTreeSet::new(),
            needs_history: !filter.profiles.is_empty() || rules.clone().any(|rule| rule != "none"),
            survey: Some(Survey::default()),
            held: VecDeque::new(),
            spare: Batch::default(),
            window: None,
            sources: BTreeMap::new(),
            joins: filter.joins(),
            for_timeline: filter.for_timeline,
            sorting: None,
            noted_bytes: 0,
            report: report.clone(),
        })
    }

    /// The schema of what it has passed on so far.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.state.classes.schema
    }

    /// Makes it sort its input, if that has a timeline. It has to have been adapted, and given no event yet.
    pub fn sort_timelines(&mut self, temp_dir: &Path, threads: usize) {
        // The classes so far have been noticed already.
        let has_pairs = self.joins && !self.plans.is_empty();
        let [input, output] = [(); 2].map(|()| ByTime::new(Ties::ParentsFirst, temp_dir, threads));
        self.sorting =
            self.before.has_timeline().then_some(Sorting { input, output, has_pairs, is_input_done: false });
    }

    /// Lets it leave out the events of a timeline that lie outside `window`.
    pub(crate) fn skip_outside(&mut self, window: Option<TimeWindow>) {
        if let Some(sorting) = &mut self.sorting {
            sorting.input.window = window;
        }
    }

    /// Passes events on at once. Those before a CPU's first switch are then of no known thread.
    pub(crate) fn skip_survey(&mut self) {
        self.survey = None;
    }

    /// Cuts the times that threads run at the edges of `window`, since nothing else is known of a CPU beyond.
    pub(crate) fn clip_runs_to(&mut self, window: TimeWindow) {
        self.window = Some(window);
    }

    /// Learns which machines have a scheduler, and whether anything depends on history, from a new class.
    fn notice(&mut self, class: &Class) {
        let semantics = self.library.semantics(class);
        for (fact, path) in semantics.facts.iter().filter(|(fact, _)| !semantics.sources.contains_key(fact)) {
            let told = match fact {
                Fact::Task | Fact::Previous | Fact::Thread => Fact::Thread,
                Fact::TaskProcess | Fact::Process => Fact::Process,
                Fact::TaskName | Fact::TaskProgram | Fact::PreviousName | Fact::ThreadName => {
                    Fact::ThreadName
                }
                Fact::ProcessName | Fact::Track if semantics.phase == Phase::Declaration => Fact::ThreadName,
                _ => continue,
            };
            self.sources.entry(told).or_default().insert(path.clone());
        }
        // A text in the place of an id is also the name.
        for (fact, path) in
            semantics.facts.iter().filter(|(fact, _)| matches!(fact, Fact::Process | Fact::Thread))
        {
            if class.semantics.is_some() && Finder::of(class, &semantics).type_of(*fact) == Some(&Type::Text)
            {
                self.sources.entry(Fact::ThreadName).or_default().insert(path.clone());
            }
        }
        self.needs_history = self.needs_history
            || semantics.phase != Phase::Plain
            || !semantics.joins.is_empty()
            || self.joins && semantics.facts.contains_key(&Fact::Track)
            || self.joins && self.library.pairing(class, &semantics).is_some();
        if let Some(sorting) = self.sorting.as_mut().filter(|it| self.joins && !it.has_pairs) {
            sorting.has_pairs = self.library.pairing(class, &semantics).is_some();
        }
        if semantics.phase == Phase::Switch {
            let finder = Finder::of(class, &semantics);
            let is_short =
                matches!(finder.type_of(Fact::Task), Some(Type::Integer(id)) if id.signed && id.bits <= 32);
            let host = self.before.host_of(class.trace);
            self.schedulers.entry(host).or_insert(Type::signed(if is_short { 32 } else { 64 }));
            self.scheduled_traces.insert(class.trace);
        }
    }

    #[inline(always)]
    fn plan(&mut self, id: ClassId) {
        if self.plans[id.index()].is_none() {
            self.add_plan(id);
        }
    }

    #[cold]
    fn add_plan(&mut self, id: ClassId) {
        let class = &self.before[id];
        let host = self.before.host_of(class.trace);
        let setting = Setting {
            host,
            id_type: self.schedulers.get(&host),
            joins: self.joins,
            for_timeline: self.for_timeline,
            is_timeline: self.before.is_timeline(class.trace),
            sources: &self.sources,
        };
        self.plans[id.index()] = Some(Box::new(Plan::new(class, &mut self.library, setting)));
    }

    /// Learns from the held events who runs at the start. It ends at a fixed event, whatever the batches are.
    fn end_survey(&mut self) {
        let Some(_) = self.survey.take() else { return };
        let (held, mut seen) = (std::mem::take(&mut self.held), Survey::default());
        for entry in held.iter().flat_map(Batch::entries) {
            if seen.is_full() {
                break;
            }
            seen.add(entry);
            let Entry::Event(event) = entry else { continue };
            self.plan(event.head.class);
            let Some(plan) = &self.plans[event.head.class.index()] else { continue };
            let (trace, stream) = (plan.class.trace, event.head.stream);
            if is_about_task(plan.phase) {
                let facts = plan.finder.read(event.values);
                self.state.tasks.learn_start(site_of(plan, &facts, stream), plan.phase, &facts);
            }
            let has_runs = self.for_timeline && !plan.is_timeline && self.scheduled_traces.contains(&trace);
            if let Some(raw) = event.head.time.filter(|_| has_runs) {
                let nanos = self.state.timebases[stream.index()].nanos(raw);
                self.state.late_starts.see(plan.host, trace, stream, nanos, &plan.finder.read(event.values));
            }
        }
        self.held = held;
    }

    /// Replaces `batch` with what it and those before it give.
    fn take(&mut self, batch: &mut Batch) {
        if let Some(survey) = &mut self.survey {
            batch.entries().for_each(|entry| survey.add(entry));
            // A copy takes only the memory that it needs, however small the batch.
            self.held.push_back(batch.clone());
            if !survey.is_full() {
                return batch.clear();
            }
            self.end_survey();
        } else {
            self.held.push_back(std::mem::replace(batch, std::mem::take(&mut self.spare)));
        }
        batch.clear();
        // Two for one, until the survey's batches are gone.
        self.pass_oldest(batch);
        self.pass_oldest(batch);
    }

    /// Fills the empty `batch` with some of what is left after the last event.
    fn take_rest(&mut self, batch: &mut Batch) {
        self.end_survey();
        while batch.is_empty() && !self.held.is_empty() {
            self.pass_oldest(batch);
        }
        if batch.is_empty() {
            self.state.finish(&self.plans, batch);
        }
    }

    fn drain_sorted(&mut self, sorting: &mut Sorting, batch: &mut Batch) -> Result<()> {
        while !sorting.is_input_done {
            sorting.input.fill(batch)?;
            if batch.is_empty() {
                self.take_rest(batch);
                sorting.is_input_done = batch.is_empty();
            } else {
                self.take(batch);
            }
            if sorting.has_pairs {
                sorting.output.push(batch, &self.state.classes.schema)?;
            } else if !batch.is_empty() {
                return Ok(());
            }
        }
        sorting.output.fill(batch)
    }

    /// Appends to `out` what the oldest held batch gives.
    fn pass_oldest(&mut self, out: &mut Batch) {
        let Some(batch) = self.held.pop_front() else { return };
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    self.plan(event.head.class);
                    self.state.take(event, &self.plans, &self.library, out);
                }
                // Packets and what only hints describe have no place in a trace with other events.
                Entry::Mark(mark) if mark.kind == MarkKind::Boundary => {}
                Entry::Mark(mark) if mark.kind == MarkKind::Note => {
                    self.noted_bytes += mark.count.unwrap_or(0)
                }
                Entry::Mark(mark) => {
                    self.state.tasks.doubt(mark.stream);
                    let mut mark = mark.clone();
                    mark.hints = Hints::default();
                    out.push_mark(mark);
                }
            }
        }
        self.spare = batch;
    }
}

/// The paths of the fields of `schema` that hold the ids of threads and processes, and of those with their names.
pub(super) fn thread_fields(
    schema: &Schema,
    built_in: &[&str],
) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    let mut stage = Understand::new(&Filter::default(), built_in, &Report::default())?;
    stage.adapt(&Arc::new(schema.clone()))?;
    // A class may still state a fact whose field has been dropped.
    let mut present: BTreeSet<_> = schema.classes().iter().flat_map(|class| Finder::paths(class)).collect();
    // The hidden copies go the way of their originals.
    present.retain(|path| !HIDDEN.iter().any(|(_, name)| path.strip_prefix("context.") == Some(name)));
    let paths = |fact| stage.sources.get(&fact).map(|paths| paths & &present).unwrap_or_default();
    Ok((&paths(Fact::Thread) | &paths(Fact::Process), paths(Fact::ThreadName)))
}

impl Survey {
    fn add(&mut self, entry: Entry<'_>) {
        self.entries += 1;
        if let Entry::Event(event) = entry {
            self.bytes += event.values.len();
        }
    }

    fn is_full(&self) -> bool {
        self.entries >= SURVEYED || self.bytes >= SURVEYED_BYTES
    }
}

impl Stage for Understand {
    fn describe(&self) -> String {
        let joining = if self.joins { ", and join entries and exits into spans" } else { "" };
        let sorting = if self.sorting.is_some() { "sort by time, " } else { "" };
        format!("{sorting}find each event's thread{joining}")
    }

    fn effects(&self) -> Effects {
        Effects {
            holds_events: self.joins || self.sorting.is_some(),
            needs_trace_order: true,
            needs_history: true,
            ..Effects::default()
        }
    }

    fn adapt(&mut self, schema: &Arc<Schema>) -> Result<Arc<Schema>> {
        self.before = Arc::clone(schema);
        self.library.follow(schema);
        self.state.classes.follow(schema);
        for class in &schema.classes()[self.plans.len()..] {
            self.notice(class);
            self.plans.push(None);
        }
        for stream in self.state.timebases.len()..schema.streams().len() {
            let timebase = schema.timebase(StreamId(stream as u32));
            self.state.timebases.push(timebase);
            self.state
                .windows
                .push(self.window.as_ref().map_or(0..=u64::MAX, |window| window.raw_range(timebase)));
        }
        Ok(Arc::clone(&self.state.classes.schema))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        match &mut self.sorting {
            Some(sorting) => sorting.input.push(batch, &self.before)?,
            None => self.take(batch),
        }
        Ok(Flow::Continue)
    }

    fn drain(&mut self, batch: &mut Batch) -> Result<()> {
        let Some(mut sorting) = self.sorting.take() else {
            self.take_rest(batch);
            return Ok(());
        };
        let outcome = self.drain_sorted(&mut sorting, batch);
        self.sorting = Some(sorting);
        outcome
    }

    fn finish(&mut self) -> Result<()> {
        let State { unfinished, lone, .. } = self.state;
        let counts = [
            (
                unfinished,
                "entry had no exit, and became a span that is marked `unfinished`",
                "entries had no exit, and became spans that are marked `unfinished`",
            ),
            (
                lone,
                "entry or exit could not be joined, and stays as it is",
                "entries or exits could not be joined, and stay as they are",
            ),
        ];
        for (count, one, several) in counts.into_iter().filter(|(count, ..)| *count > 0) {
            let what = if count == 1 { one } else { several };
            self.report.warn(Error::invalid(codes::UNPAIRED, format!("before any filter, {count} {what}")));
        }
        self.state.late_start().into_iter().for_each(|warning| self.report.warn(warning));
        if self.noted_bytes > 0 {
            let cause =
                format!("{} bytes that the input has outside its events are left out", self.noted_bytes);
            let remedy = "`tracebridge info` names them; the input's own format keeps them";
            self.report.warn(Error::invalid(codes::NOT_KEPT, cause).remedy(remedy));
        }
        self.library.unmatched(&self.before).into_iter().for_each(|warning| self.report.warn(warning));
        Ok(())
    }

    fn grown_schema(&self) -> Option<Arc<Schema>> {
        Some(Arc::clone(&self.state.classes.schema))
    }

    fn metadata_text(&self, _before: Option<Vec<u8>>) -> Option<Vec<u8>> {
        None
    }
}
