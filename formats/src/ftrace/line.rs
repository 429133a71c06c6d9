//! Tells what a line is, and splits that of an event into its columns and its body.

use super::{
    graph::{self, Call},
    scan::{Scan, hexadecimal, signed, split},
};

/// The kernel aligns a task's name to the right of this many columns.
pub const COMM_WIDTH: usize = 16;
/// A task's name, with the name of an instance before it, ends within so many bytes.
const WIDEST_TASK: usize = 128;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Event(Columns<'a>, &'a [u8]),
    /// A line of `function_graph`.
    Graph(Columns<'a>, &'a [u8]),
    /// In a graph: a CPU passes from one task to another.
    Switch {
        cpu: i32,
        from: Task<'a>,
        to: Task<'a>,
    },
    Loss {
        instance: &'a [u8],
        cpu: i32,
        count: Option<u64>,
    },
    /// The older events of a CPU were overwritten.
    BufferStart(i32),
    Comment(&'a [u8]),
    Blank,
    /// A rule, an arrow, or a tool's word about the trace.
    Decoration,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task<'a> {
    pub comm: &'a [u8],
    pub tid: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    Nanos(u64),
    /// Of a clock that does not count time.
    Count(u64),
}

impl Time {
    pub fn raw(self) -> u64 {
        let (Self::Nanos(raw) | Self::Count(raw)) = self;
        raw
    }
}

/// What comes before the body. An id of -1 is unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Columns<'a> {
    pub instance: &'a [u8],
    pub comm: &'a [u8],
    pub tid: i32,
    /// Present if there is such a column.
    pub pid: Option<i32>,
    pub cpu: i32,
    /// Such as `d..2.`. Empty if there is no such column.
    pub flags: &'a [u8],
    pub time: Option<Time>,
}

const UNKNOWN: Columns<'static> =
    Columns { instance: &[], comm: &[], tid: -1, pid: None, cpu: -1, flags: &[], time: None };

impl<'a> Line<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        if let Some((columns, body)) = event(text) {
            return Self::Event(columns, body);
        }
        let trimmed = text.trim_ascii();
        if trimmed.is_empty() {
            Self::Blank
        } else if let Some(line) = switch(text).or_else(|| graph(text)).or_else(|| loss(trimmed)) {
            line
        } else if let Some((columns, body)) = verbose_event(text) {
            Self::Event(columns, body)
        } else if text.starts_with(b"#") {
            buffer_start(text).unwrap_or(Self::Comment(text))
        } else if is_decoration(trimmed) {
            Self::Decoration
        } else {
            Self::Other
        }
    }
}

/// Whether the line `text` has a time that counts from the start of the buffer, and not from that of the clock.
pub fn has_relative_time(text: &[u8]) -> bool {
    match Line::parse(text) {
        Line::Event(_, body) => {
            let columns = &text[..text.len() - body.len()];
            let end = columns.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |last| last + 1);
            columns[..end].ends_with(b"us")
        }
        Line::Graph(Columns { time: Some(_), .. }, _) => {
            split(text, "|").is_some_and(|(first, _)| first.trim_ascii_end().ends_with(b" us"))
        }
        _ => false,
    }
}

fn is_decoration(text: &[u8]) -> bool {
    let is_numbered = |before: &str, after: &str| {
        let number =
            text.strip_prefix(before.as_bytes()).and_then(|rest| rest.strip_suffix(after.as_bytes()));
        number.and_then(signed).is_some()
    };
    is_numbered("cpus=", "")
        || is_numbered("version = ", "")
        || is_numbered("CPU ", " is empty")
        || matches!(
            text,
            b"TRACE:" | b"capturing trace... done" | b"------------------------------------------"
        )
}

fn buffer_start(text: &[u8]) -> Option<Line<'_>> {
    let mut scan = Scan(text);
    scan.expect("##### CPU ")?;
    let cpu = scan.id()?;
    scan.expect(" buffer started ####").map(|()| Line::BufferStart(cpu))
}

/// `CPU:2 [LOST 79 EVENTS]` or `CPU:1 [85 EVENTS DROPPED]`, either without the number too.
fn loss(text: &[u8]) -> Option<Line<'_>> {
    let (prefix, rest) = split(text, "CPU:")?;
    let instance = if prefix.is_empty() { prefix } else { prefix.trim_ascii_end().strip_suffix(b":")? };
    let mut scan = Scan(rest);
    let cpu = scan.id()?;
    scan.expect(" [")?;
    let ending: &[u8] = if scan.eat("LOST ") { b"EVENTS]" } else { b"EVENTS DROPPED]" };
    let count = scan.number();
    scan.spaces();
    (scan.0 == ending).then_some(Line::Loss { instance, cpu, count })
}

fn name_of(padded: &[u8]) -> &[u8] {
    match padded.trim_ascii_start() {
        b"<...>" => &[],
        name => name,
    }
}

/// A task's name may hold anything, so the dash after it is found by what follows.
#[inline]
fn event(text: &[u8]) -> Option<(Columns<'_>, &[u8])> {
    let usual = (text.get(COMM_WIDTH) == Some(&b'-')).then_some(COMM_WIDTH);
    let mut dashes = usual.into_iter().chain(memchr::memchr_iter(b'-', &text[..text.len().min(WIDEST_TASK)]));
    dashes.find_map(|dash| {
        let mut scan = Scan(&text[dash + 1..]);
        let columns = after_name(&mut scan)?;
        let (instance, comm) = split_instance(&text[..dash]);
        Some((Columns { instance, comm: name_of(comm), ..columns }, scan.0))
    })
}

/// `trace-cmd report` puts `instance: ` before the aligned name.
fn split_instance(start: &[u8]) -> (&[u8], &[u8]) {
    let parts = (start.len() > COMM_WIDTH).then(|| split(start.trim_ascii_start(), ": ")).flatten();
    let is_apart = |(instance, rest): &(&[u8], &[u8])| !instance.contains(&b' ') && rest.len() >= COMM_WIDTH;
    parts.filter(is_apart).unwrap_or((&[], start))
}

fn is_flag(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'.'
}

/// `TID (PID) [CPU] FLAGS TIME: `, or in the latency format `TID CPUFLAGS TIME: `.
#[inline]
fn after_name<'a>(scan: &mut Scan<'a>) -> Option<Columns<'a>> {
    let mut columns = Columns { tid: scan.id()?, ..UNKNOWN };
    (scan.spaces() > 0).then_some(())?;
    if scan.eat("(") {
        scan.take_while(|byte| matches!(byte, b' ' | b'-'));
        columns.pid = Some(scan.id().unwrap_or(-1));
        scan.expect(")")?;
        scan.spaces();
    }
    if scan.eat("[") {
        columns.cpu = scan.id()?;
        scan.expect("]")?;
        if scan.0.starts_with(b"-0x") {
            columns.flags = &scan.take_while(|byte| byte != b' ')[1..];
        }
        scan.spaces();
        if !scan.0.first()?.is_ascii_digit() {
            columns.flags = scan.take_while(is_flag);
        }
    } else {
        columns.cpu = scan.id()?;
        columns.flags = scan.take_while(is_flag);
        (3..=6).contains(&columns.flags.len()).then_some(())?;
    }
    scan.spaces();
    columns.time = Some(time(scan)?);
    // `trace-cmd report --ts-diff` adds the time since the last event.
    scan.attempt(|scan| {
        scan.expect(": (+")?;
        scan.number()?;
        scan.expect(")")
    })
    .or_else(|| scan.expect(":"))?;
    (scan.spaces() > 0 || scan.0.is_empty()).then_some(columns)
}

#[inline]
fn time(scan: &mut Scan<'_>) -> Option<Time> {
    let whole = scan.number()?;
    if scan.eat(".") {
        return whole.checked_mul(1_000_000_000)?.checked_add(scan.fraction(9)?).map(Time::Nanos);
    }
    if scan.eat("us") {
        // A sign for how long it is until the next event.
        scan.take_while(|byte| b" +!#*@$".contains(&byte));
        return whole.checked_mul(1000).map(Time::Nanos);
    }
    Some(Time::Count(whole))
}

/// The latency format with the option `verbose`: `NAME TID CPU FLAGS PREEMPT INDEX [STAMP] 1.234ms (+0.001ms): `.
fn verbose_event(text: &[u8]) -> Option<(Columns<'_>, &[u8])> {
    let (name, rest) = text.split_at_checked(COMM_WIDTH)?;
    let mut scan = Scan(rest);
    let mut word = || (scan.spaces() > 0).then(|| scan.take_while(|byte| byte != b' '));
    let tid = Scan(word()?).id()?;
    let cpu = Scan(word()?).id()?;
    let flags = word()?;
    hexadecimal(word()?).and(hexadecimal(word()?))?;
    let stamp = hexadecimal(word()?.strip_prefix(b"[")?.strip_suffix(b"]")?)?;
    let time =
        if word()?.ends_with(b"ms") { Time::Nanos(stamp.checked_mul(1000)?) } else { Time::Count(stamp) };
    word()?.strip_suffix(b"):")?;
    scan.spaces();
    Some((Columns { comm: name_of(name), tid, cpu, flags, time: Some(time), ..UNKNOWN }, scan.0))
}

/// `NAME-TID`, with spaces around it.
fn task(text: &[u8]) -> Option<Task<'_>> {
    let text = text.trim_ascii();
    let dash = memchr::memrchr(b'-', text)?;
    Some(Task { comm: name_of(&text[..dash]), tid: signed(&text[dash + 1..])?.try_into().ok()? })
}

fn graph_cpu(scan: &mut Scan<'_>) -> Option<i32> {
    scan.spaces();
    let cpu = scan.id()?;
    scan.expect(") ").map(|()| cpu)
}

/// ` 1)    <idle>-0    =>    shop-237`
fn switch(text: &[u8]) -> Option<Line<'_>> {
    let mut scan = Scan(text);
    let cpu = graph_cpu(&mut scan)?;
    let (from, to) = split(scan.0, " => ").filter(|_| scan.0.len() <= 3 * COMM_WIDTH)?;
    Some(Line::Switch { cpu, from: task(from)?, to: task(to)? })
}

/// Takes the next column of a graph, which ends with a bar, if `parse` knows it.
fn graph_column<'a, T>(scan: &mut Scan<'a>, parse: impl Fn(&'a [u8]) -> Option<T>) -> Option<T> {
    let start = &scan.0[..scan.0.len().min(2 * COMM_WIDTH)];
    let (bar, parsed) =
        memchr::memchr_iter(b'|', start).find_map(|bar| Some((bar, parse(&start[..bar])?)))?;
    scan.0 = &scan.0[bar + 1..];
    Some(parsed)
}

/// `TIME | CPU) TASK | FLAGS | `, each of which may be missing. The body starts with the duration, if that is shown.
fn graph(text: &[u8]) -> Option<Line<'_>> {
    let mut scan = Scan(text);
    let mut columns = UNKNOWN;
    let moment = |text: &[u8], is_relative: bool| {
        let mut scan = Scan(text.trim_ascii());
        match (time(&mut scan)?, scan.0) {
            (Time::Count(micros), b" us") if is_relative => micros.checked_mul(1000).map(Time::Nanos),
            (time @ Time::Nanos(_), []) if !is_relative => Some(time),
            _ => None,
        }
    };
    let absolute = graph_column(&mut scan, |text| moment(text, false));
    columns.time = absolute.or(graph_column(&mut scan, |text| moment(text, true)));
    columns.cpu = scan.attempt(graph_cpu).unwrap_or(-1);
    if let Some(Task { comm, tid }) = graph_column(&mut scan, task) {
        columns.comm = comm;
        columns.tid = tid;
    }
    let are_flags = |text: &&[u8]| (3..=6).contains(&text.len()) && text.iter().all(|&byte| is_flag(byte));
    columns.flags =
        graph_column(&mut scan, |text| Some(text.trim_ascii()).filter(are_flags)).unwrap_or_default();
    let body = scan.0.trim_ascii_end();
    let is_arrow = |arrow: &[u8]| body.trim_ascii_start().starts_with(arrow);
    if is_arrow(b"==========>") || is_arrow(b"<==========") {
        return Some(Line::Decoration);
    }
    let duration = graph::split_duration(body).map(|(duration, _)| duration);
    // A comment of the header may have a bar too, but no duration.
    let is_placed = columns.cpu >= 0 || columns.time.is_some() || columns.tid >= 0;
    let has_columns = is_placed || duration.is_some_and(|it| it.is_some() || !text.starts_with(b"#"));
    let is_call = || graph::comment(body).is_some() || Call::parse(body).is_some();
    (has_columns && is_call()).then_some(Line::Graph(columns, scan.0))
}
