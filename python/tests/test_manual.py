"""Runs the manual's examples. What one prints has to be the `text` block that follows it."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

import pytest
from support import DATA, MANUAL


@pytest.mark.filterwarnings("ignore::tracebridge.TraceWarning")
def test_examples_print_what_the_manual_says() -> None:
    Path("testdata").symlink_to(DATA)
    examples = re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", MANUAL.read_text(), re.DOTALL)
    ours = [(code, wanted) for code, wanted in examples if "import bt2" not in code]
    assert len(ours) >= 5
    variables: dict[str, Any] = {}
    for code, wanted in ours:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, variables)  # noqa: S102
        assert printed.getvalue() == wanted, code
