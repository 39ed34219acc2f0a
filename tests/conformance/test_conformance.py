"""wick agrees with PyTorch on PyTorch's own operator test inputs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("conformance.py")


def replay(*arguments):
    # In a process of its own, since it forks and changes PyTorch's global settings.
    done = subprocess.run(
        [sys.executable, SCRIPT, "-v", *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^(\d+)/\1 operators whole, ([1-9]\d*)/\2 samples$", done.stdout, re.M)


def test_every_operator_in_float32():
    replay("--dtypes", "float32")


@pytest.mark.slow
@pytest.mark.parametrize(
    "group", re.findall(r"^\[(\w+)\]", SCRIPT.with_name("operators.txt").read_text(), re.M)
)
def test_every_dtype(group):
    replay(group)
