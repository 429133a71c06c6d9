//! The functions in the symbol table of an ELF file.

use std::borrow::Cow;

use object::{Architecture, Object, ObjectSymbol, SymbolFlags, elf::STT_FUNC};

use super::elf::Elf;

pub(super) struct Symbol {
    pub(super) start: u64,
    size: u64,
    pub(super) name: Box<[u8]>,
}

/// By address. Of several names for one address, the table's first counts.
#[derive(Default)]
pub(super) struct Symbols {
    all: Vec<Symbol>,
    /// Whether the lowest bit of an address only marks Thumb code.
    has_thumb_bit: bool,
}

impl Symbols {
    /// Those of `.symtab`.
    pub(super) fn of(elf: &Elf<'_>) -> Self {
        Self::new(elf, elf.symbols())
    }

    /// Those of `.dynsym`, which even a stripped library has.
    pub(super) fn exported(elf: &Elf<'_>) -> Self {
        Self::new(elf, elf.dynamic_symbols())
    }

    fn new<'a>(elf: &Elf<'_>, symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Self {
        let functions = symbols.filter(|symbol| match symbol.flags() {
            SymbolFlags::Elf { st_info, .. } => st_info.st_type() == STT_FUNC && !symbol.is_undefined(),
            _ => false,
        });
        let named = functions.filter_map(|symbol| {
            Some(Symbol {
                start: symbol.address(),
                size: symbol.size(),
                name: symbol.name_bytes().ok()?.into(),
            })
        });
        let mut all: Vec<_> = named.collect();
        all.sort_by_key(|symbol| symbol.start);
        all.dedup_by_key(|symbol| symbol.start);
        Self { all, has_thumb_bit: elf.architecture() == Architecture::Arm }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The last function that starts at or before `address`, whatever its size.
    pub(super) fn before(&self, address: u64) -> Option<&Symbol> {
        self.all[..self.all.partition_point(|symbol| symbol.start <= address)].last()
    }

    /// The function that `address` lies in.
    pub(super) fn around(&self, address: u64) -> Option<&Symbol> {
        let address = address | u64::from(self.has_thumb_bit);
        self.before(address).filter(|symbol| address - symbol.start < symbol.size.max(1))
    }
}

/// A symbol of Rust or C++ as it is written in the source. Any other stays as it is.
pub(super) fn demangle(name: &[u8]) -> Cow<'_, [u8]> {
    let as_rust = || Some(format!("{:#}", rustc_demangle::try_demangle(str::from_utf8(name).ok()?).ok()?));
    // Without the prefix, a function called `f` would be taken for the type `float`.
    let as_cpp = || name.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok())?;
    as_rust().or_else(as_cpp).map_or(name.into(), |plain| plain.into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_each_language() {
        let cases = [
            ("f", "f"),
            ("main", "main"),
            ("_ZN4shop4Cart5totalEi", "shop::Cart::total(int)"),
            ("_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total"),
            ("_RNvNtCs1234_4shop4cart5total", "shop::cart::total"),
            ("_Zbroken", "_Zbroken"),
        ];
        for (symbol, plain) in cases {
            assert_eq!(String::from_utf8_lossy(&demangle(symbol.as_bytes())), plain);
        }
    }
}
