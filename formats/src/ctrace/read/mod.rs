//! The source: hands blocks to workers, and passes their events and findings on in file order.

mod blocks;
mod catalog;
mod decode;
mod events;
mod file;

use std::{ops::Range, path::PathBuf, sync::Arc};

use tracebridge_core::{
    Batch, Error, Input, ReadContext, Result, Seal, Section, Source, Window, Workers, codes,
    model::{Mark, Schema},
};

use self::{
    blocks::Blocks,
    catalog::Catalog,
    decode::{Decoder, Found, Job, Settings},
    events::Framing,
    file::Sections,
};
use super::{
    layout::{COMPRESSED, VERSION_1_0},
    mapping::{self, TraceHint},
};

/// The plain bytes that make a job worth handing over.
const JOB_WEIGHT: u64 = 120 << 10;
/// What any block counts for, so that a job of tiny or skipped ones ends too.
const LEAST_WEIGHT: u64 = 256;
/// With this many plain bytes under way, no further job starts. Only huge blocks come near it.
const MOST_WEIGHT: u64 = 8 << 20;
/// The digits of the origin record that are read at a time.
const ORIGIN_STEP: u64 = 512 << 10;

pub struct Reader {
    name: PathBuf,
    context: ReadContext,
    catalog: Catalog,
    blocks: Blocks,
    workers: Workers<Job, Job>,
    weight_under_way: u64,
    spare: Option<Job>,
    /// How much of the file was counted as done.
    done: u64,
    ending: Option<Error>,
    facts: Vec<(&'static str, String)>,
    has_origin: bool,
    /// Present when the origin record is wanted.
    origin: Option<Origin>,
}

struct Origin {
    /// What came with the events so far.
    tails: Vec<u8>,
    /// The unread part of the category's description, which follows all tails.
    digits: Range<u64>,
    has_tails: bool,
    seal: Seal,
    tables_seal: Seal,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let storage = input.read_at()?;
        let sections = Sections::find(&storage, input, context)?;
        let facts = facts_of(&sections);
        let Sections { header, tables, origin, blocks, index, ending } = sections;
        let (has_origin, has_tails) = (origin.is_some(), header.version != VERSION_1_0);
        let origin = origin.filter(|_| !context.as_stored);
        let origin = origin.map(|digits| {
            let seal = tables.seal();
            Origin { tails: Vec::new(), digits, has_tails, seal, tables_seal: seal }
        });
        let mut hint = TraceHint::default();
        hint.created = index.as_ref().map_or(0, |index| index.created);
        (hint.no_schema, hint.no_index) = (!header.has_schema(), !header.has_index());
        let catalog = Catalog::new(mapping::trace(&tables, hint), tables, context.limits)?;
        let settings = Settings {
            lookup: Arc::clone(&catalog.lookup),
            // No writer of version 1.0 is known, so it may or may not have padded as later ones do.
            framings: if has_tails { &[Framing::Sized] } else { &[Framing::ByTypes(1), Framing::ByTypes(8)] },
            limits: context.limits,
            is_salvaging: context.report.is_salvaging(),
        };
        let blocks = Blocks::new(storage, blocks, index, context.limits, Decoder::new(settings.clone()));
        let workers = Workers::new(context.threads, move || {
            let mut decoder = Decoder::new(settings.clone());
            move |job| decoder.run(job)
        });
        Ok(Self {
            name: input.name.clone(),
            context: context.clone(),
            catalog,
            blocks,
            workers,
            weight_under_way: 0,
            spare: None,
            done: 0,
            ending,
            facts,
            has_origin,
            origin,
        })
    }

    fn submit_jobs(&mut self) -> Result<()> {
        while !self.blocks.is_done() && !self.workers.is_busy() && self.weight_under_way < MOST_WEIGHT {
            let mut job = self.spare.take().unwrap_or_default();
            job.stored.clear();
            (job.weight, job.seal, job.events.is_unsettled) = (0, Seal::default(), false);
            if self.origin.is_some() {
                job.events.tails.get_or_insert_default();
            }
            while !self.blocks.is_done() && job.weight < JOB_WEIGHT {
                let block = self.blocks.next(&mut job.stored)?;
                let loaded =
                    if block.data.is_empty() { 0 } else { block.data.len().max(block.header.size as usize) };
                job.weight += LEAST_WEIGHT.max(loaded as u64);
                self.advance_to(block.place.end);
                job.blocks.push(block);
            }
            self.weight_under_way += job.weight;
            self.workers.submit(job);
        }
        Ok(())
    }

    fn advance_to(&mut self, offset: u64) {
        self.context.advance(offset.saturating_sub(self.done));
        self.done = self.done.max(offset);
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        self.submit_jobs()?;
        let Some(mut job) = self.workers.next_result() else {
            self.advance_to(self.blocks.storage.size());
            let Some(damage) = self.ending.take() else { return Ok(false) };
            self.context.report.damage(damage.in_file(&self.name))?;
            batch.push_mark(Mark::gap(None, 0));
            return Ok(true);
        };
        self.weight_under_way -= job.weight;
        std::mem::swap(batch, &mut job.events.batch);
        if job.events.is_unsettled {
            self.catalog.settle(batch)?;
        }
        if let (Some(origin), Some(tails)) = (&mut self.origin, &mut job.events.tails) {
            origin.tails.append(tails);
            origin.seal += job.seal;
        }
        for found in job.findings.drain(..) {
            match found {
                Found::Oddity(warning) => self.context.report.warn(warning.in_file(&self.name)),
                Found::Damage(damage) => {
                    // One cut is one finding.
                    let is_cut = |error: &Error| error.finding().code == codes::TRUNCATED;
                    self.ending.take_if(|ending| is_cut(ending) && is_cut(&damage));
                    self.context.report.damage(damage.in_file(&self.name))?;
                }
            }
        }
        self.spare = Some(job);
        Ok(true)
    }
}

fn facts_of(sections: &Sections) -> Vec<(&'static str, String)> {
    let (major, minor) = sections.header.version;
    let mut compression = String::from(if sections.header.flags & COMPRESSED != 0 { "zstd" } else { "none" });
    let mut blocks = "not indexed".to_owned();
    if let Some(index) = &sections.index {
        let stored: u64 = index.headers().map(|header| u64::from(header.stored_size)).sum();
        let plain: u64 = index.headers().map(|header| u64::from(header.size)).sum();
        if stored != plain {
            compression = format!("zstd, to {:.2}% of {plain} bytes", 100.0 * stored as f64 / plain as f64);
        }
        blocks = index.blocks.len().to_string();
    }
    vec![("version", format!("{major}.{minor}")), ("compression", compression), ("blocks", blocks)]
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.catalog.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let filled = self.fill(batch);
        batch.set_schema(&self.catalog.schema);
        filled.map_err(|error| error.in_file(&self.name))
    }

    fn narrow(&mut self, window: &Window) {
        // Any block may carry a piece of the origin record.
        self.blocks.window = self.origin.is_none().then(|| window.clone());
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.facts.clone()
    }

    fn has_origin(&self) -> bool {
        self.has_origin
    }

    fn read_origin(&mut self, record: &mut Vec<u8>) -> Result<()> {
        let Some(origin) = &mut self.origin else { return Ok(()) };
        record.append(&mut origin.tails);
        if origin.has_tails && !(self.blocks.is_done() && self.weight_under_way == 0) {
            return Ok(());
        }
        let (start, size) = (origin.digits.start, ORIGIN_STEP.min(origin.digits.end - origin.digits.start));
        origin.digits.start += size;
        match hex::decode(self.blocks.storage.load(start, size)?) {
            Ok(bytes) => record.extend(bytes),
            Err(cause) => {
                origin.digits.start = origin.digits.end;
                let cause =
                    format!("the origin record is not hexadecimal: {}", cause.to_string().to_lowercase());
                let error = Error::invalid(codes::BAD_METADATA, cause)
                    .remedy("pass --as-stored to ignore the record");
                self.context.report.damage(error.in_file(&self.name).at_byte(start))?;
            }
        }
        Ok(())
    }

    fn origin_end(&mut self, size: usize) -> Option<Vec<u8>> {
        let digits = &self.origin.as_ref()?.digits;
        let length = (digits.end - digits.start).min(2 * size as u64);
        hex::decode(self.blocks.storage.load(digits.end - length, length).ok()?).ok()
    }

    fn read_only(&mut self, sections: &[Section]) -> bool {
        let Some(origin) = self.origin.as_mut().filter(|origin| origin.has_tails) else { return false };
        if !self.blocks.read_only(sections.iter().map(|section| section.places.clone())) {
            return false;
        }
        while self.workers.next_result().is_some() {}
        self.weight_under_way = 0;
        origin.tails.clear();
        // The digits go on from the last event of all.
        if sections.last().is_none_or(|last| last.places.end != u64::MAX) {
            origin.digits.start = origin.digits.end;
        }
        true
    }

    fn metadata_seal(&self) -> Option<Seal> {
        self.origin.as_ref().map(|origin| origin.tables_seal)
    }

    fn seal(&self) -> Seal {
        self.origin.as_ref().map(|origin| origin.seal).unwrap_or_default()
    }
}
