//! Finds the function and the source line of an address in DWARF. A unit is indexed when it is first needed.
//!
//! Damage makes the entries behind it unknown, and is no error: the trace itself is whole.

use std::{ops::Range, sync::Arc};

use gimli::{AttributeValue, Reader as _, RunTimeEndian, UnitOffset};
use object::Object;

use super::elf::{Elf, section};

type Bytes = gimli::EndianArcSlice<RunTimeEndian>;
type Sections = gimli::Dwarf<Bytes>;
type Unit = gimli::Unit<Bytes>;
type UnitRef<'a> = gimli::UnitRef<'a, Bytes>;
type Entry = gimli::DebuggingInformationEntry<Bytes>;

/// How many entries a function's name may be away. Real chains have three.
const MOST_HOPS: usize = 16;
/// The sections that names and lines come from. The others are often half of the file.
const NEEDED: [&str; 9] =
    ["abbrev", "addr", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets"];

/// A file's path, and a line in it.
pub(super) type Line = (Vec<u8>, u64);

pub(super) struct Function {
    pub(super) name: Vec<u8>,
    /// None if it is in several parts.
    pub(super) start: Option<u64>,
}

pub(super) struct Dwarf {
    sections: Sections,
    units: Vec<(gimli::UnitHeader<Bytes>, Option<Box<UnitIndex>>)>,
    /// The places in `units`.
    by_address: Spans<usize>,
}

struct UnitIndex {
    unit: Unit,
    functions: Spans<UnitOffset>,
    /// By address. Of the rows for one address, the last counts.
    rows: Vec<Row>,
}

struct Row {
    address: u64,
    /// The index of the file, and the line. None where a sequence ends.
    place: Option<(u32, u32)>,
}

/// Ranges of addresses, by their starts.
struct Spans<T>(Vec<(Range<u64>, T)>);

impl<T: Copy> Spans<T> {
    /// Code that the linker has dropped is left at address 0. Of equal code that it has joined, the first counts.
    fn new(mut spans: Vec<(Range<u64>, T)>) -> Self {
        spans.retain(|(range, _)| range.start != 0 && !range.is_empty());
        spans.sort_by_key(|(range, _)| range.start);
        spans.dedup_by(|later, earlier| later.0.end <= earlier.0.end);
        Self(spans)
    }

    fn at(&self, address: u64) -> Option<T> {
        let (range, item) = self.0[..self.0.partition_point(|(range, _)| range.start <= address)].last()?;
        range.contains(&address).then_some(*item)
    }
}

fn sections(elf: &Elf<'_>) -> Option<Sections> {
    let endian = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let load = |id: gimli::SectionId| {
        let is_needed = id.name().strip_prefix(".debug_").is_some_and(|name| NEEDED.contains(&name));
        let bytes = is_needed.then(|| section(elf, id.name())).flatten().unwrap_or_default();
        Ok::<_, ()>(Bytes::new(bytes.into(), endian))
    };
    Sections::load(load).ok()
}

fn ranges(unit: UnitRef<'_>, entry: &Entry) -> impl Iterator<Item = Range<u64>> {
    let mut ranges = unit.die_ranges(entry).ok();
    std::iter::from_fn(move || ranges.as_mut()?.next().ok()?.map(|range| range.begin..range.end))
}

impl Dwarf {
    /// None if `elf` has no unit.
    pub(super) fn of(elf: &Elf<'_>) -> Option<Self> {
        let sections = sections(elf)?;
        let mut headers = sections.units();
        let units: Vec<_> = std::iter::from_fn(|| Some((headers.next().ok()??, None))).collect();
        (!units.is_empty()).then(|| Self { sections, units, by_address: Spans(Vec::new()) })
    }

    /// Adds the file into which `dwz` has moved what several binaries share.
    pub(super) fn add_shared(&mut self, elf: &Elf<'_>) {
        self.sections.sup = sections(elf).map(Arc::new);
    }

    /// Has to come before any look-up.
    pub(super) fn index_units(&mut self) {
        let mut spans = Vec::new();
        for (index, (header, _)) in self.units.iter().enumerate() {
            let Ok(unit) = self.sections.unit(header.clone()) else { continue };
            let Ok(root) = unit.entry(header.root_offset()) else { continue };
            spans.extend(ranges(unit.unit_ref(&self.sections), &root).map(|range| (range, index)));
        }
        self.by_address = Spans::new(spans);
    }

    fn unit_at(&mut self, address: u64) -> Option<(UnitRef<'_>, &UnitIndex)> {
        let (header, index) = &mut self.units[self.by_address.at(address)?];
        if index.is_none() {
            *index = Some(Box::new(UnitIndex::new(self.sections.unit(header.clone()).ok()?, &self.sections)));
        }
        index.as_deref().map(|index| (index.unit.unit_ref(&self.sections), index))
    }

    /// The function at the top of a unit that `address` lies in. It is never an inlined one.
    pub(super) fn function(&mut self, address: u64) -> Option<Function> {
        let (unit, index) = self.unit_at(address)?;
        let entry = unit.entry(index.functions.at(address)?).ok()?;
        let start = entry.attr_value(gimli::DW_AT_low_pc).and_then(|value| unit.attr_address(value).ok()?);
        Some(Function { name: name_of(unit, &entry, MOST_HOPS)?, start })
    }

    /// The line that the instruction at `address` was made of.
    pub(super) fn line(&mut self, address: u64) -> Option<Line> {
        let (unit, index) = self.unit_at(address)?;
        let (file, line) = index.row(address)?.place.filter(|&(_, line)| line != 0)?;
        Some((file_path(unit, file.into())?, line.into()))
    }

    /// Within inlined code, the line of the outermost call. Elsewhere, the line that starts at `address`.
    pub(super) fn exact_line(&mut self, address: u64) -> Option<Line> {
        let (unit, index) = self.unit_at(address)?;
        if let Some(function) = index.functions.at(address)
            && let Some(call) = inner_entry(unit, function, address)?
        {
            let file = match call.attr_value(gimli::DW_AT_call_file)? {
                AttributeValue::FileIndex(file) => file,
                other => other.udata_value()?,
            };
            return Some((file_path(unit, file)?, call.attr_value(gimli::DW_AT_call_line)?.udata_value()?));
        }
        let (file, line) = index.row(address).filter(|row| row.address == address)?.place?;
        Some((file_path(unit, file.into())?, line.into()))
    }
}

impl UnitIndex {
    fn new(unit: Unit, sections: &Sections) -> Self {
        let mut functions = Vec::new();
        let mut cursor = unit.entries();
        // The first entry is the unit itself.
        _ = cursor.next_dfs();
        let mut entry = cursor.next_dfs().ok().flatten();
        while let Some(current) = entry {
            if current.tag() == gimli::DW_TAG_subprogram {
                functions.extend(ranges(unit.unit_ref(sections), current).map(|it| (it, current.offset())));
            }
            entry = cursor.next_sibling().ok().flatten();
        }
        Self { functions: Spans::new(functions), rows: rows(&unit), unit }
    }

    fn row(&self, address: u64) -> Option<&Row> {
        self.rows[..self.rows.partition_point(|row| row.address <= address)].last()
    }
}

fn rows(unit: &Unit) -> Vec<Row> {
    let Some(mut program) = unit.line_program.clone().map(|program| program.rows()) else {
        return Vec::new();
    };
    let mut rows = Vec::new();
    while let Ok(Some((_, row))) = program.next_row() {
        let place = (row.file_index() as u32, row.line().map_or(0, |line| line.get() as u32));
        rows.push(Row { address: row.address(), place: (!row.end_sequence()).then_some(place) });
    }
    rows.sort_by_key(|row| (row.address, row.place.is_some()));
    rows
}

/// The entry within `function` that may be the inlined call at `address`. The outer None means "no line".
///
/// This is Babeltrace's walk, because scripts compare our lines with its lines. It gives up on a function
/// without entries, and passes over the first entry of each block.
fn inner_entry(unit: UnitRef<'_>, function: UnitOffset, address: u64) -> Option<Option<Entry>> {
    let mut cursor = unit.entries_at_offset(function).ok()?;
    cursor.next_dfs().ok()?.filter(|function| function.has_children())?;
    let mut entry = cursor.next_dfs().ok()??.clone();
    loop {
        let is_around = ranges(unit, &entry).any(|range| range.contains(&address));
        if is_around && entry.tag() == gimli::DW_TAG_inlined_subroutine {
            return Some(Some(entry));
        }
        if is_around && entry.has_children() {
            entry = cursor.next_dfs().ok()??.clone();
        }
        match cursor.next_sibling().ok()? {
            Some(next) => entry = next.clone(),
            None => return Some(is_around.then_some(entry)),
        }
    }
}

/// The name of `entry`, or of the declaration that it refers to.
fn name_of(unit: UnitRef<'_>, entry: &Entry, hops: usize) -> Option<Vec<u8>> {
    if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
        return text(unit, name);
    }
    let hops = hops.checked_sub(1)?;
    let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
    let (sections, offset) = match origin.or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(offset) => return name_of(unit, &unit.entry(offset).ok()?, hops),
        AttributeValue::DebugInfoRef(offset) => (unit.dwarf, offset),
        AttributeValue::DebugInfoRefSup(offset) => (unit.dwarf.sup()?, offset),
        _ => return None,
    };
    let mut headers = sections.units();
    let (offset, header) = std::iter::from_fn(|| headers.next().ok()?)
        .find_map(|header| Some((offset.to_unit_offset(&header)?, header)))?;
    let other = sections.unit(header).ok()?;
    name_of(other.unit_ref(sections), &other.entry(offset).ok()?, hops)
}

fn text(unit: UnitRef<'_>, value: AttributeValue<Bytes>) -> Option<Vec<u8>> {
    Some(unit.attr_string(value).ok()?.to_slice().ok()?.into_owned())
}

fn file_path(unit: UnitRef<'_>, index: u64) -> Option<Vec<u8>> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let name = text(unit, file.path_name())?;
    match file.directory(header).and_then(|folder| text(unit, folder)) {
        Some(folder) if !name.starts_with(b"/") => Some([&folder[..], b"/", &name].concat()),
        _ => Some(name),
    }
}
