//! The names of a schema's classes, fields and streams as Python strings, each made once.

use std::sync::{Arc, OnceLock};

use pyo3::{prelude::*, types::PyString};
use tracebridge::{
    LabelIndex,
    json::unique_keys,
    model::{Class, ClassId, Role, Schema, StreamId, Type},
};

pub struct Names {
    pub schema: Arc<Schema>,
    classes: Vec<OnceLock<Box<ClassNames>>>,
    streams: Vec<OnceLock<Py<PyString>>>,
}

pub struct ClassNames {
    pub name: Py<PyString>,
    pub context: Group,
    pub payload: Group,
}

/// The fields of the context, or of the payload. They follow one another in an event's values.
pub struct Group {
    /// How many fields of the class come before them.
    pub start: usize,
    pub keys: Vec<Key>,
    /// Whether it is one self-describing value without a name, whose members count as the fields.
    pub is_bare: bool,
}

/// A field's name, which no other of its group has.
pub struct Key {
    pub text: String,
    pub object: Py<PyString>,
    pub labels: OnceLock<LabelIndex>,
}

impl Names {
    pub fn new(schema: &Arc<Schema>) -> Arc<Self> {
        Arc::new(Self {
            schema: Arc::clone(schema),
            classes: schema.classes().iter().map(|_| OnceLock::new()).collect(),
            streams: schema.streams().iter().map(|_| OnceLock::new()).collect(),
        })
    }

    // Making a string runs no Python code, so these cannot wait for a thread that waits for the GIL.
    pub fn class(&self, py: Python<'_>, id: ClassId) -> &ClassNames {
        self.classes[id.index()].get_or_init(|| {
            let class = &self.schema[id];
            Box::new(ClassNames {
                name: PyString::new(py, &class.name).unbind(),
                context: Group::new(py, class, |role| role != Role::Hidden && role != Role::Payload),
                payload: Group::new(py, class, |role| role == Role::Payload),
            })
        })
    }

    pub fn stream(&self, py: Python<'_>, id: StreamId) -> &Py<PyString> {
        self.streams[id.index()].get_or_init(|| PyString::new(py, &self.schema[id].name).unbind())
    }
}

impl Group {
    fn new(py: Python<'_>, class: &Class, has_role: fn(Role) -> bool) -> Self {
        let fields: Vec<_> =
            class.fields().filter(|&(role, _)| has_role(role)).map(|(_, field)| field).collect();
        let key =
            |text: String| Key { object: PyString::new(py, &text).unbind(), text, labels: OnceLock::new() };
        let names = unique_keys(fields.iter().map(|field| field.name.as_str()));
        Self {
            start: class.fields().take_while(|&(role, _)| !has_role(role)).count(),
            keys: names.into_iter().map(String::from).map(key).collect(),
            is_bare: matches!(fields[..], [only] if only.name.is_empty() && only.ty == Type::Dynamic),
        }
    }

    /// The position of the field `name` among those of its class, and its key.
    pub fn find(&self, name: &str) -> Option<(usize, &Key)> {
        (self.start..).zip(&self.keys).find(|(_, key)| key.text == name)
    }
}
