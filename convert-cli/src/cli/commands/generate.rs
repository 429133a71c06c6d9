//! `tracebridge generate`

mod presets;
mod suite;

use std::{
    io::Read,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Instant,
};

use clap::{ArgGroup, Args, ValueEnum};
use tracebridge::{
    Error, Registry, Result, Target, WriteContext, codes,
    generate::{AnswerForm, Damage, Fixture, Recipe},
};

use super::{
    convert::{list_dropped, summarise},
    print,
};
use crate::{
    input::MOST_THREADS,
    status::Status,
    terminal::{self, counted, printable, say},
    values::key_value,
};

const EXAMPLES: &str = "\
Examples:
  tracebridge generate --preset kernel --events 5000 -o kernel --to ctf
  tracebridge generate --preset game --seed 7 -o game.cdt --expect
  tracebridge generate --preset actors -o cut.heph --damage cut@last --expect
  tracebridge generate --preset all-types --print > mine.toml         a recipe to start from
  tracebridge generate mine.toml -o big --to ctf2 -O byte-order=be
  tracebridge generate --suite suite/ --to ctrace

A recipe of two listed events, and 50 drawn ones:
  version = 1
  classes = [{ name = \"open\", fields = { path = \"text\", fd = { type = \"i32\", range = [3, 9] } } }]
  events = [
    { class = \"open\", time = 10, fields = { path = \"/etc/hosts\", fd = 3 } },
    { class = \"open\", time = 25, fields = { path = \"/missing\", fd = -1 } },
  ]
  draw = { events = 50, gap = [100, 900] }

Types: bool, u1 to u64, i1 to i64, f16, f32, f64, text, blob, dynamic, struct, variant,
T[] (list), T[N] (array), T? (optional). docs/recipes.md lists every key.";

/// Anything larger is a trace that was given by mistake.
const LARGEST_RECIPE: u64 = 64 << 20;

/// Make up a trace from a recipe: exact, reproducible, and broken on request
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct Generate {
    /// A recipe in TOML; `-` is stdin
    #[arg(group = "source")]
    recipe: Option<PathBuf>,
    /// Use a built-in recipe
    #[arg(long, value_name = "NAME", group = "source", value_parser = presets::names())]
    preset: Option<String>,
    /// Write a conformance suite for the format of --to: valid and damaged fixtures, with an index
    #[arg(long, value_name = "FOLDER", group = "source", requires = "to")]
    #[arg(conflicts_with_all = ["output", "events", "seed", "print", "damage", "output_options", "origin", "explain"])]
    suite: Option<PathBuf>,
    /// The file or folder to write; `-` is stdout
    #[arg(short, long, required_unless_present_any = ["print", "suite"])]
    output: Option<PathBuf>,
    /// The format to write [default: by the extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<String>,
    /// An option of the output's format; `tracebridge formats` lists them
    #[arg(short = 'O', long = "output-option", value_name = "KEY=VALUE", value_parser = key_value)]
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
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    expect: Option<Option<PathBuf>>,
    /// The terms in which --expect lists events
    #[arg(long, value_name = "FORM", requires = "expect")]
    expect_form: Option<Form>,
    /// Break the output. KIND: cut, flipped-bit, bad-magic, bad-checksum, missing-footer, dropped-packet
    /// or oversized-length. WHERE: first, middle (the default), last, header, footer, a share (25%), an
    /// index (part3) or a byte offset; in a folder, FILE: may come before it
    #[arg(long, value_name = "KIND[@WHERE]")]
    damage: Option<Damage>,
    /// Store an origin record, so that tracebridge reads back all that the recipe says
    #[arg(long)]
    origin: bool,
    /// Store no origin record, as is the default here
    #[arg(long, conflicts_with = "origin")]
    plain: bool,
    /// Read the output back and compare it before it is moved into place
    #[arg(long, conflicts_with = "damage")]
    verify: bool,
    /// Print the plan, and write nothing
    #[arg(long)]
    explain: bool,
    /// Replace an existing fixture or suite
    #[arg(long)]
    force: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// How many threads may work at once [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where large temporary files go [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    temp_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// As the recipe gives them to the format's writer (the default)
    Given,
    /// With the names, streams and types that a reader of the format finds
    Stored,
}

impl Generate {
    pub fn run(self) -> Result<Status> {
        let registry = tracebridge::registry();
        match (&self.suite, &self.to, &self.output) {
            (Some(folder), Some(format), _) => self.write_suite(&registry, folder, format),
            (_, _, Some(output)) => self.write_fixture(&registry, output),
            _ => self.print_recipe(),
        }
        .map(|()| Status::Done)
    }

    fn write_suite(&self, registry: &Registry, folder: &Path, format: &str) -> Result<()> {
        let (valid, damaged) = suite::write(registry, folder, format, self.force, &self.context())?;
        if !self.quiet {
            let folder = printable(&folder.to_string_lossy());
            say(format_args!("wrote {} and {damaged} damaged to {folder}", counted(valid, "valid fixture")));
        }
        Ok(())
    }

    fn write_fixture(&self, registry: &Registry, output: &Path) -> Result<()> {
        let started = Instant::now();
        let mut target = Target::new(registry, output, self.to.as_deref())?;
        (target.force, target.verify) = (self.force, self.verify);
        target.context = self.context();
        terminal::show_findings(&target.context.report);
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
            return print(fixture.plan()?.to_string());
        }
        let (written, harm) = fixture.write()?;
        if !self.quiet {
            list_dropped(&written);
            summarise(&written, started);
            harm.inspect(|harm| say(format_args!("{}", printable(&harm.to_string()))));
        }
        Ok(())
    }

    fn print_recipe(&self) -> Result<()> {
        let recipe = self.load()?;
        match &self.preset {
            // Only the text itself has the comments.
            Some(name) if self.events.is_none() && self.seed.is_none() => print(presets::text(name)?),
            _ => print(recipe.to_string()),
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
            recipe.check_formats(&tracebridge::registry()).map(|()| recipe)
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

    fn context(&self) -> WriteContext {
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
