//! What perf itself says of a recording: its counters and their names, the machine, and the tracepoints.
//!
//! A file has this in its header and its *features*. A pipe has it in records before the kernel's.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Error, Limit, Limits, Result, codes,
    model::{Clock, EnvValue},
};

use super::{
    attr::{self, Attr, Attrs, has},
    record::{Record, kind},
};
use crate::shared::tracepoints::{
    bytes::{Bytes, Endian, text_of, until_nul},
    clock,
    metadata::Metadata,
};

pub mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_IDS: u64 = 2;
    pub const HOSTNAME: u64 = 3;
    pub const RELEASE: u64 = 4;
    pub const VERSION: u64 = 5;
    pub const ARCHITECTURE: u64 = 6;
    pub const CPU_COUNT: u64 = 7;
    pub const CPU_MODEL: u64 = 8;
    pub const COMMAND: u64 = 11;
    pub const EVENT_NAMES: u64 = 12;
    pub const FOLDER: u64 = 24;
    pub const COMPRESSED: u64 = 27;
    pub const CLOCK_DATA: u64 = 29;
}

/// The bit of `misc` that says that a build id states its length.
const BUILD_ID_HAS_SIZE: u16 = 1 << 15;
/// The kind of an update that renames a counter.
const UPDATE_NAME: u64 = 2;
/// About what a counter, and an entry of a table, cost in memory.
const ATTR_BYTES: usize = 1024;
const ENTRY_BYTES: usize = 32;

#[derive(Default)]
pub struct Session {
    pub endian: Endian,
    pub attrs: Attrs,
    pub kernel: Metadata,
    pub environment: Vec<(&'static str, EnvValue)>,
    /// By the file's name, in hexadecimal.
    pub build_ids: FxHashMap<Vec<u8>, String>,
    pub is_compressed: bool,
    /// The nanoseconds from 1970 to the start of its clock.
    date: Option<i128>,
    /// The bytes of all that it was told.
    size: u64,
}

pub fn malformed(what: &str) -> Error {
    Error::invalid(codes::BAD_METADATA, format!("{what} is cut or malformed"))
}

fn string(bytes: &mut Bytes<'_>) -> Option<String> {
    bytes.sized32().map(text_of)
}

impl Session {
    pub fn new(endian: Endian) -> Self {
        Self { endian, ..Self::default() }
    }

    pub fn clock(&self) -> Clock {
        let mut clock = clock::named(self.attrs.list.first().map_or("perf", Attr::clock));
        if let Some(date) = self.date.filter(|_| !clock.unix_epoch) {
            clock::set_date(&mut clock, date);
        }
        clock
    }

    /// Counts `bytes` more of metadata against the limit.
    pub fn grow(&mut self, bytes: u64, limits: &Limits) -> Result<()> {
        self.size = self.size.saturating_add(bytes);
        let tables = self.attrs.list.len() * ATTR_BYTES + self.attrs.id_count() * ENTRY_BYTES;
        limits.check(
            Limit::MetadataSize,
            self.size.saturating_add(tables as u64),
            "the size of perf's metadata",
        )
    }

    pub fn add_attr(&mut self, attr: &[u8], ids: &[u8]) -> Result<()> {
        let attr = Attr::parse(attr, self.endian).ok_or_else(|| malformed("the description of a counter"))?;
        if attr.sample_type & !has::ALL != 0 {
            let cause =
                format!("samples have parts that this release does not know: {:#x}", attr.sample_type);
            return Err(Error::unsupported(cause).remedy("unless the file is damaged, record without them"));
        }
        self.attrs.add(attr, Bytes::new(ids, self.endian));
        Ok(())
    }

    /// Takes in a record of perf's own. Those that say nothing about events are passed over.
    pub fn add_record(&mut self, record: Record<'_>, limits: &Limits) -> Result<()> {
        let mut body = record.body;
        let read = match record.header.kind {
            kind::ATTR => {
                let size = self.endian.u32(body.rest, 4).map_or(0, |size| size as usize).max(attr::SMALLEST);
                let attr = body.take(size).ok_or_else(|| malformed("the description of a counter"))?;
                self.add_attr(attr, body.rest).map(Some)?
            }
            kind::EVENT_TYPE => body.u64().map(|config| self.name_by_config(config, body.rest)),
            kind::EVENT_UPDATE => self.update(body),
            kind::BUILD_ID => self.add_build_id(record),
            kind::FEATURE => body.u64().and_then(|id| self.read_feature(id, body)),
            _ => return Ok(()),
        };
        read.ok_or_else(|| malformed(&format!("a record of type {}", record.header.kind)))?;
        self.grow(record.header.size as u64, limits)
    }

    /// Gives `None` if it is malformed.
    pub fn read_feature(&mut self, id: u64, mut bytes: Bytes<'_>) -> Option<()> {
        let text = |mut bytes| string(&mut bytes).map(EnvValue::Text);
        let (key, value) = match id {
            feature::HOSTNAME => ("hostname", text(bytes)?),
            feature::RELEASE => ("kernel_release", text(bytes)?),
            feature::VERSION => ("tracer_version", text(bytes)?),
            feature::ARCHITECTURE => ("machine", text(bytes)?),
            feature::CPU_MODEL => ("cpu_model", text(bytes)?),
            feature::CPU_COUNT => ("cpu_count", EnvValue::Integer(bytes.u32()?.into())),
            feature::COMMAND => {
                let words: Vec<_> = (0..bytes.u32()?).map(|_| string(&mut bytes)).collect::<Option<_>>()?;
                ("command", EnvValue::Text(words.join(" ")))
            }
            _ => return self.read_table(id, bytes),
        };
        self.environment.retain(|(known, _)| *known != key);
        self.environment.extend((value != EnvValue::Text(String::new())).then_some((key, value)));
        Some(())
    }

    fn read_table(&mut self, id: u64, mut bytes: Bytes<'_>) -> Option<()> {
        match id {
            feature::TRACING_DATA => {
                self.kernel = Metadata::read_start(&mut bytes)?;
                self.kernel.read_parts(&mut bytes)?;
            }
            feature::BUILD_IDS => {
                while !bytes.rest.is_empty() {
                    let record = Record::of(bytes.rest, self.endian)?;
                    self.add_build_id(record)?;
                    bytes.take(record.header.size)?;
                }
            }
            feature::EVENT_NAMES => self.read_names(bytes)?,
            feature::COMPRESSED => self.is_compressed = true,
            feature::CLOCK_DATA => {
                bytes.take(8)?;
                self.date = Some(i128::from(bytes.u64()?) - i128::from(bytes.u64()?));
            }
            _ => {}
        }
        Some(())
    }

    fn read_names(&mut self, mut bytes: Bytes<'_>) -> Option<()> {
        let (count, attr_size) = (bytes.u32()?, bytes.u32()?);
        for position in 0..count as usize {
            bytes.items(attr_size.into(), 1)?;
            let id_count = bytes.u32()?;
            let name = string(&mut bytes)?;
            let first_id = self.endian.u64(bytes.items(id_count.into(), 8)?, 0);
            let index = first_id.and_then(|id| self.attrs.index_of_id(id)).unwrap_or(position);
            if let Some(attr) = self.attrs.list.get_mut(index) {
                attr.name = Some(name);
            }
        }
        Some(())
    }

    /// Old versions name a counter by its `config` alone.
    fn name_by_config(&mut self, config: u64, name: &[u8]) {
        let is_meant = |attr: &&mut Attr| attr.config == config && attr.name.is_none();
        if let Some(attr) = self.attrs.list.iter_mut().find(is_meant) {
            attr.name = Some(text_of(name));
        }
    }

    fn update(&mut self, mut body: Bytes<'_>) -> Option<()> {
        let (what, id) = (body.u64()?, body.u64()?);
        if let Some(index) = self.attrs.index_of_id(id).filter(|_| what == UPDATE_NAME) {
            self.attrs.list[index].name = Some(text_of(body.rest));
        }
        Some(())
    }

    fn add_build_id(&mut self, Record { header, mut body }: Record<'_>) -> Option<()> {
        let _pid = body.i32()?;
        let id = body.take(24)?;
        let size = if header.misc & BUILD_ID_HAS_SIZE != 0 { id[20].min(20) } else { 20 };
        self.build_ids.insert(until_nul(body.rest).to_vec(), hex::encode(&id[..size.into()]));
        Some(())
    }
}
