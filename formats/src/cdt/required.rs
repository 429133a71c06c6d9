//! The keys without which the game refuses a file, so that an edit that drops one can be warned of.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Error, codes,
    model::{Field, Type},
};

use super::{diff::is_optional_channel_key, meta::Meta};

/// The last schema whose rows need `phase_markers`.
const LAST_WITH_MARKERS: i128 = 5;

/// The hint of a trace whose events are no rows any more.
#[derive(Serialize, Deserialize)]
pub struct Misfit {
    /// The key that an edit took from them.
    pub dropped: String,
}

/// The paths of the keys that are in `before` and not in `after`, unless the game is known to do without.
pub fn dropped_keys(before: &[Field], after: &[Field], meta: &Meta) -> Vec<String> {
    let mut dropped = Vec::new();
    gather(before, after, "", &mut dropped);
    let needs_markers = meta.schema_number().is_some_and(|it| it <= LAST_WITH_MARKERS);
    dropped.retain(|path| match path.split_once('.') {
        Some(("channels", key)) => !is_optional_channel_key(key),
        Some(_) => false,
        None => {
            ["elapsed_ms", "dt_ms_i32", "mode_id", "channels"].contains(&path.as_str())
                || (needs_markers && path == "phase_markers")
        }
    });
    dropped
}

fn gather(before: &[Field], after: &[Field], outer: &str, dropped: &mut Vec<String>) {
    for field in before {
        let path = format!("{outer}{}", field.name);
        match after.iter().find(|kept| kept.name == field.name) {
            Some(kept) => gather(members(&field.ty), members(&kept.ty), &(path + "."), dropped),
            None => dropped.push(path),
        }
    }
}

fn members(ty: &Type) -> &[Field] {
    match ty {
        Type::Struct(fields) => fields,
        Type::List(inner) | Type::Optional(inner) => members(inner),
        _ => &[],
    }
}

/// The entries of the environment that the game needs, and that `meta` lacks or has wrong.
pub fn lacking_entries(meta: &Meta) -> Vec<&'static str> {
    let record = meta.record();
    let is_closed = record.get("channels").is_none();
    let has_impl = record.record("producer").is_some_and(|producer| producer.get("impl").is_some());
    let entries = [
        ("env.trace_format_version", record.integer("trace_format_version") == Some(meta.version as i128)),
        ("env.trace_schema_version", record.get("trace_schema_version").is_some()),
        ("env.created_utc", record.get("created_utc").is_some()),
        ("env.producer_impl", has_impl || !is_closed),
    ];
    entries.into_iter().filter(|(_, is_sound)| !is_sound).map(|(name, _)| name).collect()
}

pub fn warning(keys: &[impl AsRef<str>]) -> Error {
    let keys: Vec<_> = keys.iter().map(|key| format!("`{}`", key.as_ref())).collect();
    let cause = format!("the game may refuse the output: it needs {} as recorded", keys.join(", "));
    Error::invalid(codes::NEEDED_FIELD, cause).remedy("if the game is to read it, leave that as it is")
}
