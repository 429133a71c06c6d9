//! The 48-byte packet header of the proposal, and the compression and checksum of what follows it.
//!
//! Every field lies on its natural alignment, so the packed layout is the same.

use std::io::{Read, Write};

use md5::{Digest, Md5};
use sha1::Sha1;
use tracebridge_core::{Error, Limit, Limits, Result, codes};

use crate::ctf::metadata::{byte_order_of, tree::ByteOrder};

pub(crate) const MAGIC: u32 = 0xC1FC_1FC1;
/// The size of a header in bytes.
pub(crate) const HEADER: usize = 48;
/// A header is aligned on a page, so we pad packets to a multiple of this.
pub(crate) const PAGE: usize = 4096;

/// How a packet's content is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Compression {
    #[default]
    None = 0,
    Bzip2 = 1,
    Gzip = 2,
}

/// How a packet's content is summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Checksum {
    #[default]
    None = 0,
    Md5 = 1,
    Sha1 = 2,
}

impl Compression {
    /// In the order of their numbers.
    pub(crate) const ALL: [(&str, Self); 3] =
        [("none", Self::None), ("bzip2", Self::Bzip2), ("gzip", Self::Gzip)];
}

impl Checksum {
    /// In the order of their numbers.
    pub(crate) const ALL: [(&str, Self); 3] =
        [("none", Self::None), ("md5", Self::Md5), ("sha1", Self::Sha1)];

    /// The field has 32 bits, so it holds the number that the digest's first eight hex digits spell.
    pub(crate) fn of(self, content: &[u8]) -> u32 {
        let start = |digest: &[u8]| u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
        match self {
            Self::None => 0,
            Self::Md5 => start(&Md5::digest(content)),
            Self::Sha1 => start(&Sha1::digest(content)),
        }
    }
}

/// A packet header. Both sizes are in bytes, count the header, and are those of the stored packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) byte_order: ByteOrder,
    pub(crate) session: u32,
    pub(crate) content_size: u32,
    pub(crate) packet_size: u32,
    pub(crate) sum: u32,
    pub(crate) count: u32,
    pub(crate) begin: u64,
    pub(crate) end: u64,
    pub(crate) discarded: u32,
    /// How many low bits of `count` are significant, up to 32.
    pub(crate) count_bits: u8,
    pub(crate) compression: Compression,
    pub(crate) is_encrypted: bool,
    pub(crate) checksum: Checksum,
}

impl Header {
    /// The header that `bytes` start with.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self> {
        let Some(head) = bytes.first_chunk::<HEADER>() else {
            let cause = format!("a packet header needs {HEADER} bytes, {} remain", bytes.len());
            return Err(Error::invalid(codes::TRUNCATED, cause));
        };
        let byte_order = byte_order_of(head, MAGIC).ok_or_else(|| {
            let cause =
                format!("the packet starts with the bytes {}, not with {MAGIC:#X}", hex::encode(&head[..4]));
            Error::invalid(codes::BAD_MAGIC, cause)
        })?;
        let number = |at: usize, size: usize| {
            let (field, append) =
                (head[at..at + size].iter(), |value: u64, &byte: &u8| value << 8 | u64::from(byte));
            if byte_order == ByteOrder::Big { field.fold(0, append) } else { field.rfold(0, append) }
        };
        let word = |at| number(at, 4) as u32;
        let [.., count_bits, compression, encryption, checksum] = *head;
        let header = Self {
            byte_order,
            session: word(4),
            content_size: word(8),
            packet_size: word(12),
            sum: word(16),
            count: word(20),
            begin: number(24, 8),
            end: number(32, 8),
            discarded: word(40),
            count_bits,
            compression: scheme("compression", compression, &Compression::ALL)?,
            is_encrypted: scheme("encryption", encryption, &[("none", false), ("AES", true)])?,
            checksum: scheme("checksum", checksum, &Checksum::ALL)?,
        };
        header.check_sizes().map(|()| header)
    }

    fn check_sizes(&self) -> Result<()> {
        let Self { content_size, packet_size, count_bits, .. } = *self;
        let cause = if !(HEADER as u32..=packet_size).contains(&content_size) {
            format!(
                "the content size of {content_size} bytes is not between {HEADER} and the packet size of {packet_size}"
            )
        } else if count_bits > 32 {
            format!("the packet counter has 32 bits, of which {count_bits} can't be significant")
        } else {
            return Ok(());
        };
        Err(Error::invalid(codes::BAD_SIZE, cause))
    }

    /// Fails unless the packet belongs with metadata of this byte order and session.
    pub(crate) fn check_identity(&self, byte_order: ByteOrder, session: u32) -> Result<()> {
        if self.byte_order != byte_order {
            return Err(Error::invalid(
                codes::BAD_MAGIC,
                "the packet's magic number is not in the metadata's byte order",
            ));
        }
        if self.session != session {
            let cause =
                format!("the packet's session id is {}, and the metadata's is {session}", self.session);
            return Err(
                Error::invalid(codes::BAD_SESSION, cause).remedy("use the metadata of the same recording")
            );
        }
        Ok(())
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    /// The significant bits of the packet counter, if it has any.
    pub(crate) fn significant_count(&self) -> Option<u32> {
        u32::MAX.checked_shr(32 - u32::from(self.count_bits)).map(|mask| self.count & mask)
    }

    /// Whether the stored content is the events as they are, with nothing to verify.
    pub(crate) fn is_plain(&self) -> bool {
        (self.compression, self.is_encrypted, self.checksum) == (Compression::None, false, Checksum::None)
    }

    /// Verifies the `stored` content, and appends the events in it to `events`.
    pub(crate) fn open(&self, stored: &[u8], limits: &Limits, events: &mut Vec<u8>) -> Result<()> {
        let sum = self.checksum.of(stored);
        if self.checksum != Checksum::None && sum != self.sum {
            let name = Checksum::ALL[self.checksum as usize].0;
            let cause =
                format!("the content's {name} starts with {sum:08x}, and the header says {:08x}", self.sum);
            return Err(Error::invalid(codes::BAD_CHECKSUM, cause));
        }
        if self.is_encrypted {
            return Err(Error::unsupported(
                "the packet is encrypted with AES, for which the 2010 proposal names no mode, key size or IV",
            )
            .remedy("have its producer decrypt it"));
        }
        let most = limits.get(Limit::BlockSize).saturating_add(1);
        let size = match self.compression {
            Compression::None => events.write(stored),
            Compression::Bzip2 => bzip2::bufread::MultiBzDecoder::new(stored).take(most).read_to_end(events),
            Compression::Gzip => flate2::bufread::MultiGzDecoder::new(stored).take(most).read_to_end(events),
        };
        let size = size.map_err(|cause| {
            let name = Compression::ALL[self.compression as usize].0;
            Error::invalid(
                codes::BAD_COMPRESSION,
                format!("the packet's content is not sound {name}: {cause}"),
            )
        })?;
        limits.check(Limit::BlockSize, size as u64, "the size of a packet's content")
    }

    /// The packet that holds `events`, padded to a multiple of `padding` bytes. Fills in the sizes
    /// and the sum.
    pub(crate) fn pack(&mut self, events: &[u8], padding: usize) -> Result<Vec<u8>> {
        let mut packet = Vec::with_capacity(HEADER + events.len() + padding);
        packet.resize(HEADER, 0);
        match self.compression {
            Compression::None => packet.extend_from_slice(events),
            Compression::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(&mut packet, bzip2::Compression::default());
                encoder.write_all(events).and_then(|()| encoder.try_finish())?;
            }
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(&mut packet, flate2::Compression::default());
                encoder.write_all(events).and_then(|()| encoder.try_finish())?;
            }
        }
        let size = packet.len().next_multiple_of(padding);
        self.packet_size = u32::try_from(size).map_err(|_| {
            Error::unsupported(format!("a packet of {size} bytes is too large for its 32-bit size"))
        })?;
        (self.content_size, self.sum) = (packet.len() as u32, self.checksum.of(&packet[HEADER..]));
        packet[..HEADER].copy_from_slice(&self.to_bytes());
        packet.resize(size, 0);
        Ok(packet)
    }

    fn to_bytes(self) -> Vec<u8> {
        let words = [MAGIC, self.session, self.content_size, self.packet_size, self.sum, self.count];
        let rest = [(self.begin, 8), (self.end, 8), (self.discarded.into(), 4)];
        let mut bytes = Vec::with_capacity(HEADER);
        for (value, size) in words.map(|word| (u64::from(word), 4)).into_iter().chain(rest) {
            match self.byte_order {
                ByteOrder::Little => bytes.extend(&value.to_le_bytes()[..size]),
                ByteOrder::Big => bytes.extend(&value.to_be_bytes()[8 - size..]),
            }
        }
        bytes.extend([
            self.count_bits,
            self.compression as u8,
            self.is_encrypted.into(),
            self.checksum as u8,
        ]);
        bytes
    }
}

fn scheme<T: Copy>(what: &str, number: u8, known: &[(&str, T)]) -> Result<T> {
    let unknown = || Error::invalid(codes::BAD_SCHEME, format!("the proposal has no {what} scheme {number}"));
    known.get(usize::from(number)).map(|&(_, scheme)| scheme).ok_or_else(unknown)
}
