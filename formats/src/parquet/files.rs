//! The files of the tables: their names, and writing thousands of them with one open at a time.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use parquet::{
    errors::Result,
    file::{metadata::ParquetMetaDataReader, properties::WriterPropertiesPtr, writer::SerializedFileWriter},
};
use rustc_hash::FxHashMap;

use super::{
    encode::{self, CREATOR, RowGroup},
    layout::Layout,
};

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
pub(super) struct TableFile(SerializedFileWriter<Reopening>);

impl TableFile {
    pub fn create(
        path: PathBuf,
        class: &str,
        layout: &Layout,
        properties: &WriterPropertiesPtr,
    ) -> Result<Self> {
        let file = Reopening { file: Some(File::create_new(&path)?), path };
        let mut writer =
            SerializedFileWriter::new(file, layout.schema.root_schema_ptr(), properties.clone())?;
        encode::key_values(class, layout).into_iter().for_each(|fact| writer.append_key_value_metadata(fact));
        Ok(Self(writer))
    }

    pub fn append(&mut self, group: RowGroup) -> Result<()> {
        let mut columns = self.0.next_row_group()?;
        group.chunks.into_iter().try_for_each(|(bytes, entry)| columns.append_column(&bytes, entry))?;
        columns.close()?;
        self.0.inner_mut().file = None;
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        self.0.close().map(drop)
    }
}

/// Appends to a file, which it opens again if it was let go.
struct Reopening {
    path: PathBuf,
    file: Option<File>,
}

impl Write for Reopening {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.file.insert(File::options().append(true).open(&self.path)?).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether `folder` is an earlier output, with nothing else in it.
pub(super) fn holds_only_our_tables(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|entries| {
        let mut entries = entries.peekable();
        entries.peek().is_some() && entries.all(|entry| entry.is_ok_and(|entry| is_our_table(&entry.path())))
    })
}

/// The tables in `folder` that this sink wrote.
pub(super) fn our_tables(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_our_table(path));
    Ok(paths)
}

fn is_our_table(path: &Path) -> bool {
    let creator = || {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()?;
        footer.file_metadata().created_by().map(str::to_owned)
    };
    path.extension().is_some_and(|extension| extension == "parquet")
        && path.is_file()
        && creator().is_some_and(|creator| creator.starts_with(CREATOR))
}
