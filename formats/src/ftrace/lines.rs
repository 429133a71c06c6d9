//! Cuts the input into lines, as they come.

use std::time::Instant;

use tracebridge_core::{ByteWindow, Error, Limit, Limits, Result, codes};

pub struct Lines {
    pub window: ByteWindow,
    limits: Limits,
    /// The number of the line at hand, from 1.
    pub number: u64,
    /// How many held bytes are known to have no newline.
    searched: usize,
    /// Whether lines end with a carriage return too, going by the first.
    has_returns: Option<bool>,
}

/// What [`Lines::peek`] has found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// A line of this many bytes with its end.
    Line(usize),
    /// The input ends after this many bytes without a newline.
    Cut(usize),
    Idle,
    End,
}

impl Lines {
    pub fn new(window: ByteWindow, limits: Limits) -> Self {
        Self { window, limits, number: 1, searched: 0, has_returns: None }
    }

    /// With a `deadline`, it waits no longer for a pipe.
    #[inline]
    pub fn peek(&mut self, deadline: Option<Instant>) -> Result<Next> {
        loop {
            let held = self.window.held();
            if let Some(at) = memchr::memchr(b'\n', &held[self.searched..]) {
                self.searched += at;
                self.has_returns.get_or_insert(held[..self.searched].ends_with(b"\r"));
                return Ok(Next::Line(self.searched + 1));
            }
            self.searched = held.len();
            self.check_length(self.searched)?;
            if deadline.is_some_and(|deadline| !self.window.wait(self.searched + 1, deadline)) {
                return Ok(Next::Idle);
            }
            if self.window.peek(self.searched + 1)?.len() == self.searched {
                return Ok(if self.searched == 0 { Next::End } else { Next::Cut(self.searched) });
            }
        }
    }

    /// Fails if the text of one event cannot be so long.
    pub fn check_length(&self, length: usize) -> Result<()> {
        self.limits
            .check(Limit::Length, length as u64, "the length of an event's text")
            .map_err(|it| self.locate(it))
    }

    /// The line of `size` bytes that was peeked at, without its end.
    #[inline]
    pub fn text(&self, size: usize) -> &[u8] {
        let text = &self.window.held()[..size - 1];
        text.strip_suffix(b"\r").filter(|_| self.has_returns == Some(true)).unwrap_or(text)
    }

    #[inline]
    pub fn consume(&mut self, size: usize) {
        self.window.consume(size);
        self.searched = 0;
        self.number += 1;
    }

    pub fn locate(&self, error: Error) -> Error {
        error.at_line(self.number, 1)
    }

    pub fn cut(&self) -> Error {
        let error = Error::invalid(codes::TRUNCATED, "the last line has no end, so it may be cut");
        self.locate(error.remedy("if it is whole, add a newline"))
    }
}
