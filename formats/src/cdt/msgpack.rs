//! MessagePack as CDT uses it: rows go through core's cursor, and our small records through serde.

use serde::Serialize;
pub use tracebridge_core::dynamic::{
    DEEPEST, DynamicCursor as Reader, Fault, Put, Token, depth_within, integer, spell, text, validate,
};

/// A small record of ours as MessagePack, with structs as maps.
pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("our records have a MessagePack form")
}
