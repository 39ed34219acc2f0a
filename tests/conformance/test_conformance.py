"""wick agrees with PyTorch on PyTorch's own operator test inputs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("conformance.py")
GROUPS = re.findall(r"^\[(\w+)\]", SCRIPT.with_name("operators.txt").read_text(), re.M)


def run(*arguments, folder=None):
    # In a process of its own, since it forks and changes PyTorch's global settings.
    words = [sys.executable, SCRIPT, "-v", *arguments]
    paths = [str(folder or ""), os.environ.get("PYTHONPATH", "")]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    return subprocess.run(words, env=variables, capture_output=True, text=True, check=False)


def replay(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^(\d+)/\1 operators whole, ([1-9]\d*)/\2 samples$", done.stdout, re.M)


def test_every_operator_in_float32():
    replay("--dtypes", "float32")


def test_only_operators_that_were_checked_and_right_are_whole(tmp_path):
    (tmp_path / "numba.py").write_text("import os; os._exit(8)  # the real one would start CUDA")
    (tmp_path / "faulty.py").write_text(
        "import os\nfrom wick import *\nfrom wick import Tensor, cos as sin\n"
        "def tan(x): os._exit(9)"
    )
    arguments = ["sin", "gcd", "cos", "tan", "--dtypes", "float32", "--module", "faulty"]
    done = run(*arguments, folder=tmp_path)
    assert done.returncode == 1
    pattern = r"sin: .* fail.*tan: .*status 9.*no sample in these dtypes: gcd\n1/3 operators whole"
    assert re.match(pattern, done.stdout, re.S), done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("group", GROUPS)
def test_every_dtype(group):
    replay(group)


# Between them, these reach each kind of argument and of result, and most of ops/aten.toml.
EXPORTED = """
    add div clamp arange __getitem__ index_put slice_scatter split sort unique var_mean einsum
    softmax nn.functional.conv_transpose2d nn.functional.batch_norm nn.functional.embedding
    nn.functional.pad nn.functional.interpolate nn.functional.cross_entropy nn.functional.max_pool2d
"""


@pytest.mark.parametrize("form", ["default", "decomposed"])
def test_some_operators_as_programs(form):
    replay(*EXPORTED.split(), "--export", form, "--samples", "1", "--dtypes", "float32")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["default", "decomposed"])
@pytest.mark.parametrize("group", GROUPS)
def test_every_operator_as_programs(group, form):
    replay(group, "--export", form, "--samples", "2", "--dtypes", "float32")
