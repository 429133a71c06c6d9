//! `open`, and the trace that it gives: each loop over it, and each call for tables, is a pass from the start.

use std::{
    ffi::OsString,
    path::PathBuf,
    process,
    sync::{Arc, Mutex, Weak},
};

use clap::Args;
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use tracebridge::{
    Error, ReadContext, Reader, Result,
    request::input::{ReadFlags, Session},
};
use tracebridge_formats::parquet::memory;

use crate::{
    errors::OrRaise,
    events::Events,
    job::{self, OnInterrupt},
    keywords::{self, Keywords},
    table::Table,
    watch::{Watch, lock},
};

#[derive(Args)]
pub struct OpenFlags {
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
}

/// One reading of the trace.
struct Pass {
    reader: Reader,
    watch: Arc<Watch>,
}

/// An open trace. Loop over it for its events, or ask for its tables.
#[pyclass(frozen, module = "tracebridge")]
pub struct Trace {
    session: Session,
    inputs: Vec<PathBuf>,
    comes_once: bool,
    /// The process that opened it.
    process: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The pass that `open` has started, so that a wrong path or keyword fails there.
    first: Option<Pass>,
    running: Vec<Weak<Watch>>,
    is_closed: bool,
}

#[pyfunction]
pub fn open(py: Python<'_>, paths: Vec<OsString>, keywords: Keywords) -> PyResult<Trace> {
    let OpenFlags { inputs, read } = keywords::parse(paths, keywords).or_raise(py)?;
    let mut session = py.detach(|| Session::new(&read)).or_raise(py)?;
    session.context.prompt = true;
    // A later pass has to find the same files, wherever the program has gone by then.
    session.folder = std::env::current_dir().ok();
    anchor_paths(&mut session);
    let comes_once = session.comes_once(&inputs);
    let trace = Trace { session, inputs, comes_once, process: process::id(), state: Mutex::default() };
    let first = trace.start_pass(py)?;
    lock(&trace.state).first = Some(first);
    Ok(trace)
}

/// Makes the paths absolute that each pass uses. Profiles and the key have been read by now.
fn anchor_paths(session: &mut Session) {
    let Some(here) = &session.folder else { return };
    if let Some(metadata) = session.context.options.text("metadata").map(|path| here.join(path))
        && let Some(path) = metadata.to_str()
    {
        session.context.options.set("metadata", path);
    }
    let mut folders = vec![&mut session.context.temp_dir];
    if let Some(settings) = &mut session.filter.debug_info {
        folders.extend(settings.dir.iter_mut().chain(&mut settings.target_prefix));
    }
    for folder in folders.into_iter().filter(|folder| !folder.as_os_str().is_empty()) {
        *folder = here.join(&*folder);
    }
}

#[pymethods]
impl Trace {
    fn __iter__(&self, py: Python<'_>) -> PyResult<Events> {
        let Pass { reader, watch } = self.next_pass(py)?;
        Events::start(reader, watch).or_raise(py)
    }

    /// A table for each event name, in the order of their first events, and `_losses` if there are any.
    fn tables<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let tables = PyDict::new(py);
        for table in self.read_whole(py, |reader, context| memory::tables(reader, context))? {
            tables.set_item(table.name.clone(), Table(table))?;
        }
        Ok(tables)
    }

    /// The table of the events called `name`.
    fn table(&self, py: Python<'_>, name: String) -> PyResult<Table> {
        self.read_whole(py, move |reader, context| memory::table(reader, &name, context)).map(Table)
    }

    /// Ends a live trace, which still gives what has arrived. Any thread may call it.
    fn stop(&self) {
        if self.session.is_capture(&self.inputs) {
            lock(&self.state).running.iter().filter_map(Weak::upgrade).for_each(|watch| watch.stopper.stop());
        }
    }

    /// Lets go of the trace's files. Loops that are still under way fail.
    fn close(&self, py: Python<'_>) {
        let closed = State { is_closed: true, ..State::default() };
        let State { first, running, .. } = std::mem::replace(&mut *lock(&self.state), closed);
        running.iter().filter_map(Weak::upgrade).for_each(|watch| watch.cancel());
        py.detach(|| drop(self.if_ours(first)));
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }

    fn __repr__(&self) -> String {
        let paths: Vec<_> = self.inputs.iter().map(|path| path.to_string_lossy()).collect();
        format!("<tracebridge.Trace {}>", paths.join(", "))
    }
}

impl Trace {
    fn start_pass(&self, py: Python<'_>) -> PyResult<Pass> {
        let (mut session, inputs) = (self.session.clone(), self.inputs.clone());
        let watch = Watch::of_reading(&mut session.context);
        {
            let running = &mut lock(&self.state).running;
            running.retain(|watch| watch.strong_count() > 0);
            running.push(Arc::downgrade(&watch));
        }
        let reader = job::run(py, &watch, OnInterrupt::Cancel, move || session.open(&inputs))?;
        Ok(Pass { reader, watch })
    }

    fn next_pass(&self, py: Python<'_>) -> PyResult<Pass> {
        let (first, is_closed) = {
            let mut state = lock(&self.state);
            (state.first.take(), state.is_closed)
        };
        let refusal = match self.if_ours(first) {
            Some(first) => return Ok(first),
            None if is_closed => closed(),
            None if self.comes_once => Error::usage("a pipe or a live trace can be read only once")
                .remedy("keep its events or tables, or convert it to a file first"),
            None => return self.start_pass(py),
        };
        Err(refusal).or_raise(py)
    }

    /// A fork must not read from the parent's reader, nor drop it, which would remove its temporary files.
    fn if_ours(&self, pass: Option<Pass>) -> Option<Pass> {
        if self.process == process::id() {
            return pass;
        }
        std::mem::forget(pass);
        None
    }

    fn read_whole<T: Send + 'static>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(&mut Reader, &ReadContext) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let Pass { mut reader, watch } = self.next_pass(py)?;
        let mut context = self.session.context.clone();
        context.report = watch.report.clone();
        let on_interrupt = OnInterrupt::new(self.session.is_capture(&self.inputs));
        job::run(py, &Arc::clone(&watch), on_interrupt, move || {
            let result = read(&mut reader, &context);
            watch.canceller.check().map_err(|_| closed())?;
            result.inspect(|_| watch.conclude())
        })
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let first = lock(&self.state).first.take();
        drop(self.if_ours(first));
    }
}

pub fn closed() -> Error {
    Error::usage("the trace is closed")
}
