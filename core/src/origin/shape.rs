//! The plan by which a class's values become stored fields. Lowering and raising both follow it.

use std::sync::{Arc, Mutex, PoisonError};

use crate::{
    data::{ByClass, FlatCheck, values::WORD},
    model::{Class, ClassId, Field, Integer, Meaning, Role, Schema, Type},
};

/// Lists and arrays of up to this many numbers or texts get a flat field for each.
pub(super) const SHORT: u64 = 8;
/// Anything deeper is stored as JSON, so that readers with a limit on nesting still take it.
pub(super) const DEEPEST: usize = 24;

/// The number of a stored field within its [`Shape`].
pub(super) type Leaf = u32;

pub(super) enum Step {
    Word(Leaf),
    Text(Leaf),
    /// A blob, as a text of hex digits.
    Hex(Leaf),
    /// Any value, as a text of exact JSON.
    Json(Leaf, Type),
    /// A list whose first elements have a step each, and which is JSON if it has more.
    Short {
        elements: Vec<Step>,
        long: Leaf,
        ty: Type,
    },
    /// One of several series of steps: a variant's options, or an optional's nothing and something.
    Choice(Vec<Vec<Step>>),
    /// Structs that each become a child event: so many, or a list of them.
    Children {
        count: Option<u64>,
        record: Record,
        element: Type,
    },
    /// For a sink that nests: elements in place, after their count (twice) if they are a list.
    Repeat {
        count: Option<u64>,
        most: u64,
        empty_parts: u64,
        element: Vec<Step>,
    },
    /// For a sink that nests: an option in place, after its index (twice).
    Tagged(Vec<Vec<Step>>),
}

/// The steps of one stored event, before it is split for size.
pub(super) struct Record {
    /// Which of [`Shape::paths`] names it.
    pub(super) path: u32,
    pub(super) steps: Vec<Step>,
}

/// How the events of one class are stored.
pub(super) struct Shape {
    pub(super) record: Record,
    /// All fields as one JSON object, for when there are too many stored classes.
    pub(super) whole: Record,
    /// The name and type of each leaf.
    pub(super) leaves: Vec<Field>,
    /// For each record, the path of its list; empty for the event itself.
    pub(super) paths: Vec<String>,
    /// If the values are only words and texts in a fixed order, and so are stored as they are: the
    /// bytes of words before each text, and after the last.
    pub(super) gaps: Option<Arc<[usize]>>,
    pub(super) check: Option<FlatCheck>,
}

impl Shape {
    /// The leaf for the length of a span, where the sink has no ends.
    pub(super) const DURATION: Leaf = 0;

    pub(super) fn of(class: &Class, nested: bool, variants: bool) -> Self {
        let mut builder =
            Builder { leaves: vec![Field::new("duration", Type::signed(64))], paths: vec![String::new()] };
        let mut steps = Vec::new();
        for (role, field) in class.fields() {
            if nested {
                nest(&field.ty, 0, variants, &mut steps);
            } else {
                let clashes = role != Role::Payload && class.payload().iter().any(|it| it.name == field.name);
                let name = if clashes { format!("context.{}", field.name) } else { field.name.clone() };
                builder.flatten(name, &field.ty, &mut steps);
            }
        }
        let all = Type::Struct(class.fields().map(|(_, field)| field.clone()).collect());
        let whole = Record { path: 0, steps: vec![builder.json("fields".to_owned(), &all)] };
        Self {
            gaps: gaps(&steps).map(Arc::from),
            check: FlatCheck::of(class),
            record: Record { path: 0, steps },
            whole,
            leaves: builder.leaves,
            paths: builder.paths,
        }
    }
}

/// The type in which a word is stored.
pub(super) fn word_type(ty: &Type) -> Type {
    if *ty == Type::Float(16) { Type::Float(32) } else { ty.clone() }
}

/// The same for a flat field. Each layout of a class has a copy, so a large enumeration leaves its
/// labels to the origin record.
fn flat_word_type(ty: &Type) -> Type {
    const MOST_LABELS: usize = 64;
    match ty {
        Type::Integer(
            integer @ Integer { meaning: Meaning::Enumeration(labels) | Meaning::Bits(labels), .. },
        ) if labels.len() > MOST_LABELS => {
            Type::Integer(Integer { base: integer.base, ..Integer::new(integer.bits, integer.signed) })
        }
        _ => word_type(ty),
    }
}

fn gaps(steps: &[Step]) -> Option<Vec<usize>> {
    let mut gaps = vec![0];
    for step in steps {
        match step {
            Step::Word(_) => *gaps.last_mut()? += WORD,
            Step::Text(_) => gaps.push(0),
            Step::Repeat { count: Some(count), element, .. } if matches!(element[..], [Step::Word(_)]) => {
                *gaps.last_mut()? += WORD * *count as usize;
            }
            _ => return None,
        }
    }
    Some(gaps)
}

/// Whether a sink that nests gets a value of this type as JSON.
pub(super) fn nests_as_json(ty: &Type, depth: usize, variants: bool) -> bool {
    match ty {
        Type::Bool | Type::Integer(_) | Type::Float(_) | Type::Text | Type::Blob => false,
        Type::Dynamic => true,
        Type::Variant(options) if options.is_empty() || !variants => true,
        _ => depth >= DEEPEST,
    }
}

/// Nested fields keep their own names, so these steps need no leaves.
fn nest(ty: &Type, depth: usize, variants: bool, steps: &mut Vec<Step>) {
    let inner = |ty| {
        let mut steps = Vec::new();
        nest(ty, depth + 1, variants, &mut steps);
        steps
    };
    let repeat = |count, most, element: &Type, steps| Step::Repeat {
        count,
        most,
        empty_parts: element.empty_parts().unwrap_or(0),
        element: steps,
    };
    match ty {
        _ if nests_as_json(ty, depth, variants) => steps.push(Step::Json(0, ty.clone())),
        Type::Text => steps.push(Step::Text(0)),
        Type::Blob => steps.push(Step::Hex(0)),
        Type::Struct(fields) => steps.extend(fields.iter().flat_map(|field| inner(&field.ty))),
        Type::Array(element, count) => steps.push(repeat(Some(*count), *count, element, inner(element))),
        Type::List(element) => steps.push(repeat(None, u64::MAX, element, inner(element))),
        Type::Optional(element) => steps.push(repeat(None, 1, element, inner(element))),
        Type::Variant(options) => {
            steps.push(Step::Tagged(options.iter().map(|option| inner(&option.ty)).collect()))
        }
        Type::Bool | Type::Integer(_) | Type::Float(_) | Type::Dynamic => steps.push(Step::Word(0)),
    }
}

struct Builder {
    leaves: Vec<Field>,
    paths: Vec<String>,
}

impl Builder {
    fn flatten(&mut self, name: String, ty: &Type, steps: &mut Vec<Step>) {
        let is_scalar = |ty: &Type| ty.is_word() || *ty == Type::Text;
        let is_record = |ty: &Type| matches!(ty, Type::Struct(_)) && ty.empty_parts().is_none();
        let step = match ty {
            Type::Bool | Type::Integer(_) | Type::Float(_) => Step::Word(self.leaf(name, flat_word_type(ty))),
            Type::Text => Step::Text(self.leaf(name, Type::Text)),
            Type::Blob => Step::Hex(self.leaf(name, Type::Text)),
            Type::Struct(fields) => {
                return fields
                    .iter()
                    .for_each(|field| self.flatten(join(&name, &field.name), &field.ty, steps));
            }
            Type::Array(element, count @ ..=SHORT) if is_scalar(element) => {
                return steps.extend(self.indexed(&name, element, *count));
            }
            Type::List(element) if is_scalar(element) => Step::Short {
                elements: self.indexed(&name, element, SHORT),
                long: self.leaf(name, Type::Text),
                ty: ty.clone(),
            },
            Type::Array(element, count) if is_record(element) => self.children(name, element, Some(*count)),
            Type::List(element) if is_record(element) => self.children(name, element, None),
            Type::Variant(options) => Step::Choice(
                options.iter().map(|option| self.steps(join(&name, &option.name), &option.ty)).collect(),
            ),
            Type::Optional(inner) => Step::Choice(vec![Vec::new(), self.steps(name, inner)]),
            Type::Array(..) | Type::List(_) | Type::Dynamic => self.json(name, ty),
        };
        steps.push(step);
    }

    fn steps(&mut self, name: String, ty: &Type) -> Vec<Step> {
        let mut steps = Vec::new();
        self.flatten(name, ty, &mut steps);
        steps
    }

    fn indexed(&mut self, name: &str, element: &Type, count: u64) -> Vec<Step> {
        (0..count).flat_map(|index| self.steps(format!("{name}[{index}]"), element)).collect()
    }

    fn children(&mut self, name: String, element: &Type, count: Option<u64>) -> Step {
        self.paths.push(name);
        let path = self.paths.len() as u32 - 1;
        let record = Record { path, steps: self.steps(String::new(), element) };
        Step::Children { count, record, element: element.clone() }
    }

    fn json(&mut self, name: String, ty: &Type) -> Step {
        Step::Json(self.leaf(name, Type::Text), ty.clone())
    }

    fn leaf(&mut self, name: String, ty: Type) -> Leaf {
        self.leaves.push(Field::new(super::text::label(&name, 200), ty));
        self.leaves.len() as Leaf - 1
    }
}

fn join(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() { [outer, inner].concat() } else { format!("{outer}.{inner}") }
}

/// The shape of each class, made when its first event comes. Clones share them, one for each worker.
#[derive(Clone)]
pub(super) struct Shapes {
    nested: bool,
    variants: bool,
    shared: Arc<Mutex<ByClass<Arc<Shape>>>>,
    /// Spares most look-ups the lock.
    own: ByClass<Arc<Shape>>,
}

impl Shapes {
    pub(super) fn new(nested: bool, variants: bool) -> Self {
        Self { nested, variants, shared: Arc::default(), own: ByClass::default() }
    }

    #[inline]
    pub(super) fn get(&mut self, id: ClassId, schema: &Schema) -> &Shape {
        self.own.get(id.index(), || {
            let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(
                shared.get(id.index(), || Arc::new(Shape::of(&schema[id], self.nested, self.variants))),
            )
        })
    }
}
