//! Which numbers are plotted, and how they are picked out of an event.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tracebridge_core::{
    Error, Result, codes,
    model::{Base, Field, Meaning, Type},
    values::Cursor,
};

use super::{Number, arguments::Argument};

/// The most counters that `auto` plots, and the most that it considers or a user can ask for.
const MOST_CHOSEN: usize = 16;
const MOST_COUNTERS: usize = 4096;
/// How many elements of a list `auto` considers, and how many a user can ask for.
const ELEMENTS_CONSIDERED: u64 = 2;
const ELEMENTS_NAMED: u64 = 64;
/// Paths of one class that are tried, since lists in lists multiply them.
const MOST_PATHS: usize = 1 << 16;

/// Words that mark a number as a name for something, rather than an amount.
const IDENTIFIERS: &str = "addr address bank code cpu fd flags generation hash id idx index kind line \
    mode pc pid port ptr row seed set state tid type uid way";

#[derive(Debug)]
enum Choice {
    /// Every amount is tallied, until the survey ends.
    Undecided,
    /// The counters so far are all that there will be.
    Chosen,
    /// The user's patterns, and whether each has matched.
    Patterns(Vec<(String, bool)>),
}

/// The counters so far. Classes with one name share them.
#[derive(Debug)]
pub(super) struct Counters {
    choice: Choice,
    /// The name of the class and the path of the field, for each counter.
    names: Vec<(String, String)>,
    ids: FxHashMap<(String, String), usize>,
    names_classes: bool,
}

/// Picks the counters' values out of the events of one class.
#[derive(Debug, Default)]
pub(super) struct Picker(Vec<Pick>);

#[derive(Debug)]
enum Pick {
    Skip(Type),
    Number(usize, Type),
    Members(Vec<Pick>),
    Options(Vec<Pick>),
    /// An array with its count, or a list or an optional.
    Elements {
        count: Option<u64>,
        length_counter: Option<usize>,
        first: Vec<Pick>,
        element: Type,
    },
}

/// What the survey saw of one counter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    samples: u64,
    last: f64,
    rises: u64,
    falls: u64,
    is_huge: bool,
    digest: u64,
}

impl Counters {
    /// The counters for the value of the option `counters`.
    pub fn new(option: Option<&str>) -> Result<Self> {
        let choice = match option.unwrap_or("auto") {
            "auto" => Choice::Undecided,
            "none" => Choice::Patterns(Vec::new()),
            list if list.split(',').any(|pattern| pattern.trim().is_empty()) => {
                let cause = format!("option `counters` is `{list}`, which has an empty name");
                return Err(Error::usage(cause).remedy("write auto, none or FIELD,FIELD"));
            }
            list => {
                Choice::Patterns(list.split(',').map(|pattern| (pattern.trim().to_owned(), false)).collect())
            }
        };
        Ok(Self { choice, names: Vec::new(), ids: FxHashMap::default(), names_classes: true })
    }

    /// The name of a counter's track: as little of the end of its path as tells it from the others,
    /// since viewers cut long names in the middle.
    pub fn label(&self, counter: usize) -> String {
        let (class, path) = &self.names[counter];
        let is_shared = |tail: &str| {
            let others = self.names.iter().enumerate().filter(|&(other, _)| other != counter);
            others.flat_map(|(_, (_, path))| tails(path)).any(|other| other == tail)
        };
        let telling = tails(path).rev().find(|tail| tail.len() > 2 && *tail != "length" && !is_shared(tail));
        let (tail, is_message) = (telling.unwrap_or(path), class.contains('{'));
        if is_shared(tail) || (self.names_classes && !is_message) {
            format!("{tail} ({class})")
        } else {
            tail.to_owned()
        }
    }

    /// The picker for the class called `class`.
    pub fn picker(&mut self, class: &str, arguments: &[Argument]) -> Picker {
        let is_asked = matches!(self.choice, Choice::Patterns(_));
        let mut compiler = Compiler { counters: self, class, paths_left: MOST_PATHS };
        let picks = arguments.iter().map(|argument| match &argument.key {
            Some(key) if is_asked || argument.is_candidate => compiler.pick(key, &argument.ty),
            _ => Pick::Skip(argument.ty.clone()),
        });
        Picker(without_last_skips(picks.collect()))
    }

    /// Ends the survey. Without a choice by the user, a trace that has no slices gets the
    /// shallowest amounts that vary.
    pub fn settle(&mut self, tallies: &[Tally], has_slices: bool, names_classes: bool) {
        self.names_classes = names_classes;
        if !matches!(self.choice, Choice::Undecided) {
            return;
        }
        let tallied = self.names.iter().zip(tallies).filter(|_| !has_slices);
        let mut varied: Vec<_> = tallied.filter(|(_, tally)| tally.is_worth_a_plot()).collect();
        varied.retain(|((class, path), _)| !self.lies_in_changing_list(class, path, tallies));
        varied.sort_by_key(|((_, path), _)| path.matches(['.', '[']).count());
        // A record often repeats a number elsewhere, perhaps rounded.
        let (mut series, mut endings) = (FxHashSet::default(), FxHashSet::default());
        varied.retain(|((class, path), tally)| {
            let ending: Vec<_> = path.rsplit('.').take(3).collect();
            series.insert(tally.digest) && endings.insert((class, ending))
        });
        self.names = varied.into_iter().take(MOST_CHOSEN).map(|(name, _)| name.clone()).collect();
        self.ids = self.names.iter().cloned().zip(0..).collect();
        self.choice = Choice::Chosen;
    }

    /// A warning for each of the user's patterns that matched nothing.
    pub fn unused(&self) -> impl Iterator<Item = Error> {
        let patterns = if let Choice::Patterns(patterns) = &self.choice { &patterns[..] } else { &[] };
        patterns.iter().filter(|(_, matched)| !matched).map(|(pattern, _)| {
            Error::invalid(
                codes::NO_MATCH,
                format!("option `counters`: no event has a number called `{pattern}`"),
            )
            .remedy("`tracebridge cat` shows the fields")
        })
    }

    /// An index into a list that grows and shrinks does not follow one thing.
    fn lies_in_changing_list(&self, class: &str, path: &str, tallies: &[Tally]) -> bool {
        path.match_indices('[').any(|(at, _)| {
            let length = self.ids.get(&(class.to_owned(), format!("{}.length", &path[..at])));
            length.and_then(|&id| tallies.get(id)).is_some_and(|tally| tally.rises + tally.falls > 0)
        })
    }

    /// The counter for a number, if it is wanted.
    fn counter(&mut self, class: &str, path: &str, is_amount: bool) -> Option<usize> {
        let name = (class.to_owned(), path.to_owned());
        let is_wanted = match &mut self.choice {
            Choice::Undecided => is_amount,
            Choice::Chosen => self.ids.contains_key(&name),
            Choice::Patterns(patterns) => {
                let full = format!("{class}.{path}");
                let matching = patterns.iter_mut().filter(|(pattern, _)| matches_tail(pattern, &full));
                matching.map(|(_, matched)| *matched = true).count() > 0
            }
        };
        if is_wanted && !self.ids.contains_key(&name) && self.names.len() < MOST_COUNTERS {
            self.ids.insert(name.clone(), self.names.len());
            self.names.push(name.clone());
        }
        self.ids.get(&name).copied().filter(|_| is_wanted)
    }
}

struct Compiler<'a> {
    counters: &'a mut Counters,
    class: &'a str,
    paths_left: usize,
}

impl Compiler<'_> {
    fn pick(&mut self, path: &str, ty: &Type) -> Pick {
        self.paths_left = self.paths_left.saturating_sub(1);
        let pick = match ty {
            _ if self.paths_left == 0 => None,
            Type::Bool | Type::Integer(_) | Type::Float(_) => {
                let counter = self.counters.counter(self.class, path, is_amount(path, ty));
                counter.map(|counter| Pick::Number(counter, ty.clone()))
            }
            Type::Text | Type::Blob | Type::Dynamic => None,
            Type::Struct(fields) => self.members(path, fields).map(Pick::Members),
            Type::Variant(options) => self.members(path, options).map(Pick::Options),
            Type::Array(element, count) => self.elements(path, element, Some(*count)),
            Type::List(element) => self.elements(path, element, None),
            Type::Optional(element) => {
                let first = without_last_skips(vec![self.pick(path, element)]);
                let element = (!first.is_empty()).then(|| (**element).clone());
                element.map(|element| Pick::Elements { count: None, length_counter: None, first, element })
            }
        };
        pick.unwrap_or_else(|| Pick::Skip(ty.clone()))
    }

    fn members(&mut self, path: &str, fields: &[Field]) -> Option<Vec<Pick>> {
        let picks = fields.iter().map(|field| self.pick(&format!("{path}.{}", field.name), &field.ty));
        Some(picks.collect::<Vec<_>>()).filter(|picks| !picks.iter().all(Pick::is_skip))
    }

    fn elements(&mut self, path: &str, element: &Type, count: Option<u64>) -> Option<Pick> {
        let length = format!("{path}.length");
        let length_counter =
            if count.is_none() { self.counters.counter(self.class, &length, true) } else { None };
        let is_named = matches!(&self.counters.choice, Choice::Patterns(patterns) if !patterns.is_empty());
        let most = if is_named { ELEMENTS_NAMED } else { ELEMENTS_CONSIDERED };
        let first =
            (0..most.min(count.unwrap_or(most))).map(|index| self.pick(&format!("{path}[{index}]"), element));
        let first = without_last_skips(first.collect());
        (length_counter.is_some() || !first.is_empty()).then(|| Pick::Elements {
            count,
            length_counter,
            first,
            element: element.clone(),
        })
    }
}

fn without_last_skips(mut picks: Vec<Pick>) -> Vec<Pick> {
    while picks.pop_if(|pick| pick.is_skip()).is_some() {}
    picks
}

/// Whether a number measures something, as far as its name and type tell.
fn is_amount(path: &str, ty: &Type) -> bool {
    let name = path.rsplit('.').next().unwrap_or(path);
    let last_word = name.rsplit(['_', ' ', '-']).next().unwrap_or(name).to_ascii_lowercase();
    let is_plain = match ty {
        Type::Integer(integer) => integer.base == Base::Decimal && integer.meaning == Meaning::Number,
        _ => matches!(ty, Type::Float(_)),
    };
    // Tracers start the name of a field that only holds another's length with an underscore.
    is_plain && !name.starts_with('_') && !IDENTIFIERS.split(' ').any(|word| word == last_word)
}

/// A path, and what follows each of its dots.
fn tails(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    [path].into_iter().chain(path.match_indices('.').map(|(at, _)| &path[at + 1..]))
}

/// Whether `pattern` matches one of the [`tails`] of `path`.
fn matches_tail(pattern: &str, path: &str) -> bool {
    tails(path).any(|tail| {
        let Some((first, later)) = pattern.split_once('*') else { return pattern == tail };
        let (middle, last) = later.rsplit_once('*').unwrap_or(("", later));
        let inside = tail.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        let after = |rest: &'_ str, piece| rest.find(piece).map(|at| at + str::len(piece));
        inside.is_some_and(|inside| {
            middle.split('*').try_fold(0, |at, piece| Some(at + after(&inside[at..], piece)?)).is_some()
        })
    })
}

impl Picker {
    /// Calls `found` with each counter that has a finite value in an event.
    #[inline]
    pub fn each(&self, values: &[u8], mut found: impl FnMut(usize, Number)) {
        let mut cursor = Cursor::new(values);
        for pick in &self.0 {
            // Most are skips, which are not worth a call.
            if let Pick::Skip(ty) = pick { _ = cursor.skip(ty) } else { pick.run(&mut cursor, &mut found) }
        }
    }
}

impl Pick {
    fn is_skip(&self) -> bool {
        matches!(self, Self::Skip(_))
    }

    fn run(&self, cursor: &mut Cursor<'_>, found: &mut impl FnMut(usize, Number)) {
        match self {
            Self::Skip(ty) => _ = cursor.skip(ty),
            Self::Number(counter, ty) => {
                Number::of(ty, cursor.word()).into_iter().for_each(|value| found(*counter, value))
            }
            Self::Members(picks) => picks.iter().for_each(|pick| pick.run(cursor, found)),
            Self::Options(picks) => {
                picks.get(cursor.word() as usize).into_iter().for_each(|pick| pick.run(cursor, found))
            }
            Self::Elements { count, length_counter, first, element } => {
                let count = count.unwrap_or_else(|| cursor.word());
                if let Some(counter) = length_counter {
                    found(*counter, Number::Integer(count as i64));
                }
                first.iter().take(count as usize).for_each(|pick| pick.run(cursor, found));
                cursor.skip_elements(element, count.saturating_sub(first.len() as u64));
            }
        }
    }
}

impl Tally {
    pub fn add(&mut self, number: Number) {
        let value = match number {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        };
        self.rises += u64::from(self.samples > 0 && value > self.last);
        self.falls += u64::from(self.samples > 0 && value < self.last);
        self.is_huge |= matches!(number, Number::Integer(_)) && value.abs() >= f64::from(i32::MAX);
        self.digest = hash((self.digest, value.to_bits()));
        (self.samples, self.last) = (self.samples + 1, value);
    }

    /// It varies, but is not a serial number, a clock, a hash or an address.
    fn is_worth_a_plot(&self) -> bool {
        let only_rises = self.rises * 10 >= self.samples.saturating_sub(1) * 9;
        self.rises + self.falls > 0 && !only_rises && !self.is_huge
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
