//! Prints the type tree of a trace that was read as the 2010 proposal, after an edit or a shift.

use super::{draft::name, tsdl::quoted};
use crate::ctf::{
    metadata::{
        sizes::FLOATS,
        tree::{
            Bits, ByteOrder, ClockOrigin, FieldClass, Integer, Kind, Length, Member, StreamClass, TraceClass,
        },
    },
    model,
    write::walk::descendants,
};

/// The text of `tree`, unless the proposal cannot say it.
pub(super) fn print(tree: &TraceClass) -> Option<String> {
    let clock = model::clocks(tree).into_iter().next().filter(|it| it.frequency == Some(1_000_000_000))?;
    let offset = u64::try_from(clock.timebase().nanos(0)).ok()?;
    let is_absolute = tree.clocks[0].origin == ClockOrigin::UnixEpoch;
    let mut text = format!(
        "trace {{\n  major = 1;\n  minor = 0;\n  clock_offset = {offset};\n  clock_absolute = {is_absolute};\n}}\n\n"
    );
    // A reader takes the alignment of event headers from this type.
    let headers = tree.streams.iter().flat_map(|stream| &stream.event_header).flat_map(descendants);
    let word = headers.map(FieldClass::alignment).max().unwrap_or(64);
    text += &format!("type uint64_t {{ parent = integer; size = 64; signed = false; align = {word}; }}\n\n");
    for stream in &tree.streams {
        text += &section(stream)?;
    }
    Some(text)
}

fn section(stream: &StreamClass) -> Option<String> {
    let own_name = name(stream.identity.name.as_ref()?);
    let header = if stream.event_header.as_ref()?.members().first()?.name == "id" { 1 } else { 2 };
    let context = attribute("context", &stream.common_context)?;
    let mut text = format!(
        "section {{\n  name = {own_name};\n  event {{\n  header_type = type{header};\n{context}  }}\n}}\n\n"
    );
    for event in &stream.events {
        let title =
            event.identity.name.iter().map(|it| format!("  name = {};\n", name(it))).collect::<String>();
        let fields = attribute("fields", &event.payload)?;
        text += &format!("event {{\n{title}  id = {};\n  section = {own_name};\n{fields}}}\n\n", event.id);
    }
    Some(text)
}

/// The line for a scope; empty if there is no such scope.
fn attribute(key: &str, scope: &Option<FieldClass>) -> Option<String> {
    scope.as_ref().map_or(Some(String::new()), |scope| Some(format!("  {key} = {};\n", ty(scope)?)))
}

fn ty(class: &FieldClass) -> Option<String> {
    let attributes = match &class.kind {
        Kind::String(_) => return Some("string".to_owned()),
        Kind::Integer(integer) => number(integer)?,
        Kind::Float(bits) => {
            let (exponent, mantissa) =
                FLOATS.iter().find(|(one, other)| one + other == u64::from(bits.size))?;
            format!("parent = floating_point; exp_dig = {exponent}; mant_dig = {mantissa}; {}", place(bits))
        }
        Kind::Array(array) => {
            let Length::Static(length) = array.length else { return None };
            let element = ty(&array.element)?;
            format!(
                "parent = array; length = {length}; elem_type = {element}; align = {};",
                array.min_alignment
            )
        }
        Kind::Struct(structure) => match &structure.members[..] {
            // That is how a sequence without a name is read.
            [length, list] if length.name == "length" && list.name == "elements" && is_sequence(list) => {
                return sequence(length, list);
            }
            all => format!(
                "parent = struct; align = {}; fields = {{\n{}  }};",
                structure.min_alignment,
                members(all)?
            ),
        },
        _ => return None,
    };
    Some(format!("type {{ {attributes} }}"))
}

fn members(mut rest: &[Member]) -> Option<String> {
    let mut text = String::new();
    while let [first, later @ ..] = rest {
        let (member, ty) = match later.first().filter(|next| is_sequence(next)) {
            Some(list) => (list, sequence(first, list)?),
            None => (first, ty(&first.class)?),
        };
        text += &format!("    {{ {ty}, {} }},\n", name(&member.name));
        rest = if is_sequence(member) { &later[1..] } else { later };
    }
    Some(text)
}

fn is_sequence(member: &Member) -> bool {
    matches!(&member.class.kind, Kind::Array(array) if matches!(array.length, Length::Dynamic(_)))
}

/// A sequence states its own length, which the tree has as the member before it.
fn sequence(length: &Member, list: &Member) -> Option<String> {
    let Kind::Array(array) = &list.class.kind else { return None };
    let (length, element, align) = (ty(&length.class)?, ty(&array.element)?, array.min_alignment);
    Some(format!(
        "type {{ parent = sequence; length_type = {length}; elem_type = {element}; align = {align}; }}"
    ))
}

fn number(integer: &Integer) -> Option<String> {
    let bits = integer.fixed?;
    let layout = format!("size = {}; signed = {}; {}", bits.size, integer.signed, place(&bits));
    if integer.mappings.is_empty() {
        return Some(match bits.unit {
            0 => format!("parent = integer; {layout}"),
            unit => format!("parent = gcc_bitfield; unit_size = {unit}; {layout}"),
        });
    }
    // The proposal's maps list single values.
    let labels =
        integer.mappings.iter().flat_map(|it| it.ranges.iter().map(move |(value, _)| (value, &it.name)));
    let map: String = labels.map(|(value, label)| format!(" {{ {value}, {} }},", quoted(label))).collect();
    Some(format!("parent = enum; {layout} map = {{{map} }};"))
}

fn place(bits: &Bits) -> String {
    let order = if bits.byte_order == ByteOrder::Big { "be" } else { "le" };
    format!("align = {}; byte_order = {order};", bits.alignment)
}
