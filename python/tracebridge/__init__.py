"""Reads traces as events or as Arrow tables, and converts, describes, compares and makes up traces.

    for event in tracebridge.open("run/", name="sched_switch"):
        print(event.ns, event["next_comm"])

Every flag of the command `tracebridge` is a keyword: `--drop-field` is `drop_field`.
"""

import json as _json
from collections.abc import Iterable as _Iterable
from typing import Any as _Any

from . import _keywords, _native
from ._errors import (
    DamageWarning,
    Error,
    ExistsError,
    InvalidError,
    IoError,
    LimitError,
    NotFoundError,
    TraceWarning,
    UnsupportedError,
    UsageError,
)
from ._keywords import Option as _Option
from ._keywords import Path as _Path
from ._native import Event, Table, Trace, __version__

__all__ = [
    "DamageWarning",
    "Error",
    "Event",
    "ExistsError",
    "InvalidError",
    "IoError",
    "LimitError",
    "NotFoundError",
    "Table",
    "Trace",
    "TraceWarning",
    "UnsupportedError",
    "UsageError",
    "__version__",
    "convert",
    "diff",
    "generate",
    "info",
    "open",
]


def open(path: _Path | _Iterable[_Path], **options: _Option) -> Trace:
    """Opens a trace file, folder, archive or URL of any format. Several are merged by time."""
    return _native.open(_keywords.paths(path), _keywords.spell(options))


def convert(
    input: _Path | _Iterable[_Path], output: _Path | _Iterable[_Path], **options: _Option
) -> list[dict[str, _Any]]:
    """Converts one trace, or the merge of several. Returns a description of each output."""
    keywords = _keywords.spell({"output": _keywords.paths(output), **options})
    outputs: list[dict[str, _Any]] = _json.loads(_native.convert(_keywords.paths(input), keywords))
    return outputs


def info(path: _Path, **options: _Option) -> dict[str, _Any]:
    """Describes a trace, as `tracebridge info --json` does."""
    return _load(_native.info(_keywords.paths([path]), _keywords.spell(options)))


def diff(a: _Path, b: _Path, **options: _Option) -> dict[str, _Any]:
    """Compares two traces, as `tracebridge diff --json` does. The key `equal` has the verdict."""
    return _load(_native.diff(_keywords.paths([a, b]), _keywords.spell(options)))


def generate(
    output: _Path | None = None, *, recipe: _Path | None = None, **options: _Option
) -> dict[str, _Any]:
    """Makes up a trace from the file `recipe`, or from a `preset`. Returns a description of it."""
    recipes = _keywords.paths([] if recipe is None else [recipe])
    return _load(_native.generate(recipes, _keywords.spell({"output": output, **options})))


def _load(text: str) -> dict[str, _Any]:
    result: dict[str, _Any] = _json.loads(text)
    return result


def _document_keywords() -> None:
    for name, lines in _native.keyword_help():
        function = globals()[name]
        function.__doc__ = f"{function.__doc__}\n\nKeywords:\n" + "".join(f"  {line}\n" for line in lines)


_document_keywords()
