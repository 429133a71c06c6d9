//! Reads a bundle of the kernel's events on one CPU, in the order of their times.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Limit, Limits,
    model::{ClockId, Hints, Mark, MarkKind, Stream, StreamId},
    values::PutValues,
};

use super::{
    classes::{self, add_context, add_message, add_unread, narrowed, note},
    output::{Failure, Output, When},
    sequence::State,
};
use crate::{
    perfetto::{
        NAME,
        hints::{Cpu, field},
        layout::{compact, ftrace, packet},
        messages,
        proto::PutProto,
        wire::{Fields, Malformed, Wire},
    },
    shared::{
        sketch::{Item, Kind, Part, Sketch},
        tracepoints::marker::Marker,
    },
};

/// Where an event lies in its bundle. Of those with one time, the kinds come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Full(usize),
    Switch(usize),
    Waking(usize),
}

#[derive(Default)]
struct Bundle<'a> {
    events: Vec<&'a [u8]>,
    columns: [Vec<u64>; compact::COUNT],
    names: Vec<&'a [u8]>,
    has_loss: bool,
    /// The fields that say where the CPU's last bundle ended, and all others that we do not read.
    previous_end: Vec<u8>,
    unread: Vec<u8>,
}

struct Task {
    name: Vec<u8>,
    pid: u64,
    priority: u64,
}

struct Processor {
    stream: StreamId,
    /// What its last switch started. A compact switch does not repeat that.
    running: Option<Task>,
    has_told_start: bool,
}

pub(super) struct BundleReader {
    processors: FxHashMap<Cpu, Processor>,
    /// The clock of the time since boot, and what has to be added to the kernel's times for that.
    clock: ClockId,
    offset: u64,
    limits: Limits,
}

impl BundleReader {
    pub fn new(clock: ClockId, limits: Limits) -> Self {
        Self { processors: FxHashMap::default(), clock, offset: 0, limits }
    }

    pub fn read(&mut self, message: &[u8], state: &mut State, out: &mut Output) -> Result<(), Failure> {
        let bundle = Bundle::parse(message)?;
        let number = |number| Fields(message).number(number);
        if let Some((own, boot)) = number(ftrace::CLOCK_TIME).zip(number(ftrace::BOOT_TIME)) {
            self.offset = boot.wrapping_sub(own);
        }
        let rows = bundle.rows(self.offset)?;
        let cpu =
            Cpu { cpu: narrowed(Kind::Unsigned32, number(ftrace::CPU).unwrap_or(0)), machine: out.machine };
        let processor = self.processor(cpu, out)?;
        // Perfetto goes by the first bundle of each CPU for when all were being recorded.
        let start = if processor.has_told_start { &[][..] } else { &bundle.previous_end };
        processor.has_told_start |= !start.is_empty();
        if !start.is_empty() || !bundle.unread.is_empty() {
            let mut fields = Vec::new();
            fields.message(packet::FTRACE_EVENTS, |fields| {
                fields.number(ftrace::CPU, cpu.cpu);
                fields.extend([start, &bundle.unread].concat());
            });
            out.carry("ftrace_events", &fields, When::Unsaid, Some(state))?;
        }
        if bundle.has_loss {
            let mut mark = Mark::new(MarkKind::LostEvents, Some(processor.stream));
            mark.time = rows.first().map(|&(time, _)| time);
            out.batch.push_mark(mark);
            processor.running = None;
        }
        for (time, row) in rows {
            match row {
                Row::Full(index) => processor.add_full(bundle.events[index], cpu.cpu, &mut out.sketch)?,
                Row::Switch(index) => processor.add_switch(&bundle, index, cpu.cpu, &mut out.sketch)?,
                Row::Waking(index) => add_waking(&bundle, index, cpu.cpu, &mut out.sketch)?,
            }
            out.tie_to(state);
            out.commit(processor.stream, Some(time), None)?;
        }
        Ok(())
    }

    fn processor(&mut self, cpu: Cpu, out: &mut Output) -> Result<&mut Processor, Failure> {
        if !self.processors.contains_key(&cpu) {
            let count = self.processors.len() as u64 + 1;
            self.limits.check(Limit::Streams, count, "the number of CPUs").map_err(Failure::Refused)?;
        }
        Ok(self.processors.entry(cpu).or_insert_with(|| {
            let machine =
                if cpu.machine == 0 { String::new() } else { format!(" of machine {}", cpu.machine) };
            let mut stream = Stream::new(format!("cpu{}{machine}", cpu.cpu), Some(self.clock));
            stream.hints = Hints::of(NAME, &cpu);
            let stream = Arc::make_mut(&mut out.catalog.schema).add_stream(stream);
            Processor { stream, running: None, has_told_start: false }
        }))
    }
}

impl<'a> Bundle<'a> {
    fn parse(message: &'a [u8]) -> Result<Self, Malformed> {
        let (mut bundle, mut fields) = (Self::default(), Fields(message));
        while let Some(field) = fields.next()? {
            match (field.number, field.value) {
                (ftrace::EVENT, Wire::Bytes(event)) => bundle.events.push(event),
                (ftrace::LOST_EVENTS, Wire::Number(is_set)) => bundle.has_loss = is_set != 0,
                (ftrace::COMPACT, Wire::Bytes(columns)) => bundle.add_columns(Fields(columns))?,
                (ftrace::CPU | ftrace::CLOCK | ftrace::CLOCK_TIME | ftrace::BOOT_TIME, _) => {}
                (ftrace::PREVIOUS_END | ftrace::OLD_PREVIOUS_END, _) => bundle.previous_end.extend(field.raw),
                _ => bundle.unread.extend(field.raw),
            }
        }
        Ok(bundle)
    }

    fn add_columns(&mut self, mut fields: Fields<'a>) -> Result<(), Malformed> {
        while let Some(field) = fields.next()? {
            match (field.number, field.value, self.columns.get_mut(field.number as usize)) {
                (compact::NAMES, Wire::Bytes(name), _) => self.names.push(name),
                (_, _, Some(column)) => field.each_number(false, |number| column.push(number))?,
                _ => return Err(Malformed("`compact_sched` has a column of a later version")),
            }
        }
        Ok(())
    }

    /// Each event with its time, in order.
    fn rows(&self, offset: u64) -> Result<Vec<(u64, Row)>, Malformed> {
        let mut rows = Vec::new();
        for (index, event) in self.events.iter().enumerate() {
            let time =
                Fields(event).number(ftrace::TIMESTAMP).ok_or(Malformed("a kernel event has no time"))?;
            rows.push((time.wrapping_add(offset), Row::Full(index)));
        }
        let kinds =
            [(compact::SWITCH_TIMES, Row::Switch as fn(usize) -> Row), (compact::WAKING_TIMES, Row::Waking)];
        for (column, row) in kinds {
            let mut time = offset;
            for (index, &difference) in self.columns[column as usize].iter().enumerate() {
                time = time.wrapping_add(difference);
                rows.push((time, row(index)));
            }
        }
        rows.sort();
        Ok(rows)
    }

    fn cell(&self, column: u32, index: usize) -> Result<u64, Malformed> {
        self.columns[column as usize]
            .get(index)
            .copied()
            .ok_or(Malformed("a column of `compact_sched` is too short"))
    }

    fn name(&self, column: u32, index: usize) -> Result<&'a [u8], Malformed> {
        let name = usize::try_from(self.cell(column, index)?).ok().and_then(|at| self.names.get(at));
        name.copied().ok_or(Malformed("`compact_sched` lacks a task's name"))
    }
}

fn add_place(sketch: &mut Sketch, cpu: u64, tid: Option<u64>, flags: Option<u64>) {
    add_context(sketch, Kind::Unsigned32, field::CPU, Some(cpu));
    add_context(sketch, Kind::Signed32, field::TID, tid.map(|tid| narrowed(Kind::Signed32, tid)));
    add_context(sketch, Kind::Unsigned, field::FLAGS, flags);
}

fn add_task(
    sketch: &mut Sketch,
    [name_key, pid_key, priority_key]: [&str; 3],
    (name, pid, priority): (&[u8], u64, u64),
) {
    sketch.field(Part::Payload, Kind::Text, name_key.as_bytes()).put_bytes(name);
    sketch.field(Part::Payload, Kind::Signed32, pid_key.as_bytes()).put_word(narrowed(Kind::Signed32, pid));
    sketch
        .field(Part::Payload, Kind::Signed32, priority_key.as_bytes())
        .put_word(narrowed(Kind::Signed32, priority));
}

impl Processor {
    fn add_full(&mut self, event: &[u8], cpu: u64, sketch: &mut Sketch) -> Result<(), Malformed> {
        let (mut tid, mut flags, mut known, mut unread) = (None, None, None, Vec::new());
        let mut fields = Fields(event);
        while let Some(field) = fields.next()? {
            match (field.number, field.value, messages::ftrace_event(field.number)) {
                (ftrace::TIMESTAMP, Wire::Number(_), _) => {}
                (ftrace::PID, Wire::Number(pid), _) => tid = Some(pid),
                (ftrace::FLAGS, Wire::Number(bits), _) => flags = Some(bits),
                (number, Wire::Bytes(body), Some(kind)) if known.is_none() => {
                    known = Some((number, body, kind))
                }
                _ => unread.extend_from_slice(field.raw),
            }
        }
        match known {
            Some((number, body, (name, table))) => {
                classes::start(sketch, note::FTRACE, number, name.as_bytes());
                add_message(sketch, (Part::Payload, field::UNREAD_INNER), (table, &[]), body)?;
            }
            None => {
                let number = Fields(&unread).sound().next().map_or(0, |field| field.number);
                classes::start(sketch, note::FTRACE, 0, format!("ftrace_event_{number}").as_bytes());
            }
        }
        add_place(sketch, cpu, tid, flags);
        add_unread(sketch, Part::Payload, field::UNREAD, &unread);
        if let Some((ftrace::PRINT, body, _)) = known
            && let Some(text) = Fields(body).bytes(ftrace::PRINT_TEXT)
            && let Some(marker) = Marker::parse(text.strip_suffix(b"\n").unwrap_or(text))
        {
            sketch.add(Item::Note(note::MARKER), &[marker.kind as u8]);
            marker.put(sketch.further_values());
        }
        if let Some((ftrace::SWITCH, body, _)) = known {
            let (body, [name, pid, priority]) = (Fields(body), ftrace::SWITCH_NEXT_TASK);
            let [pid, priority] = [pid, priority].map(|number| body.number(number).unwrap_or(0));
            self.running = Some(Task { name: body.bytes(name).unwrap_or_default().to_vec(), pid, priority });
        }
        Ok(())
    }

    fn add_switch(
        &mut self,
        bundle: &Bundle<'_>,
        index: usize,
        cpu: u64,
        sketch: &mut Sketch,
    ) -> Result<(), Malformed> {
        let name = bundle.name(compact::SWITCH_NAMES, index)?;
        let pid = bundle.cell(compact::SWITCH_PIDS, index)?;
        let priority = bundle.cell(compact::SWITCH_PRIORITIES, index)?;
        classes::start(sketch, note::COMPACT, ftrace::SWITCH, b"sched_switch");
        add_place(sketch, cpu, self.running.as_ref().map(|task| task.pid), None);
        if let Some(task) = &self.running {
            add_task(sketch, ["prev_comm", "prev_pid", "prev_prio"], (&task.name, task.pid, task.priority));
        }
        sketch
            .field(Part::Payload, Kind::Signed, b"prev_state")
            .put_word(bundle.cell(compact::SWITCH_STATES, index)?);
        add_task(sketch, ["next_comm", "next_pid", "next_prio"], (name, pid, priority));
        self.running = Some(Task { name: name.to_vec(), pid, priority });
        Ok(())
    }
}

fn add_waking(bundle: &Bundle<'_>, index: usize, cpu: u64, sketch: &mut Sketch) -> Result<(), Malformed> {
    let cell = |column| bundle.cell(column, index);
    let task = (
        bundle.name(compact::WAKING_NAMES, index)?,
        cell(compact::WAKING_PIDS)?,
        cell(compact::WAKING_PRIORITIES)?,
    );
    classes::start(sketch, note::COMPACT, ftrace::WAKING, b"sched_waking");
    add_place(sketch, cpu, None, cell(compact::WAKING_FLAGS).ok());
    add_task(sketch, ["comm", "pid", "prio"], task);
    sketch
        .field(Part::Payload, Kind::Signed32, b"target_cpu")
        .put_word(narrowed(Kind::Signed32, cell(compact::WAKING_CPUS)?));
    Ok(())
}
