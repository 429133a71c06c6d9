//! Takes out of a type tree the fields that an edit took out of the model.

use tracebridge_core::model::{Field, Type};

use crate::ctf::{
    metadata::tree::{FieldClass, Kind, Role, StreamClass},
    model::is_framing,
    write::{
        framing::structure,
        walk::{bits_mut, change_all, has_any_role, has_role},
    },
};

/// Leaves in the struct `class` its framing, and what `fields` still has.
pub(super) fn members(class: &mut FieldClass, fields: &[Field]) {
    let Kind::Struct(structure) = &mut class.kind else { return };
    structure.members.retain_mut(|member| {
        let field = fields.iter().find(|field| field.name == member.name);
        field.inspect(|field| inside(&mut member.class, &field.ty)).is_some() || has_any_role(&member.class)
    });
}

fn inside(class: &mut FieldClass, ty: &Type) {
    match (&mut class.kind, ty) {
        (Kind::Struct(_), Type::Struct(fields)) => members(class, fields),
        (Kind::Array(array), Type::Array(element, _) | Type::List(element)) => {
            inside(&mut array.element, element)
        }
        (Kind::Optional(optional), Type::Optional(content)) => inside(&mut optional.content, content),
        (Kind::Variant(variant), Type::Variant(options)) => {
            let own = variant.options.iter_mut().zip(options).filter(|(own, _)| !is_framing(&own.class));
            own.for_each(|(own, option)| inside(&mut own.class, &option.ty));
        }
        // An option of which nothing is kept.
        (_, Type::Struct(_)) => *class = structure(Vec::new(), 1),
        _ => {}
    }
}

/// Whether a reader can still tell where each event of `stream` ends.
///
/// It cannot if an event may have no bits, or if the last may end inside a byte that no size accounts for.
pub(super) fn delimits_events(stream: &mut StreamClass) -> bool {
    let takes_bits = |scope: &Option<FieldClass>| {
        scope.iter().flat_map(FieldClass::members).any(|member| match &member.class.kind {
            Kind::String(text) => text.length.is_none(),
            Kind::Bool(_) | Kind::BitArray(_) | Kind::BitMap(..) | Kind::Integer(_) | Kind::Float(_) => true,
            _ => has_any_role(&member.class),
        })
    };
    let has_shared_bits = takes_bits(&stream.event_header) || takes_bits(&stream.common_context);
    let has_own_bits =
        stream.events.iter().all(|it| takes_bits(&it.specific_context) || takes_bits(&it.payload));
    let mut has_whole_bytes = true;
    let own = stream.events.iter_mut().flat_map(|event| [&mut event.specific_context, &mut event.payload]);
    for scope in own.chain([&mut stream.event_header, &mut stream.common_context]).flatten() {
        change_all(scope, &mut |class| has_whole_bytes &= bits_mut(class).is_none_or(|it| it.size % 8 == 0));
    }
    (has_shared_bits || has_own_bits)
        && (has_whole_bytes || has_role(&stream.packet_context, Role::PacketContentLength))
}
