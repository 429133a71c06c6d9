use super::{
    DynamicCursor, Fault, Token,
    Token::{Array, Blob, Bool, Extension, Map, Nil, Signed, Single, Text, Unsigned},
    spell, spell_signed, validate,
};

#[test]
fn tokens_say_whether_they_had_their_shortest_spelling() {
    let cases: &[(&[u8], Token<'_>, bool)] = &[
        (b"\xc0", Nil, true),
        (b"\xc3", Bool(true), true),
        (b"\x7f", Unsigned(127), true),
        (b"\xcc\x7f", Unsigned(127), false),
        (b"\xcc\x80", Unsigned(128), true),
        (b"\xcd\x00\xff", Unsigned(255), false),
        (b"\xe0", Signed(-32), true),
        (b"\xd0\xe0", Signed(-32), false),
        (b"\xd0\xdf", Signed(-33), true),
        (b"\xd0\x05", Signed(5), false),
        (b"\xd1\xff\x7f", Signed(-129), true),
        (b"\xca\x3f\xc0\0\0", Single(1.5f32.to_bits()), true),
        (b"\xa2hi", Text(b"hi"), true),
        (b"\xd9\x02hi", Text(b"hi"), false),
        (b"\xc4\x01\xff", Blob(b"\xff"), true),
        (b"\xd4\x07\x01", Extension(b"\x07\x01"), true),
        (b"\xdc\x00\x0f", Array(15), false),
        (b"\xde\x00\x10", Map(16), true),
    ];
    for &(bytes, token, is_shortest) in cases {
        assert_eq!(DynamicCursor::new(bytes).spelled_token(), Some((token, is_shortest)), "{bytes:x?}");
        assert_eq!(spell(&[token]) == bytes, is_shortest, "{bytes:x?}");
        assert_eq!(DynamicCursor::new(&bytes[..bytes.len() - 1]).token(), None, "{bytes:x?} cut");
    }
}

#[test]
fn numbers_are_spelled_as_rmp_spells_them() {
    for number in (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit]) {
        let mut wanted = Vec::new();
        rmp::encode::write_uint(&mut wanted, number).unwrap();
        assert_eq!(spell(&[Unsigned(number)]), wanted);
        for number in [number as i64, !(number as i64)] {
            let mut room = [0; 9];
            let length = spell_signed(&mut room, number);
            assert_eq!(DynamicCursor::new(&room[..length]).token(), Some(Signed(number)));
            // `rmp` has no signed form for the others, but their complement is as long.
            let negative = if number < 0 { number } else { (!number).min(-33) };
            assert_eq!(length, spell(&[Signed(negative)]).len(), "{number}");
        }
    }
}

#[test]
fn only_validation_limits_the_depth() {
    let mut deep = vec![0x91; 100_000];
    deep.push(0xc0);
    assert_eq!(DynamicCursor::new(&deep).skip(), Some(&deep[..]));
    assert_eq!(validate(&deep, 100), Err(Fault::TooDeep));
    assert_eq!(validate(b"\x81\xa1k\x91\x01", 2), Ok(()));
    assert_eq!(validate(b"\x01\x01", 2), Err(Fault::Malformed));
    assert_eq!(DynamicCursor::new(b"\xdd\xff\xff\xff\xff\x01").skip(), None);
}
