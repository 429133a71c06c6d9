//! Reads files that are cut, damaged, or made to mislead the cutting into runs.

use tracebridge_core::{Batch, Limit, ReadContext, Reader, Registry, Report, Result, Source};

use crate::chrome::Chrome;

/// The time and the values of each event.
fn read(file: &[u8], context: &ReadContext) -> Result<Vec<(Option<u64>, Vec<u8>)>> {
    let mut registry = Registry::default();
    registry.add(Chrome);
    let mut context = context.clone();
    context.format = Some("chrome".to_owned());
    let mut reader = Reader::from_bytes(&registry, "in.json", file, &context)?;
    let (mut batch, mut events) = (Batch::default(), Vec::new());
    while reader.read(&mut batch)? {
        batch.validate().unwrap();
        events.extend(batch.events().map(|event| (event.head.time, event.values.to_vec())));
    }
    Ok(events)
}

fn salvaging() -> ReadContext {
    let mut context = ReadContext::default();
    context.report = Report::salvaging();
    context
}

#[test]
fn a_cut_keeps_a_prefix_and_a_flipped_byte_costs_at_most_two_entries() {
    let sample =
        &std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/chrome/async.json")).unwrap();
    let whole = read(sample, &ReadContext::default()).unwrap();
    let entries = memchr::memchr(b'\n', sample).unwrap();
    for at in entries..sample.len() - 2 {
        assert!(read(&sample[..at], &ReadContext::default()).is_err(), "cut at {at}");
        let kept = read(&sample[..at], &salvaging()).unwrap();
        let lines = memchr::memchr_iter(b'\n', &sample[..at]).count();
        assert!(whole.starts_with(&kept) && kept.len() + 1 >= lines, "cut at {at}");
        let mut flipped = sample.to_vec();
        flipped[at] ^= 0x40;
        assert!(read(&flipped, &salvaging()).unwrap().len() + 2 >= whole.len(), "flip at {at}");
    }
}

#[test]
fn values_that_look_like_entries_do_not_change_the_result() {
    let inner = r#"{"ph":"X","ts":1,"pid":1}"#;
    let entry = |n| format!(r#"{{"ph":"i","ts":{n},"args":{{"inside":[{}]}}}}"#, [inner; 40].join(","));
    let file = format!("[{}]", (0..1500).map(entry).collect::<Vec<_>>().join(","));
    for threads in [1, 4] {
        let mut context = ReadContext::default();
        context.threads = threads;
        let times: Vec<_> =
            read(file.as_bytes(), &context).unwrap().into_iter().map(|(time, _)| time).collect();
        assert_eq!(times, (0..1500).map(|n| Some(n * 1000)).collect::<Vec<_>>());
    }
}

#[test]
fn what_is_over_a_limit_is_refused_by_name() {
    let mut context = salvaging();
    context.limits.set("block-size", 300_000).unwrap();
    let deep = "[".repeat(context.limits.get(Limit::Nesting) as usize + 1);
    for (value, name) in [(deep, "`nesting`"), (format!("\"{}\"", "a".repeat(700_000)), "`block-size`")] {
        let error =
            read(format!(r#"[{{"ph":"i","args":{{"a":{value}}}}}]"#).as_bytes(), &context).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
