//! Draws what a scheduler's events do to CPUs and tasks.

use std::collections::BTreeMap;

use tracebridge_core::{
    Facts,
    model::{Fact, Phase, Schema},
};

use super::{
    Canvas, Content, Scheduling, Shape, Task,
    classes::Plan,
    names::text,
    places::Place,
    sheet::Sheet,
    tracks::{Naming, Tracks},
};

/// Perfetto refuses higher CPU numbers.
const MOST_CPUS: u64 = 4096;
/// On the scale of Linux, for schedulers that do not tell.
const NORMAL_PRIORITY: i64 = 120;
const SLEEPING: i64 = 1;
const IDLE: Task<'static> = Task { tid: 0, name: b"swapper", priority: NORMAL_PRIORITY };

/// The last run on each CPU of each machine. Its end is drawn with the start of the next, if that follows at once.
#[derive(Default)]
pub(super) struct Scheduler(BTreeMap<(u32, u32), Run>);

struct Run {
    /// 0 for the idle task.
    tid: u32,
    name: Vec<u8>,
    priority: i64,
    end: u64,
    end_state: i64,
}

impl Run {
    fn switch_to<'a>(&'a self, to: Task<'a>) -> Scheduling<'a> {
        let from = Task { tid: self.tid, name: &self.name, priority: self.priority };
        Scheduling::Switch { from, state: self.end_state, to }
    }
}

/// One event of a scheduler.
#[derive(Clone, Copy)]
pub(super) struct Decision<'a> {
    pub schema: &'a Schema,
    pub plan: &'a Plan,
    pub facts: &'a Facts<'a>,
    pub time: u64,
    pub end: Option<u64>,
}

impl<'a> Decision<'a> {
    /// The number under which the thread in the first of `facts` is shown. The others are its process and their names.
    fn thread<C: Canvas>(
        self,
        [tid, pid, name, process]: [Fact; 4],
        tracks: &mut Tracks,
        sheet: &mut Sheet<C>,
    ) -> u32 {
        let Self { schema, plan, facts, time, .. } = self;
        let is_birth = plan.semantics.phase == Phase::Birth && tid == Fact::Task;
        let Some(tid) = self.busy(tid) else { return 0 };
        let naming = Naming {
            schema,
            thread: facts.text(name),
            process: facts.text(process),
            time,
            is_birth,
            is_declared: plan.is_timeline,
        };
        let place = Place::Thread { host: plan.host, pid: facts.id(pid).unwrap_or(tid), tid };
        tracks.thread(place, naming, sheet).track.tid
    }

    /// The thread in `fact`, unless it is the idle task.
    fn busy(self, fact: Fact) -> Option<u64> {
        self.facts.id(fact).filter(|&tid| tid != 0 || self.plan.semantics.bare_metal)
    }

    fn task(self, tid: u32, name: Fact, priority: Fact) -> Task<'a> {
        let offset = self.plan.semantics.priority_offset;
        let priority =
            self.facts.word(priority).map_or(NORMAL_PRIORITY, |own| (own as i64).saturating_add(offset));
        Task { tid, name: self.facts.text(name), priority }
    }

    fn state(self, fact: Fact) -> i64 {
        self.facts.word(fact).map_or(SLEEPING, |state| state as i64)
    }
}

const OWN: [Fact; 4] = [Fact::Thread, Fact::Process, Fact::ThreadName, Fact::ProcessName];
const PREVIOUS: [Fact; 4] = [Fact::Previous, Fact::Process, Fact::PreviousName, Fact::ProcessName];
const TASK: [Fact; 4] = [Fact::Task, Fact::TaskProcess, Fact::TaskName, Fact::TaskProcessName];

impl Scheduler {
    pub fn draw<C: Canvas>(&mut self, decision: Decision<'_>, tracks: &mut Tracks, sheet: &mut Sheet<C>) {
        let Decision { plan, facts, time, .. } = decision;
        let (phase, cpu) = (plan.semantics.phase, facts.id(Fact::Cpu).unwrap_or(0));
        let Some(machine) = sheet.machine(plan.host).filter(|_| C::SCHEDULES && cpu < MOST_CPUS) else {
            return draw_as_slice(decision, cpu, tracks, sheet);
        };
        // A machine's list of all its threads would only add empty tracks.
        if phase == Phase::Identity && facts.id(Fact::Task) != facts.id(Fact::Thread) {
            return;
        }
        let task = decision.task(decision.thread(TASK, tracks, sheet), Fact::TaskName, Fact::TaskPriority);
        let change = match phase {
            Phase::Switch => {
                // It tells the name that the thread has come to have.
                decision.thread(PREVIOUS, tracks, sheet);
                return;
            }
            Phase::Running => return self.draw_run(decision, (machine, cpu as u32), task, tracks, sheet),
            _ if task.tid == 0 => return,
            Phase::Wake => {
                let cpu = facts.id(Fact::TargetCpu).unwrap_or(cpu) as u32;
                Scheduling::Wake { by: decision.thread(OWN, tracks, sheet), task, cpu }
            }
            Phase::Birth => {
                let is_thread =
                    facts.id(Fact::TaskProcess).is_some_and(|pid| Some(pid) != facts.id(Fact::Task));
                Scheduling::Birth { by: decision.thread(OWN, tracks, sheet), task, is_thread }
            }
            Phase::Gone => Scheduling::Gone { task },
            _ => return,
        };
        sheet.canvas.schedule(machine, cpu as u32, time, &change);
    }

    /// Ends the last runs.
    pub fn finish<C: Canvas>(&mut self, sheet: &mut Sheet<C>) {
        for (&(machine, cpu), run) in self.0.iter().filter(|(_, run)| run.tid != 0) {
            sheet.canvas.schedule(machine, cpu, run.end, &run.switch_to(IDLE));
        }
    }

    fn draw_run<C: Canvas>(
        &mut self,
        decision: Decision<'_>,
        (machine, cpu): (u32, u32),
        task: Task<'_>,
        tracks: &mut Tracks,
        sheet: &mut Sheet<C>,
    ) {
        let (time, end) = (decision.time, decision.end.unwrap_or(decision.time));
        let run = self.0.entry((machine, cpu)).or_insert_with(|| {
            let facts = decision.facts;
            // Contexts that are those of the task do not tell the previous thread's process.
            if facts.id(Fact::Previous).is_some() && facts.id(Fact::Thread) == facts.id(Fact::Task) {
                let Task { tid, name, priority } = IDLE;
                return Run { tid, name: name.to_vec(), priority, end: time, end_state: SLEEPING };
            }
            let tid = decision.thread(PREVIOUS, tracks, sheet);
            let Task { name, priority, .. } = decision.task(tid, Fact::PreviousName, Fact::PreviousPriority);
            Run {
                tid,
                name: name.to_vec(),
                priority,
                end: time,
                end_state: decision.state(Fact::PreviousState),
            }
        });
        // A filter has taken away the runs between the two.
        if run.end < time && run.tid != 0 {
            sheet.canvas.schedule(machine, cpu, run.end, &run.switch_to(IDLE));
            run.tid = 0;
            IDLE.name.clone_into(&mut run.name);
        }
        sheet.canvas.schedule(machine, cpu, time, &run.switch_to(task));
        task.name.clone_into(&mut run.name);
        run.tid = task.tid;
        run.priority = task.priority;
        run.end = end;
        run.end_state = decision.state(Fact::EndState);
    }
}

/// Shows a run as a slice, where a CPU has no track for scheduling.
fn draw_as_slice<C: Canvas>(decision: Decision<'_>, cpu: u64, tracks: &mut Tracks, sheet: &mut Sheet<C>) {
    let Decision { schema, plan, facts, time, end } = decision;
    let (Phase::Running, Some(tid), Some(end)) = (plan.semantics.phase, decision.busy(Fact::Task), end)
    else {
        return;
    };
    let track =
        tracks.thread(Place::Running(plan.host, cpu), Naming::none(schema), sheet).lane(time, end, sheet);
    let (name, mut digits) = (text(facts.text(Fact::TaskName)), itoa::Buffer::new());
    let content = Content { name: Some(&name), notes: &[("tid", digits.format(tid))], ..Content::default() };
    sheet.canvas.draw(track, time, Shape::Until(end), &content);
}
