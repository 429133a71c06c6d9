//! Turns field classes into plans.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    bits::Word,
    group::Group,
    orders::may_share_a_byte,
    plan::{Array, Case, Choice, Count, Number, Op, Plan, Run, Scalar, Use, Words},
};
use crate::ctf::{
    metadata::tree::{self, Bits, Encoding, FieldClass, Kind, Length, Location, Role, Scope, TraceClass},
    model::is_framing,
};

/// An array of up to this many numbers joins the run around it.
const UNROLLED: u64 = 16;
/// So does a string of up to this many bytes.
const INLINE_TEXT: u64 = 256;
/// A field that starts this far into a run, or further, starts another: see [`Word`].
const RUN_BITS: u64 = 256 * 8;

/// A number for each location that some field of a trace refers to.
#[derive(Debug)]
pub(in crate::ctf) struct Slots {
    numbers: FxHashMap<Location, u32>,
    of_packet: usize,
    /// Whether each number has to be checked against the byte order of the one before.
    checks_orders: bool,
}

impl Slots {
    pub(in crate::ctf) fn new(tree: &TraceClass) -> Self {
        let scopes = tree.streams.iter().flat_map(|stream| {
            let own = stream.events.iter().flat_map(|event| [&event.specific_context, &event.payload]);
            own.chain([&stream.packet_context, &stream.event_header, &stream.common_context])
        });
        let mut found = FxHashSet::default();
        scopes.chain([&tree.packet_header]).flatten().for_each(|scope| find_locations(scope, &mut found));
        let mut locations: Vec<_> = found.into_iter().cloned().collect();
        locations.sort_by_key(|location| location.scope);
        let of_packet = locations.partition_point(|location| location.scope <= Scope::PacketContext);
        Self {
            numbers: locations.into_iter().zip(0..).collect(),
            of_packet,
            checks_orders: may_share_a_byte(tree),
        }
    }

    pub(in crate::ctf) fn count(&self) -> usize {
        self.numbers.len()
    }

    /// How many of the first slots are filled by a packet's header and context.
    pub(in crate::ctf) fn of_packet(&self) -> usize {
        self.of_packet
    }
}

fn find_locations<'a>(class: &'a FieldClass, found: &mut FxHashSet<&'a Location>) {
    let mut add_length = |length: &'a Length| {
        if let Length::Dynamic(location) = length {
            found.insert(location);
        }
    };
    match &class.kind {
        Kind::String(text) => text.length.iter().for_each(add_length),
        Kind::Blob(blob) => add_length(&blob.length),
        Kind::Array(array) => {
            add_length(&array.length);
            find_locations(&array.element, found);
        }
        Kind::Optional(optional) => {
            found.insert(&optional.selector);
            find_locations(&optional.content, found);
        }
        Kind::Variant(variant) => {
            found.insert(&variant.selector);
            variant.options.iter().for_each(|option| find_locations(&option.class, found));
        }
        _ => class.members().iter().for_each(|member| find_locations(&member.class, found)),
    }
}

/// One plan for some scopes that follow each other.
pub(in crate::ctf) fn compile(scopes: &[(Scope, &Option<FieldClass>)], slots: &Slots) -> Plan {
    let here = Location { scope: Scope::PacketHeader, path: Vec::new() };
    let mut compiler = Compiler { slots, here, ops: Vec::new() };
    for &(scope, class) in scopes {
        compiler.here.scope = scope;
        class.iter().for_each(|class| compiler.field(class));
    }
    Plan(compiler.ops)
}

struct Compiler<'a> {
    slots: &'a Slots,
    /// The location of the field at hand.
    here: Location,
    ops: Vec<Op>,
}

impl Compiler<'_> {
    fn field(&mut self, class: &FieldClass) {
        if let Some((bits, number)) = as_number(class) {
            return self.number(class, bits, number);
        }
        match &class.kind {
            Kind::String(text) => self.text(text),
            Kind::Blob(_) if class.roles.contains(&Role::MetadataUuid) => self.ops.push(Op::Uuid),
            Kind::Blob(blob) => self.ops.push(Op::Blob(self.count(&blob.length))),
            Kind::Array(array) => self.array(class, array),
            Kind::Optional(optional) => {
                let on = optional.ranges.as_deref().unwrap_or(&[(1, 1)]);
                let off = Case::always(0);
                let options = vec![Plan::default(), self.nested(&optional.content)];
                self.choice(class, &optional.selector, cases(on, 1).chain([off]).collect(), options);
            }
            Kind::Variant(variant) => {
                let numbered = variant.options.iter().enumerate();
                let cases = numbered.flat_map(|(index, option)| cases(&option.ranges, index)).collect();
                let options = variant.options.iter().map(|option| self.nested(&option.class)).collect();
                self.choice(class, &variant.selector, cases, options);
            }
            _ => self.structure(class),
        }
    }

    fn structure(&mut self, class: &FieldClass) {
        self.align(class.alignment());
        for member in class.members() {
            self.here.path.push(member.name.clone());
            self.field(&member.class);
            self.here.path.pop();
        }
    }

    fn number(&mut self, class: &FieldClass, bits: Option<Bits>, number: Number) {
        let (uses, has_value) = (self.uses(class), class.roles.is_empty());
        if let Some(bits) = bits.filter(|&bits| self.is_plain(bits, number)) {
            let run = self.run_aligned_to(bits.alignment);
            if let Some(word) = Word::new(run.size, bits, number == Number::Signed) {
                run.size += u32::from(bits.size);
                if has_value {
                    Group::add_word(&mut run.values, word);
                }
                run.used.extend(uses.into_iter().map(|usage| (word, usage)));
                return;
            }
        }
        self.ops.push(Op::Scalar(Scalar {
            bits,
            number,
            has_value,
            uses,
            checks_order: self.slots.checks_orders,
        }));
    }

    /// Whether a field's bits are its word, but for the sign, and nothing else has to be done about it.
    fn is_plain(&self, bits: Bits, number: Number) -> bool {
        let is_whole_number = matches!(number, Number::Unsigned | Number::Signed);
        is_whole_number && !bits.reversed && bits.unit == 0 && !self.slots.checks_orders
    }

    fn text(&mut self, text: &tree::Text) {
        let length = text.length.as_ref().map(|length| self.count(length));
        let (Some(Count::Fixed(length @ ..=INLINE_TEXT)), Encoding::Utf8) = (length, text.encoding) else {
            return self.ops.push(Op::Text(length, text.encoding));
        };
        let run = self.run_aligned_to(8);
        let start = (run.size / 8) as u16;
        Group::add_text(&mut run.values, start..start + length as u16);
        run.size += 8 * length as u32;
    }

    fn uses(&self, class: &FieldClass) -> Vec<Use> {
        let by_role = class.roles.iter().map(|&role| match (self.here.scope, role) {
            (Scope::EventHeader, Role::EventClassId) => Use::ClassId,
            (Scope::EventHeader, Role::ClockTimestamp) => Use::Time,
            _ => Use::Packet(role),
        });
        by_role.chain(self.slots.numbers.get(&self.here).copied().map(Use::Slot)).collect()
    }

    fn array(&mut self, class: &FieldClass, array: &tree::Array) {
        self.align(class.alignment());
        let (count, element) = (self.count(&array.length), &*array.element);
        if let (Count::Fixed(count @ ..=UNROLLED), Some(_)) = (count, as_number(element)) {
            return (0..count).for_each(|_| self.field(element));
        }
        let op = match self.packed_word(element) {
            Some(element) => Op::Words(Words { count, element }),
            None => {
                let (has_value, least_bits) = (!is_framing(class), least_bits(element));
                Op::Array(Array { count, has_value, element: self.nested(element), least_bits })
            }
        };
        self.ops.push(op);
    }

    /// The word of an element that starts at a byte, and is followed at once by the next.
    fn packed_word(&self, element: &FieldClass) -> Option<Word> {
        let (Some(bits), number) = as_number(element)? else { return None };
        let is_packed = bits.alignment >= 8 && u64::from(bits.size) % bits.alignment == 0;
        let fits = is_packed && self.is_plain(bits, number) && self.uses(element).is_empty();
        Word::new(0, bits, number == Number::Signed).filter(|_| fits)
    }

    fn choice(&mut self, class: &FieldClass, selector: &Location, cases: Vec<Case>, options: Vec<Plan>) {
        let (slot, has_value) = (self.slots.numbers[selector], !is_framing(class));
        self.ops.push(Op::Choice(Choice::new(slot, has_value, cases, options)));
    }

    fn nested(&mut self, class: &FieldClass) -> Plan {
        let outer = std::mem::take(&mut self.ops);
        self.field(class);
        Plan(std::mem::replace(&mut self.ops, outer))
    }

    fn count(&self, length: &Length) -> Count {
        match length {
            Length::Static(count) => Count::Fixed(*count),
            Length::Dynamic(location) => Count::Slot(self.slots.numbers[location]),
        }
    }

    fn align(&mut self, alignment: u64) {
        let after_bytes = matches!(self.ops.last(), Some(Op::Text(..) | Op::Blob(_) | Op::Words(_)));
        if alignment > if after_bytes { 8 } else { 1 } {
            self.run_aligned_to(alignment);
        }
    }

    /// The run at whose end a field of `alignment` lies. Padding within a run is only known in
    /// advance if the run itself is aligned at least as strictly.
    fn run_aligned_to(&mut self, alignment: u64) -> &mut Run {
        let padded = |run: &Run| u64::from(run.size).next_multiple_of(alignment);
        match self.ops.last_mut() {
            Some(Op::Run(run)) if run.size == 0 => run.alignment = run.alignment.max(alignment),
            Some(Op::Run(run)) if alignment <= run.alignment && padded(run) < RUN_BITS => {
                run.size = padded(run) as u32;
            }
            _ => self.ops.push(Op::Run(Run { alignment, ..Run::default() })),
        }
        let Some(Op::Run(run)) = self.ops.last_mut() else { unreachable!("a run was just found or added") };
        run
    }
}

fn as_number(class: &FieldClass) -> Option<(Option<Bits>, Number)> {
    Some(match &class.kind {
        Kind::Bool(bits) => (Some(*bits), Number::Bool),
        Kind::Integer(integer) if integer.signed => (integer.fixed, Number::Signed),
        Kind::Integer(integer) => (integer.fixed, Number::Unsigned),
        Kind::Float(bits) if bits.size == 16 => (Some(*bits), Number::Half),
        Kind::Float(bits) if bits.size == 32 => (Some(*bits), Number::Single),
        Kind::Float(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) => (Some(*bits), Number::Unsigned),
        _ => return None,
    })
}

fn cases(ranges: &[(i128, i128)], option: usize) -> impl Iterator<Item = Case> {
    ranges.iter().filter_map(move |&(low, high)| {
        let (low, high) = (low.max(i64::MIN.into()), high.min(u64::MAX.into()));
        let span = || u64::try_from(high - low).unwrap_or(u64::MAX);
        (low <= high).then(|| Case { low: low as u64, span: span(), option })
    })
}

fn least_bits(class: &FieldClass) -> u64 {
    let times = |length: &Length, bits: u64| match length {
        Length::Static(count) => count.saturating_mul(bits),
        Length::Dynamic(_) => 0,
    };
    if let Some((bits, _)) = as_number(class) {
        return bits.map_or(8, |bits| bits.size.into());
    }
    match &class.kind {
        Kind::String(text) => text.length.as_ref().map_or(8, |length| times(length, 8)),
        Kind::Blob(blob) => times(&blob.length, 8),
        Kind::Array(array) => times(&array.length, least_bits(&array.element)),
        Kind::Variant(variant) => {
            variant.options.iter().map(|option| least_bits(&option.class)).min().unwrap_or(0)
        }
        _ => class.members().iter().map(|member| least_bits(&member.class)).fold(0, u64::saturating_add),
    }
}
