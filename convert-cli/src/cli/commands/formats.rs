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
            let texts = formats.iter().enumerate().map(|(index, format)| describe(format, &formats[..index]));
            print(texts.collect::<Vec<_>>().join("\n"))?;
        }
        Ok(Status::Done)
    }
}

fn storage(format: &FormatInfo) -> &'static str {
    if format.storage == Storage::Folder { "folder" } else { "file" }
}

/// `earlier` are the formats that are listed above it.
fn describe(format: &FormatInfo, earlier: &[FormatInfo]) -> String {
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
    text += &list_options("-I", format, earlier, |format| format.read_options);
    text + &list_options("-O", format, earlier, |format| format.write_options)
}

/// A line for each option of `format`. A long run that an `earlier` format shares gets one line for all.
fn list_options(
    flag: &str,
    format: &FormatInfo,
    earlier: &[FormatInfo],
    options_of: fn(&FormatInfo) -> &'static [OptionInfo],
) -> String {
    const MOST_REPEATED: usize = 3;
    let line =
        |it: &OptionInfo| format!("  {flag} {:<28} {}\n", format!("{}={}", it.name, it.values), it.help);
    for other in earlier {
        let is_shared = |option: &&OptionInfo| options_of(other).iter().any(|it| line(it) == line(option));
        let (shared, own): (Vec<&OptionInfo>, Vec<_>) = options_of(format).iter().partition(is_shared);
        if shared.len() > MOST_REPEATED {
            let names: Vec<_> = shared.iter().map(|option| option.name).collect();
            let own: String = own.into_iter().map(line).collect();
            return format!("  {flag} as for {}: {}\n{own}", other.name, names.join(", "));
        }
    }
    options_of(format).iter().map(line).collect()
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
