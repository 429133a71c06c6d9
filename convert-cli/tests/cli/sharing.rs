//! What `--redact` and `--anonymize` remove is nowhere in the output.

use std::{collections::BTreeSet, io::Read, sync::Arc};

use serde_json::json;
use tracebridge::{
    Batch, Entry, Filter, Graph, Reader, Recording, Report, Target,
    model::*,
    values::{Cursor, PutValues},
};

use crate::{
    random::for_seeds,
    support::{Outcome, Sandbox, testdata, tree},
};

const MARK: &str = "s3cr3t";

/// Copies a value, with the mark in place of each text, blob and dynamic value.
fn plant_value(ty: &Type, values: &mut Cursor<'_>, out: &mut Vec<u8>) {
    let mut word = || {
        let word = values.word();
        out.put_word(word);
        word
    };
    match ty {
        Type::Bool | Type::Integer(_) | Type::Float(_) => _ = word(),
        Type::List(element) | Type::Optional(element) => {
            (0..word()).for_each(|_| plant_value(element, values, out))
        }
        Type::Variant(options) => plant_value(&options[word() as usize].ty, values, out),
        Type::Array(element, count) => (0..*count).for_each(|_| plant_value(element, values, out)),
        Type::Struct(fields) => fields.iter().for_each(|field| plant_value(&field.ty, values, out)),
        Type::Text | Type::Blob | Type::Dynamic => {
            values.bytes();
            // An array of a text, a blob, an extension, and a map with a blob as a key.
            let dynamic = b"\x94\xa6s3cr3t\xc4\x06s3cr3t\xc7\x06\x01s3cr3t\x81\xc4\x06s3cr3t\x91\xa6s3cr3t";
            out.put_bytes(if *ty == Type::Dynamic { dynamic } else { MARK.as_bytes() });
        }
    }
}

fn plant_schema(old: &Schema) -> Schema {
    let (mut schema, hints, text) = (Schema::default(), Hints::of("elsewhere", &MARK), || MARK.to_owned());
    let mut trace = Trace::new(MARK);
    (trace.path, trace.name, trace.uid) = (text(), Some(text()), Some(text()));
    trace.environment = vec![("hostname".to_owned(), EnvValue::Text(text()))];
    trace.hints = hints.clone();
    schema.add_trace(trace);
    for mut clock in old.clocks().iter().map(|clock| Clock::clone(clock)) {
        (clock.origin, clock.hints) = (Some(text()), hints.clone());
        schema.add_clock(clock);
    }
    for mut stream in old.streams().iter().map(|stream| Stream::clone(stream)) {
        (stream.name, stream.hints) = (format!("{MARK}_{}", schema.streams().len()), hints.clone());
        schema.add_stream(stream);
    }
    for mut class in old.classes().iter().map(|class| Class::clone(class)) {
        (class.category, class.uri, class.template) = (Some(text()), Some(text()), Some(MARK.into()));
        (class.location, class.hints) = (Some(SourceLocation::new(MARK, 1)), hints.clone());
        schema.add_class(class);
    }
    schema
}

fn plant(trace: &Recording) -> Recording {
    let (schema, mut batch) = (plant_schema(trace.batch().schema()), Batch::default());
    for entry in trace.batch().entries() {
        match entry {
            Entry::Event(event) => {
                let mut values = event.cursor();
                schema[event.head.class]
                    .fields()
                    .for_each(|(_, it)| plant_value(&it.ty, &mut values, batch.values_mut()));
                batch.commit(event.head);
            }
            Entry::Mark(mark) => {
                let mut mark = mark.clone();
                mark.hints = Hints::of("elsewhere", &MARK);
                batch.push_mark(mark);
            }
        }
    }
    batch.set_schema(&Arc::new(schema));
    Recording::new(batch)
}

/// Whether `text` is in `bytes`, or in any zstd frame among them: as it is, or as hex digits.
fn holds(bytes: &[u8], text: &str) -> bool {
    let digits: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    let starts = |wanted: &[u8]| -> Vec<_> {
        (0..bytes.len()).filter(|&at| bytes[at..].starts_with(wanted)).collect()
    };
    let in_frame = |at: usize| {
        let mut plain = Vec::new();
        _ = zstd::Decoder::new(&bytes[at..]).unwrap().single_frame().read_to_end(&mut plain);
        holds(&plain, text)
    };
    !starts(text.as_bytes()).is_empty()
        || !starts(digits.as_bytes()).is_empty()
        || starts(b"\x28\xb5\x2f\xfd").into_iter().any(in_frame)
}

/// Whether `text` is in the names or bytes of an output, or in all that we read from it.
fn gives_away(sandbox: &Sandbox, output: &str, text: &str) -> bool {
    let files = match sandbox.path(output).is_dir() {
        true => tree(&sandbox.path(output)),
        false => [(String::new(), sandbox.read(output))].into(),
    };
    files.iter().any(|(name, bytes)| name.contains(text) || holds(bytes, text))
        || holds(&sandbox.run(&["convert", output, "-o", "-", "--to", "jsonl"]).stdout, text)
}

#[test]
fn no_planted_text_is_in_any_format() {
    let registry = tracebridge::registry();
    let formats = registry.formats().iter().map(|format| format.info()).filter(|info| info.writes);
    let formats: Vec<_> = formats.map(|info| info.name).collect();
    let caught = std::cell::RefCell::new(BTreeSet::new());
    for_seeds(12, |dice| {
        let (sandbox, trace) = (Sandbox::new(), plant(&dice.trace()));
        for (format, anonymize) in formats.iter().flat_map(|format| [(*format, false), (*format, true)]) {
            let mut filter = Filter::default();
            filter.anonymize = anonymize;
            let reader =
                Reader::from_source("planted", trace.clone()).filter(&filter, &Report::default()).unwrap();
            let output = format!("{format}-{anonymize}");
            let mut target = Target::new(&registry, sandbox.path(&output), Some(format)).unwrap();
            target.sync = false;
            Graph::new(reader).to(target).run().unwrap_or_else(|error| panic!("{output}: {error}"));
            if gives_away(&sandbox, &output, MARK) {
                assert!(!anonymize, "{format}");
                caught.borrow_mut().insert(format);
            }
        }
    });
    assert_eq!(
        caught.into_inner(),
        BTreeSet::from_iter(formats),
        "the search must find texts that are there"
    );
}

#[test]
fn what_only_the_file_had_is_gone_too() {
    let cases: [(&str, &str, &[&str]); 6] = [
        ("ctf/lttng-per-pid", "ctf", &["testhost", "shop-244", "api/v1"]),
        ("ctf/lttng-two-snapshots", "ctf", &["testhost", "second-2026"]),
        ("ctf/barectf-arrays-le", "ctf", &["Permission is hereby granted"]),
        ("ctrace/log_levels.ctrace", "ctrace", &[".cpp"]),
        ("heph/unknown-option.heph", "heph", &["example"]),
        ("cdt/s10_tutorial.cdt", "cdt", &["replays/", "x86_64"]),
    ];
    for (sample, format, texts) in cases {
        let (sandbox, input) = (Sandbox::new(), testdata(sample));
        sandbox.ok(&["convert", &input, "-o", "plain", "--to", format]);
        sandbox.ok(&[
            "convert",
            &input,
            "--anonymize",
            "-o",
            "safe",
            "-o",
            "safe.jsonl",
            "--to",
            format,
            "--to",
            "jsonl",
        ]);
        for text in texts {
            assert!(gives_away(&sandbox, "plain", text), "{sample} never had {text}");
            assert!(
                !gives_away(&sandbox, "safe", text) && !gives_away(&sandbox, "safe.jsonl", text),
                "{sample}: {text}"
            );
            assert!(!sandbox.run(&["info", &input, "--anonymize", "--metadata"]).text().contains(text));
        }
    }
}

/// The values were worked out from `spec/pseudonyms.md` with Python's `hashlib`.
#[test]
fn a_key_file_gives_the_same_pseudonyms_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", r#"{"host":"db1","port":443,"address":3221225985,"debt":-5,"load":0.5}"#);
    let redacted = |flags: &[&str]| {
        let lines = sandbox.run(&[&["cat", "t.jsonl", "--format", "jsonl", "--redact", "*"], flags].concat());
        lines.expect(0).lines()[0]["fields"].clone()
    };
    for saved in [&b"secret"[..], b"secret\r\n", b"\xef\xbb\xbfsecret\n", b"\xff\xfes\0e\0c\0r\0e\0t\0"] {
        sandbox.write("key", saved);
        assert_eq!(
            redacted(&["--key-file", "key"]),
            json!({"host": "gfoBqluhMHQY", "port": 22202, "address": 2585978768u32, "debt": -34, "load": 0.7840454578399658})
        );
    }
    assert_ne!(redacted(&[]), redacted(&[]));
    sandbox
        .run(&[
            "convert",
            "t.jsonl",
            "--anonymize",
            "--key-file",
            "key",
            "-o",
            "key",
            "--to",
            "jsonl",
            "--force",
        ])
        .expect(1);
    sandbox.write("key", "\n");
    sandbox
        .run(&["cat", "t.jsonl", "--anonymize", "--key-file", "key"])
        .expect(2)
        .says("the key file is empty");
}

#[test]
fn a_misspelt_redaction_shows_nothing() {
    let sandbox = Sandbox::new();
    let lines = "{\"a\":1}\n".repeat(20_000) + "{\"late\":\"s3cr3t\"}\n";
    sandbox.write("t.jsonl", lines);
    assert_eq!(
        sandbox.run(&["cat", "t.jsonl", "--redact", "lat", "--limit", "1"]).expect(1).says("`late`").text(),
        ""
    );
    assert_eq!(sandbox.ok(&["cat", "t.jsonl", "--redact", "late", "--limit", "1"]).lines().count(), 1);
    let file = std::fs::File::open(sandbox.path("t.jsonl")).unwrap();
    assert_eq!(
        Outcome::of(sandbox.command(&["cat", "-", "--redact", "lat"]).stdin(file)).expect(1).text(),
        ""
    );
}

#[test]
fn the_summary_lists_what_is_replaced_and_what_remains() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", r#"{"name":"login","user":"ann","role":"admin","uid":7,"ip":9}"#);
    let flags = ["--anonymize", "--keep-text", "role", "--redact", "ip"];
    let said =
        sandbox.run(&[&["convert", "t.jsonl", "-o", "out.jsonl"], &flags[..]].concat()).expect(0).stderr;
    let expected = "values that were replaced:\n  fields.ip, fields.user\n\
                    numbers that remain, beside all times:\n  fields.uid\n\
                    names that remain, beside those above:\n  login\n\
                    texts that remain:\n  fields.role\n";
    assert!(said.ends_with(expected), "{said}");
}

#[test]
fn events_that_are_left_out_take_their_names_along() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.jsonl",
        "{\"name\":\"ok\",\"stream\":\"5551234\"}\n{\"name\":\"login s3cr3t\",\"s3cr3t\":1}\n",
    );
    for output in ["out.heph", "out.ctf", "out.jsonl"] {
        sandbox.ok(&["convert", "t.jsonl", "--anonymize", "--exclude", "login*", "-o", output]);
        assert!(!gives_away(&sandbox, output, MARK) && !gives_away(&sandbox, output, "5551234"), "{output}");
    }
}

#[test]
fn an_edit_of_a_converted_file_as_stored_leaves_its_record_behind() {
    for format in ["cdt", "ctrace", "heph", "ctf2"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&["convert", &testdata("ctf/lttng-per-pid"), "-o", "converted", "--to", format]);
        sandbox.ok(&[
            "convert",
            "converted",
            "--as-stored",
            "--drop-field",
            "env.*",
            "-o",
            "out",
            "--to",
            format,
        ]);
        sandbox.ok(&["check", "out"]);
        assert!(
            gives_away(&sandbox, "converted", "testhost") && !gives_away(&sandbox, "out", "testhost"),
            "{format}"
        );
    }
}

#[test]
fn a_redaction_takes_in_the_environment_but_for_the_tracer() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/lttng-per-pid"));
    let run = |pattern| sandbox.run(&["info", &input, "--metadata", "--redact", pattern]).expect(0);
    let names = run("*name").text();
    assert!(!names.contains("testhost") && names.contains("lttng-ust"), "{names}");
    assert!(!run("vpid").text().contains("vpid = 24443"));
    sandbox.run(&["cat", &input, "--redact", "context.vpid", "--limit", "1"]).says("add --redact env.vpid");
}

#[test]
fn a_chrome_file_s_fields_go_by_the_name_args_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.json",
        r#"[{"name":"a","ph":"i","ts":1,"pid":1,"tid":1,"args":{"n":1,"data":{"url":"s3cr3t"}}}]"#,
    );
    let cases = [
        ("--drop-field=args", json!({})),
        ("--drop-field=args.data", json!({"n": 1})),
        ("--drop-field=args.data.*", json!({"n": 1, "data": {}})),
        ("--keep-field=args.data", json!({"data": {"url": MARK}})),
    ];
    for (flag, wanted) in cases {
        let outcome = sandbox.run(&["convert", "t.json", flag, "-o", "-", "--to", "chrome", "-q"]).expect(0);
        assert_eq!((&outcome.json()[0]["args"], &*outcome.stderr), (&wanted, ""), "{flag}");
    }
    assert!(!sandbox.ok(&["cat", "t.json", "--redact", "args.data.url"]).contains(MARK));
    sandbox.run(&["cat", "t.json", "--drop-field", "arg"]).says("nothing was dropped for this pattern");
}

#[test]
fn urls_in_the_names_of_events_are_replaced() {
    let sandbox = Sandbox::new();
    // So many names that the later events are folded.
    let event = |n| {
        format!(
            r#"{{"name":"load https://s3cr3t.example/{n} done","ph":"X","ts":{n},"dur":1,"pid":1,"tid":1}}"#
        )
    };
    sandbox.write("t.json", format!("[{}]", (0..5000).map(event).collect::<Vec<_>>().join(",")));
    for input in ["t.pftrace", "t.ctf"] {
        sandbox.ok(&["convert", "t.json", "-o", input]);
    }
    sandbox.ok(&["convert", "t.json", "--spans", "-o", "spans.jsonl"]);
    sandbox.ok(&["convert", "t.json", "--plain", "--limit", "9", "-o", "t.heph"]);
    for input in ["t.json", "t.pftrace", "t.ctf", "t.heph", "spans.jsonl"] {
        let output = format!("safe-{input}");
        sandbox
            .run(&["convert", input, "--anonymize", "-o", &output])
            .expect(0)
            .says("class.name (only URLs)");
        assert!(!gives_away(&sandbox, &output, MARK), "{input}");
        let renamed = sandbox.ok(&["cat", &output, "--name", "load ???????????? done"]).lines().count();
        assert_eq!(renamed, if input == "t.heph" { 9 } else { 5000 }, "{input}");
    }
    let kept = sandbox.run(&["cat", "t.json", "--anonymize", "--keep-text", "class.name", "--limit", "1"]);
    assert!(kept.says("are not anonymized: `load https://s3cr3t.example/0 done`").text().contains(MARK));
}

#[test]
fn names_that_look_like_paths_come_last_in_the_summary() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", "{\"name\":\"open /home/ann\"}\n{\"name\":\"in/out\"}\n");
    let outcome = sandbox.run(&["convert", "t.jsonl", "--anonymize", "-o", "o.jsonl"]).says("with --exclude");
    assert!(outcome.stderr.ends_with("look like paths or addresses:\n  open /home/ann\n"), "{outcome:?}");
}

#[test]
fn thread_ids_that_a_redaction_misses_are_pointed_out() {
    let (sandbox, input) = (Sandbox::new(), testdata("tracedat/sched-v7-zstd.dat"));
    let run = |flags: &[&str]| {
        sandbox.run(&[&["convert", &input, "-o", "/dev/null", "--to", "text"], flags].concat())
    };
    run(&["--redact=*tid"]).expect(0).says("still hold ids of threads or processes").says("fields.next_pid");
    assert!(!run(&["--redact=*tid", "--redact=*pid"]).expect(0).stderr.contains("still hold"));
}

#[test]
fn a_dropped_series_leaves_no_name_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", r#"[{"ph":"C","pid":1,"ts":16,"name":"c","args":{"secret":4,"open":5}}]"#);
    sandbox.ok(&["convert", "in.json", "--drop-field", "secret", "-o", "out.jsonl"]);
    let text = String::from_utf8(sandbox.read("out.jsonl")).unwrap();
    assert!(text.contains(r#""series":["open"]"#) && !text.contains("secret"), "{text}");
}
