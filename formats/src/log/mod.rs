//! One message per line, as Chronon's `trace_reader dump` prints it. Specified in `spec/log.md`.

mod message;
#[cfg(test)]
mod tests;
mod value;

use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, ByClass, Entry, Fit, Format, FormatInfo, Output, Result, Sink, WriteContext,
    digits::put_unsigned,
    model::{Schema, Stream},
    printable,
    short::Fragment,
};

use self::message::Message;
use crate::{
    shared::listing::{Listing, Printer},
    shared::terminal::{self, Syntax},
};

/// The columns in which the time is aligned to the right.
const TIME_WIDTH: usize = 10;

/// One message per line, as Chronon's `trace_reader dump` prints it.
pub struct Log;

impl Format for Log {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("log", "One message per line, as Chronon's trace_reader prints it");
        info.holds = "raw times, stream names and messages, for reading by eye";
        info.extensions = &["log"];
        info.writes = true;
        info
    }

    fn create(
        &self,
        output: Output,
        _: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let stream = terminal::guarded(output, Syntax::Lines, context)?;
        Ok(Box::new(LogSink(Listing::new(stream, LogPrinter::default(), (), context.threads))))
    }
}

struct LogSink(Listing<LogPrinter, Box<dyn Write + Send>>);

impl Sink for LogSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn finish(self: Box<Self>, _schema: &Arc<Schema>) -> Result<()> {
        self.0.finish().map(drop)
    }
}

#[derive(Clone, Default)]
struct LogPrinter {
    /// By stream: what stands between the time and the message, escaped and as it is.
    labels: ByClass<[Fragment; 2]>,
    /// By class.
    messages: ByClass<Message>,
}

impl Printer for LogPrinter {
    type Carry = ();

    #[inline]
    fn print(&mut self, out: &mut Vec<u8>, entry: Entry<'_>, schema: &Arc<Schema>, (): &mut ()) {
        let Entry::Event(event) = entry else { return };
        let (class, stream) = (event.head.class, event.head.stream);
        put_time(out, event.head.time);
        let message = self.messages.get(class.index(), || Message::new(&schema[class]));
        self.labels.get(stream.index(), || labels(&schema[stream]))[usize::from(message.is_verbatim)]
            .put(out);
        message.put(out, event.cursor());
    }

    fn pass_over(&self, _: &Batch, (): &mut ()) {}
}

#[inline]
fn put_time(out: &mut Vec<u8>, time: Option<u64>) {
    let (start, digits) = (out.len(), time.map_or(0, |time| time.checked_ilog10().unwrap_or(0) + 1));
    out.push(b'[');
    out.extend_from_slice(&[b' '; TIME_WIDTH]);
    out.truncate(start + 1 + TIME_WIDTH.saturating_sub(digits as usize));
    if let Some(time) = time {
        put_unsigned(out, time);
    }
}

fn labels(stream: &Stream) -> [Fragment; 2] {
    let label = |name: &str| if name.is_empty() { "] ".to_owned() } else { format!("] {name}: ") };
    [&printable(&stream.name)[..], &stream.name].map(label).map(Fragment::new)
}
