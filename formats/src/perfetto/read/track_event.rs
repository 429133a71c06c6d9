//! Reads a track event, so that it stands alone: with its texts, its track's owner, and no differences.

use tracebridge_core::{Head, Limits, model::StreamId, values::PutValues};

use super::{
    annotations::Annotations,
    classes::{add_context, add_message, add_unread, add_words, note},
    output::{Failure, Output, When},
    repeats::Repeats,
    sequence::State,
    tracks::{Ahead, Owner, Tracks},
};
use crate::{
    perfetto::{
        hints::field,
        interning::Use,
        layout::{event, legacy},
        messages,
        wire::{Fields, Malformed, Wire},
    },
    shared::{
        phases::{id_has_name, key_of},
        sketch::{Item, Kind, Part, Sketch},
    },
};

/// The single fields of an event.
#[derive(Default)]
struct SingleFields<'a> {
    ty: u64,
    track: Option<u64>,
    value: Option<(Kind, u64)>,
    legacy: Option<&'a [u8]>,
    /// The time, thread time and instructions, each with whether it is a difference.
    legacy_counts: [Option<(u64, bool)>; 3],
}

/// The texts and the repeated fields of an event, in buffers that are used again.
#[derive(Default)]
struct Lists {
    name: Vec<u8>,
    categories: Vec<u8>,
    /// Those that go on, and those that end.
    flows: [Vec<u64>; 2],
    /// For the integers and the doubles that ride on it.
    counter_tracks: [Vec<u64>; 2],
    counter_values: [Vec<u64>; 2],
    unread: Vec<u8>,
}

/// What an event is read with.
pub(super) struct Surroundings<'a> {
    pub state: &'a mut State,
    pub tracks: &'a mut Tracks,
    pub ahead: Ahead<'a>,
    pub when: When,
}

pub(super) struct EventReader {
    lists: Lists,
    limits: Limits,
    /// The ids that no table had.
    pub unknown_ids: u64,
    pub repeats: Repeats,
}

impl EventReader {
    pub fn new(limits: Limits) -> Self {
        Self { lists: Lists::default(), limits, unknown_ids: 0, repeats: Repeats::default() }
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        message: &[u8],
        around: Surroundings<'_>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        match (self.repeats.get(message), around.when) {
            (Some((class, values)), When::At(time)) => {
                out.batch.push(Head::new(class, StreamId(0), Some(time)), values);
                Ok(())
            }
            _ => self.read_anew(message, around, out),
        }
    }

    #[inline(always)]
    fn read_anew(
        &mut self,
        message: &[u8],
        around: Surroundings<'_>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        let Surroundings { state, tracks, ahead, mut when } = around;
        let unknown_ids = self.unknown_ids;
        out.sketch.clear();
        let singles = self.gather(message, state, &mut out.sketch)?;
        let legacy = singles.legacy.map(Fields);
        let of_legacy = |number| legacy?.number(number);
        let uuid = singles.track.or(state.track).or(state.thread).filter(|&uuid| uuid != 0);
        let mut owner = uuid.map_or(Owner::default(), |uuid| tracks.owner(uuid, ahead));
        if let Some(tid) = of_legacy(legacy::TID) {
            owner.tid = Some((tid as i32).into());
        }
        owner.pid = of_legacy(legacy::PID).map(|pid| (pid as i32).into()).or(owner.pid);
        let sketch = &mut out.sketch;
        add_type(sketch, singles.ty, of_legacy(legacy::PHASE));
        add_context(sketch, Kind::Signed, field::PID, owner.pid.map(|pid| pid as u64));
        add_context(sketch, Kind::Signed, field::TID, owner.tid.map(|tid| tid as u64));
        self.add_track(sketch, (uuid, owner), singles.ty, tracks);
        if let Some((kind, word)) = singles.value {
            let value = uuid.map_or(word, |uuid| true_value(kind, word, uuid, tracks, state));
            sketch.field(Part::Payload, kind, field::VALUE.as_bytes()).put_word(value);
        }
        add_words(sketch, Part::Context, field::FLOWS, &self.lists.flows[0]);
        add_words(sketch, Part::Context, field::ENDING_FLOWS, &self.lists.flows[1]);
        let has_counters = self.lists.counter_values.iter().any(|values| !values.is_empty());
        if has_counters {
            self.add_counters(sketch, state, tracks, ahead);
        }
        if singles.legacy_counts != [None; 3] {
            when = add_legacy_counts(sketch, singles.legacy_counts, state).map_or(when, When::At);
        }
        let mut end = None;
        if let Some(legacy) = legacy {
            end = self
                .add_legacy(sketch, legacy, owner)?
                .and_then(|duration| when.time()?.checked_add(duration));
        }
        if !self.lists.unread.is_empty() {
            add_unread(sketch, Part::Context, field::UNREAD, &self.lists.unread);
            out.tie_to(state);
        }
        out.commit_at(when, end)?;
        let may_sum = singles.value.is_some() || has_counters || singles.legacy_counts != [None; 3];
        let is_resolved = owner.pid.is_some() && when.time().is_some() && self.unknown_ids == unknown_ids;
        if is_resolved && !may_sum && end.is_none() {
            self.repeats.add(message, out.batch.event(out.batch.len() - 1));
        }
        Ok(())
    }

    /// Reads the fields, and adds the annotations to `sketch`.
    #[inline(always)]
    fn gather<'a>(
        &mut self,
        message: &'a [u8],
        state: &State,
        sketch: &mut Sketch,
    ) -> Result<SingleFields<'a>, Malformed> {
        let Lists { name, categories, flows, counter_tracks, counter_values, unread } = &mut self.lists;
        name.clear();
        categories.clear();
        unread.clear();
        [&mut *flows, counter_tracks, counter_values].into_iter().flatten().for_each(Vec::clear);
        let mut texts = Annotations { state, limits: &self.limits, unknown_ids: &mut self.unknown_ids };
        let mut add_category = |text: &[u8]| {
            categories.extend((!categories.is_empty()).then_some(b','));
            categories.extend_from_slice(text);
        };
        let (mut singles, mut fields) = (SingleFields::default(), Fields(message));
        while let Some(field) = fields.next()? {
            match (field.number, field.value) {
                (event::TYPE, Wire::Number(ty @ ..0x100)) => singles.ty = ty,
                (event::TRACK_UUID, Wire::Number(uuid)) => singles.track = Some(uuid),
                (event::NAME_IID, Wire::Number(iid)) => texts.text(Use::EventName, iid).clone_into(name),
                (event::NAME, Wire::Bytes(text)) => text.clone_into(name),
                (event::CATEGORY_IIDS, _) => {
                    field.each_number(false, |iid| add_category(texts.text(Use::Category, iid)))?
                }
                (event::CATEGORIES, Wire::Bytes(text)) => add_category(text),
                (event::ANNOTATIONS, Wire::Bytes(annotation)) => texts.add(annotation, sketch, unread)?,
                (event::COUNTER_VALUE, Wire::Number(word)) => singles.value = Some((Kind::Signed, word)),
                (event::DOUBLE_COUNTER_VALUE, Wire::Fixed64(word)) => {
                    singles.value = Some((Kind::Float, word))
                }
                (event::FLOW_IDS, _) => field.each_number(true, |id| flows[0].push(id))?,
                (event::TERMINATING_FLOW_IDS, _) => field.each_number(true, |id| flows[1].push(id))?,
                (event::OLD_FLOW_IDS, _) => field.each_number(false, |id| flows[0].push(id))?,
                (event::OLD_TERMINATING_FLOW_IDS, _) => field.each_number(false, |id| flows[1].push(id))?,
                (event::EXTRA_TRACKS, _) => field.each_number(false, |it| counter_tracks[0].push(it))?,
                (event::EXTRA_DOUBLE_TRACKS, _) => {
                    field.each_number(false, |it| counter_tracks[1].push(it))?
                }
                (event::EXTRA_VALUES, _) => field.each_number(false, |it| counter_values[0].push(it))?,
                (event::EXTRA_DOUBLE_VALUES, _) => {
                    field.each_number(true, |it| counter_values[1].push(it))?
                }
                (event::LEGACY, Wire::Bytes(inner)) => singles.legacy = Some(inner),
                (event::TIME_DELTA_US, Wire::Number(it)) => singles.legacy_counts[0] = Some((it, true)),
                (event::THREAD_TIME_DELTA_US, Wire::Number(it)) => {
                    singles.legacy_counts[1] = Some((it, true))
                }
                (event::INSTRUCTIONS_DELTA, Wire::Number(it)) => singles.legacy_counts[2] = Some((it, true)),
                (event::TIME_US, Wire::Number(it)) => singles.legacy_counts[0] = Some((it, false)),
                (event::THREAD_TIME_US, Wire::Number(it)) => singles.legacy_counts[1] = Some((it, false)),
                (event::INSTRUCTIONS, Wire::Number(it)) => singles.legacy_counts[2] = Some((it, false)),
                _ => unread.extend_from_slice(field.raw),
            }
        }
        if let Some(iid) =
            singles.legacy.filter(|_| name.is_empty()).and_then(|it| Fields(it).number(legacy::NAME_IID))
        {
            texts.text(Use::EventName, iid).clone_into(name);
        }
        // Only a counter has a value, and it is the last field of the payload.
        singles.value = (singles.ty == event::COUNTER).then(|| singles.value.unwrap_or((Kind::Signed, 0)));
        Ok(singles)
    }

    /// Adds the name, the category and the track. A counter is called as its track is.
    #[inline]
    fn add_track(&self, sketch: &mut Sketch, (uuid, owner): (Option<u64>, Owner), ty: u64, tracks: &Tracks) {
        let track = uuid.filter(|_| !owner.is_thread).and_then(|uuid| tracks.get(uuid));
        let track_name = track.map_or(&[][..], |track| &track.name);
        if ty == event::COUNTER {
            sketch.add(Item::Typed, b"");
            sketch.add(Item::Name, if track_name.is_empty() { b"counter" } else { track_name });
        } else {
            sketch.add(Item::Name, &self.lists.name);
            if !track_name.is_empty() {
                sketch.field(Part::Context, Kind::Text, field::TRACK.as_bytes()).put_bytes(track_name);
            }
        }
        if !self.lists.categories.is_empty() {
            sketch.add(Item::Category, &self.lists.categories);
        }
        if let Some(uuid) = uuid {
            let part = if owner.is_thread { Part::Hidden } else { Part::Context };
            sketch.field(part, Kind::Hex, field::TRACK_UUID.as_bytes()).put_word(uuid);
        }
    }

    /// Adds each counter that rides on the event as a context, under its track's name.
    fn add_counters(&self, sketch: &mut Sketch, state: &mut State, tracks: &mut Tracks, ahead: Ahead<'_>) {
        for (index, kind) in [Kind::Signed, Kind::Float].into_iter().enumerate() {
            for (at, &word) in self.lists.counter_values[index].iter().enumerate() {
                let own = &self.lists.counter_tracks[index];
                let uuids = if own.is_empty() { &state.counter_tracks[index] } else { own };
                let uuid = uuids.get(at).copied().unwrap_or(0);
                tracks.owner(uuid, ahead);
                let value = true_value(kind, word, uuid, tracks, state);
                let name = tracks.get(uuid).map_or(&[][..], |track| &track.name);
                let mut taken =
                    field::CONTEXTS.into_iter().chain(messages::LEGACY.iter().map(|field| field.1));
                let is_taken =
                    name.is_empty() || name[0] == b'@' || taken.any(|taken| taken.as_bytes() == name);
                let prefix: &[u8] = if is_taken { b"counter_" } else { b"" };
                let hidden = [field::COUNTER_TRACK.as_bytes(), prefix, name].concat();
                sketch.field(Part::Hidden, Kind::Hex, &hidden).put_word(uuid);
                sketch.field(Part::Context, kind, &hidden[field::COUNTER_TRACK.len()..]).put_word(value);
            }
        }
    }

    /// Returns the event's duration, if it has one.
    fn add_legacy(
        &self,
        sketch: &mut Sketch,
        message: Fields<'_>,
        owner: Owner,
    ) -> Result<Option<u64>, Malformed> {
        let meaning = [legacy::PHASE, legacy::BINDS_TO_ENCLOSING, legacy::FLOW_DIRECTION];
        let meaning @ [phase, ..] = meaning.map(|number| message.number(number).unwrap_or(0) as u8);
        sketch.add(Item::Note(note::LEGACY), &meaning);
        add_message(
            sketch,
            (Part::Context, field::UNREAD_INNER),
            (messages::LEGACY, &[legacy::NAME_IID]),
            message.0,
        )?;
        if let Some(has_name) = id_has_name(phase) {
            let local = message.number(legacy::LOCAL_ID);
            let id = local.or(message.number(legacy::GLOBAL_ID)).or(message.number(legacy::UNSCOPED_ID));
            let process = local.and(owner.pid).unwrap_or(-1);
            let key = key_of(&[
                &self.lists.categories,
                &id.unwrap_or(0).to_le_bytes(),
                message.bytes(legacy::ID_SCOPE).unwrap_or_default(),
                if has_name { &self.lists.name } else { &[] },
                &process.to_le_bytes(),
            ]);
            sketch.field(Part::Hidden, Kind::Hex, field::KEY.as_bytes()).put_word(key);
        }
        Ok(message
            .number(legacy::DURATION_US)
            .filter(|_| phase == b'X')
            .and_then(|micros| micros.checked_mul(1000)))
    }
}

#[inline]
fn add_type(sketch: &mut Sketch, ty: u64, phase: Option<u64>) {
    sketch.add(Item::Note(note::TRACK_EVENT), &[ty as u8]);
    let letter = phase.map(|phase| [phase as u8]).filter(|[letter]| letter.is_ascii_graphic());
    let word: &[u8] = match ty {
        event::BEGIN => b"begin",
        event::END => b"end",
        event::INSTANT => b"instant",
        event::COUNTER => b"counter",
        _ => letter.as_ref().map_or(b"other", |letter| letter),
    };
    sketch.field(Part::Context, Kind::Text, field::TYPE.as_bytes()).put_bytes(word);
}

/// A counter's value, scaled and summed up as its track says.
fn true_value(kind: Kind, word: u64, uuid: u64, tracks: &Tracks, state: &mut State) -> u64 {
    let Some(counter) = tracks.get(uuid).and_then(|track| track.counter) else { return word };
    if counter.multiplier == 1 && !counter.is_incremental {
        return word;
    }
    // Integers and doubles of one track are summed apart, since each event keeps its type.
    let key = (uuid, kind == Kind::Float);
    let mut alone = 0;
    let sum = if counter.is_incremental { state.sums.entry(key).or_default() } else { &mut alone };
    *sum = match kind {
        Kind::Float => (f64::from_bits(*sum) + f64::from_bits(word) * counter.multiplier as f64).to_bits(),
        _ => sum.wrapping_add(word.wrapping_mul(counter.multiplier as u64)),
    };
    *sum
}

/// Adds the thread's time and instructions, and returns the event's own time if it has one.
fn add_legacy_counts(
    sketch: &mut Sketch,
    counts: [Option<(u64, bool)>; 3],
    state: &mut State,
) -> Option<u64> {
    let [time, thread_time, instructions] = std::array::from_fn(|index| match counts[index]? {
        (value, false) => Some(value),
        (difference, true) => {
            state.references[index] = state.references[index].wrapping_add(difference);
            Some(state.references[index])
        }
    });
    add_context(sketch, Kind::Signed, field::THREAD_TIME, thread_time);
    add_context(sketch, Kind::Signed, field::INSTRUCTIONS, instructions);
    time?.checked_mul(1000)
}
