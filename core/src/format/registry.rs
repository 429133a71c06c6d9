//! The formats that a program knows, found by name, content or extension.

use std::{io::Read, path::Path, sync::Arc};

use crate::{
    diagnostics::{Error, Result},
    format::{Confidence, Format, FormatInfo, Options, Probe, ReadContext, did_you_mean},
    io::{ByteWindow, Input, Url},
};

const PROBE_BYTES: usize = 4096;
/// The path of an input that is not on disk. No file has it, or lies beside it.
const NOWHERE: &str = "\0/input";

/// A list of formats. Where two claim an input equally, the earlier one gets it.
#[derive(Clone, Default)]
pub struct Registry {
    formats: Vec<Arc<dyn Format>>,
    /// As text, since most runs need none.
    profiles: Vec<&'static str>,
}

impl Registry {
    /// Adds a format.
    pub fn add(&mut self, format: impl Format + 'static) {
        self.formats.push(Arc::new(format));
    }

    /// Adds the text of a [`crate::Profile`], which then counts as built in.
    #[doc(hidden)]
    pub fn add_profile(&mut self, text: &'static str) {
        self.profiles.push(text);
    }

    pub(crate) fn profiles(&self) -> &[&'static str] {
        &self.profiles
    }

    /// Every format, in the order in which they were added.
    pub fn formats(&self) -> &[Arc<dyn Format>] {
        &self.formats
    }

    /// The same with only the formats that pass `test`.
    #[doc(hidden)]
    #[must_use]
    pub fn filtered(&self, test: impl Fn(&FormatInfo) -> bool) -> Self {
        let formats = self.formats.iter().filter(|format| test(&format.info())).cloned().collect();
        Self { formats, profiles: self.profiles.clone() }
    }

    /// The format called `name`.
    pub fn by_name(&self, name: &str) -> Result<Arc<dyn Format>> {
        self.formats.iter().find(|format| format.info().name.eq_ignore_ascii_case(name)).cloned().ok_or_else(
            || {
                let names = self.formats.iter().map(|format| format.info().name);
                Error::usage(format!("there is no format `{name}`")).remedy(did_you_mean(name, names))
            },
        )
    }

    /// The format that the extension of `path` stands for.
    pub fn by_extension(&self, path: &Path) -> Option<Arc<dyn Format>> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        self.formats.iter().find(|format| format.info().extensions.contains(&extension.as_str())).cloned()
    }

    /// If `path` is the URL of a server that offers several traces: a line for each.
    #[doc(hidden)]
    pub fn list(&self, path: &Path, context: &ReadContext) -> Option<Result<Vec<String>>> {
        let url = Url::parse(path)?.ok()?;
        let listed = self.by_scheme(&url)?.list(&url, context)?;
        Some(listed.map_err(|error| error.in_file(path)))
    }

    /// The format that connects to `url` by itself.
    pub(crate) fn by_scheme(&self, url: &Url) -> Option<Arc<dyn Format>> {
        self.formats.iter().find(|format| format.info().url_schemes.contains(&url.scheme.as_str())).cloned()
    }

    /// The format that one of the user's `options` asks for, such as with the metadata of a bare stream.
    pub(crate) fn by_option(&self, options: &Options) -> Option<Arc<dyn Format>> {
        let is_set = |option| options.text(option).is_some();
        self.formats.iter().find(|format| format.info().claiming_option.is_some_and(is_set)).cloned()
    }

    /// The format that `trace` was first read from. A change of clocks clears its name, but leaves its hints.
    pub(crate) fn of_trace(&self, trace: &crate::model::Trace) -> Option<Arc<dyn Format>> {
        let mut names = [trace.format.as_str()].into_iter().chain(trace.hints.formats());
        names.find_map(|name| self.by_name(name).ok())
    }

    /// The format that is certain of an input that starts with `bytes`.
    pub(crate) fn certain_of(&self, bytes: &[u8]) -> Option<Arc<dyn Format>> {
        let found = self.surest(Probe::File(Path::new(NOWHERE), &bytes[..bytes.len().min(PROBE_BYTES)]));
        found.filter(|(_, confidence)| *confidence == Confidence::Certain).map(|(format, _)| format)
    }

    /// The format that is surest of `input`, going by its content, and how sure it is.
    pub fn recognise(&self, input: &Input) -> Result<Option<(Arc<dyn Format>, Confidence)>> {
        let mut prefix = Vec::with_capacity(PROBE_BYTES);
        let probe = if input.path.is_dir() {
            Probe::Folder(&input.path)
        } else {
            let read = input.open()?.take(PROBE_BYTES as u64).read_to_end(&mut prefix);
            read.map_err(|error| Error::from(error).in_file(&input.name))?;
            Probe::File(&input.path, &prefix)
        };
        Ok(self.surest(probe))
    }

    /// Like [`Registry::recognise`], but waits for no more of `content` than it takes to be certain.
    /// A failure is left for whoever reads the content.
    pub(crate) fn recognise_start(&self, content: &mut ByteWindow) -> Option<(Arc<dyn Format>, Confidence)> {
        let mut has_more = true;
        loop {
            let start = &content.held()[..content.held().len().min(PROBE_BYTES)];
            let found = self.surest(Probe::File(Path::new(NOWHERE), start));
            if !has_more || start.len() == PROBE_BYTES || matches!(found, Some((_, Confidence::Certain))) {
                return found;
            }
            let wanted = start.len() + 1;
            has_more = content.peek(wanted).is_ok_and(|held| held.len() >= wanted);
        }
    }

    fn surest(&self, probe: Probe<'_>) -> Option<(Arc<dyn Format>, Confidence)> {
        let mut surest = None;
        let mut best = Confidence::No;
        for format in &self.formats {
            let confidence = format.probe(probe);
            if confidence > best {
                (surest, best) = (Some(format), confidence);
            }
            if best == Confidence::Certain {
                break;
            }
        }
        surest.map(|format| (Arc::clone(format), best))
    }
}
