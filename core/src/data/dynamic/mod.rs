//! MessagePack, which is how the model holds a value of [`Type::Dynamic`](crate::model::Type).
//!
//! One value has several spellings. To give a payload back byte for byte we must know which one
//! was used, so [`DynamicCursor`] reads [`rmp`]'s markers itself instead of asking for decoded values.

mod cursor;
mod fault;
mod put;
#[cfg(test)]
mod tests;
mod token;

pub use cursor::{DynamicCursor, integer, text, validate};
pub use fault::{DEEPEST, Fault, depth_within};
pub use put::{Put, spell, spell_signed, spell_unsigned};
pub use token::Token;
