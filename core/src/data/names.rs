//! Makes names differ, for formats whose readers keep only one of equal names.

use rustc_hash::{FxHashMap, FxHashSet};

/// Hands out names that differ from each other.
#[derive(Debug, Default)]
pub struct UniqueNames {
    taken: FxHashSet<String>,
    /// The last suffix tried for each wish, so that many equal wishes take linear time.
    suffixes: FxHashMap<String, u64>,
}

impl UniqueNames {
    /// One that never gives any of `names`.
    pub fn without<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: names.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// `wish`, or else the first of `wish_2`, `wish_3` and so on that is free.
    pub fn claim(&mut self, wish: impl Into<String>) -> String {
        let wish = wish.into();
        let mut name = wish.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wish.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{wish}_{suffix}");
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_names_get_the_first_free_suffix() {
        let mut names = UniqueNames::without(["id"]);
        let given = ["a", "a_2", "a", "id", "a"].map(|wish| names.claim(wish));
        assert_eq!(given, ["a", "a_2", "a_3", "id_2", "a_4"]);
    }
}
