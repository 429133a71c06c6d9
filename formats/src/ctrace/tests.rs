//! Reads files that Chronon wrote or that are spelled out here, and writes them back.

mod damage;
mod writing;

use std::{fs, io::Write, path::Path, sync::Arc};

use tracebridge_core::{
    Batch, Format, Input, Output, ReadContext, Report, Result, Seal, Source, Window, WriteContext,
    model::{ClassId, Level, Role, Type},
};

use super::{
    Ctrace,
    layout::{BlockHeader, Header},
};

fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../testdata/ctrace/{name}.ctrace"))).unwrap()
}

fn context(salvage: bool) -> ReadContext {
    let mut context = ReadContext::default();
    context.report = Report::new(salvage);
    context
}

fn open(file: &[u8], context: &ReadContext) -> Result<Box<dyn Source>> {
    let mut stored = tempfile::NamedTempFile::new()?;
    stored.write_all(file)?;
    let mut input = Input::new(stored.path());
    input.name = "t.ctrace".into();
    Ctrace.open(&input, context)
}

/// All that a source has, as one batch.
fn drain(source: &mut dyn Source) -> Result<Batch> {
    let (mut all, mut batch) = (Batch::default(), Batch::default());
    while source.read(&mut batch)? {
        batch.entries().for_each(|entry| all.push_entry(entry));
    }
    all.set_schema(source.schema());
    Ok(all)
}

fn read_with(file: &[u8], context: &ReadContext) -> Result<Batch> {
    drain(&mut *open(file, context)?)
}

fn read(file: &[u8]) -> Batch {
    read_with(file, &context(false)).unwrap()
}

fn write_with(batch: &Batch, options: &[(&str, &str)], record: Option<&[u8]>) -> Result<(Vec<u8>, Seal)> {
    let (file, schema) = (tempfile::NamedTempFile::new()?, Arc::clone(batch.schema()));
    let mut context = WriteContext::default();
    (context.options, context.has_origin) = (options.iter().copied().collect(), record.is_some());
    let fit = Ctrace.fit(&schema, &context)?;
    let mut sink = Ctrace.create(Output::Stream(Box::new(file.reopen()?)), &schema, &fit, &context)?;
    let (early, late) = record.unwrap_or_default().split_at(record.map_or(0, |record| record.len() * 9 / 10));
    sink.write_origin(early)?;
    sink.write(&mut batch.clone())?;
    let seal = sink.seal(&schema)?;
    sink.write_origin(late)?;
    sink.finish(&schema)?;
    Ok((fs::read(file.path())?, seal))
}

fn write(batch: &Batch, options: &[(&str, &str)]) -> Vec<u8> {
    write_with(batch, options, None).unwrap().0
}

fn are_equal(a: &Batch, b: &Batch) -> bool {
    a.schema() == b.schema() && a.entries().eq(b.entries())
}

/// Chronon's schema for `cycle_extremes`, and one raw block of `events` with no footer.
fn by_hand(minor: u16, events: &[Vec<u8>]) -> Vec<u8> {
    let (real, plain) = (sample("cycle_extremes"), events.concat());
    let header = Header::parse(&real).unwrap();
    let header = Header { version: (1, minor), footer_offset: 0, footer_size: 0, flags: 4, ..header };
    let (size, events) = (plain.len() as u32, events.len() as u32);
    let block = BlockHeader { events, min_cycle: 7, max_cycle: 7, size, stored_size: size };
    [&header.to_bytes(), &real[64..header.first_block as usize], &block.to_bytes(), &plain].concat()
}

/// The record of an event at cycle 7, with stale bytes in its padding.
fn record(format: u8, unit: u8, arg_count: u8) -> Vec<u8> {
    vec![7, 0, 0, 0, 0, 0, 0, 0, format, 0, 0, 0, 0, 1, 0, 0, unit, 0, arg_count, 9, 9, 9, 9, 9]
}

#[test]
fn a_real_file_has_the_events_that_trace_reader_shows() {
    let batch = read(&sample("args_not_printed"));
    let (schema, event) = (batch.schema(), batch.event(2));
    let class = &schema[event.head.class];
    assert_eq!((&schema[event.head.stream].name[..], event.head.time), ("core.pmu", Some(3)));
    assert_eq!(class.name, "ten {} {} {} {} {} {} {} {} {} {}");
    let mut values = event.cursor();
    values.word();
    assert_eq!((class.scopes[1].role, values.bytes()[0]), (Role::Class, 9), "the untyped arguments are kept");
    assert_eq!([(); 8].map(|()| values.word()), [1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn every_type_and_level_is_mapped() {
    let batch = read(&sample("all_types"));
    let types = batch.schema().classes().iter().flat_map(|class| class.payload()).map(|field| &field.ty);
    let types: std::collections::HashSet<_> = types.collect();
    assert_eq!(types.len(), 13);
    assert!(types.contains(&Type::Float(32)) && types.contains(&Type::signed(16)));
    let batch = read(&sample("log_levels"));
    let levels: std::collections::BTreeSet<_> =
        batch.schema().classes().iter().map(|class| class.level).collect();
    let wanted = [None, Some(Level::Error), Some(Level::Warning), Some(Level::Info), Some(Level::Debug)];
    assert_eq!(Vec::from_iter(levels), wanted);
}

#[test]
fn events_of_unknown_formats_are_kept() {
    for (name, events, unknown) in [("late_formats", 600, 224), ("no_schema", 300, 300), ("no_index", 700, 0)]
    {
        let batch = read(&sample(name));
        let is_unknown = |class: ClassId| batch.schema()[class].name == "[unknown format]";
        let found = batch.events().filter(|event| is_unknown(event.head.class)).count();
        assert_eq!((batch.len(), found), (events, unknown), "{name}");
    }
}

#[test]
fn version_1_0_is_framed_by_its_types_with_or_without_padding() {
    let sized = [vec![8, 0], record(1, 1, 1), vec![5, 0, 0, 0, 0, 0, 0, 0]].concat();
    let wanted = read(&by_hand(1, &[sized.clone(), sized.clone()]));
    let size = match &wanted.schema().classes()[0].payload()[0].ty {
        Type::Integer(integer) => usize::from(integer.bits / 8),
        other => panic!("{other:?}"),
    };
    assert_eq!(wanted.event(1).values, [0x100_u64, 5].map(u64::to_le_bytes).as_flattened());
    for event in [&sized[2..26 + size], &sized[2..]] {
        assert!(are_equal(&read(&by_hand(0, &[event.to_vec(), event.to_vec()])), &wanted));
    }
}

#[test]
fn an_event_that_does_not_fit_its_format_keeps_its_bytes() {
    let (file, context) = (by_hand(1, &[[vec![0, 0], record(1, 200, 1)].concat()]), context(false));
    let batch = read_with(&file, &context).unwrap();
    assert_eq!(batch.event(0).values, [0x100_u64, 1, 1, 0].map(u64::to_le_bytes).as_flattened());
    assert_eq!(context.report.findings()[0].code, "unknown-event");
    assert!(are_equal(&read(&write(&batch, &[])), &batch));
}

#[test]
fn a_window_skips_blocks_and_no_event_inside_it() {
    let (file, whole) = (sample("no_index"), read(&sample("no_index")));
    let cycle = whole.event(350).head.time.unwrap();
    let inside = |batch: &Batch| batch.events().filter(|event| event.head.time == Some(cycle)).count();
    let indexed =
        write(&read_with(&sample("killed_before_close"), &context(true)).unwrap(), &[("block-size", "1k")]);
    for file in [file, indexed] {
        let (mut source, whole) = (open(&file, &context(false)).unwrap(), read(&file));
        source.narrow(&Window::new(vec![cycle..=cycle]));
        let part = drain(&mut *source).unwrap();
        assert!(part.len() < whole.len());
        assert_eq!((inside(&part), part.marks().len()), (inside(&whole), whole.marks().len()));
    }
}

#[test]
fn files_made_from_the_description_alone_are_read() {
    for name in ["equal_sizes", "no_identifier"] {
        let batch = read(&sample(name));
        assert_eq!(batch.len(), 1, "{name}");
        assert!(are_equal(&read(&write(&batch, &[])), &batch), "{name}");
    }
}
