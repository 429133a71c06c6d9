//! Pins the events of each preset for good, and keeps `testdata/generated/` fresh.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use blake2::{Blake2b, Digest, digest::consts::U8};
use tracebridge::{Recording, Source, generate::Recipe};

use crate::support::{Sandbox, testdata};

const REBUILD: &str = "REBUILD=1 cargo test -p tracebridge --test cli generated_testdata";

/// Other people's tests depend on these events. A mismatch is a bug, never a reason to edit this.
const FROZEN: [(&str, u64, &str); 8] = [
    ("all-types", 5000, "fe4bc6d4fc5e0e89"),
    ("edge-values", 500, "948dbc1ef5cc62b6"),
    ("kernel", 5000, "257715dee7e6c277"),
    ("user-space", 5000, "f5f8094dd61eb9f9"),
    ("ctf2-classes", 500, "bc12ef5000047e9c"),
    ("actors", 5000, "b54d8edead1da0b0"),
    ("cpu-sim", 5000, "dc550de9cdf23113"),
    ("game", 100, "1ffb2929defc6916"),
];

/// Each file of `testdata/generated/`, and the flags that make it.
const SAMPLES: [(&str, &str); 10] = [
    ("all-types.jsonl", "--preset all-types --events 20 -O events-only=true"),
    ("edge-values.jsonl", "--preset edge-values --events 21 -O events-only=true"),
    ("kernel.jsonl", "--preset kernel --events 30 -O events-only=true"),
    ("actors.jsonl", "--preset actors --events 30 -O events-only=true"),
    ("cpu-sim.jsonl", "--preset cpu-sim --events 30 -O events-only=true"),
    ("game.jsonl", "--preset game --events 1 -O events-only=true"),
    ("kernel.ctf", "--preset kernel --events 30"),
    ("actors.heph", "--preset actors --events 30"),
    ("cpu-sim.ctrace", "--preset cpu-sim --events 30 -O compression=none"),
    ("game.cdt", "--preset game --events 1 -O compression=none"),
];

/// A sum of the events themselves, which no change to a sink can move.
fn fingerprint(recipe: &Recipe) -> String {
    let recording = Recording::of(&mut recipe.source().unwrap()).unwrap();
    let (schema, mut sum) = (recording.schema(), Blake2b::<U8>::new());
    for event in recording.batch().events() {
        let (head, class) = (event.head, &schema[event.head.class]);
        let fields: Vec<_> = class.fields().map(|(_, field)| field.name.as_str()).collect();
        let times = [head.time, head.end].map(|time| time.map(|time| time.to_string()).unwrap_or_default());
        sum.update(
            [&schema[head.stream].name, &class.name, &fields.join(","), &times.join("-")]
                .map(String::as_str)
                .join("\n"),
        );
        sum.update(event.values);
    }
    hex::encode(sum.finalize())
}

#[test]
fn presets_give_the_events_that_they_always_gave() {
    let sandbox = Sandbox::new();
    let found = FROZEN.map(|(preset, events, _)| {
        let recipe: Recipe = sandbox.generate(&format!("--preset {preset} --print")).text().parse().unwrap();
        (preset, fingerprint(&recipe.draw(events).seed(42)))
    });
    assert_eq!(found, FROZEN.map(|(preset, _, sum)| (preset, sum.to_owned())));
}

/// The files at or below `path`, by their paths below `root`.
fn files(root: &Path, path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(root, &entry.unwrap().path())).collect(),
        Err(_) => fs::read(path)
            .map(|bytes| (path.strip_prefix(root).unwrap().to_owned(), bytes))
            .into_iter()
            .collect(),
    }
}

#[test]
fn generated_testdata_is_fresh() {
    let sandbox = Sandbox::new();
    for (name, flags) in SAMPLES {
        sandbox.generate(&format!("{flags} -o {name}")).expect(0);
    }
    let (made, folder) = (sandbox.path(""), PathBuf::from(testdata("generated")));
    let fresh = files(&made, &made);
    if std::env::var_os("REBUILD").is_some() {
        _ = fs::remove_dir_all(&folder);
        for (name, bytes) in &fresh {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), bytes).unwrap();
        }
    }
    let kept = files(&folder, &folder);
    let stale = fresh.keys().chain(kept.keys()).find(|name| fresh.get(*name) != kept.get(*name));
    assert_eq!(stale, None, "testdata/generated is stale; run `{REBUILD}`");
}
