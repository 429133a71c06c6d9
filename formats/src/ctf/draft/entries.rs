//! The `metadata` file of the proposal: packets whose events are null-terminated pieces of text.

use tracebridge_core::{Error, Limit, Limits, Result, codes};

use super::packet::{HEADER, Header, PAGE};
use crate::ctf::metadata::{MetadataText, Packetized, text_of, tree::Dialect};

/// How much text we put in a packet, unless one entry has more.
const PACKET_TEXT: usize = 16 * PAGE - HEADER;

/// The session id, which takes the place of the UUID of later dialects.
pub(crate) fn session_of(uuid: [u8; 16]) -> u32 {
    u128::from_be_bytes(uuid) as u32
}

/// The UUID that stands for `session`.
pub(crate) fn uuid_of(session: u32) -> [u8; 16] {
    u128::from(session).to_be_bytes()
}

/// The text in `file`. An entry ends a line, unless it ends inside a word or a quoted name.
pub(crate) fn unpack(file: &[u8], limits: &Limits) -> Result<MetadataText> {
    let first = Header::read(file).map_err(|error| error.at_byte(0))?;
    let mut joined = Vec::new();
    let damage = match join(file, &first, limits, &mut joined) {
        Err(error) if joined.is_empty() => return Err(error),
        joined => joined.err(),
    };
    let mut text = Vec::with_capacity(joined.len());
    let mut place = Place::Code;
    let mut entries = joined.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).peekable();
    while let Some(entry) = entries.next() {
        place = entry.iter().fold(place, Place::after);
        text.extend(entry);
        let goes_on = entries.peek().is_some_and(|next| place.is_inside_token(entry, next));
        if !goes_on && !entry.ends_with(b"\n") {
            text.push(b'\n');
            place = place.after(&b'\n');
        }
    }
    let text = text_of(&text);
    let packets = Packetized { byte_order: first.byte_order, uuid: uuid_of(first.session), head: None };
    Ok(MetadataText { dialect: Dialect::Draft, text, packets: Some(packets), damage })
}

/// What a point of the text lies in.
#[derive(Clone, Copy)]
enum Place {
    Code,
    AfterSlash,
    LineComment,
    BlockComment,
    AfterStarInComment,
    Quotes,
    AfterBackslash,
}

impl Place {
    fn after(self, byte: &u8) -> Self {
        match (self, byte) {
            (Self::AfterSlash, b'/') => Self::LineComment,
            (Self::AfterSlash, b'*') => Self::BlockComment,
            (Self::Code | Self::AfterSlash, b'"') | (Self::AfterBackslash, _) => Self::Quotes,
            (Self::Code, b'/') => Self::AfterSlash,
            (Self::AfterSlash, _)
            | (Self::LineComment, b'\n')
            | (Self::AfterStarInComment, b'/')
            | (Self::Quotes, b'"') => Self::Code,
            (Self::BlockComment | Self::AfterStarInComment, b'*') => Self::AfterStarInComment,
            (Self::AfterStarInComment, _) => Self::BlockComment,
            (Self::Quotes, b'\\') => Self::AfterBackslash,
            _ => self,
        }
    }

    /// Whether a line break here, between `entry` and `next`, would cut a token in two.
    fn is_inside_token(self, entry: &[u8], next: &[u8]) -> bool {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        match self {
            Self::Code => entry.last().is_some_and(is_word) && next.first().is_some_and(is_word),
            Self::AfterStarInComment => next.starts_with(b"/"),
            Self::AfterSlash | Self::Quotes | Self::AfterBackslash => true,
            Self::LineComment | Self::BlockComment => false,
        }
    }
}

/// Appends the content of each packet to `joined`, up to the first damage.
fn join(file: &[u8], first: &Header, limits: &Limits, joined: &mut Vec<u8>) -> Result<()> {
    let mut at = 0;
    while let Some(rest) = file.get(at..).filter(|rest| rest.iter().any(|&byte| byte != 0)) {
        let whole = joined.len();
        let size = append(rest, first, limits, joined).inspect_err(|_| joined.truncate(whole));
        at += size.map_err(|error| error.at_byte(at as u64).skipping(rest.len() as u64, 0))?;
    }
    Ok(())
}

/// Appends the content of the packet that `bytes` start with, and returns the packet's size.
fn append(bytes: &[u8], first: &Header, limits: &Limits, joined: &mut Vec<u8>) -> Result<usize> {
    let header = Header::read(bytes)?;
    header.check_identity(first.byte_order, first.session)?;
    let stored = bytes.get(HEADER..header.content_size as usize).ok_or_else(|| {
        let cause = format!("a metadata packet needs {} bytes, {} remain", header.content_size, bytes.len());
        Error::invalid(codes::TRUNCATED, cause)
    })?;
    header.open(stored, limits, joined)?;
    limits.check(Limit::MetadataSize, joined.len() as u64, "the metadata's size")?;
    Ok(header.packet_size as usize)
}

/// The file for `text`, with an entry for each paragraph. Its packets are like `header`.
pub(crate) fn pack(text: &str, mut header: Header) -> Result<Vec<u8>> {
    let (mut file, mut content) = (Vec::new(), Vec::new());
    let mut entries = text.split_inclusive("\n\n").peekable();
    while let Some(entry) = entries.next() {
        content.extend(entry.bytes().chain([0]));
        if entries.peek().is_none_or(|next| content.len() + next.len() >= PACKET_TEXT) {
            file.extend(header.pack(&content, PAGE)?);
            header.count = header.count.wrapping_add(1);
            content.clear();
        }
    }
    Ok(file)
}
