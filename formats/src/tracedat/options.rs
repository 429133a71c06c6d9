//! The options that say where, when and on which clock a file was recorded.

use tracebridge_core::{
    Error, Report, codes,
    model::{Clock, EnvValue},
};

use crate::shared::tracepoints::{
    bytes::{Bytes, text_of},
    clock,
};

/// The ids of options. A section has the id of the option that leads to it.
pub mod id {
    pub const DONE: u16 = 0;
    pub const DATE: u16 = 1;
    pub const CPU_STATISTICS: u16 = 2;
    pub const BUFFER: u16 = 3;
    pub const TRACE_CLOCK: u16 = 4;
    pub const UNAME: u16 = 5;
    pub const OFFSET: u16 = 7;
    pub const CPU_COUNT: u16 = 8;
    pub const VERSION: u16 = 9;
    pub const TIME_SHIFT: u16 = 12;
    pub const TSC_TO_NANOS: u16 = 14;
    pub const HEADERS: u16 = 16;
    pub const OWN_EVENTS: u16 = 17;
    pub const SYSTEMS: u16 = 18;
    pub const SYMBOLS: u16 = 19;
    pub const CONSTANTS: u16 = 20;
    pub const TASK_NAMES: u16 = 21;
    pub const TEXT_BUFFER: u16 = 22;
}

#[derive(Default)]
pub struct Options {
    /// The clock of the buffers that name none. Empty if the option is there, and the name is not.
    pub clock: Option<String>,
    pub cpu_count: Option<u32>,
    /// The CPUs that had events in the main buffer, in order.
    pub busy_cpus: Vec<i32>,
    /// Whether the statistics have gone on to other buffers.
    is_past_main_buffer: bool,
    /// Nanoseconds to add to every time, and whether that makes it a date.
    offset: i128,
    is_dated: bool,
    /// The factor and the shift that turn cycles into nanoseconds.
    scale: Option<(u32, u32)>,
    uname: String,
    version: String,
}

/// The chosen one in a list such as `[local] global counter`.
pub fn chosen_clock(list: &[u8]) -> String {
    let list = text_of(list);
    let chosen = list.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    chosen.map_or(list.trim(), |(name, _)| name).to_owned()
}

/// A number as C writes it.
fn c_number(text: &str) -> Option<i64> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|word| word as i64),
        None => text.trim().parse().ok(),
    }
}

impl Options {
    /// Takes in one option. Gives `None` if it is malformed, and passes over those that it does not know.
    pub fn add(&mut self, id: u16, mut data: Bytes<'_>, report: &Report) -> Option<()> {
        match id {
            id::DATE => {
                self.offset += 1000 * i128::from(c_number(&text_of(data.rest))?);
                self.is_dated = true;
            }
            id::OFFSET => self.offset += i128::from(c_number(&text_of(data.rest))?),
            id::TRACE_CLOCK => self.clock = Some(chosen_clock(data.rest)),
            id::CPU_COUNT => self.cpu_count = Some(data.u32()?),
            id::CPU_STATISTICS => self.add_statistics(&text_of(data.rest)),
            id::UNAME => self.uname = text_of(data.rest),
            id::VERSION => self.version = text_of(data.rest),
            id::TSC_TO_NANOS => {
                let (factor, shift) = (data.u32()?, data.u32().filter(|&shift| shift < 64)?);
                self.scale = (factor > 0).then_some((factor, shift));
            }
            id::TIME_SHIFT => {
                let cause = "this is a guest's trace, and its times are not corrected to the host's clock";
                report.warn(
                    Error::invalid(codes::UNRELATED_CLOCKS, cause).remedy("merge the two with --align"),
                );
            }
            _ => {}
        }
        Some(())
    }

    fn add_statistics(&mut self, text: &str) {
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<i64>().ok());
        self.is_past_main_buffer |= text.trim_start().starts_with("Buffer:");
        let is_busy = ["entries:", "read events:"].into_iter().any(|key| value(key) > Some(0));
        if is_busy && !self.is_past_main_buffer {
            self.busy_cpus.extend(value("CPU:").and_then(|cpu| i32::try_from(cpu).ok()));
        }
    }

    /// The clock of a buffer that calls its own `name`, which may be empty.
    pub fn clock_of(&self, name: &str) -> Clock {
        let names = [name, self.clock.as_deref().unwrap_or_default()];
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or("local");
        let mut clock = clock::named(if self.scale.is_some() { "tsc2nsec" } else { name });
        match self.is_dated {
            true => clock::set_date(&mut clock, self.offset),
            false => clock.set_offset(self.offset),
        }
        clock
    }

    /// A record's time as a value of [`Options::clock_of`].
    #[inline]
    pub fn time(&self, stamp: u64) -> u64 {
        self.scale.map_or(stamp, |(factor, shift)| ((u128::from(stamp) * u128::from(factor)) >> shift) as u64)
    }

    pub fn environment(&self) -> Vec<(&'static str, EnvValue)> {
        let machine =
            ["sysname", "hostname", "kernel_release", "machine"].into_iter().zip(self.uname.split(' '));
        let texts = machine.chain([("tracer_version", self.version.trim())]).filter(|(_, it)| !it.is_empty());
        let count = self.cpu_count.map(|count| ("cpu_count", EnvValue::Integer(count.into())));
        texts.map(|(key, text)| (key, EnvValue::Text(text.to_owned()))).chain(count).collect()
    }
}
