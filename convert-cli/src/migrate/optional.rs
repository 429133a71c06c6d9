//! The formats that a migration takes only on request, with `--also`.

use std::collections::BTreeSet;

use tracebridge_core::{Error, FormatInfo, Registry, Result};

use super::entry::Settings;

/// The proper names of the formats that the user has asked for.
pub fn checked_names(registry: &Registry, names: &[String]) -> Result<BTreeSet<String>> {
    let check = |name: &String| {
        let info = registry.by_name(name.trim())?.info();
        if info.is_side_format() {
            return Ok(info.name.to_owned());
        }
        let all = registry.formats().iter().map(|format| format.info());
        let optional: Vec<_> = all.filter(FormatInfo::is_side_format).map(|info| info.name).collect();
        let why = if info.reads { "is migrated in any case" } else { "cannot be read" };
        Err(Error::usage(format!("`{}` {why}", info.name))
            .remedy(format!("--also takes {}", optional.join(", "))))
    };
    names.iter().map(check).collect()
}

impl Settings {
    /// Whether files of `format` count as traces. Naming it with `--from` asks for it too.
    pub fn takes(&self, format: &FormatInfo) -> bool {
        let mut named = self.also.iter().chain(&self.from);
        !format.is_side_format() || named.any(|name| name.eq_ignore_ascii_case(format.name))
    }
}
