//! The schema of a lowered trace: one stored class for each way in which a class is laid out.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    format::Capacity,
    json,
    model::{
        Class, ClassId, Clock, ClockId, Field, Integer, Label, Meaning, Role, Schema, Scope, Stream, Trace,
        TraceId, Type,
    },
    origin::{
        shape::{Leaf, Shape, Shapes, nests_as_json, word_type},
        text::label,
    },
};

/// Beyond this many stored classes over the original ones, events whose layout varies are stored
/// as JSON, because each class costs memory here and time in the sink's own reader.
const MOST_LAYOUTS: usize = 8192;
/// The same for their fields.
const MOST_FIELDS: usize = 1 << 18;
pub(super) const LONGEST_NAME: usize = 255;

/// What tells one stored class from another: the original class, the record's path, whether the
/// event continues another, and then its leaves. A class that is stored as it is has only the first.
pub(super) type Layout = Vec<u32>;
pub(super) const LAYOUT_HEAD: usize = 3;

/// Numbers the layouts of one piece, by their first use.
#[derive(Default)]
pub(super) struct Layouts(FxHashMap<Layout, ClassId>);

impl Layouts {
    #[inline]
    pub(super) fn number(&mut self, layout: &[u32]) -> ClassId {
        if let Some(&number) = self.0.get(layout) {
            return number;
        }
        let number = ClassId(self.0.len() as u32);
        self.0.insert(layout.to_vec(), number);
        number
    }

    /// The layouts by their numbers. The next piece starts without any.
    pub(super) fn take(&mut self) -> Vec<Layout> {
        let mut layouts = vec![Layout::new(); self.0.len()];
        self.0.drain().for_each(|(layout, number)| layouts[number.index()] = layout);
        layouts
    }
}

pub(super) struct Classes {
    schema: Arc<Schema>,
    by_layout: FxHashMap<Layout, ClassId>,
    nested: bool,
    variants: bool,
    sorted: bool,
    keeps_hints: bool,
    /// The original classes that have had an event, and how many leaves they have.
    used: FxHashSet<ClassId>,
    used_leaves: usize,
    stored_fields: usize,
}

impl Classes {
    pub(super) fn new(original: &Schema, clock: Clock, capacity: &Capacity) -> Self {
        let mut schema = Schema::default();
        let mut trace = Trace::default();
        let keeps_hints = !capacity.own_context.is_empty();
        if let [first, others @ ..] = original.traces() {
            trace.name.clone_from(&first.name);
            // The events of one trace must not seem to come from the host of another.
            let is_shared =
                |entry: &&(String, _)| others.iter().all(|other| other.environment.contains(entry));
            trace.environment = first.environment.iter().filter(is_shared).cloned().collect();
            if keeps_hints {
                trace.hints = first.hints.clone();
            }
        }
        schema.add_trace(trace);
        let clock = schema.add_clock(clock);
        if capacity.sorted {
            schema.add_stream(Stream::new("events", Some(clock)));
        }
        let mut classes = Self {
            schema: Arc::new(schema),
            by_layout: FxHashMap::default(),
            nested: capacity.nested,
            variants: capacity.variants,
            sorted: capacity.sorted,
            keeps_hints,
            used: FxHashSet::default(),
            used_leaves: 0,
            stored_fields: 0,
        };
        classes.follow(original);
        classes
    }

    pub(super) fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Learns the streams that are new in `original`.
    pub(super) fn follow(&mut self, original: &Schema) {
        if self.sorted {
            return;
        }
        for stream in original.streams().iter().skip(self.schema.streams().len()) {
            let mut stored = Stream::new(label(&stream.name, LONGEST_NAME), Some(ClockId(0)));
            if self.keeps_hints {
                stored.hints = stream.hints.clone();
            }
            Arc::make_mut(&mut self.schema).add_stream(stored);
        }
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.by_layout.len() > 2 * self.used.len() + MOST_LAYOUTS
            || self.stored_fields > 2 * self.used_leaves + MOST_FIELDS
    }

    /// The stored class for `layout`, which is made if it is new.
    pub(super) fn get(&mut self, layout: &[u32], schema: &Schema, shapes: &mut Shapes) -> ClassId {
        if let Some(&id) = self.by_layout.get(layout) {
            return id;
        }
        let original = &schema[ClassId(layout[0])];
        if layout.len() < LAYOUT_HEAD {
            self.used.insert(ClassId(layout[0]));
            return self.add(layout, Class { trace: TraceId(0), ..original.clone() });
        }
        let shape = shapes.get(ClassId(layout[0]), schema);
        if self.used.insert(ClassId(layout[0])) {
            self.used_leaves += shape.leaves.len();
        }
        self.stored_fields += layout.len() - LAYOUT_HEAD;
        let (path, continues, leaves) =
            (&shape.paths[layout[1] as usize], layout[2] != 0, &layout[LAYOUT_HEAD..]);
        let name = label(
            &[original.name.as_str(), if layout[1] == 0 { "" } else { "/" }, path].concat(),
            LONGEST_NAME - 12,
        );
        let mut class = Class::new(if continues { name + " (continued)" } else { name }, Vec::new());
        class.scopes = if self.nested {
            nested_scopes(original, shape, leaves, self.variants)
        } else {
            flat_scopes(shape, leaves)
        };
        if self.sorted {
            class.scopes.insert(0, Scope::new(Role::Stream, vec![Field::new("stream", Type::Text)]));
        }
        (class.level, class.category) = (original.level, original.category.clone());
        (class.location, class.uri) = (original.location.clone(), original.uri.clone());
        self.add(layout, class)
    }

    fn add(&mut self, layout: &[u32], class: Class) -> ClassId {
        let id = Arc::make_mut(&mut self.schema).add_class(class);
        self.by_layout.insert(layout.to_vec(), id);
        id
    }
}

fn leaf_fields(shape: &Shape, leaves: &[Leaf]) -> Vec<Field> {
    leaves.iter().map(|&leaf| shape.leaves[leaf as usize].clone()).collect()
}

fn flat_scopes(shape: &Shape, leaves: &[Leaf]) -> Vec<Scope> {
    let mut fields = leaf_fields(shape, leaves);
    let names = json::unique_keys(leaves.iter().map(|&leaf| shape.leaves[leaf as usize].name.as_str()));
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name.into_owned());
    vec![Scope::new(Role::Payload, fields)]
}

/// The only leaf of a nested class is the duration, if it has one.
fn nested_scopes(original: &Class, shape: &Shape, leaves: &[Leaf], variants: bool) -> Vec<Scope> {
    let (mut context, mut payload) = (leaf_fields(shape, leaves), Vec::new());
    for (role, field) in original.fields() {
        nest(
            &field.name,
            &field.ty,
            0,
            variants,
            if role == Role::Payload { &mut payload } else { &mut context },
        );
    }
    let context = (!context.is_empty()).then(|| Scope::new(Role::Class, context));
    context.into_iter().chain([Scope::new(Role::Payload, payload)]).collect()
}

/// Appends the stored form of one field: itself, after its length or tag if it needs one.
fn nest(name: &str, ty: &Type, depth: usize, variants: bool, fields: &mut Vec<Field>) {
    let stored = match ty {
        _ if nests_as_json(ty, depth, variants) => Type::Text,
        Type::Text | Type::Blob | Type::Dynamic => Type::Text,
        Type::Bool | Type::Integer(_) | Type::Float(_) => word_type(ty),
        Type::Struct(members) => {
            let mut stored = Vec::new();
            members
                .iter()
                .for_each(|member| nest(&member.name, &member.ty, depth + 1, variants, &mut stored));
            Type::Struct(stored)
        }
        Type::Array(element, count) => {
            Type::Array(Box::new(nest_alone(element, depth + 1, variants)), *count)
        }
        Type::List(element) | Type::Optional(element) => {
            fields.push(Field::new(format!("{name}_length"), Type::unsigned(32)));
            Type::list(nest_alone(element, depth + 1, variants))
        }
        Type::Variant(options) => {
            let labels =
                (0..).zip(options).map(|(index, option)| Label::new(&option.name, vec![(index, index)]));
            let tag = Integer { meaning: Meaning::Enumeration(labels.collect()), ..Integer::new(32, false) };
            fields.push(Field::new(format!("{name}_tag"), Type::Integer(tag)));
            Type::Variant(
                options
                    .iter()
                    .map(|it| Field::new(&it.name, nest_alone(&it.ty, depth + 1, variants)))
                    .collect(),
            )
        }
    };
    fields.push(Field::new(name, stored));
}

/// The stored type of an element or option, which has no siblings to hold its length or tag.
fn nest_alone(ty: &Type, depth: usize, variants: bool) -> Type {
    let mut fields = Vec::new();
    nest("value", ty, depth, variants, &mut fields);
    if fields.len() == 1 { fields.remove(0).ty } else { Type::Struct(fields) }
}
