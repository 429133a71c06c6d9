//! Keeps the hints of a CTF trace true through an edit: its metadata, folders, files and packet heads.
//!
//! The metadata is printed anew only if it has to change.

mod hide;
mod prune;
mod ties;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Editor, Patcher, Result, Ties, TraceChange,
    model::{self, Class, Field, Hints, Mark, Role, Stream, Trace},
};

use super::{
    hinted, retype,
    walk::{Scopes, descendants},
};
use crate::ctf::{
    draft::language::SIZE_FIELD,
    hints::{ClassHint, Hint, Metadata, PacketHint, StreamHint, TraceHint},
    metadata::tree::{Callsite, Dialect, EnvValue, EventClass, FieldClass, Scope, StreamClass, TraceClass},
    model as mapping,
};

pub(in crate::ctf) struct CtfPatcher {
    hint: TraceHint,
    /// As it was before the edit.
    tree: TraceClass,
    /// By the ids of stream class and event class: their indices in the tree.
    places: FxHashMap<(u64, u64), (usize, usize)>,
    /// The editor's numbers for the packet header, and for the packet context of each stream class.
    header: Option<usize>,
    contexts: FxHashMap<u64, usize>,
    /// How many streams the trace has, and how many are patched.
    streams: usize,
    patched_streams: usize,
}

impl CtfPatcher {
    /// None unless the trace has metadata that parses.
    pub(in crate::ctf) fn new(trace: &Trace) -> Option<Self> {
        let hint = TraceHint::from_hints(&trace.hints).ok()??;
        let tree = hinted::parse(hint.metadata.first()?)?;
        let mut places = FxHashMap::default();
        for (outer, stream) in tree.streams.iter().enumerate() {
            places.extend(
                stream.events.iter().enumerate().map(|(inner, it)| ((stream.id, it.id), (outer, inner))),
            );
        }
        Some(Self {
            hint,
            tree,
            places,
            header: None,
            contexts: FxHashMap::default(),
            streams: 0,
            patched_streams: 0,
        })
    }

    fn place_of(&self, class: &Class) -> Option<(usize, usize)> {
        let hint = ClassHint::from_hints(&class.hints).ok()??;
        self.places.get(&(hint.stream_class, hint.id)).copied()
    }

    /// The tree with the fields and the environment that the edit has left.
    fn edited_tree(&mut self, change: &TraceChange<'_>, editor: &mut dyn Editor) -> TraceClass {
        let mut tree = self.tree.clone();
        let dialect = tree.dialect;
        let mut edit_scope = |scope: Scope, role: Role, class: &mut Option<FieldClass>| {
            let ties = ties::of([(scope, &*class)], dialect);
            let class = class.as_mut()?;
            let mut fields = mapping::fields(class);
            let number = editor.scope(role, &mut fields, &ties);
            prune::members(class, &fields);
            Some(number)
        };
        self.header = edit_scope(Scope::PacketHeader, Role::Hidden, &mut tree.packet_header);
        for stream in &mut tree.streams {
            let context = edit_scope(Scope::PacketContext, Role::Packet, &mut stream.packet_context);
            self.contexts.extend(context.map(|number| (stream.id, number)));
            edit_scope(Scope::EventHeader, Role::Hidden, &mut stream.event_header);
            edit_scope(Scope::CommonContext, Role::Stream, &mut stream.common_context);
        }
        for (before, after) in &change.classes {
            if let Some((stream, event)) = self.place_of(before) {
                edit_event(&mut tree.streams[stream].events[event], before, after, editor.hides_texts());
            }
        }
        if change.after.environment != change.before.environment {
            tree.environment = change.after.environment.iter().map(entry).collect();
        }
        if editor.hides_texts() {
            hide::tree(&mut tree, change.after, editor);
        }
        tree
    }

    /// The metadata of `tree`, or why it has none that gives the classes of `change`.
    fn describe(&self, mut tree: TraceClass, change: &TraceChange<'_>) -> Result<Metadata, String> {
        let has_stale_size = |(new, old): (&StreamClass, &StreamClass)| {
            let mut context = new.common_context.iter().flat_map(FieldClass::members);
            has_fewer_fields(new, old) && context.any(|member| member.name == SIZE_FIELD.0)
        };
        if tree.dialect == Dialect::Draft && tree.streams.iter().zip(&self.tree.streams).any(has_stale_size) {
            return Err(format!("`{}` would no longer be the size of each event", SIZE_FIELD.0));
        }
        if let Some(cause) = Self::broken_tie(&tree) {
            return Err(cause);
        }
        let is_delimited = |(new, old): (&mut StreamClass, &StreamClass)| {
            !has_fewer_fields(new, old) || prune::delimits_events(new)
        };
        if !tree.streams.iter_mut().zip(&self.tree.streams).all(is_delimited) {
            return Err("without the dropped fields, nothing tells where an event ends".to_owned());
        }
        let gives_classes = |metadata: &Metadata| {
            let classes = hinted::parse(metadata).map(|tree| mapping::classes(&tree, model::TraceId(0)));
            let wanted = change.classes.iter().map(|(_, class)| shown(class));
            classes.is_some_and(|classes| {
                classes.iter().map(shown).collect::<Vec<_>>() == wanted.collect::<Vec<_>>()
            })
        };
        let metadata = retype::describe(&tree, self.hint.metadata[0].packets.is_some());
        metadata
            .filter(gives_classes)
            .ok_or_else(|| "CTF cannot describe the fields that are left".to_owned())
    }

    /// Says which field is gone although another depends on it, if there is one.
    fn broken_tie(tree: &TraceClass) -> Option<String> {
        let mut events =
            tree.streams.iter().flat_map(|stream| stream.events.iter().map(move |it| (stream, it)));
        events.find_map(|(stream, event)| {
            let (field, by) = Scopes::of(tree, Some(stream), Some(event)).missing_dependency()?;
            Some(format!("`{field}` was dropped, but gives the length or the form of `{by}`"))
        })
    }
}

impl Patcher for CtfPatcher {
    fn declares_classes(&self) -> bool {
        true
    }

    fn tracer_entries(&self) -> &[&str] {
        &["tracer_name", "domain", "tracer_buffering_scheme"]
    }

    fn ties(&self, class: &Class) -> Ties {
        let Some((stream, event)) = self.place_of(class) else { return Ties::default() };
        let stream = &self.tree.streams[stream];
        let scopes = [
            (Scope::PacketContext, &stream.packet_context),
            (Scope::EventHeader, &stream.event_header),
            (Scope::CommonContext, &stream.common_context),
            (Scope::SpecificContext, &stream.events[event].specific_context),
            (Scope::Payload, &stream.events[event].payload),
        ];
        ties::of(scopes, self.tree.dialect)
    }

    fn trace(&mut self, change: TraceChange<'_>, editor: &mut dyn Editor) -> Result<()> {
        self.streams = change.streams;
        let tree = self.edited_tree(&change, editor);
        if tree == self.tree && !editor.hides_texts() {
            return Ok(());
        }
        match self.describe(tree, &change) {
            Ok(metadata) => self.hint.metadata = vec![metadata],
            Err(cause) => {
                self.hint = TraceHint { misfit: Some(cause), ..TraceHint::default() };
                change.after.format.clear();
            }
        }
        for piece in &mut self.hint.pieces {
            piece.metadata = 0;
            piece.empty_files.retain(|_| !editor.hides_texts());
        }
        if let Some(folder) = &change.folder {
            hide::folders(&mut self.hint, change.after, folder);
        }
        change.after.hints = self.hint.to_hints();
        Ok(())
    }

    fn class(&mut self, before: &Class, after: &mut Class) -> Result<()> {
        if after.hints.is_empty() {
            after.hints = ClassHint::from_hints(&before.hints)?.map(|it| it.to_hints()).unwrap_or_default();
        }
        // Such a scope without fields is no scope for a reader.
        after.scopes.retain(is_shown);
        Ok(())
    }

    fn stream(&mut self, before: &Stream, after: &mut Stream, editor: &mut dyn Editor) -> Result<()> {
        let Some(mut hint) = StreamHint::from_hints(&before.hints)?.filter(|_| editor.hides_texts()) else {
            return Ok(());
        };
        if after.name != before.name && !hint.files.is_empty() {
            hide::files(&mut hint, self.tree.dialect, self.patched_streams, self.streams);
            after.name = String::from_utf8_lossy(&hint.files[0].name).into_owned();
        }
        self.patched_streams += 1;
        after.hints = hint.to_hints();
        Ok(())
    }

    fn mark(&mut self, mark: &mut Mark, stream: Option<&Stream>, editor: &mut dyn Editor) -> Result<()> {
        let stream = stream.map(|stream| StreamHint::from_hints(&stream.hints)).transpose()?.flatten();
        let Some((mut hint, stream)) = PacketHint::from_hints(&mark.hints)?.zip(stream) else {
            mark.hints = Hints::default();
            return Ok(());
        };
        let scopes =
            [(self.header, &mut hint.header), (self.contexts.get(&stream.class).copied(), &mut hint.context)];
        for (scope, values) in scopes {
            if let Some(scope) = scope {
                *values = editor.values(scope, values)?;
            }
        }
        mark.hints = hint.to_hints();
        Ok(())
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        let texts = self.hint.metadata.iter().map(|metadata| metadata.text.as_str());
        Some(texts.collect::<Vec<_>>().join("\n").into_bytes()).filter(|text| !text.is_empty())
    }
}

fn edit_event(event: &mut EventClass, before: &Class, after: &Class, hides_texts: bool) {
    if before.scopes != after.scopes {
        for (role, class) in [(Role::Class, &mut event.specific_context), (Role::Payload, &mut event.payload)]
        {
            let scope = after.scopes.iter().find(|scope| scope.role == role);
            class.iter_mut().zip(scope).for_each(|(class, scope)| prune::members(class, &scope.fields));
        }
    }
    if hides_texts {
        let site = |at: &model::SourceLocation| Callsite {
            file: Some(at.file.clone()),
            line: Some(at.line),
            ..Callsite::default()
        };
        event.callsites = after.location.iter().map(site).collect();
        event.emf_uri.clone_from(&after.uri);
    }
}

fn entry((name, value): &(String, model::EnvValue)) -> (String, EnvValue) {
    let value = match value {
        model::EnvValue::Integer(number) => EnvValue::Integer((*number).into()),
        model::EnvValue::Text(text) => EnvValue::Text(text.clone()),
    };
    (name.clone(), value)
}

fn is_shown(scope: &model::Scope) -> bool {
    !scope.fields.is_empty() || scope.role > Role::Packet
}

/// What has to be the same in a class and in its metadata, for the sink to take them as one.
fn shown(class: &Class) -> (&str, Vec<(Role, &Field)>) {
    (&class.name, class.fields().collect())
}

fn has_fewer_fields(new: &StreamClass, old: &StreamClass) -> bool {
    let count = |stream: &StreamClass| {
        let own = stream.events.iter().flat_map(|event| [&event.specific_context, &event.payload]);
        let scopes = own.chain([&stream.event_header, &stream.common_context]).flatten();
        scopes.flat_map(descendants).count()
    };
    count(new) < count(old)
}
