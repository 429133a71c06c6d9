//! Plays random histories of an archive against a model: nothing that was ever archived, and no file
//! of the user's, may get lost, wherever a run is killed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use tracebridge_core::{Graph, ReadContext, Reader, Recording, Target, files_below};

use super::{
    Fate, Migration, Verification,
    destination::kill_switch::{CHECKPOINTS_LEFT, Killed},
    own_files,
};

/// Names that want the same places in the destination.
const SOURCES: [&str; 7] =
    ["run.heph", "run.jsonl", "run.ctf", "RUN.heph.gz", "run.ctf.tar", "run/a.heph", "run.cdt"];
const NOTES: [&str; 3] = ["notes.txt", "run.ctf/notes.txt", "run/a.cdt"];
const USERS_FILES: [&str; 6] = ["run.cdt", "run/NOTES", "run/a.cdt", "notes.txt", "run~2.cdt", "run/a/mine"];
const FORMATS: [&str; 3] = ["cdt", "ctf2", "heph"];

#[derive(Clone, Debug)]
enum Step {
    /// Adds or replaces a source. With the number of an earlier run, that is a longer or shorter copy.
    Write {
        name: &'static str,
        run: u64,
        events: u64,
    },
    WriteNotes {
        name: &'static str,
        text: &'static str,
    },
    Retire(&'static str),
    /// Cuts the source, or a stream of it, to so many sixteenths.
    Cut(&'static str, u64),
    Rename(&'static str, &'static str),
    SwitchTree,
    DropFile(&'static str),
    Migrate(Options, Option<usize>),
}

#[derive(Clone, Copy, Debug)]
struct Options {
    to: &'static str,
    salvage: bool,
    copy_other: bool,
    force: bool,
    other_bytes: bool,
}

fn step() -> impl Strategy<Value = Step> {
    let source = || prop::sample::select(&SOURCES[..]);
    let options = (prop::sample::select(&FORMATS[..]), any::<[bool; 4]>()).prop_map(
        |(to, [salvage, copy_other, force, other_bytes])| Options {
            to,
            salvage,
            copy_other,
            force,
            other_bytes,
        },
    );
    let notes = (prop::sample::select(&NOTES[..]), prop::sample::select(&["one", "one two", "other"][..]));
    prop_oneof![
        5 => (source(), 0..3u64, 1..6u64).prop_map(|(name, run, events)| Step::Write { name, run, events }),
        1 => notes.prop_map(|(name, text)| Step::WriteNotes { name, text }),
        2 => source().prop_map(Step::Retire),
        2 => (source(), 0..16u64).prop_map(|(name, share)| Step::Cut(name, share)),
        1 => (source(), source()).prop_map(|(from, to)| Step::Rename(from, to)),
        1 => Just(Step::SwitchTree),
        1 => prop::sample::select(&USERS_FILES[..]).prop_map(Step::DropFile),
        8 => (options, prop::option::weighted(0.4, 0..12usize)).prop_map(|(options, kill)| Step::Migrate(options, kill)),
    ]
}

/// What a trace or another file holds: the numbers of its events, or its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Events(Vec<u64>),
    Bytes(Vec<u8>),
}

impl Content {
    fn holds(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Events(own), Self::Events(others)) => own.starts_with(others),
            (Self::Bytes(own), Self::Bytes(others)) => own.starts_with(others),
            _ => false,
        }
    }
}

struct World {
    folder: tempfile::TempDir,
    trees: [PathBuf; 2],
    destination: PathBuf,
    /// All that was ever seen in the destination.
    archived: BTreeSet<Content>,
    /// The text of each file of the user's, by where it was put.
    users_files: BTreeMap<PathBuf, String>,
    has_forced: bool,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [one, other, destination] = ["one", "other", "new"].map(|name| folder.path().join(name));
        [&one, &other, &destination].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        let (archived, users_files) = (BTreeSet::new(), BTreeMap::new());
        Self { folder, trees: [one, other], destination, archived, users_files, has_forced: false }
    }

    fn take(&mut self, step: &Step) {
        let source = |name: &str| self.trees[0].join(name);
        match *step {
            Step::Write { name, run, events } => self.write_trace(&source(name), run, events),
            Step::WriteNotes { name, text } => _ = write_file(&source(name), text),
            Step::Retire(name) => remove(&source(name)),
            Step::Cut(name, share) => {
                let streams = files_below(&source(name)).unwrap_or_else(|_| vec![source(name)]);
                let last = streams.iter().rfind(|file| file.parent() == streams[0].parent());
                if let Some(Ok(file)) = last.map(|path| fs::File::options().write(true).open(path)) {
                    file.set_len(file.metadata().unwrap().len() * share / 16).unwrap();
                }
            }
            Step::Rename(from, to) => _ = fs::rename(source(from), source(to)),
            Step::SwitchTree => self.trees.reverse(),
            Step::DropFile(name) => {
                let path = self.destination.join(name);
                let text = format!("The user's file number {}.", self.users_files.len());
                if !path.exists() && !self.users_files.contains_key(&path) && write_file(&path, &text) {
                    self.users_files.insert(path, text);
                }
            }
            Step::Migrate(options, kill) => self.migrate(options, kill),
        }
    }

    fn write_trace(&self, path: &Path, run: u64, events: u64) {
        let line = |time| format!("{{\"time\":{time},\"name\":\"e\",\"number\":{}}}\n", 100 * run + time);
        let lines: String = (1..=events).map(line).collect();
        let registry = crate::registry();
        let reader = Reader::from_bytes(&registry, "lines", lines.into_bytes(), &ReadContext::default());
        remove(path);
        let mut target = Target::new(&registry, path, None).unwrap();
        target.sync = false;
        // It fails if a file is in the way of its folder.
        _ = Graph::new(reader.unwrap()).to(target).run();
    }

    fn migrate(&mut self, options: Options, kill: Option<usize>) {
        let mut migration = Migration::new(&self.trees[0], &self.destination, options.to);
        migration.threads = 1;
        migration.temp_dir = self.folder.path().to_owned();
        migration.salvage = options.salvage;
        migration.copy_other = options.copy_other;
        migration.force = options.force;
        if options.other_bytes && options.to == "ctf2" {
            migration.output_options.insert("byte-order".to_owned(), "big".to_owned());
        }
        self.has_forced |= options.force;
        let source_before = contents(&self.trees[0]);

        CHECKPOINTS_LEFT.set(kill);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| migration.run().unwrap()));
        CHECKPOINTS_LEFT.set(None);
        assert_eq!(contents(&self.trees[0]), source_before);
        match outcome {
            Err(panic) if panic.is::<Killed>() => {}
            Err(panic) => panic::resume_unwind(panic),
            Ok(outcome) => self.check_complete_run(outcome.worst(), &source_before),
        }
    }

    fn check_complete_run(&self, worst: Fate, sources: &BTreeSet<Content>) {
        let mut verification = Verification::new(&self.destination);
        verification.threads = 1;
        verification.deep = true;
        // With no `extra` file but the user's, every output is listed.
        for problem in verification.run().unwrap().problems {
            let path = self.destination.join(&problem.path);
            assert!(problem.kind == "extra" && self.users_files.contains_key(&path), "{problem:?}");
        }
        if worst < Fate::Salvaged {
            let present = contents(&self.destination);
            for trace in sources.iter().filter(|content| matches!(content, Content::Events(_))) {
                assert!(present.iter().any(|it| it.holds(trace)), "{trace:?} was not migrated");
            }
        }
    }

    fn check_nothing_is_lost(&mut self) {
        let present = contents(&self.destination);
        for earlier in &self.archived {
            assert!(present.iter().any(|it| it.holds(earlier)), "{earlier:?} is lost");
        }
        self.archived.extend(present);
        for (path, text) in self.users_files.iter().filter(|_| !self.has_forced) {
            assert_eq!(&fs::read_to_string(path).unwrap(), text);
        }
    }
}

fn write_file(path: &Path, text: &str) -> bool {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).is_ok()
}

fn remove(path: &Path) {
    _ = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
}

/// The traces and texts below `root`, found by looking at the files alone.
fn contents(root: &Path) -> BTreeSet<Content> {
    let mut found = BTreeSet::new();
    for file in files_below(root).unwrap() {
        let name = file.file_name().unwrap().to_str().unwrap();
        if file.starts_with(root.join(own_files::FOLDER)) || name.starts_with("tracebridge-") {
            continue;
        }
        let bytes = fs::read(&file).unwrap();
        if ["one", "other", "The user's"].iter().any(|text| bytes.starts_with(text.as_bytes())) {
            found.insert(Content::Bytes(bytes));
        } else if name == "metadata" {
            found.extend(events(file.parent().unwrap(), Some("ctf")));
        } else {
            found.extend(
                events(&file, None)
                    .filter(|_| !file.with_file_name("metadata").exists() || name.contains('.')),
            );
        }
    }
    found
}

fn events(path: &Path, format: Option<&str>) -> Option<Content> {
    let mut context = ReadContext::default();
    context.threads = 1;
    context.format = format.map(str::to_owned);
    let trace = Recording::of(&mut Reader::open(&crate::registry(), path, &context).ok()?).ok()?;
    let numbers: Vec<_> =
        trace.batch().views().filter_map(|event| event.get("number")?.as_integer()).collect();
    (!numbers.is_empty()).then_some(Content::Events(numbers))
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_history_loses_anything(steps in prop::collection::vec(step(), 4..24)) {
        let mut world = World::new();
        for step in &steps {
            world.take(step);
            world.check_nothing_is_lost();
        }
        let plainest = Options { to: "cdt", salvage: false, copy_other: false, force: false, other_bytes: false };
        world.migrate(plainest, None);
        world.check_nothing_is_lost();
    }
}
