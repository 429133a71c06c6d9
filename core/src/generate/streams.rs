//! Compiles the trace, the clocks and the streams of a recipe.

use super::{
    literal,
    spec::{Data, Spec},
    timeline::PACE_KEYS,
};
use crate::{
    diagnostics::Result,
    model::{Clock, ClockId, EnvValue, Schema, Stream, Trace},
};

const MOST_STREAMS: usize = 1 << 16;

/// A schema without classes, and for each of its streams the table that describes it.
pub(super) fn compile<'a>(
    recipe: &'a Spec,
    format: &str,
    empty: &'a Spec,
) -> Result<(Schema, Vec<&'a Spec>)> {
    let mut schema = Schema::default();
    schema.add_trace(Trace { format: format.to_owned(), ..trace(recipe.get("trace").unwrap_or(empty))? });

    match recipe.get("clocks") {
        None => _ = schema.add_clock(Clock::new("default", Some(1_000_000_000))),
        Some(clocks) => {
            for spec in clocks.list()? {
                schema.add_clock(clock(spec)?);
            }
        }
    }

    let mut tables = Vec::new();
    for spec in recipe.read("streams", Spec::list)?.unwrap_or(std::slice::from_ref(empty)) {
        spec.check_keys("a stream", &[&["name", "clock", "count", "hints"][..], &PACE_KEYS].concat())?;
        let name = spec.read("name", Spec::text)?.unwrap_or("main");
        let (clock, hints) = (clock_of(spec, &schema)?, literal::hints(spec)?);
        let room = (MOST_STREAMS - tables.len()) as i128;
        let count = spec.read("count", |count| count.integer(1, room))?;
        for index in 0..count.unwrap_or(1) {
            let name = if count.is_some() { name.replace("{}", &index.to_string()) } else { name.to_owned() };
            schema.add_stream(Stream { hints: hints.clone(), ..Stream::new(name, clock) });
            tables.push(spec);
        }
        if tables.len() > MOST_STREAMS {
            return Err(spec.error(format!("a recipe has at most {MOST_STREAMS} streams")));
        }
    }
    Ok((schema, tables))
}

fn trace(spec: &Spec) -> Result<Trace> {
    spec.check_keys("the trace", &["name", "uid", "environment", "hints"])?;
    let entry = |(key, value): (&Spec, &Spec)| {
        let value = match &value.data {
            Data::Integer(_) => EnvValue::Integer(value.signed()?),
            Data::Text(text) => EnvValue::Text(text.clone()),
            _ => return Err(value.expected("a string or a whole number")),
        };
        Ok((key.string()?, value))
    };
    let environment = spec.read("environment", Spec::pairs)?.unwrap_or_default();
    Ok(Trace {
        name: spec.read("name", Spec::string)?,
        uid: spec.read("uid", Spec::string)?,
        environment: environment.into_iter().map(entry).collect::<Result<_>>()?,
        hints: literal::hints(spec)?,
        ..Trace::default()
    })
}

fn clock(spec: &Spec) -> Result<Clock> {
    let keys = ["name", "frequency", "offset_seconds", "offset_cycles", "unix_epoch", "origin", "hints"];
    spec.check_keys("a clock", &keys)?;
    Ok(Clock {
        name: spec.read("name", Spec::text)?.unwrap_or("default").to_owned(),
        frequency: spec
            .read("frequency", |hertz| hertz.integer(1, u64::MAX.into()))?
            .map(|hertz| hertz as u64),
        offset_seconds: spec.read("offset_seconds", Spec::signed)?.unwrap_or(0),
        offset_cycles: spec.read("offset_cycles", Spec::unsigned)?.unwrap_or(0),
        unix_epoch: spec.read("unix_epoch", Spec::flag)?.unwrap_or(false),
        origin: spec.read("origin", Spec::string)?,
        hints: literal::hints(spec)?,
        ..Clock::default()
    })
}

fn clock_of(stream: &Spec, schema: &Schema) -> Result<Option<ClockId>> {
    let index = match stream.get("clock") {
        None => (!schema.clocks().is_empty()).then_some(0),
        Some(Spec { data: Data::Bool(false), .. }) => None,
        Some(given) => Some(find(given, "clock", schema.clocks().iter().map(|clock| clock.name.as_str()))?),
    };
    Ok(index.map(|index| ClockId(index as u32)))
}

/// The index of what `given` refers to, by its name or by that index.
pub(super) fn find<'a>(
    given: &Spec,
    what: &str,
    names: impl ExactSizeIterator<Item = &'a str> + Clone,
) -> Result<usize> {
    match given.data {
        Data::Integer(_) => given.integer(0, names.len() as i128 - 1).map(|index| index as usize),
        _ => names.clone().position(|name| given.is(name)).ok_or_else(|| given.unknown(what, names)),
    }
}
