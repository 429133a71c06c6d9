//! The 2010 proposal has no producer, so these traces are laid out here, field by field, from its
//! text. Python made the compressed contents and the digests.

use serde_json::{Value, json};

use crate::support::{Sandbox, testdata};

const SESSION: u64 = 0x5E55;

/// Bytes under construction, in one byte order.
#[derive(Clone)]
struct Layout {
    big: bool,
    bytes: Vec<u8>,
}

impl Layout {
    fn new(big: bool) -> Self {
        Self { big, bytes: Vec::new() }
    }

    /// Appends a number of `size` bytes, without aligning it.
    fn put(self, size: usize, value: u64) -> Self {
        match self.big {
            true => self.raw(&value.to_be_bytes()[8 - size..]),
            false => self.raw(&value.to_le_bytes()[..size]),
        }
    }

    fn pad(self, size: usize) -> Self {
        self.put(size, 0)
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    /// Appends a type 1 event header.
    fn type1(self, id: u64, time: u64) -> Self {
        let word = if self.big { id << 27 | time } else { time << 5 | id };
        self.put(4, word)
    }

    /// These bytes as the content of a packet that is padded to a page.
    fn packet(self, head: Head) -> Vec<u8> {
        let (size, Head { session, sum, count, times, discarded, tail }) =
            (48 + self.bytes.len() as u64, head);
        let words = [0xC1FC_1FC1, session, size, 4096, sum, count];
        let header = words.into_iter().fold(Self::new(self.big), |header, word| header.put(4, word));
        let header = header.put(8, times.0).put(8, times.1).put(4, discarded).raw(&tail);
        let mut packet = header.raw(&self.bytes).bytes;
        packet.resize(4096, 0);
        packet
    }
}

#[derive(Clone, Copy)]
struct Head {
    session: u64,
    sum: u64,
    count: u64,
    times: (u64, u64),
    discarded: u64,
    /// The counter's bits, and the schemes of compression, encryption and checksum.
    tail: [u8; 4],
}

const HEAD: Head =
    Head { session: SESSION, sum: 0, count: 0, times: (0, 9), discarded: 0, tail: [32, 0, 0, 0] };

/// A folder `in` with a metadata packet for each entry, and these stream files.
fn trace(big: bool, entries: &[&str], files: &[(&str, Vec<u8>)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let entries = ["trace { major = 1; minor = 0; }"].iter().chain(entries);
    let packets = entries.flat_map(|entry| Layout::new(big).raw(entry.as_bytes()).pad(1).packet(HEAD));
    sandbox.write("in/metadata", packets.collect::<Vec<_>>());
    files.iter().for_each(|(name, bytes)| sandbox.write(&format!("in/{name}"), bytes));
    sandbox
}

/// A trace whose one class has one 32-bit field.
fn simple(packets: &[Vec<u8>]) -> Sandbox {
    let entries = [
        "section { name = cpu; event { header_type = type1; } }",
        "event { name = e; id = 0; section = cpu; fields = type { parent = struct; fields = { { uint32_t, v } }; }; }",
    ];
    trace(false, &entries, &[("cpu_0", packets.concat())])
}

/// The event of [`simple`] at time 5.
fn event() -> Layout {
    Layout::new(false).type1(0, 5).put(4, 0xAABB_CCDD)
}

/// The time, name, context and fields of each event.
fn events(listing: &str) -> Value {
    let events = listing.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.map(|it| json!([it["time"], it["name"], it["context"], it["fields"]])).collect()
}

/// Checks what is read from `in`, that its streams are written back byte for byte, and that the other
/// dialects lose nothing of it.
#[track_caller]
fn check(sandbox: &Sandbox, files: &[&str], want: &Value) {
    assert_eq!(events(&sandbox.ok(&["cat", "in", "--format", "jsonl"])), *want);
    for format in ["ctf-draft", "ctf", "ctf2"] {
        sandbox.ok(&["convert", "in", "-o", format, "--to", format]);
        sandbox.ok(&["convert", format, "-o", "back", "--to", "ctf-draft", "--force"]);
        sandbox.ok(&["diff", "in", "back"]);
        for file in files {
            assert_eq!(
                sandbox.read(&format!("back/{file}")),
                sandbox.read(&format!("in/{file}")),
                "{format}"
            );
        }
    }
}

const TWO_SECTIONS: [&str; 5] = [
    "section { name = few; event { header_type = type1; context { event_size = false; } } }",
    "section { name = many; event { header_type = type2; context { event_size = true; } } }",
    "event { name = near; id = 3; section = few; }",
    "event { name = far; id = 40; section = few; } event { name = low; id = 40; section = many; }",
    "event { name = high; id = 70000; section = many; }",
];

#[test]
fn event_headers_in_every_alignment_and_byte_order() {
    const LATE: u64 = 1 << 40;
    for (big, word) in [(false, 64), (true, 64), (false, 32), (true, 8)] {
        // Padding that only a 64-bit machine has, and that which any but a packed one has.
        let (wide, natural) = (usize::from(word == 64), usize::from(word > 8));
        let few = Layout::new(big)
            .type1(3, (1 << 27) - 1)
            .type1(3, 2)
            .type1(31, 3)
            .put(4, 40)
            .put(8, (1 << 27) + 3)
            .type1(3, 4)
            .type1(31, 0)
            .put(4, 3)
            .pad(4 * wide)
            .put(8, LATE);
        let many = Layout::new(big).put(4, 7).put(2, 40).put(2, 0);
        let many = many.put(4, 8).put(2, 65535).pad(2 * natural).put(8, 8).put(4, 70000).put(2, 0);
        let head = Head { times: (1, LATE), ..HEAD };
        let uint64 = format!("type uint64_t {{ parent = integer; size = 64; align = {word}; }}");
        let entries = [&[uint64.as_str()][..], &TWO_SECTIONS].concat();
        let sandbox = trace(big, &entries, &[("few_0", few.packet(head)), ("many", many.packet(head))]);
        let want = json!([
            [7, "low", {"payload_size": 0}, {}],
            [8, "high", {"payload_size": 0}, {}],
            [(1 << 27) - 1, "near", {}, {}],
            [(1 << 27) + 2, "near", {}, {}],
            [(1 << 27) + 3, "far", {}, {}],
            [(1 << 27) + 4, "near", {}, {}],
            [LATE, "near", {}, {}],
        ]);
        check(&sandbox, &["few_0", "many"], &want);
    }
}

#[test]
fn every_type_of_field() {
    let entries = [
        "type float { exp_dig = 8; mant_dig = 24; byte_order = native; }
         abstract_type short { parent = gcc_bitfield; unit_size = 16; signed = true; align = 1; }
         type example { parent = struct; fields = {
             { type { parent = short; size = 12; }, a }, { type { parent = short; size = 5; }, b } }; }
         type per_section_event_ctx { parent = struct; fields = { { uint, pid }, { uint16_t, payload_size }, }; }",
        "section { name = s; event { header_type = type1; context { fields = per_section_event_ctx; } } }",
        "event { name = all; id = 1; section = s; fields = type { parent = struct; fields = {
             { string, text }, { float, real }, { example, bits },
             { type { parent = uint16_t; byte_order = network; }, port },
             { type { parent = array; length = 2; elem_type = int8_t; }, pair },
             { type { parent = sequence; length_type = uint8_t; elem_type = uint32_t; }, list },
             { type { parent = enum; size = 3; map = { { 0, \"off\" }, { 5, \"on\" } }; }, last },
         }; }; }",
    ];
    let context = Layout::new(false).type1(1, 5).put(4, 77).put(2, 29).pad(2);
    let numbers = context.raw(b"hi\0").pad(1).put(4, 0x3FC0_0000).put(2, 0xFFE).put(2, 0b01001);
    let content = numbers.raw(&[0x1F, 0x90]).raw(&[1, 0xFF]).put(1, 2).pad(3).put(4, 10).put(4, 20).put(1, 5);
    let sandbox = trace(false, &entries, &[("s", content.packet(HEAD))]);
    let text = sandbox.ok(&["cat", "in"]);
    let want = "all: { pid = 77, payload_size = 29 }, { text = \"hi\", real = 1.5, bits = { a = -2, b = 9 }, \
                port = 8080, pair = [ [0] = 1, [1] = -1 ], _list_length = 2, list = [ [0] = 10, [1] = 20 ], \
                last = ( \"on\" : container = 5 ) }\n";
    assert!(text.ends_with(want), "{text}");
    check(&sandbox, &["s"], &events(&sandbox.ok(&["cat", "in", "--format", "jsonl"])));
}

const GZIP: &[u8] =
    b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\x5b\xc0\xc0\xc0\x70\xf7\xcc\xee\x55\0\0\x0b\xd6\xb2\x08\0\0\0";
const BZIP2: &[u8] =
    b"BZh91AY&SY\x6e\xba\xd0\x77\0\0\x01\xc0\x1e\x40\0\x40\x10\0\x08\0\x04\0\x02\x20\0\x21\x80\x0c\
                       \x01\x20\xe5\xd7\x8b\xb9\x22\x9c\x28\x48\x37\x5d\x68\x3b\x80";

#[test]
fn compressed_and_summed_packets() {
    let plain = event().bytes;
    let cases = [
        (&plain[..], 0, 1, 0xd85e_d7b5),
        (GZIP, 2, 2, 0x46a5_f65a),
        (BZIP2, 1, 1, 0x4f33_f6ee),
        (GZIP, 2, 0, 0),
    ];
    for (content, compression, checksum, sum) in cases {
        let head = Head { sum, tail: [32, compression, 0, checksum], ..HEAD };
        let sandbox = simple(&[Layout::new(false).raw(content).packet(head)]);
        check(&sandbox, &[], &json!([[5, "e", {}, {"v": 0xAABB_CCDDu32}]]));
        sandbox.ok(&["convert", "in", "-o", "out", "--to", "ctf-draft", "-O", "checksum=sha1"]);
        assert_eq!(
            sandbox.read("out/cpu_0"),
            event().packet(Head { sum: 0xe2b4_c8cb, tail: [32, 0, 0, 2], ..HEAD })
        );
    }
}

#[test]
fn a_bad_packet_is_refused_and_salvage_goes_on_after_it() {
    let cases = [
        (
            Head { tail: [32, 0, 1, 0], ..HEAD },
            "AES, for which the 2010 proposal names no mode, key size or IV",
            2,
        ),
        (
            Head { sum: 1, tail: [32, 0, 0, 1], ..HEAD },
            "md5 starts with d85ed7b5, and the header says 00000001",
            2,
        ),
        (Head { tail: [32, 2, 0, 0], ..HEAD }, "is not sound gzip", 2),
        (Head { tail: [32, 3, 0, 0], ..HEAD }, "has no compression scheme 3", 2),
        (Head { tail: [33, 0, 0, 0], ..HEAD }, "33 can't be significant", 2),
        (Head { session: 1, ..HEAD }, "session id is 1, and the metadata's is 24149", 3),
    ];
    for (head, cause, salvaged) in cases {
        let sandbox = simple(&[HEAD, head, HEAD].map(|head| event().packet(head)));
        sandbox.run(&["cat", "in"]).expect(1).says("cpu_0").says("byte 4096").says(cause);
        assert_eq!(
            sandbox.run(&["cat", "in", "--salvage"]).expect(3).text().lines().count(),
            salvaged,
            "{cause}"
        );
    }
}

#[test]
fn counters_wrap_at_their_significant_bits() {
    let packet = |count, discarded| event().packet(Head { count, discarded, tail: [4, 0, 0, 0], ..HEAD });
    let sandbox = simple(&[packet(14, 0), packet(15, 0), packet(0, 0)]);
    assert_eq!(sandbox.run(&["cat", "in"]).expect(0).stderr, "");
    let sandbox = simple(&[packet(15, u32::MAX.into()), packet(2, 6)]);
    sandbox.run(&["cat", "in"]).expect(0).says("2 packets").says("7 events");
    check(&sandbox, &["cpu_0"], &events(&sandbox.ok(&["cat", "in", "--format", "jsonl"])));
}

#[test]
fn foreign_traces_come_back_under_every_option() {
    let options = [
        ["header=type1", "alignment=natural", "compression=gzip"],
        ["header=type2", "alignment=packed", "byte-order=be"],
        ["extended-headers=always", "packet-size=256", "checksum=md5"],
        ["compression=bzip2", "checksum=sha1", "byte-order=be"],
    ];
    for input in ["ctf/ctf2-made-all-be", "heph/array-types.heph"].map(testdata) {
        for options in options {
            let sandbox = Sandbox::new();
            let options = options.iter().flat_map(|option| ["-O", option]);
            let command = ["convert", &input, "-o", "out", "--to", "ctf-draft"].into_iter().chain(options);
            sandbox.ok(&command.collect::<Vec<_>>());
            sandbox.ok(&["diff", &input, "out"]);
        }
    }
}

#[test]
fn bit_fields_of_an_array_never_cross_their_unit() {
    let entries = [
        "type five { parent = gcc_bitfield; unit_size = 16; size = 5; align = 1; }
         type fives { parent = array; length = 4; elem_type = five; }",
        "section { name = s; event { header_type = type1; } }",
        "event { name = e; id = 1; section = s; fields = type { parent = struct; fields = {
             { fives, a }, { five, b }, { uint8_t, c } }; }; }",
    ];
    let content = Layout::new(false).type1(1, 5).put(2, 1 | 2 << 5 | 3 << 10).put(2, 4 | 5 << 5).put(1, 6);
    let sandbox = trace(false, &entries, &[("s", content.packet(HEAD))]);
    let values = "a = [ [0] = 1, [1] = 2, [2] = 3, [3] = 4 ], b = 5";
    assert!(sandbox.ok(&["cat", "in"]).contains(&format!("{values}, c = 6")));
    sandbox.ok(&["convert", "in", "--drop-field", "c", "-o", "out", "--to", "ctf-draft", "--verify"]);
    assert!(sandbox.ok(&["cat", "out", "--as-stored"]).contains(values));
}
