//! Turns any text into names that metadata can hold and a listing can show.

const KEYWORDS: [&str; 28] = [
    "align",
    "callsite",
    "char",
    "clock",
    "const",
    "double",
    "enum",
    "env",
    "event",
    "float",
    "floating_point",
    "int",
    "integer",
    "long",
    "short",
    "signed",
    "stream",
    "string",
    "struct",
    "trace",
    "typealias",
    "typedef",
    "unsigned",
    "variant",
    "void",
    "_Bool",
    "_Complex",
    "_Imaginary",
];

/// Whether TSDL takes `name` as an identifier.
pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(is_word_letter)
        && !KEYWORDS.contains(&name)
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// `name` with an underscore for each character that no identifier has.
pub(super) fn word(name: &str) -> String {
    let word: String = name.chars().map(|letter| if is_word_letter(letter) { letter } else { '_' }).collect();
    if word.is_empty() { "_".to_owned() } else { word }
}

/// An identifier like `name`, for places where a reader drops no underscore.
pub(super) fn identifier(name: &str) -> String {
    let word = word(name);
    if is_identifier(&word) { word } else { format!("_{word}") }
}

/// How TSDL spells the member that is shown as `word`: a reader drops one leading underscore.
pub(super) fn spelled(word: &str) -> String {
    if is_identifier(word) && !word.starts_with('_') { word.to_owned() } else { format!("_{word}") }
}

/// `text` with its control characters spelled out, since Babeltrace prints names as they are.
pub(super) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { line.extend(letter.escape_default()) } else { line.push(letter) }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_spelled_so_that_a_reader_shows_their_name() {
        let cases = [
            ("size", "size"),
            ("event", "_event"),
            ("_len", "__len"),
            ("_Bool", "__Bool"),
            ("2nd", "_2nd"),
            ("a.b é", "a_b__"),
            ("", "__"),
        ];
        for (name, spelling) in cases {
            assert_eq!(spelled(&word(name)), spelling, "{name}");
        }
    }
}
