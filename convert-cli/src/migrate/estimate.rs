//! Estimates the size of an archive from the starts of a few of its traces, for a dry run.

use std::{cell::Cell, path::Path};

use tracebridge_core::{Batch, Flow, Graph, ReadContext, Reader, Registry, Result, Scratch, Stage};

use super::{
    action::{Action, target},
    entry::{Entry, Settings},
};

/// How many sources are tried.
const SAMPLES: u64 = 24;
/// How much of each is converted: enough for a few row groups or blocks.
const SAMPLE_BYTES: u64 = 24 << 20;

/// The indices of the sources to try, each with the bytes of source that it stands for.
///
/// They are taken at even steps through all bytes, so a large source is likelier to be among them.
pub fn samples(sizes: &[u64]) -> Vec<(usize, u64)> {
    if sizes.len() as u64 <= SAMPLES {
        return sizes.iter().copied().enumerate().collect();
    }
    let step = sizes.iter().sum::<u64>().div_ceil(SAMPLES).max(1);
    let mut end = 0;
    let mut steps_within = |size: u64| {
        let before = (end + step / 2) / step;
        end += size;
        (end + step / 2) / step - before
    };
    sizes
        .iter()
        .enumerate()
        .map(|(index, &size)| (index, step * steps_within(size)))
        .filter(|it| it.1 > 0)
        .collect()
}

/// Adds up what the outputs of one source would take.
pub struct Estimate<'a> {
    pub registry: &'a Registry,
    pub settings: &'a Settings,
    pub suffix: &'a str,
    pub bytes: Cell<f64>,
}

impl Action for Estimate<'_> {
    fn on_trace(&self, reader: Reader, context: &ReadContext, _: &mut Entry) -> Result<()> {
        let scratch = Scratch::in_temp_dir(&context.temp_dir)?;
        let path = scratch.path().join(format!("sample{}", self.suffix));
        let mut target = target(self.registry, &path, self.settings, context)?;
        target.sync = false;
        let (size, start) = (reader.size(), context.bytes_read());
        let mut share = 1.0;
        let written = if size <= SAMPLE_BYTES {
            Graph::new(reader).to(target).run()?
        } else {
            let sample = reader.then(StopAt { context: context.clone(), bytes: start + SAMPLE_BYTES })?;
            let written = Graph::new(sample).to(target).run()?;
            share = ((context.bytes_read() - start).max(1) as f64 / size as f64).min(1.0);
            written
        };
        self.bytes.set(self.bytes.get() + written[0].bytes as f64 / share);
        Ok(())
    }

    fn on_copy(&self, original: &Path, _: &mut Entry) -> Result<()> {
        self.bytes.set(self.bytes.get() + original.metadata()?.len() as f64);
        Ok(())
    }
}

/// Ends a trace once so many bytes of input are read.
struct StopAt {
    context: ReadContext,
    bytes: u64,
}

impl Stage for StopAt {
    fn describe(&self) -> String {
        "stop after a sample".to_owned()
    }

    fn process(&mut self, _: &mut Batch) -> Result<Flow> {
        Ok(if self.context.bytes_read() >= self.bytes { Flow::Stop } else { Flow::Continue })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_stand_for_all_bytes() {
        let sizes: Vec<_> = [12_000].into_iter().chain([12; 1000]).collect();
        let samples = samples(&sizes);
        assert_eq!((samples[0], samples.len()), ((0, 12_000), 13));
        assert_eq!(samples.iter().map(|(_, bytes)| bytes).sum::<u64>(), 24_000);
    }
}
