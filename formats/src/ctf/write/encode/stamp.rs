//! The usual event header, which is an id and a time within one word, as a single store.

use super::{Encoded, execute::Encoder, plan::Step};
use crate::ctf::metadata::tree::{Bits, ByteOrder};

/// A form of header that starts on a byte, fills up to eight, and has one byte order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    /// Its bits with a time of 0. A big-endian one starts at the top of the word.
    ids: u64,
    time_mask: u64,
    time_shift: u8,
    bytes: u8,
    is_big_endian: bool,
}

impl Stamp {
    /// The stamp that writes what `plan` does, if there is one. It saves no id in a slot.
    pub(crate) fn of(plan: &[Step]) -> Option<Self> {
        let [Step::Run(start), ..] = plan else { return None };
        let (mut end, mut ids, mut time, mut order) = (0u64, 0, None, None);
        for step in plan {
            let (alignment, field) = match step {
                Step::Run(run) if run.cells.is_empty() => (run.alignment, None),
                Step::Constant(bits, id) => (bits.alignment, Some((bits, Some(id)))),
                Step::Framing(framing) => {
                    let bits = framing.bits.as_ref()?;
                    (bits.alignment, Some((bits, Some(framing.constant.as_ref()?))))
                }
                Step::Time(bits) if time.is_none() => (bits.alignment, Some((bits, None))),
                _ => return None,
            };
            let offset = end.next_multiple_of(alignment);
            end = offset + field.map_or(0, |(bits, _)| bits.size.into());
            if alignment > 8 || end > 64 {
                return None;
            }
            let Some((&Bits { size, byte_order, reversed, .. }, id)) = field else { continue };
            if reversed || *order.get_or_insert(byte_order) != byte_order {
                return None;
            }
            let shift = if byte_order == ByteOrder::Big { 64 - end } else { offset };
            match id {
                Some(id) => ids |= id << shift,
                None => time = Some((u64::MAX >> (64 - size), shift as u8)),
            }
        }
        let ((time_mask, time_shift), is_big_endian) = (time?, order == Some(ByteOrder::Big));
        let stamp = Self { ids, time_mask, time_shift, bytes: (end / 8) as u8, is_big_endian };
        (start.alignment == 8 && end.is_multiple_of(8)).then_some(stamp)
    }

    /// Writes the header, unless the frame's time is too far from its clock. Returns whether it did.
    #[inline(always)]
    pub(crate) fn put(&self, encoder: &mut Encoder<'_>) -> Encoded<bool> {
        let Some((bytes, size)) = self.bytes(encoder.frame.clock, encoder.frame.time) else {
            return Ok(false);
        };
        encoder.out.bytes(8, size as u64)?[..bytes.len()].copy_from_slice(&bytes);
        encoder.frame.clock = encoder.frame.time;
        Ok(true)
    }

    /// The header with zeros after it, and its size, unless `time` is too far from `clock`.
    #[inline(always)]
    pub(super) fn bytes(&self, clock: u64, time: u64) -> Option<([u8; 8], usize)> {
        let word = self.ids | (time & self.time_mask) << self.time_shift;
        let bytes = if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
        (time.wrapping_sub(clock) <= self.time_mask).then_some((bytes, self.bytes.into()))
    }
}
