#!/bin/bash
# Fails if a public item of the release is gone or changed: semver.sh COMMIT NEW_FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
release=$1
work=$2

# `cargo semver-checks` would build the dependencies six times. With its own flags, we build them once.
export CARGO_TARGET_DIR=$PWD/target/semver RUSTC_BOOTSTRAP=1
export RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"

describe() (
    cd "$1"
    # Both trees have crates of these names, and cargo would take one's for the other's.
    cargo clean --quiet -p tracebridge -p tracebridge-core -p tracebridge-formats
    cargo doc --quiet --workspace --lib --no-deps
    mkdir "$2"
    mv "$CARGO_TARGET_DIR"/doc/tracebridge*.json "$2"
)

mkdir -p "$work/release"
git archive "$release" | tar -x -m -C "$work/release"
describe "$work/release" "$work/before"
describe . "$work/now"
for crate in tracebridge tracebridge_core tracebridge_formats; do
    # The version number alone would allow any break before 1.0.
    cargo semver-checks --release-type minor \
        --baseline-rustdoc "$work/before/$crate.json" --current-rustdoc "$work/now/$crate.json"
done
