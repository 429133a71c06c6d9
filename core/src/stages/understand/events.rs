//! Takes each event through the stage: learns from it, adds its thread, and joins it to its partner.

use std::collections::BTreeMap;

use super::{
    calls::{Bond, Call, Calls, Closed, Owner, Realm},
    classes::Classes,
    library::{Library, Pairing},
    naming::Told,
    pairing::Side,
    plan::{Added, Plan, is_about_task},
    tasks::{Host, Site, Tasks},
};
use crate::{
    data::{Batch, Event, Facts, Head, Slot, values::PutValues},
    model::{Fact, Phase, StreamId, Timebase},
};

/// What is remembered between events.
#[derive(Default)]
pub(super) struct State {
    pub(super) classes: Classes,
    pub(super) tasks: Tasks,
    /// By stream.
    pub(super) timebases: Vec<Timebase>,
    /// The facts that are added as unknown, because an edit hides what they are made of. A bit for each.
    pub(super) withheld: u32,
    /// Present until a timeline's window begins.
    pub(super) carried: Option<Carried>,
    /// How many spans had no exit, and how many entries and exits stayed on their own.
    pub(super) unfinished: u64,
    pub(super) lone: u64,
    calls: Calls,
    told: Told,
    /// The latest time so far, in nanoseconds.
    latest: Option<i128>,
    /// Buffers of calls that have ended.
    spare: Vec<Vec<u8>>,
    name: String,
}

/// What says who runs when a window begins.
#[derive(Default)]
pub(super) struct Carried {
    /// By stream: the raw time at which the window begins.
    pub(super) starts: Vec<u64>,
    /// The last switch on each CPU, with the contexts that were added.
    switches: BTreeMap<(Host, u64), (Head, Vec<u8>)>,
}

/// The plans, by class. Those of the event at hand and of all open calls are there.
pub(super) type Plans = [Option<Box<Plan>>];

fn plan_of<'a>(plans: &'a Plans, head: &Head) -> &'a Plan {
    plans[head.class.index()].as_ref().expect("its class was planned when it came")
}

pub(super) fn site_of(plan: &Plan, facts: &Facts<'_>, stream: StreamId) -> Site {
    Site { host: plan.host, cpu: facts.id(Fact::Cpu).or(plan.is_bare_metal.then_some(0)), stream }
}

impl State {
    /// Appends to `out` what `event` gives.
    #[inline]
    pub(super) fn take(&mut self, event: Event<'_>, plans: &Plans, library: &Library, out: &mut Batch) {
        let (head, plan) = (event.head, plan_of(plans, &event.head));
        let facts = plan.finder.read(event.values);
        let site = site_of(plan, &facts, head.stream);
        let nanos = head.time.map(|raw| self.timebases[head.stream.index()].nanos(raw));
        self.latest = self.latest.max(nanos);
        if self.carried.is_some() {
            self.carry_in(head, plans, out);
        }
        let mut tid = facts.id(Fact::Thread).or_else(|| self.tasks.running(site));
        if is_about_task(plan.phase) {
            if plan.phase == Phase::Switch {
                tid = facts.id(Fact::Thread).or(facts.id(Fact::Previous)).or(facts.id(Fact::Task));
            }
            self.tasks.learn(site, plan.phase, &facts);
        }
        let realm = facts
            .id(Fact::Process)
            .map_or(Realm::Trace(plan.class.trace), |pid| Realm::Process(plan.host, pid));
        for (table, finder) in &plan.tellings {
            let told = finder.read(event.values);
            told.key(Slot(0))
                .into_iter()
                .for_each(|key| self.told.learn(*table, realm, key, told.text(Slot(1))));
        }
        let owner = match (tid.or(facts.id(Fact::Process)), site.cpu) {
            (_, Some(cpu)) if plan.pairing.as_ref().is_some_and(|pairing| pairing.on_cpu) => {
                Owner::Cpu(plan.host, cpu)
            }
            (Some(0), Some(cpu)) => Owner::Cpu(plan.host, cpu),
            (Some(tid), _) => Owner::Thread(plan.host, tid),
            (None, _) => Owner::Stream(head.stream),
        };
        if let (Phase::Death, Owner::Thread(..)) = (plan.phase, owner) {
            // Its call of `exit` never returns, which is no reason for a warning.
            self.calls.end_thread(owner);
            self.end_unfinished(nanos, plans, out);
        }
        if let Some(pairing) = plan.pairing.as_ref().filter(|_| head.end.is_none()) {
            let Pairing { pair, order, .. } = *pairing;
            let bond = Bond {
                owner: (owner, facts.key(Fact::Track)),
                realm,
                pair,
                order,
                key: facts.key(Fact::Key),
            };
            let is_joined = match (nanos, pairing.side) {
                (Some(nanos), Side::Entry) => {
                    let mut values = self.spare.pop().unwrap_or_default();
                    values.clear();
                    self.put(plan, event, &facts, tid, &mut values);
                    let name = self.name_span(pairing, event, realm, library);
                    let refused = self.calls.open(Call { head, nanos, values, name, bond });
                    self.lone += u64::from(refused.is_some());
                    self.unfinished += self.end_unfinished(Some(nanos), plans, out);
                    refused.is_none()
                }
                (Some(nanos), Side::Exit) => self.close(event, bond, nanos, plans, out),
                (None, _) => {
                    self.lone += 1;
                    false
                }
            };
            if is_joined {
                return;
            }
        }
        let start = out.values_mut().len();
        self.put(plan, event, &facts, tid, out.values_mut());
        if let (Some(carried), Phase::Switch | Phase::Running, Some(cpu)) =
            (&mut self.carried, plan.phase, site.cpu)
        {
            let (last, values) = carried.switches.entry((plan.host, cpu)).or_insert((head, Vec::new()));
            *last = head;
            out.values_mut()[start..].clone_into(values);
        }
        out.commit(Head { class: self.classes.plain(head.class, plan), ..head });
    }

    /// Ends the calls that are still open.
    pub(super) fn finish(&mut self, plans: &Plans, out: &mut Batch) {
        self.calls.give_up_all();
        self.unfinished += self.end_unfinished(self.latest, plans, out);
    }

    /// Appends the values of `event`, which happened in the thread `tid`, with what is added to them.
    #[inline]
    fn put(&self, plan: &Plan, event: Event<'_>, facts: &Facts<'_>, tid: Option<u64>, out: &mut Vec<u8>) {
        let (tasks, host) = (&self.tasks, plan.host);
        let process_of = |tid| match plan.is_bare_metal {
            true => Some(0),
            false => tasks.get(host, tid).and_then(|task| task.process).or(tid.filter(|&tid| tid == 0)),
        };
        let process_name = |pid: Option<u64>| tasks.name(host, pid.filter(|&pid| pid != 0));
        let pid = || facts.id(Fact::Process).or_else(|| process_of(tid));
        let task = || facts.id(Fact::Task);
        let task_pid = || facts.id(Fact::TaskProcess).or_else(|| process_of(task()));
        plan.put(event.values, out, |fact| {
            let is_told = self.withheld & 1 << fact as u32 == 0;
            let name = |name| Added::Name(if is_told { name } else { &[] });
            match fact {
                Fact::Process => Added::Id(pid().filter(|_| is_told)),
                Fact::Thread => Added::Id(tid.filter(|_| is_told)),
                Fact::TaskProcess => Added::Id(task_pid().filter(|_| is_told)),
                Fact::ProcessName => name(process_name(pid())),
                Fact::TaskProcessName => name(process_name(task_pid())),
                Fact::TaskName => name(tasks.name(host, task())),
                _ => name(match facts.text(Fact::ThreadName) {
                    // Every CPU has an idle task of its own, under the one number.
                    [] if tid == Some(0) && !plan.is_bare_metal => b"swapper",
                    [] => tasks.name(host, tid),
                    own => own,
                }),
            }
        });
    }

    fn name_span(&mut self, pairing: &Pairing, event: Event<'_>, realm: Realm, library: &Library) -> u32 {
        let made = pairing.namer.as_ref().map(|namer| {
            namer.name(event.values, library.table(namer.profile()), (&self.told, realm), &mut self.name);
            self.name.as_str()
        });
        self.classes.number(made, &pairing.name)
    }

    /// Appends the span that `exit` ends. Returns false if there is none.
    fn close(&mut self, exit: Event<'_>, bond: Bond, nanos: i128, plans: &Plans, out: &mut Batch) -> bool {
        let call = match self.calls.close(bond, nanos) {
            Closed::Call(call) => call,
            Closed::Early => return false,
            Closed::Lone => {
                self.lone += 1;
                return false;
            }
        };
        self.unfinished += self.end_unfinished(Some(nanos), plans, out);
        let (plan, ending) = (plan_of(plans, &call.head), plan_of(plans, &exit.head));
        plan.put_span(&call.values, (ending, exit.values), out.values_mut());
        let class = self.classes.span((call.head.class, plan), Some((exit.head.class, ending)), call.name);
        let [own, other] =
            [call.head.stream, exit.head.stream].map(|stream| self.classes.schema[stream].clock);
        let end = if own == other { exit.head.time } else { self.end_of(&call, Some(nanos)) };
        out.commit(Head { class, end, ..call.head });
        self.spare.push(call.values);
        true
    }

    /// Appends the spans whose exits will not come, as lasting until `nanos`. Returns their number.
    #[inline]
    fn end_unfinished(&mut self, nanos: Option<i128>, plans: &Plans, out: &mut Batch) -> u64 {
        if self.calls.unfinished.is_empty() {
            return 0;
        }
        let calls = std::mem::take(&mut self.calls.unfinished);
        for call in &calls {
            out.values_mut().extend_from_slice(&call.values);
            out.values_mut().put_word(1);
            let class = self.classes.span((call.head.class, plan_of(plans, &call.head)), None, call.name);
            out.commit(Head { class, end: self.end_of(call, nanos), ..call.head });
        }
        calls.len() as u64
    }

    /// The raw time of `nanos` on the clock of `call`, and not before that begins.
    fn end_of(&self, call: &Call, nanos: Option<i128>) -> Option<u64> {
        let raw = nanos.map(|nanos| self.timebases[call.head.stream.index()].raw_near(nanos));
        raw.max(call.head.time)
    }

    /// At the first event of the window, says again who runs on each CPU.
    #[cold]
    fn carry_in(&mut self, next: Head, plans: &Plans, out: &mut Batch) {
        let has_begun =
            |carried: &mut Carried| next.time.is_some_and(|time| time >= carried.starts[next.stream.index()]);
        let Some(Carried { starts, switches }) = self.carried.take_if(has_begun) else { return };
        for (head, values) in switches.into_values() {
            let class = self.classes.running(head.class, plan_of(plans, &head));
            out.push(Head::new(class, head.stream, Some(starts[head.stream.index()])), &values);
        }
    }
}
