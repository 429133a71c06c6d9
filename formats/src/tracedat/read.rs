//! The source: merges the records of all CPUs and buffers by time.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    path::PathBuf,
    sync::Arc,
};

use tracebridge_core::{
    Batch, Error, ErrorKind, Input, Limit, ReadContext, Result, Source, codes,
    model::{ClockId, Schema, Stream},
};

use super::{
    NAME,
    compression::{Compression, Unpacker},
    events::Events,
    lane::{Lane, Supply},
    outline::{Buffer, Outline},
};
use crate::shared::tracepoints;

pub struct Reader {
    name: PathBuf,
    compression: Compression,
    supply: Supply,
    events: Events,
    lanes: Vec<Lane>,
    /// How many lanes have looked for their first record.
    started: usize,
    /// The lanes that have a record, by its time. Ties go to the lower CPU, as in `trace-cmd report`.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut context = context.clone();
        context.report = context.report.for_file(&input.name);
        let file = input.read_at()?;
        let Outline { kernel, options, compression, names, mut buffers } = Outline::read(&file, &context)?;
        drop_overlaps(&mut buffers, &context)?;
        let mut schema = Schema::default();
        schema.add_trace(tracepoints::trace(NAME, "ftrace", options.environment()));
        let mut lanes = Vec::new();
        for buffer in &buffers {
            let clock = options.clock_of(&buffer.clock);
            let known = schema.clocks().iter().position(|known| **known == clock);
            let clock = known.map_or_else(|| schema.add_clock(clock), |index| ClockId(index as u32));
            for (cpu, data) in &buffer.cpus {
                context.limits.check(
                    Limit::Streams,
                    lanes.len() as u64 + 1,
                    "the number of CPUs in all buffers",
                )?;
                let stream =
                    schema.add_stream(Stream::new(tracepoints::stream_name(&buffer.name, *cpu), Some(clock)));
                lanes.push(Lane::new(buffer, *cpu, data.clone(), stream));
            }
        }
        let data = buffers.iter().flat_map(|buffer| &buffer.cpus).map(|(_, data)| data.end - data.start);
        context.advance(data.fold(file.size(), u64::saturating_sub));
        let unpacker = Unpacker::new(compression, context.limits)?;
        Ok(Self {
            name: input.name.clone(),
            compression,
            supply: Supply { file, context, kernel, options, unpacker, held: 0 },
            events: Events::new(schema, names),
            lanes,
            started: 0,
            queue: BinaryHeap::new(),
        })
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while let Some(lane) = self.lanes.get_mut(self.started) {
            if lane.advance(&mut self.supply, batch)? {
                self.queue.push(Reverse((lane.time, self.started)));
            }
            self.started += 1;
        }
        while !batch.is_full()
            && let Some(mut earliest) = self.queue.peek_mut()
        {
            let lane = &mut self.lanes[earliest.0.1];
            if let Err(error) = self.events.put(lane, &self.supply, batch) {
                batch.rollback();
                if error.kind() != ErrorKind::Invalid {
                    return Err(error);
                }
                lane.skip_record(error, &self.supply, batch)?;
            }
            match lane.advance(&mut self.supply, batch)? {
                true => earliest.0.0 = lane.time,
                false => _ = PeekMut::pop(earliest),
            }
        }
        Ok(())
    }
}

/// Leaves each byte of the file to one CPU, so that a damaged table repeats no event. Drops the CPUs without data.
fn drop_overlaps(buffers: &mut [Buffer], context: &ReadContext) -> Result<()> {
    let mut parts: Vec<_> = buffers.iter_mut().flat_map(|buffer| &mut buffer.cpus).collect();
    parts.retain(|(_, data)| !data.is_empty());
    parts.sort_by_key(|(_, data)| data.start);
    for index in 1..parts.len() {
        let next = parts[index].1.start;
        let (cpu, data) = &mut *parts[index - 1];
        if data.end > next {
            let cause = format!("the data of CPU {cpu} overlaps that of another");
            context.report.damage(Error::invalid(codes::BAD_INDEX, cause).at_byte(next))?;
            data.end = next;
        }
    }
    buffers.iter_mut().for_each(|buffer| buffer.cpus.retain(|(_, data)| !data.is_empty()));
    Ok(())
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.events.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let filled = self.fill(batch);
        batch.set_schema(&self.events.schema);
        filled.map(|()| !batch.is_empty()).map_err(|error| error.in_file(&self.name))
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let kernel = &self.supply.kernel;
        vec![
            ("version", kernel.version.clone()),
            ("compression", self.compression.name().to_owned()),
            ("kernel", format!("{} bits, {}", 8 * kernel.long_size, kernel.endian.name())),
        ]
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.supply.kernel.text()
    }
}
