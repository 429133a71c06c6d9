//! The secret from which pseudonyms are made.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use blake2::{Blake2b512, Digest};

use crate::{
    diagnostics::{Error, Result},
    io::to_utf8,
};

/// A larger file is no key, and may be a device without an end.
const LARGEST_FILE: u64 = 1 << 20;
const REMEDY: &str = "make one with `head -c 32 /dev/urandom > FILE`";

/// The secret from which pseudonyms are made. The default is random, and its clones are the same.
#[derive(Clone, Default)]
pub struct Key {
    bytes: Arc<OnceLock<[u8; 64]>>,
    /// The file that it came from, which no output may replace.
    pub(crate) file: Option<PathBuf>,
}

impl Key {
    /// The key for `secret`, which may be of any length.
    pub fn new(secret: &[u8]) -> Self {
        Self { bytes: Arc::new(OnceLock::from(<[u8; 64]>::from(Blake2b512::digest(secret)))), file: None }
    }

    /// The key for the secret in a file. A byte order mark and white space around it do not count.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::from(error).in_file(path).remedy(REMEDY))?;
        let (text, _) = to_utf8(&bytes);
        let cause = match text.trim_ascii() {
            [] => "the key file is empty",
            _ if bytes.len() as u64 > LARGEST_FILE => "the key file is larger than 1 MiB",
            secret => return Ok(Self { file: Some(path.to_owned()), ..Self::new(secret) }),
        };
        Err(Error::usage(cause).in_file(path).remedy(REMEDY))
    }

    pub(super) fn bytes(&self) -> Result<&[u8; 64]> {
        if let Some(bytes) = self.bytes.get() {
            return Ok(bytes);
        }
        let mut random = [0; 64];
        getrandom::fill(&mut random).map_err(|cause| {
            Error::unsupported(format!("the system gives no random key: {cause}")).remedy("pass --key-file")
        })?;
        Ok(self.bytes.get_or_init(|| random))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Key").field("file", &self.file).finish_non_exhaustive()
    }
}
