//! The flags that make up a trace, and the fixtures that they stand for.

mod presets;
mod suite;

use std::{
    io::Read,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::{ArgGroup, Args, ValueEnum};

use super::{input::MOST_THREADS, values::key_value};
use crate::{
    Error, Registry, Result, Target, WriteContext, Written, codes,
    generate::{AnswerForm, Damage, Fixture, Harm, Recipe},
};

/// Anything larger is a trace that was given by mistake.
const LARGEST_RECIPE: u64 = 64 << 20;

const OUTPUT: &str = "Output";
const FOR_TESTS: &str = "Testing a reader";

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct GenerateFlags {
    /// A recipe in TOML; `-` is stdin
    #[arg(group = "source")]
    recipe: Option<PathBuf>,
    /// Use a built-in recipe
    #[arg(long, value_name = "NAME", group = "source", value_parser = presets::names())]
    preset: Option<String>,
    /// Write a conformance suite for the format of --to: valid and damaged fixtures, with an index
    #[arg(long, value_name = "FOLDER", group = "source", requires = "to")]
    #[arg(conflicts_with_all = ["output", "events", "seed", "print", "damage", "output_options", "origin", "explain"])]
    #[arg(help_heading = FOR_TESTS)]
    suite: Option<PathBuf>,
    /// The file or folder to write; `-` is stdout
    #[arg(short, long, required_unless_present_any = ["print", "suite"], help_heading = OUTPUT)]
    output: Option<PathBuf>,
    /// The format to write [default: by the extension]
    #[arg(long, value_name = "FORMAT", help_heading = OUTPUT)]
    to: Option<String>,
    /// An option of the output's format; `tracebridge formats` lists them
    #[arg(short = 'O', long = "output-option", value_name = "KEY=VALUE", value_parser = key_value)]
    #[arg(help_heading = OUTPUT)]
    output_options: Vec<(String, String)>,
    /// How many events to draw after the listed ones, such as 500, 20k or 2M [default: the recipe's]
    #[arg(long, value_name = "N", value_parser = count)]
    events: Option<u64>,
    /// The seed; the same one gives the same events in every release [default: the recipe's, or 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Print the recipe, and write no trace
    #[arg(long, conflicts_with_all = ["output", "expect", "damage"])]
    print: bool,
    /// Write the events that a reader should find as JSON Lines [default: OUTPUT.expect.jsonl]
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, help_heading = FOR_TESTS)]
    expect: Option<Option<PathBuf>>,
    /// The terms in which --expect lists events
    #[arg(long, value_name = "FORM", requires = "expect", help_heading = FOR_TESTS, hide_short_help = true)]
    expect_form: Option<Form>,
    /// Break the output. KIND: cut, flipped-bit, bad-magic, bad-checksum, missing-footer, dropped-packet
    /// or oversized-length. WHERE: first, middle (the default), last, header, footer, a share (25%), an
    /// index (part3) or a byte offset; in a folder, FILE: may come before it
    #[arg(long, value_name = "KIND[@WHERE]", help_heading = FOR_TESTS)]
    damage: Option<Damage>,
    /// Store an origin record, so that tracebridge reads back all that the recipe says
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    origin: bool,
    /// Store no origin record, as is the default here
    #[arg(long, conflicts_with = "origin", help_heading = OUTPUT, hide_short_help = true)]
    plain: bool,
    /// Read the output back and compare it before it is moved into place
    #[arg(long, conflicts_with = "damage", help_heading = OUTPUT, hide_short_help = true)]
    verify: bool,
    /// Print the plan, and write nothing
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    explain: bool,
    /// Replace an existing fixture or suite
    #[arg(long, help_heading = OUTPUT)]
    force: bool,
    /// Print no summary
    #[arg(short, long, help_heading = OUTPUT)]
    pub quiet: bool,
    /// How many threads may work at once [default: one per core]
    #[arg(long, value_name = "N", help_heading = OUTPUT, hide_short_help = true)]
    threads: Option<NonZeroUsize>,
    /// Where large temporary files go [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER", help_heading = OUTPUT, hide_short_help = true)]
    temp_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// As the recipe gives them to the format's writer (the default)
    Given,
    /// With the names, streams and types that a reader of the format finds
    Stored,
}

/// What was made.
pub enum Generated {
    /// A trace, and what was done to break it.
    Fixture(Box<Written>, Option<Harm>),
    /// A suite, with its numbers of fixtures.
    Suite { folder: PathBuf, valid: u64, damaged: u64 },
    /// The recipe or the plan, in place of a trace.
    Text(String),
}

impl GenerateFlags {
    /// Does what the flags say. `context` is [`Self::context`], with any listener of the caller.
    pub fn run(&self, context: WriteContext) -> Result<Generated> {
        let registry = crate::registry();
        match (&self.suite, &self.to, &self.output) {
            (Some(folder), Some(format), _) => {
                // The cases of a suite are odd on purpose, so their warnings go unheard.
                let mut context = context;
                context.report = Default::default();
                let (valid, damaged) = suite::write(&registry, folder, format, self.force, &context)?;
                Ok(Generated::Suite { folder: folder.clone(), valid, damaged })
            }
            (_, _, Some(output)) => self.write_fixture(&registry, output, context),
            _ => self.recipe_text().map(Generated::Text),
        }
    }

    fn write_fixture(&self, registry: &Registry, output: &Path, context: WriteContext) -> Result<Generated> {
        let mut target = Target::new(registry, output, self.to.as_deref())?;
        (target.force, target.verify) = (self.force, self.verify);
        target.context = context;
        let answers = self.expect.as_ref().map(|path| self.answers(registry, path.as_deref(), &target));
        let mut fixture = Fixture::new(self.load()?, target);
        (fixture.damage, fixture.answers) = (self.damage.clone(), answers.transpose()?);
        fixture.target.plain = !self.origin;
        if let Some(Form::Stored) = self.expect_form {
            fixture.answer_form = AnswerForm::Stored;
        }
        if let Some(recipe) = &self.recipe {
            fixture.answers.iter_mut().chain([&mut fixture.target]).for_each(|target| target.protect(recipe));
        }
        if self.explain {
            return Ok(Generated::Text(fixture.plan()?.to_string()));
        }
        let (written, harm) = fixture.write()?;
        Ok(Generated::Fixture(Box::new(written), harm))
    }

    fn recipe_text(&self) -> Result<String> {
        let recipe = self.load()?;
        match &self.preset {
            // Only the text itself has the comments.
            Some(name) if self.events.is_none() && self.seed.is_none() => {
                presets::text(name).map(String::from)
            }
            _ => Ok(recipe.to_string()),
        }
    }

    /// The recipe, checked, with the flags that override it.
    fn load(&self) -> Result<Recipe> {
        let (name, bytes): (PathBuf, _) = match (&self.recipe, &self.preset) {
            (Some(path), _) if path == Path::new("-") => ("<stdin>".into(), read_recipe(std::io::stdin())),
            (Some(path), _) => (path.clone(), open_recipe(path).and_then(read_recipe)),
            (None, name) => {
                ("the preset".into(), presets::text(name.as_deref().unwrap_or_default()).map(Vec::from))
            }
        };
        let checked = || {
            let recipe = Recipe::from_bytes(&bytes?)?;
            let recipe = self.events.into_iter().fold(recipe, Recipe::draw);
            let recipe = self.seed.into_iter().fold(recipe, Recipe::seed);
            recipe.source()?;
            recipe.check_formats(&crate::registry()).map(|()| recipe)
        };
        checked().map_err(|error| error.in_file(&name))
    }

    fn answers(&self, registry: &Registry, path: Option<&Path>, fixture: &Target) -> Result<Target> {
        let path = match path {
            Some(path) if path == fixture.path => Err(Error::usage("the answers would replace the fixture")),
            Some(path) => Ok(path.to_owned()),
            None if fixture.is_stdout() => Err(Error::usage("the answers cannot lie beside stdout")),
            None => Ok(answers_path(&fixture.path)),
        };
        let mut answers =
            answers_target(registry, path.map_err(|error| error.remedy("name them with --expect=FILE"))?)?;
        (answers.force, answers.context.threads) = (self.force, fixture.context.threads);
        Ok(answers)
    }

    pub fn context(&self) -> WriteContext {
        let mut context = WriteContext::default();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        context.options = self.output_options.iter().cloned().collect();
        context.threads = self.threads.map_or(cores.min(MOST_THREADS), usize::from);
        context.temp_dir = self.temp_dir.clone().unwrap_or(context.temp_dir);
        context
    }
}

/// Where the answers to the fixture at `path` go: beside it, even if it is typed as `folder/`.
fn answers_path(path: &Path) -> PathBuf {
    let mut name = path.components().as_path().as_os_str().to_owned();
    name.push(".expect.jsonl");
    name.into()
}

/// Lines like those of `cat --format jsonl`.
fn answers_target(registry: &Registry, path: PathBuf) -> Result<Target> {
    let mut answers = Target::new(registry, path, Some("jsonl"))?;
    answers.context.options.set("events-only", "true");
    Ok(answers)
}

fn open_recipe(path: &Path) -> Result<std::fs::File> {
    std::fs::File::open(path).map_err(|error| {
        match path.to_str().filter(|name| presets::text(name).is_ok()) {
            Some(name) => Error::from(error).remedy(format!("did you mean `--preset {name}`?")),
            None => error.into(),
        }
    })
}

fn read_recipe(file: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(LARGEST_RECIPE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_RECIPE {
        let error = Error::invalid(codes::BAD_RECIPE, format!("a recipe has at most {LARGEST_RECIPE} bytes"));
        return Err(error.remedy("to make a recipe from a trace, use `info --recipe`"));
    }
    Ok(bytes)
}

/// Reads a count such as `500`, `1_000`, `20k` or `2M`.
fn count(text: &str) -> Result<u64, &'static str> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let units = [('k', 1_000), ('m', 1_000_000), ('g', 1_000_000_000)];
    let scaled = units.iter().find_map(|&(unit, factor)| Some((text.strip_suffix(unit)?, factor)));
    let (digits, factor) = scaled.unwrap_or((&text, 1));
    let count = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(factor));
    count.ok_or("give a whole number such as 500, 20k or 2M")
}
