//! Builds one reader on others: retiming and merging.

use std::sync::Arc;

use super::{
    Reader,
    combine::{Combined, Member, Retiming},
    pieces,
    reader::{About, Reopen},
};
use crate::{
    data::Batch,
    diagnostics::{Error, Result, codes},
    format::{Source, Upstream},
    model::{Clock, Stream},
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
    ///
    /// With [`Align::Clocks`], pieces of one recording are joined. A packet that several of them have counts once.
    pub fn merge(mut inputs: Vec<(Reader, Retiming)>, align: Align) -> Result<Self> {
        if align == Align::Clocks {
            inputs = pieces::join(inputs)?;
            borrow_dates(&mut inputs);
        }
        if let [(reader, retiming)] = &inputs[..]
            && reader.schema().clocks().iter().all(|clock| retiming.apply(clock) == **clock)
        {
            return Ok(inputs.remove(0).0);
        }
        if inputs.len() > 1 {
            line_up(&mut inputs, align)?;
        }
        sort_for_ties(&mut inputs, |(reader, _)| reader);
        let folders = folders(&inputs);
        Ok(Self::combine(inputs, folders))
    }

    /// Merges `inputs` by their times as they are. Each gets the next of `folders`, if there is one.
    pub(super) fn combine(inputs: Vec<(Reader, Retiming)>, folders: Vec<Option<String>>) -> Self {
        let mut about = About::default();
        let mut members = Vec::new();
        let mut reopeners = Vec::new();
        let mut ends = Vec::new();
        let mut folders = folders.into_iter();
        for (reader, retiming) in inputs {
            let mut own = About::default();
            let source = reader.into_member(&mut own);
            describe(&retiming).into_iter().for_each(|step| own.plan.then(step));
            reopeners.push(own.reopen.take().map(|reopen| (reopen, retiming.clone())));
            about.absorb(own);
            ends.extend(about.plan.last());
            members.push(Member { source, retiming, folder: folders.next().flatten() });
        }
        if members.len() > 1 {
            about.plan.after(ends, "merge by time");
            about.format = "";
        }
        about.reopen = reopeners.into_iter().collect::<Option<Vec<_>>>().map(reopen_all);
        let combined = Combined::new(members);
        about.thinned |= combined.is_thinned();
        Self::assemble(Box::new(combined), about)
    }

    /// When the first event that has a time happens, on clocks changed by `retiming`. A timeline is in no
    /// order, so all of it is searched, unless it comes only once.
    pub(super) fn first_nanos(&mut self, retiming: &Retiming) -> Result<Option<i128>> {
        let first_in = |batch: &Batch| {
            let schema = batch.schema();
            let timebase = |stream: &Arc<Stream>| {
                stream.clock.map(|clock| retiming.apply(&schema[clock])).unwrap_or_default().timebase()
            };
            let timebases: Vec<_> = schema.streams().iter().map(timebase).collect();
            let mut times =
                batch.events().filter_map(|it| Some(timebases[it.head.stream.index()].nanos(it.head.time?)));
            if schema.has_timeline() { times.min() } else { times.next() }
        };
        let Some(reopen) = &self.about().reopen else { return self.peek(first_in) };
        let (mut source, mut batch) = (reopen()?, Batch::default());
        let mut first = None;
        loop {
            // Damage is for the real reading to report.
            let has_more = source.read(&mut batch).unwrap_or(false);
            first = first.into_iter().chain(first_in(&batch)).min();
            if !has_more || first.is_some() && !source.schema().has_timeline() {
                return Ok(first);
            }
        }
    }
}

/// Babeltrace breaks ties by the traces' ids, and so does a source that holds several traces.
pub(super) fn sort_for_ties<T>(inputs: &mut [T], reader_of: fn(&T) -> &Reader) {
    inputs.sort_by_cached_key(|input| {
        let uid = reader_of(input).schema().traces().first().and_then(|trace| trace.uid.clone());
        (uid.is_none(), uid)
    });
}

/// The clock that the others are held to, its reader, and the first reader whose clocks do not relate to it.
pub(super) fn unrelated(inputs: &[(Reader, Retiming)]) -> Option<(Clock, &Reader, &Reader)> {
    let mut inputs = inputs.iter().filter(|(reader, _)| !reader.schema().clocks().is_empty());
    let (leader, retiming) = inputs.next()?;
    let lead_clock = retiming.apply(&leader.schema().clocks()[0]);
    let (stranger, _) = inputs.find(|(reader, retiming)| {
        !reader.schema().clocks().iter().any(|clock| retiming.apply(clock).relates_to(&lead_clock))
    })?;
    Some((lead_clock, leader, stranger))
}

/// Dates each input whose clock is its own origin, by the others of the same machine that have a date for that clock.
///
/// All count from the same raw value 0, as two tracers on one system's monotonic clock do.
pub(super) fn borrow_dates(inputs: &mut [(Reader, Retiming)]) {
    for index in 0..inputs.len() {
        if let Ok(Some(date)) = date_for(&inputs[index].0, inputs) {
            inputs[index].1.shift += date;
            inputs[index].1.origin = Some((true, None));
        }
    }
}

/// The date that `inputs` offer for the clock of `borrower`, if it needs one; or why their offers are of no use.
fn date_for(borrower: &Reader, inputs: &[(Reader, Retiming)]) -> std::result::Result<Option<i128>, String> {
    /// Tracers of one boot measure the date at different moments, and agree within so many nanoseconds.
    const SAME_BOOT: i128 = 1_000_000_000;
    let [clock] = borrower.schema().clocks() else { return Ok(None) };
    if clock.unix_epoch || clock.origin.as_ref() != Some(&clock.name) {
        return Ok(None);
    }
    let host = |reader: &Reader| reader.schema().traces().iter().find_map(|trace| trace.host().cloned());
    let mut offers = Vec::new();
    let mut refusal = None;
    for (lender, _) in inputs {
        for dated in lender.schema().clocks().iter().filter(|it| it.unix_epoch && it.name == clock.name) {
            match host(borrower).zip(host(lender)).filter(|(own, other)| own != other) {
                Some((own, other)) => {
                    refusal = Some(format!("they name different hosts, `{own}` and `{other}`"))
                }
                None => offers.push((dated.timebase().nanos(0), lender.name())),
            }
        }
    }
    // The earliest counts, so that the order of the inputs does not.
    let Some((&(earliest, one), &(latest, other))) = offers.iter().min().zip(offers.iter().max()) else {
        return refusal.map_or(Ok(None), Err);
    };
    if latest - earliest > SAME_BOOT {
        let (one, other, seconds) = (one.display(), other.display(), (latest - earliest) / 1_000_000_000);
        return Err(format!(
            "{one} and {other} give the clock `{}` dates that are {seconds} s apart",
            clock.name
        ));
    }
    Ok(Some(earliest))
}

/// The error for two of `inputs` whose clocks do not relate.
fn unrelated_error(leader: &Reader, stranger: &Reader, inputs: &[(Reader, Retiming)]) -> Error {
    let mut cause = format!("its clock is not related to that of {}", leader.name().display());
    if let Some(reason) = [stranger, leader].into_iter().find_map(|reader| date_for(reader, inputs).err()) {
        cause = format!("{cause}: {reason}");
    }
    let has_no_origin = |reader: &&Reader| reader.schema().clocks().iter().all(|it| !it.relates_to(it));
    let own = [stranger, leader].into_iter().filter(has_no_origin).find_map(|it| it.about().clock_remedy);
    let align =
        "pass --align start to start them together, or --align origin to take their times as they are";
    let remedy = own.map_or_else(|| align.to_owned(), |own| format!("{own}; otherwise {align}"));
    Error::invalid(codes::UNRELATED_CLOCKS, cause).in_file(stranger.name()).remedy(remedy)
}

pub(super) fn line_up(inputs: &mut [(Reader, Retiming)], align: Align) -> Result<()> {
    if let Some((lead_clock, leader, stranger)) = unrelated(inputs) {
        if align == Align::Clocks {
            return Err(unrelated_error(leader, stranger, inputs));
        }
        let name = lead_clock.origin.clone().or((!lead_clock.unix_epoch).then(|| "aligned".to_owned()));
        let origin = Some((lead_clock.unix_epoch, name));
        inputs.iter_mut().for_each(|(_, retiming)| retiming.origin.clone_from(&origin));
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
fn folders(inputs: &[(Reader, Retiming)]) -> Vec<Option<String>> {
    let stem = |reader: &Reader| {
        reader.name().file_stem().map_or("trace".into(), |stem| stem.to_string_lossy().into_owned())
    };
    let stems: Vec<_> = inputs.iter().filter(|_| inputs.len() > 1).map(|(reader, _)| stem(reader)).collect();
    crate::json::unique_keys(stems.iter().map(String::as_str))
        .into_iter()
        .map(|name| Some(name.into()))
        .collect()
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
