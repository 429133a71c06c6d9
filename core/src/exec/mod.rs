//! How work is scheduled: the pool of threads, the merge by time, and the external sort.

mod handoff;
mod merge;
mod pool;
mod relay;
mod sort;
mod tournament;
mod workers;

pub(crate) use handoff::Handoff;
pub use merge::{Lane, Merger};
pub(crate) use pool::Pool;
pub use relay::Relay;
pub(crate) use sort::{Key, Sorted, Sorter};
pub use workers::Workers;
