//! Traces that a sink takes as they are, and those of which the record holds only the schema.

use std::{sync::Arc, time::Duration};

use super::{
    Adapter, Stored, mismatch,
    raise::{Carrier, Next},
    record::{Closing, Mode, Recorder, from_json},
    segment::Kind,
};
use crate::{
    data::{
        Batch, Entry,
        values::{Cursor, PutValues},
    },
    diagnostics::{Error, Result},
    format::{Fit, Order, Polled, Sink, Upstream, Window, WriteContext},
    model::{Class, Field, MarkKind, Schema, Type},
};

/// Hands batches straight to the sink.
pub(super) struct PassThrough {
    sink: Box<dyn Sink>,
    recorder: Option<Recorder>,
    fit: Fit,
    stored: Stored,
}

impl PassThrough {
    pub(super) fn new(
        mut sink: Box<dyn Sink>,
        schema: &Schema,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Self> {
        let recorder = context
            .has_origin
            .then(|| Recorder::open(&mut *sink, Mode::Retyped, schema, context.thinned))
            .transpose()?;
        Ok(Self { sink, recorder, fit: fit.clone(), stored: Stored::default() })
    }
}

impl Adapter for PassThrough {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.stored.events += batch.len() as u64;
        if self.fit != Fit::View && !self.sink.keeps_gaps() {
            let gaps = batch.marks().iter().filter(|(_, mark)| mark.kind == MarkKind::Gap).count();
            self.stored.drop_some("marks of skipped damage", gaps);
        }
        self.sink.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<Stored> {
        match self.recorder {
            Some(recorder) if recorder.lacks(schema) => {
                return Err(Error::unsupported(
                    "the trace gained classes or streams that its metadata lacks",
                ));
            }
            Some(recorder) => recorder.close(&mut *self.sink, schema, schema, self.stored.events, None)?,
            None if matches!(self.fit, Fit::Retyped { .. }) => {
                self.stored.drop_some("original descriptions of traces", schema.traces().len());
            }
            None => {}
        }
        self.sink.finish(schema)?;
        Ok(self.stored)
    }
}

/// Gives the stored events their original schema again.
pub(super) struct Restoring {
    carrier: Carrier,
    schema: Arc<Schema>,
    /// By class: whether its values have to be converted.
    differs: Vec<bool>,
    spare: Batch,
    is_narrowed: bool,
    ended: bool,
}

impl Restoring {
    pub(super) fn new(carrier: Carrier, schema: Arc<Schema>) -> Self {
        Self {
            carrier,
            schema,
            differs: Vec::new(),
            spare: Batch::default(),
            is_narrowed: false,
            ended: false,
        }
    }

    fn restore(&mut self, batch: &mut Batch) -> Result<()> {
        let stored = Arc::clone(batch.schema());
        if stored.classes().len() > self.schema.classes().len()
            || stored.streams().len() > self.schema.streams().len()
        {
            return Err(unrelated("classes or streams"));
        }
        for (stored, original) in stored.classes().iter().zip(self.schema.classes()).skip(self.differs.len())
        {
            let relation = relation_of_fields(&fields(stored), &fields(original));
            self.differs.push(relation.ok_or_else(|| unrelated("types"))? == Relation::Convertible);
        }
        if !self.differs.contains(&true) {
            return Ok(());
        }
        self.spare.clear();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) if self.differs[event.head.class.index()] => {
                    let (class, mut values) = (event.head.class, event.cursor());
                    for ((_, stored), (_, original)) in
                        stored[class].fields().zip(self.schema[class].fields())
                    {
                        convert(&stored.ty, &original.ty, &mut values, self.spare.values_mut());
                    }
                    self.spare.commit(event.head);
                }
                entry => self.spare.push_entry(entry),
            }
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.carrier.pass_on_failure()?;
        match self.carrier.segment(Duration::ZERO)? {
            Next::Segment(Kind::Closing, payload) => {
                let closing: Closing = from_json(&payload, &self.carrier.context.limits)?;
                // The totals say nothing about a part.
                if self.is_narrowed { Ok(()) } else { self.carrier.close(&closing) }
            }
            Next::Segment(..) => Ok(()),
            Next::Idle | Next::Missing => self.carrier.damage_of_missing_end(),
        }
    }
}

impl Upstream for Restoring {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let polled = self.carrier.poll(batch, patience);
        if polled == Polled::Batch {
            self.restore(batch).inspect_err(|_| batch.clear())?;
            batch.set_schema(&self.schema);
        } else if polled == Polled::End && !std::mem::replace(&mut self.ended, true) {
            self.close()?;
        }
        Ok(polled)
    }

    fn set_order(&mut self, order: Order) {
        self.carrier.source.set_order(order);
    }

    fn narrow(&mut self, window: &Window) {
        let timebases =
            |schema: &Schema| schema.clocks().iter().map(|clock| clock.timebase()).collect::<Vec<_>>();
        if timebases(&self.schema) == timebases(self.carrier.source.schema()) {
            self.is_narrowed = true;
            self.carrier.source.narrow(window);
        }
    }

    fn is_thinned(&self) -> bool {
        self.carrier.is_thinned
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.carrier.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.carrier.source.metadata_text()
    }
}

fn unrelated(what: &str) -> Error {
    mismatch(format!("the trace was changed: it has other {what} than its origin record"))
        .remedy("pass --as-stored to ignore the record")
}

fn fields(class: &Class) -> Vec<Field> {
    class.fields().map(|(_, field)| field.clone()).collect()
}

/// How the values of a stored type relate to those of the original type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    SameBytes,
    Convertible,
}

fn relation(stored: &Type, original: &Type) -> Option<Relation> {
    match (stored, original) {
        (Type::Text, Type::Text) | (Type::Blob, Type::Blob) | (Type::Dynamic, Type::Dynamic) => {
            Some(Relation::SameBytes)
        }
        (Type::Struct(stored), Type::Struct(original)) | (Type::Variant(stored), Type::Variant(original)) => {
            relation_of_fields(stored, original)
        }
        (Type::Array(stored, count), Type::Array(original, same)) if count == same => {
            relation(stored, original)
        }
        (Type::List(stored), Type::List(original)) | (Type::Optional(stored), Type::Optional(original)) => {
            relation(stored, original)
        }
        (Type::List(stored), Type::Optional(original)) => {
            relation(stored, original).and(Some(Relation::Convertible))
        }
        (Type::List(byte) | Type::Array(byte, _), Type::Blob) => {
            byte.is_word().then_some(Relation::Convertible)
        }
        _ => (stored.is_word() && original.is_word()).then_some(Relation::SameBytes),
    }
}

fn relation_of_fields(stored: &[Field], original: &[Field]) -> Option<Relation> {
    let same_count = (stored.len() == original.len()).then_some(Relation::SameBytes)?;
    stored.iter().zip(original).try_fold(same_count, |worst, (stored, original)| {
        Some(worst.max(relation(&stored.ty, &original.ty)?))
    })
}

/// Copies one value of a stored type that has a [`relation`] with the original type.
fn convert(stored: &Type, original: &Type, values: &mut Cursor<'_>, out: &mut Vec<u8>) {
    let mut count = || if let Type::Array(_, count) = stored { *count } else { values.word() };
    match (stored, original) {
        (Type::List(_) | Type::Array(..), Type::Blob) => {
            let count = count();
            out.put_word(count);
            out.extend((0..count).map(|_| values.word() as u8));
        }
        (
            Type::Array(element, _) | Type::List(element) | Type::Optional(element),
            Type::Array(wanted, _) | Type::List(wanted) | Type::Optional(wanted),
        ) => {
            let count = count();
            let kept = if let Type::Optional(_) = original { count.min(1) } else { count };
            if !matches!(original, Type::Array(..)) {
                out.put_word(kept);
            }
            (0..kept).for_each(|_| convert(element, wanted, values, out));
            (kept..count).for_each(|_| _ = values.skip(element));
        }
        (Type::Struct(members), Type::Struct(wanted)) => {
            members
                .iter()
                .zip(wanted)
                .for_each(|(member, wanted)| convert(&member.ty, &wanted.ty, values, out));
        }
        (Type::Variant(options), Type::Variant(wanted)) => {
            let chosen = values.word();
            out.put_word(chosen);
            convert(&options[chosen as usize].ty, &wanted[chosen as usize].ty, values, out);
        }
        _ => out.extend_from_slice(values.skip(stored)),
    }
}
