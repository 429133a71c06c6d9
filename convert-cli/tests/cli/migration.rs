//! `migrate` and `verify`.

use std::time::Instant;

use serde_json::Value;

use crate::{
    packed::tar_of,
    random::Dice,
    support::{Sandbox, testdata, tree},
};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(testdata(name)).unwrap()
}

/// A sandbox whose `old/` has traces of each kind, and files that are none.
fn archive() -> Sandbox {
    let (sandbox, heph) = (Sandbox::new(), sample("heph/array-types.heph"));
    sandbox.write("old/2019/run.heph", &heph);
    sandbox.write("old/2019/run.ctrace", sample("ctrace/log_levels.ctrace"));
    sandbox.write("old/2019/notes\n.txt", "not a trace");
    sandbox.write("old/bundle.tar", tar_of(&[("a.log", &heph), ("sub/readme", br#"{"a": 1}"#)]));
    sandbox.write("old/game.cdt.zst", zstd::encode_all(&sample("cdt/s7_one_tick.cdt")[..], 1).unwrap());
    for name in ["metadata", "main_0"] {
        sandbox.write(&format!("old/board/{name}"), sample(&format!("ctf/barectf-bits-be/{name}")));
    }
    sandbox.write("old/board/.hidden", "settings");
    sandbox
}

/// Each source and member with its status and output.
fn fates(entries: &Value) -> Vec<String> {
    let describe = |entry: &Value| {
        let words = ["source", "status", "output"].map(|key| entry[key].as_str().unwrap_or("-"));
        [vec![words.join(" ")], fates(&entry["members"])].concat()
    };
    entries.as_array().into_iter().flatten().flat_map(describe).collect()
}

const MIGRATE: [&str; 7] = ["migrate", "old", "new", "--to", "cdt", "--copy-other", "--json"];

#[test]
fn every_file_is_accounted_for() {
    let sandbox = archive();
    sandbox.write("old/broken.heph", sample("heph/garbage-in-middle.heph"));
    let before = tree(&sandbox.path("old"));
    sandbox.ok(&["migrate", "old", "new", "--to", "cdt", "--dry-run"]);
    assert_eq!(sandbox.names(), ["old"]);
    let outcome =
        sandbox.run(&MIGRATE).expect(1).says("failed: broken.heph: byte ").says("becomes 2019/run.heph.cdt");
    let wanted = [
        "2019/notes\n.txt copied 2019/notes\n.txt",
        "2019/run.ctrace converted 2019/run.cdt",
        "2019/run.heph converted 2019/run.heph.cdt",
        "board converted board.cdt",
        "board/.hidden copied board.extra/.hidden",
        "broken.heph failed -",
        "bundle.tar unpacked -",
        "bundle.tar/a.log converted bundle/a.log.cdt",
        "bundle.tar/sub/readme copied bundle/sub/readme",
        "game.cdt.zst converted game.cdt",
    ];
    assert_eq!(fates(&outcome.json()["entries"]), wanted);
    sandbox.ok(&["diff", "old/board", "new/board.cdt"]);
    sandbox.ok(&["verify", "new", "--deep"]);
    assert!(
        sandbox
            .run(&["verify", "new", "--against", "old"])
            .expect(1)
            .text()
            .starts_with("not-migrated: broken.heph")
    );
    assert_eq!(sandbox.run(&[&MIGRATE[..], &["--salvage"]].concat()).expect(3).json()["done_before"], 7);
    sandbox.ok(&["verify", "new", "--deep", "--against", "old"]);
    assert_eq!(tree(&sandbox.path("old")), before);
}

#[test]
fn a_rerun_does_only_what_changed_and_keeps_what_was_retired() {
    let sandbox = archive();
    sandbox.json(&MIGRATE);
    let first = tree(&sandbox.path("new"));
    assert_eq!(sandbox.json(&MIGRATE)["done_before"], 7);
    assert!(tree(&sandbox.path("new")) == first);
    // The same size and time of modification, and another content.
    let notes = sandbox.path("old/2019/notes\n.txt");
    let modified = notes.metadata().unwrap().modified().unwrap();
    std::fs::write(&notes, "NOT A TRACE").unwrap();
    std::fs::File::options().write(true).open(&notes).unwrap().set_modified(modified).unwrap();
    std::fs::remove_file(sandbox.path("new/game.cdt")).unwrap();
    std::fs::remove_file(sandbox.path("old/2019/run.ctrace")).unwrap();
    sandbox.write("old/2019/run.heph", &sample("heph/array-types.heph")[..50]);
    assert_eq!(sandbox.run(&MIGRATE).expect(1).json()["done_before"], 4);
    assert_eq!(sandbox.read("new/2019/notes\n.txt"), b"NOT A TRACE");
    for kept in ["game.cdt", "2019/run.cdt", "2019/run.heph.cdt"] {
        assert!(sandbox.read(&format!("new/{kept}")) == first[kept], "{kept}");
    }
    sandbox.ok(&["verify", "new", "--deep"]);
    sandbox.run(&["migrate", "old", "new", "--to", "heph", "--copy-other"]).expect(1);
    assert!(sandbox.path("new/game.heph").exists() && !sandbox.path("new/game.cdt").exists());
    sandbox.ok(&["verify", "new", "--deep"]);
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let (sandbox, dice) = (archive(), &mut Dice(7));
    let arguments = |destination| ["migrate", "old", destination, "--to", "ctf2", "--copy-other"];
    let started = Instant::now();
    sandbox.ok(&arguments("unbroken"));
    let (whole_time, unbroken) = (started.elapsed(), tree(&sandbox.path("unbroken")));
    for _ in 0..8 {
        for _ in 0..3 {
            let mut command = sandbox.command(&arguments("new"));
            let quiet = std::process::Stdio::null;
            let mut child =
                command.args(["--temp-dir", "."]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
            std::thread::sleep(whole_time * dice.below(100) as u32 / 100);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        sandbox.ok(&arguments("new"));
        let resumed = tree(&sandbox.path("new"));
        assert!(resumed == unbroken, "{:?}", resumed.keys());
        std::fs::remove_dir_all(sandbox.path("new")).unwrap();
    }
}

#[test]
fn verify_names_changed_missing_and_extra_files() {
    let sandbox = archive();
    sandbox.json(&MIGRATE);
    let mut flipped = sandbox.read("new/board.cdt");
    flipped[100] ^= 1;
    sandbox.write("new/board.cdt", flipped);
    sandbox.write("new/2019/stranger", "");
    sandbox.write("old/2019/run.heph", sample("heph/two-epochs.heph"));
    std::fs::remove_file(sandbox.path("new/bundle/sub/readme")).unwrap();
    let verdict = sandbox.run(&["verify", "new", "--json", "--against", "old"]).expect(1).json();
    let problems: Vec<_> =
        verdict["problems"].as_array().unwrap().iter().map(|it| [&it["path"], &it["kind"]]).collect();
    let wanted = [
        ["2019/run.heph", "source-changed"],
        ["2019/stranger", "extra"],
        ["board", "different"],
        ["board.cdt", "changed"],
        ["bundle/sub/readme", "missing"],
    ];
    assert_eq!(problems, wanted);
}

#[test]
fn shards_make_the_whole_and_a_missing_one_is_named() {
    let sandbox = archive();
    let shard = |shard| sandbox.run(&[&MIGRATE[..], &["--shard", shard]].concat());
    std::thread::scope(|scope| {
        ["1/3", "3/3"].map(|it| scope.spawn(move || shard(it).expect(0))).map(|it| it.join().unwrap())
    });
    assert!(sandbox.run(&["verify", "new"]).expect(1).text().contains("shard 2/3 is missing"));
    shard("1/2").expect(1).says("split into 3 shards");
    shard("2/3").expect(0);
    sandbox.ok(&["verify", "new", "--against", "old"]);
    assert_eq!(sandbox.json(&MIGRATE)["done_before"], 7);
    sandbox.ok(&["migrate", "old", "whole", "--to", "cdt", "--copy-other"]);
    let [mut joined, mut whole] = ["new", "whole"].map(|name| tree(&sandbox.path(name)));
    [&mut joined, &mut whole].into_iter().for_each(|files| files.retain(|name, _| !name.ends_with(".lock")));
    assert!(joined == whole, "{:?}", joined.keys());
}

#[test]
fn a_destination_in_use_or_a_foreign_file_is_left_alone() {
    let sandbox = archive();
    sandbox.write("new/game.cdt", "mine");
    sandbox.run(&MIGRATE).expect(1).says("`game.cdt` is in the destination already");
    assert_eq!(sandbox.read("new/game.cdt"), b"mine");
    let lock = std::fs::File::open(sandbox.path("new/.tracebridge/all.lock")).unwrap();
    lock.lock().unwrap();
    sandbox.run(&MIGRATE).expect(1).says("another run");
    sandbox.run(&["migrate", "old/2019", "old", "--to", "cdt"]).expect(2).says("inside");
}

#[cfg(unix)]
#[test]
fn loops_odd_names_and_a_destination_inside_the_source() {
    use std::os::unix::{ffi::OsStrExt, fs::symlink};
    let sandbox = archive();
    symlink("..", sandbox.path("old/2019/up")).unwrap();
    symlink("itself", sandbox.path("old/itself")).unwrap();
    std::fs::write(
        sandbox.path(std::ffi::OsStr::from_bytes(b"old/\xff.heph")),
        sample("heph/two-epochs.heph"),
    )
    .unwrap();
    let migrate = ["migrate", "old", "old/new", "--to", "jsonl", "--exclude", "*.tar", "--exclude", "board"];
    for _ in 0..2 {
        let outcome = sandbox
            .run(&migrate)
            .expect(0)
            .says("2019/up: this link is a loop")
            .says("new: this is the destination");
        assert!(outcome.says("itself: this link leads nowhere").text().contains("converted            4"));
    }
    sandbox.ok(&["verify", "old/new", "--deep", "--against", "old"]);
}

fn events_in(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.json(&["info", "--json", path])["events"].take()
}

#[test]
fn an_output_is_replaced_only_by_one_that_holds_all_of_it() {
    let sandbox = Sandbox::new();
    let migrate = ["migrate", "old", "new", "--to", "cdt"];
    let lines =
        |times: std::ops::Range<u32>| times.map(|it| format!("{{\"time\":{it}}}\n")).collect::<String>();
    for count in [3, 5] {
        sandbox.write("old/run.jsonl", lines(0..count));
        let said = sandbox.run(&migrate).expect(0).stderr;
        assert!(said.lines().all(|line| line.starts_with("warning")), "{said}");
        assert_eq!(events_in(&sandbox, "new"), count);
    }
    sandbox.write("old/run.jsonl", lines(1..9));
    sandbox.run(&migrate).expect(0).says("kept: run.cdt stays").says("becomes run~2.cdt");
    assert_eq!([events_in(&sandbox, "new/run.cdt"), events_in(&sandbox, "new/run~2.cdt")], [5, 8]);
    assert_eq!(sandbox.json(&["verify", "new", "--deep", "--against", "old", "--json"])["traces"], 2);
}

#[test]
fn a_redo_names_the_file_that_is_in_its_way() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 20, "old/run.heph");
    sandbox.ok(&["migrate", "old", "new", "--to", "ctf2"]);
    sandbox.write("new/run/NOTES.txt", "mine");
    let redo = ["migrate", "old", "new", "--to", "ctf2", "-O", "byte-order=big", "--force"];
    sandbox.run(&redo).expect(1).says("run/NOTES.txt");
    assert_eq!(sandbox.read("new/run/NOTES.txt"), b"mine");
    sandbox.ok(&["diff", "old/run.heph", "new/run"]);
}

#[test]
fn hidden_and_nested_traces_have_a_fate_and_ruined_ones_fail() {
    let (sandbox, heph) = (Sandbox::new(), sample("heph/array-types.heph"));
    sandbox.write("old/t.tar", tar_of(&[("t/a.heph", &heph), ("t/.old/b.heph", &heph)]));
    for folder in ["board", "ruined"] {
        sandbox.write(&format!("old/{folder}/main_0"), sample("ctf/barectf-bits-be/main_0"));
    }
    sandbox.write("old/board/metadata", sample("ctf/barectf-bits-be/metadata"));
    sandbox.write("old/board/c.heph", &heph);
    sandbox.write("old/ruined/metadata", "");
    let wanted = [
        "board converted board.cdt",
        "board/c.heph converted board.extra/c.cdt",
        "ruined failed -",
        "t.tar converted t.cdt",
        "t.tar/.old/b.heph converted t.extra/.old/b.cdt",
    ];
    assert_eq!(fates(&sandbox.run(&MIGRATE).expect(1).says("metadata is empty").json()["entries"]), wanted);
}

#[cfg(unix)]
#[test]
fn nothing_is_written_into_the_source_through_a_link() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 5, "old/sub/run.heph");
    std::fs::create_dir(sandbox.path("new")).unwrap();
    std::os::unix::fs::symlink("../old/sub", sandbox.path("new/sub")).unwrap();
    sandbox.run(&MIGRATE).expect(1).says("through a link");
    assert_eq!(tree(&sandbox.path("old")).len(), 1);
}
