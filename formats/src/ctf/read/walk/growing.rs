//! What a walk does differently in a stream that is still arriving: it waits, where a file would be cut.

use std::sync::Arc;

use tracebridge_core::{Error, Limit, Result, codes};

use super::{FileWalk, More, Note, Scanner};
use crate::ctf::read::{
    file::DataFile,
    packet::{HEAD_BYTES, Head},
    program::Program,
    resync::Stretches,
};

/// After damage in a stream that is still arriving, a longer head can be missed.
const LONGEST_SOUGHT_HEAD: u64 = 1024;

impl FileWalk {
    /// Goes on in `file`, which is the same stream with more bytes, by metadata that may have grown too.
    pub(in crate::ctf::read) fn grow(&mut self, program: &Arc<Program>, file: Arc<DataFile>, more: More) {
        let renumber = |class: usize| program.find_stream(Some(self.program.streams[class].id)).unwrap_or(0);
        if let Some((class, ..)) = &mut self.last {
            *class = renumber(*class);
        }
        if let Some(stretches) = &mut self.stretches {
            stretches.head.class = renumber(stretches.head.class);
        }
        self.program = Arc::clone(program);
        self.file = file;
        self.more = more;
    }

    /// The first byte that it may still have to read.
    pub(in crate::ctf::read) fn needed_from(&self) -> u64 {
        self.stretches.as_ref().map_or(self.offset, Stretches::needed_from).min(self.file.size)
    }

    /// Whether the bytes that are still to come decide what `head` is, or belong to its packet.
    pub(super) fn is_unfinished(&self, head: &Head, scanner: &mut Scanner) -> Result<bool> {
        let packet = match head {
            Head::Sound(packet) | Head::Foreign(packet, _) => packet,
            Head::Broken(error) if error.finding().code == codes::TRUNCATED => return Ok(true),
            Head::Broken(_) => return scanner.data.is_zero_from(&self.file, self.offset),
        };
        if !packet.is_sized {
            return Ok(false);
        }
        let end = packet.next_offset();
        if !scanner.salvage {
            let fits = self.program.limits.check(Limit::BlockSize, packet.size, "the size of a packet");
            fits.map_err(|error| packet.blame(0, error))?;
            return Ok(matches!(head, Head::Sound(_)) && end > self.file.size);
        }
        if end > self.file.size {
            // A size that is wrong must not keep us waiting while sound packets pass.
            let inside = packet.offset + packet.events.start.div_ceil(8);
            return Ok(matches!(head, Head::Sound(_))
                && (!self.program.has_magic() || self.find_packet(inside, end, scanner)?.is_none()));
        }
        // Only the next head shows that no bytes are missing from this packet.
        Ok(self.more == More::Coming && self.file.size < end + HEAD_BYTES as u64)
    }

    /// Looks for the packet after the damage at `start` in what has arrived. Gives the note once that is settled.
    pub(super) fn search_on(
        &mut self,
        start: u64,
        error: Error,
        scanner: &mut Scanner,
    ) -> Result<Option<Note>> {
        let next = self.find_packet(self.offset, self.file.size, scanner)?;
        if next.is_none() && self.more != More::Never {
            self.offset = self.offset.max(self.file.size.saturating_sub(LONGEST_SOUGHT_HEAD));
            self.search = Some((start, error));
            return Ok(None);
        }
        self.offset = next.unwrap_or(self.file.size);
        Ok(Some(Note::Damage(error.skipping(self.offset - start, 0))))
    }
}
