//! Ends a capture on the first signal, and removes unfinished output when a signal ends the process.

use std::sync::OnceLock;

use tracebridge::Stopper;

/// Global because signals are.
static CAPTURE: OnceLock<Stopper> = OnceLock::new();

/// Has the first SIGINT, SIGTERM or hang-up end the inputs of `stopper`, and not the process.
pub fn stop_on_signal(stopper: &Stopper) {
    CAPTURE.get_or_init(|| stopper.clone());
}

/// What to tell the user if a signal ends the process.
static LAST_WORDS: OnceLock<&str> = OnceLock::new();

/// Has a signal that ends the process print `line` first.
pub fn say_on_abort(line: &'static str) {
    LAST_WORDS.get_or_init(|| line);
}

#[cfg(unix)]
pub fn clean_up_on_signals() {
    use std::time::{Duration, Instant};

    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ},
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    /// Signals this close count as one. `timeout` signals its child, and then the child's whole group.
    const SAME_REQUEST: Duration = Duration::from_millis(500);

    let watched =
        [SIGINT, SIGTERM, SIGQUIT, SIGXFSZ].into_iter().chain((!ignores_hang_up()).then_some(SIGHUP));
    let Ok(mut signals) = Signals::new(watched) else { return };
    std::thread::spawn(move || {
        let mut stopped_at: Option<Instant> = None;
        // With SIGXFSZ caught, the write that crosses a file size limit fails like any other.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            if let Some(capture) = CAPTURE.get().filter(|it| !it.is_stopped() && signal != SIGQUIT) {
                capture.stop();
                stopped_at = Some(Instant::now());
                continue;
            }
            if signal != SIGQUIT && stopped_at.is_some_and(|at| at.elapsed() < SAME_REQUEST) {
                continue;
            }
            tracebridge::remove_scratch_folders();
            LAST_WORDS.get().inspect(|line| crate::terminal::say(format_args!("{line}")));
            _ = emulate_default_handler(signal);
        }
    });
}

/// Whether we were started as by `nohup`, and so have to outlive a hang-up.
#[cfg(unix)]
fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    match ignored {
        Some(ignored) => ignored & (1 << (signal_hook::consts::SIGHUP - 1)) != 0,
        // Where the system does not tell, go by `nohup` leaving no terminal on stderr.
        None => !std::io::IsTerminal::is_terminal(&std::io::stderr()),
    }
}

/// Elsewhere an interrupted run leaves its hidden temporary folder, and never a partial output.
#[cfg(not(unix))]
pub fn clean_up_on_signals() {}
