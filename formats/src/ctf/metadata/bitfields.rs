//! Bit fields as GCC lays them out: one that would cross its unit starts the next unit.
//!
//! The tree has only alignment, so the rule is applied here, once. Where the offset in the struct
//! depends on the data, as after a string, a bit field starts a new unit.

use super::tree::{FieldClass, Kind, Length, Struct};

/// Aligns the members of `structure` that are bit fields. `units` gives each member's unit in
/// bits, a power of two, if it has one.
pub(crate) fn align_to_units(structure: &mut Struct, units: impl IntoIterator<Item = Option<u64>>) {
    // Counted from a point that is aligned for every unit to come.
    let mut offset = Some(0u64);
    for (member, unit) in structure.members.iter_mut().zip(units) {
        if let (Some(unit), Kind::Integer(integer)) = (unit, &mut member.class.kind)
            && let Some(bits) = &mut integer.fixed
        {
            structure.min_alignment = structure.min_alignment.max(unit);
            let start = offset.and_then(|offset| offset.checked_next_multiple_of(bits.alignment));
            if start.is_none_or(|start| start % unit + u64::from(bits.size) > unit) {
                bits.alignment = bits.alignment.max(unit);
                offset = offset.or(Some(0));
            }
        }
        offset = offset.and_then(|offset| end_of(&member.class, offset));
    }
}

/// Where a field that comes after `offset` ends, unless that depends on the data.
fn end_of(class: &FieldClass, offset: u64) -> Option<u64> {
    let start = offset.checked_next_multiple_of(class.alignment())?;
    let fixed = |length: &Length| if let Length::Static(length) = length { Some(*length) } else { None };
    let size = match &class.kind {
        Kind::Bool(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) | Kind::Float(bits) => {
            bits.size.into()
        }
        Kind::Integer(integer) => integer.fixed?.size.into(),
        Kind::String(text) => fixed(text.length.as_ref()?)?.checked_mul(8)?,
        Kind::Blob(blob) => fixed(&blob.length)?.checked_mul(8)?,
        Kind::Struct(structure) => {
            structure.members.iter().try_fold(0, |offset, member| end_of(&member.class, offset))?
        }
        Kind::Array(array) => {
            let Some(before_last) = fixed(&array.length)?.checked_sub(1) else { return Some(start) };
            let size = end_of(&array.element, 0)?;
            let stride = size.checked_next_multiple_of(array.element.alignment())?;
            stride.checked_mul(before_last)?.checked_add(size)?
        }
        Kind::Optional(_) | Kind::Variant(_) => return None,
    };
    start.checked_add(size)
}
