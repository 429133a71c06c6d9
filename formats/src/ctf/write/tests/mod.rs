//! Whole traces through the sink, and what the tests of its parts share.

mod foreign;
mod hinted;

use std::{fs, path::PathBuf, sync::Arc};

use tempfile::TempDir;
use tracebridge_core::{
    Batch, Fit, Head, Options, ReadContext, Reader, Recording, Registry, Result, Source, Target, Writer,
};

use crate::ctf::{
    Ctf, Ctf2,
    hints::Metadata,
    metadata::tree::{Dialect, TraceClass},
};

pub(super) fn parsed(dialect: Dialect, text: &str) -> TraceClass {
    let metadata = Metadata { dialect, text: text.to_owned(), packets: None };
    super::hinted::parse(&metadata).unwrap_or_else(|| panic!("this is not valid: {text}"))
}

pub(super) fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.add(Ctf);
    registry.add(Ctf2);
    registry
}

/// A trace in a temporary folder.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, bytes) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        folder
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("trace")
    }

    fn file(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap()
    }

    fn read(&self) -> Recording {
        Recording::of(&mut Reader::open(&registry(), self.path(), &ReadContext::default()).unwrap()).unwrap()
    }
}

/// How to write a trace.
#[derive(Clone, Copy)]
struct Request<'a> {
    format: &'a str,
    /// `KEY=VALUE` pairs, with spaces between them.
    options: &'a str,
    thinned: bool,
}

fn to<'a>(format: &'a str, options: &'a str) -> Request<'a> {
    Request { format, options, thinned: false }
}

impl Request<'_> {
    fn target(self, folder: &Folder) -> Target {
        let mut target = Target::new(&registry(), folder.path(), Some(self.format)).unwrap();
        target.context.options =
            Options::from_iter(self.options.split(' ').filter_map(|pair| pair.split_once('=')));
        target.context.thinned = self.thinned;
        target
    }

    fn fit(self, trace: &Recording) -> Result<Fit> {
        let target = self.target(&Folder::with(&[]));
        target.format().fit(trace.schema(), &target.context)
    }

    fn write(self, trace: &Recording) -> Result<Folder> {
        let folder = Folder::with(&[]);
        let mut writer = Writer::create(self.target(&folder), trace.schema())?;
        writer.write(&mut trace.batch().clone())?;
        writer.finish(trace.schema())?;
        Ok(folder)
    }
}

fn events(trace: &Recording) -> Vec<(Head, Vec<u8>)> {
    trace.batch().events().map(|event| (event.head, event.values.to_vec())).collect()
}

fn recording(schema: impl Into<Arc<tracebridge_core::model::Schema>>, mut batch: Batch) -> Recording {
    batch.set_schema(&schema.into());
    Recording::new(batch)
}
