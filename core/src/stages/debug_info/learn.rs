//! Changes what a process has loaded, as an event tells it.

use super::{
    binaries::Identity,
    plan::{ADDRESS, CRC, CodePlan, IS_RELOCATED, OFFSET, ONLY_IF, PARENT, PATH, PROCESS, SIZE},
    processes::{Mapping, Placement, Processes},
    table::Action,
};
use crate::model::TraceId;

/// No path is longer on Linux.
const LONGEST_PATH: usize = 4096;

/// An event that says something about code.
pub(super) struct CodeEvent<'a> {
    pub(super) trace: TraceId,
    pub(super) code_plan: &'a CodePlan,
    pub(super) values: &'a [u8],
    pub(super) own_address: Option<u64>,
    /// For a load: the one that a later event gives.
    pub(super) build_id: Option<Vec<u8>>,
}

impl CodeEvent<'_> {
    /// None if the event lacks a field, and so says nothing.
    pub(super) fn apply(self, processes: &mut Processes) -> Option<()> {
        let Self { trace, code_plan, values, own_address, build_id } = self;
        let facts = code_plan.finder.read(values);
        let process = (trace, facts.word(PROCESS).filter(|_| facts.word(ONLY_IF) != Some(0))?);
        let start = facts.word(ADDRESS);
        let path = Some(facts.text(PATH)).filter(|path| (1..=LONGEST_PATH).contains(&path.len()));
        match code_plan.action {
            Action::Reset => processes.reset(process),
            Action::Fork => processes.fork((trace, facts.word(PARENT)?), process),
            Action::Unload => processes.unload(process, start?),
            Action::Load => {
                let placement = match (facts.word(OFFSET), facts.word(IS_RELOCATED)) {
                    (Some(offset), _) => Placement::Part { offset },
                    (None, Some(0)) => Placement::Fixed,
                    (None, _) => Placement::Relocated,
                };
                let build_id = build_id.or_else(|| code_plan.build_id(values));
                let size = facts.word(SIZE).filter(|&size| size > 0)?;
                let mapped_end = facts
                    .word(OFFSET)
                    .filter(|_| build_id.is_none())
                    .map(|offset| offset.saturating_add(size));
                let mapping = Mapping {
                    start: start?,
                    size,
                    placement,
                    hides: false,
                    told_at: own_address,
                    identity: Identity { path: path?.to_vec(), build_id, debug_link: None, mapped_end }
                        .into(),
                    binary: None,
                };
                processes.load(process, mapping);
            }
            Action::BuildId => {
                let mapping = processes.starting_at(process, start?)?;
                mapping.identity_mut().build_id = Some(code_plan.build_id(values)?);
                mapping.hides |= code_plan.hides;
            }
            Action::DebugLink => {
                let link = (path?.to_vec(), facts.word(CRC)? as u32);
                processes.starting_at(process, start?)?.identity_mut().debug_link = Some(link);
            }
            Action::Call => {}
        }
        Some(())
    }
}
