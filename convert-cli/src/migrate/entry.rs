//! A line of the manifest: what became of one source.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use serde::{Deserialize, Serialize};
use tracebridge_core::{Error, ReadContext, Result, codes, parse_size};

use super::{files::FileRecord, path::RelativePath};
use crate::finding::FindingRecord;

/// What became of a trace or a file. The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// Left out on request, or no regular file.
    Skipped,
    /// Not a trace, and left alone.
    #[default]
    NotATrace,
    /// Not a trace, and copied as it is.
    Copied,
    /// An archive, whose members have fates of their own.
    Unpacked,
    /// Written, read back, and equal.
    Converted,
    /// Damaged, and every intact event is converted.
    Salvaged,
    /// Not converted. The last finding is the cause.
    Failed,
}

/// How each output of a migration is compressed as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pack {
    /// As `.zst`, or a folder as `.tar.zst`.
    Zstd,
}

/// The options that decide an output's bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub to: String,
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub also: BTreeSet<String>,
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
    #[serde(skip_serializing_if = "is_default")]
    pub pack: Option<Pack>,
}

impl Settings {
    /// `base`, reading as these settings say.
    pub fn read_context(&self, base: &ReadContext) -> Result<ReadContext> {
        let mut context = base.clone();
        context.format.clone_from(&self.from);
        context.as_stored = self.as_stored;
        context.options = self.input_options.clone().into_iter().collect();
        for (limit, value) in &self.limits {
            let wrong = || Error::usage(format!("the limit `{limit}` cannot be `{value}`"));
            context.limits.set(limit, parse_size(value).ok_or_else(wrong)?)?;
        }
        Ok(context)
    }
}

/// One trace or other file of the source, or a member of one. It serialises as in the manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Entry {
    /// The trace or file, below the source.
    pub source: RelativePath,
    /// What became of it.
    pub status: Fate,
    /// Whether this is an output of an earlier run, which stays because no newer one holds all of it.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
    /// Whether this is a copy of a file of the trace that it is a member of, whose format cannot be written.
    #[serde(skip_serializing_if = "is_default")]
    pub original: bool,
    /// The source's format.
    #[serde(skip_serializing_if = "is_default")]
    pub format: Option<String>,
    /// The trace or the copy, below the destination.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<RelativePath>,
    /// The output's content digest, if it is a trace.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: Option<String>,
    /// How many events the output has.
    #[serde(skip_serializing_if = "is_default")]
    pub events: Option<u64>,
    /// The output's first moment.
    #[serde(skip_serializing_if = "is_default")]
    pub first_ns: Option<i128>,
    /// The output's last moment.
    #[serde(skip_serializing_if = "is_default")]
    pub last_ns: Option<i128>,
    /// How many events of each name it has, unless there are too many names to list.
    #[serde(skip_serializing_if = "is_default")]
    pub names: Option<BTreeMap<String, u64>>,
    /// What was noticed. The last is the cause, if it failed or was skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<FindingRecord>,
    /// The files that were read. A member has none of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub source_files: Vec<FileRecord>,
    /// For a trace without `source_files`: when it was last modified, in nanoseconds since 1970.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) modified: Option<u64>,
    /// The `-O` options that write the source's format as the source was written.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) source_options: BTreeMap<String, String>,
    /// The files of the output.
    #[serde(skip_serializing_if = "is_default")]
    pub output_files: Vec<FileRecord>,
    /// What an archive holds, the files in a trace's folder that are no part of it, and kept outputs.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<Entry>,
    /// The output's path without its extension, which no other source may take later.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stem: RelativePath,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) options: Settings,
    /// The version that wrote the entry.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) tracebridge: String,
    /// Whether this run had to work on the source. It is not set in members, and not stored.
    #[serde(skip)]
    pub is_new: bool,
    /// The format that this run recognised and left alone, because [`also`](super::Migration::also) does not
    /// name it. It is not stored.
    #[serde(skip)]
    #[doc(hidden)]
    pub passed_over: Option<&'static str>,
    /// The name of a new output in the staging folder.
    #[serde(skip)]
    pub(super) staged: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    /// Itself and its members at any depth.
    pub fn parts(&self) -> Vec<&Entry> {
        std::iter::once(self).chain(self.members.iter().flat_map(Entry::parts)).collect()
    }

    pub(super) fn new(source: &RelativePath, status: Fate) -> Self {
        Self { source: source.clone(), status, ..Self::default() }
    }

    pub(super) fn with_cause(source: &RelativePath, status: Fate, cause: &Error) -> Self {
        let findings = vec![FindingRecord::from(cause.finding()).in_file(source.to_string())];
        Self { findings, ..Self::new(source, status) }
    }

    /// An entry with nothing to say of `source` but which of its earlier outputs are kept.
    pub(super) fn holder(source: &RelativePath, kept: Vec<Entry>) -> Self {
        Self { members: kept, ..Self::new(source, Fate::Skipped) }
    }

    /// This part's own output, as a kept member.
    pub(super) fn to_kept(&self) -> Self {
        let modified = self.modified.or(self.source_files.iter().filter_map(|file| file.modified).max());
        Self {
            kept: true,
            is_new: false,
            modified,
            members: Vec::new(),
            source_files: Vec::new(),
            ..self.clone()
        }
    }

    /// The outputs of all parts, as kept members.
    pub(super) fn all_as_kept(&self) -> Vec<Self> {
        self.outputs().map(|(_, part)| part.to_kept()).collect()
    }

    /// The parts that have an output, each with its place.
    pub(super) fn outputs(&self) -> impl Iterator<Item = (&RelativePath, &Entry)> {
        self.parts().into_iter().filter_map(|part| Some((part.output.as_ref()?, part)))
    }

    pub(super) fn all_output_files(&self) -> impl Iterator<Item = &FileRecord> {
        self.parts().into_iter().flat_map(|part| &part.output_files)
    }

    pub(super) fn try_for_each_part(
        &mut self,
        visit: &mut dyn FnMut(&mut Entry) -> Result<()>,
    ) -> Result<()> {
        visit(self)?;
        self.members.iter_mut().try_for_each(|member| member.try_for_each_part(visit))
    }

    /// Lists this part's output at `place`. No file moves.
    pub(super) fn relist_output(&mut self, place: &RelativePath) {
        let Some(before) = self.output.replace(place.clone()) else { return };
        for file in &mut self.output_files {
            file.path = place.join(file.path.after(&before));
        }
    }

    /// Whether the user asked to leave it out.
    pub(super) fn is_excluded(&self) -> bool {
        self.findings.last().is_some_and(|cause| cause.code == codes::EXCLUDED)
    }

    pub(super) fn note_new_name(&mut self) {
        if self.findings.iter().all(|finding| finding.code != codes::NAME_COLLISION) {
            let cause = "its usual name in the destination is taken, so it gets another";
            self.findings.insert(0, FindingRecord::warning(codes::NAME_COLLISION, &self.source, cause));
        }
    }

    pub(super) fn has_intact_output(&self, root: &Path) -> bool {
        let is_intact = |file: &FileRecord| file.is_intact(root).unwrap_or(false);
        !self.output_files.is_empty() && self.output_files.iter().all(is_intact)
    }

    /// Whether both outputs have the same files, wherever they lie.
    pub(super) fn has_same_bytes(&self, other: &Entry) -> bool {
        !self.output_files.is_empty() && self.hashes().eq(other.hashes())
    }

    /// Whether both outputs are the same trace, in any formats, or the same bytes.
    pub(super) fn has_same_content(&self, other: &Entry) -> bool {
        (self.digest.is_some() && self.digest == other.digest) || self.has_same_bytes(other)
    }

    /// The name within the output, and the hash, of each file.
    fn hashes(&self) -> impl Iterator<Item = (&[u8], &str)> {
        let output = self.output.iter();
        output
            .flat_map(|output| self.output_files.iter().map(|file| (file.path.after(output), &*file.blake2b)))
    }

    /// Sets `kept` where the first release, which lacked that key, kept an output.
    pub(super) fn recognise_kept_members(&mut self) {
        if self.members.is_empty() {
            return;
        }
        // An archive that is one trace has a member of its own name.
        let mut seen = HashSet::new();
        seen.extend((self.status != Fate::Unpacked).then(|| self.source.clone()));
        for member in &mut self.members {
            let is_own_file = || self.source_files.iter().any(|file| file.path == member.source);
            let is_earlier = seen.contains(&member.source) || (self.status == Fate::Failed && !is_own_file());
            member.kept |= is_earlier && member.output.is_some() && !member.original;
            seen.extend(member.parts().into_iter().map(|part| part.source.clone()));
        }
    }
}
