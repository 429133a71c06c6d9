#!/bin/bash
# Builds the Python module's wheel, and tests it in a fresh environment outside the checkout:
# python.sh BINARY NEW_FOLDER
set -euo pipefail
binary=$(realpath "$1")
work=$(realpath -m "$2")
cd "$(dirname "$0")/.."

python3 -m venv "$work/environment"
export PATH="$work/environment/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
pip install -q maturin mypy ruff

ruff check --no-cache python
ruff format --no-cache --check --quiet python
cargo clippy --quiet -p tracebridge-python --features extension -- -D warnings

maturin build --quiet --release --locked --manifest-path python/Cargo.toml --out "$work/wheels"
pip install -q "$work"/wheels/tracebridge-*-abi3-*.whl
# So far it has none of the libraries for tables, and has to work without them.
(cd "$work" && python -c 'import sys, tracebridge; assert tracebridge.open(sys.argv[1]).tables()' \
    "$OLDPWD/testdata/jsonl/shop.jsonl")
pip install -q duckdb pandas polars pyarrow pytest

(cd python && mypy --cache-dir "$work/mypy" tracebridge benches)
cp -R python/tests python/pyproject.toml testdata docs/python.md "$work"
cd "$work"
python -m mypy.stubtest --concise tracebridge
TRACEBRIDGE_BINARY=$binary TRACEBRIDGE_TESTDATA=$work/testdata TRACEBRIDGE_MANUAL=$work/python.md pytest -q tests
