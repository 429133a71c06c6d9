//! Conformance suites: for one format, a small fixture for each combination of features.
//!
//! What a suite holds is data, in `suites/`. A case there is a recipe, crossed with the values of
//! some sink options and with kinds of damage.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::Path,
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{answers_path, answers_target, presets};
use crate::{
    Error, Registry, Result, Staged, Target, WriteContext, codes, files_below,
    generate::{AnswerForm, Fixture, Recipe},
};

const CTF: &str = include_str!("../../../suites/ctf.toml");
const SUITES: [(&str, &str); 8] = [
    ("ctf", CTF),
    ("ctf2", CTF),
    ("ctf-draft", include_str!("../../../suites/ctf-draft.toml")),
    ("ctrace", include_str!("../../../suites/ctrace.toml")),
    ("cdt", include_str!("../../../suites/cdt.toml")),
    ("heph", include_str!("../../../suites/heph.toml")),
    ("jsonl", include_str!("../../../suites/jsonl.toml")),
    ("parquet", include_str!("../../../suites/parquet.toml")),
];
const INDEX: &str = "index.json";
const INDEX_VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    cases: Vec<Case>,
    /// By name, beside the presets.
    #[serde(default)]
    recipes: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    shows: String,
    recipe: String,
    /// The one format that has this case, where several share a suite.
    only: Option<String>,
    events: Option<u64>,
    options: BTreeMap<String, String>,
    /// Options with the values to go through.
    vary: BTreeMap<String, Vec<String>>,
    damage: Vec<String>,
}

/// One fixture of a case.
#[derive(Clone)]
struct Variant<'a> {
    name: String,
    options: BTreeMap<String, String>,
    damage: Option<&'a str>,
}

/// Writes the suite of `format`, whole or not at all. Returns how many are valid and damaged.
pub fn write(
    registry: &Registry,
    folder: &Path,
    format: &str,
    force: bool,
    context: &WriteContext,
) -> Result<(u64, u64)> {
    let format = registry.by_name(format)?.info().name;
    let suite = Suite::of(format)?;
    check_place(folder, force)?;
    let staged = Staged::new(folder)?;
    let writer = Writer { registry, format, context, folder: &staged.path() };
    fs::create_dir_all(writer.folder.join("recipes"))?;
    let mut entries = Vec::new();
    for case in suite.cases.iter().filter(|case| case.only.as_ref().is_none_or(|only| only == format)) {
        let text =
            suite.recipes.get(&case.recipe).map_or_else(|| presets::text(&case.recipe), |text| Ok(text))?;
        fs::write(writer.folder.join(case.recipe_path()), text)?;
        let recipe = case.events.into_iter().fold(text.parse()?, Recipe::draw);
        for variant in case.variants() {
            entries.push(writer.write(case, &recipe, &variant)?);
        }
    }
    let damaged = entries.iter().filter(|entry| entry["valid"] == false).count() as u64;
    let valid = entries.len() as u64 - damaged;
    let index = json!({ "suite_version": INDEX_VERSION, "format": format, "fixtures": entries });
    fs::write(
        writer.folder.join(INDEX),
        serde_json::to_string_pretty(&index).map_err(io::Error::from)? + "\n",
    )?;
    check_place(folder, force)?;
    refuse_foreign_files(registry, folder, writer.folder)?;
    staged.commit().map(|()| (valid, damaged))
}

/// Only an empty folder is replaced, or with `force` an earlier suite.
fn check_place(folder: &Path, force: bool) -> Result<()> {
    if folder.symlink_metadata().is_err()
        || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    {
        return Ok(());
    }
    let (cause, remedy) = match (read_index(folder).is_some(), force) {
        (true, true) => return Ok(()),
        (true, false) => ("a suite is there already", "pass --force to replace it"),
        (false, _) => ("something other than a suite is there", "choose a new or empty folder"),
    };
    Err(Error::invalid(codes::OUTPUT_EXISTS, cause).in_file(folder).remedy(remedy))
}

fn read_index(folder: &Path) -> Option<Value> {
    let index: Value = serde_json::from_slice(&fs::read(folder.join(INDEX)).ok()?).ok()?;
    index.get("suite_version").is_some().then_some(index)
}

/// Fails if the earlier suite in `folder` has a file that neither its index nor the `new` suite accounts for.
fn refuse_foreign_files(registry: &Registry, folder: &Path, new: &Path) -> Result<()> {
    let Some(index) = read_index(folder) else { return Ok(()) };
    let format = registry.by_name(index["format"].as_str().unwrap_or_default())?;
    let mut own = HashSet::new();
    for entry in index["fixtures"].as_array().into_iter().flatten() {
        let recipe = entry["command"].as_str().and_then(|command| command.split(' ').nth(2));
        let listed = [entry["path"].as_str(), entry["answers"].as_str(), recipe];
        own.extend(listed.into_iter().flatten().map(|path| folder.join(path)));
        if let Some(trace) = listed[0].map(|path| folder.join(path)).filter(|trace| trace.is_dir()) {
            own.extend(format.own_files(&trace)?);
            own.extend(entry["damage"]["file"].as_str().map(|file| trace.join(file)));
        }
    }
    let is_replaced = |file: &Path| file.strip_prefix(folder).is_ok_and(|path| new.join(path).is_file());
    match files_below(folder)?.into_iter().find(|file| !own.contains(file) && !is_replaced(file)) {
        None => Ok(()),
        Some(file) => {
            let cause = format!("this folder holds more than a suite: `{}` would be lost", file.display());
            Err(Error::invalid(codes::OUTPUT_EXISTS, cause).in_file(folder).remedy("move that away"))
        }
    }
}

impl Suite {
    fn of(format: &str) -> Result<Self> {
        let (_, text) = SUITES.iter().find(|(name, _)| *name == format).ok_or_else(|| {
            let names = SUITES.map(|(name, _)| name).join(", ");
            Error::usage(format!("there is no suite for `{format}`")).remedy(format!("choose from: {names}"))
        })?;
        Ok(toml::from_str(text).expect("the tests read every built-in suite"))
    }
}

impl Case {
    fn recipe_path(&self) -> String {
        format!("recipes/{}.toml", self.recipe)
    }

    fn variants(&self) -> Vec<Variant<'_>> {
        let mut variants =
            vec![Variant { name: self.name.clone(), options: self.options.clone(), damage: None }];
        for (key, values) in &self.vary {
            variants = cross(&variants, values, |variant, value| {
                _ = variant.options.insert(key.clone(), value.into())
            });
        }
        if !self.damage.is_empty() {
            variants = cross(&variants, &self.damage, |variant, damage| variant.damage = Some(damage));
        }
        variants
    }
}

/// Each of `variants` once for each of `values`, which goes into its name and into `set`.
fn cross<'a>(
    variants: &[Variant<'a>],
    values: &'a [String],
    set: impl Fn(&mut Variant<'a>, &'a str),
) -> Vec<Variant<'a>> {
    let with = |variant: &Variant<'a>, value: &'a String| {
        let name =
            format!("{}-{}", variant.name, value.replace(|letter: char| !letter.is_alphanumeric(), "-"));
        let mut variant = Variant { name, ..variant.clone() };
        set(&mut variant, value);
        variant
    };
    variants.iter().flat_map(|variant| values.iter().map(|value| with(variant, value))).collect()
}

struct Writer<'a> {
    registry: &'a Registry,
    format: &'static str,
    context: &'a WriteContext,
    folder: &'a Path,
}

impl Writer<'_> {
    /// Writes a fixture and its answers, and returns its entry in the index.
    fn write(&self, case: &Case, recipe: &Recipe, variant: &Variant<'_>) -> Result<Value> {
        let info = self.registry.by_name(self.format)?.info();
        let extension = info.extensions.first().filter(|_| info.storage == crate::Storage::File);
        let extension = extension.map(|extension| format!(".{extension}")).unwrap_or_default();
        let group = if variant.damage.is_some() { "damaged" } else { "valid" };
        let path = format!("{group}/{}{extension}", variant.name);
        let answers = answers_path(Path::new(&path));

        let mut target = Target::new(self.registry, self.folder.join(&path), Some(self.format))?;
        target.context = self.context.clone();
        target.context.options = variant.options.clone().into_iter().collect();
        let mut fixture = Fixture::new(recipe.clone(), target);
        fixture.damage = variant.damage.map(str::parse).transpose()?;
        fixture.answers = Some(answers_target(self.registry, self.folder.join(&answers))?);
        fixture.answer_form = AnswerForm::Stored;
        let (_, harm) = fixture.write()?;
        let events = match &harm {
            Some(harm) => harm.intact + harm.doubtful + harm.lost,
            None => fs::read_to_string(self.folder.join(&answers))?.lines().count() as u64,
        };

        let flags = case.events.map(|events| format!(" --events {events}")).into_iter();
        let flags = flags.chain(variant.options.iter().map(|(key, value)| format!(" -O {key}={value}")));
        let flags: String = flags.chain(variant.damage.map(|damage| format!(" --damage {damage}"))).collect();
        Ok(json!({
            "path": path,
            "valid": harm.is_none(),
            "shows": case.shows,
            "options": variant.options,
            "events": events,
            "damage": harm.map(|harm| harm.to_json()),
            "answers": answers,
            "command": format!("tracebridge generate {} -o {path} --to {}{flags}", case.recipe_path(), self.format),
        }))
    }
}
