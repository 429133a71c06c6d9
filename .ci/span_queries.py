#!/usr/bin/env python3
"""Runs the DuckDB queries of the manual's page on spans, and compares them with the raw events.

    span_queries.py BINARY MANUAL
"""

from __future__ import annotations

import importlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# Imported by name, so that checking this file's types needs no stubs.
duckdb = importlib.import_module("duckdb")

CALLBACKS = str(Path("testdata/boards/ros-callbacks").resolve())


def run(*command: str) -> list[dict[str, Any]]:
    """What a command prints, as JSON Lines."""
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def longest_call(events: list[dict[str, Any]]) -> int:
    """The nanoseconds of the longest system call, by following each CPU's switches."""
    running: dict[int, int] = {}
    entered: dict[int, int] = {}
    longest = 0
    for event in events:
        cpu = event["context"]["cpu_id"]
        if event["name"] == "sched_switch":
            running[cpu] = event["fields"]["next_tid"]
        elif cpu in running and event["name"].startswith("syscall_entry"):
            entered[running[cpu]] = event["ns"]
        elif event["name"].startswith("syscall_exit") and running.get(cpu) in entered:
            longest = max(longest, event["ns"] - entered.pop(running[cpu]))
    return longest


def main(binary: str, manual: Path) -> int:
    slowest, _, jitter = re.findall(r"```sql\n(.*?)```", manual.read_text("utf-8"), re.DOTALL)
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        run(binary, "generate", "--preset", "kernel", "--events", "5000", "-o", "kernel", "--to", "ctf")
        run(binary, "convert", "kernel", "--spans", "--name", "syscall_exit_*", "-o", "calls.csv")
        run(binary, "convert", CALLBACKS, "--spans", "--name", "*on_tick*", "-o", "ticks.csv")
        found = (duckdb.execute(slowest).fetchall()[0][2], duckdb.execute(jitter).fetchall()[0][2])
        ticks = run(binary, "cat", CALLBACKS, "--format=jsonl", "--name=*start", "--where=callback == 20480")
        period = max(later["ns"] - tick["ns"] for tick, later in itertools.pairwise(ticks))
        wanted = (longest_call(run(binary, "cat", "kernel", "--format=jsonl")), period)
    print(f"span queries: {found}" if found == wanted else f"the queries give {found}, not {wanted}")
    return int(found != wanted)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
