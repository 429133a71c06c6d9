//! The fast decoder agrees with the reference one, on any number of threads.

use std::fs;

use tracebridge_core::{Limits, Order, Report, model::StreamId};

use super::{Packet, Random, context, file, folder, metadata, read, read_after, recorded, reference};
use crate::ctf::{
    dialects,
    hints::{ClassHint, Hint},
    metadata::tree::*,
    model::widen_half,
    read::fields::{Decoder, Fault, Registers, SLACK, Slots, compile},
};

/// Makes field classes of every kind. Lengths and selectors are narrow, so any bytes will do.
struct Grower {
    random: Random,
    /// The byte orders to choose from. Trees with both are mostly decoded field by field.
    orders: &'static [ByteOrder],
    path: Vec<String>,
    /// The lengths and selectors that the field at hand can see.
    keys: Vec<Location>,
}

impl Grower {
    fn bits(&mut self, size: u64) -> Bits {
        let (alignment, order) = (self.random.pick(&[1, 1, 2, 8, 8, 8, 16, 64]), self.order());
        Bits { reversed: self.random.below(9) == 0, ..Bits::new(size as u8, alignment, order) }
    }

    fn order(&mut self) -> ByteOrder {
        self.random.pick(self.orders)
    }

    fn key(&mut self) -> Location {
        self.keys[self.random.below(self.keys.len() as u64) as usize].clone()
    }

    fn length(&mut self) -> Length {
        match self.random.below(2) {
            0 => Length::Dynamic(self.key()),
            _ => Length::Static(self.random.pick(&[0, 1, 4, 20])),
        }
    }

    fn structure(&mut self, depth: u64) -> FieldClass {
        let path = [&self.path[..], &["key".to_owned()]].concat();
        self.keys.push(Location { scope: Scope::Payload, path });
        let mut members = vec![Member::new("key", Kind::Integer(Integer::new(self.bits(2), false)))];
        for index in 0..self.random.below(7) {
            self.path.push(format!("f{index}"));
            let class = self.field(depth);
            members.push(Member::new(self.path.pop().unwrap(), class));
        }
        self.keys.pop();
        Kind::Struct(Struct { members, min_alignment: self.random.pick(&[1, 1, 8, 32]) }).into()
    }

    fn field(&mut self, depth: u64) -> FieldClass {
        let (any_size, signed) = (1 + self.random.below(64), self.random.below(2) == 0);
        let (whole_size, float_size) =
            (self.random.pick(&[8, 16, 24, 32, 64]), self.random.pick(&[16, 32, 64]));
        let encodings =
            [Encoding::Utf8, Encoding::Utf8, Encoding::Utf16(self.order()), Encoding::Utf32(self.order())];
        let encoding = self.random.pick(&encodings);
        FieldClass::from(match self.random.below(if depth == 0 { 11 } else { 16 }) {
            0 | 1 => Kind::Integer(Integer::new(self.bits(any_size), signed)),
            2..=4 => Kind::Integer(Integer::new(self.bits(whole_size), signed)),
            5 => Kind::Integer(Integer { fixed: None, ..Integer::new(self.bits(8), signed) }),
            6 => Kind::Bool(self.bits(any_size)),
            7 => Kind::BitArray(self.bits(any_size)),
            8 => Kind::Float(self.bits(float_size)),
            9 => Kind::String(Text { length: signed.then(|| self.length()), encoding }),
            10 => Kind::Blob(Blob { length: self.length(), media_type: None }),
            11 | 12 => {
                let (element, min_alignment) =
                    (Box::new(self.field(depth - 1)), self.random.pick(&[1, 1, 16]));
                Kind::Array(Array { element, length: self.length(), min_alignment })
            }
            13 => {
                let content = Box::new(self.field(depth - 1));
                Kind::Optional(Optional { content, selector: self.key(), ranges: Some(vec![(1, 2)]) })
            }
            14 => {
                let options = [vec![(-5, 0), (3, 9)], vec![(0, 2)]].map(|ranges| VariantOption {
                    name: None,
                    ranges,
                    class: self.field(depth - 1),
                    attributes: Attributes::default(),
                });
                Kind::Variant(Variant { selector: self.key(), options: options.into() })
            }
            _ => return self.structure(depth - 1),
        })
    }
}

#[test]
fn plans_agree_with_the_reference_on_any_tree_and_bytes() {
    let (limits, mut decoded) = (Limits::default(), 0);
    for seed in 0..1000 {
        let orders = [&[ByteOrder::Little][..], &[ByteOrder::Big], &[ByteOrder::Little, ByteOrder::Big]];
        let mut grower = Grower {
            random: Random(seed),
            orders: orders[seed as usize % 3],
            path: Vec::new(),
            keys: Vec::new(),
        };
        let payload = Some(grower.structure(3));
        let events = vec![EventClass { payload: payload.clone(), ..EventClass::default() }];
        let tree = TraceClass {
            streams: vec![StreamClass { events, ..StreamClass::default() }],
            ..TraceClass::default()
        };
        let slots = Slots::new(&tree);
        let plan = compile(&[(Scope::Payload, &payload)], &slots);
        let mut byte = || if grower.random.below(3) == 0 { 0 } else { grower.random.below(256) as u8 };
        let bytes: Vec<_> = (0..300 + SLACK).map(|_| byte()).collect();
        let (mut plain, mut registers) = (reference::Reader::new(&bytes[..300]), Registers::default());
        registers.slots = vec![0; slots.count()];
        for _ in 0..20 {
            let (start, mut values) = (plain.position, Vec::new());
            let mut decoder =
                Decoder::new(&bytes[start as usize / 8..], start..8 * 300, &mut registers, &limits);
            let fast = decoder.decode(&plan, &mut values).map_err(|fault| *fault);
            assert!(!matches!(fast, Err(Fault::Short(..=2400))), "seed {seed}: it wants what it has");
            let wanted = plain.scope(Scope::Payload, &payload).map(|values| (values, plain.position));
            assert_eq!(fast.ok().map(|()| (values, decoder.position)), wanted, "seed {seed}");
            let Some(_) = wanted else { break };
            decoded += 1;
        }
    }
    assert!(decoded > 5000, "only {decoded} events were compared");
}

#[test]
fn recorded_traces_agree_with_the_reference() {
    let names =
        ["barectf-bits-be", "barectf-wrap-32bit-packet-times", "ctf2-made-all-be", "lttng-compact-gaps"];
    for path in names.map(recorded) {
        let (outcome, limits) = (read(&path, &context(&[])), Limits::default());
        assert_eq!((&outcome.error, &outcome.findings), (&None, &vec![]));
        let path = path.join(&outcome.schema.traces()[0].path);
        let text = dialects::unpack(&fs::read(path.join("metadata")).unwrap(), &limits).unwrap();
        let tree = dialects::parse(&text, &limits, &Report::default()).unwrap();
        assert!(outcome.events.len() > 10 && outcome.events.is_sorted_by_key(|(head, _)| head.time));
        for (stream, id) in outcome.schema.streams().iter().zip(0..) {
            let events = outcome.events.iter().filter(|(head, _)| head.stream == StreamId(id)).map(
                |(head, values)| {
                    let class = ClassHint::from_hints(&outcome.schema[head.class].hints).unwrap().unwrap();
                    (class.id, head.time.unwrap_or(0), values.clone())
                },
            );
            let wanted = reference::read_file(&tree, &fs::read(path.join(&stream.name)).unwrap());
            assert_eq!(events.collect::<Vec<_>>(), wanted, "{}", path.display());
        }
    }
}

#[test]
fn every_thread_count_gives_the_same_events_marks_and_findings() {
    let (mut random, mut wanted) = (Random(7), Vec::new());
    let streams = [0, 1, 2].map(|instance| {
        let (mut packets, mut time) = (Vec::new(), 0);
        for sequence in 0..6 {
            let count = random.pick(&[1, 40, 900, 12_000]);
            let times = (0..count).map(|_| {
                time += random.below(9);
                time
            });
            packets.push(Packet { instance, ..Packet::new(2 * sequence, times) });
        }
        wanted.extend(
            packets.iter().flat_map(|packet| packet.times.iter().map(|&time| (time, u32::from(instance)))),
        );
        [file(&packets), vec![0; 100]].concat()
    });
    wanted.sort_unstable();
    let metadata = metadata();
    let trace = folder(&[
        ("metadata", metadata.as_bytes()),
        ("a", &streams[0]),
        ("b", &streams[1]),
        ("c", &streams[2]),
    ]);
    // An unwrap makes each job wait for the one before it.
    for (order, options) in
        [(Order::Trace, &[][..]), (Order::PerStream, &[]), (Order::Trace, &[("unwrap", "40")])]
    {
        let [one, two, five] = [1, 2, 5].map(|threads| {
            let mut context = context(options);
            context.threads = threads;
            let outcome = read_after(&trace, &context, |source| source.set_order(order));
            assert!(context.bytes_read() > streams.concat().len() as u64);
            outcome
        });
        assert!(one == two && one == five, "{order:?}");
        assert_eq!(one.codes, ["zero-tail"; 3]);
        let mut got: Vec<_> =
            one.events.iter().map(|(head, _)| (head.time.unwrap(), head.stream.0)).collect();
        if order == Order::PerStream {
            got.sort_unstable();
        }
        assert!(got == wanted, "{order:?}");
    }
}

#[test]
fn half_floats_widen_exactly() {
    let cases = [
        (0x3e00, 1.5),
        (0xc000, -2.0),
        (0x7bff, 65504.0),
        (1, 2f64.powi(-24)),
        (0x8000, -0.0),
        (0x7c00, f64::INFINITY),
    ];
    for (bits, value) in cases {
        assert_eq!(widen_half(bits), f64::to_bits(value), "{bits:#x}");
    }
}
