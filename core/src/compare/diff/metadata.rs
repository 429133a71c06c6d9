//! Compares marks and schemas. Ids do not count, since they depend on the source.

use serde_json::{Value, json};

use super::{Comparison, Difference, report::to_value};
use crate::model::{Mark, Schema};

pub(super) fn compare_marks(how: &Comparison, sides: [(&Vec<Mark>, &Schema); 2]) -> Option<Difference> {
    let [a, b] = sides.map(|(marks, schema)| {
        let describe = |mark: &Mark| {
            let mut described = to_value(mark);
            described["stream"] = to_value(mark.stream.map(|stream| &schema[stream]));
            if how.ignore_times {
                (described["time"], described["end"]) = (Value::Null, Value::Null);
            }
            described
        };
        marks.iter().map(describe).collect::<Value>()
    });
    Difference::within("marks", &a, &b)
}

pub(super) fn compare_schemas(how: &Comparison, schemas: [&Schema; 2]) -> Option<Difference> {
    if schemas[0] == schemas[1] {
        return None;
    }
    let [a, b] = schemas.map(|schema| {
        json!({
            "traces": schema.traces(),
            "clocks": if how.ignore_times { &[] } else { schema.clocks() },
            "streams": in_any_order(schema.streams().iter().map(to_value)),
            "classes": in_any_order(schema.classes().iter().map(to_value)),
        })
    });
    Difference::within("schema", &a, &b)
}

fn in_any_order(items: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut items: Vec<_> = items.collect();
    items.sort_by_cached_key(Value::to_string);
    items
}
