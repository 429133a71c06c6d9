//! Randomness that is the same everywhere and for ever.
//!
//! It is SplitMix64, and only arithmetic that IEEE 754 defines exactly. A crate's generator could
//! change in an update, and the logarithm of a C library differs between platforms.

use super::spec::Spec;
use crate::diagnostics::Result;

#[derive(Clone, Copy, Debug)]
pub(super) struct Random(u64);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A separate series for the thing called `name`, so that editing one part of a recipe leaves
    /// the values of the others as they were.
    pub(super) fn branch(self, name: &str) -> Self {
        let absorb = |state: u64, piece: u64| Self(state ^ piece).next();
        Self(name.bytes().map(u64::from).fold(absorb(self.0, name.len() as u64), absorb))
    }

    #[inline]
    pub(super) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A whole number from 0 to `most`.
    #[inline]
    pub(super) fn up_to(&mut self, most: u64) -> u64 {
        ((u128::from(self.next()) * (u128::from(most) + 1)) >> 64) as u64
    }

    /// A number from 0 to just below 1.
    #[inline]
    pub(super) fn unit(&mut self) -> f64 {
        (self.next() >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    /// Close to the standard normal distribution, and within ±6: the sum of twelve even draws.
    #[inline]
    pub(super) fn normal(&mut self) -> f64 {
        let quarters =
            |word: u64| (0..4).map(|quarter| u32::from((word >> (16 * quarter)) as u16)).sum::<u32>();
        let sum: u32 = (0..3).map(|_| quarters(self.next())).sum();
        f64::from(sum + 6) / 65536.0 - 6.0
    }

    /// Exponentially distributed around a mean of 1, and below [`LONGEST_EXPONENTIAL`].
    #[inline]
    pub(super) fn exponential(&mut self) -> f64 {
        (0.0 - logarithm(1.0 - self.unit())).max(0.0)
    }
}

pub(super) const LONGEST_EXPONENTIAL: f64 = 37.0;

/// The natural logarithm of a positive number to five decimals, by the series of `atanh`.
#[inline]
fn logarithm(number: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    let exponent = (number.to_bits() >> 52) as i32 - 1023;
    let mantissa = f64::from_bits(number.to_bits() & FRACTION | 1f64.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = [9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(0.0, |sum, odd| sum * square + 1.0 / odd);
    f64::from(exponent) * std::f64::consts::LN_2 + 2.0 * ratio * series
}

/// Picks one of several things by its index.
#[derive(Clone, Debug)]
pub(super) enum Picker {
    /// At random, by the running sums of the weights.
    Weighted(Vec<f64>, Random),
    /// Each in turn: the next index and their number.
    Cycle(usize, usize),
    /// By the stream's index, among this many.
    ByStream(usize),
}

impl Picker {
    /// `owner` gets the blame if nothing can be picked.
    pub(super) fn weighted(
        weights: impl IntoIterator<Item = f64>,
        owner: &Spec,
        random: Random,
    ) -> Result<Self> {
        let add = |sum: &mut f64, weight| {
            *sum += weight;
            Some(*sum)
        };
        let sums: Vec<_> = weights.into_iter().scan(0.0, add).collect();
        match sums.last() {
            Some(total) if total.is_normal() => Ok(Self::Weighted(sums, random)),
            _ => {
                Err(owner.error("there is nothing to choose from").remedy("give something a weight above 0"))
            }
        }
    }

    /// Picks among `count` things by the `weights` of `table`, or evenly.
    pub(super) fn from_weights(table: &Spec, count: usize, random: Random) -> Result<Self> {
        let Some(weights) = table.get("weights") else {
            return Self::weighted(vec![1.0; count], table, random);
        };
        if weights.list()?.len() != count {
            return Err(weights.expected(&format!("{count} weights, one for each choice")));
        }
        Self::weighted(
            weights.list()?.iter().map(Spec::not_negative).collect::<Result<Vec<_>>>()?,
            weights,
            random,
        )
    }

    #[inline]
    pub(super) fn pick(&mut self, stream: u64) -> usize {
        match self {
            Self::Weighted(sums, _) if sums.len() == 1 => 0,
            Self::Weighted(sums, random) => {
                let last = sums.len() - 1;
                let point = random.unit() * sums[last];
                sums[..last].partition_point(|&sum| sum <= point)
            }
            Self::Cycle(next, count) => std::mem::replace(next, (*next + 1) % *count),
            Self::ByStream(count) => stream as usize % *count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_splitmix64() {
        let mut random = Random::new(1_234_567);
        assert_eq!([random.next(), random.next()], [6_457_827_717_110_365_317, 3_203_168_211_198_807_973]);
    }

    #[test]
    fn our_logarithm_is_near_the_real_one() {
        for number in [1e-16, 0.001, 0.3, 0.5, 0.999, 1.0] {
            assert!((logarithm(number) - f64::ln(number)).abs() < 1e-5, "{number}");
        }
    }
}
