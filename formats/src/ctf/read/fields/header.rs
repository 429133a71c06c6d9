//! A short cut through the event headers that most tracers write: an id and a time at fixed places,
//! perhaps in a short and a long form behind a variant.

use super::{
    bits::Word,
    plan::{Case, Op, Plan, Run, Use},
};

/// The plan of an event header.
#[derive(Debug)]
pub(in crate::ctf) struct HeaderPlan {
    pub(super) shortcut: Option<Shortcut>,
    pub(super) general: Plan,
}

/// The forms of a header that has no values.
#[derive(Debug)]
pub(super) struct Shortcut {
    /// At least a byte.
    pub(super) alignment: u64,
    /// The selector of the variant, if there is one, and its slot.
    pub(super) selector: Option<(Word, u32)>,
    /// The first whose case holds the selector counts. If none does, the general plan has to tell.
    pub(super) forms: Vec<(Case, Form)>,
}

/// A header whose fields all lie at fixed distances from its start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Form {
    /// In bits.
    pub(super) size: u32,
    pub(super) id: Option<Word>,
    pub(super) time: Option<Word>,
}

impl From<Plan> for HeaderPlan {
    fn from(general: Plan) -> Self {
        Self { shortcut: Shortcut::of(&general).filter(|shortcut| shortcut.alignment >= 8), general }
    }
}

impl Shortcut {
    fn of(plan: &Plan) -> Option<Self> {
        match &plan.0[..] {
            [Op::Run(only)] => {
                let forms = vec![(Case::always(0), Form::default().with(only, None)?)];
                Some(Self { alignment: only.alignment, selector: None, forms })
            }
            [Op::Run(first), Op::Choice(choice)] if !choice.has_value => {
                let start = Form::default().with(first, Some(choice.slot))?;
                let (selector, _) = first.used.iter().find(|&&(_, usage)| usage == Use::Slot(choice.slot))?;
                let form = |case: &Case| match &choice.options[case.option].0[..] {
                    [Op::Run(rest)] if rest.alignment <= first.alignment => {
                        Some((*case, start.with(rest, None)?))
                    }
                    _ => None,
                };
                let forms = choice.cases.iter().map_while(form).collect();
                Some(Self { alignment: first.alignment, selector: Some((*selector, choice.slot)), forms })
            }
            _ => None,
        }
    }
}

impl Form {
    /// It with a run appended, unless there is more to that than an id, a time or the `selector`.
    fn with(mut self, run: &Run, selector: Option<u32>) -> Option<Self> {
        let start = u32::try_from(u64::from(self.size).next_multiple_of(run.alignment)).ok()?;
        for &(word, usage) in &run.used {
            match usage {
                Use::ClassId => self.id = Some(word.moved(start)?),
                Use::Time if self.time.is_none() => self.time = Some(word.moved(start)?),
                Use::Slot(slot) if Some(slot) == selector => {}
                _ => return None,
            }
        }
        self.size = start.checked_add(run.size)?;
        run.values.is_empty().then_some(self)
    }
}
