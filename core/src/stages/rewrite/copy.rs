//! Copies the values of one event as its plan says.

use super::{
    Decision, Edit, Place,
    plan::{ClassPlan, Step, root_of},
};
use crate::{
    data::{
        Datum, Value, in_field, options_of,
        values::{Cursor, PutValues},
    },
    diagnostics::Result,
    format::Room,
    model::{Class, Role, Type},
};

pub(super) struct Copier<'a> {
    pub(super) edit: &'a mut dyn Edit,
    pub(super) class: &'a Class,
    pub(super) role: Role,
    /// The path of the value at hand, where the plan has none.
    pub(super) path: &'a mut String,
    pub(super) out: &'a mut Vec<u8>,
}

impl Copier<'_> {
    pub(super) fn event(mut self, plan: &ClassPlan, values: &[u8]) -> Result<()> {
        let mut values = Cursor::new(values);
        // Fields that stay are copied a run at a time.
        let mut run = values.rest();
        for ((role, field), step) in self.class.fields().zip(&plan.0) {
            if let Step::Keep = step {
                values.skip(&field.ty);
                continue;
            }
            self.out.extend_from_slice(&run[..run.len() - values.rest().len()]);
            self.role = role;
            self.copy(&field.ty, step, &mut values)?;
            run = values.rest();
        }
        self.out.extend_from_slice(run);
        Ok(())
    }

    fn copy<'v>(&mut self, ty: &'v Type, step: &Step, values: &mut Cursor<'v>) -> Result<()> {
        match (step, ty) {
            (Step::Drop, _) => _ = values.skip(ty),
            (Step::Replace(path, room), _) => {
                self.path.clone_from(path);
                self.replace(ty, *room, values)?;
            }
            (Step::Search { path, prunes }, _) => {
                self.path.clone_from(path);
                self.dynamic(values.bytes(), *prunes)?;
            }
            (Step::Name, _) => {
                let old = values.bytes();
                let new = self.edit.event_name(&String::from_utf8_lossy(old));
                self.out.put_bytes(new.as_ref().map_or(old, String::as_bytes));
            }
            (Step::SearchPairs, _) => self.search_pairs(ty, values)?,
            (Step::Inside(steps), Type::Struct(fields)) => {
                for (field, step) in fields.iter().zip(steps) {
                    self.copy(&field.ty, step, values)?;
                }
            }
            (Step::Inside(steps), Type::Array(element, count)) => {
                (0..*count).try_for_each(|_| self.copy(element, &steps[0], values))?;
            }
            (Step::Inside(steps), Type::List(element) | Type::Optional(element)) => {
                let count = values.word();
                self.out.put_word(count);
                (0..count).try_for_each(|_| self.copy(element, &steps[0], values))?;
            }
            (Step::Inside(steps), Type::Variant(options)) => {
                let chosen = values.word();
                self.out.put_word(chosen);
                self.copy(&options[chosen as usize].ty, &steps[chosen as usize], values)?;
            }
            _ => self.out.extend_from_slice(values.skip(ty)),
        }
        Ok(())
    }

    pub(super) fn decide(&mut self, ty: &Type) -> Decision {
        self.edit.decide(Place::new(self.class, self.role, self.path, ty))
    }

    pub(super) fn new_value(&mut self, old: Value<'_>, room: Room) -> Result<Datum> {
        self.edit.replace(Place { room, ..Place::new(self.class, self.role, self.path, old.ty()) }, old)
    }

    fn replace<'v>(&mut self, ty: &'v Type, room: Room, values: &mut Cursor<'v>) -> Result<()> {
        let new = self.new_value(Value::next(ty, values), room)?;
        new.put(ty, self.out).map_err(in_field(self.path))
    }

    fn search_pairs<'v>(&mut self, pairs: &'v Type, values: &mut Cursor<'v>) -> Result<()> {
        let options = options_of(pairs).unwrap_or_default();
        let count_at = self.out.reserve_word();
        let mut kept = 0;
        for _ in 0..values.word() {
            let name = values.bytes();
            let chosen = values.word();
            let ty = &options[chosen as usize].ty;
            *self.path = format!("{}.{}", root_of(self.role), String::from_utf8_lossy(name));
            let decision = self.decide(ty);
            if matches!(decision, Decision::Drop | Decision::DropUnlessUsed) {
                values.skip(ty);
                continue;
            }
            kept += 1;
            self.out.put_bytes(name);
            self.out.put_word(chosen);
            match ty {
                _ if decision == Decision::Replace => self.replace(ty, Room::Any, values)?,
                Type::List(element) if self.decide(element) == Decision::Replace => {
                    let count = values.word();
                    self.out.put_word(count);
                    (0..count).try_for_each(|_| self.replace(element, Room::Any, values))?;
                }
                _ => self.out.extend_from_slice(values.skip(ty)),
            }
        }
        self.out.patch_word(count_at, kept);
        Ok(())
    }
}
