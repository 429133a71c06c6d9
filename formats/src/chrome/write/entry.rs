//! Writes the events of one class as entries.

use tracebridge_core::{
    Folding, Result,
    digits::{put_padded, put_wide},
    model::{Class, Role, Type},
    values::Cursor,
};

use super::values::{ValueWriter, put_number_or_text, put_text};
use crate::chrome::{
    NAME,
    hints::{DURATION_TEXT, Layout, Member, SPELLINGS, TIME_TEXT},
    numbers,
};

/// What follows a piece of fixed text. A number is the index of a field of the class.
#[derive(Clone, Copy)]
enum Step {
    /// The time or the duration, whether it has quotes, and the field that has it as it was written.
    Time { is_duration: bool, is_quoted: bool, text: Option<usize> },
    /// A member of the entry.
    Context(usize),
    /// The same, as a text that holds a number.
    Number(usize),
    /// A member of the arguments, or all of them.
    Argument(usize),
}

pub(super) struct EntryPlan {
    types: Vec<Type>,
    steps: Vec<(Vec<u8>, Step)>,
    /// The text after the last step.
    text: Vec<u8>,
    spellings: Option<usize>,
    /// Where each value of the event at hand starts.
    offsets: Vec<usize>,
}

impl EntryPlan {
    pub fn new(class: &Class) -> Result<Self> {
        let layout = class.hints.get(NAME)?.unwrap_or_else(|| usual_layout(class));
        let exact = |name: &str| {
            let misspelt = layout.misspelt.iter().find(|bytes| String::from_utf8_lossy(bytes) == name);
            misspelt.map_or(name.as_bytes(), |bytes| bytes).to_vec()
        };
        let mut unused: Vec<_> = class.fields().map(Some).collect();
        let mut take = |role: Role, name: &str, ty: Option<Type>| {
            let suits = |(own, field): &(Role, &tracebridge_core::model::Field)| {
                *own == role && field.name == name && ty.as_ref().is_none_or(|ty| field.ty == *ty)
            };
            unused.iter_mut().position(|field| field.take_if(|it| suits(it)).is_some())
        };
        let mut plan = Self {
            types: class.fields().map(|(_, field)| field.ty.clone()).collect(),
            steps: Vec::new(),
            text: b"{".to_vec(),
            spellings: take(Role::Hidden, SPELLINGS, Some(Type::list(Type::unsigned(64)))),
            offsets: Vec::new(),
        };
        for member in &layout.members {
            match member {
                Member::Name | Member::Category => {
                    let (key, folded, own) = match member {
                        Member::Name => ("name", Folding::NAME, class.name.as_str()),
                        _ => ("cat", Folding::CATEGORY, class.category.as_deref().unwrap_or_default()),
                    };
                    plan.add_key(key.as_bytes());
                    match take(Role::Class, folded, None) {
                        Some(field) => plan.add(Step::Context(field)),
                        None => put_text(&mut plan.text, &exact(own)),
                    }
                }
                Member::Time | Member::QuotedTime | Member::Duration | Member::QuotedDuration => {
                    let is_duration = matches!(member, Member::Duration | Member::QuotedDuration);
                    let is_quoted = matches!(member, Member::QuotedTime | Member::QuotedDuration);
                    let (key, hidden) = if is_duration { ("dur", DURATION_TEXT) } else { ("ts", TIME_TEXT) };
                    plan.add_key(key.as_bytes());
                    plan.add(Step::Time {
                        is_duration,
                        is_quoted,
                        text: take(Role::Hidden, hidden, Some(Type::Text)),
                    });
                }
                Member::Context(name) | Member::Number(name) => {
                    let Some(field) = take(Role::Stream, name, None) else { continue };
                    let is_number = matches!(member, Member::Number(_)) && plan.types[field] == Type::Text;
                    plan.add_key(&exact(name));
                    plan.add(if is_number { Step::Number(field) } else { Step::Context(field) });
                }
                Member::Arguments => plan.add_arguments(class, exact),
            }
        }
        plan.text.push(b'}');
        Ok(plan)
    }

    fn add(&mut self, step: Step) {
        self.steps.push((std::mem::take(&mut self.text), step));
    }

    fn add_key(&mut self, key: &[u8]) {
        if !self.text.ends_with(b"{") {
            self.text.push(b',');
        }
        put_text(&mut self.text, key);
        self.text.push(b':');
    }

    fn add_arguments(&mut self, class: &Class, exact: impl Fn(&str) -> Vec<u8>) {
        let first = self.types.len() - class.payload().len();
        self.add_key(b"args");
        if Folding::of(class) == Some(Folding::NamedPayload) {
            return self.add(Step::Argument(first));
        }
        self.text.push(b'{');
        for (index, field) in class.payload().iter().enumerate() {
            self.add_key(&exact(&field.name));
            self.add(Step::Argument(first + index));
        }
        self.text.push(b'}');
    }

    /// Appends an entry. Its times are nanoseconds from the file's base.
    pub fn put(&mut self, out: &mut Vec<u8>, values: &[u8], time: Option<i128>, end: Option<i128>) {
        let mut cursor = Cursor::new(values);
        self.offsets.clear();
        for ty in &self.types {
            self.offsets.push(values.len() - cursor.rest().len());
            cursor.skip(ty);
        }
        let value = |field: usize| Cursor::new(&values[self.offsets[field]..]);
        let mut writer = ValueWriter::new(self.spellings.map(value));
        for (text, step) in &self.steps {
            out.extend_from_slice(text);
            match *step {
                Step::Time { is_duration, is_quoted, text } => {
                    let nanos = if is_duration { end.zip(time).map(|(end, time)| end - time) } else { time };
                    put_time(out, nanos, is_quoted, text.map(|field| value(field).bytes()));
                }
                Step::Number(field) => put_number_or_text(out, value(field).bytes()),
                Step::Context(field) if self.types[field] != Type::Dynamic => {
                    ValueWriter::new(None).put(out, &self.types[field], value(field));
                }
                Step::Context(field) | Step::Argument(field) => {
                    writer.put(out, &self.types[field], value(field))
                }
            }
        }
        out.extend_from_slice(&self.text);
    }
}

/// For a class that a program has added.
fn usual_layout(class: &Class) -> Layout {
    let contexts = class.fields().filter(|(role, _)| *role == Role::Stream);
    let mut members = vec![Member::Name, Member::Category, Member::Time, Member::Duration, Member::Arguments];
    members.extend(contexts.map(|(_, field)| Member::Context(field.name.clone())));
    Layout { members, ..Layout::default() }
}

/// Writes microseconds: as they were `written`, if that still says the same.
fn put_time(out: &mut Vec<u8>, nanos: Option<i128>, is_quoted: bool, written: Option<&[u8]>) {
    let Some(nanos) = nanos else { return out.extend_from_slice(b"null") };
    out.extend(is_quoted.then_some(b'"'));
    match written.filter(|text| numbers::nanos(text).is_some_and(|(own, _)| i128::from(own) == nanos)) {
        Some(text) => out.extend_from_slice(text),
        None => {
            out.extend((nanos < 0).then_some(b'-'));
            put_wide(out, nanos.abs() / 1000);
            if nanos % 1000 != 0 {
                out.push(b'.');
                put_padded(out, (nanos.abs() % 1000) as u64, 3);
            }
        }
    }
    out.extend(is_quoted.then_some(b'"'));
}
