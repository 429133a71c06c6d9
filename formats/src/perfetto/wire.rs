//! Reads protobuf fields from bytes, which they borrow.

/// The bytes are not what the message needs. With the name of what is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Malformed(pub &'static str);

const CUT: Malformed = Malformed("a field runs past the end of its message");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wire<'a> {
    Number(u64),
    Fixed64(u64),
    Fixed32(u32),
    Bytes(&'a [u8]),
}

/// One field of a message.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'a> {
    pub number: u32,
    pub value: Wire<'a>,
    /// All its bytes, with the tag.
    pub raw: &'a [u8],
}

impl<'a> Field<'a> {
    /// Shows `visit` each number of a repeated field, which may be packed.
    #[inline]
    pub fn each_number(self, is_fixed: bool, mut visit: impl FnMut(u64)) -> Result<(), Malformed> {
        match self.value {
            Wire::Number(number) | Wire::Fixed64(number) => visit(number),
            Wire::Fixed32(number) => visit(number.into()),
            Wire::Bytes(packed) if is_fixed => {
                let (words, []) = packed.as_chunks() else { return Err(CUT) };
                words.iter().for_each(|&word| visit(u64::from_le_bytes(word)));
            }
            Wire::Bytes(mut packed) => {
                while !packed.is_empty() {
                    visit(varint(&mut packed)?);
                }
            }
        }
        Ok(())
    }
}

/// The fields of a message that are still to be read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Field<'a>>, Malformed> {
        let (start, mut rest) = (self.0, self.0);
        if rest.is_empty() {
            return Ok(None);
        }
        let tag = varint(&mut rest)?;
        // Two tests are foreseen better than a jump by the wire type. The usual two both start with a number.
        let value = if tag & 5 == 0 {
            match varint(&mut rest)? {
                number if tag & 2 == 0 => Wire::Number(number),
                length => {
                    Wire::Bytes(usize::try_from(length).ok().and_then(|it| rest.split_off(..it)).ok_or(CUT)?)
                }
            }
        } else if tag & 3 != 1 {
            return Err(Malformed("a field has an unknown wire type"));
        } else if tag & 4 == 0 {
            Wire::Fixed64(u64::from_le_bytes(fixed(&mut rest)?))
        } else {
            Wire::Fixed32(u32::from_le_bytes(fixed(&mut rest)?))
        };
        if !(8..1 << 32).contains(&tag) {
            return Err(Malformed("a field has no valid number"));
        }
        self.0 = rest;
        Ok(Some(Field { number: (tag >> 3) as u32, value, raw: &start[..start.len() - rest.len()] }))
    }

    /// Whether `fault` says only that the bytes end too soon.
    pub fn is_cut(fault: Malformed) -> bool {
        fault == CUT
    }

    /// Its fields up to any fault.
    pub fn sound(mut self) -> impl Iterator<Item = Field<'a>> {
        std::iter::from_fn(move || self.next().ok()?)
    }

    /// The last number in the field `wanted`.
    pub fn number(self, wanted: u32) -> Option<u64> {
        let numbers = self.sound().filter_map(|field| match field.value {
            Wire::Number(number) if field.number == wanted => Some(number),
            _ => None,
        });
        numbers.last()
    }

    /// The texts or messages in the field `wanted`.
    pub fn all(self, wanted: u32) -> impl Iterator<Item = &'a [u8]> {
        self.sound().filter_map(move |field| match field.value {
            Wire::Bytes(bytes) if field.number == wanted => Some(bytes),
            _ => None,
        })
    }

    /// The last of those.
    pub fn bytes(self, wanted: u32) -> Option<&'a [u8]> {
        self.all(wanted).last()
    }
}

#[inline(always)]
fn fixed<const SIZE: usize>(bytes: &mut &[u8]) -> Result<[u8; SIZE], Malformed> {
    let (value, rest) = bytes.split_first_chunk().ok_or(CUT)?;
    *bytes = rest;
    Ok(*value)
}

#[inline(always)]
pub(super) fn varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    if let [first @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok((*first).into());
    }
    if let [low, high @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok(u64::from(low & 0x7f) | u64::from(*high) << 7);
    }
    let (value, length) = long_varint(bytes);
    *bytes = &bytes[length..];
    match length {
        1.. => Ok(value),
        0 if bytes.len() < 10 => Err(CUT),
        0 => Err(Malformed("a number has more than ten bytes")),
    }
}

/// A number and its length, which is 0 if it has no end. Kept apart, so that the loops over fields stay small.
#[inline(never)]
fn long_varint(bytes: &[u8]) -> (u64, usize) {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return (value, index + 1);
        }
    }
    (0, 0)
}
