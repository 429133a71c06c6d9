//! Runs plans over the part of a packet that is in memory.

use tracebridge_core::{
    Error, Limit, Limits, codes,
    values::{PutValues, WORD, widen},
};

use super::{
    Counter, HeaderPlan, Reading,
    bits::{self, SLACK, View},
    header::Shortcut,
    plan::{Array, Choice, Count, Number, Op, Plan, Run, Scalar, Use, Words},
    text,
};
use crate::ctf::{
    metadata::tree::{Bits, ByteOrder, Encoding, Role},
    model::widen_half,
};

/// Why a plan stopped.
#[derive(Debug)]
pub(in crate::ctf) enum Fault {
    /// It needs the packet up to this bit, which is not in memory or does not exist.
    Short(u64),
    Bad(Error),
}

/// The fault is boxed so that success fits a register.
pub(in crate::ctf) type Decoded<T = ()> = Result<T, Box<Fault>>;

impl From<Error> for Box<Fault> {
    #[cold]
    fn from(error: Error) -> Self {
        Box::new(Fault::Bad(error))
    }
}

#[cold]
fn short(needed: u64) -> Box<Fault> {
    Box::new(Fault::Short(needed))
}

/// What fields leave behind for later fields and for the decoder's caller.
#[derive(Clone, Debug, Default)]
pub(in crate::ctf) struct Registers {
    pub(in crate::ctf) clock: Counter,
    /// The lengths and selectors, by [`super::Slots`].
    pub(in crate::ctf) slots: Vec<u64>,
    pub(in crate::ctf) uuid: Option<[u8; 16]>,
    /// The elements of this event that took no room.
    pub(in crate::ctf) empty_elements: u64,
    class_id: u64,
    roles: [Option<Reading>; Role::ALL.len()],
}

impl Registers {
    /// The last field with `role` in the packet's header or context.
    pub(in crate::ctf) fn role(&self, role: Role) -> Option<Reading> {
        self.roles[role as usize]
    }

    #[inline(always)]
    fn take(&mut self, usage: Use, reading: Reading) {
        match usage {
            Use::Slot(slot) => self.slots[slot as usize] = reading.value,
            Use::ClassId => self.class_id = reading.value,
            Use::Time => self.clock.advance(reading),
            Use::Packet(role) => self.roles[role as usize] = Some(reading),
        }
    }
}

/// A position in a packet. Positions are bits from the packet's start, as alignment is.
pub(in crate::ctf) struct Decoder<'a> {
    pub(in crate::ctf) position: u64,
    pub(in crate::ctf) registers: &'a mut Registers,
    /// The packet from byte `base` on, and [`SLACK`].
    bytes: &'a [u8],
    base: u64,
    /// Where `bytes` or the content ends, whichever does first.
    limit: u64,
    /// Where the content ends.
    end: u64,
    limits: &'a Limits,
    /// The byte order of the last number, if such are checked.
    last_order: Option<ByteOrder>,
}

impl<'a> Decoder<'a> {
    /// A decoder for the bits in `content`. `bytes` starts with the first, and ends with [`SLACK`].
    pub(in crate::ctf) fn new(
        bytes: &'a [u8],
        content: std::ops::Range<u64>,
        registers: &'a mut Registers,
        limits: &'a Limits,
    ) -> Self {
        let base = content.start / 8;
        let limit = content.end.min((base + (bytes.len() - SLACK) as u64) * 8);
        Self {
            position: content.start,
            registers,
            bytes,
            base,
            limit,
            end: content.end,
            limits,
            last_order: None,
        }
    }

    /// The data from the byte at its position on, and then [`SLACK`]. None within a byte.
    #[inline(always)]
    pub(in crate::ctf) fn rest(&self) -> Option<&'a [u8]> {
        let (start, end) = (self.position / 8 - self.base, self.limit / 8 - self.base);
        self.bytes.get(start as usize..end as usize + SLACK).filter(|_| self.position.is_multiple_of(8))
    }

    /// Decodes the fields of `plan`, and appends their values to `out`.
    #[inline(always)]
    pub(in crate::ctf) fn decode(&mut self, plan: &Plan, out: &mut Vec<u8>) -> Decoded {
        for op in &plan.0 {
            // Two tests are foreseen better than one jump through a table.
            if let Op::Run(run) = op {
                self.run(run, out)?;
            } else if !matches!(op, Op::Text(length, Encoding::Utf8) if self.short_text(*length, out)) {
                self.op(op, out)?;
            }
        }
        Ok(())
    }

    /// The same for an event header. Returns the id of the event's class, or else `default_id`.
    #[inline(always)]
    pub(in crate::ctf) fn decode_header(
        &mut self,
        plan: &HeaderPlan,
        default_id: u64,
        out: &mut Vec<u8>,
    ) -> Decoded<u64> {
        if let Some(id) = plan.shortcut.as_ref().and_then(|shortcut| self.take_shortcut(shortcut, default_id))
        {
            return Ok(id);
        }
        self.registers.class_id = default_id;
        self.decode_nested(&plan.general, out)?;
        Ok(self.registers.class_id)
    }

    #[inline(always)]
    fn take_shortcut(&mut self, shortcut: &Shortcut, default_id: u64) -> Option<u64> {
        let start = Some(align(self.position, shortcut.alignment)).filter(|&start| start < self.limit)?;
        let (bytes, mut selector) = (self.view(start), 0);
        if let Some((word, slot)) = &shortcut.selector {
            selector = word.get(bytes);
            self.registers.slots[*slot as usize] = selector;
        }
        let (_, form) = shortcut.forms.iter().find(|(case, _)| case.holds(selector))?;
        self.position = Some(start + u64::from(form.size)).filter(|&end| end <= self.limit)?;
        if let Some(time) = &form.time {
            self.registers.clock.advance(Reading { value: time.get(bytes), size: time.size() });
        }
        Some(form.id.as_ref().map_or(default_id, |id| id.get(bytes)))
    }

    /// [`Self::decode`], out of the way of the hot loop.
    #[inline(never)]
    fn decode_nested(&mut self, plan: &Plan, out: &mut Vec<u8>) -> Decoded {
        self.decode(plan, out)
    }

    #[inline(never)]
    fn op(&mut self, op: &Op, out: &mut Vec<u8>) -> Decoded {
        match op {
            Op::Run(run) => self.run(run, out)?,
            Op::Scalar(scalar) => self.scalar(scalar, out)?,
            Op::Text(Some(length), encoding) => {
                text::put_sized(self.take_bytes(self.count(*length))?, *encoding, out);
            }
            Op::Text(None, encoding) => self.terminated_text(*encoding, out)?,
            Op::Blob(length) => out.put_bytes(self.take_bytes(self.count(*length))?),
            Op::Uuid => self.registers.uuid = self.take_bytes(16)?.try_into().ok(),
            Op::Words(words) => self.words(words, out)?,
            Op::Array(array) => self.array(array, out)?,
            Op::Choice(choice) => self.choice(choice, out)?,
        }
        Ok(())
    }

    /// Steps over padding and `size` bits, and returns where they start.
    #[inline(always)]
    fn advance(&mut self, alignment: u64, size: u64) -> Decoded<u64> {
        let start = align(self.position, alignment);
        let end = start.saturating_add(size);
        if end > self.limit {
            return Err(short(end));
        }
        self.position = end;
        Ok(start)
    }

    /// The bytes from the one that holds the bit at `position`.
    #[inline(always)]
    fn bytes_at(&self, position: u64) -> &'a [u8] {
        &self.bytes[(position / 8 - self.base) as usize..]
    }

    #[inline(always)]
    fn view(&self, position: u64) -> &'a View {
        bits::view(self.bytes, (position / 8 - self.base) as usize)
    }

    fn take_bytes(&mut self, length: u64) -> Decoded<&'a [u8]> {
        self.check_length(length, 8)?;
        let start = self.advance(8, length * 8)?;
        Ok(&self.bytes_at(start)[..length as usize])
    }

    /// Refuses a length before anything is read or allocated for it.
    #[inline(always)]
    fn check_length(&self, count: u64, bits_each: u64) -> Decoded {
        let needed = self.position.saturating_add(count.saturating_mul(bits_each));
        if needed > self.end {
            return Err(short(needed));
        }
        Ok(self.limits.check(Limit::Length, count, "a field's length")?)
    }

    #[inline(always)]
    fn count(&self, count: Count) -> u64 {
        match count {
            Count::Fixed(count) => count,
            Count::Slot(slot) => self.registers.slots[slot as usize],
        }
    }

    #[inline(always)]
    fn run(&mut self, run: &Run, out: &mut Vec<u8>) -> Decoded {
        let start = self.advance(run.alignment, run.size.into())?;
        let bytes = self.view(start);
        if start % 8 != 0 {
            self.shifted_run(run, bytes, start % 8, out);
            return Ok(());
        }
        for group in &run.values {
            group.put(bytes, self.bytes_at(start), out);
        }
        for (word, usage) in &run.used {
            self.registers.take(*usage, Reading { value: word.get(bytes), size: word.size() });
        }
        Ok(())
    }

    #[inline(never)]
    fn shifted_run(&mut self, run: &Run, bytes: &View, phase: u64, out: &mut Vec<u8>) {
        for word in run.values.iter().flat_map(|group| group.numbers.words()) {
            out.put_word(word.get_shifted(bytes, phase));
        }
        for (word, usage) in &run.used {
            self.registers.take(*usage, Reading { value: word.get_shifted(bytes, phase), size: word.size() });
        }
    }

    fn scalar(&mut self, scalar: &Scalar, out: &mut Vec<u8>) -> Decoded {
        let Reading { value, size } = match scalar.bits {
            Some(bits) if scalar.checks_order => self.check_order(bits).and_then(|()| self.fixed(bits))?,
            Some(bits) => self.fixed(bits)?,
            None => self.leb128(scalar.number == Number::Signed)?,
        };
        let value = match scalar.number {
            Number::Unsigned => value,
            Number::Signed => bits::extend_sign(value, size),
            Number::Bool => u64::from(value != 0),
            Number::Half => widen_half(value as u16),
            Number::Single => widen(value as u32),
        };
        if scalar.has_value {
            out.put_word(value);
        }
        scalar.uses.iter().for_each(|&usage| self.registers.take(usage, Reading { value, size }));
        Ok(())
    }

    /// The two orders fill a byte from opposite ends, so that their bits would overlap.
    fn check_order(&mut self, bits: Bits) -> Decoded {
        let changes = self.last_order.replace(bits.byte_order).is_some_and(|last| last != bits.byte_order);
        if changes && !align(self.position, bits.alignment_after(self.position)).is_multiple_of(8) {
            let error = Error::invalid(codes::BAD_EVENT, "fields of two byte orders share a byte");
            return Err(error
                .remedy("in the metadata, give them one order, or align the second to 8 bits")
                .into());
        }
        Ok(())
    }

    fn fixed(&mut self, bits: Bits) -> Decoded<Reading> {
        let Bits { size, byte_order, reversed, .. } = bits;
        let start = self.advance(bits.alignment_after(self.position), size.into())?;
        let value = bits::read(self.bytes_at(start), start % 8, size, byte_order == ByteOrder::Big);
        Ok(Reading { value: if reversed { value.reverse_bits() >> (64 - size) } else { value }, size })
    }

    fn leb128(&mut self, signed: bool) -> Decoded<Reading> {
        let mut value = 0u128;
        for size in (7..=126).step_by(7) {
            let start = self.advance(8, 8)?;
            let byte = self.bytes_at(start)[0];
            value |= u128::from(byte & 0x7f) << (size - 7);
            if byte < 0x80 {
                let as_signed = (value << (128 - size)) as i128 >> (128 - size);
                let fits = if signed { i64::try_from(as_signed).is_ok() } else { value >> 64 == 0 };
                if fits {
                    return Ok(Reading { value: value as u64, size: size.min(64) });
                }
                break;
            }
        }
        Err(Error::invalid(codes::BAD_EVENT, "a variable-length integer has more than 64 bits").into())
    }

    /// Decodes a UTF-8 string if it is short, and says whether it did.
    #[inline(always)]
    fn short_text(&mut self, length: Option<Count>, out: &mut Vec<u8>) -> bool {
        let start = align(self.position, 8);
        let room = self.limit.saturating_sub(start) / 8;
        let length = length.map(|length| self.count(length));
        if room == 0 || length.is_some_and(|length| length > room) {
            return false;
        }
        let Some(end) = text::put_short(self.view(start), length.unwrap_or(room), out) else { return false };
        self.position = start + 8 * length.unwrap_or(end + 1);
        true
    }

    fn terminated_text(&mut self, encoding: Encoding, out: &mut Vec<u8>) -> Decoded {
        let start = self.advance(8, 0)?;
        let bytes = &self.bytes_at(start)[..((self.limit - start) / 8) as usize];
        let length = text::find_end(bytes, encoding);
        self.limits.check(Limit::Length, length.unwrap_or(bytes.len()) as u64, "a string's length")?;
        let length = length.ok_or_else(|| short(self.limit + 1))?;
        text::put(&bytes[..length], encoding, out);
        self.position += 8 * (length + text::unit_size(encoding)) as u64;
        Ok(())
    }

    #[inline(never)]
    fn words(&mut self, words: &Words, out: &mut Vec<u8>) -> Decoded {
        let (count, size) = (self.count(words.count), u64::from(words.element.size()));
        self.check_length(count, size)?;
        self.check_memory(out, count)?;
        let start = self.advance(8, count * size)?;
        if let Count::Slot(_) = words.count {
            out.put_word(count);
        }
        let (bytes, stride) = (self.bytes_at(start), size as usize / 8);
        for index in 0..count as usize {
            out.put_word(words.element.get(bits::view(bytes, index * stride)));
        }
        Ok(())
    }

    #[inline(never)]
    fn array(&mut self, array: &Array, out: &mut Vec<u8>) -> Decoded {
        let count = self.count(array.count);
        self.check_length(count, array.least_bits)?;
        if let (Count::Slot(_), true) = (array.count, array.has_value) {
            out.put_word(count);
        }
        for done in 0..count {
            let start = self.position;
            let values_before = out.len();
            let empty_before = self.registers.empty_elements;
            self.decode(&array.element, out)?;
            self.check_memory(out, 0)?;
            if self.position == start {
                self.registers.empty_elements += 1;
                // An element that read and gave nothing is like all the rest, which need only counting.
                let is_void = out.len() == values_before;
                if is_void {
                    let each = self.registers.empty_elements - empty_before;
                    self.registers.empty_elements =
                        each.saturating_mul(count - done).saturating_add(empty_before);
                }
                let what = "the number of an event's elements that take no room";
                self.limits.check(Limit::EmptyElements, self.registers.empty_elements, what)?;
                if is_void {
                    break;
                }
            }
        }
        Ok(())
    }

    /// An element of one bit takes a word, so values can be far larger than their packet.
    #[inline(always)]
    fn check_memory(&self, out: &[u8], more_words: u64) -> Decoded {
        let size = more_words.saturating_mul(WORD as u64).saturating_add(out.len() as u64);
        Ok(self.limits.check(Limit::BlockSize, size, "the size of an event's values")?)
    }

    fn choice(&mut self, choice: &Choice, out: &mut Vec<u8>) -> Decoded {
        let selector = self.registers.slots[choice.slot as usize];
        let Some(case) = choice.case(selector) else {
            return Err(no_option(selector).into());
        };
        if choice.has_value {
            out.put_word(case.option as u64);
        }
        self.decode_nested(&choice.options[case.option], out)
    }
}

#[inline(always)]
fn align(position: u64, alignment: u64) -> u64 {
    (position + (alignment - 1)) & !(alignment - 1)
}

#[cold]
fn no_option(selector: u64) -> Error {
    Error::invalid(codes::BAD_EVENT, format!("a variant has no option for the selector {}", selector as i64))
}
