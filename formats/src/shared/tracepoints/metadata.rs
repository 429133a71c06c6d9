//! The block in which a recording keeps what tracefs said of the kernel: descriptions, symbols and texts.
//!
//! trace.dat starts with it, and perf.data embeds it.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    bytes::{Bytes, Endian, text_of},
    description::{fields_of, id_of},
    tables::{Constants, Symbols},
};

pub(crate) const MAGIC: &[u8] = b"\x17\x08\x44tracing";
/// The system of the events that the tracer itself writes.
pub(super) const OWN_SYSTEM: &str = "ftrace";

#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) version: String,
    pub(crate) endian: Endian,
    /// The bytes of the kernel's `long`: 4 or 8.
    pub(crate) long_size: u8,
    pub(crate) page_size: u32,
    pub(super) symbols: Symbols,
    pub(super) constants: Constants,
    /// By id: an event's system and its description.
    pub(super) events: BTreeMap<u64, (Arc<str>, Vec<u8>)>,
}

/// Each method that reads gives `None` if its part is cut or malformed.
impl Metadata {
    /// Reads the magic number and what follows it in every version, and sets the byte order of `bytes`.
    pub(crate) fn read_start(bytes: &mut Bytes<'_>) -> Option<Self> {
        bytes.take(MAGIC.len()).filter(|magic| *magic == MAGIC)?;
        let version = text_of(bytes.c_string()?);
        bytes.endian = *[Endian::Little, Endian::Big].get(usize::from(bytes.u8()?))?;
        let long_size = bytes.u8().filter(|size| matches!(size, 4 | 8))?;
        Some(Self { version, endian: bytes.endian, long_size, page_size: bytes.u32()?, ..Self::default() })
    }

    /// Reads the parts that follow each other where the file has no sections.
    pub(crate) fn read_parts(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        self.read_headers(bytes)?;
        self.read_own_events(bytes)?;
        self.read_systems(bytes)?;
        self.read_symbols(bytes)?;
        self.read_constants(bytes)
    }

    pub(crate) fn read_headers(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        bytes.c_string().filter(|name| name == b"header_page")?;
        let page = text_of(bytes.sized64()?);
        // The file's own figure is that of the recording program, which may be a 32-bit one on a 64-bit kernel.
        if let Some(commit) = fields_of(&page).ok()?.iter().find(|field| field.name == "commit") {
            self.long_size = matches!(commit.size, 4 | 8).then_some(commit.size as u8)?;
        }
        bytes.c_string().filter(|name| name == b"header_event")?;
        bytes.sized64().map(drop)
    }

    pub(crate) fn read_own_events(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        self.read_events(&OWN_SYSTEM.into(), bytes)
    }

    pub(crate) fn read_systems(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        for _ in 0..bytes.u32()? {
            self.read_events(&text_of(bytes.c_string()?).into(), bytes)?;
        }
        Some(())
    }

    pub(crate) fn read_symbols(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        self.symbols = Symbols::new(bytes.sized32()?);
        Some(())
    }

    pub(crate) fn read_constants(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        self.constants = Constants::new(bytes.sized32()?);
        Some(())
    }

    fn read_events(&mut self, system: &Arc<str>, bytes: &mut Bytes<'_>) -> Option<()> {
        for _ in 0..bytes.u32()? {
            let text = bytes.sized64()?;
            self.events.extend(id_of(text).map(|id| (id, (Arc::clone(system), text.to_vec()))));
        }
        Some(())
    }

    /// The descriptions of all events, if there are any.
    pub(crate) fn text(&self) -> Option<Vec<u8>> {
        let texts: Vec<_> = self.events.values().map(|(_, text)| &text[..]).collect();
        (!texts.is_empty()).then(|| texts.join(&b'\n'))
    }
}
