//! The columns that every row starts with: its position, times, stream and trace.
//!
//! A waiting row holds only a [`RowHead`]. Names and nanoseconds are derived from it on the workers, a column at a time.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray, StringArray,
    types::{Int64Type, UInt64Type},
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::ArrowError;
use tracebridge_core::{
    Head,
    model::{Mark, Schema, StreamId, Timebase},
    short,
    values::{Cursor, WORD},
};

use super::{layout::Form, to_arrow::offsets};

/// The flags below the stream's number in a stored head.
const HAS_STREAM: u64 = 1;
const HAS_TIME: u64 = 2;
const HAS_END: u64 = 4;
const FLAG_BITS: u32 = 3;

/// What a row has beside its event's values.
#[derive(Clone, Copy)]
pub(super) struct RowHead {
    index: u64,
    stream: Option<StreamId>,
    time: Option<u64>,
    end: Option<u64>,
}

impl RowHead {
    /// The most bytes that [`Self::put`] writes.
    pub const LONGEST: usize = 4 * WORD;

    /// Writes it to the start of `room`, and returns how many bytes count.
    #[inline(always)]
    pub fn put(self, room: &mut [u8]) -> usize {
        let stream = self.stream.map_or(0, |stream| u64::from(stream.0) << FLAG_BITS | HAS_STREAM);
        let flags = self.time.map_or(0, |_| HAS_TIME) | self.end.map_or(0, |_| HAS_END);
        let words = [self.index, stream | flags, self.time.unwrap_or(0), self.end.unwrap_or(0)];
        room[..Self::LONGEST].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        if self.end.is_some() { Self::LONGEST } else { Self::LONGEST - WORD }
    }

    /// Takes it off the start of `row`.
    #[inline(always)]
    pub fn take(row: &mut Cursor<'_>) -> Self {
        let index = row.word();
        let flags = row.word();
        let time = row.word();
        Self {
            index,
            stream: (flags & HAS_STREAM != 0).then_some(StreamId((flags >> FLAG_BITS) as u32)),
            time: (flags & HAS_TIME != 0).then_some(time),
            end: (flags & HAS_END != 0).then(|| row.word()),
        }
    }
}

/// Makes the heads of one trace's rows, in the order of its events.
pub(super) struct Heads {
    pub columns: HeadColumns,
    events: u64,
}

/// Turns heads into their columns.
#[derive(Clone)]
pub(super) struct HeadColumns {
    form: Form,
    streams: Arc<Vec<StreamFacts>>,
}

#[derive(Clone)]
struct StreamFacts {
    name: String,
    /// Empty unless the tables name their traces.
    trace: String,
    timebase: Timebase,
}

impl Heads {
    pub fn new(form: Form) -> Self {
        Self { columns: HeadColumns { form, streams: Arc::default() }, events: 0 }
    }

    /// Takes in the streams that `schema` has gained.
    pub fn follow(&mut self, schema: &Schema) {
        let HeadColumns { form, streams } = &mut self.columns;
        for id in (streams.len()..schema.streams().len()).map(|index| StreamId(index as u32)) {
            let stream = &schema[id];
            Arc::make_mut(streams).push(StreamFacts {
                name: stream.name.clone(),
                trace: if form.names_trace { schema[stream.trace].path.clone() } else { String::new() },
                timebase: schema.timebase(id),
            });
        }
    }

    #[inline(always)]
    pub fn of_event(&mut self, head: Head) -> RowHead {
        let row = RowHead { index: self.events, stream: Some(head.stream), time: head.time, end: head.end };
        self.events += 1;
        row
    }

    /// Counts an event that gets no row.
    pub fn skip_event(&mut self) {
        self.events += 1;
    }

    /// A mark has the position of the next event.
    pub fn of_mark(&self, mark: &Mark) -> RowHead {
        RowHead { index: self.events, stream: mark.stream, time: mark.time, end: mark.end }
    }

    /// About how many bytes the columns of `head` take beyond the stored head.
    #[inline(always)]
    pub fn derived_bytes(&self, head: RowHead) -> usize {
        let HeadColumns { form, streams } = &self.columns;
        let names =
            head.stream.map(|stream| &streams[stream.index()]).map_or(0, |it| it.name.len() + it.trace.len());
        names + if form.is_compact { WORD } else { 5 * WORD }
    }
}

impl HeadColumns {
    /// The columns of `heads`, in the layout's order. Times that fit no column are null, and add to `out_of_range`.
    pub fn of(&self, heads: &[RowHead], out_of_range: &mut u64) -> Result<Vec<ArrayRef>, ArrowError> {
        let mut columns = vec![
            optional::<UInt64Type>(heads.iter().map(|head| head.time)),
            optional::<UInt64Type>(heads.iter().map(|head| head.end)),
        ];
        if !self.form.is_compact {
            let indices = Int64Array::from_iter_values(heads.iter().map(|head| head.index.cast_signed()));
            columns.insert(0, Arc::new(indices));
            let mut fit =
                |nanos: Option<i128>| i64::try_from(nanos?).inspect_err(|_| *out_of_range += 1).ok();
            let start = |head: &RowHead| Some(self.nanos(head.stream?, head.time?));
            let duration = |head: &RowHead| Some(self.nanos(head.stream?, head.end?) - start(head)?);
            columns.push(optional::<Int64Type>(heads.iter().map(start).map(&mut fit)));
            columns.push(optional::<Int64Type>(heads.iter().map(duration).map(&mut fit)));
        }
        columns.push(self.names(heads, |stream| &stream.name)?);
        if self.form.names_trace {
            columns.push(self.names(heads, |stream| &stream.trace)?);
        }
        Ok(columns)
    }

    #[inline(always)]
    fn nanos(&self, stream: StreamId, raw: u64) -> i128 {
        self.streams[stream.index()].timebase.nanos(raw)
    }

    /// The column with a name of each head's stream.
    fn names(
        &self,
        heads: &[RowHead],
        name_of: impl Fn(&StreamFacts) -> &str,
    ) -> Result<ArrayRef, ArrowError> {
        let mut bytes = Vec::new();
        let add_name = |head: &RowHead| {
            let name = head.stream.map_or("", |stream| name_of(&self.streams[stream.index()]));
            short::append(&mut bytes, name.as_bytes());
            bytes.len() as u64
        };
        let ends: Vec<_> = heads.iter().map(add_name).collect();
        Ok(Arc::new(StringArray::try_new(offsets(&ends)?, bytes.into(), None)?))
    }
}

/// The column of `numbers`. Arrow's own `from_iter` takes several times as long.
fn optional<T: ArrowPrimitiveType>(numbers: impl ExactSizeIterator<Item = Option<T::Native>>) -> ArrayRef {
    let mut is_there = vec![false; numbers.len()];
    let note_presence = |(number, is_there): (Option<_>, &mut bool)| {
        *is_there = number.is_some();
        number.unwrap_or_default()
    };
    let values: Vec<_> = numbers.zip(&mut is_there).map(note_presence).collect();
    let validity = || BooleanBuffer::collect_bool(is_there.len(), |index| is_there[index]);
    let nulls = is_there.contains(&false).then(|| NullBuffer::new(validity()));
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))
}
