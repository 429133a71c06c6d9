//! Compiles a class into the fixed texts and the values that make up its message.

use tracebridge_core::{
    digits::{put_hex, put_signed, put_unsigned},
    model::{Base, Class, Meaning, Role, Type},
    printable,
    short::Fragment,
    values::Cursor,
};

use super::value::{Labels, put_value};

#[derive(Clone, Debug)]
pub struct Message {
    /// Each value in turn, with the text before it.
    steps: Vec<(Fragment, Show)>,
    /// With the newline.
    ending: Fragment,
    /// Whether the line is `trace_reader`'s, which escapes nothing.
    pub is_verbatim: bool,
}

/// How one value is printed. The commonest types are told apart here, once.
#[derive(Clone, Debug)]
enum Show {
    Unsigned,
    Signed,
    /// The bits of this mask, without a prefix.
    Hex(u64),
    /// Byte for byte, as `trace_reader` does.
    Verbatim,
    Value(Type, Labels),
    HiddenWord,
    Hidden(Type),
}

impl Message {
    pub fn new(class: &Class) -> Self {
        let (mut steps, mut text) = (Vec::new(), Vec::new());
        let mut template = class.template.as_deref();
        if template.is_none() {
            text = printable(&class.name).into_owned().into();
        }
        for (role, field) in class.fields() {
            let show = match &mut template {
                Some(rest) if role == Role::Payload => {
                    let Some((before, spec, after)) = split_placeholder(rest) else { break };
                    (text, *rest) = (before.to_vec(), after);
                    Show::argument(&field.ty, spec)
                }
                None if role >= Role::Class => {
                    text.extend(format!(" {}=", printable(&field.name)).bytes());
                    Show::value(&field.ty)
                }
                _ if field.ty.is_word() => Show::HiddenWord,
                _ => Show::Hidden(field.ty.clone()),
            };
            steps.push((Fragment::new(std::mem::take(&mut text)), show));
        }
        let ending = Fragment::new([&text, template.unwrap_or_default(), b"\n"].concat());
        Self { steps, ending, is_verbatim: template.is_some() }
    }

    #[inline]
    pub fn put(&self, out: &mut Vec<u8>, mut values: Cursor<'_>) {
        for (text, show) in &self.steps {
            text.put(out);
            match show {
                Show::Unsigned => put_unsigned(out, values.word()),
                Show::Signed => put_signed(out, values.word() as i64),
                Show::Hex(mask) => put_hex(out, values.word() & mask),
                Show::Verbatim => out.extend_from_slice(values.bytes()),
                Show::Value(ty, labels) => put_value(out, ty, labels, &mut values),
                Show::HiddenWord => _ = values.word(),
                Show::Hidden(ty) => _ = values.skip(ty),
            }
        }
        self.ending.put(out);
    }
}

impl Show {
    fn value(ty: &Type) -> Self {
        match ty {
            Type::Integer(integer) if integer.base == Base::Decimal && integer.meaning == Meaning::Number => {
                if integer.signed {
                    Self::Signed
                } else {
                    Self::Unsigned
                }
            }
            _ => Self::Value(ty.clone(), Labels::of(ty)),
        }
    }

    /// The only part of a placeholder that counts is an `x`, wherever it stands.
    fn argument(ty: &Type, spec: &[u8]) -> Self {
        let wants_hex = spec.iter().any(|letter| letter.eq_ignore_ascii_case(&b'x'));
        match ty {
            Type::Text => Self::Verbatim,
            // C widens smaller integers to 32 bits. A pointer keeps its prefix.
            Type::Integer(integer) if wants_hex && integer.base != Base::Hex => {
                Self::Hex(if integer.bits <= 32 { u32::MAX.into() } else { u64::MAX })
            }
            _ => Self::value(ty),
        }
    }
}

/// The text before the first `{`, that up to the next `}`, and the rest. Nothing escapes a brace.
fn split_placeholder(template: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let open = memchr::memchr(b'{', template)?;
    let close = open + memchr::memchr(b'}', &template[open..])?;
    Some((&template[..open], &template[open + 1..close], &template[close + 1..]))
}
