//! `tracebridge formats`

use clap::Args;
use serde_json::json;
use tracebridge::{FormatInfo, OptionInfo, Result, Storage};

use super::{print, print_json};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  tracebridge formats
  tracebridge formats ctf";

/// List the formats, what each holds, and their options
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Formats {
    /// Show only this format
    format: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

impl Formats {
    pub fn run(self) -> Result<Status> {
        let registry = tracebridge::registry();
        let formats: Vec<_> = match &self.format {
            Some(name) => vec![registry.by_name(name)?.info()],
            None => registry.formats().iter().map(|format| format.info()).collect(),
        };
        if self.json {
            print_json(&formats.iter().map(as_json).collect::<Vec<_>>())?;
        } else {
            print(formats.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
        }
        Ok(Status::Done)
    }
}

fn storage(format: &FormatInfo) -> &'static str {
    if format.storage == Storage::Folder { "folder" } else { "file" }
}

fn describe(format: &FormatInfo) -> String {
    let ways = match (format.reads, format.writes) {
        (true, true) if format.is_timeline => {
            "read, and written back without loss; other traces are written one-way"
        }
        (true, true) => "read and written, without loss",
        (true, false) => "read only",
        (false, _) => "written only (one-way)",
    };
    let mut text = format!("{}: {}\n  a {}, {ways}", format.name, format.summary, storage(format));
    if !format.extensions.is_empty() {
        text += &format!("; .{}", format.extensions.join(", ."));
    }
    text += &format!("\n  holds: {}\n", format.holds);
    for (flag, options) in [("-I", format.read_options), ("-O", format.write_options)] {
        for option in options {
            text +=
                &format!("  {flag} {:<28} {}\n", format!("{}={}", option.name, option.values), option.help);
        }
    }
    text
}

fn as_json(format: &FormatInfo) -> serde_json::Value {
    let options = |options: &[OptionInfo]| -> Vec<_> {
        options
            .iter()
            .map(|option| json!({"name": option.name, "values": option.values, "help": option.help}))
            .collect()
    };
    json!({
        "name": format.name,
        "summary": format.summary,
        "holds": format.holds,
        "storage": storage(format),
        "extensions": format.extensions,
        "reads": format.reads,
        "writes": format.writes,
        "holds_any_trace": format.reads && format.writes && !format.is_timeline,
        "read_options": options(format.read_options),
        "write_options": options(format.write_options),
    })
}
