//! Makes names into keys that differ, because most JSON parsers keep only one of equal keys.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::put_string;
use crate::{
    data::{UniqueNames, short::Fragment},
    model::Field,
};

/// Up to this many names, comparing all pairs beats hashing.
const FEW: usize = 24;

/// A key for each name. A repeated name gets the first of `_2`, `_3`, ... that no name has.
pub fn unique_keys<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Cow<'a, str>> {
    let mut others = UniqueNames::without(names.clone());
    let mut seen = FxHashSet::default();
    names
        .map(|name| if seen.insert(name) { Cow::Borrowed(name) } else { others.claim(name).into() })
        .collect()
}

/// Whether two of `items` have the same `name`.
pub(crate) fn has_repeats<T>(items: &[T], name: impl Fn(&T) -> &[u8]) -> bool {
    if items.len() <= FEW {
        return (1..items.len()).any(|at| items[..at].iter().any(|item| name(item) == name(&items[at])));
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(items.len(), Default::default());
    !items.iter().all(|item| seen.insert(name(item)))
}

/// A key with its quotes and its colon, as we write it.
pub fn spell_key(key: &str) -> Fragment {
    let mut text = Vec::new();
    put_string(&mut text, key.as_bytes());
    text.push(b':');
    Fragment::new(text)
}

/// The fields of an object that is read many times.
pub struct KnownFields {
    /// Each is named by its key.
    pub(super) fields: Vec<Field>,
    pub(super) spelled: Vec<Fragment>,
}

impl KnownFields {
    /// Works out the keys of `fields`.
    pub fn new(fields: &[Field]) -> Self {
        let keys = unique_keys(fields.iter().map(|field| field.name.as_str()));
        Self {
            spelled: keys.iter().map(|key| spell_key(key)).collect(),
            fields: keys
                .into_iter()
                .zip(fields)
                .map(|(key, field)| Field::new(key, field.ty.clone()))
                .collect(),
        }
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }
}

/// The keys of some fields. Nothing is allocated for a few names that differ.
pub(super) struct Keys<'a> {
    fields: &'a [Field],
    renamed: Vec<Cow<'a, str>>,
}

impl<'a> Keys<'a> {
    pub fn of(fields: &'a [Field]) -> Self {
        let names = fields.iter().map(|field| field.name.as_str());
        let repeats = has_repeats(fields, |field| field.name.as_bytes());
        Self { fields, renamed: if repeats { unique_keys(names) } else { Vec::new() } }
    }

    pub fn of_distinct(fields: &'a [Field]) -> Self {
        Self { fields, renamed: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        self.renamed.get(index).map_or(self.fields[index].name.as_bytes(), |key| key.as_bytes())
    }
}
