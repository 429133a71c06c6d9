//! The texts that Android's `atrace` and others write to `trace_marker`, such as `B|205|checkout`.

use tracebridge_core::{
    model::{Class, Fact, Field, Phase, Role, Semantics, Type},
    values::PutValues,
};

use super::id_field;

/// What a marker says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Begin,
    End,
    Instant,
    Counter,
    AsyncBegin,
    AsyncEnd,
    TrackInstant,
}

/// The parts of a marker's text.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Marker<'a> {
    pub(crate) kind: Kind,
    pid: i32,
    name: &'a [u8],
    track: &'a [u8],
    /// A counter's value, or the cookie of an asynchronous span.
    number: i64,
}

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.trim_end().parse().ok()
}

fn first_part(text: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'|', text).map_or((text, &[]), |bar| (&text[..bar], &text[bar + 1..]))
}

/// The number at the end of `text`, and what is before it. A name may have bars of its own.
fn last_number(text: &[u8]) -> Option<(&[u8], i64)> {
    let bar = memchr::memrchr(b'|', text)?;
    Some((&text[..bar], number(&text[bar + 1..])?))
}

impl<'a> Marker<'a> {
    /// None if `text` is just a text.
    pub(crate) fn parse(text: &'a [u8]) -> Option<Self> {
        let plain = Self { kind: Kind::End, pid: -1, name: &[], track: &[], number: 0 };
        let (letter, rest) = match text {
            b"E" | b"E|" => return Some(plain),
            [letter, b'|', rest @ ..] => (letter, rest),
            _ => return None,
        };
        let (pid, rest) = first_part(rest);
        let plain = Self { pid: number(pid)?, name: rest, ..plain };
        let numbered = |kind| {
            // Some writers add a category after the number.
            let (name, number) =
                last_number(rest).or_else(|| last_number(&rest[..memchr::memrchr(b'|', rest)?]))?;
            Some(Self { kind, name, track: name, number, ..plain })
        };
        match letter {
            b'B' => Some(Self { kind: Kind::Begin, ..plain }),
            b'E' => Some(plain),
            b'I' => Some(Self { kind: Kind::Instant, ..plain }),
            b'C' => numbered(Kind::Counter),
            b'S' => numbered(Kind::AsyncBegin),
            b'F' => numbered(Kind::AsyncEnd),
            b'G' | b'H' => {
                let whole = numbered(if *letter == b'G' { Kind::AsyncBegin } else { Kind::AsyncEnd })?;
                let (track, name) = first_part(whole.name);
                Some(Self { track, name, ..whole })
            }
            b'N' => {
                let (track, name) = first_part(rest);
                Some(Self { kind: Kind::TrackInstant, track, name, ..plain })
            }
            _ => None,
        }
    }

    /// Appends the values of the fields that [`Kind::extend`] adds.
    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        out.put_word(i64::from(self.pid) as u64);
        if self.kind != Kind::End {
            out.put_bytes(self.name);
        }
        match self.kind {
            Kind::Begin | Kind::End | Kind::Instant => {}
            Kind::Counter => out.put_word(self.number as u64),
            Kind::TrackInstant => out.put_bytes(self.track),
            Kind::AsyncBegin | Kind::AsyncEnd => {
                out.put_bytes(self.track);
                out.put_word(self.number as u64);
                out.put_bytes(
                    &[self.track, b"|", itoa::Buffer::new().format(self.number).as_bytes()].concat(),
                );
            }
        }
    }
}

impl Kind {
    pub(crate) const ALL: [Self; 7] = {
        use Kind::*;
        [Begin, End, Instant, Counter, AsyncBegin, AsyncEnd, TrackInstant]
    };

    /// Adds the marker's parts to the payload of `class`, and states what they mean. A profile cannot, since
    /// all markers have one name.
    pub(crate) fn extend(self, class: &mut Class) {
        let text = |name| Field::new(name, Type::Text);
        let number = |name| Field::new(name, Type::signed(64));
        let own = match self {
            Self::End => vec![],
            Self::Begin | Self::Instant => vec![text("name")],
            Self::Counter => vec![text("name"), number("value")],
            Self::TrackInstant => vec![text("name"), text("track")],
            Self::AsyncBegin | Self::AsyncEnd => {
                vec![text("name"), text("track"), number("cookie"), text("key")]
            }
        };
        let mut semantics = Semantics::default();
        semantics.phase = match self {
            Self::Begin | Self::AsyncBegin => Phase::Begin,
            Self::End | Self::AsyncEnd => Phase::End,
            Self::Counter => Phase::Counter,
            Self::Instant | Self::TrackInstant => Phase::Plain,
        };
        let place: &[_] = match self {
            Self::Begin | Self::End | Self::Instant => &[
                (Fact::Process, "context.pid"),
                (Fact::Thread, "context.tid"),
                (Fact::ThreadName, "context.comm"),
            ],
            // These belong to the process, whichever of its threads writes them.
            _ => &[(Fact::Process, "pid")],
        };
        let told = [(Fact::Name, "name"), (Fact::Value, "value"), (Fact::Track, "track"), (Fact::Key, "key")];
        let told = told.iter().filter(|(_, name)| own.iter().any(|field| field.name == *name));
        let facts = [(Fact::Cpu, "context.cpu_id")].iter().chain(place).chain(told);
        semantics.facts = facts.map(|&(fact, path)| (fact, path.to_owned())).collect();
        class.semantics = Some(Box::new(semantics));
        if let Some(payload) = class.scopes.iter_mut().find(|scope| scope.role == Role::Payload) {
            payload.fields.push(id_field("pid"));
            payload.fields.extend(own);
        }
    }
}
