//! The `tracebridge` command.

fn main() {}
