#!/usr/bin/env python3
"""Checks that other programs read our Parquet, and find in it what `cat --format jsonl` prints.

    parquet_check.py BINARY TRACE...

pyarrow compares every value. DuckDB must read every table too, and so must pandas and Polars
where they are installed. The compact form has to give each of them the same values as the full one.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import math
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Imported by name, so that checking this file's types needs no stubs.
duckdb = importlib.import_module("duckdb")
parquet = importlib.import_module("pyarrow.parquet")
types = importlib.import_module("pyarrow.types")

Event = dict[str, Any]
NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class Mismatch(Exception):
    """The tables do not hold the trace."""


def same_float(stored: float, printed: Any, code: str) -> bool:
    wanted = NOT_FINITE.get(printed, printed) if isinstance(printed, str) else printed
    if not isinstance(wanted, float):
        return False
    if math.isnan(wanted):
        return math.isnan(stored)
    return struct.pack(code, stored) == struct.pack(code, wanted)


def same_members(stored: Event, fields: list[Any], printed: Any) -> bool:
    """Compares in order, because a column's name may have gained a suffix."""
    return (
        isinstance(printed, dict)
        and len(printed) == len(fields)
        and all(
            field.name.startswith(key.replace("\0", "_").rstrip("0123456789").removesuffix("_"))
            and same(stored[field.name], field.type, value)
            for field, (key, value) in zip(fields, printed.items(), strict=True)
        )
    )


def same_struct(stored: Event, kind: Any, printed: Any) -> bool:
    """A struct, a variant with its one chosen option, or the wrapper of an optional."""
    fields = list(kind)
    chosen = [field for field in fields if stored[field.name] is not None]
    return (
        same_members(stored, fields, printed)
        or (len(chosen) == 1 and same_members(stored, chosen, printed))
        or (list(stored) == ["value"] and same(stored["value"], fields[0].type, printed))
    )


def same_text(stored: str, printed: Any) -> bool:
    """A text, or the JSON of a self-describing value."""
    try:
        return bool(stored == printed or json.loads(stored) == printed)
    except ValueError:
        return False


def same(stored: Any, kind: Any, printed: Any) -> bool:
    """Whether a value of the Arrow type `kind` is the one that was printed as JSON."""
    if stored is None:
        return printed is None
    if types.is_struct(kind):
        return same_struct(stored, kind, printed)
    if types.is_list(kind):
        return (
            isinstance(printed, list)
            and len(stored) == len(printed)
            and all(same(a, kind.value_type, b) for a, b in zip(stored, printed, strict=True))
        )
    if types.is_floating(kind):
        return same_float(stored, printed, "f" if types.is_float32(kind) else "d")
    if types.is_binary(kind):
        return bool(stored.hex() == printed)
    if types.is_string(kind):
        return same_text(stored, printed)
    if stored is True and printed == {}:
        return True
    return type(stored) is type(printed) and bool(stored == printed)


def same_group(row: Event, fields: list[Any], printed: Event) -> bool:
    """The context or the payload. One self-describing value may stand for all its fields."""
    if same_members(row, fields, printed):
        return True
    return len(fields) == 1 and types.is_string(fields[0].type) and same_text(row[fields[0].name], printed)


def compare(file: Path, events: list[Event]) -> Iterator[int]:
    """Checks each row of a table, and yields its event's index."""
    reader = parquet.ParquetFile(file)
    table, facts = reader.read(), reader.metadata.metadata
    table.validate(full=True)
    groups = {
        group: [table.schema.field(name) for name in json.loads(facts[f"tracebridge.{group}".encode()])]
        for group in ("context", "fields")
    }
    for row in table.to_pylist():
        event = events[row["event_index"]]
        nanos = event["ns"] if -(2**63) <= (event["ns"] or 0) < 2**63 else None
        wanted = (event["name"], event["stream"], event["time"], event.get("end"), nanos)
        found = (facts[b"tracebridge.name"].decode(), row["stream"], row["time"], row["end"], row["ns"])
        if found != wanted or not all(same_group(row, groups[group], event[group]) for group in groups):
            raise Mismatch(f"{file.name} has {row!s:.600}\nbut the trace has {event!s:.600}")
        yield row["event_index"]


def other_readers() -> Iterator[tuple[str, Callable[[str], Any]]]:
    """Each reads all of a file, and gives something with a length of its rows."""
    yield "duckdb", lambda file: duckdb.execute("from read_parquet(?)", [file]).fetchall()
    for name in ("pandas", "polars"):
        if importlib.util.find_spec(name):
            yield name, importlib.import_module(name).read_parquet


def check_compact(full: Path, compact: Path) -> None:
    """Each reader finds the same in the columns that both forms have."""
    columns = parquet.read_schema(compact).names
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    query = f"select {quoted} from read_parquet(?)"
    # As text, because a NaN differs from itself.
    readers: dict[str, Callable[[Path], str]] = {
        "pyarrow": lambda file: str(parquet.read_table(file).select(columns).to_pylist()),
        "duckdb": lambda file: str(duckdb.execute(query, [str(file)]).fetchall()),
    }
    if importlib.util.find_spec("polars"):
        polars = importlib.import_module("polars")
        readers["polars"] = lambda file: str(polars.read_parquet(file).select(columns).rows())
    for name, read in readers.items():
        if "ns" in columns or read(compact) != read(full):
            raise Mismatch(f"{name} finds other values in the compact {compact.name}")


def check(binary: str, trace: str, folder: Path) -> int:
    """Returns the number of events that were compared."""
    compact = folder.with_name("compact")
    for output, option in ((folder, "compact=false"), (compact, "compact=true")):
        command = [binary, "convert", trace, "-o", str(output), "--to", "parquet", "-O", option]
        subprocess.run(command, check=True, capture_output=True)
    listing = subprocess.run([binary, "cat", trace, "--format", "jsonl"], check=True, capture_output=True)
    events = [json.loads(line) for line in listing.stdout.splitlines()]
    indices: list[int] = []
    for file in sorted(folder.glob("*.parquet")):
        check_compact(file, compact / file.name)
        rows = parquet.read_metadata(file).num_rows
        for name, read in other_readers():
            if len(read(str(file))) != rows:
                raise Mismatch(f"{name} does not find the {rows} rows of {file.name}")
        if file.name != "_losses.parquet":
            indices.extend(compare(file, events))
    if sorted(indices) != list(range(len(events))):
        raise Mismatch(f"the {len(indices)} rows are not the {len(events)} events, once each")
    return len(events)


def main(arguments: list[str]) -> int:
    if len(arguments) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    binary, *traces = arguments
    compared = failed = 0
    for trace in traces:
        with tempfile.TemporaryDirectory() as work:
            try:
                compared += check(binary, trace, Path(work) / "tables")
            except (Mismatch, subprocess.CalledProcessError) as error:
                failed += 1
                said = getattr(error, "stderr", b"").decode(errors="replace")
                print(f"{trace}: {error} {said}", file=sys.stderr)
    print(f"parquet: {len(traces) - failed} of {len(traces)} traces match, with {compared} events")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
