//! Writes a text once, and its number from then on.

use rustc_hash::FxHashMap;

use tracebridge_core::short::Fragment;

use super::{
    layout::{annotation, event, interned},
    proto::PutProto,
};

/// Bounds on each table. Texts beyond them are written out wherever they occur.
const MOST_TEXTS: usize = 1 << 16;
const LONGEST_TEXT: usize = 256;

/// What a text is used as. Each use has its own numbers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Use {
    Category,
    EventName,
    Key,
    Value,
}

impl Use {
    pub const ALL: [Self; 4] = [Self::Category, Self::EventName, Self::Key, Self::Value];

    /// The fields for its table, for a number from that table, and for a text written out.
    #[inline(always)]
    pub fn fields(self) -> (u32, u32, u32) {
        match self {
            Self::Category => (interned::CATEGORIES, event::CATEGORY_IIDS, event::CATEGORIES),
            Self::EventName => (interned::EVENT_NAMES, event::NAME_IID, event::NAME),
            Self::Key => (interned::ANNOTATION_NAMES, annotation::NAME_IID, annotation::NAME),
            Self::Value => (interned::ANNOTATION_STRINGS, annotation::STRING_IID, annotation::STRING),
        }
    }
}

/// The texts that have a number.
#[derive(Debug, Default)]
pub(super) struct Interner {
    tables: [FxHashMap<Box<[u8]>, u32>; 4],
    /// The entries that the packet being written has to declare.
    pub fresh: Vec<u8>,
    /// Room to build a text in.
    pub scratch: Vec<u8>,
    keeps_stray_bytes: bool,
    is_off: bool,
}

impl Interner {
    /// One that leaves texts as they are, also those that are not UTF-8.
    pub fn exact() -> Self {
        Self { keeps_stray_bytes: true, ..Self::default() }
    }

    /// The same, for a sequence on which every text is written out.
    pub fn off() -> Self {
        Self { is_off: true, ..Self::exact() }
    }

    /// Appends the field that gives `text` its `purpose`.
    #[inline(always)]
    pub fn put(&mut self, out: &mut Vec<u8>, purpose: Use, text: &[u8]) {
        match self.tables[purpose as usize].get(text) {
            Some(&iid) => out.number(purpose.fields().1, iid.into()),
            None => self.put_new(out, purpose, text),
        }
    }

    /// The field that [`Interner::put`] would append, to be copied into many events.
    pub fn field(&mut self, purpose: Use, text: &str) -> Fragment {
        let mut bytes = Vec::new();
        self.put(&mut bytes, purpose, text.as_bytes());
        Fragment::new(bytes)
    }

    fn put_new(&mut self, out: &mut Vec<u8>, purpose: Use, text: &[u8]) {
        let (table, (table_field, iid_field, text_field)) =
            (&mut self.tables[purpose as usize], purpose.fields());
        let lossy = (!self.keeps_stray_bytes).then(|| String::from_utf8_lossy(text));
        let valid = lossy.as_ref().map_or(text, |lossy| lossy.as_bytes());
        if table.len() == MOST_TEXTS || text.len() > LONGEST_TEXT || self.is_off {
            return out.text(text_field, valid);
        }
        let iid = table.len() as u32 + 1;
        table.insert(text.into(), iid);
        self.fresh.message(table_field, |entry| {
            entry.number(interned::IID, iid.into());
            entry.text(interned::TEXT, valid);
        });
        out.number(iid_field, iid.into());
    }
}
