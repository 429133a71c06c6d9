//! Puts the values of one event together again from its stored events. The caller checks them against the class.

use std::{borrow::Cow, ops::Range};

use super::stored::StoredEvents;
use crate::{
    data::values::{Cursor, PutValues, WORD},
    diagnostics::{Error, Result},
    format::{Limit, Limits},
    json,
    model::{Class, Role},
    origin::{
        facts::{EventFacts, Varints},
        mismatch,
        shape::{Record, Shape, Step},
        text,
    },
};

#[cold]
fn misfit() -> Error {
    mismatch("an event does not fit its origin record")
}

/// Whether the values of an event are simply the last bytes of its one stored event.
#[inline(always)]
pub(super) fn is_stored_unchanged(facts: &EventFacts<'_>, shape: &Shape) -> bool {
    shape.gaps.is_some() && facts.shape.is_empty() && facts.stored_events == 1 && !facts.as_json
}

/// Appends the original values to `out`, and returns the duration if the event `has_duration`.
/// `values` are those of the first stored event.
#[inline(always)]
pub(super) fn raise(
    facts: &EventFacts<'_>,
    shape: &Shape,
    (stored, first): (&StoredEvents, usize),
    mut values: Cursor<'_>,
    has_duration: bool,
    limits: &Limits,
    out: &mut Vec<u8>,
) -> Result<Option<u64>> {
    let duration = has_duration.then(|| values.word());
    if is_stored_unchanged(facts, shape) {
        out.extend_from_slice(values.rest());
        return Ok(duration);
    }
    raise_by_steps(*facts, shape, (stored, first), values, limits, out).map(|()| duration)
}

#[inline(never)]
fn raise_by_steps<'a>(
    facts: EventFacts<'a>,
    shape: &Shape,
    (stored, first): (&'a StoredEvents, usize),
    values: Cursor<'a>,
    limits: &'a Limits,
    out: &'a mut Vec<u8>,
) -> Result<()> {
    let (later, choices) = (first + 1..first + facts.stored_events as usize, Varints(facts.shape));
    let mut walk =
        Walk { stored, later, values, choices, odd_texts: Vec::new(), texts: 0, empty_parts: 0, limits, out };
    walk.read_odd_texts()?;
    walk.record(if facts.as_json { &shape.whole } else { &shape.record })?;
    if walk.later.is_empty() { Ok(()) } else { Err(misfit()) }
}

/// Appends the values of an event that was stored as it is. Its context lies in the format's own.
pub(super) fn copy(
    class: &Class,
    (stored, index): (&StoredEvents, usize),
    own_context: &[String],
    out: &mut Vec<u8>,
) -> Result<()> {
    let words = stored.contexts.as_ref().ok_or_else(misfit)?[index];
    for (_, field) in class.fields().take_while(|(role, _)| *role == Role::Stream) {
        let word = own_context.iter().zip(words).find(|(name, _)| **name == field.name);
        out.put_word(word.ok_or_else(misfit)?.1);
    }
    out.extend_from_slice(stored.get(index).values);
    Ok(())
}

struct Walk<'a> {
    stored: &'a StoredEvents,
    /// The stored events after the one that `values` is in.
    later: Range<usize>,
    values: Cursor<'a>,
    choices: Varints<'a>,
    /// The last one is the next to come.
    odd_texts: Vec<(u64, u64)>,
    texts: u64,
    empty_parts: u64,
    limits: &'a Limits,
    out: &'a mut Vec<u8>,
}

/// Structs that are child events, and where in the output they belong.
struct Hole<'s> {
    at: usize,
    record: &'s Record,
    count: u64,
}

impl<'a> Walk<'a> {
    fn read_odd_texts(&mut self) -> Result<()> {
        if !self.choices.0.is_empty() {
            for _ in 0..self.choices.next()? {
                self.odd_texts.push((self.choices.next()?, self.choices.next()?));
            }
            self.odd_texts.reverse();
        }
        Ok(())
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        let mut holes = Vec::new();
        self.steps(&record.steps, &mut holes)?;
        if !self.values.rest().is_empty() {
            return Err(misfit());
        }
        let Some(start) = holes.first().map(|hole| hole.at) else { return Ok(()) };
        let (parent, mut copied) = (self.out.split_off(start), 0);
        for hole in holes {
            self.out.extend_from_slice(&parent[copied..hole.at - start]);
            copied = hole.at - start;
            for _ in 0..hole.count {
                self.next_event()?;
                self.record(hole.record)?;
            }
        }
        self.out.extend_from_slice(&parent[copied..]);
        Ok(())
    }

    fn steps<'s>(&mut self, steps: &'s [Step], holes: &mut Vec<Hole<'s>>) -> Result<()> {
        for step in steps {
            match step {
                Step::Word(_) => self.word().map(|word| self.out.put_word(word))?,
                Step::Text(_) => self.text().map(|text| self.out.put_bytes(&text))?,
                Step::Hex(_) => {
                    let blob = hex::decode(self.text()?).map_err(|_| misfit())?;
                    self.out.put_bytes(&blob);
                }
                Step::Json(_, ty) => self.json(ty)?,
                Step::Short { elements, ty, .. } => match self.choices.next()?.checked_sub(1) {
                    Some(count) => {
                        self.out.put_word(count);
                        self.steps(elements.get(..count as usize).ok_or_else(misfit)?, holes)?;
                    }
                    None => self.json(ty)?,
                },
                Step::Choice(options) => {
                    let chosen = self.choice()?;
                    self.steps(options.get(chosen as usize).ok_or_else(misfit)?, holes)?;
                }
                Step::Children { count, record, .. } => {
                    let count = count.map_or_else(|| self.choice(), Ok)?;
                    holes.push(Hole { at: self.out.len(), record, count });
                }
                Step::Repeat { count, most, empty_parts, element } => {
                    let count = count.map_or_else(|| self.once_of_twice(*most), Ok)?;
                    self.empty_parts = self.empty_parts.saturating_add(count.saturating_mul(*empty_parts));
                    self.limits.check(
                        Limit::EmptyElements,
                        self.empty_parts,
                        "the number of empty elements",
                    )?;
                    if *empty_parts == 0 {
                        (0..count).try_for_each(|_| self.steps(element, holes))?;
                    }
                }
                Step::Tagged(options) => {
                    let chosen = self.once_of_twice(options.len() as u64 - 1)?;
                    self.steps(&options[chosen as usize], holes)?;
                }
            }
        }
        Ok(())
    }

    fn choice(&mut self) -> Result<u64> {
        self.choices.next().inspect(|&choice| self.out.put_word(choice))
    }

    fn once_of_twice(&mut self, most: u64) -> Result<u64> {
        let word = self.word().and_then(|_| self.word())?;
        self.out.put_word(word);
        if word <= most { Ok(word) } else { Err(misfit()) }
    }

    fn json(&mut self, ty: &crate::model::Type) -> Result<()> {
        json::parse_value(&self.text()?, ty, self.out, self.limits).map_err(|error| match error.kind() {
            crate::diagnostics::ErrorKind::Limit => error,
            _ => misfit(),
        })
    }

    fn text(&mut self) -> Result<Cow<'a, [u8]>> {
        let how = self.odd_texts.pop_if(|(number, _)| *number == self.texts).map_or(2, |(_, how)| how);
        self.texts += 1;
        let mut text = Cow::Borrowed(self.bytes()?);
        for _ in 1..how >> 1 {
            text.to_mut().extend_from_slice(self.bytes()?);
        }
        if how & 1 == 0 { Ok(text) } else { text::unescape(&text).map(Cow::Owned).ok_or_else(misfit) }
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.word()?;
        Some(self.values.take(length as usize))
            .filter(|bytes| bytes.len() as u64 == length)
            .ok_or_else(misfit)
    }

    #[inline]
    fn word(&mut self) -> Result<u64> {
        if self.values.rest().is_empty() {
            self.next_event()?;
        }
        if self.values.rest().len() >= WORD { Ok(self.values.word()) } else { Err(misfit()) }
    }

    fn next_event(&mut self) -> Result<()> {
        self.values = self.stored.get(self.later.next().ok_or_else(misfit)?).cursor();
        Ok(())
    }
}
