//! Turns one entry into the sketch of an event.

use std::{borrow::Cow, ops::Range};

use tracebridge_core::values::PutValues;

use super::{
    classes::note,
    scan::{Fault, Scalar, Scanner, Spellings, Word},
};
use crate::{
    chrome::{
        hints::{DURATION_TEXT, KEY, SPELLINGS, TIME_TEXT},
        numbers::{self, Spelling},
    },
    shared::phases::{id_has_name, key_of},
    shared::sketch::{Item, Kind, Part, Sketch, put_sized},
};

/// How far before 0 a time can be, in seconds.
pub(super) const EARLIEST: i64 = -1_000_000;

/// The keys that mean something.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Name,
    Category,
    Phase,
    Time,
    Duration,
    Process,
    Id,
    SecondId,
    Scope,
    Other,
}

impl Key {
    #[inline]
    fn of(key: &[u8]) -> Self {
        match key {
            b"name" => Self::Name,
            b"cat" => Self::Category,
            b"ph" => Self::Phase,
            b"ts" => Self::Time,
            b"dur" => Self::Duration,
            b"pid" => Self::Process,
            b"id" => Self::Id,
            b"id2" => Self::SecondId,
            b"scope" => Self::Scope,
            _ => Self::Other,
        }
    }
}

enum Value<'a> {
    Scalar(Scalar<'a>),
    /// An object or an array, by its place among the packed values.
    Packed(Range<usize>),
    /// The arguments, which are in the sketch already.
    Arguments,
}

struct Member<'a> {
    key: Cow<'a, [u8]>,
    value: Value<'a>,
}

/// When an entry happened, in nanoseconds from the file's base.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub start: Option<i64>,
    pub duration: Option<i64>,
}

/// Reads entries that borrow from one text.
pub(super) struct EntryReader<'a> {
    pub sketch: Sketch,
    /// Any member may decide what an earlier one means, so all are gathered first.
    members: Vec<Member<'a>>,
    /// By key: the index of its last member.
    places: [usize; Key::Other as usize + 1],
    packed: Vec<u8>,
    spellings: Spellings,
    depth: u64,
}

impl<'a> EntryReader<'a> {
    /// `depth` is how deep values may nest.
    pub fn new(depth: u64) -> Self {
        let (sketch, spellings) = (Sketch::default(), Spellings::default());
        Self { sketch, members: Vec::new(), places: Default::default(), packed: Vec::new(), spellings, depth }
    }

    /// Reads the object that is next into the sketch.
    #[inline]
    pub fn read(&mut self, scanner: &mut Scanner<'a>) -> Result<Times, Fault> {
        self.gather(scanner)?;
        let phase = match self.value(Key::Phase) {
            Some(Value::Scalar(Scalar::Text(text))) if text.len() == 1 => Some(text[0]),
            _ => None,
        };
        let nanos = |key| numbers::nanos(self.text(key));
        let start = nanos(Key::Time).filter(|it| phase != Some(b'M') && it.0 >= EARLIEST * 1_000_000_000);
        let duration =
            start.filter(|_| phase == Some(b'X')).and_then(|_| nanos(Key::Duration)).filter(|it| it.0 >= 0);
        if let Some(phase) = phase {
            self.add_phase(phase);
        }
        for (index, Member { key, value }) in self.members.iter().enumerate() {
            let (sketch, is) = (&mut self.sketch, |key: Key| self.places[key as usize] == index);
            match (value, start.filter(|_| is(Key::Time)), duration.filter(|_| is(Key::Duration))) {
                (Value::Arguments, ..) => sketch.add(Item::Note(note::ARGUMENTS), b""),
                (Value::Packed(range), ..) => {
                    sketch.field(Part::Context, Kind::Dynamic, key).put_bytes(&self.packed[range.clone()]);
                }
                (Value::Scalar(value), Some((_, is_exact)), _) => add_time(sketch, TIME, value, is_exact),
                (Value::Scalar(value), _, Some((_, is_exact))) => add_time(sketch, DURATION, value, is_exact),
                (Value::Scalar(Scalar::Text(text)), ..) if is(Key::Name) => sketch.add(Item::Name, text),
                (Value::Scalar(Scalar::Text(text)), ..) if is(Key::Category) => {
                    sketch.add(Item::Category, text)
                }
                (Value::Scalar(value), ..) => add_context(sketch, key, value)?,
            }
        }
        if !self.spellings.words.is_empty() {
            let list = self.sketch.field(Part::Hidden, Kind::Words, SPELLINGS.as_bytes());
            list.put_word(self.spellings.words.len() as u64);
            self.spellings.words.iter().for_each(|&word| list.put_word(word));
        }
        Ok(Times { start: start.map(|it| it.0), duration: duration.map(|it| it.0) })
    }

    /// Whether the entry that was just read has what those of real traces do.
    pub fn looks_real(&self) -> bool {
        self.text(Key::Phase).len() == 1 && (self.value(Key::Time).or(self.value(Key::Process))).is_some()
    }

    #[inline]
    fn gather(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Fault> {
        self.sketch.clear();
        self.members.clear();
        self.places.fill(usize::MAX);
        self.packed.clear();
        self.spellings.clear();
        let mut has_arguments = false;
        scanner.members(|scanner, key| {
            let value = match scanner.scalar()? {
                Some(scalar) => Value::Scalar(scalar),
                None if *key == *b"args" && !has_arguments && scanner.peek()? == b'{' => {
                    has_arguments = true;
                    scanner.members(|scanner, key| self.add_argument(scanner, &key))?;
                    Value::Arguments
                }
                None => {
                    let start = self.packed.len();
                    scanner.pack(&mut self.packed, self.depth, &mut self.spellings)?;
                    Value::Packed(start..self.packed.len())
                }
            };
            self.places[Key::of(&key) as usize] = self.members.len();
            self.members.push(Member { key, value });
            Ok(())
        })
    }

    fn add_argument(&mut self, scanner: &mut Scanner<'a>, key: &[u8]) -> Result<(), Fault> {
        match scanner.scalar()? {
            Some(Scalar::Text(text)) => {
                self.spellings.add(Spelling::Shortest);
                self.sketch.field(Part::Payload, Kind::Text, key).put_bytes(&text);
            }
            Some(Scalar::Word(text)) => {
                let word = Word::of(text)?;
                if let Word::Double(_, spelling) = word {
                    self.spellings.add(spelling);
                }
                add_word(&mut self.sketch, Part::Payload, key, word, text);
            }
            None => {
                let out = self.sketch.field(Part::Payload, Kind::Dynamic, key);
                put_sized(out, |out| scanner.pack(out, self.depth, &mut self.spellings))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn value(&self, key: Key) -> Option<&Value<'a>> {
        self.members.get(self.places[key as usize]).map(|member| &member.value)
    }

    /// The bytes of a value of any type. Empty if there is none.
    #[inline]
    fn text(&self, key: Key) -> &[u8] {
        match self.value(key) {
            Some(Value::Scalar(Scalar::Text(text))) => text,
            Some(Value::Scalar(Scalar::Word(text))) => text,
            Some(Value::Packed(range)) => &self.packed[range.clone()],
            Some(Value::Arguments) | None => &[],
        }
    }

    #[inline]
    fn add_phase(&mut self, phase: u8) {
        self.sketch.add(Item::Note(note::PHASE), &[phase]);
        if phase == b'M' {
            self.sketch.add(Item::Typed, b"");
        }
        let Some(has_name) = id_has_name(phase) else { return };
        let name = if has_name { self.text(Key::Name) } else { &[] };
        let is_local = memchr::memmem::find(self.text(Key::SecondId), b"local").is_some();
        let process = if is_local { self.text(Key::Process) } else { &[] };
        let [category, id, second_id, scope] =
            [Key::Category, Key::Id, Key::SecondId, Key::Scope].map(|key| self.text(key));
        let key = key_of(&[category, id, second_id, scope, name, process]);
        self.sketch.field(Part::Hidden, Kind::Hex, KEY.as_bytes()).put_word(key);
    }
}

/// The notes for a time without and with quotes, and its hidden field.
type Timing = (u8, u8, &'static str);
const TIME: Timing = (note::TIME, note::QUOTED_TIME, TIME_TEXT);
const DURATION: Timing = (note::DURATION, note::QUOTED_DURATION, DURATION_TEXT);

#[inline]
fn add_time(sketch: &mut Sketch, (bare, quoted, hidden): Timing, value: &Scalar<'_>, is_exact: bool) {
    let (note, text) = match value {
        Scalar::Word(text) => (bare, *text),
        Scalar::Text(text) => (quoted, &**text),
    };
    sketch.add(Item::Note(note), b"");
    if note == quoted || !is_exact {
        sketch.field(Part::Hidden, Kind::Text, hidden.as_bytes()).put_bytes(text);
    }
}

#[inline]
fn add_context(sketch: &mut Sketch, key: &[u8], value: &Scalar<'_>) -> Result<(), Fault> {
    let text = match value {
        Scalar::Word(text) => text,
        Scalar::Text(text) => {
            if let (b"s" | b"bp", [letter]) = (key, &**text) {
                sketch.add(Item::Note(if key == b"s" { note::SCOPE } else { note::BINDING }), &[*letter]);
            }
            sketch.field(Part::Context, Kind::Text, key).put_bytes(text);
            return Ok(());
        }
    };
    let word = match Word::of(text)? {
        Word::Double(id, Spelling::Shortest)
            if matches!(key, b"pid" | b"tid") && f64::from(id as i32) == id =>
        {
            Word::Signed(id as i64)
        }
        Word::Double(value, Spelling::Digits(_) | Spelling::Text) => {
            sketch.add(Item::Note(note::NUMBER), b"");
            Word::Double(value, Spelling::Text)
        }
        word @ Word::Bool(true) if matches!(key, b"flow_in" | b"flow_out") => {
            sketch.add(Item::Note(if key == b"flow_in" { note::FLOW_IN } else { note::FLOW_OUT }), b"");
            word
        }
        word => word,
    };
    add_word(sketch, Part::Context, key, word, text);
    Ok(())
}

#[inline(always)]
fn add_word(sketch: &mut Sketch, part: Part, key: &[u8], word: Word, text: &[u8]) {
    /// MessagePack for `null`.
    const NIL: &[u8] = &[0xc0];
    match word {
        Word::Null => sketch.field(part, Kind::Dynamic, key).put_bytes(NIL),
        Word::Bool(value) => sketch.field(part, Kind::Bool, key).put_word(value.into()),
        Word::Signed(number) => sketch.field(part, Kind::Signed, key).put_word(number as u64),
        Word::Unsigned(number) => sketch.field(part, Kind::Unsigned, key).put_word(number),
        Word::Double(_, Spelling::Text) => sketch.field(part, Kind::Text, key).put_bytes(text),
        Word::Double(value, _) => sketch.field(part, Kind::Float, key).put_word(value.to_bits()),
    }
}
