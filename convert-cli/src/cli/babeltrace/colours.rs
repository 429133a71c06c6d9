//! Whether the terminal takes colours, by Babeltrace's rules.

use std::io::{self, IsTerminal};

pub const BOLD: &str = "\x1b[1m";
pub const RESET: &str = "\x1b[0m";

/// How the values of `TERM` start for which Babeltrace colours.
const TERMINALS: [&str; 7] = ["xterm", "rxvt", "konsole", "gnome", "screen", "tmux", "putty"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    Off,
    /// Bold text stands in for bright colours.
    Bold,
    Bright,
}

impl Colours {
    pub fn of_terminal() -> Self {
        Self::new(io::stdout().is_terminal() && io::stderr().is_terminal(), |name| std::env::var(name).ok())
    }

    fn new(on_terminal: bool, variable: impl Fn(&str) -> Option<String>) -> Self {
        let terminal = variable("TERM").unwrap_or_default();
        let is_on = match variable("BABELTRACE_TERM_COLOR").map(|value| value.to_ascii_lowercase()).as_deref()
        {
            Some("always") => true,
            Some("never") => false,
            _ => on_terminal && TERMINALS.iter().any(|start| terminal.starts_with(start)),
        };
        let by_variable = variable("BABELTRACE_TERM_COLOR_BRIGHT_MEANS_BOLD").map(|value| value == "0");
        match (is_on, by_variable.unwrap_or(terminal == "xterm-kitty")) {
            (false, _) => Self::Off,
            (true, false) => Self::Bold,
            (true, true) => Self::Bright,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_wins_over_the_terminal() {
        let cases = [
            (true, "screen-256color", "AUTO", Colours::Bold),
            (true, "xterm-kitty", "", Colours::Bright),
            (true, "vt100", "", Colours::Off),
            (true, "xterm", "Never", Colours::Off),
            (false, "xterm", "", Colours::Off),
            (false, "dumb", "ALWAYS", Colours::Bold),
        ];
        for (on_terminal, terminal, setting, wanted) in cases {
            let variable = |name: &str| match name {
                "TERM" => Some(terminal.to_owned()),
                "BABELTRACE_TERM_COLOR" => Some(setting.to_owned()),
                _ => None,
            };
            assert_eq!(Colours::new(on_terminal, variable), wanted, "{terminal} {setting}");
        }
    }
}
