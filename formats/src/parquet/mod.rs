//! A folder with a Parquet table for each event class. Specified in `spec/parquet.md`.

mod encode;
mod files;
mod from_arrow;
mod heads;
mod layout;
mod losses;
#[doc(hidden)]
pub mod memory;
mod read;
mod record;
mod residue;
mod rows;
mod sections;
mod sink;
#[cfg(test)]
mod tests;
mod to_arrow;
mod union;
mod widen;

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::Arc,
};

use parquet::{
    basic::{Compression, ZstdLevel},
    errors::ParquetError,
};
use tracebridge_core::{
    Confidence, Error, Fit, Format, FormatInfo, Input, Limits, OptionInfo, Output, Part, Probe, Purpose,
    ReadContext, Result, Sink, Source, Storage, WriteContext, model::Schema,
};

use self::record::RecordReader;

const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("compression", "zstd|none", "how pages are compressed; zstd by default"),
    OptionInfo::new("level", "N", "the zstd level, from 1 to 22; 1 by default, and 7 if compact"),
    OptionInfo::new(
        "compact",
        "true|false",
        "leave out the columns that can be derived, and compress harder; the default in `migrate`",
    ),
];
const MAGIC: &[u8] = b"PAR1";
const QUICK_LEVEL: i32 = 1;
const COMPACT_LEVEL: i32 = 7;

/// A Parquet table per event class.
pub struct Parquet;

impl Format for Parquet {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("parquet", "A Parquet table per event class");
        info.holds = "any trace, exactly; every event's times, stream and fields are columns";
        info.may_differ_in = "encodings";
        info.extensions = &["parquet"];
        info.storage = Storage::Folder;
        info.subfolders = &[record::FOLDER];
        info.origin_file = Some(record::PATH);
        info.skips_classes = true;
        info.reads = true;
        info.writes = true;
        info.write_options = OPTIONS;
        info.archive_options = &[("compact", "true")];
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::Folder(folder) if folder.join(record::PATH).is_file() => Confidence::Certain,
            Probe::Folder(folder) if files::holds_only_our_tables(folder) => Confidence::Certain,
            Probe::Folder(folder) if files::holds_one_of_our_tables(folder) => Confidence::Possible,
            Probe::File(_, start) if start.starts_with(MAGIC) => Confidence::Unlikely,
            _ => Confidence::No,
        }
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        read::open(input, context)
    }

    fn advice(&self, schema: &Schema, _fit: &Fit, _context: &WriteContext) -> Option<String> {
        let advice = "there is a file for each event class; in pandas, open one file and not the folder";
        (schema.classes().len() > 1).then(|| advice.to_owned())
    }

    fn own_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = files::tables_in(folder)?;
        let contents = RecordReader::open(folder, Limits::default()).and_then(|record| record.contents());
        let listed = contents.map(|(contents, _)| contents.tables).unwrap_or_default();
        // A table that another program has rewritten has a sound footer, and is not ours any more.
        let is_damaged = |path: &Path| {
            listed.iter().any(|table| path.ends_with(&table.file)) && files::has_broken_footer(path)
        };
        paths.retain(|path| files::our_footer(path).is_some() || is_damaged(path));
        paths.extend(Some(folder.join(record::PATH)).filter(|path| path.is_file()));
        Ok(paths)
    }

    /// The events of several tables take turns, so only a single one is a run of them.
    fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
        let (contents, _) = RecordReader::open(path, Limits::none())?.contents()?;
        let [table] = &contents.tables[..] else {
            return Err(Error::usage("only a Parquet trace of one table can be damaged on request"));
        };
        let mut part = Part::new(Purpose::Events, "table", 0..table.size());
        part.file = table.file.clone().into();
        part.events = table.groups.iter().map(|group| group.rows).sum();
        part.magic = part.field(0, MAGIC.len() as u64);
        // Without the footer, no row can be read.
        part.guarded = Some(table.size() - table.footer.bytes);
        visit(part);
        Ok(())
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        Settings::new(context).map(|_| if context.plain { Fit::View } else { Fit::Exact })
    }

    fn options_like(
        &self,
        facts: &[(&str, String)],
        _files: &[PathBuf],
    ) -> Vec<(&'static str, &'static str)> {
        Vec::from_iter(facts.contains(&("form", "compact".to_owned())).then_some(("compact", "true")))
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let (folder, settings) = (output.into_folder()?, Settings::new(context)?);
        Ok(Box::new(sink::Tables::new(folder, schema, settings, sink::Sizes::default(), context)?))
    }
}

/// The user's options.
#[derive(Clone, Copy)]
struct Settings {
    compression: Compression,
    level: i32,
    is_compact: bool,
}

impl Settings {
    fn new(context: &WriteContext) -> Result<Self> {
        let options = &context.options;
        let is_compact = options.flag("compact")?.unwrap_or(false);
        let level = options.number("level")?.unwrap_or(if is_compact { COMPACT_LEVEL } else { QUICK_LEVEL });
        let zstd = ZstdLevel::try_new(level)
            .map(Compression::ZSTD)
            .map_err(|_| Error::usage(format!("option `level` is {level}, but takes 1 to 22")))?;
        let choices = [("zstd", zstd), ("none", Compression::UNCOMPRESSED)];
        Ok(Self { compression: options.choice("compression", &choices)?.unwrap_or(zstd), level, is_compact })
    }
}

/// Calls the library, which panics on some damaged files.
fn guarded<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, ParquetError> {
    let malformed = |_| Err(ParquetError::General("it is malformed".to_owned()));
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(malformed)
}

/// Our error for one of the library's, which is nearly always the disk's.
fn failure(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(cause) => Error::from(*cause),
            Err(cause) => Error::unsupported(format!("Parquet cannot hold this trace: {cause}")),
        },
        cause => Error::unsupported(format!("Parquet cannot hold this trace: {cause}")),
    }
}
