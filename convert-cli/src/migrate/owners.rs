//! Which source each place in the destination belongs to.

use std::collections::HashMap;

use super::{entry::Entry, path::RelativePath};

/// The outputs of all sources, and the folders above them.
#[derive(Default)]
pub struct Owners {
    /// By the path in lower case, for the sake of file systems that ignore case.
    claims: HashMap<Vec<u8>, Vec<Claim>>,
}

#[derive(Clone, PartialEq)]
pub struct Claim {
    pub place: RelativePath,
    pub source: RelativePath,
    /// False for a folder above an output.
    pub is_output: bool,
}

impl Owners {
    pub fn add_entry(&mut self, entry: &Entry) {
        for (output, _) in entry.outputs() {
            self.add(output, &entry.source);
        }
    }

    pub fn add(&mut self, output: &RelativePath, source: &RelativePath) {
        self.add_claim(output.clone(), source, true);
        for folder in output.folders() {
            self.add_claim(folder, source, false);
        }
    }

    fn add_claim(&mut self, place: RelativePath, source: &RelativePath, is_output: bool) {
        let claims = self.claims.entry(place.folded()).or_default();
        let claim = Claim { place, source: source.clone(), is_output };
        // Two sources are enough to show any source that it does not have a folder to itself.
        let alike = claims.iter().filter(|it| it.place == claim.place && it.is_output == is_output).count();
        if alike < 2 && !claims.contains(&claim) {
            claims.push(claim);
        }
    }

    /// The claims on `place`, in any case of its letters.
    pub fn claims(&self, place: &RelativePath) -> &[Claim] {
        self.claims.get(&place.folded()).map_or(&[], Vec::as_slice)
    }
}
