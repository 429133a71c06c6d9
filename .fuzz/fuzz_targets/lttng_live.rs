//! All that an LTTng relay replies to a viewer.

#![no_main]

use tracebridge_formats::ctf::Ctf;
use tracebridge_fuzz::{drain, salvaging};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(mut source) = Ctf::replay_relay(input.to_vec(), &salvaging("ctf")) {
        drain(&mut *source, usize::MAX);
    }
});
