//! Fills `corpus/` from `testdata/`. Run it in this folder: `cargo run --example seed`

use std::{
    fs,
    path::{Path, PathBuf},
};

use tracebridge_fuzz::{SEPARATOR, framing};

/// Events for the frozen profile, and for the built-in ones.
const PROFILED: &str = r#"{"time":1,"name":"task_in","tcb":1,"label":"a"}
{"time":2,"name":"queue_named","queue":5,"label":"q"}
{"time":3,"name":"wait_start","context":{"n":1},"queue":5}
{"time":4,"name":"sched_switch","context":{"cpu_id":0},"prev_tid":1,"next_tid":2,"next_comm":"b"}
{"time":5,"name":"syscall_entry_read","context":{"cpu_id":0}}
{"time":6,"name":"wait_stop","context":{"n":2},"ok":true}"#;

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn seed(target: &str, parts: &[Vec<u8>]) {
    let (folder, input) = (Path::new("corpus").join(target), parts.join(SEPARATOR));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&input))), input).unwrap();
}

/// What a relay replies for a session `a/b` with one stream, which it sends as one packet.
fn relay_replies(metadata: &[u8], stream: &[u8]) -> Vec<u8> {
    let words =
        |words: &[usize]| words.iter().flat_map(|&word| (word as u32).to_be_bytes()).collect::<Vec<_>>();
    let sessions = [words(&[1, 0, 1, 1000, 0, 2, 1, 1, 0]), b"ab".to_vec()].concat();
    let announce = |id, is_metadata| [words(&[0, id, 0, 1, is_metadata]), vec![0; 4096 + 255]].concat();
    let index = |bits, status| words(&[0, 0, 0, bits, 0, bits, 0, 0, 0, 0, 0, 0, 0, 0, status, 0]);
    let replies = [
        words(&[0, 0, 2, 15, 1, 1]),
        sessions.clone(),
        [words(&[1, 2]), announce(1, 1), announce(2, 0)].concat(),
        words(&[4, 0]),
        [&words(&[0, metadata.len(), 1]), metadata, &words(&[0, 0, 2])].concat(),
        index(8 * stream.len(), 1),
        [&words(&[1, stream.len(), 0]), stream].concat(),
        sessions,
        index(0, 3),
    ];
    replies.concat()
}

fn seed_ctf(folder: &Path, metadata: Vec<u8>) {
    let streams =
        files(folder).into_iter().filter(|path| path.parent() == Some(folder) && !path.ends_with("metadata"));
    let has = |text: &str| memchr::memmem::find(&metadata, text.as_bytes()).is_some();
    let is_draft = folder.to_string_lossy().contains("draft");
    for stream in streams.take(2) {
        let (name, bytes) =
            (stream.file_name().unwrap().as_encoded_bytes().to_vec(), fs::read(&stream).unwrap());
        match fs::read(folder.join("tracebridge/origin")) {
            _ if is_draft => seed("ctf_draft", &[metadata.clone(), name, bytes]),
            Ok(record) => seed(
                "origin_record",
                &[vec![metadata.clone(), bytes], framing::origin_payloads(&record)].concat(),
            ),
            Err(_) => {
                seed("lttng_live", &[relay_replies(&metadata, &bytes)]);
                seed(
                    "ctf_resync",
                    &[metadata.clone(), bytes[bytes.len().min(5)..bytes.len().min(2000)].to_vec()],
                );
                seed("ctf_stream", &[metadata.clone(), bytes]);
            }
        }
    }
    if !is_draft {
        seed(if has("\"preamble\"") { "ctf2_metadata" } else { "tsdl" }, &[metadata]);
    }
}

/// The binaries among the samples of debug information.
fn seed_binaries() {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = std::process::Command::new("tar");
    tar.args(["-xzf", "../testdata/debug-info/replaced-plugins.tar.gz", "-C"]).arg(folder.path());
    assert!(tar.status().unwrap().success());
    files(&folder.path().join("root")).iter().for_each(|path| seed("debug_info", &[fs::read(path).unwrap()]));
}

fn main() {
    seed_binaries();
    seed("dmesg", &[b"<6>[    1.250000] usb\n  more\r\n[2020-01-02 03:04:05.678] dated".to_vec()]);
    seed(
        "babeltrace_params",
        &[br#"inputs=["a\"\303\251",b], step=+0x10, map={x=-1.5e3}, quiet=yes"#.to_vec()],
    );
    for path in ["../testdata", "../convert-cli/presets", "../convert-cli/suites"]
        .map(Path::new)
        .into_iter()
        .flat_map(files)
    {
        let bytes = fs::read(&path).unwrap();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("cdt") => {
                seed("cdt", &framing::cdt_payloads(&bytes));
                seed("cdt", &[bytes]);
            }
            Some(format @ ("ctrace" | "heph" | "jsonl")) => seed(format, &[bytes]),
            Some("json") if path.starts_with("../testdata/chrome") => seed("chrome", &[bytes]),
            Some("pftrace") => seed("perfetto", &[bytes]),
            Some("dat") => seed("tracedat", &[bytes]),
            Some("data") => seed("perf", &[bytes]),
            Some("ftrace") => seed("ftrace", &[bytes]),
            Some("parquet") => {
                if let Ok(record) = fs::read(path.with_file_name("_tracebridge/origin")) {
                    seed("parquet", &[vec![bytes.clone()], framing::parquet_payloads(&record)].concat());
                }
                seed("parquet", &[bytes]);
            }
            Some("toml") if path.ends_with("profile-1.toml") => seed("profile", &[bytes, PROFILED.into()]),
            Some("toml") => seed("recipe", &[bytes]),
            _ if path.ends_with("metadata") => seed_ctf(path.parent().unwrap(), bytes),
            _ => {}
        }
    }
    for text in [
        r#"!(a.b[1] == -0x2a || `c d` >= 1.5e3) && $name !~ "s*\"""#,
        "2024-05-01T14:03:07.5+02:00",
        "+1.5ms",
    ] {
        seed("condition", &[text.into()]);
    }
}
