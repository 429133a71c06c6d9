//! Opens an input: unpacks it as far as its format needs, recognises it, and raises it.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Reader,
    capture::{self, Captured},
    folder::{self, Contents},
    pieces::Piece,
    reader::About,
};
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Access, Confidence, Format, Limits, ReadContext, Registry, Upstream, upstream},
    io::{Capture, Incoming, Input, Stored, Streamed, Unpacked, name_of, size_of_tree},
    origin,
};

impl Reader {
    /// Opens the file, folder, pipe or archive at `path`; `-` is standard input. A folder opens as
    /// the merge of all the traces in it.
    ///
    /// A URL, or any input with [`ReadContext::follow`], is a *capture*: opening waits for its first bytes,
    /// and [`ReadContext::stopper`] ends it.
    pub fn open(registry: &Registry, path: impl AsRef<Path>, context: &ReadContext) -> Result<Self> {
        let path = path.as_ref();
        let opener = Opener::new(registry, context)?;
        let open = || match Incoming::open(path, context.limits)? {
            Some(incoming) => opener.open_incoming(incoming, name_of(path), None),
            None => opener.open_plain(Unpacked::in_place(Input::new(path), Vec::new())),
        };
        let mut reader =
            context.pipes.drain_during(|| capture::open(registry, path, context).unwrap_or_else(open))?;
        reader.about_mut().inputs.add_named(path);
        Ok(reader)
    }

    /// Opens the trace or archive that `read` gives, as if it came from a pipe. Messages call it `name`.
    pub fn from_read(
        registry: &Registry,
        name: impl AsRef<Path>,
        read: impl Read + Send + 'static,
        context: &ReadContext,
    ) -> Result<Self> {
        let name = name.as_ref();
        let opener = Opener::new(registry, context)?;
        context.pipes.drain_during(|| {
            let incoming = Incoming::new(read, Vec::new(), context.limits);
            opener.open_incoming(incoming.map_err(|error| error.in_file(name))?, name, None)
        })
    }

    /// Opens the trace or archive that `bytes` hold. Messages call it `name`.
    pub fn from_bytes(
        registry: &Registry,
        name: impl AsRef<Path>,
        bytes: impl Into<Arc<[u8]>>,
        context: &ReadContext,
    ) -> Result<Self> {
        let name = name.as_ref();
        let opener = Opener::new(registry, context)?;
        let incoming = Stored::Memory(bytes.into()).open(context.limits);
        opener.open_incoming(incoming.map_err(|error| error.in_file(name))?, name, None)
    }
}

pub(super) struct Opener<'a> {
    pub(super) registry: &'a Registry,
    pub(super) context: &'a ReadContext,
    /// The format that the user named.
    pub(super) chosen: Option<Arc<dyn Format>>,
}

impl<'a> Opener<'a> {
    pub(super) fn new(registry: &'a Registry, context: &'a ReadContext) -> Result<Self> {
        let chosen = context.format.as_deref().map(|name| registry.by_name(name)).transpose()?;
        Ok(Self { registry, context, chosen })
    }

    /// Hands `incoming` to its format as it comes, or else by way of the disk.
    pub(super) fn open_incoming(
        &self,
        mut incoming: Incoming,
        name: &Path,
        capture: Option<Capture>,
    ) -> Result<Reader> {
        if capture.is_some() && self.chosen.is_none() && incoming.content.peek(1)?.is_empty() {
            return Ok(capture::nothing(name, self.context));
        }
        let Some(format) = self.streaming_format(&mut incoming) else {
            if capture.is_some() && !incoming.is_archive() && self.is_unknown(&mut incoming) {
                let error = Error::invalid(codes::UNKNOWN_FORMAT, "what arrives is of no known trace format");
                let remedy = "for bare CTF pass -I metadata=PATH; to join a stream in its middle, --from FORMAT --salvage";
                return Err(error.in_file(name).remedy(remedy));
            }
            return self.open_plain(Unpacked::spool(incoming, name, self.context)?);
        };
        let layers = incoming.layers.clone();
        let input = Input { capture, ..Input::streamed(name, Streamed::new(incoming, self.context.limits)) };
        self.open_as(format, Unpacked::in_place(input, layers))
    }

    fn is_unknown(&self, incoming: &mut Incoming) -> bool {
        self.chosen.is_none() && self.registry.recognise_start(&mut incoming.content).is_none()
    }

    /// The format of `incoming`, if it is known by now and needs no file.
    fn streaming_format(&self, incoming: &mut Incoming) -> Option<Arc<dyn Format>> {
        if incoming.is_archive() {
            return None;
        }
        // An option that names the format must not wait for more bytes.
        let claimed = self.registry.by_option(&self.context.options).filter(|_| incoming.is_live());
        let claimed =
            claimed.map(|format| self.registry.certain_of(incoming.content.held()).unwrap_or(format));
        let format = self.chosen.clone().or(claimed).or_else(|| {
            let (format, confidence) = self.registry.recognise_start(&mut incoming.content)?;
            (confidence >= Confidence::Possible && !incoming.is_archive()).then_some(format)
        })?;
        let info = format.info();
        match info.access {
            Access::Forwards => Some(format),
            Access::Offsets => incoming.memory().is_some().then_some(format),
            // As a file it can be read with more foresight, so it streams only if somebody is waiting.
            Access::Paths => (info.follows && incoming.is_live() && self.context.prompt).then_some(format),
        }
    }

    fn open_plain(&self, mut unpacked: Unpacked) -> Result<Reader> {
        folder::warn_of_hidden(self.registry, &unpacked, self.context);
        if let Some(format) = &self.chosen {
            return self.open_as(Arc::clone(format), unpacked);
        }
        let recognised = self.registry.recognise(&unpacked.input)?;
        if unpacked.input.path.is_dir() {
            let contents = Contents::of(self.registry, &unpacked.input, recognised.as_ref(), self.context);
            if contents.has_members() {
                let mut reader = contents.merge(|input| self.open_member(input))?;
                let about = reader.about_mut();
                about.name = Some(unpacked.input.name);
                about.scratch.extend(unpacked.scratch.take());
                return Ok(reader);
            }
        }
        let is_sure = recognised.as_ref().is_some_and(|(_, confidence)| *confidence > Confidence::Possible);
        let claimed = self.registry.by_option(&self.context.options).filter(|_| !is_sure);
        let format = claimed.or(recognised.map(|(format, _)| format));
        let format = format.ok_or_else(|| unknown_format(&unpacked.input))?;
        self.open_as(format, unpacked)
    }

    pub(super) fn open_as(&self, format: Arc<dyn Format>, unpacked: Unpacked) -> Result<Reader> {
        let mut reader = open_as(format, unpacked, self.context)?;
        reader.about_mut().registry = self.registry.clone();
        Ok(reader)
    }

    /// Opens one of the traces in a folder.
    fn open_member(&self, input: Input) -> Result<Reader> {
        let path = input.path.clone();
        let mut reader = match Incoming::open(&path, self.context.limits)? {
            Some(incoming) => self.open_incoming(incoming, &input.name, None)?,
            None => {
                let (format, _) = self.registry.recognise(&input)?.ok_or_else(|| unknown_format(&input))?;
                self.open_as(format, Unpacked::in_place(input, Vec::new()))?
            }
        };
        reader.about_mut().inputs.add_files([path]);
        Ok(reader)
    }
}

pub(super) fn open_as(format: Arc<dyn Format>, unpacked: Unpacked, context: &ReadContext) -> Result<Reader> {
    let Unpacked { input, scratch, layers, .. } = unpacked;
    let name = input.name.display();
    let mut about = About {
        format: format.info().name,
        name: Some(input.name.clone()),
        clock_remedy: format.clock_remedy(),
        skips_classes: format.info().skips_classes,
        thinned: context.report.is_salvaging(),
        context: Some(context.clone()),
        scratch: scratch.into_iter().collect(),
        is_live: input.is_live() || input.is_capture(),
        is_capture: input.is_capture(),
        may_gain_traces: input.is_capture() && !input.is_live(),
        has_datagrams: input.datagrams().is_some(),
        has_raised_limits: context.limits != Limits::default(),
        ..About::default()
    };
    match &input.streamed {
        Some(streamed) => about.streamed.push(streamed.clone()),
        None if input.is_capture() => {}
        None if input.pieces.is_empty() => about.size = size_of_tree(&input.path),
        None => about.size = input.pieces.iter().map(|piece| size_of_tree(&piece.path)).sum(),
    }
    context.expect(0, about.size);
    if !layers.is_empty() {
        about.plan.then(format!("unpack {name} ({})", layers.join(", ")));
        about.facts.push(("packed", layers.join(", ")));
    }
    about.plan.then(match input.pieces.len() {
        0 => format!("read {name} as {}", about.format),
        count => format!("read {name} as {}, joining {count} pieces", about.format),
    });
    let Opened { mut source, files, has_origin } = Opened::new(&*format, &input, context)?;
    about.inputs.add_files(files);
    if format.info().joins_pieces && !has_origin && input.left_out.is_empty() && !about.is_live {
        about.piece =
            Some(Piece { format: Arc::clone(&format), input: input.clone(), context: context.clone() });
    }
    about.thinned |= source.is_thinned();
    if has_origin {
        about.facts.push(("origin record", if context.as_stored { "ignored" } else { "used" }.to_owned()));
    }
    if has_origin && !context.as_stored {
        about.plan.then("raise to the original trace, by the origin record");
    }
    input.datagrams().into_iter().for_each(|datagrams| datagrams.keep_repeats(false));
    if about.is_capture {
        source = Box::new(Captured { source, context: context.clone(), input, has_ended: false });
    } else if !about.is_live {
        let context = context.clone();
        about.reopen =
            Some(Arc::new(move || Ok(Opened::new(&*format, &input, &context.quiet_copy())?.source)));
    }
    Ok(Reader::assemble(source, about))
}

/// An input as its format opened it, and raised if it has an origin record that is to be used.
struct Opened {
    source: Box<dyn Upstream>,
    files: Vec<PathBuf>,
    has_origin: bool,
}

impl Opened {
    fn new(format: &dyn Format, input: &Input, context: &ReadContext) -> Result<Self> {
        let in_input = |error: Error| error.in_file(&input.name);
        let mut files = Vec::new();
        if !input.is_capture()
            && !input.is_live()
            && let Some(source) = origin::open_parts(format, input, context, &mut files).map_err(in_input)?
        {
            return Ok(Self { source: context.canceller.watch(source), files, has_origin: true });
        }
        let stored = format.open(input, context).map_err(in_input)?;
        let (files, has_origin) = (stored.files(), stored.has_origin());
        let source = match has_origin && !context.as_stored {
            true => origin::raise(stored, &input.name, context).map_err(in_input)?,
            false => upstream(stored),
        };
        Ok(Self { source: context.canceller.watch(source), files, has_origin })
    }
}

fn unknown_format(input: &Input) -> Error {
    let (cause, remedy) = if input.path.is_dir() {
        ("this folder is not a trace, and holds none", "name a trace, or a folder of traces")
    } else if size_of_tree(&input.path) == 0 {
        ("the file is empty", "if it is a trace without events, name its format with --from")
    } else {
        ("the content is of no known trace format", "if it is a damaged trace, try --from FORMAT --salvage")
    };
    Error::invalid(codes::UNKNOWN_FORMAT, cause).in_file(&input.name).remedy(remedy)
}
