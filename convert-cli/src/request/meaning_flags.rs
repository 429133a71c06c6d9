//! The flags that find threads and spans.

use std::path::PathBuf;

use clap::Args;

use crate::{Filter, Profile, Result};

#[derive(Args, Clone)]
#[command(next_help_heading = "Threads and spans, before the filters")]
pub struct MeaningFlags {
    /// Add the contexts pid, tid and comm where the scheduler's events tell them
    #[arg(long, hide_short_help = true)]
    tasks: bool,
    /// Join each entry and its exit into one event with an end; implies --tasks
    #[arg(long)]
    spans: bool,
    /// Join these too, as in '*_begin..*_end' or 'send..done@id'; implies --spans
    #[arg(long, value_name = "ENTRY..EXIT[@FIELD]", hide_short_help = true)]
    pair: Vec<String>,
    /// A TOML file that says what a producer's events mean; implies --spans
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    profile: Vec<PathBuf>,
}

impl MeaningFlags {
    pub fn add_to(&self, mut filter: Filter) -> Result<Filter> {
        filter.tasks = self.tasks;
        filter.spans = self.spans;
        filter.pairs.clone_from(&self.pair);
        filter.profiles = self.profile.iter().map(Profile::read).collect::<Result<_>>()?;
        Ok(filter)
    }
}
