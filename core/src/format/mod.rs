//! What a format or a stage implements, and the settings that it is given.

mod canceller;
mod capacity;
mod context;
mod field_layout;
mod limits;
mod options;
mod ownership;
mod part;
mod patch;
mod patience;
mod registry;
mod seal;
mod stage;
mod stopper;
mod traits;
mod upstream;

pub use canceller::Canceller;
pub use capacity::{Capacity, Fit};
pub use context::{Order, Output, ReadContext, Window, WriteContext};
pub use field_layout::{FieldLayout, TextEncoding, TypeName};
pub use limits::{Limit, Limits};
pub use options::{OptionInfo, Options, did_you_mean, parse_size};
pub use part::{Part, Purpose};
pub use patch::{Editor, Need, Patcher, Room, Ties, TraceChange};
pub use patience::Patience;
pub use registry::Registry;
pub use seal::Seal;
pub use stage::{Effects, Flow, Stage};
pub use stopper::Stopper;
pub use traits::{
    Access, Confidence, Format, FormatInfo, HintOwner, Polled, Probe, Section, Sink, Source, Storage,
};
pub(crate) use upstream::{Upstream, upstream};
