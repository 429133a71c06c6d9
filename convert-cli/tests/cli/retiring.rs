//! What a user has to hear from `migrate` and `verify` before deleting the originals.

use std::fs;

use crate::support::{Sandbox, testdata, tree};

const MIGRATE: [&str; 5] = ["migrate", "s", "d", "--to", "cdt"];
const VERIFY: [&str; 4] = ["verify", "d", "--against", "s"];

fn lines(name: &str, count: u32) -> String {
    (0..count).map(|time| format!("{{\"time\":{time},\"name\":\"{name}\"}}\n")).collect()
}

fn copy_in(sandbox: &Sandbox, sample: &str) {
    for (name, bytes) in tree(testdata(sample).as_ref()) {
        sandbox.write(&format!("s/c/{name}"), bytes);
    }
}

#[test]
fn a_packed_ctf_trace_verifies_and_needs_no_second_run() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &testdata("ctf/barectf-bits-be"), "-o", "s/c.tar.gz", "--to", "ctf"]);
    sandbox.ok(&MIGRATE);
    sandbox.ok(&VERIFY);
    let again = sandbox.json(&[&MIGRATE[..], &["--json"]].concat());
    assert_eq!(again["done_before"], 1);
    assert_eq!(again["entries"][0]["members"][0].get("kept"), None);
}

#[test]
fn a_member_that_a_later_one_hides_is_damage_unless_it_only_grew() {
    for (later, status) in [(lines("a", 9), 0), (lines("b", 9), 1)] {
        let mut archive = tar::Builder::new(Vec::new());
        for content in [lines("a", 5), later] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, "a.jsonl", content.as_bytes()).unwrap();
        }
        let sandbox = Sandbox::new();
        sandbox.write("s/x.tar", archive.into_inner().unwrap());
        let outcome = sandbox.run(&MIGRATE).expect(status);
        assert_eq!(outcome.stderr.contains("several members `a.jsonl`"), status == 1);
        sandbox.run(&VERIFY).expect(status);
    }
}

#[test]
fn a_missing_stream_and_excluded_sources_are_named() {
    let sandbox = Sandbox::new();
    copy_in(&sandbox, "ctf/lttng-compact-gaps/ust/uid/0/64-bit");
    fs::remove_file(sandbox.path("s/c/ch_1")).unwrap();
    sandbox.write("s/b.jsonl", lines("b", 3));
    sandbox
        .run(&[&MIGRATE[..], &["--exclude", "b*"]].concat())
        .expect(0)
        .says("has an index, but is not there");
    assert!(sandbox.ok(&VERIFY).contains("1 source left out by --include or --exclude"));
}

#[test]
fn an_output_with_more_environment_is_kept() {
    let sandbox = Sandbox::new();
    copy_in(&sandbox, "ctf/barectf-bits-be");
    let metadata = String::from_utf8(sandbox.read("s/c/metadata")).unwrap();
    sandbox.write("s/c/metadata", metadata.replacen("env {", "env { note = \"precious\";", 1));
    sandbox.ok(&MIGRATE);
    sandbox.write("s/c/metadata", metadata);
    sandbox.run(&MIGRATE).expect(0).says("kept: c.cdt stays");
    assert!(sandbox.ok(&["info", "d/c.cdt", "--json"]).contains("precious"));
}

#[test]
fn a_trace_that_is_gone_on_both_sides_is_forgotten_only_by_force() {
    let sandbox = Sandbox::new();
    sandbox.write("s/r.jsonl", lines("a", 5));
    sandbox.ok(&MIGRATE);
    ["s/r.jsonl", "d/r.cdt"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    sandbox.ok(&MIGRATE);
    sandbox.run(&["verify", "d"]).expect(1);
    sandbox.run(&[&MIGRATE[..], &["--force"]].concat()).expect(0).says("no longer listed");
    sandbox.ok(&["verify", "d"]);
}
