//! Hands pieces to the workers, and gives the sink what they made, in order.
//!
//! All that depends on earlier pieces is done here: numbering the stored classes, recording what the
//! schema has gained, and the index.

use std::sync::Arc;

use super::{
    classes::Classes,
    dropped,
    piece::{Piece, PieceLowerer, Place},
};
use crate::{
    data::{Batch, Head},
    diagnostics::Result,
    exec::{Key, Workers},
    format::{Capacity, Fit, Format, Output, Sink, WriteContext},
    model::Schema,
    origin::{
        Stored,
        index::Indexer,
        record::{Lowered, Mode, Recorder},
        shape::Shapes,
        time::{self, StoredTimes},
    },
};

pub(super) struct Committer {
    sink: Box<dyn Sink>,
    recorder: Option<Recorder>,
    indexer: Indexer,
    classes: Classes,
    shapes: Shapes,
    workers: Workers<Piece, (Piece, Result<()>)>,
    /// For what a worker left undone, or did on a wrong guess.
    own_lowerer: PieceLowerer,
    spare: Vec<Piece>,
    times: StoredTimes,
    /// Where the next piece starts.
    next: Place,
    is_nested: bool,
    stored: Stored,
}

impl Committer {
    pub(super) fn new(
        format: &Arc<dyn Format>,
        output: Output,
        schema: &Arc<Schema>,
        capacity: &Capacity,
        context: &WriteContext,
    ) -> Result<Self> {
        let clock = time::stored_clock(schema, capacity);
        let times = StoredTimes::new(&clock, capacity);
        let classes = Classes::new(schema, time::shown_clock(clock.clone(), capacity), capacity);
        let mut sink = format.create(output, classes.schema(), &Fit::Lowered(capacity.clone()), context)?;
        let Capacity { nested, variants, ends, .. } = *capacity;
        let own_context = capacity.own_context.iter().map(|&name| name.to_owned()).collect();
        let mode = Mode::Lowered(Lowered { nested, variants, ends, clock, own_context });
        let open = || Recorder::open(&mut *sink, mode, schema, context.thinned);
        let recorder = context.has_origin.then(open).transpose()?;

        let shapes = Shapes::new(nested, variants);
        let new_lowerer = {
            let (shapes, times) = (shapes.clone(), times.clone());
            let (format, capacity) = (Arc::clone(format), capacity.clone());
            let has_origin = context.has_origin;
            move || PieceLowerer::new(shapes.clone(), times.clone(), &format, &capacity, has_origin)
        };
        let own_lowerer = new_lowerer();
        let workers = Workers::new(context.threads, move || {
            let mut lowerer = new_lowerer();
            move |mut piece: Piece| {
                let outcome = lowerer.lower(&mut piece);
                (piece, outcome)
            }
        });
        Ok(Self {
            sink,
            recorder,
            indexer: Indexer::new(),
            classes,
            shapes,
            workers,
            own_lowerer,
            spare: Vec::new(),
            times,
            next: Place::default(),
            is_nested: nested,
            stored: Stored::default(),
        })
    }

    /// How times are stored, from the start of the trace on.
    pub(super) fn stored_times(&self) -> StoredTimes {
        let mut times = self.times.clone();
        times.previous = 0;
        times
    }

    pub(super) fn has_entries(&self) -> bool {
        self.next.position > 0
    }

    /// Takes the next piece, and leaves `entries` and `keys` empty. With no `keys`, it is in its original order.
    pub(super) fn submit(&mut self, entries: &mut Batch, keys: &mut Vec<Key>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        if self.workers.is_busy() {
            self.commit_oldest()?;
        }
        let mut piece = self.spare.pop().unwrap_or_default();
        std::mem::swap(&mut piece.entries, entries);
        std::mem::swap(&mut piece.keys, keys);
        entries.clear();
        keys.clear();
        piece.start = self.next;
        piece.is_crowded = self.classes.is_crowded();
        self.pass_over(&piece);
        self.workers.submit(piece);
        Ok(())
    }

    /// Moves on to the place after `piece`, so that the next one need not wait for it.
    fn pass_over(&mut self, Piece { entries, keys, .. }: &Piece) {
        if let Some(&(_, position)) = keys.last() {
            self.indexer.in_order = false;
            return self.next.position = position + 1;
        }
        self.next.position += entries.entry_count() as u64;
        self.times.follow(entries.schema());
        if let Some(head) = entries.heads().rfind(|head| head.time.is_some()) {
            self.next.time = self.times.time_of(head);
        }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        while self.commit_oldest()? {}
        self.sink.flush()
    }

    pub(super) fn finish(mut self, schema: &Arc<Schema>) -> Result<Stored> {
        while self.commit_oldest()? {}
        self.classes.follow(schema);
        let stored_schema = self.classes.schema();
        match self.recorder {
            Some(recorder) => {
                recorder.close(
                    &mut *self.sink,
                    schema,
                    stored_schema,
                    self.stored.events,
                    Some(self.indexer),
                )?;
            }
            None => dropped::schema(schema, self.is_nested, &mut self.stored),
        }
        self.sink.finish(stored_schema)?;
        self.stored.schema = Some(Arc::clone(stored_schema));
        Ok(self.stored)
    }

    /// Waits for the oldest piece and commits it, if there is one.
    fn commit_oldest(&mut self) -> Result<bool> {
        let Some((mut piece, outcome)) = self.workers.next_result() else { return Ok(false) };
        outcome?;
        let mut is_lowered = piece.is_crowded == self.classes.is_crowded();
        while piece.start.entry < piece.entries.entry_count() {
            if !is_lowered {
                piece.is_crowded = self.classes.is_crowded();
                self.own_lowerer.lower(&mut piece)?;
            }
            self.commit(&mut piece)?;
            piece.start = piece.lowered.end;
            is_lowered = false;
        }
        self.spare.push(piece);
        Ok(true)
    }

    fn commit(&mut self, Piece { entries, lowered, .. }: &mut Piece) -> Result<()> {
        let schema = entries.schema();
        self.classes.follow(schema);
        let class_of = |layout: &Vec<u32>| self.classes.get(layout, schema, &mut self.shapes);
        let classes: Vec<_> = lowered.layouts.iter().map(class_of).collect();
        let stored_events = lowered.runs.iter().map(|(events, _)| events.len() as u64).sum();
        self.stored.events += stored_events;
        self.stored.add_dropped(&lowered.stored);
        if let Some(recorder) = &mut self.recorder {
            if self.indexer.is_section_full() {
                self.sink.bookmark()?;
                self.indexer.start_section(recorder.size());
            }
            self.indexer.add_piece(&lowered.extent, stored_events, schema);
            recorder.catch_up(&mut *self.sink, schema, lowered.streams, lowered.classes)?;
        }
        for (events, segment) in &mut lowered.runs {
            if let Some(recorder) = &mut self.recorder {
                recorder.write_segment(&mut *self.sink, segment)?;
            }
            if !events.is_empty() {
                events.map_heads(|head| Head { class: classes[head.class.index()], ..head });
                events.set_schema(self.classes.schema());
                self.sink.write(events)?;
            }
        }
        Ok(())
    }
}
