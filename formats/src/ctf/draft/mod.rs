//! The proposal of 2010 from which CTF grew. `spec/ctf-draft.md` lists our decisions on its gaps.
//!
//! Only its [`language`] and its [`packet`]s are its own. Events go through the type tree, the
//! decoder and the encoder of the other dialects, which frame its packets in `read::draft` and
//! `write::draft`.

pub(super) mod entries;
pub(super) mod language;
pub(super) mod layout;
pub(super) mod packet;
