//! Builds one reader on others: retiming, merging and filtering.

use std::sync::Arc;

use super::{
    Reader,
    combine::{Combined, Member, Retiming},
    reader::{About, Reopen},
};
use crate::{
    compare::Census,
    data::Batch,
    diagnostics::{Error, Report, Result, codes},
    format::{Order, Source, Upstream},
    model::Clock,
    stages::{CountLimit, DropFields, Filter, Select},
};

/// How to line up traces that are merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Align {
    /// By their clocks, which must count from the same moment.
    #[default]
    Clocks,
    /// As if all their clocks counted from the same moment.
    Origin,
    /// So that each starts when the first one does.
    Start,
}

impl Reader {
    /// Merges traces by time, each with a change to its clocks. A single trace is only retimed.
    pub fn merge(mut inputs: Vec<(Reader, Retiming)>, align: Align) -> Result<Self> {
        if let [(reader, retiming)] = &inputs[..]
            && reader.schema().clocks().iter().all(|clock| retiming.apply(clock) == **clock)
        {
            return Ok(inputs.remove(0).0);
        }
        if inputs.len() > 1 {
            line_up(&mut inputs, align)?;
            // Babeltrace breaks ties by these ids, and so does a source that holds several traces.
            inputs.sort_by_cached_key(|(reader, _)| {
                let uid = reader.schema().traces().first().and_then(|trace| trace.uid.clone());
                (uid.is_none(), uid)
            });
        }
        let (mut about, mut members, mut reopeners, mut ends) =
            (About::default(), Vec::new(), Vec::new(), Vec::new());
        let mut folders = folders(&inputs).into_iter();
        for (reader, retiming) in inputs {
            let (mut own, folder) = (About::default(), folders.next());
            let source = reader.into_member(&mut own);
            describe(&retiming).into_iter().for_each(|step| own.plan.then(step));
            reopeners.push(own.reopen.take().map(|reopen| (reopen, retiming.clone())));
            about.absorb(own);
            ends.extend(about.plan.last());
            members.push(Member { source, retiming, folder });
        }
        if members.len() > 1 {
            about.plan.after(ends, "merge by time");
            about.format = "";
        }
        about.reopen = reopeners.into_iter().collect::<Option<Vec<_>>>().map(reopen_all);
        Ok(Self::assemble(Box::new(Combined::new(members)), about))
    }

    /// Keeps only what passes `filter`. Filters that match nothing are warned of in `report`.
    pub fn filter(mut self, filter: &Filter, report: &Report) -> Result<Self> {
        if filter.selects() {
            let mut start = None;
            let mut select = Select::new(filter, report, || match start {
                Some(nanos) => Ok(nanos),
                None => Ok(*start.insert(self.first_nanos(&Retiming::default())?.unwrap_or(0))),
            })?;
            // A source that cannot be opened again has to be read whole, to tell of its range.
            if let (Some(window), Some(reopen)) = (select.window(self.schema()), self.about().reopen.clone())
            {
                self.narrow(&window);
                select.survey = Some(Box::new(move || survey(&mut *reopen()?)));
            }
            self = self.then(select)?;
        }
        if !filter.dropped_fields.is_empty() {
            self = self.then(DropFields::new(&filter.dropped_fields, report))?;
        }
        filter.limit.into_iter().try_fold(self, |reader, left| reader.then(CountLimit { left }))
    }

    /// When the first event that has a time happens, on clocks changed by `retiming`.
    fn first_nanos(&mut self, retiming: &Retiming) -> Result<Option<i128>> {
        let first_in = |batch: &Batch| {
            let (head, raw) = batch.events().find_map(|event| Some((event.head, event.head.time?)))?;
            let clock = batch.schema()[head.stream].clock.map(|clock| retiming.apply(&batch.schema()[clock]));
            Some(clock.unwrap_or_default().timebase().nanos(raw))
        };
        let Some(reopen) = &self.about().reopen else { return self.peek(first_in) };
        let (mut source, mut batch) = (reopen()?, Batch::default());
        // Damage is for the real reading to report.
        while source.read(&mut batch).unwrap_or(false) && first_in(&batch).is_none() {}
        Ok(first_in(&batch))
    }
}

fn line_up(inputs: &mut [(Reader, Retiming)], align: Align) -> Result<()> {
    let clocks = |(reader, _): &(Reader, Retiming)| reader.schema().clocks().to_vec();
    let Some((leader, lead_clock)) =
        inputs.iter().enumerate().find_map(|(at, it)| Some((at, clocks(it).first()?.clone())))
    else {
        return Ok(());
    };
    let is_related =
        |own: Vec<Arc<Clock>>| own.is_empty() || own.iter().any(|clock| clock.relates_to(&lead_clock));
    let stranger = inputs[leader + 1..].iter().find(|input| !is_related(clocks(input)));
    if let (Some((stranger, _)), Align::Clocks) = (stranger, align) {
        let cause = format!("its clock is not related to that of {}", inputs[leader].0.name().display());
        let remedy =
            "pass --align start to start them together, or --align origin to take their times as they are";
        return Err(Error::invalid(codes::UNRELATED_CLOCKS, cause).in_file(stranger.name()).remedy(remedy));
    }
    if stranger.is_some() {
        let name = lead_clock.origin.clone().or((!lead_clock.unix_epoch).then(|| "aligned".to_owned()));
        inputs
            .iter_mut()
            .for_each(|(_, retiming)| retiming.origin = Some((lead_clock.unix_epoch, name.clone())));
    }
    let mut common_start = None;
    for (reader, retiming) in inputs.iter_mut().filter(|_| align == Align::Start) {
        // The user's own shift comes on top.
        if let Some(start) = reader.first_nanos(&Retiming { shift: 0, ..retiming.clone() })? {
            retiming.shift += *common_start.get_or_insert(start) - start;
        }
    }
    Ok(())
}

/// A different folder name for each of several inputs.
fn folders(inputs: &[(Reader, Retiming)]) -> Vec<String> {
    let stem = |reader: &Reader| {
        reader.name().file_stem().map_or("trace".into(), |stem| stem.to_string_lossy().into_owned())
    };
    let stems: Vec<_> = inputs.iter().filter(|_| inputs.len() > 1).map(|(reader, _)| stem(reader)).collect();
    crate::json::unique_keys(stems.iter().map(String::as_str)).into_iter().map(String::from).collect()
}

fn describe(retiming: &Retiming) -> Vec<String> {
    let frequency =
        retiming.frequency.or(retiming.default_frequency).map(|hertz| format!("count cycles at {hertz} Hz"));
    frequency
        .into_iter()
        .chain((retiming.shift != 0).then(|| format!("shift by {} ns", retiming.shift)))
        .collect()
}

fn reopen_all(members: Vec<(Reopen, Retiming)>) -> Reopen {
    Arc::new(move || {
        let open = |(reopen, retiming): &(Reopen, Retiming)| {
            Ok(Member { source: reopen()?, retiming: retiming.clone(), folder: None })
        };
        Ok(Box::new(Combined::new(members.iter().map(open).collect::<Result<_>>()?)))
    })
}

fn survey(source: &mut (dyn Upstream + 'static)) -> Result<(Census, Arc<crate::model::Schema>)> {
    let (mut census, mut batch) = (Census::default(), Batch::default());
    source.set_order(Order::PerStream);
    while source.read(&mut batch)? {
        census.add(&batch);
    }
    Ok((census, Arc::clone(source.schema())))
}
