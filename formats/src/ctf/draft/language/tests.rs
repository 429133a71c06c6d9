//! Texts in the 2010 language, and the trees or the errors that they give.

use tracebridge_core::Report;

use crate::ctf::{
    draft::{entries::pack, layout::section_of, packet::Header},
    metadata::tests::{payload, read, refusal, sketch, tree},
};

/// One line, so that what follows is on line 2.
const START: &str = "trace { major = 0; minor = 1; } section { name = s; event { header_type = type1; } }\n";

fn file(text: &str) -> Vec<u8> {
    pack(&format!("{START}{text}"), Header::default()).unwrap()
}

/// A text with `types`, and an event that has the one field `x` of type `t`.
fn using(types: &str) -> Vec<u8> {
    file(&format!(
        "{types} event {{ id = 0; fields = type {{ parent = struct; fields = {{ {{ t, x }} }}; }}; }}"
    ))
}

#[test]
fn types_become_field_classes() {
    let cases = [
        ("type t { parent = integer; size = 5; signed = true; align = 1; }", "x: i5/1"),
        (
            "abstract_type a { parent = integer; byte_order = network; size = 8; } type t { size = 16; parent = a; };",
            "x: u16/16be",
        ),
        ("type t { exp_dig = 8; mant_dig = 24; byte_order = native; }", "x: f32/32"),
        (
            "type t { .parent = int8_t; .map = { { -1, \"no\" }, { 2, yes }, { 3, yes }, }; }",
            "x: i8/8 no=[(-1, -1)] yes=[(2, 2), (3, 3)]",
        ),
        ("type t { parent = string; encoding = ASCII; }", "x: Utf8[]"),
        ("type t { parent = array; length = 10; elem_type = uint; }", "x: [u32/32; 10]"),
        (
            "type t { parent = sequence; length_type = uint8_t; elem_type = string; }",
            "_x_length: u8/8, x: [Utf8[]; Payload._x_length]",
        ),
        (
            "type t { parent = array; length = 2; elem_type = type { parent = sequence; length_type = uint8_t; elem_type = uint8_t; }; }",
            "x: [{length: u8/8, elements: [u8/8; Payload.x.length]}; 2]",
        ),
        (
            "abstract_type short { parent = gcc_bitfield; unit_size = 16; signed = true; align = 1; }
             type t { parent = struct; fields = { { type { parent = short; size = 12; }, a }
                 { type { parent = short; size = 5; }, b, }, { type { parent = short; size = 11; }, c } }; }",
            "x: {a: i12/1, b: i5/16, c: i11/1}",
        ),
        (
            "type uint64_t { parent = integer; size = 64; align = 32; } type t { exp_dig = 11; mant_dig = 53; }",
            "x: f64/32",
        ),
        (
            "type uint32_t { parent = integer; size = 32; align = 8; } type t { parent = uint64_t; }",
            "x: u64/8",
        ),
    ];
    for (types, want) in cases {
        assert_eq!(payload(&tree(using(types))), format!("{{{want}}}"), "{types}");
    }
}

#[test]
fn a_context_has_its_fields_and_the_event_size() {
    let cases = [
        ("context { event_size = true; }", "{payload_size: u16/16}"),
        ("context { event_size = true; fields = { { uint, pid } }; }", "{pid: u32/32, payload_size: u16/16}"),
        ("context = c; context { event_size = true; }", "{payload_size: u8/8}"),
    ];
    for (context, want) in cases {
        let trace = tree(file(&format!(
            "type c {{ parent = struct; fields = {{ {{ uint8_t, payload_size }} }}; }}
             section {{ name = other; event {{ header_type = type2; {context} }} }}"
        )));
        assert_eq!(sketch(trace.streams[1].common_context.as_ref().unwrap()), want);
    }
}

#[test]
fn a_file_is_named_after_its_section() {
    let trace = tree(file("section { name = s_2; event { header_type = type1; } }"));
    let names = ["s", "s_0", "s.17", "s3", "s_2", "s_2_0", "t"];
    assert_eq!(
        names.map(|name| section_of(&trace, name)),
        [Some(0), Some(0), Some(0), Some(0), Some(1), Some(1), None]
    );
}

#[test]
fn errors_give_line_column_and_text() {
    let doubling: String = (0..80)
        .map(|n| format!("type t{} {{ fields = {{ {{ t{n}, a }} {{ t{n}, b }} }} }}", n + 1))
        .collect();
    let cases = [
        (
            using("type t { parent = u; }"),
            "line 2, column 19: no type `u` is declared before this, at `u; } event",
        ),
        (using("type t { parent = integer; }"), "line 2, column 1: this type needs `size`"),
        (using("abstract_type t { parent = integer; size = 8; }"), "this one is abstract"),
        (using("type t { parent = array; length = 1; elem_type = t; }"), "no type `t` is declared"),
        (using("type t { parent = gcc_bitfield; size = 9; unit_size = 8; }"), "must fit in its unit"),
        (using("type t { fields = { { uint, a }, { uint, a } }; }"), "has two members called `a`"),
        (
            using(&format!("type t0 {{ size = 8; }} {doubling} type t {{ parent = t80; }}")),
            "`metadata-size` limit",
        ),
        (
            using(
                &"type t { parent = type { parent = "
                    .replace("type t", "type")
                    .repeat(999)
                    .replacen("type", "type t", 1),
            ),
            "`nesting` limit",
        ),
        (file("event { id = 1; section = none; }"), "no section is called `none`"),
        (
            file("event { name = a; id = 1; }\nevent { name = b; id = 1; }"),
            "event `a` on line 2 and event `b` on line 3",
        ),
        (file("section { name = t; }"), "a section needs a `name` and a `header_type`"),
    ];
    for (file, want) in cases {
        assert!(refusal(&file).contains(want), "{}", refusal(&file));
    }
}

#[test]
fn a_damaged_byte_gives_a_tree_or_an_error_with_its_place() {
    let whole = using("type t { parent = sequence; length_type = uint8_t; elem_type = type { size = 3; }; }");
    let length = whole.iter().rposition(|&byte| byte != 0).unwrap();
    for (at, flip) in (0..length).flat_map(|at| [(at, 0x01), (at, 0x80)]) {
        let mut file = whole.clone();
        file[at] ^= flip;
        for error in
            [&file[..], &file[..at + 1]].into_iter().filter_map(|it| read(it, &Report::default()).err())
        {
            assert!(error.finding().position.is_some(), "{at}: {error}");
        }
    }
}

#[test]
fn the_built_in_types_may_be_declared_as_the_proposal_does() {
    let cases = [
        ("abstract_type string { encoding = UTF8; } type t { parent = string; }", "x: Utf8[]"),
        (
            "abstract_type string { encoding = ASCII; } type t { fields = { { string, s } }; }",
            "x: {s: Utf8[]}",
        ),
        ("abstract_type struct { } type t { parent = struct; }", "x: {}"),
        ("abstract_type integer { signed = true; } type t { parent = integer; size = 8; }", "x: i8/8"),
    ];
    for (types, want) in cases {
        assert_eq!(payload(&tree(using(types))), format!("{{{want}}}"), "{types}");
    }
}

#[test]
fn no_element_of_an_array_crosses_its_unit() {
    let array = |size: u8, shape: &str| {
        using(&format!(
            "type g {{ parent = gcc_bitfield; unit_size = 16; size = {size}; }}
             type t {{ {shape}; elem_type = g; }}"
        ))
    };
    let cases = [
        (12, "length = 2", "{x: [u12/8; 2]}"),
        (9, "length = 2", "{x: [u9/8; 2]}"),
        (4, "length = 9", "{x: [u4/1; 9]}"),
        (5, "length = 3", "{x: [u5/1; 3]}"),
    ];
    for (size, shape, want) in cases {
        assert_eq!(payload(&tree(array(size, shape))), want);
    }
    for shape in ["length = 4", "length_type = uint16_t"] {
        assert!(format!("{:?}", tree(array(5, shape))).contains("unit: 16"), "{shape}");
    }
}

#[test]
fn an_entry_may_end_anywhere_but_in_a_line_comment() {
    let event = r#"/* a " */ event { id = 0; fields = { { uint16_t, "é\"x" }, { int8_t, y } }; }"#;
    let text = format!("{START}// a comment\0{event}").into_bytes();
    for cut in text.len() - event.len()..text.len() {
        let content = [&text[..cut], b"\0", &text[cut..], b"\0"].concat();
        let file = Header::default().pack(&content, 4096).unwrap();
        assert_eq!(payload(&tree(file)), "{é\"x: u16/16, y: i8/8}", "{cut}");
    }
}
