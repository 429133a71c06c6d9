//! Keeps text from a trace from driving the terminal that an output is shown on.
//!
//! Files and pipes get the bytes that the format's own tool prints, which leaves some controls raw.

use std::io::{self, Write};

use tracebridge_core::{Output, Result, WriteContext, printable};

/// What kind of text an output is, which decides what is escaped and how.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each format uses one, and can be built alone")]
pub(crate) enum Syntax {
    /// Lines for people.
    Lines,
    /// The same with colours. The format has already escaped each `ESC` of the trace.
    ColouredLines,
    /// JSON, which has to stay valid.
    Json,
}

/// The stream of `output`. On a terminal it escapes control characters, and then each write has to
/// hold whole characters.
pub(crate) fn guarded(
    output: Output,
    syntax: Syntax,
    context: &WriteContext,
) -> Result<Box<dyn Write + Send>> {
    let stream = output.into_stream()?;
    Ok(if context.on_terminal { Box::new(Escaping { stream, syntax }) } else { stream })
}

struct Escaping<W> {
    stream: W,
    syntax: Syntax,
}

impl Syntax {
    fn put(self, out: &mut String, character: char) {
        match (self, character) {
            (_, '\n' | '\t') | (Self::ColouredLines, '\x1b') => out.push(character),
            _ if !character.is_control() => out.push(character),
            (Self::Json, _) => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push_str(&printable(character.encode_utf8(&mut [0; 4]))),
        }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut shown = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                self.syntax.put(&mut shown, character);
            }
            // To a terminal of 8-bit characters, some stray bytes are controls too.
            shown.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        self.stream.write_all(shown.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_stray_bytes_are_escaped() {
        let cases: [(Syntax, &[u8], &str); 3] = [
            (Syntax::Lines, b"a\xc2\x9b2J \x9b \x1b \xc4\x9b\n", "a\\u{9b}2J \\x9b \\u{1b} \u{11b}\n"),
            (Syntax::ColouredLines, b"\x1b[1m\xc2\x9d\r", "\x1b[1m\\u{9d}\\r"),
            (Syntax::Json, b"\"\xc2\x9b\x7f\"\n", "\"\\u009b\\u007f\"\n"),
        ];
        for (syntax, text, wanted) in cases {
            let mut out = Escaping { stream: Vec::new(), syntax };
            out.write_all(text).unwrap();
            assert_eq!(String::from_utf8(out.stream).unwrap(), wanted);
        }
    }
}
