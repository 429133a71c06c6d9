//! The layout of a trace that a recipe made for CTF: a file for each stream, as a tracer has it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tracebridge_core::{
    FieldLayout, Fit,
    model::{Class, Field, Role, Schema, Scope, Stream, Type},
};

use super::{
    field_classes::scope_class,
    framing::Framer,
    layout::Layout,
    lowered, mend, names,
    options::Settings,
    paths, retype,
    walk::{dependency, descendants, scopes},
};
use crate::ctf::{
    hints::{ClassHint, Hint, StreamHint},
    metadata::tree::{self, Dialect},
};

/// The error says what keeps the recipe from being native.
type Checked<T = ()> = Result<T, String>;

/// A class of the schema, and the layouts of its fields.
type Laid<'a> = (&'a Class, &'a [FieldLayout]);

/// The layout that describes `schema` as it is. `layouts` has an entry for each class.
pub(super) fn layout(
    schema: &Schema,
    dialect: Dialect,
    settings: &Settings,
    layouts: &[Vec<FieldLayout>],
) -> Checked<Layout> {
    require(dialect != Dialect::Draft, || "the 2010 proposal has no native fixtures".to_owned())?;
    require(schema.is_native_to(dialect.name()), || "it is not one trace".to_owned())?;
    require(!schema.classes().is_empty(), || "it has no class".to_owned())?;
    check_clocks_and_streams(schema)?;

    let mut by_stream_class = BTreeMap::<u64, Vec<Laid<'_>>>::new();
    schema
        .streams()
        .iter()
        .for_each(|stream| _ = by_stream_class.entry(stream_class_of(stream)).or_default());
    let mut places = Vec::new();
    for (index, class) in schema.classes().iter().enumerate() {
        let layouts = layouts.get(index).map_or(&[][..], Vec::as_slice);
        check_class(class, layouts, dialect)?;
        let id = ClassHint::from_hints(&class.hints).ok().flatten().unwrap_or_default().stream_class;
        let siblings = by_stream_class.entry(id).or_default();
        places.push((id, siblings.len()));
        siblings.push((class, layouts));
    }

    let can_tell_classes =
        by_stream_class.keys().eq([&0]) || !settings.omitted.contains(&tree::Role::StreamClassId);
    require(can_tell_classes, || {
        "without `stream-id`, packets cannot tell its stream classes apart".to_owned()
    })?;

    let mut bare = Schema::default();
    bare.add_trace(schema.traces()[0].clone());
    schema.clocks().iter().for_each(|clock| _ = bare.add_clock(clock.clone()));
    let mut layout = Layout::lowered(&bare, dialect, settings.clone()).map_err(|error| error.to_string())?;
    let described = &mut layout.traces[0];
    let tree = &mut described.tree;
    let framer = Framer { settings, order: settings.byte_order.unwrap_or_default() };
    tree.clocks.truncate(schema.clocks().len());
    let streams = by_stream_class.iter().map(|(&id, classes)| stream_class(id, classes, tree, &framer));
    tree.streams = streams.collect::<Checked<_>>()?;
    tree.packet_header = None;
    framer.frame_packets(tree, true).ok_or_else(indescribable)?;
    mend::label_selectors(tree);
    check_type_names(tree)?;
    let metadata = retype::describe(tree, settings.packetized.unwrap_or(false));
    described.hint.metadata = vec![metadata.ok_or_else(indescribable)?];
    layout.places =
        places.into_iter().map(|(id, index)| (by_stream_class.range(..id).count(), index)).collect();
    (layout.fit, layout.is_made_up) = (Fit::Exact, true);
    Ok(layout)
}

/// The id of the stream class that a recipe gives `stream`.
pub(super) fn stream_class_of(stream: &Stream) -> u64 {
    StreamHint::from_hints(&stream.hints).ok().flatten().map_or(0, |hint| hint.class)
}

fn require(holds: bool, cause: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(cause()) }
}

fn indescribable() -> String {
    "CTF cannot declare its types; check its type names, and that lengths are plain unsigned integers"
        .to_owned()
}

fn stream_class(
    id: u64,
    classes: &[Laid<'_>],
    tree: &tree::TraceClass,
    framer: &Framer<'_>,
) -> Checked<tree::StreamClass> {
    let mut stream = tree::StreamClass { id, clock: tree.clocks.first().map(|_| 0), ..Default::default() };
    let &(first, mut layouts) = classes.first().ok_or(format!("the stream class {id} has no event class"))?;
    for Scope { role, fields, .. } in shared(first) {
        let (scope, place) = match role {
            Role::Packet => (tree::Scope::PacketContext, &mut stream.packet_context),
            Role::Stream => (tree::Scope::CommonContext, &mut stream.common_context),
            _ => return Err(format!("the class `{}` has a `hidden` context", first.name)),
        };
        *place = Some(scope_class(scope, fields, layouts, tree.dialect, framer).ok_or_else(indescribable)?);
        layouts = layouts.get(fields.len()..).unwrap_or_default();
    }
    for (id, &(class, layouts)) in (0..).zip(classes) {
        require(shared(class).eq(shared(first)), || {
            format!(
                "the classes `{}` and `{}` have one stream class, but not one context",
                first.name, class.name
            )
        })?;
        let own = &class.scopes[shared(class).count()..];
        let layouts = layouts.get(shared(class).map(|scope| scope.fields.len()).sum()..).unwrap_or_default();
        let event =
            lowered::event_class(class, own, layouts, tree.dialect, framer).ok_or_else(indescribable)?;
        require(!lowered::crashes_babeltrace(&event, tree.dialect), || {
            format!(
                "in CTF 1.8, Babeltrace crashes on a length or selector in the `class` context of `{}`",
                class.name
            )
        })?;
        stream.events.push(tree::EventClass { id, ..event });
    }
    framer.frame_events(&mut stream).ok_or_else(indescribable)?;
    Ok(stream)
}

/// The scopes that a stream class declares for all its events.
fn shared(class: &Class) -> impl Iterator<Item = &Scope> {
    class.scopes.iter().filter(|scope| scope.role < Role::Class)
}

/// All streams need the one clock, and names that can be those of their files.
fn check_clocks_and_streams(schema: &Schema) -> Checked {
    require(schema.clocks().len() <= 1, || "it has more than one clock".to_owned())?;
    let has_usable_offset = schema.clocks().iter().all(|clock| lowered::has_usable_offset(clock));
    require(has_usable_offset, || "its clock's offset is beyond 64 bits of nanoseconds".to_owned())?;
    let mut names = FxHashSet::default();
    for stream in schema.streams() {
        let has_clock = stream.clock.is_some() != schema.clocks().is_empty();
        require(has_clock, || format!("the stream `{}` lacks the clock", stream.name))?;
        let name = stream.name.to_lowercase();
        let is_usable = paths::file_name(name.as_bytes()).is_ok() && names.insert(name);
        require(is_usable, || format!("the stream `{}` cannot have a file of its name", stream.name))?;
    }
    Ok(())
}

fn check_class(class: &Class, mut layouts: &[FieldLayout], dialect: Dialect) -> Checked {
    for Scope { fields, .. } in &class.scopes {
        check_fields(fields, layouts, dialect)
            .map_err(|(path, fault)| format!("the field `{path}` of the class `{}` {fault}", class.name))?;
        layouts = layouts.get(fields.len()..).unwrap_or_default();
    }
    Ok(())
}

/// The path of a field, and what is wrong with it.
type Fault = (String, &'static str);

fn check_fields(fields: &[Field], layouts: &[FieldLayout], dialect: Dialect) -> Result<(), Fault> {
    for (index, field) in fields.iter().enumerate() {
        check_field(&field.ty, layouts.get(index), fields[..index].last(), dialect).map_err(
            |(inner, fault)| {
                (if inner.is_empty() { field.name.clone() } else { format!("{}.{inner}", field.name) }, fault)
            },
        )?;
    }
    Ok(())
}

/// CTF keeps lengths and selectors in fields of their own. Lowering would add them; here they have to be there.
fn check_field(
    ty: &Type,
    layout: Option<&FieldLayout>,
    previous: Option<&Field>,
    dialect: Dialect,
) -> Result<(), Fault> {
    let inner = layout.map_or(&[][..], |layout| &layout.inner);
    let follows = previous.filter(|_| layout.is_some_and(|layout| layout.follows_previous));
    let follows_integer = follows.is_some_and(|field| matches!(&field.ty, Type::Integer(it) if !it.signed));
    let is_sized = layout.is_some_and(|layout| layout.size.is_some());
    let fault = match ty {
        Type::Dynamic => "is dynamic",
        Type::List(_) if !follows_integer && !previous.is_some_and(Field::names_a_length) => {
            "needs an unsigned field before it, and `length = \"previous\"`"
        }
        Type::Blob if !follows_integer && !is_sized => "needs a fixed `length`, or `length = \"previous\"`",
        Type::Text if !follows_integer && layout.is_some_and(|layout| layout.follows_previous) => {
            "needs an unsigned field before it"
        }
        Type::Variant(_) if !follows_integer => {
            "needs an unsigned field before it, and `selector = \"previous\"`"
        }
        Type::Optional(_) if follows.is_none() => "needs a bool before it, and `selector = \"previous\"`",
        Type::Optional(_) if follows_integer && dialect != Dialect::V2 => "needs a bool before it in CTF 1.8",
        Type::Struct(fields) => return check_fields(fields, inner, dialect),
        Type::Variant(options) => {
            let mut options = options.iter().enumerate();
            return options.try_for_each(|(index, option)| {
                check_fields(std::slice::from_ref(option), inner.get(index..).unwrap_or_default(), dialect)
            });
        }
        Type::Array(element, _) | Type::List(element) | Type::Optional(element) => {
            return check_field(element, inner.first(), None, dialect);
        }
        _ => return Ok(()),
    };
    Err((String::new(), fault))
}

/// A name has to be made of words, and to mean the same wherever it is used.
fn check_type_names(tree: &tree::TraceClass) -> Checked {
    let mut known = FxHashMap::default();
    let members = scopes(tree).flat_map(descendants).flat_map(tree::FieldClass::members);
    let field_names: FxHashSet<_> = members.map(|member| member.name.as_str()).collect();
    for class in scopes(tree).flat_map(descendants) {
        let Some(name) = class.name.as_ref().map(|name| &name.text) else { continue };
        let is_words = name.split(' ').all(|word| names::word(word) == word);
        require(is_words, || {
            format!("the type name `{name}` has more than letters, digits, `_` and spaces")
        })?;
        let stands_alone = descendants(class).all(|inner| dependency(inner).is_none());
        require(stands_alone, || {
            format!("the type `{name}` holds a list, variant or other field that depends on one before it")
        })?;
        require(*known.entry(name).or_insert(class) == class, || {
            format!("two types are called `{name}`, or one selects different variants")
        })?;
        let is_free = tree.dialect == Dialect::V2 || !field_names.contains(name.as_str());
        require(is_free, || format!("in CTF 1.8, the type `{name}` cannot have the name of a field"))?;
    }
    Ok(())
}
