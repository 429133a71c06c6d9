//! Turns 1.8's special names and clock mappings into roles.

use std::rc::Rc;

use tracebridge_core::Result;

use super::syntax::{Field, IntegerType};
use crate::ctf::metadata::{
    assembly::Assembly,
    document::Document,
    tree::{Blob, ClockClass, FieldClass, Kind, Length, Role, Scope, Text},
};

/// What the fields of one stream class say of its clock.
#[derive(Default)]
pub(super) struct StreamClock {
    /// Where the first field with a time role is.
    timed_at: Option<usize>,
    /// The first clock that such a field is mapped to, and where.
    mapped: Option<(Rc<str>, usize)>,
}

impl StreamClock {
    /// Gives `class` the role that `field` has in `scope`, if it has one.
    pub(super) fn assign_role(
        &mut self,
        scope: Scope,
        is_top_level: bool,
        field: &Field,
        declared: &IntegerType,
        class: &mut FieldClass,
    ) {
        let Kind::Integer(integer) = &mut class.kind else { return };
        let is_named = |role: &Role| role.tsdl_name(scope) == Some(field.shown);
        let role = match scope {
            Scope::PacketHeader | Scope::PacketContext if !is_top_level => None,
            Scope::PacketHeader | Scope::PacketContext | Scope::EventHeader => {
                Role::ALL.into_iter().find(is_named)
            }
            _ => return,
        };
        let role = match role {
            Some(Role::MetadataUuid) => return,
            Some(Role::PacketMagic) if declared.size != 32 => return,
            Some(role) => role,
            None if declared.clock.is_some() && scope != Scope::PacketHeader => Role::ClockTimestamp,
            None => return,
        };
        if matches!(role, Role::ClockTimestamp | Role::PacketEndTimestamp) && !self.adopt(field.at, declared)
        {
            return;
        }
        // Hand-written metadata often says `int` for a size or an id, which is never negative.
        if integer.mappings.iter().flat_map(|mapping| &mapping.ranges).all(|&(low, _)| low >= 0) {
            integer.signed = false;
        }
        class.roles.push(role);
    }

    /// Whether a field tells the stream's time. One that is mapped to a second clock doesn't.
    fn adopt(&mut self, at: usize, declared: &IntegerType) -> bool {
        self.timed_at.get_or_insert(at);
        let Some(name) = &declared.clock else { return true };
        self.mapped.get_or_insert_with(|| (name.clone(), declared.layout.at)).0 == *name
    }

    /// The index of the stream's clock: the mapped one, else the only one, else an implied one.
    pub(super) fn resolve(self, document: &Document, assembly: &mut Assembly) -> Result<Option<usize>> {
        let Some(at) = self.timed_at else { return Ok(None) };
        let index = match (self.mapped, assembly.trace.clocks.len()) {
            (Some((name, at)), _) => assembly
                .clock(&name)
                .ok_or_else(|| document.error(at, format_args!("no clock is called `{name}`")))?,
            (None, 0) => assembly.add_clock(at, ClockClass::implied())?,
            (None, 1) => 0,
            (None, _) => {
                return Err(document.error(at, "this time needs a `map`, as there are several clocks"));
            }
        };
        Ok(Some(index))
    }
}

/// Turns the 16 bytes called `uuid` in a packet header into the blob with that role.
pub(super) fn mark_uuid(header: &mut FieldClass) {
    let Kind::Struct(header) = &mut header.kind else { return };
    let Some(member) = header.members.iter_mut().find(|member| member.name == "uuid") else { return };
    let is_byte = |class: &FieldClass| match &class.kind {
        Kind::Integer(integer) => integer.fixed.is_some_and(|bits| (bits.size, bits.alignment) == (8, 8)),
        _ => false,
    };
    let length = match &member.class.kind {
        Kind::Array(array) if is_byte(&array.element) => &array.length,
        Kind::String(Text { length: Some(length), .. }) => length,
        _ => return,
    };
    if *length == Length::Static(16) {
        member.class.kind = Kind::Blob(Blob { length: Length::Static(16), media_type: None });
        member.class.roles.push(Role::MetadataUuid);
    }
}

/// Whether `class`, or a member or an option within it, has `role`.
pub(super) fn has_role(class: &FieldClass, role: Role) -> bool {
    class.roles.contains(&role)
        || match &class.kind {
            Kind::Struct(structure) => structure.members.iter().any(|member| has_role(&member.class, role)),
            Kind::Variant(variant) => variant.options.iter().any(|option| has_role(&option.class, role)),
            _ => false,
        }
}
