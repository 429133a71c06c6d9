//! What users stored with a release opens, whole, in this one. Never change a file in
//! `testdata/frozen/`: a new version gets a new folder.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Sandbox, testdata};

fn frozen(name: &str) -> String {
    testdata(&format!("frozen/version-1/{name}"))
}

/// The paths of the samples `FOLDER/NAME.*`, which hold one trace in different carriers.
fn carriers_of(sample: &str) -> Vec<String> {
    let (folder, name) = sample.split_once('/').unwrap();
    let files = Path::new(&testdata("frozen")).join(folder).read_dir().unwrap().map(Result::unwrap);
    let paths: Vec<_> = files
        .filter(|file| file.file_name().to_str().unwrap().split('.').next() == Some(name))
        .map(|file| file.path().to_str().unwrap().to_owned())
        .collect();
    assert!(!paths.is_empty(), "there is no sample {sample}");
    paths
}

fn digest(sandbox: &Sandbox, path: &str) -> String {
    sandbox.json(&["info", path, "--digest", "--json"])["digest"].as_str().unwrap().to_owned()
}

#[test]
fn each_carrier_gives_its_original_back() {
    let samples = [
        ("lttng.heph", "ctf/lttng-compact-gaps", "ctf"),
        ("lttng.jsonl", "ctf/lttng-compact-gaps", "ctf"),
        ("lttng.ctf2", "ctf/lttng-compact-gaps", "ctf"),
        ("game.ctrace", "cdt/s7_unknown_keys.cdt", "cdt"),
        ("simulator.cdt", "ctrace/all_types.ctrace", "ctrace"),
        ("actors.ctf", "heph/two-epochs.heph", "heph"),
        ("actors.ctf-draft", "heph/array-types.heph", "heph"),
    ];
    for (sample, original, format) in samples {
        let sandbox = Sandbox::new();
        sandbox.ok(&["convert", &frozen(sample), "-o", "back", "--to", format]);
        assert!(sandbox.ok(&["diff", "back", &testdata(original)]).starts_with("equal"), "{sample}");
    }
}

#[test]
fn every_type_keeps_its_digest_in_every_carrier() {
    const DIGEST: &str = "e8ab3809891dbdcfea0e798eaf64dfd1c5c3a075648c66819104cf3c7a06a1f8";
    let sandbox = Sandbox::new();
    sandbox.ok(&["generate", &frozen("types.toml"), "-o", "drawn.jsonl"]);
    assert_eq!(digest(&sandbox, "drawn.jsonl"), DIGEST);
    for extension in ["jsonl", "heph", "ctrace", "cdt", "ctf"] {
        assert_eq!(digest(&sandbox, &frozen(&format!("types.{extension}"))), DIGEST, "{extension}");
    }
}

#[test]
fn a_migrated_archive_verifies() {
    let verdict = Sandbox::new().json(&["verify", &frozen("archive"), "--deep", "--json"]);
    assert_eq!([&verdict["traces"], &verdict["failed"]], [2, 1]);
}

#[test]
fn tables_give_their_originals_back() {
    let samples = [
        ("types.parquet", "frozen/version-1/types.jsonl"),
        ("lttng.parquet", "ctf/lttng-compact-gaps"),
        ("game.parquet", "cdt/s7_one_tick.cdt"),
    ];
    let sandbox = Sandbox::new();
    for (sample, original) in samples {
        let stored = testdata(&format!("frozen/parquet-1/{sample}"));
        assert_eq!(digest(&sandbox, &stored), digest(&sandbox, &testdata(original)), "{sample}");
    }
}

#[test]
fn a_merge_keeps_its_digest_in_parts_and_beside_own_events() {
    const DIGEST: &str = "58185fd6f1df8bf48b23b8edb0edc16f78a309297e6216430e3bbb66da7b28be";
    for sample in ["apart.ctf", "own-events.heph"] {
        assert_eq!(digest(&Sandbox::new(), &testdata(&format!("frozen/version-1-merged/{sample}"))), DIGEST);
    }
}

#[test]
fn later_forms_keep_their_digests() {
    let samples = [
        ("edits-1/actors-shifted", "379351e3a99da473"),
        ("edits-1/ctf-misfit", "dba313125894420a"),
        ("edits-1/game-dropped", "7ab0ffbf5eed573e"),
        ("edits-1/game-lacks", "8dd351caa08d1d11"),
        ("edits-1/game-shifted", "c4cf9bf1f95b1067"),
        ("edits-1/simulator-shifted", "8638e655012a0b21"),
        ("hints-1/chrome-async", "9218d842a707162a"),
        ("hints-1/chrome-base", "fb9c7f5adcfe43b7"),
        ("hints-1/chrome-counters", "83e59942959fa442"),
        ("hints-1/chrome-epoch-times", "906dd89d92b48d73"),
        ("hints-1/chrome-flows", "11e25fc90af7492b"),
        ("hints-1/chrome-folded", "c74df19460db5796"),
        ("hints-1/chrome-fractional-times", "9ec299e5a0ef86a5"),
        ("hints-1/chrome-metadata-objects", "cf0a5b82973f8db9"),
        ("hints-1/chrome-stack-samples", "325d77f49f16bea3"),
        ("hints-1/chrome-string-ids", "32dfe31ede7dc57b"),
        ("hints-1/chrome-values", "c4c4ec44d0547a1b"),
        ("hints-1/dmesg-boot", "6f1b63e492a4611f"),
        ("hints-1/ftrace-graph", "ee1edcc1ac425dd7"),
        ("hints-1/ftrace-markers", "c4d03dfe7577eb65"),
        ("hints-1/perf-group-read", "7a177a54c78c8510"),
        ("hints-1/perf-switches-monotonic", "db246130b0749338"),
        ("hints-1/perfetto-annotations", "5643500d30e2b4fc"),
        ("hints-1/perfetto-counters-flows", "6e2e6f66d4ce916b"),
        ("hints-1/perfetto-ftrace", "7f86f1d520d7cbd1"),
        ("hints-1/perfetto-legacy", "3dfa4ccadf315e3f"),
        ("hints-1/perfetto-lost-packets", "f3e24aea37360061"),
        ("hints-1/perfetto-wire", "194a6eca4b3517ec"),
        ("hints-1/tracedat-instances-date-v6", "87f438468a5defbb"),
        ("hints-1/tracedat-markers-v7-plain", "1ac41bffdeaca3dc"),
        ("parquet-1-compact/losses", "f3e24aea37360061"),
        ("parquet-1-compact/types", "e8ab3809891dbdcf"),
        ("stages-1/debug-info", "3f3996fe3231d2a1"),
        ("stages-1/kernel-spans", "fcceb1ccd2b96377"),
        ("stages-1/kernel-tasks", "935088aa95dc7b8b"),
        ("stages-1/ros-spans", "8d415ebdaecec8ea"),
        ("stages-1/rtos-spans", "818f314889bea54f"),
        ("version-1-merged/namesakes", "8b388c8714aed049"),
        ("version-1-schemas/actors-schema-10", "e46ebddd2c8f8216"),
        ("version-1-schemas/actors-schema-12", "e46ebddd2c8f8216"),
        ("version-1-schemas/actors-schema-5", "e46ebddd2c8f8216"),
    ];
    let sandbox = Sandbox::new();
    for (sample, start) in samples {
        for path in carriers_of(sample) {
            assert_eq!(&digest(&sandbox, &path)[..start.len()], start, "{path}");
        }
    }
}

#[test]
fn later_forms_give_their_originals_back() {
    let samples = [
        ("hints-1/chrome-async", "chrome/async.json"),
        ("hints-1/chrome-base", "frozen/hints-1/actors.json"),
        ("hints-1/chrome-counters", "chrome/counters.json"),
        ("hints-1/chrome-epoch-times", "chrome/epoch-times.json"),
        ("hints-1/chrome-flows", "chrome/flows.json"),
        ("hints-1/chrome-fractional-times", "chrome/fractional-times.json"),
        ("hints-1/chrome-metadata-objects", "chrome/metadata-objects.json"),
        ("hints-1/chrome-stack-samples", "chrome/stack-samples.json"),
        ("hints-1/chrome-string-ids", "chrome/string-ids.json"),
        ("hints-1/chrome-values", "chrome/values.json"),
        ("hints-1/perfetto-annotations", "perfetto/annotations.pftrace"),
        ("hints-1/perfetto-counters-flows", "perfetto/counters-flows.pftrace"),
        ("hints-1/perfetto-ftrace", "perfetto/ftrace.pftrace"),
        ("hints-1/perfetto-legacy", "perfetto/legacy.pftrace"),
        ("hints-1/perfetto-lost-packets", "perfetto/lost-packets.pftrace"),
        ("hints-1/perfetto-wire", "perfetto/wire.pftrace"),
        ("parquet-1-compact/losses", "perfetto/lost-packets.pftrace"),
        ("parquet-1-compact/types", "frozen/version-1/types.jsonl"),
        ("version-1-schemas/actors-schema-5", "heph/two-epochs.heph"),
        ("version-1-schemas/actors-schema-10", "heph/two-epochs.heph"),
        ("version-1-schemas/actors-schema-12", "heph/two-epochs.heph"),
    ];
    let sandbox = Sandbox::new();
    for (sample, original) in samples {
        let back = format!("back.{}", original.rsplit_once('.').unwrap().1);
        for path in carriers_of(sample) {
            sandbox.ok(&["convert", &path, "-o", &back, "--force"]);
            assert!(sandbox.ok(&["diff", &back, &testdata(original)]).starts_with("equal"), "{path}");
        }
    }
}

/// A digest would not notice that what a class states of its meaning is no longer understood.
#[test]
fn stored_kernel_traces_are_drawn_as_their_originals_are() {
    let samples = [
        ("hints-1/dmesg-boot", "frozen/hints-1/boot.log"),
        ("hints-1/ftrace-graph", "ftrace/graph.ftrace"),
        ("hints-1/ftrace-markers", "ftrace/markers.ftrace"),
        ("hints-1/perf-group-read", "perf/group-read.data"),
        ("hints-1/perf-switches-monotonic", "perf/switches-monotonic.data"),
        ("hints-1/tracedat-instances-date-v6", "tracedat/instances-date-v6.dat.zst"),
        ("hints-1/tracedat-markers-v7-plain", "tracedat/markers-v7-plain.dat.zst"),
        ("stages-1/kernel-spans", "generated/kernel.ctf"),
        ("stages-1/kernel-tasks", "generated/kernel.ctf"),
        ("stages-1/ros-spans", "boards/ros-callbacks"),
        ("stages-1/rtos-spans", "boards/rtos-threads"),
    ];
    let sandbox = Sandbox::new();
    let timeline = |path: &str| sandbox.ok(&["convert", path, "-o", "-", "--to", "chrome"]);
    for (sample, original) in samples {
        let wanted = timeline(&testdata(original));
        for path in carriers_of(sample) {
            assert_eq!(timeline(&path), wanted, "{path}");
        }
    }
}

#[test]
fn a_stored_folded_event_is_found_by_its_own_name() {
    let (sandbox, stored) = (Sandbox::new(), testdata("frozen/hints-1/chrome-folded.jsonl.xz"));
    let back = sandbox.json(&["convert", &stored, "--name", "late", "-o", "-", "--to", "chrome"]);
    let entry = json!({"ph": "X", "name": "late", "cat": "shop", "ts": 5000, "dur": 2, "pid": 1, "tid": 1, "args": {"n": 7}});
    assert_eq!(back, json!([entry]));
}

#[test]
fn a_stored_edit_still_tells_what_its_format_needs() {
    let samples = [
        ("ctf-misfit", "ctf", "`_samples_len` was dropped"),
        ("game-dropped", "cdt", "a row needs its `tick_index`"),
        ("game-lacks", "cdt", "it needs `channels.checkpoint.kills`"),
    ];
    for (sample, format, warning) in samples {
        let stored = testdata(&format!("frozen/edits-1/{sample}.jsonl.zst"));
        Sandbox::new().run(&["convert", &stored, "-o", "back", "--to", format]).expect(0).says(warning);
    }
}

#[test]
fn the_index_of_each_carrier_gives_the_same_window() {
    let sandbox = Sandbox::new();
    let packed = fs::File::open(testdata("frozen/version-1-index/counting.tar.xz")).unwrap();
    tar::Archive::new(liblzma::read::XzDecoder::new(packed)).unpack(sandbox.path("")).unwrap();
    for input in ["counting.cdt", "counting.ctf", "counting.heph"] {
        let window = sandbox.run(&["cat", "--format", "jsonl", input, "--cycles", "20000-20002"]).expect(0);
        assert_eq!(window.numbers("n"), [20_000, 20_001, 20_002].map(|time| time % 7), "{input}");
    }
}

/// It was made with `--also`, `--pack` and `--copy-other`, and again after `run.heph` had changed.
#[test]
fn an_archive_with_originals_and_kept_outputs_is_verified_listed_and_restored() {
    let (sandbox, archive) = (Sandbox::new(), testdata("frozen/manifest-1-also"));
    let verdict = sandbox.json(&["verify", &archive, "--deep", "--json"]);
    assert_eq!([&verdict["files"], &verdict["traces"], &verdict["failed"]], [8, 7, 0]);

    let found = sandbox.json(&["list", &archive, "--name", "funcgraph_*", "--json"]);
    let names: Vec<&Value> = found.as_array().unwrap().iter().map(|trace| &trace["names"]).collect();
    assert_eq!(names, [&json!({"funcgraph_entry": 26, "funcgraph_exit": 21})]);

    // One of the four is identical only if its `source_options` are used.
    assert!(
        sandbox.ok(&["migrate", &archive, "back", "--to", "original"]).ends_with("4 identical, 3 equal\n")
    );
    let originals = [
        ("bundle/two-epochs.heph", "heph/two-epochs.heph"),
        ("flows.json", "chrome/flows.json"),
        ("graph.ftrace", "ftrace/graph.ftrace"),
        ("run.heph", "heph/description-example.heph"),
        ("run~2.heph", "heph/nan-infinity.heph"),
    ];
    for (name, original) in originals {
        assert!(sandbox.read(&format!("back/{name}")) == fs::read(testdata(original)).unwrap(), "{name}");
    }
}
