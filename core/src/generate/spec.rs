//! The tree of a recipe, whether it was typed as TOML or built in Rust.
//!
//! Both ways meet here, so that they share one set of keys and one set of checks.

use crate::{
    diagnostics::{Error, Result, codes},
    format::did_you_mean,
};

/// A part of a recipe: a table such as a class, a stream or a field, or a value in one.
///
/// Numbers, texts, bools, arrays and vectors convert into it. `docs/recipes.md` lists the keys.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(super) data: Data,
    /// The line and column, if it was typed.
    pub(super) place: Option<(u64, u64)>,
}

#[derive(Clone, Debug)]
pub(super) enum Data {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Spec>),
    /// Keys are texts. They are specs so that they have a place.
    Table(Vec<(Spec, Spec)>),
}

impl Spec {
    /// An empty table.
    pub fn table() -> Self {
        Data::Table(Vec::new()).into()
    }

    /// A clock, stream or class called `name`.
    pub fn named(name: &str) -> Self {
        Self::table().set("name", name)
    }

    /// A field of the type `name`, such as `u32` or `text[]`.
    pub fn of(name: &str) -> Self {
        Self::table().set("type", name)
    }

    /// A listed event of `class`.
    pub fn event(class: &str) -> Self {
        Self::table().set("class", class)
    }

    /// Sets `key`, replacing an earlier value. What was no table becomes one.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<Spec>) -> Self {
        *self.slot(key) = value.into();
        self
    }

    /// Adds to `fields`: a type for a class or struct, a value for an event. Names may repeat.
    #[must_use]
    pub fn field(mut self, name: &str, value: impl Into<Spec>) -> Self {
        self.slot("fields").pairs_mut().push((name.into(), value.into()));
        self
    }

    /// The value of `key`, which starts as an empty table.
    pub(super) fn slot(&mut self, key: &str) -> &mut Spec {
        let pairs = self.pairs_mut();
        let index = pairs.iter().position(|(name, _)| name.is(key)).unwrap_or_else(|| {
            pairs.push((key.into(), Self::table()));
            pairs.len() - 1
        });
        &mut pairs[index].1
    }

    /// Appends to the list under `key`.
    pub(super) fn push(&mut self, key: &str, item: Spec) {
        match &mut self.slot(key).data {
            Data::List(items) => items.push(item),
            other => *other = Data::List(vec![item]),
        }
    }

    fn pairs_mut(&mut self) -> &mut Vec<(Spec, Spec)> {
        if !self.is_table() {
            *self = Self::table();
        }
        match &mut self.data {
            Data::Table(pairs) => pairs,
            _ => unreachable!("it was just made a table"),
        }
    }

    /// A table of `pairs`, whose names may repeat.
    pub(super) fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, Spec)>) -> Self {
        Data::Table(pairs.into_iter().map(|(name, value)| (name.into(), value)).collect()).into()
    }
}

/// Reading, with errors that point at the offending value.
impl Spec {
    pub(super) fn error(&self, cause: impl Into<String>) -> Error {
        let error = Error::invalid(codes::BAD_RECIPE, cause);
        match self.place {
            Some((line, column)) => error.at_line(line, column),
            None => error,
        }
    }

    pub(super) fn expected(&self, wanted: &str) -> Error {
        let found = match &self.data {
            Data::List(items) => format!("an array of {}", items.len()),
            Data::Table(_) => "a table".to_owned(),
            _ => self.to_string(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    /// The error for a name that is none of the `known` ones.
    pub(super) fn unknown<'a>(&self, what: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        match self.text() {
            Ok(name) => self.error(format!("there is no {what} `{name}`")).remedy(did_you_mean(name, known)),
            Err(error) => error,
        }
    }

    pub(super) fn is(&self, text: &str) -> bool {
        matches!(&self.data, Data::Text(own) if own == text)
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self.data, Data::Table(_))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Spec> {
        let Data::Table(pairs) = &self.data else { return None };
        pairs.iter().find(|(name, _)| name.is(key)).map(|(_, value)| value)
    }

    pub(super) fn need(&self, key: &str) -> Result<&Spec> {
        self.get(key).ok_or_else(|| self.error(format!("the key `{key}` is missing")))
    }

    /// The value of `key`, as `read` understands it.
    pub(super) fn read<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Spec) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The items of the list under `key`, or none.
    pub(super) fn items(&self, key: &str) -> Result<&[Spec]> {
        self.get(key).map_or(Ok(&[]), Spec::list)
    }

    /// Fails unless this is a table that has only `known` keys. `owner` is what it describes.
    pub(super) fn check_keys(&self, owner: &str, known: &[&str]) -> Result<()> {
        let Data::Table(pairs) = &self.data else {
            return Err(self.expected(&format!("a table for {owner}")));
        };
        for (key, _) in pairs {
            let name = key.text()?;
            if !known.contains(&name) {
                let remedy = did_you_mean(name, known.iter().copied());
                return Err(key.error(format!("{owner} has no key `{name}`")).remedy(remedy));
            }
        }
        Ok(())
    }

    /// The one of `keys` that this table has, if any.
    pub(super) fn one_of(&self, keys: &[&'static str]) -> Result<Option<(&'static str, &Spec)>> {
        let mut present = keys.iter().filter_map(|&key| Some((key, self.get(key)?)));
        match (present.next(), present.next()) {
            (Some((first, _)), Some((second, value))) => {
                Err(value.error(format!("`{first}` and `{second}` exclude each other")).remedy("keep one"))
            }
            (first, _) => Ok(first),
        }
    }

    /// The names and values of a table, or of an array of `[name, value]`, whose names may repeat.
    pub(super) fn pairs(&self) -> Result<Vec<(&Spec, &Spec)>> {
        match &self.data {
            Data::Table(pairs) => Ok(pairs.iter().map(|(name, value)| (name, value)).collect()),
            Data::List(items) => items.iter().map(|item| item.two("[name, value]")).collect(),
            _ => Err(self.expected("a table")),
        }
    }

    pub(super) fn two(&self, wanted: &str) -> Result<(&Spec, &Spec)> {
        match self.list() {
            Ok([first, second]) => Ok((first, second)),
            _ => Err(self.expected(wanted)),
        }
    }

    pub(super) fn list(&self) -> Result<&[Spec]> {
        let Data::List(items) = &self.data else { return Err(self.expected("an array")) };
        Ok(items)
    }

    pub(super) fn text(&self) -> Result<&str> {
        let Data::Text(text) = &self.data else { return Err(self.expected("a string")) };
        Ok(text)
    }

    pub(super) fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub(super) fn flag(&self) -> Result<bool> {
        let Data::Bool(flag) = self.data else { return Err(self.expected("true or false")) };
        Ok(flag)
    }

    pub(super) fn integer(&self, low: i128, high: i128) -> Result<i128> {
        match self.data {
            Data::Integer(number) if (low..=high).contains(&number) => Ok(number),
            _ => Err(self.expected(&format!("a whole number from {low} to {high}"))),
        }
    }

    pub(super) fn unsigned(&self) -> Result<u64> {
        self.integer(0, u64::MAX.into()).map(|number| number as u64)
    }

    pub(super) fn signed(&self) -> Result<i64> {
        self.integer(i64::MIN.into(), i64::MAX.into()).map(|number| number as i64)
    }

    pub(super) fn float(&self) -> Result<f64> {
        match self.data {
            Data::Integer(number) => Ok(number as f64),
            Data::Float(number) => Ok(number),
            _ => Err(self.expected("a number")),
        }
    }

    pub(super) fn finite(&self) -> Result<f64> {
        self.float().ok().filter(|number| number.is_finite()).ok_or_else(|| self.expected("a finite number"))
    }

    pub(super) fn not_negative(&self) -> Result<f64> {
        self.finite().ok().filter(|&number| number >= 0.0).ok_or_else(|| self.expected("a number from 0 up"))
    }

    pub(super) fn chance(&self) -> Result<f64> {
        let chance = self.float().ok().filter(|chance| (0.0..=1.0).contains(chance));
        chance.ok_or_else(|| self.expected("a chance from 0 to 1"))
    }

    /// The value that this text names.
    pub(super) fn word<T: Copy>(&self, what: &str, words: &[(&str, T)]) -> Result<T> {
        let found = words.iter().find(|(word, _)| self.is(word));
        found.map(|&(_, value)| value).ok_or_else(|| self.unknown(what, words.iter().map(|&(word, _)| word)))
    }
}

impl From<Data> for Spec {
    fn from(data: Data) -> Self {
        Self { data, place: None }
    }
}

macro_rules! converts {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Spec {
            fn from(value: $source) -> Self {
                Data::$variant(value.into()).into()
            }
        }
    )+};
}

converts!(Bool: bool);
converts!(Integer: u8, i32, u32, i64, u64, i128);
converts!(Float: f64);
converts!(Text: &str, String);

impl<T: Into<Spec>> From<Vec<T>> for Spec {
    fn from(items: Vec<T>) -> Self {
        Data::List(items.into_iter().map(Into::into).collect()).into()
    }
}

impl<T: Into<Spec>, const N: usize> From<[T; N]> for Spec {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}
