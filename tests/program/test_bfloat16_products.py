"""Layers that round their factors to bfloat16, when that is asked for."""

import copy
import os
import pickle
import subprocess
from pathlib import Path

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
nn = torch.nn

CPU_INFO = Path("/proc/cpuinfo")
HAS_PRODUCTS = (
    CPU_INFO.exists()
    and "avx512_bf16" in CPU_INFO.read_text()
    and os.environ.get("WICK_ISA", "avx512") == "avx512"
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    with torch.no_grad(), wick.no_grad():
        yield


def expected(layer, x, rounds):
    layer = copy.deepcopy(layer)
    if rounds and HAS_PRODUCTS:
        layer.weight.copy_(layer.weight.bfloat16())
        x = x.bfloat16()
    return layer.double()(x.double()).float()


def assert_gives(module, x, want):
    for _ in range(2):
        got = torch.from_dlpack(module(wick.from_dlpack(x)))
        torch.testing.assert_close(got, want, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "layer, shape, rounds",
    [
        (nn.Linear(2, 1), (2,), True),
        (nn.Linear(1300, 47), (2, 13, 1300), True),
        (nn.Linear(33, 20), (5, 33), False),
        (nn.Conv1d(6, 18, 5, dilation=2, padding=3), (2, 6, 40), True),
        (nn.Conv2d(24, 70, 3, 2, 1), (2, 24, 11, 14), True),
        (nn.Conv2d(8, 32, 2, groups=2), (1, 8, 9, 9), True),
        (nn.Conv2d(6, 32, 2, groups=2), (1, 6, 9, 9), False),
        (nn.Conv2d(16, 16, 3, groups=16), (1, 16, 9, 9), False),
        (nn.Conv2d(32, 32, 3), (1, 32, 12, 12), False),
    ],
)
def test_only_the_factors_are_rounded(layer, shape, rounds):
    x = torch.randn(shape)
    data = export(layer, x)
    assert_gives(load(data, bfloat16_products=True), x, expected(layer, x, rounds))
    assert_gives(load(data), x, expected(layer, x, False))


def test_copies_of_a_module_keep_the_option():
    layer, x = nn.Linear(64, 8), torch.randn(3, 64)
    module = load(export(layer, x), bfloat16_products=True)
    for other in module.clone(), pickle.loads(pickle.dumps(module)):
        assert_gives(other, x, expected(layer, x, True))


def test_the_command(tmp_path):
    layer, x = nn.Linear(64, 8), torch.randn(3, 64)
    (tmp_path / "model.pt2").write_bytes(export(layer, x))
    command = ["wick", "run", "model.pt2", "--bfloat16", "-o", "out.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    got = torch.from_dlpack(wick.load(tmp_path / "out.npy"))
    torch.testing.assert_close(got, expected(layer, x, True), rtol=0, atol=1e-5)
