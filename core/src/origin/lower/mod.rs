//! Turns any trace into the events that a sink's [`Capacity`] allows, and records how.
//!
//! The trace is cut into *pieces* of one full batch each, by its entries alone, so that the bytes
//! depend neither on threads nor on where the source ended its batches. Workers lower the pieces
//! ([`piece`]), and [`commit`] passes the results on in order.

mod classes;
mod commit;
mod dropped;
mod piece;
mod values;

use std::{fs, path::PathBuf, sync::Arc};

use self::commit::Committer;
use super::{Adapter, Stored, time::StoredTimes};
use crate::{
    data::{Batch, Entry, Progress},
    diagnostics::Result,
    exec::{Key, Sorter},
    format::{Capacity, Format, Limits, Output, ReadContext, WriteContext},
    io::Input,
    model::Schema,
};

pub(super) fn describe(capacity: &Capacity) -> Vec<String> {
    let steps = [
        (capacity.nanoseconds, "map the clocks to nanoseconds"),
        (capacity.sorted, "sort by time into one stream"),
        (capacity.nested, "give lists a length field and variants a tag"),
        (!capacity.nested, "flatten nested fields, and split large events"),
    ];
    steps.into_iter().filter(|(needed, _)| *needed).map(|(_, step)| step.to_owned()).collect()
}

pub(super) struct Lowering {
    /// None only while the output is started again.
    committer: Option<Committer>,
    /// The piece that is being filled.
    piece: Batch,
    /// Present if the sink needs its events in time order.
    ordering: Option<Ordering>,
}

/// Brings a trace into time order.
///
/// One that is in order already goes straight through, for as long as that lasts. If time falls after
/// all, what was written is read back into the sort, and the output starts again.
struct Ordering {
    keys: Keys,
    /// Present once the trace is known to need it, or from the start if there is no way back.
    sorter: Option<Sorter>,
    restart: Option<Restart>,
}

/// Gives each entry the key that it is sorted by: its stored time, and its position.
struct Keys {
    times: StoredTimes,
    position: u64,
    latest: Vec<Key>,
}

/// What it takes to read an output back and to start it again.
struct Restart {
    format: Arc<dyn Format>,
    folder: PathBuf,
    first_schema: Arc<Schema>,
    capacity: Capacity,
    context: WriteContext,
}

impl Lowering {
    pub(super) fn new(
        format: &Arc<dyn Format>,
        output: Output,
        schema: &Arc<Schema>,
        capacity: &Capacity,
        context: &WriteContext,
    ) -> Result<Self> {
        let restart = match &output {
            Output::Folder(folder) if capacity.sorted && context.has_origin && format.info().reads => {
                Some(Restart {
                    format: Arc::clone(format),
                    folder: folder.clone(),
                    first_schema: Arc::clone(schema),
                    capacity: capacity.clone(),
                    context: context.clone(),
                })
            }
            _ => None,
        };
        let committer = Committer::new(format, output, schema, capacity, context)?;
        let ordering = capacity.sorted.then(|| Ordering {
            keys: Keys::new(&committer),
            sorter: restart.is_none().then(|| Sorter::new(&context.temp_dir, context.threads)),
            restart,
        });
        Ok(Self { committer: Some(committer), piece: Batch::default(), ordering })
    }

    fn committer(&mut self) -> &mut Committer {
        self.committer.as_mut().expect("a failed output is not written to again")
    }

    fn end_piece(&mut self) -> Result<()> {
        if let Some(ordering) = &mut self.ordering {
            let time_before = ordering.keys.times.previous;
            ordering.keys.find(&self.piece, self.piece.schema());
            let times = ordering.keys.latest.iter().map(|&(time, _)| time);
            if let Some(restart) =
                ordering.restart.take_if(|_| ![time_before].into_iter().chain(times).is_sorted())
            {
                ordering.sorter = Some(restart.sort_again(&mut self.committer, self.piece.schema())?);
            }
            if let Some(sorter) = &mut ordering.sorter {
                return sorter.push(&mut self.piece, ordering.keys.latest.iter().copied());
            }
        }
        let mut piece = std::mem::take(&mut self.piece);
        self.committer().submit(&mut piece, &mut Vec::new())?;
        self.piece = piece;
        Ok(())
    }
}

impl Keys {
    fn new(committer: &Committer) -> Self {
        Self { times: committer.stored_times(), position: 0, latest: Vec::new() }
    }

    /// Sets `latest` to the keys of the next entries.
    fn find(&mut self, batch: &Batch, schema: &Schema) {
        self.times.follow(schema);
        self.latest.clear();
        for entry in batch.entries() {
            if let Entry::Event(event) = entry {
                self.times.time_of(event.head);
            }
            self.latest.push((self.times.previous, self.position));
            self.position += 1;
        }
    }
}

impl Restart {
    /// A sorter with all that `committer` was given, which is then as new.
    fn sort_again(self, committer: &mut Option<Committer>, schema: &Arc<Schema>) -> Result<Sorter> {
        let mut sorter = Sorter::new(&self.context.temp_dir, self.context.threads);
        let Some(used) = committer.take_if(|committer| committer.has_entries()) else { return Ok(sorter) };
        let mut keys = Keys::new(&used);
        used.finish(schema)?;

        let mut context = ReadContext::default();
        context.limits = Limits::none();
        context.threads = self.context.threads;
        let stored = self.format.open(&Input::new(&self.folder), &context)?;
        let mut written = super::raise(stored, &self.folder, &context)?;
        let mut batch = Batch::default();
        while written.read(&mut batch)? {
            keys.find(&batch, schema);
            sorter.push(&mut batch, keys.latest.iter().copied())?;
        }
        drop(written);

        fs::remove_dir_all(&self.folder)?;
        fs::create_dir(&self.folder)?;
        let output = Output::Folder(self.folder);
        *committer =
            Some(Committer::new(&self.format, output, &self.first_schema, &self.capacity, &self.context)?);
        Ok(sorter)
    }
}

impl Adapter for Lowering {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if self.piece.is_empty() && batch.is_just_full() {
            std::mem::swap(&mut self.piece, batch);
            return self.end_piece();
        }
        let mut progress = Progress::default();
        loop {
            self.piece.fill_from(batch, &mut progress);
            self.piece.set_schema(batch.schema());
            if !self.piece.is_full() {
                return Ok(());
            }
            self.end_piece()?;
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.end_piece()?;
        self.committer().flush()
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<Stored> {
        self.piece.set_schema(schema);
        self.end_piece()?;
        let mut committer = self.committer.take().expect("a failed output is not finished");
        if let Some(sorter) = self.ordering.and_then(|ordering| ordering.sorter) {
            let mut sorted = sorter.finish()?;
            let mut keys = Vec::new();
            loop {
                sorted.fill(&mut self.piece, |key| keys.push(key))?;
                if keys.is_empty() {
                    break;
                }
                self.piece.set_schema(schema);
                committer.submit(&mut self.piece, &mut keys)?;
            }
        }
        committer.finish(schema)
    }
}
