//! Compiles an event's description into steps, which turn its records into values.

use std::io::Write;

use tracebridge_core::{
    Error, Result, codes,
    model::{Field, Type},
    values::{PutValues, WORD},
};

use super::{
    bytes::{Endian, extend_sign, until_nul},
    description::{Declared, Description, Place, Shown},
    hex,
    metadata::{Metadata, OWN_SYSTEM},
    printf,
};

/// The values of one record take no more than this. Only fields that overlap could.
const LARGEST: usize = 16 << 20;

/// Decodes the records of one kind of event.
pub(crate) struct Decoder {
    pub(crate) system: String,
    pub(crate) name: String,
    pub(crate) fields: Vec<Field>,
    steps: Vec<Step>,
    /// Where each field that lies in the record itself starts.
    offsets: Vec<(String, usize)>,
}

#[derive(Clone, Copy)]
struct Number {
    size: u8,
    is_signed: bool,
}

/// Which bytes of a record.
#[derive(Clone, Copy)]
enum Extent {
    Fixed {
        offset: usize,
        size: usize,
    },
    Rest(usize),
    /// The field at `offset` has their length and their offset from `base`.
    Located {
        offset: usize,
        base: usize,
    },
    /// A call stack, of as many addresses as the field at `count` says, or else up to the first null.
    Stack {
        offset: usize,
        count: Option<usize>,
    },
}

enum Step {
    Number(usize, Number),
    Text(Extent),
    /// A text without the newline that the kernel has added.
    Line(Extent),
    Blob(Extent),
    Array(Extent, Number),
    List(Extent, Number),
    Symbol(usize, Number),
    Symbols(Extent, Number),
    /// The constant text at an address.
    Constant(usize, Number),
    /// The format at an address, with the arguments that are packed from `packed` on.
    Message {
        format: usize,
        packed: Option<usize>,
    },
}

impl Decoder {
    /// None if `kernel` does not describe the event `id`.
    pub(crate) fn compile(kernel: &Metadata, id: u64) -> Result<Option<Self>> {
        let Some((system, text)) = kernel.events.get(&id) else { return Ok(None) };
        let text = String::from_utf8_lossy(text);
        let Description { name, fields } = Description::parse(&text)?;
        let mut decoder = Self {
            system: system.to_string(),
            name: name.to_owned(),
            fields: Vec::new(),
            steps: Vec::new(),
            offsets: fields.iter().map(|field| (field.name.to_owned(), field.offset)).collect(),
        };
        for field in fields.iter().filter(|field| !field.name.starts_with("common_")) {
            if decoder.system != OWN_SYSTEM || !decoder.add_special(field, kernel) {
                decoder.add_field(field, kernel);
            }
        }
        Ok(Some(decoder))
    }

    /// Where the field `name` starts in a record.
    pub(crate) fn offset_of(&self, name: &str) -> Option<usize> {
        self.offsets.iter().find(|(own, _)| own == name).map(|(_, offset)| *offset)
    }

    /// Where a record has the text that was written to `trace_marker`, if it is such a one.
    pub(crate) fn marker_offset(&self) -> Option<usize> {
        self.offset_of("buf").filter(|_| self.system == OWN_SYSTEM && self.name == "print")
    }

    fn add(&mut self, name: impl Into<String>, ty: Type, step: Step) {
        self.fields.push(Field::new(name, ty));
        self.steps.push(step);
    }

    /// Adds a field of the tracer's own events that is not what its description says.
    fn add_special(&mut self, field: &Declared<'_>, kernel: &Metadata) -> bool {
        let Declared { name, offset, .. } = *field;
        let address = Number { size: kernel.long_size, is_signed: false };
        match (self.name.as_str(), name, self.offset_of("fmt")) {
            ("print", "buf", _) => self.add(name, Type::Text, Step::Line(Extent::Rest(offset))),
            ("raw_data", "buf", _) => self.add(name, Type::Blob, Step::Blob(Extent::Rest(offset))),
            ("bprint", "buf", Some(format)) => {
                self.add("message", Type::Text, Step::Message { format, packed: Some(offset) });
            }
            ("bprint", "fmt", _) => self.add(name, hex(8 * address.size), Step::Number(offset, address)),
            ("bputs", "str", _) => {
                self.add(name, hex(8 * address.size), Step::Number(offset, address));
                self.add("message", Type::Text, Step::Message { format: offset, packed: None });
            }
            ("kernel_stack" | "user_stack", "caller", _) => {
                let stack = Extent::Stack { offset, count: self.offset_of("size") };
                self.add(name, Type::list(hex(8 * address.size)), Step::List(stack, address));
                if self.name == "kernel_stack" {
                    self.add("caller_symbols", Type::list(Type::Text), Step::Symbols(stack, address));
                }
            }
            _ => return false,
        }
        true
    }

    fn add_field(&mut self, field: &Declared<'_>, kernel: &Metadata) {
        let Declared { name, offset, size, is_signed, .. } = *field;
        let extent = match field.place {
            Place::Absolute => Extent::Located { offset, base: 0 },
            Place::Relative => Extent::Located { offset, base: offset + size },
            Place::Inline if size == 0 => Extent::Rest(offset),
            Place::Inline if field.length.is_none() && matches!(size, 1 | 2 | 4 | 8) => {
                return self.add_number(field, kernel);
            }
            Place::Inline => Extent::Fixed { offset, size },
        };
        if field.ty.trim_start_matches("const ") == "char" {
            return self.add(name, Type::Text, Step::Text(extent));
        }
        let count = field.length.and_then(|length| length.parse().ok());
        let stated = count.and_then(|count| size.checked_div(count)).filter(|_| field.place == Place::Inline);
        let element = stated.or_else(|| size_of_type(field.ty, kernel.long_size));
        let Some(element @ (1 | 2 | 4 | 8)) = element else {
            return self.add(name, Type::Blob, Step::Blob(extent));
        };
        let number = Number { size: element as u8, is_signed };
        let ty = Box::new(number.ty(field));
        match extent {
            Extent::Fixed { .. } => {
                self.add(name, Type::Array(ty, (size / element) as u64), Step::Array(extent, number));
            }
            _ => self.add(name, Type::List(ty), Step::List(extent, number)),
        }
    }

    fn add_number(&mut self, field: &Declared<'_>, kernel: &Metadata) {
        let Declared { name, offset, shown, .. } = *field;
        let number = Number { size: field.size as u8, is_signed: field.is_signed };
        self.add(name, number.ty(field), Step::Number(offset, number));
        let address = Number { is_signed: false, ..number };
        let is_probed = matches!(name, "__probe_ip" | "__probe_func" | "__probe_ret_ip");
        // A function's name is what its span is called, so it is there even without symbols.
        let has_symbols = !kernel.symbols.is_empty() || self.system == OWN_SYSTEM;
        if (shown == Shown::Symbol || is_probed && self.system != "uprobes") && has_symbols {
            self.add(format!("{name}_symbol"), Type::Text, Step::Symbol(offset, address));
        } else if shown == Shown::Text && field.ty.contains('*') && !kernel.constants.is_empty() {
            self.add(format!("{name}_text"), Type::Text, Step::Constant(offset, address));
        }
    }

    /// Appends the values of [`Decoder::fields`].
    #[inline]
    pub(crate) fn decode(&self, record: &[u8], kernel: &Metadata, out: &mut Vec<u8>) -> Result<()> {
        self.run(record, kernel, out).ok_or_else(|| self.misfit(record))
    }

    #[cold]
    fn misfit(&self, record: &[u8]) -> Error {
        let cause = format!("a record of {} bytes does not fit the fields of `{}`", record.len(), self.name);
        Error::invalid(codes::BAD_EVENT, cause)
    }

    #[inline(always)]
    fn run(&self, record: &[u8], kernel: &Metadata, out: &mut Vec<u8>) -> Option<()> {
        let endian = kernel.endian;
        let end = out.len() + LARGEST;
        for step in &self.steps {
            match *step {
                Step::Number(offset, number) => out.put_word(number.read(record, offset, endian)?),
                Step::Text(extent) => out.put_bytes(until_nul(extent.of(record, kernel)?)),
                Step::Array(extent, number) => number.put_each(extent.of(record, kernel)?, endian, out),
                _ => step.run_rare(record, kernel, out)?,
            }
            if out.len() > end {
                return None;
            }
        }
        Some(())
    }
}

impl Step {
    #[inline(never)]
    fn run_rare(&self, record: &[u8], kernel: &Metadata, out: &mut Vec<u8>) -> Option<()> {
        let endian = kernel.endian;
        let put_symbol = |address, out: &mut _| put_text(out, |out| kernel.symbols.put_name(address, out));
        match *self {
            Self::Number(..) | Self::Text(_) | Self::Array(..) => return None,
            Self::Line(extent) => out.put_bytes(line_of(extent.of(record, kernel)?)),
            Self::Blob(extent) => out.put_bytes(extent.of(record, kernel)?),
            Self::List(extent, number) => {
                let bytes = extent.of(record, kernel)?;
                out.put_word((bytes.len() / usize::from(number.size)) as u64);
                number.put_each(bytes, endian, out);
            }
            Self::Symbol(offset, number) => put_symbol(number.read(record, offset, endian)?, out),
            Self::Symbols(extent, number) => {
                let addresses = extent.of(record, kernel)?.chunks_exact(number.size.into());
                out.put_word(addresses.len() as u64);
                let end = out.len() + LARGEST;
                for address in addresses {
                    put_symbol(number.read(address, 0, endian).filter(|_| out.len() < end)?, out);
                }
            }
            Self::Constant(offset, number) => {
                out.put_bytes(kernel.constants.get(number.read(record, offset, endian)?).unwrap_or_default());
            }
            Self::Message { format, packed } => {
                let address = endian.unsigned(record, format, kernel.long_size)?;
                let packed = packed.map(|offset| record.get(offset..).unwrap_or_default());
                put_text(out, |out| put_message(address, packed, kernel, out));
            }
        }
        Some(())
    }
}

/// The text in `bytes`, without one newline at its end.
pub(crate) fn line_of(bytes: &[u8]) -> &[u8] {
    let text = until_nul(bytes);
    text.strip_suffix(b"\n").unwrap_or(text)
}

/// Appends as one value what `write` appends.
fn put_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let at = out.reserve_word();
    write(out);
    out.patch_word(at, (out.len() - at - WORD) as u64);
}

/// Appends what `trace_printk` would have printed. If that cannot be told, the arguments are kept as digits.
fn put_message(address: u64, packed: Option<&[u8]>, kernel: &Metadata, out: &mut Vec<u8>) {
    let start = out.len();
    let format = kernel.constants.get(address).map(line_of);
    let printed = format.and_then(|format| match packed {
        Some(packed) => printf::put_message(format, packed, kernel, out),
        None => out.write_all(format).ok(),
    });
    if printed.is_none() {
        out.truncate(start);
        out.extend_from_slice(format.unwrap_or(b"(unknown format)"));
        _ = write!(out, " [{}]", hex::encode(packed.unwrap_or_default()));
    }
}

impl Number {
    fn ty(self, field: &Declared<'_>) -> Type {
        let is_address = field.ty.contains('*') || matches!(field.shown, Shown::Hex | Shown::Symbol);
        match self.is_signed {
            true => Type::signed(8 * self.size),
            false if is_address => hex(8 * self.size),
            false => Type::unsigned(8 * self.size),
        }
    }

    #[inline(always)]
    fn read(self, record: &[u8], offset: usize, endian: Endian) -> Option<u64> {
        let word = endian.unsigned(record, offset, self.size)?;
        Some(if self.is_signed { extend_sign(word, self.size) } else { word })
    }

    #[inline]
    fn put_each(self, bytes: &[u8], endian: Endian, out: &mut Vec<u8>) {
        if self.size == 8 && endian == Endian::Little {
            return out.extend_from_slice(&bytes[..bytes.len() / WORD * WORD]);
        }
        for element in bytes.chunks_exact(self.size.into()) {
            out.put_word(self.read(element, 0, endian).unwrap_or(0));
        }
    }
}

impl Extent {
    #[inline(always)]
    fn of<'a>(self, record: &'a [u8], kernel: &Metadata) -> Option<&'a [u8]> {
        match self {
            Self::Fixed { offset, size } => record.get(offset..)?.get(..size),
            Self::Rest(offset) => record.get(offset..),
            Self::Located { offset, base } => {
                let word = kernel.endian.u32(record, offset)? as usize;
                // A probe that could not read its text has no length, and any offset.
                if word >> 16 == 0 {
                    Some(&[])
                } else {
                    record.get(base + (word & 0xffff)..)?.get(..word >> 16)
                }
            }
            Self::Stack { offset, count } => stack(record, offset, count, kernel),
        }
    }
}

fn stack<'a>(record: &'a [u8], offset: usize, count: Option<usize>, kernel: &Metadata) -> Option<&'a [u8]> {
    let size = usize::from(kernel.long_size);
    let count = match count {
        Some(at) => kernel.endian.u32(record, at)? as usize,
        None => usize::MAX,
    };
    let is_end = |address: &[u8]| [0, 0xff].iter().any(|end| address.iter().all(|byte| byte == end));
    let rest = record.get(offset..)?;
    let depth = rest.chunks_exact(size).take(count).take_while(|address| !is_end(address)).count();
    Some(&rest[..depth * size])
}

/// The bytes of one element of an array whose length is not stated, going by the name of its type.
fn size_of_type(ty: &str, long_size: u8) -> Option<usize> {
    let name = ty.trim_start_matches("const ").trim_start_matches("unsigned ").trim_start_matches("__");
    Some(match name {
        "char" | "bool" | "u8" | "s8" | "uint8_t" | "int8_t" => 1,
        "short" | "u16" | "s16" | "uint16_t" | "int16_t" => 2,
        "int" | "unsigned" | "u32" | "s32" | "uint32_t" | "int32_t" | "pid_t" => 4,
        "long long" | "u64" | "s64" | "uint64_t" | "int64_t" => 8,
        "long" | "size_t" | "cpumask_t" => long_size.into(),
        _ if name.ends_with('*') => long_size.into(),
        _ => return None,
    })
}
