//! The trimmer and debug-info components. A muxer needs nothing, since a reader comes merged.

use std::ops::RangeInclusive;

use tracebridge::{
    DebugInfo, Error, Filter, Moment, ReadContext, Reader, Result, Source, codes,
    request::filter_flags::time_range,
};

use super::{
    components::{DEBUG_INFO, TRIMMER},
    flags::Flags,
    params::Params,
    value::Value,
};

pub enum Step {
    Trim(Trimmer),
    Name(DebugInfo),
}

pub struct Trimmer {
    begin: Option<Moment>,
    end: Option<Moment>,
    utc: bool,
}

impl Step {
    /// None for a muxer.
    pub fn new(mut params: Params) -> Result<Option<Self>> {
        let step = match params.class {
            TRIMMER => Some(Self::Trim(Trimmer {
                begin: moment(&mut params, "begin")?,
                end: moment(&mut params, "end")?,
                utc: params.is_on("gmt")?,
            })),
            DEBUG_INFO => {
                let mut settings = DebugInfo::default();
                settings.dir = params.path("debug-info-dir")?;
                settings.field_name = params.text("debug-info-field-name")?;
                settings.full_path = params.is_on("full-path")?;
                settings.target_prefix = params.path("target-prefix")?;
                Some(Self::Name(settings))
            }
            _ => None,
        };
        params.finish().map(|()| step)
    }

    /// Those that `flags` imply.
    pub fn implied(flags: &Flags) -> Result<Vec<Self>> {
        let parse = |text: &Option<String>| text.as_deref().map(str::parse).transpose();
        let (begin, end) = match &flags.timerange {
            Some(range) => Some(time_range(range)?).unzip(),
            None => (parse(&flags.begin)?, parse(&flags.end)?),
        };
        let trims = begin.is_some() || end.is_some();
        let trimmer = trims.then_some(Self::Trim(Trimmer { begin, end, utc: flags.text.clock_gmt }));
        Ok(trimmer.into_iter().chain(flags.debug_info.settings().map(Self::Name)).collect())
    }
}

fn moment(params: &mut Params, key: &str) -> Result<Option<Moment>> {
    let text = params.take(key, "a time in double quotes, or whole seconds", |value| match value {
        Value::Signed(seconds) => Some(seconds.to_string()),
        Value::Text(text) => Some(text),
        _ => None,
    })?;
    text.map(|text| text.parse()).transpose()
}

#[derive(Default)]
pub struct Filters {
    namings: Vec<DebugInfo>,
    trimmers: Vec<Trimmer>,
}

impl Filters {
    pub fn new(steps: Vec<Step>) -> Self {
        let mut filters = Self::default();
        for step in steps {
            match step {
                Step::Trim(trimmer) => filters.trimmers.push(trimmer),
                Step::Name(settings) => filters.namings.push(settings),
            }
        }
        filters
    }

    /// Addresses are named first, so that a trimmer cannot hide the events that tell of binaries.
    pub fn apply(&self, mut reader: Reader, context: &ReadContext) -> Result<Reader> {
        self.check(&reader)?;
        for settings in &self.namings {
            let mut filter = Filter::default();
            filter.debug_info = Some(settings.clone());
            reader = reader.filter(&filter, &context.report)?;
        }
        for Trimmer { begin, end, utc } in &self.trimmers {
            let mut filter = Filter::default();
            filter.begin.clone_from(begin);
            filter.end.clone_from(end);
            filter.utc = *utc;
            reader = reader.filter(&filter, &context.report)?;
        }
        Ok(reader)
    }

    /// Fails if a trimmer would drop a whole stream for its lack of times.
    pub fn check(&self, reader: &Reader) -> Result<()> {
        match reader.schema().streams().iter().find(|stream| stream.clock.is_none()) {
            Some(stream) if !self.trimmers.is_empty() => {
                let cause = format!("the stream `{}` has no clock, so it cannot be trimmed", stream.name);
                Err(Error::invalid(codes::NO_TIME, cause).remedy("leave out --begin and --end"))
            }
            _ => Ok(()),
        }
    }

    pub fn has_begin(&self) -> bool {
        self.trimmers.iter().any(|trimmer| trimmer.begin.is_some())
    }

    /// The nanoseconds that pass all trimmers, in a trace that starts at `start`.
    pub fn window(&self, start: i128) -> Result<RangeInclusive<i128>> {
        let (mut first, mut last) = (i128::MIN, i128::MAX);
        for Trimmer { begin, end, utc } in &self.trimmers {
            let resolve = |moment: &Option<Moment>, open| {
                moment.as_ref().map_or(Ok(open), |moment| moment.resolve(*utc, &mut || Ok(start)))
            };
            let (begin, end) = (resolve(begin, i128::MIN)?, resolve(end, i128::MAX)?);
            if begin > end {
                return Err(Error::usage("the time window ends before it begins").remedy("swap its two ends"));
            }
            (first, last) = (first.max(begin), last.min(end));
        }
        Ok(first..=last)
    }
}
