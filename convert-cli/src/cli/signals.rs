//! Removes unfinished output when a signal ends the process.

#[cfg(unix)]
pub fn clean_up_on_signals() {
    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ},
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    // Under `nohup` a hang-up is to be ignored, and then no terminal is left on either stream.
    let has_terminal = std::io::IsTerminal::is_terminal(&std::io::stderr());
    let watched = [SIGINT, SIGTERM, SIGQUIT, SIGXFSZ].into_iter().chain(has_terminal.then_some(SIGHUP));
    let Ok(mut signals) = Signals::new(watched) else { return };
    std::thread::spawn(move || {
        // With SIGXFSZ caught, the write that crosses a file size limit fails like any other.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            tracebridge::remove_scratch_folders();
            _ = emulate_default_handler(signal);
        }
    });
}

/// Elsewhere an interrupted run leaves its hidden temporary folder, and never a partial output.
#[cfg(not(unix))]
pub fn clean_up_on_signals() {}
