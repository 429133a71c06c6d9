//! The events whose text is known, because `key=value` would not find their fields or would mistype them.

use super::{
    fields::{Fields, Kind},
    scan::{hexadecimal, is_word_byte, signed},
};

/// The kernel keeps so many bytes of a task's name.
pub const LONGEST_COMM: usize = 15;
/// Matching gives up after so many trials, which only text that is made to confuse it needs.
const MOST_TRIALS: u32 = 1000;

/// What a hole of a template takes.
#[derive(Clone, Copy, PartialEq)]
enum Hole {
    Decimal,
    Hex,
    /// A task's state, as letters or as a number.
    State,
    /// Hexadecimal numbers with commas between them.
    List,
    Comm,
    Text,
}

/// A literal text, and the field after it.
type Piece = (&'static str, &'static str, Hole);

use Hole::{Comm, Decimal, Hex, List, State, Text};

const SWITCH: [Piece; 7] = [
    ("prev_comm=", "prev_comm", Comm),
    (" prev_pid=", "prev_pid", Decimal),
    (" prev_prio=", "prev_prio", Decimal),
    (" prev_state=", "prev_state", State),
    (" ==> next_comm=", "next_comm", Comm),
    (" next_pid=", "next_pid", Decimal),
    (" next_prio=", "next_prio", Decimal),
];
/// As `trace-cmd report -R` prints it.
const RAW_SWITCH: [Piece; 7] = {
    let mut pieces = SWITCH;
    pieces[4].0 = " next_comm=";
    pieces
};
const SHORT_SWITCH: [Piece; 7] = [
    ("", "prev_comm", Comm),
    (":", "prev_pid", Decimal),
    (" [", "prev_prio", Decimal),
    ("] ", "prev_state", State),
    (" ==> ", "next_comm", Comm),
    (":", "next_pid", Decimal),
    (" [", "next_prio", Decimal),
];
const SHORT_WAKEUP: [Piece; 4] =
    [("", "comm", Comm), (":", "pid", Decimal), (" [", "prio", Decimal), ("] CPU:", "target_cpu", Decimal)];
const OLD_SHORT_WAKEUP: [Piece; 5] = [
    ("", "comm", Comm),
    (":", "pid", Decimal),
    (" [", "prio", Decimal),
    ("] success=", "success", Decimal),
    (" CPU:", "target_cpu", Decimal),
];
const FORK: [Piece; 4] = [
    ("comm=", "parent_comm", Comm),
    (" pid=", "parent_pid", Decimal),
    (" child_comm=", "child_comm", Comm),
    (" child_pid=", "child_pid", Decimal),
];
const NEW_TASK: [Piece; 4] = [
    ("pid=", "pid", Decimal),
    (" comm=", "comm", Comm),
    (" clone_flags=", "clone_flags", Hex),
    (" oom_score_adj=", "oom_score_adj", Decimal),
];
const RENAME: [Piece; 4] = [
    ("pid=", "pid", Decimal),
    (" oldcomm=", "oldcomm", Comm),
    (" newcomm=", "newcomm", Comm),
    (" oom_score_adj=", "oom_score_adj", Decimal),
];
const EXEC: [Piece; 3] =
    [("filename=", "filename", Text), (" pid=", "pid", Decimal), (" old_pid=", "old_pid", Decimal)];

/// The forms of the event `name`, each with the text that ends it.
fn forms(name: &[u8]) -> &'static [(&'static [Piece], &'static str)] {
    match name {
        b"sched_switch" => &[(&SWITCH, ""), (&SHORT_SWITCH, "]"), (&RAW_SWITCH, "")],
        b"sched_wakeup" | b"sched_wakeup_new" | b"sched_waking" => {
            &[(&SHORT_WAKEUP, ""), (&OLD_SHORT_WAKEUP, "")]
        }
        b"sched_process_exec" => &[(&EXEC, "")],
        b"sched_process_fork" => &[(&FORK, "")],
        b"task_newtask" => &[(&NEW_TASK, "")],
        b"task_rename" => &[(&RENAME, "")],
        b"sys_enter" => &[(&[("NR ", "id", Decimal), (" (", "args", List)], ")")],
        b"sys_exit" => &[(&[("NR ", "id", Decimal), (" = ", "ret", Decimal)], "")],
        b"irq_handler_entry" => &[(&[("irq=", "irq", Decimal), (" name=", "name", Text)], "")],
        b"workqueue_execute_start" | b"workqueue_execute_end" => {
            &[(&[("work struct ", "work", Text), (": function ", "function_symbol", Text)], "")]
        }
        b"console" => &[(&[("", "msg", Text)], "")],
        _ => &[],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    None,
    One,
    Several,
}

/// Adds the fields of `text`, if there is exactly one way to read it as a form of the event `name`.
pub fn put(name: &[u8], text: &[u8], fields: &mut Fields) -> Match {
    for &(pieces, ending) in forms(name) {
        let Some(text) = text.strip_suffix(ending.as_bytes()) else { continue };
        let mut search = Search { pieces, trial: [&[]; 8], found: [&[]; 8], matches: 0, trials: 0 };
        search.run(0, text);
        if search.matches > 1 || search.trials > MOST_TRIALS {
            return Match::Several;
        }
        if search.matches == 1 {
            pieces
                .iter()
                .zip(search.found)
                .for_each(|(&(_, name, hole), value)| _ = hole.put(name, value, fields));
            return Match::One;
        }
    }
    Match::None
}

struct Search<'a> {
    pieces: &'static [Piece],
    trial: [&'a [u8]; 8],
    found: [&'a [u8]; 8],
    matches: u32,
    trials: u32,
}

impl<'a> Search<'a> {
    /// Finds the ways in which the pieces from `index` on match all of `text`.
    fn run(&mut self, index: usize, text: &'a [u8]) {
        let Some(&(literal, _, hole)) = self.pieces.get(index) else {
            if text.is_empty() {
                self.found = self.trial;
                self.matches += 1;
            }
            return;
        };
        let Some(text) = text.strip_prefix(literal.as_bytes()) else { return };
        let run = |test: fn(u8) -> bool| text.iter().take_while(|&&byte| test(byte)).count();
        let following = self.pieces.get(index + 1).map(|piece| piece.0.as_bytes());
        let (least, most) = match hole {
            _ if following.is_none() => (text.len(), text.len()),
            Comm => (0, text.len().min(LONGEST_COMM)),
            Text | List => (0, text.len()),
            Decimal | Hex | State => {
                let length = run(|byte| is_word_byte(byte) || matches!(byte, b'-' | b'+' | b'|'));
                (length, length)
            }
        };
        for length in least..=most {
            let (value, rest) = text.split_at(length);
            if following.is_none_or(|next| rest.first() == next.first() && rest.starts_with(next))
                && hole.takes(value)
            {
                self.trials += 1;
                if self.trials > MOST_TRIALS {
                    return;
                }
                self.trial[index] = value;
                self.run(index + 1, rest);
            }
        }
    }
}

fn list(text: &[u8]) -> impl Iterator<Item = Option<u64>> + Clone {
    text.split(|&byte| byte == b',').map(|element| hexadecimal(element.trim_ascii_start()))
}

impl Hole {
    fn takes(self, value: &[u8]) -> bool {
        match self {
            Decimal => signed(value).is_some(),
            Hex => hexadecimal(value).is_some(),
            State => state(value).is_some(),
            List => list(value).all(|element| element.is_some()),
            Comm | Text => true,
        }
    }

    fn put(self, name: &str, value: &[u8], fields: &mut Fields) -> Option<()> {
        match self {
            Decimal => fields.signed(name, signed(value)?),
            Hex => fields.word(name, Kind::Hex, hexadecimal(value)?),
            State => fields.signed(name, state(value)?),
            List => fields.hex_list(name, list(value))?,
            Comm | Text => fields.text(name, value),
        }
        Some(())
    }
}

/// The number that Linux since 4.14 records for a state such as `S`, `D|K` or `R+`. Other letters are older kernels'.
fn state(text: &[u8]) -> Option<i64> {
    let bit = |letter: &u8| match letter {
        b'R' | b'|' => Some(0),
        b'S' => Some(1),
        b'D' => Some(2),
        b'T' => Some(4),
        b't' => Some(8),
        b'X' => Some(16),
        b'Z' => Some(32),
        b'P' | b'x' => Some(64),
        b'I' | b'K' | b'W' => Some(128),
        b'+' => Some(256),
        b'N' => Some(1024),
        _ => None,
    };
    signed(text).or_else(|| text.iter().try_fold(0, |state, letter| Some(state | bit(letter)?)))
}
