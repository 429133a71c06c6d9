//! Finds the events of a version 7 file whose last options are missing, for salvage.
//!
//! Sections follow each other, so they can be walked. In a buffer's section, each CPU's data starts a new page.

use std::ops::Range;

use tracebridge_core::{ReadAt, Result};

use super::{
    compression::Block,
    options::id,
    outline::{Buffer, Outline, Section},
};
use crate::shared::tracepoints::bytes::Endian;

/// Far more sections or CPUs than any recording has.
const MOST: usize = 1 << 14;

/// The sections from `offset` on, as far as they make sense.
pub fn sections(file: &ReadAt, mut offset: u64, endian: Endian) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    while let Some(mut section) = Section::at(file, offset, endian)?
        && section.id <= id::TEXT_BUFFER
        && sections.len() < MOST
    {
        // The size is filled in after the data.
        if section.size == 0 {
            section.size = file.size();
        }
        offset = section.content().end;
        sections.push(section);
    }
    Ok(sections)
}

/// Adds the buffers among `sections` that no option has described.
pub fn add_buffers(file: &ReadAt, sections: &[Section], outline: &mut Outline) -> Result<()> {
    let page_size = outline.kernel.page_size;
    for (index, section) in sections.iter().filter(|section| section.id == id::BUFFER).enumerate() {
        if page_size == 0 || outline.buffers.iter().any(|buffer| buffer.offset == section.offset) {
            continue;
        }
        let content = section.content();
        let data = content.start.next_multiple_of(page_size.into())..content.end.min(file.size());
        let parts = match section.is_compressed {
            true => split_blocks(file, data, page_size.into(), outline.kernel.endian)?,
            false => split_pages(file, data, page_size.into(), outline.kernel.endian)?,
        };
        // Only the statistics of the main buffer tell which CPUs have data.
        let busy = &outline.options.busy_cpus;
        let is_known = index == 0 && parts.len() <= busy.len();
        let numbered =
            parts.into_iter().enumerate().map(|(at, part)| (if is_known { busy[at] } else { -1 }, part));
        outline.buffers.push(Buffer {
            offset: section.offset,
            name: if index == 0 { String::new() } else { format!("instance{index}") },
            clock: String::new(),
            page_size,
            is_compressed: section.is_compressed,
            cpus: numbered.collect(),
        });
    }
    Ok(())
}

/// Each CPU's data is a count, and as many blocks.
fn split_blocks(file: &ReadAt, data: Range<u64>, page_size: u64, endian: Endian) -> Result<Vec<Range<u64>>> {
    let mut parts = Vec::new();
    let mut start = data.start;
    while start < data.end
        && parts.len() < MOST
        && let Some(count) = endian.u32(&file.load(start, 4)?, 0)
    {
        let mut end = start + 4;
        for _ in 0..count {
            let Some(block) = Block::at(file, end, endian)? else { break };
            end = block.end();
        }
        parts.extend((count > 0).then_some(start..end));
        start = end.next_multiple_of(page_size);
    }
    Ok(parts)
}

/// Where the pages' time falls, the next CPU begins.
fn split_pages(file: &ReadAt, data: Range<u64>, page_size: u64, endian: Endian) -> Result<Vec<Range<u64>>> {
    let mut parts: Vec<Range<u64>> = Vec::new();
    let mut latest = u64::MAX;
    for start in data.step_by(page_size as usize) {
        let time = endian.u64(&file.load(start, 8)?, 0).unwrap_or(latest);
        let is_full = parts.len() == MOST;
        match parts.last_mut() {
            Some(part) if time >= latest || is_full => part.end = start + page_size,
            _ => parts.push(start..start + page_size),
        }
        latest = time;
    }
    Ok(parts)
}
