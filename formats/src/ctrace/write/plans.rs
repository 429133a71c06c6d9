//! Turns the model's classes and streams into formats and units, and encodes events by them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracebridge_core::{
    Error, Event, Result,
    model::{Base, Bytes, Class, Role, Schema, Stream, Type},
};

use crate::ctrace::{
    NAME,
    layout::{ArgType, MOST_ARGUMENT_BYTES, Record, cannot_hold, encode_arguments},
    mapping::{self, ClassHint, StreamHint, TraceHint},
    tables::{FormatEntry, ORIGIN_CATEGORY, Tables, Unit},
};

use crate::shared::encoding::Encoder;

/// An event's size and its record.
pub const BEFORE_ARGUMENTS: usize = 2 + Record::SIZE;
/// The unit that the streams of a foreign trace share once every other id is taken.
const LAST_UNIT: u16 = u16::MAX;
/// Chronon's category bit for trace events. Those of the four levels follow it.
const TRACE_CATEGORY: u32 = 1 << 1;
const MOST_SEVERE: u8 = 3;

pub struct Plans {
    pub tables: Tables,
    is_native: bool,
    pub encoder: Arc<EventEncoder>,
    /// The position of the first format with each id.
    formats: FxHashMap<u32, usize>,
    /// For a lowered trace: the ids of its units, and the first ids that may still be free.
    unit_ids: FxHashSet<u16>,
    next_format: u32,
    next_unit: u16,
}

#[derive(Clone, Default)]
pub struct EventEncoder {
    /// Version 1.0 has no size before an event.
    pub is_unsized: bool,
    /// By class.
    plans: Vec<Arc<Plan>>,
    /// By stream.
    units: Vec<u16>,
}

enum Plan {
    Typed {
        format: u32,
        /// None if the event's values have it.
        category: Option<u32>,
        arg_count: u8,
        types: Vec<ArgType>,
    },
    /// With whether it still has its category, format id, count and arguments. An edit may drop them.
    Undecoded([bool; 4]),
    /// A reader would take its events for those of an earlier format with the same id.
    Shadowed,
}

/// Whether `class` is one of Chronon's own, perhaps without its category or some arguments.
pub fn holds_class(class: &Class) -> bool {
    let [context, payload] = &class.scopes[..] else { return false };
    let Ok(Some(hint)) = class.hints.get::<ClassHint>(NAME) else { return false };
    let is_plain = hint.arg_count.is_none() && class.template.is_some() && payload.role == Role::Payload;
    let types = |class: &Class| class.payload().iter().map(|field| field.ty.clone()).collect::<Vec<_>>();
    is_plain
        && context.role == Role::Stream
        && (context.fields.is_empty() || context.fields == [mapping::category()])
        && mapping::format_of(class, hint).is_some_and(|it| types(&mapping::class(&it, None)) == types(class))
}

impl Plans {
    /// Fails if `schema` is called native, but reading the file would not give it back.
    pub fn new(schema: &Schema, is_native: bool) -> Result<Self> {
        let mut tables = Tables::default();
        if let Some(trace) = schema.traces().first() {
            tables.simulation = trace.name.as_deref().unwrap_or_default().into();
            if is_native {
                let hint;
                (tables, hint) = mapping::tables_of(trace)?;
                if **trace != mapping::trace(&tables, hint)
                    || tables.categories.iter().any(|category| *category.name == *ORIGIN_CATEGORY)
                    || !matches!(schema.clocks(), [clock] if **clock == mapping::clock())
                {
                    return cannot_hold("this trace's clock or description");
                }
            } else if let Ok(Some(hint)) = trace.hints.get::<TraceHint>(NAME) {
                tables.categories = hint.categories;
                tables.categories.retain(|category| *category.name != *ORIGIN_CATEGORY);
            }
        }
        let mut plans = Self {
            tables,
            is_native,
            encoder: Arc::default(),
            formats: FxHashMap::default(),
            unit_ids: FxHashSet::default(),
            next_format: 1,
            next_unit: 1,
        };
        plans.catch_up(schema).map(|()| plans)
    }

    /// Takes in what the schema has gained.
    pub fn catch_up(&mut self, schema: &Schema) -> Result<()> {
        for class in schema.classes().iter().skip(self.encoder.plans.len()) {
            match if self.is_native { self.native_plan(class) } else { self.foreign_plan(class) } {
                Some(plan) => Arc::make_mut(&mut self.encoder).plans.push(Arc::new(plan)),
                None => return cannot_hold(&format!("the event class `{}`", class.name)),
            }
        }
        for stream in schema.streams().iter().skip(self.encoder.units.len()) {
            match if self.is_native { self.native_unit(stream) } else { Some(self.foreign_unit(stream)) } {
                Some(unit) => Arc::make_mut(&mut self.encoder).units.push(unit),
                None => return cannot_hold(&format!("the stream `{}`", stream.name)),
            }
        }
        Ok(())
    }

    /// How many streams lost their name to the unit that they share.
    pub fn nameless_streams(&self) -> usize {
        if self.is_native { 0 } else { self.encoder.units.len().saturating_sub(usize::from(LAST_UNIT) - 1) }
    }

    fn native_plan(&mut self, class: &Class) -> Option<Plan> {
        let Some(hint) = class.hints.get::<ClassHint>(NAME).ok()? else {
            return undecoded_plan(class);
        };
        let (id, arg_count, mut at) = (hint.id, hint.arg_count, self.tables.formats.len());
        if arg_count.is_some() {
            at = *self.formats.get(&id)?;
        } else {
            self.tables.formats.push(mapping::format_of(class, hint)?);
        }
        let format = &self.tables.formats[at];
        (*class == mapping::class(format, arg_count)).then_some(())?;
        let is_first = *self.formats.entry(id).or_insert(at) == at;
        Some(if is_first { typed_plan(format, arg_count, None) } else { Plan::Shadowed })
    }

    /// A class of Chronon's own keeps its format string, and its id if that is free.
    fn foreign_plan(&mut self, class: &Class) -> Option<Plan> {
        let is_own = holds_class(class);
        let is_flat = class.fields().all(|(role, _)| role == Role::Payload);
        ((is_own || is_flat) && class.payload().len() <= u8::MAX.into()).then_some(())?;
        let hint = if is_own { class.hints.get(NAME).ok()?? } else { ClassHint::default() };
        let mut format = mapping::format_of(class, hint)?;
        if !is_own {
            format.text = format_string(class);
        }
        if !is_own || self.formats.contains_key(&format.id) {
            format.id = (self.next_format..).find(|id| !self.formats.contains_key(id))?;
            self.next_format = format.id;
        }
        let level = format.level.min(MOST_SEVERE);
        let category = if format.is_log { TRACE_CATEGORY << (1 + level) } else { TRACE_CATEGORY };
        let plan = typed_plan(&format, None, is_flat.then_some(category));
        self.formats.insert(format.id, self.tables.formats.len());
        self.tables.formats.push(format);
        Some(plan)
    }

    fn native_unit(&mut self, stream: &Stream) -> Option<u16> {
        let (unit, is_listed) = mapping::unit_of(stream)?;
        let id = unit.id;
        self.tables.units.extend(is_listed.then_some(unit));
        Some(id)
    }

    /// A unit of Chronon's own keeps its type, and its id if that is free.
    fn foreign_unit(&mut self, stream: &Stream) -> u16 {
        let hint = stream.hints.get::<StreamHint>(NAME).ok().flatten();
        let is_free = |id: &u16| !self.unit_ids.contains(id);
        let own_id = hint.as_ref().map(|hint| hint.id).filter(is_free);
        let Some(id) = own_id.or_else(|| (self.next_unit..=LAST_UNIT).find(is_free)) else {
            return LAST_UNIT;
        };
        if own_id.is_none() {
            self.next_unit = id;
        }
        let is_shared = id == LAST_UNIT && own_id.is_none();
        let name = if is_shared { "(other streams)".into() } else { shown(&stream.name)[..].into() };
        self.unit_ids.insert(id);
        self.tables.units.push(Unit { id, name, type_name: hint.unwrap_or_default().type_name });
        id
    }
}

impl EventEncoder {
    /// Appends an event's record and arguments. Returns whether a reader can tell where they end.
    #[inline(always)]
    fn put_record(&self, event: Event<'_>, cycle: u64, out: &mut Vec<u8>) -> Result<bool> {
        let (unit, mut values) = (self.units[event.head.stream.index()], event.cursor());
        let (is_exact, is_delimited) = match &*self.plans[event.head.class.index()] {
            &Plan::Typed { format, category, arg_count, ref types } => {
                let category = category.map_or_else(|| values.word(), u64::from);
                Record { cycle, format, category: category as u32, unit, arg_count }.put(out);
                let has_more = usize::from(arg_count) > types.len();
                let more = if has_more { values.bytes() } else { &[] };
                let is_exact = encode_arguments(types, values, out);
                if has_more {
                    out.extend_from_slice(more);
                }
                (is_exact && category >> 32 == 0, !has_more)
            }
            &Plan::Undecoded([has_category, has_format, has_count, has_arguments]) => {
                let mut word = |is_there: bool, otherwise| if is_there { values.word() } else { otherwise };
                let category = word(has_category, TRACE_CATEGORY.into());
                let format = word(has_format, u32::MAX.into());
                let count = word(has_count, 0);
                Record {
                    cycle,
                    format: format as u32,
                    category: category as u32,
                    unit,
                    arg_count: count as u8,
                }
                .put(out);
                out.extend_from_slice(if has_arguments { values.bytes() } else { &[] });
                ((category | format) >> 32 == 0 && count >> 8 == 0, false)
            }
            Plan::Shadowed => return cannot_hold("events of two formats with one id"),
        };
        if is_exact {
            Ok(is_delimited)
        } else {
            cannot_hold("a number beyond its type, or a text with a NUL")
        }
    }
}

impl Encoder for EventEncoder {
    #[inline]
    fn encode(&self, event: Event<'_>, out: &mut Vec<u8>) -> Result<()> {
        let (Some(cycle), None) = (event.head.time, event.head.end) else {
            return cannot_hold("an event with an end, or without a time");
        };
        if self.is_unsized {
            if self.put_record(event, cycle, out)? {
                return Ok(());
            }
            let cause =
                format!("version 1.0 cannot hold the event at cycle {cycle}, whose types are unknown");
            return Err(Error::unsupported(cause).remedy("leave out -O version=1.0"));
        }
        let start = out.len();
        out.extend_from_slice(&[0; 2]);
        self.put_record(event, cycle, out)?;
        fill_in_size(&mut out[start..])
    }
}

/// Writes the size of an event's arguments before its record.
#[inline]
pub fn fill_in_size(event: &mut [u8]) -> Result<()> {
    let size = event.len() - BEFORE_ARGUMENTS;
    if size > MOST_ARGUMENT_BYTES {
        return cannot_hold(&format!("arguments of {size} bytes"));
    }
    event[..2].copy_from_slice(&(size as u16).to_le_bytes());
    Ok(())
}

fn undecoded_plan(class: &Class) -> Option<Plan> {
    let mut whole = mapping::undecoded_class();
    let has: Vec<_> = whole.fields().map(|field| class.fields().any(|own| own == field)).collect();
    for (scope, own) in whole.scopes.iter_mut().zip(&class.scopes) {
        scope.fields.retain(|field| own.fields.contains(field));
    }
    (*class == whole).then_some(Plan::Undecoded(has.try_into().ok()?))
}

fn typed_plan(format: &FormatEntry, arg_count: Option<u8>, category: Option<u32>) -> Plan {
    let mut types = format.known_types();
    let arg_count = arg_count.unwrap_or(types.len() as u8);
    types.truncate(arg_count.into());
    Plan::Typed { format: format.id, category, arg_count, types }
}

/// The event's name, and `field={}` for each argument.
fn format_string(class: &Class) -> Bytes {
    // There is no escape for a brace, and an `x` between two would turn a number hexadecimal.
    let literal = |name: &str| shown(name).replace('{', "(").replace('}', ")");
    let mut text = literal(&class.name);
    for field in class.payload() {
        let is_hex =
            matches!(&field.ty, Type::Integer(integer) if integer.base == Base::Hex && !integer.signed);
        let has_prefix = mapping::arg_type_of(&field.ty) == Some(ArgType::Pointer);
        text.extend([" ", &literal(&field.name), if is_hex && !has_prefix { "=0x{:x}" } else { "={}" }]);
    }
    text[..].into()
}

/// A name that is safe to print, since `trace_reader` escapes nothing.
fn shown(name: &str) -> String {
    name.replace(char::is_control, " ")
}
