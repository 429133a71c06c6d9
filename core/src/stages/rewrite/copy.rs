//! Copies the values of one event as its plan says.

use super::{
    Decision, Edit, Place,
    plan::{ClassPlan, Step, root_of},
};
use crate::{
    data::{
        Datum, Value,
        dynamic::{DEEPEST, DynamicCursor, Token, spell},
        in_field, options_of,
        values::{Cursor, PutValues, WORD},
    },
    diagnostics::{Error, Result},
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
        for ((role, field), step) in self.class.fields().zip(&plan.0) {
            self.role = role;
            self.copy(&field.ty, step, &mut values)?;
        }
        Ok(())
    }

    fn copy<'v>(&mut self, ty: &'v Type, step: &Step, values: &mut Cursor<'v>) -> Result<()> {
        match (step, ty) {
            (Step::Drop, _) => _ = values.skip(ty),
            (Step::Replace(path), _) => {
                self.path.clone_from(path);
                self.replace(ty, values)?;
            }
            (Step::Search(path), _) => {
                self.path.clone_from(path);
                let at = self.out.reserve_word();
                self.search(values.bytes(), DEEPEST)?;
                self.out.patch_word(at, (self.out.len() - at - WORD) as u64);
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

    fn decide(&mut self, ty: &Type) -> Decision {
        self.edit.decide(Place { class: self.class, role: self.role, path: self.path, ty })
    }

    fn new_value(&mut self, old: Value<'_>) -> Result<Datum> {
        self.edit.replace(Place { class: self.class, role: self.role, path: self.path, ty: old.ty() }, old)
    }

    fn replace<'v>(&mut self, ty: &'v Type, values: &mut Cursor<'v>) -> Result<()> {
        let new = self.new_value(Value::next(ty, values))?;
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
            if decision == Decision::Drop {
                values.skip(ty);
                continue;
            }
            kept += 1;
            self.out.put_bytes(name);
            self.out.put_word(chosen);
            match decision {
                Decision::Replace => self.replace(ty, values)?,
                _ => self.out.extend_from_slice(values.skip(ty)),
            }
        }
        self.out.patch_word(count_at, kept);
        Ok(())
    }

    /// Copies one MessagePack value. What does not change keeps its spelling.
    fn search(&mut self, packed: &[u8], depth: u32) -> Result<()> {
        let too_deep = || Error::unsupported(format!("`{:.60}` is too deep to be edited", self.path));
        let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
        let mut cursor = DynamicCursor::new(packed);
        let token = cursor.token();
        let header = cursor.since(DynamicCursor::new(packed));
        match token {
            Some(Token::Array(_)) => {
                self.out.extend_from_slice(header);
                while let Some(item) = cursor.skip() {
                    self.search(item, depth)?;
                }
            }
            Some(Token::Map(count)) => {
                let start = self.out.len();
                self.out.extend_from_slice(header);
                let kept = self.search_members(cursor, depth)?;
                if kept != count {
                    self.out.splice(start..start + header.len(), spell(&[Token::Map(kept)]));
                }
            }
            _ => self.out.extend_from_slice(packed),
        }
        Ok(())
    }

    /// Copies the members of a map, and returns how many are left.
    fn search_members(&mut self, mut cursor: DynamicCursor<'_>, depth: u32) -> Result<u32> {
        let outer = self.path.len();
        let mut kept = 0;
        while let Some((key, value)) = cursor.skip().zip(cursor.skip()) {
            self.path.truncate(outer);
            self.path.push('.');
            self.path.push_str(&crate::json::key_name(key));
            let decision = self.decide(&Type::Dynamic);
            if decision == Decision::Drop {
                continue;
            }
            kept += 1;
            self.out.extend_from_slice(key);
            match decision {
                Decision::Replace => self.new_value(Value::dynamic(value))?.pack(self.out)?,
                _ => self.search(value, depth)?,
            }
        }
        self.path.truncate(outer);
        Ok(kept)
    }
}
