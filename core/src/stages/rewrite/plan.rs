//! Asks an edit about each field of a class, and works out the new class and how to copy its events.

use rustc_hash::FxHashSet;

use super::{Decision, Edit, Place, template};
use crate::{
    data::Folding,
    format::{Room, Ties},
    model::{Class, Field, Role, Semantics, Type},
};

/// What to do with a value.
#[derive(Clone, PartialEq)]
pub(super) enum Step {
    Keep,
    Drop,
    /// With the field's path.
    Replace(String, Room),
    /// A step for each member, option or element type.
    Inside(Vec<Step>),
    /// A dynamic value, whose keys only an event tells.
    Search {
        path: String,
        /// Whether only those parts stay that the edit asks for.
        prunes: bool,
    },
    /// The list of a class that is [`Folding::Pairs`], whose names only an event tells.
    SearchPairs,
    /// The name of a folded event.
    Name,
}

/// A step for each field of a class, in the order of its values, up to the last one that changes.
pub(super) struct ClassPlan(pub(super) Vec<Step>);

impl ClassPlan {
    /// The plan for `class`, and what becomes of the class itself.
    pub(super) fn new(class: &Class, ties: &Ties, edit: &mut dyn Edit) -> (Self, Class) {
        let mut used = FxHashSet::default();
        loop {
            let remaining = FxHashSet::default();
            let mut planner = Planner { edit, class, ties, role: Role::Payload, used: &used, remaining };
            let (mut steps, changed) = planner.class();
            // A length comes before its list, so only now is it known whether the length has to stay.
            let remaining = planner.remaining;
            let needs =
                ties.needs.iter().filter(|need| need.by.as_ref().is_none_or(|by| remaining.contains(by)));
            let known = used.len();
            used.extend(needs.map(|need| need.field.as_str()).filter(|field| !remaining.contains(*field)));
            if used.len() == known {
                steps.truncate(steps.iter().rposition(|step| *step != Step::Keep).map_or(0, |last| last + 1));
                return (Self(steps), changed);
            }
        }
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.0.is_empty()
    }
}

/// The names of a counter's series come from the traced program, so they go with their fields.
fn forget_dropped_series(class: &mut Class) {
    let Some(mut semantics) = class.semantics.take() else { return };
    semantics
        .series
        .retain(|path| class.fields().any(|(role, field)| Semantics::path(role, &field.name) == *path));
    class.semantics = Some(semantics);
}

/// How the paths in a scope start.
pub(super) fn root_of(role: Role) -> &'static str {
    if role == Role::Payload { "fields" } else { "context" }
}

struct Planner<'a> {
    edit: &'a mut dyn Edit,
    class: &'a Class,
    ties: &'a Ties,
    role: Role,
    /// The fields that others depend on, and that would otherwise go.
    used: &'a FxHashSet<&'a str>,
    /// The paths of the fields that stay. Only gathered if the class has ties.
    remaining: FxHashSet<String>,
}

impl Planner<'_> {
    fn class(&mut self) -> (Vec<Step>, Class) {
        let mut changed = self.class.clone();
        let mut steps = Vec::new();
        let folding = Folding::of(self.class);
        for scope in &mut changed.scopes {
            self.role = scope.role;
            let path = root_of(scope.role);
            let search = Step::Search { path: path.to_owned(), prunes: false };
            // What carries the names of a folded event is no field of that event.
            let own = match (folding, scope.role) {
                (Some(Folding::NamedMaps), Role::Class) => vec![Step::Name, search],
                (Some(Folding::Maps | Folding::NamedMaps), _) => vec![search],
                (Some(Folding::Pairs), Role::Payload) => vec![Step::Name, Step::SearchPairs],
                (Some(Folding::NamedPayload), Role::Class | Role::Payload) => {
                    let mut others = scope.fields.split_off(1);
                    let first = if scope.role == Role::Class { Step::Name } else { search };
                    let steps = [vec![first], self.fields(path, &mut others)].concat();
                    scope.fields.append(&mut others);
                    steps
                }
                _ => self.fields(path, &mut scope.fields),
            };
            if let (Some(text), Role::Payload) = (&mut changed.template, scope.role) {
                *text = template::without(text, own.iter().map(|step| *step == Step::Drop));
            }
            steps.extend(own);
        }
        forget_dropped_series(&mut changed);
        (steps, changed)
    }

    fn fields(&mut self, outer: &str, fields: &mut Vec<Field>) -> Vec<Step> {
        let mut steps = Vec::new();
        fields.retain_mut(|field| {
            let path = format!("{outer}.{}", field.name);
            let step = match self.decide(&path, &field.ty) {
                Decision::Drop => Step::Drop,
                Decision::DropUnlessUsed if !self.used.contains(&*path) => self.prune(&path, &mut field.ty),
                Decision::Replace => Step::Replace(path.clone(), self.room(&path)),
                _ => self.inside(&path, &mut field.ty),
            };
            let stays = step != Step::Drop;
            if stays && !self.ties.needs.is_empty() {
                self.remaining.insert(path);
            }
            steps.push(step);
            stays
        });
        steps
    }

    fn decide(&mut self, path: &str, ty: &Type) -> Decision {
        let need = self.ties.needs.iter().find(|need| need.field == path);
        self.edit.decide(Place { need, ..Place::new(self.class, self.role, path, ty) })
    }

    fn room(&self, path: &str) -> Room {
        let rooms = self.ties.rooms.iter().filter(|(field, _)| field == path);
        rooms.map(|(_, room)| *room).min().unwrap_or(Room::Any)
    }

    fn inside(&mut self, path: &str, ty: &mut Type) -> Step {
        summed(match ty {
            Type::Struct(fields) => self.fields(path, fields),
            Type::Variant(options) => options.iter_mut().map(|it| self.element(path, &mut it.ty)).collect(),
            Type::Array(element, _) | Type::List(element) | Type::Optional(element) => {
                vec![self.element(path, element)]
            }
            Type::Dynamic => return search(path, false),
            _ => Vec::new(),
        })
    }

    /// The step for a value that has no name of its own.
    fn element(&mut self, path: &str, ty: &mut Type) -> Step {
        let is_scalar = ty.is_word() || matches!(ty, Type::Text | Type::Blob);
        if is_scalar && self.decide(path, ty) == Decision::Replace {
            return Step::Replace(path.to_owned(), self.room(path));
        }
        self.inside(path, ty)
    }

    /// The step for a value of which only members can stay.
    fn prune(&mut self, path: &str, ty: &mut Type) -> Step {
        let steps = match ty {
            Type::Struct(fields) => self.fields(path, fields),
            Type::Variant(options) => options.iter_mut().map(|it| self.prune_option(path, it)).collect(),
            Type::Array(element, _) | Type::List(element) | Type::Optional(element) => {
                vec![self.prune(path, element)]
            }
            Type::Dynamic => return search(path, true),
            _ => Vec::new(),
        };
        if steps.iter().all(|step| *step == Step::Drop) { Step::Drop } else { summed(steps) }
    }

    /// An option cannot go while another stays, so it becomes empty.
    fn prune_option(&mut self, path: &str, option: &mut Field) -> Step {
        let step = self.prune(path, &mut option.ty);
        if step == Step::Drop {
            option.ty = Type::Struct(Vec::new());
        }
        step
    }
}

fn search(path: &str, prunes: bool) -> Step {
    // A field without a name stands for its whole scope.
    Step::Search { path: path.strip_suffix('.').unwrap_or(path).to_owned(), prunes }
}

fn summed(steps: Vec<Step>) -> Step {
    if steps.iter().all(|step| *step == Step::Keep) { Step::Keep } else { Step::Inside(steps) }
}
