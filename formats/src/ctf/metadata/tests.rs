//! Tests of unpacking, and what the tests of each front end share.

use tracebridge_core::{Limits, Report, Result};

use super::{
    Packetized,
    tree::{ByteOrder, Dialect, FieldClass, Kind, Length, Location, TraceClass},
};
use crate::ctf::dialects::{parse, unpack};

pub(crate) fn read(file: impl AsRef<[u8]>, report: &Report) -> Result<TraceClass> {
    let limits = Limits::default();
    parse(&unpack(file.as_ref(), &limits)?, &limits, report)
}

pub(crate) fn tree(file: impl AsRef<[u8]>) -> TraceClass {
    read(file, &Report::default()).unwrap()
}

pub(crate) fn refusal(file: impl AsRef<[u8]>) -> String {
    read(file, &Report::default()).unwrap_err().to_string()
}

/// A field class in a line: `u5/1` is an unsigned integer of 5 bits that is aligned to 1.
pub(crate) fn sketch(class: &FieldClass) -> String {
    let place = |at: &Location| format!("{:?}.{}", at.scope, at.path.join("."));
    let length = |length: &Length| match length {
        Length::Static(length) => length.to_string(),
        Length::Dynamic(location) => place(location),
    };
    let list = |items: Vec<String>| items.join(", ");
    let kind = match &class.kind {
        Kind::Integer(integer) => {
            let size = integer.fixed.map_or("v".to_owned(), |bits| {
                let order = if bits.byte_order == ByteOrder::Big { "be" } else { "" };
                format!("{}/{}{order}{}", bits.size, bits.alignment, if bits.reversed { "~" } else { "" })
            });
            let labels: String =
                integer.mappings.iter().map(|it| format!(" {}={:?}", it.name, it.ranges)).collect();
            format!("{}{size}{labels}", if integer.signed { "i" } else { "u" })
        }
        Kind::Bool(bits) => format!("bool{}", bits.size),
        Kind::BitArray(bits) => format!("bits{}", bits.size),
        Kind::BitMap(bits, flags) => format!("flags{}:{}", bits.size, flags.len()),
        Kind::Float(bits) => format!("f{}/{}", bits.size, bits.alignment),
        Kind::String(text) => {
            format!("{:?}[{}]", text.encoding, text.length.as_ref().map(length).unwrap_or_default())
        }
        Kind::Blob(blob) => format!("blob[{}]", length(&blob.length)),
        Kind::Struct(_) => {
            format!(
                "{{{}}}",
                list(
                    class.members().iter().map(|it| format!("{}: {}", it.name, sketch(&it.class))).collect()
                )
            )
        }
        Kind::Array(array) => format!("[{}; {}]", sketch(&array.element), length(&array.length)),
        Kind::Optional(optional) => format!("{} if {}", sketch(&optional.content), place(&optional.selector)),
        Kind::Variant(variant) => {
            let options = variant.options.iter().map(|it| format!("{:?} {}", it.ranges, sketch(&it.class)));
            format!("<{}: {}>", place(&variant.selector), list(options.collect()))
        }
    };
    class.roles.iter().fold(kind, |text, role| format!("{text} {role:?}"))
}

/// The sketch of the first event class's payload.
pub(crate) fn payload(trace: &TraceClass) -> String {
    sketch(trace.streams[0].events[0].payload.as_ref().unwrap())
}

const TSDL: &str = "trace { major = 1; minor = 8; byte_order = le; };";

/// A big-endian metadata packet with three bytes of padding.
fn packet(version: &[u8], text: &str) -> Vec<u8> {
    let content = (35 + version.len() + text.len()) as u32 * 8;
    let sizes = [0, content, content + 24].map(u32::to_be_bytes);
    [b"\x75\xD1\x1D\x57", &[7; 16][..], sizes.as_flattened(), &[0; 3], version, text.as_bytes(), &[0; 3]]
        .concat()
}

#[test]
fn packets_are_joined_before_lexing() {
    let file = [packet(&[1, 8], &TSDL[..3]), packet(&[1, 8], &TSDL[3..]), vec![0; 50]].concat();
    let metadata = unpack(&file, &Limits::default()).unwrap();
    assert_eq!((metadata.dialect, metadata.text.as_str(), metadata.damage), (Dialect::V1, TSDL, None));
    assert_eq!(metadata.packets, Some(Packetized { byte_order: ByteOrder::Big, uuid: [7; 16], head: None }));
}

#[test]
fn ctf2_packets_have_either_head() {
    let text = "\x1e{\"type\": \"preamble\", \"version\": 2}";
    for version in [&[2, 0][..], &[2, 0, 0, 0, 0, 0, 0, 1, 0x60]] {
        let metadata = unpack(&packet(version, text), &Limits::default()).unwrap();
        assert_eq!((metadata.dialect, metadata.text.as_str()), (Dialect::V2, text));
    }
}

#[test]
fn bad_packets_say_where_and_why() {
    let whole = packet(&[1, 8], TSDL);
    let changed = |at: usize, byte: u8| {
        let mut second = whole.clone();
        second[at] = byte;
        [&whole[..], &second].concat()
    };
    let cases = [
        (whole[..20].to_vec(), "byte 0: a metadata packet's head needs 37 bytes, 20 remain"),
        (whole[..50].to_vec(), "byte 0: a metadata packet needs 86 bytes, 50 remain"),
        (changed(0, 0), "byte 89: a metadata packet starts with 0x00D11D57"),
        (changed(4, 0), "byte 89: a metadata packet has another trace's UUID"),
        (changed(30, 0), "byte 89: a metadata packet of 200 bits can't hold 688 bits"),
        (changed(32, 2), "byte 89: a metadata packet has compression scheme 2"),
        (changed(35, 3), "byte 89: a metadata packet has version 3.8"),
    ];
    for (file, want) in cases {
        assert!(refusal(&file).starts_with(want), "{}", refusal(&file));
    }
}

#[test]
fn what_editors_do_changes_nothing() {
    let text = format!("// note\n{TSDL}\nenv {{ city = \"Zürich\"; }};\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let others = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace(' ', "\u{a0}").replace(';', "\u{a0};"),
        text.replace('\n', "\r"),
        text.clone() + "\0\0",
    ];
    for file in others.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(tree(file), tree(&text));
    }
}
