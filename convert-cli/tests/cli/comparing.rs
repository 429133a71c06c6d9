//! `diff` and the digest notice every single change.

use std::sync::Arc;

use tracebridge::{Batch, Comparison, Digester, Head, Recording, Source, model::*, values::PutValues};

use crate::support::Sandbox;

/// The parts of a trace of one mark and one event.
struct Parts {
    trace: Trace,
    clock: Clock,
    stream: Stream,
    class: Class,
    mark: Option<Mark>,
    head: Head,
    values: [u64; 3],
}

fn trace(change: impl FnOnce(&mut Parts)) -> Recording {
    let point = Type::Struct(vec![Field::new("x", Type::Float(64)), Field::new("n", Type::unsigned(8))]);
    let mut parts = Parts {
        trace: Trace::default(),
        clock: Clock::new("clock", Some(1000)),
        stream: Stream::new("main", Some(ClockId(0))),
        class: Class::new("move", vec![Field::new("path", Type::list(point))]),
        mark: Some(Mark::new(MarkKind::LostEvents, Some(StreamId(0)))),
        head: Head::new(ClassId(0), StreamId(0), Some(5)),
        values: [1, 0, 7],
    };
    change(&mut parts);
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(parts.trace);
    schema.add_clock(parts.clock);
    schema.add_stream(parts.stream);
    schema.add_class(parts.class);
    parts.mark.into_iter().for_each(|mark| batch.push_mark(mark));
    parts.values.into_iter().for_each(|word| batch.values_mut().put_word(word));
    batch.commit(parts.head);
    batch.set_schema(&Arc::new(schema));
    Recording::new(batch)
}

fn digest(trace: &Recording) -> String {
    let mut digester = Digester::default();
    digester.add(trace.batch());
    digester.finish(trace.schema()).to_string()
}

#[test]
fn each_single_change_is_noticed_and_placed() {
    fn hint() -> Hints {
        Hints::of("some", &1)
    }
    type Change = fn(&mut Parts);
    let changes: [(&str, Change); 17] = [
        ("fields.path[0].n", |it| it.values[2] = 8),
        ("fields.path[0].x", |it| it.values[1] = (-0f64).to_bits()),
        ("time", |it| it.head.time = Some(6)),
        ("time", |it| it.head.time = None),
        ("end", |it| it.head.end = Some(5)),
        ("time (ns)", |it| it.clock.frequency = Some(1001)),
        ("name", |it| it.class.name.push('d')),
        ("stream", |it| it.stream.name.clear()),
        ("schema.classes[0].scopes[0].fields[0].type.list.struct[1].type.integer.bits", |it| {
            let point =
                Type::Struct(vec![Field::new("x", Type::Float(64)), Field::new("n", Type::unsigned(9))]);
            it.class.scopes[0].fields[0].ty = Type::list(point);
        }),
        ("marks[0]", |it| it.mark = None),
        ("marks[0].count", |it| it.mark.as_mut().unwrap().count = Some(2)),
        ("marks[0].hints", |it| it.mark.as_mut().unwrap().hints = hint()),
        ("schema.classes[0].level", |it| it.class.level = Some(Level::Info)),
        ("schema.classes[0].hints", |it| it.class.hints = hint()),
        ("marks[0].stream.hints", |it| it.stream.hints = hint()),
        ("schema.clocks[0].hints", |it| it.clock.hints = hint()),
        ("schema.traces[0].hints", |it| it.trace.hints = hint()),
    ];
    let original = trace(|_| {});
    assert!(Comparison::default().run(&mut original.clone(), &mut trace(|_| {})).unwrap().equal);
    let mut digests = std::collections::HashSet::from([digest(&original)]);
    for (path, change) in changes {
        let report = Comparison::default().run(&mut original.clone(), &mut trace(change)).unwrap();
        assert_eq!(report.first.map(|first| first.path).as_deref(), Some(path));
        assert!(digests.insert(digest(&trace(change))), "{path}");
    }
}

#[test]
fn the_command_shows_the_first_difference_and_can_ignore_it() {
    let sandbox = Sandbox::new();
    let lines = |time: u32, pid: u32| {
        let line = |time| {
            format!(
                "{{\"time\": {time}, \"name\": \"e\", \"stream\": \"s\", \"fields\": {{\"who\": {{\"pid\": {pid}}}}}}}\n"
            )
        };
        line(1) + &line(time)
    };
    [("a", lines(2, 10)), ("pid", lines(2, 11)), ("time", lines(3, 10))]
        .into_iter()
        .for_each(|(name, text)| sandbox.write(name, text));
    let wanted = "first difference at event 0, \"e\" of stream \"s\": fields.who.pid\n  a: 10\n  b: 11\n2 of 2 events differ\n";
    assert_eq!(sandbox.run(&["diff", "a", "pid"]).expect(1).text(), wanted);
    assert_eq!(sandbox.run(&["diff", "a", "time", "--json"]).expect(1).json()["first"]["b"], 3);
    sandbox.ok(&["diff", "a", "pid", "--ignore-field", "who.pid"]);
    sandbox.run(&["diff", "a", "pid", "--ignore-field", "other.pid"]).expect(1);
    sandbox.ok(&["diff", "a", "time", "--ignore-times"]);
    sandbox.run(&["diff", "a", "absent"]).expect(2).says("absent");
}
