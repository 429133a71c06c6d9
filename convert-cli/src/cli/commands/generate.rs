//! `tracebridge generate`

use std::time::Instant;

use clap::Args;
use tracebridge::{
    Result,
    request::generate::{GenerateFlags, Generated},
};

use super::{
    convert::{list_dropped, summarise},
    print,
};
use crate::{
    status::Status,
    terminal::{self, counted, printable, say},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge generate --preset kernel --events 5000 -o kernel --to ctf
  tracebridge generate --preset game --seed 7 -o game.cdt --expect
  tracebridge generate --preset actors -o cut.heph --damage cut@last --expect
  tracebridge generate --preset all-types --print > mine.toml         a recipe to start from
  tracebridge generate mine.toml -o big --to ctf2 -O byte-order=be
  tracebridge generate --suite suite/ --to ctrace";

const RECIPE: &str = "\
A recipe of two listed events, and 50 drawn ones:
  version = 1
  classes = [{ name = \"open\", fields = { path = \"text\", fd = { type = \"i32\", range = [3, 9] } } }]
  events = [
    { class = \"open\", time = 10, fields = { path = \"/etc/hosts\", fd = 3 } },
    { class = \"open\", time = 25, fields = { path = \"/missing\", fd = -1 } },
  ]
  draw = { events = 50, gap = [100, 900] }

Types: bool, u1 to u64, i1 to i64, f16, f32, f64, text, blob, dynamic, struct, variant,
T[] (list), T[N] (array), T? (optional). docs/recipes.md lists every key.";

/// Make up a trace from a recipe: exact, reproducible, and broken on request
#[derive(Args)]
#[command(after_help = EXAMPLES, after_long_help = format!("{EXAMPLES}\n\n{RECIPE}"))]
pub struct Generate {
    #[command(flatten)]
    flags: GenerateFlags,
}

impl Generate {
    pub fn run(self) -> Result<Status> {
        let started = Instant::now();
        let context = self.flags.context();
        terminal::show_findings(&context.report);
        match self.flags.run(context)? {
            Generated::Text(text) => print(text)?,
            _ if self.flags.quiet => {}
            Generated::Fixture(written, harm) => {
                list_dropped(&written);
                summarise(&written, started);
                harm.inspect(|harm| say(format_args!("{}", printable(&harm.to_string()))));
            }
            Generated::Suite { folder, valid, damaged } => {
                let folder = printable(&folder.to_string_lossy());
                say(format_args!(
                    "wrote {} and {damaged} damaged to {folder}",
                    counted(valid, "valid fixture")
                ));
            }
        }
        Ok(Status::Done)
    }
}
