//! Reads every fixture of every suite with our own sources. `.ci/suite_check.py` uses other readers.

use serde_json::Value;
use tracebridge::{Batch, ReadContext, Reader, Report, Source};

use crate::support::Sandbox;

/// The times of the events that salvage finds, and the report. An unreadable trace has no report.
fn salvage(sandbox: &Sandbox, path: &str, format: &str) -> (Vec<Option<u64>>, Option<Report>) {
    let (mut context, mut times, mut batch) = (ReadContext::default(), Vec::new(), Batch::default());
    (context.report, context.thorough, context.format) = (Report::new(true), true, Some(format.to_owned()));
    let read = Reader::open(&tracebridge::registry(), sandbox.path(path), &context).and_then(|mut reader| {
        while reader.read(&mut batch)? {
            times.extend(batch.events().map(|event| event.head.time));
        }
        Ok(context.report.clone())
    });
    (times, read.ok())
}

fn check_suite(format: &str, least: usize) {
    let sandbox = Sandbox::new();
    sandbox.generate(&format!("--suite suite --to {format}")).expect(0);
    let index: Value = serde_json::from_slice(&sandbox.read("suite/index.json")).unwrap();
    let fixtures = index["fixtures"].as_array().unwrap();
    assert!(fixtures.len() >= least);
    for fixture in fixtures {
        let [path, answers] =
            ["path", "answers"].map(|key| format!("suite/{}", fixture[key].as_str().unwrap()));
        let answers = sandbox.json_lines(&answers).into_iter().filter(|line| line.get("kind").is_none());
        let wanted: Vec<_> = answers.map(|event| event["time"].as_u64()).collect();
        let (found, report) = salvage(&sandbox, &path, format);
        if fixture["valid"] == true {
            assert!(report.is_some_and(|report| !report.is_damaged()), "{path} is damaged");
            assert_eq!(found, wanted, "{path}");
            assert_eq!(fixture["events"], found.len(), "{path}");
        } else {
            assert!(report.is_none_or(|report| report.count() > 0), "{path} passes for sound");
            let mut rest = found.iter();
            assert!(
                wanted.iter().all(|time| rest.any(|other| other == time)),
                "{path} loses an intact event"
            );
            let doubtful = fixture["damage"]["doubtful"].as_u64().unwrap() as usize;
            assert!(found.len() <= wanted.len() + doubtful, "{path} has an event that is gone");
        }
    }
}

#[test]
fn ctf() {
    check_suite("ctf", 70);
}

#[test]
fn ctf2() {
    check_suite("ctf2", 70);
}

#[test]
fn ctf_draft() {
    check_suite("ctf-draft", 30);
}

#[test]
fn parquet() {
    check_suite("parquet", 9);
}

#[test]
fn single_files() {
    [("ctrace", 30), ("cdt", 30), ("heph", 15), ("jsonl", 7)]
        .into_iter()
        .for_each(|(format, least)| check_suite(format, least));
}

#[test]
fn the_index_says_how_to_make_each_fixture_again() {
    let sandbox = Sandbox::new();
    sandbox.generate("--suite suite --to jsonl").expect(0);
    sandbox.generate("--suite suite --to ctrace").expect(1).says("--force");
    sandbox.generate("--suite suite --to ctrace --force").expect(0);
    let index: Value = serde_json::from_slice(&sandbox.read("suite/index.json")).unwrap();
    let last = index["fixtures"].as_array().unwrap().last().unwrap();
    let path = last["path"].as_str().unwrap();
    let flags = last["command"].as_str().unwrap().replace("tracebridge generate ", "suite/");
    sandbox.generate(&flags).expect(0);
    assert_eq!(sandbox.read(path), sandbox.read(&format!("suite/{path}")));
}
