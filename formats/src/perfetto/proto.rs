//! Appends protobuf fields straight to a buffer, with no message objects in between.

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const SIZED: u32 = 2;

/// Appends protobuf fields, by number.
pub(super) trait PutProto {
    /// An integer, a bool or an enumeration. A negative number goes in as its two's complement.
    fn number(&mut self, field: u32, value: u64);

    /// Numbers below 128 in fields below 16, in one step.
    fn small_numbers<const N: usize>(&mut self, numbers: [(u32, u64); N]);

    fn double(&mut self, field: u32, bits: u64);

    fn text(&mut self, field: u32, text: &[u8]);

    /// A message, whose fields `fill` appends.
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self));
}

impl PutProto for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) {
        match u8::try_from(value) {
            Ok(..0x80) if field < 16 => self.small_numbers([(field, value)]),
            _ => {
                tag(self, field, VARINT);
                varint(self, value);
            }
        }
    }

    #[inline(always)]
    fn small_numbers<const N: usize>(&mut self, numbers: [(u32, u64); N]) {
        debug_assert!(numbers.iter().all(|&(field, value)| field < 16 && value < 0x80));
        self.extend_from_slice(
            numbers.map(|(field, value)| [(field << 3 | VARINT) as u8, value as u8]).as_flattened(),
        );
    }

    #[inline(always)]
    fn double(&mut self, field: u32, bits: u64) {
        tag(self, field, FIXED_64);
        self.extend_from_slice(&bits.to_le_bytes());
    }

    #[inline]
    fn text(&mut self, field: u32, text: &[u8]) {
        tag(self, field, SIZED);
        varint(self, text.len() as u64);
        self.extend_from_slice(text);
    }

    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        // Nearly every message is short, so moving the long ones beats measuring them all first.
        if field < 16 {
            self.extend_from_slice(&[(field << 3 | SIZED) as u8, 0]);
        } else {
            tag(self, field, SIZED);
            self.push(0);
        }
        let start = self.len();
        fill(self);
        match self.len() - start {
            length @ ..0x80 => self[start - 1] = length as u8,
            length => insert_length(self, start, length),
        }
    }
}

#[inline(always)]
fn tag(out: &mut Vec<u8>, field: u32, wire_type: u32) {
    varint(out, (field << 3 | wire_type).into());
}

#[inline(always)]
pub(super) fn varint(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    let (bytes, length) = varint_bytes(value);
    let end = out.len() + length;
    // A copy of a fixed size is a few moves; one of `length` bytes is a call.
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// Spreads `value` over groups of 7 bits without a loop, and says how many bytes count.
#[inline(always)]
fn varint_bytes(value: u64) -> ([u8; 16], usize) {
    let length = (value | 1).ilog2() as usize / 7 + 1;
    let halves = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let quarters = (halves & 0x0000_3fff_0000_3fff) | (halves & 0x0fff_c000_0fff_c000) << 2;
    let low = (quarters & 0x007f_007f_007f_007f) | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
    let high = (value >> 56 & 0x7f) | (value >> 63) << 8;
    let continued = 0x80_8080_8080_8080_8080_u128 >> (8 * (10 - length));
    ((u128::from(high) << 64 | u128::from(low) | continued).to_le_bytes(), length)
}

#[cold]
fn insert_length(out: &mut Vec<u8>, start: usize, length: usize) {
    let (bytes, size) = varint_bytes(length as u64);
    out.resize(out.len() + size - 1, 0);
    out.copy_within(start..start + length, start + size - 1);
    out[start - 1..][..size].copy_from_slice(&bytes[..size]);
}
