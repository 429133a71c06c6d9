//! Decides how often a conversion reads its input.
//!
//! A timeline needs threads and spans, which have to be found before any filter. Other outputs must not get
//! them unasked. So if there are both and a filter, the input is read twice.

use std::path::PathBuf;

use crate::{EditSummary, Error, Graph, Reader, Result, Target, codes};

use super::input::Session;

pub struct Passes {
    pub graphs: Vec<Graph>,
    pub edit_summary: Option<EditSummary>,
}

fn is_timeline(target: &Target) -> bool {
    target.format().info().is_timeline
}

fn graph(reader: Reader, targets: Vec<Target>) -> Graph {
    targets.into_iter().fold(Graph::new(reader), Graph::to)
}

impl Passes {
    pub fn plan(session: &Session, inputs: &[PathBuf], targets: Vec<Target>) -> Result<Self> {
        let is_cut = session.filter.drops_events() || targets.iter().any(|target| target.split.is_some());
        let (timelines, others): (Vec<_>, Vec<_>) = targets.iter().cloned().partition(is_timeline);
        // Without a cut, a timeline can as well find threads and spans by itself. It cannot name their functions.
        let needs_own_pass = is_cut || session.filter.debug_info.is_some();
        let is_one_pass =
            timelines.is_empty() || !others.is_empty() && (!needs_own_pass || session.comes_once(inputs));
        if is_one_pass {
            let reader = session.open(inputs)?;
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
                session.context.report.warn(Error::invalid(codes::UNPAIRED, cause).remedy(remedy));
            }
            return Ok(Self { edit_summary: reader.edit_summary(), graphs: vec![graph(reader, targets)] });
        }
        let mut passes = Self::of_timelines(session.clone(), inputs, timelines)?;
        if !others.is_empty() {
            let mut quiet = session.clone();
            quiet.context = session.context.quiet_copy();
            quiet.context.threads = session.context.threads;
            // What is wrong with the input has been said, but the filter may match other events here.
            let reader = quiet.open_unfiltered(inputs)?.filter(&session.filter, &session.context.report)?;
            passes.graphs.push(graph(reader, others));
        }
        Ok(passes)
    }

    fn of_timelines(mut session: Session, inputs: &[PathBuf], mut timelines: Vec<Target>) -> Result<Self> {
        session.filter.for_timeline = true;
        // All take the same options, and the rules have to apply before the filters.
        let rules = timelines.iter_mut().fold(None, |_, target| target.context.options.remove("pair"));
        session.filter.pairs.extend(rules);
        let reader = session.open(inputs)?;
        Ok(Self { edit_summary: reader.edit_summary(), graphs: vec![graph(reader, timelines)] })
    }
}
