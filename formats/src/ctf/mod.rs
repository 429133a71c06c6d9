//! The Common Trace Format. Specified in `spec/ctf.md`.
//!
//! Each dialect is a format of its own, but they differ only in their metadata: they share one type
//! tree, one decoder and one encoder. So each reads a folder with traces of any dialects.

mod dialects;
mod draft;
mod fixture;
mod hints;
mod metadata;
mod model;
#[doc(hidden)]
pub mod one_folder;
mod origin;
mod read;
mod write;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{
    Confidence, Fit, Format, FormatInfo, HintOwner, Input, Limit, Limits, Order, Output, Part, Patcher,
    Probe, ReadContext, Result, Sink, Source, Storage, Url, WriteContext,
    model::{Hints, Schema, Trace},
};

use self::metadata::tree::Dialect;

/// CTF 1.8, as LTTng before 2.15, barectf, Zephyr and perf write it.
pub struct Ctf;

impl Ctf {
    /// The text in the `metadata` file at `path`, of any dialect, whether it is valid or not.
    #[doc(hidden)]
    pub fn metadata_text(path: &Path, limits: &Limits) -> Result<String> {
        limits.check(Limit::MetadataSize, path.metadata()?.len(), "the metadata's size")?;
        let unpacked = dialects::unpack(&std::fs::read(path)?, limits)?;
        unpacked.damage.map_or(Ok(unpacked.text), Err)
    }

    /// Follows the session `host/a/b` of a relay that gives `replies`, whatever it is asked. For fuzzing.
    #[doc(hidden)]
    pub fn replay_relay(replies: Vec<u8>, context: &ReadContext) -> Result<Box<dyn Source>> {
        read::replay_relay(replies, context)
    }
}

/// CTF 2, as current versions of LTTng write it.
pub struct Ctf2;

/// The proposal of 2010 from which CTF grew.
pub struct CtfDraft;

/// Implements [`Format`] for a dialect.
macro_rules! dialect_format {
    ($format:ty, $dialect:expr, $extension:literal, $summary:literal) => {
        impl Format for $format {
            fn info(&self) -> FormatInfo {
                let mut info = FormatInfo::new($dialect.name(), $summary);
                info.holds = "typed nested events in streams of packets, with clocks and losses";
                (info.extensions, info.storage) = (&[$extension], Storage::Folder);
                info.subfolders = &["index", "tracebridge"];
                info.origin_file = Some(origin::PATH);
                info.may_differ_in = "padding, the form of event headers, or the packets of metadata";
                info.joins_pieces = true;
                info.follows = true;
                info.claiming_option = Some("metadata");
                info.url_schemes = &["net", "net4", "net6"];
                info.incidental_hint = Some(hints::PACKET_SIZE_PATH);
                (info.reads, info.read_options) = (true, read::OPTIONS);
                (info.writes, info.write_options) = (true, write::options($dialect));
                info
            }

            fn probe(&self, probe: Probe<'_>) -> Confidence {
                read::probe(probe, $dialect)
            }

            fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
                read::open(input, context)
            }

            fn list(&self, url: &Url, context: &ReadContext) -> Option<Result<Vec<String>>> {
                read::list(url, context)
            }

            fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
                write::fit($dialect, schema, context)
            }

            fn warn_of_misfit(&self, schema: &Schema, _fit: &Fit, context: &WriteContext) {
                write::warn_of_misfit($dialect, schema, context);
            }

            fn advice(&self, schema: &Schema, fit: &Fit, context: &WriteContext) -> Option<String> {
                write::advice($dialect, schema, fit, context)
            }

            fn explain_hints(
                &self,
                owner: HintOwner,
                hints: &Hints,
            ) -> Vec<(&'static str, serde_json::Value)> {
                hints::explain(owner, hints)
            }

            fn patcher(&self, trace: &Trace) -> Option<Box<dyn Patcher>> {
                Some(Box::new(write::CtfPatcher::new(trace)?))
            }

            fn order(&self, fit: &Fit) -> Order {
                write::order(fit)
            }

            fn create(
                &self,
                output: Output,
                schema: &Arc<Schema>,
                fit: &Fit,
                context: &WriteContext,
            ) -> Result<Box<dyn Sink>> {
                write::create($dialect, output, schema, fit, context)
            }

            fn own_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
                read::own_files(folder)
            }

            fn options_like(
                &self,
                _: &[(&str, String)],
                files: &[PathBuf],
            ) -> Vec<(&'static str, &'static str)> {
                let is_index = |file: &PathBuf| file.parent().is_some_and(|folder| folder.ends_with("index"));
                let has_index = $dialect != Dialect::Draft && files.iter().any(is_index);
                Vec::from_iter(has_index.then_some(("index", "true")))
            }

            fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
                fixture::parts(path, visit)
            }
        }
    };
}

dialect_format!(Ctf, Dialect::V1, "ctf", "Common Trace Format 1.8 (LTTng, barectf, Zephyr, perf)");
dialect_format!(Ctf2, Dialect::V2, "ctf2", "Common Trace Format 2 (current LTTng)");
dialect_format!(CtfDraft, Dialect::Draft, "ctf-draft", "Common Trace Format as proposed in 2010");
