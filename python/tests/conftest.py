from pathlib import Path

import pytest

import tracebridge


@pytest.fixture(scope="session")
def long_trace(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """100,000 events, which is many batches."""
    path = tmp_path_factory.mktemp("long") / "kernel"
    tracebridge.generate(path, preset="kernel", events=100_000, to="ctf")
    return path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
