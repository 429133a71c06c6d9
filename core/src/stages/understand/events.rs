//! Takes each event through the stage: learns from it, adds its thread, and joins it to its partner.

use std::{collections::BTreeMap, ops::RangeInclusive};

use super::{
    calls::{Call, CallId, Calls, Closed, Namespace, Owner},
    classes::Classes,
    declared::Declared,
    late_starts::LateStarts,
    library::{Library, Pairing},
    naming::LearnedNames,
    pairing::{Order, Side},
    plan::{Added, Plan, is_about_task},
    tasks::{Host, Site, Tasks},
};
use crate::{
    data::{Batch, Event, Facts, Head, Slot, values::PutValues},
    diagnostics::Error,
    model::{Fact, Phase, StreamId, Timebase},
    stages::{
        Filter,
        nesting::{Pile, name_of},
    },
};

/// What is remembered between events.
#[derive(Default)]
pub(super) struct State {
    pub(super) classes: Classes,
    pub(super) tasks: Tasks,
    /// By stream.
    pub(super) timebases: Vec<Timebase>,
    /// By stream: the raw times to which runs are cut.
    pub(super) windows: Vec<RangeInclusive<u64>>,
    /// For a timeline: the last switch on each CPU, with the contexts that were added.
    runs: Option<Runs>,
    /// Whether a run gets the contexts of the thread that runs, for a condition to test. Its switch has those of the
    /// thread before.
    names_runners: bool,
    pub(super) late_starts: LateStarts,
    /// How many spans had no exit, and how many entries and exits stayed on their own.
    pub(super) unfinished: u64,
    pub(super) lone: u64,
    calls: Calls,
    learned: LearnedNames,
    declared: Declared,
    /// By machine: the latest time so far, in nanoseconds.
    latest: Vec<Option<i128>>,
    /// The same by trace.
    latest_of_trace: Vec<Option<i128>>,
    /// Buffers of calls that have ended.
    spare: Vec<Vec<u8>>,
    name: String,
}

type Runs = BTreeMap<(Host, u64), (Head, Vec<u8>)>;

/// CPUs whose runs are followed. Perfetto shows 4,096 for each machine.
const MOST_CPUS: usize = 1 << 16;
/// Linux's state for a thread that waits, which stands in where a switch tells none.
const SLEEPING: u64 = 1;
const IDLE_NAME: &[u8] = b"swapper";

/// The plans, by class. Those of the event at hand and of all open calls are there.
pub(super) type Plans = [Option<Box<Plan>>];

fn plan_of<'a>(plans: &'a Plans, head: &Head) -> &'a Plan {
    plans[head.class.index()].as_ref().expect("its class was planned when it came")
}

/// `name`, or else the text that stands in the place of the number `id`.
#[inline]
fn or_label<'a>(name: &'a [u8], facts: &Facts<'a>, id: Fact) -> &'a [u8] {
    if name.is_empty() && facts.id(id).is_some_and(Facts::is_made_up) { facts.text(id) } else { name }
}

#[inline(always)]
fn raise_latest(latest: &mut Vec<Option<i128>>, index: usize, nanos: Option<i128>) {
    match (latest.get_mut(index), nanos) {
        (Some(Some(latest)), Some(nanos)) => *latest = nanos.max(*latest),
        (Some(_), None) => {}
        _ => {
            latest.resize(latest.len().max(index + 1), None);
            latest[index] = nanos;
        }
    }
}

#[inline(always)]
pub(super) fn site_of(plan: &Plan, facts: &Facts<'_>, stream: StreamId) -> Site {
    Site { host: plan.host, cpu: facts.id(Fact::Cpu).or(plan.is_bare_metal.then_some(0)), stream }
}

impl State {
    pub(super) fn new(filter: &Filter) -> Self {
        Self {
            runs: filter.for_timeline.then(Runs::new),
            names_runners: !filter.conditions.is_empty(),
            ..Self::default()
        }
    }

    /// Appends to `out` what `event` gives.
    #[inline]
    pub(super) fn take(&mut self, event: Event<'_>, plans: &Plans, library: &Library, out: &mut Batch) {
        let (head, plan) = (event.head, plan_of(plans, &event.head));
        let facts = plan.finder.read(event.values);
        let site = site_of(plan, &facts, head.stream);
        let nanos = head.time.map(|raw| self.timebases[head.stream.index()].nanos(raw));
        let end = head.end.map(|raw| self.timebases[head.stream.index()].nanos(raw));
        if plan.phase != Phase::Opaque {
            let last = if end.is_none() { nanos } else { nanos.max(end) };
            raise_latest(&mut self.latest, plan.host.index(), last);
            raise_latest(&mut self.latest_of_trace, plan.class.trace.index(), last);
        }
        let mut tid = facts.id(Fact::Thread).or_else(|| self.tasks.running(site));
        if is_about_task(plan.phase) {
            if plan.phase == Phase::Switch {
                tid = facts.id(Fact::Thread).or(facts.id(Fact::Previous)).or(facts.id(Fact::Task));
            }
            self.tasks.learn(site, plan.phase, &facts);
            if let (Phase::Death, Some(tid)) = (plan.phase, tid) {
                self.tasks.rename(plan.host, tid, facts.text(Fact::TaskName));
            }
        }
        if plan.phase == Phase::Declaration {
            self.declare(plan, &facts);
        }
        let namespace = facts
            .id(Fact::Process)
            .map_or(Namespace::Trace(plan.class.trace), |pid| Namespace::Process(plan.host, pid));
        for (table, finder) in &plan.name_finders {
            let naming = finder.read(event.values);
            naming
                .key(Slot(0))
                .into_iter()
                .for_each(|key| self.learned.learn(*table, namespace, key, naming.text(Slot(1))));
        }
        let owner = match (tid.or(facts.id(Fact::Process)), site.cpu) {
            (_, Some(cpu)) if plan.pairing.as_ref().is_some_and(|pairing| pairing.on_cpu) => {
                Owner::Cpu(plan.host, cpu)
            }
            (Some(0), Some(cpu)) if !plan.is_bare_metal => Owner::Cpu(plan.host, cpu),
            (Some(tid), _) => Owner::Thread(plan.host, tid),
            (None, _) => Owner::Stream(head.stream),
        };
        if let (Phase::Death, Owner::Thread(..)) = (plan.phase, owner) {
            // Its call of `exit` never returns, which is no reason for a warning.
            self.calls.end_thread(owner);
            self.end_unfinished(nanos, plans, out);
        }
        if let Some(pairing) = plan.pairing.as_ref().filter(|_| head.end.is_none()) {
            let Pairing { pair, order, stack, .. } = *pairing;
            let (owner, key) = match order {
                Order::Named => {
                    ((Owner::Pile(Pile::of(&plan.class, &facts)), None, 0), name_of(&plan.class, &facts))
                }
                _ => ((owner, facts.key(Fact::Track), stack), facts.key(Fact::Key)),
            };
            let key = key.filter(|&key| Some(key) != pairing.wildcard);
            let id = CallId { owner, namespace, pair, order, key };
            let is_joined = match (nanos, pairing.side) {
                (Some(nanos), Side::Entry) => {
                    let mut values = self.spare.pop().unwrap_or_default();
                    values.clear();
                    self.put(plan, event, &facts, tid, &mut values);
                    let name = self.name_span(pairing, event, namespace, library);
                    let refused = self.calls.open(Call { head, nanos, values, name, id });
                    self.lone += u64::from(refused.is_some());
                    self.unfinished += self.end_unfinished(Some(nanos), plans, out);
                    refused.is_none()
                }
                (Some(nanos), Side::Exit) => self.close(event, id, nanos, plans, out),
                (None, _) => {
                    self.lone += 1;
                    false
                }
            };
            // A timeline draws an exit that is a point of an arrow, since its span tells only those of its entry.
            let is_drawn = pairing.side == Side::Exit
                && plan.is_timeline
                && self.runs.is_some()
                && (facts.has(Fact::Flow) || facts.has(Fact::FlowEnd));
            if is_joined && !is_drawn {
                return;
            }
        }
        if let (Phase::Switch, Some(cpu), Some(now)) = (plan.phase, site.cpu, nanos)
            && let Some(mut runs) = self.runs.take()
        {
            let mut last = runs.remove(&(plan.host, cpu));
            if last.is_none() {
                self.late_starts.switch((plan.host, cpu), now, &facts);
            }
            let state = facts.word(Fact::PreviousState).unwrap_or(SLEEPING);
            last.iter().for_each(|run| self.end_run(run, (nanos, state), plans, out));
            if runs.len() < MOST_CPUS {
                let mut values = last.take().map(|(_, values)| values).unwrap_or_default();
                values.clear();
                self.put(plan, event, &facts, tid, &mut values);
                if self.names_runners
                    && let Some(task) = facts.id(Fact::Task)
                {
                    values = self.as_run_of(task, plan, &values);
                }
                runs.insert((plan.host, cpu), (head, values));
            }
            self.runs = Some(runs);
        }
        self.put(plan, event, &facts, tid, out.values_mut());
        out.commit(Head { class: self.classes.plain(head.class, plan), ..head });
    }

    /// The `values` of a switch to the thread `tid`, with the contexts of that thread.
    fn as_run_of(&self, tid: u64, plan: &Plan, values: &[u8]) -> Vec<u8> {
        let (pid, name) = match tid == 0 && !plan.is_bare_metal {
            true => (Some(0), IDLE_NAME),
            false => {
                let pid = self.tasks.get(plan.host, Some(tid)).and_then(|task| task.process);
                (pid, self.tasks.name(plan.host, Some(tid)))
            }
        };
        plan.with_thread(values, tid, pid, name)
    }

    /// The warning if a timeline lacks much of some CPU's time.
    pub(super) fn late_start(&self) -> Option<Error> {
        self.late_starts.warning(|trace, stream, start| {
            let (timebase, window) = (&self.timebases[stream.index()], &self.windows[stream.index()]);
            let end = self.latest_of_trace.get(trace.index()).copied().flatten().unwrap_or(start);
            start.max(timebase.nanos(*window.start()))..end.min(timebase.nanos(*window.end()))
        })
    }

    #[cold]
    fn declare(&mut self, plan: &Plan, facts: &Facts<'_>) {
        self.declared.learn(plan.host, facts);
        // On Linux, the scheduler's events are about the same threads.
        if let Some(tid) = facts.id(Fact::Thread).or(facts.id(Fact::Process)).filter(|_| !plan.is_bare_metal)
        {
            let task = self.tasks.rename(plan.host, tid, facts.text(Fact::ThreadName));
            task.process = facts.id(Fact::Process).or(task.process);
        }
    }

    /// Ends each open call with the last event of its machine, and each run with the last of its own trace.
    pub(super) fn finish(&mut self, plans: &Plans, out: &mut Batch) {
        self.calls.give_up_all();
        self.unfinished += self.end_unfinished(None, plans, out);
        for run in self.runs.take().unwrap_or_default().into_values() {
            let trace = plan_of(plans, &run.0).class.trace;
            self.end_run(&run, (self.latest_of_trace[trace.index()], 0), plans, out);
        }
    }

    /// Appends the span from a switch to `nanos`, when its task is left in `state`.
    fn end_run(
        &mut self,
        (head, values): &(Head, Vec<u8>),
        (nanos, state): (Option<i128>, u64),
        plans: &Plans,
        out: &mut Batch,
    ) {
        let (window, end) = (&self.windows[head.stream.index()], self.end_of(head, nanos));
        let (time, end) = (head.time.max(Some(*window.start())), end.min(Some(*window.end())));
        if time <= end {
            out.values_mut().extend_from_slice(values);
            out.values_mut().put_word(state);
            out.commit(Head {
                class: self.classes.running(head.class, plan_of(plans, head)),
                time,
                end,
                ..*head
            });
        }
    }

    /// Appends the values of `event`, which happened in the thread `tid`, with what is added to them.
    #[inline(always)]
    fn put(&self, plan: &Plan, event: Event<'_>, facts: &Facts<'_>, tid: Option<u64>, out: &mut Vec<u8>) {
        if plan.adds_values() {
            self.put_with_contexts(plan, event, facts, tid, out);
        } else {
            out.extend_from_slice(event.values);
        }
    }

    fn put_with_contexts(
        &self,
        plan: &Plan,
        event: Event<'_>,
        facts: &Facts<'_>,
        tid: Option<u64>,
        out: &mut Vec<u8>,
    ) {
        let (tasks, host) = (&self.tasks, plan.host);
        let is_idle = |tid| tid == Some(0) && !plan.is_bare_metal;
        let process_of = |tid| if is_idle(tid) { tid } else { tasks.get(host, tid)?.process };
        let declared = plan.is_timeline.then_some(&self.declared);
        let process_name = |pid: Option<u64>| match declared.and_then(|it| it.process(host, pid)) {
            Some(name) => name,
            None => tasks.name(host, pid.filter(|&pid| pid != 0)),
        };
        let own = tasks.get(host, tid);
        let pid = facts.id(Fact::Process).or(if is_idle(tid) { tid } else { own.and_then(|it| it.process) });
        let task = || facts.id(Fact::Task);
        let task_pid = || facts.id(Fact::TaskProcess).or_else(|| process_of(task()));
        plan.put(event.values, out, |fact| match fact {
            Fact::Process => Added::Id(pid),
            Fact::Thread => Added::Id(tid),
            Fact::TaskProcess => Added::Id(task_pid()),
            Fact::ProcessName => Added::Name(or_label(process_name(pid), facts, Fact::Process)),
            Fact::TaskProcessName => Added::Name(process_name(task_pid())),
            Fact::TaskName => Added::Name(tasks.name(host, task())),
            _ => Added::Name(match facts.text(Fact::ThreadName) {
                // Every CPU has an idle task of its own, under the one number.
                [] if is_idle(tid) => IDLE_NAME,
                [] => match declared.and_then(|it| it.thread(host, pid, tid)) {
                    Some(name) => name,
                    None => or_label(own.map_or(&[], |it| &it.name), facts, Fact::Thread),
                },
                stated => stated,
            }),
        });
    }

    fn name_span(
        &mut self,
        pairing: &Pairing,
        event: Event<'_>,
        namespace: Namespace,
        library: &Library,
    ) -> u32 {
        let made = pairing.namer.as_ref().map(|namer| {
            namer.name(
                event.values,
                library.table(namer.profile()),
                (&self.learned, namespace),
                &mut self.name,
            );
            self.name.as_str()
        });
        self.classes.number(made, &pairing.name)
    }

    /// Appends the span that `exit` ends. Returns false if there is none.
    fn close(&mut self, exit: Event<'_>, id: CallId, nanos: i128, plans: &Plans, out: &mut Batch) -> bool {
        let call = match self.calls.close(id, nanos) {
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
        let end = if own == other { exit.head.time } else { self.end_of(&call.head, Some(nanos)) };
        out.commit(Head { class, end, ..call.head });
        self.spare.push(call.values);
        true
    }

    /// Appends the spans whose exits will not come, as lasting until `nanos`, or else the latest time. Returns their number.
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
            let nanos = nanos.or(self.latest[plan_of(plans, &call.head).host.index()]);
            out.commit(Head { class, end: self.end_of(&call.head, nanos), ..call.head });
        }
        calls.len() as u64
    }

    /// The raw time of `nanos` on the clock of `head`, and not before its time.
    fn end_of(&self, head: &Head, nanos: Option<i128>) -> Option<u64> {
        let raw = nanos.map(|nanos| self.timebases[head.stream.index()].raw_near(nanos));
        raw.max(head.time)
    }
}
