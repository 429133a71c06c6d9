//! What can be wrong with MessagePack from a file, and how deep it may be.

use crate::{
    diagnostics::Error,
    format::{Limit, Limits},
};

/// The deepest nesting that is followed whatever the limits say, so that the stack holds it.
pub const DEEPEST: u32 = 1000;

/// Why bytes are not the value that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// They are not MessagePack, end early, or go on after the value.
    Malformed,
    /// The value is nested more deeply than allowed.
    TooDeep,
    /// Sound MessagePack that lacks what this names.
    Lacks(&'static str),
}

impl Fault {
    /// The error for this fault in `subject`, such as "the footer".
    pub fn error(self, code: &'static str, subject: &str, limits: &Limits) -> Error {
        let cause = match self {
            Self::Malformed => format!("{subject} is not one MessagePack value"),
            Self::Lacks(part) => format!("{subject} lacks {part}"),
            Self::TooDeep => {
                let depth = u64::from(depth_within(limits)) + 1;
                if let Err(error) = limits.check(Limit::Nesting, depth, &format!("the depth of {subject}")) {
                    return error;
                }
                format!("{subject} is nested more than {DEEPEST} levels deep")
            }
        };
        Error::invalid(code, cause)
    }
}

/// The levels of nesting that `limits` allow.
pub fn depth_within(limits: &Limits) -> u32 {
    limits.get(Limit::Nesting).min(DEEPEST.into()) as u32
}
