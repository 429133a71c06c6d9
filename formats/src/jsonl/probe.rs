//! Tells JSON Lines from other JSON, by the start of an input.

use serde::de::IgnoredAny;
use tracebridge_core::{ByteWindow, Confidence, Limits, json::Reader, to_utf8};

use super::lines::Lines;

/// Other JSON is `Unlikely`, so that the user learns how to make lines of it.
pub(super) fn rate(start: &[u8]) -> Confidence {
    let start = to_utf8(start).0;
    let limits = Limits::default();
    let mut lines = Lines::new(ByteWindow::new(std::io::Cursor::new(start.to_vec())), &limits);
    _ = lines.advance();
    let mut reader = Reader::new(&lines.text, 1, &limits);
    let in_array = reader.eat(b"[");
    let in_object = reader.eat(b"{");
    // One object without a time is more often a settings file.
    let has = |part: &&str| memchr::memmem::find(&start, part.as_bytes()).is_some();
    let has_events = ["\n{", "\"kind\"", "\"time", "\"ts\""].iter().any(has);
    match reader.peek() {
        Some(b'"' | b'}') if in_object && !in_array && has_events && !is_one_document(&start) => {
            // The rest of the first line may yet show that this is a document.
            if lines.has_line_end() { Confidence::Certain } else { Confidence::Possible }
        }
        Some(b'"' | b'}') if in_object => Confidence::Unlikely,
        None if in_array || in_object => Confidence::Unlikely,
        _ => Confidence::No,
    }
}

/// Whether `start` is, or begins, one sound JSON value that goes on after its first line.
pub(super) fn is_one_document(start: &[u8]) -> bool {
    const SAMPLE: usize = 4096;
    let start = start[..start.len().min(SAMPLE)].trim_ascii_start();
    let Some(line_end) = memchr::memchr2(b'\n', b'\r', start) else { return false };
    let parse = |text| serde_json::from_slice::<IgnoredAny>(text);
    // A number that is cut short would be an error of another kind.
    let whole_lines = &start[..memchr::memrchr2(b'\n', b'\r', start).unwrap_or(line_end)];
    whole_lines.trim_ascii_end().len() > line_end
        && parse(&start[..line_end]).is_err_and(|error| error.is_eof())
        && parse(&start[..=whole_lines.len()]).err().is_none_or(|error| error.is_eof())
}
