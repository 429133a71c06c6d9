//! Reads the key `layout` of a field: how a native trace stores it.

use super::spec::{Data, Spec};
use crate::{
    diagnostics::Result,
    format::{FieldLayout, TextEncoding, TypeName},
    model::{Meaning, Type},
};

const ENCODINGS: [(&str, TextEncoding); 5] = [
    ("utf-8", TextEncoding::Utf8),
    ("utf-16le", TextEncoding::Utf16Little),
    ("utf-16be", TextEncoding::Utf16Big),
    ("utf-32le", TextEncoding::Utf32Little),
    ("utf-32be", TextEncoding::Utf32Big),
];
const LARGEST_SIZE: i128 = 1 << 20;

/// The layout of the field that `field` describes, whose members or element have the layouts `inner`.
pub(super) fn compile(field: &Spec, ty: &Type, inner: Vec<FieldLayout>) -> Result<FieldLayout> {
    let follows = |key| field.get(key).is_some_and(|value| value.is("previous"));
    let mut layout = FieldLayout {
        follows_previous: follows("length") || follows("selector"),
        inner,
        ..Default::default()
    };
    if let (Type::Blob, Some(length @ Spec { data: Data::Integer(_), .. })) = (ty, field.get("length")) {
        layout.size = Some(length.unsigned()?);
    }
    let Some(given) = field.get("layout") else { return Ok(layout) };
    let own_keys: &[&str] = match ty {
        Type::Integer(integer) if !matches!(integer.meaning, Meaning::Bits(_)) => {
            &["variable_length", "reversed_bits"]
        }
        Type::Integer(_) | Type::Bool | Type::Float(_) => &["reversed_bits"],
        Type::Text => &["size", "encoding"],
        Type::Blob => &["size"],
        _ => &[],
    };
    given.check_keys("the layout of this type", &[own_keys, &["alias", "typedef"]].concat())?;
    given.one_of(&["variable_length", "reversed_bits"])?;
    match given.get("size") {
        Some(size) if size.is("previous") => layout.follows_previous = true,
        Some(size) => {
            layout.size = Some(size.integer(0, LARGEST_SIZE)? as u64);
            layout.follows_previous = false;
        }
        None => {}
    }
    layout.has_variable_length = given.read("variable_length", Spec::flag)?.unwrap_or(false);
    layout.has_reversed_bits = given.read("reversed_bits", Spec::flag)?.unwrap_or(false);
    layout.encoding = given.read("encoding", |name| name.word("encoding", &ENCODINGS))?.unwrap_or_default();
    if let Some((key, name)) = given.one_of(&["alias", "typedef"])? {
        layout.name = Some(TypeName { text: name.string()?, is_typedef: key == "typedef" });
    }
    Ok(layout)
}
