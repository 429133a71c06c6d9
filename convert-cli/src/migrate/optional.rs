//! The formats that a migration takes only on request, with `--also`.

use std::collections::BTreeSet;

use tracebridge_core::{Error, FormatInfo, Registry, Result};

use super::entry::Settings;

/// Whether files of `format` count as traces only on request. A timeline may be a view of a trace that lies
/// beside it, and a format that is not written could not be given back.
pub fn is_optional(format: &FormatInfo) -> bool {
    format.reads && (format.is_timeline || !format.writes)
}

/// The proper names of the formats that the user has asked for.
pub fn checked_names(registry: &Registry, names: &[String]) -> Result<BTreeSet<String>> {
    let check = |name: &String| {
        let info = registry.by_name(name.trim())?.info();
        if is_optional(&info) {
            return Ok(info.name.to_owned());
        }
        let all = registry.formats().iter().map(|format| format.info());
        let optional: Vec<_> = all.filter(is_optional).map(|info| info.name).collect();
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
        !is_optional(format) || named.any(|name| name.eq_ignore_ascii_case(format.name))
    }
}
