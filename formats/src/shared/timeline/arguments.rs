//! Chooses the key under which each field of a class is shown.

use tracebridge_core::{
    Finder, Folding,
    json::unique_keys,
    model::{Base, Class, Fact, Field, Role, Semantics, Type},
};

/// Words before a placeholder that say nothing about its value.
const FILLERS: [&str; 9] = ["after", "at", "by", "for", "in", "is", "of", "on", "to"];

/// A field, as a timeline shows it.
pub(super) struct Argument {
    /// Unique in its class. A field that is not shown has none.
    pub key: Option<String>,
    pub ty: Type,
    /// Whether it may be plotted unasked.
    pub is_candidate: bool,
}

/// An argument for each field of `class`. The payload has the first claim to a key.
pub(super) fn arguments(class: &Class, semantics: &Semantics, finder: &Finder) -> Vec<Argument> {
    let template = String::from_utf8_lossy(class.template.as_deref().unwrap_or_default());
    let mut placeholders = placeholders(&template);
    let (mut arguments, mut shown) = (Vec::new(), Vec::new());
    for (index, (role, field)) in class.fields().enumerate() {
        let mut argument = Argument { key: None, ty: field.ty.clone(), is_candidate: role == Role::Payload };
        let placeholder = if role == Role::Payload { placeholders.next() } else { None };
        let name = placeholder.and_then(|placeholder| placeholder.describe(field, &mut argument));
        let is_of_format = semantics.is_of_format(&Semantics::path(role, &field.name));
        let is_own_name = role == Role::Class && field.name == Folding::NAME;
        if role != Role::Hidden && !is_of_format && !is_own_name && !is_shown_otherwise(finder, index, role) {
            shown.push((role != Role::Payload, index, name.unwrap_or(&field.name)));
        }
        arguments.push(argument);
    }
    shown.sort_unstable();
    let keys = unique_keys(shown.iter().map(|&(_, _, name)| name));
    for (&(_, index, _), key) in shown.iter().zip(&keys) {
        arguments[index].key = Some(key.to_string());
    }
    arguments
}

/// The arguments of a span's entry; and those of its exit, after the entry's without their keys.
pub(super) fn split_off_exit(arguments: &[Argument]) -> (&[Argument], Vec<Argument>) {
    let Some((Argument { key: Some(key), ty: Type::Struct(members), .. }, entry)) = arguments.split_last()
    else {
        return (arguments, Vec::new());
    };
    if key != Semantics::EXIT {
        return (arguments, Vec::new());
    }
    let skipped = entry.iter().map(|argument| (None, &argument.ty));
    let all = skipped.chain(members.iter().map(|member| (Some(member.name.clone()), &member.ty)));
    (entry, all.map(|(key, ty)| Argument { key, ty: ty.clone(), is_candidate: true }).collect())
}

/// Whether the track or a note already tells what field `index` holds.
fn is_shown_otherwise(finder: &Finder, index: usize, role: Role) -> bool {
    let holds = |fact| finder.field_of(fact) == Some(index);
    let is_of_track = [Fact::Process, Fact::ProcessName, Fact::Thread, Fact::ThreadName, Fact::Track]
        .into_iter()
        .any(holds);
    holds(Fact::Unfinished) || role != Role::Payload && is_of_track
}

/// One `{...}` of a message template, with the text around it.
struct Placeholder<'a> {
    before: &'a str,
    spec: &'a str,
    after: &'a str,
}

fn placeholders(mut template: &str) -> impl Iterator<Item = Placeholder<'_>> {
    std::iter::from_fn(move || {
        let (before, rest) = template.split_once('{')?;
        let (spec, after) = rest.split_once('}')?;
        template = after;
        Some(Placeholder { before, spec, after })
    })
}

impl<'a> Placeholder<'a> {
    /// Shows `argument` as the message does. For a field that only has a position, such as `arg2`,
    /// returns the name that the message gives it: `pc` for `pc=0x{:x}`.
    fn describe(&self, field: &Field, argument: &mut Argument) -> Option<&'a str> {
        if let (Type::Integer(integer), true) = (&mut argument.ty, self.spec.contains(['x', 'X'])) {
            integer.base = Base::Hex;
        }
        field.name.strip_prefix("arg")?.parse::<u32>().ok()?;
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let unprefixed = self.before.trim_end_matches(is_word);
        let lead = unprefixed.strip_suffix(['=', ' ']).unwrap_or_default().trim_end_matches([':', '=', ' ']);
        let name = match lead.rsplit(|letter| !is_word(letter)).next() {
            Some(word) if FILLERS.contains(&word) => {
                self.after.trim_start().split(|letter| !is_word(letter)).next()
            }
            // In `rename x{}`, the word before is not the value's name.
            Some(_) if unprefixed != self.before && !unprefixed.ends_with('=') => None,
            word => word,
        };
        let name = name.filter(|name| !name.is_empty());
        // A number after a prefix, as in `rd=x{}`, names something.
        argument.is_candidate = name.is_some() && unprefixed == self.before;
        name
    }
}
