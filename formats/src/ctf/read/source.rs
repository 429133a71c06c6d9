//! The source: puts the streams of an input together, by time or as they come.

use std::{collections::VecDeque, ops::Range, path::PathBuf, sync::Arc};

use tracebridge_core::{
    Batch, Error, Input, Lane, Merger, Order, ReadContext, Result, Seal, Section, Source, Window, codes,
    model::{Mark, Schema},
};

use super::{
    catalog::Catalog,
    file::{Buffer, DataFile},
    folders::{self, Folder},
    intersection::Intersection,
    lanes::Lanes,
    live,
    settings::Settings,
    time_key::TimeKey,
    traces::{self, Description},
};

/// How many streams take turns when they need not be merged.
const STREAMS_IN_TURNS: usize = 8;
/// How much of the origin record is handed over at a time.
const ORIGIN_PIECE: u64 = 256 << 10;

/// Opens the traces of any dialects in `input`.
pub(crate) fn open(input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
    let settings = Settings::new(&context.options)?;
    if input.is_live() || input.is_capture() {
        return live::open(input, settings, context);
    }
    let folders = folders::list(input, &context.report)?;
    let origin = find_origin(&folders, context);
    let traces = traces::load(input, folders, &settings, context)?;
    let pieces = traces.iter().flat_map(|trace| &trace.pieces);
    let mut paths: Vec<_> = pieces.flat_map(|piece| piece.folder.paths()).collect();
    paths.extend(settings.metadata.clone());
    paths.extend(origin.as_ref().map(|file| file.path.clone()));
    let Catalog { schema, streams, gaps, seal, files, bytes } = Catalog::new(&traces, &settings, context)?;
    let intersect = || Intersection::new(&schema, &streams, settings.period, &context.report);
    let intersection =
        settings.intersect.then(intersect).transpose().map_err(|error| error.in_file(&input.name))?;
    let seals = origin.is_some() && !context.as_stored;
    let mut lanes = Lanes::new(streams, context, settings.period, seals);
    lanes.seal += seal;
    if let Some(name) = &settings.time_key {
        if origin.is_some() && !context.as_stored {
            return Err(Error::usage(
                "`time-key` does not apply to a converted trace, which has its original's times",
            ));
        }
        lanes.time_key.insert(TimeKey::new(name)).learn(&schema)?;
    }
    intersection.iter().for_each(|intersection| lanes.narrow(&intersection.window));
    Ok(Box::new(CtfSource {
        schema: Arc::new(schema),
        folders: traces.iter().map(|trace| trace.pieces.len()).sum(),
        descriptions: traces.into_iter().map(|trace| trace.main).collect(),
        paths,
        files,
        bytes,
        lanes,
        gaps,
        metadata_seal: seal,
        order: Order::Trace,
        mixer: None,
        intersection,
        origin: origin.map(|file| Origin {
            unread: std::iter::once(0..file.size).collect(),
            file,
            buffer: Buffer::default(),
        }),
    }))
}

/// The record describes a whole output, so only the one in the top folder counts.
fn find_origin(folders: &[Folder], context: &ReadContext) -> Option<Arc<DataFile>> {
    let deeper = folders.iter().find(|folder| folder.origin.is_some() && !folder.below.is_empty());
    if let Some(folder) = deeper.filter(|_| !context.as_stored) {
        let cause = "this converted trace is read as it is stored, because it is only a part of the input";
        let warning =
            Error::invalid(codes::ORIGIN_IGNORED, cause).remedy("name it as an input to get its original");
        context.report.warn(warning.in_file(&folder.name));
    }
    folders.first().filter(|folder| folder.below.is_empty())?.origin.clone()
}

struct CtfSource {
    schema: Arc<Schema>,
    descriptions: Vec<Arc<Description>>,
    folders: usize,
    paths: Vec<PathBuf>,
    files: usize,
    bytes: u64,
    lanes: Lanes,
    gaps: Vec<Mark>,
    metadata_seal: Seal,
    order: Order,
    /// Set by the first read.
    mixer: Option<Mixer>,
    intersection: Option<Intersection>,
    origin: Option<Origin>,
}

/// Decides which lane is next.
enum Mixer {
    ByTime(Merger),
    /// The lanes that are not done. The first few take turns.
    InTurns(VecDeque<Lane>),
}

struct Origin {
    file: Arc<DataFile>,
    unread: VecDeque<Range<u64>>,
    buffer: Buffer,
}

impl CtfSource {
    fn mix(&mut self, batch: &mut Batch) -> Result<bool> {
        let (lanes, count) = (&mut self.lanes, self.schema.streams().len());
        let mixer = match &mut self.mixer {
            Some(mixer) => mixer,
            unset if self.order == Order::PerStream || count < 2 => {
                lanes.start(STREAMS_IN_TURNS, self.bytes)?;
                unset.insert(Mixer::InTurns((0..count).collect()))
            }
            unset => {
                lanes.start(count, self.bytes)?;
                unset.insert(Mixer::ByTime(Merger::new(count)))
            }
        };
        match mixer {
            Mixer::ByTime(merger) => merger.read(batch, |lane, batch| {
                let result = lanes.read(lane, batch);
                batch.set_schema(&self.schema);
                result
            }),
            Mixer::InTurns(turns) => {
                while let Some(lane) = turns.pop_front() {
                    if lanes.read(lane, batch)? {
                        turns.insert(turns.len().min(STREAMS_IN_TURNS - 1), lane);
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }
}

impl Source for CtfSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        self.gaps.drain(..).for_each(|gap| batch.push_mark(gap));
        let mut result = Ok(true);
        while batch.is_empty() && matches!(result, Ok(true)) {
            result = self.mix(batch);
            if let Some(intersection) = &mut self.intersection {
                intersection.trim(&self.schema, batch);
            }
        }
        batch.set_schema(&self.schema);
        result
    }

    fn set_order(&mut self, order: Order) {
        self.order = order;
    }

    fn narrow(&mut self, window: &Window) {
        self.lanes.narrow(window);
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let packed =
            self.descriptions.iter().filter(|description| description.file.packets.is_some()).count();
        let metadata = match packed {
            0 => "text",
            all if all == self.descriptions.len() => "packetized",
            _ => "text and packetized",
        };
        vec![
            ("metadata", metadata.to_owned()),
            ("folders", self.folders.to_string()),
            ("stream files", self.files.to_string()),
            ("stream bytes", self.bytes.to_string()),
        ]
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        let texts: Vec<_> =
            self.descriptions.iter().map(|description| description.file.text.as_str()).collect();
        Some(texts.join("\n").into_bytes())
    }

    fn files(&self) -> Vec<PathBuf> {
        self.paths.clone()
    }

    fn has_origin(&self) -> bool {
        self.origin.is_some()
    }

    fn read_origin(&mut self, record: &mut Vec<u8>) -> Result<()> {
        let Some(Origin { file, unread, buffer }) = &mut self.origin else { return Ok(()) };
        while unread.pop_front_if(|part| part.is_empty()).is_some() {}
        if let Some(part) = unread.front_mut() {
            let piece = buffer.get(file, part.start, (part.end - part.start).min(ORIGIN_PIECE) as usize)?;
            record.extend_from_slice(piece);
            part.start += piece.len() as u64;
        }
        Ok(())
    }

    fn origin_end(&mut self, size: usize) -> Option<Vec<u8>> {
        let Origin { file, buffer, .. } = self.origin.as_mut()?;
        Some(buffer.get(file, file.size.saturating_sub(size as u64), size).ok()?.to_vec())
    }

    fn read_only(&mut self, sections: &[Section]) -> bool {
        let Some(origin) = self.origin.as_mut().filter(|_| self.mixer.is_none()) else { return false };
        if !self.lanes.read_only(sections) {
            return false;
        }
        let present = |section: &Section| section.record.start..section.record.end.min(origin.file.size);
        origin.unread = sections.iter().map(present).collect();
        true
    }

    fn metadata_seal(&self) -> Option<Seal> {
        Some(self.metadata_seal)
    }

    fn seal(&self) -> Seal {
        self.lanes.seal
    }
}
