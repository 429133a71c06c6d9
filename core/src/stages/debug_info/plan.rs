//! Works out once for each class what is read from its events, and what is added to them.

use super::table::{Action, Code, CodeRule};
use crate::{
    data::{Finder, Slot, values::Cursor},
    model::{Class, Field, Role, Type},
    stages::understand::scope_of,
};

/// The slots of [`Plan::site`]. The first is also one of [`CodePlan::finder`].
pub(super) const PROCESS: Slot = Slot(0);
pub(super) const OWN_ADDRESS: Slot = Slot(1);
pub(super) const KERNEL_FRAMES: Slot = Slot(2);

/// The further slots of [`CodePlan::finder`].
pub(super) const ADDRESS: Slot = Slot(1);
pub(super) const SIZE: Slot = Slot(2);
pub(super) const OFFSET: Slot = Slot(3);
pub(super) const PATH: Slot = Slot(4);
pub(super) const IS_RELOCATED: Slot = Slot(5);
pub(super) const HAS_BUILD_ID: Slot = Slot(6);
pub(super) const CRC: Slot = Slot(7);
pub(super) const PARENT: Slot = Slot(8);
pub(super) const ONLY_IF: Slot = Slot(9);

/// The context in which a call gets the name of its function, for its span.
const FUNCTION: &str = "function";
/// No linker makes a longer build id.
const LONGEST_BUILD_ID: usize = 64;

pub(super) struct Plan {
    /// Finds the process and the address of an event.
    pub(super) site: Finder,
    pub(super) code_plan: Option<CodePlan>,
    pub(super) is_sampled: bool,
    pub(super) adds_location: bool,
    /// Whether an earlier run has added it.
    pub(super) has_location: bool,
    /// The call stack, if its names are added.
    pub(super) stack: Option<WholeField>,
    pub(super) adds_function: bool,
    /// The fields after which the new ones go.
    pub(super) front: Vec<Field>,
}

/// What the events of a class say about code.
pub(super) struct CodePlan {
    pub(super) action: Action,
    pub(super) finder: Finder,
    pub(super) hides: bool,
    build_id: Option<WholeField>,
}

/// A field of any type, which a [`Finder`] cannot pick.
pub(super) struct WholeField {
    before: Vec<Field>,
    ty: Type,
}

/// The finder of those of `paths` that are given, each in the slot of its index.
fn finder<const N: usize>(class: &Class, paths: [Option<&String>; N]) -> Finder {
    Finder::at(class, paths.into_iter().map(|path| path.map_or("\0", String::as_str)))
}

impl Plan {
    /// None if `code` says nothing about `class`.
    pub(super) fn new(class: &Class, code: &Code, field_name: &str, names_calls: bool) -> Option<Self> {
        let site = finder(class, [Some(&code.process), Some(&code.address), code.kernel_frames.as_ref()]);
        let is_integer = |slot| matches!(site.type_of(slot), Some(Type::Integer(_)));
        let rule = code.events.iter().find(|rule| rule.name.matches(&class.name));
        let code_plan = rule.map(|rule| CodePlan::new(class, code, rule)).filter(|it| it.finder.has(PROCESS));
        let has_site = is_integer(PROCESS) && is_integer(OWN_ADDRESS);
        if !has_site && code_plan.is_none() {
            return None;
        }
        let lacks = |name| !class.fields().any(|(role, field)| role != Role::Payload && field.name == name);
        let adds_location = has_site && lacks(field_name);
        let is_call =
            code_plan.as_ref().is_some_and(|it| it.action == Action::Call && it.finder.has(ADDRESS));
        let front = class.fields().filter(|(role, _)| *role <= Role::Stream);
        Some(Self {
            is_sampled: code.is_sampled,
            adds_location,
            has_location: has_site && !adds_location,
            stack: WholeField::new(class, &code.stack).filter(|_| adds_location),
            adds_function: names_calls && is_call && lacks(FUNCTION),
            front: front.map(|(_, field)| field.clone()).collect(),
            site,
            code_plan,
        })
    }

    pub(super) fn adds_fields(&self) -> bool {
        self.adds_location || self.adds_function
    }

    pub(super) fn does(&self, action: Action) -> bool {
        self.code_plan.as_ref().is_some_and(|code_plan| code_plan.action == action)
    }

    /// Gives `class` the contexts that its events get.
    pub(super) fn extend(&self, class: &mut Class, field_name: &str) {
        if self.adds_location {
            let mut members = Vec::from(["bin", "func", "src"].map(|name| Field::new(name, Type::Text)));
            members.extend(self.stack.is_some().then(|| Field::new("stack", Type::list(Type::Text))));
            scope_of(class, Role::Stream).push(Field::new(field_name, Type::Struct(members)));
        }
        if self.adds_function {
            scope_of(class, Role::Class).insert(0, Field::new(FUNCTION, Type::Text));
        }
    }
}

impl CodePlan {
    fn new(class: &Class, code: &Code, rule: &CodeRule) -> Self {
        let paths = [
            Some(rule.process.as_ref().unwrap_or(&code.process)),
            rule.address.as_ref(),
            rule.size.as_ref(),
            rule.offset.as_ref(),
            rule.path.as_ref(),
            rule.is_relocated.as_ref(),
            rule.has_build_id.as_ref(),
            rule.crc.as_ref(),
            rule.parent.as_ref(),
            rule.only_if.as_ref(),
        ];
        let build_id = WholeField::new(class, &rule.build_id);
        Self { action: rule.is, finder: finder(class, paths), hides: rule.hides, build_id }
    }

    /// The build id among `values`: a blob, a series of bytes, or a text in hexadecimal.
    pub(super) fn build_id(&self, values: &[u8]) -> Option<Vec<u8>> {
        let field = self.build_id.as_ref()?;
        let bytes = match field.ty {
            Type::Blob => field.cursor(values).bytes().to_vec(),
            Type::Text => hex::decode(field.cursor(values).bytes()).ok()?,
            _ => field.words(values).map(|word| word as u8).collect(),
        };
        (1..=LONGEST_BUILD_ID).contains(&bytes.len()).then_some(bytes)
    }
}

impl WholeField {
    fn new(class: &Class, path: &Option<String>) -> Option<Self> {
        let path = path.as_deref()?;
        let (is_payload, name) = path.strip_prefix("context.").map_or((true, path), |name| (false, name));
        let index =
            class.fields().position(|(role, it)| (role == Role::Payload) == is_payload && it.name == name)?;
        let mut before: Vec<_> = class.fields().take(index + 1).map(|(_, field)| field.clone()).collect();
        Some(Self { ty: before.pop()?.ty, before })
    }

    fn cursor<'a>(&self, values: &'a [u8]) -> Cursor<'a> {
        let mut cursor = Cursor::new(values);
        cursor.skip_fields(&self.before);
        cursor
    }

    /// Its elements, if it is a series of numbers.
    pub(super) fn words(&self, values: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        let mut cursor = self.cursor(values);
        let count = match &self.ty {
            Type::List(element) if element.is_word() => cursor.word(),
            Type::Array(element, count) if element.is_word() => *count,
            _ => 0,
        };
        (0..count as usize).map(move |_| cursor.word())
    }
}
