//! How Heph's events, epochs and options look in the model.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Folding,
    model::{Bytes, Class, Clock, Field, Hints, Mark, MarkKind, Role, Scope, Type},
};

use super::{
    NAME,
    layout::{Kind, Setting},
};

/// The class of the events with this description and these attributes.
pub fn class(description: &str, attributes: &[(&str, Kind)]) -> Class {
    let fields = attributes.iter().map(|&(name, kind)| Field::new(name, type_of(kind)));
    framed(Class::new(description, fields.collect()))
}

/// The class of every event whose shape came too late to get a class of its own.
pub fn self_describing_class() -> Class {
    let names = ["u64", "i64", "f64", "text", "u64s", "i64s", "f64s", "texts"];
    let options = names.into_iter().zip(Kind::ALL).map(|(name, kind)| Field::new(name, type_of(kind)));
    framed(Folding::pairs(options.collect()))
}

pub const COUNTER: &str = "counter";
pub const SUBSTREAM: &str = "substream";
/// The names in [`context`].
pub const CONTEXT: &[&str] = &[COUNTER, SUBSTREAM];

/// The `Stream` scope of every class.
pub fn context() -> Vec<Field> {
    vec![Field::new(COUNTER, Type::unsigned(32)), Field::new(SUBSTREAM, Type::unsigned(64))]
}

fn framed(mut class: Class) -> Class {
    class.scopes.insert(0, Scope::new(Role::Stream, context()));
    class
}

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::UNSIGNED => Type::unsigned(64),
        Kind::SIGNED => Type::signed(64),
        Kind::FLOAT => Type::Float(64),
        Kind::TEXT => Type::Text,
        array => Type::list(type_of(array.element())),
    }
}

/// The kind of attribute that holds every value of `ty`, if there is one.
pub fn kind_of(ty: &Type) -> Option<Kind> {
    match ty {
        Type::Integer(integer) if integer.signed => Some(Kind::SIGNED),
        Type::Integer(_) | Type::Bool => Some(Kind::UNSIGNED),
        Type::Float(_) => Some(Kind::FLOAT),
        Type::Text => Some(Kind::TEXT),
        Type::List(element) => kind_of(element).filter(|kind| !kind.is_array()).map(Kind::array),
        _ => None,
    }
}

/// The clock of the events to which `epoch` applies.
pub fn clock(epoch: Option<u64>) -> Clock {
    let mut clock = Clock::new("monotonic", Some(1_000_000_000));
    clock.unix_epoch = epoch.is_some();
    clock.set_offset(epoch.unwrap_or(0).into());
    clock
}

/// The epoch nearest to the moment at which `clock` reads 0.
pub fn epoch_of(clock: &Clock) -> u64 {
    clock.timebase().nanos(0).clamp(0, u64::MAX.into()) as u64
}

/// The hint of the mark that stands for a metadata packet.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Note {
    /// An epoch, and any bytes after it.
    Epoch {
        nanos: u64,
        #[serde(default, skip_serializing_if = "<[u8]>::is_empty")]
        extra: Bytes,
    },
    /// An epoch with this many zeros after it.
    Padding { nanos: u64, zeros: u16 },
    /// Any other option.
    Option { name: String, value: Bytes },
}

impl Note {
    /// An origin record that is ignored leaves padding of its size, on which Heph's converter depends.
    pub fn in_file(setting: Setting<'_>, has_origin: bool) -> Self {
        match setting {
            Setting::Epoch(nanos, extra) if has_origin && setting.origin().is_some() => {
                Self::Padding { nanos, zeros: extra.len().try_into().unwrap_or(u16::MAX) }
            }
            _ => Self::of(setting),
        }
    }

    pub fn of(setting: Setting<'_>) -> Self {
        match setting {
            Setting::Epoch(nanos, extra) => match u16::try_from(extra.len()) {
                Ok(zeros @ 1..) if extra.iter().all(|&byte| byte == 0) => Self::Padding { nanos, zeros },
                _ => Self::Epoch { nanos, extra: extra.into() },
            },
            Setting::Other(name, value) => Self::Option { name: name.to_owned(), value: value.into() },
        }
    }

    pub fn to_mark(&self) -> Mark {
        let mut mark = Mark::new(MarkKind::Note, None);
        mark.hints = Hints::of(NAME, self);
        mark
    }
}
