//! `--debug-info` names addresses as Babeltrace does, but for its faults.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tracebridge::{Batch, DebugInfo, Filter, Reader, Recording, Report, Source};

use crate::support::{Sandbox, testdata};

const FLAGS: [&str; 2] = ["--debug-info-target-prefix=root", "--debug-info-dir=root/usr/lib/debug"];

/// A folder with a `trace`, and its binaries below `root`.
fn unpacked(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let file = fs::File::open(testdata(&format!("debug-info/{name}.tar.gz"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(sandbox.path("")).unwrap();
    fs::create_dir_all(sandbox.path("root/usr/lib/debug")).unwrap();
    sandbox
}

fn events(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", "--format=jsonl"], &FLAGS[..], arguments].concat()).expect(0).lines()
}

#[test]
fn the_text_is_babeltraces_and_missing_binaries_are_said_once() {
    let sandbox = unpacked("separate-files");
    let wanted = String::from_utf8(sandbox.read("babeltrace.txt")).unwrap();
    for command in ["cat", "babeltrace"] {
        assert_eq!(sandbox.ok(&[command, "trace", FLAGS[0], FLAGS[1]]), wanted, "{command}");
    }
    let both =
        sandbox.run(&["convert", "trace", FLAGS[0], FLAGS[1], "-o", "a.json", "-o", "a.ctrace"]).expect(0);
    assert_eq!(both.stderr.matches("root/srv/demo/lib/missing.so").count(), 1, "{}", both.stderr);
    assert!(String::from_utf8(sandbox.read("a.json")).unwrap().contains(r#""name":"discount""#));
    // The names are stored, and a second run leaves them alone.
    assert_eq!(sandbox.ok(&["a.ctrace", "--debug-info"]), wanted);
    sandbox.ok(&["babeltrace", "trace", FLAGS[0], FLAGS[1], "-o", "ctf", "-w", "out"]);
    assert_eq!(sandbox.ok(&["babeltrace", "out"]), wanted);
}

#[test]
fn libraries_that_come_and_go_have_their_own_names() {
    let sandbox = unpacked("replaced-plugins");
    let cases = [
        ("v == 10", ["linked.so+0xfb5", "in_linked+0xda", "plugin.c:7"]),
        ("v == 20", ["rebuilt.so+0xfb5", "", ""]),
        ("path ~ \"*rebuilt.so\"", ["rebuilt.so+0xaea", "", ""]),
        ("v == 30", ["tea.so+0xfb5", "brew+0xda", "plugin.c:7"]),
        ("v == 40", ["jam.so+0xfb5", "spread+0xda", "plugin.c:7"]),
    ];
    for (condition, [bin, func, src]) in cases {
        let found = &events(&sandbox, &["trace", "--where", condition])[0]["context"]["debug_info"];
        assert_eq!(*found, json!({ "bin": bin, "func": func, "src": src }), "{condition}");
    }
    sandbox
        .run(&["trace", FLAGS[0]])
        .says("other builds than those that were traced: root/srv/demo/lib/rebuilt.so;");
}

#[test]
fn a_window_does_not_hide_the_state_dump() {
    let sandbox = unpacked("separate-files");
    let whole = sandbox.ok(&["trace", FLAGS[0], FLAGS[1], "--no-delta"]);
    for command in ["cat", "babeltrace"] {
        let late = sandbox.ok(&[command, "trace", FLAGS[0], FLAGS[1], "--no-delta", "--begin=16:26:14.3"]);
        assert!(late.contains("main+0") && late.len() < whole.len() && whole.ends_with(&late), "{command}");
    }
}

/// Gives the events of a batch one by one, as a live session may.
struct Trickle(Batch, usize);

impl Source for Trickle {
    fn schema(&self) -> &std::sync::Arc<tracebridge::model::Schema> {
        self.0.schema()
    }

    fn read(&mut self, batch: &mut Batch) -> tracebridge::Result<bool> {
        batch.clear();
        batch.set_schema(self.0.schema());
        self.0.entries().nth(self.1).into_iter().for_each(|entry| batch.push_entry(entry));
        self.1 += 1;
        Ok(!batch.is_empty())
    }
}

#[test]
fn names_do_not_depend_on_where_batches_end() {
    let sandbox = unpacked("replaced-plugins");
    let mut settings = DebugInfo::default();
    settings.target_prefix = Some(sandbox.path("root"));
    let mut filter = Filter::default();
    filter.debug_info = Some(settings);
    let whole = Recording::of(&mut tracebridge::open(sandbox.path("trace")).unwrap()).unwrap();
    let trickle = Trickle(whole.batch().clone(), 0);
    let mut registry = tracebridge::registry();
    registry.add(Given(std::sync::Mutex::new(Some(trickle))));
    let mut context = tracebridge::ReadContext::default();
    context.format = Some("given".to_owned());
    let readers =
        [Reader::open(&registry, sandbox.path("trace"), &context), tracebridge::open(sandbox.path("trace"))];
    let [one_by_one, at_once] = readers
        .map(|reader| Recording::of(&mut reader.unwrap().filter(&filter, &Report::default()).unwrap()));
    assert_eq!(one_by_one.unwrap(), at_once.unwrap());
}

/// A format whose one source is given, so that its reader has the built-in profiles.
struct Given(std::sync::Mutex<Option<Trickle>>);

impl tracebridge::Format for Given {
    fn info(&self) -> tracebridge::FormatInfo {
        tracebridge::FormatInfo::new("given", "")
    }

    fn open(
        &self,
        _: &tracebridge::Input,
        _: &tracebridge::ReadContext,
    ) -> tracebridge::Result<Box<dyn Source>> {
        Ok(Box::new(self.0.lock().unwrap().take().unwrap()))
    }
}

const FUNCTIONS: [&str; 6] = ["checkout", "discount", "main", "price", "tax", "visit"];

fn span_names(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let all = sandbox.run(&[&["cat", "--format=jsonl", "--spans"], arguments].concat()).expect(0).lines();
    let spans = all.into_iter().filter(|event| event["fields"]["exit"].is_object());
    let mut names: Vec<_> = spans.map(|span| span["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names.dedup();
    names
}

#[test]
fn spans_are_named_by_their_functions_unless_texts_are_hidden() {
    let sandbox = unpacked("separate-files");
    let names = |edits: &[&str]| span_names(&sandbox, &[&["trace"], &FLAGS[..], edits].concat());
    assert_eq!(names(&[]), FUNCTIONS);
    assert_eq!(names(&["--anonymize", "--keep-text=function"]), FUNCTIONS);
    assert_eq!(names(&["--anonymize", "--keep-text=src"]), ["lttng_ust_cyg_profile:func"]);
    for edit in ["--anonymize", "--drop-field=function", "--redact=function", "--redact=bin"] {
        assert_eq!(names(&[edit]), ["lttng_ust_cyg_profile:func"], "{edit}");
    }
}

#[test]
fn stored_names_name_spans_without_the_binaries() {
    let sandbox = unpacked("separate-files");
    for output in ["named.ctf", "named.jsonl"] {
        sandbox.ok(&["convert", "trace", FLAGS[0], FLAGS[1], "-o", output]);
        assert_eq!(span_names(&sandbox, &[output]), FUNCTIONS, "{output}");
    }
    assert_eq!(span_names(&sandbox, &["named.ctf", "--anonymize", "--keep-text=func"]), FUNCTIONS);
    assert_eq!(span_names(&sandbox, &["named.ctf", "--redact=func"]), ["lttng_ust_cyg_profile:func"]);
}

#[test]
fn a_second_run_says_how_to_fill_in_what_the_first_left_empty() {
    let sandbox = unpacked("separate-files");
    sandbox.ok(&["convert", "trace", "--debug-info", "-o", "empty.jsonl"]);
    assert_eq!(span_names(&sandbox, &["empty.jsonl"]), span_names(&sandbox, &["trace"]));
    let again = sandbox.run(&["empty.jsonl", FLAGS[0]]).expect(0);
    assert!(!again.stderr.contains("record the process"), "{}", again.stderr);
    again.says("first convert with --drop-field debug_info");
    sandbox.ok(&["convert", "empty.jsonl", "--drop-field=debug_info", "-o", "bare.jsonl"]);
    let found = events(&sandbox, &["bare.jsonl", "--name=shop:step"]);
    assert_eq!(found[0]["context"]["debug_info"]["func"], "checkout+0xeb");
}

/// Lets the program of the LTTng sample stand in for `binary` of a recording without build ids, which is returned.
fn stand_in(sandbox: &Sandbox, binary: &str) -> String {
    fs::create_dir_all(sandbox.path("root/usr/bin")).unwrap();
    sandbox.write(&format!("root{binary}"), sandbox.read("root/srv/demo/bin/shop"));
    sandbox.write("root/usr/bin/shop.debug", sandbox.read("root/srv/demo/bin/.debug/shop.debug"));
    testdata("perf/pipe-zstd.data")
}

#[test]
fn hiding_the_function_hides_its_copies() {
    let sandbox = unpacked("separate-files");
    let samples = stand_in(&sandbox, "/usr/bin/shop");
    sandbox.ok(&["convert", "trace", FLAGS[0], FLAGS[1], "--spans", "-o", "spans.jsonl"]);
    let inputs: [&[&str]; 3] = [&["trace", FLAGS[0]], &[&samples, FLAGS[0]], &["spans.jsonl"]];
    let edits = [
        "--limit=99999",
        "--redact=debug_info",
        "--redact=func",
        "--drop-field=debug_info",
        "--drop-field=func",
    ];
    for (row, input) in inputs.into_iter().enumerate() {
        for (column, edit) in edits.into_iter().enumerate() {
            let output = format!("{row}-{column}.json");
            sandbox.ok(&[&["convert", edit, "-o", &output], input].concat());
            let shows = String::from_utf8(sandbox.read(&output)).unwrap().contains("\"checkout");
            assert_eq!(shows, column == 0, "{input:?} {edit}");
        }
    }
}

#[test]
fn samples_of_perf_are_named_by_its_mappings() {
    let sandbox = unpacked("separate-files");
    let samples = stand_in(&sandbox, "/usr/bin/shop");
    let found = events(&sandbox, &[&samples, "--name=cpu-clock"]);
    let sample = found.iter().find(|event| event["time"] == 290_211_907_525_u64).unwrap();
    let location = &sample["context"]["debug_info"];
    assert_eq!(location["bin"], "shop+0x1292");
    // The last two return addresses are at 0x1563 of the program, and in a library that is missing.
    assert_eq!(location["stack"].as_array().unwrap()[3..], ["checkout", "libc.so.6+0x928bb"]);
    sandbox
        .run(&[&testdata("perf/switches-monotonic.data"), FLAGS[0]])
        .says("other builds than those that were traced: root/usr/bin/shop;");
}

#[test]
fn a_file_that_is_smaller_than_its_mapping_names_nothing() {
    let sandbox = unpacked("separate-files");
    let samples = stand_in(&sandbox, "/usr/lib/libc.so.6");
    sandbox
        .run(&[&samples, FLAGS[0]])
        .says("other builds than those that were traced: root/usr/lib/libc.so.6;");
}

#[test]
fn files_that_are_no_binaries_are_said_and_never_waited_for() {
    let sandbox = unpacked("separate-files");
    let shop = sandbox.read("root/srv/demo/bin/shop");
    sandbox.write("root/srv/demo/bin/shop", &shop[..100]);
    assert!(
        Command::new("mkfifo").arg(sandbox.path("root/srv/demo/lib/missing.so")).status().unwrap().success()
    );
    let outcome = sandbox.run(&["trace", FLAGS[0]]).expect(0);
    outcome.says("cannot be read as ELF files: root/srv/demo/bin/shop, root/srv/demo/lib/missing.so;");
}

#[test]
fn a_trace_without_addresses_stays_as_it_is() {
    let sandbox = Sandbox::new();
    let trace = testdata("ctf/lttng-compact-gaps");
    sandbox
        .run(&["convert", &trace, "--debug-info", "-o", "copy.ctf"])
        .expect(0)
        .says("no event has a process");
    sandbox.ok(&["diff", &trace, "copy.ctf"]);
}

#[test]
fn a_profile_has_samples_named_through_forks() {
    let sandbox = unpacked("separate-files");
    let profile = r#"version = 1
        [code]
        process = "pid"
        address = "pc"
        is_sampled = true
        stack = "frames"
        event = [
            { name = "map", is = "load", address = "at", size = "size", offset = "offset", path = "file" },
            { name = "fork", is = "fork", parent = "parent" },
            { name = "exec", is = "reset" },
        ]"#;
    sandbox.write("samples.toml", profile);
    // `checkout` is at 0x1331, and `visit` follows it at 0x159c.
    let start = 0x5000 - 0x1000;
    let sample = |pid| json!({ "name": "sample", "pid": pid, "pc": start + 0x141d, "frames": [start + 0x159c, start + 0x159c, 7] });
    let lines = [
        json!({ "name": "map", "pid": 1, "at": 0x5000, "size": 0x1000, "offset": 0x1000, "file": "/srv/demo/bin/shop" }),
        json!({ "name": "fork", "pid": 2, "parent": 1 }),
        json!({ "name": "exec", "pid": 1 }),
        sample(2),
        sample(1),
    ];
    sandbox.write("samples.jsonl", lines.map(|line| line.to_string()).join("\n"));
    let found = events(&sandbox, &["samples.jsonl", "--profile=samples.toml", "--name=sample"]);
    let wanted = json!({ "bin": "shop+0x141d", "func": "checkout+0xec", "src": "tp.h:8", "stack": ["visit", "checkout", "0x7"] });
    assert_eq!(found[0]["context"]["debug_info"], wanted);
    assert_eq!(found[1]["context"]["debug_info"]["bin"], "");
}
