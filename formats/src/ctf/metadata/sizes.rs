//! The sizes of number that the tree can hold. Others are valid CTF, and are refused by name.

use tracebridge_core::{Error, Result};

/// The bits of exponent and mantissa (with its hidden bit) of each IEEE 754 format that we read.
pub(crate) const FLOATS: [(u64, u64); 3] = [(5, 11), (8, 24), (11, 53)];

/// `bits` as the size of an integer or a bit array.
pub(crate) fn integer_size(bits: u64) -> Result<u8> {
    match bits {
        ..=64 => Ok(bits as u8),
        _ => Err(Error::unsupported(format!("an integer has {bits} bits, and at most 64 are supported"))
            .remedy("declare it as an array of smaller integers")),
    }
}

/// The size of a real with these numbers of digits.
pub(crate) fn float_size(exponent: u64, mantissa: u64) -> Result<u8> {
    if FLOATS.contains(&(exponent, mantissa)) {
        return Ok((exponent + mantissa) as u8);
    }
    Err(unsupported_float(&format!("{exponent} bits of exponent and {mantissa} of mantissa")))
}

/// `bits` as the size of a real.
pub(crate) fn whole_float_size(bits: u64) -> Result<u8> {
    match bits {
        16 | 32 | 64 => Ok(bits as u8),
        _ => Err(unsupported_float(&format!("{bits} bits"))),
    }
}

fn unsupported_float(size: &str) -> Error {
    Error::unsupported(format!("a real has {size}, and only IEEE 754 of 16, 32 or 64 bits is supported"))
        .remedy("declare it as an array of bytes")
}
