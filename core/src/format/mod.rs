//! What a format or a stage implements, and the settings that it is given.

mod capacity;
mod context;
mod limits;
mod options;
mod part;
mod registry;
mod seal;
mod traits;

pub use capacity::{Capacity, Fit};
pub use context::{Input, Order, Output, ReadContext, Window, WriteContext};
pub use limits::{Limit, Limits};
pub use options::{OptionInfo, Options, did_you_mean, parse_size};
pub use part::{Part, Purpose};
pub use registry::Registry;
pub use seal::Seal;
pub use traits::{Confidence, Flow, Format, FormatInfo, Probe, Sink, Source, Stage, Storage};
