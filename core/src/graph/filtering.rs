//! Builds a reader that selects events and edits them.

use std::sync::Arc;

use super::{Reader, combine::Retiming, reader::Reopen, stage_runner::StageRunner};
use crate::{
    compare::Census,
    data::Batch,
    diagnostics::{Report, Result},
    format::{Order, ReadContext, Source, Stage, Upstream},
    model::Schema,
    stages::{
        ByTime, ChooseFields, Conceal, CountLimit, DebugInfo, Edit, EditSummary, Filter, KeepTraces, Redact,
        Rewrite, Select, Ties, TimeWindow, Understand,
    },
};

/// How many batches of a pipe are held back while a field to redact has not been seen.
const MOST_HELD_BATCHES: usize = 256;

impl Reader {
    /// Keeps only what passes `filter`, and edits that. Filters that match nothing are warned of in `report`.
    pub fn filter(mut self, filter: &Filter, report: &Report) -> Result<Self> {
        let filter = &Filter { payload_name: self.payload_name(), ..filter.clone() };
        // A second look at the input would not see the fields that name addresses.
        let reopen = self.about().reopen.clone().filter(|_| filter.debug_info.is_none());
        self = self.understand_and_select(filter, report)?;
        if let Some(stage) = KeepTraces::new(&filter.traces, self.schema()) {
            self = self.then(stage)?;
        }
        // Before the edits, so that they come to their end and report.
        if let Some(left) = filter.limit {
            self = self
                .then(CountLimit { left, spares_declarations: filter.stands_alone || filter.for_timeline })?;
        }
        if let Some(stage) = Conceal::new(filter) {
            self = self.then(stage)?;
        }
        if !(filter.dropped_fields.is_empty() && filter.kept_fields.is_empty()) {
            self = self.edit(ChooseFields::new(filter, report))?;
        }
        if filter.anonymize || !filter.redacted_fields.is_empty() {
            self.about_mut().inputs.add_files(filter.key.file.clone());
            let redact = Redact::new(filter, &self.about().registry, report)?;
            self = self.redact(&redact, reopen)?;
        }
        Ok(self)
    }

    /// Drops and replaces fields as `edit` says. The trace stays an ordinary one of its format.
    pub fn edit(self, edit: impl Edit + 'static) -> Result<Self> {
        let stage = Rewrite::new(edit, &self.about().registry);
        self.rewrite(stage)
    }

    /// What redacting or anonymizing has done, if a filter asked for either.
    pub fn edit_summary(&self) -> Option<EditSummary> {
        self.about().edit_summary.clone()
    }

    /// What the formats of all its traces call a payload, if they agree.
    fn payload_name(&self) -> Option<&'static str> {
        let registry = &self.about().registry;
        let mut names =
            self.schema().traces().iter().map(|trace| registry.of_trace(trace)?.info().payload_name);
        let first = names.next()??;
        names.all(|name| name == Some(first)).then_some(first)
    }

    fn rewrite(mut self, stage: Rewrite) -> Result<Self> {
        self.about_mut().is_edited = true;
        self.then(stage)
    }

    fn understand_and_select(mut self, filter: &Filter, report: &Report) -> Result<Self> {
        let mut start = None;
        let window = TimeWindow::new(filter, || match start {
            Some(nanos) => Ok(nanos),
            None => Ok(*start.insert(self.first_nanos(&Retiming::default())?.unwrap_or(0))),
        })?;
        if let Some(settings) = &filter.debug_info {
            self = self.name_addresses(settings, filter, report)?;
        }
        let understand =
            filter.understands().then(|| self.understanding(filter, &window, report)).transpose()?;
        let mut select = filter.selects().then(|| Select::new(filter, window.clone(), report));
        if self.schema().has_timeline() && !self.about().is_capture {
            return self.sort_and_select(filter, window, understand, select);
        }
        // A source that cannot be opened again has to be read whole, to tell of its range.
        if let (Some(select), Some(reopen)) = (&mut select, self.about().reopen.clone())
            && understand.as_ref().is_none_or(|stage| !stage.needs_history)
            && let Some(window) =
                select.window(self.schema(), self.about().skips_classes && understand.is_none())
        {
            self.narrow(&window);
            select.survey = Some(Box::new(move || survey(&mut *reopen()?)));
        }
        self.run_in_turn(filter, understand, select)
    }

    /// The same for a timeline, which has to be sorted before its begins and ends make sense.
    fn sort_and_select(
        mut self,
        filter: &Filter,
        window: TimeWindow,
        mut understand: Option<Understand>,
        mut select: Option<Select>,
    ) -> Result<Self> {
        let context = self.about().context.clone().unwrap_or_default();
        let reopen = self.about().reopen.clone();
        // The user's rules may give any event a meaning for others.
        let can_skip = reopen.is_some() && filter.pairs.is_empty() && filter.profiles.is_empty();
        let window = Some(window).filter(|_| can_skip && filter.has_window());
        if let (Some(select), Some(reopen)) = (&mut select, reopen) {
            select.survey = Some(Box::new(move || survey(&mut *reopen()?)));
        }
        if let Some(stage) = &mut understand {
            stage.sort_timelines(&context.temp_dir, context.threads);
            stage.skip_outside(window);
        } else if filter.stands_alone {
            let mut stage = ByTime::of(Ties::AsStored, &context);
            stage.window = window;
            self = self.then(stage)?;
        }
        select.iter_mut().for_each(Select::expect_sorted_timeline);
        self.run_in_turn(filter, understand, select)
    }

    fn run_in_turn(
        mut self,
        filter: &Filter,
        understand: Option<Understand>,
        select: Option<Select>,
    ) -> Result<Self> {
        if let Some(stage) = understand {
            self = self.then(stage)?;
            self.about_mut().has_spans |= filter.joins();
            self.about_mut()
                .inputs
                .add_files(filter.profiles.iter().filter_map(|profile| profile.file.clone()));
        }
        match select {
            Some(select) => {
                self.about_mut().filter_mistake = Arc::clone(&select.mistake);
                self.then(select)
            }
            None => Ok(self),
        }
    }

    #[cfg(feature = "debug-info")]
    fn name_addresses(self, settings: &DebugInfo, filter: &Filter, report: &Report) -> Result<Self> {
        let stage =
            crate::stages::NameAddresses::new(settings, filter, self.about().registry.profiles(), report)?;
        self.then(stage)
    }

    #[cfg(not(feature = "debug-info"))]
    fn name_addresses(self, _: &DebugInfo, _: &Filter, _: &Report) -> Result<Self> {
        Err(crate::Error::unsupported("this build cannot read debug information")
            .remedy("turn on the cargo feature `debug-info`"))
    }

    fn understanding(&self, filter: &Filter, window: &TimeWindow, report: &Report) -> Result<Understand> {
        let mut stage = Understand::new(filter, self.about().registry.profiles(), report)?;
        if self.about().is_capture {
            stage.skip_survey();
        }
        stage.clip_runs_to(window.clone());
        stage.adapt(self.schema())?;
        // Classes that are still to come may have a history.
        stage.needs_history |= self.schema().classes().is_empty();
        Ok(stage)
    }

    /// A misspelt field has to fail before any event is shown. Where the schema comes with the
    /// events, that takes a look ahead: into the whole input if it can be opened again.
    fn redact(self, redact: &Redact, reopen: Option<Reopen>) -> Result<Self> {
        let registry = self.about().registry.clone();
        let mut reader = self.rewrite(redact.stage(&registry))?;
        reader.about_mut().edit_summary = Some(redact.summary.clone());
        if redact.has_all_matched() {
            return Ok(reader);
        }
        if let Some(reopen) = reopen {
            let stage = Box::new(redact.trial_stage(&registry));
            let trial: &mut dyn Upstream = &mut StageRunner::new(reopen()?, stage, &ReadContext::default())?;
            let mut batch = Batch::default();
            while !redact.has_all_matched() && trial.read(&mut batch).map_err(|it| reader.name_file(it))? {}
        } else {
            let mut held = 0;
            reader.peek(|_| {
                held += 1;
                (redact.has_all_matched() || held == MOST_HELD_BATCHES).then_some(())
            })?;
        }
        Ok(reader)
    }
}

fn survey(source: &mut (dyn Upstream + 'static)) -> Result<(Census, Arc<Schema>)> {
    let (mut census, mut batch) = (Census::default(), Batch::default());
    source.set_order(Order::PerStream);
    while source.read(&mut batch)? {
        census.add(&batch);
    }
    Ok((census, Arc::clone(source.schema())))
}
