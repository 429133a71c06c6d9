//! Converts a trace: `cargo run --example convert -- INPUT OUTPUT.ctrace`

fn main() -> tracebridge::Result<()> {
    let [input, output] =
        [1, 2].map(|place| std::env::args().nth(place).expect("give an input and an output"));
    tracebridge::convert(input, output)
}
