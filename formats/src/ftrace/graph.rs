//! The calls of `function_graph`, which become entries and exits as in trace.dat.

use rustc_hash::FxHashMap;

use super::scan::{Scan, split};

/// Open calls that are remembered, to name their exits. With more, all are forgotten.
const MOST_OPEN: usize = 1 << 18;
/// The kernel's limit on a symbol's name.
const LONGEST_NAME: usize = 512;

/// One line of a graph.
#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub step: Step,
    /// Empty if an exit does not say.
    pub name: &'a [u8],
    pub depth: i64,
    /// In nanoseconds.
    pub duration: Option<u64>,
    /// Its arguments or its comment, such as the returned value.
    pub note: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Entry,
    Exit,
    /// Both, with no call between them.
    Leaf,
}

/// Splits `+ 35.653 us | REST`. The duration may be blank.
pub fn split_duration(body: &[u8]) -> Option<(Option<u64>, &[u8])> {
    let mut scan = Scan(body);
    scan.take_while(|byte| b" +!#*@$".contains(&byte));
    let duration = scan.attempt(|scan| {
        let micros = scan.number()?;
        let nanos = if scan.eat(".") { scan.fraction(3).unwrap_or(0) } else { 0 };
        scan.spaces();
        scan.expect("us")?;
        micros.checked_mul(1000)?.checked_add(nanos)
    });
    scan.spaces();
    scan.expect("|").map(|()| (duration, scan.0))
}

/// What is inside `/* ... */`, if `body` is such a line. It is an event among the calls.
pub fn comment(body: &[u8]) -> Option<&[u8]> {
    let text = split_duration(body).map_or(body, |(_, text)| text).trim_ascii().strip_prefix(b"/* ")?;
    Some(text.strip_suffix(b"*/").map_or(text, |text| text.strip_suffix(b" ").unwrap_or(text)))
}

impl<'a> Call<'a> {
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let (duration, text) = split_duration(body).unwrap_or((None, body));
        let mut scan = Scan(text.trim_ascii_end());
        let depth = (scan.spaces().saturating_sub(2) / 2) as i64;
        let (code, remark) = match split(scan.0, " /* ") {
            Some((code, remark)) => (code, remark.strip_suffix(b"*/")?.trim_ascii()),
            None => (scan.0, &[][..]),
        };
        if code.starts_with(b"}") {
            let name = Scan(remark).take_while(|byte| byte != b' ');
            let name = if name.contains(&b'=') { &[] } else { name };
            return Some(Self {
                step: Step::Exit,
                name,
                depth,
                duration,
                note: remark[name.len()..].trim_ascii(),
            });
        }
        let (name, rest) = split(code, "(")?;
        let (arguments, ending) = rest.split_at(memchr::memrchr(b')', rest)?);
        let step = match ending {
            [b')', b' ', b'{', ..] => Step::Entry,
            [b')', b';', ..] => Step::Leaf,
            _ => return None,
        };
        let note = match (arguments, remark) {
            ([], note) | (note, []) => note,
            _ => &scan.0[name.len()..],
        };
        Some(Self { step, name, depth, duration, note })
    }
}

/// A thread, or a CPU for its idle task and for one that is not known.
pub type Owner = (i32, i32);

pub fn owner(tid: i32, cpu: i32) -> Owner {
    (tid, if tid > 0 { -1 } else { cpu })
}

#[derive(Default)]
struct Stack {
    /// The depth, the name and the time of each open call.
    calls: Vec<(i64, Vec<u8>, u64)>,
    /// The time of its latest entry or exit.
    now: u64,
}

/// The open calls of all threads.
#[derive(Default)]
pub struct Stacks {
    stacks: FxHashMap<Owner, Stack>,
    open: usize,
}

impl Stacks {
    fn of(&mut self, owner: Owner) -> &mut Stack {
        if self.open.max(self.stacks.len()) >= MOST_OPEN {
            *self = Self::default();
        }
        self.stacks.entry(owner).or_default()
    }

    /// The time of the next event of `owner`, which is printed with `time`.
    ///
    /// Times are cut to microseconds and durations are not, so the last exit may seem later. Without
    /// times, each thread's calls are laid end to end.
    pub fn time(&mut self, owner: Owner, time: Option<u64>) -> u64 {
        let stack = self.of(owner);
        stack.now = match time {
            Some(time) if !(time..time.saturating_add(1000)).contains(&stack.now) => time,
            _ => stack.now,
        };
        stack.now
    }

    /// Notes an entry, and returns its time.
    pub fn enter(&mut self, owner: Owner, call: &Call<'_>, time: Option<u64>) -> u64 {
        let time = self.time(owner, time);
        let calls = &mut self.of(owner).calls;
        let before = calls.len();
        while calls.pop_if(|(depth, ..)| *depth >= call.depth).is_some() {}
        calls.push((call.depth, call.name[..call.name.len().min(LONGEST_NAME)].to_vec(), time));
        let after = calls.len();
        self.open = self.open + after - before;
        time
    }

    /// Notes an exit, and returns its time and the name of its entry.
    pub fn exit(&mut self, owner: Owner, call: &Call<'_>, time: Option<u64>) -> (u64, Vec<u8>) {
        self.time(owner, time);
        let stack = self.of(owner);
        let before = stack.calls.len();
        while stack.calls.pop_if(|(depth, ..)| *depth > call.depth).is_some() {}
        let entry = stack.calls.pop_if(|(depth, ..)| *depth == call.depth);
        if let Some((start, duration)) = entry.as_ref().map(|entry| entry.2).zip(call.duration) {
            let end = start.saturating_add(duration);
            // The duration is more exact than a printed time, as long as the two agree.
            if time.is_none_or(|time| end < time.saturating_add(1000)) {
                stack.now = stack.now.max(end);
            }
        }
        let (now, after) = (stack.now, stack.calls.len());
        self.open -= before - after;
        (now, entry.map(|(_, name, _)| name).unwrap_or_default())
    }
}
