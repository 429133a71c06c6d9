//! What a user can ask for, as flags, and the work that they stand for. Nothing here prints.
//!
//! The command and the Python module both parse these flags, so a new one reaches both. They are no part of
//! the library's public interface.

mod clock_flags;
pub mod convert;
pub mod debug_info_flags;
pub mod diff;
mod edit_flags;
pub mod filter_flags;
pub mod generate;
pub mod input;
mod meaning_flags;
mod passes;
pub mod values;
pub mod wording;
