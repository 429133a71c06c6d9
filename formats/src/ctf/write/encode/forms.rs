//! The forms in which an event header can state one event class.
//!
//! A header is any struct in which the last id field read counts, and earlier ones may only select
//! a variant's option. So a form is a value for each id field on one way through the variants.

use crate::ctf::{
    metadata::tree::{FieldClass, Kind, Location, Role, Scope, Variant, VariantOption},
    write::walk::covers,
};

/// More ways than this through a header are not tried.
const MOST_WAYS: usize = 64;

/// One way to state an event class.
pub(crate) struct Form {
    /// The value of each id field.
    pub(crate) ids: Vec<(Location, u64)>,
    /// The bits of its widest time field.
    pub(crate) time_bits: u8,
}

/// The forms of `header` that hold `id`, in the order of the options.
pub(crate) fn forms(header: Option<&FieldClass>, id: u64) -> Vec<Form> {
    let mut ways = vec![Way::default()];
    if let Some(header) = header {
        ways = follow(header, &mut Vec::new(), ways);
    }
    ways.iter().filter_map(|way| way.form(id)).collect()
}

/// The option that a selector of `value` chooses.
pub(super) fn option_for(variant: &Variant, value: u64) -> Option<&VariantOption> {
    variant.options.iter().find(|option| covers(&option.ranges, value.into()))
}

#[derive(Clone, Default)]
struct Way<'a> {
    ids: Vec<IdField<'a>>,
    time_bits: u8,
}

#[derive(Clone)]
struct IdField<'a> {
    location: Location,
    bits: u8,
    /// The options that it has to select.
    selects: Vec<(&'a Variant, &'a VariantOption)>,
}

impl IdField<'_> {
    fn holds(&self, value: u64) -> bool {
        let selects = |&(variant, option): &(&Variant, &VariantOption)| {
            option_for(variant, value).is_some_and(|chosen| std::ptr::eq(chosen, option))
        };
        u128::from(value) >> self.bits == 0 && self.selects.iter().all(selects)
    }

    /// A value that leads the right way.
    fn any_value(&self) -> Option<u64> {
        let ranges = self.selects.iter().flat_map(|(_, option)| &option.ranges);
        let bounds = ranges.flat_map(|&(low, high)| [low, high]).filter_map(|bound| bound.try_into().ok());
        bounds.chain([0]).find(|&value| self.holds(value))
    }
}

impl Way<'_> {
    fn form(&self, id: u64) -> Option<Form> {
        let value = |(index, field): (usize, &IdField<'_>)| {
            let is_last = index + 1 == self.ids.len();
            let value = if is_last { field.holds(id).then_some(id) } else { field.any_value() };
            Some((field.location.clone(), value?))
        };
        let ids = self.ids.iter().enumerate().map(value).collect::<Option<_>>()?;
        Some(Form { ids, time_bits: self.time_bits })
    }
}

/// Extends each of `ways` through `class`, which lies at `path`.
fn follow<'a>(class: &'a FieldClass, path: &mut Vec<String>, mut ways: Vec<Way<'a>>) -> Vec<Way<'a>> {
    match &class.kind {
        Kind::Integer(integer) => {
            let bits = integer.fixed.map_or(64, |bits| bits.size);
            for way in &mut ways {
                if class.roles.contains(&Role::EventClassId) {
                    let location = Location { scope: Scope::EventHeader, path: path.clone() };
                    way.ids.push(IdField { location, bits, selects: Vec::new() });
                } else if class.roles.contains(&Role::ClockTimestamp) {
                    way.time_bits = way.time_bits.max(bits);
                }
            }
            ways
        }
        Kind::Struct(structure) => structure.members.iter().fold(ways, |ways, member| {
            path.push(member.name.clone());
            let ways = follow(&member.class, path, ways);
            path.pop();
            ways
        }),
        Kind::Array(array) => follow(&array.element, path, ways),
        Kind::Optional(optional) => [follow(&optional.content, path, ways.clone()), ways].concat(),
        Kind::Variant(variant) => {
            let through = |option| {
                let mut ways = ways.clone();
                let selectors = ways.iter_mut().flat_map(|way| &mut way.ids);
                for selector in selectors.filter(|field| field.location == variant.selector) {
                    selector.selects.push((variant, option));
                }
                follow(&option.class, path, ways)
            };
            variant.options.iter().flat_map(through).take(MOST_WAYS).collect()
        }
        _ => ways,
    }
}
