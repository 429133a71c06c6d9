//! The stage that keeps the events that pass a [`Filter`]'s tests.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use super::{
    Boundaries, Filter,
    condition::Tester,
    last_values::LastValues,
    names::{Globs, no_match, plain_classes},
    whole_spans::{Verdict, WholeSpans},
    window::TimeWindow,
};
use crate::{
    compare::Census,
    data::{Batch, Entry, Event, Folding},
    diagnostics::{Error, Report, Result, codes},
    format::{Effects, Flow, Stage, Window},
    model::{Class, Mark, MarkKind, Phase, Role, Schema, StreamId},
};

/// Counts the whole trace once more, for when a window kept the source from reading it.
pub(crate) type Survey = Box<dyn FnOnce() -> Result<(Census, Arc<Schema>)> + Send>;

pub(crate) struct Select {
    filter: Filter,
    time: TimeWindow,
    trace_names: Globs,
    /// By trace: whether one of its names passes.
    traces: Vec<bool>,
    names: Globs,
    excluded_names: Globs,
    stream_names: Globs,
    tester: Tester,
    schema: Arc<Schema>,
    /// By class: whether its name and level pass.
    classes: Vec<bool>,
    has_folded_class: bool,
    /// By stream: the raw times to keep, or none if its name does not pass.
    streams: Vec<Option<RangeInclusive<u64>>>,
    boundaries: Boundaries,
    /// Present if the input is a sorted timeline, whose cut has to open alone.
    whole_spans: Option<WholeSpans>,
    /// Present if that is so, or if such a cut is drawn.
    last_values: Option<LastValues>,
    /// Whether an event has passed the tests.
    has_match: bool,
    spare: Batch,
    /// Of what came in, for as long as nothing is kept.
    census: Option<Census>,
    /// Whether an event of those had an end.
    has_durations: bool,
    pub(crate) survey: Option<Survey>,
    /// Set at the end if no event has passed, and a test names something that the trace lacks.
    pub(crate) mistake: Arc<OnceLock<Error>>,
    report: Report,
}

impl Select {
    pub(crate) fn new(filter: &Filter, window: TimeWindow, report: &Report) -> Self {
        Self {
            time: window,
            trace_names: Globs::new(&filter.traces),
            traces: Vec::new(),
            names: Globs::new(&filter.names),
            excluded_names: Globs::new(&filter.excluded_names),
            stream_names: Globs::new(&filter.streams),
            tester: Tester::new(&filter.conditions),
            filter: filter.clone(),
            schema: Arc::default(),
            classes: Vec::new(),
            has_folded_class: false,
            streams: Vec::new(),
            boundaries: Boundaries::default(),
            whole_spans: None,
            last_values: None,
            has_match: false,
            spare: Batch::default(),
            census: Some(Census::default()),
            has_durations: false,
            survey: None,
            mistake: Arc::default(),
            report: report.clone(),
        }
    }

    /// Says that the input is a timeline in the order of time, so that a cut of it can be made to open alone.
    pub(crate) fn expect_sorted_timeline(&mut self) {
        let Filter { stands_alone, for_timeline, .. } = self.filter;
        self.whole_spans = (stands_alone && !self.filter.joins()).then(WholeSpans::default);
        self.last_values = (stands_alone || for_timeline).then(LastValues::default);
    }

    /// The times outside which the source need not read, and the classes if it `skips_classes`.
    pub(crate) fn window(&self, schema: &Schema, skips_classes: bool) -> Option<Window> {
        let clocks = schema.clocks().iter().filter(|_| self.filter.has_window());
        let window = Window::new(clocks.map(|clock| self.time.raw_range(clock.timebase())).collect());
        let (mut names, mut excluded) =
            (Globs::new(&self.filter.names), Globs::new(&self.filter.excluded_names));
        if !skips_classes || (names.is_empty() && excluded.is_empty()) {
            return self.filter.has_window().then_some(window);
        }
        let wants = |class: &Arc<Class>| {
            let is_named = names.is_empty() || names.matches(&class.name);
            Folding::of(class).is_some()
                || class.semantics.is_some()
                || (is_named && !excluded.matches(&class.name))
        };
        Some(window.with_classes(schema.classes().iter().map(wants).collect()))
    }

    /// Decides on one more class.
    fn add_class(&mut self, class: &Class) {
        self.tester.see(class);
        let joined = class.semantics.as_ref().map_or(&[][..], |semantics| &semantics.joins);
        let names = || [&class.name].into_iter().chain(joined);
        let is_named = names().filter(|name| self.names.matches(name)).count() > 0 || self.names.is_empty();
        // Without its exit, a span still has an entry.
        let is_excluded = names()
            .enumerate()
            .filter(|&(index, name)| self.excluded_names.matches(name) && index < 2)
            .count()
            > 0;
        let is_severe = self.filter.level.is_none_or(|least| class.level.is_some_and(|level| level <= least));
        self.classes.push(is_named && is_severe && !is_excluded);
    }

    #[inline]
    fn keeps(&self, event: Event<'_>, schema: &Schema) -> bool {
        let Some(window) = &self.streams[event.head.stream.index()] else { return false };
        // A span that is open when the window begins is carried into it.
        let is_open = |time: u64| {
            let is_whole = || self.filter.stands_alone && schema.is_timeline(schema[event.head.class].trace);
            let end = event.head.end.filter(|_| self.filter.joins() || is_whole());
            time <= *window.end() && end.is_some_and(|end| end >= *window.start()) && !window.is_empty()
        };
        self.classes[event.head.class.index()]
            && event
                .head
                .time
                .map_or(!self.filter.has_window(), |time| window.contains(&time) || is_open(time))
            && self.tester.passes(event, schema)
    }

    /// The same for an event of a timeline that has to open alone. `tested` is `event` in the form to be tested.
    fn keeps_for_timeline(&mut self, event: Event<'_>, tested: Event<'_>, schema: &Schema) -> bool {
        let class = &schema[event.head.class];
        let passes = self.keeps(tested, schema);
        let window = self.streams[event.head.stream.index()].as_ref();
        let is_early = window.zip(event.head.time).map(|(window, time)| time < *window.start());
        let Some(spans) = self.whole_spans.as_mut().filter(|_| schema.is_timeline(class.trace)) else {
            self.has_match |= passes;
            return passes;
        };
        if is_early == Some(false) && event.head.end.is_none_or(|_| passes) {
            self.has_match |= spans.carry_in(&mut self.spare);
        }
        let is_kept = match class.phase() {
            Phase::Declaration if !passes => {
                let is_of_kept_trace = self.traces.get(class.trace.index()) != Some(&false);
                return is_of_kept_trace && !self.excluded_names.matches(&class.name);
            }
            Phase::Declaration if self.filter.names.is_empty() => return true,
            Phase::Begin if event.head.time.is_some() => {
                let fits = || self.classes[tested.head.class.index()] && self.tester.passes(tested, schema);
                let verdict = match passes {
                    true => Verdict::Keep,
                    false if is_early == Some(true) && fits() => Verdict::Early,
                    false => Verdict::Drop,
                };
                spans.begin(event, class, verdict);
                passes
            }
            Phase::End if event.head.time.is_some() => spans.end(event, class).unwrap_or(passes),
            _ => passes,
        };
        self.has_match |= is_kept;
        is_kept
    }

    /// Holds an event that tells a state before the window, and lets those out when the window begins.
    fn follow_state(&mut self, event: Event<'_>, tested: Event<'_>, schema: &Schema) {
        let (class, window) = (&schema[event.head.class], &self.streams[event.head.stream.index()]);
        let (Some(last), Some(window), Some(time)) = (&mut self.last_values, window, event.head.time) else {
            return;
        };
        // Where spans are joined, the runs of threads are spans too.
        let tells_state =
            class.phase() == Phase::Counter || class.phase() == Phase::Switch && !self.filter.joins();
        if time >= *window.start() {
            last.carry_in(&mut self.spare);
        } else if tells_state && self.classes[tested.head.class.index()] && self.tester.passes(tested, schema)
        {
            last.hold(event, class, *window.start());
        }
    }

    /// Copies what passes to `self.spare`. `tested` has the events of `batch` in the form to be tested.
    fn choose(&mut self, batch: &Batch, tested: &Batch) {
        self.spare.clear();
        let mut tested_events = tested.events();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let Some(own) = tested_events.next() else { break };
                    let is_kept = match self.whole_spans {
                        Some(_) => self.keeps_for_timeline(event, own, tested.schema()),
                        None => self.keeps(own, tested.schema()),
                    };
                    if self.last_values.is_some() {
                        self.follow_state(event, own, tested.schema());
                    }
                    if is_kept {
                        self.boundaries.release(event.head.stream, &mut self.spare);
                        self.spare.push(event.head, event.values);
                    }
                }
                // A packet of which nothing is kept goes too, just as when its source skips it.
                Entry::Mark(mark) if mark.kind == MarkKind::Boundary => self.boundaries.hold(mark),
                Entry::Mark(mark) if self.keeps_mark(mark) => self.spare.push_mark(mark.clone()),
                Entry::Mark(_) => {}
            }
        }
    }

    fn keeps_mark(&self, mark: &Mark) -> bool {
        let Some(stream) = mark.stream.filter(|_| mark.kind != MarkKind::Note) else { return true };
        self.streams[stream.index()].as_ref().is_some_and(|window| {
            mark.time.is_none_or(|time| time <= *window.end())
                && mark.end.or(mark.time).is_none_or(|end| end >= *window.start())
        })
    }

    /// The warning for a condition's field `name`, which is none of `fields`.
    fn unknown_field(&self, name: &str, fields: &[&str]) -> Error {
        let warning = no_match("field", name, fields.iter().copied());
        if !self.tester.may_lack_quotes(name) {
            return warning;
        }
        let nearest = warning.finding().remedy.clone().unwrap_or_default();
        warning.remedy(format!("a text needs quotes, as in \"{name}\"; of the fields, {nearest}"))
    }

    /// The warning for a test of `$duration` on events that have none.
    fn missing_durations(&self) -> Option<Error> {
        if self.filter.joins() || !self.tester.tests_duration() {
            return None;
        }
        if self.schema.classes().iter().any(|class| class.phase() == Phase::Begin) {
            let cause = "a slice that is stored as a begin and an end has no `$duration`";
            return Some(Error::invalid(codes::UNPAIRED, cause).remedy("add --spans to test those too"));
        }
        let warning = Error::invalid(codes::NO_MATCH, "no event has a `$duration`");
        let has_events = self.census.as_ref().is_some_and(|seen| seen.events > 0);
        (has_events && !self.has_durations).then(|| warning.remedy("add --spans to join entries and exits"))
    }

    /// The mistake of a test of the level, if no class has one.
    fn missing_levels(&self) -> Option<Error> {
        let has_levels = self.schema.classes().iter().any(|class| class.level.is_some());
        (self.filter.level.is_some() && !has_levels)
            .then(|| Error::invalid(codes::NO_MATCH, "no event has a level"))
    }

    fn explain_emptiness(&mut self, seen: Census) -> Error {
        let warning = Error::invalid(codes::NO_MATCH, "no event passes the filters");
        let (census, schema) = match self.survey.take().map(|survey| survey()) {
            None => (seen, Arc::clone(&self.schema)),
            Some(Ok(surveyed)) => surveyed,
            Some(Err(error)) => {
                return warning
                    .remedy(format!("the trace's events cannot be counted: {}", error.finding().cause));
            }
        };
        let moment = |(stream, raw): (StreamId, u64)| match schema[stream].clock {
            Some(clock) if self.filter.cycles.is_none() => schema[clock].moment(raw),
            _ => format!("cycle {raw}"),
        };
        let remedy = match census.range(&schema).map(|range| range.map(moment)) {
            Some([first, last]) => format!("the trace has {} events, from {first} to {last}", census.events),
            None => format!("the trace has {} events, none with a time", census.events),
        };
        let has_levels = schema.classes().iter().any(|class| class.level.is_some());
        let aside = if self.filter.level.is_some() && !has_levels { " and none with a level" } else { "" };
        warning.remedy(remedy + aside)
    }
}

impl Stage for Select {
    fn describe(&self) -> String {
        let filter = &self.filter;
        let listed = |label: &str, list: &[String]| {
            (!list.is_empty()).then(|| format!("{label} {}", list.join(" or ")))
        };
        let tests = [
            filter.begin.as_ref().map(|begin| format!("from {begin}")),
            filter.end.as_ref().map(|end| format!("until {end}")),
            filter.cycles.as_ref().map(|cycles| format!("at cycles {} to {}", cycles.start(), cycles.end())),
            filter.duration.map(|duration| format!("for {duration:?}")),
            listed("of trace", &filter.traces),
            listed("named", &filter.names),
            listed("not named", &filter.excluded_names),
            listed("of stream", &filter.streams),
            filter.level.map(|level| format!("of level {} or worse", level.name())),
        ];
        let conditions = filter.conditions.iter().map(|condition| format!("where {condition}"));
        format!(
            "keep events {}",
            tests.into_iter().flatten().chain(conditions).collect::<Vec<_>>().join(", ")
        )
    }

    fn adapt(&mut self, schema: &Arc<Schema>) -> Result<Arc<Schema>> {
        for class in schema.classes().iter().skip(self.classes.len()) {
            match Folding::of(class) {
                None => self.add_class(class),
                // Its events are tested unfolded. Its own names must not count as matches.
                Some(_) => {
                    self.classes.push(self.names.is_empty() && self.filter.level.is_none());
                    self.has_folded_class = true;
                }
            }
        }
        for trace in &schema.traces()[self.traces.len()..] {
            self.traces.push(self.trace_names.matches_trace(trace));
        }
        for stream in (self.streams.len()..schema.streams().len()).map(|index| StreamId(index as u32)) {
            let is_named = self.stream_names.matches(&schema[stream].name) | self.stream_names.is_empty();
            let is_named =
                is_named && self.traces.get(schema[stream].trace.index()).is_none_or(|&is_kept| is_kept);
            self.streams.push(is_named.then(|| self.time.raw_range(schema.timebase(stream))));
        }
        self.schema = Arc::clone(schema);
        Ok(Arc::clone(schema))
    }

    fn effects(&self) -> Effects {
        Effects { drops_events: true, ..Effects::default() }
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        match self.has_folded_class.then(|| batch.unfolded()).flatten() {
            None => self.choose(batch, batch),
            Some(unfolded) => {
                let lasting = self.classes.len();
                unfolded.schema().classes()[lasting..].iter().for_each(|class| self.add_class(class));
                self.choose(batch, &unfolded);
                self.classes.truncate(lasting);
            }
        }
        self.has_match |= self.whole_spans.is_none() && self.spare.events().len() > 0;
        match &mut self.census {
            Some(census) if !self.has_match => {
                census.add(batch);
                self.has_durations |= batch.events().any(|event| event.head.end.is_some());
            }
            _ => self.census = None,
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(Flow::Continue)
    }

    fn finish(&mut self) -> Result<()> {
        let joined = plain_classes(&self.schema).flat_map(|class| &class.semantics).flat_map(|it| &it.joins);
        let classes = plain_classes(&self.schema).map(|class| &class.name).chain(joined).map(String::as_str);
        let fields = plain_classes(&self.schema)
            .flat_map(|class| class.fields())
            .filter(|(role, _)| *role != Role::Hidden)
            .map(|(_, field)| field.name.as_str());
        let mut warnings = self.names.unmatched("event name", classes.clone());
        let idle_exclusions = self.excluded_names.unmatched("event name", classes);
        warnings.extend(
            self.stream_names.unmatched("stream", self.schema.streams().iter().map(|it| it.name.as_str())),
        );
        let traces: Vec<_> = self.schema.traces().iter().flat_map(|trace| trace.names()).collect();
        warnings.extend(self.trace_names.unmatched("trace", traces.iter().map(String::as_str)));
        let arguments = plain_classes(&self.schema).flat_map(|class| class.argument_names().flatten());
        let fields: Vec<_> = fields.chain(arguments).collect();
        warnings.extend(self.tester.unknown_fields().map(|name| self.unknown_field(name, &fields)));
        if !self.has_match {
            warnings.extend(self.tester.mistakes(&self.schema));
        }
        let missing_durations = self.missing_durations();
        let missing_levels = self.missing_levels();
        let mistake = warnings.iter().chain(&missing_durations).chain(&missing_levels).next();
        if let Some(mistake) = mistake.filter(|_| !self.has_match) {
            self.mistake.get_or_init(|| mistake.clone());
        }
        warnings.extend(idle_exclusions);
        if let Some(seen) = self.census.take().filter(|_| warnings.is_empty()) {
            warnings.push(self.explain_emptiness(seen));
        }
        warnings.extend(missing_durations);
        warnings.into_iter().for_each(|warning| self.report.warn(warning));
        Ok(())
    }
}
