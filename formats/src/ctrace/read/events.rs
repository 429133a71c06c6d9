//! Decodes the events of one block's plain bytes.

use tracebridge_core::{Batch, Head, values::PutValues};

use super::catalog::Lookup;
use crate::ctrace::layout::{ArgType, BlockHeader, Record, decode_arguments};

/// How one event is told from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Version 1.1: each event starts with the size of its arguments.
    Sized,
    /// Version 1.0: an event ends with its last argument, padded to a multiple of this many bytes.
    ByTypes(usize),
}

/// Where decoded events go.
#[derive(Default)]
pub struct Events {
    pub batch: Batch,
    /// The bytes after the events' last arguments, if they are wanted.
    pub tails: Option<Vec<u8>>,
    /// Whether a head has an id that [`super::catalog::Catalog::settle`] has to replace.
    pub is_unsettled: bool,
    /// The id of a listed format that an event's arguments did not fit.
    pub misfit: Option<u32>,
}

impl Events {
    /// Decodes events until one cannot be framed or `accept` refuses it. Returns a header that counts
    /// them, whose `size` is the bytes that they take.
    #[inline]
    pub fn decode(
        &mut self,
        lookup: &Lookup,
        framing: Framing,
        plain: &[u8],
        accept: impl Fn(&Record, &BlockHeader) -> bool,
    ) -> BlockHeader {
        let (mut found, mut rest) = (BlockHeader::default(), plain);
        while let Some((record, args, after)) =
            split_event(framing, rest).filter(|split| accept(&split.0, &found))
        {
            let Some(surplus) = self.decode_event(lookup, record, args, framing == Framing::Sized) else {
                self.batch.rollback();
                break;
            };
            rest = match framing {
                Framing::Sized => after,
                Framing::ByTypes(unit) => {
                    args.get((args.len() - surplus.len()).next_multiple_of(unit)..).unwrap_or_default()
                }
            };
            found.count_event(record.cycle);
        }
        BlockHeader { size: (plain.len() - rest.len()) as u32, ..found }
    }

    /// Adds an event, and returns the bytes of `args` that follow its arguments.
    #[inline(always)]
    fn decode_event<'a>(
        &mut self,
        lookup: &Lookup,
        record: Record,
        args: &'a [u8],
        is_sized: bool,
    ) -> Option<&'a [u8]> {
        let stream = lookup.stream(record.unit).unwrap_or_else(|| {
            self.is_unsettled = true;
            lookup.unlisted_stream(record.unit)
        });
        let (values, count) = (self.batch.values_mut(), usize::from(record.arg_count));
        values.put_word(record.category.into());
        let (format, start) = (lookup.format(record.format), values.len());
        if let Some((mut class, types)) = format
            && let Some(surplus) = match types.get(..count) {
                Some(types) => decode_arguments(types, args, values),
                None => is_sized.then(|| decode_with_more(types, args, values)).flatten(),
            }
        {
            if count != types.len() {
                (class, self.is_unsettled) = (lookup.recounted_class(class, record.arg_count), true);
            }
            if let Some(tails) = self.tails.as_mut().filter(|_| is_sized && !surplus.is_empty()) {
                tails.extend_from_slice(surplus);
            }
            self.batch.commit(Head::new(class, stream, Some(record.cycle)));
            return Some(surplus);
        }
        is_sized.then_some(())?;
        values.truncate(start);
        values.put_word(record.format.into());
        values.put_word(record.arg_count.into());
        values.put_bytes(args);
        (self.misfit, self.is_unsettled) = (self.misfit.or(format.and(Some(record.format))), true);
        self.batch.commit(Head::new(lookup.undecoded_class(), stream, Some(record.cycle)));
        Some(&[])
    }
}

/// The next event's record, the bytes that its arguments can take, and what follows those.
#[inline(always)]
fn split_event(framing: Framing, bytes: &[u8]) -> Option<(Record, &[u8], &[u8])> {
    if framing != Framing::Sized {
        return Record::split(bytes).map(|(record, args)| (record, args, &[][..]));
    }
    let (size, bytes) = bytes.split_first_chunk()?;
    let (record, bytes) = Record::split(bytes)?;
    let (args, after) = bytes.split_at_checked(u16::from_le_bytes(*size).into())?;
    Some((record, args, after))
}

/// Decodes an event that has more arguments than types. The bytes of the others come first.
#[cold]
fn decode_with_more<'a>(types: &[ArgType], args: &'a [u8], values: &mut Vec<u8>) -> Option<&'a [u8]> {
    let start = values.len();
    let more = decode_arguments(types, args, values)?;
    let typed = values.len() - start;
    values.put_bytes(more);
    values[start..].rotate_left(typed);
    Some(&[])
}
