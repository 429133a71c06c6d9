//! Events and marks as records of a temporary file.

use std::io::{self, Read, Write};

use crate::{
    data::{
        Batch, Entry, Head,
        values::{Cursor, PutValues},
    },
    diagnostics::Result,
    model::{ClassId, StreamId},
};

const MARK: u8 = 4;

pub(crate) fn put(entry: Entry<'_>, out: &mut Vec<u8>) {
    match entry {
        Entry::Event(event) => {
            let head = event.head;
            out.push(u8::from(head.time.is_some()) | u8::from(head.end.is_some()) << 1);
            out.put_word(u64::from(head.stream.0) << 32 | u64::from(head.class.0));
            head.time.into_iter().chain(head.end).for_each(|time| out.put_word(time));
            out.extend_from_slice(event.values);
        }
        Entry::Mark(mark) => {
            out.push(MARK);
            serde_json::to_writer(out, mark).expect("the model has a JSON form");
        }
    }
}

/// Adds the entry that [`put`] made `record` from to `batch`.
pub(crate) fn unpack(record: &[u8], batch: &mut Batch) -> Result<()> {
    let mut cursor = Cursor::new(&record[1..]);
    if record[0] == MARK {
        batch.push_mark(serde_json::from_slice(cursor.rest()).map_err(std::io::Error::from)?);
        return Ok(());
    }
    let ids = cursor.word();
    let [time, end] = [1, 2].map(|bit| (record[0] & bit != 0).then(|| cursor.word()));
    batch.push(Head::new(ClassId(ids as u32), StreamId((ids >> 32) as u32), time).until(end), cursor.rest());
    Ok(())
}

/// Writes `entry` after its length. `record` is only room.
pub fn write(entry: Entry<'_>, record: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
    record.clear();
    put(entry, record);
    out.write_all(&(record.len() as u64).to_le_bytes())?;
    out.write_all(record)
}

/// Adds the next entry that [`write()`] wrote to `batch`, and returns the bytes that it took.
pub fn read(from: &mut impl Read, record: &mut Vec<u8>, batch: &mut Batch) -> Result<u64> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    record.resize(u64::from_le_bytes(length) as usize, 0);
    from.read_exact(record)?;
    unpack(record, batch).map(|()| (length.len() + record.len()) as u64)
}
