//! Reads fields by name and type: `cargo run --example read -- testdata/heph/description-example.heph`

fn main() -> tracebridge::Result<()> {
    let trace = tracebridge::open(std::env::args().nth(1).expect("give a trace"))?;
    for event in trace.events() {
        let event = event?;
        let event = event.view();
        let number: Option<u64> = event.get("Test").and_then(|value| value.as_integer());
        println!("{} at {:?} ns: Test is {number:?}", event.name(), event.nanos());
    }
    Ok(())
}
