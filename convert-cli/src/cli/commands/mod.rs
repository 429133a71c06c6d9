//! A file for each subcommand.

pub mod cat;
pub mod check;
pub mod convert;
pub mod diff;
pub mod formats;
pub mod generate;
pub mod info;
pub mod list;
pub mod manual;
pub mod migrate;
mod restore;
pub mod verify;

use std::io::{self, Write};

use tracebridge::{Error, Result};

/// Prints `text` on stdout. Unlike `print!`, it reports a closed pipe or a full disk as an error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref())
        .and_then(|()| out.flush())
        .map_err(|error| Error::from(error).in_file("<stdout>"))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).map_err(io::Error::from)? + "\n")
}
