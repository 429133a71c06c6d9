//! Events in memory: batches, the flat bytes of their values, and views of those.

mod batch;
pub mod digits;
pub mod dynamic;
mod ranges;
pub mod values;
mod view;

pub use batch::{Batch, Entry, Event, Head};
pub use ranges::{LabelIndex, RangeIndex};
pub use view::{EventView, Value};
