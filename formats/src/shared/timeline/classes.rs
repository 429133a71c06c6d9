//! Works out once for each class how its events are shown.

use tracebridge_core::{
    ByClass, Finder, Options, Report, Result,
    model::{Class, ClassId, Field, Phase, Role, Schema, Semantics},
};

use super::{
    Look,
    arguments::{arguments, split_off_exit},
    counters::{Counters, Picker},
    places::Host,
    series::Series,
    survey::Survey,
};

/// Everything that the hot path needs to know about a class.
pub(super) struct Plan {
    pub look: Look,
    pub semantics: Semantics,
    pub finder: Finder,
    pub host: Host,
    /// Whether its trace is a timeline itself.
    pub is_timeline: bool,
    pub series: Series,
    /// Whether its events carry something that no other format can show.
    pub has_unread: bool,
    pub picker: Picker,
    /// For the numbers of a span's exit, which hold from its end on.
    pub exit_picker: Picker,
}

/// The plans of the classes that have had an event, and the options that shape them.
pub(super) struct Classes {
    plans: ByClass<Plan>,
    counters: Counters,
}

impl Classes {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self { plans: ByClass::default(), counters: Counters::new(options.text("counters"))? })
    }

    /// The plan of a class, and the counters that its picker refers to.
    #[inline]
    pub fn plan(&mut self, schema: &Schema, id: ClassId) -> (&Plan, &Counters) {
        let Self { plans, counters } = self;
        (plans.get(id.index(), || compile(schema, id, counters)), counters)
    }

    /// Decides on the counters, which makes the plans so far stale.
    pub fn settle_counters(&mut self, survey: &Survey) {
        self.counters.settle(&survey.tallies, survey.has_slices, survey.class_names.len() > 1);
        self.plans = ByClass::default();
    }

    pub fn warn_of_unused_options(&self, report: &Report) {
        self.counters.unused().for_each(|warning| report.warn(warning));
    }
}

#[cold]
fn compile(schema: &Schema, id: ClassId, counters: &mut Counters) -> Plan {
    let class = &schema[id];
    let semantics = class.semantics.as_deref().cloned().unwrap_or_default();
    let finder = Finder::of(class, &semantics);
    let arguments = arguments(class, &semantics, &finder);
    // Counters go by the names that the events had before they were joined.
    let (own, exit) =
        if semantics.joins.len() == 2 { split_off_exit(&arguments) } else { (&arguments[..], Vec::new()) };
    let picker = counters.picker(semantics.joins.first().unwrap_or(&class.name), own);
    let exit_picker = counters.picker(semantics.joins.last().unwrap_or(&class.name), &exit);
    let look = Look {
        class: id,
        name: if class.name.is_empty() && semantics.phase == Phase::End {
            "end".to_owned()
        } else {
            class.name.clone()
        },
        category: class.category.clone().filter(|category| !category.is_empty()),
        fields: arguments.into_iter().map(|argument| (argument.key, argument.ty)).collect(),
        notes: notes(class),
    };
    let is_unread =
        |(role, field): (Role, &Field)| semantics.unread.contains(&Semantics::path(role, &field.name));
    Plan {
        look,
        finder,
        host: schema.host_of(class.trace),
        is_timeline: schema.is_timeline(class.trace),
        series: Series::of(class, &semantics),
        has_unread: class.fields().any(is_unread),
        semantics,
        picker,
        exit_picker,
    }
}

fn notes(class: &Class) -> Vec<(&'static str, String)> {
    let level = class.level.map(|level| ("@level", level.name().to_owned()));
    let place = class.location.as_ref().filter(|place| !place.file.is_empty());
    level
        .into_iter()
        .chain(place.map(|place| ("@source", format!("{}:{}", place.file, place.line))))
        .collect()
}
