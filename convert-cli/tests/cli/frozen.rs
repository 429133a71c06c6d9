//! What users stored with a release opens, whole, in this one. Never change a file in
//! `testdata/frozen/`: a new version gets a new folder.

use crate::support::{Sandbox, testdata};

fn frozen(name: &str) -> String {
    testdata(&format!("frozen/version-1/{name}"))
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
