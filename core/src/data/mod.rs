//! Events in memory: batches, the flat bytes of their values, and views of those.

mod batch;
mod builder;
mod by_class;
mod datum;
pub mod digits;
pub mod dynamic;
mod finder;
mod flat;
mod folded;
mod intern;
mod names;
mod ranges;
mod refill;
pub mod short;
#[cfg(test)]
mod tests;
mod validate;
mod value;
pub mod values;
mod view;

pub use batch::{Batch, Entry, Event, Head};
pub use builder::EventBuilder;
pub use by_class::ByClass;
pub use datum::Datum;
pub(crate) use datum::in_field;
pub use finder::{Facts, Finder, Slot};
pub(crate) use flat::FlatCheck;
pub use folded::Folding;
pub(crate) use folded::options_of;
pub use intern::{Interner, ShapeCap};
pub use names::UniqueNames;
pub use ranges::{LabelIndex, RangeIndex};
pub(crate) use refill::Progress;
pub(crate) use validate::check_values;
pub use value::{Content, Elements, Members, Value};
pub use view::EventView;
