//! `migrate --also`: the formats that count as traces only on request.

use serde_json::Value;

use crate::{
    kernel::copy_threads,
    support::{Sandbox, testdata, tree},
};

const ALSO: &str = "--also=tracedat,perf,ftrace";

fn source() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = [
        ("old/trace", "ftrace/markers.ftrace"),
        ("old/run.dat.zst", "tracedat/instances-date-v6.dat.zst"),
        ("old/actors.heph", "heph/description-example.heph"),
    ];
    for (name, file) in files {
        sandbox.write(name, std::fs::read(testdata(file)).unwrap());
    }
    copy_threads(&sandbox, "old/perf.data");
    sandbox
}

fn migrate(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.json(&[&["migrate", "old", "new", "--json"], flags].concat())
}

fn assert_restores(sandbox: &Sandbox) {
    sandbox.ok(&["migrate", "new", "back", "--to", "original"]);
    assert_eq!(tree(&sandbox.path("back")), tree(&sandbox.path("old")));
}

#[test]
fn unasked_they_are_no_traces() {
    let totals = &migrate(&source(), &["--to", "ctrace"])["totals"];
    assert_eq!(totals["converted"]["count"], 1);
    assert_eq!(totals["not-a-trace"]["count"], 5);
}

#[test]
fn what_cannot_be_written_is_copied_and_comes_back_from_the_copy() {
    for (format, copies) in
        [("ctrace", ["trace", "perf.data"]), ("parquet", ["trace.original", "perf.data.original"])]
    {
        let sandbox = source();
        let totals = &migrate(&sandbox, &["--to", format, ALSO])["totals"];
        assert_eq!(totals["converted"]["count"], 4);
        assert_eq!(totals["copied"]["count"], 5);
        assert_eq!(sandbox.read(&format!("new/{}", copies[0])), sandbox.read("old/trace"));
        assert_eq!(tree(&sandbox.path("new").join(copies[1])), tree(&sandbox.path("old/perf.data")));
        sandbox.ok(&["verify", "new", "--deep", "--against", "old"]);

        let before = tree(&sandbox.path("new"));
        assert_eq!(migrate(&sandbox, &["--to", format, ALSO])["done_before"], 4);
        assert_eq!(tree(&sandbox.path("new")).keys().collect::<Vec<_>>(), before.keys().collect::<Vec<_>>());
        assert_restores(&sandbox);
    }
}

#[test]
fn asking_later_or_no_longer_loses_nothing() {
    let sandbox = source();
    std::fs::remove_dir_all(sandbox.path("old/perf.data")).unwrap();
    migrate(&sandbox, &["--to", "ctrace", "--copy-other"]);
    assert_eq!(migrate(&sandbox, &["--to", "ctrace", "--copy-other", ALSO])["done_before"], 1);
    let outputs = || {
        tree(&sandbox.path("new"))
            .into_keys()
            .filter(|name| !name.contains("tracebridge"))
            .collect::<Vec<_>>()
    };
    let wanted = ["actors.ctrace", "run.dat.ctrace", "run.dat.zst", "trace", "trace.ctrace"];
    assert_eq!(outputs(), wanted);
    migrate(&sandbox, &["--to", "ctrace"]);
    assert_eq!(outputs(), wanted);
    sandbox.ok(&["verify", "new", "--deep"]);
    assert_restores(&sandbox);
}

#[test]
fn only_such_formats_can_be_asked_for() {
    let sandbox = source();
    for (name, cause) in [("heph", "in any case"), ("csv", "cannot be read"), ("pref", "`perf`")] {
        sandbox.run(&["migrate", "old", "new", "--to", "ctrace", "--also", name]).expect(2).says(cause);
    }
}

#[test]
fn a_run_names_the_formats_that_it_passed_over() {
    let sandbox = source();
    let run = |flags: &[&str]| sandbox.run(&[&["migrate", "old", "new", "--to", "ctrace"], flags].concat());
    run(&["--also", "perf"]).expect(0).says("2 files would be converted with --also ftrace,perf,tracedat");
    assert!(!run(&[ALSO]).expect(0).stderr.contains("--also"));
}

#[test]
fn the_files_of_a_folder_that_is_no_longer_asked_for_are_still_compared() {
    let sandbox = source();
    migrate(&sandbox, &["--to", "ctrace", ALSO]);
    migrate(&sandbox, &["--to", "ctrace"]);
    sandbox.ok(&["verify", "new", "--deep", "--against", "old"]);
    std::fs::remove_file(sandbox.path("old/perf.data/data.1")).unwrap();
    assert!(sandbox.run(&["verify", "new", "--against", "old"]).expect(1).text().contains("source-missing"));
}

#[test]
fn each_version_of_a_recording_lies_beside_its_own_original() {
    let cases = [
        ("parquet", "trace", ["trace", "trace.original", "trace~2", "trace~2.original"]),
        ("parquet", "perf.data", ["perf.data", "perf.data.original", "perf~2.data", "perf~2.data.original"]),
        ("ctrace", "trace", ["trace.ctrace", "trace", "trace~2.ctrace", "trace~2.ctrace.original"]),
    ];
    for (format, name, places) in cases {
        let sandbox = Sandbox::new();
        let versions = ["perf/group-read.data", "perf/pipe-zstd.data"].map(testdata);
        for version in &versions {
            sandbox.write(&format!("old/{name}"), std::fs::read(version).unwrap());
            migrate(&sandbox, &["--to", format, ALSO]);
        }
        // Another option has the trace converted again.
        for flags in [&[][..], &["--as-stored"]] {
            migrate(&sandbox, &[&["--to", format, ALSO], flags].concat());
            for (version, pair) in versions.iter().zip(places.chunks(2)) {
                sandbox.ok(&["diff", version, &format!("new/{}", pair[0])]);
                assert!(
                    sandbox.read(&format!("new/{}", pair[1])) == std::fs::read(version).unwrap(),
                    "{pair:?}"
                );
            }
            sandbox.ok(&["verify", "new", "--deep", "--against", "old"]);
        }
    }
}

#[test]
fn an_earlier_version_of_a_folder_keeps_the_files_that_did_not_change() {
    let sandbox = source();
    let before = tree(&sandbox.path("old/perf.data"));
    migrate(&sandbox, &["--to", "parquet", ALSO]);
    sandbox.write("old/perf.data/data.1", "");
    migrate(&sandbox, &["--to", "parquet", ALSO]);
    assert_eq!(tree(&sandbox.path("new/perf.data.original")), before);
    assert_eq!(tree(&sandbox.path("new/perf~2.data.original")), tree(&sandbox.path("old/perf.data")));
    sandbox.ok(&["verify", "new", "--deep", "--against", "old"]);
}

#[test]
fn a_trace_that_was_passed_over_fails_the_comparison() {
    let sandbox = source();
    let timeline = std::fs::read(testdata("chrome/flows.json")).unwrap();
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(timeline.len() as u64);
    for name in ["a.json", "b.json"] {
        tar.append_data(&mut header, name, &timeline[..]).unwrap();
    }
    sandbox.write("old/both.tar", tar.into_inner().unwrap());
    sandbox.write("old/flows.json", timeline);
    migrate(&sandbox, &["--to", "ctrace"]);
    let verdict = sandbox.run(&["verify", "new", "--against", "old", "--json"]).expect(1).json();
    let problems = verdict["problems"].as_array().unwrap();
    assert!(problems.iter().all(|problem| problem["kind"] == "not-migrated"), "{verdict}");
    let paths: Vec<_> = problems.iter().map(|problem| &problem["path"]).collect();
    assert_eq!(paths, ["both.tar", "flows.json", "perf.data/data", "run.dat.zst", "trace"]);
    assert!(sandbox.ok(&["migrate", "new", "back", "--to", "original"]).contains("--also"));
    migrate(&sandbox, &["--to", "ctrace", "--copy-other"]);
    sandbox.ok(&["verify", "new", "--against", "old"]);
}

#[test]
fn a_timeline_of_an_earlier_run_counts_until_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("old/t.json", std::fs::read(testdata("chrome/flows.json")).unwrap());
    sandbox.write("old/notes.txt", "mine");
    migrate(&sandbox, &["--to", "ctrace", "--also=chrome"]);
    migrate(&sandbox, &["--to", "ctrace"]);
    sandbox.run(&["verify", "new", "--against", "old"]).expect(0).says("lacks 1 file of no trace format");
    sandbox.write("old/t.json", std::fs::read(testdata("chrome/async.json")).unwrap());
    migrate(&sandbox, &["--to", "ctrace"]);
    assert!(sandbox.run(&["verify", "new", "--against", "old"]).expect(1).text().contains("--also chrome"));
}

#[test]
fn the_latest_recording_gets_its_name_back_after_a_run_that_forgot_also() {
    let sandbox = Sandbox::new();
    let versions = [
        ["chrome/async.json", "tracedat/sched-v7-zstd.dat"],
        ["chrome/flows.json", "tracedat/record-mono-v7-zlib.dat"],
    ];
    for version in versions {
        for (name, sample) in ["old/t.json", "old/t.dat"].into_iter().zip(version) {
            sandbox.write(name, std::fs::read(testdata(sample)).unwrap());
        }
        sandbox.ok(&["migrate", "old", "new", "--to", "jsonl", "--also", "chrome,tracedat"]);
    }
    sandbox.ok(&["migrate", "old", "new", "--to", "jsonl"]);
    sandbox.ok(&["migrate", "new", "back", "--to", "original"]);
    for (suffix, [timeline, recording]) in ["~2", ""].into_iter().zip(versions) {
        sandbox.ok(&["diff", &format!("back/t{suffix}.json"), &testdata(timeline)]);
        assert!(sandbox.read(&format!("back/t{suffix}.dat")) == std::fs::read(testdata(recording)).unwrap());
    }
}
