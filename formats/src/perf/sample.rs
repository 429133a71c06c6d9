//! The parts of a sample, in the order in which the kernel writes those that were asked for.

use tracebridge_core::{
    model::{Field, Type},
    values::PutValues,
};

use super::attr::{Attr, Stamp, has};
use crate::shared::tracepoints::{bytes::Bytes, hex};

/// The bits of `read_format`.
const TIME_ENABLED: u64 = 1;
const TIME_RUNNING: u64 = 2;
const COUNTER_ID: u64 = 4;
const GROUP: u64 = 8;
const LOST: u64 = 16;

/// The bits of `branch_sample_type` that add to a sample.
const BRANCH_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

/// In a call chain, the values from here on say whose addresses follow.
const FIRST_MARK: u64 = -4095_i64 as u64;
const USER_MARKS: [u64; 3] = [-512_i64 as u64, -640_i64 as u64, -2560_i64 as u64];

/// By the low bits of `misc`.
const CPU_MODES: [&str; 8] = ["", "kernel", "user", "hypervisor", "guest-kernel", "guest-user", "", ""];

/// A sample, read as far as its parts have a fixed size.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub stamp: Stamp,
    pub period: u64,
    /// The total of the counter, if that was read.
    pub count: u64,
    mode: &'static str,
    ip: u64,
    addr: u64,
    stream_id: u64,
    time_enabled: u64,
    time_running: u64,
    /// The counters that were read.
    counters: &'a [u8],
    rest: Bytes<'a>,
}

#[inline(always)]
fn word_if(is_there: bool, bytes: &mut Bytes<'_>) -> Option<u64> {
    if is_there { bytes.u64() } else { Some(0) }
}

/// The bytes of one counter of a group.
fn counter_size(attr: &Attr) -> usize {
    8 + 8 * (attr.read_format & (COUNTER_ID | LOST)).count_ones() as usize
}

impl<'a> Sample<'a> {
    #[inline(always)]
    pub fn parse(attr: &Attr, misc: u16, mut bytes: Bytes<'a>) -> Option<Self> {
        let mut stamp = Stamp::default();
        word_if(attr.has(has::IDENTIFIER), &mut bytes)?;
        let ip = word_if(attr.has(has::IP), &mut bytes)?;
        if attr.has(has::TID) {
            stamp.pid = bytes.i32()?;
            stamp.tid = bytes.i32()?;
        }
        if attr.has(has::TIME) {
            stamp.time = Some(bytes.u64()?);
        }
        let addr = word_if(attr.has(has::ADDR), &mut bytes)?;
        word_if(attr.has(has::ID), &mut bytes)?;
        let stream_id = word_if(attr.has(has::STREAM_ID), &mut bytes)?;
        if attr.has(has::CPU) {
            stamp.cpu = bytes.i32()?;
            bytes.u32()?;
        }
        let period = if attr.has(has::PERIOD) { bytes.u64()? } else { attr.fixed_period() };
        let mut sample = Self {
            stamp,
            period,
            count: 0,
            mode: CPU_MODES[usize::from(misc & 7)],
            ip,
            addr,
            stream_id,
            time_enabled: 0,
            time_running: 0,
            counters: &[],
            rest: bytes,
        };
        if attr.has(has::READ) {
            sample.read_counters(attr)?;
        }
        Some(sample)
    }

    fn read_counters(&mut self, attr: &Attr) -> Option<()> {
        let bytes = &mut self.rest;
        // A group starts with its size, and a single counter with its value.
        let first = bytes.u64()?;
        self.time_enabled = word_if(attr.read_format & TIME_ENABLED != 0, bytes)?;
        self.time_running = word_if(attr.read_format & TIME_RUNNING != 0, bytes)?;
        if attr.read_format & GROUP != 0 {
            self.counters = bytes.items(first, counter_size(attr))?;
        } else {
            self.count = first;
            self.counters = bytes.take(counter_size(attr) - 8)?;
        }
        Some(())
    }

    /// The id and the total of each counter that was read. Without ids, a group's counters are told by position.
    pub fn counters(&self, attr: &Attr) -> impl Iterator<Item = (Option<u64>, u64)> {
        let endian = self.rest.endian;
        let has_id = attr.read_format & COUNTER_ID != 0;
        let id = move |bytes, offset| endian.u64(bytes, offset).filter(|_| has_id);
        let is_group = attr.read_format & GROUP != 0;
        let group = if is_group { self.counters } else { &[] };
        let members = group.chunks_exact(counter_size(attr));
        let members = members.map(move |counter| (id(counter, 8), endian.u64(counter, 0).unwrap_or(0)));
        members.chain((!is_group).then(|| (id(self.counters, 0), self.count)))
    }
}

#[derive(Clone, Copy)]
enum Part {
    Ip,
    Mode,
    Addr,
    StreamId,
    Period,
    Count,
    TimeEnabled,
    TimeRunning,
    Word,
    Callchain,
    /// Raw data that a tracepoint describes.
    Payload,
    Raw,
    Branches {
        has_counters: bool,
    },
    Registers(u32),
    Stack,
    Aux,
}

/// What the samples of one counter hold.
pub struct Layout {
    parts: Vec<Part>,
    pub fields: Vec<Field>,
}

impl Layout {
    /// With `has_payload`, the raw data is left to a tracepoint's decoder.
    pub fn new(attr: &Attr, has_payload: bool) -> Self {
        let mut layout = Self { parts: Vec::new(), fields: Vec::new() };
        let mut add = |is_there: bool, part, fields: &[(&str, Type)]| {
            if is_there {
                layout.parts.push(part);
                layout.fields.extend(fields.iter().map(|(name, ty)| Field::new(*name, ty.clone())));
            }
        };
        let number = || Type::unsigned(64);
        let words = || Type::list(hex(64));
        let is_read = |bit| attr.has(has::READ) && attr.read_format & bit != 0;
        let has_branch = |bit| attr.has(has::BRANCH_STACK) && attr.branch_sample_type & bit != 0;
        add(attr.has(has::IP), Part::Ip, &[("ip", hex(64))]);
        add(true, Part::Mode, &[("cpu_mode", Type::Text)]);
        add(attr.has(has::ADDR), Part::Addr, &[("addr", hex(64))]);
        add(attr.has(has::STREAM_ID), Part::StreamId, &[("stream_id", number())]);
        add(true, Part::Period, &[("period", number())]);
        add(attr.has(has::READ), Part::Count, &[("count", number())]);
        add(is_read(TIME_ENABLED), Part::TimeEnabled, &[("time_enabled", number())]);
        add(is_read(TIME_RUNNING), Part::TimeRunning, &[("time_running", number())]);
        let chain = [("callchain", words()), ("kernel_frames", Type::unsigned(16))];
        add(attr.has(has::CALLCHAIN), Part::Callchain, &chain);
        add(attr.has(has::RAW) && has_payload, Part::Payload, &[]);
        add(attr.has(has::RAW) && !has_payload, Part::Raw, &[("raw", Type::Blob)]);
        let branch = Type::Struct(["from", "to", "flags"].map(|name| Field::new(name, hex(64))).into());
        let branches = [
            has_branch(BRANCH_INDEX).then(|| ("branch_index", Type::signed(64))),
            Some(("branches", Type::list(branch))),
            has_branch(BRANCH_COUNTERS).then(|| ("branch_counters", words())),
        ];
        let part = Part::Branches { has_counters: has_branch(BRANCH_COUNTERS) };
        add(attr.has(has::BRANCH_STACK), part, &branches.into_iter().flatten().collect::<Vec<_>>());
        let registers = [("user_regs_abi", number()), ("user_regs", words())];
        add(attr.has(has::REGS_USER), Part::Registers(attr.user_regs.count_ones()), &registers);
        add(attr.has(has::STACK_USER), Part::Stack, &[("user_stack", Type::Blob)]);
        add(attr.has(has::WEIGHT | has::WEIGHT_STRUCT), Part::Word, &[("weight", number())]);
        add(attr.has(has::DATA_SRC), Part::Word, &[("data_src", hex(64))]);
        add(attr.has(has::TRANSACTION), Part::Word, &[("transaction", hex(64))]);
        let registers = [("intr_regs_abi", number()), ("intr_regs", words())];
        add(attr.has(has::REGS_INTR), Part::Registers(attr.intr_regs.count_ones()), &registers);
        add(attr.has(has::PHYS_ADDR), Part::Word, &[("phys_addr", hex(64))]);
        add(attr.has(has::CGROUP), Part::Word, &[("cgroup", number())]);
        add(attr.has(has::DATA_PAGE_SIZE), Part::Word, &[("data_page_size", number())]);
        add(attr.has(has::CODE_PAGE_SIZE), Part::Word, &[("code_page_size", number())]);
        add(attr.has(has::AUX), Part::Aux, &[("aux", Type::Blob)]);
        layout
    }

    /// Appends the values of [`Layout::fields`], and returns the tracepoint's record.
    #[inline(always)]
    pub fn put<'a>(&self, attr: &Attr, sample: &Sample<'a>, out: &mut Vec<u8>) -> Option<&'a [u8]> {
        let mut bytes = sample.rest;
        let mut payload = &[][..];
        for part in &self.parts {
            match *part {
                Part::Ip => out.put_word(sample.ip),
                Part::Mode => out.put_bytes(sample.mode.as_bytes()),
                Part::Addr => out.put_word(sample.addr),
                Part::StreamId => out.put_word(sample.stream_id),
                Part::Period => out.put_word(sample.period),
                Part::Count => out.put_word(sample.count),
                Part::TimeEnabled => out.put_word(sample.time_enabled),
                Part::TimeRunning => out.put_word(sample.time_running),
                Part::Word => out.put_word(bytes.u64()?),
                Part::Callchain => put_callchain(&mut bytes, out)?,
                Part::Payload => payload = bytes.sized32()?,
                Part::Raw => out.put_bytes(bytes.sized32()?),
                Part::Branches { has_counters } => put_branches(attr, has_counters, &mut bytes, out)?,
                Part::Registers(count) => {
                    // A kernel thread has none of user space.
                    let abi = bytes.u64()?;
                    out.put_word(abi);
                    put_list(if abi == 0 { 0 } else { count.into() }, 1, &mut bytes, out)?;
                }
                Part::Stack => {
                    let room = bytes.sized64()?;
                    let used = word_if(!room.is_empty(), &mut bytes)?;
                    out.put_bytes(room.get(..usize::try_from(used).ok()?)?);
                }
                Part::Aux => out.put_bytes(bytes.sized64()?),
            }
        }
        Some(payload)
    }
}

/// Appends a list of `count` elements of so many `words` each.
fn put_list(count: u64, words: usize, bytes: &mut Bytes<'_>, out: &mut Vec<u8>) -> Option<()> {
    let mut list = Bytes::new(bytes.items(count, 8 * words)?, bytes.endian);
    out.put_word(count);
    while let Some(word) = list.u64() {
        out.put_word(word);
    }
    Some(())
}

fn put_branches(attr: &Attr, has_counters: bool, bytes: &mut Bytes<'_>, out: &mut Vec<u8>) -> Option<()> {
    let count = bytes.u64()?;
    if attr.branch_sample_type & BRANCH_INDEX != 0 {
        out.put_word(bytes.u64()?);
    }
    put_list(count, 3, bytes, out)?;
    if has_counters { put_list(count, 1, bytes, out) } else { Some(()) }
}

fn put_callchain(bytes: &mut Bytes<'_>, out: &mut Vec<u8>) -> Option<()> {
    let count = bytes.u64()?;
    let mut chain = Bytes::new(bytes.items(count, 8)?, bytes.endian);
    let length = out.reserve_word();
    let mut frames = 0;
    let mut kernel_frames = None;
    while let Some(address) = chain.u64() {
        if address < FIRST_MARK {
            out.put_word(address);
            frames += 1;
        } else if USER_MARKS.contains(&address) {
            kernel_frames.get_or_insert(frames);
        }
    }
    out.patch_word(length, frames);
    out.put_word(kernel_frames.unwrap_or(frames));
    Some(())
}
