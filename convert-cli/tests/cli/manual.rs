//! Runs the commands in the manual, and follows its links.
//!
//! In a `console` block, a line after `$ ` is a command. It has to succeed, unless it ends with
//! `# exits N`. Each other line has to be in its output, where `...` stands for anything.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::testdata;

fn pages() -> Vec<PathBuf> {
    let root = PathBuf::from(testdata(".."));
    let folders = ["docs", "spec"].into_iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let pages = folders
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.chain([root.join("README.md")]).collect()
}

#[test]
fn links_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.contains("://")) {
            assert!(page.with_file_name(link).exists(), "{}: {link}", page.display());
        }
    }
}

#[test]
fn every_finding_code_is_listed() {
    let listed = fs::read_to_string(testdata("../docs/findings.md")).unwrap();
    let is_missing = |code: &&&str| !listed.contains(&format!("`{code}`"));
    let missing: Vec<_> = tracebridge::codes::ALL.iter().filter(is_missing).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[cfg(unix)]
#[test]
fn commands_do_what_the_manual_says() {
    use crate::support::{Outcome, Sandbox};

    let folder = Path::new(env!("CARGO_BIN_EXE_tracebridge")).parent().unwrap();
    let search_path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for page in pages() {
        let (sandbox, text, mut output) = (Sandbox::new(), fs::read_to_string(&page).unwrap(), String::new());
        std::os::unix::fs::symlink(testdata(""), sandbox.path("testdata")).unwrap();
        for line in
            text.split("```console\n").skip(1).flat_map(|block| block.lines().take_while(|it| *it != "```"))
        {
            let Some(command) = line.strip_prefix("$ ") else {
                let found =
                    line.split("...").try_fold(&output[..], |rest, part| Some(rest.split_once(part)?.1));
                assert!(found.is_some(), "{}: `{line}` is not in:\n{output:.2000}", page.display());
                continue;
            };
            let mut shell = std::process::Command::new("sh");
            shell
                .args(["-c", &command.replace("cargo run --release --", "tracebridge")])
                .current_dir(sandbox.path(""));
            let outcome = Outcome::of(shell.env("PATH", &search_path).env("TZ", "UTC"));
            let status = command.split_once("# exits ").map_or(0, |(_, status)| status.parse().unwrap());
            assert_eq!(outcome.status, status, "{}: {command}\n{}", page.display(), outcome.stderr);
            (output, commands) = (outcome.text() + &outcome.stderr, commands + 1);
        }
    }
    assert!(commands > 20);
}
