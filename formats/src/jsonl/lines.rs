//! Splits text into lines, whatever editor or shell saved it.

use std::time::Instant;

use tracebridge_core::{ByteWindow, Event, Limit, Limits, Result};

use super::ahead::{Known, ReadAhead};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
/// Lines end in CR if this many bytes have one, and no LF.
const LINE_END_SAMPLE: usize = 128 << 10;

/// The lines that are neither blank nor comments.
pub(super) struct Lines {
    window: ByteWindow,
    read_ahead: Option<ReadAhead>,
    most_bytes: usize,
    /// LF, or CR in a file that has only those.
    line_end: u8,
    state: State,
    /// The current line with its line end. Of one over the limit, only the start.
    pub text: Vec<u8>,
    /// Its length.
    pub length: u64,
    /// Its number, from 1.
    pub number: u64,
    /// The bytes up to its end.
    pub offset: u64,
}

/// What [`Lines::text`] holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The line that was moved to last.
    Taken,
    /// As much of the next line as has come.
    Partial,
    /// The next line, or nothing at the end.
    Whole,
}

impl Lines {
    pub fn new(mut window: ByteWindow, limits: &Limits) -> Self {
        let line_end = find_line_end(&mut window);
        let most_bytes = limits.get(Limit::BlockSize).saturating_add(1).try_into().unwrap_or(usize::MAX);
        let state = State::Taken;
        Self {
            window,
            read_ahead: None,
            most_bytes,
            line_end,
            state,
            text: Vec::new(),
            length: 0,
            number: 0,
            offset: 0,
        }
    }

    /// Allows one [`Lines::rewind`], until [`Lines::forget_start`].
    pub fn keep_start(&mut self) {
        self.window.keep_start();
    }

    pub fn forget_start(&mut self) {
        self.window.forget_start();
    }

    /// Lets workers parse lines from now on, unless waiting for them could hold back a pipe's events.
    pub fn use_workers(&mut self, threads: usize, limits: Limits) {
        if threads > 1 && !self.window.is_live() {
            self.read_ahead = Some(ReadAhead::new(threads, self.line_end, limits));
        }
    }

    /// Keeps the workers supplied, if there are any.
    #[inline]
    pub fn supply_workers(&mut self, known: impl Fn() -> Known) {
        if let Some(read_ahead) = &mut self.read_ahead {
            read_ahead.start_chunks(&mut self.window, known);
        }
    }

    /// The event of the current line, if a worker has parsed it.
    #[inline]
    pub fn parsed_event(&mut self) -> Option<Event<'_>> {
        self.read_ahead.as_mut()?.event(self.length)
    }

    /// Goes back to before the first line.
    pub fn rewind(&mut self) -> Result<()> {
        self.state = State::Taken;
        self.number = 0;
        self.offset = 0;
        self.window.rewind()
    }

    /// The unread bytes that are at hand.
    pub fn ahead(&self) -> &[u8] {
        self.window.held()
    }

    pub fn has_line_end(&self) -> bool {
        self.text.last() == Some(&self.line_end)
    }

    /// Waits until [`Lines::advance`] can answer at once. Returns false if `deadline` comes first.
    /// The current line is gone after this.
    #[inline]
    pub fn wait(&mut self, deadline: Instant) -> Result<bool> {
        if self.window.is_live() { self.load(Some(deadline)) } else { Ok(true) }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.load(None)?;
        self.state = State::Taken;
        Ok(self.length > 0)
    }

    /// Loads the next line that counts. Returns false if `deadline` comes first.
    fn load(&mut self, deadline: Option<Instant>) -> Result<bool> {
        while self.state != State::Whole {
            if self.state == State::Taken {
                self.text.clear();
                self.length = 0;
                self.state = State::Partial;
            }
            if deadline.is_some_and(|deadline| !self.window.wait(1, deadline)) {
                return Ok(false);
            }
            let ahead = match self.read_ahead.as_mut().map(ReadAhead::peek) {
                Some(taken @ [_, ..]) => taken,
                _ => self.window.peek(1)?,
            };
            let end = memchr::memchr(self.line_end, ahead);
            let step = end.map_or(ahead.len(), |at| at + 1);
            self.text.extend_from_slice(&ahead[..step.min(self.most_bytes - self.text.len())]);
            self.length += step as u64;
            if !self.read_ahead.as_mut().is_some_and(|taken| taken.consume(step)) {
                self.window.consume(step);
            }
            if self.length == 0 {
                self.state = State::Whole;
            } else if end.is_some() || step == 0 {
                self.state = if self.end_line() { State::Whole } else { State::Taken };
            }
        }
        Ok(true)
    }

    /// Counts and tidies the line in `text`. Returns false if it is blank or a comment.
    fn end_line(&mut self) -> bool {
        self.number += 1;
        self.offset += self.length;
        // Joining files leaves a mark at the start of each.
        if self.text.starts_with(UTF8_MARK) {
            self.text.drain(..UTF8_MARK.len());
        }
        // DOS ends a file with 0x1a, and a JSON text sequence starts each record with 0x1e.
        if let Some(control @ (0x1a | 0x1e)) = self.text.first_mut() {
            *control = b' ';
        }
        !matches!(self.text.trim_ascii_start(), [] | [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
    }
}

/// The byte that ends lines. Of a pipe, it waits for no more than a line or two.
fn find_line_end(window: &mut ByteWindow) -> u8 {
    let mut wanted = if window.is_live() { 1 } else { LINE_END_SAMPLE };
    loop {
        // A failure is for the reading to report.
        _ = window.peek(wanted);
        let start = window.held();
        if start.contains(&b'\n') {
            return b'\n';
        }
        if start.trim_ascii_end().contains(&b'\r') {
            return b'\r';
        }
        if !(wanted..LINE_END_SAMPLE).contains(&start.len()) {
            return b'\n';
        }
        wanted = start.len() + 1;
    }
}
