//! Turns the whole text of an event into one event, or into two for a leaf of a graph.

use rustc_hash::FxHashMap;
use tracebridge_core::{Batch, Result};

use super::{
    body::{self, Reading},
    catalog::Catalog,
    fields::Fields,
    graph::{self, Call, Stacks, Step},
    line::{Columns, Line, Task, Time},
    pairs::Pairs,
};
use crate::shared::tracepoints::marker::Marker;

/// CPUs whose task is followed in a graph.
const MOST_CPUS: usize = 1 << 16;

pub struct Events {
    pub catalog: Catalog,
    fields: Fields,
    pairs: Pairs,
    stacks: Stacks,
    /// By CPU: the name and the id of its task, for a graph without that column.
    running: FxHashMap<i32, (Vec<u8>, i32)>,
}

impl Events {
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            fields: Fields::default(),
            pairs: Pairs::default(),
            stacks: Stacks::default(),
            running: FxHashMap::default(),
        }
    }

    pub fn switch_to(&mut self, cpu: i32, task: Task<'_>) {
        if self.running.len() < MOST_CPUS {
            self.running.insert(cpu, (task.comm.to_vec(), task.tid));
        }
    }

    /// Learns who runs at the start of a graph from the first switch of each CPU in `text`.
    pub fn look_ahead(&mut self, text: &[u8]) {
        for line in text.rsplit(|&byte| byte == b'\n').skip(1) {
            if let Line::Switch { cpu, from, .. } = Line::parse(line) {
                self.switch_to(cpu, from);
            }
        }
    }

    /// Returns false if the text can be read in two ways.
    pub fn put(&mut self, columns: &Columns<'_>, text: &[u8], batch: &mut Batch) -> Result<bool> {
        if let Some((b"funcgraph_entry" | b"funcgraph_exit", rest)) = body::split_name(text)
            && let Some(call) = Call::parse(rest)
        {
            return self.put_call(columns, &call, batch).map(|()| true);
        }
        let reading = body::read(text, &mut self.pairs, &mut self.fields);
        self.commit(columns, columns.time.map_or(0, Time::raw), reading, batch)
    }

    /// The same for a line of a graph.
    pub fn put_graph(&mut self, columns: &Columns<'_>, text: &[u8], batch: &mut Batch) -> Result<bool> {
        let running = self.running.get(&columns.cpu).filter(|_| columns.tid < 0).cloned();
        let columns =
            &running.as_ref().map_or(*columns, |(comm, tid)| Columns { comm, tid: *tid, ..*columns });
        let comment = graph::comment(text);
        if let Some(call) = Call::parse(text).filter(|_| comment.is_none()) {
            return self.put_call(columns, &call, batch).map(|()| true);
        }
        let reading = match comment {
            Some(text)
                if body::split_name(text).is_none()
                    && !text.starts_with(b"sys_")
                    && !body::is_stack(text) =>
            {
                body::marker(b"", text, &mut self.fields)
            }
            Some(text) => body::read(text, &mut self.pairs, &mut self.fields),
            None => self.keep_whole(text),
        };
        let time = self.stacks.time(graph::owner(columns.tid, columns.cpu), columns.time.map(Time::raw));
        self.commit(columns, time, reading, batch)
    }

    /// Appends a line that goes on from an event that has been passed on, as an event of its own.
    pub fn put_stray(&mut self, columns: &Columns<'_>, text: &[u8], batch: &mut Batch) -> Result<bool> {
        let reading = self.keep_whole(text);
        self.commit(columns, columns.time.map_or(0, Time::raw), reading, batch)
    }

    fn keep_whole(&mut self, text: &[u8]) -> Reading<'static> {
        self.fields.start(&[b"text"]);
        self.fields.text("message", text);
        Reading::Ambiguous
    }

    fn commit(
        &mut self,
        columns: &Columns<'_>,
        time: u64,
        reading: Reading<'_>,
        batch: &mut Batch,
    ) -> Result<bool> {
        let marker = if let Reading::Marker(text) = reading { Marker::parse(text) } else { None };
        self.catalog.put((columns, time), &self.fields, marker, batch)?;
        Ok(reading != Reading::Ambiguous)
    }

    fn put_call(&mut self, columns: &Columns<'_>, call: &Call<'_>, batch: &mut Batch) -> Result<()> {
        let owner = graph::owner(columns.tid, columns.cpu);
        let printed = columns.time.map(Time::raw);
        if call.step != Step::Exit {
            let time = self.stacks.enter(owner, call, printed);
            self.fields.start(&[b"funcgraph_entry"]);
            self.fields.text("func_symbol", call.name);
            self.fields.signed("depth", call.depth);
            self.fields.message(if call.step == Step::Entry { call.note } else { &[] });
            self.catalog.put((columns, time), &self.fields, None, batch)?;
        }
        if call.step != Step::Entry {
            let (time, entered) = self.stacks.exit(owner, call, printed.filter(|_| call.step == Step::Exit));
            self.fields.start(&[b"funcgraph_exit"]);
            self.fields.text("func_symbol", if call.name.is_empty() { &entered } else { call.name });
            self.fields.signed("depth", call.depth);
            if let Some(duration) = call.duration {
                self.fields.signed("duration", duration as i64);
            }
            self.fields.message(call.note);
            self.catalog.put((columns, time), &self.fields, None, batch)?;
        }
        Ok(())
    }
}
