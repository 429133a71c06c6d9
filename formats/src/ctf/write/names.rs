//! Turns any text into names that metadata can hold and a listing can show.

use rustc_hash::{FxHashMap, FxHashSet};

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

/// Hands out names that differ from each other.
#[derive(Default)]
pub(super) struct Namer {
    taken: FxHashSet<String>,
    /// The last suffix tried for each wish, so that many equal wishes take linear time.
    suffixes: FxHashMap<String, u64>,
}

impl Namer {
    /// A namer that never gives one of `names`.
    pub(super) fn without<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: names.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// `wish`, or else the first of `wish_2`, `wish_3` and so on that is free.
    pub(super) fn claim(&mut self, wish: String) -> String {
        let mut name = wish.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wish.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{wish}_{suffix}");
        }
        name
    }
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

    #[test]
    fn repeated_names_get_the_first_free_suffix() {
        let mut namer = Namer::without(["id"]);
        let names = ["a", "a_2", "a", "id", "a"].map(|wish| namer.claim(wish.to_owned()));
        assert_eq!(names, ["a", "a_2", "a_3", "id_2", "a_4"]);
    }
}
