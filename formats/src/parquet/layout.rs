//! Maps a class to the columns of an Arrow table.

use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema, SchemaRef};
use tracebridge_core::{
    LabelIndex,
    json::unique_keys,
    model::{Class, Field, Integer, Meaning, Role, Scope, Type},
    values::Cursor,
};

pub(super) const EVENT_INDEX: &str = "event_index";
pub(super) const TIME: &str = "time";
pub(super) const END: &str = "end";
pub(super) const NANOS: &str = "ns";
pub(super) const DURATION: &str = "duration_ns";
pub(super) const STREAM: &str = "stream";

/// Arrow takes much stack for each level. No type within the default limits is deeper.
const DEEPEST: usize = 128;

/// Which columns the tables of one trace have beside those of the fields.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Form {
    /// Whether they lack the columns that can be derived.
    pub is_compact: bool,
    pub names_trace: bool,
}

/// What the classes of one table have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    name: String,
    scopes: Vec<Scope>,
}

impl Shape {
    pub fn of(class: &Class) -> Self {
        Self { name: class.name.clone(), scopes: class.scopes.clone() }
    }
}

/// The columns that every table starts with, in the order in which [`super::heads`] makes them.
fn head_fields(form: Form) -> Vec<Field> {
    let optional = |ty| Type::Optional(Box::new(ty));
    let fields = [
        (EVENT_INDEX, Type::signed(64)),
        (TIME, optional(Type::unsigned(64))),
        (END, optional(Type::unsigned(64))),
        (NANOS, optional(Type::signed(64))),
        (DURATION, optional(Type::signed(64))),
        (STREAM, Type::Text),
    ];
    let trace = form.names_trace.then_some(("trace", Type::Text));
    fields.into_iter().chain(trace).map(|(name, ty)| Field::new(name, ty)).collect()
}

/// A column, or a part of one.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub name: String,
    pub kind: Kind,
    pub presence: Presence,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    /// A bool or a number, of this type.
    Word(DataType),
    Text,
    Blob,
    /// A self-describing value, or one that lies too deep for columns.
    Json(Type),
    /// Parquet has no empty group, so a struct without members is `true`.
    Unit,
    Struct(Vec<Node>),
    /// A struct in which one member is not null.
    Variant(Vec<Node>),
    /// An array with its count, or a list.
    List(Option<u64>, Box<Node>),
}

/// Why a value can be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Always,
    /// It is an optional, so a word before it says whether it is there.
    Optional,
    /// It is an option of a variant, or a label.
    Chosen,
}

/// The column of a field, or of the head.
#[derive(Debug)]
pub(super) struct Column {
    pub node: Node,
    /// None in the head.
    pub role: Option<Role>,
    /// The name of the column with its labels, which follows it.
    pub labels: Option<(String, Box<LabelIndex>)>,
}

/// The shape of one table.
#[derive(Debug)]
pub(super) struct Layout {
    pub columns: Vec<Column>,
    /// The fields that no column holds. Their values follow the head.
    pub hidden: Vec<Field>,
}

impl Layout {
    pub fn new(class: &Class, form: Form) -> Self {
        let head = head_fields(form);
        let head = head.iter().map(|field| (None, field));
        let fields: Vec<_> = head.chain(class.fields().map(|(role, field)| (Some(role), field))).collect();
        let mut layout = Self { columns: Vec::new(), hidden: Vec::new() };
        for (&(role, field), [name, label_name]) in fields.iter().zip(top_names(&fields)) {
            let is_derived = role.is_none() && [EVENT_INDEX, NANOS, DURATION].contains(&name.as_str());
            if role == Some(Role::Hidden) {
                layout.hidden.push(field.clone());
            } else if !(is_derived && form.is_compact) {
                let labels = labelled(field).filter(|_| !form.is_compact);
                let labels = labels.map(|integer| (label_name, Box::new(LabelIndex::new(integer))));
                layout.columns.push(Column {
                    node: Node::new(name, &field.ty, Presence::Always, 0),
                    role,
                    labels,
                });
            }
        }
        layout
    }

    pub fn schema(&self) -> SchemaRef {
        let mut fields = Vec::new();
        for Column { node, labels, .. } in &self.columns {
            fields.push(node.field());
            fields.extend(labels.iter().map(|(name, _)| Node::labels(name).field()));
        }
        Arc::new(ArrowSchema::new(fields))
    }

    /// The names of the columns whose role passes `test`.
    pub fn names(&self, test: impl Fn(Role) -> bool) -> Vec<&str> {
        self.columns.iter().filter(|it| it.role.is_some_and(&test)).map(|it| it.node.name.as_str()).collect()
    }

    /// The columns after those of the head.
    pub fn fields(&self) -> &[Column] {
        &self.columns[self.columns.partition_point(|column| column.role.is_none())..]
    }

    /// How many entries an event's `values` have in all columns, with those of its head, and nulls too.
    pub fn count_entries(&self, mut values: Cursor<'_>) -> u64 {
        let fields = self.fields();
        let of_head = (self.columns.len() - fields.len()) as u64;
        values.skip_fields(&self.hidden);
        fields.iter().map(|column| column.node.count_entries(&mut values)).fold(of_head, u64::saturating_add)
    }
}

impl Node {
    fn new(name: String, ty: &Type, presence: Presence, depth: usize) -> Self {
        let members = |fields: &[Field], presence| {
            let names = distinct(fields.iter().map(|field| field.name.clone()));
            names
                .into_iter()
                .zip(fields)
                .map(|(name, field)| Self::new(name, &field.ty, presence, depth + 1))
                .collect()
        };
        let element = |ty| Box::new(Self::new("element".to_owned(), ty, Presence::Always, depth + 1));
        let kind = match ty {
            Type::Bool => Kind::Word(DataType::Boolean),
            Type::Integer(integer) => Kind::Word(integer_type(integer)),
            Type::Float(..=32) => Kind::Word(DataType::Float32),
            Type::Float(_) => Kind::Word(DataType::Float64),
            Type::Text => Kind::Text,
            Type::Blob => Kind::Blob,
            _ if depth > DEEPEST => Kind::Json(ty.clone()),
            Type::Dynamic => Kind::Json(Type::Dynamic),
            Type::Struct(fields) | Type::Variant(fields) if fields.is_empty() => Kind::Unit,
            Type::Struct(fields) => Kind::Struct(members(fields, Presence::Always)),
            Type::Variant(options) => Kind::Variant(members(options, Presence::Chosen)),
            Type::Array(ty, count) => Kind::List(Some(*count), element(ty)),
            Type::List(ty) => Kind::List(None, element(ty)),
            Type::Optional(inner) if presence == Presence::Always => {
                return Self::new(name, inner, Presence::Optional, depth);
            }
            // One column can be null for only one reason.
            Type::Optional(_) => {
                Kind::Struct(vec![Self::new("value".to_owned(), ty, Presence::Always, depth + 1)])
            }
        };
        Self { name, kind, presence }
    }

    pub fn labels(name: &str) -> Self {
        Self { name: name.to_owned(), kind: Kind::Text, presence: Presence::Chosen }
    }

    pub fn field(&self) -> ArrowField {
        let data_type = match &self.kind {
            Kind::Word(data_type) => data_type.clone(),
            Kind::Text | Kind::Json(_) => DataType::Utf8,
            Kind::Blob => DataType::Binary,
            Kind::Unit => DataType::Boolean,
            Kind::Struct(members) | Kind::Variant(members) => {
                DataType::Struct(members.iter().map(Self::field).collect::<Fields>())
            }
            Kind::List(_, element) => DataType::List(Arc::new(element.field())),
        };
        ArrowField::new(&self.name, data_type, self.presence != Presence::Always)
    }

    /// The number of its columns in Parquet.
    pub fn leaves(&self) -> usize {
        match &self.kind {
            Kind::Struct(members) | Kind::Variant(members) => members.iter().map(Self::leaves).sum(),
            Kind::List(_, element) => element.leaves(),
            _ => 1,
        }
    }

    /// Whether a value can have any number of entries for which it has no bytes: it has a list of
    /// empty structs, or of values with absent parts.
    pub fn can_swell(&self, in_list: bool) -> bool {
        (in_list && self.presence != Presence::Always)
            || match &self.kind {
                Kind::Unit => in_list,
                Kind::Struct(members) | Kind::Variant(members) => {
                    members.iter().any(|it| it.can_swell(in_list))
                }
                Kind::List(_, element) => in_list || element.can_swell(true),
                _ => false,
            }
    }

    /// Steps over a value, and returns how many entries it has in all columns.
    fn count_entries(&self, values: &mut Cursor<'_>) -> u64 {
        if self.presence == Presence::Optional && values.word() == 0 {
            return self.leaves() as u64;
        }
        match &self.kind {
            Kind::Word(_) => _ = values.word(),
            Kind::Text | Kind::Blob => _ = values.bytes(),
            Kind::Json(ty) => _ = values.skip(ty),
            Kind::Unit => {}
            Kind::Struct(members) => {
                return members
                    .iter()
                    .map(|member| member.count_entries(values))
                    .fold(0, u64::saturating_add);
            }
            Kind::Variant(options) => {
                let chosen = options.get(values.word() as usize).map_or(0, |it| it.count_entries(values));
                return chosen.saturating_add(self.leaves() as u64);
            }
            Kind::List(count, element) => {
                return element.count_elements(count.unwrap_or_else(|| values.word()), values);
            }
        }
        1
    }

    fn count_elements(&self, count: u64, values: &mut Cursor<'_>) -> u64 {
        if count == 0 {
            return self.leaves() as u64;
        }
        let bytes_before = values.rest().len();
        let first = self.count_entries(values);
        // Elements without bytes are all alike.
        if values.rest().len() == bytes_before {
            return first.saturating_mul(count);
        }
        (1..count).map(|_| self.count_entries(values)).fold(first, u64::saturating_add)
    }
}

fn integer_type(integer: &Integer) -> DataType {
    match (integer.signed, integer.bits) {
        (true, ..=8) => DataType::Int8,
        (true, ..=16) => DataType::Int16,
        (true, ..=32) => DataType::Int32,
        (true, _) => DataType::Int64,
        (false, ..=8) => DataType::UInt8,
        (false, ..=16) => DataType::UInt16,
        (false, ..=32) => DataType::UInt32,
        (false, _) => DataType::UInt64,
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
pub(super) fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let usable = |name: String| if name.is_empty() { "_".to_owned() } else { name.replace('\0', "_") };
    let names: Vec<_> = names.into_iter().map(usable).collect();
    let folded: Vec<_> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let keys = unique_keys(folded.iter().map(String::as_str));
    names.iter().zip(keys).map(|(name, key)| format!("{name}{}", &key[name.len()..])).collect()
}
