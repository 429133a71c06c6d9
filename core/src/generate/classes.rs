//! Compiles a recipe's event classes, and the context that they share.

use std::collections::HashMap;

use super::{
    fields::{Compiler, Member, Owner, Setting},
    literal,
    numbers::Numbers,
    random::{Picker, Random},
    spec::{Data, Spec},
};
use crate::{
    diagnostics::Result,
    format::FieldLayout,
    model::{Bytes, Class, Level, Role, Scope, SourceLocation},
};

const CLASS_KEYS: [&str; 18] = [
    "name",
    "id",
    "fields",
    "context",
    "level",
    "category",
    "file",
    "line",
    "uri",
    "template",
    "hints",
    "weight",
    "edges",
    "duration",
    "children",
    "fanout",
    "then",
    "then_chance",
];

/// The scopes of `context`, by their keys. All but the last can be shared.
pub(super) const CONTEXTS: [(&str, Role); 4] =
    [("hidden", Role::Hidden), ("packet", Role::Packet), ("stream", Role::Stream), ("class", Role::Class)];

/// How the values of one class are drawn.
pub(super) struct ClassValues {
    pub(super) scopes: Vec<ScopeValues>,
    pub(super) layouts: Vec<FieldLayout>,
}

pub(super) enum ScopeValues {
    /// By the stream's shared scope of this index, so that its counters run across classes.
    Shared(usize),
    Own(Vec<Member>),
}

/// How an event of one class takes time, and which others it brings with it.
pub(super) struct Timing {
    pub(super) duration: Option<Numbers>,
    /// With how many there are.
    pub(super) children: Option<(Mix, Numbers)>,
    /// With whether one follows.
    pub(super) then: Option<(Mix, Numbers)>,
}

/// A weighted choice of classes.
pub(super) struct Mix {
    classes: Vec<usize>,
    picker: Picker,
}

impl Mix {
    #[inline]
    pub(super) fn pick(&mut self) -> usize {
        self.classes[self.picker.pick(0)]
    }
}

/// The classes by the names that the recipe calls them, and their weights.
pub(super) struct Catalogue<'a> {
    ids: HashMap<&'a str, usize>,
    specs: &'a [Spec],
    weights: Vec<f64>,
}

impl<'a> Catalogue<'a> {
    pub(super) fn new(specs: &'a [Spec]) -> Result<Self> {
        let (mut ids, mut weights) = (HashMap::new(), Vec::new());
        for (index, spec) in specs.iter().enumerate() {
            spec.check_keys("a class", &CLASS_KEYS)?;
            let id = id_of(spec)?;
            if ids.insert(id.text()?, index).is_some() {
                return Err(id
                    .error(format!("two classes are called {id}"))
                    .remedy("give each its own `id`"));
            }
            weights.push(spec.read("weight", Spec::not_negative)?.unwrap_or(1.0));
        }
        Ok(Self { ids, specs, weights })
    }

    pub(super) fn find(&self, id: &Spec) -> Result<usize> {
        let known = self.specs.iter().filter_map(|spec| id_of(spec).ok()?.text().ok());
        self.ids.get(id.text()?).copied().ok_or_else(|| id.unknown("class", known))
    }

    /// Every class by its own weight. `owner` gets the blame if there is none.
    pub(super) fn everything(&self, owner: &Spec, random: Random) -> Result<Mix> {
        let picker = Picker::weighted(self.weights.iter().copied(), owner, random)?;
        Ok(Mix { classes: (0..self.specs.len()).collect(), picker })
    }

    /// One class, an array of equally likely ones, or a table of weights.
    pub(super) fn mix(&self, given: &Spec, random: Random) -> Result<Mix> {
        let weighted: Vec<_> = match &given.data {
            Data::Table(pairs) => pairs.iter().map(|(id, weight)| (id, weight.not_negative())).collect(),
            Data::List(ids) => ids.iter().map(|id| (id, Ok(1.0))).collect(),
            _ => vec![(given, Ok(1.0))],
        };
        let found = weighted.into_iter().map(|(id, weight)| Ok((self.find(id)?, weight?)));
        let (classes, weights): (Vec<_>, Vec<_>) = found.collect::<Result<_>>()?;
        Ok(Mix { classes, picker: Picker::weighted(weights, given, random)? })
    }

    pub(super) fn timing(&self, spec: &Spec, random: Random) -> Result<Timing> {
        let random = random.branch("timing").branch(id_of(spec)?.text()?);
        let amount = |key| spec.read(key, |amount| Numbers::amount(amount, random.branch(key)));
        let mix = |key| spec.read(key, |mix| self.mix(mix, random.branch(key)));
        for (key, needed) in [("fanout", "children"), ("children", "duration"), ("then_chance", "then")] {
            if let (Some(value), None) = (spec.get(key), spec.get(needed)) {
                return Err(value.error(format!("`{key}` only goes with `{needed}`")));
            }
        }
        let fanout = amount("fanout")?.unwrap_or_else(|| Numbers::between(0, 3, random.branch("fanout")));
        let children = mix("children")?.map(|children| (children, fanout));
        let follows = spec.read("then_chance", Spec::chance)?.unwrap_or(1.0);
        let then = mix("then")?.map(|then| (then, Numbers::Chance(follows, random.branch("then_chance"))));
        Ok(Timing { duration: amount("duration")?, children, then })
    }
}

fn id_of(class: &Spec) -> Result<&Spec> {
    class.get("id").map_or_else(|| class.need("name"), Ok)
}

/// The scopes of the recipe's own `context`, for one stream. An absent one is `None`.
pub(super) fn shared_scopes(
    recipe: &Spec,
    compiler: &mut Compiler<'_>,
    setting: Setting,
) -> Result<Vec<Option<Vec<Member>>>> {
    let Some(context) = recipe.get("context") else { return Ok(Vec::new()) };
    let keys = CONTEXTS.map(|(key, _)| key);
    let keys = &keys[..keys.len() - 1];
    context.check_keys("the shared context", keys)?;
    keys.iter()
        .map(|key| {
            context.read(key, |fields| compiler.members(fields, setting.branch(key), Owner::SharedScope))
        })
        .collect()
}

/// A class and the makers of its values. A scope of its own replaces the `shared` one.
pub(super) fn compile(
    spec: &Spec,
    shared: &[Option<Vec<Member>>],
    compiler: &mut Compiler<'_>,
    setting: Setting,
) -> Result<(Class, ClassValues)> {
    let setting = setting.branch("class").branch(id_of(spec)?.text()?).inside(spec)?;
    let (context, no_fields) = (spec.get("context"), Spec::table());
    context.map_or(Ok(()), |context| context.check_keys("a context", &CONTEXTS.map(|(key, _)| key)))?;
    let contexts =
        CONTEXTS.iter().map(|&(key, role)| (key, role, context.and_then(|context| context.get(key))));
    let payload = ("fields", Role::Payload, Some(spec.get("fields").unwrap_or(&no_fields)));

    let (mut class, mut scopes) = (describe(spec)?, Vec::new());
    let mut layouts = Vec::new();
    let mut scope = |role, members: &[Member]| {
        layouts.extend(members.iter().map(|member| member.layout.clone()));
        Scope::new(role, members.iter().map(|member| member.field.clone()).collect())
    };
    for (index, (key, role, own)) in contexts.chain([payload]).enumerate() {
        if let Some(own) = own {
            let members = compiler.members(own, setting.branch(key), Owner::Record)?;
            class.scopes.push(scope(role, &members));
            scopes.push(ScopeValues::Own(members));
        } else if let Some(Some(members)) = shared.get(index) {
            class.scopes.push(scope(role, members));
            scopes.push(ScopeValues::Shared(index));
        }
    }
    Ok((class, ClassValues { scopes, layouts }))
}

/// All of a class but its fields.
fn describe(spec: &Spec) -> Result<Class> {
    let name = spec.need("name")?.string()?;
    let line = spec.read("line", Spec::unsigned)?;
    let location = match (spec.read("file", Spec::text)?, line) {
        (None, None) => None,
        (file, line) => Some(SourceLocation::new(file.unwrap_or_default(), line.unwrap_or(0))),
    };
    let template = match spec.get("template") {
        None | Some(Spec { data: Data::Bool(false), .. }) => None,
        Some(Spec { data: Data::Bool(true), .. }) => Some(name.as_str().into()),
        Some(text) => Some(Bytes(literal::byte_string(text)?)),
    };
    Ok(Class {
        name,
        level: spec
            .read("level", |level| level.word("level", &Level::ALL.map(|(level, name)| (name, level))))?,
        category: spec.read("category", Spec::string)?,
        location,
        uri: spec.read("uri", Spec::string)?,
        template,
        hints: literal::hints(spec)?,
        ..Class::default()
    })
}
