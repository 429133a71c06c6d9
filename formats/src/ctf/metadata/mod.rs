//! From a `metadata` file of any dialect to the one type [`tree`].
//!
//! Errors carry a position but no file: the caller adds it. The entry points are:
//! - `unpack(file_bytes, &Limits) -> Result<MetadataText>` joins packets and strips a byte order
//!   mark. `MetadataText { dialect: Dialect, text: String, packets: Option<Packetized> }`, and
//!   `Packetized { byte_order: ByteOrder, uuid: [u8; 16] }`.
//! - `parse(&MetadataText, &Limits, &Report) -> Result<TraceClass>`.
//! - `validate(&TraceClass, &Limits) -> Result<()>` checks a tree that `parse` didn't make.

pub(crate) mod tree;
