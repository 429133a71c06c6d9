//! The flags that name addresses. They are Babeltrace's.

use std::{ffi::OsString, path::PathBuf};

use clap::Args;

use crate::DebugInfo;

#[derive(Args, Clone)]
#[command(next_help_heading = "Debug information")]
pub struct DebugInfoFlags {
    /// Add the binary, function and source line of each event's address, and name spans by their functions
    #[arg(long, overrides_with = "debug_info")]
    debug_info: bool,
    /// The folder of separate debug files; implies --debug-info [default: /usr/lib/debug]
    #[arg(long, value_name = "FOLDER", overrides_with = "debug_info_dir", hide_short_help = true)]
    debug_info_dir: Option<PathBuf>,
    /// What goes before the path of each binary, such as the target's root; implies --debug-info
    #[arg(long, value_name = "FOLDER", overrides_with = "debug_info_target_prefix", hide_short_help = true)]
    debug_info_target_prefix: Option<OsString>,
    /// Show binaries and sources with their folders; implies --debug-info
    #[arg(long, overrides_with = "debug_info_full_path", hide_short_help = true)]
    debug_info_full_path: bool,
}

impl DebugInfoFlags {
    /// None if no flag is given.
    pub fn settings(&self) -> Option<DebugInfo> {
        let mut settings = DebugInfo::default();
        settings.dir.clone_from(&self.debug_info_dir);
        settings.target_prefix = self.debug_info_target_prefix.clone().map(PathBuf::from);
        settings.full_path = self.debug_info_full_path;
        (self.debug_info || settings != DebugInfo::default()).then_some(settings)
    }
}
