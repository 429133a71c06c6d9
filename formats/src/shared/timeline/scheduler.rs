//! Draws what a scheduler's events do to CPUs and tasks.

use std::collections::BTreeMap;

use tracebridge_core::{
    Facts,
    model::{Fact, Phase, Schema},
};

use super::{
    Canvas, Content, Scheduling, Shape, Task, Track,
    classes::Plan,
    names::text,
    places::{Host, Place},
    sheet::Sheet,
    tracks::{Naming, Tracks},
};

/// Perfetto refuses higher CPU numbers.
const MOST_CPUS: u64 = 4096;
/// On the scale of Linux, for schedulers that do not tell.
const NORMAL_PRIORITY: i64 = 120;
const SLEEPING: i64 = 1;

/// Who runs on each CPU, as it was drawn.
#[derive(Default)]
pub(super) struct Scheduler(BTreeMap<(Host, u64), Run>);

#[derive(Default)]
struct Run {
    /// 0 for the idle task.
    tid: u32,
    name: Vec<u8>,
    /// Present while it is shown as a slice that is still open.
    slice: Option<Track>,
    since: u64,
}

/// One event of a scheduler.
#[derive(Clone, Copy)]
pub(super) struct Decision<'a> {
    pub schema: &'a Schema,
    pub plan: &'a Plan,
    pub facts: &'a Facts<'a>,
    pub time: u64,
}

impl Scheduler {
    pub fn draw<C: Canvas>(&mut self, decision: Decision<'_>, tracks: &mut Tracks, sheet: &mut Sheet<C>) {
        let Decision { schema, plan, facts, time } = decision;
        let (host, phase, cpu) = (plan.host, plan.semantics.phase, facts.id(Fact::Cpu).unwrap_or(0));
        let machine = sheet.machine(host).filter(|_| C::SCHEDULES && cpu < MOST_CPUS);
        let priority = |fact| {
            facts
                .word(fact)
                .map_or(NORMAL_PRIORITY, |own| (own as i64).saturating_add(plan.semantics.priority_offset))
        };
        let mut drawn_id = |tid: Fact, pid: Fact, naming: Naming<'_>| match facts.id(tid) {
            None | Some(0) => 0,
            // Without CPU tracks, a thread that only runs needs no track of its own.
            Some(tid) if machine.is_none() => tid as u32,
            Some(tid) => {
                tracks
                    .thread(Place::Thread { host, pid: facts.id(pid).unwrap_or(tid), tid }, naming, sheet)
                    .track
                    .tid
            }
        };
        let naming = |thread, process| Naming {
            schema,
            thread: facts.text(thread),
            process: facts.text(process),
            time,
            is_birth: false,
        };
        let own = if facts.id(Fact::Previous).is_some() { Fact::Previous } else { Fact::Thread };
        let by = match phase {
            Phase::Switch | Phase::Wake | Phase::Birth => {
                drawn_id(own, Fact::Process, naming(Fact::ThreadName, Fact::ProcessName))
            }
            _ => 0,
        };
        // A machine's list of all its threads would only add empty tracks.
        let task_naming =
            Naming { is_birth: phase == Phase::Birth, ..naming(Fact::TaskName, Fact::TaskProcessName) };
        let is_listing = phase == Phase::Identity && facts.id(Fact::Task) != facts.id(Fact::Thread);
        let tid = if is_listing { 0 } else { drawn_id(Fact::Task, Fact::TaskProcess, task_naming) };
        let task = Task { tid, name: facts.text(Fact::TaskName), priority: priority(Fact::TaskPriority) };
        let change = match (phase, machine) {
            (Phase::Switch | Phase::Running, None) => {
                return self.draw_slice(decision, (host, cpu), &task, tracks, sheet);
            }
            (Phase::Switch | Phase::Running, Some(machine)) => {
                let run = self.0.entry((host, cpu)).or_default();
                let from = match facts.id(Fact::Previous).filter(|_| phase == Phase::Switch) {
                    Some(_) => Task {
                        tid: by,
                        name: facts.text(Fact::PreviousName),
                        priority: priority(Fact::PreviousPriority),
                    },
                    None => Task { tid: run.tid, name: &run.name, priority: NORMAL_PRIORITY },
                };
                let state = facts.word(Fact::PreviousState).map_or(SLEEPING, |state| state as i64);
                sheet.canvas.schedule(
                    machine,
                    cpu as u32,
                    time,
                    &Scheduling::Switch { from, state, to: task },
                );
                run.tid = task.tid;
                return task.name.clone_into(&mut run.name);
            }
            _ if tid == 0 => return,
            (Phase::Wake, _) => {
                Scheduling::Wake { by, task, cpu: facts.id(Fact::TargetCpu).unwrap_or(cpu) as u32 }
            }
            (Phase::Birth, _) => {
                let is_thread =
                    facts.id(Fact::TaskProcess).is_some_and(|pid| Some(pid) != facts.id(Fact::Task));
                Scheduling::Birth { by, task, is_thread }
            }
            (Phase::Gone, _) => Scheduling::Gone { task },
            _ => return,
        };
        if let Some(machine) = machine {
            sheet.canvas.schedule(machine, cpu as u32, time, &change);
        }
    }

    /// Ends the slices of the threads that still run.
    pub fn finish<C: Canvas>(&mut self, time: u64, sheet: &mut Sheet<C>) {
        for track in self.0.values_mut().filter_map(|run| run.slice.take()) {
            sheet.canvas.draw(track, time, Shape::End, &Content::default());
        }
    }

    /// Shows the thread that a switch starts as a slice.
    fn draw_slice<C: Canvas>(
        &mut self,
        decision: Decision<'_>,
        (host, cpu): (Host, u64),
        task: &Task<'_>,
        tracks: &mut Tracks,
        sheet: &mut Sheet<C>,
    ) {
        if self.0.len() as u64 >= 16 * MOST_CPUS {
            self.finish(decision.time, sheet);
            self.0.clear();
        }
        let run = self.0.entry((host, cpu)).or_default();
        run.since = run.since.max(decision.time);
        if let Some(track) = run.slice.take() {
            sheet.canvas.draw(track, run.since, Shape::End, &Content::default());
        }
        if task.tid != 0 {
            let track = tracks.thread(Place::Running(host, cpu), Naming::none(decision.schema), sheet).track;
            let (name, mut digits) = (text(task.name), itoa::Buffer::new());
            let content = Content {
                name: Some(&name),
                notes: &[("tid", digits.format(task.tid))],
                ..Content::default()
            };
            sheet.canvas.draw(track, run.since, Shape::Begin, &content);
            run.slice = Some(track);
        }
    }
}
