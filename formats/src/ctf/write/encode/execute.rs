//! Runs a plan over values.

use tracebridge_core::{
    short::NOT_ZERO,
    values::{Cursor, WORD, narrow},
};

use super::{
    Encoded, Misfit,
    buffer::{Buffer, store_bits, store_varint, varint_length},
    plan::{Choice, Count, Framing, Run, Step},
};
use crate::ctf::metadata::tree::{Bits, ByteOrder, Encoding, Role};

/// The values of the fields that have a role, and what writing them has found out.
#[derive(Default)]
pub(crate) struct Frame {
    /// By role. For a [`Blank`] it is only an estimate, for which a variable length leaves room.
    values: [Option<u64>; Role::ALL.len()],
    pub(crate) uuid: [u8; 16],
    /// The stream's clock as a reader has it by now.
    pub(crate) clock: u64,
    /// The time that the next event header has to bring the clock to.
    pub(crate) time: u64,
    pub(crate) blanks: Vec<Blank>,
}

impl Frame {
    pub(crate) fn set(&mut self, role: Role, value: Option<u64>) {
        self.values[role as usize] = value;
    }

    /// The value of a field unless it is blank, and the highest number that it needs room for.
    fn value_of(&self, role: Role, constant: Option<u64>) -> (Option<u64>, u64) {
        let value = constant.or(self.values[role as usize]);
        match role {
            // The bits of a time replace the clock's low ones, so they only have to span the step.
            Role::ClockTimestamp => (Some(self.time), self.time.wrapping_sub(self.clock)),
            Role::PacketTotalLength | Role::PacketContentLength | Role::PacketEndTimestamp => {
                (None, value.unwrap_or(u64::MAX))
            }
            _ => (value.or(Some(0)), value.unwrap_or(0)),
        }
    }

    /// Moves the clock as a reader does on the low `size` bits of the time.
    #[inline(always)]
    fn tick(&mut self, size: u8) {
        let mask = u64::MAX >> (64 - size.min(64));
        self.clock = self.clock.wrapping_add(self.time.wrapping_sub(self.clock) & mask);
    }
}

/// A field of the packet's head that is filled in when the packet ends.
pub(crate) struct Blank {
    pub(crate) role: Role,
    position: u64,
    /// Its bits, or else its length as LEB128.
    shape: Result<Bits, u8>,
}

impl Blank {
    /// The highest value that it holds.
    pub(crate) fn most(&self) -> u64 {
        u64::MAX >> (64 - self.shape.map_or_else(|length| 7 * length, |bits| bits.size).min(64))
    }

    /// Stores the low bits of `value` in `head`, the start of the packet.
    pub(crate) fn fill(&self, head: &mut [u8], value: u64) {
        match self.shape {
            Ok(bits) => store_bits(head, self.position, bits, value),
            Err(length) => store_varint(head, self.position, value.into(), length),
        }
    }
}

/// Everything that a plan reads and writes but the values.
pub(crate) struct Encoder<'a> {
    pub(crate) out: &'a mut Buffer,
    pub(crate) frame: &'a mut Frame,
    pub(crate) slots: &'a mut [u64],
}

impl Encoder<'_> {
    /// Encodes the fields of `plan`, and moves `values` past them.
    #[inline(always)]
    pub(crate) fn run(&mut self, plan: &[Step], values: &mut Cursor<'_>) -> Encoded {
        for step in plan {
            match step {
                Step::Run(run) => self.words(run, values.take(run.cells.len() * WORD))?,
                Step::String(Encoding::Utf8, count) => self.string(values.bytes(), 1, *count)?,
                _ => self.rarer_step(step, values)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn rarer_step(&mut self, step: &Step, values: &mut Cursor<'_>) -> Encoded {
        match step {
            Step::Constant(bits, value) => _ = self.out.put_bits(*bits, *value)?,
            Step::Time(bits) => {
                self.out.put_bits(*bits, self.frame.time)?;
                self.frame.tick(bits.size);
            }
            Step::Bits(bits) => _ = self.out.put_bits(*bits, values.word())?,
            Step::NarrowFloat(bits) => {
                let word = values.word();
                let float = if bits.size == 32 { narrow(word).into() } else { narrow_to_half(word).into() };
                self.out.put_bits(*bits, float)?;
            }
            Step::Varint { signed } => {
                let value = number(values.word(), *signed);
                self.out.put_varint(value, varint_length(value, *signed))?;
            }
            Step::Save(slot) => self.slots[*slot] = { *values }.word(),
            Step::String(encoding, count) => {
                let (units, unit) = transcode(values.bytes(), *encoding)?;
                self.string(&units, unit, *count)?;
            }
            Step::Blob(count) => match values.bytes() {
                blob if blob.len() as u64 == self.count(*count) => self.put_bytes(blob, blob.len() as u64)?,
                _ => return Err(Misfit::Length),
            },
            Step::Repeat { count, is_stated, element } => match self.count(*count) {
                count if *is_stated && values.word() != count => return Err(Misfit::Length),
                count => self.repeat(count, element, values)?,
            },
            Step::Choose(choice) => self.choose(choice, values)?,
            Step::Framing(framing) => self.framing(framing)?,
            Step::Uuid => self.put_bytes(&{ self.frame.uuid }, 16)?,
            Step::Run(_) => unreachable!("`run` takes these itself"),
        }
        Ok(())
    }

    #[inline(always)]
    fn words(&mut self, run: &Run, words: &[u8]) -> Encoded {
        if !self.out.starts_on_byte(run.alignment) {
            return self.words_off_byte(run, words);
        }
        let out = self.out.bytes(run.alignment, run.size)?;
        for (cell, word) in run.cells.iter().zip(words.as_chunks().0) {
            out[cell.offset as usize..][..WORD].copy_from_slice(&cell.bytes(*word));
        }
        Ok(())
    }

    /// Such a run is aligned to less than a byte, so it has no padding inside.
    #[inline(never)]
    fn words_off_byte(&mut self, run: &Run, words: &[u8]) -> Encoded {
        self.out.align(run.alignment)?;
        for (cell, word) in run.cells.iter().zip(words.as_chunks().0) {
            let order = if cell.big_endian { ByteOrder::Big } else { ByteOrder::Little };
            self.out.put_bits(Bits::new(64 - cell.unused, 1, order), u64::from_le_bytes(*word))?;
        }
        Ok(())
    }

    /// Writes `text`, whose code units take `unit` bytes each.
    #[inline(always)]
    fn string(&mut self, text: &[u8], unit: u64, count: Option<Count>) -> Encoded {
        let length = count.map_or(text.len() as u64 + unit, |count| self.count(count));
        if length < text.len() as u64 {
            return Err(Misfit::LongText);
        }
        if unit == 1 && !NOT_ZERO.has_all(text) {
            return Err(Misfit::Text);
        }
        self.put_bytes(text, length)
    }

    /// Writes `bytes`, and zeros up to `length`.
    #[inline(always)]
    fn put_bytes(&mut self, bytes: &[u8], length: u64) -> Encoded {
        self.out.bytes(8, length)?[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    #[inline(always)]
    fn count(&self, count: Count) -> u64 {
        match count {
            Count::Fixed(count) => count,
            Count::InSlot(slot) => self.slots[slot],
        }
    }

    fn repeat(&mut self, count: u64, element: &[Step], values: &mut Cursor<'_>) -> Encoded {
        if let [Step::Run(run)] = element
            && let [_] = run.cells[..]
        {
            let words = values.take((count as usize).saturating_mul(WORD));
            return words.chunks_exact(WORD).try_for_each(|word| self.words(run, word));
        }
        for _ in 0..count {
            let before = (self.out.position(), values.rest().len());
            self.run(element, values)?;
            // If one element takes no room anywhere, so do all.
            if before == (self.out.position(), values.rest().len()) {
                break;
            }
        }
        Ok(())
    }

    fn choose(&mut self, choice: &Choice, values: &mut Cursor<'_>) -> Encoded {
        let selector = number(self.slots[choice.selector], choice.signed);
        match choice.index.first(selector).or(choice.otherwise) {
            Some(index) if !choice.is_stated || values.word() == index as u64 => {
                self.run(&choice.options[index].1, values)
            }
            _ => Err(Misfit::Selector),
        }
    }

    fn framing(&mut self, framing: &Framing) -> Encoded {
        let Framing { role, bits, constant, save } = *framing;
        let (value, room) = self.frame.value_of(role, constant);
        let shape = bits.ok_or_else(|| varint_length(room.into(), false));
        let position = match shape {
            Ok(bits) => self.out.put_bits(bits, value.unwrap_or(0))?,
            Err(length) => self.out.put_varint(value.unwrap_or(0).into(), length)?,
        };
        let field = Blank { role, position, shape };
        if let Some(slot) = save {
            self.slots[slot] = value.unwrap_or(0) & field.most();
        }
        match (role, value) {
            (_, None) => self.frame.blanks.push(field),
            (Role::ClockTimestamp, _) => self.frame.tick(field.most().count_ones() as u8),
            // Times and counters may wrap; an id may not.
            (Role::StreamClassId | Role::StreamId, Some(id)) if id > field.most() => {
                return Err(Misfit::Number);
            }
            _ => {}
        }
        Ok(())
    }
}

#[inline(always)]
fn number(word: u64, signed: bool) -> i128 {
    if signed { i128::from(word as i64) } else { i128::from(word) }
}

/// The code units of `text` in a wide encoding, and the size of one.
fn transcode(text: &[u8], encoding: Encoding) -> Encoded<(Vec<u8>, u64)> {
    let text = str::from_utf8(text).ok().filter(|text| !text.contains('\0')).ok_or(Misfit::Text)?;
    let (units, letters) = (text.encode_utf16(), text.chars().map(u32::from));
    Ok(match encoding {
        Encoding::Utf8 => (text.into(), 1),
        Encoding::Utf16(ByteOrder::Little) => (units.flat_map(u16::to_le_bytes).collect(), 2),
        Encoding::Utf16(ByteOrder::Big) => (units.flat_map(u16::to_be_bytes).collect(), 2),
        Encoding::Utf32(ByteOrder::Little) => (letters.flat_map(u32::to_le_bytes).collect(), 4),
        Encoding::Utf32(ByteOrder::Big) => (letters.flat_map(u32::to_be_bytes).collect(), 4),
    })
}

/// The bits of the 16-bit float that [`crate::ctf::model::widen_half`] made `word` from.
pub(super) fn narrow_to_half(word: u64) -> u16 {
    let (magnitude, fraction) = (f64::from_bits(word).abs(), (word >> 42) as u16 & 0x3ff);
    let exponent = (word >> 52 & 0x7ff) as i32 - 1023 + 15;
    let bits = match exponent {
        ..=0 => (magnitude * f64::from(1 << 24)) as u16,
        1..=30 => (exponent as u16) << 10 | fraction,
        _ if magnitude.is_nan() => 0x7c00 | fraction.max(1),
        _ => 0x7c00,
    };
    ((word >> 63) as u16) << 15 | bits
}
