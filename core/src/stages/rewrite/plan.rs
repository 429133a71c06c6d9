//! Asks an edit about each field of a class, and works out the new class and how to copy its events.

use super::{Decision, Edit, Place};
use crate::{
    data::Folding,
    model::{Class, Field, Role, Type},
};

/// What to do with a value.
#[derive(Clone, PartialEq)]
pub(super) enum Step {
    Keep,
    Drop,
    /// With the field's path.
    Replace(String),
    /// A step for each member, option or element type.
    Inside(Vec<Step>),
    /// A dynamic value at this path, whose keys only an event tells.
    Search(String),
    /// The list of a class that is [`Folding::Pairs`], whose names only an event tells.
    SearchPairs,
}

/// A step for each field of a class, in the order of its values.
pub(super) struct ClassPlan(pub(super) Vec<Step>);

impl ClassPlan {
    /// The plan for `class`, and what becomes of the class itself.
    pub(super) fn new(class: &Class, edit: &mut dyn Edit) -> (Self, Class) {
        let mut changed = class.clone();
        let mut steps = Vec::new();
        let folding = Folding::of(class);
        for scope in &mut changed.scopes {
            let path = root_of(scope.role);
            let search = Step::Search(path.to_owned());
            // What carries the names of a folded event is no field of that event.
            steps.extend(match (folding, scope.role) {
                (Some(Folding::NamedMaps), Role::Class) => vec![Step::Keep, search],
                (Some(Folding::Maps | Folding::NamedMaps), _) => vec![search],
                (Some(Folding::Pairs), Role::Payload) => vec![Step::Keep, Step::SearchPairs],
                _ => Planner { edit, class, role: scope.role }.fields(path, &mut scope.fields),
            });
        }
        if changed.payload().len() != class.payload().len() {
            // Its placeholders would now take the wrong values.
            changed.template = None;
        }
        (Self(steps), changed)
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.0.iter().all(|step| matches!(step, Step::Keep))
    }
}

/// How the paths in a scope start.
pub(super) fn root_of(role: Role) -> &'static str {
    if role == Role::Payload { "fields" } else { "context" }
}

struct Planner<'a> {
    edit: &'a mut dyn Edit,
    class: &'a Class,
    role: Role,
}

impl Planner<'_> {
    fn fields(&mut self, outer: &str, fields: &mut Vec<Field>) -> Vec<Step> {
        let mut steps = Vec::new();
        fields.retain_mut(|field| {
            let path = format!("{outer}.{}", field.name);
            let place = Place { class: self.class, role: self.role, path: &path, ty: &field.ty };
            let decision = self.edit.decide(place);
            steps.push(match decision {
                Decision::Keep => self.inside(&path, &mut field.ty),
                Decision::Drop => Step::Drop,
                Decision::Replace => Step::Replace(path),
            });
            decision != Decision::Drop
        });
        steps
    }

    fn inside(&mut self, path: &str, ty: &mut Type) -> Step {
        let steps = match ty {
            Type::Struct(fields) => self.fields(path, fields),
            Type::Variant(options) => {
                options.iter_mut().map(|option| self.inside(path, &mut option.ty)).collect()
            }
            Type::Array(element, _) | Type::List(element) | Type::Optional(element) => {
                vec![self.inside(path, element)]
            }
            // A field without a name stands for its whole scope.
            Type::Dynamic => return Step::Search(path.strip_suffix('.').unwrap_or(path).to_owned()),
            _ => Vec::new(),
        };
        if steps.iter().all(|step| *step == Step::Keep) { Step::Keep } else { Step::Inside(steps) }
    }
}
