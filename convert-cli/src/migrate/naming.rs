//! Proposes a place in the destination for each source that no other source has, on any file system.
//!
//! Where an output that has to stay is there already, `placement` adds a number.

use std::collections::{HashMap, HashSet};

use tracebridge_core::{FormatInfo, Registry, Storage};

use super::{
    entry::{Entry, Pack},
    own_files::is_reserved,
    path::RelativePath,
};

pub const PACKED: [&str; 9] = ["gz", "zst", "xz", "bz2", "tgz", "txz", "tbz2", "tar", "zip"];
/// Marks the folder for what lies in a trace's folder without being part of the trace.
pub const EXTRA: &str = ".extra";
/// Marks the copy of an original that cannot have its own name.
pub const ORIGINAL: &str = ".original";

/// What the name of an output ends with.
pub fn suffix(format: &FormatInfo, pack: Option<Pack>) -> String {
    let extension = format.extensions.first().map(|extension| format!(".{extension}")).unwrap_or_default();
    match (format.storage, pack) {
        (Storage::File, None) => extension,
        (Storage::File, Some(Pack::Zstd)) => extension + ".zst",
        (_, None) => String::new(),
        (_, Some(Pack::Zstd)) => ".tar.zst".to_owned(),
    }
}

/// Goes by names alone, so that every shard comes to the same places without reading a file.
pub struct Namer {
    /// What an output's name ends with; empty for a folder.
    pub suffix: String,
    strippable: Vec<&'static str>,
    /// In lower case, for the sake of file systems that ignore case.
    taken: HashSet<Vec<u8>>,
    /// The places that sources got in earlier runs, which they keep.
    earlier: HashMap<RelativePath, RelativePath>,
}

impl Namer {
    pub fn new<'a>(
        registry: &Registry,
        to: &FormatInfo,
        pack: Option<Pack>,
        earlier: impl Iterator<Item = &'a Entry>,
    ) -> Self {
        let readable = registry.formats().iter().map(|format| format.info()).filter(|info| info.reads);
        let mut namer = Self {
            suffix: suffix(to, pack),
            strippable: readable.flat_map(|info| info.extensions).copied().chain(PACKED).collect(),
            taken: HashSet::new(),
            earlier: HashMap::new(),
        };
        for entry in earlier {
            entry.outputs().for_each(|(output, _)| namer.reserve(output));
            if entry.all_output_files().next().is_some() && entry.options.to == to.name {
                namer.earlier.insert(entry.source.clone(), entry.stem.clone());
            }
        }
        namer
    }

    /// A namer for the inside of an archive, which has a folder to itself.
    pub fn fresh(&self) -> Self {
        Self {
            suffix: self.suffix.clone(),
            strippable: self.strippable.clone(),
            taken: HashSet::new(),
            earlier: HashMap::new(),
        }
    }

    pub fn reserve(&mut self, place: &RelativePath) {
        self.taken.insert(place.folded());
    }

    /// The output's path without its suffix, for the source called `name` that goes into `folder`,
    /// and whether it had to give way. The names of all its siblings must have been reserved.
    pub fn stem(
        &mut self,
        source: &RelativePath,
        folder: &RelativePath,
        name: &[u8],
        is_folder: bool,
    ) -> (RelativePath, bool) {
        let own = folder.join(name);
        let short = folder.join(if is_folder { name } else { self.without_extensions(name) });
        let is_packed = name
            .rsplit(|&byte| byte == b'.')
            .next()
            .is_some_and(|last| PACKED.iter().any(|it| last.eq_ignore_ascii_case(it.as_bytes())));
        let suffixes =
            [Some(self.suffix.as_str()), is_packed.then_some(""), (is_folder || is_packed).then_some(EXTRA)];
        let places = |stem: &RelativePath| {
            suffixes.into_iter().flatten().map(|suffix| stem.with_suffix(suffix)).collect::<Vec<_>>()
        };
        let is_free = |stem: &RelativePath| {
            places(stem)
                .iter()
                .all(|place| !is_reserved(place) && (*place == own || !self.taken.contains(&place.folded())))
        };
        let numbered = (2u64..).map(|number| own.with_suffix(&format!("-{number}")));
        let mut candidates = [short.clone(), own.clone()].into_iter().chain(numbered);
        let stem = self.earlier.get(source).cloned().or_else(|| candidates.find(is_free)).unwrap_or_default();
        self.taken.extend(places(&stem).iter().map(RelativePath::folded));
        let gave_way = stem != short;
        (stem, gave_way)
    }

    fn without_extensions<'a>(&self, mut name: &'a [u8]) -> &'a [u8] {
        while let Some(dot) = name
            .iter()
            .rposition(|&byte| byte == b'.')
            .filter(|&dot| name[..dot].iter().any(|&it| it != b'.'))
            && self.strippable.iter().any(|known| name[dot + 1..].eq_ignore_ascii_case(known.as_bytes()))
        {
            name = &name[..dot];
        }
        name
    }
}
