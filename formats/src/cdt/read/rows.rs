//! The source of a file's own rows: one event each, and a boundary mark for each chunk.

use std::{ops::Range, sync::Arc};

use tracebridge_core::{
    Batch, Error, Head, Result, Source, Window, codes,
    model::{Bytes, Hints, Mark, MarkKind, Schema, StreamId},
};

use super::{
    Opened,
    classes::Classes,
    walk::{Block, Content, Step, Walk},
};
use crate::cdt::{
    NAME,
    block::{self, BlockHint, Tally},
    footer::{self, EndHint, Footer},
    msgpack::Fault,
};

const STREAM: StreamId = StreamId(0);

/// Where the rows of a block lie, and their ticks.
#[derive(Default)]
struct Rows {
    frame: Vec<u8>,
    places: Vec<(Range<usize>, i32)>,
}

impl Content for Rows {
    fn parse(&mut self, payload: &[u8], depth: u32) -> Result<Tally, Fault> {
        let mut tally = Tally::default();
        self.places.clear();
        self.frame = block::split(payload, depth, |reader| {
            let start = payload.len() - reader.rest().len();
            let row = reader.value(depth)?;
            let tick = block::tick_of(row, depth)?;
            tally.add_row(tick);
            self.places.push((start..start + row.len(), tick));
            Ok(())
        })?;
        Ok(tally)
    }
}

pub struct RowSource {
    walk: Walk<Rows>,
    classes: Classes,
    /// The block in hand, and how many of its rows have been yielded.
    current: Option<(Block<Rows>, usize)>,
    previous_tick: i32,
    has_warned_of_order: bool,
}

impl RowSource {
    pub fn new(opened: Opened) -> Self {
        let limits = opened.file.context().limits;
        let mut walk = Walk::new(opened);
        let clock = walk.read_footer().and_then(|payload| footer::clock_in(&payload));
        let classes = Classes::new(walk.meta.schema(clock), limits);
        Self { walk, classes, current: None, previous_tick: 0, has_warned_of_order: false }
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while !batch.is_full() {
            if let Some((block, done)) = self.current.take() {
                self.yield_rows(block, done, batch)?;
                continue;
            }
            match self.walk.next()? {
                Step::Block(block) if block.tally.rows == 0 => self.walk.recycle(block),
                Step::Block(block) => {
                    batch.push_mark(boundary(&block));
                    self.classes.start_chunk();
                    self.current = Some((block, 0));
                }
                Step::Gap(bytes) => batch.push_mark(Mark::gap(Some(STREAM), bytes)),
                Step::Footer(footer, payload) => {
                    let note = self.end_note(footer, &footer::with_clock(&payload, None));
                    note.into_iter().for_each(|note| batch.push_mark(note));
                }
                Step::End => break,
            }
        }
        Ok(())
    }

    fn yield_rows(&mut self, block: Block<Rows>, mut done: usize, batch: &mut Batch) -> Result<()> {
        let (payload, offset) = (&block.chunk.payload, block.chunk.offset);
        while let [(place, tick), later @ ..] = &block.content.places[done..] {
            if batch.is_full() {
                self.current = Some((block, done));
                return Ok(());
            }
            self.check_order(*tick, offset);
            let later = later.iter().map(|(place, _)| &payload[place.clone()]);
            let class = self.classes.decode(&payload[place.clone()], later, batch.values_mut());
            let class = class.map_err(|error| self.walk.file.locate(offset, error))?;
            batch.commit(Head::new(class, STREAM, block::time_of(*tick)));
            done += 1;
        }
        self.walk.recycle(block);
        Ok(())
    }

    fn check_order(&mut self, tick: i32, offset: u64) {
        let previous = std::mem::replace(&mut self.previous_tick, tick);
        if tick < previous && !std::mem::replace(&mut self.has_warned_of_order, true) {
            let cause = match tick {
                ..0 => format!("tick {tick} is negative, so its row has no time"),
                _ => format!("time falls from tick {previous} to tick {tick}; the rows keep their order"),
            };
            self.walk.file.warn(offset, Error::invalid(codes::TIME_FALLS, cause));
        }
    }

    /// What a sink needs to write META and the footer back, unless they follow from the rows.
    fn end_note(&self, footer: Footer, payload: &[u8]) -> Option<Mark> {
        let (meta, rows) = (&self.walk.meta, footer.tick_count);
        let ends = (footer.first_tick.unwrap_or(0), footer.last_tick.unwrap_or(0));
        let is_range_true = meta.payload_for(Tally { rows, ends, bounds: ends }) == meta.payload();
        let is_usual = footer.usual_payload(meta) == payload;
        let footer = if is_usual { None } else { footer.into_pattern(payload).map(Bytes) };
        (footer.is_some() || !is_range_true).then(|| {
            let mut note = Mark::new(MarkKind::Note, None);
            note.hints = Hints::of(NAME, &EndHint { rows, footer });
            note
        })
    }
}

fn boundary(Block { tally, content, .. }: &Block<Rows>) -> Mark {
    let mut mark = Mark::new(MarkKind::Boundary, Some(STREAM));
    (mark.time, mark.end) = block::time_of(tally.bounds.0).zip(block::time_of(tally.bounds.1)).unzip();
    if content.frame != block::usual_frame(tally.ends, None) {
        mark.hints = Hints::of(NAME, &BlockHint { frame: content.frame[..].into() });
    }
    mark
}

impl Source for RowSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.classes.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let filled = self.fill(batch);
        batch.rollback();
        batch.set_schema(&self.classes.schema);
        filled.map(|()| !batch.is_empty())
    }

    fn narrow(&mut self, window: &Window) {
        self.walk.narrow(window);
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.walk.facts()
    }
}
