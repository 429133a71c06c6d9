//! `generate`, and `info --recipe`.

mod documentation;
mod native;
mod samples;
mod suites;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, testdata};

const THREE_EVENTS: &str = r#"version = 1
classes = [{ name = "open", fields = { fd = "i32", at = { type = "struct", fields.x = "u8" } } }]
events = [
  { time = 10, fields = { fd = 3, at.x = 1 } },
  { time = 25, fields = { fd = 4, at.x = 2 } },
  { time = 40, fields = { fd = -1, at.x = 3 } },
]"#;

impl Sandbox {
    /// Runs `generate` with flags that have no spaces in them.
    pub fn generate(&self, flags: &str) -> Outcome {
        self.run(&["generate"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
    }

    fn json_lines(&self, name: &str) -> Vec<Value> {
        json_lines(&self.read(name))
    }
}

fn json_lines(text: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
}

fn with_recipe() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("three.toml", THREE_EVENTS);
    sandbox
}

#[test]
fn answers_are_the_events_as_their_format_holds_them() {
    let sandbox = with_recipe();
    sandbox.generate("three.toml -o flat.heph --expect").expect(0).says("wrote 3 events");
    sandbox.generate("three.toml -o nested/ --to ctf --expect").expect(0);
    let last = |name| sandbox.json_lines(name).remove(2);
    assert_eq!(last("flat.heph.expect.jsonl")["fields"], json!({"fd": -1, "at.x": 3}));
    assert_eq!(last("nested.expect.jsonl")["fields"], json!({"fd": -1, "at": {"x": 3}}));
    assert_eq!(last("nested.expect.jsonl")["time"], 40);
}

#[test]
fn only_origin_gives_back_the_recipes_own_trace() {
    let sandbox = Sandbox::new();
    for flags in ["-o exact.jsonl", "-o plain.ctrace", "-o whole.ctrace --origin"] {
        sandbox.generate(&format!("--preset cpu-sim --events 50 --verify {flags}")).expect(0);
    }
    sandbox.run(&["diff", "exact.jsonl", "whole.ctrace"]).expect(0);
    assert!(!sandbox.ok(&["info", "plain.ctrace"]).contains("origin record"));
    // Only `generate` makes up hints. A conversion of the same trace loses nothing.
    sandbox.ok(&["convert", "exact.jsonl", "-o", "converted.ctrace"]);
    sandbox.run(&["diff", "exact.jsonl", "converted.ctrace"]).expect(0);
}

#[test]
fn presets_look_like_their_producers_traces() {
    let sandbox = Sandbox::new();
    for flags in ["kernel -o kernel --to ctf", "cpu-sim -o s.ctrace", "actors -o a.heph", "game -o g.cdt"] {
        let outcome = sandbox.generate(&format!("--events 20 --preset {flags}")).expect(0);
        assert_eq!(
            outcome.stderr.lines().filter(|line| !line.starts_with("note")).count(),
            1,
            "{}",
            outcome.stderr
        );
    }
    assert!(sandbox.path("kernel/channel0_3").is_file());
    assert!(
        sandbox.ok(&["cat", "kernel"]).contains("sched_switch: { cpu_id = 2 }, { prev_comm = \"task-1002\"")
    );
    assert!(
        sandbox
            .ok(&["cat", "s.ctrace", "--format", "log"])
            .contains("] soc.core0.fetch: fetch pc=0x80000000 ")
    );
    let first = |name| json_lines(sandbox.ok(&["cat", name, "--format", "jsonl"]).as_bytes()).remove(1);
    assert!(first("a.heph")["context"]["substream"].as_u64() > Some(0x7f00_0000_0000));
    assert_eq!(first("g.cdt")["fields"]["channels"]["timing_samples"][0]["tick_index"], 1);
}

#[test]
fn bytes_follow_from_the_seed_alone() {
    let sandbox = Sandbox::new();
    let bytes = |flags| {
        sandbox.generate(&format!("--preset actors --events 5k -o - --to cdt {flags}")).expect(0).stdout
    };
    assert!(bytes("--seed 1 --threads 1") == bytes("--seed 1 --threads 3"));
    assert!(bytes("--seed 1") != bytes("--seed 2"));
}

#[test]
fn a_printed_preset_is_an_ordinary_recipe() {
    let sandbox = Sandbox::new();
    for flags in ["--preset edge-values", "--preset game --events 2 --seed 9"] {
        sandbox.write("printed.toml", sandbox.generate(&format!("{flags} --print")).expect(0).stdout);
        let lines = |source| sandbox.generate(&format!("{source} -o - --to jsonl")).expect(0).text();
        assert_eq!(lines("printed.toml"), lines(flags));
    }
}

#[test]
fn damage_changes_the_bytes_that_the_answers_name() {
    let sandbox = with_recipe();
    let whole = sandbox.generate("three.toml -o - --to heph").expect(0).stdout;
    // An event's packet has 42 fixed bytes, its name, and two attributes.
    let [first, second, third] = [3, 2, 1].map(|left| whole.len() - left * (42 + 4 + 13 + 15));
    let patched = |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    let cases = [
        ("cut@last".to_owned(), third + 37, whole[..third + 37].to_vec(), vec![10, 25]),
        (format!("cut@{}", second + 1), second + 1, whole[..=second].to_vec(), vec![10]),
        ("bad-magic@first".to_owned(), first, patched(first, &[0; 4]), vec![25, 40]),
        ("oversized-length@part1".to_owned(), second + 4, patched(second + 4, &[0xf8; 4]), vec![10, 40]),
        ("flipped-bit@100%".to_owned(), third + 40, patched(third + 40, &[0x80]), vec![10, 25]),
        ("dropped-packet".to_owned(), second, [&whole[..second], &whole[third..]].concat(), vec![10, 40]),
    ];
    for (damage, byte, bytes, times) in cases {
        sandbox.generate(&format!("three.toml -o bad.heph --force --expect --damage {damage}")).expect(0);
        let answers = sandbox.json_lines("bad.heph.expect.jsonl");
        assert_eq!(
            (&answers[0]["byte"], &answers[0]["intact"]),
            (&json!(byte), &json!(times.len())),
            "{damage}"
        );
        assert_eq!(answers[1..].iter().flat_map(|event| event["time"].as_u64()).collect::<Vec<_>>(), times);
        assert_eq!(sandbox.read("bad.heph"), bytes, "{damage}");
    }
}

#[test]
fn damage_can_name_a_file_of_a_folder() {
    let sandbox = Sandbox::new();
    sandbox
        .generate("--preset kernel --events 40 -o k --to ctf --expect --damage cut@channel0_1:9")
        .expect(0);
    assert_eq!(sandbox.read("k/channel0_1").len(), 9);
    let answers = sandbox.json_lines("k.expect.jsonl");
    assert_eq!(answers[0]["file"], "channel0_1");
    assert!(answers.len() > 20 && answers[1..].iter().all(|event| event["stream"] != "channel0_1"));
}

#[test]
fn a_refusal_says_why_and_leaves_nothing() {
    let sandbox = with_recipe();
    sandbox.write("typo.toml", "version = 1\n[draw]\nevnts = 3");
    sandbox.write("taken.heph.expect.jsonl", "mine");
    let before = sandbox.names();
    let cases = [
        (
            "typo.toml -o a.heph",
            1,
            "typo.toml: line 3, column 1: `draw` has no key `evnts`; did you mean `events`?",
        ),
        ("kernel -o a.heph", 1, "did you mean `--preset kernel`?"),
        ("three.toml -o a.heph --damage bad-checksum", 2, "has no place for the damage `bad-checksum`"),
        ("three.toml -o a.heph --damage cut@99999", 2, "has no place for the damage `cut@99999`"),
        ("three.toml -o a.heph --damage cut@somewhere", 2, "`somewhere` is no place for damage"),
        ("three.toml -o a --to ctf --damage dropped-packet", 2, "smaller packets"),
        ("three.toml -o a --to text --damage cut", 2, "cannot be damaged on request"),
        ("three.toml -o - --to heph --expect", 2, "--expect=FILE"),
        ("three.toml -o taken.heph --expect", 1, "exists already"),
        ("three.toml -o three.toml --to heph --force", 1, "would replace an input"),
        ("--suite . --to heph --force", 1, "something other than a suite"),
        ("--suite s --to text", 2, "there is no suite for `text`"),
    ];
    for (flags, status, message) in cases {
        sandbox.generate(flags).expect(status).says(message);
        assert_eq!(sandbox.names(), before, "{flags}");
    }
}

#[test]
fn a_lookalike_has_the_classes_of_a_trace_and_none_of_its_values() {
    let sandbox = Sandbox::new();
    for (trace, format) in [("kernel.ctf", "ctf"), ("cpu-sim.ctrace", "ctrace"), ("actors.heph", "heph")] {
        let trace = testdata(&format!("generated/{trace}"));
        let recipe = sandbox.ok(&["info", &trace, "--recipe"]);
        assert!(
            !["task-", "example", "addi", "/search"].iter().any(|value| recipe.contains(value)),
            "{recipe}"
        );
        sandbox.write("like.toml", recipe);
        sandbox.generate(&format!("like.toml --events 1000 -o {format} --to {format}")).expect(0);
        let shapes = |path| {
            let keys = |table: &Value| table.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
            let shape =
                |event: &Value| (event["name"].to_string(), keys(&event["context"]), keys(&event["fields"]));
            let events = json_lines(sandbox.ok(&["cat", path, "--format", "jsonl"]).as_bytes());
            events.iter().map(shape).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(shapes(format), shapes(&trace));
    }
}
