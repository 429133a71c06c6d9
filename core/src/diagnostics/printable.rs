//! Makes text from a trace safe to show.

use std::borrow::Cow;

/// `text` with its control characters escaped, so that it cannot break a line or drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_control_characters_are_escaped() {
        assert_eq!(printable("a\n\x1b[2J\u{9b}\x7f"), r"a\n\u{1b}[2J\u{9b}\u{7f}");
        assert_eq!(printable("Zürich \"\\"), "Zürich \"\\");
    }
}
