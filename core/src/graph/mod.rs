//! The conversion graph: `sources → merge → stages → adapters → sinks`.

mod losses;
mod plan;
mod pump;
mod reader;
mod staging;
mod target;
mod writer;

pub use plan::Plan;
pub use pump::Graph;
pub use reader::Reader;
pub use target::Target;
pub use writer::{Writer, Written};
