//! Holds a trace on disk until its schema is complete.
//!
//! Formats that are read back state all their traces before the first event. A live session gains traces as
//! processes start, so such an output is written only when the capture, or a part of it, has ended.

use std::{
    fs::File,
    io::{self, BufRead, BufWriter, Seek},
    sync::Arc,
};

use super::{Target, Writer, writer::Finished};
use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{Fit, Storage},
    io::{real_place, spool},
    model::Schema,
};

/// The quickest level that still makes the spool about as small as the trace.
const LEVEL: i32 = 1;

/// An output that is written now, or once the schema is known.
pub(super) enum LateWriter {
    Now(Box<Writer>),
    Later(Box<Spooled>),
}

pub(super) struct Spooled {
    target: Target,
    spool: BufWriter<zstd::Encoder<'static, File>>,
    record: Vec<u8>,
}

impl LateWriter {
    /// Starts an output whose place and options have been checked.
    pub(super) fn new(target: Target, schema: &Arc<Schema>, fit: Fit) -> Result<Self> {
        let is_listing = fit == Fit::View && target.format.info().storage == Storage::File;
        if !target.may_gain_traces || is_listing {
            return Writer::fitted(target, schema, fit).map(|writer| Self::Now(Box::new(writer)));
        }
        // The temporary folder is often memory, and the output's disk has to have room anyway.
        let place = real_place(&target.path);
        let beside = place.ancestors().skip(1).find(|folder| folder.is_dir()).filter(|_| !target.is_piped());
        let folder = beside.unwrap_or(&target.context.temp_dir);
        let file = tempfile::tempfile_in(folder).map_err(|error| Error::from(error).in_file(folder))?;
        let spool = BufWriter::with_capacity(256 << 10, zstd::Encoder::new(file, LEVEL)?);
        Ok(Self::Later(Box::new(Spooled { target, spool, record: Vec::new() })))
    }

    /// The writer, if what it is given goes out at once.
    pub(super) fn direct(&mut self) -> Option<&mut Writer> {
        if let Self::Now(writer) = self { Some(writer) } else { None }
    }

    pub(super) fn take(&mut self, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Now(writer) => writer.take(batch),
            Self::Later(spooled) => {
                let Spooled { target, spool, record } = &mut **spooled;
                let written = batch.entries().try_for_each(|entry| spool::write(entry, record, spool));
                written.map_err(|error| Error::from(error).in_file(target.name()))
            }
        }
    }

    pub(super) fn complete(self, schema: &Arc<Schema>) -> Result<Finished> {
        let Spooled { target, spool, mut record } = match self {
            Self::Now(writer) => return writer.complete(schema),
            Self::Later(spooled) => *spooled,
        };
        let mut file = spool.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        file.rewind()?;
        let mut spool = io::BufReader::with_capacity(256 << 10, zstd::Decoder::new(file)?);
        let fit = target.fit(schema)?;
        let (mut writer, mut batch) = (Writer::fitted(target, schema, fit)?, Batch::default());
        while !spool.fill_buf()?.is_empty() {
            batch.clear();
            while !batch.is_full() && !spool.fill_buf()?.is_empty() {
                spool::read(&mut spool, &mut record, &mut batch)?;
            }
            batch.set_schema(schema);
            writer.take(&mut batch)?;
        }
        writer.complete(schema)
    }
}
