//! Turns text as editors and shells save it into UTF-8: with a byte order mark, or as UTF-16.
//!
//! Other bytes pass unchecked, so that each parser can say in its own terms where they are bad.

use std::{
    borrow::Cow,
    io::{self, BufRead, Read},
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::ByteWindow;

const LONGEST_MARK: u64 = 3;

/// The text in `bytes` without its byte order mark, and as UTF-8 if that mark says UTF-16.
/// Also says whether broken UTF-16 had to become U+FFFD.
pub fn to_utf8(bytes: &[u8]) -> (Cow<'_, [u8]>, bool) {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    if encoding == UTF_8 {
        return (Cow::Borrowed(&bytes[mark..]), false);
    }
    let (text, is_broken) = encoding.decode_without_bom_handling(&bytes[mark..]);
    (Cow::Owned(text.into_owned().into_bytes()), is_broken)
}

/// The same for a stream. Broken UTF-16 becomes NUL, which no text format takes for sound.
pub(super) fn stream_to_utf8(mut read: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
    let mut start = Vec::new();
    read.by_ref().take(LONGEST_MARK).read_to_end(&mut start)?;
    let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
    let rest = io::Cursor::new(start.split_off(mark)).chain(read);
    if encoding == UTF_8 {
        return Ok(Box::new(rest));
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(Box::new(Transcoder { input: ByteWindow::new(rest), decoder, text: io::Cursor::default() }))
}

struct Transcoder {
    input: ByteWindow,
    /// None at the end.
    decoder: Option<Decoder>,
    text: io::Cursor<String>,
}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let ahead = self.input.fill_buf()?;
            let is_last = ahead.is_empty();
            let mut text = String::with_capacity(16 << 10);
            let (result, used) = decoder.decode_to_string_without_replacement(ahead, &mut text, is_last);
            self.input.consume(used);
            match result {
                DecoderResult::Malformed(..) => text.push('\0'),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.text = io::Cursor::new(text);
        }
        self.text.read(out)
    }
}
