//! Reads CTF 2's field classes.
//!
//! An alias stays JSON until it is used, because a relative location in it depends on the place.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;
use tracebridge_core::{Error, Result};

use super::object::{ARRAY, Object, RANGES, TEXT, UNSIGNED};
use crate::ctf::metadata::{
    document::{Document, LABEL_WEIGHT, NODE_WEIGHT, bad_metadata},
    sizes::{integer_size, whole_float_size},
    tree::{
        Array, Bits, Blob, ByteOrder, Encoding, FieldClass, Integer, Kind, Length, Location, Mapping, Member,
        Optional, Role, Scope, Struct, Text, Variant, VariantOption,
    },
};

const FIXED: &[&str] = &["length", "byte-order", "bit-order", "alignment"];
const INTEGER: &[&str] = &["preferred-display-base", "mappings", "roles"];
const LENGTH: &[&str] = &["length", "length-field-location"];
const SELECTOR: &[&str] = &["selector-field-location"];
const CHOICE: &[&str] = &["field-class", "selector-field-ranges"];

/// The field classes that have names, each with what one use of it weighs.
#[derive(Default)]
pub(super) struct Aliases(FxHashMap<String, (Rc<Value>, u64)>);

impl Aliases {
    pub(super) fn add(&mut self, name: &str, class: &Value) -> Result<()> {
        let alias = match class {
            Value::String(other) => self.get(other)?.clone(),
            _ => (Rc::new(class.clone()), self.weight(class)?),
        };
        match self.0.insert(name.to_owned(), alias) {
            Some(_) => Err(bad_metadata(format!("the alias `{name}` is declared already"))),
            None => Ok(()),
        }
    }

    fn get(&self, name: &str) -> Result<&(Rc<Value>, u64)> {
        self.0.get(name).ok_or_else(|| bad_metadata(format!("no alias `{name}` is declared before this")))
    }

    /// What the field class `class` weighs with the aliases in it expanded.
    pub(super) fn weight(&self, class: &Value) -> Result<u64> {
        let Value::Object(properties) = class else {
            return class.as_str().map_or(Ok(0), |name| Ok(self.get(name)?.1));
        };
        let sum = |total: u64, weight: Result<u64>| Ok(total.saturating_add(weight?));
        let weights = properties.iter().map(|(name, value)| match (name.as_str(), value) {
            ("field-class" | "element-field-class", _) => self.weight(value),
            ("member-classes" | "options", Value::Array(items)) => {
                items.iter().map(|item| self.weight(item)).try_fold(0, sum)
            }
            _ => Ok(plain_weight(value)),
        });
        weights.into_iter().try_fold(if properties.contains_key("type") { NODE_WEIGHT } else { 0 }, sum)
    }
}

fn plain_weight(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(|item| LABEL_WEIGHT + plain_weight(item)).sum(),
        Value::Object(map) => {
            map.iter().map(|(key, item)| LABEL_WEIGHT + key.len() as u64 + plain_weight(item)).sum()
        }
        _ => 0,
    }
}

/// Reads the field class of one scope.
pub(super) struct Fields<'v> {
    document: &'v Document<'v>,
    aliases: &'v Aliases,
    /// Where the fragment starts.
    at: usize,
    scope: Scope,
    /// The member names that lead to the field at hand.
    path: Vec<&'v str>,
    depth: usize,
}

impl<'v> Fields<'v> {
    /// The class of `scope`, which `value` describes in the fragment at `at`.
    pub(super) fn read(
        document: &'v Document<'v>,
        aliases: &'v Aliases,
        at: usize,
        scope: Scope,
        value: &'v Value,
    ) -> Result<FieldClass> {
        document.charge(at, aliases.weight(value)?)?;
        let mut fields = Self { document, aliases, at, scope, path: Vec::new(), depth: 0 };
        fields.class(value).map_err(|error| fields.name_the_field(error))
    }

    /// Adds to `error` the field at which reading stopped.
    fn name_the_field(&self, error: Error) -> Error {
        let path = self.path.iter().fold(self.scope.json_name().to_owned(), |path, name| path + "." + name);
        let finding = error.finding();
        let named = Error::new(error.kind(), finding.code, format!("{} (in {path:?})", finding.cause));
        finding.remedy.iter().fold(named, Error::remedy)
    }

    fn class(&mut self, value: &'v Value) -> Result<FieldClass> {
        self.document.check_depth(self.at, self.depth)?;
        let value = if let Value::String(name) = value { &self.aliases.get(name)?.0 } else { value };
        let object = Object::new(value, "a field class")?;
        let attributes = object.attributes()?;
        self.depth += 1;
        let (kind, known) = self.kind(object)?;
        self.depth -= 1;
        object.warn_of_others(known, self.document, self.at);
        Ok(FieldClass { kind, roles: roles(object)?, attributes, name: None })
    }

    /// The kind of field that `object` describes, and the properties that such a kind has.
    fn kind(&mut self, object: Object<'v>) -> Result<(Kind, &'static [&'static [&'static str]])> {
        let name = object.need("type", TEXT)?;
        let bits = || fixed(object, integer_size);
        Ok(match name {
            "fixed-length-boolean" => (Kind::Bool(bits()?), &[FIXED]),
            "fixed-length-bit-array" => (Kind::BitArray(bits()?), &[FIXED]),
            "fixed-length-bit-map" => {
                let flags = object.object("flags")?.ok_or_else(|| object.lacks("flags"))?;
                (Kind::BitMap(bits()?, mappings(flags)?), &[FIXED, &["flags"]])
            }
            "fixed-length-unsigned-integer" => (integer(object, Some(bits()?), false)?, &[FIXED, INTEGER]),
            "fixed-length-signed-integer" => (integer(object, Some(bits()?), true)?, &[FIXED, INTEGER]),
            "variable-length-unsigned-integer" => (integer(object, None, false)?, &[INTEGER]),
            "variable-length-signed-integer" => (integer(object, None, true)?, &[INTEGER]),
            "fixed-length-floating-point-number" => (Kind::Float(fixed(object, whole_float_size)?), &[FIXED]),
            "null-terminated-string" => (string(object, None)?, &[&["encoding"]]),
            "static-length-string" | "dynamic-length-string" => {
                (string(object, Some(self.length(name, object)?))?, &[LENGTH, &["encoding"]])
            }
            "static-length-blob" | "dynamic-length-blob" => {
                let media_type = object.string("media-type")?.filter(|it| it != "application/octet-stream");
                let blob = Blob { length: self.length(name, object)?, media_type };
                (Kind::Blob(blob), &[LENGTH, &["media-type", "roles"]])
            }
            "static-length-array" | "dynamic-length-array" => {
                (self.array(name, object)?, &[LENGTH, &["element-field-class", "minimum-alignment"]])
            }
            "structure" => (self.structure(object)?, &[&["member-classes", "minimum-alignment"]]),
            "optional" => (self.optional(object)?, &[SELECTOR, CHOICE]),
            "variant" => (self.variant(object)?, &[SELECTOR, &["options"]]),
            _ => return Err(object.must_be("type", "one of CTF 2's")),
        })
    }

    fn structure(&mut self, object: Object<'v>) -> Result<Kind> {
        let min_alignment = object.get("minimum-alignment", UNSIGNED)?.unwrap_or(1);
        let mut members = Vec::new();
        for member in object.get("member-classes", ARRAY)?.into_iter().flatten() {
            let member = Object::new(member, "a member class")?;
            member.warn_of_others(&[&["name", "field-class"]], self.document, self.at);
            let name = member.need("name", TEXT)?;
            self.path.push(name);
            let class = self.class(member.value("field-class")?)?;
            members.push(Member { name: name.to_owned(), class, attributes: member.attributes()? });
            self.path.pop();
        }
        Ok(Kind::Struct(Struct { members, min_alignment }))
    }

    fn array(&mut self, name: &str, object: Object<'v>) -> Result<Kind> {
        Ok(Kind::Array(Array {
            length: self.length(name, object)?,
            min_alignment: object.get("minimum-alignment", UNSIGNED)?.unwrap_or(1),
            element: Box::new(self.class(object.value("element-field-class")?)?),
        }))
    }

    fn optional(&mut self, object: Object<'v>) -> Result<Kind> {
        Ok(Kind::Optional(Optional {
            selector: self.location(object.value("selector-field-location")?)?,
            ranges: object.get("selector-field-ranges", RANGES)?,
            content: Box::new(self.class(object.value("field-class")?)?),
        }))
    }

    fn variant(&mut self, object: Object<'v>) -> Result<Kind> {
        let selector = self.location(object.value("selector-field-location")?)?;
        let options = object.need("options", ARRAY)?.iter().map(|option| {
            let option = Object::new(option, "an option")?;
            option.warn_of_others(&[CHOICE, &["name"]], self.document, self.at);
            Ok(VariantOption {
                name: option.string("name")?,
                ranges: option.need("selector-field-ranges", RANGES)?,
                class: self.class(option.value("field-class")?)?,
                attributes: option.attributes()?,
            })
        });
        Ok(Kind::Variant(Variant { selector, options: options.collect::<Result<_>>()? }))
    }

    /// The length of a field class whose type is `name`.
    fn length(&self, name: &str, object: Object) -> Result<Length> {
        if name.starts_with("static") {
            return object.need("length", UNSIGNED).map(Length::Static);
        }
        self.location(object.value("length-field-location")?).map(Length::Dynamic)
    }

    fn location(&self, value: &Value) -> Result<Location> {
        let object = Object::new(value, "a field location")?;
        let (scope, start) = match object.choice("origin", &Scope::ALL.map(|it| (it.json_name(), it)))? {
            Some(scope) => (scope, &[][..]),
            // Without an origin it starts at the struct that holds the field at hand.
            None => (self.scope, &self.path[..self.path.len().saturating_sub(1)]),
        };
        let mut path: Vec<String> = start.iter().map(|&name| name.to_owned()).collect();
        for step in object.need("path", ARRAY)? {
            match step {
                Value::String(name) => path.push(name.clone()),
                Value::Null if path.pop().is_some() => {}
                _ => return Err(object.must_be("path", "names, and nulls that stay within the scope")),
            }
        }
        let location = Location { scope, path };
        self.document.charge_location(self.at, &location).map(|()| location)
    }
}

fn fixed(object: Object, size: fn(u64) -> Result<u8>) -> Result<Bits> {
    let orders = [("little-endian", ByteOrder::Little), ("big-endian", ByteOrder::Big)];
    let byte_order = object.choice("byte-order", &orders)?.ok_or_else(|| object.lacks("byte-order"))?;
    // Each bit order is the usual one of a byte order.
    let bit_orders = [("first-to-last", ByteOrder::Little), ("last-to-first", ByteOrder::Big)];
    Ok(Bits {
        size: size(object.need("length", UNSIGNED)?)?,
        alignment: object.get("alignment", UNSIGNED)?.unwrap_or(1),
        byte_order,
        reversed: object.choice("bit-order", &bit_orders)?.is_some_and(|usual_of| usual_of != byte_order),
        unit: 0,
    })
}

fn integer(object: Object, fixed: Option<Bits>, signed: bool) -> Result<Kind> {
    let base = match object.get("preferred-display-base", UNSIGNED)?.unwrap_or(10) {
        base @ (2 | 8 | 10 | 16) => base as u8,
        _ => return Err(object.must_be("preferred-display-base", "2, 8, 10 or 16")),
    };
    let mappings = object.object("mappings")?.map(mappings).transpose()?.unwrap_or_default();
    Ok(Kind::Integer(Integer { fixed, signed, base, mappings }))
}

fn mappings(object: Object) -> Result<Vec<Mapping>> {
    let mapping = |name: &String| Ok(Mapping { name: name.clone(), ranges: object.need(name, RANGES)? });
    object.properties.keys().map(mapping).collect()
}

fn string(object: Object, length: Option<Length>) -> Result<Kind> {
    let encodings = [
        ("utf-8", Encoding::Utf8),
        ("utf-16le", Encoding::Utf16(ByteOrder::Little)),
        ("utf-16be", Encoding::Utf16(ByteOrder::Big)),
        ("utf-32le", Encoding::Utf32(ByteOrder::Little)),
        ("utf-32be", Encoding::Utf32(ByteOrder::Big)),
    ];
    Ok(Kind::String(Text { length, encoding: object.choice("encoding", &encodings)?.unwrap_or_default() }))
}

fn roles(object: Object) -> Result<Vec<Role>> {
    let role = |name: &Value| {
        let found = Role::ALL.into_iter().find(|role| name == role.json_name());
        found.ok_or_else(|| object.must_be("roles", "names of CTF 2's roles"))
    };
    object.get("roles", ARRAY)?.into_iter().flatten().map(role).collect()
}
