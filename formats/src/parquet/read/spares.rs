//! The buffers of pieces that have been read, for the workers to fill again.
//!
//! An allocator keeps freed memory for the thread that asked for it. Without this, each worker would in time hold
//! enough for all pieces.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Empty buffers of one size, which all threads share.
#[derive(Clone)]
pub(super) struct Spares {
    /// The bytes that each has room for.
    size: usize,
    buffers: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Spares {
    pub fn new(size: usize) -> Self {
        Self { size, buffers: Arc::default() }
    }

    pub fn take(&self) -> Vec<u8> {
        self.lock().pop().unwrap_or_else(|| Vec::with_capacity(self.size))
    }

    /// Keeps `buffer`, unless it has another size.
    pub fn give_back(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() == self.size {
            buffer.clear();
            self.lock().push(buffer);
        }
    }

    /// Moves `piece` to a buffer of its own size, unless it fills a usual one.
    pub fn fit(&self, piece: &mut Vec<u8>) {
        if piece.capacity() != self.size || !self.is_filled_by(piece.len()) {
            let fitting = piece.clone();
            self.give_back(std::mem::replace(piece, fitting));
        }
    }

    /// Whether so many bytes leave too little room for another row to be likely to fit.
    pub fn is_filled_by(&self, bytes: usize) -> bool {
        bytes >= self.size - self.size / 32
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.buffers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
