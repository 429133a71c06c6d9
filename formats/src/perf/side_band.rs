//! The kernel's records that are no samples: mappings, names, forks, switches and so on.

use tracebridge_core::{
    model::{Field, Type},
    values::PutValues,
};

use super::{
    record::{Record, kind},
    session::Session,
};
use crate::shared::tracepoints::{
    bytes::{Bytes, until_nul},
    hex, id_field,
};

/// The bits of `misc`. What they mean depends on the type of record.
const MMAP_DATA: u16 = 1 << 13;
const MMAP_BUILD_ID: u16 = 1 << 14;
const COMM_EXEC: u16 = 1 << 13;
const SWITCH_OUT: u16 = 1 << 13;
const SWITCH_PREEMPTED: u16 = 1 << 14;
const PROT_EXEC: u32 = 4;

/// The kinds of event that such records become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SideBand {
    Mmap { has_details: bool },
    Comm,
    Fork,
    Exit,
    SwitchIn { is_cpu_wide: bool },
    SwitchOut { is_cpu_wide: bool },
    Throttle,
    Unthrottle,
    Ksymbol,
    Cgroup,
    Other,
}

impl SideBand {
    pub fn of(record: &Record<'_>) -> Self {
        let is_cpu_wide = record.header.kind == kind::SWITCH_CPU_WIDE;
        match record.header.kind {
            kind::MMAP => Self::Mmap { has_details: false },
            kind::MMAP2 => Self::Mmap { has_details: true },
            kind::COMM => Self::Comm,
            kind::FORK => Self::Fork,
            kind::EXIT => Self::Exit,
            kind::SWITCH | kind::SWITCH_CPU_WIDE => match record.header.misc & SWITCH_OUT {
                0 => Self::SwitchIn { is_cpu_wide },
                _ => Self::SwitchOut { is_cpu_wide },
            },
            kind::THROTTLE => Self::Throttle,
            kind::UNTHROTTLE => Self::Unthrottle,
            kind::KSYMBOL => Self::Ksymbol,
            kind::CGROUP => Self::Cgroup,
            _ => Self::Other,
        }
    }

    /// The process and the thread that such a record is about, if it says.
    pub fn task(self, body: Bytes<'_>) -> Option<(i32, i32)> {
        let id = |offset| body.endian.i32(body.rest, offset);
        match self {
            Self::Mmap { .. } | Self::Comm => id(0).zip(id(4)),
            Self::Fork | Self::Exit => id(0).zip(id(8)),
            _ => None,
        }
    }

    /// The name and the payload of its class.
    pub fn describe(self) -> (&'static str, Vec<Field>) {
        let ids = |names: &[&str]| names.iter().map(|name| id_field(name)).collect::<Vec<_>>();
        let ids_if = |is_there: bool, names| if is_there { ids(names) } else { Vec::new() };
        let text = |name| Field::new(name, Type::Text);
        let flag = |name| Field::new(name, Type::Bool);
        let number = |name, bits| Field::new(name, Type::unsigned(bits));
        let in_hex = |name, bits| Field::new(name, hex(bits));
        match self {
            Self::Mmap { has_details } => {
                let mut fields = ids(&["pid", "tid"]);
                fields.extend(["start", "length", "offset"].map(|name| in_hex(name, 64)));
                fields.extend([flag("executable"), text("filename"), text("build_id")]);
                if has_details {
                    fields.extend([
                        in_hex("prot", 32),
                        in_hex("flags", 32),
                        number("major", 32),
                        number("minor", 32),
                    ]);
                    fields.extend([number("inode", 64), number("inode_generation", 64)]);
                }
                ("perf_mmap", fields)
            }
            Self::Comm => ("perf_comm", [ids(&["pid", "tid"]), vec![text("comm"), flag("exec")]].concat()),
            Self::Fork => ("perf_fork", ids(&["pid", "ppid", "tid", "ptid"])),
            Self::Exit => ("perf_exit", ids(&["pid", "ppid", "tid", "ptid"])),
            Self::SwitchIn { is_cpu_wide } => {
                ("perf_switch_in", ids_if(is_cpu_wide, &["prev_pid", "prev_tid"]))
            }
            Self::SwitchOut { is_cpu_wide } => {
                let own = vec![flag("preempted"), number("prev_state", 8)];
                ("perf_switch_out", [own, ids_if(is_cpu_wide, &["next_pid", "next_tid"])].concat())
            }
            Self::Throttle => ("perf_throttle", vec![text("event")]),
            Self::Unthrottle => ("perf_unthrottle", vec![text("event")]),
            Self::Ksymbol => {
                let place = [in_hex("start", 64), in_hex("length", 32)];
                (
                    "perf_ksymbol",
                    [&place[..], &[number("kind", 16), in_hex("flags", 16), text("name")]].concat(),
                )
            }
            Self::Cgroup => ("perf_cgroup", vec![number("id", 64), text("path")]),
            Self::Other => {
                ("perf_record", vec![number("type", 32), in_hex("misc", 16), Field::new("data", Type::Blob)])
            }
        }
    }

    /// Appends the payload of `record`, whose trailer is taken off. `counter` is the name of the one that it is of.
    pub fn put(self, record: Record<'_>, counter: &str, session: &Session, out: &mut Vec<u8>) -> Option<()> {
        let Record { header, mut body } = record;
        let has = |bit: u16| header.misc & bit != 0;
        match self {
            Self::Mmap { has_details } => put_mapping(record, has_details, session, out)?,
            Self::Comm => {
                put_ids(2, &mut body, out)?;
                out.put_bytes(until_nul(body.rest));
                out.put_word(has(COMM_EXEC).into());
            }
            Self::Fork | Self::Exit => put_ids(4, &mut body, out)?,
            Self::SwitchIn { is_cpu_wide } => put_ids(if is_cpu_wide { 2 } else { 0 }, &mut body, out)?,
            Self::SwitchOut { is_cpu_wide } => {
                out.put_word(has(SWITCH_PREEMPTED).into());
                out.put_word((!has(SWITCH_PREEMPTED)).into());
                put_ids(if is_cpu_wide { 2 } else { 0 }, &mut body, out)?;
            }
            Self::Throttle | Self::Unthrottle => out.put_bytes(counter.as_bytes()),
            Self::Ksymbol => {
                out.put_word(body.u64()?);
                out.put_word(body.u32()?.into());
                out.put_word(body.u16()?.into());
                out.put_word(body.u16()?.into());
                out.put_bytes(until_nul(body.rest));
            }
            Self::Cgroup => {
                out.put_word(body.u64()?);
                out.put_bytes(until_nul(body.rest));
            }
            Self::Other => {
                out.put_word(header.kind.into());
                out.put_word(header.misc.into());
                out.put_bytes(body.rest);
            }
        }
        Some(())
    }
}

fn put_ids(count: usize, body: &mut Bytes<'_>, out: &mut Vec<u8>) -> Option<()> {
    (0..count).try_for_each(|_| body.i32().map(|id| out.put_word(i64::from(id) as u64)))
}

fn put_mapping(record: Record<'_>, has_details: bool, session: &Session, out: &mut Vec<u8>) -> Option<()> {
    let Record { header, mut body } = record;
    put_ids(2, &mut body, out)?;
    for _ in 0..3 {
        out.put_word(body.u64()?);
    }
    let mut is_executable = header.misc & MMAP_DATA == 0;
    let mut own_build_id = None;
    let mut details = None;
    if has_details {
        // These bytes hold either the file's device and inode, or its build id.
        let mut identity = Bytes::new(body.take(24)?, body.endian);
        if header.misc & MMAP_BUILD_ID != 0 {
            own_build_id = Some(hex::encode(identity.rest[4..].get(..identity.rest[0].into())?));
            identity.rest = &[0; 24];
        }
        let (prot, flags) = (body.u32()?, body.u32()?);
        is_executable &= prot == 0 || prot & PROT_EXEC != 0;
        let [prot, flags, major, minor] = [prot, flags, identity.u32()?, identity.u32()?].map(u64::from);
        details = Some([prot, flags, major, minor, identity.u64()?, identity.u64()?]);
    }
    let filename = until_nul(body.rest);
    // The kernel's mapping is named with its first symbol, and its build id without.
    let listed = if filename.starts_with(b"[kernel.kallsyms]") { b"[kernel.kallsyms]" } else { filename };
    let build_id = own_build_id.as_ref().or(session.build_ids.get(listed));
    out.put_word(is_executable.into());
    out.put_bytes(filename);
    out.put_bytes(build_id.map_or(&[], String::as_bytes));
    details.into_iter().flatten().for_each(|word| out.put_word(word));
    Some(())
}
