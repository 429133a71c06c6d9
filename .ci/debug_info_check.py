"""Holds --debug-info to Babeltrace's text for every address of some programs, or races the two.

Usage: debug_info_check.py TRACEBRIDGE BABELTRACE [ELF...]
       debug_info_check.py TRACEBRIDGE BABELTRACE --race EVENTS

Without ELF files it builds some with `c++`. It needs `readelf` and `nm`.
"""

import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

BASE = 0x7F00_0000_0000
MOST_ADDRESSES = 4000
BUILDS = [
    "-O0 -gdwarf-2",
    "-O1 -gdwarf-4 -gz",
    "-O2 -gdwarf-5",
    "-O2 -g -flto",
    "-O2 -g -no-pie -ffunction-sections -Wl,--gc-sections",
    "-O2",
]
PROGRAM = """
#include <algorithm>
#include <cstdio>
#include <vector>
namespace shop {
struct Cart { std::vector<int> prices; int total(int tax) const; };
int Cart::total(int tax) const {
    int sum = 0;
    for (int price : prices) { int due = price * tax; sum += due; }
    return sum;
}
}
void unused() { std::puts("never"); }
__attribute__((noinline)) void greet() { asm volatile(""); }
int main(int count, char **) {
    shop::Cart cart;
    for (int i = 0; i < count * 9; i++) cart.prices.push_back(i * 7 % 5);
    std::sort(cart.prices.begin(), cart.prices.end());
    greet();
    return cart.total(count);
}
"""
METADATA = """/* CTF 1.8 */
typealias integer { size = 8; } := u8;
typealias integer { size = 32; align = 8; signed = true; } := i32;
typealias integer { size = 64; align = 8; } := u64;
typealias integer { size = 64; align = 8; base = 16; } := address;
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream {
    packet.context := struct { time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size; };
    event.header := struct { u8 id; time timestamp; };
    event.context := struct { i32 vpid; i32 vtid; address ip; };
};
event { id = 0; name = "lttng_ust_statedump:bin_info";
    fields := struct { address baddr; u64 memsz; string path; u8 is_pic; }; };
event { id = 1; name = "lttng_ust_cyg_profile:func_entry";
    fields := struct { address addr; address call_site; }; };
event { id = 2; name = "lttng_ust_cyg_profile:func_exit";
    fields := struct { address addr; address call_site; }; };
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_trace(folder: Path, binary: Path, offsets: Iterable[int]) -> None:
    """Writes a trace in which a function is entered or left at each of `offsets`, in turn."""
    is_pic = "DYN" in output("readelf", "-h", binary)
    base = BASE if is_pic else 0
    path = os.fsencode(binary.resolve()) + b"\0"
    events = [struct.pack("<BQiiQQQ", 0, 0, 7, 7, 1 << 63, base, 1 << 32) + path + bytes([is_pic])]
    for time, offset in enumerate(offsets, 1):
        events.append(struct.pack("<BQiiQQQ", 2 - time % 2, time, 7, 7, *[base + offset] * 3))
    folder.mkdir(exist_ok=True)
    (folder / "metadata").write_text(METADATA)
    with (folder / "stream").open("wb") as stream:
        for first in range(0, len(events), 8192):
            body = b"".join(events[first : first + 8192])
            bits = (32 + len(body)) * 8
            stream.write(struct.pack("<4Q", first, first + 8191, bits, bits) + body)


def build(work: Path, flags: str) -> Path:
    binary = work / re.sub(r"\W", "", flags)
    (work / "shop.cpp").write_text(PROGRAM)
    subprocess.run(["c++", *flags.split(), "shop.cpp", "-o", binary], check=True, cwd=work)
    return binary


def compare(programs: list[list[str]], binary: Path, trace: Path) -> int:
    """Returns the number of addresses that the two name differently."""
    section = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", output("readelf", "-SW", binary))
    assert section, f"{binary} has no code"
    start, size = (int(number, 16) for number in section.groups())
    write_trace(trace, binary, range(start, start + size, size // MOST_ADDRESSES + 1))
    ours, theirs = (output(*it, "--debug-info-full-path", trace).splitlines() for it in programs)
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    named = sum('func = ""' not in line for line in theirs)
    print(f"{binary.name}: {len(theirs)} addresses, {named} in functions, {len(differing)} differ")
    for pair in differing[:3]:
        print(*pair, sep="\n")
    return len(differing)


def race(programs: list[list[str]], work: Path, events: int) -> None:
    binary = build(work, "-O0 -g")
    functions = [int(at, 16) for at in re.findall(r"^(\w+) [TtW] ", output("nm", binary), re.MULTILINE)]
    write_trace(work / "trace", binary, (functions[n // 2 * 31 % len(functions)] for n in range(events)))
    commands = [[*program, "--debug-info", str(work / "trace")] for program in programs]
    assert len({hash(output(*command)) for command in commands}) == 1, "the texts differ"
    seconds: list[list[float]] = [[], []]
    for _ in range(5):
        for command, times in zip(commands, seconds, strict=True):
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            times.append(usage.ru_utime + usage.ru_stime)
    ours, theirs = map(statistics.median, seconds)
    print(f"{events} events in {len(functions)} functions")
    print(f"{ours:.2f} s of CPU against {theirs:.2f} s: {theirs / ours:.1f} times as fast")


def main() -> int:
    tracebridge, babeltrace, *rest = sys.argv[1:]
    programs = [[tracebridge, "cat"], ["timeout", "600", babeltrace]]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if rest[:1] == ["--race"]:
            race(programs, work, int(rest[1]))
            return 0
        binaries = [Path(path) for path in rest] or [build(work, flags) for flags in BUILDS]
        return int(sum(compare(programs, binary, work / "trace") for binary in binaries) > 0)


if __name__ == "__main__":
    sys.exit(main())
