//! Where text goes. As in Babeltrace, the file of `-w` is replaced at once, and grows as events come.

use std::{
    collections::HashSet,
    fs::File,
    path::{Path, PathBuf},
};

use tracebridge::{Error, GrowingFile, Result, codes};

pub enum Output {
    Stdout,
    File(PathBuf, File),
}

impl Output {
    /// Fails if `path` is one of `inputs`, or a file of a trace below them.
    pub fn open(path: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Stdout) };
        if inputs.iter().any(|input| is_read(path, input)) {
            let error = Error::invalid(codes::OUTPUT_IS_INPUT, "the output would replace an input");
            return Err(error.in_file(path).remedy("choose another name"));
        }
        let file = File::create(path).map_err(|error| Error::from(error).in_file(path))?;
        Ok(Self::File(path.to_owned(), file))
    }
}

/// Whether reading `input` uses the file at `path`, under whatever name.
fn is_read(path: &Path, input: &Path) -> bool {
    let identity = |path: &Path| GrowingFile::identity_at(path).ok().filter(|_| path.is_file());
    let own = identity(path);
    if own.is_none() {
        return false;
    }
    let mut pending = vec![if input == Path::new("-") { "/dev/stdin".into() } else { input.to_owned() }];
    if identity(&pending[0]) == own {
        return true;
    }
    let mut seen = HashSet::new();
    while let Some(folder) = pending.pop() {
        if !folder.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        let is_trace = folder.join("metadata").is_file();
        for entry in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if entry.is_dir() {
                pending.push(entry);
            } else if is_trace && identity(&entry) == own {
                return true;
            }
        }
    }
    false
}
