//! Gives each row a class, and keeps the classes few.
//!
//! Rows that differ only in what they leave open (an empty list, a nil, a sign) share a family,
//! whose shape widens to take them all. This runs on the reading thread, in file order, so a file
//! always gets the same classes.

use std::sync::Arc;

use tracebridge_core::{
    Interner, Limit, Limits, Result,
    model::{Class, ClassId, Field, Hints, Schema, Type},
};

use super::shape::{OnConflict, Shape};
use crate::cdt::{
    NAME,
    block::{CLASS_NAME, ClassHint},
};

/// With this many families, a new row rather makes an old one irregular where they differ.
const MOST_FAMILIES: usize = 16;

struct Family {
    shape: Shape,
    /// The class of the shape as it is now, once a row has used it.
    class: Option<ClassId>,
}

pub struct Classes {
    pub schema: Arc<Schema>,
    limits: Limits,
    /// The family of the previous row comes first.
    families: Vec<Family>,
    ids: Interner<Type>,
    is_chunk_start: bool,
    has_looked_ahead: bool,
}

impl Classes {
    pub fn new(schema: Schema, limits: Limits) -> Self {
        Self {
            schema: Arc::new(schema),
            limits,
            families: Vec::new(),
            ids: Interner::default(),
            is_chunk_start: true,
            has_looked_ahead: false,
        }
    }

    pub fn start_chunk(&mut self) {
        (self.is_chunk_start, self.has_looked_ahead) = (true, false);
    }

    /// Appends the values of `row`, and returns its class. `later` are the chunk's other rows.
    pub fn decode<'a>(
        &mut self,
        row: &[u8],
        later: impl Iterator<Item = &'a [u8]>,
        out: &mut Vec<u8>,
    ) -> Result<ClassId> {
        // An irregular part accepts anything. Choosing afresh in each chunk keeps one odd row from
        // costing all the later ones their types.
        let is_chunk_start = std::mem::take(&mut self.is_chunk_start);
        if is_chunk_start || !self.decode_as_previous(row, out) {
            let has_widened = self.choose_family(row);
            if has_widened && !self.has_looked_ahead {
                self.look_ahead(later);
                self.choose_family(row);
            }
            let fits = self.decode_as_previous(row, out);
            assert!(fits, "a shape accepts the rows that it was widened by");
        }
        match self.families[0].class {
            Some(class) => Ok(class),
            None => self.add_class(),
        }
    }

    fn decode_as_previous(&self, row: &[u8], out: &mut Vec<u8>) -> bool {
        self.families.first().is_some_and(|family| family.shape.decode(row, out))
    }

    /// Widens by the rest of the chunk at once, which saves a class for each step between.
    fn look_ahead<'a>(&mut self, later: impl Iterator<Item = &'a [u8]>) {
        self.has_looked_ahead = true;
        let mut unused = Vec::new();
        for row in later {
            unused.clear();
            if !self.decode_as_previous(row, &mut unused) {
                self.choose_family(row);
            }
        }
    }

    /// Puts a family that accepts `row` first, and says whether it had to be widened or made.
    fn choose_family(&mut self, row: &[u8]) -> bool {
        let own = Shape::of(row);
        let is_crowded = self.families.len() == MOST_FAMILIES;
        let found = self.find(&own, OnConflict::Fail);
        let found = found.or_else(|| is_crowded.then(|| self.find(&own, OnConflict::MakeIrregular))?);
        let Some((position, shape)) = found else {
            self.families.truncate(MOST_FAMILIES - 1);
            self.families.insert(0, Family { shape: own, class: None });
            return true;
        };
        self.families[..=position].rotate_right(1);
        let has_widened = self.families[0].shape != shape;
        if has_widened {
            self.families[0] = Family { shape, class: None };
        }
        has_widened
    }

    /// The first family that can take `own` without the whole row becoming irregular.
    fn find(&self, own: &Shape, on_conflict: OnConflict) -> Option<(usize, Shape)> {
        self.families.iter().enumerate().find_map(|(position, family)| {
            let joined = family.shape.clone().join(own, on_conflict)?;
            (joined != Shape::Irregular || family.shape == *own).then_some((position, joined))
        })
    }

    fn add_class(&mut self) -> Result<ClassId> {
        let family = &mut self.families[0];
        let ty = family.shape.to_type();
        if let Some(class) = self.ids.get(&ty) {
            return Ok(*family.class.insert(class));
        }
        let weight = family.shape.weight() as usize;
        let total = (self.ids.bytes() + weight) as u64;
        self.limits.check(Limit::MetadataSize, total, "the size of the rows' types")?;
        let class = class_of(&ty);
        Ok(*family.class.insert(self.ids.add(ty, weight, class, &mut self.schema, &self.limits)?))
    }
}

fn class_of(row: &Type) -> Class {
    if let Type::Struct(fields) = row {
        return Class::new(CLASS_NAME, fields.clone());
    }
    let mut class = Class::new(CLASS_NAME, vec![Field::new("", Type::Dynamic)]);
    class.hints = Hints::of(NAME, &ClassHint { whole_row: true, lacks: Vec::new() });
    class
}
