//! The sink for a trace that was read from this format: Perfetto shows the same of it as of the original.
//!
//! Times are written in full and on the trace's clock, and most texts are interned anew on one sequence. Only what
//! was carried unread goes on a sequence of its own, with the interned data that it may refer to.

mod fields;
mod ftrace;
mod track_event;

use std::{hash::BuildHasher, io::Write, sync::Arc};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tracebridge_core::{
    Batch, ByClass, Entry, Error, Event, Report, Result, Sink, WriteContext, codes,
    model::{Class, Mark, MarkKind, Phase, Role, Schema, StreamId, TraceId},
};

use self::{
    fields::{Layout, Value, Values},
    ftrace::{Bundle, Switches},
};
use super::{
    NAME,
    hints::{Cpu, Form, field},
    interning::Interner,
    layout::{event, packet, trace},
    messages,
    proto::PutProto,
};

/// The sequence that has our interned texts, and one that never has any state.
const SHARED: u64 = 1;
const STATELESS: u64 = 2;

pub(super) struct Writer {
    output: Box<dyn Write + Send>,
    report: Report,
    is_thinned: bool,
    layouts: ByClass<Result<Layout>>,
    offsets: Vec<usize>,
    packets: Packets,
}

struct Packets {
    out: Vec<u8>,
    interner: Interner,
    no_interner: Interner,
    /// Our number for each sequence of each trace.
    sequences: FxHashMap<(TraceId, u64), u64>,
    /// By stream.
    cpus: FxHashMap<StreamId, Cpu>,
    bundle: Option<Bundle>,
    switches: Switches,
    /// When the parts of a recording are joined: the first trace that had each packet that all have.
    standing: FxHashMap<u64, TraceId>,
}

impl Writer {
    pub fn new(output: Box<dyn Write + Send>, context: &WriteContext) -> Self {
        let mut packets = Packets {
            out: Vec::new(),
            interner: Interner::exact(),
            no_interner: Interner::off(),
            sequences: FxHashMap::default(),
            cpus: FxHashMap::default(),
            bundle: None,
            switches: Switches::default(),
            standing: FxHashMap::default(),
        };
        // Perfetto guesses the format from the first 128 bytes, so those must not be the trace's.
        (0..22).for_each(|_| packets.clear(SHARED, 0));
        let (report, is_thinned) = (context.report.clone(), context.thinned);
        Self { output, report, is_thinned, layouts: ByClass::default(), offsets: Vec::new(), packets }
    }

    fn write_out(&mut self) -> Result<()> {
        self.output.write_all(&self.packets.out)?;
        self.packets.out.clear();
        Ok(())
    }
}

fn put_packet(out: &mut Vec<u8>, sequence: u64, machine: u64, fill: impl FnOnce(&mut Vec<u8>)) {
    out.message(trace::PACKET, |out| {
        out.number(packet::SEQUENCE_ID, sequence);
        if machine != 0 {
            out.number(packet::MACHINE_ID, machine);
        }
        fill(out);
    });
}

fn put_time(out: &mut Vec<u8>, time: Option<u64>, values: Values<'_>) {
    let word = |name| values.context(name).and_then(Value::word);
    time.or_else(|| word(field::TIMESTAMP)).inspect(|&time| out.number(packet::TIMESTAMP, time));
    if time.is_none() {
        word(field::CLOCK).inspect(|&clock| out.number(packet::CLOCK_ID, clock));
    }
}

impl Packets {
    fn clear(&mut self, sequence: u64, machine: u64) {
        put_packet(&mut self.out, sequence, machine, |out| {
            out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED)
        });
    }

    /// The sequence that an event is tied to, if any. It is started when it is first needed.
    fn own_sequence(&mut self, class: &Class, machine: u64, values: Values<'_>) -> Option<u64> {
        let key = (class.trace, values.context(field::SEQUENCE)?.word()?);
        self.sequences.get(&key).copied().or_else(|| {
            let number = STATELESS + 1 + self.sequences.len() as u64;
            self.sequences.insert(key, number);
            self.clear(number, machine);
            Some(number)
        })
    }

    fn add_event(&mut self, event: Event<'_>, values: Values<'_>, schema: &Schema) -> Result<()> {
        let (class, time) = (&schema[event.head.class], event.head.time);
        let form = values.layout.form.unwrap_or(Form::TrackEvent(event::INSTANT as u8, false));
        if let Form::Ftrace(number) | Form::Compact(number) = form {
            return self.add_kernel_event(event, (form, number), values, schema);
        }
        self.end_bundle();
        let machine = values.context(field::MACHINE).and_then(Value::word).unwrap_or(0);
        let unread = values.payload(field::UNREAD).and_then(Value::bytes);
        if form == Form::Carried && unread.is_none_or(|fields| self.is_repeat(class, fields, schema)) {
            return Ok(());
        }
        // Perfetto would take a value that an edit has dropped for 0.
        let is_counter = matches!(form, Form::TrackEvent(ty, _) if u64::from(ty) == event::COUNTER);
        if is_counter && values.payload(field::VALUE).is_none() {
            return Ok(());
        }
        let own = self.own_sequence(class, machine, values);
        let is_shared = own.is_none() && machine == 0 && matches!(form, Form::TrackEvent(..));
        let interner = if is_shared { &mut self.interner } else { &mut self.no_interner };
        put_packet(
            &mut self.out,
            own.unwrap_or(if is_shared { SHARED } else { STATELESS }),
            machine,
            |out| {
                put_time(out, time, values);
                match form {
                    Form::TrackEvent(ty, is_legacy) => out.message(packet::TRACK_EVENT, |out| {
                        track_event::put_event(out, (ty.into(), is_legacy), class, values, interner);
                    }),
                    Form::Track(kind) => {
                        out.message(packet::TRACK_DESCRIPTOR, |out| put_track(out, kind, values))
                    }
                    Form::Task(kind) => out.message(packet::PROCESS_TREE, |out| put_task(out, kind, values)),
                    _ => out.extend_from_slice(unread.unwrap_or_default()),
                }
                if is_shared {
                    out.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
                }
                if !interner.fresh.is_empty() {
                    out.message(packet::INTERNED_DATA, |out| out.append(&mut interner.fresh));
                }
            },
        );
        Ok(())
    }

    /// Whether another part of the recording has given this packet. What a sequence needs is no repeat.
    fn is_repeat(&mut self, class: &Class, fields: &[u8], schema: &Schema) -> bool {
        let is_of_sequence =
            ["interned_data", "trace_packet_defaults", "thread_descriptor"].contains(&class.name.as_str());
        schema.traces().len() > 1
            && class.phase() == Phase::Declaration
            && !is_of_sequence
            && *self.standing.entry(FxBuildHasher.hash_one(fields)).or_insert(class.trace) != class.trace
    }

    fn cpu(&mut self, stream: StreamId, schema: &Schema) -> Result<Cpu> {
        if let Some(&cpu) = self.cpus.get(&stream) {
            return Ok(cpu);
        }
        let cpu = schema[stream].hints.get(NAME)?.unwrap_or_default();
        self.cpus.insert(stream, cpu);
        Ok(cpu)
    }

    fn add_kernel_event(
        &mut self,
        event: Event<'_>,
        (form, number): (Form, u32),
        values: Values<'_>,
        schema: &Schema,
    ) -> Result<()> {
        let cpu = self.cpu(event.head.stream, schema)?;
        let sequence = self.own_sequence(&schema[event.head.class], cpu.machine, values).unwrap_or(STATELESS);
        let place = (event.head.time.unwrap_or(0), self.switches.row_of(cpu, form, values));
        if self.bundle.as_ref().is_some_and(|bundle| !bundle.takes((cpu, sequence), place, values)) {
            self.end_bundle();
        }
        let bundle = self.bundle.get_or_insert_with(|| Bundle::new(cpu, false));
        bundle.sequence = Some(sequence);
        bundle.add(place, number, values);
        Ok(())
    }

    fn end_bundle(&mut self) {
        if let Some(bundle) = self.bundle.take() {
            put_packet(&mut self.out, bundle.sequence.unwrap_or(STATELESS), bundle.cpu.machine, |out| {
                out.message(packet::FTRACE_EVENTS, |out| bundle.put(out));
            });
        }
    }

    fn add_mark(&mut self, mark: &Mark, schema: &Schema) -> Result<()> {
        match (mark.kind, mark.stream) {
            (MarkKind::LostEvents, Some(stream)) => {
                let cpu = self.cpu(stream, schema)?;
                self.end_bundle();
                self.switches.forget(cpu);
                self.bundle = Some(Bundle::new(cpu, true));
            }
            // The loss is told on a sequence that has nothing to lose.
            (MarkKind::LostPackets, _) => {
                self.end_bundle();
                put_packet(&mut self.out, STATELESS, 0, |_| {});
                put_packet(&mut self.out, STATELESS, 0, |out| out.number(packet::FOLLOWS_LOSS, 1));
            }
            _ => {}
        }
        Ok(())
    }
}

fn put_track(out: &mut Vec<u8>, kind: u32, values: Values<'_>) {
    if let Some(&(_, table)) = messages::TRACK_KINDS.iter().find(|(number, _)| *number == kind) {
        out.message(kind, |out| values.put_message(out, Role::Payload, table, field::UNREAD_INNER));
    }
    values.put_message(out, Role::Payload, messages::TRACK, field::UNREAD);
}

fn put_task(out: &mut Vec<u8>, kind: u32, values: Values<'_>) {
    if let Some(&(.., table)) = messages::TASKS.iter().find(|(number, ..)| *number == kind) {
        out.message(kind, |out| values.put_message(out, Role::Payload, table, field::UNREAD));
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = batch.schema();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let layout =
                        self.layouts.get(event.head.class.index(), || Layout::new(&schema[event.head.class]));
                    let values =
                        layout.as_ref().map_err(Error::clone)?.locate(event.values, &mut self.offsets);
                    self.packets.add_event(event, values, schema)?;
                }
                Entry::Mark(mark) => self.packets.add_mark(mark, schema)?,
            }
        }
        self.write_out()
    }

    fn flush(&mut self) -> Result<()> {
        self.packets.end_bundle();
        self.write_out()?;
        Ok(self.output.flush()?)
    }

    fn finish(mut self: Box<Self>, _: &Arc<Schema>) -> Result<()> {
        let breaks = self.packets.switches.breaks;
        if self.is_thinned && breaks > 0 {
            let cause = format!(
                "switches are missing in {breaks} places, so Perfetto shows threads as running too long"
            );
            let remedy =
                "keep every `sched_switch`, or pass -O counters=auto for a view with true running times";
            self.report.warn(Error::invalid(codes::UNPAIRED, cause).remedy(remedy));
        }
        self.flush()
    }
}
