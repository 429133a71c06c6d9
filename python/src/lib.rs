//! The native part of the Python module `tracebridge`. The manual is `docs/python.md`.
//!
//! Keywords become the command's own flags, and the work runs on a thread that never touches Python.

#![cfg(feature = "extension")]

mod commands;
mod errors;
mod event;
mod events;
mod exit;
mod job;
mod keywords;
mod names;
mod table;
mod trace;
mod values;
mod watch;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<event::Event>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<trace::Trace>()?;
    module.add_function(wrap_pyfunction!(trace::open, module)?)?;
    module.add_function(wrap_pyfunction!(commands::convert, module)?)?;
    module.add_function(wrap_pyfunction!(commands::diff, module)?)?;
    module.add_function(wrap_pyfunction!(commands::generate, module)?)?;
    module.add_function(wrap_pyfunction!(commands::info, module)?)?;
    module.add_function(wrap_pyfunction!(commands::keyword_help, module)?)?;
    exit::clean_up_at_exit();
    Ok(())
}
