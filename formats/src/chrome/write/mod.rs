//! The sink for a trace that was read from this format: it gives the same JSON values back.

mod entry;
mod values;

use std::{
    io::{self, Seek, Write},
    sync::Arc,
};

use tracebridge_core::{
    Batch, ByClass, Entry, LateTempFile, Result, Sink, WriteContext,
    model::{Schema, StreamId},
};

use self::{entry::EntryPlan, values::put_text};
use super::{
    NAME,
    hints::{EVENTS, Framing, Outside},
};

pub(super) struct Writer {
    output: Box<dyn Write + Send>,
    out: Vec<u8>,
    /// Its base is taken out once that is written.
    framing: Framing,
    /// If notes may have been moved, or gaps closed: the keys that have come since the array was opened. They wait
    /// for its end, since a reader would take only one of two arrays.
    waiting: Option<LateTempFile>,
    plans: ByClass<Result<EntryPlan>>,
    /// The nanoseconds that are written as 0.
    base: i128,
    has_member: bool,
    has_array: bool,
    /// While the array is open: whether it has an entry.
    has_entry: Option<bool>,
}

impl Writer {
    pub fn new(output: Box<dyn Write + Send>, schema: &Schema, context: &WriteContext) -> Result<Self> {
        let framing: Framing = schema.traces()[0].hints.get(NAME)?.unwrap_or_default();
        Ok(Self {
            output,
            out: if framing.is_object { b"{".to_vec() } else { Vec::new() },
            framing,
            waiting: context.thinned.then(|| LateTempFile::new(1 << 20, &context.temp_dir)),
            plans: ByClass::default(),
            base: schema.clocks().first().map_or(0, |clock| clock.timebase().nanos(0)),
            has_member: false,
            has_array: false,
            has_entry: None,
        })
    }

    fn put_key(&mut self, key: &[u8]) {
        if std::mem::replace(&mut self.has_member, true) {
            self.out.extend_from_slice(b",\n");
        }
        put_text(&mut self.out, key);
        self.out.push(b':');
    }

    fn open_array(&mut self) {
        if self.framing.is_object {
            self.put_key(EVENTS);
        }
        self.out.push(b'[');
        self.has_array = true;
        self.has_entry = Some(false);
    }

    fn close_array(&mut self) {
        if self.has_entry.take().is_some() {
            self.out.extend_from_slice(b"\n]");
        }
    }

    fn put_outside(&mut self, Outside { key, json, is_after, continues }: Outside) -> Result<()> {
        self.framing.base.take_if(|(own, _)| *own.as_bytes() == *key);
        if let Some(waiting) = self.waiting.as_mut().filter(|_| self.has_array) {
            let mut head = Vec::new();
            if !continues {
                head.extend_from_slice(b",\n");
                put_text(&mut head, &key);
                head.push(b':');
            }
            return Ok(waiting.write_all(&[head, json.0].concat())?);
        }
        if !continues {
            if is_after && !self.has_array && self.waiting.is_none() {
                self.open_array();
            }
            self.close_array();
            self.put_key(&key);
        }
        self.out.extend_from_slice(&json);
        Ok(())
    }

    fn write_out(&mut self) -> Result<()> {
        self.output.write_all(&self.out)?;
        self.out.clear();
        Ok(())
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = batch.schema();
        let timebases: Vec<_> =
            (0..schema.streams().len()).map(|it| schema.timebase(StreamId(it as u32))).collect();
        for entry in batch.entries() {
            let event = match entry {
                Entry::Event(event) => event,
                Entry::Mark(mark) => {
                    let outside = mark.hints.get(NAME)?.filter(|_| self.framing.is_object);
                    outside.into_iter().try_for_each(|outside| self.put_outside(outside))?;
                    continue;
                }
            };
            if self.has_entry.is_none() {
                self.open_array();
            }
            self.out.extend_from_slice(if self.has_entry.replace(true) == Some(true) {
                b",\n"
            } else {
                b"\n"
            });
            let head = event.head;
            let nanos =
                |raw: Option<u64>| raw.map(|raw| timebases[head.stream.index()].nanos(raw) - self.base);
            let plan = self.plans.get(head.class.index(), || EntryPlan::new(&schema[head.class]));
            plan.as_mut().map_err(|error| error.clone())?.put(
                &mut self.out,
                event.values,
                nanos(head.time),
                nanos(head.end),
            );
        }
        self.write_out()
    }

    fn flush(&mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }

    fn finish(mut self: Box<Self>, _: &Arc<Schema>) -> Result<()> {
        if !self.has_array {
            self.open_array();
        }
        self.close_array();
        if let Some(mut waiting) = self.waiting.take() {
            self.write_out()?;
            waiting.rewind()?;
            io::copy(&mut waiting, &mut self.output)?;
        }
        // A cut or an edit may have taken its note away.
        if let Some((key, json)) = self.framing.base.take() {
            self.put_key(key.as_bytes());
            self.out.extend_from_slice(json.as_bytes());
        }
        self.out.extend_from_slice(if self.framing.is_object { b"}\n" } else { b"\n" });
        self.write_out()?;
        self.flush()
    }
}
