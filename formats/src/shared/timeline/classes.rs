//! Works out once for each class how its events are shown.

use tracebridge_core::{
    ByClass, Error, Options, Report, Result,
    model::{Class, ClassId, EnvValue, Schema},
};

use super::{
    Look,
    arguments::arguments,
    counters::{Counters, Picker},
    facts::{Fact, Finder},
    rules::{Family, Pairing, Rules},
    survey::Survey,
};

/// Everything that the hot path needs to know about a class.
pub(super) struct Plan {
    pub look: Look,
    pub finder: Finder,
    pub pairing: Option<Pairing>,
    pub picker: Picker,
}

/// The plans of the classes that have had an event, and the options that shape them.
pub(super) struct Classes {
    plans: ByClass<Plan>,
    rules: Rules,
    counters: Counters,
    warnings: Vec<Error>,
}

impl Classes {
    pub fn new(options: &Options) -> Result<Self> {
        let (rules, counters) = (Rules::new(options.text("pair"))?, Counters::new(options.text("counters"))?);
        Ok(Self { plans: ByClass::default(), rules, counters, warnings: Vec::new() })
    }

    /// The plan of a class, and the counters that its picker refers to.
    #[inline]
    pub fn plan(&mut self, schema: &Schema, id: ClassId) -> (&Plan, &Counters) {
        let Self { plans, rules, counters, warnings } = self;
        let plan = plans.get(id.index(), || compile(schema, id, rules, counters, warnings));
        (plan, counters)
    }

    /// Decides on the counters, which makes the plans so far stale.
    pub fn settle_counters(&mut self, survey: &Survey) {
        self.counters.settle(&survey.tallies, survey.has_slices, survey.class_names.len() > 1);
        self.plans = ByClass::default();
        self.warnings.clear();
    }

    pub fn warn_of_unused_options(&mut self, report: &Report) {
        let unused = self.rules.unused().chain(self.counters.unused());
        self.warnings.drain(..).chain(unused).for_each(|warning| report.warn(warning));
    }
}

#[cold]
fn compile(
    schema: &Schema,
    id: ClassId,
    rules: &mut Rules,
    counters: &mut Counters,
    warnings: &mut Vec<Error>,
) -> Plan {
    let class = &schema[id];
    let domain = schema.traces().get(class.trace.index()).and_then(|trace| trace.env("domain"));
    let mut pairing =
        rules.pairing(&class.name, matches!(domain, Some(EnvValue::Text(text)) if text == "kernel"));
    let finder = Finder::new(class, pairing.as_ref().and_then(|pairing| pairing.key.as_deref()));
    if let Some(lacking) =
        pairing.take_if(|pairing| pairing.family == Family::Keyed && !finder.has(Fact::Key))
    {
        warnings.push(Rules::missing_key(&class.name, &lacking.key.unwrap_or_default()));
    }
    let arguments = arguments(class, &finder, pairing.is_some());
    let picker = counters.picker(&class.name, &arguments);
    let look = Look {
        class: id,
        name: class.name.clone(),
        begin_name: pairing.as_ref().map_or(&class.name, |pairing| &pairing.name).clone(),
        category: class.category.clone().filter(|category| !category.is_empty()),
        fields: arguments.into_iter().map(|argument| (argument.key, argument.ty)).collect(),
        notes: notes(class),
    };
    Plan { look, finder, pairing, picker }
}

fn notes(class: &Class) -> Vec<(&'static str, String)> {
    let level = class.level.map(|level| ("@level", level.name().to_owned()));
    let place = class.location.as_ref().filter(|place| !place.file.is_empty());
    level
        .into_iter()
        .chain(place.map(|place| ("@source", format!("{}:{}", place.file, place.line))))
        .collect()
}
