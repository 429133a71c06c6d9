//! Finds the sections of a file, also where the header, the schema or the footer is damaged.

use std::ops::Range;

use tracebridge_core::{Error, Input, Limit, ReadAt, ReadContext, Result, codes};

use crate::ctrace::{
    flat::Fault,
    index::Index,
    layout::{BlockHeader, HAS_INDEX, HAS_SCHEMA, Header, VERSION_1_0, VERSION_1_1},
    tables::{Section, Tables},
};

const AFTER_HEADER: u64 = Header::SIZE as u64;

/// The header of the block at `offset`, if the file has that many bytes.
pub fn block_header(storage: &ReadAt, offset: u64) -> Result<Option<BlockHeader>> {
    Ok(BlockHeader::parse(&storage.load(offset, BlockHeader::SIZE as u64)?))
}

/// Everything in a file but its blocks.
pub struct Sections {
    pub header: Header,
    pub tables: Tables,
    /// The hexadecimal digits of the end of the origin record.
    pub origin: Option<Range<u64>>,
    /// Where the blocks lie.
    pub blocks: Range<u64>,
    /// The footer, if it is sound.
    pub index: Option<Index>,
    /// Damage that is reported once the blocks before it are read.
    pub ending: Option<Error>,
}

impl Sections {
    pub fn find(storage: &ReadAt, input: &Input, context: &ReadContext) -> Result<Self> {
        let damage = |error: Error| context.report.damage(error.in_file(&input.name));
        let header = read_header(storage, &damage)?;
        let blocks = AFTER_HEADER.min(storage.size())..storage.size();
        let mut sections =
            Self { header, tables: Tables::default(), origin: None, blocks, index: None, ending: None };
        if header.has_schema() && (storage.size() > AFTER_HEADER || header.schema_size > 0) {
            sections.find_schema(storage, context, &damage)?;
        }
        if header.footer_offset > 0 {
            sections.find_footer(storage, context)?;
            let end = header.footer_offset.saturating_add(header.footer_size);
            if sections.index.is_some() && end < storage.size() {
                let cause = format!("{} bytes follow the footer, and are ignored", storage.size() - end);
                context
                    .report
                    .warn(Error::invalid(codes::TRAILING_BYTES, cause).in_file(&input.name).at_byte(end));
            }
        } else if (header.has_index() && !sections.blocks.is_empty())
            || (header.has_schema() && header.schema_size == 0 && storage.size() > AFTER_HEADER)
        {
            let cause = "the writer never closed the file, so its last events may be missing";
            sections.ending = Some(Error::invalid(codes::UNCLOSED, cause).at_byte(storage.size()));
        }
        Ok(sections)
    }

    fn find_schema(
        &mut self,
        storage: &ReadAt,
        context: &ReadContext,
        damage: &impl Fn(Error) -> Result<()>,
    ) -> Result<()> {
        let Header { schema_offset, schema_size, first_block, .. } = self.header;
        let stated = schema_offset..schema_offset.saturating_add(schema_size);
        // The second place is for a header that was never filled in, or is wrong.
        let places = [(schema_size > 0).then_some(stated), Some(AFTER_HEADER..u64::MAX)];
        for (attempt, place) in places.into_iter().flatten().enumerate() {
            match read_schema(storage, place.clone(), context)? {
                Ok(Section { tables, origin, size }) => {
                    let in_file = |at: usize| place.start + at as u64;
                    let is_right = first_block == place.end && first_block <= storage.size();
                    self.blocks.start =
                        if is_right { first_block } else { in_file(size).min(storage.size()) };
                    self.origin = origin.map(|digits| in_file(digits.start)..in_file(digits.end));
                    self.tables = tables;
                    break;
                }
                Err(Fault(cause)) if attempt == 0 => {
                    let error = if place.end > storage.size() && schema_size > 0 {
                        Error::invalid(
                            codes::TRUNCATED,
                            format!("the file ends inside its schema of {schema_size} bytes"),
                        )
                    } else {
                        Error::invalid(codes::BAD_METADATA, format!("the schema is malformed: {cause}"))
                    };
                    damage(error.at_byte(place.start))?;
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn find_footer(&mut self, storage: &ReadAt, context: &ReadContext) -> Result<()> {
        let Header { footer_offset, footer_size, .. } = self.header;
        let end = footer_offset.saturating_add(footer_size);
        if (self.blocks.start..=storage.size()).contains(&footer_offset) {
            self.blocks.end = footer_offset;
        }
        if end > storage.size() {
            let cause = format!("the file ends here, but its header says that it has {end} bytes");
            self.ending = Some(Error::invalid(codes::TRUNCATED, cause).at_byte(storage.size()));
            return Ok(());
        }
        let parsed = match context.limits.check(Limit::BlockSize, footer_size, "the footer's size") {
            Ok(()) => Index::parse(&storage.load(footer_offset, footer_size)?),
            Err(error) => {
                self.ending = Some(error.at_byte(footer_offset));
                return Ok(());
            }
        };
        let fault = match parsed {
            Ok(index) => match self.misplaced_block(&index, storage)? {
                Some(offset) => format!("it lists a block at byte {offset} that is not there"),
                None => {
                    self.index = Some(index);
                    return Ok(());
                }
            },
            Err(Fault(cause)) => cause,
        };
        let cause = format!("the footer is malformed: {fault}");
        self.ending = Some(Error::invalid(codes::BAD_INDEX, cause).at_byte(footer_offset));
        if storage.size() != end {
            // The header may be wrong about where the footer is.
            self.blocks.end = storage.size();
        }
        Ok(())
    }

    /// An entry has to touch both its neighbours, or else agree with the block's own header.
    fn misplaced_block(&self, index: &Index, storage: &ReadAt) -> Result<Option<u64>> {
        let later = index.blocks.iter().skip(1).map(|&(offset, _)| offset).chain([self.blocks.end]);
        let mut previous_end = self.blocks.start;
        for (&(offset, header), next) in index.blocks.iter().zip(later) {
            let end = offset.saturating_add(header.span());
            let touches = offset == previous_end && end == next;
            if end > next || !(touches || block_header(storage, offset)? == Some(header)) {
                return Ok(Some(offset));
            }
            previous_end = end;
        }
        Ok((index.blocks.is_empty() && !self.blocks.is_empty()).then_some(self.blocks.start))
    }
}

fn read_header(storage: &ReadAt, damage: &impl Fn(Error) -> Result<()>) -> Result<Header> {
    let bytes = storage.load(0, AFTER_HEADER)?;
    let error = match Header::parse(&bytes) {
        _ if bytes.len() < Header::SIZE => Error::invalid(
            codes::TRUNCATED,
            format!("the header needs 64 bytes, and the file has {}", bytes.len()),
        ),
        Some(header) if [VERSION_1_0, VERSION_1_1].contains(&header.version) => return Ok(header),
        Some(Header { version: (major, minor), .. }) => {
            let cause = format!("the file has version {major}.{minor}, and only 1.0 and 1.1 are known");
            return Err(Error::unsupported(cause).at_byte(4));
        }
        None => Error::invalid(
            codes::BAD_MAGIC,
            format!("the file starts with `{}`, not `CRTC`", bytes[..4].escape_ascii()),
        ),
    };
    damage(error.at_byte(0).skipping(bytes.len() as u64, 0))?;
    Ok(Header { version: VERSION_1_1, flags: HAS_SCHEMA | HAS_INDEX, ..Header::default() })
}

/// Loads ever more of `place` until the schema is whole, because its size may be unknown, or be
/// mostly that of an origin record.
fn read_schema(storage: &ReadAt, place: Range<u64>, context: &ReadContext) -> Result<Result<Section, Fault>> {
    let (most, mut size) = (context.limits.get(Limit::MetadataSize), 256 << 10);
    let available = place.end.min(storage.size()).saturating_sub(place.start);
    loop {
        size = size.min(available).min(most);
        match Section::parse(&storage.load(place.start, size)?, most.saturating_mul(2)) {
            Err(_) if size < available.min(most) => size *= 8,
            Err(fault) if place.end <= storage.size() => {
                context.limits.check(Limit::MetadataSize, available, "the schema's size")?;
                return Ok(Err(fault));
            }
            Ok(section) if section.origin.as_ref().is_some_and(|digits| digits.end as u64 > available) => {
                return Ok(Err(Fault("a category's description runs past its end".to_owned())));
            }
            other => return Ok(other),
        }
    }
}
