//! The flags that drop fields and replace values.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use crate::{Filter, Key, Result};

#[derive(Args, Clone)]
#[command(next_help_heading = "Edits")]
#[command(group(ArgGroup::new("pseudonyms").args(["redact", "anonymize"]).multiple(true)))]
pub struct EditFlags {
    /// Remove the fields with this name, dotted path or glob; env.NAME is an entry of the
    /// environment. May be repeated
    #[arg(long, value_name = "GLOB")]
    drop_field: Vec<String>,
    /// Remove all other fields of payloads, or with env.NAME all other entries; may be repeated
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    keep_field: Vec<String>,
    /// Replace the values of these fields by pseudonyms of the same type; may be repeated
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    redact: Vec<String>,
    /// Replace or remove every text and blob: in fields, the environment, names of folders and files
    #[arg(long)]
    anonymize: bool,
    /// With --anonymize: leave these texts as they are; may be repeated
    #[arg(long, value_name = "GLOB", requires = "anonymize", hide_short_help = true)]
    keep_text: Vec<String>,
    /// Make pseudonyms from the secret in this file, so that they are the same in each run
    /// [default: a random key]
    #[arg(long, value_name = "PATH", requires = "pseudonyms", hide_short_help = true)]
    key_file: Option<PathBuf>,
}

impl EditFlags {
    pub fn add_to(&self, mut filter: Filter) -> Result<Filter> {
        filter.dropped_fields.clone_from(&self.drop_field);
        filter.kept_fields.clone_from(&self.keep_field);
        filter.redacted_fields.clone_from(&self.redact);
        filter.anonymize = self.anonymize;
        filter.kept_texts.clone_from(&self.keep_text);
        if let Some(path) = &self.key_file {
            filter.key = Key::from_file(path)?;
        }
        Ok(filter)
    }
}
