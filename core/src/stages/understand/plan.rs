//! Works out once for each class what is read from its events, and what is added to them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    library::{Library, Pairing},
    naming::TableId,
    pairing::Order,
    tasks::Host,
};
use crate::{
    data::{
        Finder,
        values::{Cursor, PutValues},
    },
    model::{Class, Fact, Field, Hints, Phase, Role, Scope, Semantics, Type},
};

/// The contexts that are added, and the hidden fields that a timeline needs once a filter has taken other events away.
const CONTEXTS: [(Fact, &str); 3] =
    [(Fact::Process, "pid"), (Fact::Thread, "tid"), (Fact::ThreadName, "comm")];
pub(super) const HIDDEN: [(Fact, &str); 4] = [
    (Fact::ProcessName, "@process_name"),
    (Fact::TaskName, "@task_name"),
    (Fact::TaskProcess, "@task_process"),
    (Fact::TaskProcessName, "@task_process_name"),
];

/// The paths of the fields that tell each of [`CONTEXTS`].
pub(super) type Sources = BTreeMap<Fact, BTreeSet<String>>;

/// What a class is planned by, beside the profiles.
pub(super) struct Setting<'a> {
    pub(super) host: Host,
    /// The type of its threads' ids, if its machine has a scheduler's events.
    pub(super) id_type: Option<&'a Type>,
    pub(super) joins: bool,
    pub(super) for_timeline: bool,
    /// Whether its trace is a timeline itself.
    pub(super) is_timeline: bool,
    pub(super) sources: &'a Sources,
}

pub(super) struct Plan {
    /// The class of its events if they are not joined.
    pub(super) class: Class,
    /// Finds the facts in its events as they come.
    pub(super) finder: Finder,
    pub(super) phase: Phase,
    pub(super) host: Host,
    pub(super) is_bare_metal: bool,
    pub(super) is_timeline: bool,
    pub(super) pairing: Option<Pairing>,
    pub(super) name_finders: Vec<(TableId, Finder)>,
    /// Whether thread ids have only 32 bits.
    pub(super) has_short_ids: bool,
    /// The facts that go before all its values, and those that go after `front`.
    hidden: Vec<Fact>,
    contexts: Vec<Fact>,
    front: Vec<Field>,
    /// Its fields from before this stage, outside the payload. Each with whether a span keeps it of its exit.
    own_contexts: Vec<(Field, bool)>,
}

/// The value of a fact that is added.
pub(super) enum Added<'a> {
    Id(Option<u64>),
    Name(&'a [u8]),
}

pub(super) fn is_about_task(phase: Phase) -> bool {
    matches!(
        phase,
        Phase::Switch
            | Phase::Running
            | Phase::Wake
            | Phase::Birth
            | Phase::Identity
            | Phase::Death
            | Phase::Gone
    )
}

/// The scope of `role`, which is added if `class` lacks it.
pub(in crate::stages) fn scope_of(class: &mut Class, role: Role) -> &mut Vec<Field> {
    let at = class.scopes.partition_point(|scope| scope.role < role);
    if class.scopes.get(at).is_none_or(|scope| scope.role != role) {
        class.scopes.insert(at, Scope::new(role, Vec::new()));
    }
    &mut class.scopes[at].fields
}

impl Plan {
    #[cold]
    pub(super) fn new(original: &Class, library: &mut Library, setting: Setting<'_>) -> Self {
        let mut semantics = library.semantics(original);
        semantics.bare_metal |= library.is_bare_metal(original.trace);
        let Setting { host, id_type, joins, for_timeline, is_timeline, sources } = setting;
        let is_bare_metal = semantics.bare_metal;
        let mut pairing =
            (joins && semantics.joins.is_empty()).then(|| library.pairing(original, &semantics)).flatten();
        if let Some(pairing) = pairing.as_mut().filter(|pairing| is_timeline && pairing.is_stated()) {
            pairing.order = Order::Named;
        }
        let mut read = semantics.clone();
        if let Some(pairing) = &pairing {
            read.facts.remove(&Fact::Key);
            read.facts.extend(pairing.key.clone().map(|key| (Fact::Key, key)));
            semantics.on_cpu |= pairing.on_cpu;
        }
        let finder = Finder::of(original, &read);
        let has_cpu = is_bare_metal || finder.has(Fact::Cpu);
        if semantics.phase == Phase::Switch && !has_cpu {
            semantics.phase = Phase::Plain;
        }
        let mut class = Class { hints: Hints::default(), ..original.clone() };
        let (mut hidden, mut contexts) = (Vec::new(), Vec::new());
        let id_type = id_type.filter(|_| has_cpu || finder.has(Fact::Thread));
        // A timeline's events have their ids, and lack only the names that it declares.
        let is_named = is_timeline && (finder.has(Fact::Thread) || finder.has(Fact::Process));
        let is_of_process =
            !finder.has(Fact::Thread) && (finder.has(Fact::Key) || semantics.phase == Phase::Counter);
        let is_wanted = |fact| id_type.is_some() || fact == Fact::ThreadName && !is_of_process;
        if (id_type.is_some() || is_named) && semantics.phase != Phase::Declaration {
            let mut add = |fact, name: &str, role, added: &mut Vec<Fact>| {
                let is_id = matches!(fact, Fact::Process | Fact::Thread | Fact::TaskProcess);
                let fields = scope_of(&mut class, role);
                let at = if role == Role::Hidden { added.len() } else { fields.len() };
                fields.insert(at, Field::new(name, id_type.filter(|_| is_id).cloned().unwrap_or(Type::Text)));
                semantics.facts.insert(fact, format!("context.{name}"));
                let told = match fact {
                    Fact::Thread => Fact::Thread,
                    Fact::Process | Fact::TaskProcess => Fact::Process,
                    _ => Fact::ThreadName,
                };
                semantics.sources.extend(sources.get(&told).map(|paths| (fact, paths.clone())));
                added.push(fact);
            };
            let has =
                |name| original.fields().any(|(role, field)| role != Role::Payload && field.name == name);
            for (fact, name) in CONTEXTS.into_iter().filter(|&(fact, name)| !has(name) && is_wanted(fact)) {
                add(fact, name, Role::Stream, &mut contexts);
            }
            for (fact, name) in HIDDEN.into_iter().filter(|&(fact, _)| for_timeline && !finder.has(fact)) {
                if fact == Fact::ProcessName || is_about_task(read.phase) {
                    add(fact, name, Role::Hidden, &mut hidden);
                }
            }
        }
        let told = [Fact::Cpu, Fact::Process, Fact::Thread, Fact::ThreadName, Fact::Track]
            .map(|fact| finder.field_of(fact));
        let outside = original.fields().enumerate().filter(|(_, (role, _))| *role != Role::Payload);
        let own_contexts = outside.map(|(index, (role, field))| {
            let is_of_format = read.is_of_format(&Semantics::path(role, &field.name));
            (field.clone(), role != Role::Hidden && !told.contains(&Some(index)) && !is_of_format)
        });
        let phase = semantics.phase;
        class.semantics = Some(Box::new(semantics));
        Self {
            class,
            phase,
            host,
            is_bare_metal,
            is_timeline,
            pairing,
            name_finders: library.name_finders(original),
            has_short_ids: id_type == Some(&Type::signed(32)),
            hidden,
            contexts,
            front: original
                .fields()
                .filter(|(role, _)| *role <= Role::Stream)
                .map(|(_, field)| field.clone())
                .collect(),
            own_contexts: own_contexts.collect(),
            finder,
        }
    }

    /// Appends `values` with the facts that are added, as `value_of` gives them.
    #[inline]
    pub(super) fn put<'a>(&self, values: &[u8], out: &mut Vec<u8>, value_of: impl Fn(Fact) -> Added<'a>) {
        let fits = |id: &u64| !self.has_short_ids || i32::try_from(*id).is_ok();
        let put = |facts: &[Fact], out: &mut Vec<u8>| {
            for &fact in facts {
                match value_of(fact) {
                    Added::Id(id) => out.put_word(id.filter(fits).unwrap_or(u64::MAX)),
                    Added::Name(name) => out.put_bytes(name),
                }
            }
        };
        let mut cursor = Cursor::new(values);
        put(&self.hidden, out);
        out.extend_from_slice(cursor.skip_fields(&self.front));
        put(&self.contexts, out);
        out.extend_from_slice(cursor.rest());
    }

    /// Whether [`Plan::put`] adds to the values.
    #[inline(always)]
    pub(super) fn adds_values(&self) -> bool {
        !self.hidden.is_empty() || !self.contexts.is_empty()
    }

    /// `values`, which [`Plan::put`] gave, with another thread in their contexts.
    pub(super) fn with_thread(&self, values: &[u8], tid: u64, pid: Option<u64>, name: &[u8]) -> Vec<u8> {
        let context_of = |fact| self.class.semantics.as_ref()?.facts.get(&fact)?.strip_prefix("context.");
        let (mut cursor, mut out) = (Cursor::new(values), Vec::with_capacity(values.len()));
        for (role, field) in self.class.fields() {
            let old = cursor.skip(&field.ty);
            let holds = |fact| role != Role::Payload && context_of(fact) == Some(field.name.as_str());
            match &field.ty {
                Type::Integer(_) if holds(Fact::Thread) => out.put_word(tid),
                Type::Integer(ty) if holds(Fact::Process) => {
                    out.put_word(pid.unwrap_or(if ty.signed { u64::MAX } else { tid }));
                }
                Type::Text if holds(Fact::ThreadName) => out.put_bytes(name),
                _ => out.extend_from_slice(old),
            }
        }
        out
    }

    /// The contexts that a span keeps of such an exit.
    pub(super) fn exit_contexts(&self) -> Vec<Field> {
        self.own_contexts.iter().filter(|(_, is_kept)| *is_kept).map(|(field, _)| field.clone()).collect()
    }

    /// Appends the values of a span: those of its `entry`, planned by `self`, and of its exit, planned by `ending`.
    pub(super) fn put_span(&self, entry: &[u8], (ending, exit): (&Self, &[u8]), out: &mut Vec<u8>) {
        let (mut entry, mut exit) = (Cursor::new(entry), Cursor::new(exit));
        let mut has_split = false;
        for (field, is_kept) in &ending.own_contexts {
            let value = exit.skip(&field.ty);
            if *is_kept && !std::mem::replace(&mut has_split, true) {
                for scope in self.class.scopes.iter().filter(|scope| scope.role != Role::Payload) {
                    out.extend_from_slice(entry.skip_fields(&scope.fields));
                }
            }
            if *is_kept {
                out.extend_from_slice(value);
            }
        }
        out.extend_from_slice(entry.rest());
        out.extend_from_slice(exit.rest());
    }

    /// The class of the spans from such a switch to the next.
    pub(super) fn run_class(&self) -> Class {
        let mut class = self.class.clone();
        scope_of(&mut class, Role::Payload).push(Field::new("@end_state", Type::signed(64)));
        let semantics = class.semantics.get_or_insert_default();
        semantics.phase = Phase::Running;
        semantics.facts.insert(Fact::EndState, "@end_state".to_owned());
        class
    }

    /// The class of the spans called `name` that such an entry begins, and an event planned by `ending` ends.
    pub(super) fn span_class(&self, name: &str, ending: Option<&Self>) -> Class {
        let mut class = Class { name: name.to_owned(), ..self.class.clone() };
        let mut semantics = class.semantics.take().unwrap_or_default();
        semantics.phase = Phase::Plain;
        semantics.joins =
            [Some(self), ending].into_iter().flatten().map(|plan| plan.class.name.clone()).collect();
        if let Some(Pairing { namer: Some(namer), name: plain, .. }) = &self.pairing {
            semantics.sources.insert(Fact::Name, namer.sources.clone());
            semantics.plain_name.clone_from(plain);
        }
        let mut add = |role, name: &str, ty| {
            let fields = scope_of(&mut class, role);
            fields.iter_mut().filter(|field| field.name == name).for_each(|field| field.name += "_2");
            fields.push(Field::new(name, ty));
        };
        match ending {
            Some(ending) => {
                let parts =
                    [(Role::Class, ending.exit_contexts()), (Role::Payload, ending.class.payload().to_vec())];
                for (role, fields) in parts.into_iter().filter(|(_, fields)| !fields.is_empty()) {
                    add(role, Semantics::EXIT, Type::Struct(fields));
                }
            }
            None => {
                add(Role::Payload, "unfinished", Type::Bool);
                semantics.facts.insert(Fact::Unfinished, "unfinished".to_owned());
            }
        }
        Class { semantics: Some(semantics), ..class }
    }
}
