//! Turns the columns of an Arrow `RecordBatch` back into the values of events.

use arrow_array::{Array, ArrayRef, BinaryArray, StringArray, cast::AsArray, types};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use tracebridge_core::{
    Limits, Result,
    json::parse_value,
    model::Type,
    values::{PutValues, widen},
};

use super::{
    layout::{Kind, Node, Presence},
    residue::ResidueReader,
};

/// Appends the value that a column holds as `json`.
pub(super) fn parse_json(json: &[u8], ty: &Type, out: &mut Vec<u8>) -> Result<()> {
    parse_value(json, ty, out, &Limits::default())
}

/// The values of one node.
pub(super) struct Values<'a> {
    presence: Presence,
    nulls: Option<&'a NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Words(Vec<u64>),
    Texts(&'a StringArray),
    Blobs(&'a BinaryArray),
    Json(&'a StringArray, &'a Type),
    Struct(Vec<Values<'a>>),
    Variant(Vec<Values<'a>>),
    List { count: Option<u64>, offsets: &'a [i32], element: Box<Values<'a>> },
}

impl<'a> Values<'a> {
    /// None if `array` is not of the node's type.
    pub fn new(node: &'a Node, array: &'a ArrayRef) -> Option<Self> {
        let members = |nodes: &'a [Node]| {
            let columns = array.as_struct_opt()?.columns();
            (nodes.len() == columns.len()).then_some(())?;
            nodes.iter().zip(columns).map(|(node, column)| Self::new(node, column)).collect::<Option<_>>()
        };
        let data = match &node.kind {
            Kind::Word(data_type) => Data::Words((array.data_type() == data_type).then(|| words(array))?),
            Kind::Text => Data::Texts(array.as_string_opt()?),
            Kind::Blob => Data::Blobs(array.as_binary_opt()?),
            Kind::Json(ty) => Data::Json(array.as_string_opt()?, ty),
            Kind::Unit => Data::Struct(Vec::new()),
            Kind::Struct(nodes) => Data::Struct(members(nodes)?),
            Kind::Variant(nodes) => Data::Variant(members(nodes)?),
            Kind::List(count, element) => {
                let list = array.as_list_opt()?;
                let element = Box::new(Self::new(element, list.values())?);
                Data::List { count: *count, offsets: list.value_offsets(), element }
            }
        };
        Some(Self { presence: node.presence, nulls: array.nulls(), data })
    }

    #[inline]
    fn is_there(&self, index: usize) -> bool {
        self.nulls.is_none_or(|nulls| nulls.is_valid(index))
    }

    /// Appends the value at `index`. None if it is no value of the node's type.
    #[inline(always)]
    pub fn put(&self, index: usize, residue: &mut ResidueReader<'_>, out: &mut Vec<u8>) -> Option<()> {
        if self.presence == Presence::Optional {
            out.put_word(self.is_there(index).into());
            if !self.is_there(index) {
                return Some(());
            }
        }
        match &self.data {
            Data::Words(words) => out.put_word(words[index]),
            Data::Texts(texts) => {
                out.put_bytes(residue.next_place().unwrap_or(texts.value(index).as_bytes()))
            }
            _ => return self.put_other(index, residue, out),
        }
        Some(())
    }

    fn put_other(&self, index: usize, residue: &mut ResidueReader<'_>, out: &mut Vec<u8>) -> Option<()> {
        match &self.data {
            Data::Words(_) | Data::Texts(_) => {}
            Data::Blobs(blobs) => out.put_bytes(blobs.value(index)),
            Data::Json(texts, ty) => match residue.next_place() {
                Some(value) => out.extend_from_slice(value),
                None => parse_json(texts.value(index).as_bytes(), ty, out).ok()?,
            },
            Data::Struct(members) => members.iter().try_for_each(|member| member.put(index, residue, out))?,
            Data::Variant(options) => {
                let chosen = options.iter().position(|option| option.is_there(index))?;
                out.put_word(chosen as u64);
                options[chosen].put(index, residue, out)?;
            }
            Data::List { count, offsets, element } => {
                let mut elements = offsets[index] as usize..offsets[index + 1] as usize;
                match count {
                    Some(count) => (*count == elements.len() as u64).then_some(())?,
                    None => out.put_word(elements.len() as u64),
                }
                elements.try_for_each(|index| element.put(index, residue, out))?;
            }
        }
        Some(())
    }
}

fn words(array: &ArrayRef) -> Vec<u64> {
    macro_rules! each {
        ($type:ident, $convert:expr) => {
            array.as_primitive::<types::$type>().values().iter().copied().map($convert).collect()
        };
    }
    match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(u64::from).collect(),
        DataType::Int8 => each!(Int8Type, |number| number as u64),
        DataType::Int16 => each!(Int16Type, |number| number as u64),
        DataType::Int32 => each!(Int32Type, |number| number as u64),
        DataType::Int64 => each!(Int64Type, |number| number as u64),
        DataType::UInt8 => each!(UInt8Type, u64::from),
        DataType::UInt16 => each!(UInt16Type, u64::from),
        DataType::UInt32 => each!(UInt32Type, u64::from),
        DataType::Float32 => each!(Float32Type, |number: f32| widen(number.to_bits())),
        DataType::Float64 => each!(Float64Type, f64::to_bits),
        _ => array.as_primitive::<types::UInt64Type>().values().to_vec(),
    }
}
