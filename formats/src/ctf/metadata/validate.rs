//! The rules that a tree of any dialect keeps, on which the decoder and the encoder rely.

use std::hash::Hash;

use rustc_hash::FxHashSet;
use tracebridge_core::{Error, Limit, Limits, Result};

use super::{
    document::bad_metadata,
    tree::{
        Bits, Blob, ClockClass, Dialect, EventClass, FieldClass, Integer, Kind, Length, Location, Ranges,
        Role, Scope, StreamClass, Struct, TraceClass,
    },
};

/// No packet is large enough for a greater alignment to matter, and sums of it can't overflow.
const MOST_ALIGNMENT: u64 = 1 << 40;

pub(super) fn clock(clock: &ClockClass) -> Result<()> {
    match clock.frequency {
        0 => Err(bad_metadata(format!("clock `{}` has a frequency of 0", clock.id))),
        _ => Ok(()),
    }
}

pub(super) fn header(trace: &TraceClass, limits: &Limits) -> Result<()> {
    Walk::new(trace, None, None, limits).scopes(&[Scope::PacketHeader])
}

pub(super) fn stream(trace: &TraceClass, stream: &StreamClass, limits: &Limits) -> Result<()> {
    if let Some(clock) = stream.clock.filter(|&clock| clock >= trace.clocks.len()) {
        return Err(bad_metadata(format!("stream class {} uses clock {clock}, which is absent", stream.id)));
    }
    let scopes = [Scope::PacketContext, Scope::EventHeader, Scope::CommonContext];
    Walk::new(trace, Some(stream), None, limits).scopes(&scopes)
}

pub(super) fn event(
    trace: &TraceClass,
    stream: &StreamClass,
    event: &EventClass,
    limits: &Limits,
) -> Result<()> {
    Walk::new(trace, Some(stream), Some(event), limits).scopes(&[Scope::SpecificContext, Scope::Payload])
}

/// What an error calls `event`.
pub(super) fn event_title(event: &EventClass) -> String {
    match &event.identity.name {
        Some(name) => format!("event `{name}`"),
        None => format!("event class {}", event.id),
    }
}

/// The first item that comes a second time.
pub(crate) fn first_repeat<T: Hash + Eq + Copy>(
    items: impl ExactSizeIterator<Item = T> + Clone,
) -> Option<T> {
    // Comparing a few names with each other is quicker than hashing them.
    if items.len() <= 16 {
        let is_repeat = |(index, item): &(usize, T)| items.clone().take(*index).any(|other| other == *item);
        return items.clone().enumerate().find(is_repeat).map(|(_, item)| item);
    }
    let mut seen = FxHashSet::default();
    items.into_iter().find(|&item| !seen.insert(item))
}

/// The kind of field that a location has to lead to.
#[derive(Clone, Copy)]
enum Target {
    Length,
    Integer,
    Bool,
}

/// A pass over some scopes of one class.
struct Walk<'a> {
    trace: &'a TraceClass,
    stream: Option<&'a StreamClass>,
    event: Option<&'a EventClass>,
    limits: &'a Limits,
    scope: Scope,
    /// The way to the field at hand: the index of each member or option, and 0 for other steps.
    trail: Vec<usize>,
    /// The member names on that way.
    names: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn new(
        trace: &'a TraceClass,
        stream: Option<&'a StreamClass>,
        event: Option<&'a EventClass>,
        limits: &'a Limits,
    ) -> Self {
        Self {
            trace,
            stream,
            event,
            limits,
            scope: Scope::PacketHeader,
            trail: Vec::new(),
            names: Vec::new(),
        }
    }

    fn root(&self, scope: Scope) -> Option<&'a FieldClass> {
        match scope {
            Scope::PacketHeader => self.trace.packet_header.as_ref(),
            Scope::PacketContext => self.stream?.packet_context.as_ref(),
            Scope::EventHeader => self.stream?.event_header.as_ref(),
            Scope::CommonContext => self.stream?.common_context.as_ref(),
            Scope::SpecificContext => self.event?.specific_context.as_ref(),
            Scope::Payload => self.event?.payload.as_ref(),
        }
    }

    fn scopes(mut self, scopes: &[Scope]) -> Result<()> {
        for &scope in scopes {
            self.scope = scope;
            match self.root(scope) {
                Some(root) if matches!(root.kind, Kind::Struct(_)) => self.field(root)?,
                Some(_) => return Err(self.error("is not a struct")),
                None => {}
            }
        }
        Ok(())
    }

    fn field(&mut self, class: &'a FieldClass) -> Result<()> {
        self.limits.check(Limit::Nesting, self.trail.len() as u64, "the depth of a type")?;
        class.roles.iter().try_for_each(|&role| self.role(role, &class.kind))?;
        match &class.kind {
            Kind::Bool(bits) | Kind::BitArray(bits) => self.bits(bits),
            Kind::BitMap(bits, flags) => {
                flags.iter().try_for_each(|flag| self.ranges(&flag.ranges))?;
                let mut ranges = flags.iter().flat_map(|flag| &flag.ranges);
                let inside = ranges.all(|&(low, high)| low >= 0 && high < bits.size.into());
                self.require(inside, "has a flag beyond its bits")?;
                self.bits(bits)
            }
            Kind::Integer(integer) => self.integer(integer),
            Kind::Float(bits) => {
                self.require(matches!(bits.size, 16 | 32 | 64), "is a real of neither 16, 32 nor 64 bits")?;
                self.bits(bits)
            }
            Kind::String(text) => text.length.iter().try_for_each(|length| self.length(length)),
            Kind::Blob(blob) => self.length(&blob.length),
            Kind::Struct(structure) => self.structure(structure),
            Kind::Array(array) => {
                self.alignment(array.min_alignment)?;
                self.length(&array.length)?;
                self.inner(0, &array.element)
            }
            Kind::Optional(optional) => {
                optional.ranges.iter().try_for_each(|ranges| self.ranges(ranges))?;
                let target = if optional.ranges.is_some() { Target::Integer } else { Target::Bool };
                self.location(&optional.selector, target)?;
                self.inner(0, &optional.content)
            }
            Kind::Variant(variant) => {
                self.require(!variant.options.is_empty(), "is a variant without options")?;
                self.location(&variant.selector, Target::Integer)?;
                variant.options.iter().enumerate().try_for_each(|(index, option)| {
                    self.ranges(&option.ranges)?;
                    self.inner(index, &option.class)
                })
            }
        }
    }

    fn inner(&mut self, step: usize, class: &'a FieldClass) -> Result<()> {
        self.trail.push(step);
        self.field(class)?;
        self.trail.pop();
        Ok(())
    }

    fn structure(&mut self, structure: &'a Struct) -> Result<()> {
        self.alignment(structure.min_alignment)?;
        if let Some(name) = first_repeat(structure.members.iter().map(|member| member.name.as_str())) {
            return Err(self.error(&format!("has two members called `{name}`")));
        }
        for (index, member) in structure.members.iter().enumerate() {
            self.names.push(&member.name);
            self.inner(index, &member.class)?;
            self.names.pop();
        }
        Ok(())
    }

    fn integer(&self, integer: &Integer) -> Result<()> {
        self.require(matches!(integer.base, 2 | 8 | 10 | 16), "has a base other than 2, 8, 10 or 16")?;
        integer.mappings.iter().try_for_each(|mapping| self.ranges(&mapping.ranges))?;
        integer.fixed.iter().try_for_each(|bits| self.bits(bits))
    }

    fn bits(&self, bits: &Bits) -> Result<()> {
        self.require((1..=64).contains(&bits.size), "has a size outside 1 to 64 bits")?;
        self.alignment(bits.alignment)
    }

    fn alignment(&self, bits: u64) -> Result<()> {
        if bits.is_power_of_two() && bits <= MOST_ALIGNMENT {
            return Ok(());
        }
        Err(self.error(&format!("is aligned to {bits} bits, which is not a power of two up to 2^40")))
    }

    fn ranges(&self, ranges: &Ranges) -> Result<()> {
        let values = i128::from(i64::MIN)..=u64::MAX.into();
        match ranges.iter().find(|(low, high)| low > high || !values.contains(low) || !values.contains(high))
        {
            Some((low, high)) => Err(self.error(&format!("has the impossible range {low} to {high}"))),
            None => Ok(()),
        }
    }

    fn role(&self, role: Role, kind: &Kind) -> Result<()> {
        let fits = match (role, kind) {
            (Role::MetadataUuid, Kind::Blob(Blob { length: Length::Static(16), .. })) => true,
            (Role::MetadataUuid, _) => false,
            (_, kind) => matches!(kind, Kind::Integer(Integer { signed: false, .. })),
        };
        let is_time = matches!(role, Role::ClockTimestamp | Role::PacketEndTimestamp);
        let fault = if role.tsdl_name(self.scope).is_none() {
            "which has no place in that scope"
        } else if !fits {
            "which its type doesn't allow"
        } else if is_time && self.stream.is_some_and(|stream| stream.clock.is_none()) {
            "but its stream class has no clock"
        } else if role == Role::MetadataUuid && self.trace.uuid.is_none() {
            "but the metadata has no UUID"
        } else {
            return Ok(());
        };
        Err(self.error(&format!("has the role `{}`, {fault}", role.json_name())))
    }

    fn length(&self, length: &Length) -> Result<()> {
        match length {
            Length::Static(_) => Ok(()),
            Length::Dynamic(location) => self.location(location, Target::Length),
        }
    }

    fn location(&self, location: &Location, target: Target) -> Result<()> {
        let trail = (location.scope == self.scope).then_some(self.trail.as_slice());
        let followed = match self.root(location.scope) {
            _ if location.scope > self.scope => Err("is decoded later"),
            Some(root) => follow(root, &location.path, trail, target),
            None => Err("doesn't exist"),
        };
        followed.map_err(|fault| {
            let path = self.path(location.scope, location.path.iter().map(String::as_str));
            self.error(&format!("depends on `{path}`, which {fault}"))
        })
    }

    fn require(&self, holds: bool, fault: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(fault)) }
    }

    #[cold]
    fn error(&self, fault: &str) -> Error {
        let owner = match (self.event, self.stream) {
            (Some(event), _) => format!(" of {}", event_title(event)),
            (None, Some(stream)) => format!(" of stream class {}", stream.id),
            (None, None) => String::new(),
        };
        bad_metadata(format!("`{}`{owner} {fault}", self.path(self.scope, self.names.iter().copied())))
    }

    fn path<'n>(&self, scope: Scope, names: impl Iterator<Item = &'n str>) -> String {
        let is_json = self.trace.dialect == Dialect::V2;
        let start = if is_json { scope.json_name() } else { scope.tsdl_name() };
        names.fold(start.to_owned(), |path, name| path + "." + name)
    }
}

/// Follows `path` from `class`. `trail` leads on to the dependent field, if `class` holds it.
fn follow(
    class: &FieldClass,
    path: &[String],
    trail: Option<&[usize]>,
    target: Target,
) -> Result<(), &'static str> {
    let (step, trail) = match trail {
        Some([]) => return Err("is that field itself"),
        Some([step, rest @ ..]) => (Some(*step), Some(rest)),
        None => (None, None),
    };
    match (&class.kind, path, target) {
        (Kind::Struct(Struct { members, .. }), [name, path @ ..], _) => {
            // A length mostly comes just before its field, so the search goes backwards from there.
            let (earlier, later) = members.split_at(step.map_or(members.len(), |step| step + 1));
            match earlier.iter().rposition(|member| member.name == *name) {
                Some(index) => {
                    follow(&members[index].class, path, trail.filter(|_| step == Some(index)), target)
                }
                None if later.iter().any(|member| member.name == *name) => Err("is decoded later"),
                None => Err("doesn't exist"),
            }
        }
        (Kind::Array(array), ..) if step.is_some() => follow(&array.element, path, trail, target),
        (Kind::Array(_), [_, ..], _) => Err("lies in an array that doesn't hold that field"),
        (Kind::Optional(optional), ..) => follow(&optional.content, path, trail, target),
        (Kind::Variant(variant), ..) => match step {
            Some(index) => follow(&variant.options[index].class, path, trail, target),
            None => variant.options.iter().try_for_each(|option| follow(&option.class, path, None, target)),
        },
        (_, [_, ..], _) => Err("doesn't exist"),
        (Kind::Integer(Integer { signed: false, .. }), [], Target::Length)
        | (Kind::Integer(_), [], Target::Integer)
        | (Kind::Bool(_), [], Target::Bool) => Ok(()),
        (_, [], Target::Length) => Err("is not an unsigned integer"),
        (_, [], Target::Integer) => Err("is not an integer"),
        (_, [], Target::Bool) => Err("is not a boolean"),
    }
}
