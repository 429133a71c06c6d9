//! Decompresses gzip, zstd, xz and bzip2 as a stream.

use std::io::{self, Read};

use super::ByteWindow;
use crate::format::{Limit, Limits};

/// A decoder that meets damage drops its output so far, so larger steps would salvage less.
const STEP: usize = 64 << 10;
/// The history that zstd's own tool allows a frame without being told: 128 MiB.
const USUAL_ZSTD_WINDOW: u64 = 1 << 27;
/// The most that libzstd can do.
const LONGEST_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

/// A way to compress a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    /// The length of the longest magic number.
    pub(super) const MAGIC_BYTES: usize = 6;

    pub(super) fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
        }
    }
}

/// Decodes one member, which zstd calls a frame, and xz and bzip2 a stream.
trait Member: Read + Send {
    /// The input after it.
    fn into_rest(self: Box<Self>) -> ByteWindow;
}

impl Member for flate2::bufread::GzDecoder<ByteWindow> {
    fn into_rest(self: Box<Self>) -> ByteWindow {
        self.into_inner()
    }
}

impl Member for zstd::Decoder<'static, ByteWindow> {
    fn into_rest(self: Box<Self>) -> ByteWindow {
        self.finish()
    }
}

#[cfg(feature = "archives")]
impl Member for liblzma::bufread::XzDecoder<ByteWindow> {
    fn into_rest(self: Box<Self>) -> ByteWindow {
        self.into_inner()
    }
}

#[cfg(feature = "archives")]
impl Member for bzip2::bufread::BzDecoder<ByteWindow> {
    fn into_rest(self: Box<Self>) -> ByteWindow {
        self.into_inner()
    }
}

/// The content of all members of a compressed file. Zeros after a member are padding, as tapes
/// and `tar` on a pipe add it.
pub(super) struct Decompressor {
    compression: Compression,
    limits: Limits,
    /// None at the end.
    member: Option<Box<dyn Member>>,
    /// Whether the member keeps more history than usual. Only what it unpacks takes memory.
    has_long_window: bool,
    member_bytes: u64,
    bytes: u64,
}

impl Decompressor {
    pub(super) fn new(compression: Compression, input: ByteWindow, limits: Limits) -> io::Result<Self> {
        let mut decompressor =
            Self { compression, limits, member: None, has_long_window: false, member_bytes: 0, bytes: 0 };
        decompressor.start_member(input)?;
        Ok(decompressor)
    }

    fn start_member(&mut self, mut input: ByteWindow) -> io::Result<()> {
        self.member_bytes = 0;
        self.member = Some(match self.compression {
            Compression::Gzip => Box::new(flate2::bufread::GzDecoder::new(input)),
            #[cfg(feature = "archives")]
            Compression::Xz => Box::new(liblzma::bufread::XzDecoder::new(input)),
            #[cfg(not(feature = "archives"))]
            Compression::Xz | Compression::Bzip2 => {
                return Err(io::Error::other(super::left_out(self.compression.name())));
            }
            #[cfg(feature = "archives")]
            Compression::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(input)),
            Compression::Zstd => {
                let allowed = self.limits.get(Limit::BlockSize).max(USUAL_ZSTD_WINDOW);
                self.has_long_window = zstd_window(&mut input) > allowed;
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(LONGEST_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        });
        Ok(())
    }

    fn next_member(&mut self) -> io::Result<()> {
        let Some(mut rest) = self.member.take().map(Member::into_rest) else { return Ok(()) };
        loop {
            let ahead = io::BufRead::fill_buf(&mut rest)?;
            match (ahead.len(), ahead.iter().take_while(|&&byte| byte == 0).count()) {
                (0, _) => return Ok(()),
                (_, 0) => return self.start_member(rest),
                (_, zeros) => rest.consume(zeros),
            }
        }
    }

    fn count(&mut self, bytes: usize) -> crate::diagnostics::Result<()> {
        self.bytes += bytes as u64;
        self.member_bytes += bytes as u64;
        if self.has_long_window {
            self.limits.check(Limit::BlockSize, self.member_bytes, "the history that zstd has to keep")?;
        }
        self.limits.check(Limit::UnpackedSize, self.bytes, "the unpacked size")
    }
}

impl Read for Decompressor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let step = out.len().min(STEP);
        while let Some(member) = self.member.as_mut().filter(|_| step > 0) {
            match member.read(&mut out[..step])? {
                0 => self.next_member()?,
                count => return self.count(count).map(|()| count).map_err(io::Error::other),
            }
        }
        Ok(0)
    }
}

/// The history that the next frame asks for, by RFC 8878, 3.1.1.1.
fn zstd_window(input: &mut ByteWindow) -> u64 {
    const SINGLE_SEGMENT: u8 = 1 << 5;
    const LONGEST_HEADER: usize = 18;
    match input.peek(6) {
        Ok(&[0x28, _, _, _, flags, descriptor, ..]) if flags & SINGLE_SEGMENT == 0 => {
            let base = 1u64 << (10 + (descriptor >> 3));
            base + base / 8 * u64::from(descriptor & 7)
        }
        _ => {
            let header = input.peek(LONGEST_HEADER).unwrap_or_default();
            zstd::zstd_safe::get_frame_content_size(header).ok().flatten().unwrap_or(0)
        }
    }
}
