"""Kernels that only long rows or large batches reach, beside PyTorch."""

import itertools
import random
import subprocess
import sys

import pytest
import torch
import wick
from with_gradients import agree_with_gradients, normal

SIZES = [1, 2, 3, 4, 5, 8, 15, 16, 17, 70]
WIDTHS = [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]


def numbers(*shape, dtype, top=100):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(top, shape, generator=generator).to(dtype)


def same(function, *tensors):
    got, want = function(wick, *map(wick.from_dlpack, tensors)), function(torch, *tensors)
    got, want = (x if isinstance(x, tuple) else [x] for x in (got, want))
    for ours, theirs in zip(got, want, strict=True):
        torch.testing.assert_close(torch.from_dlpack(ours), theirs, rtol=0, atol=0)


@pytest.mark.parametrize("place", [None, 0, 1, 1023, 1024, 65_536, 66_560, 999_999])
def test_any_and_all_find_one_element(place):
    mask = wick.zeros(1_000_000, dtype=wick.bool)
    if place is not None:
        mask[place] = True
    assert mask.any().item() == (place is not None)
    assert (~mask).all().item() == (place is None)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.bool])
@pytest.mark.parametrize("shape", [(100_003,), (300, 257), (5, 70_000)])
def test_the_first_extreme_of_narrow_integers(dtype, shape):
    for dim in range(len(shape)):
        same(lambda T, x, dim=dim: (*x.max(dim), *x.min(dim)), numbers(*shape, dtype=dtype))


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("width", [4, 19, 130])
def test_padding(dtype, mode, width):
    x = numbers(3, 5, 21, width, dtype=dtype)
    for image, pad in itertools.product(
        [x, x.contiguous(memory_format=torch.channels_last), x.mT.contiguous().mT],
        [(1, 1, 1, 1), (3, 0, 0, 2), (-1, 2, 3, -2)],
    ):
        same(lambda T, x, pad=pad: T.nn.functional.pad(x, pad, mode), image)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("pad", [(2, 3), (1, 0, 3, 2), (-1, 2, 1, -2), (1, 2, 0, 1, 3, 3)])
def test_the_gradient_of_padding(mode, pad):
    x = normal(2, 3, *[4, 9, 6][: len(pad) // 2])
    agree_with_gradients(lambda T, x: T.nn.functional.pad(x, pad, mode), x)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("shape", [(300, 301), (2000, 3, 4), (5, 70, 9)])
def test_triangles(dtype, shape):
    x = numbers(*shape, dtype=dtype)
    for matrix, k in itertools.product([x, x.mT], [-400, -2, 0, 1, 400]):
        same(lambda T, x, k=k: (x.tril(k), x.triu(k), x.clone().tril_(k)), matrix)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_copies_that_transpose_a_short_side(dtype):
    for short, long in itertools.product(SIZES, [33, 1000]):
        x = numbers(3, short, long, dtype=dtype)
        same(lambda T, x: (x.mT.contiguous(), x.mT.contiguous().mT.contiguous()), x)
        same(lambda T, x: x.permute(2, 0, 1)[:, :2].contiguous(), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_batches_of_small_products(dtype):
    for m, k, n in itertools.product([1, 2, 3, 6, 9], repeat=3):
        a, b, c = (numbers(203, *shape, dtype=dtype) for shape in [(m, k), (k, n), (m, n)])
        same(lambda T, a, b: (a @ b, a.mT.contiguous().mT @ b[0], a @ b.mT.contiguous().mT), a, b)
        same(lambda T, a, b, c: c.baddbmm(a, b, beta=2, alpha=3), a, b, c)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("size", [1, 3, (7, 50)])
def test_adaptive_max_pooling(dtype, size):
    x = numbers(2, 19, 23, 61, dtype=dtype)
    for image in x, x.contiguous(memory_format=torch.channels_last):
        same(lambda T, x: T.nn.functional.adaptive_max_pool2d(x, size, True), image)


@pytest.mark.parametrize("window", [(2,), (3, 2, 1), (3, 1, 1)])
def test_pooling_one_long_row(window):
    x = numbers(1, 2, 200_001, dtype=torch.float32)
    same(lambda T, x: T.nn.functional.max_pool1d(x, *window, return_indices=True), x)
    agree_with_gradients(lambda T, x: T.nn.functional.avg_pool1d(x, *window), x)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64])
def test_max_pooling_of_integers(dtype):
    x = numbers(2, 5, 40, 41, dtype=dtype) + (2**53 if dtype == torch.int64 else 0)
    same(lambda T, x: T.nn.functional.max_pool2d(x, 3, 2, 1, return_indices=True), x)


@pytest.mark.parametrize("top", [1, 7, 250, 1_000_000])
def test_counting_and_membership(top):
    x = numbers(300_001, dtype=torch.int64, top=top)
    same(lambda T, x: (x.bincount(), x[::3].int().bincount(minlength=300)), x)
    same(lambda T, x: (T.isin(x - 3, x[:90]), T.isin(x, x[:90] - 5, invert=True)), x)


@pytest.mark.parametrize("length", [2, 5, 16])
def test_short_lines_whose_results_are_transposed(length):
    x = numbers(3, 90, 70, length, dtype=torch.float32).transpose(1, 2)
    same(lambda T, x: (x.sum(-1), x.amax((0, 3)), *x.min(3, True), *x.aminmax(dim=3)), x)


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_the_gradient_of_a_convolutions_weight(first_seed):
    for pick in (random.Random(seed).choice for seed in range(first_seed, first_seed + 100)):
        dims, groups = pick([1, 2, 2, 3]), pick([1, 1, 2, 5, 19])
        channels, outputs = (pick([1, 1, 3, 8] + [40, 140] * (groups < 3)) for _ in range(2))
        taps, stride, dilation = ([pick([1, 1, 2, 3]) for _ in range(dims)] for _ in range(3))
        padding = [pick([0, 1, 4]) for _ in range(dims)]
        sizes = [pick([7, 9]) for _ in range(dims - 1)] + [pick([7, 30, 600 // dims**3])]
        dtype = pick([torch.float32, torch.float64])
        x = normal(pick([1, 5, 21 // dims]), groups * channels, *sizes, dtype=dtype)
        if pick([False, True]):
            x = x.movedim(1, -1).contiguous().movedim(-1, 1)
        weight = normal(groups * outputs, channels, *taps, dtype=dtype)

        def convolve(T, x, weight, options=(stride, padding, dilation, groups)):
            return getattr(T, f"conv{x.ndim - 2}d")(x, weight, None, *options)

        agree_with_gradients(convolve, x, weight)


def test_a_weights_gradient_over_many_rows_does_not_drift():
    weight = wick.ones(1, 1, 3, 1, requires_grad=True)
    y = wick.conv2d(wick.full((1, 1, 400_002, 24), 0.1), weight)
    y.backward(wick.ones_like(y))
    assert weight.grad.flatten().tolist() == pytest.approx([0.1 * y.numel()] * 3, rel=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.uint8])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_scans_in_place_in_any_layout(dtype, order):
    x = numbers(9, 20, 33, dtype=dtype, top=3)
    for dim in range(3):
        same(lambda T, x, dim=dim: x.clone().permute(order).cumsum_(dim), x)
        same(lambda T, x, dim=dim: x.clone().permute(order)[:, ::2].cumprod_(dim), x)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_pointwise_calls_with_short_transposed_or_broadcast_rows(dtype):
    for short, long in itertools.product([*SIZES, 127], [5, 300]):
        x, y = numbers(3, short, long, dtype=dtype), numbers(3, long, short, dtype=dtype)
        same(lambda T, x, y: (x + y.mT, y + x.mT, y[..., :1] * y[0, 0], y - y[:, :1]), x, y)


@pytest.mark.parametrize("factor", [2, 3])
def test_pixel_shuffles_of_channels_last_images(factor):
    x = numbers(2, 36, 12, 18, dtype=torch.float32).contiguous(memory_format=torch.channels_last)
    same(lambda T, x: (T.pixel_shuffle(x, factor), T.pixel_unshuffle(x, factor)), x)


@pytest.mark.parametrize("shape", [(2, 5, 37, 61), (1, 3, 9, 700), (4, 20, 30, 3)])
@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda F, x: F.interpolate(x, (50, 151)),
        lambda F, x: F.interpolate(x, (11, 17), mode="bilinear"),
        lambda F, x: F.interpolate(x, (40, 1100), mode="bicubic"),
        lambda F, x: F.interpolate(x, (5, 40), mode="bilinear", antialias=True),
        lambda F, x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        lambda F, x: F.avg_pool2d(x, 2, 3),
        lambda F, x: F.adaptive_avg_pool2d(x, (7, 23)),
    ],
)
def test_resampling_and_its_gradient(shape, is_channels_last, function):
    x = normal(*shape, dtype=torch.float64)
    x = x.contiguous(memory_format=torch.channels_last) if is_channels_last else x
    agree_with_gradients(lambda T, x: function(T.nn.functional, x), x)


def test_an_infinite_gradient_reaches_only_the_pixels_that_were_read():
    x = wick.ones(2, 4, 8, 8, requires_grad=True)
    y = wick.nn.functional.interpolate(x, (20, 3))
    y.backward(wick.full_like(y, wick.inf))
    assert x.grad[0, 0, 0].tolist() == [wick.inf, 0, wick.inf, 0, 0, wick.inf, 0, 0]


@pytest.mark.parametrize("sizes", [(40, 40, 40, 40), (7, 3, 90, 5), (30, 1, 30, 9), (2, 9, 300, 2)])
def test_kron_with_short_rows(sizes):
    factors = (numbers(*shape, dtype=torch.float32) for shape in (sizes[:2], sizes[2:]))
    same(lambda T, a, b: T.kron(a, b), *factors)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
@pytest.mark.parametrize("shape", [(11, 300), (203, 17), (1, 5000), (171, 121, 3)])
def test_scans_of_many_lines(dtype, shape):
    x = numbers(*shape, dtype=dtype, top=1000)
    same(lambda T, x: (x.cumsum(1), (x % 2 * 2 - 1).cumprod(1), *x.cummax(1), *x.cummin(0)), x)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_interleaving(dtype):
    for length in SIZES:
        same(lambda T, x: T.stack([x[0], x[1]], -1), numbers(2, 3, length, dtype=dtype))


@pytest.mark.parametrize("side", [2, 30])
def test_the_gradient_of_one_transposed_tap_with_output_padding(side):
    agree_with_gradients(
        lambda T, x, weight: T.conv_transpose2d(x, weight, output_padding=1, dilation=2),
        normal(2, 3, side, side),
        normal(3, 2, 1, 1),
    )


def test_a_convolution_of_padding_alone_has_a_second_derivative():
    x, weight = wick.ones(1, 1, 26, requires_grad=True), wick.ones(1, 1, 2, requires_grad=True)
    y = wick.conv1d(x, weight, stride=100, padding=13)
    (slope,) = wick.autograd.grad(y.sum(), x, create_graph=True)
    assert wick.autograd.grad(slope.sum(), weight)[0].tolist() == [[[0, 0]]]


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
@pytest.mark.parametrize(
    "call",
    [
        "F.avg_pool1d(ones(1, 4, 500_000), 64, 1).sum().backward()",
        "F.interpolate(ones(1, 1, 4_000_000).detach().expand(1, 256, -1), 100, mode='linear')",
        "F.conv2d(ones(1, 1, 8050, 256), ones(1, 1, 8000, 1)).sum().backward()",
    ],
)
def test_tables_and_scratch_memory_stay_in_proportion(call):
    script = f"""
import functools, resource, wick, wick.nn.functional as F
wick.set_num_threads(2)
ones = functools.partial(wick.ones, requires_grad=True)
ones(1_000_000).sin()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (160 << 20), resource.RLIM_INFINITY))
{call}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_calls_that_follow_a_transposed_layout():
    x, u, v = (numbers(*shape, dtype=torch.float32) for shape in [(30, 12), (12,), (30,)])
    same(lambda T, x, u, v: x.clone().T.addr_(u, v, beta=2, alpha=3), x, u, v)
    same(lambda T, x: T.adaptive_max_pool1d(x.T[None], 3), x)
    image = normal(2, 12, 70, 60).contiguous(memory_format=torch.channels_last)
    agree_with_gradients(lambda T, x: T.channel_shuffle(x, 3), image)
    agree_with_gradients(lambda T, x, w: T.group_norm(x, 2, w, w), image, normal(12))


@pytest.mark.parametrize("start", [0, 1])
def test_the_gradient_of_view_as_real_at_any_offset(start):
    z = wick.zeros(3, dtype=wick.complex64, requires_grad=True)
    seed = wick.arange(7.0)[start : start + 6].view(3, 2)
    (grad,) = wick.autograd.grad(wick.view_as_real(z), z, seed)
    assert grad.tolist() == [complex(*pair) for pair in seed.tolist()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64, torch.int64])
def test_the_maximum_over_time_and_its_gradient(dtype):
    x = numbers(3, 20, 333, dtype=dtype)
    for signal in x, x.mT.contiguous().mT:
        same(lambda T, x: T.nn.functional.max_pool2d(x, (20, 333), return_indices=True), signal)
        agree_with_gradients(lambda T, x: T.nn.functional.max_pool1d(x, 333), signal.float())
