//! Finds the labels of a number, or the option that it selects, without a pass over all of them.

use crate::model::{Integer, Meaning};

/// Numbered owners of inclusive ranges, such as labels, searchable by value.
#[derive(Clone, Debug, Default)]
pub struct RangeIndex {
    /// Sorted by `low`. They also form a binary tree, in which a slice's root is its middle.
    entries: Vec<Entry>,
    overlaps: bool,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    low: i128,
    high: i128,
    /// The highest value in the subtree that it is the root of.
    subtree_high: i128,
    owner: usize,
}

impl RangeIndex {
    /// The index of `owners`, each given as its ranges.
    pub fn new(owners: impl IntoIterator<Item = impl AsRef<[(i128, i128)]>>) -> Self {
        let mut entries = Vec::new();
        for (owner, ranges) in owners.into_iter().enumerate() {
            for &(low, high) in ranges.as_ref().iter().filter(|(low, high)| low <= high) {
                entries.push(Entry { low, high, subtree_high: high, owner });
            }
        }
        entries.sort_unstable_by_key(|entry| entry.low);
        set_subtree_highs(&mut entries);
        let overlaps = !entries.is_sorted_by(|earlier, later| earlier.high < later.low);
        Self { entries, overlaps }
    }

    /// The lowest owner of a range that holds `value`.
    #[inline]
    pub fn first(&self, value: i128) -> Option<usize> {
        if self.overlaps {
            return self.all([value]).first().copied();
        }
        let not_above = self.entries.partition_point(|entry| entry.low <= value);
        let entry = self.entries[..not_above].last()?;
        (value <= entry.high).then_some(entry.owner)
    }

    /// The owners of the ranges that hold any of `values`, in order and each once.
    fn all(&self, values: impl IntoIterator<Item = i128>) -> Vec<usize> {
        let mut owners = Vec::new();
        for value in values {
            collect_owners(&self.entries, value, &mut owners);
        }
        owners.sort_unstable();
        owners.dedup();
        owners
    }
}

/// Returns the highest value in `entries`.
fn set_subtree_highs(entries: &mut [Entry]) -> i128 {
    let (left, [root, right @ ..]) = entries.split_at_mut(entries.len() / 2) else { return i128::MIN };
    root.subtree_high = root.high.max(set_subtree_highs(left)).max(set_subtree_highs(right));
    root.subtree_high
}

fn collect_owners(entries: &[Entry], value: i128, owners: &mut Vec<usize>) {
    let (left, [root, right @ ..]) = entries.split_at(entries.len() / 2) else { return };
    if value > root.subtree_high {
        return;
    }
    collect_owners(left, value, owners);
    if root.low <= value {
        if value <= root.high {
            owners.push(root.owner);
        }
        collect_owners(right, value, owners);
    }
}

/// The labels of an integer type. It answers as [`Integer::labels_of`] does.
#[derive(Clone, Debug)]
pub struct LabelIndex {
    /// The type without its labels.
    number: Integer,
    are_bits: bool,
    names: Vec<String>,
    ranges: RangeIndex,
}

impl LabelIndex {
    /// The index for `integer`.
    pub fn new(integer: &Integer) -> Self {
        let labels = match &integer.meaning {
            Meaning::Number => &[][..],
            Meaning::Enumeration(labels) | Meaning::Bits(labels) => labels,
        };
        Self {
            number: Integer { meaning: Meaning::Number, ..*integer },
            are_bits: matches!(integer.meaning, Meaning::Bits(_)),
            names: labels.iter().map(|label| label.name.clone()).collect(),
            ranges: RangeIndex::new(labels.iter().map(|label| &label.ranges)),
        }
    }

    /// The integer type without its labels.
    pub fn number(&self) -> &Integer {
        &self.number
    }

    /// The positions of the labels that apply to `word`, in the order of their declaration.
    #[inline]
    pub fn positions(&self, word: u64) -> impl Iterator<Item = usize> + use<> {
        let value = self.number.value(word);
        // Most values have one label at most, which needs no allocation.
        let mut only = None;
        let mut several = Vec::new();
        if self.are_bits {
            let set_bits = (0..self.number.bits.min(64)).filter(|bit| word >> bit & 1 == 1);
            several = self.ranges.all(set_bits.map(i128::from));
        } else if self.ranges.overlaps {
            several = self.ranges.all([value]);
        } else {
            only = self.ranges.first(value);
        }
        only.into_iter().chain(several)
    }

    /// The names of those labels.
    #[inline]
    pub fn names(&self, word: u64) -> impl Iterator<Item = &str> {
        self.positions(word).map(|position| self.names[position].as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Label;

    #[test]
    fn the_index_agrees_with_a_pass_over_the_labels() {
        // Apart, touching, overlapping, nested and empty ranges, in no order.
        for width in [0, 1, 2, 3, 40] {
            let label = |number: i128| {
                let low = number * 7 % 50 * 3 - 20;
                let ranges = vec![(low, low + number % (width + 1)), (low + 1, low), (low - 300, low - 300)];
                Label::new(format!("L{number}"), ranges)
            };
            let labels: Vec<_> = (0..50).map(label).collect();
            for meaning in [Meaning::Enumeration(labels.clone()), Meaning::Bits(labels), Meaning::Number] {
                let integer = Integer { meaning, ..Integer::new(16, true) };
                let index = LabelIndex::new(&integer);
                for word in (-330..200i64).map(|value| value as u64) {
                    let wanted: Vec<_> = integer.labels_of(word).map(|label| label.name.as_str()).collect();
                    assert_eq!(index.names(word).collect::<Vec<_>>(), wanted, "{width}, {word}");
                }
            }
        }
    }
}
