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
