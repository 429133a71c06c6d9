//! A stable split of an archive among runs that share nothing but the file system.

use std::{fmt, str::FromStr};

use blake2::{Blake2b512, Digest};
use serde::{Deserialize, Serialize};

const FROM_ZERO: &str = "`slurm/N` takes the task's id for the shard, and shards count from 1, but this array \
                         starts at 0, so no task does shard N; submit it with --array=1-N, or pass `--shard slurm`";

/// One of several parts of a migration. It parses from `K/N`, `slurm`, `slurm/N` or `kubernetes/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub(super) number: u64,
    pub(super) count: u64,
}

impl Shard {
    /// All of the work.
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Part `number` of `count`, if `number` is from 1 to `count`.
    pub fn new(number: u64, count: u64) -> Option<Self> {
        (1..=count).contains(&number).then_some(Self { number, count })
    }

    /// Whether the trace or file at this relative path is this shard's to do.
    pub(super) fn owns(self, source: &[u8]) -> bool {
        if self == Self::WHOLE {
            return true;
        }
        let hash = Blake2b512::digest(source);
        u64::from_le_bytes(std::array::from_fn(|index| hash[index])) % self.count == self.number - 1
    }

    /// What goes into the names of this shard's own files.
    pub(super) fn infix(self) -> String {
        if self == Self::WHOLE { String::new() } else { format!(".{}-of-{}", self.number, self.count) }
    }

    /// The shard whose file is called `name`, if that is `prefix`, an infix and `suffix`.
    pub(super) fn of_file(name: &str, prefix: &str, suffix: &str) -> Option<Self> {
        match name.strip_prefix(prefix)?.strip_suffix(suffix)? {
            "" => Some(Self::WHOLE),
            infix => infix
                .strip_prefix('.')?
                .replace("-of-", "/")
                .parse()
                .ok()
                .filter(|shard: &Self| shard.infix() == infix),
        }
    }

    fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let number_in = |name: &str| variable(name).and_then(|value| value.trim().parse::<u64>().ok());
        let needed =
            |name: &str| number_in(name).ok_or_else(|| format!("the variable {name} holds no number here"));
        let (which, count) = text.split_once('/').map_or((text, None), |(which, count)| (which, Some(count)));
        let usage = || "write it as K/N with K from 1 to N, as `slurm`, or as `kubernetes/N`".to_owned();
        let count = count.map(|count| count.parse::<u64>().map_err(|_| usage())).transpose()?;
        let (number, count) = match which {
            // With a count, a task keeps its shard when it is submitted again on its own.
            "slurm" if count.is_some() => match needed("SLURM_ARRAY_TASK_ID")? {
                0 => return Err(FROM_ZERO.to_owned()),
                id => (id, count),
            },
            "slurm" => {
                let rank = needed("SLURM_ARRAY_TASK_ID")?.saturating_sub(needed("SLURM_ARRAY_TASK_MIN")?);
                (
                    rank / number_in("SLURM_ARRAY_TASK_STEP").unwrap_or(1).max(1) + 1,
                    Some(needed("SLURM_ARRAY_TASK_COUNT")?),
                )
            }
            "kubernetes" | "k8s" => (needed("JOB_COMPLETION_INDEX")?.saturating_add(1), count),
            number => (number.parse().map_err(|_| usage())?, count),
        };
        count.and_then(|count| Self::new(number, count)).ok_or_else(usage)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, |name| std::env::var(name).ok())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedulers_give_the_shard() {
        let variables = [
            ("SLURM_ARRAY_TASK_ID", "4"),
            ("SLURM_ARRAY_TASK_MIN", "0"),
            ("SLURM_ARRAY_TASK_STEP", "2"),
            ("SLURM_ARRAY_TASK_COUNT", "5"),
            ("JOB_COMPLETION_INDEX", "0"),
        ];
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        for (text, shard) in [("2/3", "2/3"), ("slurm", "3/5"), ("slurm/8", "4/8"), ("kubernetes/6", "1/6")] {
            assert_eq!(Shard::parse(text, variable).unwrap().to_string(), shard);
        }
        let first_task = |_: &str| Some("0".to_owned());
        assert!(Shard::parse("slurm/8", first_task).unwrap_err().contains("--array=1-N"));
        for text in ["0/3", "4/3", "2", "kubernetes", "1/0"] {
            assert!(Shard::parse(text, variable).is_err(), "{text}");
        }
    }

    #[test]
    fn the_split_never_changes() {
        // `printf run | b2sum` starts with 5b3206295b6176da.
        let owners: Vec<_> = (1..=7).filter(|&number| Shard { number, count: 7 }.owns(b"run")).collect();
        assert_eq!(owners, [3]);
    }
}
