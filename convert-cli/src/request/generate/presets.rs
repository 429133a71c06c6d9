//! The built-in recipes. Tests pin their events, so a released one is never edited.

use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::{Error, Result, did_you_mean};

const PRESETS: [(&str, &str); 8] = [
    ("all-types", include_str!("../../../presets/all-types.toml")),
    ("edge-values", include_str!("../../../presets/edge-values.toml")),
    ("kernel", include_str!("../../../presets/kernel.toml")),
    ("user-space", include_str!("../../../presets/user-space.toml")),
    ("ctf2-classes", include_str!("../../../presets/ctf2-classes.toml")),
    ("actors", include_str!("../../../presets/actors.toml")),
    ("cpu-sim", include_str!("../../../presets/cpu-sim.toml")),
    ("game", include_str!("../../../presets/game.toml")),
];

pub fn text(name: &str) -> Result<&'static str> {
    let found = PRESETS.iter().find(|(known, _)| *known == name);
    found.map(|&(_, text)| text).ok_or_else(|| {
        let remedy = did_you_mean(name, PRESETS.map(|(known, _)| known));
        Error::usage(format!("there is no preset `{name}`")).remedy(remedy)
    })
}

/// The values of `--preset`. Every command builds them, so their help is found without parsing.
pub fn names() -> PossibleValuesParser {
    let about =
        |text: &'static str| text.lines().find_map(|line| line.strip_prefix("about = \"")?.strip_suffix('"'));
    PRESETS.map(|(name, text)| PossibleValue::new(name).help(about(text).unwrap_or_default())).into()
}
