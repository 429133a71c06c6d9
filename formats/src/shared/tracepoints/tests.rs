use tracebridge_core::{
    json::{Style, put_fields},
    values::Cursor,
};

use super::{
    TaskNames,
    decoder::Decoder,
    marker::{Kind, Marker},
    metadata::Metadata,
    printf::put_message,
    tables::{Constants, Symbols},
    testing::{MACHINES, Machine, description},
};

fn kernel(machine: Machine) -> Metadata {
    Metadata {
        endian: machine.endian,
        long_size: machine.long_size as u8,
        symbols: Symbols::new(b"1000 T till\n1800 A absolute\n2000 t door\t[shop]\n"),
        constants: Constants::new(b"0x30 : \"%d \\\"cups\\\"\\n\"\n"),
        ..Metadata::default()
    }
}

/// The values of a record with `body` after its first 8 bytes, as JSON without quotes.
fn decoded(machine: Machine, system: &str, text: String, body: &[u8]) -> Option<String> {
    let mut kernel = kernel(machine);
    kernel.events.insert(1, (system.into(), text.into_bytes()));
    let decoder = Decoder::compile(&kernel, 1).unwrap().unwrap();
    let mut values = Vec::new();
    decoder.decode(&[&[0; 8], body].concat(), &kernel, &mut values).ok()?;
    let mut json = Vec::new();
    put_fields(&mut json, &decoder.fields, &mut Cursor::new(&values), Style::Readable);
    Some(String::from_utf8(json).unwrap().replace('"', ""))
}

#[test]
fn each_kind_of_field_is_decoded() {
    for machine in MACHINES {
        let word = |word| machine.ints(4, &[word]);
        let located = |word, data: &[u8]| [&machine.ints(4, &[word]), data].concat();
        let cases = [
            ("int x", 4, 1, "", word(-2_i64 as u64), Some("{x:-2}")),
            ("u32 x", 4, 0, "", word(-2_i64 as u64), Some("{x:4294967294}")),
            ("char x[6]", 6, 0, "", b"ab\0\xffzz".to_vec(), Some("{x:ab}")),
            ("char x[]", 0, 0, "", b"rest".to_vec(), Some("{x:rest}")),
            ("__u8 x[sizeof(struct in_addr)]", 2, 0, "", vec![10, 0], Some("{x:[10,0]}")),
            ("odd_t x[2]", 4, 1, "", machine.ints(2, &[1, 0xffff]), Some("{x:[1,-1]}")),
            ("struct three x", 3, 0, "", vec![1, 2, 3], Some("{x:010203}")),
            ("__data_loc char[] x", 4, 0, "", located(3 << 16 | 12, b"ab\0"), Some("{x:ab}")),
            ("__rel_loc char[] x", 4, 0, "", located(2 << 16 | 1, b"-c\0"), Some("{x:c}")),
            ("__data_loc u32[] x", 4, 0, "", located(4 << 16 | 12, &word(9)), Some("{x:[9]}")),
            ("__data_loc char[] x", 4, 0, "", word(999), Some("{x:}")),
            ("__data_loc char[] x", 4, 0, "", located(4 << 16 | 12, b"ab\0"), None),
            ("u64 x", 8, 0, "", word(1), None),
            (
                "void * x",
                4,
                0,
                r#""%*d, %% %pS", 1, f(2, 3), (void *)REC->x"#,
                word(0x1900),
                Some("{x:6400,x_symbol:till}"),
            ),
            ("void * x", 4, 0, r#""%ps", REC->x"#, word(0x2001), Some("{x:8193,x_symbol:0x2001}")),
            ("void * x", 4, 0, r#""%ps", REC->x + 1"#, word(0x1000), Some("{x:4096}")),
        ];
        for (field, size, signed, print, body, wanted) in cases {
            let text = description("e", 1, &[(field, 8, size, signed)], print);
            assert_eq!(decoded(machine, "shop", text, &body).as_deref(), wanted, "{field} on {machine:?}");
        }
    }
}

#[test]
fn stacks_and_messages_are_not_what_they_declare() {
    for machine @ Machine { long_size, .. } in MACHINES {
        let fields = [("int size", 8, 4, 1), ("unsigned long caller[8]", 12, 8 * long_size, 0)];
        let body = [machine.ints(4, &[2]), machine.ints(long_size, &[0x1004, 0x2000, 0x1008])].concat();
        let stack = decoded(machine, "ftrace", description("kernel_stack", 1, &fields, ""), &body);
        assert_eq!(stack.unwrap(), "{size:2,caller:[4100,8192],caller_symbols:[till,door]}");

        let fields = [("const char * fmt", 8, long_size, 0), ("u32 buf[]", 8 + long_size, 0, 0)];
        let message = |format| {
            let body = [machine.ints(long_size, &[format]), vec![0, 1, 1, 0]].concat();
            decoded(machine, "ftrace", description("bprint", 1, &fields, ""), &body).unwrap()
        };
        assert_eq!(message(0x30), r"{fmt:48,message:65792 \cups\}");
        assert_eq!(message(0x31), "{fmt:49,message:(unknown format) [00010100]}");
    }
}

#[test]
fn packed_arguments_print_as_in_the_kernel() {
    for machine @ Machine { long_size, .. } in MACHINES {
        let ints =
            |numbers: &[i64]| machine.ints(4, &numbers.iter().map(|&it| it as u64).collect::<Vec<_>>());
        let cases = [
            ("%d|%5d|%-4d|%05d|%+d|%.3d", ints(&[-1, 2, 3, -4, 5, 6]), Some("-1|    2|3   |-0004|+5|006")),
            ("%u %#x %X %o 100%%", ints(&[-1, 255, 255, 8]), Some("4294967295 0xff FF 10 100%")),
            ("%s=%d", [b"abcd\0...".to_vec(), ints(&[7])].concat(), Some("abcd=7")),
            ("%c%hd", [b"x.".to_vec(), machine.ints(2, &[0xfffe])].concat(), Some("x-2")),
            ("%d %lld", [ints(&[1]), machine.ints(8, &[1 << 40])].concat(), Some("1 1099511627776")),
            ("%*d|%.*s", [ints(&[3, 1, 2]), b"abc\0".to_vec()].concat(), Some("  1|ab")),
            ("%ps %pS %p %lu", machine.ints(long_size, &[0x1004; 4]), Some("till till+0x4 0x1004 4100")),
            ("%pI4!", b"10.0.0.1\0".to_vec(), Some("10.0.0.1!")),
            ("%d %d", ints(&[1]), None),
        ];
        for (format, packed, wanted) in cases {
            let mut out = Vec::new();
            let printed = put_message(format.as_bytes(), &packed, &kernel(machine), &mut out);
            assert_eq!(printed.map(|()| str::from_utf8(&out).unwrap()), wanted, "{format} on {machine:?}");
        }
    }
}

#[test]
fn only_whole_atrace_markers_count() {
    let cases = [
        ("B|1|a|b", Some(Kind::Begin)),
        ("E", Some(Kind::End)),
        ("E|1|a", Some(Kind::End)),
        ("C|1|a|-5", Some(Kind::Counter)),
        ("C|1|a|5|category", Some(Kind::Counter)),
        ("G|1|track|a|5", Some(Kind::AsyncBegin)),
        ("H|1|track|5", Some(Kind::AsyncEnd)),
        ("C|1|a|many", None),
        ("B|me|a", None),
        ("End", None),
    ];
    for (text, wanted) in cases {
        assert_eq!(Marker::parse(text.as_bytes()).map(|marker| marker.kind), wanted, "{text}");
    }
}

#[test]
fn a_child_does_not_keep_the_name_of_an_earlier_task_with_its_id() {
    let mut names = TaskNames::default();
    names.set(1, b"init");
    names.inherit(2, 1);
    assert_eq!(names.get(2), b"init");
    names.inherit(2, 9);
    assert_eq!(names.get(2), b"");
}
