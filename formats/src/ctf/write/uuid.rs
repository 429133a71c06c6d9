//! UUIDs, which CTF 1.8 has where CTF 2 has any text.

use sha1::{Digest, Sha1};

/// The UUID that `uid` spells, or else one that depends only on `uid`.
pub(super) fn standing_for(uid: &str) -> [u8; 16] {
    let mut uuid = [0; 16];
    if hex::decode_to_slice(uid.replace('-', ""), &mut uuid).is_err() {
        uuid.copy_from_slice(&Sha1::digest(uid)[..16]);
        // The version and variant of a UUID that is made from a name.
        uuid[6] = uuid[6] & 0x0f | 0x50;
        uuid[8] = uuid[8] & 0x3f | 0x80;
    }
    uuid
}
