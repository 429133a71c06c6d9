//! Decides which keys of a plain line give its time, name and stream, and which are fields.

use std::borrow::Cow;

use tracebridge_core::{Options, Result, json::Reader};

use super::time::{Moment, Times, UNITS};

/// A key, and a reader at its value.
pub(super) type Member<'a> = (Cow<'a, [u8]>, Reader<'a>);

const TIME_KEYS: &[&str] = &["time", "timestamp", "@timestamp", "ts", "datetime"];
const NAME_KEYS: &[&str] = &["name", "event"];

/// A plain line, taken apart.
pub(super) struct Parts<'a> {
    pub times: Times,
    pub at_time: Option<Reader<'a>>,
    pub name: Option<Cow<'a, [u8]>>,
    pub stream: Option<Cow<'a, [u8]>>,
    pub context: Vec<Member<'a>>,
    pub fields: Vec<Member<'a>>,
}

/// The keys that can give each part, the preferred one first.
pub(super) struct KeyChoice {
    /// Each with the nanoseconds of the unit that it names, as `time_ms` does.
    time: Vec<(String, Option<i128>)>,
    name: Vec<String>,
    stream: Vec<String>,
}

impl KeyChoice {
    pub fn new(options: &Options) -> Self {
        let keys = |option, usual: &[&str]| match options.text(option) {
            Some(key) => vec![key.to_owned()],
            None => usual.iter().map(|&key| key.to_owned()).collect(),
        };
        let mut time = keys("time-key", TIME_KEYS);
        if options.text("time-key").is_none() {
            time.extend(TIME_KEYS.iter().flat_map(|key| UNITS.map(|(unit, _)| format!("{key}_{unit}"))));
        }
        let with_unit = |key: String| {
            let suffix = key.rsplit_once('_').map(|(_, suffix)| suffix);
            let unit = UNITS.iter().find(|(unit, _)| Some(*unit) == suffix).map(|&(_, nanos)| nanos);
            (key, unit)
        };
        let time = time.into_iter().map(with_unit).collect();
        Self { time, name: keys("name-key", NAME_KEYS), stream: keys("stream-key", &["stream"]) }
    }

    pub fn split<'a>(&self, mut reader: Reader<'a>) -> Result<Parts<'a>> {
        if reader.peek() != Some(b'{') || is_lone_brace(reader) {
            return Err(reader.expected("one whole object on each line").remedy(RESHAPE));
        }
        let mut rest = members(&mut reader)?;
        reader.end()?;
        let (mut times, mut at_time) = (Times::default(), None);
        if let Some((index, unit)) = self.time.iter().find_map(|(key, unit)| Some((find(&rest, key)?, *unit)))
        {
            let reader = rest.remove(index).1;
            times.time = Moment::read(reader).ok_or_else(|| reader.expected(A_TIME).remedy(OTHER_KEY))?;
            (times.unit, at_time) = (unit, Some(reader));
        }
        // Beside `fields` or alone, `ns` is the time. Among flat keys it may be anything.
        if times.time.is_none() || find(&rest, "fields").is_some() {
            times.nanos = take(&mut rest, "ns", |mut reader| match reader.eat(b"null") {
                true => Some(None),
                false => reader.number()?.parse().ok().map(Some),
            })
            .flatten();
        }
        times.end = take(&mut rest, "end", Moment::read).flatten();
        let mut label = |keys: &[String]| keys.iter().find_map(|key| take(&mut rest, key, label).flatten());
        let (name, stream) = (label(&self.name), label(&self.stream));
        let (context, mut fields) = (take_object(&mut rest, "context")?, take_object(&mut rest, "fields")?);
        fields.append(&mut rest);
        Ok(Parts { times, at_time, name, stream, context, fields })
    }
}

pub const RESHAPE: &str = "`jq -c .` puts each object on a line, and `jq -c '.[]'` each element of an array";
const A_TIME: &str = "a number or a date such as 2024-05-17T09:30:00Z as the time";
const OTHER_KEY: &str = "name the key of the time with -I time-key=KEY";

fn is_lone_brace(mut reader: Reader<'_>) -> bool {
    reader.eat(b"{") && reader.peek().is_none()
}

fn members<'a>(reader: &mut Reader<'a>) -> Result<Vec<Member<'a>>> {
    let mut members = Vec::with_capacity(8);
    reader.members(|reader, key| {
        members.push((key, *reader));
        reader.skip().map(drop)
    })?;
    Ok(members)
}

/// The member with this key, or else with this key in another case.
fn find(members: &[Member<'_>], key: &str) -> Option<usize> {
    let exact = members.iter().position(|(given, _)| **given == *key.as_bytes());
    exact.or_else(|| members.iter().position(|(given, _)| given.eq_ignore_ascii_case(key.as_bytes())))
}

/// Removes the member with this key, if `read` can make sense of its value.
fn take<'a, T>(
    members: &mut Vec<Member<'a>>,
    key: &str,
    read: impl Fn(Reader<'a>) -> Option<T>,
) -> Option<T> {
    let index = find(members, key)?;
    read(members[index].1).inspect(|_| _ = members.remove(index))
}

/// Removes the member with this key if it is an object or null, and returns its own members.
fn take_object<'a>(from: &mut Vec<Member<'a>>, key: &str) -> Result<Vec<Member<'a>>> {
    let read = |mut reader: Reader<'a>| match reader.peek()? {
        b'{' => Some(members(&mut reader)),
        _ => reader.eat(b"null").then(|| Ok(Vec::new())),
    };
    take(from, key, read).unwrap_or(Ok(Vec::new()))
}

/// A string or a number as text, or nothing for null.
fn label(mut reader: Reader<'_>) -> Option<Option<Cow<'_, [u8]>>> {
    match reader.peek()? {
        b'"' => reader.string().ok().filter(|text| str::from_utf8(text).is_ok()).map(Some),
        _ if reader.eat(b"null") => Some(None),
        _ => reader.number().map(|number| Some(number.as_bytes().into())),
    }
}
