//! TSDL texts, and the trees or the errors that they give.

use tracebridge_core::Report;

use crate::ctf::metadata::{
    tests::{payload, read, refusal, sketch, tree},
    tree::{Callsite, ClockOrigin, EnvValue},
};

/// One line, so that what follows is on line 2.
const START: &str = "typealias integer { size = 8; } := u8; typealias integer { size = 32; } := int; \
                     trace { byte_order = le; }; env { three = 3; };\n";

fn with_fields(fields: &str) -> String {
    format!("{START}event {{ fields := struct {{ {fields} }}; }};")
}

#[test]
fn declarations_become_field_classes() {
    let cases = [
        ("integer { size = 5; signed = TRUE; byte_order = network; } a;", "{a: i5/1be}"),
        ("integer { size = 0x10u; align = 040; } a, b[2][3];", "{a: u16/32, b: [[u16/32; 3]; 2]}"),
        (
            "floating_point { exp_dig = 5; mant_dig = 11; } a; string { encoding = ascii; } b;",
            "{a: f16/8, b: Utf8[]}",
        ),
        ("typealias u8 := unsigned long, void *; const unsigned long a; void *b;", "{a: u8/8, b: u8/8}"),
        ("typedef u8 pair[2]; typealias pair[3] := six; six (a)[4];", "{a: [[[u8/8; 2]; 3]; 4]}"),
        ("struct p { u8 x; }; struct p a; u8 b[env.three];", "{a: {x: u8/8}, b: [u8/8; 3]}"),
        ("enum { A, \"b c\" = 5 ... 7, A, } e;", "{e: u32/8 A=[(0, 0), (8, 8)] b c=[(5, 7)]}"),
        (
            "u8 _a; u8 __b; u8 _; u8 c; u8 _c; u8 __c;",
            "{a: u8/8, _b: u8/8, : u8/8, c: u8/8, _c: u8/8, __c: u8/8}",
        ),
        ("integer { /* } */ size = 1; } a; integer { /* } */ size = 2; } b;", "{a: u1/1, b: u2/1}"),
        ("u8 a; int b:20; int c:5;", "{a: u8/8, b: u20/1, c: u5/32}"),
        (
            "u8 _n; integer { size = 8; encoding = UTF8; } a[_n], b[4], c;",
            "{n: u8/8, a: Utf8[Payload.n], b: Utf8[4], c: u8/8}",
        ),
        (
            "u8 n; typedef u8 bound[n]; struct { u8 n; bound a; u8 b[n]; } s;",
            "{n: u8/8, s: {n: u8/8, a: [u8/8; Payload.n], b: [u8/8; Payload.s.n]}}",
        ),
        (
            "struct { u8 n; u8 a[event.fields.s.n]; } s[2]; struct { u8 n; } t; u8 b[t.n];",
            "{s: [{n: u8/8, a: [u8/8; Payload.s.n]}; 2], t: {n: u8/8}, b: [u8/8; Payload.t.n]}",
        ),
        (
            "variant v { u8 _a; int _b; string c; }; enum : u8 { _a, b } t; variant v <t> x;",
            "{t: u8/8 _a=[(0, 0)] b=[(1, 1)], x: <Payload.t: [(0, 0)] u8/8, [(1, 1)] u32/8, [] Utf8[]>}",
        ),
    ];
    for (fields, want) in cases {
        assert_eq!(payload(&tree(with_fields(fields))), want, "{fields}");
    }
}

#[test]
fn paths_reach_earlier_scopes() {
    let trace = tree(format!(
        "{START} struct s {{ u8 a[n]; u8 b[stream.packet.context.m]; }} struct unused {{ u8 x[none]; }};
         event {{ fields := struct s; }};
         stream {{ packet.context := struct {{ u8 m; u8 n; }}; event.context := struct {{ u8 n; }}; }};"
    ));
    assert_eq!(payload(&trace), "{a: [u8/8; CommonContext.n], b: [u8/8; PacketContext.m]}");
}

const TRACER: &str = r#"typealias integer { size = 8; } := u8; typealias integer { size = 32; signed = 1; } := int;
trace { uuid = "000102ff-0405-0607-0809-0a0b0c0d0e0f"; byte_order = be;
    packet.header := struct { int magic; u8 uuid[16]; u8 stream_id; }; };
env { text = "\x41\101\n\u00e9\0gone"; number = -2; };
clock { name = a; }; clock { name = "b"; freq = 1000; offset_s = 5; offset = -1; absolute = true; };
stream { id = 4; packet.context := struct { u8 timestamp_begin; u8 timestamp_end; u8 cpu; };
    event.header := struct { enum : u8 { near, far } id;
        variant <id> { struct { integer { size = 8; map = clock.b.value; } t; } near; struct { u8 id; } far; } v;
    }; };
event { name = a.b; id = 9; loglevel = 6; model.emf.uri = "uri"; fields := struct { u8 id; }; };
callsite { name = "a.b"; func = "main"; line = 12; };"#;

#[test]
fn names_and_mappings_become_roles() {
    let trace = tree(TRACER);
    let stream = &trace.streams[0];
    let scopes =
        [&trace.packet_header, &stream.packet_context, &stream.event_header, &stream.events[0].payload];
    assert_eq!(
        scopes.map(|scope| sketch(scope.as_ref().unwrap())),
        [
            "{magic: u32/8be PacketMagic, uuid: blob[16] MetadataUuid, stream_id: u8/8be StreamClassId}",
            "{timestamp_begin: u8/8be ClockTimestamp, timestamp_end: u8/8be PacketEndTimestamp, cpu: u8/8be}",
            "{id: u8/8be near=[(0, 0)] far=[(1, 1)] EventClassId, v: <EventHeader.id: \
             [(0, 0)] {t: u8/8be ClockTimestamp}, [(1, 1)] {id: u8/8be EventClassId}>}",
            "{id: u8/8be}",
        ]
    );
    assert_eq!((stream.id, stream.clock), (4, Some(1)));
}

#[test]
fn blocks_keep_their_attributes() {
    let trace = tree(TRACER);
    let (clock, event) = (&trace.clocks[1], &trace.streams[0].events[0]);
    assert_eq!(trace.uuid.unwrap()[..4], [0, 1, 2, 255]);
    assert_eq!(trace.environment[0].1, EnvValue::Text("AA\né".into()));
    assert_eq!(trace.environment[1].1, EnvValue::Integer(-2));
    assert_eq!((clock.offset_seconds, clock.offset_cycles, &clock.origin), (4, 999, &ClockOrigin::UnixEpoch));
    assert_eq!((event.id, event.log_level, event.emf_uri.as_deref()), (9, Some(6), Some("uri")));
    assert_eq!(
        event.callsites,
        [Callsite { function: Some("main".into()), line: Some(12), ..Callsite::default() }]
    );
}

#[test]
fn a_time_without_a_clock_implies_one() {
    let trace = tree(format!("{START}stream {{ event.header := struct {{ int timestamp; }}; }};"));
    assert_eq!((trace.streams[0].clock, trace.clocks[0].frequency), (Some(0), 1_000_000_000));
}

#[test]
fn errors_give_line_column_and_text() {
    let cases = [
        ("event { id = 1x; };", "line 2, column 14: this is not an integer of at most 64 bits, at `1x; };`"),
        ("typedef é ü;", "line 2, column 9: no type `é` is declared before this"),
        ("struct a { u8 x; u8 x; };", "line 2, column 21: there is a field called `x` already"),
        ("struct a { u8 event; };", "line 2, column 15: the keyword `event` can't be a name"),
        ("struct a { } align(3);", "line 2, column 14: `align` must be a power of two"),
        ("event { stream_id = 1; };", "line 2, column 1: there is no stream class 1"),
        ("event { id = 1; id = 2; };", "line 2, column 1: this block sets `id` twice"),
        (
            "event { name = a; };\nevent { name = b; };",
            "event `a` on line 2 and event `b` on line 3 both have id 0",
        ),
        (
            "event { }; event { id = 1; };",
            "column 12: a second event class needs an `id` in the event header",
        ),
        ("event { fields := u8; };", "`event.fields` of event class 0 is not a struct"),
        ("event { fields := struct { u8 a[n]; u8 n; }; };", "column 33: no earlier field is called `n`"),
        ("event { fields := struct { u8 a[event.fields.n]; u8 n; }; };", "which is decoded later"),
        ("event { fields := struct { u8 t; variant <t> { u8 a; } v; }; };", "tag must name an enumeration"),
        ("event { fields := struct { integer { size = 65; } a; }; };", "an integer has 65 bits"),
        ("\x1b[0m", "at `\\u{1b}[0m`"),
    ];
    for (text, want) in cases {
        let error = refusal(format!("{START}{text}"));
        assert!(error.contains(want), "{error}");
    }
}

#[test]
fn deep_and_doubling_types_meet_a_limit() {
    let aliases = |count, declare: fn(usize) -> String| {
        let chain: String = (0..count).map(declare).collect();
        format!("{START}typedef u8 t0; {chain} event {{ fields := struct {{ t{count} a; }}; }};")
    };
    let cases = [
        (format!("{START}{}", "struct { ".repeat(10_000)), "`nesting` limit"),
        (format!("{START}{}", "enum : ".repeat(10_000)), "expected an integer type"),
        (
            with_fields(&format!(
                "struct {{ u8 n; u8 {}z[n]; }} {};",
                (0..2000).map(|n| format!("a{n}[n], ")).collect::<String>(),
                "s".repeat(50_000)
            )),
            "`metadata-size` limit",
        ),
        (aliases(200, |n| format!("typedef t{n} t{}[1];", n + 1)), "`nesting` limit"),
        (aliases(80, |n| format!("typedef struct {{ t{n} a, b; }} t{};", n + 1)), "`metadata-size` limit"),
    ];
    for (text, want) in cases {
        assert!(refusal(&text).contains(want), "{}", refusal(&text));
    }
}

#[test]
fn an_unknown_attribute_warns_once() {
    let report = Report::default();
    read(with_fields("integer { size = 8; hue = 1; } a; integer { size = 8; hue = 2; } b;"), &report)
        .unwrap();
    let warnings: Vec<_> = report.findings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings, ["line 2, column 48: `hue` is not an attribute of an integer, and is ignored"]);
}

#[test]
fn salvage_keeps_the_declarations_before_a_cut() {
    let (whole, last) = (tree(TRACER), TRACER.find("callsite").unwrap());
    for length in 0..TRACER.len() {
        let salvaged = read(&TRACER[..length], &Report::new(true));
        if length > last + "callsite".len() {
            assert_eq!(salvaged.unwrap().streams[0].events[0].payload, whole.streams[0].events[0].payload);
            assert!(refusal(&TRACER[..length]).contains("--salvage"));
        }
    }
}
