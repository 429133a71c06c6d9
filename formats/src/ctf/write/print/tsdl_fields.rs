//! Prints the field classes of one scope as TSDL.
//!
//! TSDL says by names what the tree says by roles and ranges. So a field with a role gets that
//! role's name, any other field gets a name with no special meaning, and a variant's options are
//! named after the labels of its selector.

use rustc_hash::FxHashSet;
use tracebridge_core::{TypeName, UniqueNames};

use super::tsdl::{order_name, quoted};
use crate::ctf::{
    metadata::tree::{
        Bits, ByteOrder, Encoding, FieldClass, Integer, Kind, Length, Location, Member, Role, Scope, Struct,
        Variant,
    },
    write::{
        names::{spelled, word},
        walk::{OptionLabels, Scopes},
    },
};

const CHARACTER: &str = "integer { size = 8; align = 8; signed = false; encoding = UTF8; }";
const BYTE: &str = "integer { size = 8; align = 8; signed = false; base = 16; }";

/// What printing the scopes of a trace leaves behind.
#[derive(Default)]
pub(super) struct Gathered {
    /// Those of the named types, each before its first use.
    pub(super) declarations: String,
    declared: FxHashSet<String>,
    pub(super) has_dotted_selector: bool,
}

/// The type of `scope`, unless TSDL cannot say it. `order` is the trace's byte order, and `clock`
/// the name of the stream's clock.
pub(super) fn declare_scope(
    scopes: Scopes<'_>,
    scope: Scope,
    order: ByteOrder,
    clock: Option<&str>,
    gathered: &mut Gathered,
) -> Option<String> {
    let mut printer = Printer { scopes, scope, order, clock, levels: Vec::new(), gathered };
    Some(printer.declare(scopes.get(scope)?)?.0)
}

/// A struct or a variant that is being printed.
struct Level<'a> {
    /// None for a variant.
    members: Option<&'a [Member]>,
    names: Vec<String>,
    current: usize,
}

struct Printer<'a> {
    scopes: Scopes<'a>,
    scope: Scope,
    order: ByteOrder,
    clock: Option<&'a str>,
    levels: Vec<Level<'a>>,
    gathered: &'a mut Gathered,
}

impl<'a> Printer<'a> {
    /// What comes before a field's name, and the brackets that follow it.
    fn declare(&mut self, class: &'a FieldClass) -> Option<(String, String)> {
        let Some(name) = &class.name else { return self.spell_out(class) };
        if self.gathered.declared.insert(name.text.clone()) {
            let levels = std::mem::take(&mut self.levels);
            let (specifier, brackets) = self.spell_out(class)?;
            self.levels = levels;
            self.gathered.declarations += &declaration(name, &specifier.replace("\n\t", "\n"), &brackets);
        }
        Some((name.text.clone(), String::new()))
    }

    fn spell_out(&mut self, class: &'a FieldClass) -> Option<(String, String)> {
        let specifier = match &class.kind {
            Kind::Integer(integer) => self.integer(integer, &class.roles)?,
            Kind::Float(bits) => self.float(bits)?,
            Kind::String(text) if text.encoding == Encoding::Utf8 => match &text.length {
                None => "string".to_owned(),
                Some(length) => return Some((CHARACTER.to_owned(), self.brackets(length)?)),
            },
            Kind::Blob(blob) => return Some((BYTE.to_owned(), self.brackets(&blob.length)?)),
            Kind::Struct(structure) => self.structure(structure)?,
            Kind::Array(array) if array.min_alignment <= array.element.alignment() => {
                let outer = self.brackets(&array.length)?;
                let (specifier, inner) = self.declare(&array.element)?;
                return Some((specifier, outer + &inner));
            }
            Kind::Variant(variant) => self.variant(variant)?,
            _ => return None,
        };
        Some((specifier, String::new()))
    }

    fn integer(&self, integer: &Integer, roles: &[Role]) -> Option<String> {
        let bits = integer.fixed?;
        let mut text =
            format!("integer {{ size = {}; {} signed = {};", bits.size, self.placing(&bits)?, integer.signed);
        if integer.base != 10 {
            text += &format!(" base = {};", integer.base);
        }
        if roles.iter().any(|role| matches!(role, Role::ClockTimestamp | Role::PacketEndTimestamp)) {
            text += &format!(" map = clock.{}.value;", self.clock?);
        }
        text += " }";
        let indent = self.indent();
        let mut labels = String::new();
        for mapping in &integer.mappings {
            for &(low, high) in &mapping.ranges {
                let range = if low == high { low.to_string() } else { format!("{low} ... {high}") };
                labels += &format!("{indent}\t{} = {range},\n", quoted(&mapping.name));
            }
        }
        Some(if labels.is_empty() { text } else { format!("enum : {text} {{\n{labels}{indent}}}") })
    }

    fn float(&self, bits: &Bits) -> Option<String> {
        let exponent = match bits.size {
            16 => 5,
            32 => 8,
            _ => 11,
        };
        let (mantissa, placing) = (bits.size - exponent, self.placing(bits)?);
        Some(format!("floating_point {{ exp_dig = {exponent}; mant_dig = {mantissa}; {placing} }}"))
    }

    fn placing(&self, bits: &Bits) -> Option<String> {
        let mut text = format!("align = {};", bits.alignment);
        if bits.byte_order != self.order {
            text += &format!(" byte_order = {};", order_name(bits.byte_order));
        }
        (!bits.reversed).then_some(text)
    }

    fn structure(&mut self, structure: &'a Struct) -> Option<String> {
        let members = &structure.members[..];
        let names = member_names(members, self.scope, self.levels.is_empty());
        let level = Level { members: Some(members), names, current: 0 };
        let body = self.body(level, members.iter().map(|member| &member.class))?;
        Some(match structure.min_alignment {
            1 => format!("struct {body}"),
            bits => format!("struct {body} align({bits})"),
        })
    }

    fn variant(&mut self, variant: &'a Variant) -> Option<String> {
        let (tag, selector) = self.locate(&variant.selector)?;
        self.gathered.has_dotted_selector |= tag.contains('.');
        let known = OptionLabels::of(selector);
        let labels = variant.options.iter().map(|option| known.get(&option.ranges).map(str::to_owned));
        let level = Level { members: None, names: labels.collect::<Option<_>>()?, current: 0 };
        let body = self.body(level, variant.options.iter().map(|option| &option.class))?;
        Some(format!("variant <{tag}> {body}"))
    }

    fn body(&mut self, level: Level<'a>, classes: impl Iterator<Item = &'a FieldClass>) -> Option<String> {
        let (indent, depth) = (self.indent(), self.levels.len());
        let mut text = "{\n".to_owned();
        self.levels.push(level);
        for (index, class) in classes.enumerate() {
            self.levels[depth].current = index;
            let (specifier, brackets) = self.declare(class)?;
            text += &format!("{indent}\t{specifier} {}{brackets};\n", self.levels[depth].names[index]);
        }
        self.levels.pop();
        Some(text + &indent + "}")
    }

    fn indent(&self) -> String {
        "\t".repeat(self.levels.len() + 1)
    }

    fn brackets(&self, length: &Length) -> Option<String> {
        Some(match length {
            Length::Static(length) => format!("[{length}]"),
            Length::Dynamic(location) => format!("[{}]", self.locate(location)?.0),
        })
    }

    /// How TSDL refers to `location` from here, and the integer that lies there.
    fn locate(&self, location: &Location) -> Option<(String, &'a Integer)> {
        let absolute = |names: &str| format!("{}.{names}", location.scope.tsdl_name());
        if location.scope != self.scope {
            let members = self.scopes.get(location.scope)?.members();
            let names = member_names(members, location.scope, true);
            let (tail, integer) = descend(members, &names, &location.path, location.scope)?;
            return Some((absolute(&tail.join(".")), integer));
        }
        let (depth, path) = self.innermost_on(&location.path)?;
        let (outer, [level, inner @ ..]) = self.levels.split_at(depth) else { return None };
        let (tail, integer) = descend(level.members?, &level.names, path, self.scope)?;
        if !inner.iter().any(|level| level.names.contains(&tail[0])) {
            return Some((tail.join("."), integer));
        }
        let names: Vec<_> =
            outer.iter().map(|level| level.names[level.current].clone()).chain(tail).collect();
        Some((absolute(&names.join(".")), integer))
    }

    /// The innermost open struct that `path` leads through, and the rest of the path from there.
    fn innermost_on<'p>(&self, mut path: &'p [String]) -> Option<(usize, &'p [String])> {
        let mut found = None;
        for (depth, level) in self.levels.iter().enumerate() {
            let Some(members) = level.members else { continue };
            found = Some((depth, path));
            match path {
                [first, rest @ ..] if *first == members[level.current].name => path = rest,
                _ => break,
            }
        }
        found
    }
}

/// Declares the type that a field would have between `specifier` and `brackets`.
fn declaration(TypeName { text, is_typedef }: &TypeName, specifier: &str, brackets: &str) -> String {
    match specifier.strip_prefix("struct ").filter(|_| text.starts_with("struct ")) {
        Some(body) if brackets.is_empty() => format!("\n{text} {body};\n"),
        _ if *is_typedef || !brackets.is_empty() => format!("\ntypedef {specifier} {text}{brackets};\n"),
        _ => format!("\ntypealias {specifier} := {text};\n"),
    }
}

/// The spelled names along `path`, which may lead only through structs, and the integer at its end.
fn descend<'a>(
    members: &'a [Member],
    names: &[String],
    path: &[String],
    scope: Scope,
) -> Option<(Vec<String>, &'a Integer)> {
    let (first, rest) = path.split_first()?;
    let index = members.iter().position(|member| member.name == *first)?;
    let (mut tail, integer) = match (&members[index].class.kind, rest) {
        (Kind::Integer(integer), []) => (Vec::new(), integer),
        (Kind::Struct(inner), _) => {
            descend(&inner.members, &member_names(&inner.members, scope, false), rest, scope)?
        }
        _ => return None,
    };
    tail.insert(0, names[index].clone());
    Some((tail, integer))
}

/// The spelled names of the members of a struct in `scope`.
fn member_names(members: &[Member], scope: Scope, is_root: bool) -> Vec<String> {
    // Only the event header has special names below its root.
    let special = |role: &Role| role.tsdl_name(scope).filter(|_| is_root || scope == Scope::EventHeader);
    let mut namer = UniqueNames::without(Role::ALL.iter().filter_map(special));
    let mut specials = UniqueNames::default();
    let name = |member: &Member| match member.class.roles.first().and_then(special) {
        Some(name) => specials.claim(name.to_owned()),
        None => spelled(&namer.claim(word(&member.name))),
    };
    members.iter().map(name).collect()
}
