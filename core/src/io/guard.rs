//! Decides whether an output may be written where the user asked.

use std::path::{Path, PathBuf};

use super::staged::parent_of;
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Confidence, Input, Registry},
};

/// Fails if writing `target` would harm an input, or replace something that should stay.
pub(crate) fn check_replaceable(
    target: &Path,
    force: bool,
    inputs: &[PathBuf],
    registry: &Registry,
) -> Result<()> {
    let refuse =
        |code, cause: &str, remedy: &str| Err(Error::invalid(code, cause).in_file(target).remedy(remedy));
    let mut inputs = inputs.iter().filter_map(|input| input.canonicalize().ok());
    if target.symlink_metadata().is_err() {
        let in_a_trace = parent_of(target).canonicalize().is_ok_and(|parent| {
            inputs.any(|input| parent.starts_with(input))
                && confidence(&parent, registry) == Confidence::Certain
        });
        return match in_a_trace {
            true => refuse(
                codes::OUTPUT_IS_INPUT,
                "the output would lie inside the input trace",
                "write it elsewhere",
            ),
            false => Ok(()),
        };
    }
    if let Ok(real) = target.canonicalize() {
        let is_part_of = |input: &Path| {
            real.starts_with(input)
                && (real.is_dir() || confidence(parent_of(&real), registry) == Confidence::Certain)
        };
        if inputs.any(|input| input.starts_with(&real) || is_part_of(&input)) {
            return refuse(
                codes::OUTPUT_IS_INPUT,
                "the output would replace an input",
                "choose another name",
            );
        }
    }
    if !force {
        return refuse(codes::OUTPUT_EXISTS, "the output exists already", "pass --force to replace it");
    }
    if target.is_dir()
        && let Some(file) = registry.foreign_file(target)?
    {
        let cause = format!(
            "this folder holds more than a trace, so --force does not replace it: `{}` would be lost",
            file.display()
        );
        return refuse(codes::OUTPUT_EXISTS, &cause, "move that away, or choose another name");
    }
    Ok(())
}

fn confidence(folder: &Path, registry: &Registry) -> Confidence {
    registry
        .recognise(&Input::new(folder))
        .ok()
        .flatten()
        .map_or(Confidence::No, |(_, confidence)| confidence)
}
