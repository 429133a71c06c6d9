//! Bounds on what an input may ask of us. Listed for users in `docs/damaged.md`.

use crate::{
    diagnostics::{Error, ErrorKind, Report, Result, codes},
    format::did_you_mean,
};

/// Something that an input can have too much of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Levels of types or values inside each other.
    Nesting,
    /// Bytes of one text or blob, or elements of one list.
    Length,
    /// Event classes of one input.
    Classes,
    /// Streams of one input.
    Streams,
    /// Bytes of metadata, and nodes of its types once every alias is expanded.
    MetadataSize,
    /// Bytes of one packet, block, chunk, line or event in memory, after decompression.
    BlockSize,
    /// Bytes that a compressed file or an archive unpacks to.
    UnpackedSize,
    /// Elements of one event that take no room in the file.
    EmptyElements,
}

/// In the order of [`Limit`].
const DEFAULTS: [(&str, u64); 8] = [
    ("nesting", 100),
    ("length", 64 << 20),
    ("classes", 1 << 20),
    ("streams", 1 << 20),
    ("metadata-size", 64 << 20),
    ("block-size", 256 << 20),
    ("unpacked-size", 256 << 30),
    ("empty-elements", 1 << 20),
];

/// Nesting costs stack, so its limit goes no higher. [`Limits::STACK_SIZE`] is enough for this much.
const DEEPEST: u64 = 2048;

/// The value of each [`Limit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits([u64; DEFAULTS.len()]);

impl Default for Limits {
    fn default() -> Self {
        Self(DEFAULTS.map(|(_, value)| value))
    }
}

impl Limits {
    /// The stack that a thread needs to read and write types and values of the deepest nesting that
    /// can be allowed. The graph's own threads have it. The default nesting fits any thread.
    pub const STACK_SIZE: usize = 64 << 20;

    /// The highest limits, for input that is trusted, such as what was just written.
    pub fn none() -> Self {
        let mut limits = Self([u64::MAX >> 8; DEFAULTS.len()]);
        limits.0[Limit::Nesting as usize] = DEEPEST;
        limits
    }

    /// The most that `limit` allows.
    #[inline]
    pub fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    /// Changes the limit called `name`. That on nesting goes up to 2,048, whatever `value` is.
    pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
        let names = DEFAULTS.map(|(name, _)| name);
        let index = names.iter().position(|&known| known == name).ok_or_else(|| {
            Error::usage(format!("there is no limit `{name}`")).remedy(did_you_mean(name, names))
        })?;
        self.0[index] = if index == Limit::Nesting as usize { value.min(DEEPEST) } else { value };
        Ok(())
    }

    /// Fails if `amount` is over `limit`. `what` names the amount, as in "the block's size".
    #[inline]
    pub fn check(&self, limit: Limit, amount: u64, what: &str) -> Result<()> {
        if amount <= self.get(limit) { Ok(()) } else { Err(self.exceeded(limit, amount, what)) }
    }

    #[cold]
    fn exceeded(&self, limit: Limit, amount: u64, what: &str) -> Error {
        let (name, most) = (DEFAULTS[limit as usize].0, self.get(limit));
        let cause = format!("{what} is {amount}, over the `{name}` limit of {most}");
        let remedy = match limit {
            Limit::Nesting if most == DEEPEST => "no higher limit is possible".to_owned(),
            _ => format!("if the trace is sound, raise it with --max {name}=N"),
        };
        Error::new(ErrorKind::Limit, codes::OVER_LIMIT, cause).remedy(remedy)
    }

    /// For a sink: warns if `amount` is over the default of `limit`, so that reading would refuse it.
    #[doc(hidden)]
    pub fn warn_if_over_default(limit: Limit, amount: u64, what: &str, report: &Report) {
        if let Err(refusal) = Self::default().check(limit, amount, what) {
            report.warn(Self::warning_of(&refusal));
        }
    }

    /// The warning for an output that reading meets with `refusal`.
    pub(crate) fn warning_of(refusal: &Error) -> Error {
        let finding = refusal.finding();
        let cause = format!("the output is whole, but reading it needs a higher limit: {}", finding.cause);
        let remedy = finding.remedy.as_deref().unwrap_or("raise it with --max");
        Error::new(ErrorKind::Limit, codes::OVER_LIMIT, cause).remedy(remedy)
    }
}
