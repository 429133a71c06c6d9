//! One event. A field becomes a Python value only when it is asked for.

use std::sync::Arc;

use pyo3::{
    exceptions::PyKeyError,
    prelude::*,
    types::{PyDict, PyString},
};
use tracebridge::{
    Head, LabelIndex,
    model::{Class, Level, Type},
    values::Cursor,
};

use crate::{
    names::{Group, Names},
    values,
};

/// An event of a trace. `event[name]` is the field of its payload with that name, or else of its context.
#[pyclass(frozen, mapping, module = "tracebridge")]
pub struct Event {
    head: Head,
    /// A copy, so that an event which is kept does not keep its whole batch.
    values: Box<[u8]>,
    names: Arc<Names>,
}

#[pymethods]
impl Event {
    /// The name of its class.
    #[getter]
    fn name(&self, py: Python<'_>) -> Py<PyString> {
        self.names.class(py, self.head.class).name.clone_ref(py)
    }

    /// Its time in nanoseconds from its clock's origin, which is often 1970.
    #[getter]
    fn ns<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.head.time.map(|raw| values::integer(py, self.nanos(raw))).transpose()
    }

    /// Its time as a raw value of its clock.
    #[getter]
    fn time(&self) -> Option<u64> {
        self.head.time
    }

    /// If it is a span: the raw value of its clock at its end.
    #[getter]
    fn end(&self) -> Option<u64> {
        self.head.end
    }

    /// If it is a span: how long it lasts.
    #[getter]
    fn duration_ns<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let span = self.head.time.zip(self.head.end);
        span.map(|(start, end)| values::integer(py, self.nanos(end) - self.nanos(start))).transpose()
    }

    /// The name of its stream.
    #[getter]
    fn stream(&self, py: Python<'_>) -> Py<PyString> {
        self.names.stream(py, self.head.stream).clone_ref(py)
    }

    /// If the input has several traces: the path, name or host of its own.
    #[getter]
    fn trace(&self) -> Option<String> {
        let schema = &self.names.schema;
        schema.label_of(schema[self.head.stream].trace)
    }

    /// How severe it is, such as `warning`, if its class says so.
    #[getter]
    fn level(&self) -> Option<&'static str> {
        self.class().level.map(Level::name)
    }

    /// Its payload, in a new dict.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.dict(py, &self.names.class(py, self.head.class).payload)
    }

    /// The contexts of its packet, stream and class, in a new dict.
    #[getter]
    fn context<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.dict(py, &self.names.class(py, self.head.class).context)
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.field(py, name)?.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    fn __contains__(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        Ok(self.field(py, name)?.is_some())
    }

    /// `event[name]`, or `default` if it has no such field.
    #[pyo3(signature = (name, default = None))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.field(py, name)?.or(default))
    }

    /// The labels that the value of `event[name]` has, if it is an enumeration or a set of bits.
    fn labels(&self, py: Python<'_>, name: &str) -> PyResult<Vec<&str>> {
        let class = self.names.class(py, self.head.class);
        let Some((position, key)) = class.payload.find(name).or_else(|| class.context.find(name)) else {
            return self.__getitem__(py, name).map(|_| Vec::new());
        };
        let (mut types, mut cursor) = self.fields_from(position);
        let mut ty = types.next();
        while let Some(Type::Optional(inner)) = ty {
            ty = (cursor.word() != 0).then_some(inner);
        }
        let Some(Type::Integer(integer)) = ty else { return Ok(Vec::new()) };
        Ok(key.labels.get_or_init(|| LabelIndex::new(integer)).names(cursor.word()).collect())
    }

    /// The event with the keys of a line of `tracebridge cat --format jsonl`.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        dict.set_item("time", self.time())?;
        dict.set_item("ns", self.ns(py)?)?;
        if let Some(end) = self.end() {
            dict.set_item("end", end)?;
        }
        dict.set_item("stream", self.stream(py))?;
        dict.set_item("name", self.name(py))?;
        if let Some(trace) = self.trace() {
            dict.set_item("trace", trace)?;
        }
        dict.set_item("context", self.context(py)?)?;
        dict.set_item("fields", self.fields(py)?)?;
        Ok(dict)
    }

    fn __eq__(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        self.to_dict(py)?.eq(other.to_dict(py)?)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<tracebridge.Event {}>", self.to_dict(py)?.repr()?))
    }
}

impl Event {
    pub fn new(event: tracebridge::Event<'_>, names: &Arc<Names>) -> Self {
        Self { head: event.head, values: event.values.into(), names: Arc::clone(names) }
    }

    fn class(&self) -> &Class {
        &self.names.schema[self.head.class]
    }

    fn nanos(&self, raw: u64) -> i128 {
        self.names.schema.timebase(self.head.stream).nanos(raw)
    }

    /// The types of the fields from `position` on, and a cursor at their values.
    fn fields_from(&self, position: usize) -> (impl Iterator<Item = &Type>, Cursor<'_>) {
        let mut types = self.class().fields().map(|(_, field)| &field.ty);
        let mut cursor = Cursor::new(&self.values);
        types.by_ref().take(position).for_each(|ty| _ = cursor.skip(ty));
        (types, cursor)
    }

    fn field<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let class = self.names.class(py, self.head.class);
        for group in [&class.payload, &class.context] {
            if group.is_bare {
                if let Some(value) = self.dict(py, group)?.get_item(name)? {
                    return Ok(Some(value));
                }
            } else if let Some((position, _)) = group.find(name) {
                let (mut types, mut cursor) = self.fields_from(position);
                return types.next().map(|ty| values::take(py, ty, &mut cursor)).transpose();
            }
        }
        Ok(None)
    }

    fn dict<'py>(&self, py: Python<'py>, group: &Group) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        let (types, mut cursor) = self.fields_from(group.start);
        for (key, ty) in group.keys.iter().zip(types) {
            let value = values::take(py, ty, &mut cursor)?;
            if group.is_bare
                && let Ok(members) = value.cast::<PyDict>()
            {
                return Ok(members.clone());
            }
            dict.set_item(&key.object, value)?;
        }
        Ok(dict)
    }
}
