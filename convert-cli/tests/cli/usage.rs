//! Wrong usage gets status 2 and a way forward.

use crate::support::{Sandbox, testdata};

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
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"convert"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert!(
            sandbox.ok(&[command, "--help"]).contains(&format!("\n  tracebridge {command}")),
            "{command}"
        );
        assert!(sandbox.path(format!("pages/tracebridge-{command}.1")).exists(), "{command}");
    }
    assert!(sandbox.ok(&["completions", "bash"]).contains("--salvage"));
}
