//! Ways through a type tree.

use std::collections::{BTreeMap, BTreeSet};

use super::names::is_identifier;
use crate::ctf::{
    metadata::tree::{
        Bits, EventClass, FieldClass, Integer, Kind, Length, Location, Mapping, Ranges, Role, Scope,
        StreamClass, TraceClass,
    },
    model::any_leaf,
};

/// The scopes that the fields of one event, or of one packet, can refer to.
#[derive(Clone, Copy)]
pub(super) struct Scopes<'a>([Option<&'a FieldClass>; 6]);

impl<'a> Scopes<'a> {
    pub(super) fn of(
        trace: &'a TraceClass,
        stream: Option<&'a StreamClass>,
        event: Option<&'a EventClass>,
    ) -> Self {
        Self([
            trace.packet_header.as_ref(),
            stream.and_then(|stream| stream.packet_context.as_ref()),
            stream.and_then(|stream| stream.event_header.as_ref()),
            stream.and_then(|stream| stream.common_context.as_ref()),
            event.and_then(|event| event.specific_context.as_ref()),
            event.and_then(|event| event.payload.as_ref()),
        ])
    }

    pub(super) fn get(&self, scope: Scope) -> Option<&'a FieldClass> {
        self.0[scope as usize]
    }

    /// The first field class that `location` leads to. Any others are of the same kind.
    pub(super) fn find(&self, location: &Location) -> Option<&'a FieldClass> {
        find(self.get(location.scope)?, &location.path)
    }

    /// The name of a length or selector that is not there, and that of a field that depends on it.
    pub(super) fn missing_dependency(&self) -> Option<(String, &'a str)> {
        let mut members = self.0.into_iter().flatten().flat_map(FieldClass::members);
        members.find_map(|member| {
            let mut locations = descendants(&member.class).filter_map(dependency);
            let missing = locations.find(|location| self.find(location).is_none())?;
            Some((missing.path.join("."), member.name.as_str()))
        })
    }
}

pub(super) fn find<'a>(class: &'a FieldClass, path: &[String]) -> Option<&'a FieldClass> {
    match &class.kind {
        Kind::Struct(structure) => {
            let (name, rest) = path.split_first()?;
            find(&structure.members.iter().find(|member| member.name == *name)?.class, rest)
        }
        Kind::Array(_) | Kind::Optional(_) | Kind::Variant(_) => {
            children(class).into_iter().find_map(|child| find(child, path))
        }
        _ => path.is_empty().then_some(class),
    }
}

/// The field class at the end of a `path` that leads to exactly one.
pub(super) fn find_mut<'a>(class: &'a mut FieldClass, path: &[String]) -> Option<&'a mut FieldClass> {
    if matches!(class.kind, Kind::Array(_) | Kind::Optional(_) | Kind::Variant(_)) {
        let mut leading = children_mut(class).into_iter().filter(|child| find(child, path).is_some());
        return leading.next().filter(|_| leading.next().is_none()).and_then(|child| find_mut(child, path));
    }
    let Some((name, rest)) = path.split_first() else { return Some(class) };
    let Kind::Struct(structure) = &mut class.kind else { return None };
    find_mut(&mut structure.members.iter_mut().find(|member| member.name == *name)?.class, rest)
}

fn children(class: &FieldClass) -> Vec<&FieldClass> {
    match &class.kind {
        Kind::Struct(structure) => structure.members.iter().map(|member| &member.class).collect(),
        Kind::Array(array) => vec![&array.element],
        Kind::Optional(optional) => vec![&optional.content],
        Kind::Variant(variant) => variant.options.iter().map(|option| &option.class).collect(),
        _ => Vec::new(),
    }
}

fn children_mut(class: &mut FieldClass) -> Vec<&mut FieldClass> {
    match &mut class.kind {
        Kind::Struct(structure) => structure.members.iter_mut().map(|member| &mut member.class).collect(),
        Kind::Array(array) => vec![&mut array.element],
        Kind::Optional(optional) => vec![&mut optional.content],
        Kind::Variant(variant) => variant.options.iter_mut().map(|option| &mut option.class).collect(),
        _ => Vec::new(),
    }
}

/// `class` and every field class inside it, in the order of the metadata.
pub(super) fn descendants(class: &FieldClass) -> impl Iterator<Item = &FieldClass> {
    let mut pending = vec![class];
    std::iter::from_fn(move || {
        let class = pending.pop()?;
        pending.extend(children(class).into_iter().rev());
        Some(class)
    })
}

/// Calls `change` on every field class inside `class`, and then on `class`.
pub(super) fn change_all(class: &mut FieldClass, change: &mut impl FnMut(&mut FieldClass)) {
    for child in children_mut(class) {
        change_all(child, change);
    }
    change(class);
}

/// Every scope of a trace.
pub(super) fn scopes(trace: &TraceClass) -> impl Iterator<Item = &FieldClass> {
    let of_streams = trace.streams.iter().flat_map(|stream| {
        let of_events = stream.events.iter().flat_map(|event| [&event.specific_context, &event.payload]);
        [&stream.packet_context, &stream.event_header, &stream.common_context].into_iter().chain(of_events)
    });
    [&trace.packet_header].into_iter().chain(of_streams).flatten()
}

/// The same, to be changed.
pub(super) fn scopes_mut(trace: &mut TraceClass) -> impl Iterator<Item = &mut FieldClass> {
    let of_streams = trace.streams.iter_mut().flat_map(|stream| {
        let events = stream.events.iter_mut();
        let of_events = events.flat_map(|event| [&mut event.specific_context, &mut event.payload]);
        [&mut stream.packet_context, &mut stream.event_header, &mut stream.common_context]
            .into_iter()
            .chain(of_events)
    });
    [&mut trace.packet_header].into_iter().chain(of_streams).flatten()
}

/// The earlier field that gives `class` its length or selects its content.
pub(super) fn dependency(class: &FieldClass) -> Option<&Location> {
    let length = match &class.kind {
        Kind::Optional(optional) => return Some(&optional.selector),
        Kind::Variant(variant) => return Some(&variant.selector),
        Kind::String(text) => text.length.as_ref()?,
        Kind::Blob(blob) => &blob.length,
        Kind::Array(array) => &array.length,
        _ => return None,
    };
    match length {
        Length::Static(_) => None,
        Length::Dynamic(location) => Some(location),
    }
}

/// The bits of a fixed-length field.
pub(super) fn bits_mut(class: &mut FieldClass) -> Option<&mut Bits> {
    match &mut class.kind {
        Kind::Bool(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) | Kind::Float(bits) => Some(bits),
        Kind::Integer(integer) => integer.fixed.as_mut(),
        _ => None,
    }
}

/// The last field of `scope` that has `role`.
pub(super) fn field_with(scope: &Option<FieldClass>, role: Role) -> Option<&FieldClass> {
    descendants(scope.as_ref()?).filter(|class| class.roles.contains(&role)).last()
}

pub(super) fn has_role(scope: &Option<FieldClass>, role: Role) -> bool {
    field_with(scope, role).is_some()
}

/// Whether `class` or a field inside it has a role.
pub(super) fn has_any_role(class: &FieldClass) -> bool {
    any_leaf(class, &|leaf| !leaf.roles.is_empty())
}

/// The labels of a selector that can name an option in TSDL, by their values.
pub(super) struct OptionLabels(BTreeMap<BTreeSet<(i128, i128)>, String>);

impl OptionLabels {
    pub(super) fn of(selector: &Integer) -> Self {
        let mut labels = Self(BTreeMap::new());
        // A reader drops an option's leading underscore, so `_a` cannot stand beside `a`.
        let names: BTreeSet<_> = selector.mappings.iter().map(|mapping| mapping.name.as_str()).collect();
        let has_twin = |mapping: &&Mapping| {
            mapping
                .name
                .strip_prefix('_')
                .is_some_and(|rest| !rest.starts_with('_') && is_identifier(rest) && names.contains(rest))
        };
        selector.mappings.iter().filter(|mapping| !has_twin(mapping)).for_each(|mapping| labels.add(mapping));
        labels
    }

    pub(super) fn add(&mut self, mapping: &Mapping) {
        if is_identifier(&mapping.name) {
            self.0.entry(mapping.ranges.iter().copied().collect()).or_insert_with(|| mapping.name.clone());
        }
    }

    /// The first label with just these `ranges`.
    pub(super) fn get(&self, ranges: &Ranges) -> Option<&str> {
        self.0.get(&ranges.iter().copied().collect()).map(String::as_str)
    }
}

/// Whether one of `ranges` holds `value`.
#[inline]
pub(super) fn covers(ranges: &[(i128, i128)], value: i128) -> bool {
    ranges.iter().any(|&(low, high)| low <= value && value <= high)
}
