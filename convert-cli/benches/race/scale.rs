//! Ten times the input should take ten times as long, in the same memory, for every source and sink.

use tracebridge::FormatInfo;

use crate::{
    Bench, Cost,
    inputs::{self, LayOut},
};

const MOST_TIME: f64 = 11.0;
const MOST_MEMORY: f64 = 1.2;

/// Where the first trace of a chain comes from.
#[derive(Clone, Copy)]
enum Input {
    /// A preset, and the share of the events that it gets, as a divisor.
    Preset(&'static str, u64),
    LaidOut(LayOut),
}

/// A trace, and the formats that it goes through in turn. The first is its own.
struct Chain {
    name: &'static str,
    input: Input,
    formats: Vec<&'static str>,
}

/// The traces that are native to other formats than CTF.
const NATIVE: [(&str, Input, &[&str]); 10] = [
    ("unordered", Input::Preset("actors", 1), &["heph", "heph", "ctf", "heph"]),
    ("simulator", Input::Preset("cpu-sim", 1), &["ctrace", "ctrace", "ctf"]),
    // A row is as large as a hundred events.
    ("game", Input::Preset("game", 100), &["cdt", "cdt", "ctf"]),
    ("timeline", Input::Preset("actors", 1), &["chrome", "chrome"]),
    ("timeline", Input::Preset("actors", 1), &["perfetto", "perfetto"]),
    ("plain", Input::LaidOut(inputs::jsonl), &["jsonl", "ctf"]),
    ("switches", Input::LaidOut(inputs::tracedat), &["tracedat", "ctf"]),
    ("samples", Input::LaidOut(inputs::perf), &["perf", "ctf"]),
    ("switches", Input::LaidOut(inputs::ftrace), &["ftrace", "ctf"]),
    ("log", Input::LaidOut(inputs::dmesg), &["dmesg", "ctf"]),
];

/// A kernel trace goes to each format that is written, and back if that is read. Then come the native traces.
fn chains() -> Vec<Chain> {
    let formats: Vec<_> = tracebridge::registry().formats().iter().map(|format| format.info()).collect();
    let there_and_back = |format: &FormatInfo| {
        let mut formats = vec!["ctf", format.name];
        if format.reads && format.name != "ctf" {
            formats.push("ctf");
        }
        Chain { name: "kernel", input: Input::Preset("kernel", 1), formats }
    };
    let mut chains: Vec<_> = formats.iter().filter(|format| format.writes).map(there_and_back).collect();
    chains.extend(NATIVE.map(|(name, input, formats)| Chain { name, input, formats: formats.to_vec() }));
    for format in &formats {
        let is_measured = chains.iter().any(|chain| chain.formats.contains(&format.name));
        assert!(is_measured, "`{}` is only read, and needs a row in NATIVE", format.name);
    }
    chains
}

impl Bench {
    pub fn scale(&self) {
        println!("{} and {} events", self.events, 10 * self.events);
        for chain in chains() {
            let small = self.costs(&chain, self.events, 3);
            let large = self.costs(&chain, 10 * self.events, 1);
            for ((step, small), large) in chain.formats.windows(2).zip(small).zip(large) {
                print_row(&format!("{}: {} -> {}", chain.name, step[0], step[1]), small, large);
            }
        }
    }

    /// The median cost of each step. No more than two traces are on disk at a time.
    fn costs(&self, chain: &Chain, events: u64, runs: usize) -> Vec<Cost> {
        self.remove("in");
        match chain.input {
            Input::Preset(preset, divisor) => self.generate("in", preset, events / divisor, chain.formats[0]),
            Input::LaidOut(lay_out) => {
                inputs::write(&self.path("in"), lay_out, events).unwrap();
                let info = self.info("in");
                assert_eq!(info["format"], chain.formats[0]);
                assert!(info["events"].as_u64() >= Some(events), "{info}");
            }
        }
        let step = |format: &&str| {
            let arguments = format!("convert in -o out --to {format}");
            let run = |_| {
                self.remove("out");
                self.run(&self.ours, &arguments)
            };
            let cost = Cost::median((0..runs).map(run).collect());
            self.remove("in");
            std::fs::rename(self.path("out"), self.path("in")).unwrap();
            cost
        };
        let costs = chain.formats[1..].iter().map(step).collect();
        self.remove("in");
        costs
    }
}

fn print_row(name: &str, small: Cost, large: Cost) {
    let time = large.seconds / small.seconds;
    let memory = large.megabytes / small.megabytes;
    println!(
        "{name:<30} {:>6.2} s {:>6.2} s {time:>5.1}x {:>5.0} MB {:>4.0} MB {memory:>5.2}x{}{}",
        small.seconds,
        large.seconds,
        small.megabytes,
        large.megabytes,
        if time > MOST_TIME { "  TIME" } else { "" },
        if memory > MOST_MEMORY { "  MEMORY" } else { "" },
    );
}
