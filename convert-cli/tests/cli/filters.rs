//! Filters, merging and splitting.

use serde_json::{Value, json};

use crate::{
    random::{Dice, for_seeds},
    support::{Sandbox, testdata},
};

fn events(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", "--format", "jsonl"], arguments].concat()).expect(0).lines()
}

/// Flags, and the same test on an event as JSON.
type Case = (Vec<String>, Box<dyn Fn(&Value) -> bool>);

fn random_filter(dice: &mut Dice, all: &[Value]) -> Case {
    let (one, other) = (dice.pick(all), dice.pick(all));
    let range = |key: &str| {
        let [a, b] = [&one, &other].map(|event| event[key].as_u64().unwrap());
        a.min(b)..=a.max(b)
    };
    let seconds = |nanos: u64| format!("{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
    let (cycles, nanos, start) = (range("time"), range("ns"), all[0]["ns"].as_u64().unwrap());
    let text = |key: &str| one[key].as_str().unwrap().to_owned();
    let (name, stream, v) = (text("name"), text("stream"), dice.below(all.len()) as u64);
    let flags = |flags: &[&str]| flags.iter().map(|flag| flag.to_string()).collect();
    match dice.below(7) {
        0 => (
            flags(&["--cycles", &format!("{}-{}", cycles.start(), cycles.end())]),
            Box::new(move |it| cycles.contains(&it["time"].as_u64().unwrap())),
        ),
        1 => (
            flags(&["--timerange", &format!("{},{}", seconds(*nanos.start()), seconds(*nanos.end()))]),
            Box::new(move |it| nanos.contains(&it["ns"].as_u64().unwrap())),
        ),
        2 => (
            flags(&["--begin", &format!("+{}ns", v * 10)]),
            Box::new(move |it| it["ns"].as_u64().unwrap() >= start + v * 10),
        ),
        3 => (flags(&["--name", &name]), Box::new(move |it| it["name"] == name)),
        4 => (flags(&["--exclude", &name]), Box::new(move |it| it["name"] != name)),
        5 => (flags(&["--stream", &stream]), Box::new(move |it| it["stream"] == stream)),
        _ => (
            flags(&["--where", &format!("v >= {v} || arg0 >= {v}")]),
            Box::new(move |it| {
                ["v", "arg0"].iter().any(|key| it["fields"][key].as_u64().is_some_and(|it| it >= v))
            }),
        ),
    }
}

#[test]
fn each_filter_equals_filtering_a_full_scan() {
    let (sandbox, dice) = (Sandbox::new(), &mut Dice(1));
    let mut line = |v: usize| {
        let time = if dice.one_in(20) { dice.below(6000) } else { v * 10 };
        let (name, stream) = (dice.pick(&["open", "read", "close"]), dice.pick(&["left", "right"]));
        json!({"time": time, "name": name, "stream": stream, "fields": {"v": v}}).to_string() + "\n"
    };
    sandbox.write("unordered.jsonl", (0..600).map(&mut line).collect::<String>());
    sandbox.ok(&[
        "convert",
        "unordered.jsonl",
        "-o",
        "ctf",
        "--to",
        "ctf",
        "--plain",
        "-O",
        "packet-size=512",
    ]);
    sandbox.ok(&["convert", "unordered.jsonl", "-o", "blocks.ctrace", "--plain", "-O", "block-size=512"]);
    sandbox.ok(&["convert", "unordered.jsonl", "-o", "raised.cdt"]);
    sandbox.ok(&["convert", "ctf", "-o", "retyped", "--to", "ctf2"]);
    let (gaps, ticks) = (testdata("ctf/lttng-compact-gaps"), testdata("cdt/s7_int_extremes.cdt"));
    let inputs = ["ctf", "blocks.ctrace", "raised.cdt", "retyped", &gaps, &ticks]
        .map(|it| (it, events(&sandbox, &[it])));
    for_seeds(80, |dice| {
        let (input, all) = &inputs[dice.below(inputs.len())];
        let ((flags, passes), limit) = (random_filter(dice, all), dice.pick(&[1, 7, 1000, 1000]));
        let wanted: Vec<_> = all.iter().filter(|event| passes(event)).take(limit).cloned().collect();
        let limit = limit.to_string();
        let arguments: Vec<_> =
            [input, "--limit", &limit].into_iter().chain(flags.iter().map(String::as_str)).collect();
        assert!(events(&sandbox, &arguments) == wanted, "{arguments:?}");
    });
}

const PROCESSES: &str = r#"{"time": 10, "name": "switch", "fields": {"v": 0, "pid": 42, "comm": "sshd", "pos": {"x": 1.5}, "args": [1, 2]}}
{"time": 20, "name": "switch", "fields": {"v": 1, "pid": -7, "comm": "bash", "pos": {"x": -1.0}, "args": [3]}}
{"time": 30, "name": "exit", "fields": {"v": 2, "pid": 42, "ok": true}}
"#;

#[test]
fn conditions() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", PROCESSES);
    let cases: [(&str, &[u64]); 11] = [
        (r#"pid == 42 && comm ~ "ssh*""#, &[0]),
        ("pid < 0 or ok", &[1, 2]),
        ("!(pid == 0x2a)", &[1]),
        ("comm != 'sshd'", &[1]),
        ("comm !~ 'b*'", &[0]),
        ("pos.x > 1", &[0]),
        ("args == 2", &[0]),
        ("args[0] >= 2", &[1]),
        ("pid > v", &[0, 2]),
        ("$name == 'exit' || $time <= 10 && v == 1", &[2]),
        ("fields.`v` = 1", &[1]),
    ];
    for (condition, kept) in cases {
        let outcome = sandbox.run(&["cat", "in.jsonl", "--format", "jsonl", "--where", condition]).expect(0);
        assert_eq!((outcome.numbers("v"), outcome.stderr), (kept.to_vec(), String::new()), "{condition}");
    }
}

#[test]
fn a_filter_that_matches_nothing_says_what_there_is() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", PROCESSES);
    sandbox
        .run(&["cat", "in.jsonl", "--name", "swich"])
        .expect(0)
        .says("no event name matches `swich`; the nearest are `switch`");
    sandbox.run(&["cat", "in.jsonl", "--where", "pdi == 1"]).expect(0).says("no field matches `pdi`");
    sandbox
        .run(&["cat", "in.jsonl", "--cycles", "99-"])
        .expect(0)
        .says("3 events, from cycle 10 to cycle 30");
    sandbox.run(&["cat", "in.jsonl", "--cycles", "9-1"]).expect(2).says("ends before it begins");
}

#[test]
fn levels_keep_what_is_at_least_as_severe() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctrace/log_levels.ctrace"));
    let counts =
        ["error", "warn", "INFO", "debug"].map(|level| events(&sandbox, &[&input, "--level", level]).len());
    assert!(counts[0] > 0 && counts.is_sorted_by(|fewer, more| fewer < more), "{counts:?}");
}

#[test]
fn dropped_fields_are_gone_from_the_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", PROCESSES);
    sandbox.ok(&[
        "convert",
        "in.jsonl",
        "-o",
        "out.heph",
        "--drop-field",
        "comm",
        "--drop-field",
        "pos.x",
        "--verify",
    ]);
    assert_eq!(
        events(&sandbox, &["out.heph"])[0]["fields"],
        json!({"v": 0, "pid": 42, "pos": {}, "args": [1, 2]})
    );
    assert!(!sandbox.read("out.heph").windows(4).any(|window| window == b"sshd"));
}

#[test]
fn filtered_ctf_is_sound_ctf() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/barectf-wrap-32bit-packet-times"));
    let all = events(&sandbox, &[&input]);
    let outside = format!("$time <= {} || $time >= {}", all[0]["time"], all[all.len() - 1]["time"]);
    sandbox.ok(&["convert", &input, "-o", "ends", "--to", "ctf", "--where", &outside, "--verify"]);
    assert_eq!(events(&sandbox, &["ends"]), [all[0].clone(), all[all.len() - 1].clone()]);
    assert_eq!(sandbox.json(&["check", "ends", "--as-stored", "--json"])["findings"], json!([]));
}

#[test]
fn a_filtered_trace_goes_back_to_its_format_through_any_other() {
    let (sandbox, input) = (Sandbox::new(), testdata("cdt/s10_tutorial.cdt"));
    sandbox.ok(&[
        "convert",
        &input,
        "--cycles",
        "100-130",
        "-o",
        "direct.cdt",
        "-o",
        "via.heph",
        "-o",
        "via.jsonl",
    ]);
    for via in ["via.heph", "via.jsonl"] {
        sandbox.ok(&["convert", via, "-o", "back.cdt", "--verify", "--force"]);
        assert!(sandbox.read("back.cdt") == sandbox.read("direct.cdt"), "{via}");
    }
}

#[test]
fn inputs_merge_by_time_once_their_clocks_are_lined_up() {
    let sandbox = Sandbox::new();
    let line = |(time, v): (u64, u64)| {
        format!("{{\"time\": {time}, \"name\": \"e\", \"fields\": {{\"v\": {v}}}}}\n")
    };
    sandbox.write("a.jsonl", [(10, 1), (30, 2)].map(line).concat());
    sandbox.write("b.jsonl", [(100, 11), (110, 12)].map(line).concat());
    sandbox.ok(&["convert", "b.jsonl", "-o", "b.cdt"]);
    let merged =
        |flags: &[&str]| sandbox.run(&[&["cat", "a.jsonl", "b.cdt", "--format", "jsonl"], flags].concat());
    merged(&[]).expect(1).says("--align");
    let cases: [(&[&str], [u64; 4]); 4] = [
        (&["--align", "origin"], [1, 2, 11, 12]),
        (&["--align", "start"], [1, 11, 12, 2]),
        (&["--align", "origin", "--shift", "b.cdt=-95ns"], [11, 1, 12, 2]),
        (&["--align", "origin", "--clock-frequency", "1=0.1GHz", "--shift", "2=1ns"], [1, 11, 12, 2]),
    ];
    for (flags, order) in cases {
        assert_eq!(merged(flags).expect(0).numbers("v"), order, "{flags:?}");
    }
    sandbox.ok(&[
        "convert", "a.jsonl", "b.cdt", "--align", "start", "-o", "m.heph", "-o", "m.ctrace", "--verify",
    ]);
    assert_eq!(sandbox.ok(&["cat", "m.heph"]), sandbox.ok(&["cat", "a.jsonl", "b.cdt", "--align", "start"]));
    sandbox.ok(&["diff", "m.heph", "m.ctrace"]);
}

#[test]
fn ctf_inputs_merge_into_a_folder_each() {
    let (sandbox, inputs) =
        (Sandbox::new(), ["ctf/barectf-bits-be", "ctf/barectf-wrap-32bit-packet-times"].map(testdata));
    sandbox.ok(&[
        "convert", &inputs[0], &inputs[1], "--align", "origin", "-o", "both", "--to", "ctf", "--verify",
    ]);
    assert_eq!(events(&sandbox, &["both"]), events(&sandbox, &[&inputs[0], &inputs[1], "--align", "origin"]));
}

#[test]
fn parts_add_up_to_the_whole() {
    let (input, ctf) = (testdata("heph/epoch-in-middle.heph"), testdata("ctf/barectf-bits-be"));
    let cases = [
        (&input, "heph", "--split-events", "50"),
        (&input, "ctrace", "--split-size", "3K"),
        (&input, "jsonl", "--split-time", "1ms"),
        (&ctf, "ctf", "--split-events", "7"),
    ];
    for (input, format, flag, amount) in cases {
        let sandbox = Sandbox::new();
        sandbox.ok(&["convert", input, "-o", "part", "--to", format, flag, amount, "--verify"]);
        let names = sandbox.names();
        assert!(names.len() > 1 && names[0] == "part-0001", "{flag}: {names:?}");
        let parts: Vec<_> = names.iter().map(|name| events(&sandbox, &[name])).collect();
        let unplaced = |events: Vec<Value>| {
            events.into_iter().map(|it| [&it["time"], &it["fields"]].map(Value::clone)).collect::<Vec<_>>()
        };
        assert!(unplaced(parts.concat()) == unplaced(events(&sandbox, &[input])), "{flag}");
        match flag {
            "--split-events" => assert_eq!(parts[0].len().to_string(), amount),
            "--split-size" => assert!(names.iter().all(|name| sandbox.read(name).len() <= 3072)),
            _ => assert!(
                parts[1][0]["ns"].as_u64().unwrap() - parts[0][0]["ns"].as_u64().unwrap() >= 1_000_000
            ),
        }
    }
}

#[test]
fn conditions_find_endings_masks_and_single_elements() {
    let sandbox = Sandbox::new();
    let lines = [
        r#"{"n": 1, "bits": 258, "all": [1, 9], "world": {"pets": [{"hp": 1, "on": false}, {"hp": 9, "on": true}]}}"#,
        r#"{"n": 2, "bits": 3, "all": [5], "world": {"pets": [{"hp": 1, "on": true}]}}"#,
        r#"{"n": 3, "bits": -1, "all": [], "hp": 7, "world": {"pets": []}}"#,
    ];
    sandbox.write("log.jsonl", lines.join("\n"));
    let cases: [(&str, &[u64]); _] = [
        ("*.hp > 5", &[1, 3]),
        ("*.pets.hp > 5", &[1]),
        ("*.pets[0].on", &[2]),
        ("*.hp < 5 && *.on", &[1, 2]),
        ("any(*.pets, hp < 5 && on)", &[2]),
        ("any(world, any(pets, !on))", &[1]),
        ("not any(world.pets, on)", &[3]),
        ("all > 2 && all < 8", &[1, 2]),
        ("any(all, $element > 2 && $element < 8)", &[2]),
        ("bits & 256", &[1, 3]),
        ("bits & 0x3 == 2", &[1]),
        ("bits&1&&n<3", &[2]),
    ];
    for (condition, wanted) in cases {
        let outcome = sandbox.run(&["cat", "log.jsonl", "--format", "jsonl", "--where", condition]).expect(0);
        let found: Vec<_> =
            outcome.lines().iter().map(|line| line["fields"]["n"].as_u64().unwrap()).collect();
        assert_eq!(found, wanted, "{condition}");
        assert!(!outcome.stderr.contains("no field"), "{condition}: {}", outcome.stderr);
    }
}

#[test]
fn endings_and_elements_are_found_in_declared_types() {
    let (sandbox, trace) = (Sandbox::new(), testdata("cdt/s7_diverge_base.cdt"));
    let cat = |condition| sandbox.run(&["cat", &trace, "--where", condition]).expect(0);
    let wanted = cat("channels.entity_samples.creatures.index == 1").text();
    assert!((1..300).contains(&wanted.lines().count()));
    assert_eq!(cat("*.creatures.index == 1").text(), wanted);
    assert_eq!(cat("any(*.creatures, index > 0 && index < 2)").text(), wanted);
    assert_eq!(cat("any(*.creatures, index == 0 && index == 1)").text(), "");
    cat("*.kils > 0").says("no field matches `*.kils`");
}

#[test]
fn a_duration_takes_a_unit_and_a_field_does_not() {
    let sandbox = Sandbox::new();
    let line = |v: u64| json!({"time": 0, "end": v * 1_000_000, "fields": {"v": v}}).to_string() + "\n";
    sandbox.write("in.jsonl", (0..4).map(line).collect::<String>());
    let run = |condition| sandbox.run(&["cat", "in.jsonl", "--format", "jsonl", "--where", condition]);
    let cases: [(&str, &[u64]); 4] = [
        ("$duration > 1ms", &[2, 3]),
        ("($duration<=1.5ms)", &[0, 1]),
        ("2000us == $duration && $ns < 1s", &[2]),
        ("$duration > 2e6", &[3]),
    ];
    for (condition, kept) in cases {
        assert_eq!(run(condition).expect(0).numbers("v"), kept, "{condition}");
    }
    for condition in ["v > 1ms", "v > 4KiB", "$time > 1s", "$duration > 1k"] {
        run(condition).expect(2).says("a number without a unit");
    }
}

#[test]
fn a_mistaken_filter_does_not_empty_an_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", PROCESSES);
    let run = |flag| sandbox.run(&["convert", "in.jsonl", "-o", "out.jsonl", "--force", flag]);
    run("--name=swich").expect(0);
    sandbox.write("out.jsonl", "good");
    let cases = [
        ("--name=swich", "the nearest are `switch`"),
        ("--where=comm == sshd", r#"a text needs quotes, as in "sshd""#),
        ("--where=$duration > 1ms", "add --spans"),
        ("--stream=left", "no stream matches"),
        (r#"--where=$name == "swich""#, "the nearest are `switch`"),
        (r#"--where=pid > 0 && $name ~ "shed*""#, "no event name matches `shed*`"),
        (r#"--where=$stream == "left""#, "no stream matches"),
        (r#"--where=$category == "io""#, "no category matches"),
        (r#"--where=pid == "1""#, "write a number without quotes"),
        ("--where=pdi == 1", "the nearest are `pid`"),
        ("--level=error", "no event has a level"),
    ];
    for (flag, advice) in cases {
        run(flag).expect(1).says(advice).says("out.jsonl: this is not replaced by an empty trace");
        assert_eq!(sandbox.read("out.jsonl"), b"good");
    }
    run("--where=pid == 1").expect(0).says("no event passes");
    assert_eq!(sandbox.ok(&["cat", "out.jsonl"]), "");
}

#[test]
fn a_split_by_time_goes_on_after_a_reboot_and_its_folder_joins_again() {
    let sandbox = Sandbox::new();
    let line = |time: u64| json!({"time": time, "v": time}).to_string() + "\n";
    sandbox.write("in.jsonl", (0..25).chain(0..25).map(line).collect::<String>());
    sandbox
        .run(&["convert", "in.jsonl", "-o", "parts/p.jsonl", "--split-time", "10ns"])
        .says("goes back in part 3");
    let counts = [1, 2, 3, 4, 5].map(|part| events(&sandbox, &[&format!("parts/p-000{part}.jsonl")]).len());
    assert_eq!(counts, [10, 10, 15, 10, 5]);

    let board = testdata("boards/rtos-threads");
    sandbox.ok(&["convert", &board, "-o", "board/p.ctrace", "--split-events", "30"]);
    sandbox.ok(&["convert", &board, "-o", "folders/p.ctf", "--split-events", "30"]);
    assert_eq!(sandbox.run(&["cat", "folders", "--align", "origin"]).expect(0).stderr, "");
    sandbox.run(&["cat", "board"]).says("pass --align origin");
    let joined = sandbox.run(&["convert", "board", "--align", "origin", "-o", "all.ctrace", "-q"]).expect(0);
    assert_eq!(joined.stderr, "");
    let times =
        |input| events(&sandbox, &[input]).iter().map(|event| event["ns"].clone()).collect::<Vec<_>>();
    assert_eq!(times("all.ctrace"), times(&board));
}

#[test]
fn an_empty_window_of_a_damaged_file_gives_no_count() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 30_000, "in.ctf");
    sandbox.ok(&["convert", "in.ctf", "-o", "in.cdt"]);
    let mut bytes = sandbox.read("in.cdt");
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    sandbox.write("in.cdt", bytes);
    sandbox
        .run(&["cat", "in.cdt", "--begin", "+500s"])
        .expect(0)
        .says("the trace's events cannot be counted");
}
