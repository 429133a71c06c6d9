//! The schema after an edit, with its hints patched.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Edit, editor::HintEditor, plan::ClassPlan};
use crate::{
    diagnostics::Result,
    format::{Editor, Patcher, Registry, TraceChange},
    model::{Class, ClassId, Clock, Hints, Mark, Schema, Stream, Trace},
};

pub(super) struct EditedSchema {
    registry: Registry,
    pub(super) before: Arc<Schema>,
    pub(super) after: Arc<Schema>,
    /// For each class from before: how to copy its events, and its id afterwards. None while it waits for an event.
    classes: Vec<Option<(ClassPlan, ClassId)>>,
    /// The classes afterwards, and whether the edit had a part in them.
    known: FxHashMap<Arc<Class>, (ClassId, bool)>,
    /// By trace, with the name of the format.
    patchers: Vec<Option<(&'static str, Box<dyn Patcher>)>>,
    /// Whether anything may have changed so far.
    has_changed: bool,
}

impl EditedSchema {
    pub(super) fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            before: Arc::default(),
            after: Arc::default(),
            classes: Vec::new(),
            known: FxHashMap::default(),
            patchers: Vec::new(),
            has_changed: false,
        }
    }

    /// Edits what `before` has gained.
    pub(super) fn follow(&mut self, before: &Arc<Schema>, editor: &mut HintEditor) -> Result<()> {
        self.before = Arc::clone(before);
        let new_traces = self.patchers.len()..before.traces().len();
        for trace in &before.traces()[new_traces.clone()] {
            self.patchers.push(self.patcher_of(trace));
        }
        // The name of a class can be a secret, and its events may have been filtered out for that.
        let waits = |class: &Class| {
            let patcher = self.patchers[class.trace.index()].as_ref();
            editor.hides_texts() && !patcher.is_some_and(|(_, patcher)| patcher.declares_classes())
        };
        let new_classes = (0..).map(ClassId).zip(before.classes()).skip(self.classes.len());
        let new_classes: Vec<_> = new_classes.filter(|(_, class)| !waits(class)).collect();
        self.classes.resize_with(before.classes().len(), || None);
        let planned: Vec<_> = new_classes.iter().map(|(_, class)| self.plan(class, editor)).collect();
        for index in new_traces {
            let pairs =
                new_classes.iter().zip(&planned).map(|((_, class), (_, changed))| (&***class, changed));
            self.add_trace(index, pairs.filter(|(class, _)| class.trace.index() == index).collect(), editor)?;
        }
        for clock in &before.clocks()[self.after.clocks().len()..] {
            let mut clock = Clock::clone(clock);
            if let Some(descriptions) = &mut editor.descriptions {
                descriptions.clock(&mut clock);
            }
            Arc::make_mut(&mut self.after).add_clock(clock);
        }
        for stream in &before.streams()[self.after.streams().len()..] {
            self.add_stream(stream, editor)?;
        }
        for ((id, _), (plan, changed)) in new_classes.into_iter().zip(planned) {
            self.add_class(id, plan, changed)?;
        }
        Ok(())
    }

    /// How to copy the events of a class from before, and its id afterwards.
    #[inline]
    pub(super) fn class(&mut self, id: ClassId, editor: &mut HintEditor) -> Result<&(ClassPlan, ClassId)> {
        if self.classes[id.index()].is_none() {
            let (plan, changed) = self.plan(&Arc::clone(&self.before)[id], editor);
            self.add_class(id, plan, changed)?;
        }
        Ok(self.classes[id.index()].as_ref().expect("the class was just added"))
    }

    fn patcher_of(&self, trace: &Trace) -> Option<(&'static str, Box<dyn Patcher>)> {
        let format = self.registry.of_trace(trace)?;
        Some((format.info().name, format.patcher(trace)?))
    }

    fn plan(&mut self, class: &Class, editor: &mut HintEditor) -> (ClassPlan, Class) {
        let patcher = self.patchers[class.trace.index()].as_ref();
        let ties = patcher.map(|(_, patcher)| patcher.ties(class)).unwrap_or_default();
        let (plan, mut changed) = ClassPlan::new(class, &ties, &mut *editor.edit);
        self.has_changed |= !plan.keeps_all();
        if !patcher.is_some_and(|(_, patcher)| patcher.declares_classes()) {
            rename(&mut changed, &mut *editor.edit);
        }
        if let Some(descriptions) = &mut editor.descriptions {
            descriptions.class(&mut changed);
        }
        (plan, changed)
    }

    fn add_trace(
        &mut self,
        index: usize,
        classes: Vec<(&Class, &Class)>,
        editor: &mut HintEditor,
    ) -> Result<()> {
        let before = &self.before.traces()[index];
        let patcher = &mut self.patchers[index];
        let mut after = Trace { environment: Vec::new(), ..Trace::clone(before) };
        for (name, old) in &before.environment {
            let names_tracer = patcher.iter().any(|(_, it)| it.tracer_entries().contains(&name.as_str()));
            // Every format is asked, because a merge may have cleared the trace's own.
            let mut formats = self.registry.formats().iter().filter(|_| patcher.is_none());
            let harmless = formats.find_map(|format| format.harmless_entry(before, name));
            let value = match names_tracer || harmless.is_some() {
                true => editor.edit.tracer_entry(name, old),
                false => editor.edit.entry(name, old),
            };
            let Some(mut value) = value else { continue };
            if let Some(descriptions) = editor.descriptions.as_mut().filter(|_| value == *old) {
                match harmless {
                    Some(harmless) => descriptions.reduce_entry(name, &mut value, harmless),
                    None => descriptions.entry(name, &mut value, names_tracer),
                }
            }
            after.environment.push((name.clone(), value));
        }
        let descriptions = editor.descriptions.as_mut();
        let folder = descriptions.and_then(|it| it.trace(&mut after, index, self.before.traces()));
        self.has_changed |= after != **before;
        if let Some((format, patcher)) = patcher {
            if after.format != *format {
                after.format.clear();
            }
            let streams = self.before.streams().iter().filter(|it| it.trace.index() == index).count();
            patcher.trace(TraceChange { before, after: &mut after, classes, streams, folder }, editor)?;
        } else {
            after.format.clear();
            if self.has_changed {
                after.hints = Hints::default();
            }
        }
        Arc::make_mut(&mut self.after).add_trace(after);
        Ok(())
    }

    fn add_stream(&mut self, before: &Stream, editor: &mut HintEditor) -> Result<()> {
        let mut after = before.clone();
        let patcher = &mut self.patchers[before.trace.index()];
        if let Some(descriptions) = &mut editor.descriptions {
            descriptions.stream(&mut after, patcher.iter().any(|(_, patcher)| patcher.numbers_streams()));
        }
        if let Some((_, patcher)) = patcher {
            patcher.stream(before, &mut after, editor)?;
        }
        Arc::make_mut(&mut self.after).add_stream(after);
        Ok(())
    }

    /// Classes that the edit makes equal become one, as they would for a source without a schema.
    fn add_class(&mut self, old_id: ClassId, plan: ClassPlan, mut after: Class) -> Result<()> {
        let before = &self.before[old_id];
        if let Some((_, patcher)) = &mut self.patchers[before.trace.index()] {
            patcher.class(before, &mut after)?;
        }
        let is_changed = after != *before;
        let id = match self.known.get(&after) {
            Some(&(id, was_changed)) if is_changed || was_changed => id,
            _ => {
                let after = Arc::new(after);
                let id = Arc::make_mut(&mut self.after).add_class(Arc::clone(&after));
                self.known.insert(after, (id, is_changed));
                id
            }
        };
        self.classes[old_id.index()] = Some((plan, id));
        Ok(())
    }

    pub(super) fn patch_mark(&mut self, mark: &mut Mark, editor: &mut HintEditor) -> Result<()> {
        if mark.hints.is_empty() {
            return Ok(());
        }
        let stream = mark.stream.map(|stream| &self.before[stream]);
        let patcher = match stream {
            Some(stream) => self.patchers[stream.trace.index()].as_mut(),
            None => {
                self.patchers.iter_mut().flatten().find(|it| mark.hints.formats().any(|name| name == it.0))
            }
        };
        match patcher {
            Some((_, patcher)) => return patcher.mark(mark, stream, editor),
            None if self.has_changed || editor.hides_texts() => mark.hints = Hints::default(),
            None => {}
        }
        Ok(())
    }

    pub(super) fn metadata_text(&self) -> Option<Vec<u8>> {
        let texts = self.patchers.iter().flatten().filter_map(|(_, patcher)| patcher.metadata_text());
        texts.reduce(|all, text| [all, text].concat())
    }
}

/// Edits the name of `class`, and the names that a span keeps of its entry and its exit.
fn rename(class: &mut Class, edit: &mut dyn Edit) {
    let of_span = class.semantics.iter_mut().flat_map(|it| it.joins.iter_mut().chain([&mut it.plain_name]));
    for name in of_span.chain([&mut class.name]) {
        if let Some(new) = edit.event_name(name) {
            *name = new;
        }
    }
}
