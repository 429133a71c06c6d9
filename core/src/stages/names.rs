//! Matches names against globs, and remembers the globs that never matched.

use globset::{GlobBuilder, GlobMatcher};

use crate::{
    data::Folding,
    diagnostics::{Error, codes},
    model::{Class, Schema},
};

/// How many near names a warning shows.
const NEAREST: usize = 5;

pub(super) struct Globs(Vec<Glob>);

struct Glob {
    text: String,
    /// None where the text is no valid glob, as with a format string; it still matches itself.
    matcher: Option<GlobMatcher>,
    matched: bool,
}

impl Globs {
    pub(super) fn new(texts: &[String]) -> Self {
        let matcher =
            |text| GlobBuilder::new(text).backslash_escape(true).build().ok().map(|it| it.compile_matcher());
        Self(
            texts
                .iter()
                .map(|text| Glob { text: text.clone(), matcher: matcher(text), matched: false })
                .collect(),
        )
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches(&mut self, name: &str) -> bool {
        self.0.iter_mut().fold(false, |any, glob| {
            let matches =
                glob.text == name || glob.matcher.as_ref().is_some_and(|matcher| matcher.is_match(name));
            glob.matched |= matches;
            any | matches
        })
    }

    /// A warning for each glob that matched no `what`, whose names are `known`.
    pub(super) fn unmatched<'a>(
        &self,
        what: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Vec<Error> {
        let unmatched = self.0.iter().filter(|glob| !glob.matched);
        unmatched.map(|glob| no_match(what, &glob.text, known.clone())).collect()
    }
}

/// The warning that no `what` is called `wanted`, with the nearest of the `known` names.
pub(super) fn no_match<'a>(what: &str, wanted: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let plain = wanted.replace('*', "").to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        f64::from(u8::from(name.contains(&plain))) + strsim::sorensen_dice(&plain, &name)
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
