//! JSON text as Python writes it with sorted keys and an indent of 2: the `pretty` of a report.

use super::value::{Value, non_finite_name};

pub fn pretty(value: &Value) -> String {
    let mut out = String::new();
    put_value(&mut out, value, 0);
    out
}

/// A JSON string in printable ASCII.
pub fn quoted(text: &str) -> String {
    let mut out = String::new();
    for unit in Value::from(text).to_json().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => out.push(byte.into()),
            _ => out.push_str(&format!("\\u{unit:04x}")),
        }
    }
    out
}

fn put_value(out: &mut String, value: &Value, depth: usize) {
    match value {
        Value::Float(number) => out.push_str(&float(*number)),
        Value::Text(text) => out.push_str(&quoted(text)),
        Value::List(items) => {
            put_lines(out, ['[', ']'], items.iter().map(|item| (None, item)).collect(), depth)
        }
        Value::Record(entries) | Value::Table(entries) => {
            let mut lines: Vec<_> = entries.iter().map(|(key, value)| (Some(key.as_str()), value)).collect();
            lines.sort_by_key(|&(key, _)| key);
            put_lines(out, ['{', '}'], lines, depth);
        }
        _ => out.push_str(&value.to_json()),
    }
}

fn put_lines(out: &mut String, [open, close]: [char; 2], lines: Vec<(Option<&str>, &Value)>, depth: usize) {
    out.push(open);
    for (position, (key, value)) in lines.iter().enumerate() {
        out.push_str(if position == 0 { "\n" } else { ",\n" });
        out.push_str(&"  ".repeat(depth + 1));
        out.extend(key.map(|key| quoted(key) + ": "));
        put_value(out, value, depth + 1);
    }
    if !lines.is_empty() {
        out.push('\n');
        out.push_str(&"  ".repeat(depth));
    }
    out.push(close);
}

/// Rust picks the same digits as Python, and an exponent at the same sizes, but spells that shorter.
fn float(number: f64) -> String {
    let text = non_finite_name(number).map_or_else(|| format!("{number:?}"), str::to_owned);
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}
