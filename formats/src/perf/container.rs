//! Opens a file, a pipe or a folder: reads the header and the features, and finds the records.

use std::{
    fs::File,
    ops::Range,
    path::{Path, PathBuf},
};

use tracebridge_core::{ByteWindow, Error, Input, ReadAt, ReadContext, Result, Scratch, codes};

use super::{
    attr,
    session::{Session, feature, malformed},
};
use crate::shared::tracepoints::{
    self,
    bytes::{Bytes, Endian},
};

/// The file of a folder that has the header. The threads' records are in `data.N`.
pub const MAIN_FILE: &str = "data";
pub const FILE_HEADER: u64 = 104;
const PIPE_HEADER: u64 = 16;
/// Where the header has a bit for each feature.
const FEATURE_BITS: usize = 72;
/// An offset and a size.
const SECTION: usize = 16;

/// Records that follow each other.
pub struct Part {
    pub name: PathBuf,
    /// Present if they can be read again.
    pub file: Option<ReadAt>,
    pub window: ByteWindow,
}

pub struct Container {
    pub session: Session,
    pub parts: Vec<Part>,
    /// `file`, `pipe` or `folder`.
    pub form: &'static str,
    /// The files of a folder.
    pub files: Vec<PathBuf>,
    /// Holds the copy of a file that came through a pipe or a decompressor.
    pub scratch: Option<Scratch>,
}

/// The byte order of a recording that starts so.
pub fn byte_order(start: &[u8]) -> Option<Endian> {
    match start.first_chunk()? {
        b"PERFILE2" => Some(Endian::Little),
        b"2ELIFREP" => Some(Endian::Big),
        _ => None,
    }
}

/// The ids of the features that a file's header announces.
fn features(header: &[u8], endian: Endian) -> Vec<u64> {
    let in_words_of = |size: u8| {
        let bits = 8 * u64::from(size);
        let word =
            |id| endian.unsigned(header, FEATURE_BITS + (id / bits) as usize * usize::from(size), size);
        (0..256).filter(|&id| word(id).is_some_and(|word| word >> (id % bits) & 1 == 1)).collect::<Vec<_>>()
    };
    // The bits are in words of the machine's size, which shows only in that the host's name is always there.
    let wide = in_words_of(8);
    let narrow = in_words_of(4);
    if !wide.contains(&feature::HOSTNAME) && narrow.contains(&feature::HOSTNAME) { narrow } else { wide }
}

/// Whether the file with this `header` is the main one of a folder.
pub fn has_thread_files(header: &[u8]) -> bool {
    byte_order(header).is_some_and(|endian| {
        endian.u64(header, 8) == Some(FILE_HEADER) && features(header, endian).contains(&feature::FOLDER)
    })
}

/// The files `data.N` of a folder, in order, each with its N.
pub fn thread_files(folder: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let number = name.strip_prefix("data.").and_then(|number| number.parse().ok());
        files.extend(number.filter(|_| path.is_file()).map(|number| (number, path)));
    }
    files.sort();
    Ok(files)
}

impl Container {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        if input.path.is_dir() {
            return Self::open_folder(input, context);
        }
        let file = input.read_at().ok();
        let mut window = match &file {
            Some(file) => file.window(0..file.size()),
            None => input.window(context)?,
        };
        let start = window.peek(PIPE_HEADER as usize)?;
        let endian = check_magic(start)?;
        if endian.u64(start, 8) == Some(PIPE_HEADER) {
            window.consume(PIPE_HEADER as usize);
            let parts = vec![Part { name: input.name.clone(), file, window }];
            return Ok(Self {
                session: Session::new(endian),
                parts,
                form: "pipe",
                files: Vec::new(),
                scratch: None,
            });
        }
        if input.is_capture() {
            let remedy = "record with `perf record -o -`, or read the file once it is finished";
            return Err(Error::usage("a perf.data file is complete only at its end").remedy(remedy));
        }
        if has_thread_files(window.peek(FILE_HEADER as usize)?) {
            let cause =
                "this is the main file of a `perf record --threads` folder, and lacks the threads' records";
            context.report.damage(Error::invalid(codes::MISSING_STREAM, cause).remedy("name the folder"))?;
        }
        if let Some(file) = file {
            return Self::open_file(file, input.name.clone(), context);
        }
        // The descriptions follow the data.
        let scratch = Scratch::in_temp_dir(&context.temp_dir)?;
        let path = scratch.path().join(MAIN_FILE);
        copy(&mut window, &path, context)?;
        Ok(Self {
            scratch: Some(scratch),
            ..Self::open_file(ReadAt::open(&path)?, input.name.clone(), context)?
        })
    }

    fn open_folder(input: &Input, context: &ReadContext) -> Result<Self> {
        let open = |path: &Path| ReadAt::open(path).map_err(|error| error.in_file(input.name_of(path)));
        let main = input.path.join(MAIN_FILE);
        let opened = Self::open_file(open(&main)?, input.name_of(&main), context);
        let mut container = opened.map_err(|error| error.in_file(input.name_of(&main)))?;
        let threads = thread_files(&input.path)?;
        if let Some(missing) =
            (0..threads.len().max(1)).find(|&at| threads.get(at).is_none_or(|it| it.0 != at as u64))
        {
            let error =
                Error::invalid(codes::MISSING_STREAM, format!("the file `data.{missing}` is missing"));
            context.report.damage(error)?;
        }
        container.form = "folder";
        container.files.push(main);
        for (_, path) in threads {
            let file = open(&path)?;
            let window = file.window(0..file.size());
            container.parts.push(Part { name: input.name_of(&path), window, file: Some(file) });
            container.files.push(path);
        }
        for entry in input.path.read_dir()? {
            let path = entry?.path();
            if path.is_file() && !container.files.contains(&path) {
                let warning =
                    Error::invalid(codes::STRAY_FILE, "this is no part of the recording, and is not read");
                context.report.warn(warning.in_file(input.name_of(&path)));
            }
        }
        Ok(container)
    }

    fn open_file(file: ReadAt, name: PathBuf, context: &ReadContext) -> Result<Self> {
        let header = file.load(0, FILE_HEADER)?;
        let endian = check_magic(&header)?;
        let mut bytes = Bytes::new(&header, endian);
        let mut read = || Some((bytes.take(16)?, bytes.u64()?, section(&mut bytes)?, section(&mut bytes)?));
        let (_, attr_size, attrs, mut data) =
            read().ok_or_else(|| malformed("the file's header").at_byte(0))?;
        let mut reader = SectionReader { file: &file, context, session: Session::new(endian) };
        reader.read_attrs(attrs.clone(), attr_size).map_err(|error| error.at_byte(attrs.start))?;
        let is_unfinished = data.is_empty() && file.size() > data.start && !has_thread_files(&header);
        if is_unfinished || data.end > file.size() {
            let cause = match is_unfinished {
                true => "`perf record` did not finish this file, so it lacks the names of its events",
                false => "the file ends inside its records, and lacks the names of its events",
            };
            context
                .report
                .damage(Error::invalid(codes::TRUNCATED, cause).in_file(&name).at_byte(file.size()))?;
            data.end = file.size();
        } else {
            reader.read_features(data.end, features(&header, endian), &name)?;
        }
        let session = reader.session;
        context.advance(file.size().saturating_sub(data.end.saturating_sub(data.start)));
        let parts = vec![Part { name, window: file.window(data), file: Some(file) }];
        Ok(Self { session, parts, form: "file", files: Vec::new(), scratch: None })
    }
}

fn check_magic(start: &[u8]) -> Result<Endian> {
    let error = || Error::invalid(codes::BAD_MAGIC, "this does not start as a perf.data does").at_byte(0);
    byte_order(start).ok_or_else(error)
}

/// Copies the rest of `window`. If its decompression fails, salvage gets what came before.
fn copy(window: &mut ByteWindow, path: &Path, context: &ReadContext) -> Result<()> {
    let mut out = File::create(path)?;
    let Err(error) = std::io::copy(window, &mut out) else { return Ok(()) };
    match window.failure() {
        Some(failure) if failure.kind() == tracebridge_core::ErrorKind::Invalid => {
            context.report.damage(failure.clone())
        }
        Some(failure) => Err(failure.clone()),
        None => Err(Error::from(error).in_file(path)),
    }
}

fn section(bytes: &mut Bytes<'_>) -> Option<Range<u64>> {
    let start = bytes.u64()?;
    Some(start..start.saturating_add(bytes.u64()?))
}

struct SectionReader<'a> {
    file: &'a ReadAt,
    context: &'a ReadContext,
    session: Session,
}

impl SectionReader<'_> {
    /// None if the file ends before it does.
    fn load(&mut self, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        if range.end > self.file.size() {
            return Ok(None);
        }
        self.session.grow(range.end - range.start, &self.context.limits)?;
        self.file.load(range.start, range.end - range.start).map(Some)
    }

    /// Each entry is a counter, and the section of its ids.
    fn read_attrs(&mut self, range: Range<u64>, entry_size: u64) -> Result<()> {
        let cut = || malformed("the table of counters");
        let table = self.load(range)?.ok_or_else(cut)?;
        let fits = |size: &usize| *size >= attr::SMALLEST + SECTION && table.len() % size == 0;
        let entry_size = usize::try_from(entry_size).ok().filter(fits).ok_or_else(cut)?;
        for entry in table.chunks_exact(entry_size) {
            let (attr, ids) = entry.split_at(entry_size - SECTION);
            let ids = section(&mut Bytes::new(ids, self.session.endian)).ok_or_else(cut)?;
            let ids = self.load(ids)?.ok_or_else(cut)?;
            self.session.add_attr(attr, &ids)?;
        }
        Ok(())
    }

    /// The table at `offset` has a section for each of `ids`.
    fn read_features(&mut self, offset: u64, ids: Vec<u64>, name: &Path) -> Result<()> {
        let endian = self.session.endian;
        let table = self.file.load(offset, (ids.len() * SECTION) as u64)?;
        let mut end = offset + table.len() as u64;
        let mut table = Bytes::new(&table, endian);
        let mut has_reported_cut = false;
        for id in ids {
            let range = section(&mut table).unwrap_or(offset..u64::MAX);
            end = end.max(range.end);
            let error = match self.load(range.clone())? {
                Some(bytes) if bytes.is_empty() => continue,
                Some(bytes) => match self.session.read_feature(id, Bytes::new(&bytes, endian)) {
                    Some(()) => continue,
                    None => malformed(&format!("feature {id} of the header")).at_byte(range.start),
                },
                None if std::mem::replace(&mut has_reported_cut, true) => continue,
                None => Error::invalid(
                    codes::TRUNCATED,
                    "the file ends inside the descriptions after its records",
                )
                .at_byte(self.file.size()),
            };
            self.context.report.damage(error.in_file(name))?;
        }
        if end < self.file.size() && byte_order(&self.file.load(end, PIPE_HEADER)?).is_some() {
            self.context.report.damage(tracepoints::second_recording(end..self.file.size()).in_file(name))?;
        }
        Ok(())
    }
}
