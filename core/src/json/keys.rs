//! Makes names into keys that differ, because most JSON parsers keep only one of equal keys.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::Field;

/// Up to this many names, comparing all pairs beats hashing.
const FEW: usize = 24;

/// A key for each name. A repeated name gets the first of `_2`, `_3`, ... that no name has.
pub fn unique_keys<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Cow<'a, str>> {
    let given: FxHashSet<_> = names.clone().collect();
    let mut last_suffix = FxHashMap::<_, u64>::default();
    let key = |name| {
        let suffix = last_suffix.entry(name).or_default();
        loop {
            *suffix += 1;
            if *suffix == 1 {
                return Cow::Borrowed(name);
            }
            let key = format!("{name}_{suffix}");
            if !given.contains(key.as_str()) {
                return Cow::Owned(key);
            }
        }
    };
    names.map(key).collect()
}

/// Whether two of `items` have the same `name`.
pub(crate) fn has_repeats<T>(items: &[T], name: impl Fn(&T) -> &[u8]) -> bool {
    if items.len() <= FEW {
        return (1..items.len()).any(|at| items[..at].iter().any(|item| name(item) == name(&items[at])));
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(items.len(), Default::default());
    !items.iter().all(|item| seen.insert(name(item)))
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

    pub fn get(&self, index: usize) -> &[u8] {
        self.renamed.get(index).map_or(self.fields[index].name.as_bytes(), |key| key.as_bytes())
    }
}
