//! Bit fields as GCC lays them out: one that would cross its unit starts the next unit.
//!
//! The rule is applied here, once, wherever an alignment can say it. Where the offset in the struct
//! depends on the data, as after a string, a bit field starts a new unit.

use super::tree::{Bits, FieldClass, Kind, Length, Struct};

/// The largest unit, in bits, that the elements of an array may have.
const LARGEST_ARRAY_UNIT: u64 = 128;

/// Aligns the members of `structure` that are bit fields or arrays of them. `units` gives each
/// member's unit in bits, a power of two, if it has one.
///
/// Returns the index of the first array whose elements cannot be placed, since its unit is too large
/// or its rows have an alignment of their own.
pub(crate) fn align_to_units(
    structure: &mut Struct,
    units: impl IntoIterator<Item = Option<u64>>,
) -> Option<usize> {
    // Counted from a point that is aligned for every unit to come.
    let mut offset = Some(0u64);
    for (index, (member, unit)) in structure.members.iter_mut().zip(units).enumerate() {
        if let Some(unit) = unit
            && let Some(run) = Run::of(&mut member.class)
        {
            let (size, count) = (u64::from(run.bits.size), run.count);
            let has_aligned_rows = run.has_aligned_rows;
            structure.min_alignment = structure.min_alignment.max(unit);
            let start = offset.and_then(|offset| offset.checked_next_multiple_of(member.class.alignment()));
            let start = start.filter(|start| start % unit + size <= unit);
            if start.is_none() {
                raise_alignment(&mut member.class, unit);
                offset = offset.or(Some(0));
            }
            if count > 1 {
                let bits = Run::of(&mut member.class)?.bits;
                let alignment = even_alignment(bits, unit, start.unwrap_or(0) % unit, count);
                match alignment.filter(|_| !has_aligned_rows) {
                    Some(alignment) => bits.alignment = alignment,
                    None if has_aligned_rows || unit > LARGEST_ARRAY_UNIT => return Some(index),
                    None if size > unit => return Some(index),
                    None => bits.unit = unit as u8,
                }
            }
        }
        offset = offset.and_then(|offset| end_of(&member.class, offset));
    }
    None
}

/// Integers that follow each other: a single one, or all those of nested arrays.
struct Run<'a> {
    bits: &'a mut Bits,
    /// The most that there can be.
    count: u64,
    /// Whether an inner array has an alignment of its own.
    has_aligned_rows: bool,
}

impl<'a> Run<'a> {
    fn of(class: &'a mut FieldClass) -> Option<Self> {
        match &mut class.kind {
            Kind::Integer(integer) => {
                Some(Self { bits: integer.fixed.as_mut()?, count: 1, has_aligned_rows: false })
            }
            Kind::Array(array) => {
                let length = if let Length::Static(length) = array.length { length } else { u64::MAX };
                let is_aligned = matches!(&array.element.kind, Kind::Array(row) if row.min_alignment > 1);
                let mut run = Self::of(&mut array.element)?;
                run.count = run.count.saturating_mul(length);
                run.has_aligned_rows |= is_aligned;
                Some(run)
            }
            _ => None,
        }
    }
}

fn raise_alignment(class: &mut FieldClass, unit: u64) {
    match &mut class.kind {
        Kind::Array(array) => array.min_alignment = array.min_alignment.max(unit),
        Kind::Integer(integer) => {
            integer.fixed.iter_mut().for_each(|bits| bits.alignment = bits.alignment.max(unit));
        }
        _ => {}
    }
}

/// The least alignment that gives `count` bit fields from `start` on the places that the rule does.
fn even_alignment(bits: &Bits, unit: u64, start: u64, count: u64) -> Option<u64> {
    if bits.alignment >= unit || unit > LARGEST_ARRAY_UNIT {
        return Some(bits.alignment).filter(|&alignment| alignment >= unit);
    }
    let size = u64::from(bits.size);
    let by_rule = |&place: &u64| {
        let next = (place + size).next_multiple_of(bits.alignment);
        Some(if next % unit + size > unit { next.next_multiple_of(unit) } else { next })
    };
    // After the first unit, every unit is filled in the same way.
    let places: Vec<_> =
        std::iter::successors(Some(start), by_rule).take(count.min(2 * unit + 1) as usize).collect();
    let mut alignments = std::iter::successors(Some(bits.alignment), |&it| (it < unit).then(|| 2 * it));
    alignments.find(|&alignment| {
        start.is_multiple_of(alignment)
            && places.windows(2).all(|pair| (pair[0] + size).next_multiple_of(alignment) == pair[1])
    })
}

/// Where a field that comes after `offset` ends, unless that depends on the data.
fn end_of(class: &FieldClass, offset: u64) -> Option<u64> {
    let start = offset.checked_next_multiple_of(class.alignment()).filter(|&start| start < 1 << 62)?;
    let fixed = |length: &Length| if let Length::Static(length) = length { Some(*length) } else { None };
    let size = match &class.kind {
        Kind::Bool(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) | Kind::Float(bits) => {
            bits.size.into()
        }
        Kind::Integer(integer) => integer.fixed?.size.into(),
        Kind::Array(_) if has_unit(class) => return end_of_uneven(class, start),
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

fn has_unit(class: &FieldClass) -> bool {
    match &class.kind {
        Kind::Array(array) => has_unit(&array.element),
        Kind::Integer(integer) => integer.fixed.is_some_and(|bits| bits.unit != 0),
        _ => false,
    }
}

/// Where an array of unevenly spaced bit fields ends. The first unit may be begun; all later ones are alike.
fn end_of_uneven(array: &FieldClass, mut position: u64) -> Option<u64> {
    let mut copy = array.clone();
    let Run { bits, mut count, .. } = Run::of(&mut copy).filter(|run| run.count != u64::MAX)?;
    let (unit, size) = (u64::from(bits.unit), u64::from(bits.size));
    let in_unit = (unit - size) / size.next_multiple_of(bits.alignment) + 1;
    while count > 0 {
        position = position.checked_next_multiple_of(bits.alignment_after(position))?;
        if position.is_multiple_of(unit) {
            let full_units = (count - 1) / in_unit;
            position = position.checked_add(full_units.checked_mul(unit)?).filter(|&it| it < 1 << 62)?;
            count -= full_units * in_unit;
        }
        position += size;
        count -= 1;
    }
    Some(position)
}
