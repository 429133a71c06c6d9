//! Typed access to the properties of a JSON object, with errors that name the property.

use serde_json::{Map, Value};
use tracebridge_core::{Error, Result};

use crate::ctf::metadata::{
    document::{Document, bad_metadata},
    tree::{Attributes, Identity, Ranges},
};

/// An object within a fragment.
#[derive(Clone, Copy)]
pub(super) struct Object<'v> {
    pub(super) properties: &'v Map<String, Value>,
    /// What an error calls it, such as "a clock class".
    pub(super) title: &'v str,
}

/// Reads one kind of value, and says what it is for the error if it is of another.
pub(super) struct As<T>(&'static str, T);

type Owned<T> = fn(&Value) -> Option<T>;
type Borrow<T> = fn(&Value) -> Option<&T>;

pub(super) const UNSIGNED: As<Owned<u64>> = As("an unsigned integer of 64 bits", Value::as_u64);
pub(super) const SIGNED: As<Owned<i64>> = As("a signed integer of 64 bits", Value::as_i64);
pub(super) const TEXT: As<Borrow<str>> = As("a string", Value::as_str);
pub(super) const ARRAY: As<Borrow<Vec<Value>>> = As("an array", Value::as_array);
pub(super) const RANGES: As<Owned<Ranges>> = As("an array of pairs of integers", ranges);
pub(super) const UUID: As<Owned<[u8; 16]>> = As("an array of 16 bytes", uuid);

impl<'v> Object<'v> {
    pub(super) fn new(value: &'v Value, title: &'v str) -> Result<Self> {
        let wrong = || bad_metadata(format!("{title} must be an object, not {}", excerpt(value)));
        Ok(Self { properties: value.as_object().ok_or_else(wrong)?, title })
    }

    pub(super) fn get<T>(self, name: &str, kind: As<impl Fn(&'v Value) -> Option<T>>) -> Result<Option<T>> {
        let read = |value| kind.1(value).ok_or_else(|| self.must_be(name, kind.0));
        self.properties.get(name).map(read).transpose()
    }

    pub(super) fn need<T>(self, name: &str, kind: As<impl Fn(&'v Value) -> Option<T>>) -> Result<T> {
        self.get(name, kind)?.ok_or_else(|| self.lacks(name))
    }

    pub(super) fn value(self, name: &str) -> Result<&'v Value> {
        self.properties.get(name).ok_or_else(|| self.lacks(name))
    }

    pub(super) fn object(self, name: &'v str) -> Result<Option<Self>> {
        self.properties.get(name).map(|value| Self::new(value, name)).transpose()
    }

    pub(super) fn string(self, name: &str) -> Result<Option<String>> {
        Ok(self.get(name, TEXT)?.map(str::to_owned))
    }

    /// The meaning of a string that has to be one of `choices`.
    pub(super) fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.get(name, TEXT)? else { return Ok(None) };
        let found = choices.iter().find(|(known, _)| *known == text);
        found.map(|&(_, meaning)| Some(meaning)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(known, _)| known).collect();
            self.must_be(name, &format!("one of {}", names.join(", ")))
        })
    }

    pub(super) fn identity(self) -> Result<Identity> {
        Ok(Identity {
            namespace: self.string("namespace")?,
            name: self.string("name")?,
            uid: self.string("uid")?,
        })
    }

    /// The user attributes. Refuses extensions, which may change how anything is decoded.
    pub(super) fn attributes(self) -> Result<Attributes> {
        for (namespace, extensions) in self.object("extensions")?.iter().flat_map(|it| it.properties) {
            if let Some(name) = Self::new(extensions, "a namespace of extensions")?.properties.keys().next() {
                return Err(Error::unsupported(format!(
                    "the extension {name:?} of {namespace:?} is not supported"
                ))
                .remedy("read the trace with its producer's own tools"));
            }
        }
        Ok(self.object("attributes")?.map(|it| it.properties.clone().into()).unwrap_or_default())
    }

    /// Warns of each property that is neither in `known` nor one that any object may have.
    pub(super) fn warn_of_others(self, known: &[&[&str]], document: &Document, at: usize) {
        for name in self.properties.keys().map(String::as_str) {
            if !matches!(name, "type" | "attributes" | "extensions")
                && !known.iter().any(|it| it.contains(&name))
            {
                document.unknown_attribute(at, self.title, name);
            }
        }
    }

    #[cold]
    pub(super) fn must_be(self, name: &str, wanted: &str) -> Error {
        let found = self.properties.get(name).map(excerpt).unwrap_or_default();
        bad_metadata(format!("`{name}` of {} must be {wanted}, not {found}", self.title))
    }

    #[cold]
    pub(super) fn lacks(self, name: &str) -> Error {
        bad_metadata(format!("{} needs `{name}`", self.title))
    }
}

/// An integer of either sign.
pub(super) fn integer(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}

fn ranges(value: &Value) -> Option<Ranges> {
    let range = |pair: &Value| match pair.as_array()?.as_slice() {
        [low, high] => Some((integer(low)?, integer(high)?)),
        _ => None,
    };
    value.as_array()?.iter().map(range).collect()
}

fn uuid(value: &Value) -> Option<[u8; 16]> {
    let bytes = value.as_array()?.iter().map(|byte| u8::try_from(byte.as_u64()?).ok());
    bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn excerpt(value: &Value) -> String {
    let text = value.to_string();
    format!("`{}`", &text[..text.floor_char_boundary(40)])
}
