//! The flags that drop fields and replace values, and the summary of what they did.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use tracebridge::{EditSummary, Filter, Key, Result};

use crate::terminal::{printable, say};

/// A kernel trace has thousands of fields, which `info` lists better.
const MOST_SHOWN: usize = 200;
const LINE_WIDTH: usize = 100;

#[derive(Args, Clone)]
#[command(next_help_heading = "Edits")]
#[command(group(ArgGroup::new("pseudonyms").args(["redact", "anonymize"]).multiple(true)))]
pub struct EditFlags {
    /// Remove the fields with this name, dotted path or glob; env.NAME is an entry of the
    /// environment. May be repeated
    #[arg(long, value_name = "GLOB")]
    drop_field: Vec<String>,
    /// Remove all other fields of payloads, or with env.NAME all other entries; may be repeated
    #[arg(long, value_name = "GLOB")]
    keep_field: Vec<String>,
    /// Replace the values of these fields by pseudonyms of the same type; may be repeated
    #[arg(long, value_name = "GLOB")]
    redact: Vec<String>,
    /// Replace or remove every text and blob: in fields, the environment, names of folders and files
    #[arg(long)]
    anonymize: bool,
    /// With --anonymize: leave these texts as they are; may be repeated
    #[arg(long, value_name = "GLOB", requires = "anonymize")]
    keep_text: Vec<String>,
    /// Make pseudonyms from the secret in this file, so that they are the same in each run
    /// [default: a random key]
    #[arg(long, value_name = "PATH", requires = "pseudonyms")]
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

/// Says what was replaced, and what is left for the user to judge.
pub fn summarise(summary: &EditSummary) {
    list("values that were replaced", &summary.replaced());
    list("numbers that remain, beside all times", &summary.numbers());
    list("names that remain, beside those above", &summary.names());
    list("texts that remain", &summary.kept_texts());
}

fn list(title: &str, items: &[String]) {
    if items.is_empty() {
        return;
    }
    say(format_args!("{title}:"));
    let mut words: Vec<_> = items.iter().take(MOST_SHOWN).map(|item| printable(item)).collect();
    if items.len() > MOST_SHOWN {
        words.push(format!("and {} more; `tracebridge info --json` lists them", items.len() - MOST_SHOWN));
    }
    let mut line = words[0].clone();
    for word in &words[1..] {
        if line.len() + word.len() > LINE_WIDTH {
            say(format_args!("  {line},"));
            line.clone_from(word);
        } else {
            line = format!("{line}, {word}");
        }
    }
    say(format_args!("  {line}"));
}
