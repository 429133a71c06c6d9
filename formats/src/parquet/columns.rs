//! Spreads rows over leaf columns, with Parquet's repetition and definition levels.

use parquet::{basic::LogicalType, schema::types::ColumnDescriptor};
use tracebridge_core::{
    json::{Style, put_value},
    model::Type,
    values::Cursor,
};

use super::layout::{Layout, Node, Part};

/// The entries of one leaf column.
#[derive(Debug, Default)]
pub(super) struct Leaf {
    /// The values, or where each ends in `bytes`.
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
    /// How many texts had bytes that are not UTF-8.
    pub mended_texts: u64,
    is_text: bool,
    is_nullable: bool,
    is_repeated: bool,
}

/// Where in a row's tree a value lies.
#[derive(Clone, Copy, Default)]
struct Levels {
    /// How many of the optional values and lists around it are present.
    definition: i16,
    /// The depth of the list in which it starts a new element, or 0 for a new row.
    repetition: i16,
}

/// The leaf columns for `rows`, which lie one after another.
pub(super) fn shred(layout: &Layout, rows: &[u8]) -> Vec<Leaf> {
    let mut leaves: Vec<_> = layout.schema.columns().iter().map(|column| Leaf::new(column)).collect();
    let mut rows = Cursor::new(rows);
    while !rows.rest().is_empty() {
        layout.row.shred(&mut Cursor::new(rows.bytes()), Levels::default(), &mut leaves);
    }
    leaves
}

impl Leaf {
    fn new(column: &ColumnDescriptor) -> Self {
        Self {
            is_text: column.logical_type_ref() == Some(&LogicalType::String),
            is_nullable: column.max_def_level() > 0,
            is_repeated: column.max_rep_level() > 0,
            ..Self::default()
        }
    }

    #[inline]
    fn push_levels(&mut self, levels: Levels) {
        if self.is_nullable {
            self.definitions.push(levels.definition);
        }
        if self.is_repeated {
            self.repetitions.push(levels.repetition);
        }
    }

    #[inline]
    fn push_word(&mut self, word: u64, levels: Levels) {
        self.words.push(word);
        self.push_levels(levels);
    }

    /// Ends the value that was appended to `bytes`.
    #[inline]
    fn end_bytes(&mut self, levels: Levels) {
        self.push_word(self.bytes.len() as u64, levels);
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8], levels: Levels) {
        // Readers refuse a whole file for one string that is not UTF-8.
        if self.is_text && !bytes.is_ascii() && str::from_utf8(bytes).is_err() {
            self.bytes.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
            self.mended_texts += 1;
        } else {
            self.bytes.extend_from_slice(bytes);
        }
        self.end_bytes(levels);
    }
}

impl Levels {
    fn inside(self) -> Self {
        Self { definition: self.definition + 1, ..self }
    }
}

impl Part {
    fn count_entries(&self, is_present: bool, cursor: &mut Cursor<'_>) -> u64 {
        if is_present { self.node.count_entries(cursor) } else { self.leaves.len() as u64 }
    }

    fn count_list_entries(&self, count: u64, cursor: &mut Cursor<'_>) -> u64 {
        let bytes_before = cursor.rest().len();
        let first = self.count_entries(count > 0, cursor);
        // Elements without bytes are all alike.
        if cursor.rest().len() == bytes_before {
            return first.saturating_mul(count.max(1));
        }
        (1..count).map(|_| self.count_entries(true, cursor)).fold(first, u64::saturating_add)
    }

    #[inline]
    fn shred(&self, is_present: bool, cursor: &mut Cursor<'_>, levels: Levels, leaves: &mut [Leaf]) {
        if is_present {
            self.node.shred(cursor, levels.inside(), leaves);
        } else {
            leaves[self.leaves.clone()].iter_mut().for_each(|leaf| leaf.push_levels(levels));
        }
    }
}

impl Node {
    /// Whether a value can have any number of entries for which it has no bytes: it has a list of
    /// empty structs, or of values with absent parts.
    pub(super) fn can_swell(&self, in_list: bool) -> bool {
        match self {
            Self::Word(_) | Self::Bytes(_) | Self::Json(_) | Self::Labelled(..) | Self::Hidden(_) => false,
            Self::Struct(members) => members.iter().any(|member| member.can_swell(in_list)),
            Self::Unit(_) => in_list,
            Self::List { element, .. } => in_list || element.node.can_swell(true),
            Self::Optional(inner) => in_list || inner.node.can_swell(false),
            Self::Variant(options) => in_list || options.iter().any(|option| option.node.can_swell(false)),
        }
    }

    /// Steps over a value, and returns how many entries it has in all columns.
    pub(super) fn count_entries(&self, cursor: &mut Cursor<'_>) -> u64 {
        match self {
            Self::Word(_) | Self::Labelled(..) => _ = cursor.word(),
            Self::Bytes(_) | Self::Json(_) => _ = cursor.bytes(),
            Self::Hidden(ty) => _ = cursor.skip(ty),
            Self::Unit(_) => {}
            Self::Struct(members) => {
                return members
                    .iter()
                    .map(|member| member.count_entries(cursor))
                    .fold(0, u64::saturating_add);
            }
            Self::List { count, element, .. } => {
                let count = count.unwrap_or_else(|| cursor.word());
                return element.count_list_entries(count, cursor);
            }
            Self::Optional(inner) => return inner.count_entries(cursor.word() != 0, cursor),
            Self::Variant(options) => {
                let chosen = cursor.word();
                let counts =
                    (0..).zip(options).map(|(index, option)| option.count_entries(index == chosen, cursor));
                return counts.fold(0, u64::saturating_add);
            }
        }
        1
    }

    #[inline(always)]
    fn shred(&self, cursor: &mut Cursor<'_>, levels: Levels, leaves: &mut [Leaf]) {
        match self {
            Self::Word(leaf) => leaves[*leaf].push_word(cursor.word(), levels),
            _ => self.shred_other(cursor, levels, leaves),
        }
    }

    fn shred_other(&self, cursor: &mut Cursor<'_>, levels: Levels, leaves: &mut [Leaf]) {
        match self {
            Self::Word(_) => self.shred(cursor, levels, leaves),
            Self::Bytes(leaf) => leaves[*leaf].push_bytes(cursor.bytes(), levels),
            Self::Json(leaf) => {
                put_value(&mut leaves[*leaf].bytes, &Type::Dynamic, cursor, Style::Readable);
                leaves[*leaf].end_bytes(levels);
            }
            Self::Labelled(leaf, index) => {
                let word = cursor.word();
                leaves[*leaf].push_word(word, levels);
                let labels = &mut leaves[leaf + 1];
                let mut found = false;
                for name in index.names(word) {
                    if found {
                        labels.bytes.push(b'|');
                    }
                    labels.bytes.extend_from_slice(name.as_bytes());
                    found = true;
                }
                if found { labels.end_bytes(levels.inside()) } else { labels.push_levels(levels) }
            }
            Self::Unit(leaf) => leaves[*leaf].push_word(1, levels),
            Self::Hidden(ty) => _ = cursor.skip(ty),
            Self::Struct(members) => members.iter().for_each(|member| member.shred(cursor, levels, leaves)),
            Self::List { count, depth, element } => {
                let count = count.unwrap_or_else(|| cursor.word());
                element.shred(count > 0, cursor, levels, leaves);
                (1..count).for_each(|_| {
                    element.shred(true, cursor, Levels { repetition: *depth, ..levels }, leaves)
                });
            }
            Self::Optional(inner) => inner.shred(cursor.word() != 0, cursor, levels, leaves),
            Self::Variant(options) => {
                let chosen = cursor.word();
                for (index, option) in (0..).zip(options) {
                    option.shred(index == chosen, cursor, levels, leaves);
                }
            }
        }
    }
}
