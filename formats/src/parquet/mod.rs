//! A folder with a Parquet table for each event class. Specified in `spec/parquet.md`.

mod columns;
mod encode;
mod files;
mod layout;
mod rows;
mod sink;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parquet::{basic::Compression, errors::ParquetError};
use tracebridge_core::{
    Confidence, Error, Fit, Format, FormatInfo, OptionInfo, Output, Probe, Result, Sink, Storage,
    WriteContext, model::Schema,
};

const OPTIONS: &[OptionInfo] =
    &[OptionInfo::new("compression", "zstd|none", "how pages are compressed; zstd by default")];

/// A Parquet table per event class.
pub struct Parquet;

impl Format for Parquet {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("parquet", "A Parquet table per event class");
        info.holds = "one-way: every event's times, stream and fields, with their types and nesting";
        info.extensions = &["parquet"];
        info.storage = Storage::Folder;
        info.writes = true;
        info.write_options = OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::Folder(folder) if files::holds_only_our_tables(folder) => Confidence::Certain,
            _ => Confidence::No,
        }
    }

    fn own_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        Ok(files::our_tables(folder)?)
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        compression(context).map(|_| Fit::View)
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let sizes = sink::Sizes::default();
        Ok(Box::new(sink::Tables::new(output.into_folder()?, schema, compression(context)?, sizes, context)))
    }
}

fn compression(context: &WriteContext) -> Result<Compression> {
    let zstd = Compression::ZSTD(Default::default());
    let choices = [("zstd", zstd), ("none", Compression::UNCOMPRESSED)];
    Ok(context.options.choice("compression", &choices)?.unwrap_or(zstd))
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
