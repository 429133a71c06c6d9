//! The inputs of a merge stay ordinary traces, as far as the output's format can hold several.

use std::fs;

use tracebridge::{Align, Graph, Reader, Recording, Retiming, Target};

use crate::{
    random::for_seeds,
    support::{Sandbox, testdata, tree},
};

const NOTE: &str = r#"{"time":"2026-12-25T02:56:27.3Z","name":"deploy","build":7}"#;

fn merged() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("notes.jsonl", NOTE);
    sandbox.ok(&[
        "convert",
        &testdata("ctf/lttng-per-pid"),
        "notes.jsonl",
        "-o",
        "out.ctf",
        "-o",
        "out.jsonl",
        "--verify",
    ]);
    sandbox
}

#[test]
fn each_input_gets_a_folder_that_is_a_trace_of_its_own() {
    let sandbox = merged();
    assert!(
        sandbox.ok(&["diff", "out.ctf/lttng-per-pid", &testdata("ctf/lttng-per-pid")]).starts_with("equal")
    );
    assert!(sandbox.ok(&["diff", "out.ctf/notes", "notes.jsonl"]).starts_with("equal"));
    assert!(sandbox.ok(&["diff", "out.ctf", "out.jsonl"]).starts_with("equal"));
    let stored = sandbox.ok(&["cat", "out.ctf", "--as-stored", "--name", "deploy"]);
    assert!(stored.contains("build = 7") && !stored.contains("testhost"), "{stored}");

    sandbox.ok(&["convert", "out.jsonl", "-o", "again.ctf"]);
    assert!(tree(&sandbox.path("again.ctf")) == tree(&sandbox.path("out.ctf")));
    let window = |path| sandbox.ok(&["cat", path, "--begin", "+1ms", "--end", "+200ms"]);
    assert_eq!(window("out.ctf"), window("out.jsonl"));
    sandbox.ok(&["convert", "notes.jsonl", "-o", "out.ctf", "--force"]);
}

#[test]
fn a_folder_that_is_gone_or_added_is_noticed() {
    let sandbox = merged();
    fs::rename(sandbox.path("out.ctf/notes"), sandbox.path("notes")).unwrap();
    sandbox.run(&["check", "out.ctf"]).expect(1);
    sandbox.run(&["cat", "out.ctf"]).expect(1).says("it lacks `notes`");
    fs::rename(sandbox.path("notes"), sandbox.path("out.ctf/notes")).unwrap();
    sandbox.preset("kernel", 10, "more.ctf");
    fs::rename(sandbox.path("more.ctf"), sandbox.path("out.ctf/more")).unwrap();
    sandbox.run(&["cat", "out.ctf"]).expect(1).says("it has gained out.ctf/more/");
}

#[test]
fn random_merges_come_back_from_every_format() {
    let natives = [
        "ctf/lttng-two-snapshots",
        "ctf/barectf-bits-be",
        "heph/two-epochs.heph",
        "ctrace/all_types.ctrace",
        "cdt/s7_one_tick.cdt",
    ];
    for_seeds(25, |dice| {
        let (sandbox, registry) = (Sandbox::new(), tracebridge::registry());
        let mut natives = natives.to_vec();
        let input = |_| match dice.one_in(3) {
            true => (Reader::from_source("random", dice.trace()), Retiming::default()),
            false => (
                tracebridge::open(testdata(natives.remove(dice.below(natives.len())))).unwrap(),
                Retiming::default(),
            ),
        };
        let original =
            Recording::of(&mut Reader::merge((0..3).map(input).collect(), Align::Origin).unwrap()).unwrap();
        for format in ["ctf", "ctf2", "heph", "ctrace", "cdt", "parquet"] {
            let mut target = Target::new(&registry, sandbox.path(format), Some(format)).unwrap();
            target.sync = false;
            target.verify = true;
            let graph = Graph::new(Reader::from_source("merged", original.clone())).to(target);
            graph.run().unwrap_or_else(|error| panic!("{format}: {error}"));
        }
    });
}

#[test]
fn merged_files_keep_their_substreams_and_messages() {
    let sandbox = Sandbox::new();
    let stored = |inputs: &[&str], flags: &[&str]| {
        let mut lines: Vec<_> = inputs
            .iter()
            .flat_map(|input| {
                sandbox
                    .ok(&[&["cat", input, "--as-stored"], flags].concat())
                    .lines()
                    .map(String::from)
                    .collect::<Vec<_>>()
            })
            .collect();
        lines.sort();
        lines
    };
    let [one, other] = ["ctrace/all_types.ctrace", "ctrace/log_levels.ctrace"].map(testdata);
    sandbox.ok(&["convert", &one, &other, "--align", "origin", "-o", "both.ctrace"]);
    assert_eq!(stored(&["both.ctrace"], &["--format", "log"]), stored(&[&one, &other], &["--format", "log"]));

    let [one, other] = ["generated/actors.heph", "heph/array-types.heph"].map(testdata);
    sandbox.ok(&["convert", &one, &other, "-o", "both.heph"]);
    let without_streams = |inputs: &[&str]| {
        let events = stored(inputs, &["--format", "jsonl"]).into_iter();
        let events = events.map(|line| serde_json::from_str::<serde_json::Value>(&line).unwrap());
        let mut shown: Vec<_> = events
            .map(|it| format!("{} {} {} {}", it["ns"], it["name"], it["context"], it["fields"]))
            .collect();
        shown.sort();
        shown
    };
    assert!(without_streams(&["both.heph"]) == without_streams(&[&one, &other]));
}

#[test]
fn copies_of_one_recording_are_stored_under_different_ids() {
    let sandbox = Sandbox::new();
    sandbox.ok(&[
        "convert",
        &testdata("ctf/lttng-per-pid"),
        "-o",
        "part",
        "--to",
        "ctf",
        "--split-events",
        "400",
    ]);
    let merge = ["convert", "part-0001", "part-0002", "-o", "out.ctf", "--verify", "--force"];
    sandbox.run(&merge).expect(0).says("--align origin");
    sandbox.ok(&[&merge[..], &["--align", "origin"]].concat());
    let stored = sandbox.json(&["info", "out.ctf", "--as-stored", "--json"]);
    let traces = stored["traces"].as_array().unwrap();
    let uids: std::collections::BTreeSet<_> =
        traces.iter().map(|trace| trace["uid"].as_str().unwrap()).collect();
    assert_eq!(
        (stored["events"].as_u64(), uids.len()),
        (Some(700), 2 * sandbox.json(&["info", "part-0001", "--json"])["traces"].as_array().unwrap().len())
    );
}
