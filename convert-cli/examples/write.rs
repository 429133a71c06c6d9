//! Writes a trace of three events: `cargo run --example write -- reads.ctf`

use tracebridge::{Batch, Head, Target, Writer, model::*};

fn main() -> tracebridge::Result<()> {
    let mut schema = Schema::default();
    schema.add_trace(Trace::default());
    let clock = schema.add_clock(Clock::new("monotonic", Some(1_000_000)));
    let stream = schema.add_stream(Stream::new("main", Some(clock)));
    let fields = vec![Field::new("path", Type::Text), Field::new("bytes", Type::unsigned(32))];
    let class = schema.add_class(Class::new("read", fields));
    let mut batch = Batch::default();
    batch.set_schema(&schema.into());
    for time in [10, 20, 30] {
        let head = Head::new(class, stream, Some(time));
        batch.build(head).set("path", "/etc/hosts").set("bytes", time * 100).commit()?;
    }
    let target =
        Target::new(&tracebridge::registry(), std::env::args().nth(1).expect("give an output"), None)?;
    Writer::write_whole(target, batch).map(drop)
}
