//! The functions in the symbol table of an ELF file.

use std::borrow::Cow;

use object::{Architecture, Object, ObjectSymbol, SymbolFlags, elf::STT_FUNC};

use super::elf::Elf;

pub(super) struct Symbol {
    pub(super) start: u64,
    size: u64,
    pub(super) name: Box<[u8]>,
}

/// By address, and then in the table's order.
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
        Self { all, has_thumb_bit: elf.architecture() == Architecture::Arm }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// All names of the last function that starts at or before `address`.
    fn aliases(&self, address: u64) -> &[Symbol] {
        let before = &self.all[..self.all.partition_point(|symbol| symbol.start <= address)];
        let start = before.last().map_or(0, |symbol| symbol.start);
        &before[before.partition_point(|symbol| symbol.start < start)..]
    }

    /// That function by its first name, whatever its size.
    pub(super) fn before(&self, address: u64) -> Option<&Symbol> {
        self.aliases(address).first()
    }

    /// The function that `address` lies in, by its plainest name: `malloc`, not `__GI___libc_malloc`.
    pub(super) fn around(&self, address: u64) -> Option<&Symbol> {
        let address = address | u64::from(self.has_thumb_bit);
        let covering =
            self.aliases(address).iter().filter(|symbol| address - symbol.start < symbol.size.max(1));
        covering.min_by_key(|Symbol { name, .. }| {
            (name.contains(&b'@'), name.iter().take_while(|&&byte| byte == b'_').count(), name.len())
        })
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
    fn an_address_has_its_first_name_and_its_plainest() {
        let table = [(8, "early"), (16, "__GI_free"), (16, "cfree@OLD"), (16, "free"), (32, "late")];
        let all = table.map(|(start, name)| Symbol { start, size: 4, name: name.as_bytes().into() }).into();
        let symbols = Symbols { all, has_thumb_bit: false };
        let name = |symbol: Option<&Symbol>| symbol.map(|it| String::from_utf8_lossy(&it.name).into_owned());
        let cases = [(7, None, None), (19, Some("__GI_free"), Some("free")), (20, Some("__GI_free"), None)];
        for (address, first, plainest) in cases {
            assert_eq!(name(symbols.before(address)).as_deref(), first);
            assert_eq!(name(symbols.around(address)).as_deref(), plainest);
        }
    }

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
