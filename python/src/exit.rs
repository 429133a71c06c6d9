//! Removes temporary folders when Python ends while a trace is still being read or written.

use std::{process, sync::OnceLock};

/// The process that imported the module. A fork of it must leave its folders alone.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Python's own `atexit` would be too early: later handlers may still use the module.
pub fn clean_up_at_exit() {
    if OWNER.set(process::id()).is_ok() {
        // SAFETY: `Py_AtExit` only stores the pointer, and is called during the import, with the GIL held.
        // The function stays valid because Python never unloads an extension, and it calls nothing of Python.
        #[allow(unsafe_code)]
        let _ = unsafe { pyo3::ffi::Py_AtExit(Some(clean_up)) };
    }
}

extern "C" fn clean_up() {
    if OWNER.get() == Some(&process::id()) {
        tracebridge::remove_scratch_folders();
    }
}
