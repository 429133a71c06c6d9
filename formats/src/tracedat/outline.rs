//! Reads all of a file but its events, and finds where those are.
//!
//! Version 6 has its parts one after another. Version 7 has sections, which a chain of options leads to.

use std::{collections::HashSet, ops::Range};

use tracebridge_core::{Error, ErrorKind, Limit, ReadAt, ReadContext, Result, codes};

use super::{
    compression::{Block, Compression, Unpacker},
    options::{Options, chosen_clock, id},
    recover,
};
use crate::shared::tracepoints::{
    self, TaskNames,
    bytes::{Bytes, Endian, text_of},
    metadata::{MAGIC, Metadata},
};

pub const SECTION_HEADER: u64 = 16;
/// A page has room for its header and a record.
const SMALLEST_PAGE: u32 = 32;
/// What is read first of a file of version 6, whose header does not say how long it is.
const FIRST_LOOK: u64 = 256 << 10;

#[derive(Default)]
pub struct Outline {
    pub kernel: Metadata,
    pub options: Options,
    pub compression: Compression,
    pub names: TaskNames,
    pub buffers: Vec<Buffer>,
}

/// The main ring buffer, or that of an instance.
pub struct Buffer {
    /// Where the file has its section or its table.
    pub offset: u64,
    pub name: String,
    pub clock: String,
    pub page_size: u32,
    pub is_compressed: bool,
    /// Each CPU's number and its data.
    pub cpus: Vec<(i32, Range<u64>)>,
}

/// A section of version 7.
#[derive(Clone, Copy)]
pub struct Section {
    pub offset: u64,
    pub id: u16,
    pub is_compressed: bool,
    pub size: u64,
}

impl Section {
    /// The section at `offset`, if the file has its header.
    pub fn at(file: &ReadAt, offset: u64, endian: Endian) -> Result<Option<Self>> {
        let header = file.load(offset, SECTION_HEADER)?;
        let read = || {
            let is_compressed = endian.u16(&header, 2)? & 1 == 1;
            Some(Self { offset, id: endian.u16(&header, 0)?, is_compressed, size: endian.u64(&header, 8)? })
        };
        Ok(read())
    }

    pub fn content(self) -> Range<u64> {
        let start = self.offset + SECTION_HEADER;
        start..start.saturating_add(self.size)
    }
}

fn malformed(what: &str, offset: u64) -> Error {
    Error::invalid(codes::BAD_METADATA, format!("{what} is cut or malformed")).at_byte(offset)
}

fn only_text() -> Error {
    Error::unsupported("the file holds the text of a latency tracer, and no records")
        .remedy("read what `trace-cmd report` prints of it")
}

impl Outline {
    pub fn read(file: &ReadAt, context: &ReadContext) -> Result<Self> {
        Self::read_parts(file, context).map_err(tracepoints::beyond_salvage)
    }

    fn read_parts(file: &ReadAt, context: &ReadContext) -> Result<Self> {
        let start = file.load(0, 4096)?;
        if !start.starts_with(MAGIC) {
            return Err(
                Error::invalid(codes::BAD_MAGIC, "this does not start as a trace.dat does").at_byte(0)
            );
        }
        let mut bytes = Bytes::new(&start, Endian::Little);
        let kernel = Metadata::read_start(&mut bytes).ok_or_else(|| malformed("the file's header", 0))?;
        let mut reader = OutlineReader { file, context, outline: Self { kernel, ..Self::default() } };
        let end = match reader.outline.kernel.version.as_str() {
            "6" => {
                reader.read_version_6((start.len() - bytes.rest.len()) as u64)?;
                reader.outline.buffers.iter().flat_map(|buffer| &buffer.cpus).map(|(_, data)| data.end).max()
            }
            "7" => {
                let mut read = || Some((text_of(bytes.c_string()?), bytes.c_string()?, bytes.u64()?));
                let (compression, _, options) = read().ok_or_else(|| malformed("the file's header", 0))?;
                reader.outline.compression = Compression::named(&compression)?;
                let first_section = (start.len() - bytes.rest.len()) as u64;
                reader.read_version_7(first_section, options)?;
                let sections = recover::sections(file, first_section, reader.outline.kernel.endian)?;
                sections.last().map(|section| section.content().end)
            }
            other => {
                return Err(Error::unsupported(format!("the file has version `{other:.20}`"))
                    .remedy("`trace-cmd convert --file-version 7` makes one that can be read"));
            }
        };
        if let Some(end) = end.filter(|end| (1..file.size()).contains(end))
            && file.load(end, MAGIC.len() as u64)? == MAGIC
        {
            context.report.damage(tracepoints::second_recording(end..file.size()))?;
        }
        for buffer in &reader.outline.buffers {
            context.limits.check(Limit::BlockSize, buffer.page_size.into(), "the size of a page")?;
            if buffer.page_size < SMALLEST_PAGE {
                let cause = format!("a page cannot have {} bytes", buffer.page_size);
                return Err(Error::invalid(codes::BAD_SIZE, cause).at_byte(buffer.offset));
            }
        }
        Ok(reader.outline)
    }

    fn read_task_names(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        for line in bytes.sized64()?.split(|&byte| byte == b'\n') {
            let Some(space) = memchr::memchr(b' ', line) else { continue };
            if let Ok(tid) = text_of(&line[..space]).parse()
                && &line[space + 1..] != b"<...>"
            {
                self.names.set(tid, &line[space + 1..]);
            }
        }
        Some(())
    }
}

struct OutlineReader<'a> {
    file: &'a ReadAt,
    context: &'a ReadContext,
    outline: Outline,
}

impl OutlineReader<'_> {
    /// Runs `parse` on ever more bytes from `offset` on, until they suffice. Also gives where it ended.
    fn parse_at<T>(
        &mut self,
        offset: u64,
        what: &str,
        parse: impl Fn(&mut Outline, &mut Bytes<'_>) -> Option<T>,
    ) -> Result<(T, u64)> {
        let most = self.context.limits.get(Limit::MetadataSize);
        let mut size = FIRST_LOOK.min(most);
        loop {
            let loaded = self.file.load(offset, size)?;
            let mut bytes = Bytes::new(&loaded, self.outline.kernel.endian);
            if let Some(parsed) = parse(&mut self.outline, &mut bytes) {
                return Ok((parsed, offset + (loaded.len() - bytes.rest.len()) as u64));
            }
            if (loaded.len() as u64) < size {
                return Err(malformed(what, offset));
            }
            let what = format!("unless it is damaged, the least size of {what}");
            self.context
                .limits
                .check(Limit::MetadataSize, size + 1, &what)
                .map_err(|it| it.at_byte(offset))?;
            size = (size * 8).min(most);
        }
    }

    /// Hands `error` to salvage, unless it is no fault of the file.
    fn step_over<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Limit) => {
                self.context.report.damage(error).map(|()| None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn add_option(&mut self, id: u16, data: &[u8], offset: u64) -> Result<()> {
        let data = Bytes::new(data, self.outline.kernel.endian);
        let added = self.outline.options.add(id, data, &self.context.report);
        self.step_over(added.ok_or_else(|| malformed(&format!("option {id}"), offset))).map(drop)
    }

    fn read_version_6(&mut self, start: u64) -> Result<()> {
        let (cpus, offset) = self.parse_at(start, "the description of the events", |outline, bytes| {
            outline.kernel.read_parts(bytes)?;
            outline.read_task_names(bytes)?;
            bytes.u32()
        })?;
        self.outline.options.cpu_count = Some(cpus);
        let (options, table) = self.parse_at(offset, "the list of options", |_, bytes| {
            let mut options = Vec::new();
            if bytes.rest.starts_with(b"options  \0") {
                bytes.c_string()?;
                while let id @ 1.. = bytes.u16()? {
                    options.push((id, bytes.sized32()?.to_vec()));
                }
            }
            Some(options)
        })?;
        let mut tables = vec![(table, String::new())];
        for (id, data) in options {
            let mut bytes = Bytes::new(&data, self.outline.kernel.endian);
            if id == id::BUFFER {
                let table = bytes.u64().ok_or_else(|| malformed("the option of an instance", offset));
                tables.extend(self.step_over(table)?.map(|table| (table, text_of(bytes.rest))));
            }
            self.add_option(id, &data, offset)?;
        }
        let mut cpus_in_all = 0;
        for (offset, name) in tables {
            if self.file.load(offset, 10)? == b"latency  \0" {
                return Err(only_text());
            }
            cpus_in_all += u64::from(cpus);
            self.context.limits.check(Limit::Streams, cpus_in_all, "the number of CPUs in all buffers")?;
            let buffer = self.parse_at(offset, "the table of the CPUs' data", |outline, bytes| {
                read_table(outline, bytes, cpus).map(|buffer| Buffer { offset, name: name.clone(), ..buffer })
            });
            let buffer = self.step_over(buffer)?;
            self.outline.buffers.extend(buffer.map(|(buffer, _)| buffer));
        }
        Ok(())
    }

    fn read_version_7(&mut self, first_section: u64, mut next: u64) -> Result<()> {
        let mut unpacker = Unpacker::new(self.outline.compression, self.context.limits)?;
        let mut seen = HashSet::new();
        let mut is_whole = next != 0;
        while next != 0 {
            let outcome = match seen.insert(next) {
                true => self.read_options(next, &mut unpacker, &mut seen),
                false => Err(malformed("the chain of options", next)),
            };
            let following = self.step_over(outcome)?;
            is_whole &= following.is_some();
            next = following.unwrap_or(0);
        }
        if is_whole && !self.outline.buffers.is_empty() {
            return Ok(());
        }
        // The options that lead to the events are written last, and a recording that was killed lacks them.
        let sections = recover::sections(self.file, first_section, self.outline.kernel.endian)?;
        if is_whole && sections.iter().all(|section| section.id != id::BUFFER) {
            return Ok(());
        }
        if is_whole || seen.is_empty() {
            self.context.report.damage(malformed("the chain of options", first_section))?;
        }
        for section in &sections {
            if section.id != id::BUFFER && seen.insert(section.offset) {
                let outcome = match section.id {
                    id::DONE => self.read_options(section.offset, &mut unpacker, &mut seen).map(drop),
                    id::HEADERS..=id::TASK_NAMES => self.read_part(section.id, section.offset, &mut unpacker),
                    _ => Ok(()),
                };
                self.step_over(outcome)?;
            }
        }
        recover::add_buffers(self.file, &sections, &mut self.outline)
    }

    fn section(&self, id: u16, offset: u64) -> Result<Section> {
        let Some(section) = Section::at(self.file, offset, self.outline.kernel.endian)? else {
            let cause = format!("the file ends before its section at byte {offset}");
            return Err(Error::invalid(codes::TRUNCATED, cause).at_byte(self.file.size()));
        };
        (section.id == id).then_some(section).ok_or_else(|| malformed("a section's header", offset))
    }

    fn content(&self, id: u16, offset: u64, unpacker: &mut Unpacker) -> Result<Vec<u8>> {
        let section = self.section(id, offset)?;
        let range = section.content();
        if range.end > self.file.size() {
            return Err(Error::invalid(codes::TRUNCATED, "the file ends inside a section").at_byte(offset));
        }
        let mut content = Vec::new();
        if section.is_compressed {
            let block = Block::at(self.file, range.start, self.outline.kernel.endian)?;
            let block = block.ok_or_else(|| malformed("a section", offset))?;
            unpacker.unpack(self.file, block, Limit::MetadataSize, &mut content)?;
        } else {
            self.context.limits.check(Limit::MetadataSize, section.size, "the size of a section")?;
            self.file.append(range, &mut content)?;
        }
        Ok(content)
    }

    /// Reads a section of options and the sections that they lead to. Returns where the next one is, or 0.
    fn read_options(&mut self, offset: u64, unpacker: &mut Unpacker, seen: &mut HashSet<u64>) -> Result<u64> {
        let content = self.content(id::DONE, offset, unpacker).map_err(|error| error.at_byte(offset))?;
        let mut options = Bytes::new(&content, self.outline.kernel.endian);
        let cut = || malformed("a section of options", offset);
        loop {
            let id = options.u16().ok_or_else(cut)?;
            let mut data = Bytes::new(options.sized32().ok_or_else(cut)?, options.endian);
            let outcome = match id {
                id::DONE => return data.u64().ok_or_else(cut),
                id::TEXT_BUFFER => Err(only_text()),
                id::BUFFER => read_buffer(data).ok_or_else(cut).and_then(|it| self.add_buffer(it, seen)),
                id::HEADERS..=id::TASK_NAMES => match data.u64().ok_or_else(cut)? {
                    part if seen.insert(part) => self.read_part(id, part, unpacker),
                    _ => Ok(()),
                },
                _ => self.add_option(id, data.rest, offset),
            };
            self.step_over(outcome)?;
        }
    }

    fn add_buffer(&mut self, mut buffer: Buffer, seen: &mut HashSet<u64>) -> Result<()> {
        if !seen.insert(buffer.offset) {
            return Err(malformed("the option of a buffer", buffer.offset));
        }
        let section = self.section(id::BUFFER, buffer.offset);
        buffer.is_compressed = match self.step_over(section)? {
            Some(section) => section.is_compressed,
            None => self.outline.compression != Compression::None,
        };
        self.outline.buffers.push(buffer);
        Ok(())
    }

    fn read_part(&mut self, id: u16, offset: u64, unpacker: &mut Unpacker) -> Result<()> {
        let content = self.content(id, offset, unpacker).map_err(|error| error.at_byte(offset))?;
        let bytes = &mut Bytes::new(&content, self.outline.kernel.endian);
        let kernel = &mut self.outline.kernel;
        let read = match id {
            id::HEADERS => kernel.read_headers(bytes),
            id::OWN_EVENTS => kernel.read_own_events(bytes),
            id::SYSTEMS => kernel.read_systems(bytes),
            id::SYMBOLS => kernel.read_symbols(bytes),
            id::CONSTANTS => kernel.read_constants(bytes),
            _ => self.outline.read_task_names(bytes),
        };
        read.ok_or_else(|| malformed("a section", offset))
    }
}

fn read_range(bytes: &mut Bytes<'_>) -> Option<Range<u64>> {
    let start = bytes.u64()?;
    Some(start..start.saturating_add(bytes.u64()?))
}

/// A buffer as version 6 lists it, without its name.
fn read_table(outline: &Outline, bytes: &mut Bytes<'_>, cpus: u32) -> Option<Buffer> {
    bytes.c_string().filter(|word| word == b"flyrecord")?;
    let cpus = (0..cpus).map(|cpu| Some((cpu as i32, read_range(bytes)?))).collect::<Option<_>>()?;
    // Old versions have the option, and name no clock here.
    let list = outline.options.clock.as_ref().and_then(|_| bytes.sized64());
    let clock = list.filter(|list| list.contains(&b'[')).map(chosen_clock).unwrap_or_default();
    let page_size = outline.kernel.page_size;
    Some(Buffer { offset: 0, name: String::new(), clock, page_size, is_compressed: false, cpus })
}

/// A buffer as the option of version 7 describes it.
fn read_buffer(mut bytes: Bytes<'_>) -> Option<Buffer> {
    let offset = bytes.u64()?;
    let name = text_of(bytes.c_string()?);
    let clock = chosen_clock(bytes.c_string()?);
    let page_size = bytes.u32()?;
    let cpus = (0..bytes.u32()?).map(|_| Some((bytes.i32()?, read_range(&mut bytes)?)));
    Some(Buffer { offset, name, clock, page_size, is_compressed: false, cpus: cpus.collect::<Option<_>>()? })
}
