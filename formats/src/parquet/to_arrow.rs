//! The one step from events to an Arrow `RecordBatch`.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, Int8Array, Int16Array, Int32Array,
    Int64Array, ListArray, RecordBatch, StringArray, StructArray, UInt8Array, UInt16Array, UInt32Array,
    UInt64Array,
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};
use tracebridge_core::{
    Error, LabelIndex, Report, codes,
    json::{Style, put_value},
    model::Type,
    short::{self, ASCII},
    values::{Cursor, narrow},
};

use super::{
    from_arrow::parse_json,
    heads::{HeadColumns, RowHead},
    layout::{Kind, Layout, Node, Presence},
    residue::ResidueWriter,
};

/// Some rows as columns.
pub(super) struct Columns {
    pub batch: RecordBatch,
    /// See [`super::residue`].
    pub residue: Vec<u8>,
    pub misfits: Misfits,
}

/// Counts the values that their columns cannot hold.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Misfits {
    /// Texts with bytes that are not UTF-8.
    texts: u64,
    /// Nanoseconds beyond 64 bits.
    times: u64,
}

impl Misfits {
    pub fn add(&mut self, other: Self) {
        self.texts += other.texts;
        self.times += other.times;
    }

    /// Warns of each kind that occurred. `remedy` says how to get the bytes of the texts.
    pub fn warn(self, remedy: &str, report: &Report) {
        if self.texts > 0 {
            let cause = format!("texts that are not UTF-8: {}; their stray bytes became U+FFFD", self.texts);
            report.warn(Error::invalid(codes::NOT_UTF8, cause).remedy(remedy));
        }
        if self.times > 0 {
            let cause =
                format!("values of `ns` and `duration_ns` beyond 64 bits: {}; they are null", self.times);
            report
                .warn(Error::invalid(codes::TIME_OUT_OF_RANGE, cause).remedy("use the raw `time` and `end`"));
        }
    }
}

#[derive(Default)]
struct Notes {
    residue: ResidueWriter,
    misfits: Misfits,
    parsed: Vec<u8>,
}

/// The columns of the `count` rows in `pieces`.
pub(super) fn columns(
    layout: &Layout,
    head_columns: &HeadColumns,
    pieces: &[Vec<u8>],
    count: usize,
) -> Result<Columns, ArrowError> {
    let fields = layout.fields();
    let mut heads = Vec::with_capacity(count);
    let mut builders: Vec<_> = fields.iter().map(|column| Builder::new(&column.node)).collect();
    builders.iter_mut().for_each(|builder| builder.words.reserve_exact(count));
    let mut notes = Notes::default();
    for (number, mut row) in (0..).zip(rows_of(pieces)) {
        heads.push(RowHead::take(&mut row));
        notes.residue.start_row(number);
        if !layout.hidden.is_empty() {
            notes.residue.keep(row.skip_fields(&layout.hidden));
        }
        for builder in &mut builders {
            builder.push(&mut row, &mut notes);
        }
    }
    let mut arrays = head_columns.of(&heads, &mut notes.misfits.times)?;
    for (builder, column) in builders.into_iter().zip(fields) {
        let labels = column.labels.as_ref().map(|(name, index)| labels(name, index, &builder.words));
        arrays.push(builder.finish()?);
        arrays.extend(labels.transpose()?);
    }
    let batch = RecordBatch::try_new(layout.schema(), arrays)?;
    Ok(Columns { batch, residue: notes.residue.bytes, misfits: notes.misfits })
}

/// The column called `name`, with the labels of `words`.
fn labels(name: &str, index: &LabelIndex, words: &[u64]) -> Result<ArrayRef, ArrowError> {
    let node = Node::labels(name);
    let mut builder = Builder::new(&node);
    words.iter().for_each(|&word| builder.push_labels(index, word));
    builder.finish()
}

fn rows_of(pieces: &[Vec<u8>]) -> impl Iterator<Item = Cursor<'_>> {
    pieces.iter().flat_map(|piece| {
        let mut rows = Cursor::new(piece);
        std::iter::from_fn(move || (!rows.rest().is_empty()).then(|| Cursor::new(rows.bytes())))
    })
}

pub(super) fn failure(error: ArrowError) -> Error {
    Error::unsupported(format!("Arrow cannot hold this trace: {error}"))
}

/// Gathers the values of one node.
struct Builder<'a> {
    node: &'a Node,
    /// The positions of the values that are null.
    nulls: Vec<usize>,
    /// For each value: itself, or where it ends in `bytes` or among the elements, or else any word.
    words: Vec<u64>,
    bytes: Vec<u8>,
    children: Vec<Builder<'a>>,
}

impl<'a> Builder<'a> {
    fn new(node: &'a Node) -> Self {
        let children = match &node.kind {
            Kind::Struct(members) | Kind::Variant(members) => members.iter().map(Self::new).collect(),
            Kind::List(_, element) => vec![Self::new(element)],
            _ => Vec::new(),
        };
        Self { node, nulls: Vec::new(), words: Vec::new(), bytes: Vec::new(), children }
    }

    #[inline(always)]
    fn push(&mut self, values: &mut Cursor<'_>, notes: &mut Notes) {
        if self.node.presence == Presence::Optional && values.word() == 0 {
            return self.push_absent();
        }
        let word = match &self.node.kind {
            Kind::Word(_) => values.word(),
            Kind::Text if let Some(text) = values.short_text(ASCII) => {
                notes.residue.next_place();
                text.put(&mut self.bytes);
                self.bytes.len() as u64
            }
            _ => {
                // A copy, so that the caller's cursor can stay in registers.
                let mut rest = *values;
                let word = self.push_other(&mut rest, notes);
                *values = rest;
                word
            }
        };
        self.words.push(word);
    }

    /// Returns the value's word.
    fn push_other(&mut self, values: &mut Cursor<'_>, notes: &mut Notes) -> u64 {
        match &self.node.kind {
            Kind::Word(_) => return values.word(),
            Kind::Unit => return 1,
            Kind::Text => self.push_text(values.bytes(), notes),
            Kind::Blob => self.bytes.extend_from_slice(values.bytes()),
            Kind::Json(ty) => self.push_json(ty, values, notes),
            Kind::Struct(_) => self.children.iter_mut().for_each(|member| member.push(values, notes)),
            Kind::Variant(_) => {
                let chosen = values.word();
                for (index, option) in (0..).zip(&mut self.children) {
                    if index == chosen { option.push(values, notes) } else { option.push_absent() }
                }
            }
            Kind::List(count, _) => {
                let element = &mut self.children[0];
                (0..count.unwrap_or_else(|| values.word())).for_each(|_| element.push(values, notes));
                return element.words.len() as u64;
            }
        }
        self.bytes.len() as u64
    }

    /// Readers refuse a whole file for one string that is not UTF-8.
    #[inline(always)]
    fn push_text(&mut self, text: &[u8], notes: &mut Notes) {
        notes.residue.next_place();
        if short::is_utf8(text) {
            return short::append(&mut self.bytes, text);
        }
        self.bytes.extend_from_slice(String::from_utf8_lossy(text).as_bytes());
        notes.residue.keep(text);
        notes.misfits.texts += 1;
    }

    fn push_json(&mut self, ty: &Type, values: &mut Cursor<'_>, notes: &mut Notes) {
        let (start, value) = (self.bytes.len(), values.skip(ty));
        put_value(&mut self.bytes, ty, &mut Cursor::new(value), Style::Readable);
        notes.residue.next_place();
        notes.parsed.clear();
        if parse_json(&self.bytes[start..], ty, &mut notes.parsed).is_err() || notes.parsed != value {
            notes.residue.keep(value);
        }
    }

    /// Arrow wants a value also where it, or what it lies in, is null.
    #[inline(always)]
    fn push_absent(&mut self) {
        if self.node.presence != Presence::Always {
            self.nulls.push(self.words.len());
        }
        let word = match &self.node.kind {
            Kind::Word(_) | Kind::Unit => 0,
            Kind::Struct(_) | Kind::Variant(_) => {
                self.push_absent_members();
                0
            }
            _ => self.words.last().copied().unwrap_or(0),
        };
        self.words.push(word);
    }

    #[inline(never)]
    fn push_absent_members(&mut self) {
        self.children.iter_mut().for_each(Self::push_absent);
    }

    fn push_labels(&mut self, index: &LabelIndex, word: u64) {
        let mut count = 0;
        for name in index.names(word) {
            self.bytes.extend((count > 0).then_some(b'|'));
            self.bytes.extend_from_slice(name.as_bytes());
            count += 1;
        }
        if count == 0 {
            self.nulls.push(self.words.len());
        }
        self.words.push(self.bytes.len() as u64);
    }

    fn null_buffer(&self) -> Option<NullBuffer> {
        if self.nulls.len() == self.words.len() {
            return self.nulls.first().map(|_| NullBuffer::new_null(self.nulls.len()));
        }
        self.nulls.first()?;
        let mut validity = BooleanBufferBuilder::new(self.words.len());
        validity.append_n(self.words.len(), true);
        self.nulls.iter().for_each(|&position| validity.set_bit(position, false));
        Some(validity.finish().into())
    }

    fn finish(self) -> Result<ArrayRef, ArrowError> {
        let nulls = self.null_buffer();
        let mut children = self.children.into_iter().map(Self::finish).collect::<Result<Vec<_>, _>>()?;
        Ok(match &self.node.kind {
            Kind::Word(data_type) => numbers(data_type, self.words, nulls),
            Kind::Unit => numbers(&DataType::Boolean, self.words, nulls),
            Kind::Text | Kind::Json(_) => {
                Arc::new(StringArray::try_new(offsets(&self.words)?, self.bytes.into(), nulls)?)
            }
            Kind::Blob => Arc::new(BinaryArray::try_new(offsets(&self.words)?, self.bytes.into(), nulls)?),
            Kind::Struct(members) | Kind::Variant(members) => {
                Arc::new(StructArray::try_new(members.iter().map(Node::field).collect(), children, nulls)?)
            }
            Kind::List(_, element) => Arc::new(ListArray::try_new(
                element.field().into(),
                offsets(&self.words)?,
                children.remove(0),
                nulls,
            )?),
        })
    }
}

/// The offsets of values that end at `ends`.
pub(super) fn offsets(ends: &[u64]) -> Result<OffsetBuffer<i32>, ArrowError> {
    if ends.last().is_some_and(|&end| i32::try_from(end).is_err()) {
        return Err(ArrowError::InvalidArgumentError("a column has over 2 GiB in one row group".to_owned()));
    }
    Ok(OffsetBuffer::new([0].into_iter().chain(ends.iter().map(|&end| end as i32)).collect()))
}

fn numbers(data_type: &DataType, words: Vec<u64>, nulls: Option<NullBuffer>) -> ArrayRef {
    macro_rules! array {
        ($array:ident, $convert:expr) => {
            Arc::new($array::new(words.into_iter().map($convert).collect::<Vec<_>>().into(), nulls))
        };
    }
    match data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::new(words.iter().map(|&word| word != 0).collect::<BooleanBuffer>(), nulls))
        }
        DataType::Int8 => array!(Int8Array, |word| word as i8),
        DataType::Int16 => array!(Int16Array, |word| word as i16),
        DataType::Int32 => array!(Int32Array, |word| word as i32),
        DataType::Int64 => array!(Int64Array, |word| word as i64),
        DataType::UInt8 => array!(UInt8Array, |word| word as u8),
        DataType::UInt16 => array!(UInt16Array, |word| word as u16),
        DataType::UInt32 => array!(UInt32Array, |word| word as u32),
        DataType::Float32 => array!(Float32Array, |word| f32::from_bits(narrow(word))),
        DataType::Float64 => array!(Float64Array, f64::from_bits),
        _ => Arc::new(UInt64Array::new(words.into(), nulls)),
    }
}
