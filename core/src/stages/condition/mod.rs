//! The language of `--where`. Described for users in `docs/filter.md`.

mod evaluate;
mod mistakes;
mod parse;
mod paths;

use std::{fmt, str::FromStr};

use globset::GlobMatcher;

pub(super) use self::evaluate::Tester;
use crate::diagnostics::{Error, Result};

/// Starts a path that may begin at any depth.
const ANYWHERE: &str = "*.";

/// A condition on an event's fields, such as `prev_pid == 42 && comm ~ "ssh*"`.
#[derive(Clone, Debug)]
pub struct Condition {
    text: String,
    expression: Expression,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), expression: parse::parse(text)? })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[derive(Clone, Debug)]
enum Expression {
    Any(Vec<Expression>),
    All(Vec<Expression>),
    Not(Box<Expression>),
    /// The field is there, and is not false, zero or empty.
    Truthy(Operand),
    Compare(Operand, Operator, Operand),
    /// With whether the glob has to match.
    Glob(Operand, GlobMatcher, bool),
    /// One of the values at the path passes. The paths of the test start at that value.
    OneElement(String, Box<Expression>),
}

#[derive(Clone, Debug)]
enum Operand {
    Integer(i128),
    Float(f64),
    Text(String),
    /// A path as it was written, such as `pos.x`, `args[2]` or `*.hp`.
    Field(String),
    Builtin(Builtin),
    /// The bits of an integer that the mask has.
    Masked(Box<Operand>, i128),
}

#[derive(Clone, Copy, Debug)]
enum Builtin {
    Name,
    Category,
    Stream,
    Time,
    Nanos,
    Duration,
    /// The value that the nearest `any` is at.
    Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}
