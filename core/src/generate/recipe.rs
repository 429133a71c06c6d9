//! The recipe, and the builder that makes one in Rust.

use std::{fmt, str::FromStr};

use super::{
    source::{Generator, native_formats, native_names},
    spec::Spec,
    toml_text,
};
use crate::{
    diagnostics::{Error, Result},
    format::{Registry, Source},
};

/// The only version of the recipe language so far.
pub(super) const VERSION: i128 = 1;

/// The description of a made-up trace. It prints as TOML, and parses from it.
///
/// Only [`Recipe::source`] checks that it makes sense.
#[derive(Clone, Debug)]
pub struct Recipe(Spec);

impl Recipe {
    /// A recipe of no events.
    pub fn new() -> Self {
        Self(Spec::table().set("version", VERSION))
    }

    /// Reads the contents of a recipe file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        toml_text::decode(bytes)?.parse()
    }

    /// Sets the seed, from which all that is not listed follows.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        self.set("seed", seed)
    }

    /// Sets how many events are drawn after the listed ones.
    #[must_use]
    pub fn draw(mut self, events: u64) -> Self {
        *self.0.slot("draw").slot("events") = events.into();
        self
    }

    /// Adds a clock.
    #[must_use]
    pub fn clock(self, clock: Spec) -> Self {
        self.with_item("clocks", clock)
    }

    /// Adds a stream.
    #[must_use]
    pub fn stream(self, stream: Spec) -> Self {
        self.with_item("streams", stream)
    }

    /// Adds an event class.
    #[must_use]
    pub fn class(self, class: Spec) -> Self {
        self.with_item("classes", class)
    }

    /// Lists an event or a mark.
    #[must_use]
    pub fn event(self, event: Spec) -> Self {
        self.with_item("events", event)
    }

    /// Sets any key of the recipe's top level, such as `trace`, `context` or `types`.
    #[must_use]
    pub fn set(self, key: &str, value: impl Into<Spec>) -> Self {
        Self(self.0.set(key, value))
    }

    /// What the recipe says that it shows.
    pub fn about(&self) -> Option<&str> {
        self.0.get("about")?.text().ok()
    }

    /// Checks the recipe, and starts making its trace.
    pub fn source(&self) -> Result<impl Source + use<>> {
        Generator::new(&self.0, "")
    }

    /// Fails if its key `native` names a format that `registry` lacks.
    #[doc(hidden)]
    pub fn check_formats(&self, registry: &Registry) -> Result<()> {
        let known: Vec<_> = registry.formats().iter().map(|format| format.info().name).collect();
        // The look-alike of a trace that has no format has an empty name here.
        let is_unknown = |name: &&Spec| !name.is("") && !known.iter().any(|known| name.is(known));
        native_names(&self.0)
            .iter()
            .find(is_unknown)
            .map_or(Ok(()), |name| Err(name.unknown("format", known.clone())))
    }

    /// Whether its trace has the shape that the format called `format` gives its own.
    pub(super) fn is_native_to(&self, format: &str) -> bool {
        native_formats(&self.0).is_ok_and(|names| names.contains(&format))
    }

    /// Like [`Recipe::source`], for a trace that passes for one of `format`.
    pub(super) fn source_as(&self, format: &str) -> Result<Generator> {
        Generator::new(&self.0, format)
    }

    fn with_item(mut self, key: &str, item: Spec) -> Self {
        self.0.push(key, item);
        self
    }
}

impl Default for Recipe {
    fn default() -> Self {
        Self::new()
    }
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        toml_text::parse(text).map(Self)
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml_text::print(&self.0, out)
    }
}
