//! Gathers the kernel's events into bundles, which are read back in the order in which their events came.

use rustc_hash::FxHashMap;
use tracebridge_core::model::Role;

use super::fields::{Value, Values};
use crate::perfetto::{
    hints::{Cpu, Form, field},
    layout::{compact, ftrace},
    messages,
    proto::{PutProto, varint},
};

/// The most events of one bundle.
const MOST_ROWS: usize = 1024;

/// The forms of an event, in the order in which a reader takes those of one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Row {
    #[default]
    Full,
    Switch,
    Waking,
}

/// The task that each CPU's last switch started.
#[derive(Default)]
pub(super) struct Switches {
    running: FxHashMap<Cpu, u64>,
    /// How many did not stop that task.
    pub breaks: u64,
}

impl Switches {
    /// The form for an event. A compact switch relies on the one before it.
    pub fn row_of(&mut self, cpu: Cpu, form: Form, values: Values<'_>) -> Row {
        let word = |name| values.payload(name).and_then(Value::word);
        match form {
            Form::Ftrace(ftrace::SWITCH) | Form::Compact(ftrace::SWITCH) => {
                let (previous, running) =
                    (word("prev_pid"), self.running.insert(cpu, word("next_pid").unwrap_or(0)));
                self.breaks +=
                    u64::from(previous.zip(running).is_some_and(|(previous, running)| previous != running));
                let follows = previous.is_none() || previous == running;
                if follows && matches!(form, Form::Compact(_)) { Row::Switch } else { Row::Full }
            }
            Form::Compact(_) => Row::Waking,
            _ => Row::Full,
        }
    }

    pub fn forget(&mut self, cpu: Cpu) {
        self.running.remove(&cpu);
    }
}

#[derive(Default)]
pub(super) struct Bundle {
    pub cpu: Cpu,
    /// Our number for its sequence, once it has an event.
    pub sequence: Option<u64>,
    pub has_loss: bool,
    events: Vec<u8>,
    columns: [Vec<u8>; compact::COUNT],
    names: FxHashMap<Vec<u8>, u64>,
    /// The times of the last compact switch and waking.
    last_times: [u64; 2],
    /// Whether its compact wakings have flags, if it has any.
    has_flags: Option<bool>,
    last: (u64, Row),
    rows: usize,
}

impl Bundle {
    pub fn new(cpu: Cpu, has_loss: bool) -> Self {
        Self { cpu, has_loss, ..Self::default() }
    }

    /// Whether this event can be its next.
    pub fn takes(&self, (cpu, sequence): (Cpu, u64), (time, row): (u64, Row), values: Values<'_>) -> bool {
        let has_flags = values.context(field::FLAGS).is_some();
        self.cpu == cpu
            && self.sequence.is_none_or(|own| own == sequence)
            && self.last <= (time, row)
            && self.rows < MOST_ROWS
            && (row != Row::Waking || self.has_flags.is_none_or(|own| own == has_flags))
    }

    /// Adds an event, which is in the field `number` of its message.
    pub fn add(&mut self, (time, row): (u64, Row), number: u32, values: Values<'_>) {
        let flags = values.context(field::FLAGS).and_then(Value::word);
        match row {
            Row::Full => self.add_full(time, number, flags, values),
            Row::Switch => self.add_row(
                (0, compact::SWITCH_TIMES, time),
                (compact::SWITCH_NAMES, "next_comm"),
                [
                    (compact::SWITCH_STATES, "prev_state"),
                    (compact::SWITCH_PIDS, "next_pid"),
                    (compact::SWITCH_PRIORITIES, "next_prio"),
                ],
                values,
            ),
            Row::Waking => {
                self.add_row(
                    (1, compact::WAKING_TIMES, time),
                    (compact::WAKING_NAMES, "comm"),
                    [
                        (compact::WAKING_PIDS, "pid"),
                        (compact::WAKING_CPUS, "target_cpu"),
                        (compact::WAKING_PRIORITIES, "prio"),
                    ],
                    values,
                );
                flags.inspect(|&flags| varint(&mut self.columns[compact::WAKING_FLAGS as usize], flags));
                self.has_flags = Some(flags.is_some());
            }
        }
        self.last = (time, row);
        self.rows += 1;
    }

    fn add_full(&mut self, time: u64, number: u32, flags: Option<u64>, values: Values<'_>) {
        self.events.message(ftrace::EVENT, |out| {
            out.number(ftrace::TIMESTAMP, time);
            values.context(field::TID).and_then(Value::word).inspect(|&tid| out.number(ftrace::PID, tid));
            flags.inspect(|&flags| out.number(ftrace::FLAGS, flags));
            if let Some((_, table)) = messages::ftrace_event(number) {
                out.message(number, |out| values.put_message(out, Role::Payload, table, field::UNREAD_INNER));
            }
            out.extend_from_slice(values.payload(field::UNREAD).and_then(Value::bytes).unwrap_or_default());
        });
    }

    fn add_row(
        &mut self,
        (kind, times, time): (usize, u32, u64),
        (names, name): (u32, &str),
        numbers: [(u32, &str); 3],
        values: Values<'_>,
    ) {
        varint(&mut self.columns[times as usize], time - std::mem::replace(&mut self.last_times[kind], time));
        let name = values.payload(name).and_then(Value::bytes).unwrap_or_default();
        let index = self.names.get(name).copied().unwrap_or_else(|| {
            self.columns[compact::NAMES as usize].text(compact::NAMES, name);
            self.names.insert(name.to_vec(), self.names.len() as u64);
            self.names.len() as u64 - 1
        });
        varint(&mut self.columns[names as usize], index);
        for (column, name) in numbers {
            varint(
                &mut self.columns[column as usize],
                values.payload(name).and_then(Value::word).unwrap_or(0),
            );
        }
    }

    /// Appends its fields.
    pub fn put(&self, out: &mut Vec<u8>) {
        out.number(ftrace::CPU, self.cpu.cpu);
        if self.has_loss {
            out.number(ftrace::LOST_EVENTS, 1);
        }
        out.extend_from_slice(&self.events);
        if self.names.is_empty() {
            return;
        }
        out.message(ftrace::COMPACT, |out| {
            for (number, column) in (0..).zip(&self.columns).filter(|(_, column)| !column.is_empty()) {
                if number == compact::NAMES {
                    out.extend_from_slice(column)
                } else {
                    out.text(number, column)
                }
            }
        });
    }
}
