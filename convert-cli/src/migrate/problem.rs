//! One thing that `verify` finds wrong.

use std::fmt;

use serde::Serialize;

/// Something that is not as the manifest says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The output or the original, below its folder.
    pub path: String,
    /// Such as `changed`, `missing` or `extra`. `docs/migrate.md` lists them.
    pub kind: &'static str,
    /// What is wrong, in words.
    pub detail: String,
}

impl Problem {
    pub(super) fn new(kind: &'static str, path: &impl fmt::Display, detail: impl Into<String>) -> Self {
        Self { path: path.to_string(), kind, detail: detail.into() }
    }
}
