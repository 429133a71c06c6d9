//! The types of the 2010 language: sets of attributes, which a type inherits from its parent.

use std::rc::Rc;

use crate::ctf::metadata::{
    document::{LABEL_WEIGHT, NODE_WEIGHT},
    tree::{ByteOrder, Mapping},
};

/// The built-in abstract type that a type derives from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Integer,
    BitField,
    Enum,
    Float,
    String,
    Struct,
    Array,
    Sequence,
}

const BASES: [(&str, Base); 8] = [
    ("integer", Base::Integer),
    ("gcc_bitfield", Base::BitField),
    ("enum", Base::Enum),
    ("floating_point", Base::Float),
    ("string", Base::String),
    ("struct", Base::Struct),
    ("array", Base::Array),
    ("sequence", Base::Sequence),
];

/// A member of a struct.
pub(super) struct Field {
    pub(super) name: String,
    pub(super) ty: Rc<Type>,
}

/// A type with the attributes that it states or inherits.
#[derive(Clone, Default)]
pub(super) struct Type {
    /// Where it is declared.
    pub(super) at: usize,
    pub(super) is_abstract: bool,
    pub(super) base: Option<Base>,
    pub(super) size: Option<u64>,
    pub(super) alignment: Option<u64>,
    pub(super) signed: Option<bool>,
    /// The inner none is `native`.
    pub(super) byte_order: Option<Option<ByteOrder>>,
    pub(super) unit_size: Option<u64>,
    pub(super) exponent: Option<u64>,
    pub(super) mantissa: Option<u64>,
    pub(super) labels: Option<Rc<[Mapping]>>,
    pub(super) fields: Option<Rc<[Field]>>,
    pub(super) length: Option<u64>,
    pub(super) length_type: Option<Rc<Type>>,
    pub(super) element: Option<Rc<Type>>,
    /// The levels of types inside it.
    pub(super) depth: usize,
    /// What it counts against the limit on size, once expanded.
    pub(super) weight: u64,
}

impl Type {
    /// A type that needs no declaration: an abstract one, or an integer such as `uint27_t`.
    pub(super) fn built_in(name: &str, at: usize) -> Option<Self> {
        let of = |base| Self { at, base: Some(base), ..Self::default() }.measured();
        if let Some(&(_, base)) = BASES.iter().find(|(known, _)| *known == name) {
            // A string has a default for all that it needs.
            return Some(Self { is_abstract: base != Base::String, ..of(base) });
        }
        let size = match name.strip_prefix('u').unwrap_or(name).strip_prefix("int")? {
            "" => 32,
            suffix => suffix.strip_suffix("_t")?.parse().ok().filter(|&size| size > 0)?,
        };
        Some(Self { size: Some(size), signed: Some(!name.starts_with('u')), ..of(Base::Integer) })
    }

    /// This type, with the attributes of `parent` where it has none of its own.
    pub(super) fn inheriting(self, parent: &Self) -> Self {
        let parent = parent.clone();
        Self {
            base: parent.base,
            size: self.size.or(parent.size),
            alignment: self.alignment.or(parent.alignment),
            signed: self.signed.or(parent.signed),
            byte_order: self.byte_order.or(parent.byte_order),
            unit_size: self.unit_size.or(parent.unit_size),
            exponent: self.exponent.or(parent.exponent),
            mantissa: self.mantissa.or(parent.mantissa),
            labels: self.labels.or(parent.labels),
            fields: self.fields.or(parent.fields),
            length: self.length.or(parent.length),
            length_type: self.length_type.or(parent.length_type),
            element: self.element.or(parent.element),
            ..self
        }
    }

    /// The base that its attributes imply, for a type without a parent like the proposal's `float`.
    pub(super) fn implied_base(&self) -> Option<Base> {
        let signs = [
            (self.exponent.is_some(), Base::Float),
            (self.fields.is_some(), Base::Struct),
            (self.length_type.is_some(), Base::Sequence),
            (self.element.is_some(), Base::Array),
            (self.size.is_some(), Base::Integer),
        ];
        signs.into_iter().find_map(|(is_there, base)| is_there.then_some(base))
    }

    /// This type with its `depth` and `weight` worked out.
    pub(super) fn measured(mut self) -> Self {
        let labels = self.labels.iter().flat_map(|labels| labels.iter());
        let label_weight =
            |label: &Mapping| label.name.len() as u64 + label.ranges.len() as u64 * LABEL_WEIGHT;
        (self.depth, self.weight) = (0, NODE_WEIGHT + labels.map(label_weight).sum::<u64>());
        let fields = self.fields.iter().flat_map(|fields| fields.iter()).map(|it| (&it.ty, it.name.len()));
        for (inner, name) in fields.chain(self.element.iter().chain(&self.length_type).map(|ty| (ty, 0))) {
            self.depth = self.depth.max(inner.depth + 1);
            self.weight = self.weight.saturating_add(inner.weight).saturating_add(name as u64);
        }
        self
    }
}
