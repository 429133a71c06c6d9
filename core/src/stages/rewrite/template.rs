//! Keeps a class's template true of its fields.

use crate::model::Bytes;

/// What a message shows for a field that was dropped.
const DROPPED: u8 = b'?';

/// `template` without the placeholders of the fields for which `dropped` is true.
pub(super) fn without(template: &[u8], dropped: impl Iterator<Item = bool>) -> Bytes {
    let mut changed = Vec::new();
    let mut rest = template;
    for is_dropped in dropped {
        let Some(open) = memchr::memchr(b'{', rest) else { break };
        let Some(length) = memchr::memchr(b'}', &rest[open..]) else { break };
        let (part, after) = rest.split_at(open + length + 1);
        if is_dropped {
            changed.extend_from_slice(&part[..open]);
            changed.push(DROPPED);
        } else {
            changed.extend_from_slice(part);
        }
        rest = after;
    }
    Bytes([&changed, rest].concat())
}

/// Whether `template` says no more than the class's `name` does.
pub(super) fn only_repeats(template: &[u8], name: &str) -> bool {
    let mut parts = template.split(|&byte| byte == DROPPED);
    parts.all(|part| memchr::memmem::find(name.as_bytes(), part).is_some())
}
