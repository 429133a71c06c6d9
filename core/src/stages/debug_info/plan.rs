//! Works out once for each class what is read from its events, and what is added to them.

use super::table::{Action, Code, CodeRule};
use crate::{
    data::{Finder, Slot, values::Cursor},
    model::{Class, Field, Role, Type},
    stages::understand::scope_of,
};

/// The slots of [`Plan::site`].
pub(super) const PROCESS: Slot = Slot(0);
pub(super) const OWN_ADDRESS: Slot = Slot(1);

/// The slots of [`Telling::finder`].
pub(super) const ADDRESS: Slot = Slot(0);
pub(super) const SIZE: Slot = Slot(1);
pub(super) const PATH: Slot = Slot(2);
pub(super) const IS_RELOCATED: Slot = Slot(3);
pub(super) const HAS_BUILD_ID: Slot = Slot(4);
pub(super) const CRC: Slot = Slot(5);

/// The context in which a call gets the name of its function, for its span.
const FUNCTION: &str = "function";
/// No linker makes a longer build id.
const LONGEST_BUILD_ID: usize = 64;

pub(super) struct Plan {
    /// Finds the process and the address of an event.
    pub(super) site: Finder,
    pub(super) telling: Option<Telling>,
    pub(super) adds_location: bool,
    pub(super) adds_function: bool,
    /// The fields after which the new ones go.
    pub(super) front: Vec<Field>,
}

/// What the events of a class say about code.
pub(super) struct Telling {
    pub(super) action: Action,
    pub(super) finder: Finder,
    pub(super) hides: bool,
    /// The fields up to the build id, which is the last of them.
    until_build_id: Vec<Field>,
}

impl Plan {
    /// None if `code` says nothing about `class`.
    pub(super) fn new(class: &Class, code: &Code, field_name: &str, names_calls: bool) -> Option<Self> {
        let site = Finder::at(class, [code.process.as_str(), &code.address].into_iter());
        let is_integer = |slot| matches!(site.type_of(slot), Some(Type::Integer(_)));
        let lacks = |name| !class.fields().any(|(role, field)| role != Role::Payload && field.name == name);
        let rule = code.events.iter().find(|rule| rule.name.matches(&class.name));
        let telling = rule.map(|rule| Telling::new(class, rule));
        let is_call = telling.as_ref().is_some_and(|it| it.action == Action::Call && it.finder.has(ADDRESS));
        let front = class.fields().filter(|(role, _)| *role <= Role::Stream);
        (is_integer(PROCESS) && (is_integer(OWN_ADDRESS) || telling.is_some())).then(|| Self {
            adds_location: is_integer(OWN_ADDRESS) && lacks(field_name),
            adds_function: names_calls && is_call && lacks(FUNCTION),
            front: front.map(|(_, field)| field.clone()).collect(),
            site: site.clone(),
            telling,
        })
    }

    pub(super) fn adds_fields(&self) -> bool {
        self.adds_location || self.adds_function
    }

    pub(super) fn does(&self, action: Action) -> bool {
        self.telling.as_ref().is_some_and(|telling| telling.action == action)
    }

    /// Gives `class` the contexts that its events get.
    pub(super) fn extend(&self, class: &mut Class, field_name: &str) {
        if self.adds_location {
            let members = ["bin", "func", "src"].map(|name| Field::new(name, Type::Text));
            scope_of(class, Role::Stream).push(Field::new(field_name, Type::Struct(members.into())));
        }
        if self.adds_function {
            scope_of(class, Role::Class).insert(0, Field::new(FUNCTION, Type::Text));
        }
    }
}

impl Telling {
    fn new(class: &Class, rule: &CodeRule) -> Self {
        let paths =
            [&rule.address, &rule.size, &rule.path, &rule.is_relocated, &rule.has_build_id, &rule.crc];
        let is_build_id = |(role, field): (Role, &Field)| {
            role == Role::Payload && Some(&field.name) == rule.build_id.as_ref()
        };
        let count = class.fields().position(is_build_id).map_or(0, |index| index + 1);
        Self {
            action: rule.is,
            finder: Finder::at(class, paths.into_iter().map(|path| path.as_deref().unwrap_or("\0"))),
            hides: rule.hides,
            until_build_id: class.fields().take(count).map(|(_, field)| field.clone()).collect(),
        }
    }

    /// The build id among `values`: a blob, or a series of bytes.
    pub(super) fn build_id(&self, values: &[u8]) -> Option<Vec<u8>> {
        let (field, before) = self.until_build_id.split_last()?;
        let mut cursor = Cursor::new(values);
        cursor.skip_fields(before);
        let count = match &field.ty {
            Type::Blob => {
                let bytes = cursor.bytes();
                return (1..=LONGEST_BUILD_ID).contains(&bytes.len()).then(|| bytes.to_vec());
            }
            Type::List(element) if element.is_word() => cursor.word(),
            Type::Array(element, count) if element.is_word() => *count,
            _ => return None,
        };
        (1..=LONGEST_BUILD_ID as u64)
            .contains(&count)
            .then(|| (0..count).map(|_| cursor.word() as u8).collect())
    }
}
