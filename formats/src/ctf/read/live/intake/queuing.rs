//! Moves the packets of each link to the lanes of its senders, once their metadata is there.

use std::{sync::Arc, time::Instant};

use tracebridge_core::{
    Error, Lane, Result, codes,
    model::{Mark, Stream},
};

use super::{Intake, LONG_LAG, NOT_WAITED_FOR};
use crate::ctf::{
    hints::{Hint, StreamFile, StreamHint},
    model,
    read::{
        catalog::unrelated_clocks,
        live::{
            feed::LinkKey,
            lane::{Queue, excuse_cut},
            link::{Framed, Framing, Link},
            reorder::Reorder,
            trace::Described,
        },
        walk::Note,
    },
};

impl Intake {
    /// Moves the whole packets of `link` to its lanes. Returns whether there were any.
    pub(super) fn frame(&mut self, key: LinkKey, link: &mut Link) -> Result<bool> {
        let Some(trace) = self.traces.get(&link.trace) else { return Ok(false) };
        let lags_long = link.lags_since.is_some_and(|since| since.elapsed() > LONG_LAG);
        let gives_up = trace.is_complete || lags_long && self.scanner.salvage && trace.described.is_some();
        if gives_up && link.lags_since.is_some() {
            link.retry();
        } else if lags_long && self.lagging.insert(key) {
            let cause = "events are waiting for metadata that describes them";
            let warning = Error::invalid(codes::MISSING_METADATA, cause).in_file(&link.file().name);
            self.context
                .report
                .warn(trace.fault.clone().unwrap_or(warning).remedy("they are read once it is whole"));
        }
        let Some(described) = &trace.described else {
            link.lags_since =
                (link.unframed() > 0 && !gives_up).then(|| link.lags_since.unwrap_or_else(Instant::now));
            if gives_up && link.unframed() > 0 {
                self.give_up(link, trace.lack())?;
            }
            return Ok(false);
        };
        let program = Arc::clone(&described.program);
        // A writer that goes by the hints has to know the stream from the start.
        if described.has_hints && self.schema.streams().is_empty() {
            self.queue_of(link, 0, 0)?;
        }
        let trace = &self.traces[&link.trace];
        let awaits_metadata = !gives_up && (self.manner.metadata_lags || trace.fault.is_some());
        let (manner, skip, scanner) = (self.manner, self.settings.skip, &mut self.scanner);
        let framed = link.frame(Framing { program: &program, manner, awaits_metadata, skip, scanner })?;
        let (has_any, mut notes) = (!framed.is_empty(), Vec::new());
        for found in framed {
            match found {
                Framed::Note(note) => notes.push(note),
                Framed::Packet(mut packet) => {
                    // LTTng's streams are of one CPU, or else say nothing by it.
                    let sender = if model::is_by_lttng(&program.tree) && packet.instance.is_none() {
                        0
                    } else {
                        link.senders.sort(&program, &mut packet)
                    };
                    let thorough = self.context.thorough;
                    let queue = self.queue_of(link, sender, packet.class)?;
                    queue.program = Arc::clone(&program);
                    notes.drain(..).for_each(|note| queue.push_note(note));
                    queue.push(*packet, thorough);
                }
            }
        }
        notes.into_iter().try_for_each(|note| self.add_note(link, note))?;
        for &lane in &link.lanes {
            self.lanes[lane]
                .stream
                .iter_mut()
                .for_each(|queue| queue.release(link.has_ended, self.context.thorough));
        }
        Ok(has_any)
    }

    /// Drops the bytes of a link whose metadata has not come, and will not.
    fn give_up(&self, link: &mut Link, lack: Error) -> Result<()> {
        link.has_ended = true;
        let lack = lack.skipping(link.unframed(), 0);
        if self.is_broken_off() {
            self.context.report.warn(lack.remedy("the capture ended before it came"));
        } else if self.manner.has_beacons && lack.finding().code == codes::MISSING_METADATA {
            self.context
                .report
                .warn(lack.remedy("their process ended too soon; record with per-user buffers"));
        } else {
            self.context.report.damage(lack)?;
        }
        Ok(())
    }

    fn add_note(&mut self, link: &Link, note: Note) -> Result<()> {
        if let Some(queue) = &mut self.lanes[link.lanes[0]].stream {
            queue.push_note(note);
            return Ok(());
        }
        let note = if self.is_broken_off() { excuse_cut(note) } else { note };
        if let Note::Damage(damage) = &note {
            self.gaps.push(Mark::gap(None, damage.finding().skipped_bytes));
        }
        note.report(&self.context.report)
    }

    /// The queue of a link's `sender`, whose stream class has the index `class`. Adds its stream to the schema if need be.
    fn queue_of(&mut self, link: &mut Link, sender: usize, class: usize) -> Result<&mut Queue> {
        if sender == link.lanes.len() {
            link.lanes.push(self.add_lane()?);
        }
        let lane = link.lanes[sender];
        let queue = match self.lanes[lane].stream.take() {
            Some(queue) => queue,
            None => self.add_stream(link, sender, class),
        };
        let lane = &mut self.lanes[lane];
        lane.watermark.take_if(|watermark| *watermark == NOT_WAITED_FOR);
        lane.blocks_since = None;
        Ok(lane.stream.insert(queue))
    }

    fn add_stream(&mut self, link: &Link, sender: usize, class: usize) -> Box<Queue> {
        let described = self.traces[&link.trace].described.as_ref().expect("it has read the packet's head");
        let Described { id, program, clocks, has_hints, .. } = described;
        let (index, class) = (class, &program.streams[class]);
        let name = if sender == 0 { link.name.clone() } else { format!("{}_{sender}", link.name) };
        let mut stream = Stream::new(&name, self.settings.clock_of(class).map(|index| clocks[index]));
        stream.trace = *id;
        if *has_hints {
            let files = vec![StreamFile { piece: 0, name: name.as_bytes().into() }];
            stream.hints = StreamHint { class: class.id, instance: None, files }.to_hints();
        }
        let id = Arc::make_mut(&mut self.schema).add_stream(stream);
        if !self.has_warned_of_clocks
            && let Some(warning) = unrelated_clocks(&self.schema)
        {
            self.context.report.warn(warning);
            self.has_warned_of_clocks = true;
        }
        let mut queue = Queue::new(id, program, index, self.settings.period);
        queue.reorder = self.manner.has_datagrams.then(Reorder::default);
        Box::new(queue)
    }

    pub(super) fn end_lane(&mut self, lane: Lane) {
        let lane = &mut self.lanes[lane];
        lane.has_ended = true;
        let count = lane.stream.iter().flat_map(|queue| &queue.reorder).map(|it| it.overtaken).sum::<u64>();
        if count > 0 {
            let cause = format!("packets that came out of order: {count}");
            self.context.report.warn(Error::invalid(codes::DATAGRAMS, cause));
        }
    }
}
