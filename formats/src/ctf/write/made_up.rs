//! The layout of a trace that a recipe made for CTF: a file for each stream, as a tracer has it.

use rustc_hash::FxHashSet;
use tracebridge_core::{
    Fit,
    model::{Class, Field, Role, Schema, Scope, Type},
};

use super::{framing::Framer, layout::Layout, lowered, mend, options::Settings, paths, retype};
use crate::ctf::metadata::tree::{self, Dialect};

/// The layout, if one stream class can describe `schema` as it is.
pub(super) fn layout(schema: &Schema, dialect: Dialect, settings: &Settings) -> Option<Layout> {
    let first = schema.classes().first()?;
    let is_usable = dialect != Dialect::Draft
        && schema.is_native_to(dialect.name())
        && schema.clocks().len() <= 1
        && schema.clocks().iter().all(|clock| lowered::has_usable_offset(clock))
        && has_usable_streams(schema)
        && schema.classes().iter().all(|class| shared(class).eq(shared(first)) && has_usable_fields(class));
    is_usable.then_some(())?;

    let mut bare = Schema::default();
    bare.add_trace(schema.traces()[0].clone());
    schema.clocks().iter().for_each(|clock| _ = bare.add_clock(clock.clone()));
    let mut layout = Layout::lowered(&bare, dialect, settings.clone()).ok()?;
    let described = &mut layout.traces[0];
    let framer = Framer { settings, order: settings.byte_order.unwrap_or_default() };
    describe_stream_class(&mut described.tree, schema, &framer)?;
    described.hint.metadata = vec![retype::describe(&described.tree, settings.packetized.unwrap_or(false))?];
    layout.places = (0..schema.classes().len()).map(|index| (0, index)).collect();
    (layout.fit, layout.is_made_up) = (Fit::Exact, true);
    Some(layout)
}

fn describe_stream_class(tree: &mut tree::TraceClass, schema: &Schema, framer: &Framer<'_>) -> Option<()> {
    let mut stream = tree::StreamClass { clock: schema.clocks().first().map(|_| 0), ..Default::default() };
    tree.clocks.truncate(schema.clocks().len());
    for Scope { role, fields, .. } in shared(&schema.classes()[0]) {
        let (scope, place) = match role {
            Role::Packet => (tree::Scope::PacketContext, &mut stream.packet_context),
            Role::Stream => (tree::Scope::CommonContext, &mut stream.common_context),
            _ => return None,
        };
        *place = Some(lowered::scope_class(scope, fields, tree.dialect, framer)?);
    }
    for (id, class) in (0..).zip(schema.classes()) {
        let own = &class.scopes[shared(class).count()..];
        stream
            .events
            .push(tree::EventClass { id, ..lowered::event_class(class, own, tree.dialect, framer)? });
    }
    framer.frame_events(&mut stream)?;
    (tree.streams, tree.packet_header) = (vec![stream], None);
    framer.frame_packets(tree, true)?;
    mend::label_selectors(tree);
    Some(())
}

/// The scopes that a stream class declares for all its events.
fn shared(class: &Class) -> impl Iterator<Item = &Scope> {
    class.scopes.iter().filter(|scope| scope.role < Role::Class)
}

/// Whether all have the one clock, and names that can be those of their files.
fn has_usable_streams(schema: &Schema) -> bool {
    let mut names = FxHashSet::default();
    schema.streams().iter().all(|stream| {
        let name = stream.name.to_lowercase();
        stream.clock.is_some() != schema.clocks().is_empty()
            && paths::file_name(name.as_bytes()).is_ok()
            && !["index", crate::ctf::origin::FOLDER].contains(&name.as_str())
            && names.insert(name)
    })
}

fn has_usable_fields(class: &Class) -> bool {
    class.scopes.iter().all(|scope| are_usable(&scope.fields))
}

/// CTF has no list without a field for its length. Lowering would add one; here it has to be there.
fn are_usable(fields: &[Field]) -> bool {
    fields.iter().enumerate().all(|(index, field)| match &field.ty {
        Type::List(element) => index > 0 && fields[index - 1].names_a_length() && is_usable(element),
        ty => is_usable(ty),
    })
}

fn is_usable(ty: &Type) -> bool {
    match ty {
        Type::Bool | Type::Integer(_) | Type::Float(_) | Type::Text => true,
        Type::Struct(fields) => are_usable(fields),
        Type::Array(element, _) => is_usable(element),
        _ => false,
    }
}
