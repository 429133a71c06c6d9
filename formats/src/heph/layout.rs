//! The bytes of a packet, in Heph's own terms. Every number is big-endian.

use tracebridge_core::{Error, Result, codes, short};

pub const OPTION_MAGIC: [u8; 4] = 0x75d1_1d4d_u32.to_be_bytes();
pub const EVENT_MAGIC: [u8; 4] = 0xc1fc_1fb7_u32.to_be_bytes();
/// The magic and the size, with which every packet starts.
pub const PREFIX: usize = 8;
/// The bytes of an event packet before its description.
pub const EVENT_HEADER: usize = 40;
/// Where an event packet has its counter.
pub const COUNTER: std::ops::Range<usize> = 12..16;
/// An event with an empty description and no attributes.
pub const SMALLEST_EVENT: usize = EVENT_HEADER + 2;
/// The name of the only option that Heph defines.
pub const EPOCH: &str = "epoch";
/// An epoch packet with nothing after its value.
pub const BARE_EPOCH: usize = PREFIX + 2 + EPOCH.len() + 8;
/// Follows the value of an epoch packet that carries a piece of the origin record.
pub const ORIGIN_TAG: &[u8] = b"\x89TBo";

pub fn starts_with_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(&EVENT_MAGIC) || bytes.starts_with(&OPTION_MAGIC)
}

/// Where the first thing that looks like a packet starts.
pub fn find_magic(bytes: &[u8]) -> Option<usize> {
    memchr::memchr2_iter(EVENT_MAGIC[0], OPTION_MAGIC[0], bytes).find(|&at| starts_with_magic(&bytes[at..]))
}

/// The type of an attribute, as its tag byte: a scalar's number, plus `ARRAY` for an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    const ARRAY: u8 = 0x80;
    pub const UNSIGNED: Self = Self(1);
    pub const SIGNED: Self = Self(2);
    pub const FLOAT: Self = Self(3);
    pub const TEXT: Self = Self(4);
    pub const ALL: [Self; 8] =
        [Self(1), Self(2), Self(3), Self(4), Self(0x81), Self(0x82), Self(0x83), Self(0x84)];

    pub fn from_tag(tag: u8) -> Option<Self> {
        Self::ALL.contains(&Self(tag)).then_some(Self(tag))
    }

    pub fn tag(self) -> u8 {
        self.0
    }

    /// Its position in [`Kind::ALL`].
    pub fn index(self) -> usize {
        usize::from(self.element().0 - 1) + 4 * usize::from(self.is_array())
    }

    pub fn is_array(self) -> bool {
        self.0 & Self::ARRAY != 0
    }

    #[inline]
    pub fn is_number(self) -> bool {
        self.0 < Self::TEXT.0
    }

    pub fn element(self) -> Self {
        Self(self.0 & !Self::ARRAY)
    }

    pub fn array(self) -> Self {
        Self(self.0 | Self::ARRAY)
    }
}

/// The fixed fields of an event packet.
#[derive(Clone, Copy, Debug)]
pub struct EventHeader {
    pub stream: u32,
    pub counter: u32,
    pub substream: u64,
    pub start: u64,
    pub end: u64,
}

impl EventHeader {
    /// Splits an event packet into these fields and its body: the description and the attributes.
    #[inline]
    pub fn split(packet: &[u8]) -> Option<(Self, &[u8])> {
        let (header, body) = packet.split_first_chunk::<EVENT_HEADER>()?;
        let word = |index: usize| u64::from_be_bytes(header.as_chunks().0[index]);
        let (stream, counter) = ((word(1) >> 32) as u32, word(1) as u32);
        Some((Self { stream, counter, substream: word(2), start: word(3), end: word(4) }, body))
    }

    /// Appends the start of a packet whose size is still 0.
    #[inline]
    pub fn put(self, out: &mut Vec<u8>) {
        let magic = u64::from(u32::from_be_bytes(EVENT_MAGIC)) << 32;
        let ids = u64::from(self.stream) << 32 | u64::from(self.counter);
        short::append_with::<EVENT_HEADER>(out, |room| {
            for (bytes, word) in
                room.as_chunks_mut().0.iter_mut().zip([magic, ids, self.substream, self.start, self.end])
            {
                *bytes = word.to_be_bytes();
            }
            EVENT_HEADER
        });
    }
}

/// What a metadata packet sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting<'a> {
    /// The epoch, and the bytes after it, which Heph's tools ignore.
    Epoch(u64, &'a [u8]),
    /// The name and value of any other option.
    Other(&'a str, &'a [u8]),
}

impl<'a> Setting<'a> {
    pub fn parse(packet: &'a [u8]) -> Result<Self> {
        let mut body = Body(&packet[PREFIX..]);
        let name = body.name("an option's name")?;
        if name != EPOCH {
            return Ok(Self::Other(name, body.0));
        }
        let epoch = body.number().ok_or_else(|| malformed("the epoch runs past the end of its packet"))?;
        Ok(Self::Epoch(epoch, body.0))
    }

    /// The piece of an origin record that it carries, if any.
    pub fn origin(self) -> Option<&'a [u8]> {
        match self {
            Self::Epoch(_, extra) => extra.strip_prefix(ORIGIN_TAG),
            Self::Other(..) => None,
        }
    }
}

/// What is left of a packet.
#[derive(Clone, Copy, Debug)]
pub struct Body<'a>(pub &'a [u8]);

impl<'a> Body<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        Some(u16::from_be_bytes(*self.take(2)?.first_chunk()?).into())
    }

    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        Some(u64::from_be_bytes(*self.take(8)?.first_chunk()?))
    }

    /// The next string, whose encoding is not checked.
    #[inline]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    /// The next string, or an error that calls it `what`.
    pub fn name(&mut self, what: &str) -> Result<&'a str> {
        let bytes =
            self.string().ok_or_else(|| malformed(format!("{what} runs past the end of its packet")))?;
        str::from_utf8(bytes).map_err(|error| {
            malformed(format!("{what} is not UTF-8: it holds the byte {:#04x}", bytes[error.valid_up_to()]))
        })
    }

    fn skip_value(&mut self, kind: Kind) -> Result<()> {
        let cut = || malformed("an attribute's value runs past the end of its packet");
        let count = if kind.is_array() { self.count().ok_or_else(cut)? } else { 1 };
        if kind.element().is_number() {
            return self.take(8 * count).map(drop).ok_or_else(cut);
        }
        (0..count).try_for_each(|_| self.name("an attribute's text").map(drop))
    }
}

/// One attribute of an event, with its value as it is stored.
pub struct Attribute<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub value: &'a [u8],
}

/// Checks every byte of an event's body, shows `visit` each attribute, and returns the description.
pub fn walk_event<'a>(body: &'a [u8], mut visit: impl FnMut(Attribute<'a>)) -> Result<&'a str> {
    let mut body = Body(body);
    let description = body.name("the event's description")?;
    while !body.0.is_empty() {
        let name = body.name("an attribute's name")?;
        let tag = body.take(1).ok_or_else(|| malformed("the packet ends before an attribute's type"))?[0];
        let kind = Kind::from_tag(tag)
            .ok_or_else(|| malformed(format!("an attribute has the unknown type {tag:#04x}")))?;
        let start = body.0;
        body.skip_value(kind)?;
        visit(Attribute { name, kind, value: &start[..start.len() - body.0.len()] });
    }
    Ok(description)
}

/// Writes the size of a whole packet into it.
#[inline]
pub fn fill_in_size(packet: &mut [u8]) -> Result<()> {
    let size = u32::try_from(packet.len())
        .map_err(|_| cannot_hold(&format!("a packet of {} bytes", packet.len())))?;
    packet[4..PREFIX].copy_from_slice(&size.to_be_bytes());
    Ok(())
}

/// Appends a string with its length.
#[inline(always)]
pub fn put_string(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    if !short::is_utf8(text) {
        return Err(cannot_hold("a text that is not UTF-8"));
    }
    put_count(out, text.len() as u64, "bytes in a text")?;
    short::append(out, text);
    Ok(())
}

/// Appends the length of a string or an array, which counts `what`.
#[inline(always)]
pub fn put_count(out: &mut Vec<u8>, count: u64, what: &str) -> Result<()> {
    let count = u16::try_from(count).map_err(|_| cannot_hold(&format!("{count} {what}")))?;
    out.extend_from_slice(&count.to_be_bytes());
    Ok(())
}

#[cold]
fn malformed(cause: impl Into<String>) -> Error {
    Error::invalid(codes::BAD_EVENT, cause)
}

/// The error for a trace that was announced as fit for Heph, and is not.
#[cold]
pub fn cannot_hold(what: &str) -> Error {
    Error::unsupported(format!("a Heph file cannot hold {what}"))
        .remedy("if the trace was edited, remove its `format`, so that it is converted as a foreign one")
}
