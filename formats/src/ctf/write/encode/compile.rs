//! From field classes to a plan.

use rustc_hash::FxHashMap;
use tracebridge_core::RangeIndex;

use super::plan::{Cell, Choice, Count, Framing, Plan, Run, Slot, Step};
use crate::ctf::{
    metadata::tree::{Array, Bits, FieldClass, Kind, Length, Location, Ranges, Role, Scope},
    model::is_framing,
    write::walk::{Scopes, dependency, descendants},
};

/// An array of up to this many numbers becomes part of a run.
const UNROLLED: u64 = 32;
/// A run is aligned to at most this many bits inside, and is at most this many bytes long.
const RUN_LIMIT: u64 = 1 << 16;

/// The slot of each field that another field depends on.
#[derive(Clone, Default)]
pub(crate) struct Slots(FxHashMap<Location, Slot>);

impl Slots {
    /// Adds the fields that those in `scope` depend on, as far as their own scope is `wanted`.
    pub(crate) fn add(&mut self, scope: Option<&FieldClass>, wanted: impl Fn(Scope) -> bool) {
        for location in scope.into_iter().flat_map(descendants).filter_map(dependency) {
            if wanted(location.scope) && !self.0.contains_key(location) {
                self.0.insert(location.clone(), self.0.len());
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

/// The plan for the scopes in `wanted`, whose dependencies all have `slots`.
///
/// `ids` are the values of the event header's id fields, by their location.
pub(crate) fn compile(scopes: Scopes<'_>, wanted: &[Scope], slots: &Slots, ids: &[(Location, u64)]) -> Plan {
    let mut plan = Plan::new();
    for &scope in wanted {
        if let Some(class) = scopes.get(scope) {
            let here = Location { scope, path: Vec::new() };
            Compiler { scopes, slots, ids, here }.field(class, &mut plan);
        }
    }
    plan
}

struct Compiler<'a> {
    scopes: Scopes<'a>,
    slots: &'a Slots,
    ids: &'a [(Location, u64)],
    /// The location of the field that is being compiled.
    here: Location,
}

impl Compiler<'_> {
    fn field(&mut self, class: &FieldClass, plan: &mut Plan) {
        if let Some(&role) = class.roles.first() {
            return plan.push(self.framing(class, role));
        }
        match &class.kind {
            Kind::Bool(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) => self.word(*bits, plan),
            Kind::Float(bits) if bits.size < 64 => plan.push(Step::NarrowFloat(*bits)),
            Kind::Float(bits) => self.word(*bits, plan),
            Kind::Integer(integer) => match integer.fixed {
                Some(bits) => self.word(bits, plan),
                None => {
                    plan.extend(self.own_slot().map(Step::Save));
                    plan.push(Step::Varint { signed: integer.signed });
                }
            },
            Kind::String(text) => {
                // A string aligns itself.
                plan.pop_if(|step| matches!(step, Step::Run(run) if run.size == 0 && run.alignment <= 8));
                plan.push(Step::String(text.encoding, text.length.as_ref().map(|length| self.count(length))));
            }
            Kind::Blob(blob) => plan.push(Step::Blob(self.count(&blob.length))),
            Kind::Struct(structure) => {
                align(class.alignment(), plan);
                for member in &structure.members {
                    self.here.path.push(member.name.clone());
                    self.field(&member.class, plan);
                    self.here.path.pop();
                }
            }
            Kind::Array(array) => {
                align(class.alignment(), plan);
                self.array(array, !is_framing(class), plan);
            }
            Kind::Optional(optional) => {
                let present = optional.ranges.clone().unwrap_or_else(|| vec![(1, 1)]);
                let options = vec![(Ranges::new(), Plan::new()), (present, self.nested(&optional.content))];
                self.choose(class, &optional.selector, options, Some(0), plan);
            }
            Kind::Variant(variant) => {
                if let Some(&(_, id)) = self.ids.iter().find(|(location, _)| *location == variant.selector)
                    && let Some(option) = super::forms::option_for(variant, id)
                    && is_framing(class)
                {
                    return self.field(&option.class, plan);
                }
                let options = variant.options.iter();
                let options =
                    options.map(|option| (option.ranges.clone(), self.nested(&option.class))).collect();
                self.choose(class, &variant.selector, options, None, plan);
            }
        }
    }

    fn nested(&mut self, class: &FieldClass) -> Plan {
        let mut plan = Plan::new();
        self.field(class, &mut plan);
        plan
    }

    fn framing(&self, class: &FieldClass, role: Role) -> Step {
        let Kind::Integer(integer) = &class.kind else { return Step::Uuid };
        let constant = self.ids.iter().rfind(|(location, _)| *location == self.here).map(|&(_, id)| id);
        let constant = constant.filter(|_| role == Role::EventClassId);
        match (integer.fixed, constant, self.own_slot()) {
            (Some(bits), Some(id), None) => Step::Constant(bits, id),
            (Some(bits), None, None)
                if (self.here.scope, role) == (Scope::EventHeader, Role::ClockTimestamp) =>
            {
                Step::Time(bits)
            }
            (bits, constant, save) => Step::Framing(Box::new(Framing { role, bits, constant, save })),
        }
    }

    fn word(&self, bits: Bits, plan: &mut Plan) {
        plan.extend(self.own_slot().map(Step::Save));
        if bits.reversed || bits.unit != 0 || !bits.size.is_multiple_of(8) {
            return plan.push(Step::Bits(bits));
        }
        let run = run_aligned_to(bits.alignment, plan);
        run.cells.push(Cell::new(run.size as u32, bits));
        run.size += u64::from(bits.size / 8);
    }

    fn array(&mut self, array: &Array, has_value: bool, plan: &mut Plan) {
        match (&array.length, &array.element.kind) {
            (&Length::Static(count @ ..=UNROLLED), Kind::Integer(_) | Kind::Float(_)) => {
                (0..count).for_each(|_| self.field(&array.element, plan));
            }
            (length, _) => {
                let is_stated = has_value && matches!(length, Length::Dynamic(_));
                plan.push(Step::Repeat {
                    count: self.count(length),
                    is_stated,
                    element: self.nested(&array.element),
                });
            }
        }
    }

    fn choose(
        &self,
        class: &FieldClass,
        selector: &Location,
        options: Vec<(Ranges, Plan)>,
        otherwise: Option<usize>,
        plan: &mut Plan,
    ) {
        let kind = self.scopes.find(selector).map(|class| &class.kind);
        let signed = matches!(kind, Some(Kind::Integer(integer)) if integer.signed);
        let (selector, is_stated) = (self.slots.0[selector], !is_framing(class));
        let index = RangeIndex::new(options.iter().map(|(ranges, _)| ranges));
        plan.push(Step::Choose(Box::new(Choice { selector, signed, is_stated, options, index, otherwise })));
    }

    fn count(&self, length: &Length) -> Count {
        match length {
            Length::Static(count) => Count::Fixed(*count),
            Length::Dynamic(location) => Count::InSlot(self.slots.0[location]),
        }
    }

    fn own_slot(&self) -> Option<Slot> {
        self.slots.0.get(&self.here).copied()
    }
}

fn align(alignment: u64, plan: &mut Plan) {
    if alignment > 1 {
        run_aligned_to(alignment, plan);
    }
}

/// The run at the end of `plan`, padded to `alignment`; a new one if the padding isn't known.
fn run_aligned_to(alignment: u64, plan: &mut Plan) -> &mut Run {
    let goes_on =
        |run: &Run| run.size == 0 || (alignment <= run.alignment.min(RUN_LIMIT) && run.size < RUN_LIMIT);
    if !matches!(plan.last(), Some(Step::Run(run)) if goes_on(run)) {
        plan.push(Step::Run(Run { alignment, size: 0, cells: Vec::new() }));
    }
    let Some(Step::Run(run)) = plan.last_mut() else { unreachable!("the plan ends with a run") };
    run.alignment = run.alignment.max(alignment);
    run.size = run.size.next_multiple_of(alignment.div_ceil(8));
    run
}
