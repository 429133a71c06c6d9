//! The `KEY=VALUE` options of one source or sink.

use std::{collections::BTreeMap, str::FromStr};

use crate::diagnostics::{Error, Result};

/// The description of one option of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OptionInfo {
    /// The key.
    pub name: &'static str,
    /// The values that it takes, such as `zstd|none` or `SIZE`.
    pub values: &'static str,
    /// What it does, and its default.
    pub help: &'static str,
}

impl OptionInfo {
    /// Describes the option `name`.
    pub const fn new(name: &'static str, values: &'static str, help: &'static str) -> Self {
        Self { name, values, help }
    }
}

/// Options by key. The graph refuses keys that no format in it declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, String>);

impl Options {
    /// Sets `key`, replacing an earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// Takes `key` out, and gives its value.
    #[doc(hidden)]
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// The keys and values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of `key` as it was given.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The value of `key` as a number.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.parsed(key, "a whole number in its range", |value| value.parse().ok())
    }

    /// The value of `key` as a size, such as `4096` or `64K`.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        self.parsed(key, "a size such as 4096, 64K or 1M", parse_size)
    }

    /// The value of `key` as yes or no.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "true or false", |value| match value {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        })
    }

    /// The value of `key` as one of `choices`.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.text(key) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
        chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            Error::usage(format!("option `{key}` cannot be `{value}`"))
                .remedy(did_you_mean(value, choices.iter().map(|&(name, _)| name)))
        })
    }

    /// Fails on the first key that `known` lacks. `owner` names whose options they are.
    pub fn check(&self, known: &[OptionInfo], owner: &str) -> Result<()> {
        let names = || known.iter().map(|option| option.name);
        match self.0.keys().find(|key| !names().any(|name| name == *key)) {
            None => Ok(()),
            Some(key) => {
                Err(Error::usage(format!("{owner} has no option `{key}`")).remedy(did_you_mean(key, names())))
            }
        }
    }

    fn parsed<T>(&self, key: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |value| Error::usage(format!("option `{key}` is `{value}`, but takes {wanted}"));
        self.text(key).map(|value| parse(value).ok_or_else(|| wrong(value))).transpose()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// Reads a size such as `4096`, `64k`, `1MB` or `2GiB`. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start();
    let prefix = unit.strip_suffix("ib").or_else(|| unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix)?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// The remedy for a mistyped name: the nearest of `known`, or else all of them.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let given = given.to_lowercase();
    let likeness = |name: String| {
        // Jaro's measure overlooks a swap of two letters in a name as short as three.
        let is_swap = strsim::osa_distance(&given, &name) == 1 && strsim::levenshtein(&given, &name) == 2;
        if is_swap { 0.99 } else { strsim::jaro_winkler(&given, &name) }
    };
    let rated = known.iter().map(|name| (likeness(name.to_lowercase()), name));
    match rated.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("choose from: {}", known.join(", ")),
        None => "there are none".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        let cases = [("7", Some(7)), ("64k", Some(65536)), ("1 MiB", Some(1 << 20)), ("2GB", Some(2 << 30))];
        for (text, size) in cases.into_iter().chain([("", None), ("-1", None), ("99999999999t", None)]) {
            assert_eq!(parse_size(text), size, "{text}");
        }
    }

    #[test]
    fn a_mistyped_key_gets_a_suggestion() {
        let options = Options::from_iter([("levl", "3")]);
        let error = options.check(&[OptionInfo::new("level", "N", "")], "the sink").unwrap_err();
        assert_eq!(error.to_string(), "the sink has no option `levl`; did you mean `level`?");
    }
}
