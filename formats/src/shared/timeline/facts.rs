//! Finds the fields that say where an event belongs, by the names that tracers give them.

use tracebridge_core::{
    model::{Class, Role, Type},
    values::Cursor,
};

use super::Task;

/// What a field can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    Cpu,
    Pid,
    Tid,
    ThreadName,
    Substream,
    /// What joins an entry to its exit.
    Key,
    /// The task that a scheduler event is about, which need not be the running one.
    TaskPid,
    TaskTid,
    TaskName,
    TaskPriority,
    TaskState,
    TargetCpu,
    NextTid,
    NextName,
    NextPriority,
}

const FACTS: usize = Fact::NextPriority as usize + 1;

/// For each fact, the names of the fields that may hold it, best first.
type Spellings = &'static [(Fact, &'static [&'static str])];

const CONTEXTS: Spellings = &[
    (Fact::Cpu, &["cpu_id", "cpu"]),
    (Fact::Pid, &["pid", "vpid", "process_id"]),
    (Fact::Tid, &["tid", "vtid", "thread_id"]),
    (Fact::ThreadName, &["procname", "thread_name", "comm"]),
    (Fact::Substream, &["substream"]),
];

/// perf has no context scope: it puts these before the payload.
const PERF_CONTEXTS: Spellings =
    &[(Fact::Cpu, &["perf_cpu"]), (Fact::Pid, &["perf_pid"]), (Fact::Tid, &["perf_tid"])];

const SWITCH: Spellings = &[
    (Fact::TaskTid, &["prev_tid", "prev_pid"]),
    (Fact::TaskName, &["prev_comm"]),
    (Fact::TaskPriority, &["prev_prio"]),
    (Fact::TaskState, &["prev_state"]),
    (Fact::NextTid, &["next_tid", "next_pid"]),
    (Fact::NextName, &["next_comm"]),
    (Fact::NextPriority, &["next_prio"]),
];

const WAKE: Spellings = &[
    (Fact::TaskTid, &["tid", "pid"]),
    (Fact::TaskName, &["comm"]),
    (Fact::TaskPriority, &["prio"]),
    (Fact::TargetCpu, &["target_cpu"]),
];

const IDENTITY: Spellings = &[
    (Fact::TaskPid, &["child_pid", "pid"]),
    (Fact::TaskTid, &["child_tid", "tid"]),
    (Fact::TaskName, &["child_comm", "name"]),
];

/// LTTng takes the 100 real-time levels off every priority.
const LTTNG_PRIORITY_OFFSET: i64 = 100;

/// What a kernel's event says about its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kernel {
    Switch,
    Wake,
    /// It gives a thread's process and name.
    Identity,
    /// The running thread ends.
    Death,
}

/// Where the facts lie in the events of one class.
#[derive(Debug, Default)]
pub(super) struct Finder {
    /// Each field up to the last that holds a fact, with a bit for each fact that it holds.
    steps: Vec<(Type, u16)>,
    found: u16,
    key_is_text: bool,
    priority_offset: i64,
    pub kernel: Option<Kernel>,
}

impl Finder {
    /// The finder for `class`, in which the field `key` is the [`Fact::Key`].
    pub fn new(class: &Class, key: Option<&str>) -> Self {
        let steps = class.fields().map(|(_, field)| (field.ty.clone(), 0)).collect();
        let mut finder = Self { steps, ..Self::default() };
        finder.find_all(class, CONTEXTS, |role| role != Role::Payload);
        finder.find_all(class, PERF_CONTEXTS, |_| true);
        finder.find(class, Fact::Key, key.as_slice(), |_| true);
        finder.recognise_kernel_event(class);
        let needed = finder.steps.iter().rposition(|&(_, facts)| facts != 0).map_or(0, |last| last + 1);
        finder.steps.truncate(needed);
        finder
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.found & bit(fact) != 0
    }

    /// Whether the track already tells what field `index` holds.
    pub fn is_told_by_track(&self, index: usize) -> bool {
        let mut told = bit(Fact::Substream);
        if self.has(Fact::Tid) || self.has(Fact::Pid) {
            told = bit(Fact::Pid) | bit(Fact::Tid) | bit(Fact::ThreadName);
        }
        self.steps.get(index).is_some_and(|(_, facts)| facts & told != 0)
    }

    /// Locates the facts among an event's values.
    #[inline]
    pub fn read<'a>(&'a self, values: &'a [u8]) -> Facts<'a> {
        let (mut cursor, mut offsets) = (Cursor::new(values), [0; FACTS]);
        for (ty, facts) in &self.steps {
            let mut facts = *facts;
            while facts != 0 {
                offsets[facts.trailing_zeros() as usize] = values.len() - cursor.rest().len();
                facts &= facts - 1;
            }
            cursor.skip(ty);
        }
        Facts { finder: self, values, offsets }
    }

    fn recognise_kernel_event(&mut self, class: &Class) {
        let (kernel, spellings, needs): (_, _, &[Fact]) = match class.name.trim_start_matches("sched:") {
            "sched_switch" => (Kernel::Switch, SWITCH, &[Fact::Cpu, Fact::TaskTid, Fact::NextTid]),
            "sched_waking" | "sched_wakeup" | "sched_wakeup_new" => {
                (Kernel::Wake, WAKE, &[Fact::Cpu, Fact::TaskTid])
            }
            "sched_process_fork" | "lttng_statedump_process_state" => {
                (Kernel::Identity, IDENTITY, &[Fact::TaskTid, Fact::TaskPid])
            }
            "sched_process_exit" => (Kernel::Death, &[][..], &[]),
            _ => return,
        };
        self.find_all(class, spellings, |role| role == Role::Payload);
        self.kernel = needs.iter().all(|&fact| self.has(fact)).then_some(kernel);
        if class.payload().iter().any(|field| matches!(&*field.name, "tid" | "prev_tid")) {
            self.priority_offset = LTTNG_PRIORITY_OFFSET;
        }
    }

    fn find_all(&mut self, class: &Class, spellings: Spellings, within: impl Fn(Role) -> bool) {
        for &(fact, names) in spellings {
            self.find(class, fact, names, &within);
        }
    }

    fn find(&mut self, class: &Class, fact: Fact, names: &[&str], within: impl Fn(Role) -> bool) {
        let suits = |ty: &Type| match fact {
            Fact::ThreadName | Fact::TaskName | Fact::NextName => *ty == Type::Text,
            Fact::Key => *ty == Type::Text || ty.is_word(),
            _ => matches!(ty, Type::Integer(_)),
        };
        let position = |name: &&str| {
            class.fields().position(|(role, field)| within(role) && field.name == *name && suits(&field.ty))
        };
        if let Some(index) = names.iter().find_map(position).filter(|_| !self.has(fact)) {
            self.steps[index].1 |= bit(fact);
            self.found |= bit(fact);
            self.key_is_text |= fact == Fact::Key && self.steps[index].0 == Type::Text;
        }
    }
}

fn bit(fact: Fact) -> u16 {
    1 << fact as u16
}

/// The facts of one event.
pub(super) struct Facts<'a> {
    finder: &'a Finder,
    values: &'a [u8],
    offsets: [usize; FACTS],
}

impl<'a> Facts<'a> {
    #[inline]
    pub fn word(&self, fact: Fact) -> Option<u64> {
        self.cursor(fact).map(|mut cursor| cursor.word())
    }

    /// A CPU's, a thread's or a process's number. perf writes -1 where it knows none.
    #[inline]
    pub fn id(&self, fact: Fact) -> Option<u64> {
        self.word(fact).filter(|&id| id != u64::MAX && id != u64::from(u32::MAX))
    }

    /// A name, which is empty if there is none.
    #[inline]
    pub fn text(&self, fact: Fact) -> &'a [u8] {
        self.cursor(fact).map_or(&[], |mut cursor| cursor.bytes())
    }

    /// The [`Fact::Key`] as a word: itself, or the hash of a text.
    pub fn key(&self) -> Option<u64> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        if self.finder.key_is_text {
            return Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(self.text(Fact::Key)));
        }
        self.word(Fact::Key)
    }

    /// The task that a scheduler event is about.
    pub fn task(&self) -> Task<'a> {
        self.task_from(Fact::TaskTid, Fact::TaskName, Fact::TaskPriority)
    }

    /// The task that a switch starts.
    pub fn next_task(&self) -> Task<'a> {
        self.task_from(Fact::NextTid, Fact::NextName, Fact::NextPriority)
    }

    fn task_from(&self, tid: Fact, name: Fact, priority: Fact) -> Task<'a> {
        let priority = (self.word(priority).unwrap_or(0) as i64).saturating_add(self.finder.priority_offset);
        Task { tid: self.word(tid).unwrap_or(0) as u32, name: self.text(name), priority }
    }

    #[inline]
    fn cursor(&self, fact: Fact) -> Option<Cursor<'a>> {
        self.finder.has(fact).then(|| Cursor::new(&self.values[self.offsets[fact as usize]..]))
    }
}
