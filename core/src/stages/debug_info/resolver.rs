//! Turns an address in a mapping into the texts that are added to its event.

use std::io::Write;

use rustc_hash::FxHashMap;

use super::{
    DebugInfo,
    binaries::{Binaries, BinaryId, Contents},
    processes::Mapping,
    symbols::demangle,
};
use crate::data::values::PutValues;

/// Remembered answers are all dropped once they take this much.
const MOST_REMEMBERED_BYTES: usize = 32 << 20;
/// What an answer takes beside its texts.
const OVERHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Question {
    /// The three texts `bin`, `func` and `src`.
    Location,
    /// The name of the function, for a span.
    Function,
}

/// All that an answer depends on. The process is no part of it, so nothing outlives an unload.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    binary: BinaryId,
    address: u64,
    question: Question,
    is_relocated: bool,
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

    /// Appends the values that answer `question` for `address`.
    #[inline]
    pub(super) fn put(
        &mut self,
        question: Question,
        mapping: Option<&mut Mapping>,
        address: u64,
        out: &mut Vec<u8>,
    ) {
        let Some((binary, mapping)) = mapping.and_then(|mapping| {
            mapping.binary = mapping.binary.or_else(|| self.binaries.find(&mapping.identity));
            Some((mapping.binary?, mapping))
        }) else {
            return match question {
                Question::Location => out.extend_from_slice(&[0; 24]),
                Question::Function => out.put_bytes(format!("{address:#x}").as_bytes()),
            };
        };
        let Mapping { is_relocated, hides, .. } = *mapping;
        let address = if is_relocated { address - mapping.start } else { address };
        let key = Key { binary, address, question, is_relocated, hides };
        match self.answers.get(&key) {
            Some(answer) => out.extend_from_slice(answer),
            None => self.put_new(key, mapping, out),
        }
    }

    #[cold]
    fn put_new(&mut self, key: Key, mapping: &Mapping, out: &mut Vec<u8>) {
        let start = out.len();
        let mut bin = self.shown(self.binaries.path(&mapping.identity).as_os_str().as_encoded_bytes());
        put_offset(&mut bin, if key.is_relocated { '+' } else { '@' }, key.address);
        match (key.question, self.binaries.contents(key.binary)) {
            (Question::Function, contents) => {
                out.put_bytes(&contents.and_then(|it| full_name(it, key.address)).unwrap_or(bin));
            }
            (Question::Location, None) => {
                [if key.hides { &[] } else { &bin[..] }, &[], &[]]
                    .iter()
                    .for_each(|text| out.put_bytes(text));
            }
            (Question::Location, Some(contents)) => {
                let func = function(contents, key.address).unwrap_or_default();
                let line = contents.dwarf.as_mut().and_then(|dwarf| dwarf.exact_line(key.address));
                let src = line.map(|(file, line)| [self.shown(&file), format!(":{line}").into()].concat());
                [bin, func, src.unwrap_or_default()].iter().for_each(|text| out.put_bytes(text));
            }
        }
        if self.remembered_bytes > MOST_REMEMBERED_BYTES {
            self.answers.clear();
            self.remembered_bytes = 0;
        }
        self.remembered_bytes += OVERHEAD + out.len() - start;
        self.answers.insert(key, out[start..].into());
    }

    fn shown(&self, path: &[u8]) -> Vec<u8> {
        let name =
            path.rsplit(|&byte| byte == b'/').next().filter(|name| !name.is_empty() && !self.full_path);
        name.unwrap_or(path).to_vec()
    }
}

/// As C's `%#x` has it, zero gets no prefix.
fn put_offset(text: &mut Vec<u8>, sign: char, offset: u64) {
    _ = if offset == 0 { write!(text, "{sign}0") } else { write!(text, "{sign}{offset:#x}") };
}

/// Such as `price+0xf3`.
fn function(contents: &mut Contents, address: u64) -> Option<Vec<u8>> {
    let (mut text, start) = match &mut contents.dwarf {
        Some(dwarf) => dwarf.function(address).and_then(|function| Some((function.name, function.start?)))?,
        None => contents.symbols.before(address).map(|symbol| (symbol.name.to_vec(), symbol.start))?,
    };
    put_offset(&mut text, '+', address.wrapping_sub(start));
    Some(text)
}

/// Such as `shop::Cart::total(int)`. A symbol has the scope and the arguments, which DWARF's plain name lacks.
fn full_name(contents: &mut Contents, address: u64) -> Option<Vec<u8>> {
    match contents.symbols.around(address).or_else(|| contents.spare_symbols.around(address)) {
        Some(symbol) => Some(demangle(&symbol.name).into_owned()),
        None => Some(contents.dwarf.as_mut()?.function(address)?.name),
    }
}
