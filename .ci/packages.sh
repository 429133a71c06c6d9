#!/bin/bash
# Packages the crates as for a registry, and checks that the command compiles from those alone:
# packages.sh NEW_FOLDER
set -euo pipefail
work=$(realpath -m "$1")
cd "$(dirname "$0")/.."

# Cargo's own verification would build the dependencies once for each crate.
cargo package --quiet --workspace --allow-dirty --no-verify --target-dir "$work"
for name in tracebridge tracebridge-core tracebridge-formats; do
    mkdir "$work/$name"
    tar -x -m --strip-components 1 -f "$work/package/$name"-[0-9]*.crate -C "$work/$name"
done

# A package lacks the workspace's profiles. With the same one, the dependencies are checked already.
export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cargo check --quiet --manifest-path "$work/tracebridge/Cargo.toml" \
    --config "patch.crates-io.tracebridge-core.path='$work/tracebridge-core'" \
    --config "patch.crates-io.tracebridge-formats.path='$work/tracebridge-formats'"
