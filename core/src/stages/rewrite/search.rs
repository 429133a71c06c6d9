//! Copies a dynamic value, and asks the edit about each part. What does not change keeps its spelling.

use super::{Decision, copy::Copier};
use crate::{
    data::{
        Datum, Value,
        dynamic::{DEEPEST, DynamicCursor, Put, Token, spell},
        values::{Cursor, PutValues, WORD, widen},
    },
    diagnostics::{Error, Result},
    format::Room,
    model::Type,
};

impl Copier<'_> {
    /// Appends the value with its length. If it `prunes`, only the members that the edit keeps stay.
    pub(super) fn dynamic(&mut self, packed: &[u8], prunes: bool) -> Result<()> {
        let at = self.out.reserve_word();
        let is_map = matches!(DynamicCursor::new(packed).peek(), Some(Token::Map(_)));
        if !self.item(packed, prunes, DEEPEST)? && !is_map {
            self.out.truncate(at + WORD);
            self.out.put(Token::Nil);
        }
        self.out.patch_word(at, (self.out.len() - at - WORD) as u64);
        Ok(())
    }

    /// Copies a value that has no name of its own. Returns false if pruning left nothing of it.
    fn item(&mut self, packed: &[u8], prunes: bool, depth: u32) -> Result<bool> {
        let ty = type_of(packed);
        if !prunes && ty != Type::Dynamic && self.decide(&ty) == Decision::Replace {
            return self.replace_packed(packed, &ty).map(|()| true);
        }
        self.search(packed, prunes, depth)
    }

    fn search(&mut self, packed: &[u8], prunes: bool, depth: u32) -> Result<bool> {
        let too_deep = || Error::unsupported(format!("`{:.60}` is too deep to be edited", self.path));
        let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
        let mut cursor = DynamicCursor::new(packed);
        let token = cursor.token();
        let header = cursor.since(DynamicCursor::new(packed));
        let mut has_kept = !prunes;
        match token {
            Some(Token::Array(_)) => {
                self.out.extend_from_slice(header);
                while let Some(item) = cursor.skip() {
                    has_kept |= self.item(item, prunes, depth)?;
                }
            }
            Some(Token::Map(count)) => {
                let start = self.out.len();
                self.out.extend_from_slice(header);
                let kept = self.search_members(cursor, depth)?;
                if kept != count {
                    self.out.splice(start..start + header.len(), spell(&[Token::Map(kept)]));
                }
                has_kept |= kept > 0;
            }
            _ if prunes => self.out.put(Token::Nil),
            _ => self.out.extend_from_slice(packed),
        }
        Ok(has_kept)
    }

    /// Copies the members of a map, and returns how many are left.
    fn search_members(&mut self, mut cursor: DynamicCursor<'_>, depth: u32) -> Result<u32> {
        let outer = self.path.len();
        let mut kept = 0;
        while let Some((key, value)) = cursor.skip().zip(cursor.skip()) {
            let start = self.out.len();
            self.path.truncate(outer);
            // Only a text or a number is a name. Any other key is a value of the map.
            if matches!(type_of(key), Type::Blob | Type::Dynamic) {
                self.item(key, false, depth)?;
            } else {
                self.out.extend_from_slice(key);
            }
            self.path.push('.');
            self.path.push_str(&crate::json::key_name(&self.out[start..]));
            let ty = type_of(value);
            let stays = match self.decide(&ty) {
                Decision::Drop => false,
                Decision::Replace => self.replace_packed(value, &ty).map(|()| true)?,
                decision => self.search(value, decision == Decision::DropUnlessUsed, depth)?,
            };
            if stays { kept += 1 } else { self.out.truncate(start) }
        }
        self.path.truncate(outer);
        Ok(kept)
    }

    fn replace_packed(&mut self, packed: &[u8], ty: &Type) -> Result<()> {
        let token = DynamicCursor::new(packed).peek().unwrap_or(Token::Nil);
        let mut old = Vec::new();
        match token {
            Token::Bool(truth) => old.put_word(truth.into()),
            Token::Unsigned(word) | Token::Double(word) => old.put_word(word),
            Token::Signed(number) => old.put_word(number as u64),
            Token::Single(bits) => old.put_word(widen(bits)),
            Token::Text(bytes) | Token::Blob(bytes) => old.put_bytes(bytes),
            Token::Extension(bytes) => old.put_bytes(&bytes[1..]),
            Token::Nil | Token::Array(_) | Token::Map(_) => old.put_bytes(packed),
        }
        match (token, self.new_value(Value::next(ty, &mut Cursor::new(&old)), Room::Any)?) {
            (Token::Single(_), Datum::Float(new)) => self.out.put(Token::Single((new as f32).to_bits())),
            (Token::Extension(old), Datum::Blob(new)) => {
                self.out.put(Token::Extension(&[&old[..1], &new].concat()));
            }
            (_, new) => new.pack(self.out)?,
        }
        Ok(())
    }
}

/// The type as which an edit sees a value.
fn type_of(packed: &[u8]) -> Type {
    match DynamicCursor::new(packed).peek() {
        Some(Token::Bool(_)) => Type::Bool,
        Some(Token::Unsigned(number)) if i64::try_from(number).is_err() => Type::unsigned(64),
        Some(Token::Unsigned(_) | Token::Signed(_)) => Type::signed(64),
        Some(Token::Single(_)) => Type::Float(32),
        Some(Token::Double(_)) => Type::Float(64),
        Some(Token::Text(_)) => Type::Text,
        Some(Token::Blob(_) | Token::Extension(_)) => Type::Blob,
        _ => Type::Dynamic,
    }
}
