//! An archive gives its originals back, and says which trace holds what.

use std::{
    fs::File,
    time::{Duration, UNIX_EPOCH},
};

use serde_json::{Value, json};

use crate::support::{Sandbox, testdata, tree};

const DATE: Duration = Duration::from_secs(1_580_601_600);

/// A tree with a CTF folder that has indexes and a stray file, single files, and other files.
fn mixed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&[
        "convert",
        &testdata("ctf/lttng-compact-gaps"),
        "-o",
        "lttng",
        "--to",
        "ctf",
        "-O",
        "index=true",
    ]);
    for (name, bytes) in tree(&sandbox.path("lttng")) {
        if name.ends_with("metadata") {
            sandbox.write(&format!("src/lttng/{}", name.replace("metadata", "README.txt")), "about");
        }
        sandbox.write(&format!("src/lttng/{name}"), bytes);
    }
    sandbox.write("src/actors.heph", std::fs::read(testdata("heph/array-types.heph")).unwrap());
    sandbox.ok(&["convert", &testdata("cdt/s7_one_tick.cdt"), "-o", "one.cdt", "-O", "level=19"]);
    sandbox.write("src/game/one.cdt", sandbox.read("one.cdt"));
    sandbox.write("src/notes.txt", "notes");
    for name in tree(&sandbox.path("src")).keys() {
        File::options()
            .write(true)
            .open(sandbox.path("src").join(name))
            .unwrap()
            .set_modified(UNIX_EPOCH + DATE)
            .unwrap();
    }
    sandbox
}

fn statuses(result: &Value) -> Vec<(&str, &str)> {
    let entries = result["entries"].as_array().unwrap().iter();
    entries
        .map(|it| (it["place"].as_str().or(it["source"].as_str()).unwrap(), it["status"].as_str().unwrap()))
        .collect()
}

#[test]
fn every_target_gives_the_tree_back_with_its_dates() {
    for target in [&["parquet"][..], &["ctrace"], &["jsonl", "--pack", "zstd"], &["ctf2", "--pack", "zstd"]] {
        let sandbox = mixed();
        sandbox.ok(&[&["migrate", "src", "dst", "--copy-other", "--to"], target].concat());
        sandbox.ok(&["verify", "dst", "--deep", "--against", "src"]);
        let result = sandbox.json(&["migrate", "dst", "back", "--to", "original", "--json"]);
        assert_eq!(result["totals"], json!({"identical": 4, "equal": 1}), "{target:?}: {result}");
        assert_eq!(result["entries"][1]["detail"], "other bytes (compression)");
        assert!(sandbox.ok(&["diff", "src/game/one.cdt", "back/game/one.cdt"]).starts_with("equal"));
        let (mut original, mut back) = (tree(&sandbox.path("src")), tree(&sandbox.path("back")));
        for name in back.keys().map(|name| format!("back/{name}")).chain(["dst/notes.txt".to_owned()]) {
            assert_eq!(
                sandbox.path(&name).metadata().unwrap().modified().unwrap(),
                UNIX_EPOCH + DATE,
                "{name}"
            );
        }
        assert!(original.remove("game/one.cdt").is_some() && back.remove("game/one.cdt").is_some());
        assert!(original == back, "{target:?}");
    }
}

#[test]
fn a_restore_replaces_nothing_and_goes_on_where_it_ended() {
    let sandbox = mixed();
    sandbox.ok(&["migrate", "src", "dst", "--to", "parquet"]);
    sandbox.write("back/actors.heph", "mine");
    let restore = ["migrate", "dst", "back", "--to", "original"];
    let said = sandbox.run(&restore).expect(1).text();
    assert!(
        said.contains("`actors.heph` is there already") && said.contains("not archived notes.txt"),
        "{said}"
    );
    assert_eq!(sandbox.read("back/actors.heph"), b"mine");
    std::fs::remove_file(sandbox.path("back/actors.heph")).unwrap();
    assert!(sandbox.ok(&restore).ends_with("2 identical, 1 equal, 2 not archived\n"));

    sandbox.write("dst/game/one/tick.parquet", "other");
    let said = sandbox.run(&["migrate", "dst", "again", "--to", "original"]).expect(1).text();
    assert!(said.contains("`game/one/tick.parquet` is missing from the archive, or changed"), "{said}");
    sandbox.run(&["migrate", "dst", "dst/back", "--to", "original"]).expect(2);
}

#[test]
fn packed_sources_and_earlier_versions_come_back_too() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("src")).unwrap();
    sandbox.preset("actors", 40, "src/run.heph");
    sandbox.preset("actors", 30, "src/small.heph.gz");
    sandbox.ok(&["convert", &testdata("ctf/lttng-per-pid"), "-o", "src/session.tar.gz", "--to", "ctf"]);
    sandbox.ok(&["migrate", "src", "dst", "--to", "parquet"]);
    sandbox.ok(&["convert", "src/run.heph", "-o", "first.heph"]);
    sandbox.ok(&["convert", "first.heph", "--limit", "5", "-o", "src/run.heph", "--force"]);
    sandbox.ok(&["migrate", "src", "dst", "--to", "parquet"]);
    let result = sandbox.json(&["migrate", "dst", "back", "--to", "original", "--json"]);
    let found = statuses(&result);
    assert_eq!(found[..2], [("run.heph", "identical"), ("run~2.heph", "equal")]);
    assert_eq!(found.last(), Some(&("small.heph.gz", "identical")));
    assert_eq!(sandbox.read("back/run~2.heph"), sandbox.read("first.heph"));
    assert_eq!(sandbox.ok(&["cat", "back/session"]), sandbox.ok(&["cat", "src/session.tar.gz"]));
}

#[test]
fn list_finds_traces_by_name_and_time() {
    let sandbox = mixed();
    sandbox.ok(&["migrate", "src", "dst", "--to", "parquet"]);
    // The manifest is enough.
    std::fs::remove_dir_all(sandbox.path("dst/game")).unwrap();
    let sources = |flags: &[&str]| -> Vec<_> {
        let found = sandbox.json(&[&["list", "dst", "--json"], flags].concat());
        found
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["source"].as_str().unwrap().split('/').next().unwrap().to_owned())
            .collect()
    };
    assert_eq!(sources(&[]), ["actors.heph", "game", "lttng"]);
    assert_eq!(sources(&["--name", "tic?", "--name", "Running*"]), ["actors.heph", "game"]);
    assert_eq!(sources(&["--begin", "2026-01-01T00:00:00Z"]), ["actors.heph", "lttng"]);
    assert_eq!(sources(&["--end", "2026-01-01T00:00:00Z", "--name", "Running*"]), [""; 0]);
    assert!(sandbox.ok(&["list", "dst", "--name", "tick"]).ends_with("1 event, 1 of that name\n"));
}

#[test]
fn an_archive_of_the_first_release_is_listed_and_restored() {
    let (sandbox, archive) = (Sandbox::new(), testdata("frozen/version-1/archive"));
    let found = sandbox.json(&["list", &archive, "--name", "*", "--json"]);
    assert_eq!(found.as_array().unwrap().len(), 2);
    for trace in found.as_array().unwrap() {
        let counted: u64 = trace["names"].as_object().unwrap().values().map(|it| it.as_u64().unwrap()).sum();
        assert_eq!(trace["events"], counted);
    }
    let result = sandbox.run(&["migrate", &archive, "back", "--to", "original", "--json"]).json();
    assert!(
        result["totals"]["failed"].is_null() && result["totals"]["identical"].as_u64() > Some(0),
        "{result}"
    );
}

#[test]
fn a_dry_run_tells_the_size_and_a_larger_archive_is_warned_of() {
    let sandbox = mixed();
    let dry = sandbox.run(&["migrate", "src", "dst", "--to", "jsonl", "--dry-run", "--json"]).expect(0);
    let estimate =
        dry.says("would be larger than its sources").json()["estimate"]["output_bytes"].as_f64().unwrap();
    assert!(!sandbox.path("dst").exists());
    let real =
        sandbox.run(&["migrate", "src", "dst", "--to", "jsonl", "--json"]).expect(0).says("--pack zstd");
    assert!((real.json()["totals"]["converted"]["output_bytes"].as_f64().unwrap() - estimate).abs() < 9.0);
    let packed = sandbox.run(&["migrate", "src", "packed", "--to", "jsonl", "--pack", "zstd"]).expect(0);
    assert!(!packed.stderr.contains("larger") && sandbox.path("packed/actors.jsonl.zst").is_file());
}

#[test]
fn a_trace_that_is_the_source_itself_keeps_its_index() {
    let sandbox = mixed();
    let trace = "lttng/ust/uid/0/64-bit";
    sandbox.ok(&["migrate", trace, "dst", "--to", "parquet"]);
    assert!(sandbox.ok(&["migrate", "dst", "back", "--to", "original"]).ends_with("\n1 identical\n"));
    assert!(tree(&sandbox.path("back")) == tree(&sandbox.path(trace)));
}

#[test]
fn an_archive_of_an_archive_comes_back_whole() {
    let sandbox = mixed();
    sandbox.ok(&["migrate", "src", "one", "--to", "parquet"]);
    sandbox.write("one/actors/NOTES.txt", "beside the tables");
    sandbox.ok(&["migrate", "one", "two", "--to", "parquet", "--copy-other"]);
    sandbox.ok(&["migrate", "two", "one-again", "--to", "original"]);
    assert!(tree(&sandbox.path("one")) == tree(&sandbox.path("one-again")));
}

#[test]
fn members_of_a_tar_file_keep_their_dates() {
    let sandbox = mixed();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("lab", sandbox.path("src")).unwrap();
    sandbox.write("packed/lab.tar", archive.into_inner().unwrap());
    sandbox.ok(&["migrate", "packed", "dst", "--to", "parquet", "--copy-other"]);
    sandbox.ok(&["migrate", "dst", "back", "--to", "original"]);
    let back = tree(&sandbox.path("back/lab"));
    assert!(back.keys().eq(tree(&sandbox.path("src")).keys()));
    for name in back.keys() {
        assert_eq!(
            sandbox.path("back/lab").join(name).metadata().unwrap().modified().unwrap(),
            UNIX_EPOCH + DATE
        );
    }
}

#[test]
fn plain_json_lines_are_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write("src/app.jsonl", r#"{"ts":"2024-01-01T09:00:00+09:00","msg":"a"}"#);
    sandbox.run(&["migrate", "src", "dst", "--to", "parquet"]).expect(0).says("the time's zone");
}

#[test]
fn a_salvaged_trace_without_events_comes_back() {
    let sandbox = Sandbox::new();
    let whole = std::fs::read(testdata("cdt/s10_tutorial.cdt")).unwrap();
    sandbox.write("src/in-meta.cdt", &whole[..300]);
    sandbox.write("src/in-rows.cdt", &whole[..900]);
    sandbox.run(&["migrate", "src", "dst", "--to", "parquet", "--salvage"]).expect(3);
    let said = sandbox.run(&["migrate", "dst", "back", "--to", "original"]).expect(3).text();
    assert!(said.contains("no event of it was intact") && said.ends_with("2 salvaged\n"), "{said}");
    assert_eq!(sandbox.ok(&["cat", "back/in-rows.cdt"]), "");
}
