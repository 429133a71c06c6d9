//! Which classes are the entry and the exit of one slice.

use rustc_hash::FxHashMap;
use tracebridge_core::{Error, Result, codes};

/// How the slices of a rule behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    /// Never inside another of its kind, so a new one shows that the last one's exit is missing.
    SystemCall,
    /// Named by its address.
    Function,
    /// Belongs to the CPU, not to the thread that it interrupts.
    Interrupt,
    /// Nests within its thread.
    Nested,
    /// Joined by a field's value, in any order and across threads.
    Keyed,
}

const KERNEL_AND_FUNCTIONS: [(Family, &str); 12] = [
    (Family::SystemCall, "syscall_entry_*..syscall_exit_*"),
    (Family::SystemCall, "compat_syscall_entry_*..compat_syscall_exit_*"),
    (Family::SystemCall, "syscalls:sys_enter_*..syscalls:sys_exit_*"),
    (Family::SystemCall, "raw_syscalls:sys_enter..raw_syscalls:sys_exit"),
    (Family::SystemCall, "sys_enter..sys_exit"),
    (Family::Function, "lttng_ust_cyg_profile:func_entry..lttng_ust_cyg_profile:func_exit@addr"),
    (Family::Function, "lttng_ust_cyg_profile_fast:func_entry..lttng_ust_cyg_profile_fast:func_exit@addr"),
    (Family::Interrupt, "irq_handler_entry..irq_handler_exit"),
    (Family::Interrupt, "irq:irq_handler_entry..irq:irq_handler_exit"),
    (Family::Interrupt, "irq_softirq_entry..irq_softirq_exit"),
    (Family::Interrupt, "irq:softirq_entry..irq:softirq_exit"),
    (Family::Interrupt, "softirq_entry..softirq_exit"),
];

/// LTTng's names before 2.6. Firmware has events called `sys_*` too, so only kernels get this rule.
const OLD_SYSTEM_CALLS: &str = "sys_*..exit_syscall";

#[derive(Debug)]
struct Rule {
    text: String,
    entry: String,
    exit: String,
    key: Option<String>,
    family: Family,
    /// Whether the user gave it, and it has yet to match an entry and an exit.
    awaits: [bool; 2],
}

/// The part that one class has in a pair.
#[derive(Clone, Debug)]
pub(super) struct Pairing {
    pub is_entry: bool,
    /// The same for an entry and its exits.
    pub pair: u32,
    pub family: Family,
    /// The name of the slice.
    pub name: String,
    /// The field whose value must be the same at both ends.
    pub key: Option<String>,
}

/// The user's rules, then the built-in ones.
#[derive(Debug)]
pub(super) struct Rules {
    rules: Vec<Rule>,
    /// A number for each rule and text that its `*` stood for.
    pairs: FxHashMap<(usize, String), u32>,
}

impl Rules {
    /// The rules for the value of the option `pair`.
    pub fn new(option: Option<&str>) -> Result<Self> {
        let given: Vec<_> = option.into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
        let mut rules = Vec::new();
        for text in given.iter().filter(|&&text| text != "none") {
            let family = if text.contains('@') { Family::Keyed } else { Family::Nested };
            rules.push(Rule { awaits: [true; 2], ..Rule::parse(family, text)? });
        }
        if !given.contains(&"none") {
            for (family, text) in
                KERNEL_AND_FUNCTIONS.into_iter().chain([(Family::SystemCall, OLD_SYSTEM_CALLS)])
            {
                rules.push(Rule::parse(family, text)?);
            }
        }
        Ok(Self { rules, pairs: FxHashMap::default() })
    }

    /// The part of the class called `name`, by the first rule that matches it.
    pub fn pairing(&mut self, name: &str, is_kernel: bool) -> Option<Pairing> {
        let rules = self.rules.iter_mut().enumerate();
        let (index, rule, is_entry, stem) = rules
            .filter(|(_, rule)| is_kernel || rule.text != OLD_SYSTEM_CALLS)
            .find_map(|(index, rule)| {
                let (is_entry, stem) = rule.side_of(name)?;
                Some((index, rule, is_entry, stem))
            })?;
        rule.awaits[usize::from(is_entry)] = false;
        let shared = if rule.entry.contains('*') && rule.exit.contains('*') { stem } else { "" };
        let next = self.pairs.len() as u32;
        let pair = *self.pairs.entry((index, shared.to_owned())).or_insert(next);
        let name = [stem, rule.common_name(), name].into_iter().find(|name| !name.is_empty());
        let name = name.unwrap_or_default().to_owned();
        Some(Pairing { is_entry, pair, family: rule.family, name, key: rule.key.clone() })
    }

    /// The warning for a class that lacks the field that its rule names.
    pub fn missing_key(class: &str, key: &str) -> Error {
        let cause = format!("`{class}` has no number or text called `{key}`, so it is not paired");
        Error::invalid(codes::NO_MATCH, cause).remedy("name a field that the entry and the exit both have")
    }

    /// A warning for each of the user's rules that joined nothing.
    pub fn unused(&self) -> impl Iterator<Item = Error> {
        self.rules.iter().filter(|rule| rule.awaits.contains(&true)).map(|rule| {
            let pattern = if rule.awaits[1] { &rule.entry } else { &rule.exit };
            Error::invalid(codes::NO_MATCH, format!("option `pair`: no event is called `{pattern}`"))
                .remedy("`tracebridge info` lists the names")
        })
    }
}

impl Rule {
    fn parse(family: Family, text: &str) -> Result<Self> {
        let (names, key) = text.rsplit_once('@').map_or((text, None), |(names, key)| (names, Some(key)));
        let is_pattern = |side: &str| !side.is_empty() && side.matches('*').count() <= 1;
        let sides = names.split_once("..");
        let (entry, exit) = sides
            .filter(|&(entry, exit)| is_pattern(entry) && is_pattern(exit) && entry != exit && key != Some(""))
            .ok_or_else(|| {
                Error::usage(format!("option `pair` cannot hold `{text}`")).remedy(
                    "write ENTRY..EXIT or ENTRY..EXIT@FIELD, with two different names and at most one `*` in each",
                )
            })?;
        let (text, key) = (text.to_owned(), key.map(str::to_owned));
        Ok(Self { text, entry: entry.to_owned(), exit: exit.to_owned(), key, family, awaits: [false; 2] })
    }

    /// Whether `name` is an entry, and what the `*` stands for. The closer pattern wins, so that
    /// `*..*_done` works.
    fn side_of<'a>(&self, name: &'a str) -> Option<(bool, &'a str)> {
        let sides = [(true, &self.entry), (false, &self.exit)].into_iter();
        let matches = sides.filter_map(|(is_entry, pattern)| Some((is_entry, stem(pattern, name)?)));
        matches.min_by_key(|(_, stem)| stem.len())
    }

    /// The whole words with which both names start.
    fn common_name(&self) -> &str {
        let shared = self.entry.char_indices().zip(self.exit.chars()).take_while(|((_, a), b)| a == b);
        let end = shared.filter(|((_, letter), _)| !letter.is_alphanumeric()).last();
        &self.entry[..end.map_or(0, |((at, _), _)| at)]
    }
}

/// What the one `*` of `pattern` stands for in `name`, if they match.
fn stem<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((before, after)) => name.strip_prefix(before)?.strip_suffix(after),
        None => (pattern == name).then_some(""),
    }
}
