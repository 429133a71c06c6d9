//! Changes to field classes that a dialect or Babeltrace needs, and that keep every value.

use super::{
    names::{Namer, identifier},
    walk::{bits_mut, change_all, covers, descendants, find_mut, label_of},
};
use crate::ctf::metadata::tree::{
    Array, Bits, ByteOrder, Dialect, Encoding, FieldClass, Integer, Kind, Length, Mapping, Ranges, Scope,
    Text, TraceClass, Variant, VariantOption,
};

/// Mends the types of one scope. Returns whether its fields now take other bits than they did.
pub(super) fn mend_types(scope: &mut FieldClass, dialect: Dialect, order: ByteOrder) -> bool {
    let mut moved = false;
    change_all(scope, &mut |class| {
        match &mut class.kind {
            Kind::Float(bits) if bits.size == 16 => (bits.size, moved) = (32, true),
            Kind::Variant(variant) => separate_options(variant),
            _ => {}
        }
        if dialect != Dialect::V2 {
            moved |= use_older_type(class, order);
        }
    });
    moved
}

/// Replaces a type that only CTF 2 has. Returns whether the field now takes other bits.
fn use_older_type(class: &mut FieldClass, order: ByteOrder) -> bool {
    if let Some(bits) = bits_mut(class) {
        bits.reversed = false;
    }
    match &mut class.kind {
        Kind::Bool(bits) => class.kind = Kind::Integer(Integer::new(*bits, false)),
        Kind::BitArray(bits) | Kind::BitMap(bits, _) => {
            class.kind = Kind::Integer(Integer { base: 16, ..Integer::new(*bits, false) });
        }
        Kind::Integer(Integer { fixed: fixed @ None, .. }) => {
            *fixed = Some(Bits::new(64, 8, order));
            return true;
        }
        // The length of a wide string says nothing of its length in UTF-8.
        Kind::String(text) if text.encoding != Encoding::Utf8 => {
            *text = Text { length: None, encoding: Encoding::Utf8 };
            return true;
        }
        Kind::Array(array) if array.min_alignment > array.element.alignment() => {
            array.min_alignment = 1;
            return true;
        }
        Kind::Optional(optional) if optional.ranges.is_none() => {
            let (element, length) = (optional.content.clone(), Length::Dynamic(optional.selector.clone()));
            // Unlike an optional, an array is aligned even when it is empty.
            let is_aligned = element.alignment() > 1;
            class.kind = Kind::Array(Array { element, length, min_alignment: 1 });
            return is_aligned;
        }
        _ => {}
    }
    false
}

/// Gives each option some values that select only it, as Babeltrace demands.
fn separate_options(variant: &mut Variant) {
    let mut taken = Ranges::new();
    for option in &mut variant.options {
        option.ranges = taken.iter().fold(std::mem::take(&mut option.ranges), without);
        taken.extend(&option.ranges);
    }
    // No event has a selector that selects nothing, so such values are free.
    for option in variant.options.iter_mut().filter(|option| option.ranges.is_empty()) {
        let candidates = taken.iter().map(|&(_, high)| high + 1).chain([0]);
        let free = candidates.filter(|&value| value >= 0 && !covers(&taken, value)).min();
        option.ranges.extend(free.map(|value| (value, value)));
        taken.extend(&option.ranges);
    }
}

fn without(ranges: Ranges, &(first, last): &(i128, i128)) -> Ranges {
    let parts =
        ranges.into_iter().flat_map(|(low, high)| [(low, high.min(first - 1)), (low.max(last + 1), high)]);
    parts.filter(|(low, high)| low <= high).collect()
}

/// Gives the selector of each variant the labels by which TSDL names its options.
pub(super) fn label_selectors(trace: &mut TraceClass) {
    if trace.dialect == Dialect::V2 {
        return;
    }
    for stream in &mut trace.streams {
        let (header, context) = (&mut trace.packet_header, &mut stream.packet_context);
        let (event_header, common) = (&mut stream.event_header, &mut stream.common_context);
        label_in(&mut [header, context, event_header, common], 0);
        for event in &mut stream.events {
            let (specific, payload) = (&mut event.specific_context, &mut event.payload);
            label_in(
                &mut [header, context, event_header, common, specific, payload],
                Scope::SpecificContext as usize,
            );
        }
    }
}

/// Labels the selectors of the variants in the scopes from `first` on.
fn label_in(scopes: &mut [&mut Option<FieldClass>], first: usize) {
    let classes = scopes[first..].iter().flat_map(|scope| scope.iter()).flat_map(descendants);
    let variants = classes.filter_map(|class| match &class.kind {
        Kind::Variant(variant) => Some(variant.clone()),
        _ => None,
    });
    for Variant { selector, options } in variants.collect::<Vec<_>>() {
        let scope = scopes.get_mut(selector.scope as usize).and_then(|scope| scope.as_mut());
        if let Some(FieldClass { kind: Kind::Integer(integer), .. }) =
            scope.and_then(|scope| find_mut(scope, &selector.path))
        {
            label(integer, &options);
        }
    }
}

fn label(selector: &mut Integer, options: &[VariantOption]) {
    let mut namer = Namer::without(selector.mappings.iter().map(|mapping| mapping.name.as_str()));
    for option in options {
        if label_of(selector, &option.ranges).is_some() {
            continue;
        }
        match selector.mappings.iter_mut().find(|mapping| mapping.ranges == option.ranges) {
            Some(mapping) => mapping.name = namer.claim(identifier(&mapping.name)),
            None => {
                let name = namer.claim(identifier(option.name.as_deref().unwrap_or("option")));
                selector.mappings.push(Mapping { name, ranges: option.ranges.clone() });
            }
        }
    }
}
