//! Turns an address in a mapping into the texts that are added to its event.

use std::{io::Write, mem::Discriminant};

use rustc_hash::FxHashMap;

use super::{
    DebugInfo,
    binaries::{Binaries, BinaryId},
    processes::{Mapping, Placement},
};
use crate::data::values::PutValues;

/// Remembered answers are all dropped once they take this much.
const MOST_REMEMBERED_BYTES: usize = 32 << 20;
/// What an answer takes beside its texts.
const OVERHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lookup {
    /// The three texts `bin`, `func` and `src`, as Babeltrace has them.
    Location,
    /// The same for any instruction, as a profiler has them.
    Sample,
    /// The name of the function.
    Function,
    /// The same for a return address, which may lie just after its function.
    Caller,
}

/// All that an answer depends on. The process is no part of it, so nothing outlives an unload.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    binary: BinaryId,
    /// In the binary's own terms, or for a part in those of its file.
    address: u64,
    placement: Discriminant<Placement>,
    lookup: Lookup,
    hides: bool,
}

pub(super) struct Resolver {
    pub(super) binaries: Binaries,
    full_path: bool,
    /// Laid out as values.
    answers: FxHashMap<Key, Box<[u8]>>,
    remembered_bytes: usize,
}

impl Resolver {
    pub(super) fn new(settings: &DebugInfo) -> Self {
        Self {
            binaries: Binaries::new(settings),
            full_path: settings.full_path,
            answers: FxHashMap::default(),
            remembered_bytes: 0,
        }
    }

    /// Appends the values that answer `lookup` for `address`.
    #[inline]
    pub(super) fn put(
        &mut self,
        lookup: Lookup,
        mapping: Option<&mut Mapping>,
        address: u64,
        out: &mut Vec<u8>,
    ) {
        let Some(mapping) = mapping else { return put_unknown(lookup, address, out) };
        if mapping.binary.is_none() {
            mapping.binary = self.binaries.find(&mapping.identity);
        }
        let Some(binary) = mapping.binary else { return put_unknown(lookup, address, out) };
        let key = Key {
            binary,
            address: match mapping.placement {
                Placement::Fixed => address,
                Placement::Relocated => address - mapping.start,
                Placement::Part { offset } => offset.wrapping_add(address - mapping.start),
            },
            placement: std::mem::discriminant(&mapping.placement),
            lookup,
            hides: mapping.hides && mapping.told_at != Some(address),
        };
        match self.answers.get(&key) {
            Some(answer) => out.extend_from_slice(answer),
            None => self.put_new(key, mapping, out),
        }
    }

    #[cold]
    fn put_new(&mut self, key: Key, mapping: &Mapping, out: &mut Vec<u8>) {
        let start = out.len();
        self.answer(&key, mapping).iter().for_each(|text| out.put_bytes(text));
        if self.remembered_bytes > MOST_REMEMBERED_BYTES {
            self.answers.clear();
            self.remembered_bytes = 0;
        }
        self.remembered_bytes += OVERHEAD + out.len() - start;
        self.answers.insert(key, out[start..].into());
    }

    fn answer(&mut self, key: &Key, mapping: &Mapping) -> Vec<Vec<u8>> {
        let shown = |path: &[u8]| match path.rsplit(|&byte| byte == b'/').next() {
            Some(name) if !name.is_empty() && !self.full_path => name.to_vec(),
            _ => path.to_vec(),
        };
        let name = shown(self.binaries.path(&mapping.identity).as_os_str().as_encoded_bytes());
        let mut contents = self.binaries.contents(key.binary);
        let mut is_fixed = mapping.placement == Placement::Fixed;
        let mut address = key.address;
        if let Placement::Part { .. } = mapping.placement {
            let found = contents.as_ref().and_then(|it| Some((it.address_of(address)?, it.is_fixed)));
            contents = contents.filter(|_| found.is_some());
            (address, is_fixed) = found.unwrap_or((address, false));
        }
        let bin = with_offset(name, if is_fixed { '@' } else { '+' }, address);
        let (function, line) = match (key.lookup, contents) {
            (Lookup::Function | Lookup::Caller, contents) => {
                let address = address.saturating_sub((key.lookup == Lookup::Caller).into());
                return vec![contents.and_then(|it| it.full_function(address)).map_or(bin, |it| it.name)];
            }
            (_, None) if key.hides => return vec![Vec::new(); 3],
            (_, None) => (None, None),
            (Lookup::Location, Some(contents)) => (
                contents.plain_function(address).filter(|function| function.start.is_some()),
                contents.dwarf.as_mut().and_then(|dwarf| dwarf.exact_line(address)),
            ),
            (Lookup::Sample, Some(contents)) => (
                contents.full_function(address),
                contents.dwarf.as_mut().and_then(|dwarf| dwarf.line(address)),
            ),
        };
        let func = function.map(|function| match function.start {
            Some(start) => with_offset(function.name, '+', address.saturating_sub(start)),
            None => function.name,
        });
        let src = line.map(|(file, line)| [shown(&file), format!(":{line}").into()].concat());
        vec![bin, func.unwrap_or_default(), src.unwrap_or_default()]
    }
}

fn put_unknown(lookup: Lookup, address: u64, out: &mut Vec<u8>) {
    match lookup {
        Lookup::Location | Lookup::Sample => (0..3).for_each(|_| out.put_bytes(b"")),
        Lookup::Function | Lookup::Caller => out.put_bytes(format!("{address:#x}").as_bytes()),
    }
}

/// As C's `%#x` has it, zero gets no prefix.
fn with_offset(mut text: Vec<u8>, sign: char, offset: u64) -> Vec<u8> {
    _ = if offset == 0 { write!(text, "{sign}0") } else { write!(text, "{sign}{offset:#x}") };
    text
}
