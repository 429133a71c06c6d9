//! Events in memory: batches, the flat bytes of their values, and views of those.

mod batch;
mod by_class;
pub mod digits;
pub mod dynamic;
mod ranges;
mod refill;
pub mod values;
mod view;

pub use batch::{Batch, Entry, Event, Head};
pub use by_class::ByClass;
pub use ranges::{LabelIndex, RangeIndex};
pub(crate) use refill::Progress;
pub use view::{EventView, Value};
