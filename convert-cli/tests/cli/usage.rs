//! Wrong usage gets status 2 and a way forward.

use crate::support::{Sandbox, testdata, tree};

#[test]
fn mistakes_get_a_suggestion() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph"));
    sandbox.run(&["convrt", "a"]).expect(2).says("'convert'");
    sandbox.run(&["convert", &input, "-o", "out", "--to", "ctrce"]).expect(2).says("did you mean `ctrace`?");
    sandbox.run(&["convert", &input, "-o", "out", "--to", "cft"]).expect(2).says("did you mean `ctf`?");
    sandbox.run(&["cat", &input, "--max", "nestin=3"]).expect(2).says("did you mean `nesting`?");
    assert_eq!(sandbox.names(), [""; 0]);
}

#[test]
fn input_of_no_format_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "hello");
    sandbox.run(&["notes.txt"]).expect(1).says("notes.txt: the content is of no known trace format");
    assert_eq!(sandbox.read("notes.txt"), b"hello");
}

#[test]
fn every_subcommand_has_examples_and_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["man", "pages"]);
    let help = sandbox.ok(&["--help"]);
    let pages = tree(&sandbox.path("pages")).into_keys();
    let commands: Vec<_> = pages
        .filter_map(|page| Some(page.strip_prefix("tracebridge-")?.strip_suffix(".1")?.to_owned()))
        .collect();
    assert_eq!(commands.len(), 13);
    for command in &commands {
        assert!(help.contains(&format!("\n  {command} ")), "{command} is under no heading");
        assert!(
            sandbox.ok(&[command, "--help"]).contains(&format!("\n  tracebridge {command}")),
            "{command}"
        );
    }
    assert!(sandbox.ok(&["completions", "bash"]).contains("--salvage"));
}

#[test]
fn the_short_help_leaves_rare_flags_to_the_long_one() {
    let cases = [
        ("convert", "--salvage", "--key-file", 70),
        ("cat", "--where", "--clock-offset-ns", 70),
        ("info", "--digest", "--drop-field", 35),
        ("check", "--json", "--begin", 30),
        ("diff", "--ignore-times", "--shift", 40),
        ("generate", "--damage", "--expect-form", 50),
        ("migrate", "--dry-run", "--shard", 50),
    ];
    let sandbox = Sandbox::new();
    for (command, usual, rare, most_lines) in cases {
        let short = sandbox.ok(&[command, "-h"]);
        assert!(short.contains(usual) && !short.contains(rare), "{short}");
        assert!(short.lines().count() <= most_lines, "{short}");
        assert!(sandbox.ok(&[command, "--help"]).contains(rare), "{command}");
    }
}

#[test]
fn an_output_that_other_tools_misread_gets_a_note() {
    let (sandbox, board) = (Sandbox::new(), testdata("boards/rtos-threads"));
    sandbox.run(&["convert", &board, "-o", "a.parquet"]).says("a file for each event class");
    sandbox.run(&["convert", &board, "-o", "a.ctf"]).says("pass --to ctf2");
    for (input, output) in [(&board, "b.ctf2"), (&testdata("boards/cpus-on-one-link"), "b.ctf")] {
        assert!(!sandbox.run(&["convert", input, "-o", output]).expect(0).stderr.contains("note:"));
    }
    sandbox.run(&["cat", &board, "-I", "metadata=gone"]).expect(1).says("gone: ").says("-I metadata= takes");
}

#[test]
fn a_migration_says_nothing_that_is_of_no_use() {
    let sandbox = Sandbox::new();
    for name in ["old/a.jsonl", "old/a.jsonl.jsonl"] {
        sandbox.write(name, "{\"time\":1,\"name\":\"a\"}\n");
    }
    assert!(!sandbox.ok(&["migrate", "old", "new", "--to", "parquet", "--dry-run"]).contains(" 0 B"));
    let said =
        sandbox.run(&["migrate", "old", "new", "--to", "parquet"]).says("larger than its sources").stderr;
    assert!(!said.contains("--to parquet") && !said.contains("renamed"), "{said}");
}
