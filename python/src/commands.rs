//! `convert`, `info`, `diff` and `generate`. Each returns its result as JSON, which Python then loads.

use std::{ffi::OsString, io, path::PathBuf, sync::Arc};

use clap::Args;
use pyo3::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use tracebridge::{
    EditSummary, Error, Report, Result, Source, Written,
    info::Summary,
    request::{
        convert::{ConvertFlags, Passes},
        diff::{DiffFlags, Verdict},
        generate::{GenerateFlags, Generated},
        input::{ReadFlags, Session},
    },
};

use crate::{
    errors::OrRaise,
    job::{self, OnInterrupt},
    keywords::{self, Keywords},
    trace::OpenFlags,
    watch::Watch,
};

/// The code of the warning that an output does not keep something.
const DROPPED: &str = "dropped";

#[derive(Args)]
struct InfoFlags {
    input: PathBuf,
    /// Also describe each class and stream, under `details`
    #[arg(long)]
    verbose: bool,
    /// Also work out the content digest
    #[arg(long)]
    digest: bool,
    #[command(flatten)]
    read: ReadFlags,
}

#[pyfunction]
pub fn convert(py: Python<'_>, paths: Vec<OsString>, keywords: Keywords) -> PyResult<String> {
    let flags: ConvertFlags = keywords::parse(paths, keywords).or_raise(py)?;
    run_reading(py, &flags.read.clone(), &flags.inputs.clone(), move |session| {
        let Passes { graphs, edit_summary } = flags.plan(session)?;
        let outputs = flags.run(graphs)?;
        let describe = |written: &Written| {
            let mut description = describe_output(written, &session.context.report);
            description["edits"] = edit_summary.as_ref().map(describe_edits).into();
            description
        };
        Ok(outputs.iter().map(describe).collect::<Vec<_>>())
    })
}

#[pyfunction]
pub fn info(py: Python<'_>, paths: Vec<OsString>, keywords: Keywords) -> PyResult<String> {
    let InfoFlags { input, verbose, digest, read } = keywords::parse(paths, keywords).or_raise(py)?;
    let inputs = [input];
    run_reading(py, &read, &inputs.clone(), move |session| {
        let mut reader = session.open(&inputs)?;
        let summary = match digest {
            true => Summary::with_digest(&mut reader, session.context.threads)?,
            false => Summary::of(&mut reader)?,
        };
        Ok(if verbose { summary.with_details(reader.schema(), &session.registry) } else { summary })
    })
}

#[pyfunction]
pub fn diff(py: Python<'_>, paths: Vec<OsString>, keywords: Keywords) -> PyResult<String> {
    let flags: DiffFlags = keywords::parse(paths, keywords).or_raise(py)?;
    run_reading(py, &flags.read.clone(), &flags.inputs(), move |session| {
        let verdict = flags.compare(flags.open(session)?)?;
        let mut description = json!(verdict);
        // The game's own report, which this copies, has no such key.
        if let Verdict::ByTick(report) = verdict {
            description["equal"] = report.is_equal().into();
        }
        Ok(description)
    })
}

#[pyfunction]
pub fn generate(py: Python<'_>, paths: Vec<OsString>, keywords: Keywords) -> PyResult<String> {
    let flags: GenerateFlags = keywords::parse(paths, keywords).or_raise(py)?;
    let mut context = flags.context();
    let watch = Watch::new(context.report.clone());
    context.canceller = watch.canceller.clone();
    job::run(py, &watch, OnInterrupt::Cancel, move || {
        let report = context.report.clone();
        to_json(&match flags.run(context)? {
            Generated::Fixture(written, harm) => {
                let mut description = describe_output(&written, &report);
                description["damage"] = harm.map(|harm| harm.to_json()).into();
                description
            }
            Generated::Suite { folder, valid, damaged } => {
                json!({ "path": folder.to_string_lossy(), "valid": valid, "damaged": damaged })
            }
            Generated::Text(text) => text.into(),
        })
    })
}

/// A line for each keyword of each function.
#[pyfunction]
pub fn keyword_help() -> Vec<(&'static str, Vec<String>)> {
    vec![
        ("open", keywords::help::<OpenFlags>()),
        ("convert", keywords::help::<ConvertFlags>()),
        ("info", keywords::help::<InfoFlags>()),
        ("diff", keywords::help::<DiffFlags>()),
        ("generate", keywords::help::<GenerateFlags>()),
    ]
}

/// Runs `work`, which reads `inputs` as `flags` say.
fn run_reading<T: Serialize>(
    py: Python<'_>,
    flags: &ReadFlags,
    inputs: &[PathBuf],
    work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
) -> PyResult<String> {
    let mut session = py.detach(|| Session::new(flags)).or_raise(py)?;
    let watch = Watch::of_reading(&mut session.context);
    job::run(py, &Arc::clone(&watch), OnInterrupt::new(session.is_capture(inputs)), move || {
        let result = work(&session)?;
        watch.conclude();
        to_json(&result)
    })
}

fn to_json(result: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(result).map_err(io::Error::from)?)
}

/// Also warns of what the output does not keep, since a result is easily left unread.
fn describe_output(written: &Written, report: &Report) -> Value {
    if !written.dropped.is_empty() {
        let kinds: Vec<_> = written.dropped.iter().map(|(kind, count)| format!("{kind}: {count}")).collect();
        let cause = format!("it does not keep: {}", kinds.join("; "));
        report.warn(Error::invalid(DROPPED, cause).in_file(&written.path));
    }
    json!({
        "path": written.path.to_string_lossy(),
        "format": written.format,
        "events": written.events,
        "bytes": written.bytes,
        "dropped": written.dropped,
        "advice": written.advice,
        "digest": written.digest.as_ref().map(ToString::to_string),
    })
}

fn describe_edits(summary: &EditSummary) -> Value {
    json!({
        "replaced": summary.replaced(),
        "numbers": summary.numbers(),
        "names": summary.names(),
        "kept_texts": summary.kept_texts(),
    })
}
