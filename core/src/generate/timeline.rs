//! Decides which drawn event happens when, in one stream. Values are drawn later.
//!
//! Events come in groups: one picked from the stream's mix, with its children and followers. A
//! whole group is planned at once, because a span's end depends on all that is inside it.

use std::collections::VecDeque;

use super::{
    classes::{Catalogue, Mix, Timing},
    numbers::{Facts, Numbers},
    random::Random,
    spec::Spec,
};
use crate::diagnostics::Result;

/// The keys that a stream takes from `draw`, unless it has its own.
pub(super) const PACE_KEYS: [&str; 6] = ["mix", "start", "gap", "rate", "burst", "loss"];

/// Keeps memory flat even if classes follow each other in a circle.
const LARGEST_GROUP: usize = 1024;

/// An event that has no values yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Planned {
    pub(super) class: usize,
    pub(super) time: u64,
    pub(super) end: Option<u64>,
    pub(super) depth: u64,
}

/// Events that the tracer dropped before a group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    pub(super) count: u64,
    pub(super) from: u64,
    pub(super) until: u64,
}

/// What is the same in every stream.
pub(super) struct Rules {
    pub(super) timings: Vec<Timing>,
    pub(super) deepest: u64,
    /// Whether a span comes when it ends, after its children.
    pub(super) by_end: bool,
}

/// Something that now and then happens to a number of events: a burst, or a loss.
struct Spell {
    begins: Numbers,
    length: Numbers,
}

impl Spell {
    fn new(spec: &Spec, random: Random) -> Result<Self> {
        let begins = Numbers::Chance(spec.need("chance")?.chance()?, random.branch("chance"));
        Ok(Self { begins, length: Numbers::amount(spec.need("events")?, random.branch("events"))? })
    }

    /// The number of events, which is 0 unless it begins now.
    fn draw(&mut self, facts: &Facts) -> u64 {
        if self.begins.next(facts) == 0 { 0 } else { self.length.next(facts) }
    }
}

pub(super) struct Timeline {
    /// None if nothing is drawn in this stream.
    mix: Option<Mix>,
    gap: Numbers,
    burst: Option<(Spell, Numbers)>,
    burst_left: u64,
    loss: Option<Spell>,
    /// Its `time` is the latest moment so far.
    facts: Facts,
    has_begun: bool,
    group: VecDeque<Planned>,
    /// What was lost before this group, until somebody takes it.
    pub(super) lost: Option<Loss>,
}

/// What a stream's pace is read from.
pub(super) struct Pace<'a> {
    pub(super) stream: &'a Spec,
    pub(super) draw: &'a Spec,
    pub(super) index: usize,
    pub(super) frequency: u64,
    pub(super) draws: bool,
}

impl Timeline {
    pub(super) fn new(pace: &Pace<'_>, catalogue: &Catalogue<'_>, random: Random) -> Result<Self> {
        let get = |key| pace.stream.get(key).or_else(|| pace.draw.get(key));
        let mix = match get("mix") {
            Some(mix) if mix.list().is_ok_and(<[_]>::is_empty) => None,
            Some(mix) => Some(catalogue.mix(mix, random.branch("mix"))?),
            None => pace.draws.then(|| catalogue.everything(pace.draw, random.branch("mix"))).transpose()?,
        };
        let keys = ["gap", "rate"];
        let gap = match pace.stream.one_of(&keys)?.or(pace.draw.one_of(&keys)?) {
            None => Numbers::Constant(1000),
            Some(("gap", gap)) => Numbers::amount(gap, random.branch("gap"))?,
            Some((_, rate)) if rate.not_negative()? == 0.0 => return Err(rate.expected("a rate above 0")),
            Some((_, rate)) => {
                Numbers::exponential(pace.frequency as f64 / rate.float()?, random.branch("gap"))
            }
        };
        let burst = get("burst").map(|burst| {
            burst.check_keys("a burst", &["chance", "events", "gap"])?;
            let random = random.branch("burst");
            Ok::<_, crate::diagnostics::Error>((
                Spell::new(burst, random)?,
                Numbers::amount(burst.need("gap")?, random)?,
            ))
        });
        let loss = get("loss").map(|loss| {
            loss.check_keys("a loss", &["chance", "events"])?;
            Spell::new(loss, random.branch("loss"))
        });
        let time = get("start").map_or(Ok(0), Spec::unsigned)?;
        Ok(Self {
            mix,
            gap,
            burst: burst.transpose()?,
            burst_left: 0,
            loss: loss.transpose()?,
            facts: Facts { time, stream: pace.index as u64, ..Facts::default() },
            has_begun: false,
            group: VecDeque::new(),
            lost: None,
        })
    }

    pub(super) fn can_draw(&self) -> bool {
        self.mix.is_some()
    }

    /// Moves on to the time of the next event. The first one is at the very start.
    pub(super) fn step(&mut self) -> u64 {
        if !std::mem::replace(&mut self.has_begun, true) {
            return self.facts.time;
        }
        let mut gap = &mut self.gap;
        if let Some((burst, burst_gap)) = &mut self.burst {
            if self.burst_left == 0 {
                self.burst_left = burst.draw(&self.facts);
            } else {
                self.burst_left -= 1;
                gap = burst_gap;
            }
        }
        let gap = gap.next(&self.facts);
        self.pass(gap)
    }

    /// Goes on from a listed event at `time`.
    pub(super) fn reach(&mut self, time: u64) {
        self.facts.time = if self.has_begun { self.facts.time.max(time) } else { time };
        self.has_begun = true;
    }

    fn pass(&mut self, cycles: u64) -> u64 {
        self.facts.time = self.facts.time.saturating_add(cycles);
        self.facts.time
    }

    /// The time by which the next event is merged with those of other streams.
    pub(super) fn due(&self, rules: &Rules) -> Option<u64> {
        self.group.front().map(|next| next.end.filter(|_| rules.by_end).unwrap_or(next.time))
    }

    pub(super) fn take(&mut self) -> Option<Planned> {
        self.group.pop_front()
    }

    pub(super) fn is_between_groups(&self) -> bool {
        self.group.is_empty()
    }

    /// Plans the next group if the last one is used up.
    pub(super) fn refill(&mut self, rules: &mut Rules) {
        let Some(mix) = self.mix.as_mut().filter(|_| self.group.is_empty()) else { return };
        let (class, from) = (mix.pick(), self.facts.time);
        let loss = self.loss.as_mut().filter(|_| self.has_begun);
        let count = loss.map_or(0, |loss| loss.draw(&self.facts));
        let until = self.step();
        self.lost = (count > 0).then_some(Loss { count, from, until });
        self.plan(class, 0, rules, &mut { LARGEST_GROUP });
    }

    /// Plans an event that starts now, and those that follow it.
    fn plan(&mut self, mut class: usize, depth: u64, rules: &mut Rules, room: &mut usize) {
        loop {
            *room -= 1;
            self.plan_one(class, depth, rules, room);
            let Some((then, follows)) = &mut rules.timings[class].then else { return };
            if *room == 0 || follows.next(&self.facts) == 0 {
                return;
            }
            class = then.pick();
            self.step();
        }
    }

    fn plan_one(&mut self, class: usize, depth: u64, rules: &mut Rules, room: &mut usize) {
        let mut event = Planned { class, time: self.facts.time, end: None, depth };
        let facts = Facts { depth, ..self.facts };
        let timing = &mut rules.timings[class];
        let Some(duration) = timing.duration.as_mut().map(|duration| duration.next(&facts)) else {
            return self.group.push_back(event);
        };
        let children = timing.children.as_mut().filter(|_| depth < rules.deepest);
        let fanout = children.map_or(0, |(_, fanout)| fanout.next(&facts));
        let position = self.group.len();
        // The span's own time lies in equal shares before, between and after its children.
        let share = duration / fanout.saturating_add(1);
        for _ in 0..fanout {
            let Some((mix, _)) = rules.timings[class].children.as_mut().filter(|_| *room > 0) else { break };
            let child = mix.pick();
            self.pass(share);
            self.plan(child, depth + 1, rules, room);
        }
        event.end = Some(self.pass(duration - share * fanout));
        self.group.insert(if rules.by_end { self.group.len() } else { position }, event);
    }
}
