//! Makes plain Python values of the model's, in the shapes that a JSON listing gives them.

use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{PyBytes, PyDict, PyList, PyString},
};
use tracebridge::{
    Content, Value,
    json::unique_keys,
    model::{Field, Type},
    values::Cursor,
};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// Takes a value of `ty` from `values`.
pub fn take<'py, 'a>(py: Python<'py>, ty: &'a Type, values: &mut Cursor<'a>) -> Object<'py> {
    match ty {
        Type::Bool => (values.word() != 0).into_bound_py_any(py),
        Type::Integer(integer) if integer.signed => (values.word() as i64).into_bound_py_any(py),
        Type::Integer(_) => values.word().into_bound_py_any(py),
        Type::Float(_) => f64::from_bits(values.word()).into_bound_py_any(py),
        Type::Text => text(py, values.bytes()),
        Type::Blob => Ok(PyBytes::new(py, values.bytes()).into_any()),
        Type::Struct(fields) => {
            let members = fields.iter().map(|field| Ok((field.name.as_str(), take(py, &field.ty, values)?)));
            dict(py, &members.collect::<PyResult<Vec<_>>>()?)
        }
        Type::Array(element, count) => list(py, (0..*count).map(|_| take(py, element, values))),
        Type::List(element) => list(py, (0..values.word()).map(|_| take(py, element, values))),
        Type::Variant(options) => variant(py, options, values),
        Type::Optional(_) if values.word() == 0 => Ok(py.None().into_bound(py)),
        Type::Optional(inner) => take(py, inner, values),
        Type::Dynamic => dynamic(py, Value::next(ty, values)),
    }
}

/// Bytes that are not UTF-8 are kept, as Python keeps those of file names.
fn text<'py>(py: Python<'py>, bytes: &[u8]) -> Object<'py> {
    let escaped =
        |_| PyString::from_encoded_object(&PyBytes::new(py, bytes), Some(c"utf-8"), Some(c"surrogateescape"));
    PyString::from_bytes(py, bytes).or_else(escaped).map(Bound::into_any)
}

fn list<'py>(py: Python<'py>, elements: impl Iterator<Item = Object<'py>>) -> Object<'py> {
    PyList::new(py, elements.collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
}

/// A name that repeats gets a number, so that no member replaces another.
fn dict<'py>(py: Python<'py>, members: &[(impl AsRef<str>, Bound<'py, PyAny>)]) -> Object<'py> {
    let dict = PyDict::new(py);
    members.iter().try_for_each(|(name, value)| dict.set_item(name.as_ref(), value))?;
    if dict.len() < members.len() {
        dict.clear();
        let keys = unique_keys(members.iter().map(|(name, _)| name.as_ref()));
        keys.iter().zip(members).try_for_each(|(key, (_, value))| dict.set_item(key, value))?;
    }
    Ok(dict.into_any())
}

fn variant<'py, 'a>(py: Python<'py>, options: &'a [Field], values: &mut Cursor<'a>) -> Object<'py> {
    let dict = PyDict::new(py);
    let index = values.word() as usize;
    if let Some(option) = options.get(index) {
        let value = take(py, &option.ty, values)?;
        if options[..index].iter().any(|earlier| earlier.name == option.name) {
            dict.set_item(&unique_keys(options.iter().map(|it| it.name.as_str()))[index], value)?;
        } else {
            dict.set_item(&option.name, value)?;
        }
    }
    Ok(dict.into_any())
}

fn dynamic<'py>(py: Python<'py>, value: Value<'_>) -> Object<'py> {
    match value.content() {
        Content::Nothing => Ok(py.None().into_bound(py)),
        Content::Bool(truth) => truth.into_bound_py_any(py),
        Content::Integer(number) => integer(py, number),
        Content::Float(number) => number.into_bound_py_any(py),
        Content::Text(bytes) => text(py, bytes),
        Content::Blob(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Content::List(elements) => list(py, elements.map(|element| dynamic(py, element))),
        Content::Struct(members) => {
            let members = members.map(|(name, member)| Ok((name, dynamic(py, member)?)));
            dict(py, &members.collect::<PyResult<Vec<_>>>()?)
        }
        _ => value.to_string().into_bound_py_any(py),
    }
}

/// The stable ABI has no quick way for 128 bits, and nearly every number fits 64.
pub fn integer(py: Python<'_>, number: i128) -> Object<'_> {
    match i64::try_from(number) {
        Ok(number) => number.into_bound_py_any(py),
        Err(_) => number.into_bound_py_any(py),
    }
}
