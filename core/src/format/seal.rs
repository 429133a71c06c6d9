//! The sum by which a reader notices that another tool changed a converted file.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// A wrapping sum of XXH3 hashes, so that pieces can be hashed on any thread and in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seal(u64);

impl Seal {
    /// The seal of one piece of stored data. `place` tells it from an equal piece elsewhere.
    #[inline]
    pub fn of(place: u64, bytes: &[u8]) -> Self {
        Self(XxHash3_64::oneshot_with_seed(place, bytes))
    }
}

impl std::ops::AddAssign for Seal {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}
