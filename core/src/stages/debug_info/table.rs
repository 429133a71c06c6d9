//! The `[code]` table of a profile: where events have addresses, and which events load binaries.

use serde::Deserialize;

use crate::stages::understand::Texts;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::stages) struct Code {
    /// The field with the number of the process.
    pub(super) process: String,
    /// The field with the address at which an event happened.
    pub(super) address: String,
    /// Whether that can be any instruction, and not only the start of a line.
    #[serde(default)]
    pub(super) is_sampled: bool,
    /// The field with the call stack, innermost first.
    pub(super) stack: Option<String>,
    /// The field that says how many of those addresses are the kernel's.
    pub(super) kernel_frames: Option<String>,
    #[serde(default, rename = "event")]
    pub(super) events: Vec<CodeRule>,
}

/// What some events say about code. Each optional text is the path of a field.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CodeRule {
    pub(super) name: Texts,
    pub(super) is: Action,
    /// If this is 0 or false, the event says nothing.
    pub(super) only_if: Option<String>,
    /// The process that it is about, if that is not its own.
    pub(super) process: Option<String>,
    pub(super) parent: Option<String>,
    pub(super) address: Option<String>,
    pub(super) size: Option<String>,
    /// Where in its file a mapping starts that is only a part of it.
    pub(super) offset: Option<String>,
    pub(super) path: Option<String>,
    /// 0 for a binary that is linked to fixed addresses.
    pub(super) is_relocated: Option<String>,
    /// Not 0 if an event with the build id is about to follow.
    pub(super) has_build_id: Option<String>,
    pub(super) build_id: Option<String>,
    pub(super) crc: Option<String>,
    /// Whether a binary without this build id is not even shown by its name.
    #[serde(default)]
    pub(super) hides: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    /// The process has nothing loaded.
    Reset,
    /// The process has what its `parent` has.
    Fork,
    /// `size` bytes from `address` are the binary at `path`.
    Load,
    /// The binary at `address` is gone.
    Unload,
    /// The binary at `address` has this `build_id`.
    BuildId,
    /// The binary at `address` has its debug information in the file `path`, with this `crc`.
    DebugLink,
    /// The function at `address` is entered.
    Call,
}
