//! Opens a capture: an input that is followed, or that is at a URL.

use std::{io::Read, path::Path, sync::Arc, time::Duration};

use super::{Reader, folder::Contents, open::Opener};
use crate::{
    data::Batch,
    diagnostics::{Error, Result, codes},
    format::{
        Access, Confidence, Format, Order, Polled, ReadContext, Registry, Source, Upstream, Window,
        did_you_mean,
    },
    io::{Capture, Datagrams, Incoming, Input, Unpacked, Url, live, name_of},
    model::{Schema, Trace},
};

/// Opens `path`, if it is a capture.
pub(super) fn open(registry: &Registry, path: &Path, context: &ReadContext) -> Option<Result<Reader>> {
    let url = Url::parse(path);
    if url.is_none() && !context.follow {
        return None;
    }
    let mut context = context.clone();
    context.prompt = true;
    let opened = match url {
        Some(url) => url.and_then(|url| open_url(registry, path, url, context)),
        None => open_followed(registry, path, &context),
    };
    Some(opened.map_err(|error| error.in_file(name_of(path))))
}

fn open_url(registry: &Registry, name: &Path, url: Url, mut context: ReadContext) -> Result<Reader> {
    if let Some(format) = registry.by_scheme(&url) {
        let capture = Capture { url: Some(url), datagrams: None };
        let input = Input { name: name.to_owned(), capture: Some(capture), ..Input::new("") };
        return Opener::new(registry, &context)?.open_as(format, Unpacked::in_place(input, Vec::new()));
    }
    if !live::SCHEMES.contains(&url.scheme.as_str()) {
        let own = registry.formats().iter().flat_map(|format| format.info().url_schemes).copied();
        let remedy = did_you_mean(&url.scheme, live::SCHEMES.into_iter().chain(own));
        return Err(Error::usage(format!("there is no scheme `{}`", url.scheme)).remedy(remedy));
    }
    let (read, datagrams) = live::open_socket(&url, &context)?;
    context.follow = true;
    if datagrams.is_some() {
        context.report = context.report.tolerant();
    }
    let incoming = incoming(read, registry, &context)?;
    Opener::new(registry, &context)?.open_incoming(incoming, name, Some(Capture { url: None, datagrams }))
}

fn open_followed(registry: &Registry, path: &Path, context: &ReadContext) -> Result<Reader> {
    let opener = Opener::new(registry, context)?;
    let input = Input { capture: Some(Capture::default()), ..Input::new(path) };
    if let Some(format) = own_follower(&opener, &input)? {
        let mut reader = opener.open_as(format, Unpacked::in_place(input, Vec::new()))?;
        reader.about_mut().inputs.add_followed(path);
        return Ok(reader);
    }
    let incoming = incoming(live::follow(path, context)?, registry, context)?;
    opener.open_incoming(incoming, name_of(path), input.capture)
}

/// A bare stream may start like an archive, and its first event must not wait until that is ruled out.
fn incoming(
    read: impl Read + Send + 'static,
    registry: &Registry,
    context: &ReadContext,
) -> Result<Incoming> {
    match registry.by_option(&context.options) {
        Some(_) => Ok(Incoming::unpacked(read)),
        None => Incoming::new(read, Vec::new(), context.limits),
    }
}

/// The format that follows the file or folder of `input` by itself, if there is one.
fn own_follower(opener: &Opener<'_>, input: &Input) -> Result<Option<Arc<dyn Format>>> {
    let (registry, is_folder) = (opener.registry, input.path.is_dir());
    if !is_folder && (!input.path.is_file() || live::is_made_up(&input.path)) {
        return Ok(None);
    }
    let recognised = registry.recognise(input)?;
    let refusal =
        |what: &str| Error::usage(format!("{what} cannot be followed")).remedy("leave out --follow");
    if is_folder && Contents::of(registry, input, recognised.as_ref(), opener.context).has_members() {
        return Err(refusal("a folder with traces that are files, or converted ones,"));
    }
    let at_least = |least| recognised.clone().filter(|(_, it)| *it >= least).map(|(format, _)| format);
    let format = (opener.chosen.clone().or(at_least(Confidence::Contains)))
        .or(registry.by_option(&opener.context.options))
        .or_else(|| registry.formats().iter().find(|format| is_folder && format.info().follows).cloned())
        // A file beside the metadata that describes it.
        .or(at_least(Confidence::Unlikely).filter(|format| format.info().follows));
    match format.as_ref().map(|format| format.info()) {
        Some(info) if info.follows => Ok(format),
        Some(info) if is_folder || info.access != Access::Forwards => {
            Err(refusal(&format!("a `{}` trace is complete only at its end, and", info.name)))
        }
        _ => Ok(None),
    }
}

/// An empty trace, for a capture that has ended before its first byte.
pub(super) fn nothing(name: &Path, context: &ReadContext) -> Reader {
    struct Nothing(Arc<Schema>);
    impl Source for Nothing {
        fn schema(&self) -> &Arc<Schema> {
            &self.0
        }

        fn read(&mut self, batch: &mut Batch) -> Result<bool> {
            batch.clear();
            batch.set_schema(&self.0);
            Ok(false)
        }
    }
    let warning = Error::invalid(codes::NO_EVENTS, "the capture ended before anything arrived");
    context.report.warn(warning.in_file(name));
    let mut schema = Schema::default();
    schema.add_trace(Trace::new(""));
    let mut reader = Reader::from_source("read nothing", Nothing(Arc::new(schema)));
    reader.about_mut().is_capture = true;
    reader
}

/// The source of a capture. It takes an event that the stop has cut for the end, and not for damage.
pub(super) struct Captured {
    pub(super) source: Box<dyn Upstream>,
    pub(super) context: ReadContext,
    pub(super) input: Input,
    pub(super) has_ended: bool,
}

impl Captured {
    fn end(&mut self, cut: Option<Error>) {
        self.has_ended = true;
        let repeats = self.input.datagrams().into_iter().flat_map(Datagrams::warnings);
        for warning in cut.into_iter().chain(repeats) {
            self.context.report.warn(warning.in_file(&self.input.name));
        }
    }
}

impl Upstream for Captured {
    fn schema(&self) -> &Arc<Schema> {
        self.source.schema()
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        if self.has_ended {
            batch.clear();
            return Ok(Polled::End);
        }
        match self.source.poll(batch, patience) {
            Ok(Polled::End) => self.end(None),
            Err(cut) if cut.finding().code == codes::TRUNCATED && self.context.stopper.is_stopped() => {
                self.end(Some(
                    cut.remedy("the capture was stopped here, and has all whole events before it"),
                ));
            }
            outcome => return outcome,
        }
        Ok(if batch.is_empty() { Polled::End } else { Polled::Batch })
    }

    /// Taking streams or inputs in turns would wait for the end of the first.
    fn set_order(&mut self, _order: Order) {}

    fn narrow(&mut self, _window: &Window) {}

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.source.metadata_text()
    }

    fn is_thinned(&self) -> bool {
        self.source.is_thinned()
    }
}
