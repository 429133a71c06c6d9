//! Tells what redacting and anonymizing did.

use tracebridge::EditSummary;

use crate::terminal::{printable, say};

/// A kernel trace has thousands of fields, which `info` lists better.
const MOST_SHOWN: usize = 200;
const LINE_WIDTH: usize = 100;

/// Says what was replaced, and what is left for the user to judge.
pub fn summarise(summary: &EditSummary) {
    list("values that were replaced", &summary.replaced());
    list("numbers that remain, beside all times", &summary.numbers());
    // The list may be cut short, so what looks like a path or an address comes first.
    let (mut names, revealing) = (summary.names(), summary.revealing_names());
    names.retain(|name| revealing.binary_search(name).is_err());
    names.sort_by_key(|name| !name.contains(['/', '\\', '@']));
    list("names that remain, beside those above", &names);
    list("texts that remain", &summary.kept_texts());
    list("names that remain, and look like paths or addresses", &revealing);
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
