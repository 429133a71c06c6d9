//! `--force` deletes the trace that it replaces, and nothing else.

use crate::support::{Sandbox, testdata, tree};

fn generate(sandbox: &Sandbox, output: &str, format: &str) {
    sandbox.ok(&["generate", "--preset", "kernel", "--events", "30", "-o", output, "--to", format]);
}

#[test]
fn every_sample_of_ctf_is_all_its_own() {
    let registry = tracebridge::registry();
    let sandbox = Sandbox::new();
    for sample in std::fs::read_dir(testdata("ctf")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = sample.file_name().unwrap().to_str().unwrap();
        if sample.is_dir()
            && sandbox.run(&["convert", sample.to_str().unwrap(), "-o", name, "--to", "ctf"]).status == 0
        {
            assert_eq!(registry.foreign_file(&sandbox.path(name)), Ok(None));
        }
    }
    assert!(sandbox.names().len() > 3);
}

#[test]
fn one_folder_format_replaces_another() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/array-types.heph"));
    for format in ["ctf", "parquet", "ctf2", "ctf-draft", "parquet", "cdt", "ctf"] {
        sandbox.ok(&["convert", &input, "-o", "out", "--to", format, "--force"]);
    }
    sandbox.ok(&["diff", &input, "out"]);
}

#[test]
fn a_foreign_file_is_named_and_kept() {
    let input = testdata("heph/array-types.heph");
    let cases: &[(&str, &str, &[u8])] = &[
        ("ctf", "analysis/thesis.tex", b"x"),
        ("ctf", "NOTES", b"x"),
        ("ctf", "core", b"\x01\x02\x03\x04\x05\x06\x07\x08"),
        ("ctf", ".hidden", b"x"),
        ("ctf", "todo.txt", b""),
        ("ctf", "index/mine.idx", b"x"),
        ("ctf", "tracebridge/notes", b"x"),
        ("ctf2", "notes.ctf2", b"x"),
        ("ctf2", "older/metadata", b"/* CTF 1.8 */"),
        ("parquet", "mine.parquet", b"PAR1"),
    ];
    for (format, name, bytes) in cases {
        let sandbox = Sandbox::new();
        generate(&sandbox, "out", format);
        sandbox.write(&format!("out/{name}"), bytes);
        let before = tree(&sandbox.path(""));
        sandbox.run(&["convert", &input, "-o", "out", "--to", format, "--force"]).expect(1).says(name);
        assert!(tree(&sandbox.path("")) == before, "{name}");
    }
}

#[test]
fn another_programs_metadata_is_no_trace() {
    for text in ["{\"name\":\"x\"}", "/* mine */", ""] {
        let sandbox = Sandbox::new();
        sandbox.write("project/metadata", text);
        let command = ["generate", "--preset", "kernel", "-o", "project", "--to", "ctf", "--force"];
        sandbox.run(&command).expect(1).says("project/metadata");
    }
}

#[test]
fn a_stream_without_a_magic_number_has_to_decode() {
    let (sandbox, registry) = (Sandbox::new(), tracebridge::registry());
    let metadata = "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };
        event { name = e; fields := struct { integer { size = 32; } x; }; };";
    sandbox.write("run/metadata", metadata);
    sandbox.write("run/stream", [1, 0, 0, 0, 2, 0, 0, 0]);
    assert_eq!(registry.foreign_file(&sandbox.path("run")), Ok(None));
    sandbox.write("run/firmware", [1, 2, 3, 4, 5]);
    assert_eq!(registry.foreign_file(&sandbox.path("run")), Ok(Some(sandbox.path("run/firmware"))));
}

#[test]
fn no_file_that_reading_uses_is_replaced() {
    let sandbox = Sandbox::new();
    generate(&sandbox, "k", "ctf");
    let stream = tree(&sandbox.path("k")).into_keys().find(|name| name != "metadata").unwrap();
    let [in_k, in_bare] = ["k", "bare"].map(|folder| format!("{folder}/{stream}"));
    sandbox.write(&in_bare, sandbox.read(&in_k));
    sandbox.write("meta.txt", sandbox.read("k/metadata"));
    std::fs::hard_link(sandbox.path("meta.txt"), sandbox.path("alias")).unwrap();
    let before = tree(&sandbox.path(""));
    let cases = [("bare", "meta.txt"), ("bare", "alias"), ("bare", &in_bare), (&in_k, "k/metadata")];
    for (input, output) in cases {
        let command = ["convert", input, "-I", "metadata=meta.txt", "-o", output, "--to", "cdt", "--force"];
        sandbox.run(&command).expect(1).says("replace an input");
    }
    sandbox.run(&["convert", "k", "-o", "absent/../k", "--to", "ctf", "--force"]).expect(1).says("an input");
    sandbox
        .run(&["convert", "k", "-o", "absent/../meta.txt", "--to", "cdt"])
        .expect(1)
        .says("exists already");
    assert!(tree(&sandbox.path("")) == before);
}

#[cfg(unix)]
#[test]
fn what_an_input_links_to_is_an_input() {
    let sandbox = Sandbox::new();
    generate(&sandbox, "real", "ctf");
    std::fs::create_dir_all(sandbox.path("view/files")).unwrap();
    for name in tree(&sandbox.path("real")).keys() {
        std::os::unix::fs::symlink(sandbox.path("real").join(name), sandbox.path("view/files").join(name))
            .unwrap();
    }
    for output in ["real", "real/metadata"] {
        sandbox.run(&["convert", "view", "-o", output, "--to", "ctf", "--force"]).expect(1).says("an input");
    }
    std::fs::create_dir(sandbox.path("session")).unwrap();
    std::os::unix::fs::symlink("../real", sandbox.path("session/kernel")).unwrap();
    sandbox.run(&["convert", "session", "-o", "real/new.cdt"]).expect(1).says("inside the input");
}

#[test]
fn outputs_that_coincide_or_nest_are_refused() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/array-types.heph"));
    for [one, other] in [["x", "./x"], ["x", "new/../x"], ["x", "x/y"], ["a/b/c", "a"], ["-", "-"]] {
        sandbox.run(&["convert", &input, "-o", one, "-o", other, "--to", "cdt", "--force"]).expect(2);
    }
    sandbox
        .run(&["generate", "--preset", "kernel", "-o", "x", "--to", "ctf", "--expect=x/answers"])
        .expect(2);
    assert!(sandbox.names().is_empty());
}

#[test]
fn a_shorter_series_names_the_parts_that_it_leaves() {
    let sandbox = Sandbox::new();
    generate(&sandbox, "k", "ctf");
    sandbox.ok(&["convert", "k", "-o", "v2.cdt", "--split-events", "8"]);
    sandbox.write("v2-0007.txt", "another file");
    let outcome =
        sandbox.run(&["convert", "k", "-q", "-o", "v2.cdt", "--split-events", "15", "--force"]).expect(0);
    assert!(outcome.stderr.contains(": v2-0003.cdt, v2-0004.cdt; remove"), "{}", outcome.stderr);
}

#[test]
fn a_file_that_arrives_during_the_conversion_is_kept() {
    let sandbox = Sandbox::new();
    let target = tracebridge::Target::new(&tracebridge::registry(), sandbox.path("out.cdt"), None).unwrap();
    let schema = std::sync::Arc::default();
    let writer = tracebridge::Writer::create(target, &schema).unwrap();
    sandbox.write("out.cdt", "mine");
    assert_eq!(writer.finish(&schema).unwrap_err().finding().code, "output-exists");
    assert_eq!(sandbox.read("out.cdt"), b"mine");
}

#[test]
fn a_suite_with_a_foreign_file_is_not_replaced() {
    let sandbox = Sandbox::new();
    for format in ["ctf-draft", "jsonl"] {
        sandbox.ok(&["generate", "--suite", "suite", "--to", format, "--force"]);
    }
    sandbox.write("suite/valid/mine.jsonl", "{}");
    sandbox.run(&["generate", "--suite", "suite", "--to", "jsonl", "--force"]).expect(1).says("mine.jsonl");
}

#[test]
fn a_damaged_fixture_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "r.toml",
        "version = 1\nclasses = [{ name = 'a', fields = { n = 'i32' } }]\ndraw = { events = 50 }",
    );
    let cases =
        [("parquet", "cut"), ("parquet", "flipped-bit"), ("ctf-draft", "bad-magic"), ("ctf", "flipped-bit")];
    for (format, damage) in cases {
        let output = format!("{format}-{damage}");
        for _ in 0..2 {
            sandbox.ok(&["generate", "r.toml", "-o", &output, "--to", format, "--damage", damage, "--force"]);
        }
    }
}
