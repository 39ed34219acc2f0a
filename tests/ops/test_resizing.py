"""interpolate, and the other layers that move pixels, beside PyTorch."""

import itertools
import math

import numpy as np
import pytest
import torch
import wick
import wick.nn.functional as F
from beside_torch import assert_same_class, outcome, telling_strides

FORMATS = [torch.contiguous_format, torch.channels_last]
SMOOTH = [
    {"mode": mode, "align_corners": aligns, "antialias": smooths}
    for mode, aligns, smooths in itertools.product(["bilinear", "bicubic"], *[[False, True]] * 2)
] + [{"mode": "lanczos", "antialias": True}]
PLAIN = [{"mode": mode} for mode in ("nearest", "nearest-exact", "area")]
TARGETS = [
    *({"size": size} for size in [1, (5, 7), (7, 90), (100, 9), (37, 50), (74, 106), (37, 53)]),
    *({"scale_factor": factor} for factor in [2, 0.31, (1.7, 0.6), (3, 1)]),
    {"scale_factor": (0.45, 2.3), "recompute_scale_factor": True},
]


def random(*shape, dtype=torch.float64):
    values = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return (values * 256).to(dtype)


def assert_as_in_torch(name, *arguments, tolerance=1e-9, **options):
    want = getattr(torch.nn.functional, name)(*arguments, **options)
    ours = [wick.from_dlpack(x) if isinstance(x, torch.Tensor) else x for x in arguments]
    got = torch.from_dlpack(getattr(F, name)(*ours, **options))
    torch.testing.assert_close(
        got, want, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda m: f"{options}: {m}"
    )
    assert telling_strides(got) == telling_strides(want)
    assert not got.numel() or got.data_ptr() != arguments[0].data_ptr()


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("how", PLAIN + SMOOTH, ids=str)
def test_images(how, memory_format):
    x = random(2, 3, 37, 53).contiguous(memory_format=memory_format)
    if "nearest" in how["mode"]:
        x = x.float()  # for float64, PyTorch's choice on a boundary depends on the layout
    for target in TARGETS:
        assert_as_in_torch("interpolate", x, **how, **target)


@pytest.mark.parametrize("how", SMOOTH, ids=str)
def test_bytes_are_exactly_pytorchs(how):
    for target in TARGETS:
        x = random(1, 5, 37, 53, dtype=torch.uint8)
        assert_as_in_torch("interpolate", x, tolerance=0, **how, **target)


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("shape", [(7, 5, 60, 70), (2, 70, 60, 70), (0, 3, 4, 4)])
def test_batches_large_and_empty(shape, memory_format):
    x = random(*shape).contiguous(memory_format=memory_format)
    for mode in ("nearest", "bilinear"):
        assert_as_in_torch("interpolate", x, scale_factor=2, mode=mode)


@pytest.mark.parametrize("mode", ["nearest", "area", "trilinear"])
def test_volumes(mode):
    for memory_format in (torch.contiguous_format, torch.channels_last_3d):
        x = random(2, 3, 5, 4, 7).contiguous(memory_format=memory_format)
        assert_as_in_torch("interpolate", x, (3, 9, 4), mode=mode)


@pytest.mark.parametrize("antialias", [False, True])
def test_an_infinity_reaches_only_its_neighbours(antialias):
    x = random(1, 1, 23, 23)
    x[0, 0, 11, 11] = x[0, 0, 22, 22] = x[0, 0, 2, 2] = math.inf
    assert_as_in_torch("interpolate", x, 10, mode="bilinear", antialias=antialias)


@pytest.mark.parametrize("dtype", [wick.float16, wick.bfloat16])
@pytest.mark.parametrize("mode", ["trilinear", "area"])
def test_16_bits_round_once(mode, dtype):
    x = wick.from_dlpack(random(1, 2, 7, 7, 7)).to(dtype)
    want = F.interpolate(x.float(), 5, mode=mode).to(dtype)
    assert wick.equal(F.interpolate(x, 5, mode=mode), want)


@pytest.mark.parametrize(
    "factor", [0.7, [0.7], (np.float64(0.7),), wick.tensor(0.7, dtype=wick.double)]
)
def test_a_factor_keeps_its_precision(factor):
    assert F.interpolate(wick.ones(1, 1, 10), scale_factor=factor).shape == (1, 1, 7)


def test_positions_in_a_long_float32_signal_are_exact():
    x = random(1, 1, 100_000, dtype=torch.float32)
    places = (np.arange(70_001) + 0.5) * (100_000 / 70_001) - 0.5
    want = np.interp(places, np.arange(100_000), x.flatten().numpy())
    got = F.interpolate(wick.from_dlpack(x), 70_001, mode="linear")
    np.testing.assert_allclose(got.flatten().numpy(), want, rtol=3e-7)


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
def test_layers_keep_the_format_and_copy(memory_format):
    x = random(2, 8, 6, 4).contiguous(memory_format=memory_format)
    for factor in (1, 2):
        assert_as_in_torch("pixel_shuffle", x, factor)
        assert_as_in_torch("pixel_unshuffle", x, factor)
        assert_as_in_torch("unfold", x, factor)
        assert_as_in_torch("conv_transpose2d", x, random(8, 3, 3, 2), random(6), factor, 2, 0, 2)
    assert_as_in_torch("instance_norm", x)


# fmt: off
MISTAKES = [
    lambda F, x: F.interpolate(x),
    lambda F, x: F.interpolate(x, 2, 2.0),
    lambda F, x: F.interpolate(x, (2, 2, 2)),
    lambda F, x: F.interpolate(x, scale_factor=(2, 2, 2)),
    lambda F, x: F.interpolate(x, 0),
    lambda F, x: F.interpolate(x, -1, mode="area"),
    lambda F, x: F.interpolate(x, scale_factor=0.1),
    lambda F, x: F.interpolate(x, scale_factor=-1.0),
    lambda F, x: F.interpolate(x, scale_factor=math.nan),
    lambda F, x: F.interpolate(x, 2**40),
    lambda F, x: F.interpolate(x, 2, align_corners=False),
    lambda F, x: F.interpolate(x, 2, recompute_scale_factor=True),
    lambda F, x: F.interpolate(x, 2, antialias=True),
    lambda F, x: F.interpolate(x, 2, mode="linear"),
    lambda F, x: F.interpolate(x, 2, mode="cubic"),
    lambda F, x: F.interpolate(x, 2, mode="lanczos"),
    lambda F, x: F.interpolate(x[0, 0], 2),
    lambda F, x: F.interpolate(x[:, :0], 2),
    lambda F, x: F.interpolate(x.long(), 2, mode="bilinear"),
    lambda F, x: F.pixel_shuffle(x, 3),
    lambda F, x: F.pixel_shuffle(x, 0),
    lambda F, x: F.pixel_unshuffle(x, 3),
    lambda F, x: F.pixel_unshuffle(x[0, 0], 2),
    lambda F, x: F.unfold(x, 5),
    lambda F, x: F.unfold(x, 2, stride=0),
    lambda F, x: F.unfold(x[None], 2),
    lambda F, x: F.conv_transpose2d(x, x[:2]),
    lambda F, x: F.conv_transpose2d(x, x, x[0, 0, 0, :2]),
    lambda F, x: F.conv_transpose2d(x, x, output_padding=1),
    lambda F, x: F.conv_transpose2d(x, x, padding=5),
    lambda F, x: F.conv_transpose2d(x, x, groups=3),
    lambda F, x: F.conv_transpose2d(x, x.double()),
]
# fmt: on


@pytest.mark.parametrize("call", MISTAKES)
def test_mistakes_raise_as_in_pytorch(call):
    got, want = (
        outcome(T, lambda T: call(T.nn.functional, T.ones(4, 4, 4, 4)), ())[1]
        for T in (wick, torch)
    )
    assert_same_class(got, want)
