//! How each counter was set up, which decides the layout of its records.

use rustc_hash::FxHashMap;

use super::record::{Record, kind};
use crate::shared::tracepoints::bytes::{Bytes, Endian};

/// The bits of `sample_type`.
pub mod has {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
    pub const ALL: u64 = (1 << 25) - 1;
}

/// The bits of the flags.
const INHERIT: u64 = 1 << 1;
const EXCLUDE_USER: u64 = 1 << 4;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const FREQUENCY: u64 = 1 << 10;
const SAMPLE_ID_ALL: u64 = 1 << 18;
const USE_CLOCKID: u64 = 1 << 25;

/// The size of the first version.
pub const SMALLEST: usize = 64;

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];

/// A `perf_event_attr`.
#[derive(Clone, Debug, Default)]
pub struct Attr {
    /// What the user called it, if the file says.
    pub name: Option<String>,
    kind: u32,
    pub config: u64,
    period_or_frequency: u64,
    pub sample_type: u64,
    pub read_format: u64,
    flags: u64,
    pub branch_sample_type: u64,
    pub user_regs: u64,
    pub intr_regs: u64,
    clock_id: i32,
}

impl Attr {
    /// What an older version lacks is 0.
    pub fn parse(bytes: &[u8], endian: Endian) -> Option<Self> {
        let flags = endian.u64(bytes, 40)?;
        Some(Self {
            name: None,
            kind: endian.u32(bytes, 0)?,
            config: endian.u64(bytes, 8)?,
            period_or_frequency: endian.u64(bytes, 16)?,
            sample_type: endian.u64(bytes, 24)?,
            read_format: endian.u64(bytes, 32)?,
            // They are a C bit field, which a big-endian machine fills from the top.
            flags: if endian == Endian::Big { flags.reverse_bits() } else { flags },
            branch_sample_type: endian.u64(bytes, 72).unwrap_or(0),
            user_regs: endian.u64(bytes, 80).unwrap_or(0),
            clock_id: endian.i32(bytes, 92).unwrap_or(0),
            intr_regs: endian.u64(bytes, 96).unwrap_or(0),
        })
    }

    #[inline(always)]
    pub fn has(&self, bits: u64) -> bool {
        self.sample_type & bits != 0
    }

    /// The bytes that it takes for those of `bits`, at a word each.
    #[inline(always)]
    fn bytes_of(&self, bits: u64) -> usize {
        8 * (self.sample_type & bits).count_ones() as usize
    }

    pub fn tracepoint(&self) -> Option<u64> {
        (self.kind == 2).then_some(self.config)
    }

    /// Whether it is meant to give samples, and not only to count or to bring other records.
    pub fn is_sampled(&self) -> bool {
        self.period_or_frequency != 0 && (self.kind, self.config) != (1, 9)
    }

    /// Whether each thread has a count of its own under the one id.
    pub fn counts_by_thread(&self) -> bool {
        self.flags & INHERIT != 0 && self.has(has::TID)
    }

    /// The period of a sample that states none.
    pub fn fixed_period(&self) -> u64 {
        if self.flags & FREQUENCY == 0 { self.period_or_frequency } else { 1 }
    }

    /// The name that tracefs has for its clock.
    pub fn clock(&self) -> &'static str {
        match self.clock_id {
            _ if self.flags & USE_CLOCKID == 0 => "perf",
            0 => "realtime",
            1 => "mono",
            4 => "mono_raw",
            7 => "boot",
            11 => "tai",
            _ => "unknown",
        }
    }

    /// A name for one that the file does not name.
    pub fn generic_name(&self) -> String {
        let listed = |names: &[&str]| Some((*names.get(usize::try_from(self.config).ok()?)?).to_owned());
        let name = match self.kind {
            0 => listed(&HARDWARE),
            1 => listed(&SOFTWARE),
            2 => return format!("tracepoint:{}", self.config),
            _ => None,
        };
        let modifier = match self.flags & (EXCLUDE_USER | EXCLUDE_KERNEL) {
            EXCLUDE_USER => ":k",
            EXCLUDE_KERNEL => ":u",
            _ => "",
        };
        name.unwrap_or_else(|| format!("type{}:{:#x}", self.kind, self.config)) + modifier
    }

    /// The bytes at the end of each record that is no sample.
    fn trailer_size(&self) -> usize {
        let all = has::TID | has::TIME | has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER;
        if self.flags & SAMPLE_ID_ALL == 0 { 0 } else { self.bytes_of(all) }
    }

    /// Takes the trailer off the `body` of a record that is no sample.
    pub fn split_trailer(&self, body: &mut Bytes<'_>) -> Option<Stamp> {
        let (own, trailer) = body.rest.split_at(body.rest.len().checked_sub(self.trailer_size())?);
        body.rest = own;
        let mut stamp = Stamp::default();
        let mut trailer = Bytes::new(trailer, body.endian);
        if trailer.rest.is_empty() {
            return Some(stamp);
        }
        if self.has(has::TID) {
            stamp.pid = trailer.i32()?;
            stamp.tid = trailer.i32()?;
        }
        if self.has(has::TIME) {
            stamp.time = Some(trailer.u64()?);
        }
        trailer.take(self.bytes_of(has::ID | has::STREAM_ID))?;
        if self.has(has::CPU) {
            stamp.cpu = trailer.i32()?;
        }
        Some(stamp)
    }
}

/// When and where a record was written. -1 is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub time: Option<u64>,
    pub cpu: i32,
    pub pid: i32,
    pub tid: i32,
}

impl Default for Stamp {
    fn default() -> Self {
        Self { time: None, cpu: -1, pid: -1, tid: -1 }
    }
}

/// All counters of a recording.
#[derive(Default)]
pub struct Attrs {
    pub list: Vec<Attr>,
    by_id: FxHashMap<u64, usize>,
    /// Where a sample has its id, if it needs one.
    id_offset: Option<usize>,
    /// Where samples have their time, if all agree.
    time_offset: Option<usize>,
}

impl Attrs {
    pub fn add(&mut self, attr: Attr, mut ids: Bytes<'_>) {
        self.by_id.extend(std::iter::from_fn(|| ids.u64()).map(|id| (id, self.list.len())));
        let time_offset = time_offset(&attr);
        self.time_offset = time_offset.filter(|_| self.list.is_empty() || self.time_offset == time_offset);
        // perf sees to it that the id is at the same place for all.
        self.id_offset = self.list.first().and_then(|first| match first.has(has::IDENTIFIER) {
            true => Some(0),
            false => first.has(has::ID).then(|| first.bytes_of(has::IP | has::TID | has::TIME | has::ADDR)),
        });
        self.list.push(attr);
    }

    pub fn id_count(&self) -> usize {
        self.by_id.len()
    }

    #[inline]
    pub fn index_of_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The counter that a record is of.
    #[inline(always)]
    pub fn index_of(&self, record: &Record<'_>) -> Option<usize> {
        let first = self.list.first()?;
        let Bytes { rest, endian } = record.body;
        let Some(mut offset) = self.id_offset else { return Some(0) };
        let is_sample = record.header.kind == kind::SAMPLE;
        if !is_sample {
            let after =
                if first.has(has::IDENTIFIER) { 0 } else { first.bytes_of(has::STREAM_ID | has::CPU) };
            offset = rest.len().wrapping_sub(after + 8);
        }
        let id = endian.u64(rest, offset);
        // What perf makes up has the id 0, and the layout of the first counter.
        id.and_then(|id| self.index_of_id(id)).or((!is_sample || id == Some(0)).then_some(0))
    }

    /// The time of a record of the kernel, if it has one.
    #[inline(always)]
    pub fn time_of(&self, record: &Record<'_>) -> Option<u64> {
        let mut body = record.body;
        if record.header.kind != kind::SAMPLE {
            return self.list[self.index_of(record)?].split_trailer(&mut body)?.time;
        }
        let offset = self.time_offset.or_else(|| time_offset(&self.list[self.index_of(record)?]))?;
        body.endian.u64(body.rest, offset)
    }
}

fn time_offset(attr: &Attr) -> Option<usize> {
    attr.has(has::TIME).then(|| attr.bytes_of(has::IDENTIFIER | has::IP | has::TID))
}
