//! Work that is cancelled fails, and leaves nothing.

use std::{io, sync::Arc};

use tracebridge::{Batch, ErrorKind, Filter, ReadContext, Reader, Source, Target, Writer, registry};

use crate::support::{Sandbox, testdata};

const CANCELLED: ErrorKind = ErrorKind::Io(io::ErrorKind::Interrupted);

#[test]
fn reading_fails_also_below_a_filter_that_passes_nothing() {
    let context = ReadContext::default();
    let mut filter = Filter::default();
    filter.excluded_names = vec!["*".to_owned()];
    let reader = Reader::open(&registry(), testdata("ctf/lttng-compact-gaps"), &context).unwrap();
    let mut reader = reader.filter(&filter, &context.report).unwrap();
    context.canceller.cancel();
    assert_eq!(reader.read(&mut Batch::default()).unwrap_err().kind(), CANCELLED);
}

#[test]
fn unpacking_fails_and_is_no_damage() {
    let mut context = ReadContext::default();
    context.report = tracebridge::Report::salvaging();
    context.canceller.cancel();
    let error = Reader::open(&registry(), testdata("archives/padded.tar.gz"), &context).err().unwrap();
    assert_eq!((error.kind(), context.report.is_damaged()), (CANCELLED, false));
}

#[test]
fn a_complete_output_is_not_moved_into_place() {
    let sandbox = Sandbox::new();
    let target = Target::new(&registry(), sandbox.path("out.jsonl"), None).unwrap();
    let canceller = target.context.canceller.clone();
    let schema = Arc::clone(tracebridge::open(testdata("jsonl/shop.jsonl")).unwrap().schema());
    let writer = Writer::create(target, &schema).unwrap();
    canceller.cancel();
    assert_eq!(writer.finish(&schema).unwrap_err().kind(), CANCELLED);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}
