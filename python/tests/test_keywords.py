"""Keywords stand for the command's flags."""

import datetime
import re
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import Any

import pytest
from support import DATA, SHOP, command, listing

import tracebridge

LINES = DATA / "jsonl/shop.jsonl"


@pytest.mark.filterwarnings("ignore::tracebridge.TraceWarning")
@pytest.mark.parametrize(
    ("path", "keywords", "flags"),
    [
        (SHOP, {"name": ["*alloc", "*cache"], "limit": 5}, "--name=*alloc --name=*cache --limit=5"),
        (SHOP, {"exclude": {"*alloc"}, "salvage": False, "end": None}, "--exclude=*alloc"),
        (SHOP, {"where": "size>200", "keep_field": "size"}, "--where=size>200 --keep-field=size"),
        (SHOP, {"begin": datetime.timedelta(microseconds=5), "duration": 1e-5}, "-b+5us --duration=10us"),
        (SHOP, {"shift": datetime.timedelta(seconds=-1.5), "from_": "ctf"}, "--shift=-1.5s"),
        (LINES, {"input_option": {"name-key": "stream"}}, "-Iname-key=stream"),
        (LINES, {"begin": datetime.datetime.fromisoformat("2024-05-17T11:30:01+02:00")}, "-b1715938201"),
        (DATA / "generated/kernel.ctf", {"tasks": True}, "--tasks"),
    ],
)
def test_keywords_do_what_flags_do(path: Path, keywords: dict[str, Any], flags: str) -> None:
    wanted = listing(path, *flags.split())
    assert wanted not in ([], listing(path))
    found = [event.to_dict() for event in tracebridge.open(path, **keywords)]
    # A listing rounds narrow floats.
    for event in found + wanted:
        event["fields"].pop("millis", None)
    assert found == wanted


@pytest.mark.parametrize("name", ["convert", "info", "diff", "generate"])
def test_every_flag_that_does_work_is_a_keyword(name: str) -> None:
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command(name, "--help"), re.MULTILINE))
    printing = {"help", "quiet", "json", "explain", "print", "metadata", "recipe"}
    keywords = re.findall(r"^  (\w+)=", getattr(tracebridge, name).__doc__, re.MULTILINE)
    assert {keyword.rstrip("_").replace("_", "-") for keyword in keywords} == flags - printing


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"nmae": "x"}, "there is no keyword `nmae`; did you mean `name`?"),
        ({"salvage": "no"}, "`salvage` takes True or False"),
        ({"name": True}, "`name` takes a value, not True or False"),
        ({"limit": [1, 2]}, "`limit` takes one value"),
        ({"limit": object()}, "`limit` cannot be of type object"),
        ({"begin": "noon"}, "`noon` is not a time"),
        ({"end": datetime.time.fromisoformat("11:57:03+09:00")}, "with a zone; give a datetime"),
        ({"duration": 1, "end": 2}, "cannot be used with"),
        ({"keep_text": "x"}, "--anonymize"),
        ({"max": {"nestin": 5}}, "did you mean `nesting`?"),
    ],
)
def test_wrong_keywords_fail_at_once(keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(tracebridge.UsageError, match=re.escape(message)) as caught:
        tracebridge.open(SHOP, **keywords)
    assert caught.value.code == "usage"


@pytest.mark.parametrize("name", ["--salvage", "caf\udce9 =.jsonl"])
def test_any_file_name_is_a_path(name: str) -> None:
    tracebridge.convert(LINES, name, to="jsonl")
    assert list(tracebridge.open(name)) == list(tracebridge.open(LINES))


def test_a_naive_datetime_is_in_the_zone_that_python_has_now() -> None:
    try:
        with pytest.MonkeyPatch.context() as patch:
            for zone, hour in [("UTC0", 2), ("JST-9", 11)]:
                patch.setenv("TZ", zone)
                time.tzset()
                end = datetime.datetime.fromisoformat(f"2026-12-25T{hour:02}:57:03")
                assert len(list(tracebridge.open(SHOP, end=end))) == 105
    finally:
        time.tzset()


def unpack_program() -> None:
    with tarfile.open(DATA / "debug-info/separate-files.tar.gz") as archive:
        archive.extractall(filter="data")


@pytest.mark.filterwarnings("ignore::tracebridge.TraceWarning")
def test_paths_of_keywords_outlast_a_change_of_folder(monkeypatch: pytest.MonkeyPatch) -> None:
    unpack_program()
    trace = tracebridge.open("trace", debug_info_target_prefix="root", name="shop:step")
    monkeypatch.chdir("root")
    for _ in range(2):
        assert next(event["debug_info"]["func"] for event in trace) == "checkout+0xeb"


def test_a_loop_that_is_left_early_warns_of_missing_binaries() -> None:
    unpack_program()
    with pytest.warns(tracebridge.TraceWarning, match="were not found"):
        next(iter(tracebridge.open("trace", debug_info=True)))


def test_that_warning_does_not_disturb_an_exception() -> None:
    def fail() -> None:
        for event in tracebridge.open("trace", debug_info=True):
            raise KeyError(event.name)

    unpack_program()
    with pytest.warns(tracebridge.TraceWarning, match="were not found"), pytest.raises(KeyError):
        fail()


def test_a_loop_that_is_under_way_at_exit_ends_quietly() -> None:
    unpack_program()
    script = "import tracebridge; loop = iter(tracebridge.open('trace', debug_info=True)); next(loop)"
    # The reading is ahead, so the warning itself may come with the first event.
    command_line = [sys.executable, "-W", "ignore", "-c", script]
    assert subprocess.run(command_line, capture_output=True, check=True).stderr == b""
