//! The folder that Babeltrace's CTF sink gives a trace.

use tracebridge::model::{EnvValue, Trace};

/// The path of `trace` below the output, with `/` between its parts. It cannot lead out of there.
pub fn folder_of(trace: &Trace) -> String {
    let path = as_lttng_has_it(trace).unwrap_or_else(|| match text(trace, "hostname") {
        Some(host) => format!("{host}/{}", trace.path),
        None => trace.path.clone(),
    });
    let parts = path.split('/').map(|part| match part {
        "." => "_",
        ".." => "__",
        other => other,
    });
    match parts.collect::<Vec<_>>().join("/").trim_end_matches('/') {
        "" => "trace".to_owned(),
        path => path.to_owned(),
    }
}

/// LTTng's environment has all parts of the path since version 2.11.
fn as_lttng_has_it(trace: &Trace) -> Option<String> {
    let version = (number(trace, "tracer_major")?, number(trace, "tracer_minor")?);
    if !["lttng-ust", "lttng-modules"].contains(&text(trace, "tracer_name")?) || version < (2, 11) {
        return None;
    }
    let below = match (text(trace, "domain")?, text(trace, "tracer_buffering_scheme")) {
        ("kernel", _) => "kernel".to_owned(),
        ("ust", Some("uid")) => {
            format!(
                "ust/uid/{}/{}-bit",
                number(trace, "tracer_buffering_id")?,
                number(trace, "architecture_bit_width")?
            )
        }
        ("ust", Some("pid")) => {
            format!(
                "ust/pid/{}-{}-{}",
                text(trace, "procname")?,
                number(trace, "vpid")?,
                date(trace, "vpid_datetime")?
            )
        }
        _ => return None,
    };
    let session = format!("{}-{}", text(trace, "trace_name")?, date(trace, "trace_creation_datetime")?);
    Some(format!("{}/{session}/{below}", text(trace, "hostname")?))
}

fn text<'a>(trace: &'a Trace, key: &str) -> Option<&'a str> {
    if let EnvValue::Text(text) = trace.env(key)? { Some(text) } else { None }
}

fn number(trace: &Trace, key: &str) -> Option<i64> {
    if let EnvValue::Integer(number) = trace.env(key)? { Some(*number) } else { None }
}

/// A date and time of ISO 8601, such as `20240501T140307+0200`.
fn date<'a>(trace: &'a Trace, key: &str) -> Option<&'a str> {
    text(trace, key).filter(|text| text.contains('T') && text.parse::<tracebridge::Moment>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_output() {
        let cases = [
            (None, "", "trace"),
            (None, "a/./b", "a/_/b"),
            (Some("host"), "", "host"),
            (Some("../.."), "..a/..", "__/__/..a/__"),
            (Some("/etc"), "x", "/etc/x"),
        ];
        for (host, path, wanted) in cases {
            let mut trace = Trace::default();
            trace.path = path.to_owned();
            trace
                .environment
                .extend(host.map(|host| ("hostname".to_owned(), EnvValue::Text(host.to_owned()))));
            assert_eq!(folder_of(&trace), wanted);
        }
    }
}
