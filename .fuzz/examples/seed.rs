//! Fills `corpus/` from `testdata/`. Run it in this folder: `cargo run --example seed`

use std::{
    fs,
    path::{Path, PathBuf},
};

use tracebridge_fuzz::{SEPARATOR, framing};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn seed(target: &str, parts: &[Vec<u8>]) {
    let (folder, input) = (Path::new("corpus").join(target), parts.join(SEPARATOR));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&input))), input).unwrap();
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
            Err(_) => seed("ctf_stream", &[metadata.clone(), bytes]),
        }
    }
    if !is_draft {
        seed(if has("\"preamble\"") { "ctf2_metadata" } else { "tsdl" }, &[metadata]);
    }
}

fn main() {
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
            Some("parquet") => {
                if let Ok(record) = fs::read(path.with_file_name("_tracebridge/origin")) {
                    seed("parquet", &[vec![bytes.clone()], framing::parquet_payloads(&record)].concat());
                }
                seed("parquet", &[bytes]);
            }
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
