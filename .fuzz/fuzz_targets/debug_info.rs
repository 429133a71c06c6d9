//! An ELF file, in which calls and samples all over its first pages are named.

#![no_main]

use std::fmt::Write;

use tracebridge_core::{DebugInfo, Filter, Profile, Reader};
use tracebridge_fuzz::{drain, salvaging};

const SAMPLED: &str = r#"version = 1
code = { process = "context.pid", address = "context.ip", is_sampled = true, event = [
    { name = "mmap", is = "load", address = "baddr", size = "memsz", offset = "baddr", path = "path" }] }"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("binary"), input).unwrap();
    let mut trace = String::new();
    for (load, process) in [("lttng_ust_lib:load", "vpid"), ("mmap", "pid")] {
        let context = |address| format!(r#""context":{{"{process}":1,"ip":{address}}}"#);
        _ = writeln!(trace, r#"{{"name":"{load}",{},"baddr":0,"memsz":65536,"path":"/binary"}}"#, context(0));
        (0..0x2000)
            .step_by(97)
            .for_each(|address| _ = writeln!(trace, r#"{{"name":"at",{}}}"#, context(address)));
    }
    let mut settings = DebugInfo::default();
    settings.target_prefix = Some(folder.path().to_owned());
    settings.dir = Some(folder.path().to_owned());
    let mut filter = Filter::default();
    filter.debug_info = Some(settings);
    filter.profiles.push(Profile::parse(SAMPLED).unwrap());
    let context = salvaging("jsonl");
    let reader = Reader::from_bytes(&tracebridge_formats::registry(), "trace", trace.as_bytes(), &context);
    drain(&mut reader.unwrap().filter(&filter, &context.report).unwrap(), usize::MAX);
});
