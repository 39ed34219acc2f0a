"""Rearranging, joining and in-place changes of shape beside PyTorch."""

import numpy as np
import pytest
import torch
import wick
from beside_torch import (
    DTYPES,
    Named,
    Sample,
    agree,
    assert_equal,
    broadcasting_to,
    samples,
    shapes,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st

DIM = st.sampled_from([0, 1, -1, 0, 1, 2, -2, 3, -5])
COUNTS = st.lists(st.sampled_from([1, 2, 3, 1, 2, 0, -1]), min_size=1, max_size=5)
SHIFT = st.integers(-7, 7) | st.sampled_from([2**62, -(2**62)])
few = settings(max_examples=settings().max_examples // 2)

METHODS = {
    "repeat": [COUNTS],
    "tile": [COUNTS],
    "flip": [st.lists(DIM, max_size=3)],
    "roll": [SHIFT],
    "tril": [SHIFT],
    "triu": [SHIFT],
    "tril_": [SHIFT],
    "triu_": [SHIFT],
    "diag": [st.integers(-7, 7)],
    "squeeze_": [DIM],
    "unsqueeze_": [DIM],
    "transpose_": [DIM, DIM],
    "t_": [],
}


@pytest.mark.parametrize("name", METHODS)
@few
@given(data=st.data())
def test_method_on_any_arguments(name, data):
    x = data.draw(samples(repeats=name not in ("tril_", "triu_")))
    arguments = [data.draw(strategy) for strategy in METHODS[name]]
    assume(not (name in ("repeat", "tile") and 0 in x.shape and -1 in arguments[0]))  # see below
    agree(lambda m, x: getattr(x, name)(*arguments), x)


def test_a_negative_count_is_refused_even_for_an_empty_dimension():
    with pytest.raises(RuntimeError, match="cannot be repeated"):
        wick.ones(0).repeat(-1)


@given(
    samples(),
    st.lists(st.tuples(SHIFT, DIM), min_size=1, max_size=3),
    st.sampled_from([0, 0, 0, 1]),
)
def test_roll_along_dimensions(x, moves, missing):
    shifts, dims = zip(*moves)
    agree(lambda m, x: x.roll(shifts[missing:], dims), x)


def test_a_change_of_shape_in_place_leaves_other_views_alone():
    x = wick.arange(6).view(2, 3)
    view, array = x[:], x.numpy()
    assert x.t_().unsqueeze_(0).shape == (1, 3, 2)
    assert view.shape == array.shape == (2, 3)
    assert (x + 0).tolist() == [[[0, 3], [1, 4], [2, 5]]]


@given(st.data(), shapes(most=3), st.sampled_from(["hstack", "vstack"]))
def test_stacking(data, shape, name):
    parts = st.sampled_from([shape, shape, shape, shape[1:]]).flatmap(lambda s: samples(DTYPES, s))
    agree(lambda m, xs: getattr(m, name)(xs), data.draw(st.lists(parts, max_size=3)))


@few
@given(st.data(), shapes())
def test_broadcast_tensors(data, shape):
    parts = (broadcasting_to(shape) | shapes()).flatmap(lambda sizes: samples(DTYPES, sizes))
    tensors = data.draw(st.lists(parts, min_size=1, max_size=3))
    agree(lambda m, *xs: m.broadcast_tensors(*xs), *tensors)


@few
@given(st.data(), st.sampled_from(["ij", "xy", "xy", "ji"]))
def test_meshgrid(data, indexing):
    sizes = st.sampled_from([(2,), (3,), (1,), (4,), (), (0,), (2, 2)])
    axes = sizes.flatmap(lambda shape: samples(["int16"] * 7 + ["float32"], shape))
    tensors = data.draw(st.lists(axes, min_size=1, max_size=3))
    agree(lambda m, *xs: m.meshgrid(*xs, indexing=indexing), *tensors)
    agree(lambda m, *xs: m.meshgrid(xs, indexing=indexing), *tensors)


@few
@given(st.integers(-4, 4), st.integers(-4, 4), st.integers(-1, 9), st.sampled_from([10, 2, 0.5]))
def test_logspace(start, end, steps, base):
    def logspace(m, dtype):
        return m.logspace(start, end, steps, base, dtype=dtype)

    agree(logspace, Named("float32"), ulps=1)
    agree(logspace, Named("float64"), ulps=32)  # the exponents may differ in their last bits


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
def test_sizes_that_use_threads(dtype):
    sample = Sample(dtype, (3, 211, 157), (1, 3, 640))
    before = wick.get_num_threads()
    wick.set_num_threads(3)
    try:
        for name, *arguments in [
            ("flip", (0, 2)),
            ("flip", (1,)),
            ("roll", (5, -70), (1, 2)),
            ("roll", 1000),
            ("repeat", (1, 2, 2)),
            ("triu", -9),
        ]:
            assert_equal(*(getattr(sample.make(m), name)(*arguments) for m in (wick, torch)))
    finally:
        wick.set_num_threads(before)


def test_out_may_overlap_the_input():
    want = np.arange(25).reshape(5, 5)
    x = wick.tensor(want)
    wick.tril(x.t(), out=x)
    np.testing.assert_array_equal(x.numpy(), np.tril(want.T))


def test_sizes_that_overflow_are_refused():
    x = wick.ones(4)
    for attempt in (lambda: x.repeat(2**62), lambda: x.diag(2**63 - 1), lambda: x.diag(-(2**63))):
        with pytest.raises(RuntimeError):
            attempt()


@pytest.mark.parametrize("lead", [1, 12, 31, 32])
@pytest.mark.parametrize("size", [2047, 2048, 2111, 100_001])
def test_a_copy_to_just_past_its_source_in_a_page(lead, size):
    memory = wick.randint(
        256, (300_000,), dtype=wick.uint8, generator=wick.Generator().manual_seed(1)
    )
    want = memory.numpy().copy()
    start = 5 + 32 * 4096 + lead
    want[start : start + size] = want[5 : 5 + size]
    memory[start : start + size] = memory[5 : 5 + size]
    assert (memory.numpy() == want).all()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "complex128"])
def test_a_streamed_transposition_writes_its_target_and_nothing_else(dtype):
    # Over 16 MiB, with ragged bands and strips, and rows that start inside cache lines.
    batch, rows, columns = 3, 1291, 4400 // np.dtype(dtype).itemsize + 3
    source = np.random.default_rng(0).integers(1, 200, (batch, columns, rows)).astype(dtype)
    got, want = np.zeros((2, batch, rows + 2, columns + 5), dtype)
    want[:, 1:-1, 3:-2] = source.swapaxes(1, 2)
    wick.from_numpy(got)[:, 1:-1, 3:-2].copy_(wick.from_numpy(source).mT)
    assert np.array_equal(got, want)
