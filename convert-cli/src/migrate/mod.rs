//! Migrates an archive of traces to one format, and later checks it, searches it, or gives the originals back.
//!
//! ```
//! use tracebridge::migrate::{Fate, Migration, Verification};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (old, new) = (folder.path().join("old"), folder.path().join("new"));
//! # std::fs::create_dir(&old)?;
//! # std::fs::write(old.join("run.jsonl"), "{\"name\":\"start\",\"time\":1}\n{\"name\":\"stop\",\"time\":2}\n")?;
//! let mut migration = Migration::new(&old, &new, "parquet");
//! migration.copy_other = true;
//! let outcome = migration.run()?;
//! assert_eq!(outcome.worst(), Fate::Converted);
//! assert_eq!(outcome.entries[0].events, Some(2));
//!
//! let mut verification = Verification::new(&new);
//! verification.against = Some(old);
//! assert!(verification.run()?.problems.is_empty());
//! # Ok::<(), tracebridge::Error>(())
//! ```
//!
//! An output may be the only copy of its trace. So it is replaced only by one that holds all its
//! events; otherwise both stay, and both are listed.

// A run goes through these in turn: `history` (what earlier runs left), `discover` and `naming`
// (what there is to do), `settled` (what needs no work), `convert` and `action` (into a staging folder),
// `proof` and `placement` (what may be replaced, and where things go), `commit`, and `destination`
// (the lists).
mod action;
mod commit;
mod convert;
mod destination;
mod discover;
mod entry;
mod estimate;
mod files;
mod history;
mod links;
mod manifest;
mod migration;
mod naming;
mod optional;
mod originals;
mod outcome;
mod own_files;
mod owners;
mod parallel;
mod path;
mod placement;
mod problem;
mod proof;
mod restore;
mod run;
mod search;
mod settled;
mod shard;
#[cfg(test)]
mod tests;
mod verification;

pub use self::{
    entry::{Entry, Fate, Pack},
    files::FileRecord,
    migration::Migration,
    outcome::{Forecast, Outcome, Progress},
    path::RelativePath,
    problem::Problem,
    restore::{Likeness, Restoration, Restored},
    search::{Found, Search},
    shard::Shard,
    verification::{Verdict, Verification},
};
