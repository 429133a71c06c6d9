//! A recipe, and the first events that it gives.

#![no_main]

use tracebridge_core::generate::Recipe;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(mut source) = Recipe::from_bytes(input).and_then(|recipe| recipe.draw(20).source()) {
        tracebridge_fuzz::drain(&mut source, 1);
    }
});
