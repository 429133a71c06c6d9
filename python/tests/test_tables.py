"""Tables, and the libraries that take them over."""

import collections
import gc
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow
import pyarrow.parquet
import pytest
from support import DATA, SHOP, TRACES, listing, write_lines

import tracebridge


def table_of(*payloads: dict[str, Any]) -> Any:
    path = write_lines(Path("a.jsonl"), ({"name": "e", "fields": fields} for fields in payloads))
    table = tracebridge.open(path).table("e").to_arrow()
    table.validate(full=True)
    return table.drop_columns(["event_index", "time", "end", "ns", "duration_ns", "stream"])


@pytest.mark.filterwarnings("ignore::tracebridge.TraceWarning")
@pytest.mark.parametrize("name", TRACES)
def test_tables_have_what_the_parquet_files_have(name: str) -> None:
    tracebridge.convert(DATA / name, "out.parquet")
    tables = {key: table.to_arrow() for key, table in tracebridge.open(DATA / name).tables().items()}
    rows: collections.Counter[str] = collections.Counter()
    for path in Path("out.parquet").glob("*.parquet"):
        file = pyarrow.parquet.ParquetFile(path)
        key = file.metadata.metadata[b"tracebridge.name"].decode()
        stored = file.read()
        rows[key] += len(stored)
        tables[key].validate(full=True)
        if len(stored) == len(tables[key]):
            assert stored.schema.equals(tables[key].schema)
            assert repr(stored.to_pylist()) == repr(tables[key].to_pylist())
    assert rows
    assert {key: len(table) for key, table in tables.items()} == rows


@pytest.mark.parametrize("threads", [1, 4])
def test_a_long_table_is_in_order(long_trace: Path, threads: int) -> None:
    trace = tracebridge.open(long_trace, threads=threads)
    events = enumerate(trace)
    wanted = [(index, it.ns, it["next_comm"]) for index, it in events if it.name == "sched_switch"]
    table = trace.table("sched_switch").to_arrow()
    assert table["ns"].num_chunks > 2
    assert (
        list(zip(*table.select(["event_index", "ns", "next_comm"]).to_pydict().values(), strict=True))
        == wanted
    )
    assert table.equals(trace.tables()["sched_switch"].to_arrow())


def test_each_library_reads_a_table() -> None:
    sizes = [event["fields"]["size"] for event in listing(SHOP, "--name=shop:alloc")]
    allocs = tracebridge.open(SHOP).table("shop:alloc")
    assert (allocs.name, len(allocs), allocs.columns[-2:]) == ("shop:alloc", len(sizes), ["size", "ptr"])
    assert allocs.to_pandas()["size"].tolist() == sizes
    assert list(allocs.to_pandas().columns) == allocs.columns == pyarrow.schema(allocs).names
    assert allocs.to_polars()["size"].to_list() == sizes
    assert polars.DataFrame(allocs)["size"].to_list() == sizes
    assert duckdb.sql("SELECT sum(size) FROM allocs").fetchall() == [(sum(sizes),)]
    pairs = duckdb.sql("SELECT count(*) FROM allocs a JOIN allocs b USING (event_index)")
    assert pairs.fetchall() == [(len(sizes),)]


def test_nothing_is_copied_and_the_memory_outlives_the_table() -> None:
    def address(column: Any) -> int:
        return int(column.chunk(0).buffers()[1].address)

    table = tracebridge.open(SHOP).table("shop:alloc")
    arrow, frame = table.to_arrow(), table.to_pandas()
    assert address(arrow["ptr"]) == address(table.to_arrow()["ptr"])
    assert address(arrow["ptr"]) == address(frame["ptr"].array.__arrow_array__())
    assert address(arrow["ptr"]) == address(table.to_polars().to_arrow()["ptr"])
    del table
    gc.collect()
    assert arrow["ptr"][0].as_py() == 0x7F3A44020000


def test_pandas_keeps_large_integers_beside_nulls() -> None:
    path = write_lines(Path("a.jsonl"), [{"name": "e", "v": 2**60 + 1}, {"name": "e"}])
    assert tracebridge.open(path).table("e").to_pandas()["v"][0] == 2**60 + 1


def test_filters_edits_and_spans_apply() -> None:
    trace = tracebridge.open(SHOP, where="size >= 256", drop_field="ptr")
    (table,) = trace.tables().values()
    wanted = [event["fields"]["size"] for event in listing(SHOP, "--where=size >= 256")]
    assert (table.columns[-1], table.to_arrow()["size"].to_pylist()) == ("size", wanted)
    empty = trace.table("shop:cache")
    assert (len(empty.to_pandas()), empty.to_polars().columns[-2:]) == (0, ["key", "hit"])
    spans = tracebridge.open(SHOP, pair="*_begin..*_end@req").table("shop:request").to_arrow()
    assert spans["duration_ns"][0].as_py() == 9828


def test_a_wrong_name_gets_a_suggestion() -> None:
    with pytest.raises(tracebridge.UsageError, match="did you mean `shop:alloc`"):
        tracebridge.open(SHOP).table("shop:aloc")


@pytest.mark.parametrize(
    ("payloads", "wanted"),
    [
        ([{"a": 1}, {"b": "x"}, {"a": 2}], {"a": [1, None, 2], "b": [None, "x", None]}),
        ([{"a": None}, {"a": 1}], {"a": [None, 1]}),
        ([{"a": 1}, {"a": 1.5}], {"a": [1.0, 1.5]}),
        ([{"a": 1}, {"a": 2**63}], {"a": [1, 2**63]}),
        (
            [{}, {"a": {"b": [1]}}, {"c": [{"d": "x"}]}],
            {"a": [None, {"b": [1]}, None], "c": [None, None, [{"d": "x"}]]},
        ),
    ],
)
def test_events_of_one_name_share_a_table(payloads: list[dict[str, Any]], wanted: dict[str, Any]) -> None:
    assert table_of(*payloads).to_pydict() == wanted


@pytest.mark.parametrize(("first", "second"), [(1, "one"), (2**60 + 1, 0.5), (-1, 2**63)])
def test_values_that_no_one_type_holds_get_two_columns_and_a_warning(first: object, second: object) -> None:
    with pytest.warns(tracebridge.TraceWarning, match="several kinds of field `a`.*`a_2`"):
        assert table_of({"a": first}, {"a": second}).to_pydict() == {
            "a": [first, None],
            "a_2": [None, second],
        }


def test_events_past_the_cap_on_shapes_are_in_their_table() -> None:
    events = [{"name": f"e{n}", "v": n} for n in range(10_000)] + [{"name": "e0", "w": 5}]
    trace = tracebridge.open(write_lines(Path("a.jsonl"), events))
    assert trace.table("e9999").to_arrow()["v"].to_pylist() == [9999]
    assert trace.table("e0").to_arrow().select(["v", "w"]).to_pydict() == {"v": [0, None], "w": [None, 5]}


def test_a_table_of_nearly_nothing_but_nulls_is_refused() -> None:
    with pytest.raises(
        tracebridge.UnsupportedError, match="12000 events called `e` would have 12006 columns"
    ):
        table_of(*({f"k{n}": n} for n in range(12_000)))
