//! Parsers for the values of flags that several commands have.

/// Parses the `KEY=VALUE` of `-I`, `-O` and `--max`.
pub fn key_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// Reads a positive span as nanoseconds.
pub fn span(text: &str) -> Result<u64, &'static str> {
    let nanos = crate::parse_duration(text).and_then(|nanos| nanos.try_into().ok());
    nanos.filter(|&nanos| nanos > 0).ok_or("write it like 10s or 250ms")
}
