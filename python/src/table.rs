//! A table, which other libraries take over through Arrow's PyCapsule interface.

use arrow_array::{RecordBatch, RecordBatchIterator, ffi::FFI_ArrowSchema, ffi_stream::FFI_ArrowArrayStream};
use pyo3::{
    prelude::*,
    types::{IntoPyDict, PyCapsule, PyDict},
};
use tracebridge::Error;
use tracebridge_formats::parquet::memory;

use crate::errors::OrRaise;

/// The events of one name as Arrow columns. pandas, Polars, DuckDB and PyArrow read it where it lies.
#[pyclass(frozen, module = "tracebridge")]
pub struct Table(pub memory::Table);

#[pymethods]
impl Table {
    /// The name of its events.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The names of its columns.
    #[getter]
    fn columns(&self) -> Vec<&String> {
        self.0.schema.fields().iter().map(|field| field.name()).collect()
    }

    fn __len__(&self) -> usize {
        self.0.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// A `pyarrow.Table` with the same memory.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("pyarrow")?.call_method1("table", (this,))
    }

    /// A `pandas.DataFrame` with the same memory. It needs PyArrow.
    fn to_pandas<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let pandas = py.import("pandas")?;
        // NumPy's types would need a copy, and would round the integers of a column that has a null.
        // PyArrow's own `to_pandas` can keep Arrow's types too, but takes over twice as long.
        let wrap = pandas.getattr("arrays")?.getattr("ArrowExtensionArray")?;
        let columns = PyDict::new(py);
        let arrays = Self::to_arrow(this)?.getattr("columns")?;
        for (name, array) in this.get().columns().into_iter().zip(arrays.try_iter()?) {
            columns.set_item(name, wrap.call1((array?,))?)?;
        }
        pandas.call_method("DataFrame", (columns,), Some(&[("copy", false)].into_py_dict(py)?))
    }

    /// A `polars.DataFrame`.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("polars")?.call_method1("DataFrame", (this,))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.0.schema);
        let schema = schema.map_err(|error| Error::unsupported(error.to_string())).or_raise(py)?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// The interface lets us pass over a requested schema: the caller then casts.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches =
            RecordBatchIterator::new(self.0.batches.clone().into_iter().map(Ok), self.0.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }

    fn __repr__(&self) -> String {
        let columns: Vec<_> = self.columns().into_iter().map(String::as_str).collect();
        format!("<tracebridge.Table {}: {} rows of {}>", self.name(), self.__len__(), columns.join(", "))
    }
}
