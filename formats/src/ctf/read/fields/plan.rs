//! The instructions that decode some scopes. Structs are gone from them, and names are slots.

use tracebridge_core::RangeIndex;

use super::{bits::Word, group::Group};
use crate::ctf::metadata::tree::{Bits, Encoding, Role};

/// Instructions, in order.
#[derive(Debug, Default)]
pub(in crate::ctf) struct Plan(pub(super) Vec<Op>);

#[derive(Debug)]
#[repr(u8)]
pub(super) enum Op {
    Run(Run),
    Scalar(Scalar),
    /// A string, null-terminated if it has no length.
    Text(Option<Count>, Encoding),
    Blob(Count),
    /// The packet header's copy of the metadata's UUID.
    Uuid,
    Words(Words),
    Array(Array),
    Choice(Choice),
}

/// Plain integers, doubles and short strings at fixed distances, which one bounds check covers.
#[derive(Debug, Default)]
pub(super) struct Run {
    pub(super) alignment: u64,
    /// In bits.
    pub(super) size: u32,
    /// The fields that have a value in the model.
    pub(super) values: Vec<Group>,
    /// The fields that the decoder needs itself.
    pub(super) used: Vec<(Word, Use)>,
}

/// A number that doesn't fit a run.
#[derive(Debug)]
pub(super) struct Scalar {
    /// With none it is LEB128.
    pub(super) bits: Option<Bits>,
    pub(super) number: Number,
    pub(super) has_value: bool,
    pub(super) uses: Vec<Use>,
    /// Whether it could share a byte with a number of the other byte order.
    pub(super) checks_order: bool,
}

/// What the bits of a field stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Unsigned,
    Signed,
    Bool,
    Half,
    Single,
}

/// What the decoder does with a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// Keeps it as a later field's length or selector.
    Slot(u32),
    ClassId,
    /// Moves the clock on.
    Time,
    /// Keeps it for whoever frames the packet.
    Packet(Role),
}

/// A number of elements or bytes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Count {
    Fixed(u64),
    Slot(u32),
}

/// An array of plain integers or doubles that are whole bytes and have no padding.
#[derive(Debug)]
pub(super) struct Words {
    pub(super) count: Count,
    pub(super) element: Word,
}

/// Any other array.
#[derive(Debug)]
pub(super) struct Array {
    pub(super) count: Count,
    pub(super) has_value: bool,
    pub(super) element: Plan,
    /// The fewest bits that an element can take.
    pub(super) least_bits: u64,
}

/// A variant, or an optional as a choice between nothing and its content.
#[derive(Debug)]
pub(super) struct Choice {
    pub(super) slot: u32,
    pub(super) has_value: bool,
    /// The first case that holds the selector counts.
    pub(super) cases: Vec<Case>,
    /// Finds that case, if there are many.
    index: Option<Box<RangeIndex>>,
    pub(super) options: Vec<Plan>,
}

impl Choice {
    /// Up to this many cases, trying each beats a search.
    const FEW_CASES: usize = 16;

    pub(super) fn new(slot: u32, has_value: bool, cases: Vec<Case>, options: Vec<Plan>) -> Self {
        let is_wide = cases.len() > Self::FEW_CASES;
        let index = is_wide.then(|| Box::new(RangeIndex::new(cases.iter().map(Case::ranges))));
        Self { slot, has_value, cases, index, options }
    }

    /// The first case that holds `selector`.
    #[inline]
    pub(super) fn case(&self, selector: u64) -> Option<&Case> {
        match &self.index {
            Some(index) => index.first(selector.into()).map(|position| &self.cases[position]),
            None => self.cases.iter().find(|case| case.holds(selector)),
        }
    }
}

/// The selectors from `low` to `low + span`, which wraps so that it serves either sign.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) low: u64,
    pub(super) span: u64,
    pub(super) option: usize,
}

impl Case {
    pub(super) fn always(option: usize) -> Self {
        Self { low: 0, span: u64::MAX, option }
    }

    /// Ranges that cover its selectors, before and after they wrap.
    fn ranges(&self) -> [(i128, i128); 2] {
        let high = i128::from(self.low) + i128::from(self.span);
        [(self.low.into(), high), (0, high - (1 << 64))]
    }

    #[inline(always)]
    pub(super) fn holds(&self, selector: u64) -> bool {
        selector.wrapping_sub(self.low) <= self.span
    }
}
