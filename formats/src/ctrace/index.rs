//! The footer: a FlatBuffer that lists the blocks.

use flatbuffers::{FlatBufferBuilder, field_index_to_field_offset as slot};
use tracebridge_core::Result;

use super::{
    flat::{Fault, Flat},
    layout::{BlockHeader, cannot_hold},
};

/// As many as surely fit the 2 GB of a FlatBuffer.
const MOST_BLOCKS: usize = 1 << 24;

#[derive(Debug, Default)]
pub struct Index {
    /// Each block's header, with the offset at which it stands in the file.
    pub blocks: Vec<(u64, BlockHeader)>,
    /// When the file was closed, in seconds since 1970, or 0.
    pub created: u64,
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        // Entries share their table of fields, which the verifier counts each time.
        let options = Flat::options(8 * bytes.len() as u64);
        let flat = &mut Flat::new(bytes, &options);
        let [blocks, total, _, _, created] = flat.table(0)?;
        let blocks =
            flat.tables(blocks, |flat, [_, events, min_cycle, max_cycle, size, stored_size, offset]| {
                let header = BlockHeader {
                    events: flat.number(events)?,
                    min_cycle: flat.number(min_cycle)?,
                    max_cycle: flat.number(max_cycle)?,
                    size: flat.number(size)?,
                    stored_size: flat.number(stored_size)?,
                };
                Ok((flat.number(offset)?, header))
            })?;
        let (index, total) = (Self { blocks, created: flat.number(created)? }, flat.number::<u64>(total)?);
        if index.events() != total {
            return Err(Fault(format!("it counts {total} events, but its blocks have {}", index.events())));
        }
        Ok(index)
    }

    /// The footer of a file whose blocks lie `shift` bytes later than their offsets say.
    pub fn build(&self, shift: u64) -> Result<Vec<u8>> {
        if self.blocks.len() > MOST_BLOCKS {
            return cannot_hold(&format!("{} blocks in its index", self.blocks.len()));
        }
        let (mut builder, mut entries) = (FlatBufferBuilder::new(), Vec::new());
        for (number, (offset, header)) in (0_u32..).zip(&self.blocks) {
            let entry = builder.start_table();
            builder.push_slot(slot(6), offset + shift, 0);
            builder.push_slot(slot(3), header.max_cycle, 0);
            builder.push_slot(slot(2), header.min_cycle, 0);
            builder.push_slot(slot(5), header.stored_size, 0);
            builder.push_slot(slot(4), header.size, 0);
            builder.push_slot(slot(1), header.events, 0);
            builder.push_slot(slot(0), number, 0);
            entries.push(builder.end_table(entry));
        }
        let entries = builder.create_vector(&entries);
        let root = builder.start_table();
        builder.push_slot(slot(4), self.created, 0);
        builder.push_slot(slot(3), self.headers().map(|header| header.max_cycle).max().unwrap_or(0), 0);
        builder.push_slot(slot(2), self.headers().map(|header| header.min_cycle).min().unwrap_or(0), 0);
        builder.push_slot(slot(1), self.events(), 0);
        builder.push_slot_always(slot(0), entries);
        let root = builder.end_table(root);
        builder.finish_minimal(root);
        Ok(builder.finished_data().to_vec())
    }

    pub fn headers(&self) -> impl Iterator<Item = &BlockHeader> {
        self.blocks.iter().map(|(_, header)| header)
    }

    fn events(&self) -> u64 {
        self.headers().map(|header| u64::from(header.events)).sum()
    }
}
