//! Steps through the bytes of a line, which need not be UTF-8.

/// The unread part of a line. After a method gives `None`, it is in no certain place.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a>(pub &'a [u8]);

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// `digits` as a number, if they are all digits of `base`.
#[inline]
pub fn number_in(base: u32, digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, &digit| {
        sum.checked_mul(base.into())?.checked_add(char::from(digit).to_digit(base)?.into())
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// `text` as a decimal number with or without a minus.
#[inline]
pub fn signed(text: &[u8]) -> Option<i64> {
    match text.strip_prefix(b"-") {
        Some(digits) => 0_i64.checked_sub_unsigned(number_in(10, digits)?),
        None => number_in(10, text)?.try_into().ok(),
    }
}

/// `text` as a hexadecimal number with or without `0x`.
#[inline]
pub fn hexadecimal(text: &[u8]) -> Option<u64> {
    number_in(16, text.strip_prefix(b"0x").unwrap_or(text))
}

/// The parts of `text` before and after the first `separator`.
pub fn split<'a>(text: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let separator = separator.as_bytes();
    let at = memchr::memchr_iter(separator[0], text).find(|&at| text[at..].starts_with(separator))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

impl<'a> Scan<'a> {
    #[inline]
    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|&&byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    /// Steps over spaces, and returns how many.
    #[inline]
    pub fn spaces(&mut self) -> usize {
        self.take_while(|byte| byte == b' ').len()
    }

    /// Steps over `text` if that comes next.
    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        self.expect(text).is_some()
    }

    #[inline]
    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(text.as_bytes())?;
        Some(())
    }

    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        number_in(10, self.take_while(|byte| byte.is_ascii_digit()))
    }

    /// The number of a CPU, process or thread.
    #[inline]
    pub fn id(&mut self) -> Option<i32> {
        self.number()?.try_into().ok()
    }

    /// What follows a decimal point, as a number of so many `places`.
    #[inline]
    pub fn fraction(&mut self, places: usize) -> Option<u64> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        Some(number_in(10, digits)? * 10_u64.pow(places.checked_sub(digits.len())? as u32))
    }

    /// Runs `parse`, and stays where it is if that fails.
    #[inline]
    pub fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut trial = *self;
        let parsed = parse(&mut trial)?;
        *self = trial;
        Some(parsed)
    }
}
