//! Compiles the description of a field into its type and the maker of its values.

use std::{borrow::Cow, collections::HashMap};

use super::{
    edges, layout,
    maker::Maker,
    numbers::{self, NUMBER_KEYS, Numbers, PICKS},
    random::{Picker, Random},
    spec::{Data, Spec},
    types,
};
use crate::{
    diagnostics::Result,
    format::FieldLayout,
    model::{Field, Type},
};

const DEEPEST: usize = 64;
/// Named types can multiply, so that a few lines would fill the memory.
const MOST_NODES: usize = 1 << 20;
const LARGEST_EVENT: u64 = 64 << 20;

/// A field of an event, ready to be drawn.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) field: Field,
    pub(super) maker: Maker,
    pub(super) layout: FieldLayout,
    /// Whether the events of a group share one value.
    pub(super) is_kept: bool,
}

impl Member {
    fn highest(&self) -> Option<u64> {
        match (&self.field.ty, &self.maker) {
            (Type::Integer(integer), Maker::Word(numbers)) if !integer.signed => Some(numbers.highest()),
            (Type::Bool, _) => Some(1),
            _ => None,
        }
    }
}

/// What some fields belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    /// A scope of the recipe's `context`. Only its fields can be kept.
    SharedScope,
    /// Any other scope, or a struct.
    Record,
    Variant,
}

/// What a field takes from those around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) random: Random,
    at_edges: bool,
    depth: usize,
    /// The highest value of the field right before, if that is a bool or an unsigned integer.
    previous: Option<u64>,
}

impl Setting {
    pub(super) fn new(random: Random) -> Self {
        Self { random, at_edges: false, depth: 0, previous: None }
    }

    /// The setting for the part called `name`.
    pub(super) fn branch(self, name: &str) -> Self {
        Self { random: self.random.branch(name), previous: None, ..self }
    }

    /// The highest value of the field right before, to which `reference` refers.
    fn highest_previous(self, reference: &Spec) -> Result<u64> {
        self.previous.ok_or_else(|| reference.error("the field right before this one is no unsigned integer"))
    }

    /// The setting inside `table`, which may have the key `edges`.
    pub(super) fn inside(self, table: &Spec) -> Result<Self> {
        Ok(Self { at_edges: table.read("edges", Spec::flag)?.unwrap_or(self.at_edges), ..self })
    }
}

pub(super) struct Compiler<'a> {
    /// The recipe's `types`.
    named: Vec<(&'a Spec, &'a Spec)>,
    nodes: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(recipe: &'a Spec) -> Result<Self> {
        let named = recipe.read("types", Spec::pairs)?.unwrap_or_default();
        for (name, _) in &named {
            if types::NAMES.contains(&name.text()?) || types::scalar(name.text()?).is_some() {
                return Err(name.error(format!("the type {name} is built in")).remedy("choose another name"));
            }
        }
        Ok(Self { named, nodes: 0 })
    }

    /// The fields of a scope, a struct or a variant.
    pub(super) fn members(&mut self, fields: &Spec, setting: Setting, owner: Owner) -> Result<Vec<Member>> {
        let (mut members, mut repeats, mut size) = (Vec::new(), HashMap::new(), 0u64);
        for (name, spec) in fields.pairs()? {
            let name = name.text()?;
            let repeat = repeats.entry(name).and_modify(|count| *count += 1).or_insert(0u32);
            let table = self.resolve(spec)?;
            let previous = members.last().and_then(Member::highest).filter(|_| owner != Owner::Variant);
            let setting = Setting { previous, ..setting.branch(name).branch(&repeat.to_string()) };
            let (ty, maker, layout) = self.compile(&table, setting, owner == Owner::SharedScope)?;
            size = size.saturating_add(maker.largest());
            if size > LARGEST_EVENT {
                let cause =
                    format!("with the field `{name}`, an event could take over {LARGEST_EVENT} bytes");
                return Err(spec.error(cause).remedy("give its lengths a lower `range`"));
            }
            let is_kept = table.read("keep", Spec::flag)?.unwrap_or(false);
            if is_kept && layout.follows_previous {
                return Err(spec.error("a field that depends on the previous one cannot be kept"));
            }
            members.push(Member { field: Field::new(name, ty), maker, layout, is_kept });
        }
        Ok(members)
    }

    /// `spec` as a table whose `type` is built in. Its own keys win over those of a named type.
    fn resolve<'s>(&self, spec: &'s Spec) -> Result<Cow<'s, Spec>> {
        let mut table = as_table(spec)?;
        for _ in 0..DEEPEST {
            let Some(name) = table.get("type") else {
                // A mistyped `type` is the likeliest cause.
                table.check_keys(
                    "a field",
                    &[&keys_of("u8")[..], &keys_of("list"), &["fields", "options"]].concat(),
                )?;
                return Err(table.error("the key `type` is missing"));
            };
            let named = self.named.iter().find(|(known, _)| name.text().is_ok_and(|name| known.is(name)));
            let mut base = match (named, types::expand_shorthand(name)) {
                (Some((_, definition)), _) => as_table(definition)?.into_owned(),
                (None, Some(expanded)) => expanded,
                (None, None) => return Ok(table),
            };
            if let (Data::Table(inherited), Data::Table(own)) = (&mut base.data, &table.data) {
                let own = own.iter().filter(|(key, _)| !key.is("type"));
                inherited.retain(|(key, _)| {
                    key.is("type") || key.text().is_ok_and(|key| table.get(key).is_none())
                });
                inherited.extend(own.cloned());
            }
            table = Cow::Owned(base);
        }
        Err(too_deep(spec))
    }

    fn element(&mut self, table: &Spec, setting: Setting) -> Result<(Box<Type>, Box<Maker>, FieldLayout)> {
        let element = self.resolve(table.need("of")?)?;
        let (ty, maker, layout) = self.compile(&element, setting.branch("of"), false)?;
        Ok((Box::new(ty), Box::new(maker), layout))
    }

    fn compile(
        &mut self,
        table: &Spec,
        setting: Setting,
        can_keep: bool,
    ) -> Result<(Type, Maker, FieldLayout)> {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            return Err(table.error(format!("the recipe's types expand to over {MOST_NODES} fields")));
        }
        if setting.depth > DEEPEST {
            return Err(too_deep(table));
        }
        let setting = Setting { depth: setting.depth + 1, ..setting.inside(table)? };
        let name = table.need("type")?;
        let kind = name.text()?;
        if types::scalar(kind).is_none() && !types::NAMES.contains(&kind) {
            let named = self.named.iter().filter_map(|(name, _)| name.text().ok());
            return Err(name.unknown("type", types::NAMES.into_iter().chain(named)));
        }
        let keys: Vec<_> = keys_of(kind).into_iter().chain(can_keep.then_some("keep")).collect();
        table.check_keys(&format!("a field of type {kind}"), &keys)?;

        let mut inner = Vec::new();
        let (ty, maker) = match types::scalar(kind) {
            Some(mut ty) if ty.is_word() => {
                if let Type::Integer(integer) = &mut ty {
                    types::present(integer, table)?;
                }
                let numbers = Numbers::new(table, &ty, setting.at_edges, setting.random)?;
                let layout = layout::compile(table, &ty, inner)?;
                return Ok((ty, Maker::Word(numbers), layout));
            }
            Some(ty) => (ty.clone(), self.byte_string(table, &ty, setting)?),
            None => self.container(table, kind, setting, &mut inner)?,
        };
        let picks = numbers::picks(table, &ty, setting.random)?;
        let layout = layout::compile(table, &ty, inner)?;
        Ok((ty, picks.map_or(maker, |(values, picker)| Maker::Pick(values, picker)), layout))
    }

    /// Adds the layouts of its members, or of its element, to `inner`.
    fn container(
        &mut self,
        table: &Spec,
        kind: &str,
        setting: Setting,
        inner: &mut Vec<FieldLayout>,
    ) -> Result<(Type, Maker)> {
        let Setting { random, at_edges, .. } = setting;
        if kind == "struct" || kind == "variant" {
            let given = table.need(if kind == "struct" { "fields" } else { "options" })?;
            let members =
                self.members(given, setting, if kind == "struct" { Owner::Record } else { Owner::Variant })?;
            inner.extend(members.iter().map(|member| member.layout.clone()));
            let (fields, makers): (_, Vec<_>) =
                members.into_iter().map(|member| (member.field, member.maker)).unzip();
            if kind == "struct" {
                return Ok((Type::Struct(fields), Maker::Struct(makers)));
            }
            if let Some(selector) = table.get("selector") {
                check_selector(selector, setting, makers.len())?;
                return Ok((Type::Variant(fields), Maker::Selected(makers)));
            }
            let weighted = Picker::from_weights(table, makers.len(), random)?;
            let in_turn = at_edges && table.get("weights").is_none();
            let picker = if in_turn { Picker::Cycle(0, makers.len()) } else { weighted };
            return Ok((Type::Variant(fields), Maker::Variant(makers, picker)));
        }
        let (ty, element, layout) = self.element(table, setting)?;
        inner.push(layout);
        if let Some(selector) = table.get("selector") {
            check_selector(selector, setting, 2)?;
            return Ok((Type::Optional(ty), Maker::Sequence { longest: 1, element }));
        }
        let (ty, count) = match (kind, table.get("length")) {
            ("array", _) => {
                let length = table.need("length")?.unsigned()?;
                (Type::Array(ty, length), Numbers::Constant(length))
            }
            ("list", Some(length)) if length.is("previous") => {
                let longest = setting.highest_previous(length)?;
                return Ok((Type::List(ty), Maker::Sequence { longest, element }));
            }
            ("list", Some(length)) => (Type::List(ty), Numbers::amount(length, random)?),
            ("list", None) if at_edges => (Type::List(ty), Numbers::cycle(edges::LENGTHS.into())),
            ("list", None) => (Type::List(ty), Numbers::between(0, 4, random)),
            _ => match table.read("chance", Spec::chance)? {
                None if at_edges => (Type::Optional(ty), Numbers::cycle(vec![0, 1])),
                chance => (Type::Optional(ty), Numbers::Chance(chance.unwrap_or(0.5), random)),
            },
        };
        Ok((ty, Maker::Repeat { count, counted: kind != "array", element }))
    }

    /// The maker of a text, a blob or a dynamic value.
    fn byte_string(&mut self, table: &Spec, ty: &Type, setting: Setting) -> Result<Maker> {
        let random = setting.random;
        let noise = |length| Maker::Noise { length, letters: *ty != Type::Blob, random };
        if let Some(key) =
            NUMBER_KEYS.iter().find(|key| table.get(key).is_some() && table.get("pattern").is_none())
        {
            return Err(table.need(key)?.error(format!("in a text, `{key}` only goes with `pattern`")));
        }
        Ok(match table.one_of(&[&["pattern", "length", "of"][..], &PICKS].concat())? {
            Some(("pattern", pattern)) => {
                let halves = pattern.text()?.split_once("{}");
                let (before, after) = halves.ok_or_else(|| pattern.expected("a pattern with {} in it"))?;
                let number = Numbers::new(table, &Type::unsigned(32), setting.at_edges, random)?;
                Maker::Pattern { before: before.to_owned(), number, after: after.to_owned() }
            }
            Some(("length", length)) if length.is("previous") => Maker::SizedNoise {
                longest: setting.highest_previous(length)?,
                letters: *ty != Type::Blob,
                random,
            },
            Some(("length", length)) => noise(Numbers::amount(length, random.branch("length"))?),
            Some(("of", _)) => {
                let (ty, inner, _) = self.element(table, setting)?;
                Maker::Dynamic(*ty, inner, Vec::new())
            }
            _ if setting.at_edges => {
                let values = edges::byte_strings(ty);
                let picker = Picker::Cycle(0, values.len());
                Maker::Pick(values, picker)
            }
            _ if *ty == Type::Dynamic => {
                let options = ["i16", "f32", "text", "bool", "u8[]"].map(|name| (name, name.into()));
                let any = Spec::of("variant").set("options", Spec::from_pairs(options));
                self.byte_string(&Spec::table().set("of", any), ty, setting)?
            }
            _ => noise(Numbers::between(3, 12, random.branch("length"))),
        })
    }
}

/// Fails unless the field right before always selects one of so many `choices`.
fn check_selector(selector: &Spec, setting: Setting, choices: usize) -> Result<()> {
    selector.word("selector", &[("previous", ())])?;
    match setting.highest_previous(selector)? {
        highest if highest < choices as u64 => Ok(()),
        highest => Err(selector
            .error(format!("the field right before can be {highest}, which selects nothing"))
            .remedy(format!("give it `range = [0, {}]`", choices.saturating_sub(1)))),
    }
}

fn as_table(spec: &Spec) -> Result<Cow<'_, Spec>> {
    match spec.data {
        Data::Table(_) => Ok(Cow::Borrowed(spec)),
        Data::Text(_) => {
            Ok(Cow::Owned(Spec { place: spec.place, ..Spec::table().set("type", spec.clone()) }))
        }
        _ => Err(spec.expected("a type's name, or a table with `type`")),
    }
}

fn too_deep(spec: &Spec) -> crate::diagnostics::Error {
    spec.error(format!("types nest over {DEEPEST} deep"))
        .remedy("make sure that no named type contains itself")
}

/// The keys that a field of the built-in type `kind` takes.
fn keys_of(kind: &str) -> Vec<&'static str> {
    let (own, has_number): (&[&str], _) = match kind {
        "bool" => (&["chance"], false),
        "text" => (&["length", "pattern"], true),
        "blob" => (&["length"], false),
        "dynamic" => (&["of"], false),
        "struct" => (&["fields"], false),
        "variant" => (&["options", "selector"], false),
        "array" | "list" => (&["of", "length"], false),
        "optional" => (&["of", "chance", "selector"], false),
        "f16" | "f32" | "f64" => (&[], true),
        _ => (&["base", "labels", "flags"], true),
    };
    [&["type"][..], own, if has_number { &NUMBER_KEYS } else { &[] }, &PICKS, &["weights", "edges", "layout"]]
        .concat()
}
