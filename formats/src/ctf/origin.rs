//! Where the origin record lies, and what its seal covers.
//!
//! The seal is the sum of [`seal_metadata`] over every `metadata` file and of [`seal_packet`] over
//! every packet. The copies of a packet in other files don't count.

use tracebridge_core::Seal;

/// The subfolder of the top folder that holds the record.
pub(crate) const FOLDER: &str = "tracebridge";
/// The record's name in [`FOLDER`].
pub(crate) const FILE: &str = "origin";
/// Both together.
pub(crate) const PATH: &str = "tracebridge/origin";
/// A packet is hashed in chunks of this many bytes, so that it need not be in memory at once.
pub(crate) const SEAL_CHUNK: usize = 1 << 20;

/// The seal of a `metadata` file as it is stored.
pub(crate) fn seal_metadata(file: &[u8]) -> Seal {
    Seal::of(u64::MAX, file)
}

/// The seal of the packet that is `number` in its file, counting from 0.
///
/// `content` runs from the packet's first byte to the one with the last bit of its content.
pub(crate) fn seal_packet(number: u64, content: &[u8]) -> Seal {
    let mut seal = Seal::default();
    for (index, chunk) in (0..).zip(content.chunks(SEAL_CHUNK)) {
        seal += seal_chunk(number, index, chunk);
    }
    seal
}

/// The share in [`seal_packet`] of the chunk at `index`.
pub(crate) fn seal_chunk(number: u64, index: u64, chunk: &[u8]) -> Seal {
    Seal::of(number ^ index.rotate_left(40), chunk)
}
