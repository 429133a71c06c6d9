//! Nothing is lost through any chain of formats, and damage to a converted file is noticed.

use tracebridge::{Comparison, Graph, ReadContext, Reader, Recording, Report, Target};

use crate::{
    random::for_seeds,
    support::{Sandbox, testdata},
};

fn read_write_formats() -> Vec<&'static str> {
    let registry = tracebridge::registry();
    registry
        .formats()
        .iter()
        .map(|format| format.info())
        .filter(|it| it.reads && it.writes && !it.is_timeline)
        .map(|it| it.name)
        .collect()
}

#[test]
fn random_traces_come_back_from_random_chains() {
    for_seeds(60, |dice| {
        let (sandbox, original, registry) = (Sandbox::new(), dice.trace(), tracebridge::registry());
        let (mut reader, mut chain) = (Reader::from_source("random", original.clone()), String::new());
        for _ in 0..3 {
            let format = dice.pick(&read_write_formats());
            chain += &format!("{format},");
            let mut target = Target::new(&registry, sandbox.path(&chain), Some(format)).unwrap();
            (target.context.threads, target.sync) = (1 + dice.below(2), false);
            Graph::new(reader).to(target).run().unwrap_or_else(|error| panic!("writing {chain}: {error}"));
            let open = || tracebridge::open(sandbox.path(&chain));
            let back = open()
                .and_then(|mut it| Recording::of(&mut it))
                .unwrap_or_else(|error| panic!("{chain}: {error}"));
            let report = || Comparison::default().run(&mut original.clone(), &mut back.clone()).unwrap();
            assert!(back == original, "{chain}: {}", report());
            reader = open().unwrap();
        }
    });
}

#[test]
fn real_traces_come_back_from_a_long_chain() {
    let originals = [
        ("ctf/lttng-compact-gaps", "ctf"),
        ("ctf/ctf2-made-all-be", "ctf2"),
        ("ctrace/all_types.ctrace", "ctrace"),
        ("cdt/s7_unknown_keys.cdt", "cdt"),
        ("heph/unknown-option.heph", "heph"),
    ];
    for (original, own) in originals.map(|(name, format)| (testdata(name), format)) {
        let (sandbox, mut previous) = (Sandbox::new(), original.clone());
        for (step, format) in read_write_formats().into_iter().chain([own]).enumerate() {
            sandbox.ok(&["convert", &previous, "-o", &step.to_string(), "--to", format, "--verify"]);
            previous = step.to_string();
        }
        assert!(sandbox.ok(&["diff", &original, &previous]).starts_with("equal"));
        let digest = |path: &str| {
            sandbox.json(&["info", path, "--digest", "--json"])["digest"].as_str().unwrap().to_owned()
        };
        assert_eq!([digest("2"), digest(&previous)], [digest(&original), digest(&original)]);
        assert_eq!(sandbox.json(&["info", &previous, "--json"])["storage"].get("origin_record"), None);
        if own == "heph" {
            assert_eq!(sandbox.read(&previous), std::fs::read(original).unwrap());
        }
    }
}

/// A sandbox with `in.jsonl`, whose 200 events count up in `v`, converted to `out.heph`.
fn counting_trace() -> Sandbox {
    let sandbox = Sandbox::new();
    let line = |v| {
        format!(
            "{{\"time\": {v}, \"name\": \"step\", \"fields\": {{\"v\": {v}, \"tag\": \"tag-{v:03}\"}}}}\n"
        )
    };
    sandbox.write("in.jsonl", (0..200).map(line).collect::<String>());
    sandbox.ok(&["convert", "in.jsonl", "-o", "out.heph"]);
    sandbox
}

/// Where each event packet of a Heph file starts.
fn event_offsets(file: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| Some(at + u32::from_be_bytes(file[at + 4..at + 8].try_into().unwrap()) as usize);
    let packets = std::iter::successors(Some(0), |at| next(at).filter(|&at| at < file.len()));
    packets.filter(|&at| file[at] == 0xc1).collect()
}

#[test]
fn a_changed_or_cut_file_is_damaged_and_salvage_raises_what_is_whole() {
    let sandbox = counting_trace();
    let file = sandbox.read("out.heph");
    let offsets = event_offsets(&file);
    let replaced = |old: &[u8], new: &[u8]| {
        let at = file.windows(old.len()).position(|window| window == old).unwrap();
        [&file[..at], new, &file[at + old.len()..]].concat()
    };
    let without = |lost: std::ops::Range<u64>| (0..200).filter(|v| !lost.contains(v)).collect::<Vec<_>>();
    let cases = [
        ("cut between events", file[..offsets[150]].to_vec(), without(150..200)),
        ("a value changed", replaced(b"tag-070", b"tag-999"), without(64..96)),
        ("a name changed", replaced(b"step", b"stop"), without(0..0)),
        ("an event removed", [&file[..offsets[5]], &file[offsets[6]..]].concat(), without(0..32)),
        (
            "garbage over an event",
            [&file[..offsets[100]], &[7; 30], &file[offsets[101]..]].concat(),
            without(100..101),
        ),
    ];
    for (name, bytes, kept) in cases {
        sandbox.write("damaged.heph", bytes);
        sandbox.run(&["convert", "damaged.heph", "-o", "back.jsonl"]).expect(1).says("--salvage");
        let salvaged = sandbox.run(&["cat", "damaged.heph", "--format", "jsonl", "--salvage"]).expect(3);
        assert_eq!(salvaged.numbers("v"), kept, "{name}");
    }
    sandbox.write("changed.heph", replaced(b"tag-070", b"tag-999"));
    sandbox.run(&["cat", "changed.heph"]).expect(1).says("--as-stored");
    assert!(sandbox.ok(&["cat", "changed.heph", "--as-stored"]).contains("tag-999"));
}

#[test]
fn salvage_raises_no_number_beyond_its_type() {
    let sandbox = Sandbox::new();
    sandbox.preset("all-types", 20, "typed.jsonl");
    sandbox.ok(&["convert", "typed.jsonl", "-o", "whole.heph"]);
    let mut file = sandbox.read("whole.heph");
    // The name's length, the name and the tag come before the number's highest byte.
    let highest = file.windows(5).position(|window| window == b"\0\x03u16").unwrap() + 6;
    // A cut soon after leaves the event in a group whose check cannot be worked out.
    let cut = event_offsets(&file).into_iter().filter(|&at| at > highest).nth(1).unwrap();
    let mut salvaged_with = |byte| {
        file[highest] = byte;
        sandbox.write("cut.heph", &file[..cut]);
        let flags = ["cat", "cut.heph", "--salvage", "--format", "jsonl", "--where", "u16 >= 0"];
        sandbox.run(&flags).expect(3).lines().len()
    };
    assert_eq!(salvaged_with(1) + 1, salvaged_with(0));
}

#[test]
fn no_cut_or_flip_of_a_converted_file_goes_unnoticed() {
    for format in ["heph", "ctrace", "cdt"] {
        let (sandbox, file) =
            (Sandbox::new(), std::fs::read(testdata(&format!("frozen/version-1/types.{format}"))).unwrap());
        let read = |bytes: &[u8], salvage| {
            sandbox.write("file", bytes);
            let mut context = ReadContext::default();
            (context.report, context.threads) = (Report::new(salvage), 1);
            Recording::of(&mut Reader::open(&tracebridge::registry(), sandbox.path("file"), &context)?)
        };
        let whole = read(&file, false).unwrap();
        let salvaged = std::cell::Cell::new(0);
        for_seeds(150, |dice| {
            let at = 64 + dice.below(file.len() - 64);
            assert!(read(&file[..at], false).is_err(), "{format} cut at {at}");
            if let Ok(kept) = read(&file[..at], true) {
                let start = whole.batch().events().take(kept.batch().len());
                assert!(kept.batch().events().eq(start), "{format} salvaged up to {at}");
                salvaged.set(salvaged.get() + kept.batch().len());
            }
            let mut flipped = file.clone();
            flipped[at] ^= 1 << dice.below(8);
            assert!(
                read(&flipped, false).ok().is_none_or(|trace| trace == whole),
                "{format} flipped at {at}"
            );
        });
        // All events of the small CDT file are in one chunk, so few cuts leave any.
        assert!(salvaged.get() > 0, "{format}");
    }
}

#[test]
fn a_ctf_stream_cut_between_packets_is_damaged() {
    let sandbox = counting_trace();
    sandbox.ok(&["convert", "in.jsonl", "-o", "lowered", "--to", "ctf", "-O", "packet-size=1024"]);
    sandbox.ok(&["convert", "in.jsonl", "-o", "native", "--to", "ctf", "-O", "packet-size=1024", "--plain"]);
    sandbox.ok(&["convert", "native", "-o", "retyped", "--to", "ctf2"]);
    for folder in ["lowered", "retyped"] {
        let files = sandbox.path(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
        let stream = files.filter(|path| path.is_file() && !path.ends_with("metadata")).last().unwrap();
        std::fs::File::options().write(true).open(stream).unwrap().set_len(2048).unwrap();
        sandbox.run(&["cat", folder]).expect(1).says("cut or changed");
        let intact = sandbox.run(&["cat", folder, "--format", "jsonl", "--as-stored"]).expect(0).numbers("v");
        assert!((20..200).contains(&intact.len()));
        assert_eq!(
            sandbox.run(&["cat", folder, "--format", "jsonl", "--salvage"]).expect(3).numbers("v"),
            intact
        );
    }
}

#[test]
fn plain_output_has_no_record_and_says_what_it_drops() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/lttng-compact-gaps"));
    let converted = sandbox.run(&["convert", &input, "-o", "plain.heph", "--plain", "--verify"]).expect(0);
    converted
        .says("plain.heph does not keep:")
        .says("packet boundaries: ")
        .says("hints of the original format: ");
    assert_eq!(sandbox.ok(&["cat", "plain.heph"]), sandbox.ok(&["cat", "plain.heph", "--as-stored"]));
    sandbox.run(&["diff", &input, "plain.heph"]).expect(1);
}

#[test]
fn octal_integers_stay_numbers() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/barectf-bits-be"));
    assert!(
        sandbox.ok(&["cat", &input, "--name", "bases", "--limit", "1"]).contains(" o = 01212, so = 07312, ")
    );
    for format in ["heph", "ctrace", "cdt"] {
        sandbox.ok(&["convert", &input, "--name", "bases", "-o", format, "--to", format, "--plain"]);
        let stored = sandbox.run(&["cat", format, "--format", "jsonl"]).expect(0).lines();
        let values: Vec<_> = stored[0]["fields"].as_object().unwrap().values().collect();
        assert_eq!(values[2..4], [0o1212, 0o7312 - 0o10000], "{format}");
    }
}

#[test]
fn the_plan_has_only_the_adapters_that_are_needed() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/two-epochs.heph"));
    let plan =
        |output: &str| sandbox.ok(&["convert", &input, "-o", output, "--explain"]).replace(&input, "IN");
    assert_eq!(plan("o.heph"), " 1. read IN as heph\n 2. write o.heph as heph\n");
    assert!(plan("o.cdt").contains("flatten") && !plan("o.cdt").contains("sort"));
    assert!(
        sandbox
            .ok(&["convert", &input, "-o", "o", "--to", "ctf", "--explain=dot"])
            .contains("step1 -> step2;")
    );
    assert_eq!(sandbox.names(), [""; 0]);
}
