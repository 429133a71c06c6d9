//! The manifest and the checksum list of a migration. Specified in `spec/manifest.md`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracebridge::{Error, ReadContext, Result, codes, parse_size};

use super::{
    files::{FileFacts, Relative},
    in_parallel,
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
    let mut line = Vec::new();
    put_line(&mut line, value);
    line
}

fn put_line(text: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *text, value).expect("a manifest's lines have a JSON form");
    text.push(b'\n');
}

pub fn to_text(shard: Shard, entries: &[Entry]) -> Vec<u8> {
    let header =
        Header { kind: KIND.to_owned(), version: VERSION, shard: Some(shard), entries: entries.len() };
    let mut text = to_line(&header);
    entries.iter().for_each(|entry| put_line(&mut text, entry));
    text
}

/// The list for `b2sum -c`, which has its own way to escape names.
pub fn checksum_list<'a>(files: impl Iterator<Item = &'a FileFacts>) -> Vec<u8> {
    let mut list = Vec::new();
    for file in files {
        let (name, is_escaped) = (file.path.bytes(), |byte: &u8| b"\\\n\r".contains(byte));
        list.extend(name.iter().any(is_escaped).then_some(b'\\'));
        list.extend_from_slice(file.blake2b.as_bytes());
        list.extend_from_slice(b"  ./");
        for byte in name {
            if is_escaped(byte) { list.extend(byte.escape_ascii()) } else { list.push(*byte) }
        }
        list.push(b'\n');
    }
    list
}

pub fn read(path: &Path, jobs: usize) -> Result<Vec<Entry>> {
    read_lines(path, jobs).map_err(|error| error.in_file(path))
}

fn read_lines(path: &Path, jobs: usize) -> Result<Vec<Entry>> {
    let lines = (1..).zip(BufReader::with_capacity(1 << 16, File::open(path)?).split(b'\n'));
    let mut lines = lines.filter(|(_, line)| !line.as_deref().is_ok_and(|line| content(line).is_empty()));
    let header: Header = parse(lines.next().ok_or_else(|| broken("the manifest is empty".to_owned()))?)?;
    if header.version != VERSION {
        let cause =
            format!("the manifest has version {}, and this release knows only {VERSION}", header.version);
        return Err(Error::unsupported(cause).remedy("upgrade tracebridge"));
    }
    let entries = in_parallel(lines, jobs, parse)?;
    if entries.len() != header.entries {
        return Err(broken(format!("the manifest has {} entries, not {}", entries.len(), header.entries)));
    }
    Ok(entries)
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

fn parse<T: DeserializeOwned>((number, line): (u64, io::Result<Vec<u8>>)) -> Result<T> {
    serde_json::from_slice(content(&line?)).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        broken(format!("the manifest is malformed: {cause}")).at_line(number, error.column() as u64)
    })
}

fn broken(cause: String) -> Error {
    Error::invalid(codes::BAD_MANIFEST, cause).remedy("restore it, or remove it and run `migrate --force`")
}
