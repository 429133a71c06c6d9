//! Reads numbers and texts in the byte order of the machine that was traced.

/// A byte order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Endian {
    #[default]
    Little,
    Big,
}

macro_rules! numbers {
    ($($name:ident),*) => {
        impl Endian {$(
            /// The number at `offset` of `bytes`, if they reach that far.
            #[inline(always)]
            pub(crate) fn $name(self, bytes: &[u8], offset: usize) -> Option<$name> {
                let bytes = *bytes.get(offset..)?.first_chunk()?;
                Some(if self == Self::Little { $name::from_le_bytes(bytes) } else { $name::from_be_bytes(bytes) })
            }
        )*}

        impl Bytes<'_> {$(
            #[inline(always)]
            pub(crate) fn $name(&mut self) -> Option<$name> {
                self.endian.$name(self.take(size_of::<$name>())?, 0)
            }
        )*}
    };
}

numbers!(u8, u16, u32, i32, u64);

impl Endian {
    /// The unsigned number of `size` bytes at `offset`: 1, 2, 4 or 8.
    #[inline(always)]
    pub(crate) fn unsigned(self, bytes: &[u8], offset: usize, size: u8) -> Option<u64> {
        match size {
            8 => self.u64(bytes, offset),
            4 => self.u32(bytes, offset).map(u64::from),
            2 => self.u16(bytes, offset).map(u64::from),
            _ => self.u8(bytes, offset).map(u64::from),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Little { "little-endian" } else { "big-endian" }
    }
}

/// `word`, which has `size` bytes, with its sign extended.
#[inline(always)]
pub(crate) fn extend_sign(word: u64, size: u8) -> u64 {
    let shift = 64 - 8 * u32::from(size);
    ((word << shift) as i64 >> shift) as u64
}

/// The bytes before the first NUL. Those after it are whatever the buffer held.
#[inline]
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The same as text.
pub(crate) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}

/// Bytes that are read in order. Each method gives `None` if too few are left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes<'a> {
    pub(crate) rest: &'a [u8],
    pub(crate) endian: Endian,
}

impl<'a> Bytes<'a> {
    #[inline]
    pub(crate) fn new(rest: &'a [u8], endian: Endian) -> Self {
        Self { rest, endian }
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(taken)
    }

    /// `count` items of `size` bytes each.
    #[inline]
    pub(crate) fn items(&mut self, count: u64, size: usize) -> Option<&'a [u8]> {
        self.take(usize::try_from(count).ok()?.checked_mul(size)?)
    }

    /// Bytes that follow their length, which has 32 bits.
    #[inline]
    pub(crate) fn sized32(&mut self) -> Option<&'a [u8]> {
        let size = self.u32()?;
        self.items(size.into(), 1)
    }

    /// Bytes that follow their length, which has 64 bits.
    #[inline]
    pub(crate) fn sized64(&mut self) -> Option<&'a [u8]> {
        let size = self.u64()?;
        self.items(size, 1)
    }

    /// A text that ends with NUL, without that.
    pub(crate) fn c_string(&mut self) -> Option<&'a [u8]> {
        let length = memchr::memchr(0, self.rest)?;
        Some(&self.take(length + 1)?[..length])
    }
}
