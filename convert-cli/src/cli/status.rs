//! How a command ended.

/// The exit status. These numbers are a promise to scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    /// It failed, the input is damaged, or `diff` found a difference.
    Failed = 1,
    /// The usage is wrong, or `diff` could not compare.
    Trouble = 2,
    /// It is done, and salvage stepped over damage.
    Salvaged = 3,
}
