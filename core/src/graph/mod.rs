//! The conversion graph: `sources → merge → stages → adapters → sinks`.

mod capture;
mod combine;
mod compose;
mod deferred;
mod events;
mod filtering;
mod flow;
mod folder;
mod losses;
mod open;
mod outlet;
mod oversize;
mod periods;
mod pieces;
mod plan;
mod pump;
mod reader;
mod recording;
mod repeats;
mod split;
mod stage_runner;
mod target;
mod verify;
mod writer;

pub use combine::Retiming;
pub use compose::Align;
pub use events::{Events, OwnedEvent};
pub use plan::Plan;
pub use pump::Graph;
pub use reader::Reader;
pub use recording::Recording;
pub use split::Split;
pub use target::Target;
pub use writer::{Writer, Written};
