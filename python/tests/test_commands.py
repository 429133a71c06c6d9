"""`convert`, `info`, `diff` and `generate` give what the commands give."""

import json
import os
from pathlib import Path

import pytest
from support import DATA, SHOP, command, listing

import tracebridge


def test_convert_writes_the_bytes_of_the_command() -> None:
    command("convert", SHOP, "-o", "theirs.ctrace", "-o", "theirs.jsonl", "--verify")
    written = tracebridge.convert(SHOP, ["ours.ctrace", Path("ours.jsonl")], verify=True)
    facts = tracebridge.info(SHOP, digest=True)
    for output, name in zip(written, ["ctrace", "jsonl"], strict=True):
        content = Path(f"ours.{name}").read_bytes()
        assert content == Path(f"theirs.{name}").read_bytes()
        assert (output["path"], output["format"], output["bytes"]) == (f"ours.{name}", name, len(content))
        assert (output["events"], output["digest"]) == (facts["events"], facts["digest"])


def test_a_filtered_timeline_is_that_of_the_command() -> None:
    kernel = DATA / "generated/kernel.ctf"
    command("convert", kernel, "-o", "theirs.pftrace", "--exclude=sched_*")
    with pytest.warns(tracebridge.TraceWarning) as warnings:
        tracebridge.convert(kernel, "ours.pftrace", exclude="sched_*")
    assert any("unfinished" in str(warning.message) for warning in warnings)
    assert Path("ours.pftrace").read_bytes() == Path("theirs.pftrace").read_bytes()


def test_nothing_is_replaced_without_force() -> None:
    Path("out.ctrace").write_text("mine")
    with pytest.raises(FileExistsError, match="--force"):
        tracebridge.convert(SHOP, "out.ctrace")
    assert Path("out.ctrace").read_text() == "mine"
    tracebridge.convert(SHOP, "out.ctrace", force=True)
    with pytest.raises(tracebridge.Error):
        tracebridge.convert("out.ctrace", "out.ctrace", force=True, limit=1)
    assert tracebridge.diff(SHOP, "out.ctrace")["equal"]


def test_each_part_is_described() -> None:
    parts = tracebridge.convert(SHOP, "p.jsonl", limit=5, split_events=3, output_option={"events-only": True})
    assert [(part["path"], part["events"]) for part in parts] == [("p-0001.jsonl", 3), ("p-0002.jsonl", 2)]
    assert len(Path("p-0002.jsonl").read_text().splitlines()) == 2


def test_what_an_output_drops_is_a_warning() -> None:
    with pytest.warns(tracebridge.TraceWarning, match=r"out\.ctrace: it does not keep"):
        (written,) = tracebridge.convert(SHOP, "out.ctrace", plain=True)
    assert written["dropped"]


def test_anonymizing_tells_what_remains() -> None:
    (written,) = tracebridge.convert(SHOP, "safe.jsonl", anonymize=True, keep_text="key")
    assert "api/v1" not in Path("safe.jsonl").read_text()
    assert any("route" in name for name in written["edits"]["replaced"])
    assert any("key" in name for name in written["edits"]["kept_texts"])


def test_info() -> None:
    wanted = json.loads(command("info", SHOP, "--json", "--digest", "--verbose", "--name=*alloc"))
    assert tracebridge.info(SHOP, digest=True, verbose=True, name="*alloc") == wanted


def test_diff() -> None:
    pair = DATA / "cdt/s7_diverge_base.cdt", DATA / "cdt/s7_diverge_all_channels.cdt"
    report = tracebridge.diff(*pair)
    assert (report["equal"], report) == (False, json.loads(command("diff", *pair, "--json")))
    wanted = json.loads(command("diff", *pair, "--json", "--by-tick"))
    assert tracebridge.diff(*pair, by_tick=True) == {**wanted, "equal": False}
    assert tracebridge.diff(pair[0], pair[0], by_tick=True)["equal"]


def test_generate() -> None:
    command("generate", "--preset=actors", "--seed=7", "-o", "theirs.heph", "--damage=cut@last")
    made = tracebridge.generate("ours.heph", preset="actors", seed=7, damage="cut@last", expect=True)
    assert Path("ours.heph").read_bytes() == Path("theirs.heph").read_bytes()
    assert made["damage"] == json.loads(Path("ours.heph.expect.jsonl").read_text().split("\n")[0])


def test_generate_from_a_recipe() -> None:
    Path("r.toml").write_text('version = 1\nclasses = [{ name = "tick", fields = { n = "u8" } }]')
    assert tracebridge.generate("out.jsonl", recipe="r.toml", events=3)["events"] == 3
    assert [event["name"] for event in listing("out.jsonl")] == ["tick"] * 3
    with pytest.raises(tracebridge.UsageError):
        tracebridge.generate("other.jsonl")


def test_generate_a_suite() -> None:
    made = tracebridge.generate(suite="suite", to="jsonl")
    fixtures = json.loads(Path("suite/index.json").read_text())["fixtures"]
    assert (os.listdir(), made["valid"] + made["damaged"]) == (["suite"], len(fixtures))
