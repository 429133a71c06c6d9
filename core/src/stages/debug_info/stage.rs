//! Takes each event through the stage: learns what it says about binaries, and adds what they say about it.

use std::{mem, sync::Arc};

use super::{
    DebugInfo,
    copies::LOCATION,
    learn::CodeEvent,
    plan::{ADDRESS, CodePlan, HAS_BUILD_ID, KERNEL_FRAMES, OWN_ADDRESS, PROCESS, Plan},
    processes::{ProcessId, Processes},
    recent::Recent,
    resolver::{Lookup, Resolver},
    table::Action,
};
use crate::{
    data::{Batch, Entry, Event, values::PutValues},
    diagnostics::{Error, Report, Result, codes},
    format::{Effects, Flow, Stage},
    model::{Class, Hints, Mark, MarkKind, Schema, Stream, Trace},
    stages::{Filter, Profile},
};

/// Among so many events after a load, its build id is looked for.
const LOOK_AHEAD: usize = 1024;

/// Does what [`Filter::debug_info`] asks for.
pub(crate) struct NameAddresses {
    profiles: Vec<Profile>,
    field_name: String,
    names_calls: bool,
    /// By class.
    plans: Vec<Option<Plan>>,
    /// By trace: whether its classes change, so that no hint describes it any more.
    is_changed: Vec<bool>,
    after: Arc<Schema>,
    processes: Processes,
    resolver: Resolver,
    recent: Recent,
    /// From a load on, whose build id has not come yet.
    held: Batch,
    spare: Batch,
    has_addresses: bool,
    has_old_locations: bool,
    has_loads: bool,
    has_warned: bool,
    report: Report,
}

impl NameAddresses {
    pub(crate) fn new(
        settings: &DebugInfo,
        filter: &Filter,
        built_in: &[&str],
        report: &Report,
    ) -> Result<Self> {
        for folder in [&settings.dir, &settings.target_prefix].into_iter().flatten() {
            if !folder.is_dir() && !folder.as_os_str().is_empty() {
                warn_once(
                    report,
                    Error::invalid(codes::MISSING_BINARY, "there is no such folder").in_file(folder),
                );
            }
        }
        let built_in = built_in.iter().map(|text| Profile::parse(text));
        Ok(Self {
            profiles: filter.profiles.iter().cloned().map(Ok).chain(built_in).collect::<Result<_>>()?,
            field_name: settings.field_name.clone().unwrap_or_else(|| LOCATION.to_owned()),
            names_calls: filter.joins(),
            plans: Vec::new(),
            is_changed: Vec::new(),
            after: Arc::default(),
            processes: Processes::default(),
            resolver: Resolver::new(settings),
            recent: Recent::default(),
            held: Batch::default(),
            spare: Batch::default(),
            has_addresses: false,
            has_old_locations: false,
            has_loads: false,
            has_warned: false,
            report: report.clone(),
        })
    }

    fn plan(&self, class: &Class, schema: &Schema) -> Option<Plan> {
        let mut tables = self.profiles.iter().filter_map(|profile| profile.code_for(class.trace, schema));
        tables.find_map(|code| Plan::new(class, code, &self.field_name, self.names_calls))
    }

    /// Appends what `input` gives to `out`, and holds the rest from a load on whose build id may still come.
    fn pass(&mut self, input: &Batch, is_last: bool, out: &mut Batch) {
        let mut entries = input.entries();
        let mut next = 0;
        while let Some(entry) = entries.next() {
            let event = match entry {
                Entry::Event(event) => event,
                Entry::Mark(mark) => {
                    self.pass_mark(mark, out);
                    continue;
                }
            };
            next += 1;
            let mut build_id = None;
            if let Some(load) = self.load_with_build_id(event) {
                let end = input.len().min(next + LOOK_AHEAD);
                build_id = input.events_in(next..end).find_map(|later| self.build_id_of(later, load));
                if build_id.is_none() && end < next + LOOK_AHEAD && !is_last {
                    return [entry].into_iter().chain(entries).for_each(|entry| self.held.push_entry(entry));
                }
            }
            self.pass_event(event, build_id, out);
        }
    }

    fn pass_mark(&self, mark: &Mark, out: &mut Batch) {
        let is_changed = match mark.stream {
            Some(stream) => self.is_changed[self.after[stream].trace.index()],
            None => self.is_changed.contains(&true),
        };
        if !is_changed {
            out.push_mark(mark.clone());
        } else if mark.kind != MarkKind::Note {
            out.push_mark(Mark { hints: Hints::default(), ..mark.clone() });
        }
    }

    /// If `event` does `action`: its process, and what it tells.
    #[inline]
    fn process_and_plan(&self, event: Event<'_>, action: Action) -> Option<(ProcessId, &CodePlan)> {
        let plan = self.plans[event.head.class.index()].as_ref().filter(|plan| plan.does(action))?;
        let code_plan = plan.code_plan.as_ref()?;
        let process = code_plan.finder.read(event.values).word(PROCESS)?;
        Some(((self.after[event.head.class].trace, process), code_plan))
    }

    /// The process and the address of a load that promises a build id.
    ///
    /// The load's own address may lie in the binary, and must not be named by a file of another build.
    #[inline]
    fn load_with_build_id(&self, event: Event<'_>) -> Option<(ProcessId, u64)> {
        let (process, code_plan) = self.process_and_plan(event, Action::Load)?;
        let facts = code_plan.finder.read(event.values);
        let is_recorded = || {
            let mut classes = self.plans.iter().zip(self.after.classes());
            classes.any(|(plan, class)| {
                class.trace == process.0 && plan.iter().any(|it| it.does(Action::BuildId))
            })
        };
        (facts.word(HAS_BUILD_ID)? != 0 && is_recorded()).then_some((process, facts.word(ADDRESS)?))
    }

    fn build_id_of(&self, event: Event<'_>, load: (ProcessId, u64)) -> Option<Vec<u8>> {
        let (process, code_plan) = self.process_and_plan(event, Action::BuildId)?;
        ((process, code_plan.finder.read(event.values).word(ADDRESS)?) == load)
            .then(|| code_plan.build_id(event.values))?
    }

    #[inline]
    fn pass_event(&mut self, event: Event<'_>, build_id: Option<Vec<u8>>, out: &mut Batch) {
        let Some(plan) = &self.plans[event.head.class.index()] else {
            return out.push(event.head, event.values);
        };
        let site = plan.site.read(event.values);
        let trace = self.after[event.head.class].trace;
        let own_address = site.word(OWN_ADDRESS);
        if let Some(code_plan) = plan.code_plan.as_ref().filter(|code_plan| code_plan.action != Action::Call)
        {
            self.recent.forget();
            self.has_loads |= code_plan.action == Action::Load;
            CodeEvent { trace, code_plan, values: event.values, own_address, build_id }
                .apply(&mut self.processes);
        }
        self.has_addresses |= plan.adds_fields();
        self.has_old_locations |= plan.has_location;
        let mut cursor = event.cursor();
        let values = out.values_mut();
        values.extend_from_slice(cursor.skip_fields(&plan.front));
        let pid = site.word(PROCESS);
        let mut put = |lookup, address: Option<u64>, values: &mut Vec<u8>| {
            let Some((pid, address)) = pid.zip(address) else {
                return self.resolver.put(lookup, None, address.unwrap_or(0), values);
            };
            self.recent.put(((trace, pid), address, lookup), values, |values| {
                self.resolver.put(lookup, self.processes.find((trace, pid), address), address, values);
            });
        };
        if plan.adds_location {
            put(if plan.is_sampled { Lookup::Sample } else { Lookup::Location }, own_address, values);
        }
        if let Some(stack) = &plan.stack {
            let addresses = stack.words(event.values);
            values.put_word(addresses.len() as u64);
            let innermost = site.word(KERNEL_FRAMES).unwrap_or(0);
            for (depth, address) in (0..).zip(addresses) {
                put(if depth > innermost { Lookup::Caller } else { Lookup::Function }, Some(address), values);
            }
        }
        if let Some(call) = plan.code_plan.as_ref().filter(|_| plan.adds_function) {
            put(Lookup::Function, call.finder.read(event.values).word(ADDRESS), values);
        }
        values.extend_from_slice(cursor.rest());
        out.commit(event.head);
    }

    fn warn_of_binaries(&mut self) {
        if mem::replace(&mut self.has_warned, true) {
            return;
        }
        self.resolver.binaries.warnings().into_iter().for_each(|warning| warn_once(&self.report, warning));
        if self.processes.has_forgotten {
            let cause =
                "there are too many processes, so the addresses of some that were long quiet may be unnamed";
            warn_once(&self.report, Error::invalid(codes::OVER_LIMIT, cause));
        }
    }
}

/// A conversion may read its input twice.
fn warn_once(report: &Report, warning: Error) {
    let own = warning.finding();
    if !report.findings().iter().any(|said| (&said.cause, &said.file) == (&own.cause, &own.file)) {
        report.warn(warning);
    }
}

impl Stage for NameAddresses {
    fn describe(&self) -> String {
        "name each event's address by its binary".to_owned()
    }

    /// It sees to hints and formats itself, so that traces without addresses stay native.
    fn effects(&self) -> Effects {
        Effects { holds_events: true, needs_trace_order: true, needs_history: true, ..Effects::default() }
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        let known = self.plans.len();
        for class in &before.classes()[known..] {
            self.plans.push(self.plan(class, before));
        }
        let after = Arc::make_mut(&mut self.after);
        for (index, trace) in before.traces().iter().enumerate().skip(after.traces().len()) {
            let own =
                before.classes().iter().zip(&self.plans).filter(|(class, _)| class.trace.index() == index);
            let mut changes = own.map(|(_, plan)| plan.as_ref().is_some_and(Plan::adds_fields)).peekable();
            let is_changed = changes.peek().is_none() || changes.any(|adds| adds);
            self.is_changed.push(is_changed);
            after.add_trace(match is_changed {
                true => {
                    Arc::new(Trace { format: String::new(), hints: Hints::default(), ..Trace::clone(trace) })
                }
                false => Arc::clone(trace),
            });
        }
        for clock in &before.clocks()[after.clocks().len()..] {
            after.add_clock(Arc::clone(clock));
        }
        for stream in &before.streams()[after.streams().len()..] {
            let mut stream = Stream::clone(stream);
            if self.is_changed[stream.trace.index()] {
                stream.hints = Hints::default();
            }
            after.add_stream(stream);
        }
        for (class, plan) in before.classes().iter().zip(&self.plans).skip(known) {
            let mut class = Class::clone(class);
            if self.is_changed[class.trace.index()] {
                class.hints = Hints::default();
            }
            plan.iter().for_each(|plan| plan.extend(&mut class, &self.field_name));
            after.add_class(class);
        }
        Ok(Arc::clone(&self.after))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        let mut input = mem::take(&mut self.spare);
        if self.held.is_empty() {
            mem::swap(&mut input, batch);
        } else {
            input = mem::take(&mut self.held);
            batch.entries().for_each(|entry| input.push_entry(entry));
        }
        batch.clear();
        self.pass(&input, false, batch);
        self.spare = input;
        Ok(Flow::Continue)
    }

    fn drain(&mut self, batch: &mut Batch) -> Result<()> {
        let held = mem::take(&mut self.held);
        self.pass(&held, true, batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.warn_of_binaries();
        if self.has_old_locations {
            let name = &self.field_name;
            let cause = format!("events already have `{name}`, which stays as it is, even where it is empty");
            let remedy = format!(
                "to name them anew, first convert with --drop-field {name}, or start from the original"
            );
            warn_once(&self.report, Error::invalid(codes::NO_MATCH, cause).remedy(remedy));
        }
        let cause = match (self.has_addresses, self.has_loads) {
            (false, _) if self.has_old_locations => return Ok(()),
            (true, true) => return Ok(()),
            (true, false) => "no event says where a binary was loaded, so no address is named",
            (false, _) => "no event has a process and an address",
        };
        let remedy = "record the process and the address of each event, and the loading of binaries";
        warn_once(&self.report, Error::invalid(codes::NO_MATCH, cause).remedy(remedy));
        Ok(())
    }

    fn metadata_text(&self, before: Option<Vec<u8>>) -> Option<Vec<u8>> {
        before.filter(|_| !self.is_changed.contains(&true))
    }
}

/// A later stage may stop before this one is finished, as a limit on the events does.
impl Drop for NameAddresses {
    fn drop(&mut self) {
        self.warn_of_binaries();
    }
}
