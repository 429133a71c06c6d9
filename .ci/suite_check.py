"""Judges the conformance suites of `tracebridge generate` by other readers.

Every valid fixture has to open in Babeltrace 2.1, or in its format's reference
reader, with the names and values of its answers; the game has to open each CDT
fixture of a released schema, and refuse the damaged ones. `tracebridge check` has to pass every
valid fixture and flag every damaged one, and salvage has to find each event
that the answers call intact.
"""

import argparse
import importlib
import json
import math
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Event = dict[str, Any]
TIMEOUT = 300
# The release of crimson that reads each schema.
GAME_RELEASES = {"5": "0.8.0", "10": "0.9.0", "12": "0.10.0"}
ESCAPES = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))
NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}

# Valid fixtures that a reader refuses through a fault or a limit of its own.
KNOWN_FAULTS = {
    "ctf2?/valid/(bare|without-times)": "Babeltrace aborts without packet times",
    "ctf2/valid/packetized-.e": "Babeltrace knows only the metadata packets of 1.8",
    "ctrace/valid/version-1-0.ctrace": "trace_reader knows only version 1.1",
}
# Valid fixtures that are read, but that the format's own tool does not show.
NOT_ACCEPTED = {
    "ctrace/valid/no-index.ctrace": "trace_reader finds blocks only by the footer",
    "heph/valid/arrays.heph": "convert_trace refuses arrays",
    "heph/valid/long-string.heph": "convert_trace refuses packets over 4,096 bytes",
    "heph/valid/options.heph": "convert_trace refuses options other than epoch",
}


class Mismatch(Exception):
    """A fixture is not what its answers say."""


def need(condition: object, cause: str) -> None:
    if not condition:
        raise Mismatch(cause)


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"TZ": "UTC"},
        timeout=TIMEOUT,
        check=False,
    )


def json_lines(text: str) -> list[Event]:
    """The events among some JSON Lines, which are those without a kind."""
    lines = (json.loads(line) for line in text.split("\n") if line)
    return [line for line in lines if "kind" not in line]


def same_float(wanted: float, found: float, digits: float) -> bool:
    if math.isnan(wanted) or math.isnan(found):
        return math.isnan(wanted) and math.isnan(found)
    if math.copysign(1, wanted) != math.copysign(1, found):
        return False
    # Answers have the fewest digits that give a float32 back.
    narrow = abs(wanted) < 3.5e38
    return math.isclose(wanted, found, rel_tol=digits) or (
        narrow and struct.unpack("f", struct.pack("f", wanted))[0] == found
    )


def same(wanted: Any, found: Any) -> bool:
    """Whether a value from a reference reader is the one in the answers."""
    if isinstance(found, float):
        return same_float(NON_FINITE.get(wanted, wanted), found, 0)
    if isinstance(found, bytes):
        return bool(wanted == found.hex())
    if isinstance(found, dict):
        return list(wanted) == list(found) and same(values(wanted), values(found))
    if isinstance(found, list):
        return len(wanted) == len(found) and all(map(same, wanted, found))
    return bool(wanted == found)


def values(table: dict[str, Any]) -> list[Any]:
    return list(table.values())


def nameless(value: Any) -> Any:
    """`value` with each object turned into the list of its values."""
    if isinstance(value, dict):
        return nameless(values(value))
    return list(map(nameless, value)) if isinstance(value, list) else value


class Line:
    """Compares a line of Babeltrace's text with the values that it should show."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str) -> re.Match[str]:
        found = re.match(pattern, self.rest, re.DOTALL)
        if found is None:
            raise Mismatch(f"expected /{pattern}/ at {self.rest[:60]!r}")
        self.rest = self.rest[found.end() :]
        return found

    def members(self, wanted: list[tuple[str, Any]]) -> None:
        """Takes a structure, and its members from the start of `wanted`."""
        self.take(r"\{ ")
        while not self.rest.startswith("}"):
            name = self.take(r"(\w*) = ")[1]
            need(wanted, f"the field {name} is not in the answers")
            key, value = wanted.pop(0)
            need(name == key, f"{name} should be {key}")
            self.value(value)
            self.take(r",? ")
        self.take(r"\}")

    def value(self, wanted: Any) -> None:
        if isinstance(wanted, list):
            self.take(r"\[ ")
            for index, element in enumerate(wanted):
                self.take(rf"\[{index}\] = ")
                self.value(element)
                self.take(r",? ")
            self.take(r"\]")
        elif isinstance(wanted, dict) and re.match(r"\{ (\w* = |\})", self.rest):
            left = list(wanted.items())
            self.members(left)
            need(not left, f"the members {left} are missing")
        elif wanted is None:
            self.take("<none>")
        elif isinstance(wanted, str) and (
            blob := re.match(r"\{ ((?:[0-9a-f]{2} )*)\}", self.rest)
        ):
            need(blob[1].replace(" ", "") == wanted, f"{blob[0]} is not {wanted}")
            self.take(re.escape(blob[0]))
        elif not isinstance(wanted, dict) and self.rest.startswith("{ "):
            # The content of an optional.
            self.take(r"\{ ")
            self.value(wanted)
            self.take(r" \}")
        elif isinstance(wanted, dict):
            self.take(r"\{ ")
            self.value(values(wanted)[0])
            self.take(r" \}")
        else:
            found = self.scalar(wanted)
            need(found, f"expected {wanted!r} before {self.rest[:40]!r}")

    def scalar(self, wanted: Any) -> bool:
        if self.rest.startswith('"'):
            text = self.take(r'"((?:[^"\\]|\\.)*)"')[1]
            return bool(wanted == re.sub(r"\\(x..|.)", self.unescape, text))
        if self.rest.startswith("( "):
            return bool(wanted == int(self.take(r"\(.*? container = (\S+) \)")[1], 0))
        word = self.take(r'([^ ,]+)( \{( "\w+",?)* \})?')[1]
        if isinstance(wanted, float | str):
            number = NON_FINITE[wanted] if isinstance(wanted, str) else wanted
            # Babeltrace prints six digits, and answers may have fewer of a subnormal.
            digits = 1e-5 if abs(number) > 1e-38 else 0.5
            return same_float(number, float(word), digits)
        word = {"true": "1", "false": "0"}.get(word, word)
        return bool(wanted == int(word, 8 if re.fullmatch(r"0\d+", word) else 0))

    def unescape(self, escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else ESCAPES.get(code, code)

    def event(self, wanted: Event) -> None:
        if wanted["time"] is not None:
            nanos = int("".join(self.take(r"\[(\d+)\.(\d+)\] ").groups()))
            need(nanos == wanted["ns"], f"the time is {nanos}, not {wanted['ns']}")
        name = re.escape(wanted["name"]) or "(<unknown>)?"
        self.take(rf"(\S+ )?{name}: ")
        left = [*wanted["context"].items(), *wanted["fields"].items()]
        while self.rest:
            self.members(left)
            self.take(r"(, )?")
        need(not left, f"the fields {left} are missing")


def carried(rows: list[Event]) -> list[Event]:
    """The rows of a CDT file as events, or else the foreign events in them."""
    if "events" in rows[0]:
        return [event for row in rows for event in row["events"]]
    return [{"time": row["tick_index"], "name": "tick", "fields": row} for row in rows]


@dataclass
class Judge:
    binary: Path
    shared: Path

    def by_babeltrace(self, path: Path, answers: list[Event]) -> None:
        flags = ["--color=never", "--clock-seconds", "--no-delta"]
        result = run(self.shared / "check/babeltrace-2.1", *flags, path)
        need(result.returncode == 0, f"Babeltrace exits with {result.returncode}")
        lines = result.stdout.split("\n")[:-1]
        need(len(lines) == len(answers), f"{len(lines)} events, not {len(answers)}")
        for line, wanted in zip(lines, answers, strict=True):
            Line(line).event(wanted)

    def by_reference(self, name: str, path: Path, answers: list[Event]) -> None:
        events = list(importlib.import_module(name).read(path))
        if name == "cdt":
            events = carried([event["fields"] for event in events])
        need(len(events) == len(answers), f"{len(events)} events, not {len(answers)}")
        for found, wanted in zip(events, answers, strict=True):
            fields = found["fields"]
            if name != "ctrace":
                fields = [value for _, value in getattr(fields, "items", fields.copy)()]
            need(same(values(wanted["fields"]), fields), f"{found} is not {wanted}")
            need(found["time"] == wanted["time"], f"{found} has another time")
            end = wanted.get("end", wanted["time"])
            need(found.get("end", end) == end, f"{found} has another end")
            need(found["name"] == wanted["name"], f"{found} has another name")
            for key in {"counter", "substream"} & wanted["context"].keys():
                need(found[key] == wanted["context"][key], f"{found}: wrong {key}")

    def game(
        self, schema: str, *arguments: str | Path
    ) -> subprocess.CompletedProcess[str]:
        return run(self.shared / "check/crimson", GAME_RELEASES[schema], *arguments)

    def by_game(self, schema: str, path: Path, answers: list[Event]) -> None:
        """`diff` decodes every channel of every row, and `tick` shows some values."""
        compared = self.game(schema, "diff", path, path)
        need(compared.returncode == 0, f"the game says: {compared.stderr[-300:]}")
        if answers[0]["name"] != "tick":
            return
        need(f"checked={len(answers)}" in compared.stdout, compared.stdout)
        last = answers[-1]["fields"]
        shown = self.game(schema, "tick", path, str(last["tick_index"])).stdout
        experience = last["channels"]["checkpoint"]["score_xp"]
        need(f"score_xp={experience} " in shown, f"the game shows {shown}")

    def refused_by_game(self, schema: str, path: Path) -> None:
        compared = self.game(schema, "diff", path, path)
        need(compared.returncode != 0, "the game finds nothing wrong")

    def by_ourselves(self, path: Path, answers: list[Event]) -> None:
        """For the formats that have no other reader."""
        found = json_lines(run(self.binary, "cat", path, "--format", "jsonl").stdout)
        need(len(found) == len(answers), f"{len(found)} events, not {len(answers)}")
        for event, wanted in zip(found, answers, strict=True):
            need(event == wanted, f"{event} is not {wanted}")

    @staticmethod
    def essence(event: Event) -> list[Any]:
        """What salvage keeps even if a file has lost its names or its clock."""
        return [event["time"], *nameless(event["context"]), *nameless(event["fields"])]

    def valid(self, name: str, key: str, path: Path, answers: list[Event]) -> None:
        verdict = run(self.binary, "check", path)
        need(verdict.returncode == 0, f"check says: {verdict.stdout.strip()}")
        if name in ("ctf", "ctf2"):
            self.by_babeltrace(path, answers)
        elif name in ("cdt", "ctrace", "heph"):
            self.by_reference(name, path, answers)
            if key not in NOT_ACCEPTED:
                importlib.import_module(name).accept(path)
        else:
            self.by_ourselves(path, answers)

    def damaged(self, name: str, path: Path, answers: list[Event], harm: Event) -> None:
        report = json.loads(run(self.binary, "check", path, "--json").stdout)
        need(report["findings"], "check finds nothing")
        need(len(answers) == harm["intact"], "the answers miscount the intact events")
        flags = ["--from", name, "--salvage", "--format", "jsonl"]
        found = json_lines(run(self.binary, "cat", path, *flags).stdout)
        most = harm["intact"] + harm["doubtful"]
        need(len(found) <= most, f"salvage finds {len(found)} events of {most}")
        salvaged = map(self.essence, found)
        for wanted in answers:
            need(self.essence(wanted) in salvaged, f"salvage misses {wanted}")

    def trials(
        self, name: str, folder: Path
    ) -> Iterator[tuple[str, Callable[[], None]]]:
        made = run(self.binary, "generate", "--suite", folder, "--to", name)
        yield name, lambda: need(made.returncode == 0, made.stderr.strip())
        if made.returncode != 0:
            return
        for entry in json.loads((folder / "index.json").read_text())["fixtures"]:
            key, path = f"{name}/{entry['path']}", folder / entry["path"]
            answers = json_lines((folder / entry["answers"]).read_text("utf-8"))
            if entry["valid"]:
                yield key, partial(self.valid, name, key, path, answers)
            else:
                yield key, partial(self.damaged, name, path, answers, entry["damage"])
            schema = entry["options"].get("schema")
            if schema in GAME_RELEASES and entry["valid"]:
                yield f"{key} in the game", partial(self.by_game, schema, path, answers)
            elif schema in GAME_RELEASES:
                yield f"{key} in the game", partial(self.refused_by_game, schema, path)


def passes(key: str, trial: Callable[[], None]) -> bool:
    """Runs a trial, and says so unless it simply passes."""
    try:
        trial()
    except (Mismatch, ValueError, subprocess.TimeoutExpired) as error:
        for pattern, fault in KNOWN_FAULTS.items():
            if re.fullmatch(pattern, key) and not str(error).startswith("check says"):
                print(f"known {key}: {fault}")
                return True
        print(f"FAIL  {key}: {str(error)[:400]}")
        return False
    return True


def main() -> int:
    every = "ctf,ctf2,ctf-draft,ctrace,cdt,heph,jsonl,parquet"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the tracebridge command")
    parser.add_argument("shared", type=Path, help="the folder that holds check/")
    parser.add_argument("--formats", default=every, help="default: %(default)s")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.shared / "check/readers"))
    judge = Judge(arguments.binary.resolve(), arguments.shared.resolve())
    failed = False
    for name in arguments.formats.split(","):
        with tempfile.TemporaryDirectory() as folder:
            results = [
                passes(*trial) for trial in judge.trials(name, Path(folder, name))
            ]
        print(f"{name}: {sum(results[1:])} of {len(results) - 1} trials as expected")
        failed |= not all(results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
