//! Puts a tree together from the classes that a front end finds.
//!
//! Each class is validated as it is added, so that an error points at its declaration.

use rustc_hash::FxHashMap;
use tracebridge_core::{Error, Limit, Result};

use super::{
    document::{Document, bad_metadata},
    tree::{ClockClass, EventClass, StreamClass, TraceClass},
    validate,
};

/// A tree under construction.
pub(crate) struct Assembly<'a> {
    document: &'a Document<'a>,
    pub(crate) trace: TraceClass,
    clocks: FxHashMap<String, Declared>,
    streams: FxHashMap<u64, Declared>,
    /// By the stream class's index and the event class's id.
    events: FxHashMap<(usize, u64), Declared>,
}

/// Where a class is in the tree and in the text.
#[derive(Clone, Copy)]
struct Declared {
    index: usize,
    at: usize,
}

impl<'a> Assembly<'a> {
    pub(crate) fn new(document: &'a Document<'a>, trace: TraceClass) -> Self {
        let (clocks, streams, events) = Default::default();
        Self { document, trace, clocks, streams, events }
    }

    /// Validates the packet header, which is declared at `at`.
    pub(crate) fn check_header(&self, at: usize) -> Result<()> {
        validate::header(&self.trace, self.document.limits).map_err(|error| self.document.place(at, error))
    }

    /// The index of the clock called `id`.
    pub(crate) fn clock(&self, id: &str) -> Option<usize> {
        self.clocks.get(id).map(|clock| clock.index)
    }

    /// The index of the stream class with `id`.
    pub(crate) fn stream(&self, id: u64) -> Option<usize> {
        self.streams.get(&id).map(|stream| stream.index)
    }

    /// Adds a clock that is declared at `at`, and returns its index.
    pub(crate) fn add_clock(&mut self, at: usize, clock: ClockClass) -> Result<usize> {
        let index = self.trace.clocks.len();
        if let Some(earlier) = self.clocks.insert(clock.id.clone(), Declared { index, at }) {
            return Err(self.repeated(at, &format!("clock `{}`", clock.id), earlier));
        }
        validate::clock(&clock).map_err(|error| self.document.place(at, error))?;
        self.trace.clocks.push(clock);
        Ok(index)
    }

    /// Adds a stream class that is declared at `at`, and returns its index.
    pub(crate) fn add_stream(&mut self, at: usize, stream: StreamClass) -> Result<usize> {
        let (index, limits) = (self.trace.streams.len(), self.document.limits);
        if let Some(earlier) = self.streams.insert(stream.id, Declared { index, at }) {
            return Err(self.repeated(at, &format!("stream class {}", stream.id), earlier));
        }
        limits
            .check(Limit::Streams, index as u64 + 1, "the number of stream classes")
            .and_then(|()| validate::stream(&self.trace, &stream, limits))
            .map_err(|error| self.document.place(at, error))?;
        self.trace.streams.push(stream);
        Ok(index)
    }

    /// Adds an event class that is declared at `at` to the stream class with index `stream`.
    pub(crate) fn add_event(&mut self, at: usize, stream: usize, event: EventClass) -> Result<()> {
        let (owner, limits) = (&self.trace.streams[stream], self.document.limits);
        let declared = Declared { index: owner.events.len(), at };
        if let Some(earlier) = self.events.insert((stream, event.id), declared) {
            let named = |event: &EventClass, at| {
                format!("{} on line {}", validate::event_title(event), self.document.position(at).0)
            };
            let (first, second) = (named(&owner.events[earlier.index], earlier.at), named(&event, at));
            let cause =
                format!("{first} and {second} both have id {} in stream class {}", event.id, owner.id);
            return Err(self.document.place(at, bad_metadata(cause).remedy("give each its own id")));
        }
        limits
            .check(Limit::Classes, self.events.len() as u64, "the number of event classes")
            .and_then(|()| validate::event(&self.trace, owner, &event, limits))
            .map_err(|error| self.document.place(at, error))?;
        self.trace.streams[stream].events.push(event);
        Ok(())
    }

    fn repeated(&self, at: usize, what: &str, earlier: Declared) -> Error {
        let line = self.document.position(earlier.at).0;
        self.document.place(at, bad_metadata(format!("{what} is declared already, on line {line}")))
    }
}
