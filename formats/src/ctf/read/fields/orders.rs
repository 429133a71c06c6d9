//! Finds out whether fields of two byte orders can come to share a byte, which CTF forbids.
//!
//! Whether they do depends on the data. So a trace in which they can is decoded field by field, with a
//! check at each. Real tracers never need that.

use crate::ctf::metadata::tree::{Bits, FieldClass, Kind, TraceClass};

/// A set of byte orders, a bit each.
type Orders = u8;

/// What some fields do to the bytes at their two ends.
#[derive(Clone, Copy, Default)]
struct Ends {
    /// The orders in which they may go on in a byte that is begun.
    continues: Orders,
    /// The orders in which they may leave a byte unfinished.
    leaves: Orders,
    /// Whether they may take no bit, so that their neighbours meet.
    may_be_empty: bool,
    may_clash: bool,
}

const NOTHING: Ends = Ends { continues: 0, leaves: 0, may_be_empty: true, may_clash: false };

impl Ends {
    fn then(self, next: Self) -> Self {
        let meet_badly = self.leaves != 0 && next.continues != 0 && self.leaves | next.continues == 0b11;
        Self {
            continues: self.continues | if self.may_be_empty { next.continues } else { 0 },
            leaves: next.leaves | if next.may_be_empty { self.leaves } else { 0 },
            may_be_empty: self.may_be_empty && next.may_be_empty,
            may_clash: self.may_clash || next.may_clash || meet_badly,
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            continues: self.continues | other.continues,
            leaves: self.leaves | other.leaves,
            may_be_empty: self.may_be_empty || other.may_be_empty,
            may_clash: self.may_clash || other.may_clash,
        }
    }

    fn repeated(self) -> Self {
        self.then(self).or(self).or(NOTHING)
    }
}

/// Whether some packet of `tree` may have two byte orders in one byte.
pub(super) fn may_share_a_byte(tree: &TraceClass) -> bool {
    let of_scope = |scope: &Option<FieldClass>| scope.as_ref().map_or(NOTHING, ends);
    tree.streams.iter().any(|stream| {
        let bodies = stream
            .events
            .iter()
            .map(|event| of_scope(&event.specific_context).then(of_scope(&event.payload)));
        let shared = of_scope(&stream.event_header).then(of_scope(&stream.common_context));
        let event = shared.then(bodies.reduce(Ends::or).unwrap_or(NOTHING));
        of_scope(&tree.packet_header).then(of_scope(&stream.packet_context)).then(event.repeated()).may_clash
    })
}

fn ends(class: &FieldClass) -> Ends {
    let aligned = |alignment| if alignment >= 8 { Ends::default() } else { NOTHING };
    match &class.kind {
        Kind::Bool(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) | Kind::Float(bits) => {
            of_number(bits)
        }
        Kind::Integer(integer) => integer.fixed.as_ref().map_or_else(Ends::default, of_number),
        Kind::String(_) | Kind::Blob(_) => Ends::default(),
        Kind::Struct(structure) => {
            let members = structure.members.iter().map(|member| ends(&member.class));
            members.fold(aligned(class.alignment()), Ends::then)
        }
        Kind::Array(array) => aligned(class.alignment()).then(ends(&array.element).repeated()),
        Kind::Optional(optional) => ends(&optional.content).or(NOTHING),
        Kind::Variant(variant) => {
            variant.options.iter().map(|option| ends(&option.class)).reduce(Ends::or).unwrap_or(NOTHING)
        }
    }
}

fn of_number(bits: &Bits) -> Ends {
    let order = 1 << bits.byte_order as u8;
    let may_start_inside = bits.alignment < 8;
    Ends {
        continues: if may_start_inside { order } else { 0 },
        leaves: if may_start_inside || !bits.size.is_multiple_of(8) { order } else { 0 },
        ..Ends::default()
    }
}
