//! What a trace is, whatever its format. Specified in `spec/model.md`.
//!
//! The serde form of these types is stored: in origin records, in JSON Lines, and in every digest.
//! Never rename, reorder or remove a field, and leave a new one out while it has its default.

mod bytes;
mod check;
mod class;
mod clock;
mod hints;
mod mark;
mod schema;
mod semantics;
mod types;

pub use bytes::Bytes;
pub use class::{Class, Level, Role, Scope, SourceLocation};
pub use clock::{Clock, Timebase};
pub use hints::Hints;
pub use mark::{Mark, MarkKind};
pub use schema::{ClassId, ClockId, EnvValue, Schema, Stream, StreamId, Trace, TraceId};
pub use semantics::{Fact, Link, Phase, Semantics};
pub use types::{Base, Field, Integer, Label, Meaning, Type};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
