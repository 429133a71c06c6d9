//! Turns values into the bits of a packet, for any dialect.
//!
//! [`compile`] makes a plan of each scope once, and [`execute`] runs it for each event. An event
//! header has a plan for each of its [`forms`]. Nothing here knows of files or metadata text.

pub(super) mod buffer;
pub(super) mod compile;
pub(super) mod execute;
pub(super) mod forms;
mod plan;
pub(super) mod quick;
pub(super) mod stamp;
#[cfg(test)]
mod tests;

pub(super) use plan::Plan;
use tracebridge_core::{Error, codes};

/// Why some values cannot be encoded. It is small, since every step of a plan returns one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    Length,
    Selector,
    Text,
    LongText,
    Number,
    Time,
    Size,
    SecondPacket,
    Span,
    Stream,
}

impl Misfit {
    fn cause(self) -> &'static str {
        match self {
            Self::Length => "a list or blob differs from the length that its type or length field gives",
            Self::Selector => "a variant or optional disagrees with its selector field",
            Self::Text => "a text holds a zero byte, or is not valid in its encoding",
            Self::LongText => "a text is longer than its field",
            Self::Number => "an id or a size is too large for its field",
            Self::Time => "no form of the event header holds its id and time",
            Self::Size => "it takes more than 1 GiB",
            Self::SecondPacket => "it needs a second packet in a file whose packets state no size",
            Self::Span => "it has an end time",
            Self::Stream => "its class belongs to another kind of stream",
        }
    }
}

impl From<Misfit> for Error {
    fn from(misfit: Misfit) -> Self {
        Error::invalid(codes::MISFIT, misfit.cause())
    }
}

pub(crate) type Encoded<T = ()> = Result<T, Misfit>;
