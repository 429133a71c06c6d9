"""Ctrl-C, live input, the GIL, forks and the end of the program."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import SHOP, TIMEOUT, lines, listener, listing, output_of, start_script

import tracebridge

EVENTS = [{"name": "e", "time": n, "v": n} for n in range(2000)]


def wait_for(pattern: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not list(Path().glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def interruptible(call: str, *arguments: object) -> subprocess.Popen[str]:
    script = f"""
        try:
            print({call})
        except KeyboardInterrupt:
            print("interrupted", os.listdir(), tracebridge.info({str(SHOP)!r})["format"])
    """
    return start_script(script, *arguments)


def test_ctrl_c_ends_generate_and_leaves_nothing() -> None:
    process = interruptible('tracebridge.generate("out", to="ctf", preset="kernel", events="100G")')
    wait_for(".tracebridge-partial-*")
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "interrupted [] ctf\n"


@pytest.mark.parametrize(
    "call",
    [
        'tracebridge.convert("pipe", "out.heph")',
        'tracebridge.info("pipe")',
        'tracebridge.open("pipe").tables()',
        'list(tracebridge.open("pipe", name="other"))',
    ],
)
@pytest.mark.parametrize("count", [0, 50])
def test_ctrl_c_ends_the_wait_for_a_pipe(call: str, count: int) -> None:
    os.mkfifo("pipe")
    process = interruptible(call)
    with open("pipe", "wb") as pipe:
        pipe.write(lines(EVENTS) * count)
        pipe.flush()
        process.send_signal(signal.SIGINT)
        assert output_of(process) == "interrupted ['pipe'] ctf\n"


def test_work_that_was_given_up_never_moves_its_output_into_place() -> None:
    os.mkfifo("pipe")
    script = """
        import threading, time
        try:
            tracebridge.convert("pipe", "out.heph", from_="jsonl")
        except KeyboardInterrupt:
            open("interrupted", "w").close()
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.01)
        print(sorted(os.listdir()))
    """
    process = start_script(script)
    with open("pipe", "wb"):
        process.send_signal(signal.SIGINT)
        wait_for("interrupted")
    assert output_of(process) == "['interrupted', 'pipe']\n"


def test_ctrl_c_ends_a_capture_and_keeps_it() -> None:
    server, url = listener()
    process = interruptible('tracebridge.convert(sys.argv[1], "out.jsonl")[0]["events"]', url)
    with server, server.accept()[0] as peer:
        peer.sendall(lines(EVENTS))
        wait_for(".tracebridge-partial-*")
        process.send_signal(signal.SIGINT)
        assert output_of(process) == "2000\n"
    assert [event["fields"]["v"] for event in listing("out.jsonl")] == list(range(2000))


def test_live_events_come_as_they_arrive_and_only_once() -> None:
    server, url = listener()
    with server, ThreadPoolExecutor(1) as pool:
        # This thread can answer only if the one that waits has released the GIL.
        opening = pool.submit(tracebridge.open, url)
        with server.accept()[0] as peer:
            peer.sendall(lines(EVENTS[:1]))
            trace = opening.result(TIMEOUT)
            events = iter(trace)
            assert next(events)["v"] == 0
            second = pool.submit(next, events)
            peer.sendall(lines(EVENTS[1:2]))
            assert second.result(TIMEOUT)["v"] == 1
            rest = pool.submit(list, events)
            trace.stop()
            assert rest.result(TIMEOUT) == []
    with pytest.raises(tracebridge.UsageError, match="only once"):
        trace.tables()


def test_a_fork_reads_by_itself_and_leaves_the_parent_alone(long_trace: Path) -> None:
    tracebridge.convert(long_trace, "run.tar.zst", to="ctf")
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        trace = tracebridge.open("run.tar.zst")
        under_way = iter(tracebridge.open("run.tar.zst"))
        if os.fork() == 0:
            print(len(list(trace)))
            try:
                list(under_way)
            except tracebridge.UsageError as error:
                print(error.cause)
            sys.exit()
        os.wait()
        print(len(list(trace)), len(list(under_way)))
    """
    count = tracebridge.info(long_trace)["events"]
    refusal = "this reading was started before the process forked"
    assert output_of(start_script(script)) == f"{count}\n{refusal}\n{count} {count}\n"


def test_the_end_of_the_program_removes_temporary_files(long_trace: Path) -> None:
    tracebridge.convert(long_trace, "run.tar.zst", to="ctf")
    script = """
        import threading
        started = threading.Event()
        def read():
            for _ in tracebridge.open("run.tar.zst", temp_dir="."):
                started.set()
                threading.Event().wait()
        threading.Thread(target=read, daemon=True).start()
        started.wait()
        print(len(os.listdir()))
    """
    assert output_of(start_script(script)) == "2\n"
    assert os.listdir() == ["run.tar.zst"]
