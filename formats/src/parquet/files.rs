//! The files of the tables: their names, and writing thousands of them with one open at a time.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use parquet::{
    arrow::arrow_writer::ArrowColumnChunk,
    errors::Result,
    file::{
        metadata::{KeyValue, ParquetMetaData, ParquetMetaDataReader},
        writer::SerializedFileWriter,
    },
};
use rustc_hash::FxHashMap;
use tracebridge_core::model::{Clock, Role};

use super::{
    encode::{self, CREATOR, Encoder},
    layout::Layout,
    record::{self, Stretch},
};

/// The keys of the facts in a table's footer.
pub(super) const NAME_KEY: &str = "tracebridge.name";
pub(super) const CONTEXT_KEY: &str = "tracebridge.context";
pub(super) const FIELDS_KEY: &str = "tracebridge.fields";
pub(super) const CLOCK_KEY: &str = "tracebridge.clock";
const LONGEST_STEM: usize = 80;

/// Gives each table a file name that is safe, and unique also where case does not count.
#[derive(Debug, Default)]
pub(super) struct Names(FxHashMap<String, u32>);

impl Names {
    /// A name for a table of the class `class`. It starts with a letter or a digit.
    pub fn next(&mut self, class: &str) -> String {
        let words =
            class.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        stem.truncate(LONGEST_STEM);
        if stem.is_empty() {
            stem.push_str("event");
        } else if is_windows_device(&stem.to_ascii_lowercase()) {
            stem.push('_');
        }
        let uses = self.0.entry(stem.to_ascii_lowercase()).or_default();
        *uses += 1;
        if *uses == 1 { format!("{stem}.parquet") } else { format!("{stem}-{uses}.parquet") }
    }
}

fn is_windows_device(stem: &str) -> bool {
    let numbered = stem.strip_suffix(|letter: char| letter.is_ascii_digit());
    matches!(stem, "con" | "prn" | "aux" | "nul") || matches!(numbered, Some("com" | "lpt"))
}

/// A table that is being written. Its file is open only while a call writes to it.
pub(super) struct TableFile {
    path: PathBuf,
    writer: SerializedFileWriter<Vec<u8>>,
}

impl TableFile {
    pub fn create(path: PathBuf, class: &str, layout: &Layout, encoder: Encoder) -> Result<Self> {
        File::create_new(&path)?;
        let schema = encode::descriptor(&layout.schema())?.root_schema_ptr();
        let mut writer =
            SerializedFileWriter::new(Vec::new(), schema, Arc::new(encoder.properties().build()))?;
        let names = |test: fn(Role) -> bool| serde_json::Value::from(layout.names(test)).to_string();
        let facts = [
            (NAME_KEY, class.to_owned()),
            (CONTEXT_KEY, names(|role| role != Role::Payload)),
            (FIELDS_KEY, names(|role| role == Role::Payload)),
        ];
        facts
            .into_iter()
            .for_each(|(key, value)| writer.append_key_value_metadata(KeyValue::new(key.into(), value)));
        Ok(Self { path, writer })
    }

    pub fn append(&mut self, chunks: Vec<ArrowColumnChunk>) -> Result<Stretch> {
        let mut group = self.writer.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close()?;
        self.store()
    }

    /// `clock` is what all times of the trace count, if they count the same.
    pub fn close(mut self, clock: Option<&Clock>) -> Result<Stretch> {
        if let Some(clock) = clock {
            let text = String::from_utf8_lossy(&record::to_json(clock)).into_owned();
            self.writer.append_key_value_metadata(KeyValue::new(CLOCK_KEY.into(), text));
        }
        self.writer.finish()?;
        self.store()
    }

    /// Moves what was written since the last call to the file.
    fn store(&mut self) -> Result<Stretch> {
        self.writer.flush()?;
        let bytes = std::mem::take(self.writer.inner_mut());
        File::options().append(true).open(&self.path)?.write_all(&bytes)?;
        Ok(Stretch::of(&bytes))
    }
}

/// Whether `folder` is an earlier output, with nothing else in it.
pub(super) fn holds_only_our_tables(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|entries| {
        let mut entries = entries.peekable();
        entries.peek().is_some()
            && entries.all(|entry| entry.is_ok_and(|entry| our_footer(&entry.path()).is_some()))
    })
}

/// Whether one of the first few tables in `folder` is ours.
pub(super) fn holds_one_of_our_tables(folder: &Path) -> bool {
    const TRIED: usize = 8;
    tables_in(folder).is_ok_and(|paths| paths.iter().take(TRIED).any(|path| our_footer(path).is_some()))
}

/// The files in `folder` that are named as tables, sorted.
pub(super) fn tables_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_named_as_table(path));
    paths.sort();
    Ok(paths)
}

fn is_named_as_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "parquet") && path.is_file()
}

/// Whether the file at `path` opens, and has no footer that can be parsed.
pub(super) fn has_broken_footer(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| super::guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file)).is_err())
}

/// The footer of the table at `path`, if this sink wrote it.
pub(super) fn our_footer(path: &Path) -> Option<ParquetMetaData> {
    let file = File::open(Some(path).filter(|path| is_named_as_table(path))?).ok()?;
    let footer = super::guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file)).ok()?;
    footer.file_metadata().created_by()?.starts_with(CREATOR).then_some(footer)
}
