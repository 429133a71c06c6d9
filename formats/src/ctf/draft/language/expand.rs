//! Expands a type of the 2010 language into field classes.
//!
//! A sequence starts with its own length, which the tree wants as a field. So the member `x` becomes
//! `_x_length` and `x`, as LTTng would name them, and a sequence that is an element becomes a struct.

use rustc_hash::FxHashSet;
use tracebridge_core::{Error, Result};

use super::types::{Base, Field, Type};
use crate::ctf::{
    draft::layout::Architecture,
    metadata::{
        bitfields::align_to_units,
        document::Document,
        sizes::{float_size, integer_size},
        tree::{
            Array, Bits, Encoding, FieldClass, Integer, Kind, Length, Location, Member, Scope, Struct, Text,
        },
    },
};

/// The class of `scope`, whose type is `ty`.
pub(super) fn expand(
    document: &Document,
    architecture: Architecture,
    scope: Scope,
    ty: &Type,
) -> Result<FieldClass> {
    document.charge(ty.at, ty.weight)?;
    if ty.base != Some(Base::Struct) {
        return Err(document.error(ty.at, "the fields of an event or a context must be a struct"));
    }
    Expansion { document, architecture, here: Location { scope, path: Vec::new() } }.class(ty)
}

struct Expansion<'a> {
    document: &'a Document<'a>,
    architecture: Architecture,
    /// The location of the field at hand.
    here: Location,
}

impl Expansion<'_> {
    fn class(&mut self, ty: &Type) -> Result<FieldClass> {
        let kind = match self.need(ty, "parent", ty.base)? {
            Base::Integer | Base::BitField | Base::Enum => Kind::Integer(self.integer(ty)?),
            Base::Float => {
                let size = float_size(
                    self.need(ty, "exp_dig", ty.exponent)?,
                    self.need(ty, "mant_dig", ty.mantissa)?,
                );
                Kind::Float(self.bits(ty, size)?)
            }
            Base::String => Kind::String(Text { length: None, encoding: Encoding::Utf8 }),
            Base::Struct => self.structure(ty)?,
            Base::Array => self.array(ty, Length::Static(self.need(ty, "length", ty.length)?))?,
            Base::Sequence => {
                let members = self.sequence(ty, "length".to_owned(), "elements")?.into();
                self.laid_out(ty, Struct { members, min_alignment: 1 }, sequence_units(ty).into())?
            }
        };
        Ok(kind.into())
    }

    fn integer(&self, ty: &Type) -> Result<Integer> {
        let size = self.need(ty, "size", ty.size)?;
        if ty.base == Some(Base::BitField) && size > self.need(ty, "unit_size", ty.unit_size)? {
            return Err(self.error(ty, "a bit field must fit in its unit"));
        }
        let mappings = ty.labels.as_deref().unwrap_or_default().to_vec();
        Ok(Integer {
            mappings,
            ..Integer::new(self.bits(ty, integer_size(size))?, ty.signed.unwrap_or(false))
        })
    }

    fn bits(&self, ty: &Type, size: Result<u8>) -> Result<Bits> {
        let size = size.map_err(|error| self.document.place(ty.at, error))?;
        let usual = self.architecture.bits(size);
        let alignment = ty.alignment.unwrap_or(if ty.unit_size.is_some() { 1 } else { usual.alignment });
        Ok(Bits::new(size, alignment, ty.byte_order.flatten().unwrap_or(usual.byte_order)))
    }

    fn structure(&mut self, ty: &Type) -> Result<Kind> {
        let fields = ty.fields.as_deref().unwrap_or_default();
        let (mut members, mut units) = (Vec::with_capacity(fields.len()), Vec::new());
        let mut names: FxHashSet<_> = fields.iter().map(|field| field.name.clone()).collect();
        for Field { name, ty } in fields {
            if ty.base == Some(Base::Sequence) {
                let mut length = format!("_{name}_length");
                while !names.insert(length.clone()) {
                    length.push('_');
                }
                members.extend(self.sequence(ty, length, name)?);
                units.extend(sequence_units(ty));
            } else {
                members.push(self.member(name, |expansion| expansion.class(ty))?);
                units.push(unit_of(ty));
            }
        }
        self.laid_out(ty, Struct { members, min_alignment: ty.alignment.unwrap_or(1) }, units)
    }

    /// `structure` with its bit fields in their `units`.
    fn laid_out(&self, ty: &Type, mut structure: Struct, units: Vec<Option<u64>>) -> Result<Kind> {
        let Some(index) = align_to_units(&mut structure, units) else { return Ok(Kind::Struct(structure)) };
        let name = &structure.members[index].name;
        let cause =
            format!("the bit fields of the array `{name}` lie in aligned rows, or in units over 128 bits");
        let error = Error::unsupported(cause).remedy("declare the bit fields of one unit as a struct");
        Err(self.document.place(ty.at, error))
    }

    fn member(&mut self, name: &str, class: impl FnOnce(&mut Self) -> Result<FieldClass>) -> Result<Member> {
        self.here.path.push(name.to_owned());
        let class = class(self)?;
        self.here.path.pop();
        Ok(Member::new(name, class))
    }

    /// The two members of a sequence, with the names `length` and `elements`.
    fn sequence(&mut self, ty: &Type, length: String, elements: &str) -> Result<[Member; 2]> {
        let length_type = self.need(ty, "length_type", ty.length_type.as_ref())?;
        let Kind::Integer(mut count) = self.class(length_type)?.kind else {
            return Err(self.error(ty, "`length_type` must be an integer"));
        };
        // A negative length then reads as one that no packet can hold.
        count.signed = false;
        let mut location = self.here.clone();
        location.path.push(length.clone());
        self.document.charge_location(ty.at, &location)?;
        let array =
            |expansion: &mut Self| expansion.array(ty, Length::Dynamic(location)).map(FieldClass::from);
        Ok([Member::new(length, Kind::Integer(count)), self.member(elements, array)?])
    }

    fn array(&mut self, ty: &Type, length: Length) -> Result<Kind> {
        let element = self.need(ty, "elem_type", ty.element.as_ref())?;
        let element = Box::new(self.class(element)?);
        Ok(Kind::Array(Array { element, length, min_alignment: ty.alignment.unwrap_or(1) }))
    }

    fn need<T>(&self, ty: &Type, attribute: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(ty, &format!("this type needs `{attribute}`")))
    }

    fn error(&self, ty: &Type, cause: &str) -> Error {
        self.document.error(ty.at, cause)
    }
}

/// The unit of a bit field, or of those that an array holds.
fn unit_of(ty: &Type) -> Option<u64> {
    match ty.base {
        Some(Base::Array) => unit_of(ty.element.as_deref()?),
        _ => ty.unit_size,
    }
}

/// The units of a sequence's length and of its elements.
fn sequence_units(ty: &Type) -> [Option<u64>; 2] {
    [&ty.length_type, &ty.element].map(|part| unit_of(part.as_deref()?))
}
