//! Gives each shape of event a class, for input that declares none.

use std::{
    borrow::Borrow,
    collections::HashMap,
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use rustc_hash::FxBuildHasher;

use crate::{
    diagnostics::Result,
    format::{Limit, Limits},
    model::{Class, ClassId, Schema},
};

/// How many shapes get a class of their own. Names and keys can be data, so the number of shapes can
/// grow with the trace, and memory must not. Later events go into [folded](super::Folding) classes.
#[derive(Clone, Copy, Debug)]
pub struct ShapeCap {
    /// The number of shapes.
    pub shapes: usize,
    /// Their size, in the source's own measure.
    pub bytes: usize,
}

/// The classes that a source has made, by a key that tells their shapes apart.
#[derive(Debug)]
pub struct Interner<K, S = FxBuildHasher> {
    classes: HashMap<K, ClassId, S>,
    bytes: usize,
}

impl<K, S: Default> Default for Interner<K, S> {
    fn default() -> Self {
        Self { classes: HashMap::default(), bytes: 0 }
    }
}

impl<K: Eq + Hash, S: BuildHasher> Interner<K, S> {
    /// The class of a shape that was added.
    #[inline]
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<ClassId>
    where
        K: Borrow<Q>,
    {
        self.classes.get(key).copied()
    }

    /// Whether one more shape of `bytes` stays within `cap`.
    pub fn has_room(&self, cap: ShapeCap, bytes: usize) -> bool {
        self.classes.len() < cap.shapes && self.bytes + bytes <= cap.bytes
    }

    /// The size of all shapes so far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds `class` to the schema, for a new shape of `bytes`.
    pub fn add(
        &mut self,
        key: K,
        bytes: usize,
        class: Class,
        schema: &mut Arc<Schema>,
        limits: &Limits,
    ) -> Result<ClassId> {
        limits.check(Limit::Classes, schema.classes().len() as u64 + 1, "the number of event shapes")?;
        let class = Arc::make_mut(schema).add_class(class);
        self.bytes += bytes;
        self.classes.insert(key, class);
        Ok(class)
    }
}
