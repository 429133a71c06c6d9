//! What the formats that print a line per event share: rendering on several threads, written in order.

use std::{io::Write, sync::Arc};

use tracebridge_core::{Batch, Entry, Folding, Result, Workers, model::Schema};

/// A worker stops after this much text, because a small batch can make any amount of it.
const MOST_TEXT: usize = 8 << 20;

/// Turns events and marks into whole lines. Each thread has a clone.
pub(crate) trait Printer: Clone + Send + 'static {
    /// What a line depends on from the lines before it.
    type Carry: Copy + Send + 'static;

    /// Whether it shows folded events [unfolded](Batch::unfolded), as is right for people and scripts.
    const UNFOLDS: bool = true;

    /// Appends the lines of `entry`.
    fn print(&mut self, out: &mut Vec<u8>, entry: Entry<'_>, schema: &Arc<Schema>, carry: &mut Self::Carry);

    /// Changes `carry` as printing `batch` would, so that the next batch need not wait.
    fn pass_over(&self, batch: &Batch, carry: &mut Self::Carry);
}

struct Job<C> {
    batch: Batch,
    /// How many of its entries are printed.
    done: usize,
    may_be_folded: bool,
    carry: C,
    text: Vec<u8>,
}

impl<C> Job<C> {
    /// `pattern` is a printer that has seen no class. Those of an unfolded batch hold for it alone.
    fn print_some<P: Printer<Carry = C>>(&mut self, printer: &mut P, pattern: &P) {
        match (P::UNFOLDS && self.may_be_folded).then(|| self.batch.unfolded()).flatten() {
            Some(unfolded) => {
                let folded = std::mem::replace(&mut self.batch, unfolded);
                self.print_with(&mut pattern.clone());
                self.batch = folded;
            }
            None => self.print_with(printer),
        }
    }

    fn print_with(&mut self, printer: &mut impl Printer<Carry = C>) {
        self.text.clear();
        for entry in self.batch.entries_from(self.done) {
            printer.print(&mut self.text, entry, self.batch.schema(), &mut self.carry);
            self.done += 1;
            if self.text.len() >= MOST_TEXT {
                break;
            }
        }
    }
}

/// Prints batches to `out`, which gets only whole lines.
pub(crate) struct Listing<P: Printer, W> {
    out: W,
    printer: P,
    pattern: P,
    carry: P::Carry,
    /// How many classes have been looked at, and whether one was folded.
    classes_seen: usize,
    has_folded_class: bool,
    workers: Workers<Job<P::Carry>, Job<P::Carry>>,
}

impl<P: Printer, W: Write> Listing<P, W> {
    pub(crate) fn new(out: W, printer: P, carry: P::Carry, threads: usize) -> Self {
        let pattern = printer.clone();
        let workers = Workers::new(threads, move || {
            let pattern = pattern.clone();
            let mut printer = pattern.clone();
            move |mut job: Job<P::Carry>| {
                job.print_some(&mut printer, &pattern);
                job
            }
        });
        let pattern = printer.clone();
        Self { out, printer, pattern, carry, classes_seen: 0, has_folded_class: false, workers }
    }

    /// Takes `batch`, and leaves a spare one in its place.
    pub(crate) fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let spare = if self.workers.is_busy() { self.write_oldest()? } else { None };
        let (spare_batch, text) = spare.map(|job| (job.batch, job.text)).unwrap_or_default();
        let batch = std::mem::replace(batch, spare_batch);
        for class in batch.schema().classes().iter().skip(self.classes_seen) {
            self.has_folded_class |= Folding::of(class).is_some();
            self.classes_seen += 1;
        }
        let job = Job { batch, done: 0, may_be_folded: self.has_folded_class, carry: self.carry, text };
        self.printer.pass_over(&job.batch, &mut self.carry);
        self.workers.submit(job);
        Ok(())
    }

    /// Writes what is waiting.
    pub(crate) fn flush(&mut self) -> Result<()> {
        while self.write_oldest()?.is_some() {}
        Ok(self.out.flush()?)
    }

    /// Writes what is waiting, and gives back the output and the last carry.
    pub(crate) fn finish(mut self) -> Result<(W, P::Carry)> {
        self.flush()?;
        Ok((self.out, self.carry))
    }

    fn write_oldest(&mut self) -> Result<Option<Job<P::Carry>>> {
        let Some(mut job) = self.workers.next_result() else { return Ok(None) };
        self.out.write_all(&job.text)?;
        while job.text.len() >= MOST_TEXT {
            job.print_some(&mut self.printer, &self.pattern);
            self.out.write_all(&job.text)?;
        }
        Ok(Some(job))
    }
}

/// Runs a sink in memory.
#[cfg(test)]
pub(crate) mod testing {
    use std::{
        io::{Read, Seek},
        sync::Arc,
    };

    use tracebridge_core::{Batch, Format, Output, Result, WriteContext};

    /// What `format` writes for `whole`, which it gets in batches of `size` entries.
    pub(crate) fn written(
        format: &dyn Format,
        whole: &Batch,
        options: &[(&str, &str)],
        (size, threads): (usize, usize),
    ) -> Result<Vec<u8>> {
        let (mut context, schema) = (WriteContext::default(), Arc::clone(whole.schema()));
        (context.options, context.threads) = (options.iter().copied().collect(), threads);
        let (mut file, fit) = (tempfile::tempfile()?, format.fit(&schema, &context)?);
        let mut sink = format.create(Output::Stream(Box::new(file.try_clone()?)), &schema, &fit, &context)?;
        for entries in whole.entries().collect::<Vec<_>>().chunks(size) {
            let mut batch = Batch::default();
            entries.iter().for_each(|&entry| batch.push_entry(entry));
            batch.set_schema(&schema);
            sink.write(&mut batch)?;
        }
        sink.finish(&schema)?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
