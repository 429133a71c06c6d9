//! Reads a folder of tables: by its origin record, or as it is stored.

mod bare;
mod decode;
mod recorded;
mod spares;
mod tables;

use std::path::Path;

use tracebridge_core::{Batch, Error, ErrorKind, Input, ReadContext, Result, Source, codes, values::Cursor};

use self::{bare::BareSource, recorded::RecordedSource};
use super::record;

pub(super) fn open(input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
    if !input.path.is_dir() {
        let cause =
            "a Parquet file is no trace, and only the folders of tables that tracebridge wrote are read";
        return Err(Error::invalid(codes::UNKNOWN_FORMAT, cause)
            .remedy("if it is one of those tables, name its folder"));
    }
    if !context.as_stored {
        let opened = match input.path.join(record::PATH).is_file() {
            true => RecordedSource::open(input, context),
            false => {
                Err(Error::invalid(codes::ORIGIN_MISMATCH, format!("these tables lack `{}`", record::PATH)))
            }
        };
        match opened {
            Ok(source) => return source.check_files(input).map(|()| Box::new(source) as _),
            Err(error) if error.kind() == ErrorKind::Invalid => {
                let remedy =
                    "pass --as-stored to read the events without the original order, types and metadata";
                context.report.damage(error.in_file(&input.name).remedy(remedy))?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Box::new(BareSource::open(input, context)?))
}

#[inline]
fn optional_word(values: &mut Cursor<'_>) -> Option<u64> {
    (values.word() != 0).then(|| values.word())
}

/// A column is wider than some types, and sinks rely on every value being of its type.
fn check_values(batch: &mut Batch, name: &Path) -> Result<()> {
    batch.validate().map_err(|error| {
        batch.clear();
        Error::invalid(
            codes::BAD_EVENT,
            format!("a table does not fit its classes: {}", error.finding().cause),
        )
        .in_file(name)
    })
}
