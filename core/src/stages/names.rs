//! Matches names against globs, and remembers the globs that never matched.

use globset::{GlobBuilder, GlobMatcher};

use crate::{
    data::Folding,
    diagnostics::{Error, codes},
    model::{Class, Schema, Trace},
};

/// How many near names a warning shows.
const NEAREST: usize = 5;

/// A glob as the user typed it.
pub(super) struct Glob {
    pub(super) text: String,
    /// None where the text is no valid glob, as with a format string; it still matches itself.
    matcher: Option<GlobMatcher>,
}

impl Glob {
    pub(super) fn new(text: &str) -> Self {
        let glob = GlobBuilder::new(text).backslash_escape(true).build();
        Self { text: text.to_owned(), matcher: glob.ok().map(|glob| glob.compile_matcher()) }
    }

    pub(super) fn is_match(&self, name: &str) -> bool {
        self.text == name || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(name))
    }
}

/// Each with whether it has matched.
pub(super) struct Globs(Vec<(Glob, bool)>);

impl Globs {
    pub(super) fn new(texts: &[String]) -> Self {
        Self(texts.iter().map(|text| (Glob::new(text), false)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches(&mut self, name: &str) -> bool {
        let mut any = false;
        for (_, has_matched) in self.0.iter_mut().filter(|(glob, _)| glob.is_match(name)) {
            *has_matched = true;
            any = true;
        }
        any
    }

    /// Whether there is none, or one matches a name of `trace`.
    pub(super) fn matches_trace(&mut self, trace: &Trace) -> bool {
        self.is_empty() || trace.names().filter(|name| self.matches(name)).count() > 0
    }

    /// A warning for each glob that matched no `what`, whose names are `known`.
    pub(super) fn unmatched<'a>(
        &self,
        what: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Vec<Error> {
        let unmatched = self.0.iter().filter(|(_, has_matched)| !has_matched);
        unmatched.map(|(glob, _)| no_match(what, &glob.text, known.clone())).collect()
    }
}

/// The warning that no `what` is called `wanted`, with the nearest of the `known` names.
pub(super) fn no_match<'a>(what: &str, wanted: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let plain = wanted.replace('*', "").to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // Short names with swapped letters share no pair of letters, so their single letters break ties.
        let tie_break = plain.chars().filter(|&letter| name.contains(letter)).count() as f64
            / (1 + name.len()) as f64
            / 1000.0;
        f64::from(u8::from(name.contains(&plain))) + strsim::sorensen_dice(&plain, &name) + tie_break
    };
    let mut rated: Vec<_> = known.map(|name| (likeness(name), name)).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    rated.dedup();
    let nearest: Vec<_> = rated.iter().take(NEAREST).map(|(_, name)| format!("`{name:.60}`")).collect();
    let remedy = if nearest.is_empty() {
        "the trace has none".to_owned()
    } else {
        format!("the nearest are {}", nearest.join(", "))
    };
    Error::invalid(codes::NO_MATCH, format!("no {what} matches `{wanted}`")).remedy(remedy)
}

/// The classes whose names a pattern can match: a folded one only carries those of its events.
pub(super) fn plain_classes(schema: &Schema) -> impl Iterator<Item = &Class> + Clone {
    schema.classes().iter().map(|class| &**class).filter(|class| Folding::of(class).is_none())
}
