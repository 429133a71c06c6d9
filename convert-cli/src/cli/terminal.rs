//! What the user sees on stderr: warnings, the progress bar and summaries.

use std::{
    fmt::Arguments,
    io::{self, IsTerminal, Write},
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
pub use tracebridge::request::wording::counted;
use tracebridge::{Report, Severity, request::wording::show_first_findings};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// The bar on the screen, which has to make way for any other line.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Prints a line on stderr. Unlike `eprintln!`, it survives a closed stderr.
pub fn say(line: Arguments<'_>) {
    let line = format!("{line}\n");
    let print = || _ = io::stderr().write_all(line.as_bytes());
    match &*BAR.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Prints the findings of `report` as they come.
pub fn show_findings(report: &Report) {
    show_first_findings(report, |finding| match finding.severity {
        Severity::Warning => say(format_args!("warning: {finding}")),
        _ => say(format_args!("damaged: {finding}")),
    });
}

/// Runs `work`. If stderr is a terminal and it takes long, a bar shows `done()` of `total()` bytes.
pub fn with_progress<T>(
    total: impl Fn() -> u64 + Send,
    done: impl Fn() -> u64 + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut wait = PATIENCE;
            while finished.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
                wait = Duration::from_millis(100);
                let total = total();
                if total == 0 {
                    continue;
                }
                let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
                let bar = bar.get_or_insert_with(|| new_bar(total));
                bar.set_length(total);
                bar.set_position(done().min(total));
            }
            BAR.lock().unwrap_or_else(PoisonError::into_inner).take().inspect(|bar| bar.finish_and_clear());
        });
        let result = work();
        drop(working);
        result
    })
}

fn new_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
    ProgressBar::new(total).with_style(style.expect("the template is valid"))
}

/// Text from a trace, with its control characters escaped.
pub fn printable(text: &str) -> String {
    tracebridge::printable(text).into_owned()
}
