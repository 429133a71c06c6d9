//! Picks out the fields that a class states to be values of counters.

use tracebridge_core::{
    dynamic::{DynamicCursor, Token},
    model::{Class, Semantics, Type},
    values::Cursor,
};

use super::Number;

/// Each field up to the last series, with its name if it is one.
#[derive(Debug, Default)]
pub(super) struct Series(Vec<(Type, Option<String>)>);

impl Series {
    pub fn of(class: &Class, semantics: &Semantics) -> Self {
        let steps = class.fields().map(|(role, field)| {
            let is_series = semantics.series.contains(&Semantics::path(role, &field.name));
            (field.ty.clone(), is_series.then(|| field.name.clone()))
        });
        let mut steps: Vec<_> = steps.collect();
        while steps.pop_if(|(_, name)| name.is_none()).is_some() {}
        Self(steps)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shows `found` the name of each series, and its value if that is a finite number.
    pub fn each(&self, values: &[u8], mut found: impl FnMut(&str, Option<Number>)) {
        let mut cursor = Cursor::new(values);
        for (ty, name) in &self.0 {
            let mut value = Cursor::new(cursor.skip(ty));
            match (name.as_deref(), ty) {
                (None, _) => {}
                (Some(""), Type::Dynamic) => _ = each_member(value.bytes(), &mut found),
                (Some(name), Type::Text) => found(name, spelled(value.bytes())),
                (Some(name), _) => found(name, ty.is_word().then(|| Number::of(ty, value.word())).flatten()),
            }
        }
    }
}

fn each_member(map: &[u8], found: &mut impl FnMut(&str, Option<Number>)) -> Option<()> {
    let mut cursor = DynamicCursor::new(map);
    for _ in 0..cursor.map("series").ok()? {
        let Token::Text(name) = cursor.token()? else { return None };
        let number = match DynamicCursor::new(cursor.skip()?).token()? {
            Token::Unsigned(word) => Number::of(&Type::unsigned(64), word),
            Token::Signed(number) => Some(Number::Integer(number)),
            Token::Double(word) => Number::of(&Type::Float(64), word),
            Token::Text(text) => spelled(text),
            _ => None,
        };
        found(&String::from_utf8_lossy(name), number);
    }
    Some(())
}

fn spelled(text: &[u8]) -> Option<Number> {
    Number::of(&Type::Float(64), str::from_utf8(text).ok()?.parse::<f64>().ok()?.to_bits())
}
