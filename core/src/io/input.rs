//! What a format is given to read, and the two ways in which it gets the bytes.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    ByteWindow, Datagrams, ReadAt, Streamed, Url,
    pipe::Pipe,
    replay::{Replay, Spill},
    streamed::Tally,
    text,
    window::Supply,
};
use crate::{
    diagnostics::{Error, Result},
    format::ReadContext,
};

/// A file or folder to read. Archives have been unpacked by now.
///
/// If the format's [`crate::Access`] allows, it can also be a pipe, a compressed file or bytes in
/// memory. Then its path is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Where the bytes are.
    pub path: PathBuf,
    /// What the user calls it, for messages.
    pub name: PathBuf,
    pub(crate) streamed: Option<Streamed>,
    pub(crate) pieces: Vec<Input>,
    /// Sorted.
    pub(crate) left_out: Vec<PathBuf>,
    /// Present if it is a capture: one that is followed, or at a URL.
    pub(crate) capture: Option<Capture>,
}

/// What is special about a capture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capture {
    /// If its format has to connect by itself.
    pub(crate) url: Option<Url>,
    pub(crate) datagrams: Option<Datagrams>,
}

/// What a window shows of the bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    Bytes,
    Text,
}

impl Input {
    /// The input at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            name: path.clone(),
            path,
            streamed: None,
            pieces: Vec::new(),
            left_out: Vec::new(),
            capture: None,
        }
    }

    pub(crate) fn streamed(name: &Path, streamed: Streamed) -> Self {
        Self { name: name.to_owned(), streamed: Some(streamed), ..Self::new("") }
    }

    /// The input at `path`, which lies inside this one.
    pub(crate) fn inner(&self, path: &Path) -> Self {
        Self { name: self.name_of(path), ..Self::new(path) }
    }

    /// If there are any: read these in its stead, as if they lay side by side in one folder.
    #[doc(hidden)]
    pub fn pieces(&self) -> &[Input] {
        &self.pieces
    }

    /// Whether the `folder` below this one is to be passed over, because it is read on its own.
    #[doc(hidden)]
    pub fn leaves_out(&self, folder: &Path) -> bool {
        self.left_out.binary_search_by(|path| path.as_path().cmp(folder)).is_ok()
    }

    /// Opens it as a file.
    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| Error::from(error).in_file(&self.name))
    }

    /// Opens it to be read at any offset.
    pub fn read_at(&self) -> Result<ReadAt> {
        match self.streamed.as_ref().and_then(Streamed::memory) {
            Some(bytes) => Ok(ReadAt::of_memory(Arc::clone(bytes))),
            None => ReadAt::open(&self.path).map_err(|error| error.in_file(&self.name)),
        }
    }

    /// Opens it to be read forwards. A pipe allows that only once.
    pub fn window(&self, context: &ReadContext) -> Result<ByteWindow> {
        self.view(View::Bytes, context)
    }

    /// Like [`Input::window`] for text: a byte order mark is dropped, and UTF-16 becomes UTF-8,
    /// with NUL where it is broken.
    pub fn text_window(&self, context: &ReadContext) -> Result<ByteWindow> {
        self.view(View::Text, context)
    }

    /// What the user calls `path`, which is this input or lies inside it.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.path) {
            Ok(below) if below.as_os_str().is_empty() => self.name.clone(),
            Ok(below) => self.name.join(below),
            Err(_) => path.to_owned(),
        }
    }

    /// Whether it comes only once, and may keep us waiting.
    #[doc(hidden)]
    pub fn is_live(&self) -> bool {
        self.streamed.as_ref().is_some_and(Streamed::is_live)
    }

    /// Whether it is followed or at a URL, so that it may never end. See [`crate::Stopper`].
    #[doc(hidden)]
    pub fn is_capture(&self) -> bool {
        self.capture.is_some()
    }

    /// Where its format has to connect, if the scheme is one of its own.
    #[doc(hidden)]
    pub fn url(&self) -> Option<&Url> {
        self.capture.as_ref()?.url.as_ref()
    }

    /// Present if its bytes come in datagrams, some of which may be lost or out of order.
    #[doc(hidden)]
    pub fn datagrams(&self) -> Option<&Datagrams> {
        self.capture.as_ref()?.datagrams.as_ref()
    }

    fn view(&self, view: View, context: &ReadContext) -> Result<ByteWindow> {
        let has_length = self.streamed.as_ref().is_none_or(|streamed| streamed.memory().is_some());
        let length = if has_length && view == View::Bytes { Some(self.read_at()?.size()) } else { None };
        let opener =
            Opener { input: self.clone(), view, length, context: context.clone(), tally: Tally::default() };
        let supply = opener.open().map_err(|error| error.in_file(&self.name))?;
        let replay = match self.is_live() {
            true => Replay::Spill(Spill::new(context)),
            false => Replay::Reopen(Box::new(move || opener.open())),
        };
        Ok(ByteWindow::on(supply, length, Some(replay)))
    }
}

/// Makes the supply of one window, and makes it again after a look ahead.
struct Opener {
    input: Input,
    view: View,
    /// Of a plain file: what a running tracer adds beyond it is not read.
    length: Option<u64>,
    context: ReadContext,
    tally: Tally,
}

impl Opener {
    fn open(&self) -> Result<Supply> {
        let mut read: Box<dyn Read + Send> = match &self.input.streamed {
            Some(streamed) => Box::new(streamed.read(&self.input.name, &self.context, &self.tally)?),
            None => Box::new(self.input.open()?.take(self.length.unwrap_or(u64::MAX))),
        };
        if self.view == View::Text {
            read = text::stream_to_utf8(read)?;
        }
        Ok(match self.input.is_live() {
            true => Supply::Live(Pipe::start(read, &self.context)?),
            false => Supply::Ready(read),
        })
    }
}
