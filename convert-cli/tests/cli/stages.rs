//! Stages of a user's own: their effects, their context, held events, and edits.

use std::sync::{Arc, Mutex};

use tracebridge::{
    Batch, Datum, Decision, Edit, Effects, Error, ErrorKind, Flow, Graph, Place, ReadContext, Reader, Report,
    Result, Source, Stage, Target, Value, registry,
};

use crate::support::Sandbox;

fn open(lines: &str, context: &ReadContext) -> Reader {
    Reader::from_bytes(&registry(), "t.jsonl", lines.as_bytes(), context).unwrap()
}

/// The field `x` of each event as JSON, or the kind of the error.
fn xs(reader: Reader) -> Vec<Result<String, ErrorKind>> {
    let events = reader.events().map(|event| event.map_err(|error| error.kind()));
    events.map(|event| event.map(|event| event.view().get("x").unwrap().to_string())).collect()
}

/// Holds back every event, and gives them last first, one in each batch.
#[derive(Default)]
struct Reverse {
    held: Batch,
    report: Report,
}

impl Stage for Reverse {
    fn describe(&self) -> String {
        "reverse".to_owned()
    }

    fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        effects.holds_events = true;
        effects.needs_trace_order = true;
        effects
    }

    fn start(&mut self, context: &ReadContext) -> Result<()> {
        self.report = context.report.clone();
        Ok(())
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        batch.events().for_each(|event| self.held.push(event.head, event.values));
        batch.clear();
        Ok(Flow::Continue)
    }

    fn drain(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(last) = self.held.len().checked_sub(1) {
            batch.push(self.held.event(last).head, self.held.event(last).values);
            self.held.truncate(last);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.report.warn(Error::usage("reversed"));
        Ok(())
    }
}

#[test]
fn held_events_come_at_the_end_and_before_an_error() {
    let lines = "{\"x\":1}\n{\"x\":\"b\"}\n{\"x\":3}\n";
    let reversed = [Ok("3".to_owned()), Ok("\"b\"".to_owned()), Ok("1".to_owned())];
    let context = ReadContext::default();
    let reader = open(lines, &context).then(Reverse::default()).unwrap();
    assert!(!reader.is_thinned());
    assert_eq!(xs(reader), reversed);
    assert_eq!(context.report.findings()[0].cause, "reversed");

    let cut = open(&format!("{lines}{{\"x\":"), &ReadContext::default()).then(Reverse::default()).unwrap();
    assert_eq!(xs(cut), [&reversed[..], &[Err(ErrorKind::Invalid)]].concat());
}

/// Adds `step` to each field called `n`, and drops each called `secret`.
struct Bump {
    step: i128,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Edit for Bump {
    fn describe(&self) -> String {
        "bump".to_owned()
    }

    fn decide(&mut self, place: Place<'_>) -> Decision {
        match place {
            _ if place.ends_with("secret") => Decision::Drop,
            _ if place.ends_with("n") => Decision::Replace,
            _ => Decision::Keep,
        }
    }

    fn replace(&mut self, place: Place<'_>, old: Value<'_>) -> Result<Datum> {
        self.paths.lock().unwrap().push(place.path.to_owned());
        Ok((old.as_integer::<i128>().unwrap() + self.step).into())
    }
}

#[test]
fn an_edit_reaches_typed_and_dynamic_values_alike() {
    // The second list mixes types, so it is one dynamic value.
    let lines = "{\"x\":[{\"n\":1,\"secret\":2}]}\n{\"x\":[{\"secret\":2,\"m\":{\"n\":5}},7]}\n";
    let paths = Arc::default();
    let bump = |step| Bump { step, paths: Arc::clone(&paths) };
    let reader = open(lines, &ReadContext::default()).edit(bump(1)).unwrap();
    assert_eq!(xs(reader), [Ok(r#"[{"n":2}]"#.to_owned()), Ok(r#"[{"m":{"n":6}},7]"#.to_owned())]);
    assert_eq!(*paths.lock().unwrap(), ["fields.x.n", "fields.x.m.n"]);

    let mut events = open(lines, &ReadContext::default()).edit(bump(i64::MAX.into())).unwrap().events();
    let cause = "field `fields.x.n`: 9223372036854775808 does not fit 64 signed bits";
    assert_eq!(events.next().unwrap().unwrap_err().finding().cause, cause);
}

#[test]
fn the_plan_keeps_streams_apart_only_if_every_stage_allows_it() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 100, "k.ctf");
    let explain =
        |more: &[&str]| sandbox.ok(&[&["convert", "k.ctf", "-o", "o.ctf", "--explain"], more].concat());
    assert!(explain(&["--name", "sched*"]).contains("keep the streams apart"));
    assert!(!explain(&["--limit", "5"]).contains("keep the streams apart"));

    let reader = tracebridge::open(sandbox.path("k.ctf")).unwrap().then(Reverse::default()).unwrap();
    let graph = Graph::new(reader).to(Target::new(&registry(), sandbox.path("o.ctf"), None).unwrap());
    assert!(!graph.plan().unwrap().to_string().contains("keep the streams apart"));
}
