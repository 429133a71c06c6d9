//! The name and the payload of one event, as they are found in its text.

use tracebridge_core::{
    model::{Field, Type},
    values::PutValues,
};

use crate::shared::tracepoints::hex;

/// No UTF-8 holds this byte, so it ends the names in a shape.
const END: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Hex,
    Text,
    HexList,
    TextList,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Signed, Self::Unsigned, Self::Hex, Self::Text, Self::HexList, Self::TextList];

    pub fn ty(self) -> Type {
        match self {
            Self::Signed => Type::signed(64),
            Self::Unsigned => Type::unsigned(64),
            Self::Hex => hex(64),
            Self::Text => Type::Text,
            Self::HexList => Type::list(hex(64)),
            Self::TextList => Type::list(Type::Text),
        }
    }
}

/// All names are ASCII.
#[derive(Default)]
pub struct Fields {
    /// The event's name, and the name and the kind of each field.
    pub shape: Vec<u8>,
    pub values: Vec<u8>,
}

impl Fields {
    /// Starts an event whose name is made of `parts`.
    pub fn start(&mut self, parts: &[&[u8]]) {
        self.shape.clear();
        self.values.clear();
        parts.iter().for_each(|part| self.shape.extend_from_slice(part));
        self.shape.push(END);
    }

    /// Forgets the fields, and keeps the event's name.
    pub fn restart(&mut self) {
        self.shape.truncate(self.name().len() + 1);
        self.values.clear();
    }

    #[inline]
    fn declare(&mut self, name: &[u8], kind: Kind) {
        self.shape.push(kind as u8);
        self.shape.extend_from_slice(name);
        self.shape.push(END);
    }

    /// Adds an integer of `kind`.
    #[inline]
    pub fn word(&mut self, name: impl AsRef<[u8]>, kind: Kind, word: u64) {
        self.declare(name.as_ref(), kind);
        self.values.put_word(word);
    }

    #[inline]
    pub fn signed(&mut self, name: impl AsRef<[u8]>, number: i64) {
        self.word(name, Kind::Signed, number as u64);
    }

    #[inline]
    pub fn text(&mut self, name: impl AsRef<[u8]>, text: &[u8]) {
        self.declare(name.as_ref(), Kind::Text);
        self.values.put_bytes(text);
    }

    /// Adds `message`, unless it is empty.
    pub fn message(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.text("message", text);
        }
    }

    /// Adds a list, unless an element is `None`.
    pub fn hex_list(&mut self, name: &str, words: impl Iterator<Item = Option<u64>> + Clone) -> Option<()> {
        self.values.put_word(words.clone().try_fold(0, |count, word| word.map(|_| count + 1))?);
        self.declare(name.as_bytes(), Kind::HexList);
        words.flatten().for_each(|word| self.values.put_word(word));
        Some(())
    }

    pub fn text_list<'a>(&mut self, name: &str, texts: impl Iterator<Item = &'a [u8]> + Clone) {
        self.declare(name.as_bytes(), Kind::TextList);
        self.values.put_word(texts.clone().count() as u64);
        texts.for_each(|text| self.values.put_bytes(text));
    }

    pub fn name(&self) -> &[u8] {
        self.shape.split(|&byte| byte == END).next().unwrap_or_default()
    }

    /// The name and the kind of each field.
    pub fn declared(&self) -> impl Iterator<Item = (&[u8], Kind)> {
        let fields = self.shape.split(|&byte| byte == END).skip(1);
        fields
            .filter_map(|field| field.split_first())
            .map(|(&kind, name)| (name, Kind::ALL[usize::from(kind)]))
    }

    pub fn payload(&self) -> Vec<Field> {
        self.declared().map(|(name, kind)| Field::new(String::from_utf8_lossy(name), kind.ty())).collect()
    }
}
