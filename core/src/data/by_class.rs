//! A side table for what is worked out once for each class or stream.

/// Something for each id, made when it is first needed.
#[derive(Clone, Debug)]
pub struct ByClass<T>(Vec<Option<Box<T>>>);

impl<T> Default for ByClass<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByClass<T> {
    /// The entry at `index`, which `make` makes if there is none yet.
    #[inline(always)]
    pub fn get(&mut self, index: usize, make: impl FnOnce() -> T) -> &mut T {
        if index >= self.0.len() {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index].get_or_insert_with(|| make_boxed(make))
    }
}

#[cold]
#[inline(never)]
fn make_boxed<T>(make: impl FnOnce() -> T) -> Box<T> {
    Box::new(make())
}
