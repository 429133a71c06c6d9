//! A bare stream from a pipe, a device or a socket, with the user's metadata.

use std::{path::PathBuf, time::Instant};

use tracebridge_core::{ByteWindow, Error, Input, ReadContext, Result, codes};

use super::feed::{Arrival, Feed, LinkKey, Manner};
use crate::ctf::read::settings::Settings;

pub(super) struct PipeFeed {
    window: ByteWindow,
    has_datagrams: bool,
    /// The name of the link, until that is announced.
    name: Option<PathBuf>,
}

impl PipeFeed {
    pub(super) fn new(input: &Input, settings: &Settings, context: &ReadContext) -> Result<Self> {
        if settings.metadata.is_none() {
            let cause = "this is a CTF stream, which cannot be read without its metadata";
            return Err(Error::invalid(codes::MISSING_METADATA, cause).remedy("pass -I metadata=PATH"));
        }
        let mut window = input.window(context)?;
        window.forget_start();
        Ok(Self { window, has_datagrams: input.datagrams().is_some(), name: Some(input.name.clone()) })
    }
}

impl Feed for PipeFeed {
    fn manner(&self) -> Manner {
        Manner { has_datagrams: self.has_datagrams, is_single: true, ..Manner::default() }
    }

    fn gather(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<bool> {
        if let Some(file) = self.name.take() {
            arrivals.push(Arrival::Trace { trace: 0, path: String::new(), file: file.clone() });
            arrivals.push(Arrival::Link { link: 0, trace: 0, name: "stream".to_owned(), file });
            return Ok(true);
        }
        if !wants(0) || !self.window.wait(1, Instant::now()) {
            return Ok(true);
        }
        let bytes = self.window.peek(1)?.to_vec();
        let goes_on = !bytes.is_empty();
        self.window.consume(bytes.len());
        arrivals.push(Arrival::Bytes { link: 0, bytes });
        Ok(goes_on)
    }

    fn wait(&mut self, deadline: Instant) {
        self.window.wait(self.window.held().len() + 1, deadline);
    }
}
