//! What the files of one binary say about its code.

use super::{
    dwarf::{Dwarf, Function},
    symbols::{Symbols, demangle},
};

pub(super) struct Contents {
    pub(super) dwarf: Option<Dwarf>,
    /// Those of the binary's own `.symtab`.
    pub(super) symbols: Symbols,
    /// If it is stripped: those of its debug file, or else those that it exports.
    pub(super) spare_symbols: Symbols,
    pub(super) segments: Vec<Segment>,
    /// Whether it is linked to fixed addresses.
    pub(super) is_fixed: bool,
}

/// A part of the file that is loaded.
pub(super) struct Segment {
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) address: u64,
}

impl Contents {
    /// The binary's own address for `offset` in its file.
    pub(super) fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let inside = offset.checked_sub(segment.offset).filter(|&inside| inside < segment.size)?;
            segment.address.checked_add(inside)
        })
    }

    /// The function as Babeltrace has it: DWARF's plain name, or without DWARF the last symbol before `address`.
    pub(super) fn plain_function(&mut self, address: u64) -> Option<Function> {
        if let Some(dwarf) = &mut self.dwarf {
            return dwarf.function(address);
        }
        let symbol = self.symbols.before(address)?;
        Some(Function { name: symbol.name.to_vec(), start: Some(symbol.start) })
    }

    /// Such as `shop::Cart::total(int)`. A symbol has the scope and the arguments, which DWARF's plain name lacks.
    pub(super) fn full_function(&mut self, address: u64) -> Option<Function> {
        match self.symbols.around(address).or_else(|| self.spare_symbols.around(address)) {
            Some(symbol) => {
                Some(Function { name: demangle(&symbol.name).into_owned(), start: Some(symbol.start) })
            }
            None => self.dwarf.as_mut()?.function(address),
        }
    }
}
