//! Reads what follows an event's columns, and gives it the name and the fields that it has in trace.dat.

use super::{
    fields::{Fields, Kind},
    pairs::Pairs,
    scan::{Scan, hexadecimal, is_word_byte, split},
    templates::{self, Match},
};

/// What a body has turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading<'a> {
    Plain,
    /// It was written to `trace_marker`, and has this text.
    Marker(&'a [u8]),
    /// It can be read in two ways, and is kept whole.
    Ambiguous,
}

/// The name of the event, and the rest, if `body` starts with `name: `.
#[inline]
pub fn split_name(body: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut scan = Scan(body);
    let name = scan.take_while(is_word_byte);
    scan.expect(":").filter(|()| !name.is_empty())?;
    (scan.eat(" ") || matches!(scan.0, [] | [b'\n', ..])).then_some((name, scan.0))
}

/// Whether the text of such an event is anybody's, and may go on in further lines.
pub fn is_free_text(body: &[u8]) -> bool {
    split_name(body).is_some_and(|(name, _)| {
        matches!(name, b"tracing_mark_write" | b"print" | b"bprint" | b"bputs" | b"console" | b"0")
    })
}

/// Whether it is a call stack, whose lines follow.
pub fn is_stack(body: &[u8]) -> bool {
    stack_name(body).is_some()
}

fn stack_name(body: &[u8]) -> Option<&'static [u8]> {
    let starts = |start: &str| body.starts_with(start.as_bytes());
    if starts("<stack trace") || starts("kernel_stack:") {
        Some(b"kernel_stack")
    } else {
        (starts("<user stack trace>") || starts("user_stack:")).then_some(b"user_stack")
    }
}

/// Fills `fields` from `body`, which may have several lines.
pub fn read<'a>(body: &'a [u8], pairs: &mut Pairs, fields: &mut Fields) -> Reading<'a> {
    if let Some(name) = stack_name(body).filter(|_| body.contains(&b'\n')) {
        let frames = body.split(|&byte| byte == b'\n').skip(1).map(<[u8]>::trim_ascii);
        fields.start(&[name]);
        fields.text_list("caller_symbols", frames.map(|frame| frame.strip_prefix(b"=> ").unwrap_or(frame)));
        return Reading::Plain;
    }
    let body = if is_free_text(body) { body } else { body.trim_ascii_end() };
    if let Some((name, text)) = split_name(body) {
        return read_named(name, text, pairs, fields);
    }
    if system_call(body, fields)
        .or_else(|| raw_marker(body, fields))
        .or_else(|| function(body, fields))
        .is_none()
    {
        fields.start(&[stack_name(body).unwrap_or(b"text")]);
        fields.text("message", body);
    }
    Reading::Plain
}

fn read_named<'a>(name: &[u8], whole: &'a [u8], pairs: &mut Pairs, fields: &mut Fields) -> Reading<'a> {
    if matches!(name, b"tracing_mark_write" | b"0") {
        return marker(b"tracing_mark_write", whole, fields);
    }
    // `trace-cmd report` pads the names.
    let text = whole.trim_ascii_start();
    fields.start(&[name]);
    let is_read = match name {
        b"print" | b"bprint" | b"bputs" => {
            let (caller, text) = split_caller(text);
            if name == b"print" {
                return marker(caller, text, fields);
            }
            fields.text("ip_symbol", caller);
            fields.text("message", text);
            Some(())
        }
        b"function" => function(text, fields),
        _ if name.starts_with(b"sys_enter_") => arguments(text, fields),
        _ if name.starts_with(b"sys_exit_") => returned(text, fields),
        _ => None,
    };
    if is_read.is_some() {
        return Reading::Plain;
    }
    fields.restart();
    let is_clear = match templates::put(name, text, fields) {
        Match::None => pairs.put(text, fields),
        found => found == Match::One,
    };
    if is_clear {
        return Reading::Plain;
    }
    fields.text("message", text);
    Reading::Ambiguous
}

/// Splits `CALLER: TEXT`, or what `trace-cmd report -R` prints of a marker.
fn split_caller(text: &[u8]) -> (&[u8], &[u8]) {
    let raw = text.strip_prefix(b"ip=").and_then(|rest| split(rest, " buf="));
    let usual = || split(text, ": ").or(text.strip_suffix(b":").map(|caller| (caller, &[][..])));
    raw.or_else(|| usual().filter(|(caller, _)| !caller.contains(&b' '))).unwrap_or((&[], text))
}

pub fn marker<'a>(caller: &[u8], text: &'a [u8], fields: &mut Fields) -> Reading<'a> {
    fields.start(&[b"print"]);
    fields.text("ip_symbol", caller);
    fields.text("buf", text);
    Reading::Marker(text)
}

/// `sys_read(fd: 3, count: ff)` or `sys_read -> 0x2`.
fn system_call(body: &[u8], fields: &mut Fields) -> Option<()> {
    let mut scan = Scan(body);
    scan.expect("sys_")?;
    let call = scan.take_while(is_word_byte);
    let is_exit = scan.eat(" -> ");
    let text = if is_exit { scan.0 } else { scan.0.strip_prefix(b"(")?.strip_suffix(b")")? };
    fields.start(&[if is_exit { b"sys_exit_" } else { b"sys_enter_" }, call]);
    let read = if is_exit { returned(text, fields) } else { arguments(text, fields) };
    if read.is_none() {
        fields.restart();
        fields.message(text);
    }
    Some(())
}

fn arguments(text: &[u8], fields: &mut Fields) -> Option<()> {
    for argument in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
        let (name, value) = split_name(argument.trim_ascii_start())?;
        fields.word(name, Kind::Hex, hexadecimal(value)?);
    }
    Some(())
}

fn returned(text: &[u8], fields: &mut Fields) -> Option<()> {
    let digits = text.strip_prefix(b"0x")?;
    let word = hexadecimal(digits)?;
    // An error of a 32-bit kernel.
    let is_short_error = digits.len() == 8 && word >= u64::from(-4095_i32 as u32);
    fields.signed("ret", if is_short_error { i64::from(word as i32) } else { word as i64 });
    Some(())
}

/// `# 2a buf: 72 61 77`, from `trace_marker_raw`.
fn raw_marker(body: &[u8], fields: &mut Fields) -> Option<()> {
    let (id, bytes) = split(body.strip_prefix(b"# ")?, " buf:")?;
    fields.start(&[b"raw_data"]);
    fields.word("id", Kind::Hex, hexadecimal(id)?);
    fields.hex_list("buf", bytes.split(|&byte| byte == b' ').filter(|it| !it.is_empty()).map(hexadecimal))
}

/// `callee <-caller`, or the callee alone.
fn function(text: &[u8], fields: &mut Fields) -> Option<()> {
    let parts = split(text, " <-- ").or_else(|| split(text, " <-"));
    let (callee, caller) = parts.map_or((text, None), |(callee, caller)| (callee, Some(caller)));
    // A symbol may be followed by its module, its address or its arguments.
    let is_symbol = |text: &[u8]| {
        let mut scan = Scan(text);
        let name = scan.take_while(|byte| is_word_byte(byte) || b".+/$".contains(&byte));
        !name.is_empty()
            && matches!(scan.0, [] | [b' ', b'[' | b'<', ..] | [b'(', ..])
            && !text.contains(&b'\n')
    };
    (is_symbol(callee) && caller.is_none_or(is_symbol)).then_some(())?;
    fields.start(&[b"function"]);
    fields.text("ip_symbol", callee);
    if let Some(caller) = caller {
        fields.text("parent_ip_symbol", caller);
    }
    Some(())
}
