//! Event classes: what events of one kind have in common.

use serde::{Deserialize, Serialize};

use super::{Bytes, Field, Hints, Phase, Semantics, TraceId, is_default};

/// The name, fields and fixed facts of one kind of event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Class {
    /// Any text. It need not be unique.
    pub name: String,
    /// The trace that declares it.
    #[serde(skip_serializing_if = "is_default")]
    pub trace: TraceId,
    /// The groups of fields, in the order of [`Role`], each role at most once.
    pub scopes: Vec<Scope>,
    /// How severe its events are.
    #[serde(skip_serializing_if = "is_default")]
    pub level: Option<Level>,
    /// The group that the producer puts it in.
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<String>,
    /// Where the producer's code emits it.
    #[serde(skip_serializing_if = "is_default")]
    pub location: Option<SourceLocation>,
    /// A link to a description of it.
    #[serde(skip_serializing_if = "is_default")]
    pub uri: Option<String>,
    /// A message in which each `{...}` stands for the next payload field.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<Bytes>,
    /// What only one format knows about it.
    #[serde(skip_serializing_if = "is_default")]
    pub hints: Hints,
    /// What its events mean, if that is stated.
    #[serde(skip_serializing_if = "is_default")]
    pub semantics: Option<Box<Semantics>>,
}

/// The name of the placeholder that holds `inside`, and comes after `before`.
fn argument_name<'a>(before: &'a [u8], inside: &'a [u8]) -> Option<&'a str> {
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii();
    let word_start = |text: &[u8]| text.len() - text.iter().rev().take_while(is_letter).count();
    let own = &inside[..inside.iter().take_while(is_letter).count()];
    let name = if own.first().is_some_and(|first| !first.is_ascii_digit()) {
        own
    } else {
        // A value may have a prefix, such as `0x`, `r` or a quote.
        let prefix =
            before.iter().rev().take_while(|byte| is_letter(byte) || b"\"'[(#$".contains(byte)).count();
        let (b'=' | b':', label) = before[..before.len() - prefix].trim_ascii_end().split_last()? else {
            return None;
        };
        let label = label.trim_ascii_end();
        &label[word_start(label)..]
    };
    str::from_utf8(name).ok().filter(|name| !name.is_empty())
}

impl Class {
    /// For each placeholder of the template, the name that it gives to that field of the payload, if any:
    /// `pc` in `pc=0x{:x}`, `pc: {}` and `{pc}`.
    #[doc(hidden)]
    pub fn argument_names(&self) -> impl Iterator<Item = Option<&str>> {
        let mut rest = self.template.as_deref().unwrap_or_default();
        std::iter::from_fn(move || {
            let open = memchr::memchr(b'{', rest)?;
            let close = open + memchr::memchr(b'}', &rest[open..])?;
            let name = argument_name(&rest[..open], &rest[open + 1..close]);
            rest = &rest[close + 1..];
            Some(name)
        })
    }

    /// A class of the first trace, with a payload and no context.
    pub fn new(name: impl Into<String>, payload: Vec<Field>) -> Self {
        let scopes = vec![Scope::new(Role::Payload, payload)];
        Self { name: name.into(), scopes, ..Self::default() }
    }

    /// What it states that its events do.
    #[doc(hidden)]
    #[inline]
    pub fn phase(&self) -> Phase {
        self.semantics.as_ref().map_or(Phase::Plain, |semantics| semantics.phase)
    }

    /// The fields of the payload.
    pub fn payload(&self) -> &[Field] {
        let scope = self.scopes.iter().find(|scope| scope.role == Role::Payload);
        scope.map_or(&[], |scope| &scope.fields)
    }

    /// The fields of every scope, in the order of an event's values.
    pub fn fields(&self) -> impl Iterator<Item = (Role, &Field)> {
        self.scopes.iter().flat_map(|scope| scope.fields.iter().map(|field| (scope.role, field)))
    }
}

/// A group of an event's fields. An empty scope is not the same as an absent one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scope {
    /// What the fields describe.
    pub role: Role,
    /// The fields, in order.
    pub fields: Vec<Field>,
}

impl Scope {
    /// A scope of `fields`.
    pub fn new(role: Role, fields: Vec<Field>) -> Self {
        Self { role, fields }
    }
}

/// What the fields of a scope describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Framing that has to be kept, but that no listing shows.
    Hidden,
    /// The context of the event's packet. Each event has a copy, so that it stands alone.
    Packet,
    /// The context that all events of the stream have.
    Stream,
    /// The context that only this class has.
    Class,
    /// The event's own fields.
    Payload,
}

/// A place in the producer's source code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceLocation {
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u64,
}

impl SourceLocation {
    /// Line `line` of `file`.
    pub fn new(file: impl Into<String>, line: u64) -> Self {
        Self { file: file.into(), line }
    }
}

/// How severe an event is. The most severe level sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Nothing works any more.
    Emergency,
    /// Somebody has to act now.
    Alert,
    /// A fault that threatens the whole program.
    Critical,
    /// Something failed.
    Error,
    /// Something may fail.
    Warning,
    /// No fault, but worth a look.
    Notice,
    /// Ordinary progress.
    Info,
    /// Detail about several programs together.
    DebugSystem,
    /// Detail about the processes of one program.
    DebugProgram,
    /// Detail about one process.
    DebugProcess,
    /// Detail about one executable or library.
    DebugModule,
    /// Detail about one source file.
    DebugUnit,
    /// Detail about one function.
    DebugFunction,
    /// Detail about one line.
    DebugLine,
    /// Any other detail.
    Debug,
}

impl Level {
    /// Every level with its name, most severe first. `level as usize` is its index.
    pub const ALL: [(Level, &'static str); 15] = [
        (Self::Emergency, "emergency"),
        (Self::Alert, "alert"),
        (Self::Critical, "critical"),
        (Self::Error, "error"),
        (Self::Warning, "warning"),
        (Self::Notice, "notice"),
        (Self::Info, "info"),
        (Self::DebugSystem, "debug-system"),
        (Self::DebugProgram, "debug-program"),
        (Self::DebugProcess, "debug-process"),
        (Self::DebugModule, "debug-module"),
        (Self::DebugUnit, "debug-unit"),
        (Self::DebugFunction, "debug-function"),
        (Self::DebugLine, "debug-line"),
        (Self::Debug, "debug"),
    ];

    /// The name that listings and options use.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}
