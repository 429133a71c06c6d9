//! Spells a timeline as Perfetto's trace packets, on one sequence for each machine.

mod arguments;

use tracebridge_core::{ByClass, model::Link, short::Fragment, values::Cursor};

use self::arguments::Members;
use super::{
    interning::{Interner, Use},
    layout::{event, ftrace, legacy, packet, system, trace, track},
    proto::PutProto,
};
use crate::shared::timeline::{
    Canvas, Content, Flow, Look, Number, Opening, Scheduling, Shape, Task, Track, TrackKind, link_letter,
};

/// The flag of Linux's `clone` that makes a thread.
const CLONE_THREAD: u64 = 0x10000;

/// The packets so far.
#[derive(Default)]
pub(super) struct Packets {
    out: Vec<u8>,
    /// By machine.
    sequences: Vec<Sequence>,
}

/// What later packets of one machine may refer to.
#[derive(Default)]
struct Sequence {
    interner: Interner,
    /// By class.
    plans: ByClass<Plan>,
}

/// The encoded parts that the events of one class share.
struct Plan {
    name: Fragment,
    category: Option<Fragment>,
    fields: Members,
    notes: Fragment,
}

impl Plan {
    #[cold]
    fn new(look: &Look, interner: &mut Interner) -> Self {
        let category = look.category.as_ref().map(|category| interner.field(Use::Category, category));
        let mut notes = Vec::new();
        look.notes.iter().for_each(|(key, text)| put_note(&mut notes, interner, key, text));
        Self {
            notes: Fragment::new(notes),
            name: interner.field(Use::EventName, &look.name),
            category,
            fields: Members::new(
                event::ANNOTATIONS,
                look.fields.iter().map(|(key, ty)| (key.as_deref(), ty)),
                interner,
            ),
        }
    }
}

impl Packets {
    #[inline(always)]
    fn packet(&mut self, machine: u32, fill: impl FnOnce(&mut Vec<u8>)) {
        self.out.message(trace::PACKET, |out| {
            out.number(packet::SEQUENCE_ID, sequence_of(machine));
            put_machine(out, machine);
            fill(out);
        });
    }

    fn event(&mut self, track: Track, time: u64, kind: u64, content: &Content<'_>) {
        let (out, Sequence { interner, plans }) =
            (&mut self.out, &mut self.sequences[track.machine as usize]);
        let event = content
            .event
            .map(|(look, values)| (&*plans.get(look.class.index(), || Plan::new(look, interner)), values));
        out.message(trace::PACKET, |out| {
            out.number(packet::TIMESTAMP, time);
            out.small_numbers([
                (packet::SEQUENCE_ID, sequence_of(track.machine)),
                (packet::SEQUENCE_FLAGS, packet::NEEDS_STATE),
            ]);
            put_machine(out, track.machine);
            out.message(packet::TRACK_EVENT, |out| {
                out.small_numbers([(event::TYPE, kind)]);
                out.number(event::TRACK_UUID, track.id);
                put_content(out, interner, event, content);
            });
            if !interner.fresh.is_empty() {
                out.message(packet::INTERNED_DATA, |out| out.append(&mut interner.fresh));
            }
        });
    }
}

fn sequence_of(machine: u32) -> u64 {
    u64::from(machine) + 1
}

#[inline(always)]
fn put_machine(out: &mut Vec<u8>, machine: u32) {
    if machine > 0 {
        out.number(packet::MACHINE_ID, machine.into());
    }
}

#[inline(always)]
fn put_content(
    out: &mut Vec<u8>,
    interner: &mut Interner,
    event: Option<(&Plan, &[u8])>,
    content: &Content<'_>,
) {
    if let Some(name) = content.name {
        interner.put(out, Use::EventName, name.as_bytes());
    }
    if let Some((plan, values)) = event {
        if content.name.is_none() {
            plan.name.put(out);
        }
        if let Some(category) = &plan.category {
            category.put(out);
        }
        plan.fields.put(out, Cursor::new(values), interner);
        plan.notes.put(out);
    }
    for &Flow { id, ends } in content.flows {
        out.double(if ends { event::TERMINATING_FLOW_IDS } else { event::FLOW_IDS }, id);
    }
    content.notes.iter().for_each(|(key, text)| put_note(out, interner, key, text));
}

fn put_note(out: &mut Vec<u8>, interner: &mut Interner, key: &str, text: &str) {
    out.message(event::ANNOTATIONS, |out| {
        interner.put(out, Use::Key, key.as_bytes());
        interner.put(out, Use::Value, text.as_bytes());
    });
}

fn put_task(out: &mut Vec<u8>, [name, tid, priority]: [u32; 3], task: &Task<'_>) {
    out.text(name, String::from_utf8_lossy(task.name).as_bytes());
    out.number(tid, task.tid.into());
    out.number(priority, task.priority as u64);
}

impl Canvas for Packets {
    const RELATIVE: bool = false;
    const SCHEDULES: bool = true;

    fn start(&mut self, opening: &Opening) {
        for (machine, release) in (0..).zip(&opening.kernel_releases) {
            self.sequences.push(Sequence::default());
            self.packet(machine, |out| out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED));
            let Some(release) = release else { continue };
            self.packet(machine, |out| {
                out.message(packet::SYSTEM_INFO, |out| {
                    out.message(system::UTSNAME, |out| {
                        out.text(system::SYSNAME, b"Linux");
                        out.text(system::RELEASE, release.as_bytes());
                    });
                });
            });
        }
    }

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) {
        let describe = |out: &mut Vec<u8>| {
            out.number(track::UUID, track.id);
            match kind {
                TrackKind::Process => out.message(track::PROCESS, |out| {
                    out.number(track::PID, track.pid.into());
                    out.text(track::PROCESS_NAME, name.as_bytes());
                }),
                TrackKind::Thread => out.message(track::THREAD, |out| {
                    out.number(track::PID, track.pid.into());
                    out.number(track::TID, track.tid.into());
                    out.text(track::THREAD_NAME, name.as_bytes());
                }),
                TrackKind::Lane(thread) | TrackKind::Counter(thread) => {
                    out.number(track::PARENT_UUID, thread.id);
                    out.text(track::NAME, name.as_bytes());
                }
            }
            if let TrackKind::Counter(_) = kind {
                out.message(track::COUNTER, |_| {});
            }
        };
        self.packet(track.machine, |out| {
            // Perfetto would else take it for the thread that had its number before.
            track.born.into_iter().for_each(|time| out.number(packet::TIMESTAMP, time + 1));
            out.message(packet::TRACK_DESCRIPTOR, describe);
        });
    }

    fn draw(&mut self, track: Track, time: u64, shape: Shape, content: &Content<'_>) {
        let Shape::Until(end) = shape else { return self.event(track, time, event::INSTANT, content) };
        self.event(track, time, event::BEGIN, content);
        self.event(track, end, event::END, &Content::default());
    }

    fn link(&mut self, track: Track, time: u64, link: Link, id: u64, content: &Content<'_>) {
        let look = content.event.map(|(look, _)| look);
        self.packet(track.machine, |out| {
            out.number(packet::TIMESTAMP, time);
            out.message(packet::TRACK_EVENT, |out| {
                out.number(event::TRACK_UUID, track.id);
                let name = content.name.or(look.map(|look| &*look.name));
                out.text(event::NAME, name.unwrap_or_default().as_bytes());
                // Only this older form lets a point stand apart from its slice.
                out.message(event::LEGACY, |out| {
                    out.number(legacy::PHASE, link_letter(link).into());
                    out.number(legacy::UNSCOPED_ID, id);
                    out.number(legacy::BINDS_TO_ENCLOSING, (link == Link::End).into());
                });
            });
        });
    }

    fn count(&mut self, track: Track, _name: &str, time: u64, value: Number) {
        self.packet(track.machine, |out| {
            out.number(packet::TIMESTAMP, time);
            out.message(packet::TRACK_EVENT, |out| {
                out.small_numbers([(event::TYPE, event::COUNTER)]);
                out.number(event::TRACK_UUID, track.id);
                match value {
                    Number::Integer(value) => out.number(event::COUNTER_VALUE, value as u64),
                    Number::Float(value) => out.double(event::DOUBLE_COUNTER_VALUE, value.to_bits()),
                }
            });
        });
    }

    fn schedule(&mut self, machine: u32, cpu: u32, time: u64, change: &Scheduling<'_>) {
        let describe = |out: &mut Vec<u8>| {
            out.number(ftrace::TIMESTAMP, time);
            match change {
                Scheduling::Switch { from, state, to } => {
                    out.number(ftrace::PID, from.tid.into());
                    out.message(ftrace::SWITCH, |out| {
                        put_task(out, ftrace::TASK, from);
                        out.number(ftrace::SWITCH_STATE, *state as u64);
                        put_task(out, ftrace::SWITCH_NEXT_TASK, to);
                    });
                }
                Scheduling::Wake { by, task, cpu } => {
                    out.number(ftrace::PID, (*by).into());
                    out.message(ftrace::WAKING, |out| {
                        put_task(out, ftrace::TASK, task);
                        out.number(ftrace::WAKING_TARGET_CPU, (*cpu).into());
                    });
                }
                Scheduling::Birth { by, task, is_thread } => {
                    out.number(ftrace::PID, (*by).into());
                    out.message(ftrace::NEW_TASK, |out| {
                        out.number(ftrace::NEW_TASK_PID, task.tid.into());
                        out.text(ftrace::NEW_TASK_NAME, String::from_utf8_lossy(task.name).as_bytes());
                        out.number(ftrace::NEW_TASK_FLAGS, if *is_thread { CLONE_THREAD } else { 0 });
                    });
                }
                Scheduling::Rename { task } => {
                    out.number(ftrace::PID, task.tid.into());
                    out.message(ftrace::RENAME, |out| {
                        out.number(ftrace::RENAME_PID, task.tid.into());
                        out.text(ftrace::RENAME_NEW_NAME, task.name);
                    });
                }
                Scheduling::Gone { task } => {
                    out.number(ftrace::PID, 0);
                    out.message(ftrace::PROCESS_FREE, |out| put_task(out, ftrace::TASK, task));
                }
            }
        };
        self.packet(machine, |out| {
            out.message(packet::FTRACE_EVENTS, |out| {
                out.number(ftrace::CPU, cpu.into());
                out.message(ftrace::EVENT, describe);
            });
        });
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }
}
