//! Compares our packets with bytes and field numbers taken from Perfetto's own definitions.

use tracebridge_core::{
    Fit, Format,
    model::{Base, Class, Field, Integer, Label, Meaning, Type},
};

use super::{Perfetto, proto::PutProto};
use crate::shared::timeline::tests::Sketch;

fn written(trace: &Sketch) -> Vec<u8> {
    trace.run(&[], 2, |output, schema, context| Perfetto.create(output, schema, &Fit::View, context)).0
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f).checked_shl(shift)?;
        shift += 7;
        if byte < 0x80 {
            return Some(value);
        }
    }
}

/// The fields of a message as `NUMBER:VALUE`. Bytes that are all printable count as text.
fn decode(mut bytes: &[u8]) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let tag = varint(&mut bytes)?;
        let value = match tag & 7 {
            0 => (varint(&mut bytes)? as i64).to_string(),
            1 => format!("{:?}", f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
            _ => {
                let length = varint(&mut bytes)? as usize;
                match bytes.split_off(..length)? {
                    text @ [_, ..] if text.iter().all(|&byte| byte >= b' ') => {
                        format!("'{}'", str::from_utf8(text).ok()?)
                    }
                    message => format!("{{{}}}", decode(message)?.join(" ")),
                }
            }
        };
        fields.push(format!("{}:{value}", tag >> 3));
    }
    Some(fields)
}

#[test]
fn numbers_and_lengths_have_their_shortest_form() {
    let mut bytes = Vec::new();
    bytes.number(1, 150);
    bytes.number(30, u64::MAX);
    assert_eq!(hex::encode(&bytes), "089601f001ffffffffffffffffff01");
    for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, 0x9e37_79b9_7f4a_7c15 >> bit]) {
        bytes.clear();
        bytes.number(1, value);
        assert_eq!(bytes.len() as u32, 1 + (value | 1).ilog2() / 7 + 1);
        assert_eq!(varint(&mut &bytes[1..]), Some(value));
    }
    bytes.clear();
    bytes.message(2, |inner| inner.extend([7; 20_000]));
    assert_eq!((hex::encode(&bytes[..5]), bytes.len()), ("12a09c0107".to_owned(), 20_004));
}

#[test]
fn texts_are_declared_once_and_spans_get_both_ends() {
    let mut trace = Sketch::new();
    let fields = r#""pid":7,"tid":8,"procname":"w" | "k":"v""#;
    trace
        .timed(Some(1_700_000_000_000_000_001), Some(1_700_000_000_000_000_002), "e", fields)
        .at(5, "e", fields);
    let wanted = [
        "1:{10:1 13:1}",
        "1:{10:1 60:{1:1 3:{1:7 6:'w'}}}",
        "1:{10:1 60:{1:2 4:{1:7 2:8 5:'w'}}}",
        "1:{8:1700000000000000001 10:1 13:2 11:{9:1 11:2 10:1 4:{1:1 17:1}} 12:{2:{1:1 2:'e'} 3:{1:1 2:'k'} 29:{1:1 2:'v'}}}",
        "1:{8:1700000000000000002 10:1 13:2 11:{9:2 11:2}}",
        "1:{8:5 10:1 13:2 11:{9:3 11:2 10:1 4:{1:1 17:1}}}",
    ];
    assert_eq!(decode(&written(&trace)).unwrap(), wanted);
}

#[test]
fn every_type_becomes_an_annotation() {
    let (mut hex, mut labelled) = (Integer::new(64, false), Integer::new(8, false));
    hex.base = Base::Hex;
    labelled.meaning = Meaning::Enumeration(vec![Label::new("PUT", vec![(2, 2)])]);
    let choice = Type::Variant(vec![Field::new("a", Type::Text), Field::new("b", Type::Bool)]);
    let cases = [
        (Type::signed(8), "-2", "4:{1:1 4:-2}"),
        (Type::Integer(hex), "255", "4:{1:1 7:255}"),
        (Type::Integer(labelled.clone()), "2", "29:{1:1 2:'PUT (2)'}"),
        (Type::Integer(labelled), "3", "4:{1:1 3:3}"),
        (Type::Float(32), "1.5", "4:{1:1 5:1.5}"),
        (Type::Text, r#"{"$hex":"61ff"}"#, "29:{1:1 2:'a\u{fffd}'}"),
        (Type::Blob, r#""00ff""#, "4:{1:1 6:'00ff'}"),
        (Type::list(Type::Bool), "[true,false]", "4:{1:1 12:{2:1} 12:{2:0}}"),
        (Type::list(Type::Bool), "[]", "29:{1:1 2:'[]'}"),
        (choice, r#"{"b":true}"#, "4:{1:1 11:{1:3 2:1}}"),
        (Type::Optional(Box::new(Type::Bool)), "null", "29:{1:1 2:'null'}"),
        (Type::Dynamic, r#"{"x":[1]}"#, r#"4:{1:1 9:'{"x":[1]}'}"#),
    ];
    for (ty, value, wanted) in cases {
        let (class, mut trace) = (Class::new("e", vec![Field::new("f", ty)]), Sketch::new());
        let packets =
            decode(&written(trace.typed(Some(0), None, class, &[&format!(r#"{{"f":{value}}}"#)]))).unwrap();
        assert!(packets.last().unwrap().contains(wanted), "{value}: {packets:?}");
    }
}

#[test]
fn a_switch_is_an_ftrace_event() {
    let fields = r#""cpu_id":2 | "prev_comm":"a","prev_tid":5,"prev_prio":20,"prev_state":1,"next_comm":"b","next_tid":6,"next_prio":0"#;
    let packets = decode(&written(Sketch::new().at(9, "sched_switch", fields))).unwrap();
    // The last packet ends the run, with the trace.
    assert_eq!(
        packets[packets.len() - 2],
        "1:{10:1 1:{1:2 2:{1:9 2:5 4:{1:'a' 2:5 3:120 4:1 5:'b' 6:6 7:100}}}}"
    );
}
