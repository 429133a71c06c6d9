"""What the tests share. `.ci/python.sh` says where the command, the test data and the manual are."""

import json
import os
import socket
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BINARY = os.environ["TRACEBRIDGE_BINARY"]
DATA = Path(os.environ["TRACEBRIDGE_TESTDATA"])
MANUAL = Path(os.environ["TRACEBRIDGE_MANUAL"])

SHOP = DATA / "ctf/lttng-compact-gaps"
CUT = DATA / "ctrace/cut_mid_raw_block.ctrace"
TRACES = [
    "ctf/lttng-compact-gaps",
    "ctf/lttng-per-pid",
    "ctf/ctf2-made-all-be",
    "ctf/barectf-arrays-le",
    "ctrace/all_types.ctrace",
    "cdt/s7_null_values.cdt",
    "cdt/s7_int_extremes.cdt",
    "heph/array-types.heph",
    "heph/duplicate-attribute-names.heph",
    "jsonl/shop.jsonl",
    "generated/all-types.jsonl",
    "generated/kernel.ctf",
]
# Only a test that hangs waits this long.
TIMEOUT = 120


def command(*words: object) -> str:
    """What the command prints."""
    return subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=False).stdout


def listing(*words: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in command("cat", "--format", "jsonl", *words).split("\n") if line]


def lines(events: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def write_lines(path: Path, events: Iterable[dict[str, Any]]) -> Path:
    path.write_bytes(lines(events))
    return path


def start_script(script: str, *arguments: object) -> subprocess.Popen[str]:
    """Starts another Python, which answers Ctrl-C also where the tests run in the background."""
    start = "import os, signal, sys, tracebridge\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    words = [sys.executable, "-u", "-c", start + textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def output_of(process: subprocess.Popen[str]) -> str:
    """The rest of what `process` prints. It has to succeed."""
    try:
        output = process.communicate(timeout=TIMEOUT)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def listener() -> tuple[socket.socket, str]:
    """A server on loopback, and the URL that reads from it."""
    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(TIMEOUT)
    return server, f"tcp://127.0.0.1:{server.getsockname()[1]}"
