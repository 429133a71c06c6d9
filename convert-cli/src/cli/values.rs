//! Parsers for the values of flags that several commands have.

/// Parses the `KEY=VALUE` of `-I`, `-O` and `--max`.
pub fn key_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
