"""Errors are typed, and warnings reach the caller."""

import os
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from support import CUT, SHOP, listing, write_lines

import tracebridge

READINGS: list[Callable[..., Any]] = [
    lambda path, **options: list(tracebridge.open(path, **options)),
    lambda path, **options: tracebridge.open(path, **options).tables(),
    lambda path, **options: tracebridge.convert(path, "out.jsonl", **options),
    lambda path, **options: tracebridge.diff(path, path, **options),
    tracebridge.info,
]


def with_bad_lines(good: int, bad: int) -> Path:
    path = write_lines(Path("bad.jsonl"), ({"name": "e", "v": n} for n in range(good)))
    path.write_text(path.read_text() + '{"name": oops\n{"name": "e", "v": -1}\n' * bad)
    return path


@pytest.mark.parametrize(
    ("path", "options", "classes", "code"),
    [
        ("nothing", {}, [tracebridge.NotFoundError, FileNotFoundError], "io"),
        ("", {}, [tracebridge.UsageError], "usage"),
        (__file__, {}, [tracebridge.InvalidError], "unknown-format"),
        (SHOP, {"max": {"classes": 1}}, [tracebridge.LimitError], "over-limit"),
        (SHOP, {"redact": "nothing"}, [tracebridge.Error], "no-match"),
        ([], {}, [tracebridge.UsageError, ValueError], "usage"),
    ],
)
def test_open_raises(path: Any, options: dict[str, Any], classes: list[type], code: str) -> None:
    with pytest.raises(tracebridge.Error) as caught:
        tracebridge.open(path, **options)
    # As it would come back from another process.
    error = pickle.loads(pickle.dumps(caught.value))
    assert all(isinstance(error, it) for it in classes)
    assert (error.code, str(error)) == (code, str(caught.value))
    assert error.cause in str(error)


def test_the_events_before_damage_come_first() -> None:
    found = []
    with pytest.raises(tracebridge.InvalidError, match="--salvage") as caught:
        for event in tracebridge.open(with_bad_lines(10_000, 1)):
            found.append(event["v"])
    assert found == list(range(10_000))
    assert (caught.value.line, caught.value.file) == (10_001, os.path.abspath("bad.jsonl"))


@pytest.mark.parametrize("read", READINGS)
def test_damage_is_an_error_or_with_salvage_a_warning(read: Callable[..., Any]) -> None:
    with pytest.raises(tracebridge.InvalidError):
        read(CUT)
    assert os.listdir() == []
    with pytest.warns(tracebridge.TraceWarning) as heard:
        read(CUT, salvage=True)
    assert heard[-1].category is tracebridge.DamageWarning
    assert "the input is damaged; skipped" in str(heard[-1].message)
    assert {warning.filename for warning in heard} == {__file__}


def test_many_findings_are_summed_up_and_all_are_in_the_losses() -> None:
    with pytest.warns(tracebridge.TraceWarning) as heard:
        tables = tracebridge.open(with_bad_lines(5, 30), salvage=True).tables()
    assert len(heard) == 12
    assert "more of `bad-json` follow" in str(heard[10].message)
    assert len(tables["e"]) == 35
    assert tables["_losses"].to_arrow()["event_index"].to_pylist() == list(range(5, 35))


def test_a_trace_without_losses_has_an_empty_table_of_them() -> None:
    losses = tracebridge.open(SHOP).table("_losses")
    assert (len(losses), losses.columns[-2:]) == (0, ["kind", "count"])


def test_a_filter_that_matches_nothing_is_a_warning() -> None:
    with pytest.warns(tracebridge.TraceWarning, match="shop:aloc"):
        assert list(tracebridge.open(SHOP, name="shop:aloc")) == []


def test_a_loop_goes_on_after_a_warning_that_was_raised() -> None:
    path = with_bad_lines(10_000, 2)
    events = iter(tracebridge.open(path, salvage=True))
    found, codes = [], []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        while True:
            try:
                found.append(next(events).to_dict())
            except tracebridge.DamageWarning as warning:
                codes.append(warning.code)
            except StopIteration:
                break
    assert codes == ["bad-json", "bad-json", "salvaged"]
    assert found == listing(path, "--salvage")
