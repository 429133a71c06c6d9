//! Makes up traces from recipes: exact, reproducible, and broken on request.
//!
//! A [`Recipe`] is read from TOML, built in Rust or learnt from a trace. `docs/recipes.md` lists
//! its keys. Its events come out of a [`crate::Source`], so every sink and stage works with them.
//!
//! ```
//! use tracebridge_core::{Batch, Source, generate::{Recipe, Spec}};
//!
//! let fd = Spec::of("i32").set("range", [3, 9]);
//! let recipe = Recipe::new()
//!     .class(Spec::named("open").field("path", "text").field("fd", fd))
//!     .event(Spec::event("open").set("time", 10).field("path", "/etc/hosts"))
//!     .draw(99)
//!     .seed(7);
//!
//! let mut batch = Batch::default();
//! recipe.source()?.read(&mut batch)?;
//! assert_eq!(batch.len(), 100);
//! assert_eq!(batch.event(0).cursor().bytes(), b"/etc/hosts");
//! # Ok::<(), tracebridge_core::Error>(())
//! ```
//!
//! The same recipe and seed give the same events on every platform and in every release. So
//! nothing here may change what a valid recipe draws; a new way to draw gets a new key.

mod classes;
mod damage;
mod edges;
mod fields;
mod fixture;
mod harm;
mod layout;
mod listed;
mod literal;
mod lookalike;
mod maker;
mod numbers;
mod random;
mod recipe;
mod source;
mod spec;
mod streams;
#[cfg(test)]
mod tests;
mod timeline;
mod toml_text;
mod types;

pub use damage::Damage;
pub use fixture::{AnswerForm, Fixture};
pub use harm::Harm;
pub use lookalike::Lookalike;

pub use recipe::Recipe;
pub use spec::Spec;

pub use crate::format::{Part, Purpose};
