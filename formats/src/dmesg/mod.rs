//! The kernel's log, as `dmesg` prints it. Specified in `spec/dmesg.md`.

mod line;
mod read;
#[cfg(test)]
mod tests;

use tracebridge_core::{
    Access, Confidence, Format, FormatInfo, Input, OptionInfo, Probe, ReadContext, Result, Source, to_utf8,
};

use self::line::Line;

const NAME: &str = "dmesg";

const OPTIONS: &[OptionInfo] = &[OptionInfo::new(
    "no-extract-timestamp",
    "true|false",
    "Keep each line whole, and give its event no time (default: false)",
)];

/// The kernel's log, as `dmesg` prints it.
pub struct Dmesg;

impl Format for Dmesg {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The Linux kernel's log, as dmesg prints it");
        info.holds = "lines of text, with times and levels";
        info.access = Access::Forwards;
        info.reads = true;
        info.read_options = OPTIONS;
        info
    }

    /// Only the kernel's own form of time counts, since many logs start their lines with a date in brackets.
    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(_, start) = probe else { return Confidence::No };
        let (text, _) = to_utf8(start);
        let first = text.split(|&byte| byte == b'\n').find(|line| !line.trim_ascii().is_empty());
        let is_kernels = first.and_then(|line| Line::parse(line).stamp).is_some_and(|stamp| stamp.is_kernels);
        if is_kernels && !text.contains(&0) { Confidence::Certain } else { Confidence::No }
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::DmesgSource::open(input, context)?))
    }
}
