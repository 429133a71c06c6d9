//! Compares LTTng's `index/FILE.idx` with the packets. Reading never relies on an index.

use std::sync::Arc;

use tracebridge_core::{Error, Result, codes};

use super::{
    fields::Reading,
    file::{Buffer, DataFile},
    packet::Packet,
};

pub(super) const MAGIC: [u8; 4] = 0xC1F1_DCC1_u32.to_be_bytes();
const HEAD_BYTES: u64 = 16;
/// The words that an entry has in every version.
const WORDS: usize = 7;
const REMEDY: &str = "the events are read without it, but delete it before other tools read the trace";

/// The index of one stream file. Only its first fault is reported.
#[derive(Clone, Debug)]
pub(super) struct IndexCheck {
    file: Arc<DataFile>,
    entry_size: u64,
    has_failed: bool,
}

impl IndexCheck {
    /// Reads the index's head. The error is for a warning.
    pub(super) fn open(file: &Arc<DataFile>, buffer: &mut Buffer) -> Result<Self> {
        let head = buffer.get(file, 0, HEAD_BYTES as usize)?;
        let entry_size = match head.as_chunks() {
            ([MAGIC, _, _, size], _) => u32::from_be_bytes(*size).into(),
            _ => return Err(fault(file, 0, "it does not start as a packet index does".into())),
        };
        if entry_size < 8 * WORDS as u64 {
            return Err(fault(file, 12, format!("the index's entries have only {entry_size} bytes")));
        }
        Ok(Self { file: Arc::clone(file), entry_size, has_failed: false })
    }

    /// A warning if the entry `number` is not that of `packet`, in a file with `skipped` first bytes.
    pub(super) fn check(
        &mut self,
        number: u64,
        packet: &Packet,
        skipped: u64,
        buffer: &mut Buffer,
    ) -> Result<Option<Error>> {
        if self.has_failed {
            return Ok(None);
        }
        let at = HEAD_BYTES + number * self.entry_size;
        let cause = if number < self.entries() {
            difference(buffer.padded(&self.file, at, 8 * WORDS, 4096)?, packet, skipped)
        } else {
            Some(format!("the index ends before the packet at byte {}", packet.offset))
        };
        self.has_failed = cause.is_some();
        Ok(cause.map(|cause| fault(&self.file, at.min(self.file.size), cause)))
    }

    /// A warning if the index lists more than the `packets` of its file.
    pub(super) fn check_end(self, packets: u64) -> Option<Error> {
        let entries = self.entries();
        (!self.has_failed && entries > packets).then(|| {
            let cause = format!("the index lists {entries} packets, and the stream file has {packets}");
            fault(&self.file, HEAD_BYTES + packets * self.entry_size, cause)
                .remedy("if the stream file was cut short, copy it again")
        })
    }

    fn entries(&self) -> u64 {
        (self.file.size - HEAD_BYTES) / self.entry_size
    }
}

fn difference(entry: &[u8], packet: &Packet, skipped: u64) -> Option<String> {
    let whole = |reading: Option<Reading>| Some(reading.filter(|reading| reading.is_whole())?.value);
    let actual = [
        ("offset", Some(packet.offset - skipped)),
        ("size in bits", packet.size.checked_mul(8)),
        ("content size", Some(packet.events.end)),
        ("begin time", whole(packet.begin)),
        ("end time", whole(packet.end)),
        ("count of discarded events", whole(packet.discarded)),
    ];
    let listed = entry.as_chunks().0.iter().map(|&word| u64::from_be_bytes(word));
    actual.into_iter().zip(listed).find_map(|((what, actual), listed)| {
        let actual = actual.filter(|&actual| actual != listed)?;
        Some(format!(
            "the index gives {listed} as the {what} of the packet at byte {}, not {actual}",
            packet.offset
        ))
    })
}

fn fault(file: &DataFile, offset: u64, cause: String) -> Error {
    file.blame(offset, Error::invalid(codes::BAD_INDEX, cause).remedy(REMEDY))
}
