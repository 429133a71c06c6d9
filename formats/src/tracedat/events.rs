//! Turns records into events, and gives each kind a class when it first turns up.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Error, Head, Result, codes,
    model::{Class, ClassId, Field, Schema, Type},
    values::PutValues,
};

use super::lane::{Lane, Supply};
use crate::shared::tracepoints::{
    self, TaskNames,
    bytes::until_nul,
    decoder::{Decoder, line_of},
    hex, id_field,
    marker::{self, Marker},
    metadata::Metadata,
};

/// The bytes that every record starts with: its id, flags, preemption count and thread.
const COMMON: usize = 8;

pub struct Events {
    pub schema: Arc<Schema>,
    names: TaskNames,
    /// By the event's id.
    kinds: Vec<Option<Box<Kind>>>,
    marker_classes: FxHashMap<(ClassId, marker::Kind), ClassId>,
}

struct Kind {
    class: ClassId,
    /// None if the file does not describe it.
    decoder: Option<Decoder>,
    marker_offset: Option<usize>,
    /// For a switch: where it has the id and the name of each of its two threads.
    tasks: Vec<(usize, usize)>,
}

fn class(name: &str, payload: Vec<Field>) -> Class {
    let context = vec![
        id_field("cpu_id"),
        id_field("tid"),
        Field::new("comm", Type::Text),
        Field::new("flags", hex(8)),
        Field::new("preempt_count", Type::unsigned(8)),
    ];
    tracepoints::class(name, context, payload)
}

impl Events {
    pub fn new(schema: Schema, mut names: TaskNames) -> Self {
        names.set(0, b"<idle>");
        Self { schema: Arc::new(schema), names, kinds: Vec::new(), marker_classes: FxHashMap::default() }
    }

    /// Appends the record that `lane` is at. After an error, the batch has to be rolled back.
    #[inline(always)]
    pub fn put(&mut self, lane: &Lane, supply: &Supply, batch: &mut Batch) -> Result<()> {
        let (record, kernel) = (lane.record(), &supply.kernel);
        let common = kernel.endian.u16(record, 0).zip(kernel.endian.i32(record, 4));
        let Some((id, tid)) = common else {
            return Err(Error::invalid(codes::BAD_EVENT, "a record is too short to be an event"));
        };
        let kind = match self.kinds.get(usize::from(id)) {
            Some(Some(kind)) => kind,
            _ => {
                let kind = self.compile(id, supply)?;
                self.kinds.resize_with(self.kinds.len().max(usize::from(id) + 1), || None);
                self.kinds[usize::from(id)].insert(Box::new(kind))
            }
        };
        for &(tid, name) in &kind.tasks {
            learn_name(&mut self.names, record, tid, name, kernel);
        }
        let out = batch.values_mut();
        out.put_word(i64::from(lane.cpu) as u64);
        out.put_word(i64::from(tid) as u64);
        out.put_bytes(self.names.get(tid));
        out.put_word(record[2].into());
        out.put_word(record[3].into());
        match &kind.decoder {
            Some(decoder) => decoder.decode(record, kernel, out)?,
            None => {
                out.put_word(id.into());
                out.put_bytes(&record[COMMON..]);
            }
        }
        let mut class = kind.class;
        if let Some(offset) = kind.marker_offset
            && let Some(marker) = Marker::parse(line_of(record.get(offset..).unwrap_or_default()))
        {
            marker.put(out);
            class = self.marker_class(class, marker.kind, supply)?;
        }
        batch.commit(Head::new(class, lane.stream, Some(lane.time)));
        Ok(())
    }

    #[cold]
    fn compile(&mut self, id: u16, supply: &Supply) -> Result<Kind> {
        let report = &supply.context.report;
        let decoder = match Decoder::compile(&supply.kernel, id.into()) {
            Ok(None) => {
                let cause =
                    format!("the file does not describe event {id}, so its records are kept as bytes");
                report.warn(Error::invalid(codes::UNKNOWN_EVENT, cause));
                None
            }
            Ok(decoder) => decoder,
            Err(error) if report.is_salvaging() => report.damage(error).map(|()| None)?,
            Err(error) => return Err(error),
        };
        let described = decoder.as_ref().map(|decoder| {
            let mut class = class(&decoder.name, decoder.fields.clone());
            class.category = Some(decoder.system.clone());
            class
        });
        let bare =
            || class("unknown", vec![Field::new("id", Type::unsigned(16)), Field::new("data", Type::Blob)]);
        let switch = decoder.as_ref().filter(|decoder| decoder.name == "sched_switch");
        let task = |(tid, name)| switch?.offset_of(tid).zip(switch?.offset_of(name));
        Ok(Kind {
            class: tracepoints::add_class(
                &mut self.schema,
                described.unwrap_or_else(bare),
                &supply.context.limits,
            )?,
            marker_offset: decoder.as_ref().and_then(Decoder::marker_offset),
            tasks: [("prev_pid", "prev_comm"), ("next_pid", "next_comm")]
                .into_iter()
                .filter_map(task)
                .collect(),
            decoder,
        })
    }

    fn marker_class(&mut self, plain: ClassId, kind: marker::Kind, supply: &Supply) -> Result<ClassId> {
        if let Some(&class) = self.marker_classes.get(&(plain, kind)) {
            return Ok(class);
        }
        let mut class = self.schema[plain].clone();
        kind.extend(&mut class);
        let class = tracepoints::add_class(&mut self.schema, class, &supply.context.limits)?;
        self.marker_classes.insert((plain, kind), class);
        Ok(class)
    }
}

/// The kernel saves only so many names. A switch tells those that it has dropped.
#[inline]
fn learn_name(names: &mut TaskNames, record: &[u8], tid: usize, name: usize, kernel: &Metadata) {
    if let Some(tid) = kernel.endian.i32(record, tid)
        && names.get(tid).is_empty()
        && let Some(name) = record.get(name..name + 16)
    {
        names.set(tid, until_nul(name));
    }
}
