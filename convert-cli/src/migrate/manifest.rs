//! The manifest and the checksum list of a migration. Specified in `spec/manifest.md`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracebridge_core::{Error, Result, codes};

use super::{
    entry::Entry,
    files::FileRecord,
    own_files::{self, MANIFEST},
    parallel,
    shard::Shard,
};

const VERSION: u32 = 1;
const LINES_PER_JOB: usize = 128;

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
        Header { kind: MANIFEST.to_owned(), version: VERSION, shard: Some(shard), entries: entries.len() };
    let mut text = to_line(&header);
    entries.iter().for_each(|entry| put_line(&mut text, entry));
    text
}

/// The list for `b2sum -c`, which has its own way to escape names.
pub fn checksum_list<'a>(files: impl Iterator<Item = &'a FileRecord>) -> Vec<u8> {
    let is_escaped = |byte: &u8| b"\\\n\r".contains(byte);
    let mut list = Vec::new();
    for file in files {
        let name = file.path.bytes();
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

/// The entries of every manifest in `root`, in the order of their sources.
pub fn read_all(root: &Path, jobs: usize) -> Result<Vec<Entry>> {
    let shards = own_files::shards_with_manifest(root);
    let is_whole = shards.iter().all(|shard| shard.count == shards.len() as u64);
    if !own_files::shards_with_journal(root).is_empty() || !is_whole {
        let error = Error::invalid(codes::BAD_MANIFEST, "the migration into this folder is not finished");
        return Err(error.in_file(root).remedy("run it again; `tracebridge verify` says what is missing"));
    }
    if shards.is_empty() {
        return Err(missing(root));
    }
    let lists = shards.into_iter().map(|shard| read(&root.join(own_files::manifest_name(shard)), jobs));
    let mut entries = lists.collect::<Result<Vec<_>>>()?.concat();
    entries.sort_by(|one, other| one.source.cmp(&other.source));
    Ok(entries)
}

pub fn missing(root: &Path) -> Error {
    Error::invalid(codes::BAD_MANIFEST, "there is no manifest in this folder")
        .in_file(root)
        .remedy("give the destination of `tracebridge migrate`")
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
    let entries = parallel::map(lines, jobs, LINES_PER_JOB, |line| {
        let mut entry: Entry = parse(line)?;
        entry.recognise_kept_members();
        Ok(entry)
    })?;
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
