//! A trace that is filtered, edited or shifted stays an ordinary trace of its format.

use serde_json::{Value, json};

use crate::{
    random::{Dice, for_seeds},
    support::{Sandbox, testdata, tree},
};

const SAMPLES: [(&str, &str); 14] = [
    ("ctf/lttng-per-pid", "ctf"),
    ("ctf/lttng-two-snapshots", "ctf"),
    ("ctf/barectf-bits-be", "ctf"),
    ("ctf/barectf-arrays-le", "ctf"),
    ("ctf/ctf2-made-all-be", "ctf2"),
    ("ctf/draft-kernel", "ctf-draft"),
    ("generated/cpu-sim.ctrace", "ctrace"),
    ("ctrace/log_levels.ctrace", "ctrace"),
    ("heph/array-types.heph", "heph"),
    ("heph/epoch-in-middle.heph", "heph"),
    ("generated/actors.heph", "heph"),
    ("cdt/s7_unknown_keys.cdt", "cdt"),
    ("cdt/s10_tutorial.cdt", "cdt"),
    ("jsonl/shop.jsonl", "jsonl"),
];

fn events(sandbox: &Sandbox, path: &str, flags: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", path, "--format", "jsonl"], flags].concat()).expect(0).lines()
}

/// Calls `visit` on every object in `value`, outer ones first.
fn objects(value: &mut Value, visit: &mut dyn FnMut(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Object(members) => {
            visit(members);
            members.values_mut().for_each(|member| objects(member, visit));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| objects(item, visit)),
        _ => {}
    }
}

/// A field of a payload that holds a number or a text, and that no format depends on.
fn any_field(dice: &mut Dice, events: &[Value]) -> String {
    let fields = events.iter().flat_map(|event| event["fields"].as_object().unwrap());
    let is_free =
        |name: &str| !["len", "sel", "tag", "tick_index", "has", "size"].iter().any(|it| name.contains(it));
    let fields = fields.filter(|(name, value)| is_free(name) && (value.is_number() || value.is_string()));
    dice.pick(&fields.map(|(name, _)| name.clone()).collect::<Vec<_>>())
}

/// The flags of the stage `kind`, and what that makes of `events` as JSON.
fn stage(kind: usize, dice: &mut Dice, mut events: Vec<Value>) -> (Vec<String>, Vec<Value>) {
    let field = any_field(dice, &events);
    let flags = match kind {
        0 => {
            let count = 1 + dice.below(events.len());
            events.truncate(count);
            ["--limit".to_owned(), count.to_string()]
        }
        1 => {
            events
                .iter_mut()
                .for_each(|event| _ = event["fields"].as_object_mut().unwrap().shift_remove(&field));
            ["--drop-field".to_owned(), format!("fields.{field}")]
        }
        _ => {
            for event in events.iter_mut().filter(|event| event["ns"].is_number()) {
                event["ns"] = json!(event["ns"].as_u64().unwrap() + 3_000_000_000);
            }
            ["--shift".to_owned(), "3s".to_owned()]
        }
    };
    (flags.into(), events)
}

/// What the format's own tools show of each event beside its fields, and the names of the files.
fn outline(sandbox: &Sandbox, path: &str, count: usize) -> (Vec<Value>, Vec<String>) {
    let stored = events(sandbox, path, &["--as-stored"]);
    let heads =
        stored.iter().take(count).map(|event| json!([event["stream"], event["context"], event["time"]]));
    let files = if sandbox.path(path).is_dir() { tree(&sandbox.path(path)) } else { Default::default() };
    let is_own = |name: &String| !name.contains("index/") && !name.starts_with("tracebridge/");
    (heads.collect(), files.into_keys().filter(is_own).collect())
}

#[test]
fn each_stage_gives_a_native_trace_with_the_same_edit_as_on_the_model() {
    for_seeds(2, |dice| {
        for ((sample, format), kind) in SAMPLES.into_iter().flat_map(|it| [0, 1, 2].map(|kind| (it, kind))) {
            let (sandbox, input) = (Sandbox::new(), testdata(sample));
            let (flags, mut expected) = stage(kind, dice, events(&sandbox, &input, &[]));
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            sandbox.ok(&[&["convert", &input, "-o", "out", "--to", format, "--verify"], &flags[..]].concat());
            let mut found = events(&sandbox, "out", &[]);
            for event in found.iter_mut().chain(&mut expected) {
                event
                    .as_object_mut()
                    .unwrap()
                    .retain(|key, _| ["name", "ns", "fields", "context"].contains(&&key[..]));
            }
            assert!(found == expected, "{sample} {flags:?}");
            let count = expected.len();
            assert!(
                outline(&sandbox, "out", count) == outline(&sandbox, &input, count),
                "{sample} {flags:?}"
            );
        }
    });
}

#[test]
fn each_redaction_is_stored_without_an_origin_record_and_keeps_values_apart() {
    for_seeds(2, |dice| {
        for (sample, format) in SAMPLES {
            let (sandbox, input) = (Sandbox::new(), testdata(sample));
            sandbox.write("key", "secret");
            let before = events(&sandbox, &input, &[]);
            let field = any_field(dice, &before);
            let pattern = format!("fields.{field}");
            for flags in [&["--redact", &pattern][..], &["--anonymize"], &["--keep-field", &pattern]] {
                let key: &[&str] = if flags[0] == "--keep-field" { &[] } else { &["--key-file", "key"] };
                let flags = [flags, key].concat();
                sandbox.ok(&[
                    &["convert", &input, "-o", "out", "--to", format, "--verify", "--force"],
                    &flags[..],
                ]
                .concat());
                let after = events(&sandbox, "out", &[]);
                assert!(after == events(&sandbox, &input, &flags), "{sample} {flags:?}");
                if !key.is_empty() {
                    assert!(!sandbox.ok(&["info", "out"]).contains("origin record"), "{sample} {flags:?}");
                }
                if flags[0] == "--redact" {
                    let mut pairs = std::collections::BTreeMap::new();
                    for (old, new) in
                        before.iter().zip(&after).filter(|(old, _)| old["fields"][&field].is_string())
                    {
                        let new = new["fields"][&field].to_string();
                        let known = pairs.entry((old["name"].to_string(), old["fields"][&field].to_string()));
                        assert_eq!(known.or_insert(new.clone()), &new, "{sample} {field}");
                    }
                }
            }
        }
    });
}

#[test]
fn an_edit_that_changes_nothing_leaves_an_equal_trace() {
    for (sample, format) in SAMPLES {
        let (sandbox, input) = (Sandbox::new(), testdata(sample));
        let flags = ["--drop-field", "absent", "--keep-field", "*", "--shift", "0s"];
        let converted =
            sandbox.run(&[&["convert", &input, "-o", "out", "--to", format], &flags[..]].concat());
        converted.expect(0).says("no field matches `absent`");
        assert!(sandbox.ok(&["diff", &input, "out"]).starts_with("equal"), "{sample}");
    }
}

#[test]
fn fields_are_chosen_by_globs_at_any_depth() {
    let sandbox = Sandbox::new();
    // The list mixes types, so it is one dynamic value.
    sandbox.write(
        "t.jsonl",
        r#"{"name":"e","a":1,"user":{"id":2,"ip":"x"},"mixed":[{"id":3,"ip":"y"},4],"odd":[1,"b"]}"#,
    );
    let fields = |flags: &[&str]| events(&sandbox, "t.jsonl", flags)[0]["fields"].clone();
    assert_eq!(
        fields(&["--drop-field", "i?", "--drop-field", "odd"]),
        json!({"a": 1, "user": {}, "mixed": [{}, 4]})
    );
    assert_eq!(
        fields(&["--keep-field", "id"]),
        json!({"user": {"id": 2}, "mixed": [{"id": 3}, null], "odd": null})
    );
    let mut kept = fields(&["--keep-field", "user", "--drop-field", "user.ip"]);
    objects(&mut kept, &mut |members| members.retain(|_, value| !value.is_null()));
    assert_eq!(kept, json!({"user": {"id": 2}}));
    sandbox
        .run(&["cat", "t.jsonl", "--keep-field", "usr", "--limit", "1"])
        .expect(0)
        .says("nearest are `user`");
}

#[test]
fn entries_of_the_environment_leave_the_metadata_too() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/lttng-per-pid"));
    sandbox.ok(&["convert", &input, "--drop-field", "env.hostname", "-o", "out.ctf", "-o", "out.jsonl"]);
    let mut files = tree(&sandbox.path("out.ctf"));
    files.insert("out.jsonl".to_owned(), sandbox.read("out.jsonl"));
    assert!(files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("testhost")));
    let kept = sandbox.json(&["info", &input, "--keep-field", "env.domain", "--json"]);
    assert_eq!(kept["traces"][0]["environment"], json!({"domain": "ust"}));
}

#[test]
fn a_length_stays_with_its_list_unless_it_is_dropped_by_name() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/barectf-arrays-le"));
    let kept = events(&sandbox, &input, &["--keep-field", "tags", "--where", "_tags_len > 0"]);
    assert_eq!(Vec::from_iter(kept[0]["fields"].as_object().unwrap().keys()), ["_tags_len", "tags"]);
    let dropped = sandbox.run(&["convert", &input, "--drop-field", "_tags_len", "-o", "out.ctf", "--verify"]);
    dropped.expect(0).says("`_tags_len` was dropped, but gives the length or the form of `tags`");
    let redacted = sandbox.run(&["convert", &input, "--redact", "_tags_len", "-o", "no.ctf"]);
    redacted.expect(1).says("`fields._tags_len` cannot be redacted");
    assert!(!sandbox.path("no.ctf").exists());
}

#[test]
fn a_dropped_argument_leaves_the_others_in_their_places() {
    let sandbox = Sandbox::new();
    sandbox.preset("cpu-sim", 200, "sim.ctrace");
    let log = |path| {
        sandbox.ok(&["cat", path, "--as-stored", "--format", "log", "--where", "arg1 >= 0", "--limit", "1"])
    };
    let before = events(&sandbox, "sim.ctrace", &["--where", "arg2 >= 0", "--limit", "1"]).remove(0);
    let name = before["name"].as_str().unwrap();
    sandbox.ok(&[
        "convert",
        "sim.ctrace",
        "--where",
        "arg2 >= 0",
        "--drop-field",
        "arg0",
        "-o",
        "out.ctrace",
    ]);
    let (start, rest) = name.split_once('{').unwrap();
    let between = rest.split_once('}').unwrap().1.split_once('{').unwrap().0;
    assert!(log("out.ctrace").contains(&format!("{start}?{between}")), "{}", log("out.ctrace"));
}

#[test]
fn keys_that_the_game_needs_are_named() {
    let (sandbox, input) = (Sandbox::new(), testdata("cdt/s10_tutorial.cdt"));
    let drop = |field| {
        sandbox.run(&["convert", &input, "-q", "--drop-field", field, "-o", "out.cdt", "--force"]).expect(0)
    };
    assert_eq!(drop("phase_markers").stderr, "");
    drop("score_xp").says("it needs `channels.checkpoint.score_xp`");
    drop("env.created_utc").says("it needs `env.created_utc`");
    drop("tick_index").says("a row needs its `tick_index`");
}

#[test]
fn changed_metadata_is_noticed_before_any_event() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &testdata("ctf/lttng-compact-gaps"), "-o", "out.ctf", "-O", "metadata=text"]);
    let (name, text) =
        tree(&sandbox.path("out.ctf")).into_iter().find(|it| it.0.ends_with("metadata")).unwrap();
    sandbox
        .write(&format!("out.ctf/{name}"), String::from_utf8(text).unwrap().replace("testhost", "elsewhere"));
    let refused = sandbox.run(&["cat", "out.ctf", "--limit", "1"]).expect(1).says("the metadata was changed");
    assert_eq!(refused.text(), "");
    assert!(sandbox.ok(&["cat", "out.ctf", "--limit", "1", "--as-stored"]).contains("elsewhere"));
}
