//! The stage that removes fields, by name or by dotted path, at any depth.

use std::sync::Arc;

use super::names::no_match;
use crate::{
    data::{
        Batch, Entry,
        values::{Cursor, PutValues},
    },
    diagnostics::{Report, Result},
    format::{Flow, Limits, Stage},
    json::{self, Style},
    model::{Class, Field, Role, Schema, Trace, Type},
};

pub(crate) struct DropFields {
    patterns: Patterns,
    schema: Arc<Schema>,
    /// By class: what to do with each of its fields.
    cuts: Vec<Vec<(Type, Cut)>>,
    spare: Batch,
    report: Report,
}

/// What becomes of a value.
#[derive(PartialEq)]
enum Cut {
    Keep,
    Drop,
    /// For each member, option or element type.
    Inside(Vec<Cut>),
    /// A self-describing value at this path, whose keys are known only now.
    Search(String),
}

struct Patterns {
    texts: Vec<String>,
    used: Vec<bool>,
}

impl Patterns {
    /// Whether a pattern is the end of `path`, from the start of one of its names.
    fn matches(&mut self, path: &str) -> bool {
        self.texts.iter().zip(&mut self.used).fold(false, |any, (text, used)| {
            let matches = path.strip_suffix(text.as_str()).is_some_and(|outer| outer.ends_with('.'));
            *used |= matches;
            any | matches
        })
    }

    fn cut_fields(&mut self, path: &str, fields: &mut Vec<Field>) -> Vec<Cut> {
        let mut cuts = Vec::new();
        fields.retain_mut(|field| {
            let path = format!("{path}.{}", field.name);
            cuts.push(if self.matches(&path) { Cut::Drop } else { self.cut(&path, &mut field.ty) });
            cuts.last() != Some(&Cut::Drop)
        });
        cuts
    }

    fn cut(&mut self, path: &str, ty: &mut Type) -> Cut {
        let inside = match ty {
            Type::Struct(fields) => self.cut_fields(path, fields),
            Type::Variant(options) => {
                options.iter_mut().map(|option| self.cut(path, &mut option.ty)).collect()
            }
            Type::Array(element, _) | Type::List(element) | Type::Optional(element) => {
                vec![self.cut(path, element)]
            }
            Type::Dynamic => return Cut::Search(path.to_owned()),
            _ => Vec::new(),
        };
        if inside.iter().all(|cut| *cut == Cut::Keep) { Cut::Keep } else { Cut::Inside(inside) }
    }

    fn copy(&mut self, ty: &Type, cut: &Cut, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        match (cut, ty) {
            (Cut::Drop, _) => _ = values.skip(ty),
            (Cut::Search(path), _) => self.search(path, values.skip(ty), out)?,
            (Cut::Inside(cuts), Type::Struct(fields)) => {
                fields
                    .iter()
                    .zip(cuts)
                    .try_for_each(|(field, cut)| self.copy(&field.ty, cut, values, out))?;
            }
            (Cut::Inside(cuts), Type::Array(element, count)) => {
                (0..*count).try_for_each(|_| self.copy(element, &cuts[0], values, out))?;
            }
            (Cut::Inside(cuts), Type::List(element) | Type::Optional(element)) => {
                let count = values.word();
                out.put_word(count);
                (0..count).try_for_each(|_| self.copy(element, &cuts[0], values, out))?;
            }
            (Cut::Inside(cuts), Type::Variant(options)) => {
                let chosen = values.word();
                out.put_word(chosen);
                self.copy(&options[chosen as usize].ty, &cuts[chosen as usize], values, out)?;
            }
            _ => out.extend_from_slice(values.skip(ty)),
        }
        Ok(())
    }

    /// Goes through JSON, which is slow, but such values are rare.
    fn search(&mut self, path: &str, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut text = Vec::new();
        json::put_value(&mut text, &Type::Dynamic, &mut Cursor::new(value), Style::Exact);
        let mut tree = serde_json::from_slice(&text).map_err(std::io::Error::from)?;
        if self.remove_keys(path, &mut tree) {
            return json::parse_value(tree.to_string().as_bytes(), &Type::Dynamic, out, &Limits::default());
        }
        out.extend_from_slice(value);
        Ok(())
    }

    fn remove_keys(&mut self, path: &str, tree: &mut serde_json::Value) -> bool {
        let mut changed = false;
        match tree {
            serde_json::Value::Array(items) => {
                items.iter_mut().for_each(|item| changed |= self.remove_keys(path, item))
            }
            serde_json::Value::Object(members) => members.retain(|key, member| {
                let path = format!("{path}.{key}");
                let is_dropped = self.matches(&path);
                changed |= is_dropped || self.remove_keys(&path, member);
                !is_dropped
            }),
            _ => {}
        }
        changed
    }
}

impl DropFields {
    pub(crate) fn new(paths: &[String], report: &Report) -> Self {
        let patterns = Patterns { texts: paths.to_vec(), used: vec![false; paths.len()] };
        Self {
            patterns,
            schema: Arc::default(),
            cuts: Vec::new(),
            spare: Batch::default(),
            report: report.clone(),
        }
    }

    fn cut_class(&mut self, original: &Class) -> Class {
        let (mut class, mut cuts) = (original.clone(), Vec::new());
        for scope in &mut class.scopes {
            let path = if scope.role == Role::Payload { ".fields" } else { ".context" };
            cuts.extend(self.patterns.cut_fields(path, &mut scope.fields));
        }
        if class.payload().len() != original.payload().len() {
            // Its placeholders would now take the wrong values.
            class.template = None;
        }
        self.cuts.push(original.fields().map(|(_, field)| field.ty.clone()).zip(cuts).collect());
        class
    }
}

impl Stage for DropFields {
    fn describe(&self) -> String {
        format!("drop the fields {}", self.patterns.texts.join(", "))
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        let classes: Vec<_> =
            before.classes().iter().skip(self.cuts.len()).map(|class| self.cut_class(class)).collect();
        let after = Arc::make_mut(&mut self.schema);
        for trace in before.traces().iter().skip(after.traces().len()) {
            after.add_trace(Trace { format: String::new(), ..Trace::clone(trace) });
        }
        before
            .clocks()
            .iter()
            .skip(after.clocks().len())
            .for_each(|clock| _ = after.add_clock(Arc::clone(clock)));
        before
            .streams()
            .iter()
            .skip(after.streams().len())
            .for_each(|stream| _ = after.add_stream(Arc::clone(stream)));
        classes.into_iter().for_each(|class| _ = after.add_class(class));
        Ok(Arc::clone(&self.schema))
    }

    fn needs_trace_order(&self) -> bool {
        false
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        self.spare.clear();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let mut values = event.cursor();
                    for (ty, cut) in &self.cuts[event.head.class.index()] {
                        self.patterns.copy(ty, cut, &mut values, self.spare.values_mut())?;
                    }
                    self.spare.commit(event.head);
                }
                // Its hints may hold a copy of what is being dropped, such as a packet's context.
                Entry::Mark(mark) => {
                    self.spare.push_mark(crate::model::Mark { hints: Default::default(), ..mark.clone() })
                }
            }
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(Flow::Continue)
    }

    fn finish(&mut self) -> Result<()> {
        for (text, _) in self.patterns.texts.iter().zip(&self.patterns.used).filter(|(_, used)| !**used) {
            let fields = self.schema.classes().iter().flat_map(|class| class.fields());
            self.report.warn(no_match("field", text, fields.map(|(_, field)| field.name.as_str())));
        }
        Ok(())
    }
}
