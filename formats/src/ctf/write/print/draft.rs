//! Prints a lowered trace's schema in the language of the 2010 proposal.
//!
//! Each declaration is a paragraph, which becomes one entry of the `metadata` file.

use tracebridge_core::{
    UniqueNames,
    model::{Class, Field, Integer, Meaning, Role, Schema, Type},
};

use super::tsdl::quoted;
use crate::ctf::{
    metadata::sizes::FLOATS,
    write::{
        names::{is_identifier, one_line},
        options::{Alignment, Header, Settings},
    },
};

/// The one section. The sink names the one file after it.
const SECTION: &str = "stream";
/// The ids that a type 1 header holds without its extended form.
const TYPE_1_IDS: usize = 31;
/// A map lists single values, so a range of more than this many gets no label.
const LONGEST_RANGE: i128 = 256;
const SIZES: [u8; 4] = [8, 16, 32, 64];

pub(in crate::ctf::write) struct Printer {
    header: Header,
    alignment: Alignment,
}

impl Printer {
    pub(in crate::ctf::write) fn new(settings: &Settings) -> Self {
        let (header, alignment) = (settings.header, settings.alignment);
        Self { header: header.unwrap_or(Header::Auto), alignment: alignment.unwrap_or(Alignment::Byte) }
    }

    /// All that comes before the events.
    pub(in crate::ctf::write) fn preamble(&self, schema: &Schema) -> String {
        let mut text = "trace {\n  major = 1;\n  minor = 0;\n".to_owned();
        if let Some(clock) = schema.clocks().first() {
            if let Ok(offset @ 1..) = u64::try_from(clock.timebase().nanos(0)) {
                text += &format!("  clock_offset = {offset};\n");
            }
            text += if clock.unix_epoch { "  clock_absolute = true;\n" } else { "" };
        }
        text += "}\n\n";
        for (signed, size) in [false, true].into_iter().flat_map(|signed| SIZES.map(|size| (signed, size))) {
            text += &format!(
                "type {} {{ parent = integer; {} }}\n\n",
                integer_name(size, signed),
                self.layout(size, signed)
            );
        }
        for (name, (exponent, mantissa)) in ["float", "double"].iter().zip(&FLOATS[1..]) {
            let align = self.align((exponent + mantissa) as u8);
            let digits = format!("exp_dig = {exponent}; mant_dig = {mantissa};");
            text += &format!("type {name} {{ parent = floating_point; {digits} align = {align}; }}\n\n");
        }
        // Classes that are still to come are taken to be many.
        let has_few = (1..=TYPE_1_IDS).contains(&schema.classes().len());
        let header =
            if self.header == Header::Type1 || (self.header == Header::Auto && has_few) { 1 } else { 2 };
        text += "type event_context { parent = struct; fields = { { string, stream } }; }\n\n";
        text + &format!(
            "section {{\n  name = {SECTION};\n  event {{\n    header_type = type{header};\n    \
             context {{\n      event_size = false;\n      fields = event_context;\n    }}\n  }}\n}}\n\n"
        )
    }

    /// The declaration of `class`, unless the proposal can't hold it.
    ///
    /// The proposal has no context for a single class, so such fields lead its payload.
    pub(in crate::ctf::write) fn event(&self, id: usize, class: &Class) -> Option<String> {
        let mut fields = class.fields();
        let (Role::Stream, Field { ty: Type::Text, .. }) = fields.next()? else { return None };
        let fields: Vec<_> = fields.map(|(_, field)| field).collect();
        let (name, fields) = (name(&one_line(&class.name)), self.structure(&fields, 1)?);
        Some(format!(
            "event {{\n  name = {name};\n  id = {id};\n  section = {SECTION};\n  fields = {fields};\n}}\n\n"
        ))
    }

    fn structure(&self, fields: &[&Field], depth: usize) -> Option<String> {
        let (indent, mut namer) = ("  ".repeat(depth), UniqueNames::default());
        let (mut members, mut rest) = (String::new(), fields);
        while !rest.is_empty() {
            let (field, ty);
            (field, ty, rest) = match rest {
                // A sequence states its own length.
                [
                    Field { ty: Type::Integer(length), .. },
                    list @ Field { ty: Type::List(element), .. },
                    rest @ ..,
                ] => {
                    let (length, element) = (self.integer(length), self.ty(element, depth + 1)?);
                    (
                        list,
                        format!(
                            "type {{ parent = sequence; length_type = {length}; elem_type = {element}; }}"
                        ),
                        rest,
                    )
                }
                _ => (&rest[0], self.ty(&rest[0].ty, depth + 1)?, &rest[1..]),
            };
            members += &format!("{indent}  {{ {ty}, {} }},\n", name(&namer.claim(one_line(&field.name))));
        }
        Some(format!("type {{ parent = struct; fields = {{\n{members}{indent}}}; }}"))
    }

    fn ty(&self, ty: &Type, depth: usize) -> Option<String> {
        Some(match ty {
            Type::Bool => "uint8_t".to_owned(),
            Type::Integer(integer) => self.integer(integer),
            Type::Float(size) => if *size <= 32 { "float" } else { "double" }.to_owned(),
            Type::Text => "string".to_owned(),
            Type::Struct(fields) => self.structure(&fields.iter().collect::<Vec<_>>(), depth)?,
            Type::Array(element, length) => {
                format!(
                    "type {{ parent = array; length = {length}; elem_type = {}; }}",
                    self.ty(element, depth)?
                )
            }
            Type::List(_) | Type::Blob | Type::Variant(_) | Type::Optional(_) | Type::Dynamic => return None,
        })
    }

    fn integer(&self, integer: &Integer) -> String {
        let (size, mut map) = (integer.bits.clamp(1, 64), String::new());
        let labels = if let Meaning::Enumeration(labels) = &integer.meaning { &labels[..] } else { &[] };
        for label in labels {
            let short = label.ranges.iter().filter(|(low, high)| high.saturating_sub(*low) < LONGEST_RANGE);
            for value in short.flat_map(|&(low, high)| low..=high).filter(|&value| integer.holds(value)) {
                map += &format!(" {{ {value}, {} }},", quoted(&one_line(&label.name)));
            }
        }
        let layout = self.layout(size, integer.signed);
        match map.is_empty() {
            true if SIZES.contains(&size) => integer_name(size, integer.signed),
            true => format!("type {{ parent = integer; {layout} }}"),
            false => format!("type {{ parent = enum; {layout} map = {{{map} }}; }}"),
        }
    }

    fn layout(&self, size: u8, signed: bool) -> String {
        format!("size = {size}; signed = {signed}; align = {};", self.align(size))
    }

    /// Only bit fields can start inside a byte, also when everything is packed.
    fn align(&self, size: u8) -> u8 {
        match self.alignment {
            Alignment::Natural => size.next_power_of_two().max(8),
            Alignment::Packed if !size.is_multiple_of(8) => 1,
            Alignment::Packed | Alignment::Byte => 8,
        }
    }
}

fn integer_name(size: u8, signed: bool) -> String {
    format!("{}int{size}_t", if signed { "" } else { "u" })
}

/// A bare word if that will do, else a string.
pub(super) fn name(name: &str) -> String {
    if is_identifier(name) { name.to_owned() } else { quoted(name) }
}
