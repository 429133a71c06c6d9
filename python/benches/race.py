"""Times the module beside Babeltrace's `bt2` on one CTF trace, and checks that the two find the same.

    race.py TRACE [RUNS]

It needs a Python that can import bt2, pandas, pyarrow and tracebridge. The two take turns in this process,
so the time of imports does not count. Each figure is the median of RUNS, 3 by default.
"""

import collections
import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import bt2
import pandas
import pyarrow  # noqa: F401  (imported before the clock starts)

import tracebridge

# The context field that every LTTng event has.
FIELD = "cpu_id"


def bt2_events(path: str) -> Iterator[Any]:
    return (it for it in bt2.TraceCollectionMessageIterator(path) if type(it) is bt2._EventMessageConst)


def plain(field: Any) -> Any:
    """A field as a Python value, since a field of bt2 does not outlive its message."""
    if isinstance(field, bt2._IntegerFieldConst):
        return int(field)
    if isinstance(field, bt2._StringFieldConst):
        return str(field)
    if isinstance(field, bt2._RealFieldConst):
        return float(field)
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(element) for element in field]
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(member) for name, member in field.items()}
    return plain(field.selected_option)


def their_frames(path: str) -> object:
    rows = collections.defaultdict(list)
    for message in bt2_events(path):
        event = message.event
        row = {"ns": message.default_clock_snapshot.ns_from_origin}
        for scope in event.packet.context_field, event.common_context_field, event.payload_field:
            if scope is not None:
                row.update(plain(scope))
        rows[event.name].append(row)
    return {name: pandas.DataFrame(its_rows) for name, its_rows in rows.items()}


def our_frames(path: str) -> object:
    tables = tracebridge.open(path).tables()
    return {name: table.to_pandas() for name, table in tables.items() if name != "_losses"}


def their_loop(path: str) -> object:
    total = 0
    for message in bt2.TraceCollectionMessageIterator(path):
        if type(message) is bt2._EventMessageConst:
            total += int(message.event.packet.context_field[FIELD])
    return total


def our_loop(path: str) -> object:
    total = 0
    for event in tracebridge.open(path):
        total += event[FIELD]
    return total


def summarise(result: Any) -> object:
    """What has to be the same on both sides."""
    if isinstance(result, int):
        return result
    return {name: (list(frame["ns"]), list(frame[FIELD])) for name, frame in result.items()}


def measure(job: Callable[[str], object], path: str) -> tuple[float, float, object]:
    """The wall time, the CPU time of all threads, and a summary of the result."""
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    result = job(path)
    return time.perf_counter() - wall, time.process_time() - cpu, summarise(result)


def race(
    name: str, theirs: Callable[[str], object], ours: Callable[[str], object], path: str, runs: int
) -> None:
    pairs = [(measure(theirs, path), measure(ours, path)) for _ in range(runs)]
    if any(their[2] != our[2] for their, our in pairs):
        sys.exit(f"{name}: the results differ")
    for index, clock in enumerate(["wall", "CPU"]):
        their_time = statistics.median(their[:2][index] for their, _ in pairs)
        our_time = statistics.median(our[:2][index] for _, our in pairs)
        ratio = their_time / our_time
        print(f"{name}, {clock}: bt2 {their_time:.2f} s, ours {our_time:.3f} s, ratio {ratio:.0f}")


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    path = sys.argv[1]
    runs = int(sys.argv[2]) if len(sys.argv) == 3 else 3
    print(f"bt2 {bt2.__version__}, {tracebridge.info(path)['events']:,} events")
    race("a data frame for each class", their_frames, our_frames, path, runs)
    race("a loop over one field", their_loop, our_loop, path, runs)


if __name__ == "__main__":
    main()
