//! Gets the text out of a `metadata` file, and tells its dialect.
//!
//! Packets are joined before anything is lexed, because a token can straddle two of them.

use serde::{Deserialize, Serialize};
use tracebridge_core::{Error, Result, codes, to_utf8};

use super::tree::{ByteOrder, Dialect};

const MAGIC: u32 = 0x75D1_1D57;
/// The size of a 1.8 packet's head, which LTTng also puts before CTF 2 text.
const HEAD: usize = 37;
/// The least size of a CTF 2 packet's head, whose last field gives its size.
const LONG_HEAD: usize = 44;
/// What leads each fragment of CTF 2.
pub(super) const RECORD_SEPARATOR: char = '\x1e';

/// The text of a `metadata` file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MetadataText {
    pub(crate) dialect: Dialect,
    pub(crate) text: String,
    /// How it was packetized, if it was.
    pub(crate) packets: Option<Packetized>,
    /// Why the text stops before the file does. Parsing reports it.
    pub(crate) damage: Option<Error>,
}

/// What the heads of metadata packets say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packetized {
    pub(crate) byte_order: ByteOrder,
    pub(crate) uuid: [u8; 16],
    /// That of the first packet, unless it is the one of the text's dialect.
    pub(crate) head: Option<HeadForm>,
}

/// The version that a packet's head states, and its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeadForm {
    pub(crate) major: u8,
    pub(crate) size: usize,
}

impl HeadForm {
    pub(crate) fn usual(dialect: Dialect) -> Self {
        if dialect == Dialect::V2 {
            Self { major: 2, size: LONG_HEAD }
        } else {
            Self { major: 1, size: HEAD }
        }
    }

    /// Whether a packet of `packet_size` bytes can have such a head.
    pub(crate) fn fits(self, packet_size: usize) -> bool {
        matches!((self.major, self.size), (1 | 2, HEAD) | (2, LONG_HEAD..)) && self.size < packet_size
    }
}

/// The text in `file`, without packet heads, a byte order mark or trailing zeros.
pub(crate) fn unpack(file: &[u8]) -> Result<MetadataText> {
    let (text, mut packets, damage) = match byte_order_of(file, MAGIC) {
        Some(byte_order) => {
            let first = Packet::read(file, byte_order).map_err(|error| error.at_byte(0))?;
            let packets = Packetized {
                byte_order,
                uuid: first.uuid,
                head: Some(HeadForm { major: first.major, size: first.head }),
            };
            let mut joined = Vec::with_capacity(file.len());
            let damage = join(file, packets, &mut joined).err();
            (decode(&joined), Some(packets), damage)
        }
        None => (decode(file), None, None),
    };
    let is_json = text.trim_start().starts_with([RECORD_SEPARATOR, '{']);
    let dialect = if is_json { Dialect::V2 } else { Dialect::V1 };
    if let Some(packets) = &mut packets {
        packets.head.take_if(|head| *head == HeadForm::usual(dialect));
    }
    Ok(MetadataText { dialect, text, packets, damage })
}

/// The byte order in which `bytes` start with `magic`, if they do.
pub(crate) fn byte_order_of(bytes: &[u8], magic: u32) -> Option<ByteOrder> {
    match *bytes.first_chunk()? {
        start if start == magic.to_le_bytes() => Some(ByteOrder::Little),
        start if start == magic.to_be_bytes() => Some(ByteOrder::Big),
        _ => None,
    }
}

/// Appends the content of each packet to `text`, up to the first damage.
fn join(file: &[u8], first: Packetized, text: &mut Vec<u8>) -> Result<()> {
    let mut at = 0;
    while let Some(rest) = file.get(at..).filter(|rest| rest.iter().any(|&byte| byte != 0)) {
        let placed = |error: Error| error.at_byte(at as u64).skipping(rest.len() as u64, 0);
        let packet = Packet::read(rest, first.byte_order).map_err(placed)?;
        if packet.uuid != first.uuid {
            return Err(placed(Error::invalid(
                codes::BAD_METADATA,
                "a metadata packet has another trace's UUID",
            )));
        }
        text.extend_from_slice(&rest[packet.head.min(rest.len())..packet.content.min(rest.len())]);
        if packet.content > rest.len() {
            let cause = format!("a metadata packet needs {} bytes, {} remain", packet.content, rest.len());
            return Err(Error::invalid(codes::TRUNCATED, cause).at_byte(at as u64));
        }
        at += packet.total;
    }
    Ok(())
}

/// The head of a metadata packet, with sizes in bytes.
struct Packet {
    uuid: [u8; 16],
    major: u8,
    head: usize,
    content: usize,
    total: usize,
}

impl Packet {
    fn read(bytes: &[u8], byte_order: ByteOrder) -> Result<Self> {
        let Some(head) = bytes.first_chunk::<HEAD>() else {
            let cause = format!("a metadata packet's head needs {HEAD} bytes, {} remain", bytes.len());
            return Err(Error::invalid(codes::TRUNCATED, cause));
        };
        let word = |at: usize| {
            let word = bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
            match byte_order {
                ByteOrder::Little => u32::from_le_bytes(word),
                ByteOrder::Big => u32::from_be_bytes(word),
            }
        };
        if word(0) != MAGIC {
            let cause = format!("a metadata packet starts with {:#010X}, not {MAGIC:#010X}", word(0));
            return Err(Error::invalid(codes::BAD_MAGIC, cause));
        }
        let [.., compression, encryption, checksum, major, minor] = *head;
        if !matches!((major, minor), (1, 8) | (2, 0)) {
            let cause = format!("a metadata packet has version {major}.{minor}, not 1.8 or 2.0");
            return Err(Error::invalid(codes::BAD_METADATA, cause)
                .remedy("if a tracer from before CTF 1.8 wrote it, read it with a tool of that time"));
        }
        if [compression, encryption, checksum] != [0; 3] {
            return Err(Error::unsupported(format!(
                "a metadata packet has compression scheme {compression}, encryption scheme {encryption} \
                 and checksum scheme {checksum}, where only 0 is supported"
            )));
        }
        let (content, total) = (word(24) as usize, word(28) as usize);
        // Four bytes of text in place of the head's size make a number far beyond the content's.
        let stated = word(LONG_HEAD - 4) as usize;
        let is_long = major == 2 && (LONG_HEAD * 8..=content).contains(&stated);
        let head_bits = if is_long { stated } else { HEAD * 8 };
        if content < head_bits || total < content || (head_bits | content | total) % 8 != 0 {
            let cause = format!(
                "a metadata packet of {total} bits can't hold {content} bits of content, \
                 of which {head_bits} are its head, in whole bytes"
            );
            return Err(Error::invalid(codes::BAD_SIZE, cause));
        }
        let uuid = std::array::from_fn(|index| head[4 + index]);
        Ok(Self { uuid, major, head: head_bits / 8, content: content / 8, total: total / 8 })
    }
}

/// The text of a whole file, which an editor may have saved as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let mut text = text_of(&to_utf8(bytes).0);
    text.truncate(text.trim_end_matches('\0').len());
    text
}

/// Reads UTF-8, and any other byte as Latin-1, so that names that differ stay different.
pub(crate) fn text_of(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
    }
    text
}
