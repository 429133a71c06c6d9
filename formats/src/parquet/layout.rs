//! Maps a class to a Parquet schema, and to the plan that spreads a row over its columns.

use std::{ops::Range, sync::Arc};

use parquet::{
    basic::{LogicalType, Repetition, Type as Physical},
    errors::Result,
    schema::types::{SchemaDescriptor, Type as Column, TypePtr},
};
use tracebridge_core::{
    LabelIndex,
    json::unique_keys,
    model::{Class, Field, Integer, Meaning, Role, Type},
};

/// The columns that every table starts with, in the order in which [`super::rows`] stores them.
fn head_fields(names_trace: bool) -> Vec<Field> {
    let optional = |ty| Type::Optional(Box::new(ty));
    let fields = [
        ("event_index", Type::signed(64)),
        ("time", optional(Type::unsigned(64))),
        ("end", optional(Type::unsigned(64))),
        ("ns", optional(Type::signed(64))),
        ("duration_ns", optional(Type::signed(64))),
        ("stream", Type::Text),
    ];
    let trace = names_trace.then_some(("trace", Type::Text));
    fields.into_iter().chain(trace).map(|(name, ty)| Field::new(name, ty)).collect()
}

/// How a value becomes the entries of some leaf columns, which are given by number.
#[derive(Debug)]
pub(super) enum Node {
    Word(usize),
    Bytes(usize),
    Json(usize),
    /// An integer, whose labels go into the next column.
    Labelled(usize, Box<LabelIndex>),
    /// Parquet has no empty group, so a struct without members is `true`.
    Unit(usize),
    Hidden(Type),
    Struct(Vec<Node>),
    /// An array with its count, or a list. `depth` counts the lists around its elements.
    List {
        count: Option<u64>,
        depth: i16,
        element: Box<Part>,
    },
    Optional(Box<Part>),
    Variant(Vec<Part>),
}

/// A value that may be absent, with the columns that then have to say so.
#[derive(Debug)]
pub(super) struct Part {
    pub node: Node,
    pub leaves: Range<usize>,
}

/// The shape of one table.
#[derive(Debug)]
pub(super) struct Layout {
    pub schema: SchemaDescriptor,
    pub row: Node,
    /// The names of the columns that hold the context, and of those that hold the payload.
    pub context: Vec<String>,
    pub payload: Vec<String>,
}

impl Layout {
    pub fn new(class: &Class, names_trace: bool) -> Result<Self> {
        let head = head_fields(names_trace);
        let head = head.iter().map(|field| (None, field));
        let fields: Vec<_> = head.chain(class.fields().map(|(role, field)| (Some(role), field))).collect();
        let (mut builder, mut columns, mut nodes) = (Builder::default(), Vec::new(), Vec::new());
        let (mut context, mut payload) = (Vec::new(), Vec::new());
        for (&(role, field), [name, label_name]) in fields.iter().zip(top_names(&fields)) {
            match role {
                Some(Role::Hidden) => {
                    nodes.push(Node::Hidden(field.ty.clone()));
                    continue;
                }
                Some(Role::Payload) => payload.push(name.clone()),
                Some(_) => context.push(name.clone()),
                None => {}
            }
            let (column, mut node) = builder.build(&name, &field.ty, Repetition::REQUIRED, 0)?;
            columns.push(column);
            if let (Node::Word(leaf), Some(integer)) = (&node, labelled(field)) {
                columns.push(builder.build(&label_name, &Type::Text, Repetition::OPTIONAL, 0)?.0);
                node = Node::Labelled(*leaf, Box::new(LabelIndex::new(integer)));
            }
            nodes.push(node);
        }
        let root = Column::group_type_builder("event").with_fields(columns).build()?;
        Ok(Self { schema: SchemaDescriptor::new(Arc::new(root)), row: Node::Struct(nodes), context, payload })
    }
}

fn labelled(field: &Field) -> Option<&Integer> {
    match &field.ty {
        Type::Integer(integer) if integer.meaning != Meaning::Number => Some(integer),
        _ => None,
    }
}

/// For each field the name of its column, and of its labels' column if it has one. A name goes
/// first to the head, then to the payload, then to the context, and last to labels.
fn top_names(fields: &[(Option<Role>, &Field)]) -> Vec<[String; 2]> {
    let mut order: Vec<_> = (0..fields.len()).filter(|&at| fields[at].0 != Some(Role::Hidden)).collect();
    order.sort_by_key(|&at| fields[at].0.map(|role| role != Role::Payload));
    let own = order.iter().map(|&at| ((at, 0), fields[at].1.name.clone()));
    let with_labels = order.iter().filter(|&&at| labelled(fields[at].1).is_some());
    let labels = with_labels.map(|&at| ((at, 1), format!("{}_label", fields[at].1.name)));
    let (places, wanted): (Vec<_>, Vec<_>) = own.chain(labels).unzip();
    let mut names = vec![<[String; 2]>::default(); fields.len()];
    for ((at, which), name) in places.into_iter().zip(distinct(wanted)) {
        names[at][which] = name;
    }
    names
}

/// Names that differ even to SQL, which ignores case, and that are neither empty nor cut by a NUL.
fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let usable = |name: String| if name.is_empty() { "_".to_owned() } else { name.replace('\0', "_") };
    let names: Vec<_> = names.into_iter().map(usable).collect();
    let folded: Vec<_> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let keys = unique_keys(folded.iter().map(String::as_str));
    names.iter().zip(keys).map(|(name, key)| format!("{name}{}", &key[name.len()..])).collect()
}

#[derive(Default)]
struct Builder {
    leaves: usize,
}

impl Builder {
    fn build(
        &mut self,
        name: &str,
        ty: &Type,
        repetition: Repetition,
        depth: i16,
    ) -> Result<(TypePtr, Node)> {
        let mut leaf = |physical, logical, node: fn(usize) -> Node| {
            let column = Column::primitive_type_builder(name, physical).with_repetition(repetition);
            self.leaves += 1;
            Ok((Arc::new(column.with_logical_type(logical).build()?), node(self.leaves - 1)))
        };
        match ty {
            Type::Bool => leaf(Physical::BOOLEAN, None, Node::Word),
            Type::Integer(integer) => {
                let bit_width = integer.bits.clamp(8, 64).next_power_of_two() as i8;
                let physical = if bit_width == 64 { Physical::INT64 } else { Physical::INT32 };
                leaf(
                    physical,
                    Some(LogicalType::Integer { bit_width, is_signed: integer.signed }),
                    Node::Word,
                )
            }
            Type::Float(..=32) => leaf(Physical::FLOAT, None, Node::Word),
            Type::Float(_) => leaf(Physical::DOUBLE, None, Node::Word),
            Type::Text => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String), Node::Bytes),
            Type::Blob => leaf(Physical::BYTE_ARRAY, None, Node::Bytes),
            Type::Dynamic => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String), Node::Json),
            Type::Struct(fields) if fields.is_empty() => leaf(Physical::BOOLEAN, None, Node::Unit),
            Type::Variant(options) if options.is_empty() => {
                let (column, unit) = leaf(Physical::BOOLEAN, None, Node::Unit)?;
                Ok((column, Node::Struct(vec![Node::Hidden(ty.clone()), unit])))
            }
            Type::Struct(fields) => {
                let (columns, parts) = self.members(fields, Repetition::REQUIRED, depth)?;
                let nodes = parts.into_iter().map(|part| part.node).collect();
                Ok((group(name, repetition, None, columns)?, Node::Struct(nodes)))
            }
            Type::Variant(options) => {
                let (columns, parts) = self.members(options, Repetition::OPTIONAL, depth)?;
                Ok((group(name, repetition, None, columns)?, Node::Variant(parts)))
            }
            Type::Array(element, count) => self.list(name, element, Some(*count), repetition, depth + 1),
            Type::List(element) => self.list(name, element, None, repetition, depth + 1),
            // One column can be null for only one reason.
            Type::Optional(_) if repetition == Repetition::OPTIONAL => {
                self.build(name, &Type::Struct(vec![Field::new("value", ty.clone())]), repetition, depth)
            }
            Type::Optional(inner) => {
                let (column, part) = self.part(name, inner, Repetition::OPTIONAL, depth)?;
                Ok((column, Node::Optional(Box::new(part))))
            }
        }
    }

    fn part(&mut self, name: &str, ty: &Type, repetition: Repetition, depth: i16) -> Result<(TypePtr, Part)> {
        let first = self.leaves;
        let (column, node) = self.build(name, ty, repetition, depth)?;
        Ok((column, Part { node, leaves: first..self.leaves }))
    }

    fn members(
        &mut self,
        fields: &[Field],
        repetition: Repetition,
        depth: i16,
    ) -> Result<(Vec<TypePtr>, Vec<Part>)> {
        let names = distinct(fields.iter().map(|field| field.name.clone()));
        names.iter().zip(fields).map(|(name, field)| self.part(name, &field.ty, repetition, depth)).collect()
    }

    fn list(
        &mut self,
        name: &str,
        element: &Type,
        count: Option<u64>,
        repetition: Repetition,
        depth: i16,
    ) -> Result<(TypePtr, Node)> {
        let (column, element) = self.part("element", element, Repetition::REQUIRED, depth)?;
        let repeated = group("list", Repetition::REPEATED, None, vec![column])?;
        let node = Node::List { count, depth, element: Box::new(element) };
        Ok((group(name, repetition, Some(LogicalType::List), vec![repeated])?, node))
    }
}

fn group(
    name: &str,
    repetition: Repetition,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> Result<TypePtr> {
    let group = Column::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    Ok(Arc::new(group.with_fields(fields).build()?))
}
