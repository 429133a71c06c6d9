//! A folder opens as the merge of its traces, and the pieces of one recording count once.

use crate::support::{Sandbox, testdata, tree};

const SNAPSHOT_EVENTS: usize = 2178;

fn snapshots() -> [String; 3] {
    let top = testdata("ctf/lttng-two-snapshots");
    [format!("{top}/first-20261225-025648-0"), format!("{top}/second-20261225-025648-1"), top]
}

#[test]
fn traces_of_any_formats_are_merged() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 200, "mix/k.ctf");
    sandbox.preset("actors", 10, "mix/a.heph");
    sandbox.preset("actors", 5, "mix/deeper/b.heph.gz");
    sandbox.write("mix/notes.txt", "no trace");
    let info = sandbox.run(&["info", "--json", "mix"]).expect(0).says("several formats are merged");
    assert_eq!(info.json()["events"], 215);
    assert!(!info.stderr.contains("notes.txt"));
    assert_eq!(sandbox.json(&["info", "--json", "mix", "--from", "ctf"])["events"], 200);
    sandbox.run(&["convert", "mix", "-o", "mix/a.heph", "--force"]).expect(1).says("replace an input");
}

#[test]
fn a_trace_that_is_not_read_is_named() {
    for path in ["mix/k.ctf/analysis/b.heph", "mix/k.ctf/b.heph", "mix/.old/b.heph", "mix/.b.heph"] {
        let sandbox = Sandbox::new();
        sandbox.preset("kernel", 20, "mix/k.ctf");
        sandbox.write(path, std::fs::read(testdata("heph/array-types.heph")).unwrap());
        assert_eq!(sandbox.run(&["info", "--json", "mix"]).expect(0).says(path).json()["events"], 20);
    }
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 10, "mix/a.heph");
    sandbox.write("mix/emptied.cdt", "");
    sandbox.write("mix/old.tar", crate::packed::tar_of(&[("x", b"x")]));
    sandbox.run(&["cat", "mix"]).expect(0).says("mix/emptied.cdt").says("mix/old.tar");
}

#[test]
fn a_conversion_inside_its_input_is_not_read_back_in() {
    let (sandbox, [.., input]) = (Sandbox::new(), snapshots());
    sandbox.ok(&["convert", &input, "-o", "run", "--to", "ctf", "--verify"]);
    sandbox.ok(&["convert", "run", "-o", "run/out.cdt"]);
    sandbox
        .run(&["convert", "run", "-o", "run/out.cdt", "--force"])
        .expect(0)
        .says("a conversion of the folder");
    sandbox.ok(&["diff", "run/out.cdt", &input]);
}

#[test]
fn pieces_as_arguments_are_joined_as_in_their_folder() {
    let (sandbox, [first, second, top]) = (Sandbox::new(), snapshots());
    assert_eq!(sandbox.ok(&["cat", &second, &first]).lines().count(), SNAPSHOT_EVENTS);
    sandbox.ok(&["convert", &second, &first, "-o", "pieces", "--to", "ctf"]);
    sandbox.ok(&["convert", &top, "-o", "whole", "--to", "ctf"]);
    assert!(tree(&sandbox.path("pieces")) == tree(&sandbox.path("whole")));
    // A shift makes another trace of it.
    let shifted = sandbox.ok(&["cat", &first, &first, "--shift", "2=1s"]);
    assert_eq!(shifted.lines().count(), 2 * sandbox.ok(&["cat", &first]).lines().count());
}

#[test]
fn a_migrated_recording_opens_as_it_did() {
    let (sandbox, [.., input]) = (Sandbox::new(), snapshots());
    let wanted = sandbox.ok(&["cat", &input]);
    for format in ["ctrace", "ctf2", "heph"] {
        sandbox.ok(&["migrate", &input, format, "--to", format]);
        let listing = sandbox.run(&["cat", format]).expect(0);
        assert!(listing.text() == wanted, "{format}");
        assert_eq!(listing.stderr, "");
        assert_eq!(sandbox.json(&["info", "--json", format])["events"], SNAPSHOT_EVENTS);
        sandbox.ok(&["convert", format, "-o", "back", "--to", "ctf", "--verify", "--force"]);
        assert!(sandbox.ok(&["cat", "back"]) == wanted, "{format}");
    }
}

#[test]
fn runs_that_share_only_their_uuid_lose_nothing() {
    let sandbox = Sandbox::new();
    let metadata = r#"/* CTF 1.8 */ typealias integer { size = 8; } := u8;
        trace { major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
            packet.header := struct { u8 stream_id; u8 stream_instance_id; }; };
        clock { name = c; }; typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
        stream { id = 0; packet.context := struct { time timestamp_begin; u8 packet_seq_num; }; };
        event { name = e; stream_id = 0; fields := struct { u8 n; }; };"#;
    for (run, values) in [("a", [1, 2]), ("b", [3, 4]), ("copy", [1, 2])] {
        sandbox.write(&format!("all/{run}/metadata"), metadata);
        sandbox.write(&format!("all/{run}/stream"), [&[0; 11][..], &values].concat());
    }
    for inputs in [&["all"][..], &["all/a", "all/b", "all/copy"]] {
        let mut values =
            sandbox.run(&[&["cat", "--format", "jsonl"], inputs].concat()).expect(0).numbers("n");
        values.sort_unstable();
        values.dedup();
        assert_eq!(values, [1, 2, 3, 4]);
    }
}

#[test]
fn the_parts_of_a_split_keep_equal_events() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &snapshots()[0], "-o", "parts/p.ctrace", "--split-events", "100"]);
    assert!(sandbox.ok(&["cat", "parts"]) == sandbox.ok(&["cat", &snapshots()[0]]));
}
