//! Reads traces for a command: findings go to the terminal, and a signal ends a capture.

use std::ops::{Deref, DerefMut};

pub use tracebridge::request::input::{ReadFlags, SourceFlags};
use tracebridge::{
    Result,
    request::{input, wording},
};

use crate::{signals, status::Status, terminal};

/// What a command needs to read traces and to tell how that went.
#[derive(Clone)]
pub struct Session(input::Session);

impl Session {
    /// A session whose findings are printed as they come.
    pub fn new(flags: &ReadFlags) -> Result<Self> {
        let session = Self::quiet(flags)?;
        terminal::show_findings(&session.context.report);
        Ok(session)
    }

    pub fn quiet(flags: &ReadFlags) -> Result<Self> {
        let mut session = input::Session::new(flags)?;
        session.on_capture = signals::stop_on_signal;
        Ok(Self(session))
    }

    /// Runs `work` under a progress bar over the inputs that were opened.
    pub fn with_progress<T>(&self, work: impl FnOnce() -> T) -> T {
        terminal::with_progress(|| self.context.bytes_expected(), || self.context.bytes_read(), work)
    }

    /// Says what salvage skipped, if anything, and gives the status of a command that is done.
    pub fn conclude(&self) -> Status {
        let Some(skipped) = wording::salvaged(&self.context.report) else { return Status::Done };
        terminal::say(format_args!("salvaged: {skipped}"));
        Status::Salvaged
    }
}

impl Deref for Session {
    type Target = input::Session;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
