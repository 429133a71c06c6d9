//! `tracebridge completions` and `tracebridge man`, both made from the definition of the flags.

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Error, Result};

use super::print;
use crate::{cli, status::Status};

/// Print a shell's completion script
#[derive(Args)]
#[command(
    after_help = "Example:\n  tracebridge completions bash > ~/.local/share/bash-completion/completions/tracebridge"
)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli::command(), "tracebridge", &mut script);
        print(script).map(|()| Status::Done)
    }
}

/// Print the manual page, or write a page for each subcommand
#[derive(Args)]
#[command(after_help = "Examples:\n  tracebridge man | man -l -\n  tracebridge man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write all pages to
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<Status> {
        if let Some(folder) = &self.folder {
            let written = std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(cli::command(), folder));
            written.map_err(|error| Error::from(error).in_file(folder))?;
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(cli::command()).render(&mut page)?;
            print(page)?;
        }
        Ok(Status::Done)
    }
}
