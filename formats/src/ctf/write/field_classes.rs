//! Builds field classes for the types of the model.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    FieldLayout, TextEncoding, UniqueNames,
    model::{self, Base, Field, Label, Meaning, Type},
};

use super::{
    framing::{Framer, structure},
    mend,
    names::word,
    walk::bits_mut,
};
use crate::ctf::metadata::tree::{
    Array, Blob, ByteOrder, Dialect, Encoding, FieldClass, Integer, Kind, Length, Location, Mapping, Member,
    Optional, Scope, Text, Variant, VariantOption,
};

/// The class of a scope. Only a fixture has `layouts`, one for each field.
pub(super) fn scope_class(
    scope: Scope,
    fields: &[Field],
    layouts: &[FieldLayout],
    dialect: Dialect,
    framer: &Framer<'_>,
) -> Option<FieldClass> {
    let mut built =
        Builder { framer, here: Location { scope, path: Vec::new() } }.structure(fields, layouts)?;
    mend::mend_types(&mut built, dialect, framer.order);
    Some(built)
}

struct Builder<'a> {
    framer: &'a Framer<'a>,
    /// The location of the field that is being built.
    here: Location,
}

/// The number before a field, which may hold its length or select its content.
struct Previous {
    location: Location,
    is_bool: bool,
}

impl Builder<'_> {
    fn structure(&mut self, fields: &[Field], layouts: &[FieldLayout]) -> Option<FieldClass> {
        let (mut namer, mut members) = (UniqueNames::default(), Vec::<Member>::new());
        for (index, field) in fields.iter().enumerate() {
            let previous = members.last().and_then(|member| {
                let is_bool = matches!(member.class.kind, Kind::Bool(_));
                let path = self.here.path.iter().chain([&member.name]).cloned().collect();
                let location = Location { scope: self.here.scope, path };
                (is_bool || matches!(member.class.kind, Kind::Integer(_)))
                    .then_some(Previous { location, is_bool })
            });
            self.here.path.push(namer.claim(word(&field.name)));
            let class = self.field_class(&field.ty, layouts.get(index), previous)?;
            members.push(Member::new(self.here.path.pop()?, class));
        }
        Some(structure(members, 1))
    }

    fn field_class(
        &mut self,
        ty: &Type,
        layout: Option<&FieldLayout>,
        previous: Option<Previous>,
    ) -> Option<FieldClass> {
        let usual = FieldLayout::default();
        let layout = layout.unwrap_or(&usual);
        let mut class = FieldClass::from(self.kind(ty, layout, previous)?);
        if let Some(bits) = bits_mut(&mut class) {
            bits.reversed = layout.has_reversed_bits;
        }
        if let (Kind::Integer(integer), true) = (&mut class.kind, layout.has_variable_length) {
            integer.fixed = None;
        }
        class.name = layout.name.clone().map(Box::new);
        Some(class)
    }

    fn kind(&mut self, ty: &Type, layout: &FieldLayout, previous: Option<Previous>) -> Option<Kind> {
        let (is_after_bool, inner) = (previous.as_ref().is_some_and(|it| it.is_bool), &layout.inner[..]);
        let previous = previous.map(|previous| previous.location);
        let length = || match layout.size {
            Some(size) => Some(Length::Static(size)),
            None => previous.clone().filter(|_| layout.follows_previous).map(Length::Dynamic),
        };
        Some(match ty {
            Type::Bool => Kind::Bool(self.framer.bits(8)),
            Type::Integer(integer) => self.integer(integer),
            Type::Float(size) => Kind::Float(self.framer.bits(if *size <= 32 { 32 } else { 64 })),
            Type::Text => Kind::String(Text { length: length(), encoding: encoding(layout.encoding) }),
            Type::Blob => Kind::Blob(Blob { length: length()?, media_type: None }),
            Type::Struct(fields) => self.structure(fields, inner)?.kind,
            Type::Array(element, count) => self.array(element, inner, Length::Static(*count))?,
            Type::List(element) => self.array(element, inner, Length::Dynamic(previous?))?,
            // No value has this type, so any other will do.
            Type::Variant(options) if options.is_empty() => self.structure(&[], &[])?.kind,
            Type::Variant(options) => {
                Kind::Variant(Variant { selector: previous?, options: self.options(options, inner)? })
            }
            Type::Optional(content) => Kind::Optional(Optional {
                selector: previous.filter(|_| layout.follows_previous)?,
                ranges: (!is_after_bool).then(|| vec![(1, 1)]),
                content: Box::new(self.field_class(content, inner.first(), None)?),
            }),
            Type::Dynamic => return None,
        })
    }

    fn array(&mut self, element: &Type, layouts: &[FieldLayout], length: Length) -> Option<Kind> {
        let element = Box::new(self.field_class(element, layouts.first(), None)?);
        Some(Kind::Array(Array { element, length, min_alignment: 1 }))
    }

    fn options(&mut self, options: &[Field], layouts: &[FieldLayout]) -> Option<Vec<VariantOption>> {
        let mut namer = UniqueNames::default();
        let option = |(index, option): (i128, &Field)| {
            let name = Some(namer.claim(word(&option.name)));
            let class = self.field_class(&option.ty, layouts.get(index as usize), None)?;
            Some(VariantOption { name, ranges: vec![(index, index)], class, attributes: Default::default() })
        };
        (0..).zip(options).map(option).collect()
    }

    fn integer(&self, integer: &model::Integer) -> Kind {
        let bits = self.framer.bits(integer.bits.clamp(1, 64));
        let base = match integer.base {
            Base::Binary => 2,
            Base::Octal => 8,
            Base::Decimal => 10,
            Base::Hex => 16,
        };
        let span = 1i128 << bits.size;
        let lowest = if integer.signed { -span / 2 } else { 0 };
        let mappings = match &integer.meaning {
            Meaning::Enumeration(labels) => mappings(labels, lowest, lowest + span - 1),
            Meaning::Bits(flags) if !integer.signed => {
                let flags = mappings(flags, 0, i128::from(bits.size) - 1);
                return if flags.is_empty() { Kind::BitArray(bits) } else { Kind::BitMap(bits, flags) };
            }
            _ => Vec::new(),
        };
        Kind::Integer(Integer { base, mappings, ..Integer::new(bits, integer.signed) })
    }
}

fn encoding(encoding: TextEncoding) -> Encoding {
    match encoding {
        TextEncoding::Utf8 => Encoding::Utf8,
        TextEncoding::Utf16Little => Encoding::Utf16(ByteOrder::Little),
        TextEncoding::Utf16Big => Encoding::Utf16(ByteOrder::Big),
        TextEncoding::Utf32Little => Encoding::Utf32(ByteOrder::Little),
        TextEncoding::Utf32Big => Encoding::Utf32(ByteOrder::Big),
    }
}

pub(super) fn text() -> Kind {
    Kind::String(Text { length: None, encoding: Default::default() })
}

/// The parts of `labels` from `lowest` to `highest`, each name once.
fn mappings(labels: &[Label], lowest: i128, highest: i128) -> Vec<Mapping> {
    let (mut mappings, mut positions) = (Vec::new(), FxHashMap::default());
    for label in labels {
        let ranges = label.ranges.iter().map(|&(low, high)| (low.max(lowest), high.min(highest)));
        for range in ranges.filter(|(low, high)| low <= high) {
            let position = *positions.entry(without_nul(&label.name)).or_insert_with_key(|name| {
                mappings.push(Mapping { name: name.clone(), ranges: Vec::new() });
                mappings.len() - 1
            });
            mappings[position].ranges.push(range);
        }
    }
    mappings
}

/// Babeltrace ends a name at a zero byte, which could make two the same.
pub(super) fn without_nul(name: &str) -> String {
    name.replace('\0', "\\0")
}
