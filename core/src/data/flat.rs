//! Checks many events of one class, if that has only words and byte strings in a fixed order.

use super::values::WORD;
use crate::model::{Class, Type};

/// The words of a class that can be wrong.
#[derive(Debug, Default)]
pub(crate) struct FlatCheck {
    steps: Vec<Step>,
    /// The bytes after the last step.
    rest: usize,
}

#[derive(Debug)]
struct Step {
    /// The bytes between the step before and its word.
    distance: usize,
    lowest: u64,
    span: u64,
    /// Whether it counts bytes that follow it.
    is_length: bool,
}

impl FlatCheck {
    pub(crate) fn of(class: &Class) -> Option<Self> {
        let mut check = Self::default();
        class.fields().try_for_each(|(_, field)| check.add(&field.ty))?;
        Some(check)
    }

    fn add(&mut self, ty: &Type) -> Option<()> {
        match ty {
            Type::Bool => self.add_step(0, 1, false),
            Type::Integer(integer) if (1..64).contains(&integer.bits) => {
                self.add_step(integer.lowest_word(), (1 << integer.bits) - 1, false);
            }
            Type::Integer(integer) if integer.bits == 64 => self.rest += WORD,
            Type::Float(_) => self.rest += WORD,
            Type::Text | Type::Blob => self.add_step(0, u64::MAX, true),
            Type::Struct(fields) => fields.iter().try_for_each(|field| self.add(&field.ty))?,
            _ => return None,
        }
        Some(())
    }

    fn add_step(&mut self, lowest: u64, span: u64, is_length: bool) {
        self.steps.push(Step { distance: std::mem::take(&mut self.rest), lowest, span, is_length });
    }

    /// Whether [`super::check_values`] would pass `values`.
    #[inline(always)]
    pub(crate) fn holds(&self, values: &[u8]) -> bool {
        self.after_steps(values).is_some_and(|rest| rest.len() == self.rest)
    }

    #[inline(always)]
    fn after_steps<'a>(&self, mut values: &'a [u8]) -> Option<&'a [u8]> {
        for step in &self.steps {
            let (word, rest) = values.get(step.distance..)?.split_first_chunk()?;
            let word = u64::from_le_bytes(*word);
            values = rest;
            if word.wrapping_sub(step.lowest) > step.span {
                return None;
            }
            if step.is_length {
                values = values.get(usize::try_from(word).ok()?..)?;
            }
        }
        Some(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::{
            check_values,
            values::{Cursor, PutValues},
        },
        model::Field,
    };

    #[test]
    fn it_agrees_with_the_general_check() {
        let inner = Type::Struct(vec![Field::new("", Type::Bool), Field::new("", Type::unsigned(64))]);
        let types =
            [Type::Float(32), Type::signed(8), inner, Type::unsigned(63), Type::Text, Type::signed(64)];
        let class = Class::new("", types.into_iter().map(|ty| Field::new("", ty)).collect());
        let check = FlatCheck::of(&class).unwrap();
        let mut passed = 0;
        for place in 0..8 {
            for odd in [0, 1, 2, 8, 16, 127, 128, !127, !128, u64::MAX >> 1, 1 << 63, u64::MAX] {
                let mut words = [0, 0, 0, 0, 0, 8, 0, 0];
                words[place] = odd;
                let mut values = Vec::new();
                words.into_iter().for_each(|word| values.put_word(word));
                for end in 0..=values.len() {
                    let wanted = check_values(&class, Cursor::new(&values[..end])).is_ok();
                    assert_eq!(check.holds(&values[..end]), wanted, "{words:?} up to {end}");
                    passed += usize::from(wanted);
                }
            }
        }
        assert!(passed > 50);
    }
}
