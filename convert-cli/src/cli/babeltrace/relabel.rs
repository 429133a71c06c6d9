//! Two stages that change only the schema: the offsets of clocks, and the names of traces.

use std::sync::Arc;

use tracebridge::{
    Batch, Effects, Flow, Reader, Result, Stage,
    model::{Clock, Schema, Trace},
};

/// Adds nanoseconds to every clock's offset.
///
/// Unlike `--shift`, it rounds only them down to whole cycles, as Babeltrace does.
pub struct MoveClocks(i128);

impl MoveClocks {
    pub fn apply(reader: Reader, nanos: i128) -> Result<Reader> {
        if nanos == 0 { Ok(reader) } else { reader.then(Self(nanos)) }
    }

    fn moved(&self, before: &Clock) -> Clock {
        let mut clock = before.clone();
        clock.set_offset(self.0);
        let frequency = u128::from(clock.frequency.filter(|&hertz| hertz > 0).unwrap_or(1_000_000_000));
        let cycles = u128::from(clock.offset_cycles) + u128::from(before.offset_cycles);
        let seconds = clock.offset_seconds.saturating_add(before.offset_seconds);
        clock.offset_seconds = seconds.saturating_add((cycles / frequency).try_into().unwrap_or(i64::MAX));
        clock.offset_cycles = (cycles % frequency) as u64;
        clock
    }
}

impl Stage for MoveClocks {
    fn describe(&self) -> String {
        format!("add {} ns to the offsets of the clocks", self.0)
    }

    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        let clocks = before.clocks().iter().map(|clock| Arc::new(self.moved(clock)));
        Ok(rebuilt(before, before.traces().iter().cloned(), clocks))
    }

    fn process(&mut self, _batch: &mut Batch) -> Result<Flow> {
        Ok(Flow::Continue)
    }
}

/// Gives each trace the path that Babeltrace names it by: its folder below its own input, or else `trace-name`.
///
/// A merge has put the name of that input before it.
#[derive(Default)]
pub struct NameTraces {
    /// The traces before the merge, each with its path to be.
    expected: Vec<(Arc<Trace>, String)>,
    named: Vec<Arc<Trace>>,
}

impl NameTraces {
    /// Takes note of the traces of one input.
    pub fn expect(&mut self, schema: &Schema, trace_name: Option<&str>) {
        for trace in schema.traces() {
            let path = trace_name.filter(|_| trace.path.is_empty()).unwrap_or(&trace.path);
            self.expected.push((Arc::clone(trace), path.to_owned()));
        }
    }

    fn name(&mut self, merged: &Trace) -> Trace {
        let is_same = |own: &Trace| own.uid == merged.uid && own.hints == merged.hints;
        let mut trace = merged.clone();
        if let Some(index) = self.expected.iter().position(|(own, _)| is_same(own)) {
            trace.path = self.expected.remove(index).1;
        } else if let Some((own, path)) =
            self.expected.iter().find(|(own, _)| own.uid.is_some() && own.uid == merged.uid)
        {
            // It was joined of several inputs, and has no one folder.
            trace.path = if *path == own.path { String::new() } else { path.clone() };
        }
        trace
    }

    /// The traces of `merged` so far, with their new paths.
    pub fn traces(&mut self, merged: &Schema) -> &[Arc<Trace>] {
        for trace in &merged.traces()[self.named.len()..] {
            let named = self.name(trace);
            self.named.push(Arc::new(named));
        }
        &self.named
    }
}

impl Stage for NameTraces {
    fn describe(&self) -> String {
        "name the traces as Babeltrace does".to_owned()
    }

    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        Ok(rebuilt(before, self.traces(before).iter().cloned(), before.clocks().iter().cloned()))
    }

    fn process(&mut self, _batch: &mut Batch) -> Result<Flow> {
        Ok(Flow::Continue)
    }
}

fn rebuilt(
    before: &Schema,
    traces: impl Iterator<Item = Arc<Trace>>,
    clocks: impl Iterator<Item = Arc<Clock>>,
) -> Arc<Schema> {
    let mut after = Schema::default();
    traces.for_each(|trace| _ = after.add_trace(trace));
    clocks.for_each(|clock| _ = after.add_clock(clock));
    before.streams().iter().for_each(|stream| _ = after.add_stream(Arc::clone(stream)));
    before.classes().iter().for_each(|class| _ = after.add_class(Arc::clone(class)));
    Arc::new(after)
}
