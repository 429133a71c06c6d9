//! Expands the declared type of a scope into field classes, and makes its paths absolute.

use rustc_hash::FxHashMap;
use tracebridge_core::{Error, Result};

use super::{
    roles::StreamClock,
    syntax::{
        Assignment, Body, Extent, Field, IntegerType, Layout, Reference, Type, TypeId, Types, find_field,
    },
};
use crate::ctf::metadata::{
    bitfields::align_to_units,
    document::{Document, LABEL_WEIGHT},
    sizes::{float_size, integer_size},
    tree::{
        Array, Attributes, Bits, ByteOrder, Encoding, EnvValue, FieldClass, Integer, Kind, Length, Location,
        Mapping, Member, Scope, Struct, Text, Variant, VariantOption,
    },
};

/// The declared type of each scope, in the order of [`Scope`].
pub(super) type Roots<'a> = [Option<Assignment<'a>>; 6];

/// What holds for every scope of a trace.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'s, 'a> {
    pub(super) document: &'a Document<'a>,
    pub(super) types: &'s Types<'a>,
    pub(super) byte_order: ByteOrder,
    pub(super) environment: &'s [(String, EnvValue)],
}

impl<'a> Surroundings<'_, 'a> {
    /// The class of `scope`, if `roots` declares one. Notes in `clock` what its fields say of time.
    pub(super) fn expand(
        self,
        roots: &Roots<'a>,
        scope: Scope,
        clock: &mut StreamClock,
    ) -> Result<Option<FieldClass>> {
        let Some(root) = roots[scope as usize] else { return Ok(None) };
        self.document.charge(root.at, self.types.size(root.ty).weight)?;
        let mut expansion = Expansion { around: self, roots, scope, clock, open: Vec::new() };
        expansion.class(root.ty, root.at).map(Some)
    }
}

struct Expansion<'s, 'a> {
    around: Surroundings<'s, 'a>,
    roots: &'s Roots<'a>,
    scope: Scope,
    clock: &'s mut StreamClock,
    /// The structs around the field at hand, each with the index of the member that holds it.
    open: Vec<(&'s Body<'a>, usize)>,
}

impl<'s, 'a> Expansion<'s, 'a> {
    /// The class of a field of type `ty` that is declared at `at`.
    fn class(&mut self, ty: TypeId, at: usize) -> Result<FieldClass> {
        let types = self.around.types;
        let kind = match &types[ty] {
            Type::Integer(integer) => self.integer(integer, &[])?,
            Type::Enum(integer, labels) => self.integer(integer, labels)?,
            Type::Float { exponent, mantissa, layout } => {
                Kind::Float(self.bits(float_size(*exponent, *mantissa), layout)?)
            }
            Type::String => Kind::String(Text { length: None, encoding: Encoding::Utf8 }),
            Type::Struct { body, alignment } => self.structure(body, *alignment)?,
            Type::Variant { body, tag: Some(tag) } => self.variant(body, tag)?,
            Type::Variant { tag: None, .. } => return Err(self.error(at, "this variant needs a `<tag>`")),
            Type::Array { element, length } => self.array(*element, length, at)?,
        };
        Ok(kind.into())
    }

    /// The class of a member or an option, with the role that its name or its clock gives it.
    fn field(&mut self, field: &Field<'a>) -> Result<FieldClass> {
        let mut class = self.class(field.ty, field.at)?;
        if let Type::Integer(integer) | Type::Enum(integer, _) = &self.around.types[field.ty] {
            self.clock.assign_role(self.scope, self.open.len() == 1, field, integer, &mut class);
        }
        Ok(class)
    }

    fn integer(&self, integer: &IntegerType, labels: &[Mapping]) -> Result<Kind> {
        let fixed = Some(self.bits(integer_size(integer.size), &integer.layout)?);
        Ok(Kind::Integer(Integer {
            fixed,
            signed: integer.signed,
            base: integer.base,
            mappings: labels.to_vec(),
        }))
    }

    fn bits(&self, size: Result<u8>, layout: &Layout) -> Result<Bits> {
        let size = size.map_err(|error| self.around.document.place(layout.at, error))?;
        let alignment = layout.alignment.unwrap_or(if size % 8 == 0 { 8 } else { 1 });
        Ok(Bits::new(size, alignment, layout.byte_order.unwrap_or(self.around.byte_order)))
    }

    fn structure(&mut self, body: &'s Body<'a>, min_alignment: u64) -> Result<Kind> {
        let mut structure = Struct { members: Vec::with_capacity(body.fields.len()), min_alignment };
        for (index, field) in body.fields.iter().enumerate() {
            self.open.push((body, index));
            structure.members.push(Member::new(field.shown, self.field(field)?));
            self.open.pop();
        }
        if body.fields.iter().any(|field| field.unit.is_some()) {
            // TSDL has no arrays of bit fields, so every member finds its place.
            _ = align_to_units(&mut structure, body.fields.iter().map(|field| field.unit));
        }
        Ok(Kind::Struct(structure))
    }

    fn array(&mut self, element: TypeId, length: &Extent<'a>, at: usize) -> Result<Kind> {
        let length = match length {
            Extent::Fixed(length) => Length::Static(*length),
            Extent::Named(reference) => self.length(reference)?,
        };
        if let Type::Integer(IntegerType { size: 8, is_text: true, layout, .. }) = &self.around.types[element]
            && layout.alignment.unwrap_or(8) == 8
        {
            return Ok(Kind::String(Text { length: Some(length), encoding: Encoding::Utf8 }));
        }
        Ok(Kind::Array(Array { element: Box::new(self.class(element, at)?), length, min_alignment: 1 }))
    }

    fn length(&self, reference: &Reference<'a>) -> Result<Length> {
        let length = if let Some(name) = reference.path.strip_prefix("env.") {
            match self.around.environment.iter().find(|(known, _)| known == name) {
                Some((_, EnvValue::Integer(length))) => u64::try_from(*length).ok().map(Length::Static),
                _ => None,
            }
        } else {
            match self.locate(reference)? {
                (location, Type::Integer(integer) | Type::Enum(integer, _)) if !integer.signed => {
                    Some(Length::Dynamic(location))
                }
                _ => None,
            }
        };
        length.ok_or_else(|| self.error(reference.at, "a length must name an unsigned integer"))
    }

    fn variant(&mut self, body: &Body<'a>, tag: &Reference<'a>) -> Result<Kind> {
        let (selector, Type::Enum(_, labels)) = self.locate(tag)? else {
            return Err(self.error(tag.at, "a variant's tag must name an enumeration"));
        };
        let range_count: usize = labels.iter().map(|label| label.ranges.len()).sum();
        self.around.document.charge(tag.at, range_count as u64 * LABEL_WEIGHT)?;
        let mut unclaimed: FxHashMap<_, _> = labels.iter().map(|it| (it.name.as_str(), &it.ranges)).collect();
        // A label goes to the option that is written like it, else to the one that is shown like it.
        let claimed: Vec<_> = body.fields.iter().map(|field| unclaimed.remove(field.written)).collect();
        let options = body.fields.iter().zip(claimed).map(|(field, ranges)| {
            let ranges = ranges.or_else(|| unclaimed.remove(field.shown)).cloned().unwrap_or_default();
            let (name, class) = (Some(field.shown.to_owned()), self.field(field)?);
            Ok(VariantOption { name, ranges, class, attributes: Attributes::default() })
        });
        Ok(Kind::Variant(Variant { selector, options: options.collect::<Result<_>>()? }))
    }

    /// Where `reference` leads, and the type that is there.
    fn locate(&self, reference: &Reference<'a>) -> Result<(Location, &'s Type<'a>)> {
        let path = reference.path.as_ref();
        let absolute =
            |scope: Scope| self.in_scope(scope, path.strip_prefix(scope.tsdl_name())?.strip_prefix('.')?);
        let mut earlier_scopes = Scope::ALL.into_iter().rev().filter(|&scope| scope < self.scope);
        let found = (self.nearby(reference))
            .or_else(|| Scope::ALL.into_iter().find_map(absolute))
            .or_else(|| earlier_scopes.find_map(|scope| self.in_scope(scope, path)));
        let found =
            found.ok_or_else(|| self.error(reference.at, &format!("no earlier field is called `{path}`")))?;
        self.around.document.charge_location(reference.at, &found.0).map(|()| found)
    }

    /// Looks in the structs around the field at hand, from the innermost outwards.
    fn nearby(&self, reference: &Reference<'a>) -> Option<(Location, &'s Type<'a>)> {
        let mut names = reference.path.split('.');
        let first = names.next()?;
        let is_dotted = first.len() < reference.path.len();
        self.open.iter().enumerate().rev().find_map(|(depth, &(body, current))| {
            let index = match reference.bound {
                Some((at, index)) => (at == body.at).then_some(index)?,
                // A longer path may lead through the member that holds the field at hand.
                None => find_field(&body.fields[..current + usize::from(is_dotted)], first)?,
            };
            let way = self.open[..depth].iter().map(|&(body, index)| &body.fields[index]);
            let path = way.chain([&body.fields[index]]).map(|field| field.shown.to_owned()).collect();
            self.descend(Location { scope: self.scope, path }, body.fields[index].ty, names.clone())
        })
    }

    fn in_scope(&self, scope: Scope, path: &str) -> Option<(Location, &'s Type<'a>)> {
        self.descend(Location { scope, path: Vec::new() }, self.roots[scope as usize]?.ty, path.split('.'))
    }

    /// Extends `location`, which leads to a field of type `ty`, by `names`.
    fn descend<'n>(
        &self,
        mut location: Location,
        ty: TypeId,
        names: impl Iterator<Item = &'n str>,
    ) -> Option<(Location, &'s Type<'a>)> {
        let types = self.around.types;
        let mut ty = &types[ty];
        for name in names {
            while let Type::Array { element, .. } = ty {
                ty = &types[*element];
            }
            let (Type::Struct { body, .. } | Type::Variant { body, .. }) = ty else { return None };
            let field = &body.fields[find_field(&body.fields, name)?];
            if matches!(ty, Type::Struct { .. }) {
                location.path.push(field.shown.to_owned());
            }
            ty = &types[field.ty];
        }
        Some((location, ty))
    }

    fn error(&self, at: usize, cause: &str) -> Error {
        self.around.document.error(at, cause)
    }
}
