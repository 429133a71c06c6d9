//! The schema section: a FlatBuffer with the tables of formats, categories and units.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset, field_index_to_field_offset as slot};
use serde::{Deserialize, Serialize};
use tracebridge_core::{Result, Seal, model::Bytes};

use super::{
    flat::{Fault, Flat},
    layout::{ArgType, cannot_hold},
};

const IDENTIFIER: &str = "CTRC";
/// The name of the category that announces an origin record, and holds its end in hexadecimal.
pub const ORIGIN_CATEGORY: &[u8] = b"tracebridge.origin";
pub const USUAL_VERSION: u32 = 1;
/// FlatBuffers' offsets are signed 32-bit numbers.
const MOST_BYTES: u64 = i32::MAX as u64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tables {
    /// None for [`USUAL_VERSION`].
    pub version: Option<u32>,
    pub formats: Vec<FormatEntry>,
    pub categories: Vec<Category>,
    pub units: Vec<Unit>,
    pub simulation: Bytes,
    pub config_hash: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FormatEntry {
    pub id: u32,
    pub text: Bytes,
    pub file: Bytes,
    pub line: u32,
    pub types: Vec<u8>,
    pub is_log: bool,
    pub level: u8,
}

impl FormatEntry {
    /// The types of the arguments that can be decoded: those before the first unknown one.
    pub fn known_types(&self) -> Vec<ArgType> {
        self.types.iter().map_while(|&byte| ArgType::from_byte(byte)).take(u8::MAX.into()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Category {
    pub name: Bytes,
    pub description: Bytes,
    pub mask: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    pub id: u16,
    pub name: Bytes,
    pub type_name: Bytes,
}

/// A schema section as it was read.
#[derive(Debug, Default)]
pub struct Section {
    pub tables: Tables,
    /// Where the end of the origin record lies. It can be too large to load.
    pub origin: Option<Range<usize>>,
    /// The section's size, for a file whose header does not tell.
    pub size: usize,
}

pub fn has_identifier(section: &[u8]) -> bool {
    section.get(4..8) == Some(IDENTIFIER.as_bytes())
}

impl Section {
    /// Reads the start of a section. Strings that are shared may add up to `most` bytes.
    pub fn parse(bytes: &[u8], most: u64) -> Result<Self, Fault> {
        let (options, mut origin) = (Flat::options(most), None);
        let flat = &mut Flat::new(bytes, &options);
        let [version, formats, categories, units, simulation, config_hash] = flat.table(0)?;
        let formats = flat.tables(formats, |flat, [id, text, file, line, types, is_log, level]| {
            Ok(FormatEntry {
                id: flat.number(id)?,
                text: flat.string(text)?.into(),
                file: flat.string(file)?.into(),
                line: flat.number(line)?,
                types: flat.bytes(types)?.into(),
                is_log: flat.number::<u8>(is_log)? != 0,
                level: flat.number(level)?,
            })
        })?;
        let categories = flat.tables(categories, |flat, [name, description, mask]| {
            let (name, mask) = (flat.string(name)?, flat.number(mask)?);
            if name == ORIGIN_CATEGORY {
                origin = Some(flat.locate(description, 1)?);
                return Ok(None);
            }
            Ok(Some(Category { name: name.into(), description: flat.string(description)?.into(), mask }))
        })?;
        let units = flat.tables(units, |flat, [id, name, type_name]| {
            let (name, type_name) = (flat.string(name)?.into(), flat.string(type_name)?.into());
            Ok(Unit { id: flat.number(id)?, name, type_name })
        })?;
        let tables = Tables {
            version: version.and(Some(flat.number(version)?)).filter(|&version| version != USUAL_VERSION),
            formats,
            categories: categories.into_iter().flatten().collect(),
            units,
            simulation: flat.string(simulation)?.into(),
            config_hash: flat.number(config_hash)?,
        };
        // The format's description names no identifier. But zeros also parse, as a schema of nothing.
        if !has_identifier(bytes) && tables.formats.is_empty() && tables.units.is_empty() {
            return Err(Fault(format!("it has no format, no unit and no identifier `{IDENTIFIER}`")));
        }
        let reach = flat.reach().max(origin.as_ref().map_or(0, |range: &Range<usize>| range.end + 1));
        Ok(Self { tables, origin, size: reach.next_multiple_of(4) })
    }
}

impl Tables {
    /// The bytes of the section before and after the `origin_digits` of a record's end, which the
    /// caller streams in between.
    pub fn build(&self, origin_digits: Option<u64>) -> Result<(Vec<u8>, Vec<u8>)> {
        if self.size_at_most() + origin_digits.unwrap_or(0) > MOST_BYTES {
            return cannot_hold("a schema of more than 2 GB");
        }
        let builder = &mut FlatBufferBuilder::new();
        // A buffer is built from its end, so the first string can be made longer afterwards.
        let origin = origin_digits.map(|_| builder.create_byte_string(b""));
        let formats: Vec<_> = self.formats.iter().map(|format| build_format(builder, format)).collect();
        let mut categories = Vec::new();
        for category in &self.categories {
            let description = builder.create_byte_string(&category.description);
            categories.push(build_category(builder, &category.name, description, category.mask));
        }
        categories.extend(origin.map(|description| build_category(builder, ORIGIN_CATEGORY, description, 0)));
        let units: Vec<_> = self.units.iter().map(|unit| build_unit(builder, unit)).collect();
        let lists = [formats, categories, units].map(|list| builder.create_vector(&list));
        let simulation = builder.create_byte_string(&self.simulation);
        let root = builder.start_table();
        builder.push_slot(slot(5), self.config_hash, 0);
        builder.push_slot(slot(0), self.version.unwrap_or(USUAL_VERSION), USUAL_VERSION);
        (1..).zip(lists).for_each(|(index, list)| builder.push_slot_always(slot(index), list));
        builder.push_slot_always(slot(4), simulation);
        let root = builder.end_table(root);
        builder.finish(root, Some(IDENTIFIER));
        let built = builder.finished_data();
        let Some(digits) = origin_digits else { return Ok((built.to_vec(), Vec::new())) };
        // The empty string is its length, its NUL and three bytes of padding.
        let before = [&built[..built.len() - 8], &(digits as u32).to_le_bytes()].concat();
        Ok((before, vec![0; 4 - digits as usize % 4]))
    }

    /// Sums up all that a listing shows of the formats and units.
    pub fn seal(&self) -> Seal {
        let mut seal = Seal::default();
        // Blocks have the places from 0 up.
        let mut add = |part: u64, id: u32, bytes: &[u8]| seal += Seal::of(part << 60 | u64::from(id), bytes);
        for format in &self.formats {
            add(1, format.id, &format.text);
            add(2, format.id, &format.types);
        }
        self.units.iter().for_each(|unit| add(3, unit.id.into(), &unit.name));
        seal
    }

    fn size_at_most(&self) -> u64 {
        const PER_ENTRY: usize = 100;
        let formats = self.formats.iter().map(|it| it.text.len() + it.file.len() + it.types.len());
        let categories = self.categories.iter().map(|it| it.name.len() + it.description.len());
        let units = self.units.iter().map(|it| it.name.len() + it.type_name.len());
        let all = formats.chain(categories).chain(units).chain([self.simulation.len(), PER_ENTRY]);
        all.map(|bytes| (bytes + PER_ENTRY) as u64).sum()
    }
}

type Table = WIPOffset<flatbuffers::TableFinishedWIPOffset>;

fn build_format(builder: &mut FlatBufferBuilder<'_>, format: &FormatEntry) -> Table {
    let [text, file] = [&format.text, &format.file].map(|text| builder.create_byte_string(text));
    let types = builder.create_vector(&format.types);
    let table = builder.start_table();
    builder.push_slot(slot(0), format.id, 0);
    builder.push_slot_always(slot(1), text);
    builder.push_slot_always(slot(2), file);
    builder.push_slot(slot(3), format.line, 0);
    builder.push_slot_always(slot(4), types);
    builder.push_slot(slot(5), format.is_log, false);
    builder.push_slot(slot(6), format.level, 0);
    builder.end_table(table)
}

fn build_category(
    builder: &mut FlatBufferBuilder<'_>,
    name: &[u8],
    description: WIPOffset<&[u8]>,
    mask: u64,
) -> Table {
    let name = builder.create_byte_string(name);
    let table = builder.start_table();
    builder.push_slot(slot(2), mask, 0);
    builder.push_slot_always(slot(0), name);
    builder.push_slot_always(slot(1), description);
    builder.end_table(table)
}

fn build_unit(builder: &mut FlatBufferBuilder<'_>, unit: &Unit) -> Table {
    let [name, type_name] = [&unit.name, &unit.type_name].map(|text| builder.create_byte_string(text));
    let table = builder.start_table();
    builder.push_slot_always(slot(1), name);
    builder.push_slot_always(slot(2), type_name);
    builder.push_slot(slot(0), unit.id, 0);
    builder.end_table(table)
}
