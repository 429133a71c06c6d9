//! Lends an edit to the formats that patch their hints.

use super::{Edit, copy::Copier, descriptions::Descriptions, plan::ClassPlan};
use crate::{
    data::dynamic::{DynamicCursor, Put, Token},
    diagnostics::Result,
    format::{Editor, Room, Ties},
    model::{Class, Field, Role, Scope},
};

/// An edit, with all that it takes to apply it to values outside of events.
pub(super) struct HintEditor {
    pub(super) edit: Box<dyn Edit>,
    /// Present if all texts are hidden.
    pub(super) descriptions: Option<Descriptions>,
    scopes: Vec<(Class, ClassPlan)>,
}

impl HintEditor {
    pub(super) fn new(edit: Box<dyn Edit>, descriptions: Option<Descriptions>) -> Self {
        Self { edit, descriptions, scopes: Vec::new() }
    }
}

impl Editor for HintEditor {
    fn hides_texts(&self) -> bool {
        self.descriptions.is_some()
    }

    fn text(&mut self, text: &[u8]) -> Vec<u8> {
        match &mut self.descriptions {
            Some(descriptions) => descriptions.pseudonyms.text(text, Room::Any),
            None => text.to_vec(),
        }
    }

    fn id(&mut self, id: &str) -> String {
        self.descriptions.as_ref().map_or_else(|| id.to_owned(), |it| it.pseudonyms.id(id))
    }

    fn packed(&mut self, packed: &[u8]) -> Vec<u8> {
        let Some(Descriptions { pseudonyms, .. }) = &mut self.descriptions else { return packed.to_vec() };
        let mut out = Vec::new();
        let mut cursor = DynamicCursor::new(packed);
        // For each open map or array: whether it is a map, and how many of its values are still to come.
        let mut open: Vec<(bool, u64)> = Vec::new();
        loop {
            let start = cursor;
            let Some(token) = cursor.token() else { return out };
            let mut is_key = false;
            if let Some((is_map, left)) = open.last_mut() {
                is_key = *is_map && left.is_multiple_of(2);
                *left -= 1;
            }
            match token {
                Token::Text(text) if !is_key => out.put(Token::Text(&pseudonyms.text(text, Room::Any))),
                Token::Blob(bytes) => out.put(Token::Blob(&pseudonyms.blob(bytes))),
                Token::Extension(bytes) => {
                    out.put(Token::Extension(&[&bytes[..1], &pseudonyms.blob(&bytes[1..])].concat()));
                }
                _ => out.extend_from_slice(cursor.since(start)),
            }
            open.push((matches!(token, Token::Map(_)), token.inner_values()));
            while open.pop_if(|(_, left)| *left == 0).is_some() {}
        }
    }

    fn keeps_unread(&mut self, name: &str) -> bool {
        self.edit.keeps_unread(&format!("env.{name}"))
    }

    fn scope(&mut self, role: Role, fields: &mut Vec<Field>, ties: &Ties) -> usize {
        let class = Class { scopes: vec![Scope::new(role, std::mem::take(fields))], ..Class::default() };
        let (plan, mut changed) = ClassPlan::new(&class, ties, &mut *self.edit);
        *fields = changed.scopes.remove(0).fields;
        self.scopes.push((class, plan));
        self.scopes.len() - 1
    }

    fn values(&mut self, scope: usize, values: &[u8]) -> Result<Vec<u8>> {
        let (class, plan) = &self.scopes[scope];
        let mut out = Vec::new();
        let path = &mut String::new();
        Copier { edit: &mut *self.edit, class, role: Role::Payload, path, out: &mut out }
            .event(plan, values)?;
        Ok(out)
    }
}
