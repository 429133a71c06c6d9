use super::*;
use crate::{
    data::values::{Cursor, PutValues, widen},
    format::Limits,
    model::{Field, Type},
};

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    let mut values = Vec::new();
    values.put_bytes(bytes);
    values
}

fn bools(names: &[&str]) -> Vec<Field> {
    names.iter().map(|&name| Field::new(name, Type::Bool)).collect()
}

fn optional(inner: Type) -> Type {
    Type::Optional(Box::new(inner))
}

fn shown(ty: &Type, values: &[u8], style: Style) -> String {
    let mut out = Vec::new();
    put_value(&mut out, ty, &mut Cursor::new(values), style);
    String::from_utf8(out).unwrap()
}

fn parsed(text: &str, ty: &Type) -> Result<Vec<u8>, String> {
    let mut values = Vec::new();
    parse_value(text.as_bytes(), ty, &mut values, &Limits::default()).map_err(|error| error.to_string())?;
    Ok(values)
}

/// An empty `exact` is the same as `readable`.
fn check(ty: &Type, values: &[u8], readable: &str, exact: &str) {
    let exact = if exact.is_empty() { readable } else { exact };
    assert_eq!(shown(ty, values, Style::Readable), readable);
    assert_eq!(shown(ty, values, Style::Exact), exact);
    assert_eq!(parsed(exact, ty).as_deref(), Ok(values), "{exact}");
}

#[test]
fn typed_values_have_their_forms() {
    let cases = [
        (Type::unsigned(64), words(&[u64::MAX]), "18446744073709551615", ""),
        (Type::signed(64), words(&[1 << 63]), "-9223372036854775808", ""),
        (Type::Float(32), words(&[widen(0.1f32.to_bits())]), "0.1", ""),
        (Type::Float(16), words(&[65504f64.to_bits()]), "65504.0", ""),
        (Type::Float(64), words(&[1 << 63]), "-0.0", ""),
        (Type::Float(64), words(&[0xfff0 << 48]), r#""-Infinity""#, ""),
        (Type::Float(32), words(&[0x7ff8 << 48]), r#""NaN""#, ""),
        (Type::Float(64), words(&[u64::MAX]), r#""NaN""#, r#"{"$bits":"ffffffffffffffff"}"#),
        (Type::Text, sized("é\"\\\n\0\x7f\u{9b}".as_bytes()), r#""é\"\\\n\u0000\u007f\u009b""#, ""),
        (Type::Text, sized(b"a\xff"), "\"a\u{fffd}\"", r#"{"$hex":"61ff"}"#),
        (Type::Blob, sized(b"\x0a\xff"), r#""0aff""#, ""),
        (
            Type::Struct(bools(&["a", "a", "a_2"])),
            words(&[1, 0, 1]),
            r#"{"a":true,"a_3":false,"a_2":true}"#,
            "",
        ),
        (Type::Variant(bools(&["", ""])), words(&[1, 0]), r#"{"_2":false}"#, ""),
        (Type::list(Type::Struct(vec![])), words(&[2]), "[{},{}]", ""),
        (optional(optional(Type::Bool)), words(&[0]), "null", ""),
        (optional(optional(Type::Bool)), words(&[1, 0]), "null", r#"{"$some":null}"#),
        (optional(optional(Type::Bool)), words(&[1, 1, 1]), "true", ""),
        (
            optional(optional(Type::Struct(bools(&["$some"])))),
            words(&[1, 1, 1]),
            r#"{"$some":true}"#,
            r#"{"$some":{"$some":true}}"#,
        ),
    ];
    for (ty, values, readable, exact) in cases {
        check(&ty, &values, readable, exact);
    }
}

#[test]
fn dynamic_values_have_their_forms() {
    let cases: &[(&[u8], &str, &str)] = &[
        (b"\x82\xa1a\x93\xc0\xc3\xff\xa1b\xcc\x80", r#"{"a":[null,true,-1],"b":128}"#, ""),
        (b"\x92\xd0\xdf\xd1\xff\x7f", "[-33,-129]", ""),
        (b"\xcb\x3f\xf0\0\0\0\0\0\0", "1.0", ""),
        (b"\xcb\x7f\xf0\0\0\0\0\0\0", r#""Infinity""#, r#"{"$f64":"Infinity"}"#),
        (b"\xca\x3f\xc0\0\0", "1.5", r#"{"$f32":1.5}"#),
        (b"\xc4\x01\x07", r#""07""#, r#"{"$bin":"07"}"#),
        (b"\x91\xd1\xff\x80", "[-128]", r#"[{"$msgpack":"d1ff80"}]"#),
        (b"\xd4\x05\x06", r#"{"$msgpack":"d40506"}"#, ""),
        (b"\x82\x01\x02\xa11\x03", r#"{"1":2,"1_2":3}"#, r#"{"$map":[[1,2],["1",3]]}"#),
        (b"\x81\xa4$bin\xa0", r#"{"$bin":""}"#, r#"{"$map":[["$bin",""]]}"#),
    ];
    for (packed, readable, exact) in cases {
        check(&Type::Dynamic, &sized(packed), readable, exact);
    }
}

#[test]
fn any_messagepack_comes_back() {
    const LIKELY: &[u8] = b"\0\0\x01\x02\x81\x82\x91\x92\xa1$\xdc\xde\xd9\xc4\xc7\xff";
    let mut state = 1u64;
    let mut byte = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        if state >> 63 == 0 { LIKELY[(state >> 40) as usize % LIKELY.len()] } else { (state >> 40) as u8 }
    };
    let random = (0..20_000).map(|_| (0..24).map(|_| byte()).collect::<Vec<_>>());
    for bytes in random.chain([[vec![0x91; 5000], vec![0]].concat()]) {
        let Some(packed) = crate::data::dynamic::DynamicCursor::new(&bytes).skip() else { continue };
        let values = sized(packed);
        assert_eq!(parsed(&shown(&Type::Dynamic, &values, Style::Exact), &Type::Dynamic), Ok(values.clone()));
        assert!(parsed(&shown(&Type::Dynamic, &values, Style::Readable), &Type::Dynamic).is_ok());
    }
}

#[test]
fn other_spellings_are_read() {
    let pair = Type::Struct(bools(&["a", "b"]));
    assert_eq!(parsed(r#" { "b" : true , "\u0061": false } "#, &pair), Ok(words(&[0, 1])));
    assert_eq!(parsed(r#""\ud83d\ude00\/""#, &Type::Text), Ok(sized("😀/".as_bytes())));
    assert_eq!(parsed("-Infinity", &Type::Float(32)), Ok(words(&[0xfff0 << 48])));
}

#[test]
fn errors_say_where_and_why() {
    let pair = Type::Struct(bools(&["é", "b"]));
    let deep = "[".repeat(200);
    let cases = [
        (&pair, r#"{"é":1}"#, "column 6: expected true or false, but found `1`"),
        (&pair, r#"{"é":true}"#, "column 1: the field `b` is missing"),
        (&pair, r#"{"é":true,"b":true,"c":1}"#, "column 24: the key `c` is not a field here"),
        (&pair, r#"{"é":true"#, "column 10: expected `,` or `}`, but the line ends"),
        (&Type::unsigned(8), "256", "column 1: expected an unsigned integer of 8 bits, but found `256`"),
        (&Type::Float(16), "0.1", "column 1: expected a float of 16 bits, but found `0.1`"),
        (&Type::Text, r#""a\q""#, "column 3: a backslash starts no escape"),
        (&Type::Dynamic, r#"{"$msgpack":"91"}"#, "column 13: expected one MessagePack value"),
        (&Type::Dynamic, &deep, "column 102: the depth of a value is 101"),
    ];
    for (ty, text, wanted) in cases {
        let error = parsed(text, ty).unwrap_err();
        assert!(error.starts_with(&format!("line 1, {wanted}")), "{error}");
    }
}
