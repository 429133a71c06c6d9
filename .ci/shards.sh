#!/bin/bash
# Migrates in shards under GNU parallel, and checks the result with coreutils.
# Usage: shards.sh BINARY NEW_FOLDER
set -euo pipefail
binary=$1 work=$2
mkdir -p "$work/old"
for seed in $(seq 24); do
    "$binary" generate --quiet --preset actors --events 50 --seed "$seed" -o "$work/old/run\\$seed.heph"
done

migrate() { parallel --quote "$binary" migrate "$work/old" "$work/new" --to ctf2 --jobs 1 --shard {}/4 ::: "$@"; }
migrate 1 2 4 > /dev/null
if "$binary" verify "$work/new" > "$work/verdict"; then
    echo "verify did not miss shard 3" >&2
    exit 1
fi
grep "shard 3/4 is missing" "$work/verdict"

migrate 1 2 3 4 > /dev/null
"$binary" verify "$work/new" --deep --against "$work/old" | grep "of 24 traces: 0 problems"
cd "$work/new"
b2sum --quiet --strict --check tracebridge-checksums*.b2
