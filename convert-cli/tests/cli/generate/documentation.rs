//! Runs the examples of the manual and of `--help`.

use tracebridge::{
    Result, Target,
    generate::{Fixture, Recipe, Spec},
};

use crate::support::Sandbox;

/// The fenced blocks of a page in `docs/`, each with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = text.replace("\r\n", "\n");
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, body)| (language.to_owned(), body.to_owned())).collect()
}

/// Runs each line that starts with the command's name, up to any comment after two spaces.
fn run_commands(sandbox: &Sandbox, script: &str) -> usize {
    let commands: Vec<_> =
        script.lines().filter_map(|line| line.trim().strip_prefix("tracebridge ")).collect();
    for command in &commands {
        let command = command.split("  ").next().unwrap();
        let (command, file) = command.split_once(" > ").unwrap_or((command, "stdout"));
        sandbox.write(file, sandbox.ok(&command.split(' ').collect::<Vec<_>>()));
    }
    commands.len()
}

#[test]
fn each_recipe_of_the_reference_prints_what_follows_it() {
    let (sandbox, blocks) = (Sandbox::new(), blocks("recipes.md"));
    let examples: Vec<_> = blocks.windows(2).filter(|pair| pair[0].0 == "toml").collect();
    assert!(examples.len() >= 9);
    for pair in examples {
        sandbox.write("example.toml", &pair[0].1);
        assert_eq!(
            sandbox.generate("example.toml -o - --to text").expect(0).text(),
            pair[1].1,
            "{}",
            pair[0].1
        );
    }
}

#[test]
fn the_commands_of_the_guide_run() {
    let sandbox = Sandbox::new();
    let scripts = blocks("fixtures.md").into_iter().filter(|(language, _)| language == "sh");
    assert!(scripts.map(|(_, script)| run_commands(&sandbox, &script)).sum::<usize>() >= 6);
}

#[test]
fn a_fixture_can_be_made_from_the_help_alone() {
    let sandbox = Sandbox::new();
    let help = sandbox.generate("--help").expect(0).text();
    assert!(run_commands(&sandbox, &help) >= 6);
    let recipe = help
        .lines()
        .skip_while(|line| line.trim() != "version = 1")
        .take_while(|line| !line.trim().is_empty());
    sandbox.write("help.toml", recipe.collect::<Vec<_>>().join("\n"));
    sandbox.generate("help.toml -o help.heph").expect(0).says("wrote 52 events");
}

#[test]
#[rustfmt::skip]
fn the_builder_of_the_reference_works() -> Result<()> {
    let sandbox = Sandbox::new();
    let path = sandbox.path("built.heph");

    let fd = Spec::of("i32").set("range", [3, 9]);
    let recipe = Recipe::new()
        .class(Spec::named("open").field("path", "text").field("fd", fd))
        .event(Spec::event("open").set("time", 10).field("path", "/etc/hosts"))
        .draw(99);
    let mut fixture = Fixture::new(recipe, Target::new(&tracebridge::registry(), path, Some("heph"))?);
    fixture.damage = Some("cut@last".parse()?);
    let (written, harm) = fixture.write()?;
    assert_eq!((written.events, harm.map(|harm| harm.intact)), (100, Some(99)));

    let (_, example) = blocks("recipes.md").into_iter().find(|(language, _)| language == "rust").unwrap();
    for line in example.lines().filter(|line| !line.starts_with("use ")) {
        assert!(include_str!("documentation.rs").contains(line), "the manual's example differs: {line}");
    }
    Ok(())
}
