//! Decides how often a conversion reads its input.
//!
//! A timeline needs threads and spans, which have to be found before any filter. Other outputs must not get
//! them unasked. So if there are both and a filter, the input is read twice.

use std::path::PathBuf;

use crate::{EditSummary, Error, Filter, Graph, Reader, Result, Source, Target, codes};

use super::input::Session;

pub struct Passes {
    pub graphs: Vec<Graph>,
    pub edit_summary: Option<EditSummary>,
}

/// Whether `target` draws the trace. A timeline in its own format is written as it is, unless it is changed first.
fn draws(target: &Target, reader: &Reader, filter: &Filter) -> bool {
    let format = target.format();
    format.info().is_timeline && (filter.understands() || format.draws(reader.schema(), &target.context))
}

/// The filter for outputs that are not drawn. What is read again later has to open alone, but a listing need not.
fn filter_for(targets: &[Target], session: &Session) -> Filter {
    let mut filter = session.filter.clone();
    let is_kept =
        |target: &Target| target.format().info().reads && (filter.drops_events() || target.split.is_some());
    filter.stands_alone = targets.iter().any(is_kept);
    filter
}

fn graph(reader: Reader, targets: Vec<Target>) -> Graph {
    targets.into_iter().fold(Graph::new(reader), Graph::to)
}

impl Passes {
    pub fn plan(session: &Session, inputs: &[PathBuf], targets: Vec<Target>) -> Result<Self> {
        let is_cut = session.filter.drops_events() || targets.iter().any(|target| target.split.is_some());
        let (reader, report) = (session.open_unfiltered(inputs)?, &session.context.report);
        let (timelines, others): (Vec<_>, Vec<_>) =
            targets.iter().cloned().partition(|target| draws(target, &reader, &session.filter));
        // Without a cut, a timeline can as well find threads and spans by itself. It cannot name their functions.
        let needs_own_pass = is_cut || session.filter.debug_info.is_some();
        let is_one_pass =
            timelines.is_empty() || !others.is_empty() && (!needs_own_pass || session.comes_once(inputs));
        if is_one_pass {
            let reader = reader.filter(&filter_for(&targets, session), report)?;
            if !timelines.is_empty() && needs_own_pass && !session.filter.spans {
                let cause = match is_cut {
                    true => {
                        "the timeline is made after the filter or the split, so threads and durations in it can be wrong"
                    }
                    false => {
                        "the timeline's spans are made after --debug-info, so they have no names of functions"
                    }
                };
                let remedy = "an input that comes once has one pass for all outputs: add --spans, or write the timeline alone";
                report.warn(Error::invalid(codes::UNPAIRED, cause).remedy(remedy));
            }
            return Ok(Self { edit_summary: reader.edit_summary(), graphs: vec![graph(reader, targets)] });
        }
        let mut passes = Self::of_timelines(session, reader, timelines)?;
        if !others.is_empty() {
            let mut quiet = session.clone();
            quiet.context = session.context.quiet_copy();
            quiet.context.threads = session.context.threads;
            // What is wrong with the input has been said, but the filter may match other events here.
            let reader = quiet.open_unfiltered(inputs)?.filter(&filter_for(&others, session), report)?;
            passes.graphs.push(graph(reader, others));
        }
        Ok(passes)
    }

    fn of_timelines(session: &Session, reader: Reader, mut timelines: Vec<Target>) -> Result<Self> {
        let mut filter = session.filter.clone();
        filter.for_timeline = true;
        // All take the same options, and the rules have to apply before the filters.
        let rules = timelines.iter_mut().fold(None, |_, target| target.context.options.remove("pair"));
        filter.pairs.extend(rules);
        let reader = reader.filter(&filter, &session.context.report)?;
        Ok(Self { edit_summary: reader.edit_summary(), graphs: vec![graph(reader, timelines)] })
    }
}
