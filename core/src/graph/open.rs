//! Opens an input: unpacks it as far as its format needs, recognises it, and raises it.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Reader,
    folder::{self, Contents},
    pieces::Piece,
    reader::About,
};
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Access, Confidence, Format, Limits, ReadContext, Registry, Upstream, upstream},
    io::{Incoming, Input, Stored, Streamed, Unpacked, name_of, size_of_tree},
    origin,
};

impl Reader {
    /// Opens the file, folder, pipe or archive at `path`; `-` is standard input. A folder opens as
    /// the merge of all the traces in it.
    pub fn open(registry: &Registry, path: impl AsRef<Path>, context: &ReadContext) -> Result<Self> {
        let path = path.as_ref();
        let opener = Opener::new(registry, context)?;
        let mut reader = context.pipes.drain_during(|| match Incoming::open(path, context.limits)? {
            Some(incoming) => opener.open_incoming(incoming, name_of(path)),
            None => opener.open_plain(Unpacked::in_place(Input::new(path), Vec::new())),
        })?;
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
            opener.open_incoming(incoming.map_err(|error| error.in_file(name))?, name)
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
        opener.open_incoming(incoming.map_err(|error| error.in_file(name))?, name)
    }
}

struct Opener<'a> {
    registry: &'a Registry,
    context: &'a ReadContext,
    /// The format that the user named.
    chosen: Option<Arc<dyn Format>>,
}

impl<'a> Opener<'a> {
    fn new(registry: &'a Registry, context: &'a ReadContext) -> Result<Self> {
        let chosen = context.format.as_deref().map(|name| registry.by_name(name)).transpose()?;
        Ok(Self { registry, context, chosen })
    }

    /// Hands `incoming` to its format as it comes, or else by way of the disk.
    fn open_incoming(&self, mut incoming: Incoming, name: &Path) -> Result<Reader> {
        let Some(format) = self.streaming_format(&mut incoming) else {
            return self.open_plain(Unpacked::spool(incoming, name, self.context)?);
        };
        let layers = incoming.layers.clone();
        let input = Input::streamed(name, Streamed::new(incoming, self.context.limits));
        self.open_as(format, Unpacked::in_place(input, layers))
    }

    /// The format of `incoming`, if it is known by now and needs no file.
    fn streaming_format(&self, incoming: &mut Incoming) -> Option<Arc<dyn Format>> {
        if incoming.is_archive() {
            return None;
        }
        let format = self.chosen.clone().or_else(|| {
            let (format, confidence) = self.registry.recognise_start(&mut incoming.content)?;
            (confidence >= Confidence::Possible && !incoming.is_archive()).then_some(format)
        })?;
        match format.info().access {
            Access::Forwards => Some(format),
            Access::Offsets => incoming.memory().is_some().then_some(format),
            Access::Paths => None,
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
        let (format, _) = recognised.ok_or_else(|| unknown_format(&unpacked.input))?;
        self.open_as(format, unpacked)
    }

    fn open_as(&self, format: Arc<dyn Format>, unpacked: Unpacked) -> Result<Reader> {
        let mut reader = open_as(format, unpacked, self.context)?;
        reader.about_mut().registry = self.registry.clone();
        Ok(reader)
    }

    /// Opens one of the traces in a folder.
    fn open_member(&self, input: Input) -> Result<Reader> {
        let path = input.path.clone();
        let mut reader = match Incoming::open(&path, self.context.limits)? {
            Some(incoming) => self.open_incoming(incoming, &input.name)?,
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
        skips_classes: format.info().skips_classes,
        thinned: context.report.is_salvaging(),
        context: Some(context.clone()),
        scratch: scratch.into_iter().collect(),
        has_raised_limits: context.limits != Limits::default(),
        ..About::default()
    };
    match &input.streamed {
        Some(streamed) => about.streamed.push(streamed.clone()),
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
    let Opened { source, files, has_origin } = Opened::new(&*format, &input, context)?;
    about.inputs.add_files(files);
    if format.info().joins_pieces && !has_origin && input.left_out.is_empty() {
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
    if !input.is_live() {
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
        if let Some(source) = origin::open_parts(format, input, context, &mut files).map_err(in_input)? {
            return Ok(Self { source, files, has_origin: true });
        }
        let stored = format.open(input, context).map_err(in_input)?;
        let (files, has_origin) = (stored.files(), stored.has_origin());
        let source = match has_origin && !context.as_stored {
            true => origin::raise(stored, &input.name, context).map_err(in_input)?,
            false => upstream(stored),
        };
        Ok(Self { source, files, has_origin })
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
