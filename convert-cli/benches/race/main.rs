//! The command beside Babeltrace 2, in turns, on generated traces:
//! `cargo bench --bench race [-- speed|scale|threads|window|tiny|migrate]`
//!
//! | Variable | Is | Default |
//! |---|---|---|
//! | `TRACEBRIDGE` | the command to time, by its absolute path | the one built with this |
//! | `BABELTRACE` | the program to race; `scale` needs none | `babeltrace2` |
//! | `EVENTS` | the size of a trace; `scale` also takes ten times that | 1000000 |
//! | `TMPDIR` | where traces go, which need 6 GB | the system's |

mod inputs;
mod scale;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use wait4::Wait4;

const BABELTRACE_COPY: &str = "in -o ctf -w out";

/// Wall time and peak resident memory.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

impl Cost {
    /// The run with the median time.
    fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        runs[runs.len() / 2]
    }
}

struct Bench {
    work: tempfile::TempDir,
    ours: String,
    peer: String,
    events: u64,
}

impl Bench {
    fn run(&self, program: &str, arguments: &str) -> Cost {
        let mut command = Command::new(program);
        command
            .args(arguments.split(' '))
            .current_dir(&self.work)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let started = Instant::now();
        let ended = command.spawn().and_then(|mut child| child.wait4());
        let ended = ended.unwrap_or_else(|error| panic!("{program} does not run: {error}"));
        assert!(ended.status.success(), "`{program} {arguments}` failed");
        Cost { seconds: started.elapsed().as_secs_f64(), megabytes: ended.rusage.maxrss as f64 / 1e6 }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    fn remove(&self, name: &str) {
        let path = self.path(name);
        _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }

    /// The median of `runs` runs of each command, taken in turns.
    fn medians<const N: usize>(&self, runs: usize, commands: [(&str, &str); N]) -> [Cost; N] {
        let mut costs = [const { Vec::new() }; N];
        for (index, (program, arguments)) in commands.iter().enumerate().cycle().take(N * runs) {
            costs[index].push(self.run(program, arguments));
            self.remove("out");
        }
        costs.map(Cost::median)
    }

    fn generate(&self, name: &str, preset: &str, events: u64, format: &str) {
        self.remove(name);
        self.run(
            &self.ours,
            &format!("generate --preset {preset} --events {events} -o {name} --to {format}"),
        );
    }

    fn convert(&self, input: &str, name: &str, format: &str) {
        self.remove(name);
        self.run(&self.ours, &format!("convert {input} -o {name} --to {format}"));
    }

    fn info(&self, input: &str) -> serde_json::Value {
        let info = Command::new(&self.ours).args(["info", "--json", input]).current_dir(&self.work).output();
        serde_json::from_slice(&info.unwrap().stdout).unwrap()
    }

    fn race(&self, name: &str, runs: usize, ours: &str, theirs: &str) {
        let [ours, theirs] = self.medians(runs, [(&self.ours, ours), (&self.peer, theirs)]);
        println!(
            "{name:<22} {:>8.4} s {:>5.0} MB {:>7.1}x Babeltrace",
            ours.seconds,
            ours.megabytes,
            theirs.seconds / ours.seconds
        );
    }

    fn speed(&self) {
        self.generate("in", "kernel", self.events, "ctf");
        self.race("decode", 3, "check in", "in -o dummy");
        self.race("decode, one thread", 3, "check in --threads 1", "in -o dummy");
        self.race("text", 3, "cat in", "in");
        self.race("jsonl", 3, "cat in --format jsonl", "in");
        for format in ["ctf", "ctf2", "heph", "ctrace", "cdt", "perfetto"] {
            self.race(
                &format!("ctf -> {format}"),
                3,
                &format!("convert in -o out --to {format}"),
                BABELTRACE_COPY,
            );
        }
        for format in ["heph", "ctrace", "cdt"] {
            self.convert("in", "stored", format);
            self.race(&format!("{format} -> ctf"), 3, "convert stored -o out --to ctf", BABELTRACE_COPY);
        }
    }

    /// The share of the busiest thread bounds what any number of cores can gain.
    fn threads(&self) {
        self.generate("in", "kernel", 4 * self.events, "ctf");
        self.generate("unordered", "actors", 4 * self.events, "heph");
        for format in ["ctrace", "cdt", "heph"] {
            self.shares(&format!("ctf -> {format}"), &format!("convert in -o out --to {format}"));
            self.convert("in", "stored", format);
            self.shares(&format!("{format} -> ctf"), "convert stored -o out --to ctf");
        }
        self.shares("heph as stored -> ctf", "convert stored --as-stored -o out --to ctf");
        self.shares("unordered heph -> ctf", "convert unordered -o out --to ctf");
        ["in", "unordered", "stored"].into_iter().for_each(|name| self.remove(name));
    }

    /// Prints each thread's share of the CPU time, which Linux tells for as long as the thread lives.
    fn shares(&self, name: &str, arguments: &str) {
        let mut command = Command::new(&self.ours);
        command.args(arguments.split(' ')).args(["--threads", "8", "--quiet"]).current_dir(&self.work);
        let mut child = command.spawn().unwrap();
        let tasks = Path::new("/proc").join(child.id().to_string()).join("task");
        let mut nanos = BTreeMap::new();
        while child.try_wait().unwrap().is_none() {
            for task in tasks.read_dir().into_iter().flatten().flatten() {
                let read = |file| fs::read_to_string(task.path().join(file)).ok();
                let used = read("schedstat").and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
                nanos.extend(used.zip(read("comm")).map(|thread| (task.file_name(), thread)));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success(), "`{arguments}` failed");
        self.remove("out");
        let mut threads: Vec<_> = nanos.into_values().collect();
        threads.sort_by(|one, other| other.0.total_cmp(&one.0));
        let total: f64 = threads.iter().map(|thread| thread.0).sum();
        let working = threads.iter().filter(|thread| thread.0 > total / 200.0);
        let shares: Vec<_> =
            working.map(|(used, name)| format!("{} {:.0}%", name.trim(), 100.0 * used / total)).collect();
        println!("{name:<22} {:>5.2} s of CPU: {}", total / 1e9, shares.join(", "));
    }

    fn window(&self) {
        for (preset, events, format) in [
            ("kernel", 4 * self.events, "ctf"),
            ("cpu-sim", 4 * self.events, "ctrace"),
            ("game", 30_000, "cdt"),
        ] {
            self.generate("in", preset, events, format);
            self.window_of("in", format);
        }
        self.generate("in", "kernel", 4 * self.events, "ctf");
        for format in ["ctrace", "cdt", "heph"] {
            self.convert("in", "converted", format);
            self.window_of("converted", &format!("ctf as {format}"));
        }
    }

    fn window_of(&self, input: &str, label: &str) {
        let info = self.info(input);
        let [first, last] = ["first", "last"].map(|end| info[end]["time"].as_u64().unwrap());
        let middle = first.midpoint(last);
        let window = format!("cat {input} --cycles {middle}-{}", middle + (last - first) / 100);
        let [part, whole] = self.medians(3, [(&self.ours, &window), (&self.ours, &format!("cat {input}"))]);
        println!(
            "{:<22} {:>5.1}% of a full read",
            format!("1% of {label}"),
            100.0 * part.seconds / whole.seconds
        );
    }

    fn tiny(&self) {
        self.generate("in", "kernel", 10, "ctf");
        self.race("tiny, text", 21, "cat in", "in");
        self.race("tiny, ctf -> ctf", 21, "convert in -o out --to ctf", BABELTRACE_COPY);
    }

    fn migrate(&self) {
        /// Babeltrace's loop takes the same time for each trace, so a sample is enough.
        const SAMPLE: usize = 100;
        self.generate("in", "kernel", 100, "ctf");
        for traces in [1_000, 10_000] {
            (0..traces).for_each(|number| copy(&self.path("in"), &self.path(&format!("old/{number}"))));
            let [first, again] = [(); 2].map(|()| self.run(&self.ours, "migrate old new --to ctf"));
            let one =
                |number| self.run(&self.peer, &format!("old/{number} -o ctf -w new/loop/{number}")).seconds;
            let looped = (0..SAMPLE).map(one).sum::<f64>() * (traces / SAMPLE) as f64;
            let (name, rerun) = (format!("migrate {traces}"), 100.0 * again.seconds / first.seconds);
            println!(
                "{name:<22} {:>8.4} s {:>5.0} MB {:>7.1}x Babeltrace; a rerun takes {rerun:.1}%",
                first.seconds,
                first.megabytes,
                looped / first.seconds
            );
            ["old", "new"].into_iter().for_each(|name| self.remove(name));
        }
    }
}

fn copy(folder: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    folder
        .read_dir()
        .unwrap()
        .flatten()
        .for_each(|file| _ = fs::copy(file.path(), to.join(file.file_name())).unwrap());
}

fn main() {
    let only: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let peer = env::var("BABELTRACE").unwrap_or_else(|_| "babeltrace2".to_owned());
    let ours = env::var("TRACEBRIDGE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_tracebridge").to_owned());
    let events = env::var("EVENTS").map_or(1_000_000, |text| text.parse().expect("EVENTS is no number"));
    let bench = Bench { work: tempfile::tempdir().unwrap(), ours, peer, events };
    let parts = [Bench::speed, Bench::scale, Bench::threads, Bench::window, Bench::tiny, Bench::migrate];
    for (name, part) in ["speed", "scale", "threads", "window", "tiny", "migrate"].into_iter().zip(parts) {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            part(&bench);
        }
    }
}
