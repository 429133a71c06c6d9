use std::path::Path;

use tracebridge_core::{
    Confidence, Format, Probe, ReadContext, Reader, Registry, Report, Result, model::Level, values::Cursor,
};

use super::Dmesg;

type Seen = (Option<u64>, Option<Level>, String);

fn read(log: &[u8], context: &mut ReadContext) -> Result<Vec<Seen>> {
    let mut registry = Registry::default();
    registry.add(Dmesg);
    context.format = Some("dmesg".to_owned());
    let mut reader = Reader::from_bytes(&registry, "log", log, context)?;
    let recording = tracebridge_core::Recording::of(&mut reader)?;
    let batch = recording.batch();
    let events = batch.events().map(|event| {
        let text = String::from_utf8_lossy(Cursor::new(event.values).bytes()).into_owned();
        (event.head.time, batch.schema()[event.head.class].level, text)
    });
    Ok(events.collect())
}

#[test]
fn every_form_of_line() {
    let cases = [
        ("a heading", None, None, "a heading"),
        ("[    1.250000] usb 1-1: up", Some(1_250_000_000), None, "usb 1-1: up"),
        ("\n \t\n  goes on", Some(1_250_000_000), None, "  goes on"),
        ("[2.5]tight\r", Some(2_500_000_000), None, "tight"),
        ("[    3.000001][    T1] caller", Some(3_000_001_000), None, "[    T1] caller"),
        ("\x1b[32m[    3.500000] \x1b[0mgreen", Some(3_500_000_000), None, "\x1b[0mgreen"),
        ("[\u{a0} 3.750000]\u{a0}pasted", Some(3_750_000_000), None, "pasted"),
        ("<3>[    4.000000] ", Some(4_000_000_000), Some(Level::Error), ""),
        ("<31>[    5.000000] x", Some(5_000_000_000), Some(Level::Debug), "x"),
        ("<3>no time", Some(5_000_000_000), None, "<3>no time"),
        ("[99999999999999.000000] too late", Some(5_000_000_000), None, "[99999999999999.000000] too late"),
        ("[1.0000000001] too fine", Some(5_000_000_000), None, "[1.0000000001] too fine"),
        ("[1970-01-02 00:00:01.678] dated", Some(86_401_678_000_000), None, "dated"),
    ];
    let log = cases.map(|(line, ..)| line).join("\n");
    let wanted = cases.map(|(_, time, level, text)| (time, level, text.to_owned()));
    assert_eq!(read(log.as_bytes(), &mut ReadContext::default()).unwrap(), wanted);
}

#[test]
fn lines_stay_whole_on_request() {
    let mut context = ReadContext::default();
    context.options.set("no-extract-timestamp", "true");
    assert_eq!(read(b"[ 1.000000] a\n", &mut context).unwrap(), [(None, None, "[ 1.000000] a".to_owned())]);
}

#[test]
fn zeros_are_damage_and_salvage_keeps_what_follows() {
    let log = b"[ 1.000000] a\ncut\0\0\0[ 0.000000] boot\n\0\0";
    let mut context = ReadContext::default();
    let error = read(log, &mut context).unwrap_err().to_string();
    assert!(error.starts_with("log: line 2, column 4: the line has zero bytes"), "{error}");
    context.report = Report::salvaging();
    let texts: Vec<_> = read(log, &mut context).unwrap().into_iter().map(|(.., text)| text).collect();
    assert_eq!(texts, ["a", "boot"]);
    assert_eq!(context.report.skipped().0, 8);
}

#[test]
fn an_endless_line_is_refused() {
    let mut context = ReadContext::default();
    context.limits.set("block-size", 100).unwrap();
    let error = read(&[b'x'; 101], &mut context).unwrap_err().to_string();
    assert!(error.starts_with("log: line 1, column 1: a line's length"), "{error}");
}

#[test]
fn only_the_kernels_times_are_recognised() {
    let cases: [(&[u8], _); 6] = [
        (b"\n[    0.000000] Linux", Confidence::Certain),
        (b"\xef\xbb\xbf<5>[12.000031] eth0\r\n", Confidence::Certain),
        (b"[12.000031000] (+?.?????????) listing: { }\n", Confidence::No),
        (b"[2020-01-02 03:04:05.678000] some program\n", Confidence::No),
        (b"[    0.000000] console text before a stream\n\xc1\x1f\xfc\xc1\0", Confidence::No),
        (b"[1.000000, 2.000000]\n", Confidence::No),
    ];
    for (start, wanted) in cases {
        assert_eq!(Dmesg.probe(Probe::File(Path::new("log"), start)), wanted, "{}", start.escape_ascii());
    }
}
