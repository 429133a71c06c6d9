//! A table, and the payloads of its origin record's frames: a summary, an order and the contents.
//! With a table alone, it is read as it is stored.

#![no_main]

use tracebridge_fuzz::{framing, parts, read_folder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The Parquet library panics on some input, which we catch. libFuzzer's hook would abort first.
    _ = std::panic::take_hook();
    match parts(input)[..] {
        [table] => read_folder("parquet", [("tick.parquet", table)]),
        [table, summary, order, contents] => {
            let record = framing::parquet_record([summary, order, contents]);
            read_folder("parquet", [("tick.parquet", table), ("_tracebridge/origin", &record[..])]);
        }
        _ => {}
    }
});
