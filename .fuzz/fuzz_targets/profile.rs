//! A profile, and what it makes of a trace in JSON Lines.

#![no_main]

use tracebridge_core::{Filter, Profile, Reader};
use tracebridge_fuzz::{drain, parts, salvaging};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [profile, trace, ..] = parts(input)[..] else { return };
    let Ok(profile) = Profile::parse(&String::from_utf8_lossy(profile)) else { return };
    let (mut filter, context) = (Filter::default(), salvaging("jsonl"));
    filter.profiles.push(profile);
    filter.for_timeline = true;
    filter.dropped_fields.push("label".to_owned());
    let reader = Reader::from_bytes(&tracebridge_formats::registry(), "trace", trace, &context);
    if let Ok(mut reader) = reader.and_then(|reader| reader.filter(&filter, &context.report)) {
        drain(&mut reader, usize::MAX);
    }
});
