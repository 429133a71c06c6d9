//! The columns of the table, and which of them each field of a class fills.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    LabelIndex, UniqueNames,
    model::{Class, Field, Meaning, Role, Type},
};

/// The columns that say what every event has, in their order. The last four are there only if they are used.
pub(super) const OWN: [&str; 8] = ["time", "ns", "stream", "name", "trace", "end_ns", "duration_ns", "more"];
pub(super) const TIME: usize = 0;
pub(super) const NS: usize = 1;
pub(super) const STREAM: usize = 2;
pub(super) const NAME: usize = 3;
pub(super) const TRACE: usize = 4;
pub(super) const END: usize = 5;
pub(super) const DURATION: usize = 6;
/// It holds the fields that got no column.
pub(super) const MORE: usize = 7;
/// A spreadsheet takes 16,384, and every row pays a byte for each.
const MOST_COLUMNS: usize = 4096;

/// The names of the columns, in the order in which they were first needed.
pub(super) struct Columns {
    pub(super) names: Vec<String>,
    numbers: FxHashMap<String, usize>,
}

/// Where a value goes.
pub(super) enum Cell {
    Column(usize),
    /// Into [`MORE`], under this name.
    More(String),
}

/// What becomes of one value.
pub(super) enum Step {
    Skip(Type),
    Value(Type, Cell),
    Labelled(Type, Cell, Box<LabelIndex>, Cell),
    Members(Vec<Step>),
    Options(Vec<Step>),
    Optional(Box<Step>),
}

impl Columns {
    pub(super) fn new() -> Self {
        let names = Vec::from(OWN.map(str::to_owned));
        Self { numbers: names.iter().cloned().zip(0..).collect(), names }
    }

    pub(super) fn number(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub(super) fn cell(&mut self, name: String) -> Cell {
        match self.number(&name) {
            Some(number) => Cell::Column(number),
            None if self.names.len() >= MOST_COLUMNS => Cell::More(name),
            None => {
                self.numbers.insert(name.clone(), self.names.len());
                self.names.push(name);
                Cell::Column(self.names.len() - 1)
            }
        }
    }

    /// A step for each field of `class`.
    pub(super) fn plan(&mut self, class: &Class) -> Vec<Step> {
        let mut taken = UniqueNames::without(OWN);
        let step = |(role, field): (Role, &Field)| {
            let name = &field.name;
            let path = match role {
                Role::Hidden => return Step::Skip(field.ty.clone()),
                Role::Payload if name.is_empty() => "fields".to_owned(),
                Role::Payload if OWN.contains(&name.as_str()) || name == "context" => {
                    format!("fields.{name}")
                }
                Role::Payload => name.clone(),
                _ => format!("context.{name}"),
            };
            self.step(&path, &field.ty, &mut taken)
        };
        class.fields().map(step).collect()
    }

    fn step(&mut self, path: &str, ty: &Type, taken: &mut UniqueNames) -> Step {
        let mut inner = |fields: &[Field]| {
            fields
                .iter()
                .map(|field| self.step(&format!("{path}.{}", field.name), &field.ty, taken))
                .collect()
        };
        match ty {
            Type::Struct(members) => Step::Members(inner(members)),
            Type::Variant(options) => Step::Options(inner(options)),
            Type::Optional(content) => Step::Optional(Box::new(self.step(path, content, taken))),
            Type::Integer(integer) if integer.meaning != Meaning::Number => {
                let [number, label] =
                    [path.to_owned(), format!("{path}_label")].map(|name| self.cell(taken.claim(name)));
                Step::Labelled(ty.clone(), number, Box::new(LabelIndex::new(integer)), label)
            }
            _ => Step::Value(ty.clone(), self.cell(taken.claim(path))),
        }
    }
}
