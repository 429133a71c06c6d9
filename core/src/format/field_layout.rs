//! How a recipe wants a field stored, beyond what its type says. A format follows what it can.

/// The storage of one field of a made-up trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct FieldLayout {
    /// The field right before gives its length, or selects its content.
    pub follows_previous: bool,
    /// The bytes that a text or blob always takes.
    pub size: Option<u64>,
    /// An integer takes only as many bytes as its value needs.
    pub has_variable_length: bool,
    /// A number's bits come in the opposite of the usual order.
    pub has_reversed_bits: bool,
    pub encoding: TextEncoding,
    /// The type is declared once under this name.
    pub name: Option<TypeName>,
    /// One for each member or option, or one for the element.
    pub inner: Vec<FieldLayout>,
}

/// How a text is spelled in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub enum TextEncoding {
    #[default]
    Utf8,
    Utf16Little,
    Utf16Big,
    Utf32Little,
    Utf32Big,
}

/// The name of a type, and how it is declared where a format has two ways.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct TypeName {
    pub text: String,
    pub is_typedef: bool,
}
