//! Chrome's JSON as an input: values back exactly, cuts that open alone, views, merges and damage.

use serde_json::{Value, json};

use crate::support::{Sandbox, testdata};

fn sample(name: &str) -> String {
    testdata(&format!("chrome/{name}"))
}

/// The entries of a Chrome file, as serde_json reads them.
pub fn entries(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let file: Value = serde_json::from_slice(&sandbox.read(name)).unwrap();
    file.get("traceEvents").unwrap_or(&file).as_array().unwrap().clone()
}

/// Each entry as its phase, its name and its time.
fn outline(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    entries(sandbox, name)
        .iter()
        .map(|it| format!("{} {} {}", text(&it["ph"]), text(&it["name"]), it["ts"]))
        .collect()
}

/// The slices of a view, each as its thread's name, its own name, its time and its duration.
pub fn slices(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let all = entries(sandbox, name);
    let thread = |of: &Value| {
        let names = all
            .iter()
            .filter(|it| it["name"] == "thread_name" && it["tid"] == of["tid"] && it["pid"] == of["pid"]);
        names.map(|it| it["args"]["name"].as_str().unwrap()).next_back().unwrap()
    };
    let spans = all.iter().filter(|it| it["ph"] == "X");
    spans
        .map(|it| format!("{}: {} {}+{}", thread(it), it["name"].as_str().unwrap(), it["ts"], it["dur"]))
        .collect()
}

const CALLS: &str = r#"{"traceEvents":[
{"ph":"E","ts":90,"pid":1,"tid":2},
{"name":"outer","ph":"B","ts":10,"pid":1,"tid":2,"args":{"size":1}},
{"name":"early","ph":"B","ts":10,"pid":1,"tid":2,"args":{"size":2}},
{"ph":"E","ts":20,"pid":1,"tid":2},
{"name":"late","ph":"B","ts":50,"pid":1,"tid":2,"args":{"size":3}},
{"ph":"E","ts":90,"pid":1,"tid":2},
{"name":"long","ph":"X","ts":5,"dur":100,"pid":1,"tid":3},
{"name":"short","ph":"X","ts":6,"dur":1,"pid":1,"tid":3},
{"name":"thread_name","ph":"M","pid":1,"tid":2,"args":{"name":"worker"}}
],"baseTimeNanoseconds":1700000000000000000}"#;

#[test]
fn every_value_comes_back_through_every_format() {
    let file = r#"{"a":[1, 2],
"traceEvents":[
{"name":"half \ud83d","ph":"X","ts":557097.1849999999,"dur":"1.5","pid":"GPU 0","args":{"n":NaN,"n":null,"":{}}},
{"ts":-3.5,"ts":7,"ph":"i","s":"g","tts":0.10000000000000001,"args":"__stripped__"},
{"ph":"b","id2":{"local":"0x1"},"ts":1712345678901300.567,"args":{"wide":340282366920938463463374607431768211455,"x":["0",1.0000000000000001e-1,1e400]}},
{"ph":"X","ts":-3.500,"dur":-1},
{}
],
"a":"again"}
"#;
    let sandbox = Sandbox::new();
    sandbox.write("in.json", file);
    for extension in ["json", "cdt", "ctrace", "heph", "jsonl", "ctf", "parquet"] {
        let stored = format!("stored.{extension}");
        sandbox.ok(&["convert", "in.json", "-o", &stored, "--verify"]);
        assert_eq!(sandbox.ok(&["convert", &stored, "-o", "-", "--to", "chrome"]), file, "{extension}");
    }
}

#[test]
fn samples_are_proven_and_keep_their_values() {
    let sandbox = Sandbox::new();
    for path in std::fs::read_dir(sample("")).unwrap().map(|entry| entry.unwrap().path()) {
        sandbox.ok(&["convert", path.to_str().unwrap(), "-o", "back.json", "--force", "--verify"]);
    }
    for name in ["async.json", "counters.json", "flows.json", "stack-samples.json", "unbalanced.json"] {
        let original: Value = serde_json::from_slice(&std::fs::read(sample(name)).unwrap()).unwrap();
        assert_eq!(
            sandbox.json(&["convert", &sample(name), "-o", "-", "--to", "chrome"]),
            original,
            "{name}"
        );
    }
}

#[test]
fn a_base_that_comes_last_counts_from_a_file_a_pipe_and_gzip() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", CALLS.replace('\n', ""));
    sandbox.ok(&["convert", "in.json", "-o", "in.json.gz"]);
    let mut piped = sandbox.command(&["cat", "-", "--format", "jsonl"]);
    let piped =
        crate::support::Outcome::of(piped.stdin(std::fs::File::open(sandbox.path("in.json.gz")).unwrap()));
    for outcome in [sandbox.run(&["cat", "in.json", "--format", "jsonl"]), piped] {
        assert_eq!(outcome.lines()[1]["ns"], 1_700_000_000_000_010_000_u64);
    }
}

#[test]
fn a_cut_has_its_names_its_base_and_both_ends_of_each_slice() {
    let cases: [(&[&str], &[&str]); 4] = [
        (
            &["--begin", "+25us", "--duration", "30us"],
            &["X long 5", "B outer 10", "B late 50", "E - 90", "E - 90"],
        ),
        (&["--name", "early"], &["B early 10", "E - 20"]),
        (&["--where", "size == 3"], &["B late 50", "E - 90"]),
        (&["--limit", "1"], &["X long 5"]),
    ];
    for (flags, wanted) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", CALLS);
        sandbox.ok(&[&["convert", "in.json", "-o", "cut.json", "--verify"], flags].concat());
        assert_eq!(outline(&sandbox, "cut.json"), [&["M thread_name null"], wanted].concat(), "{flags:?}");
        assert!(sandbox.read("cut.json").starts_with(b"{\"baseTimeNanoseconds\":1700000000000000000,"));
    }
}

#[test]
fn a_cut_without_events_says_so_and_a_listing_is_not_padded() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", CALLS);
    sandbox
        .run(&["convert", "in.json", "-o", "cut.json", "--begin", "+1s"])
        .expect(0)
        .says("the trace has 9 events");
    assert_eq!(sandbox.ok(&["cat", "in.json", "--name", "early"]).lines().count(), 1);
}

#[test]
fn each_part_of_a_split_has_the_names_and_its_own_stretch_of_time() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", CALLS);
    sandbox.ok(&["convert", "in.json", "-o", "part.json", "--split-time", "40us"]);
    assert_eq!(outline(&sandbox, "part-0002.json"), ["M thread_name null", "B late 50"]);
    assert_eq!(outline(&sandbox, "part-0001.json").len(), 6);
}

#[test]
fn spans_are_joined_in_the_order_of_time_and_nest_on_their_threads() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", CALLS);
    let spans = sandbox
        .run(&["cat", "in.json", "--spans", "--format", "jsonl", "--where", "comm == \"worker\""])
        .lines();
    let spans: Vec<_> = spans.iter().map(|it| json!([it["name"], it["time"], it["end"]])).collect();
    assert_eq!(
        spans,
        [json!(["outer", 10000, 90000]), json!(["early", 10000, 20000]), json!(["late", 50000, 90000])]
    );

    sandbox.ok(&["convert", "in.json", "-o", "view.json", "--spans"]);
    let on_worker = entries(&sandbox, "view.json").into_iter().filter(|it| it["ph"] == "X" && it["tid"] == 2);
    assert_eq!(on_worker.count(), 3);
}

#[test]
fn async_spans_pair_by_their_ids_across_threads() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &sample("async.json"), "-o", "view.json", "--spans"]);
    let wanted = [
        "fetch: fetch 0.0+20.0",
        "fetch: fetch 2.0+23.0",
        "fetch: headers 4.0+4.0",
        "local: local 30.0+5.0",
        "local: local 31.0+8.0",
        "global: global 40.0+8.0",
        "scoped: scoped 50.0+6.0",
        "open: open 60.0+18.0",
        "old style: old style 70.0+8.0",
    ];
    assert_eq!(slices(&sandbox, "view.json"), wanted);
}

#[test]
fn each_series_of_a_counter_is_plotted_through_perfetto() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &sample("counters.json"), "-o", "view.pftrace"]);
    let plotted =
        sandbox.run(&["cat", "view.pftrace", "--format", "jsonl", "--where", "type == \"counter\""]).lines();
    let plotted: Vec<_> = plotted
        .iter()
        .map(|it| format!("{} = {}", it["name"].as_str().unwrap(), it["fields"]["value"]))
        .collect();
    let wanted = [
        "pets cats = 0",
        "pets dogs = 7",
        "pool a = 1",
        "pool b = 2",
        "pets dogs = 4",
        "pets cats = 2.5",
        "pets cats = -1",
        "pets cats = 11",
        "quoted = 12.5",
        "large bytes = 9007199254740993",
        "mixed n = 3",
    ];
    assert_eq!(plotted, wanted);
}

#[test]
fn ranks_merge_by_their_bases_without_sharing_an_id() {
    let rank = |base: u64| {
        let events = json!([
            {"name": "step", "ph": "X", "ts": 1, "dur": 9, "pid": 7, "tid": 7},
            {"name": "launch", "ph": "s", "id": 1, "ts": 2, "pid": 7, "tid": 7},
            {"name": "process_name", "ph": "M", "pid": 7, "args": {"name": "python"}},
        ]);
        json!({"traceEvents": events, "baseTimeNanoseconds": 1_700_000_000_000_000_000 + base}).to_string()
    };
    let sandbox = Sandbox::new();
    sandbox.write("run/rank0.json", rank(0));
    sandbox.write("run/rank1.json", rank(4000));
    sandbox.ok(&["convert", "run", "-o", "all.json"]);
    let all = entries(&sandbox, "all.json");
    let of = |name: &str, pointer: &str| -> Vec<_> {
        all.iter().filter(|it| it["name"] == name).map(|it| it.pointer(pointer).unwrap().clone()).collect()
    };
    assert_eq!(of("process_name", "/args/name"), ["rank0: python", "rank1: python (7)"]);
    assert_eq!(of("step", "/ts"), [0.0, 4.0]);
    assert_ne!(of("step", "/pid")[0], of("step", "/pid")[1]);
    assert_ne!(of("launch", "/id")[0], of("launch", "/id")[1]);
    sandbox.run(&["convert", "run", "-o", "proven.json", "--verify"]).expect(2).says("one-way view");
}

#[test]
fn a_view_beside_its_trace_is_not_read_with_the_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("run/a.heph", std::fs::read(testdata("heph/description-example.heph")).unwrap());
    sandbox.ok(&["convert", "run", "-o", "view.json"]);
    sandbox.write("run/view.json", sandbox.read("view.json"));
    assert_eq!(sandbox.run(&["cat", "run"]).expect(0).says("view.json").text().lines().count(), 1);
}

#[test]
fn names_that_hold_data_stay_whole_past_the_cap_on_shapes() {
    let entry = |n| json!({"name": format!("compile {n}.o"), "ph": "X", "ts": n, "dur": 1, "pid": 1, "tid": 1, "args": {"n": n}});
    let all: Vec<_> = (0..9000).map(entry).collect();
    let sandbox = Sandbox::new();
    sandbox.write("in.json", serde_json::to_string(&all).unwrap());
    sandbox.ok(&["convert", "in.json", "-o", "a.ctrace", "--threads", "3"]);
    sandbox.ok(&["convert", "a.ctrace", "-o", "back.json"]);
    assert_eq!(entries(&sandbox, "back.json"), all);
    sandbox.ok(&["convert", "in.json", "-o", "one.json", "--name", "compile 8999.*", "--verify"]);
    assert_eq!(entries(&sandbox, "one.json"), [entry(8999)]);
    sandbox.ok(&["convert", "in.json", "-o", "view.json", "--spans", "--where", "n == 8000"]);
    let drawn = entries(&sandbox, "view.json").pop().unwrap();
    assert_eq!((&drawn["name"], &drawn["args"]["n"]), (&json!("compile 8000.o"), &json!(8000)));
}

#[test]
fn anonymizing_keeps_the_format_s_words_and_drops_what_lies_outside_the_events() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in.json", CALLS.replace("\"traceEvents\"", "\"traceName\":\"/home/secret\",\"traceEvents\""));
    sandbox.ok(&["convert", "in.json", "-o", "safe.json", "--anonymize", "--verify"]);
    let text = String::from_utf8(sandbox.read("safe.json")).unwrap();
    assert!(
        !text.contains("secret") && !text.contains("worker") && text.contains("baseTimeNanoseconds"),
        "{text}"
    );
    assert_eq!(outline(&sandbox, "safe.json"), outline(&sandbox, "in.json"));
}

#[test]
fn a_view_says_that_it_leaves_out_the_samples() {
    Sandbox::new()
        .run(&["convert", &sample("stack-samples.json"), "-o", "a.pftrace"])
        .expect(0)
        .says("outside its events");
}

#[test]
fn salvage_keeps_the_entries_on_both_sides_of_the_damage() {
    let cases = [
        (CALLS.replace("\"early\"", "\"ea\"rly\""), "expected `,` or `}`", 8),
        (CALLS.replace("\"late\"", "\0\0\0\0"), "zero bytes", 8),
        (CALLS[..CALLS.find("short").unwrap()].to_owned(), "ends inside an event", 7),
        (CALLS[..CALLS.find("],").unwrap()].to_owned(), "ends before its JSON object does", 9),
        (format!("{CALLS}\n{CALLS}"), "several traces", 18),
    ];
    for (text, cause, intact) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", text);
        sandbox.run(&["convert", "in.json", "-o", "saved.json"]).expect(1).says(cause).says("--salvage");
        sandbox.run(&["convert", "in.json", "-o", "saved.json", "--salvage"]).expect(3);
        assert_eq!(entries(&sandbox, "saved.json").len(), intact, "{cause}");
    }
}

#[test]
fn a_file_on_one_line_is_never_taken_for_one_event() {
    let (sandbox, line) = (Sandbox::new(), CALLS.replace('\n', ""));
    sandbox
        .write("late.json", line.replacen('{', &format!("{{\"notes\":\"{}\",", "a".repeat(9000)), 1) + "\n");
    assert_eq!(sandbox.ok(&["cat", "late.json"]).lines().count(), 9);
    sandbox.write("noted.json", format!("// exported\n{line}\n"));
    sandbox.run(&["cat", "noted.json"]).expect(1).says("found `// exported`");
}

#[test]
fn a_folder_of_ranks_names_each_file_that_it_cannot_read() {
    let sandbox = Sandbox::new();
    let keys = format!("{{\"deviceProperties\":\"{}\",", "a".repeat(5000));
    sandbox.write("late.json", CALLS.replacen('{', &keys, 1));
    sandbox.write("run/rank0.json", CALLS);
    sandbox.write("run/rank2.json", "{\"schemaVersion\": 1,");
    sandbox.ok(&["convert", "late.json", "-o", "run/rank1.json.gz"]);
    assert_eq!(sandbox.run(&["cat", "run"]).expect(0).says("rank2.json").text().lines().count(), 18);
}

#[test]
fn an_edit_takes_the_copies_of_a_text_id_and_tells_of_the_keys_outside() {
    let sandbox = Sandbox::new();
    let event = r#"{"ph":"X","pid":"laptop","tid":"payroll","ts":1,"dur":10,"name":"y"}"#;
    sandbox.write("in.json", format!(r#"{{"traceEvents":[{event}],"metadata":{{"host":"laptop"}}}}"#));
    let view = sandbox.ok(&[
        "convert", "in.json", "-o", "-", "--to", "chrome", "--spans", "--redact", "pid", "--redact", "tid",
    ]);
    assert!(!view.contains("laptop") && !view.contains("payroll"), "{view}");
    let own = ["convert", "in.json", "-o", "-", "--to", "chrome", "--redact", "*"];
    sandbox.run(&own).expect(0).says("add --drop-field env.metadata");
    let text = sandbox.ok(&[&own[..], &["--drop-field", "env.metadata"]].concat());
    assert!(!text.contains("laptop") && text.contains(r#""ph":"X""#), "{text}");
}

#[test]
fn a_window_starts_with_the_last_value_of_each_counter() {
    let sandbox = Sandbox::new();
    sandbox.ok(&[
        "convert",
        &sample("counters.json"),
        "-o",
        "cut.json",
        "--begin",
        "+15us",
        "--duration",
        "6us",
        "--name",
        "pool",
    ]);
    assert_eq!(outline(&sandbox, "cut.json"), ["C pool 25", "C pool 25"]);
}

#[test]
fn categories_filter_names_outlast_keep_field_and_durations_ask_for_spans() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.ok(&["cat", &sample("async.json"), "--where", "$category == 'net'"]).lines().count(),
        7
    );
    sandbox.write("in.json", CALLS);
    assert!(
        sandbox
            .ok(&["convert", "in.json", "-o", "-", "--to", "chrome", "--keep-field", "size"])
            .contains("worker")
    );
    sandbox
        .run(&["convert", "in.json", "-o", "slow.json", "--where", "$duration > 5000"])
        .expect(0)
        .says("add --spans");
}
