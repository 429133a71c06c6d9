"""Loops over events."""

import itertools
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from support import DATA, SHOP, TRACES, listing, write_lines

import tracebridge


def as_listed(value: Any, listed: Any) -> Any:
    """`value` as JSON has it. A listing gives a narrow float with few digits, so those of `listed` stand."""
    if isinstance(value, dict):
        return {key: as_listed(item, listed[key]) for key, item in value.items()}
    if isinstance(value, list):
        return [as_listed(*pair) for pair in zip(value, listed, strict=True)]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="replace")
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    if isinstance(value, float) and math.isclose(value, listed, rel_tol=1e-7, abs_tol=1e-45):
        return listed
    return value


@pytest.mark.filterwarnings("ignore::tracebridge.TraceWarning")
@pytest.mark.parametrize("name", TRACES)
def test_events_are_those_that_the_command_lists(name: str) -> None:
    wanted = listing(DATA / name)
    events = list(tracebridge.open(DATA / name))
    assert events
    assert as_listed([event.to_dict() for event in events], wanted) == wanted
    for event in events:
        for key, value in {**event.context, **event.fields}.items():
            assert repr(event[key]) == repr(value)


def test_an_event_has_plain_values() -> None:
    event = next(iter(tracebridge.open(SHOP)))
    assert event.name == "shop:request_begin"
    assert event.fields == {"req": 2**32, "method": 0, "route": "api/v1/items/search", "peer": 0xC000020E}
    assert event.context == {"cpu_id": 1}
    assert event.ns is not None
    assert event.ns % 10**9 == 706063659
    assert (event.end, event.duration_ns, event.trace) == (None, None, None)
    assert (event.labels("method"), event.labels("req"), event.labels("route")) == (["GET"], [], [])
    assert ("cpu_id" in event, "nothing" in event) == (True, False)
    assert (event.get("nothing"), event.get("nothing", 7), event.get("method", 7)) == (None, 7, 0)
    with pytest.raises(KeyError, match="nothing"):
        event["nothing"]
    with pytest.raises(KeyError, match="nothing"):
        event.labels("nothing")


def test_a_span_has_a_duration() -> None:
    (request,) = tracebridge.open(DATA / "jsonl/shop.jsonl", name="request")
    assert request.duration_ns == 150_000_000


def test_the_payload_comes_before_the_context_and_null_is_a_value() -> None:
    line = {"name": "e", "context": {"id": 1, "gone": 5}, "fields": {"id": 2, "gone": None}}
    (event,) = tracebridge.open(write_lines(Path("a.jsonl"), [line]))
    assert (event["id"], event.context["id"], event.get("gone", 7), event.ns) == (2, 1, None, None)


def test_text_that_is_not_utf8_keeps_its_bytes() -> None:
    Path("t").mkdir()
    Path("t/metadata").write_text(
        "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
        'event { name = "e"; fields := struct { string s; }; };'
    )
    Path("t/stream").write_bytes(b"caf\xe9\0")
    trace = tracebridge.open("t")
    assert [os.fsencode(event["s"]) for event in trace] == [b"caf\xe9"]
    with pytest.warns(tracebridge.TraceWarning, match="not UTF-8: 1"):
        assert trace.table("e").to_arrow()["s"].to_pylist() == ["caf\ufffd"]


def test_events_past_the_cap_on_shapes_keep_their_names() -> None:
    path = write_lines(Path("a.jsonl"), ({"name": f"e{n}", f"k{n}": n} for n in range(10_000)))
    found = [(event.name, event.fields) for event in tracebridge.open(path)]
    assert found == [(f"e{n}", {f"k{n}": n}) for n in range(10_000)]


def test_each_loop_starts_anew_wherever_the_program_has_gone() -> None:
    shutil.copytree(SHOP, "run")
    trace = tracebridge.open("run", redact="route")
    os.mkdir("other")
    os.chdir("other")
    first = list(trace)
    assert len(first) == len(listing(SHOP))
    assert first[0]["route"] != "api/v1/items/search"
    assert list(trace) == first
    assert all(one == other for one, other in zip(trace, trace, strict=True))


def test_stopping_early_leaves_no_file(long_trace: Path) -> None:
    tracebridge.convert(long_trace, "run.tar.zst", to="ctf")
    os.mkdir("temp")
    files = len(os.listdir("/proc/self/fd"))
    trace = tracebridge.open("run.tar.zst", temp_dir="temp")
    assert os.listdir("temp")
    kept = [list(itertools.islice(trace, 2)) for _ in range(3)]
    assert os.listdir("temp") == []
    assert len(os.listdir("/proc/self/fd")) == files
    assert kept == [list(tracebridge.open(long_trace, limit=2))] * 3


def test_a_closed_trace_fails_and_does_not_just_end(long_trace: Path) -> None:
    with tracebridge.open(long_trace) as trace:
        events = iter(trace)
        first = next(events)
    for use in lambda: list(events), lambda: list(trace), trace.tables:
        with pytest.raises(tracebridge.UsageError, match="closed"):
            use()
    assert first.to_dict() == listing(long_trace, "--limit=1")[0]


def test_threads_can_share_a_trace_or_one_loop(long_trace: Path) -> None:
    trace = tracebridge.open(long_trace)
    times = [event.time for event in trace]
    shared = iter(trace)
    with ThreadPoolExecutor(4) as pool:
        wholes = list(pool.map(lambda _: [event.time for event in trace], range(4)))
        shares = list(pool.map(lambda _: [event.time for event in shared], range(4)))
    assert wholes == [times] * 4
    assert sorted(itertools.chain(*shares)) == sorted(times)


def test_several_inputs_are_merged() -> None:
    a = write_lines(Path("a.jsonl"), [{"name": "x", "time": 10}, {"name": "x", "time": 30}])
    b = write_lines(Path("b.jsonl"), [{"name": "x", "time": 15}])
    trace = tracebridge.open([a, b], align="origin", shift={"b.jsonl": "5ns"})
    assert [(event.trace, event.ns) for event in trace] == [("a", 10), ("b", 20), ("a", 30)]
    rows = trace.table("x").to_arrow().select(["trace", "ns"]).to_pydict()
    assert rows == {"trace": ["a", "b", "a"], "ns": [10, 20, 30]}
