//! The plain decoder that the fast one has to agree with. It walks the tree, and reads bit by bit.

use std::collections::HashMap;

use tracebridge_core::values::{PutValues, widen};

use crate::ctf::{
    metadata::tree::{
        Bits, ByteOrder, Encoding, FieldClass, Kind, Length, Location, Ranges, Role, Scope, StreamClass,
        Text, TraceClass,
    },
    model::{is_framing, widen_half},
};

/// The id of an event's class, the clock after its header, and its values.
pub(super) type Event = (u64, u64, Vec<u8>);

/// The events of a stream file, up to the first that is cut.
pub(super) fn read_file(tree: &TraceClass, mut bytes: &[u8]) -> Vec<Event> {
    let (mut events, mut clock) = (Vec::new(), 0);
    while !bytes.is_empty() {
        let mut reader = Reader { clock, ..Reader::new(bytes) };
        reader.scope(Scope::PacketHeader, &tree.packet_header).unwrap();
        let id = reader.roles.get(&Role::StreamClassId);
        let stream = tree.streams.iter().find(|stream| id.is_none_or(|&id| id == stream.id)).unwrap();
        let context = reader.scope(Scope::PacketContext, &stream.packet_context).unwrap();
        let total = reader.roles.get(&Role::PacketTotalLength).copied().unwrap_or(8 * bytes.len() as u64);
        let content = reader.roles.get(&Role::PacketContentLength).copied().unwrap_or(total);
        while reader.position < content {
            let Some(event) = reader.event(stream, &context) else { return events };
            events.push(event);
        }
        (clock, bytes) = (reader.clock, &bytes[total as usize / 8..]);
    }
    events
}

/// A position in a packet. Its methods give none where the data doesn't fit the tree.
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    pub(super) position: u64,
    clock: u64,
    last_order: Option<ByteOrder>,
    here: Location,
    numbers: HashMap<Location, i128>,
    roles: HashMap<Role, u64>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let here = Location { scope: Scope::PacketHeader, path: Vec::new() };
        Self {
            bytes,
            position: 0,
            clock: 0,
            last_order: None,
            here,
            numbers: HashMap::new(),
            roles: HashMap::new(),
        }
    }

    fn event(&mut self, stream: &StreamClass, context: &[u8]) -> Option<Event> {
        let mut values = [&self.scope(Scope::EventHeader, &stream.event_header)?, context].concat();
        let id = self.roles.get(&Role::EventClassId);
        let event = stream.events.iter().find(|event| id.is_none_or(|&id| id == event.id)).unwrap();
        values.extend(self.scope(Scope::CommonContext, &stream.common_context)?);
        values.extend(self.scope(Scope::SpecificContext, &event.specific_context)?);
        values.extend(self.scope(Scope::Payload, &event.payload)?);
        Some((event.id, self.clock, values))
    }

    /// The values of a scope.
    pub(super) fn scope(&mut self, scope: Scope, class: &Option<FieldClass>) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        self.last_order = None;
        self.here = Location { scope, path: Vec::new() };
        class.iter().try_for_each(|class| self.field(class, &mut out))?;
        Some(out)
    }

    fn field(&mut self, class: &FieldClass, out: &mut Vec<u8>) -> Option<()> {
        let mut unseen = Vec::new();
        let out = if is_framing(class) { &mut unseen } else { out };
        self.position = self.position.next_multiple_of(class.alignment());
        (self.position <= 8 * self.bytes.len() as u64).then_some(())?;
        match &class.kind {
            Kind::Bool(bits) => {
                let value = self.bits(bits)? != 0;
                self.number(class, value.into(), 1, out);
            }
            Kind::BitArray(bits) | Kind::BitMap(bits, _) => out.put_word(self.bits(bits)? as u64),
            Kind::Float(bits) => out.put_word(match (bits.size, self.bits(bits)?) {
                (16, value) => widen_half(value as u16),
                (32, value) => widen(value as u32),
                (_, value) => value as u64,
            }),
            Kind::Integer(integer) => {
                let (mut value, size) = match &integer.fixed {
                    Some(bits) => (self.bits(bits)?, bits.size),
                    None => self.leb128()?,
                };
                if integer.signed && value >> (size - 1) == 1 {
                    value -= 1 << size;
                }
                if integer.signed { i64::try_from(value).is_ok() } else { u64::try_from(value).is_ok() }
                    .then_some(())?;
                self.number(class, value, size, out);
            }
            Kind::String(text) => out.put_bytes(&self.text(text)?),
            Kind::Blob(blob) => out.put_bytes(self.take(self.length(&blob.length))?),
            Kind::Struct(structure) => {
                for member in &structure.members {
                    self.here.path.push(member.name.clone());
                    self.field(&member.class, out)?;
                    self.here.path.pop();
                }
            }
            Kind::Array(array) => {
                let length = self.length(&array.length);
                if let Length::Dynamic(_) = array.length {
                    out.put_word(length);
                }
                (0..length).try_for_each(|_| self.field(&array.element, out))?;
            }
            Kind::Optional(optional) => {
                let selector = self.numbers[&optional.selector];
                let is_on = optional.ranges.as_ref().map_or(selector != 0, |ranges| holds(ranges, selector));
                out.put_word(is_on.into());
                if is_on {
                    self.field(&optional.content, out)?;
                }
            }
            Kind::Variant(variant) => {
                let selector = self.numbers[&variant.selector];
                let index = variant.options.iter().position(|option| holds(&option.ranges, selector))?;
                out.put_word(index as u64);
                self.field(&variant.options[index].class, out)?;
            }
        }
        Some(())
    }

    fn number(&mut self, class: &FieldClass, value: i128, size: u8, out: &mut Vec<u8>) {
        out.put_word(value as u64);
        self.numbers.insert(self.here.clone(), value);
        self.roles.extend(class.roles.iter().map(|&role| (role, value as u64)));
        if class.roles.contains(&Role::ClockTimestamp) {
            let (old, span) = (i128::from(self.clock), 1 << size.min(64));
            self.clock = (old - old % span + value + if value < old % span { span } else { 0 }) as u64;
        }
    }

    fn length(&self, length: &Length) -> u64 {
        match length {
            Length::Static(length) => *length,
            Length::Dynamic(location) => self.numbers[location] as u64,
        }
    }

    fn bits(&mut self, bits: &Bits) -> Option<i128> {
        let changes_order =
            self.last_order.replace(bits.byte_order).is_some_and(|last| last != bits.byte_order);
        (!changes_order || self.position.is_multiple_of(8)).then_some(())?;
        let (mut value, is_big) = (0, bits.byte_order == ByteOrder::Big);
        for index in 0..bits.size {
            let (byte, within) = (self.bytes.get(self.position as usize / 8)?, self.position % 8);
            let bit = byte >> if is_big { 7 - within } else { within } & 1;
            value |= i128::from(bit) << if is_big == bits.reversed { index } else { bits.size - 1 - index };
            self.position += 1;
        }
        Some(value)
    }

    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let bytes = self.bytes[self.position as usize / 8..].get(..length as usize)?;
        self.position += 8 * length;
        Some(bytes)
    }

    fn leb128(&mut self) -> Option<(i128, u8)> {
        let mut value = 0;
        for index in 0..18 {
            let byte = self.take(1)?[0];
            value += i128::from(byte % 128) << (7 * index);
            if byte < 128 {
                return Some((value, 7 * (index + 1)));
            }
        }
        None
    }

    fn text(&mut self, text: &Text) -> Option<Vec<u8>> {
        let (size, order) = match text.encoding {
            Encoding::Utf8 => (1, ByteOrder::Little),
            Encoding::Utf16(order) => (2, order),
            Encoding::Utf32(order) => (4, order),
        };
        let length = text.length.as_ref().map(|length| self.length(length));
        let (start, mut units) = (self.position, Vec::new());
        while length.is_none_or(|length| (units.len() as u64 + 1) * size <= length) {
            match self.bits(&Bits::new(8 * size as u8, 8, order))? {
                0 => break,
                unit => units.push(unit as u32),
            }
        }
        if let Some(length) = length {
            self.position = start;
            self.take(length)?;
        }
        Some(match size {
            1 => units.iter().map(|&unit| unit as u8).collect(),
            2 => String::from_utf16_lossy(&units.iter().map(|&unit| unit as u16).collect::<Vec<_>>()).into(),
            _ => units
                .iter()
                .map(|&unit| char::from_u32(unit).unwrap_or('\u{fffd}'))
                .collect::<String>()
                .into(),
        })
    }
}

fn holds(ranges: &Ranges, value: i128) -> bool {
    ranges.iter().any(|&(low, high)| (low..=high).contains(&value))
}
