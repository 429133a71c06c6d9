//! Reads our JSON with serde_json, which is strict.

use serde_json::{Value, json};
use tracebridge_core::{
    Fit, Format,
    model::{Class, Field, Type},
};

use super::Chrome;
use crate::shared::timeline::tests::Sketch;

fn written(trace: &Sketch, options: &[(&str, &str)]) -> Value {
    let (bytes, _) =
        trace.run(options, 2, |output, schema, context| Chrome.create(output, schema, &Fit::View, context));
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn an_empty_trace_is_valid() {
    assert_eq!(written(&Sketch::new(), &[])["traceEvents"], json!([]));
}

#[test]
fn times_count_from_the_start_and_keep_their_nanoseconds() {
    const START: u64 = 1_700_000_000_123_456_789;
    let mut trace = Sketch::new();
    trace.at(START + 1, "sys_enter", r#""id":1"#).at(START + 2, "sys_exit", r#""id":2,"load":0.5"#);
    trace.timed(Some(START), Some(START + 1007), "span", "");
    let file = written(&trace, &[("counters", "load")]);
    assert_eq!(file["otherData"]["start_ns"], START.to_string());
    let wanted = json!([
        {"ph": "M", "pid": 1, "tid": 0, "name": "process_name", "args": {"name": "trace"}},
        {"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "a"}},
        {"ph": "C", "pid": 1, "tid": 2, "ts": 0.002, "name": "load (sys_exit)", "id": 2, "args": {"value": 0.5}},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 0.001, "dur": 0.001, "name": "sys", "args": {"id": 1, "exit": {"id": 2, "load": 0.5}}},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 0.0, "dur": 1.007, "name": "span", "args": {}},
    ]);
    assert_eq!(file["traceEvents"], wanted);
}

#[test]
fn awkward_texts_and_floats_stay_valid() {
    let fields = vec![Field::new("\"", Type::Text), Field::new("\"", Type::Float(64))];
    let values = r#"{"\"":{"$hex":"ff0022"},"\"_2":"NaN"}"#;
    let mut trace = Sketch::new();
    let file =
        written(trace.typed(Some(0), None, Class::new("a\"\n\\", fields), &[values]), &[("counters", "*")]);
    let event = json!({
        "ph": "i", "pid": 1, "tid": 2, "ts": 0.0, "name": "a\"\n\\", "s": "t",
        "args": {"\"": "\u{fffd}\0\"", "\"_2": "NaN"},
    });
    assert_eq!(file["traceEvents"].as_array().unwrap()[2..], [event]);
}
