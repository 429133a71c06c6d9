//! Makes pseudonyms with keyed BLAKE2b. Specified in `spec/pseudonyms.md`.
//!
//! A pseudonym depends on the key and the value, and not on the field, so that joins still work.
//! Users keep key files to compare traces over time, so no result here may change.

use blake2::{Blake2bMac512, digest::Mac};
use rustc_hash::FxHashMap;

use super::Key;
use crate::{diagnostics::Result, format::Room, model::Integer};

const TEXT_LENGTH: usize = 12;
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A number stays between two neighbouring powers of 2 of these, so that every usual type holds it.
const BANDS: [u32; 8] = [7, 8, 15, 16, 31, 32, 63, 64];
/// A band of up to this many numbers is shuffled whole.
const LARGEST_TABLE: u64 = 1 << 15;
const FEISTEL_ROUNDS: u64 = 4;
/// Most traces repeat a few values, and a look into a table is far cheaper than a hash.
const MOST_REMEMBERED: usize = 1 << 14;
const LONGEST_REMEMBERED: usize = 256;

/// Keeps the hashes for different purposes apart.
#[derive(Clone, Copy)]
enum Purpose {
    Text,
    Blob,
    Id,
    Float,
    Shuffle,
    Round,
}

/// The numbers from `start` on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Band {
    start: u64,
    count: u64,
    is_negative: bool,
}

#[derive(Clone)]
pub(super) struct Pseudonyms {
    keyed: Blake2bMac512,
    tables: FxHashMap<Band, Vec<u16>>,
    numbers: FxHashMap<(Band, u64), u64>,
    texts: FxHashMap<Vec<u8>, [u8; TEXT_LENGTH]>,
}

impl Pseudonyms {
    pub(super) fn new(key: &Key) -> Result<Self> {
        Ok(Self {
            keyed: Mac::new(key.bytes()?.into()),
            tables: FxHashMap::default(),
            numbers: FxHashMap::default(),
            texts: FxHashMap::default(),
        })
    }

    fn hash(&self, purpose: Purpose, words: &[u64], bytes: &[u8]) -> [u8; 64] {
        let mut hasher = self.keyed.clone().chain_update([purpose as u8]);
        words.iter().for_each(|word| hasher.update(&word.to_le_bytes()));
        hasher.chain_update(bytes).finalize().into_bytes().into()
    }

    fn number_from(&self, purpose: Purpose, words: &[u64]) -> u64 {
        u64::from_le_bytes(self.hash(purpose, words, &[]).as_chunks().0[0])
    }

    /// Twelve letters, or their start if there is no more room. The empty text stays.
    pub(super) fn text(&mut self, text: &[u8], room: Room) -> Vec<u8> {
        let length = match room {
            _ if text.is_empty() => return Vec::new(),
            Room::AsBefore => String::from_utf8_lossy(text).chars().count(),
            Room::Characters(count) => usize::try_from(count).unwrap_or(usize::MAX),
            Room::Any => TEXT_LENGTH,
        };
        let letters = self.texts.get(text).copied().unwrap_or_else(|| {
            let hash = self.hash(Purpose::Text, &[], text);
            let pairs = hash.as_chunks::<2>().0;
            let letters =
                std::array::from_fn(|at| LETTERS[usize::from(u16::from_le_bytes(pairs[at])) % LETTERS.len()]);
            if text.len() <= LONGEST_REMEMBERED {
                remember(&mut self.texts, text.to_vec(), letters);
            }
            letters
        });
        letters[..length.min(TEXT_LENGTH)].to_vec()
    }

    pub(super) fn word(&mut self, text: &str) -> String {
        self.text(text.as_bytes(), Room::Any).into_iter().map(char::from).collect()
    }

    /// As many bytes.
    pub(super) fn blob(&self, bytes: &[u8]) -> Vec<u8> {
        let seed = self.hash(Purpose::Blob, &[], bytes);
        (0..).flat_map(|block| self.hash(Purpose::Blob, &[block], &seed)).take(bytes.len()).collect()
    }

    /// A UUID.
    pub(super) fn id(&self, id: &str) -> String {
        let hash = self.hash(Purpose::Id, &[], id.as_bytes());
        [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&hash[part])).join("-")
    }

    /// A finite number that a float of `bits` holds.
    pub(super) fn float(&self, number: f64, bits: u8) -> f64 {
        let digits = match bits {
            16 => 11,
            _ if number.is_nan() || f64::from(number as f32) == number => f32::MANTISSA_DIGITS,
            _ => f64::MANTISSA_DIGITS,
        };
        let fraction = self.number_from(Purpose::Float, &[number.to_bits()]) >> (64 - digits);
        fraction as f64 / (1u64 << digits) as f64
    }

    pub(super) fn bool(&mut self, truth: bool) -> bool {
        self.integer(truth.into(), &Integer::new(1, false)) == 1
    }

    /// A number of the same type, sign and band. Different numbers stay different.
    pub(super) fn integer(&mut self, number: i128, ty: &Integer) -> i128 {
        let is_negative = number < 0;
        let magnitude = if is_negative { !number } else { number } as u64;
        let used_bits = u64::BITS - magnitude.leading_zeros();
        let index = BANDS.partition_point(|&bits| bits < used_bits);
        let start = index.checked_sub(1).map_or(0, |below| 1 << BANDS[below]);
        let type_bits = u32::from(ty.bits) - u32::from(ty.signed);
        let end = 1u128 << BANDS[index].min(type_bits.max(used_bits));
        let band = Band { start, count: (end - u128::from(start)) as u64, is_negative };
        let new = i128::from(start + self.permute(band, magnitude - start));
        if is_negative { !new } else { new }
    }

    fn permute(&mut self, band: Band, index: u64) -> u64 {
        if band.count <= LARGEST_TABLE {
            if !self.tables.contains_key(&band) {
                self.tables.insert(band, self.shuffle(band));
            }
            return self.tables[&band][index as usize].into();
        }
        if let Some(&known) = self.numbers.get(&(band, index)) {
            return known;
        }
        // The network permutes a power of 2, so it is applied until it lands inside the band again.
        let mut new = self.feistel(band, index);
        while new >= band.count {
            new = self.feistel(band, new);
        }
        remember(&mut self.numbers, (band, index), new);
        new
    }

    /// Sattolo's shuffle, which moves every number. Of two numbers that would tell which is which.
    fn shuffle(&self, band: Band) -> Vec<u16> {
        let mut table: Vec<_> = (0..band.count as u16).collect();
        for last in 1..band.count {
            let choices = if band.count == 2 { 2 } else { last };
            let draw =
                self.number_from(Purpose::Shuffle, &[band.start, band.count, band.is_negative.into(), last]);
            table.swap(last as usize, (draw % choices) as usize);
        }
        table
    }

    fn feistel(&self, band: Band, index: u64) -> u64 {
        let bits = u64::BITS - (band.count - 1).leading_zeros();
        let low_bits = bits / 2;
        let mut halves = [(index >> low_bits, bits - low_bits), (index & ((1 << low_bits) - 1), low_bits)];
        for round in 0..FEISTEL_ROUNDS {
            let [(changed, width), (other, _)] = &mut halves;
            let words = [band.start, band.count, band.is_negative.into(), round, *other];
            *changed ^= self.number_from(Purpose::Round, &words) >> (64 - *width);
            halves.reverse();
        }
        halves[0].0 << low_bits | halves[1].0
    }
}

fn remember<K: Eq + std::hash::Hash, V>(table: &mut FxHashMap<K, V>, key: K, value: V) {
    if table.len() == MOST_REMEMBERED {
        table.clear();
    }
    table.insert(key, value);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn pseudonyms() -> Pseudonyms {
        Pseudonyms::new(&Key::new(b"secret")).unwrap()
    }

    #[test]
    fn integers_stay_apart_and_in_range() {
        let mut pseudonyms = pseudonyms();
        for bits in 1..=64 {
            for signed in [false, true] {
                let ty = Integer::new(bits, signed);
                let edges = (0..=64).flat_map(|bit| [-1, 0, 1].map(|step| (1i128 << bit) + step));
                let old: BTreeSet<_> = edges.flat_map(|it| [it, -it]).filter(|&it| ty.holds(it)).collect();
                let new: BTreeSet<_> = old.iter().map(|&number| pseudonyms.integer(number, &ty)).collect();
                assert_eq!(new.len(), old.len(), "{ty:?}");
                assert!(new.iter().all(|&number| ty.holds(number)), "{ty:?}");
            }
        }
    }

    #[test]
    fn a_number_gets_one_pseudonym_in_every_usual_type_and_never_itself() {
        let mut pseudonyms = pseudonyms();
        for number in (0..300).chain([24_443, 70_000, 3_221_225_985]) {
            let types = [8, 16, 32, 64].map(|bits| [Integer::new(bits, false), Integer::new(bits, true)]);
            let types = types.iter().flatten().filter(|ty| ty.holds(number));
            let new: BTreeSet<_> = types.map(|ty| pseudonyms.integer(number, ty)).collect();
            assert_eq!(new.len(), 1, "{number}");
            assert!(!new.contains(&number), "{number}");
        }
    }

    #[test]
    fn a_band_that_is_no_power_of_two_is_permuted() {
        let (mut pseudonyms, ty) = (pseudonyms(), Integer::new(18, false));
        let new: BTreeSet<_> = (65_536..75_536).map(|number| pseudonyms.integer(number, &ty)).collect();
        assert_eq!(new.len(), 10_000);
        assert!(new.iter().all(|number| (65_536..1 << 18).contains(number)));
    }
}
