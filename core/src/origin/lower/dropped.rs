//! Counts what `--plain` drops: everything that the origin record would have held.

use crate::{
    data::Folding,
    model::{Class, Mark, MarkKind, Meaning, Role, Schema, Type},
    origin::{Stored, facts::EventFacts},
};

pub(super) fn mark(mark: &Mark, stored: &mut Stored) {
    let kind = match mark.kind {
        MarkKind::Boundary => "packet boundaries",
        MarkKind::LostEvents | MarkKind::LostPackets => "marks of tracer losses",
        MarkKind::Gap => "marks of skipped damage",
        MarkKind::Note => "option packets and other notes",
    };
    stored.drop_some(kind, 1);
}

#[inline]
pub(super) fn event(facts: &EventFacts<'_>, stored: &mut Stored) {
    stored.drop_some("absence of a time", usize::from(!facts.has_time));
    stored.drop_some("exact times", usize::from(facts.time_error != 0) + usize::from(facts.end_error != 0));
    stored.drop_some("places in the original order", usize::from(facts.jump != 0));
    stored.drop_some("unity of events that are split", usize::from(facts.stored_events > 1));
}

pub(super) fn schema(schema: &Schema, is_nested: bool, stored: &mut Stored) {
    let classes = |test: fn(&Class) -> bool| schema.classes().iter().filter(|class| test(class)).count();
    let hinted = schema.traces().iter().filter(|trace| !trace.hints.is_empty()).count()
        + schema.clocks().iter().filter(|clock| !clock.hints.is_empty()).count()
        + schema.streams().iter().filter(|stream| !stream.hints.is_empty()).count()
        + classes(|class| !class.hints.is_empty());
    stored.drop_some("hints of the original format", hinted);
    stored.drop_some("clocks beyond the first", schema.clocks().len().saturating_sub(1));
    stored.drop_some("traces beyond the first", schema.traces().len().saturating_sub(1));
    stored.drop_some("message templates", classes(|class| class.template.is_some()));
    stored.drop_some("names inside folded events", classes(|class| Folding::of(class).is_some()));
    if !is_nested {
        let fields = || schema.classes().iter().flat_map(|class| class.fields());
        let is_labelled =
            |ty: &Type| matches!(ty, Type::Integer(integer) if integer.meaning != Meaning::Number);
        let is_nested = |ty: &Type| !ty.is_word() && *ty != Type::Text;
        stored
            .drop_some("types of nested fields", fields().filter(|(_, field)| is_nested(&field.ty)).count());
        stored.drop_some(
            "labels of enumerations",
            fields().filter(|(_, field)| is_labelled(&field.ty)).count(),
        );
        stored.drop_some(
            "roles of context fields",
            fields().filter(|(role, _)| *role != Role::Payload).count(),
        );
        stored.drop_some(
            "environment entries",
            schema.traces().iter().map(|trace| trace.environment.len()).sum(),
        );
    }
}
