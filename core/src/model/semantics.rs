//! What the events of a class mean: whose they are, and whether they begin, end or count something.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Role, is_default};

/// What a class states about its events. A source that knows says so; a [`crate::Profile`] does for the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Semantics {
    /// What happens.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// The path of the field that holds each fact: `NAME` in the payload, `context.NAME` outside it, and
    /// further names after dots within structs. A fact whose field is not there is unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: BTreeMap<Fact, String>,
    /// Whether its events belong to their CPU and not to the thread that runs there, as interrupts do.
    #[serde(skip_serializing_if = "is_default")]
    pub on_cpu: bool,
    /// What to add to its priorities for the scale of Linux, on which 120 is normal.
    #[serde(skip_serializing_if = "is_default")]
    pub priority_offset: i64,
    /// If each event was joined of two: the name of the entry's class, and then the exit's if that came.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub joins: Vec<String>,
    /// Whether its machine has no Linux: the CPU is 0 unless a field says otherwise, and thread 0 is not idle.
    #[serde(skip_serializing_if = "is_default")]
    pub bare_metal: bool,
    /// For each fact that was worked out: the paths of the fields, of any class, that it may be a copy of. Under
    /// [`Fact::Name`], those that the class's own name is made of. An edit that hides one of them hides the copy too.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub sources: BTreeMap<Fact, BTreeSet<String>>,
    /// What the class is called if its name has to be hidden.
    #[serde(skip_serializing_if = "is_default")]
    #[doc(hidden)]
    pub plain_name: String,
    /// If its events are only points of an arrow: which. All points of one arrow share a [`Fact::Key`].
    #[serde(skip_serializing_if = "is_default")]
    pub link: Option<Link>,
    /// The paths of the fields that are each the value of a counter. A text may spell the number, and a field
    /// without a name stands for each member of its map.
    #[serde(skip_serializing_if = "is_default")]
    pub series: Vec<String>,
    /// The paths of the texts that are words of the format, and tell nothing of the traced program.
    #[serde(skip_serializing_if = "is_default")]
    pub keywords: Vec<String>,
    /// The paths of the blobs that the source carries without reading them. No edit can look inside.
    #[serde(skip_serializing_if = "is_default")]
    pub unread: Vec<String>,
}

/// A point of an arrow. It belongs to the span that is open in its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Link {
    /// The first.
    Start,
    /// One on the way.
    Step,
    /// The last.
    End,
    /// The last, which belongs to the next span that begins in its thread.
    EndAtNext,
}

impl Semantics {
    /// The key under which a joined event has the fields of its exit.
    #[doc(hidden)]
    pub const EXIT: &str = "exit";

    /// The path of the field `name` in the scope of `role`.
    #[doc(hidden)]
    pub fn path(role: Role, name: &str) -> String {
        if role == Role::Payload { name.to_owned() } else { format!("context.{name}") }
    }

    /// Whether the field at `path` matters only to the format that it came from.
    #[doc(hidden)]
    pub fn is_of_format(&self, path: &str) -> bool {
        self.keywords.iter().chain(&self.unread).any(|own| own == path)
    }
}

/// What happens in an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Nothing more is said: it is an instant, or a span if it has an end.
    #[default]
    Plain,
    /// A span begins. It nests within its thread and track, unless it has a [`Fact::Key`].
    Begin,
    /// The innermost span ends, or the one with its key.
    End,
    /// A number changes to its [`Fact::Value`].
    Counter,
    /// Its CPU passes from the previous thread to the task. Either may be unknown.
    Switch,
    /// The task is on its CPU from the event's time to its end.
    Running,
    /// The task becomes ready to run.
    Wake,
    /// The task comes into being.
    Birth,
    /// It tells the task's name or process.
    Identity,
    /// The running thread ends, and so do its open spans.
    Death,
    /// The task is gone, and its number is free for another.
    Gone,
    /// It holds for the whole trace, so every part of that needs it. It may name its thread and process, and
    /// label the process with its [`Fact::Track`].
    Declaration,
    /// It is carried unread, and nothing but its own format can show it.
    Opaque,
}

/// What a field can tell. An id of -1 and an empty name stand for "unknown".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fact {
    /// The number of the CPU on which the event happened.
    Cpu,
    /// The id of the process in which it happened.
    Process,
    /// That process's name.
    ProcessName,
    /// The id of the thread in which it happened. On Linux, 0 is the idle task.
    Thread,
    /// That thread's name.
    ThreadName,
    /// A number or text for a row of its own, within its process or else its stream.
    Track,
    /// The event's name, in place of its class's.
    Name,
    /// A number or text that an end shares with its begin, in any thread of the process.
    Key,
    /// The number that a counter has from now on.
    Value,
    /// A number or text that it shares with the events that it leads to, or follows from.
    Flow,
    /// The same, where the flow ends.
    FlowEnd,
    /// True for a span whose exit never came, so that its end is only a guess.
    Unfinished,
    /// The id of the *task*: the thread that a scheduler's event is about.
    Task,
    /// The task's name.
    TaskName,
    /// The path of the program that the task starts, which gives it its name.
    TaskProgram,
    /// The task's priority.
    TaskPriority,
    /// The id of the task's process.
    TaskProcess,
    /// That process's name.
    TaskProcessName,
    /// The CPU on which a task that wakes is to run.
    TargetCpu,
    /// The state that a running task is left in at the event's end, as Linux counts them.
    EndState,
    /// The id of the thread that a switch stops.
    Previous,
    /// Its name.
    PreviousName,
    /// Its priority.
    PreviousPriority,
    /// The state that it is left in, as Linux counts them.
    PreviousState,
}
