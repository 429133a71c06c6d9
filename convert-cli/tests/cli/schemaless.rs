//! Input with more shapes than get a class: filters and listings treat the late events like the first.

use serde_json::json;

use crate::support::Sandbox;

/// Lines whose names all differ. From 4,096 on they are folded, and from 8,192 on their names too.
fn many_names(sandbox: &Sandbox) {
    let line = |n| {
        let fields = json!({ "x": n, "p": { "q": [1, 2], "t": "a" }, "odd": [1, "b"] });
        json!({ "time": n, "name": format!("n{n}"), "context": { "cpu": n % 2 }, "fields": fields })
    };
    sandbox.write("t.jsonl", (0..8300).map(|n| format!("{}\n", line(n))).collect::<String>());
}

#[test]
fn late_json_lines_are_listed_like_the_first() {
    let sandbox = Sandbox::new();
    many_names(&sandbox);
    sandbox.ok(&["convert", "t.jsonl", "-o", "t.ctrace"]);
    for input in ["t.jsonl", "t.ctrace"] {
        for format in ["text", "jsonl", "log"] {
            let show = |n: usize| {
                let line = sandbox.ok(&["cat", input, "--format", format, "--name", &format!("n{n}")]);
                line.replace(&n.to_string(), "N")
            };
            assert!(show(3000).contains("nN"), "{}", show(3000));
            assert_eq!(show(5000), show(3000), "{input} as {format}");
            assert_eq!(show(8200), show(3000), "{input} as {format}");
        }
    }
}

#[test]
fn filters_see_late_json_lines() {
    let sandbox = Sandbox::new();
    many_names(&sandbox);
    let cat = |flags: &[&str]| {
        let outcome = sandbox.run(&[&["cat", "t.jsonl", "--format", "jsonl"], flags].concat()).expect(0);
        assert_eq!(outcome.stderr, "", "{flags:?}");
        outcome
    };
    assert_eq!(cat(&["--where", "p.q[1] == 2 && context.cpu == 1"]).lines().len(), 4150);
    assert_eq!(cat(&["--where", "x == 4100 || $name == \"n8299\""]).numbers("x"), [4100, 8299]);
    assert_eq!(cat(&["--name", "n829?", "--exclude", "*[1-8]"]).numbers("x"), [8290, 8299]);
    let dropped = cat(&["--drop-field", "fields.p", "--drop-field", "odd"]).lines();
    assert!(dropped.iter().enumerate().all(|(n, event)| event["fields"] == json!({ "x": n })));
    // The name that the folded events share is none of theirs.
    sandbox.run(&["cat", "t.jsonl", "--name", "event"]).says("no event name matches `event`");
}

#[test]
fn filters_see_late_heph_events() {
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let number = |name: &str, value: u64| [&text(name)[..], &[1], &value.to_be_bytes()].concat();
    let event = |n: u64| {
        let head = [&[0; 4][..], &(n as u32).to_be_bytes(), &[0; 8], &n.to_be_bytes(), &n.to_be_bytes()];
        let body = [head.concat(), text(&format!("req{n}")), number("x", n), number("y", 7)].concat();
        [&0xC1FC_1FB7_u32.to_be_bytes()[..], &(body.len() as u32 + 8).to_be_bytes(), &body].concat()
    };
    let sandbox = Sandbox::new();
    sandbox.write("t.heph", (0..65_540).flat_map(event).collect::<Vec<_>>());
    let flags = ["--where", "x == 3 || x == 65538", "--name", "req*", "--drop-field", "y"];
    let events = sandbox.run(&[&["cat", "t.heph", "--format", "jsonl"], &flags[..]].concat()).lines();
    let seen: Vec<_> = events.iter().map(|event| json!([event["name"], event["fields"]])).collect();
    assert_eq!(seen, [json!(["req3", { "x": 3 }]), json!(["req65538", { "x": 65538 }])]);
}

#[test]
fn diff_sees_the_names_and_fields_of_late_events() {
    let sandbox = Sandbox::new();
    many_names(&sandbox);
    sandbox.write("renamed.jsonl", String::from_utf8(sandbox.read("t.jsonl")).unwrap().replace("n8299", "m"));
    let report = sandbox.run(&["diff", "t.jsonl", "renamed.jsonl", "--ignore-field", "name", "--json"]);
    let first = &report.expect(1).json()["first"];
    assert_eq!(json!([first["name"], first["path"], first["b"]]), json!(["n8299", "name", "m"]));
    sandbox.ok(&["convert", "t.jsonl", "--drop-field", "x", "-o", "less.jsonl"]);
    sandbox.ok(&["diff", "t.jsonl", "less.jsonl", "--ignore-field", "x", "--ignore-metadata"]);
    sandbox.run(&["convert", "t.jsonl", "--plain", "-o", "plain.ctf"]).says("names inside folded events");
}

#[test]
fn a_field_called_like_a_scope_hides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", r#"{"context":{"tid":7},"fields":{"context":"c","fields":"f","x":1}}"#);
    let condition = "context.tid == 7 && fields.x == 1";
    assert_eq!(sandbox.run(&["cat", "t.jsonl", "--format", "jsonl", "--where", condition]).numbers("x"), [1]);
}
