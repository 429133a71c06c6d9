#!/usr/bin/env python3
"""Runs the manual's DuckDB query on an archive of two traces, and compares it with `cat`.

    archive_query.py BINARY MANUAL
"""

from __future__ import annotations

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Imported by name, so that checking this file's types needs no stubs.
duckdb = importlib.import_module("duckdb")

TRACES = [Path("testdata/ctf", name).resolve() for name in ("lttng-compact-gaps", "lttng-two-snapshots")]


def expected(binary: str, trace: Path) -> tuple[int, float]:
    """The number of requests in a trace, and the longest."""
    command = [binary, "cat", str(trace), "--name", "shop:request_end", "--format", "jsonl"]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    millis = [json.loads(line)["fields"]["millis"] for line in lines]
    return len(millis), max(millis)


def main(binary: str, manual: Path) -> int:
    query = re.findall(r"```sql\n(.*?)```", manual.read_text("utf-8"), re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for trace in TRACES:
            shutil.copytree(trace, Path("old", trace.name))
        subprocess.run([binary, "migrate", "old", "archive", "--to", "parquet"], check=True, capture_output=True)
        found = duckdb.execute(query).fetchall()
        folders = [Path(file).parent.relative_to("archive") for file, *_ in found]
        wanted = [expected(binary, "old" / folder) for folder in folders]
    is_right = {folder.parts[0] for folder in folders} == {trace.name for trace in TRACES} and all(
        count == row[1] and abs(longest - row[2]) < 1e-3 for (count, longest), row in zip(wanted, found, strict=True)
    )
    print(f"archive query: {len(found)} traces" if is_right else f"the query gives {found}, not {wanted}")
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
