//! The stage that names the code at each event's address. Specified in `spec/debug-info.md`.
//!
//! The [`table`] of a profile gives each class a [`plan`]. By that, the [`stage`] follows what the
//! [`processes`] have loaded. The [`resolver`] finds those [`binaries`], and asks their [`dwarf`] and [`symbols`].

#[cfg(feature = "debug-info")]
mod binaries;
#[cfg(feature = "debug-info")]
mod contents;
mod copies;
#[cfg(feature = "debug-info")]
mod dwarf;
#[cfg(feature = "debug-info")]
mod elf;
#[cfg(feature = "debug-info")]
mod learn;
#[cfg(feature = "debug-info")]
mod plan;
#[cfg(feature = "debug-info")]
mod processes;
#[cfg(feature = "debug-info")]
mod recent;
#[cfg(feature = "debug-info")]
mod resolver;
#[cfg(feature = "debug-info")]
mod stage;
#[cfg(feature = "debug-info")]
mod symbols;
#[cfg_attr(not(feature = "debug-info"), allow(dead_code, reason = "profiles are parsed all the same"))]
pub(super) mod table;

use std::path::PathBuf;

pub(super) use self::copies::repeats_hidden;
#[cfg(feature = "debug-info")]
pub(crate) use self::stage::NameAddresses;

/// Where to find a traced program's binaries, and how to show what they say.
///
/// Give it to [`crate::Filter::debug_info`]. It needs the cargo feature `debug-info`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DebugInfo {
    /// The folder of separate debug files. The default is `/usr/lib/debug`.
    pub dir: Option<PathBuf>,
    /// What goes before each path that the trace has, such as the root of the target's file system.
    pub target_prefix: Option<PathBuf>,
    /// Whether binaries and sources are shown with their folders.
    pub full_path: bool,
    /// The name of the context that is added. The default is `debug_info`.
    #[doc(hidden)]
    pub field_name: Option<String>,
}
