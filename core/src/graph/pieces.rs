//! Joins inputs that are pieces of one recording, as its format joins them below one folder.

use std::sync::Arc;

use super::{Reader, Retiming, open::open_as, reader::About};
use crate::{
    diagnostics::Result,
    format::{Format, ReadContext, Source},
    io::{Input, Unpacked},
};

/// What it takes to open an input once more, together with others.
pub(super) struct Piece {
    pub(super) format: Arc<dyn Format>,
    pub(super) input: Input,
    pub(super) context: ReadContext,
}

type Retimed = (Reader, Retiming);

/// `inputs`, with one reader in place of each group that shares a trace's id.
pub(super) fn join(inputs: Vec<Retimed>) -> Result<Vec<Retimed>> {
    let mut groups: Vec<Vec<Retimed>> = Vec::new();
    for input in inputs {
        match groups.iter_mut().find(|group| group.iter().any(|other| belong_together(other, &input))) {
            Some(group) => group.push(input),
            None => groups.push(vec![input]),
        }
    }
    groups.into_iter().map(open_together).collect()
}

fn belong_together((one, ones_retiming): &Retimed, (other, others_retiming): &Retimed) -> bool {
    let Some((ones, others)) = one.about().piece.as_ref().zip(other.about().piece.as_ref()) else {
        return false;
    };
    let has_uid = |uid| other.schema().traces().iter().any(|trace| trace.uid.as_ref() == Some(uid));
    ones_retiming == others_retiming
        && one.format() == other.format()
        && ones.context.options == others.context.options
        && one.schema().traces().iter().filter_map(|trace| trace.uid.as_ref()).any(has_uid)
}

fn open_together(mut group: Vec<Retimed>) -> Result<Retimed> {
    if group.len() == 1 {
        return Ok(group.remove(0));
    }
    let retiming = group[0].1.clone();
    let mut pieces = Vec::new();
    let mut before = About::default();
    for (mut reader, _) in group {
        let mut about = std::mem::take(reader.about_mut());
        pieces.extend(about.piece.take());
        before.absorb(about);
    }
    let mut input = pieces[0].input.clone();
    input.pieces = pieces.iter().map(|piece| piece.input.clone()).collect();
    let Piece { format, context, .. } = pieces.swap_remove(0);
    context.expect(before.size, 0);
    let mut reader = open_as(format, Unpacked::in_place(input, Vec::new()), &context)?;
    let about = reader.about_mut();
    about.piece = None;
    about.inputs = before.inputs;
    about.scratch = before.scratch;
    about.registry = before.registry;
    Ok((reader, retiming))
}
