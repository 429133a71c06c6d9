//! How work is scheduled: the pool of threads, the merge by time, and the external sort.

mod merge;
mod sort;
mod workers;

pub use merge::{Lane, Merger};
pub(crate) use sort::{Sorted, Sorter};
pub use workers::Workers;
