//! Tables read back as the trace that they were made of, and damage to them is noticed.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, tree};

fn tables(events: usize, compact: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", events, "k.ctf");
    sandbox.ok(&["convert", "k.ctf", "-o", "k.parquet", "-O", &format!("compact={compact}"), "--verify"]);
    sandbox
}

fn flip_a_bit(sandbox: &Sandbox, file: &str) {
    let mut bytes = sandbox.read(file);
    bytes[40] ^= 1;
    sandbox.write(file, bytes);
}

#[test]
fn filters_give_what_they_give_on_the_original() {
    let sandbox = tables(100_000, "true");
    let info = sandbox.json(&["info", "k.ctf", "--json"]);
    let [first, last] = ["first", "last"].map(|end| info[end]["time"].as_u64().unwrap());
    let window = format!("{}-{}", first.midpoint(last), first.midpoint(last) + (last - first) / 50);
    for flags in [
        &["--cycles", &window][..],
        &["--name", "sched_sw*", "--cycles", &window],
        &["--exclude", "s*", "--limit", "9"],
    ] {
        let whole = |path| sandbox.ok(&[&["convert", path, "-o", "-", "--to", "jsonl"], flags].concat());
        let found = whole("k.parquet");
        assert!(found == whole("k.ctf") && found.contains("\"fields\""), "{flags:?}");
    }
}

#[test]
fn a_filter_by_name_reads_no_other_table() {
    let sandbox = tables(500, "false");
    flip_a_bit(&sandbox, "k.parquet/sched_switch.parquet");
    let others = |path| sandbox.ok(&["cat", path, "--exclude", "sched_switch"]);
    assert_eq!(others("k.parquet"), others("k.ctf"));
    sandbox.run(&["cat", "k.parquet"]).expect(1).says("sched_switch.parquet").says("its bytes differ");
}

#[test]
fn salvage_keeps_the_events_of_all_other_tables() {
    for is_missing in [false, true] {
        let sandbox = tables(500, "true");
        match is_missing {
            true => fs::remove_file(sandbox.path("k.parquet/sched_switch.parquet")).unwrap(),
            false => flip_a_bit(&sandbox, "k.parquet/sched_switch.parquet"),
        }
        sandbox.run(&["convert", "k.parquet", "-o", "out.ctf"]).expect(1).says("sched_switch.parquet");
        let lost = sandbox.ok(&["cat", "k.ctf", "--name", "sched_switch"]).lines().count();
        let salvaged = sandbox.run(&["cat", "k.parquet", "--salvage", "--format", "jsonl"]).expect(3);
        let salvaged = salvaged.says(&format!("at least {lost} events")).text();
        assert_eq!(salvaged, sandbox.ok(&["cat", "k.ctf", "--exclude", "sched_switch", "--format", "jsonl"]));
    }
}

#[test]
fn tables_without_their_record_still_give_their_events() {
    for compact in ["false", "true"] {
        let sandbox = tables(500, compact);
        fs::remove_dir_all(sandbox.path("k.parquet/_tracebridge")).unwrap();
        sandbox.run(&["cat", "k.parquet"]).expect(1).says("--as-stored");
        let essence = |path, flag, status| {
            let events = sandbox
                .run(&["cat", path, flag, "--format", "jsonl", "--name", "sched_switch"])
                .expect(status);
            events
                .lines()
                .iter()
                .map(|it| json!([it["ns"], it["stream"], it["fields"]["next_comm"]]))
                .collect::<Vec<_>>()
        };
        assert_eq!(essence("k.parquet", "--as-stored", 0), essence("k.ctf", "--as-stored", 0));
        assert_eq!(essence("k.parquet", "--salvage", 3), essence("k.ctf", "--as-stored", 0));
    }
}

#[test]
fn thousands_of_tables_come_back_in_order() {
    let sandbox = Sandbox::new();
    let lines: String =
        (0..6000).map(|n| format!("{{\"name\":\"e{}\",\"time\":{},\"n\":{n}}}\n", n % 2000, n % 7)).collect();
    sandbox.write("t.jsonl", lines);
    sandbox.ok(&["convert", "t.jsonl", "-o", "t.parquet", "-O", "compact=true", "-O", "level=1"]);
    assert_eq!(tree(&sandbox.path("t.parquet")).len(), 2001);
    assert!(sandbox.ok(&["diff", "t.jsonl", "t.parquet"]).starts_with("equal"));
}

#[test]
fn plain_tables_have_no_record() {
    let sandbox = tables(50, "false");
    sandbox.ok(&["convert", "k.ctf", "-o", "k.parquet", "--plain", "--force"]);
    assert!(tree(&sandbox.path("k.parquet")).keys().all(|name| name.ends_with(".parquet")));
}

#[test]
fn a_damaged_record_costs_no_event_and_a_cut_table_only_its_own() {
    let sandbox = tables(500, "true");
    flip_a_bit(&sandbox, "k.parquet/_tracebridge/origin");
    let salvaged = || sandbox.run(&["cat", "k.parquet", "--salvage"]).expect(3).text().lines().count();
    sandbox.run(&["cat", "k.parquet"]).expect(1).says("origin record");
    assert_eq!(salvaged(), 500);
    fs::remove_dir_all(sandbox.path("k.parquet/_tracebridge")).unwrap();
    sandbox.write("k.parquet/sched_switch.parquet", "PAR1");
    assert_eq!(salvaged(), sandbox.ok(&["cat", "k.ctf", "--exclude", "sched_switch"]).lines().count());
}
