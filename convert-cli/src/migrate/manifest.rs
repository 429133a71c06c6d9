//! The manifest and the checksum list of a migration. Specified in `spec/manifest.md`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize};
use tracebridge::{Error, ReadContext, Result, parse_size};

use super::{
    files::{FileFacts, Relative},
    shard::Shard,
};
use crate::finding::FindingJson;

const VERSION: u32 = 1;
const KIND: &str = "tracebridge-manifest";
const CHECKSUMS: &str = "tracebridge-checksums";

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    version: u32,
    #[serde(default)]
    shard: Option<Shard>,
    #[serde(default)]
    entries: usize,
}

/// What became of a trace or a file. The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// Left out on request, or no regular file.
    Skipped,
    #[default]
    NotATrace,
    /// Not a trace, and copied as it is.
    Copied,
    /// An archive, whose members have fates of their own.
    Unpacked,
    Converted,
    Salvaged,
    Failed,
}

/// The options that decide an output's bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub to: String,
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub input_options: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_options: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub as_stored: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub salvage: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub copy_other: bool,
}

impl Settings {
    /// `base`, reading as these settings say.
    pub fn read_context(&self, base: &ReadContext) -> ReadContext {
        let mut context = base.clone();
        (context.format, context.as_stored) = (self.from.clone(), self.as_stored);
        context.options = self.input_options.clone().into_iter().collect();
        for (limit, value) in &self.limits {
            _ = parse_size(value).map(|value| context.limits.set(limit, value));
        }
        context
    }
}

/// A line of the manifest: one trace or other file of the source, or a member of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub source: Relative,
    pub status: Fate,
    #[serde(skip_serializing_if = "is_default")]
    pub format: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<Relative>,
    #[serde(skip_serializing_if = "is_default")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub events: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub first_ns: Option<i128>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_ns: Option<i128>,
    /// The last is the cause, if it failed or was skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<FindingJson>,
    #[serde(skip_serializing_if = "is_default")]
    pub source_files: Vec<FileFacts>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_files: Vec<FileFacts>,
    /// What an archive holds, or the files in a trace's folder that are no part of it.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<Entry>,
    /// The output's path without its extension, which no other source may take later.
    #[serde(skip_serializing_if = "is_default")]
    pub stem: Relative,
    #[serde(skip_serializing_if = "is_default")]
    pub options: Settings,
    #[serde(skip_serializing_if = "is_default")]
    pub tracebridge: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    /// Itself and its members at any depth.
    pub fn parts(&self) -> Vec<&Entry> {
        std::iter::once(self).chain(self.members.iter().flat_map(Entry::parts)).collect()
    }

    pub fn all_output_files(&self) -> impl Iterator<Item = &FileFacts> {
        self.parts().into_iter().flat_map(|part| &part.output_files)
    }
}

pub fn manifest_name(shard: Shard) -> String {
    format!("{KIND}{}.jsonl", shard.infix())
}

pub fn checksums_name(shard: Shard) -> String {
    format!("{CHECKSUMS}{}.b2", shard.infix())
}

pub fn shard_of_manifest(name: &str) -> Option<Shard> {
    Shard::of_file(name, KIND, ".jsonl")
}

/// Whether a manifest or a checksum list of some shard has this name.
pub fn is_own_name(name: &str) -> bool {
    shard_of_manifest(name).or(Shard::of_file(name, CHECKSUMS, ".b2")).is_some()
}

pub fn to_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("a manifest's lines have a JSON form");
    line.push(b'\n');
    line
}

pub fn to_text(shard: Shard, entries: &[Entry]) -> Vec<u8> {
    let header =
        Header { kind: KIND.to_owned(), version: VERSION, shard: Some(shard), entries: entries.len() };
    std::iter::once(to_line(&header)).chain(entries.iter().map(to_line)).flatten().collect()
}

/// The list for `b2sum -c`, which has its own way to escape names.
pub fn checksum_list<'a>(files: impl Iterator<Item = &'a FileFacts>) -> Vec<u8> {
    let mut list = Vec::new();
    for file in files {
        let escape = |&byte: &u8| match byte {
            b'\\' => b"\\\\".to_vec(),
            b'\n' => b"\\n".to_vec(),
            b'\r' => b"\\r".to_vec(),
            _ => vec![byte],
        };
        let name: Vec<u8> = file.path.bytes().iter().flat_map(escape).collect();
        list.extend((name != file.path.bytes()).then_some(b'\\'));
        list.extend([file.blake2b.as_bytes(), b"  ./", &name, b"\n"].concat());
    }
    list
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    read_lines(path).map_err(|error| error.in_file(path))
}

fn read_lines(path: &Path) -> Result<Vec<Entry>> {
    let broken = |cause: String| {
        Error::invalid("bad-manifest", cause).remedy("restore it, or remove it and run `migrate --force`")
    };
    let (mut header, mut entries) = (None, Vec::new());
    for (number, line) in (1..).zip(BufReader::new(File::open(path)?).split(b'\n')) {
        let line = line?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let malformed = |error: serde_json::Error| {
            let cause = error.to_string();
            broken(format!(
                "the manifest is malformed: {}",
                cause.split(" at line ").next().unwrap_or_default()
            ))
            .at_line(number, error.column() as u64)
        };
        match &header {
            _ if line.is_empty() => {}
            Some(_) => entries.push(serde_json::from_slice(line).map_err(malformed)?),
            None => match serde_json::from_slice(line).map_err(malformed)? {
                first @ Header { version: VERSION, .. } => header = Some(first),
                Header { version, .. } => {
                    let cause =
                        format!("the manifest has version {version}, and this release knows only {VERSION}");
                    return Err(Error::unsupported(cause).remedy("upgrade tracebridge"));
                }
            },
        }
    }
    match header {
        Some(header) if header.entries == entries.len() => Ok(entries),
        Some(header) => {
            Err(broken(format!("the manifest has {} entries, not {}", entries.len(), header.entries)))
        }
        None => Err(broken("the manifest is empty".to_owned())),
    }
}
