//! What the proposal fixes in prose, not in metadata: alignment, event headers, and which file
//! belongs to which section.

use crate::ctf::metadata::tree::{
    Bits, ByteOrder, EnvValue, FieldClass, Integer, Kind, Location, Member, Role, Scope, Struct, TraceClass,
    Variant, VariantOption,
};

/// The entry of the environment that holds the session id.
pub(crate) const SESSION_KEY: &str = "session_id";

/// The session id of a draft trace.
pub(crate) fn session(tree: &TraceClass) -> u32 {
    match tree.environment.iter().find(|(key, _)| key == SESSION_KEY) {
        Some((_, EnvValue::Integer(session))) => *session as u32,
        _ => 0,
    }
}

/// The index of the section that the file `name` belongs to: the only one, or the one that it is
/// named after, with or without a processor's number, as in `kernel_3`.
pub(crate) fn section_of(tree: &TraceClass, name: &str) -> Option<usize> {
    let called =
        |name| tree.streams.iter().position(|section| section.identity.name.as_deref() == Some(name));
    let unnumbered = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let only = (tree.streams.len() == 1).then_some(0);
    only.or_else(|| called(name))
        .or_else(|| called(unnumbered.strip_suffix(['_', '-', '.']).unwrap_or(unnumbered)))
}

/// The event header of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HeaderType {
    One,
    Two,
}

/// The preferences of the machine that wrote a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Architecture {
    pub(super) byte_order: ByteOrder,
    /// The most bits that a number is aligned to: the word size, or 8 if numbers are byte-packed.
    pub(super) word: u64,
}

impl Architecture {
    /// Where a number of `size` bits lies, unless its type says otherwise.
    pub(super) fn bits(self, size: u8) -> Bits {
        let natural = if size.is_multiple_of(8) { u64::from(size).next_power_of_two() } else { 1 };
        Bits::new(size, natural.min(self.word), self.byte_order)
    }

    /// An event header, with the extended header that its top id announces.
    pub(super) fn event_header(self, kind: HeaderType) -> FieldClass {
        let id = |size| Member::new("id", self.framing(size, Role::EventClassId));
        let time = |size| Member::new("timestamp", self.framing(size, Role::ClockTimestamp));
        let members = match kind {
            // The extension is not realigned as one struct would be, so each field has its own.
            HeaderType::One => vec![
                id(5),
                time(27),
                extension("extended_id", 31, vec![id(32)]),
                extension("extended_time", 31, vec![time(64)]),
            ],
            HeaderType::Two => vec![time(32), id(16), extension("extended", 65535, vec![time(64), id(32)])],
        };
        Kind::Struct(Struct { members, min_alignment: self.bits(32).alignment }).into()
    }

    fn framing(self, size: u8, role: Role) -> FieldClass {
        FieldClass { roles: vec![role], ..Kind::Integer(Integer::new(self.bits(size), false)).into() }
    }
}

/// A member that holds `members` if the header's id is `top`, and nothing otherwise.
fn extension(name: &str, top: i128, members: Vec<Member>) -> Member {
    let option = |name: &str, range, members| VariantOption {
        name: Some(name.to_owned()),
        ranges: vec![range],
        class: Kind::Struct(Struct { members, min_alignment: 1 }).into(),
        attributes: Default::default(),
    };
    let selector = Location { scope: Scope::EventHeader, path: vec!["id".to_owned()] };
    let options = vec![option("compact", (0, top - 1), Vec::new()), option("extended", (top, top), members)];
    Member::new(name, Kind::Variant(Variant { selector, options }))
}
