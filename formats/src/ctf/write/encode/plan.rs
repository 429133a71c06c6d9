//! The steps that encode one scope or more.

use tracebridge_core::{RangeIndex, values::WORD};

use crate::ctf::metadata::tree::{Bits, ByteOrder, Encoding, Ranges, Role};

/// Steps, in the order of the fields.
pub(crate) type Plan = Vec<Step>;

/// The number under which the value of a length or selector field is kept for later fields.
pub(super) type Slot = usize;

#[derive(Debug)]
#[repr(u8)] // A plain tag is faster to branch on than one packed into a field.
pub(crate) enum Step {
    Run(Run),
    /// A word in a field that is no whole number of bytes, or has its bits reversed.
    Bits(Bits),
    /// A float of 16 or 32 bits.
    NarrowFloat(Bits),
    Varint {
        signed: bool,
    },
    /// Keeps the next word, which the next step writes.
    Save(Slot),
    /// A string, null-terminated if it has no count.
    String(Encoding, Option<Count>),
    Blob(Count),
    /// An array, whose count the values may state too.
    Repeat {
        count: Count,
        is_stated: bool,
        element: Plan,
    },
    Choose(Box<Choice>),
    /// A field whose value follows from the form of the event header.
    Constant(Bits, u64),
    /// A fixed-length time of an event header.
    Time(Bits),
    /// Any other field with a role.
    Framing(Box<Framing>),
    Uuid,
}

/// Neighbouring fields of whole bytes, whose offsets are known. It may be only an alignment.
#[derive(Debug)]
pub(crate) struct Run {
    pub(super) alignment: u64,
    /// In bytes.
    pub(super) size: u64,
    pub(super) cells: Vec<Cell>,
}

/// A field of a [`Run`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// In bytes from the run's start.
    pub(super) offset: u32,
    /// The high bits of a word that the field lacks.
    pub(super) unused: u8,
    pub(super) big_endian: bool,
    /// The other bits.
    mask: u64,
}

impl Cell {
    pub(super) fn new(offset: u32, bits: Bits) -> Self {
        let unused = 64 - bits.size;
        Self { offset, unused, big_endian: bits.byte_order == ByteOrder::Big, mask: u64::MAX >> unused }
    }

    /// The field that holds the value `word`, and zeros after it.
    #[inline(always)]
    pub(super) fn bytes(&self, word: [u8; WORD]) -> [u8; WORD] {
        let word = u64::from_le_bytes(word);
        if self.big_endian {
            std::hint::cold_path();
            return (word << self.unused).to_be_bytes();
        }
        (word & self.mask).to_le_bytes()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Fixed(u64),
    InSlot(Slot),
}

/// A variant, or an optional as a variant of nothing and its content.
#[derive(Debug)]
pub(crate) struct Choice {
    pub(super) selector: Slot,
    pub(super) signed: bool,
    /// Whether the values state the option's index. Those of pure framing don't.
    pub(super) is_stated: bool,
    /// The first whose ranges hold the selector is chosen, or else `otherwise`.
    pub(super) options: Vec<(Ranges, Plan)>,
    /// The ranges of `options`.
    pub(super) index: RangeIndex,
    pub(super) otherwise: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Framing {
    pub(super) role: Role,
    /// With none it has a variable length.
    pub(super) bits: Option<Bits>,
    /// Its value, if that doesn't come from the packet or the event.
    pub(super) constant: Option<u64>,
    pub(super) save: Option<Slot>,
}
