//! Changes to field classes that a dialect or Babeltrace needs, and that keep every value.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use tracebridge_core::UniqueNames;

use super::{
    names::{identifier, spelled, word},
    walk::{OptionLabels, bits_mut, change_all, dependency, descendants, find, find_mut},
};
use crate::ctf::metadata::tree::{
    Array, Bits, ByteOrder, Dialect, Encoding, FieldClass, Integer, Kind, Length, Location, Mapping, Ranges,
    Scope, Text, TraceClass, Variant, VariantOption,
};

/// Mends the types of one scope. Returns whether its fields now take other bits than they did.
pub(super) fn mend_types(scope: &mut FieldClass, dialect: Dialect, order: ByteOrder) -> bool {
    let mut moved = false;
    change_all(scope, &mut |class| {
        match &mut class.kind {
            Kind::Float(bits) if bits.size == 16 => (bits.size, moved) = (32, true),
            Kind::Variant(variant) => separate_options(variant),
            Kind::Integer(Integer { mappings, .. }) | Kind::BitMap(_, mappings) if dialect == Dialect::V2 => {
                name_empty_label(mappings);
            }
            _ => {}
        }
        if dialect != Dialect::V2 {
            moved |= use_older_type(class, order);
        }
    });
    moved
}

/// Babeltrace takes no empty key in JSON.
fn name_empty_label(mappings: &mut [Mapping]) {
    if let Some(index) = mappings.iter().position(|mapping| mapping.name.is_empty()) {
        let mut namer = UniqueNames::without(mappings.iter().map(|mapping| mapping.name.as_str()));
        mappings[index].name = namer.claim("_".to_owned());
    }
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
    let mut taken = ValueSet::default();
    for option in &mut variant.options {
        let declared = std::mem::take(&mut option.ranges);
        option.ranges = declared.iter().flat_map(|&range| taken.missing(range)).collect();
        declared.into_iter().for_each(|range| taken.insert(range));
    }
    // No event has a selector that selects nothing, so such values are free.
    for option in variant.options.iter_mut().filter(|option| option.ranges.is_empty()) {
        let free = taken.range_around(0).map_or(0, |(_, high)| high + 1);
        option.ranges.push((free, free));
        taken.insert((free, free));
    }
}

/// Integers, as the low and high ends of ranges that do not touch.
#[derive(Default)]
struct ValueSet(BTreeMap<i128, i128>);

impl ValueSet {
    fn range_around(&self, value: i128) -> Option<(i128, i128)> {
        let (&low, &high) = self.0.range(..=value).next_back()?;
        (value <= high).then_some((low, high))
    }

    /// The parts of a range that are not in the set.
    fn missing(&self, (low, high): (i128, i128)) -> Ranges {
        let mut parts = Ranges::new();
        let mut next = self.range_around(low).map_or(low, |(_, last)| last + 1);
        for (&first, &last) in self.0.range(next..).take_while(|&(&first, _)| first <= high) {
            parts.push((next, first - 1));
            next = last + 1;
        }
        if next <= high {
            parts.push((next, high));
        }
        parts
    }

    fn insert(&mut self, (low, high): (i128, i128)) {
        let low = self.range_around(low - 1).map_or(low, |(first, _)| first);
        let high = self.range_around(high + 1).map_or(high, |(_, last)| last);
        self.0.extract_if(low..=high, |_, _| true).for_each(drop);
        self.0.insert(low, high);
    }
}

/// Gives the selector of each variant the labels by which TSDL names its options.
pub(super) fn label_selectors(trace: &mut TraceClass) {
    if trace.dialect == Dialect::V2 {
        return;
    }
    for_each_class(trace, label_in);
}

/// Calls `change` with the scopes of each stream class and event class, and the first that is its own.
fn for_each_class(trace: &mut TraceClass, change: fn(&mut [&mut Option<FieldClass>], usize)) {
    for stream in &mut trace.streams {
        let (header, context) = (&mut trace.packet_header, &mut stream.packet_context);
        let (event_header, common) = (&mut stream.event_header, &mut stream.common_context);
        change(&mut [header, context, event_header, common], 0);
        for event in &mut stream.events {
            let (specific, payload) = (&mut event.specific_context, &mut event.payload);
            change(
                &mut [header, context, event_header, common, specific, payload],
                Scope::SpecificContext as usize,
            );
        }
    }
}

/// Cuts the ranges of labels and options down to the values that their integers can have. Babeltrace
/// passes over others in 1.8, and refuses them in CTF 2.
pub(super) fn clip_ranges(trace: &mut TraceClass) {
    for_each_class(trace, clip_in);
}

fn clip_in(scopes: &mut [&mut Option<FieldClass>], first: usize) {
    let classes = scopes[first..].iter().flat_map(|scope| scope.iter()).flat_map(descendants);
    let bounds_at =
        |location: &Location| match &find(scopes.get(location.scope as usize)?.as_ref()?, &location.path)?
            .kind
        {
            Kind::Integer(selector) => Some((location.clone(), bounds(selector))),
            _ => None,
        };
    let selectors: FxHashMap<_, _> = classes.filter_map(dependency).filter_map(bounds_at).collect();
    let mut clip_class = |class: &mut FieldClass| match &mut class.kind {
        Kind::Integer(integer) => {
            let bounds = bounds(integer);
            integer.mappings.iter_mut().for_each(|mapping| clip(&mut mapping.ranges, bounds));
            integer.mappings.retain(|mapping| !mapping.ranges.is_empty());
        }
        Kind::Variant(Variant { selector, options }) => {
            if let Some(&bounds) = selectors.get(selector) {
                options.iter_mut().for_each(|option| clip(&mut option.ranges, bounds));
            }
        }
        _ => {}
    };
    scopes[first..]
        .iter_mut()
        .flat_map(|scope| scope.iter_mut())
        .for_each(|it| change_all(it, &mut clip_class));
}

fn bounds(integer: &Integer) -> (i128, i128) {
    let span = 1i128 << integer.fixed.map_or(64, |bits| bits.size);
    if integer.signed { (-span / 2, span / 2 - 1) } else { (0, span - 1) }
}

fn clip(ranges: &mut Ranges, (lowest, highest): (i128, i128)) {
    ranges.iter_mut().for_each(|range| *range = (range.0.max(lowest), range.1.min(highest)));
    ranges.retain(|(low, high)| low <= high);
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
            // A new label can rule out its twin with an underscore, which then needs another.
            while label(integer, &options) {}
        }
    }
}

/// Gives each option a label that can name it. Returns whether any lacked one.
fn label(selector: &mut Integer, options: &[VariantOption]) -> bool {
    let mut has_changed = false;
    let mut namer = UniqueNames::without(selector.mappings.iter().map(|mapping| mapping.name.as_str()));
    let mut labels = OptionLabels::of(selector);
    let mut by_ranges = FxHashMap::default();
    for (index, mapping) in selector.mappings.iter().enumerate() {
        by_ranges.entry(mapping.ranges.clone()).or_insert(index);
    }
    for option in options {
        if labels.get(&option.ranges).is_some() {
            continue;
        }
        has_changed = true;
        match by_ranges.get(&option.ranges) {
            Some(&index) => {
                let mapping = &mut selector.mappings[index];
                mapping.name = namer.claim(identifier(&mapping.name));
                labels.add(mapping);
            }
            None => {
                let name = namer.claim(spelled(&word(option.name.as_deref().unwrap_or("option"))));
                let mapping = Mapping { name, ranges: option.ranges.clone() };
                labels.add(&mapping);
                selector.mappings.push(mapping);
            }
        }
    }
    has_changed
}
