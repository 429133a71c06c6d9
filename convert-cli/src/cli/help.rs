//! Keeps `-h` short and in groups. A rare flag has `hide_short_help`, and shows only in `--help`.

use clap::{Arg, Command};

/// Each heading, and the subcommands that are listed under it.
const GROUPS: [(&str, &[&str]); 4] = [
    ("Traces", &["convert", "cat", "info", "check", "diff", "generate"]),
    ("Archives", &["migrate", "verify", "list"]),
    ("Compatibility", &["babeltrace"]),
    ("Reference", &["formats", "man", "completions"]),
];

/// Lists the subcommands of `root` under headings, which `clap` has only for flags.
pub fn with_grouped_commands(root: Command) -> Command {
    let styles = root.get_styles();
    let header = styles.get_header();
    let literal = styles.get_literal();
    let mut template = "{about}\n\n{usage-heading} {usage}\n\n".to_owned();
    for (heading, names) in GROUPS {
        template += &format!("{header}{heading}:{header:#}\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().unwrap_or_default();
            template += &format!("  {literal}{name:<12}{literal:#} {about}\n");
        }
        template += "\n";
    }
    template += &format!("{header}Options:{header:#}\n{{options}}{{after-help}}");
    root.help_template(template)
}

/// For the subcommands that mostly take a trace as it is: leaves filters, edits and the like out of `-h`.
pub fn stages_only_in_long_help(flag: Arg) -> Arg {
    match flag.get_help_heading() {
        None | Some("Reading") => flag,
        Some(_) => flag.hide_short_help(true),
    }
}
