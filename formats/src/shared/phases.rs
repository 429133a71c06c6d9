//! The letters by which timelines say what an event does. They come from Chrome, and Perfetto still has them.

use tracebridge_core::model::{Class, Link, Phase};

/// Whether events of this letter share an id with others, and if so whether their name is a part of that.
pub(crate) fn id_has_name(letter: u8) -> Option<bool> {
    match letter {
        b'b' | b'e' | b'n' => Some(false),
        b's' | b't' | b'f' | b'S' | b'T' | b'p' | b'F' => Some(true),
        _ => None,
    }
}

/// One number for the parts of an id. It is stored, so it is the same on every machine and in every release.
pub(crate) fn key_of(parts: &[&[u8]]) -> u64 {
    parts.iter().fold(0, |seed, part| twox_hash::XxHash3_64::oneshot_with_seed(seed, part))
}

/// Says what the events of `class` do. `binds_to_enclosing` matters for the end of a flow.
pub(crate) fn state_phase(class: &mut Class, letter: u8, binds_to_enclosing: bool) {
    let arguments: Vec<_> = class.payload().iter().map(|field| field.name.clone()).collect();
    let semantics = class.semantics.get_or_insert_default();
    match letter {
        b'B' | b'b' | b'S' => semantics.phase = Phase::Begin,
        b'E' | b'e' | b'F' => semantics.phase = Phase::End,
        b's' => semantics.link = Some(Link::Start),
        b't' => semantics.link = Some(Link::Step),
        b'f' if binds_to_enclosing => semantics.link = Some(Link::End),
        b'f' => semantics.link = Some(Link::EndAtNext),
        b'C' => {
            semantics.phase = Phase::Counter;
            semantics.series.extend(arguments);
        }
        _ => {}
    }
}
