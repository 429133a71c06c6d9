//! Decides whether an output may be written where the user asked.

use std::path::{Path, PathBuf};

use super::staged::parent_of;
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Confidence, FormatInfo, Input, Registry},
};

/// Fails if writing `target` would harm an input, or replace something that should stay.
pub(crate) fn check_replaceable(
    target: &Path,
    format: &FormatInfo,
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
    if target.is_dir() && !holds_only_traces(target, format, registry) {
        let cause = "this folder holds more than a trace, so --force does not replace it";
        return refuse(codes::OUTPUT_EXISTS, cause, "remove it yourself, or choose another name");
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

/// Having a trace somewhere below is not enough: a home folder has that too.
fn holds_only_traces(folder: &Path, format: &FormatInfo, registry: &Registry) -> bool {
    let is_ours = |path: PathBuf| match path.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
        true => holds_only_traces(&path, format, registry),
        false if path.ends_with("tracebridge/origin") => true,
        false => {
            let extension = path.extension().and_then(|extension| extension.to_str());
            format.storage == crate::format::Storage::Folder
                && extension.is_some_and(|it| format.extensions.contains(&it))
        }
    };
    confidence(folder, registry) == Confidence::Certain
        || folder
            .read_dir()
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(|it| is_ours(it.path()))))
}
