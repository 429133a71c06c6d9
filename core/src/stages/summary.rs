//! What a redaction replaced, and what it left for the user to judge.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The keys of dynamic values can be of any number.
const MOST_LISTED: usize = 100_000;

#[derive(Clone, Copy)]
pub(super) enum List {
    Replaced,
    KeptTexts,
    Numbers,
    Names,
}

/// What [`Filter::redacted_fields`] and [`Filter::anonymize`] did. It fills as the trace is read.
///
/// Each list is sorted, and has at most 100,000 items. A path is what would name the item in a filter.
///
/// [`Filter::redacted_fields`]: crate::Filter::redacted_fields
/// [`Filter::anonymize`]: crate::Filter::anonymize
#[derive(Clone, Debug, Default)]
pub struct EditSummary(Arc<Mutex<[BTreeSet<String>; 4]>>);

impl EditSummary {
    /// The paths of what got a pseudonym, or was removed.
    pub fn replaced(&self) -> Vec<String> {
        self.list(List::Replaced)
    }

    /// The paths of the texts that anonymizing left as they were.
    pub fn kept_texts(&self) -> Vec<String> {
        self.list(List::KeptTexts)
    }

    /// The paths of the numbers and bools that anonymizing left as they were.
    pub fn numbers(&self) -> Vec<String> {
        self.list(List::Numbers)
    }

    /// The names of classes, clocks and labels, which anonymizing leaves as they were.
    pub fn names(&self) -> Vec<String> {
        self.list(List::Names)
    }

    /// Those of [`EditSummary::names`] that look like paths or addresses.
    #[doc(hidden)]
    pub fn revealing_names(&self) -> Vec<String> {
        let mut names = self.names();
        names.retain(|name| name.split_whitespace().any(is_path_or_address));
        names
    }

    pub(super) fn note(&self, list: List, item: &str) {
        let items = &mut self.lock()[list as usize];
        if !item.is_empty() && items.len() < MOST_LISTED && !items.contains(item) {
            items.insert(item.to_owned());
        }
    }

    fn list(&self, list: List) -> Vec<String> {
        self.lock()[list as usize].iter().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, [BTreeSet<String>; 4]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_path_or_address(word: &str) -> bool {
    let is_absolute = word.strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let is_mail = word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    is_absolute || is_mail || word.matches(['/', '\\']).count() > 1
}
