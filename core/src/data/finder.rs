//! Picks single fields out of events, by paths that are resolved once for each class.

use super::values::{Cursor, WORD};
use crate::model::{Class, Fact, Field, Role, Semantics, Type};

/// How many fields one finder can pick.
const SLOTS: usize = 24;
const _: () = assert!((Fact::PreviousState as usize) < SLOTS);

/// One of the fields that a [`Finder`] picks.
#[derive(Clone, Copy, Debug)]
pub struct Slot(pub(crate) usize);

impl From<Fact> for Slot {
    #[inline]
    fn from(fact: Fact) -> Self {
        Self(fact as usize)
    }
}

/// Where some numbers and texts lie in the events of one class.
#[derive(Clone, Debug, Default)]
pub struct Finder {
    /// By slot: the offset of a field that has only words before it. And a bit for each such slot.
    fixed_offsets: [u32; SLOTS],
    fixed: u32,
    /// Each field from the first that is no word to the last that is picked, with a bit for each slot that
    /// it fills. And where they start.
    steps: Vec<(Type, u32)>,
    steps_start: usize,
    /// By slot: the type without any `Optional`, and the index of the class's field that it is or lies in.
    found: [Option<(Type, usize)>; SLOTS],
    /// A bit for each slot that holds a text.
    texts: u32,
}

/// A field that is no struct.
struct Leaf<'a> {
    path: String,
    ty: &'a Type,
    index: usize,
}

fn leaves(class: &Class) -> Vec<Leaf<'_>> {
    fn add<'a>(start: &str, field: &'a Field, index: usize, leaves: &mut Vec<Leaf<'a>>) {
        let path = [start, &field.name].concat();
        match &field.ty {
            Type::Struct(members) => {
                members.iter().for_each(|it| add(&format!("{path}."), it, index, leaves))
            }
            ty => leaves.push(Leaf { path, ty, index }),
        }
    }
    let mut leaves = Vec::new();
    for (index, (role, field)) in class.fields().enumerate() {
        add(if role == Role::Payload { "" } else { "context." }, field, index, &mut leaves);
    }
    leaves
}

fn required(ty: &Type) -> &Type {
    if let Type::Optional(inner) = ty { inner } else { ty }
}

const TEXT: &str = "a text";
const NUMBER: &str = "a number";
const EITHER: &str = "a number or a text";
const INTEGER: &str = "an integer";

impl Fact {
    /// What a field has to be to hold it.
    pub(crate) fn kind(self) -> &'static str {
        use Fact::*;
        match self {
            ProcessName | ThreadName | Name | TaskName | TaskProgram | TaskProcessName | PreviousName => TEXT,
            Track | Key | Flow | FlowEnd => EITHER,
            Value | Unfinished => NUMBER,
            _ => INTEGER,
        }
    }

    fn takes(self, ty: &Type) -> bool {
        let kinds: &[_] = match ty {
            Type::Text => &[TEXT, EITHER],
            Type::Integer(_) => &[INTEGER, NUMBER, EITHER],
            Type::Bool | Type::Float(_) => &[NUMBER, EITHER],
            _ => &[],
        };
        kinds.contains(&self.kind())
    }

    /// The same for a class that states the fact itself, and so has more choices than a profile.
    fn takes_stated(self, ty: &Type) -> bool {
        match (self, ty) {
            (Self::Process | Self::Thread, Type::Text) => true,
            (Self::Flow | Self::FlowEnd, Type::List(element)) => element.is_word(),
            _ => self.takes(ty),
        }
    }
}

impl Finder {
    /// The finder of the facts that `semantics` state of `class`.
    pub fn of(class: &Class, semantics: &Semantics) -> Self {
        let facts = semantics.facts.iter().map(|(&fact, path)| (Slot::from(fact), path.as_str(), Some(fact)));
        Self::new(class, facts)
    }

    /// The finder of the numbers or texts at `paths`, each in the slot of its index.
    pub(crate) fn at<'a>(class: &Class, paths: impl Iterator<Item = &'a str>) -> Self {
        Self::new(class, paths.take(SLOTS).enumerate().map(|(index, path)| (Slot(index), path, None)))
    }

    /// The paths of all fields of `class`.
    pub(crate) fn paths(class: &Class) -> Vec<String> {
        leaves(class).into_iter().map(|leaf| leaf.path).collect()
    }

    /// The first of `paths` at which `class` has a field that can hold `fact`.
    pub(crate) fn first<'a>(class: &Class, fact: Fact, paths: &'a [String]) -> Option<&'a String> {
        let leaves = leaves(class);
        paths
            .iter()
            .find(|path| leaves.iter().any(|leaf| leaf.path == **path && fact.takes(required(leaf.ty))))
    }

    fn new<'a>(class: &Class, wanted: impl Iterator<Item = (Slot, &'a str, Option<Fact>)>) -> Self {
        let leaves = leaves(class);
        let mut finder =
            Self { steps: leaves.iter().map(|leaf| (leaf.ty.clone(), 0)).collect(), ..Self::default() };
        for (Slot(slot), path, fact) in wanted {
            let fact = fact.unwrap_or(Fact::Key);
            let suits = |leaf: &Leaf<'_>| leaf.path == path && fact.takes_stated(required(leaf.ty));
            if let Some(at) = leaves.iter().position(suits) {
                finder.steps[at].1 |= 1 << slot;
                finder.texts |= u32::from(*required(leaves[at].ty) == Type::Text) << slot;
                finder.found[slot] = Some((required(leaves[at].ty).clone(), leaves[at].index));
            }
        }
        finder.fix_offsets();
        while finder.steps.pop_if(|(_, slots)| *slots == 0).is_some() {}
        finder
    }

    /// Takes the fields whose offset is the same in every event out of the steps.
    fn fix_offsets(&mut self) {
        let words = self.steps.iter().take_while(|(ty, _)| ty.is_word()).count();
        let is_next_fixed = self.steps.get(words).is_some_and(|(ty, _)| !matches!(ty, Type::Optional(_)));
        for (index, (_, slots)) in self.steps[..words + usize::from(is_next_fixed)].iter_mut().enumerate() {
            for slot in (0..SLOTS).filter(|slot| *slots >> slot & 1 != 0) {
                self.fixed_offsets[slot] = (index * WORD) as u32;
            }
            self.fixed |= std::mem::take(slots);
        }
        self.steps.drain(..words);
        self.steps_start = words * WORD;
    }

    /// Whether the class has the field.
    #[inline]
    pub fn has(&self, slot: impl Into<Slot>) -> bool {
        self.type_of(slot).is_some()
    }

    /// The field's type, without any `Optional`.
    #[inline]
    pub fn type_of(&self, slot: impl Into<Slot>) -> Option<&Type> {
        self.found.get(slot.into().0)?.as_ref().map(|(ty, _)| ty)
    }

    /// The index among the class's fields of the one that holds `fact`, or that it lies in.
    pub fn field_of(&self, fact: Fact) -> Option<usize> {
        self.found[fact as usize].as_ref().map(|&(_, index)| index)
    }

    /// Locates the fields among an event's values.
    #[inline(always)]
    pub fn read<'a>(&'a self, values: &'a [u8]) -> Facts<'a> {
        let mut facts = Facts { finder: self, values, offsets: self.fixed_offsets, present: self.fixed };
        let mut cursor = Cursor::new(values);
        cursor.take(self.steps_start);
        for (ty, slots) in &self.steps {
            let (mut value, mut slots) = (cursor, *slots);
            if slots != 0 && matches!(ty, Type::Optional(_)) && value.word() == 0 {
                slots = 0;
            }
            facts.present |= slots;
            while slots != 0 {
                facts.offsets[slots.trailing_zeros() as usize] = (values.len() - value.rest().len()) as u32;
                slots &= slots - 1;
            }
            cursor.skip(ty);
        }
        facts
    }
}

/// The top bits of an id that stands for a text. No address or thread's number has them.
const MADE_UP: u64 = 0x7e57 << 48;

#[cold]
fn id_of_text(text: &[u8]) -> Option<u64> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    number.or_else(|| (!text.is_empty()).then(|| MADE_UP | hash(text) >> 16))
}

/// The picked fields of one event.
pub struct Facts<'a> {
    finder: &'a Finder,
    values: &'a [u8],
    offsets: [u32; SLOTS],
    present: u32,
}

impl<'a> Facts<'a> {
    /// Whether the event's class has the field.
    #[inline]
    pub fn has(&self, fact: Fact) -> bool {
        self.finder.has(fact)
    }

    /// A number as it is stored. None for a text.
    #[inline(always)]
    pub fn word(&self, slot: impl Into<Slot>) -> Option<u64> {
        let word = self.cursor(slot.into(), false)?.rest().first_chunk();
        Some(word.map_or(0, |word| u64::from_le_bytes(*word)))
    }

    /// A CPU's, a thread's or a process's number, if it is known.
    #[inline(always)]
    pub fn id(&self, fact: Fact) -> Option<u64> {
        self.is_there(fact.into()).then_some(())?;
        let id = match self.word(fact) {
            Some(word) => Some(word),
            None => id_of_text(self.text(fact)),
        };
        id.filter(|&id| id != u64::MAX && id != u64::from(u32::MAX))
    }

    /// Whether `id` was made up for a thread or a process that the trace knows only by a text.
    pub fn is_made_up(id: u64) -> bool {
        id >> 48 == MADE_UP >> 48
    }

    /// Shows `visit` each number of a list, or else the one [`Facts::key`].
    #[inline(always)]
    pub fn each_key(&self, fact: Fact, mut visit: impl FnMut(u64)) {
        if !self.is_there(fact.into()) {
            return;
        }
        match (self.cursor(fact.into(), false), self.finder.type_of(fact)) {
            (Some(mut list), Some(Type::List(_))) => (0..list.word()).for_each(|_| visit(list.word())),
            _ => self.key(fact).into_iter().for_each(visit),
        }
    }

    /// A text, which is empty if there is none.
    #[inline(always)]
    pub fn text(&self, slot: impl Into<Slot>) -> &'a [u8] {
        self.cursor(slot.into(), true).map_or(&[], |mut cursor| cursor.bytes())
    }

    /// A number, or the hash of a text.
    #[inline(always)]
    pub fn key(&self, slot: impl Into<Slot>) -> Option<u64> {
        let slot = slot.into();
        self.is_there(slot).then(|| self.word(slot).unwrap_or_else(|| hash(self.text(slot))))
    }

    #[inline(always)]
    fn is_there(&self, slot: Slot) -> bool {
        slot.0 < SLOTS && self.present >> slot.0 & 1 != 0
    }

    #[inline(always)]
    fn cursor(&self, slot: Slot, is_text: bool) -> Option<Cursor<'a>> {
        if !self.is_there(slot) || (self.finder.texts >> slot.0 & 1 != 0) != is_text {
            return None;
        }
        self.values.get(self.offsets[slot.0] as usize..).map(Cursor::new)
    }
}

#[inline(never)]
fn hash(text: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(text)
}
