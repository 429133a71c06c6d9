//! Lays out the values of one event as one or more stored events.

use std::sync::Arc;

use super::classes::{LAYOUT_HEAD, LONGEST_NAME, Layout, Layouts};
use crate::{
    data::{
        Batch, Event, Head,
        short::Fragment,
        values::{Cursor, PutValues},
    },
    format::Capacity,
    json::{self, Style},
    model::{ClassId, Schema, StreamId, Type},
    origin::{
        facts::{NOT_LOWERED, put_varint},
        shape::{Leaf, Record, Shape, Step},
        text,
    },
};

/// What [`Capacity::event_bytes`] counts for a field beside its name and text.
const FIELD_COST: usize = 11;
/// Room for the suffix that makes a repeated name unique.
const SUFFIX_COST: usize = 4;

#[derive(Default)]
pub(super) struct Lowerer {
    pub(super) layouts: Layouts,
    is_crowded: bool,
    /// By original stream, for a sink that gets them all as one: its name as a value.
    stream_names: Vec<Fragment>,
    pub(super) capacity: Capacity,
    pub(super) out: Batch,
    pub(super) escaped_texts: usize,
    /// By class, then by whether there is a duration.
    shortcuts: Vec<[Option<Shortcut>; 2]>,
    classes_with_shortcut: Vec<ClassId>,
    layout: Layout,
    /// The texts that are escaped or in parts, each as its number and `parts << 1 | escaped`.
    odd_texts: Vec<(u64, u64)>,
    /// List lengths and chosen options, as varints.
    choices: Vec<u8>,
    notes: Vec<u8>,
    json: Vec<u8>,
}

/// For a class whose values are stored as they are, as long as its texts are storable and short.
#[derive(Clone)]
struct Shortcut {
    class: ClassId,
    /// The most bytes of values that surely fit one event.
    room: usize,
    /// The bytes of words before each text, and after the last.
    gaps: Arc<[usize]>,
}

impl Lowerer {
    pub(super) fn new(capacity: &Capacity) -> Self {
        Self { capacity: capacity.clone(), ..Self::default() }
    }

    /// Forgets what it knows of the previous piece, whose layouts had other numbers.
    pub(super) fn start_piece(&mut self, schema: &Schema, is_crowded: bool) {
        self.is_crowded = is_crowded;
        self.escaped_texts = 0;
        self.classes_with_shortcut.drain(..).for_each(|class| self.shortcuts[class.index()] = [None, None]);
        if self.capacity.sorted {
            let new_streams = schema.streams().iter().skip(self.stream_names.len());
            self.stream_names.extend(new_streams.map(|stream| {
                let mut value = Vec::new();
                value.put_bytes(text::label(&stream.name, LONGEST_NAME).as_bytes());
                Fragment::new(value)
            }));
        }
    }

    /// Adds the stored events of `event` to `self.out`, with `head` but for its class. Returns
    /// whether the fields went into one JSON text.
    #[inline]
    pub(super) fn lower(
        &mut self,
        event: Event<'_>,
        shape: &Shape,
        head: Head,
        duration: Option<u64>,
    ) -> bool {
        self.notes.clear();
        !self.take_shortcut(event, head, duration) && self.lower_by_steps(event, shape, head, duration)
    }

    /// Does the same for an event whose values are stored as they are, and so need no notes. Returns whether it did.
    #[inline(always)]
    pub(super) fn take_shortcut(&mut self, event: Event<'_>, head: Head, duration: Option<u64>) -> bool {
        let shortcuts = self.shortcuts.get(event.head.class.index());
        let Some(shortcut) = shortcuts.and_then(|it| it[usize::from(duration.is_some())].as_ref()) else {
            return false;
        };
        if event.values.len() > shortcut.room || !self.has_storable_texts(event.cursor(), &shortcut.gaps) {
            return false;
        }
        let class = shortcut.class;
        self.start_event(event.head.stream);
        if let Some(duration) = duration {
            self.out.values_mut().put_word(duration);
        }
        self.out.push(Head { class, ..head }, event.values);
        true
    }

    /// Adds `event` as it is, with `head` but for its class.
    pub(super) fn pass(&mut self, event: Event<'_>, head: Head) -> ClassId {
        self.notes.clear();
        self.notes.extend_from_slice(NOT_LOWERED);
        let class = self.layouts.number(&[event.head.class.0]);
        self.out.push(Head { class, ..head }, event.values);
        class
    }

    /// The shape notes of the last event.
    #[inline]
    pub(super) fn notes(&self) -> &[u8] {
        &self.notes
    }

    #[inline(always)]
    fn has_storable_texts(&self, mut values: Cursor<'_>, gaps: &[usize]) -> bool {
        for &gap in &gaps[..gaps.len() - 1] {
            values.take(gap);
            if values.short_text(text::PLAIN).is_none()
                && !text::is_storable(values.bytes(), self.capacity.nul_in_text)
            {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn start_event(&mut self, stream: StreamId) {
        if self.capacity.sorted {
            self.stream_names[stream.index()].put(self.out.values_mut());
        }
    }

    #[inline(never)]
    fn lower_by_steps(&mut self, event: Event<'_>, shape: &Shape, head: Head, duration: Option<u64>) -> bool {
        let as_json = !self.capacity.nested && shape.gaps.is_none() && self.is_crowded;
        let (before, original) = (self.out.len(), event.head);
        self.odd_texts.clear();
        self.choices.clear();
        let mut walk = Walk { lowerer: self, shape, original, head, texts: 0, cost: 0 };
        walk.record(if as_json { &shape.whole } else { &shape.record }, &mut event.cursor(), duration);
        let cost = walk.cost;
        if !self.odd_texts.is_empty() || !self.choices.is_empty() {
            put_varint(&mut self.notes, self.odd_texts.len() as u64);
            self.odd_texts
                .iter()
                .flat_map(|&(text, how)| [text, how])
                .for_each(|it| put_varint(&mut self.notes, it));
            self.notes.extend_from_slice(&self.choices);
        } else if let Some(gaps) = shape.gaps.as_ref().filter(|_| self.out.len() == before + 1) {
            let spare = if self.capacity.nested {
                usize::MAX
            } else {
                self.capacity.event_bytes.saturating_sub(cost)
            };
            let shortcut = Shortcut {
                class: self.out.event(before).head.class,
                room: spare.saturating_add(event.values.len()),
                gaps: Arc::clone(gaps),
            };
            self.shortcuts.resize(self.shortcuts.len().max(original.class.index() + 1), [None, None]);
            self.shortcuts[original.class.index()][usize::from(duration.is_some())] = Some(shortcut);
            self.classes_with_shortcut.push(original.class);
        }
        as_json
    }
}

/// The lowering of one event, step by step.
struct Walk<'a> {
    lowerer: &'a mut Lowerer,
    shape: &'a Shape,
    original: Head,
    head: Head,
    texts: u64,
    /// Of the stored event so far, as [`Capacity::event_bytes`] counts.
    cost: usize,
}

/// Structs that become child events once their parent is stored.
struct ChildEvents<'a, 'v> {
    record: &'a Record,
    count: u64,
    values: Cursor<'v>,
}

impl<'a> Walk<'a> {
    fn record<'v>(&mut self, record: &'a Record, values: &mut Cursor<'v>, duration: Option<u64>) {
        self.lowerer.layout.clear();
        self.lowerer.layout.extend([self.original.class.0, record.path, 0]);
        self.start_event();
        if let Some(duration) = duration {
            self.add_leaf(Shape::DURATION, 0);
            self.out().put_word(duration);
        }
        let mut children = Vec::new();
        self.steps(&record.steps, values, &mut children);
        self.end_event();
        for mut group in children {
            (0..group.count).for_each(|_| self.record(group.record, &mut group.values, None));
        }
    }

    fn steps<'v>(
        &mut self,
        steps: &'a [Step],
        values: &mut Cursor<'v>,
        children: &mut Vec<ChildEvents<'a, 'v>>,
    ) {
        for step in steps {
            match step {
                Step::Word(leaf) => {
                    self.make_room(*leaf, 0);
                    self.out().put_word(values.word());
                }
                Step::Text(leaf) => self.text(*leaf, values.bytes()),
                Step::Hex(leaf) => self.text(*leaf, hex::encode(values.bytes()).as_bytes()),
                Step::Json(leaf, ty) => self.json(*leaf, ty, values),
                Step::Short { elements, long, ty } => match elements.get(..values.peek_word() as usize) {
                    Some(present) => {
                        self.note(values.word() + 1);
                        self.steps(present, values, children);
                    }
                    None => {
                        self.note(0);
                        self.json(*long, ty, values);
                    }
                },
                Step::Choice(options) => {
                    let chosen = self.note(values.word());
                    self.steps(&options[chosen as usize], values, children);
                }
                Step::Children { count, record, element } => {
                    let count = count.unwrap_or_else(|| self.note(values.word()));
                    children.push(ChildEvents { record, count, values: *values });
                    (0..count).for_each(|_| _ = values.skip(element));
                }
                Step::Repeat { count, element, .. } => {
                    let count = count.unwrap_or_else(|| self.twice(values.word()));
                    (0..count).for_each(|_| self.steps(element, values, children));
                }
                Step::Tagged(options) => {
                    let chosen = self.twice(values.word());
                    self.steps(&options[chosen as usize], values, children);
                }
            }
        }
    }

    fn note(&mut self, choice: u64) -> u64 {
        put_varint(&mut self.lowerer.choices, choice);
        choice
    }

    /// Once as the length or tag field, and once as part of the list or variant.
    fn twice(&mut self, word: u64) -> u64 {
        self.out().put_word(word);
        self.out().put_word(word);
        word
    }

    fn json(&mut self, leaf: Leaf, ty: &Type, values: &mut Cursor<'_>) {
        let mut json = std::mem::take(&mut self.lowerer.json);
        json.clear();
        json::put_value(&mut json, ty, values, Style::Exact);
        self.text(leaf, &json);
        self.lowerer.json = json;
    }

    fn text(&mut self, leaf: Leaf, original: &[u8]) {
        let escaped =
            (!text::is_storable(original, self.lowerer.capacity.nul_in_text)).then(|| text::escape(original));
        let (mut rest, mut parts) = (escaped.as_ref().map_or(original, String::as_bytes), 0);
        let longest = self.longest_text(leaf);
        while parts == 0 || !rest.is_empty() {
            let is_boundary = |&at: &usize| rest.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
            let (part, later) = rest.split_at((0..=longest.min(rest.len())).rfind(is_boundary).unwrap_or(0));
            self.make_room(leaf, part.len());
            self.out().put_bytes(part);
            (rest, parts) = (later, parts + 1);
        }
        if parts > 1 || escaped.is_some() {
            self.lowerer.escaped_texts += usize::from(escaped.is_some());
            self.lowerer.odd_texts.push((self.texts, parts << 1 | u64::from(escaped.is_some())));
        }
        self.texts += 1;
    }

    fn longest_text(&self, leaf: Leaf) -> usize {
        match &self.lowerer.capacity {
            Capacity { nested: true, .. } => usize::MAX,
            Capacity { event_bytes, .. } => {
                event_bytes.saturating_sub(LONGEST_NAME + self.leaf_cost(leaf)).max(4)
            }
        }
    }

    fn leaf_cost(&self, leaf: Leaf) -> usize {
        self.shape.leaves[leaf as usize].name.len() + SUFFIX_COST + FIELD_COST
    }

    /// Goes on in a continuation event, if this one has no room for another field.
    #[inline]
    fn make_room(&mut self, leaf: Leaf, text_bytes: usize) {
        let (capacity, fields) = (&self.lowerer.capacity, self.lowerer.layout.len() - LAYOUT_HEAD);
        if capacity.nested {
            return;
        }
        if fields > 0
            && (fields >= capacity.fields
                || self.cost + self.leaf_cost(leaf) + text_bytes > capacity.event_bytes)
        {
            self.end_event();
            self.lowerer.layout.truncate(LAYOUT_HEAD - 1);
            self.lowerer.layout.push(1);
            self.start_event();
        }
        self.add_leaf(leaf, text_bytes);
    }

    fn add_leaf(&mut self, leaf: Leaf, text_bytes: usize) {
        self.lowerer.layout.push(leaf);
        self.cost += self.leaf_cost(leaf) + text_bytes;
    }

    fn start_event(&mut self) {
        self.cost = LONGEST_NAME;
        self.lowerer.start_event(self.original.stream);
    }

    fn end_event(&mut self) {
        let class = self.lowerer.layouts.number(&self.lowerer.layout);
        self.lowerer.out.commit(Head { class, ..self.head });
    }

    fn out(&mut self) -> &mut Vec<u8> {
        self.lowerer.out.values_mut()
    }
}
