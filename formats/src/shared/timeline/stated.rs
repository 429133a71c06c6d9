//! Draws what a trace states beside slices and instants: counters, arrows, and that something is unread.

use std::{collections::BTreeMap, hash::BuildHasher};

use rustc_hash::FxBuildHasher;
use tracebridge_core::{
    Error, Facts, Report, codes,
    model::{Fact, Link, Phase},
};

use super::{
    Canvas, Content, Flow, Number, Shape, TrackKind,
    classes::Plan,
    sheet::Sheet,
    tracks::{CounterKey, Thread},
};

/// Counters that one thread can state. Further ones are drawn as instants.
const MOST_COUNTERS: usize = 1 << 14;

/// An event on its way to the canvas.
#[derive(Clone, Copy)]
pub(super) struct Drawing<'a> {
    pub plan: &'a Plan,
    pub facts: &'a Facts<'a>,
    pub values: &'a [u8],
    pub content: &'a Content<'a>,
    pub time: u64,
}

impl Drawing<'_> {
    /// Plots the counters that it states. Returns whether that shows all of it.
    #[inline]
    pub fn plot<C: Canvas>(self, thread: &mut Thread, sheet: &mut Sheet<C>) -> bool {
        let is_counter = self.plan.semantics.phase == Phase::Counter;
        if !is_counter && self.plan.series.is_empty() || thread.counters.len() >= MOST_COUNTERS {
            return false;
        }
        let name = if is_counter { self.content.name.unwrap_or(&self.plan.look.name) } else { "" };
        // A timeline may have several counters of one name.
        let own = |fact| self.facts.key(fact).filter(|_| is_counter && self.plan.is_timeline);
        let mut put = |series: &str, value| {
            let key =
                CounterKey::Stated(FxBuildHasher.hash_one((name, series, own(Fact::Key), own(Fact::Track))));
            let label = |_: &str| {
                let instance = own(Fact::Track).map(|number| match self.facts.text(Fact::Track) {
                    [] => number.to_string(),
                    text => String::from_utf8_lossy(text).into_owned(),
                });
                let series = if series == "value" && !name.is_empty() { "" } else { series };
                let words = [name, instance.as_deref().unwrap_or_default(), series];
                words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
            };
            count(thread, sheet, key, label, self.time, value);
        };
        let (mut plotted, mut others) = (0, 0);
        if let Some(value) = self.value().filter(|_| is_counter) {
            put("", value);
            plotted += 1;
        }
        self.plan.series.each(self.values, |series, value| {
            value.into_iter().for_each(|value| put(series, value));
            plotted += usize::from(value.is_some());
            others += usize::from(value.is_none());
        });
        is_counter && plotted > 0 && others == 0
    }

    fn value(self) -> Option<Number> {
        Number::of(self.plan.finder.type_of(Fact::Value)?, self.facts.word(Fact::Value)?)
    }

    /// Draws it as a point of an arrow. Viewers tie that only to a slice on the thread's own track, so where
    /// there is none, or the innermost lies on another lane, it also becomes an instant.
    pub fn link<C: Canvas>(self, mut link: Link, thread: &mut Thread, sheet: &mut Sheet<C>) {
        let Self { plan, facts, content, time, .. } = self;
        let open = thread.lanes.open_at(time).filter(|&(track, _)| track == thread.track);
        let is_at_instant = thread.last_instant == Some(time);
        // What is next has been drawn already, if it starts at this very time.
        if link == Link::EndAtNext && (is_at_instant || open.is_some_and(|(_, start)| start == time)) {
            link = Link::End;
        }
        if link != Link::EndAtNext && open.is_none() && !is_at_instant {
            sheet.canvas.draw(thread.track, time, Shape::Instant, content);
        }
        sheet.canvas.link(thread.track, time, link, own_id(plan, facts.key(Fact::Key).unwrap_or(0)), content);
    }
}

/// An arrow's id, made to differ from those of other timelines, and from the small ones that Perfetto gives to links.
fn own_id(plan: &Plan, id: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    if plan.is_timeline { id ^ (u64::from(plan.host.0) + 1).wrapping_mul(ODD) } else { id }
}

/// Replaces `flows` with those that an event is part of.
#[inline(always)]
pub(super) fn find_flows(plan: &Plan, facts: &Facts<'_>, flows: &mut Vec<Flow>) {
    // Most events have none, and the caller would wait for a needless store.
    if !flows.is_empty() {
        flows.clear();
    }
    facts.each_key(Fact::FlowEnd, |id| flows.push(Flow { id: own_id(plan, id), ends: true }));
    if flows.is_empty() || plan.is_timeline {
        facts.each_key(Fact::Flow, |id| flows.push(Flow { id: own_id(plan, id), ends: false }));
    }
}

/// Gives a value to a counter of `thread`. `name` makes the name of its track from the thread's.
#[inline(always)]
pub(super) fn count<C: Canvas>(
    thread: &mut Thread,
    sheet: &mut Sheet<C>,
    key: CounterKey,
    name: impl FnOnce(&str) -> String,
    time: u64,
    value: Number,
) {
    if let Some((track, name)) = thread.counters.get(&key) {
        return sheet.canvas.count(*track, name, time, value);
    }
    std::hint::cold_path();
    let name = name(&thread.name);
    let track = sheet.add(thread.track, TrackKind::Counter(thread.track), &name);
    sheet.canvas.count(track, &name, time, value);
    thread.counters.insert(key, (track, name));
}

/// Counts what the source carried unread, which the timeline leaves out.
#[derive(Default)]
pub(super) struct Unread {
    /// By the name of the class.
    wholes: BTreeMap<String, u64>,
    parts: u64,
}

impl Unread {
    pub fn add(&mut self, plan: &Plan) {
        match (plan.semantics.phase, self.wholes.get_mut(&plan.look.name)) {
            (Phase::Opaque | Phase::Declaration, Some(count)) => *count += 1,
            (Phase::Opaque | Phase::Declaration, None) => _ = self.wholes.insert(plan.look.name.clone(), 1),
            _ => self.parts += 1,
        }
    }

    /// `is_all` says that nothing was drawn.
    pub fn warn(&self, report: &Report, is_all: bool) {
        let wholes = self.wholes.iter().map(|(name, count)| format!("{count} `{name}`"));
        let parts = (self.parts > 0).then(|| format!("parts of {} events", self.parts));
        let all: Vec<_> = wholes.chain(parts).collect();
        if !all.is_empty() {
            let result = if is_all { ", so the output is empty" } else { "" };
            let cause = format!("what the input carries unread is left out{result}: {}", all.join(", "));
            let remedy =
                "its own format keeps it, unless spans are joined, clocks are moved or other traces merged";
            report.warn(Error::invalid(codes::NOT_KEPT, cause).remedy(remedy));
        }
    }
}
