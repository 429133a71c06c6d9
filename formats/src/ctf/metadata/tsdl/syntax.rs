//! What the TSDL parser finds, before aliases are expanded and paths are followed.

use std::{borrow::Cow, ops::Index, rc::Rc};

use crate::ctf::metadata::{
    attribute::Attribute,
    document::{LABEL_WEIGHT, NODE_WEIGHT},
    tree::{ByteOrder, Mapping},
};

/// A type in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TypeId(usize);

/// A type as it is declared.
pub(super) enum Type<'a> {
    Integer(IntegerType),
    Enum(IntegerType, Vec<Mapping>),
    Float { exponent: u64, mantissa: u64, layout: Layout },
    String,
    Struct { body: Body<'a>, alignment: u64 },
    Variant { body: Body<'a>, tag: Option<Reference<'a>> },
    Array { element: TypeId, length: Extent<'a> },
}

#[derive(Clone, Default)]
pub(super) struct IntegerType {
    pub(super) size: u64,
    pub(super) layout: Layout,
    pub(super) signed: bool,
    pub(super) base: u8,
    pub(super) is_text: bool,
    /// The name of the clock that it is mapped to.
    pub(super) clock: Option<Rc<str>>,
}

/// Where a number is declared, and the attributes that have defaults.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) at: usize,
    pub(super) alignment: Option<u64>,
    pub(super) byte_order: Option<ByteOrder>,
}

/// What the braces of a struct or a variant hold.
#[derive(Clone)]
pub(super) struct Body<'a> {
    /// Where it opens, which tells it from every other.
    pub(super) at: usize,
    pub(super) fields: Rc<[Field<'a>]>,
}

/// A member or an option.
pub(super) struct Field<'a> {
    pub(super) at: usize,
    pub(super) written: &'a str,
    pub(super) shown: &'a str,
    pub(super) ty: TypeId,
    /// The unit in bits, if it is a C bit field.
    pub(super) unit: Option<u64>,
}

/// The length of an array.
pub(super) enum Extent<'a> {
    Fixed(u64),
    Named(Reference<'a>),
}

/// The path to a length or a tag.
#[derive(Clone)]
pub(super) struct Reference<'a> {
    pub(super) at: usize,
    pub(super) path: Cow<'a, str>,
    /// The [`Body::at`] and the index of the member that starts the path, if one was in sight where
    /// the path is written. Otherwise it is looked up where the type is used.
    pub(super) bound: Option<(usize, usize)>,
}

/// Every type of a document, with how large each is once expanded.
#[derive(Default)]
pub(super) struct Types<'a>(Vec<(Type<'a>, Size)>);

/// Known without expanding, so that a type that doubles with each alias costs nothing to refuse.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) depth: usize,
    pub(super) weight: u64,
}

impl<'a> Types<'a> {
    pub(super) fn add(&mut self, ty: Type<'a>) -> TypeId {
        let mut size = Size { depth: 0, weight: NODE_WEIGHT };
        let mut hold = |inner: TypeId, name: &str| {
            let inner = self.size(inner);
            size.depth = size.depth.max(inner.depth + 1);
            size.weight = size.weight.saturating_add(inner.weight).saturating_add(name.len() as u64);
        };
        match &ty {
            Type::Struct { body, .. } | Type::Variant { body, .. } => {
                body.fields.iter().for_each(|field| hold(field.ty, field.written));
            }
            Type::Array { element, .. } => hold(*element, ""),
            Type::Enum(_, labels) => {
                let weight =
                    |label: &Mapping| label.name.len() as u64 + label.ranges.len() as u64 * LABEL_WEIGHT;
                size.weight += labels.iter().map(weight).sum::<u64>();
            }
            Type::Integer(_) | Type::Float { .. } | Type::String => {}
        }
        self.0.push((ty, size));
        TypeId(self.0.len() - 1)
    }

    pub(super) fn size(&self, id: TypeId) -> Size {
        self.0[id.0].1
    }
}

impl<'a> Index<TypeId> for Types<'a> {
    type Output = Type<'a>;

    fn index(&self, id: TypeId) -> &Type<'a> {
        &self.0[id.0].0
    }
}

/// A top-level block, such as `event { ... };`.
pub(super) struct Block<'a> {
    pub(super) at: usize,
    pub(super) keyword: &'a str,
    pub(super) attributes: Vec<Attribute<'a>>,
    pub(super) scopes: Vec<Assignment<'a>>,
}

/// `name := type`.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub(super) at: usize,
    pub(super) name: &'a str,
    pub(super) ty: TypeId,
}

/// `name` without the one leading underscore that escapes it.
pub(super) fn unescaped(name: &str) -> &str {
    name.strip_prefix('_').unwrap_or(name)
}

/// The index of the field that a path calls `name`: as it is written, else give or take the escape.
pub(super) fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    let exact = fields.iter().rposition(|field| field.written == name);
    exact.or_else(|| fields.iter().rposition(|field| unescaped(field.written) == unescaped(name)))
}
