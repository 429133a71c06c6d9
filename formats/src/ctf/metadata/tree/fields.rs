//! Field classes: where the bits of each field lie, and what they mean.

use serde::{Deserialize, Serialize};

use tracebridge_core::TypeName;

use super::{Attributes, Ranges, Role, Scope};

/// The layout and meaning of one field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldClass {
    pub(crate) kind: Kind,
    /// Only in the packet header, the packet context and the event header; only on unsigned
    /// integers, apart from [`Role::MetadataUuid`].
    pub(crate) roles: Vec<Role>,
    pub(crate) attributes: Attributes,
    /// The name under which a printer declares it. Only fixtures have one; parsing expands aliases.
    pub(crate) name: Option<Box<TypeName>>,
}

impl From<Kind> for FieldClass {
    fn from(kind: Kind) -> Self {
        Self { kind, roles: Vec::new(), attributes: Attributes::default(), name: None }
    }
}

impl FieldClass {
    /// The multiple of bits, counted from the packet's start, at which such a field begins.
    ///
    /// It is 1 for a variant or an optional, whose content aligns itself once it is chosen.
    pub(crate) fn alignment(&self) -> u64 {
        match &self.kind {
            Kind::Bool(bits) | Kind::Float(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) => {
                bits.alignment
            }
            Kind::Integer(integer) => integer.fixed.map_or(8, |bits| bits.alignment),
            Kind::String(_) | Kind::Blob(_) => 8,
            Kind::Struct(Struct { members, min_alignment }) => {
                members.iter().map(|member| member.class.alignment()).fold(*min_alignment, u64::max)
            }
            Kind::Array(array) => array.element.alignment().max(array.min_alignment),
            Kind::Optional(_) | Kind::Variant(_) => 1,
        }
    }

    /// The members of a struct; none for anything else.
    pub(crate) fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::Struct(structure) => &structure.members,
            _ => &[],
        }
    }
}

/// The kinds of field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// True if any bit is set.
    Bool(Bits),
    BitArray(Bits),
    /// A bit array with flags, whose ranges are bit indices.
    BitMap(Bits, Vec<Mapping>),
    Integer(Integer),
    /// IEEE 754, of 16, 32 or 64 bits.
    Float(Bits),
    String(Text),
    Blob(Blob),
    Struct(Struct),
    Array(Array),
    Optional(Optional),
    Variant(Variant),
}

/// Where the bits of a fixed-length field lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bits {
    /// From 1 to 64.
    pub(crate) size: u8,
    /// In bits, a power of two.
    pub(crate) alignment: u64,
    pub(crate) byte_order: ByteOrder,
    /// Whether the bit order is the opposite of the byte order's usual one (first to last for
    /// little-endian, last to first for big-endian): the value is then mirrored over `size` bits.
    pub(crate) reversed: bool,
    /// Unless 0, a field that would cross a multiple of this many bits starts there. Only arrays of the
    /// 2010 proposal's bit fields need it; others are placed by their alignment.
    pub(crate) unit: u8,
}

impl Bits {
    /// A field in the usual bit order.
    pub(crate) fn new(size: u8, alignment: u64, byte_order: ByteOrder) -> Self {
        Self { size, alignment, byte_order, reversed: false, unit: 0 }
    }

    /// The alignment that puts the field in its place after `position`.
    #[inline(always)]
    pub(crate) fn alignment_after(&self, position: u64) -> u64 {
        let unit = u64::from(self.unit);
        let crosses = || position.next_multiple_of(self.alignment) % unit + u64::from(self.size) > unit;
        if unit != 0 && crosses() { unit } else { self.alignment }
    }
}

/// The order of bytes, which also says from which end of a byte bit fields fill it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ByteOrder {
    #[default]
    Little,
    Big,
}

/// An integer or an enumeration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Integer {
    /// With none it has a variable length: LEB128, on a byte boundary.
    pub(crate) fixed: Option<Bits>,
    pub(crate) signed: bool,
    /// The preferred display base: 2, 8, 10 or 16.
    pub(crate) base: u8,
    /// An enumeration has at least one. Names are unique and in order of first appearance.
    pub(crate) mappings: Vec<Mapping>,
}

impl Integer {
    /// A fixed-length decimal integer without labels.
    pub(crate) fn new(bits: Bits, signed: bool) -> Self {
        Self { fixed: Some(bits), signed, base: 10, mappings: Vec::new() }
    }
}

/// A label of an enumeration, or a flag of a bit map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub(crate) name: String,
    pub(crate) ranges: Ranges,
}

impl Mapping {
    /// One mapping for each name among `labels`, in order of first appearance.
    pub(crate) fn gather(labels: Vec<(String, (i128, i128))>) -> Vec<Self> {
        let (mut mappings, mut places) = (Vec::new(), rustc_hash::FxHashMap::default());
        for (name, range) in labels {
            let place = *places.entry(name).or_insert_with_key(|name| {
                mappings.push(Self { name: name.clone(), ranges: Vec::new() });
                mappings.len() - 1
            });
            mappings[place].ranges.push(range);
        }
        mappings
    }
}

/// A string. 1.8's arrays and sequences of byte-aligned characters are strings too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Text {
    /// In bytes, all of which it takes though it ends at its first zero code unit. With none it
    /// is null-terminated.
    pub(crate) length: Option<Length>,
    pub(crate) encoding: Encoding,
}

/// The encoding of a string. 1.8's ASCII counts as UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
}

/// Bytes that are not text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Blob {
    /// In bytes.
    pub(crate) length: Length,
    /// With none it is `application/octet-stream`.
    pub(crate) media_type: Option<String>,
}

/// The length of a string, a blob or an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Static(u64),
    /// The value of an earlier unsigned integer.
    Dynamic(Location),
}

/// Named members, in order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Struct {
    pub(crate) members: Vec<Member>,
    /// In bits, a power of two.
    pub(crate) min_alignment: u64,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// As shown, and unique in its struct: 1.8's one leading underscore is gone, unless that
    /// would make two names the same.
    pub(crate) name: String,
    pub(crate) class: FieldClass,
    pub(crate) attributes: Attributes,
}

impl Member {
    /// A member without attributes.
    pub(crate) fn new(name: impl Into<String>, class: impl Into<FieldClass>) -> Self {
        Self { name: name.into(), class: class.into(), attributes: Attributes::default() }
    }
}

/// Elements of one class.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) element: Box<FieldClass>,
    /// In elements.
    pub(crate) length: Length,
    /// In bits, a power of two.
    pub(crate) min_alignment: u64,
}

/// A field that an earlier one turns on or off.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Optional {
    pub(crate) content: Box<FieldClass>,
    pub(crate) selector: Location,
    /// The values of an integer selector that turn it on; none if the selector is a boolean.
    pub(crate) ranges: Option<Ranges>,
}

/// One of several fields, chosen by an earlier integer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variant {
    pub(crate) selector: Location,
    /// At least one. The first whose ranges hold the selector's value is chosen.
    pub(crate) options: Vec<VariantOption>,
}

/// An option of a variant.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VariantOption {
    /// As shown, like a member's.
    pub(crate) name: Option<String>,
    /// Empty for a 1.8 option that no label of the selector names.
    pub(crate) ranges: Ranges,
    pub(crate) class: FieldClass,
    pub(crate) attributes: Attributes,
}

/// The way to a field that was decoded earlier.
///
/// The path names struct members only. An array on the way stands for the element being decoded,
/// a variant for its chosen option and an optional for its content, also at the path's end. So one
/// location can lead to several field classes, one for each option, and all of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) scope: Scope,
    pub(crate) path: Vec<String>,
}
