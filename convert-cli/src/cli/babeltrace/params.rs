//! The parameters of one component. Each is taken out once, so that any left over can be refused.

use std::{collections::BTreeMap, path::PathBuf};

use tracebridge::{Error, Result, did_you_mean};

use super::value::{Value, parse_params};

pub struct Params {
    /// Such as `sink.ctf.fs`.
    pub class: &'static str,
    given: BTreeMap<String, Value>,
    /// The keys that were asked for.
    known: Vec<String>,
}

impl Params {
    pub fn new(class: &'static str) -> Self {
        Self { class, given: BTreeMap::new(), known: Vec::new() }
    }

    /// Adds the text of a `-p`. Later values replace earlier ones.
    pub fn add(&mut self, text: &str) -> Result<()> {
        self.given.extend(parse_params(text).map_err(|cause| Error::usage(format!("in `{text}`, {cause}")))?);
        Ok(())
    }

    pub fn set(&mut self, key: impl Into<String>, value: Value) {
        self.given.insert(key.into(), value);
    }

    pub fn set_text(&mut self, key: impl Into<String>, text: &str) {
        self.set(key, Value::Text(text.to_owned()));
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    /// The value of `key`, which `convert` has to accept. `kind` says what it accepts.
    pub fn take<T>(
        &mut self,
        key: &str,
        kind: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key.to_owned());
        let wrong = || Error::usage(format!("the parameter `{key}` of {} takes {kind}", self.class));
        self.given.remove(key).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.take(key, "yes or no", |value| if let Value::Bool(flag) = value { Some(flag) } else { None })
    }

    /// Whether `key` is given as true.
    pub fn is_on(&mut self, key: &str) -> Result<bool> {
        Ok(self.flag(key)? == Some(true))
    }

    pub fn signed(&mut self, key: &str) -> Result<Option<i64>> {
        let convert = |value| if let Value::Signed(number) = value { Some(number) } else { None };
        self.take(key, "a whole number without `+`", convert)
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key, "a text in double quotes", text_of)
    }

    pub fn path(&mut self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self.text(key)?.map(PathBuf::from))
    }

    pub fn choice(&mut self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let kind = format!("one of \"{}\"", choices.join("\", \""));
        self.take(key, &kind, |value| {
            let text = text_of(value)?;
            choices.iter().copied().find(|choice| *choice == text)
        })
    }

    pub fn paths(&mut self, key: &str) -> Result<Option<Vec<PathBuf>>> {
        self.take(key, "a list such as [\"path\"]", |value| match value {
            Value::List(items) if !items.is_empty() => {
                items.into_iter().map(|item| text_of(item).map(PathBuf::from)).collect()
            }
            _ => None,
        })
    }

    pub fn missing(&self, key: &str) -> Error {
        Error::usage(format!("{} needs the parameter `{key}`", self.class)).remedy("give it with -p")
    }

    /// Fails if a parameter was not taken.
    pub fn finish(self) -> Result<()> {
        let Some(key) = self.given.keys().next() else { return Ok(()) };
        let error = Error::usage(format!("{} has no parameter `{key}`", self.class));
        Err(match self.known.is_empty() {
            true => error,
            false => error.remedy(did_you_mean(key, self.known.iter().map(String::as_str))),
        })
    }
}

fn text_of(value: Value) -> Option<String> {
    if let Value::Text(text) = value { Some(text) } else { None }
}
