//! Matches the paths of fields against what the user typed.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use rustc_hash::FxHashMap;

use super::{
    Filter,
    names::{Glob, no_match},
};
use crate::{
    data::Folding,
    diagnostics::Error,
    model::{Field, Schema, Semantics, Type},
};

/// How the paths of fields start. A pattern may leave that out, but no other start, such as `env.`.
const FIELD_ROOTS: [&str; 2] = ["fields", "context"];
/// The keys of dynamic values can be of any number.
const MOST_REMEMBERED: usize = 1 << 14;

/// Names, dotted paths or globs. Clones share what has matched.
#[derive(Clone)]
pub(super) struct Patterns {
    all: Arc<[Pattern]>,
    /// By path: whether a pattern names it.
    remembered: FxHashMap<String, bool>,
}

struct Pattern {
    glob: Glob,
    /// The same with `fields` in place of the format's own name for the payload.
    translated: Option<Glob>,
    has_matched: AtomicBool,
}

impl Pattern {
    fn new(text: &str, payload_name: Option<&str>) -> Self {
        let translated = match payload_name.and_then(|name| text.strip_prefix(name)) {
            Some("") => Some(Glob::new("fields.*")),
            Some(rest) if rest.starts_with('.') => Some(Glob::new(&format!("fields{rest}"))),
            _ => None,
        };
        Self { glob: Glob::new(text), translated, has_matched: AtomicBool::new(false) }
    }

    fn names(&self, path: &str) -> bool {
        [&self.glob].into_iter().chain(&self.translated).any(|glob| glob_names(glob, path))
    }
}

fn glob_names(glob: &Glob, path: &str) -> bool {
    let (root, names) = path.split_once('.').unwrap_or((path, ""));
    let is_field = FIELD_ROOTS.contains(&root);
    // `f*` is not meant to match `fields`.
    let start = glob.text.split_once('.').map(|(start, _)| start);
    if start.is_some_and(|start| start == root || (is_field && start == "*")) && glob.is_match(path) {
        return true;
    }
    // A field of an exit is still meant by the path that it had before it was joined to its entry.
    let unjoined = names.strip_prefix(Semantics::EXIT).filter(|rest| rest.starts_with('.') && is_field);
    if start == Some(root) && unjoined.is_some_and(|rest| glob.is_match(&[root, rest].concat())) {
        return true;
    }
    let mut starts = [0].into_iter().chain(names.match_indices('.').map(|(at, _)| at + 1));
    is_field && root != path && starts.any(|start| glob.is_match(&names[start..]))
}

impl Patterns {
    /// The patterns `texts`, which are among those of `filter`.
    pub(super) fn new(texts: &[String], filter: &Filter) -> Self {
        let pattern = |text: &String| Pattern::new(text, filter.payload_name);
        Self { all: texts.iter().map(pattern).collect(), remembered: FxHashMap::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|pattern| pattern.glob.text.as_str())
    }

    /// The patterns with commas between them.
    pub(super) fn listed(&self) -> String {
        self.texts().collect::<Vec<_>>().join(", ")
    }

    /// Whether a pattern names what is at `path`.
    pub(super) fn names(&mut self, path: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        if let Some(&is_named) = self.remembered.get(path) {
            return is_named;
        }
        let mut is_named = false;
        for pattern in self.all.iter().filter(|pattern| pattern.names(path)) {
            pattern.has_matched.store(true, Ordering::Relaxed);
            is_named = true;
        }
        if self.remembered.len() == MOST_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(path.to_owned(), is_named);
        is_named
    }

    /// Whether a pattern matches `name` as it is, such as that of an entry of the environment without `env.`.
    pub(super) fn match_bare(&self, name: &str) -> bool {
        let mut is_matched = false;
        for pattern in self.all.iter().filter(|pattern| pattern.glob.is_match(name)) {
            pattern.has_matched.store(true, Ordering::Relaxed);
            is_matched = true;
        }
        is_matched
    }

    /// Whether a pattern names the field at `path`, or one that it lies in.
    pub(super) fn covers(&mut self, path: &str) -> bool {
        let ends = path.match_indices('.').map(|(at, _)| at).skip(1).chain([path.len()]);
        !self.is_empty() && ends.filter(|&end| self.names(&path[..end])).count() > 0
    }

    /// Whether a pattern without wildcards names `path`.
    pub(super) fn spell_out(&self, path: &str) -> bool {
        self.all
            .iter()
            .any(|pattern| !pattern.glob.text.contains(['*', '?', '[', '{']) && pattern.names(path))
    }

    pub(super) fn have_all_matched(&self) -> bool {
        self.all.iter().all(|pattern| pattern.has_matched.load(Ordering::Relaxed))
    }

    /// A finding for each pattern that has matched nothing, with the nearest names in `schema`.
    pub(super) fn unmatched(&self, schema: &Schema) -> Vec<Error> {
        if self.have_all_matched() {
            return Vec::new();
        }
        let entries = schema.traces().iter().flat_map(|trace| &trace.environment);
        let mut known: Vec<_> = entries.map(|(name, _)| format!("env.{name}")).collect();
        for class in schema.classes().iter().filter(|class| Folding::of(class).is_none()) {
            class.scopes.iter().for_each(|scope| add_names(&scope.fields, &mut known));
        }
        let unmatched = self.all.iter().filter(|pattern| !pattern.has_matched.load(Ordering::Relaxed));
        unmatched.map(|it| no_match("field", &it.glob.text, known.iter().map(String::as_str))).collect()
    }
}

fn add_names(fields: &[Field], names: &mut Vec<String>) {
    for field in fields {
        names.push(field.name.clone());
        let mut ty = &field.ty;
        while let Type::Array(inner, _) | Type::List(inner) | Type::Optional(inner) = ty {
            ty = inner;
        }
        if let Type::Struct(members) = ty {
            add_names(members, names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_name_the_ends_of_paths() {
        let cases = [
            ("id", "fields.user.id", true),
            ("user.id", "fields.user.id", true),
            ("fields.id", "fields.user.id", false),
            ("context.*", "context.tid", true),
            ("context.*", "fields.tid", false),
            ("*.kills", "fields.kills", true),
            ("f*", "fields.id", false),
            ("d", "fields.id", false),
            ("*", "env.hostname", false),
            ("hostname", "env.hostname", false),
            ("env.host*", "env.hostname", true),
            ("env.hostname", "fields.env.hostname", true),
            ("a[0]", "fields.a[0]", true),
            ("args", "fields.data.url", true),
            ("args", "context.pid", false),
            ("args.data", "fields.data", true),
            ("args.data", "fields.args.data", true),
            ("args.url", "fields.data.url", false),
            ("argsize", "fields.ize", false),
        ];
        for (pattern, path, expected) in cases {
            assert_eq!(Pattern::new(pattern, Some("args")).names(path), expected, "{pattern} {path}");
        }
    }
}
