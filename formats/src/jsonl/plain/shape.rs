//! Infers the types of JSON values while it stores them.
//!
//! The types go into a byte string that serves as the key of a class, and become [`Type`]s only
//! for a shape that is new.

use tracebridge_core::{
    Limit, Limits, Result,
    json::{Reader, Style},
    model::{Class, Field, Type},
    values::{Cursor, PutValues, WORD},
};

use super::keys::Member;

/// Deeper values stay dynamic.
const DEEPEST: usize = 16;

/// The code of a type that has no parts is its index.
fn scalars() -> [Type; 6] {
    [Type::Bool, Type::signed(64), Type::unsigned(64), Type::Float(64), Type::Text, Type::Dynamic]
}

const BOOL: u8 = 0;
const SIGNED: u8 = 1;
const UNSIGNED: u8 = 2;
const FLOAT: u8 = 3;
const TEXT: u8 = 4;
const DYNAMIC: u8 = 5;
/// The element's type follows.
const LIST: u8 = 6;
/// Members follow, each as `MEMBER`, its name and its type, and then `END`.
const STRUCT: u8 = 7;
const MEMBER: u8 = 8;
const END: u8 = 9;

/// The name of an event, and the members of its context and of its payload.
#[derive(Default)]
pub(super) struct Shape(Vec<u8>);

impl Shape {
    pub fn key(&self) -> &[u8] {
        &self.0
    }

    pub fn start(&mut self, name: &[u8]) {
        self.0.clear();
        self.0.put_bytes(name);
    }

    /// Adds a scope, and appends its values.
    pub fn add_members(
        &mut self,
        members: &[Member<'_>],
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<()> {
        for (key, reader) in members {
            self.add_key(key);
            self.add_value(&mut { *reader }, 0, values, limits)?;
        }
        self.0.push(END);
        Ok(())
    }

    /// Becomes the shape of `class` under `name`. It has two scopes, and its fields have no parts.
    pub fn set_to(&mut self, name: &[u8], class: &Class) {
        self.start(name);
        for scope in &class.scopes {
            for field in &scope.fields {
                self.add_key(field.name.as_bytes());
                self.0.extend(scalars().iter().position(|ty| *ty == field.ty).map(|code| code as u8));
            }
            self.0.push(END);
        }
    }

    fn add_key(&mut self, key: &[u8]) {
        self.0.push(MEMBER);
        self.0.put_bytes(key);
    }

    fn add_value(
        &mut self,
        reader: &mut Reader<'_>,
        depth: usize,
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<()> {
        let (start, shape_start, values_start) = (*reader, self.0.len(), values.len());
        let may_nest = depth < DEEPEST && (depth as u64) < limits.get(Limit::Nesting);
        let is_typed = match reader.peek() {
            Some(b'{') if may_nest => self.add_struct(reader, depth + 1, values, limits).map(|()| true)?,
            Some(b'[') if may_nest => self.add_list(reader, depth + 1, values, limits)?,
            _ => scalar(reader, values)?.inspect(|&code| self.0.push(code)).is_some(),
        };
        if is_typed {
            return Ok(());
        }
        self.0.truncate(shape_start);
        self.0.push(DYNAMIC);
        values.truncate(values_start);
        values.reserve_word();
        *reader = start;
        reader.pack(values, Style::Readable)?;
        values.patch_word(values_start, (values.len() - values_start - WORD) as u64);
        Ok(())
    }

    fn add_struct(
        &mut self,
        reader: &mut Reader<'_>,
        depth: usize,
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<()> {
        self.0.push(STRUCT);
        reader.members(|reader, key| {
            self.add_key(&key);
            self.add_value(reader, depth, values, limits)
        })?;
        self.0.push(END);
        Ok(())
    }

    /// Returns whether all elements have the same type.
    fn add_list(
        &mut self,
        reader: &mut Reader<'_>,
        depth: usize,
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<bool> {
        self.0.push(LIST);
        let (first, at_count, mut count, mut is_even) = (self.0.len(), values.reserve_word(), 0, true);
        reader.elements(|reader| {
            let next = self.0.len();
            limits.check(Limit::Length, count + 1, "the length of a list")?;
            self.add_value(reader, depth, values, limits)?;
            if count > 0 {
                is_even &= self.0[first..next] == self.0[next..];
                self.0.truncate(next);
            }
            count += 1;
            Ok(())
        })?;
        self.0.extend((count == 0).then_some(SIGNED));
        values.patch_word(at_count, count);
        Ok(is_even)
    }

    /// The name, and the fields of the two scopes.
    pub fn describe(&self) -> (String, [Vec<Field>; 2]) {
        let mut cursor = Cursor::new(&self.0);
        (name(&mut cursor), [fields(&mut cursor), fields(&mut cursor)])
    }
}

/// Stores the next value and returns its code, unless it has to be dynamic.
fn scalar(reader: &mut Reader<'_>, values: &mut Vec<u8>) -> Result<Option<u8>> {
    let (code, ty) = match reader.peek() {
        Some(b'"') => (TEXT, Type::Text),
        Some(b't' | b'f') => (BOOL, Type::Bool),
        _ => {
            if let Some(value) = reader.integer() {
                values.put_word(value as u64);
                return Ok(Some(if value > i64::MAX.into() { UNSIGNED } else { SIGNED }));
            }
            // A whole number beyond 64 bits is left to the dynamic form, which keeps its digits.
            let is_whole = |number: &str| number.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
            if { *reader }.number().is_none_or(is_whole) {
                return Ok(None);
            }
            (FLOAT, Type::Float(64))
        }
    };
    reader.value(&ty, values).map(|()| Some(code))
}

fn name(cursor: &mut Cursor<'_>) -> String {
    String::from_utf8_lossy(cursor.bytes()).into_owned()
}

fn fields(cursor: &mut Cursor<'_>) -> Vec<Field> {
    std::iter::from_fn(|| (cursor.take(1) == [MEMBER]).then(|| Field::new(name(cursor), ty(cursor))))
        .collect()
}

fn ty(cursor: &mut Cursor<'_>) -> Type {
    match cursor.take(1)[0] {
        LIST => Type::list(ty(cursor)),
        STRUCT => Type::Struct(fields(cursor)),
        code => scalars()[usize::from(code)].clone(),
    }
}
