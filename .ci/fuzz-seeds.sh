#!/bin/bash
# Builds every fuzz target, and runs it once on each of its seeds, so that none rots unseen.
set -euo pipefail
cd "$(dirname "$0")/../.fuzz"
# The same folder and lock file as the workspace, so that most crates are built already.
export CARGO_TARGET_DIR=$PWD/../target
cp ../Cargo.lock .

cargo fmt --check
cargo build --quiet --bins --examples
"$CARGO_TARGET_DIR/debug/examples/seed"
for source in fuzz_targets/*.rs; do
    target=$(basename "$source" .rs)
    seeds=("corpus/$target"/*)
    if ! log=$("$CARGO_TARGET_DIR/debug/$target" "${seeds[@]}" 2>&1); then
        tail -n 30 <<< "$log"
        exit 1
    fi
    echo "$target: ${#seeds[@]} seeds"
done
