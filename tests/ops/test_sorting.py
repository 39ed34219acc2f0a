"""Sorting, order statistics, searching and counting, beside PyTorch and NumPy."""

import math
import threading

import numpy as np
import pytest
import torch
import wick
from beside_torch import FLOATS, INTEGERS, REALS, agree, assert_equal, samples, shapes
from hypothesis import given
from hypothesis import strategies as st

NUMBERS = [*INTEGERS, *FLOATS]
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
dims = st.integers(-3, 2)
flags = st.booleans()


def pair(array):
    return wick.from_numpy(array), torch.from_numpy(array)


def stable_order(x, dim=-1, descending=False):
    return x.sort(dim=dim, descending=descending, stable=True)


@given(samples(REALS), dims, flags)
def test_sort(x, dim, descending):
    agree(lambda m, x: tuple(stable_order(x, dim, descending)), x)
    agree(lambda m, x: m.argsort(x, dim=dim, descending=descending, stable=True), x)
    agree(lambda m, x: x.msort(), x)


@given(samples(NUMBERS), st.integers(-1, 4), dims, flags)
def test_selected_values(x, k, dim, flag):
    agree(lambda m, x: x.topk(k, dim, flag).values, x)
    agree(lambda m, x: x.kthvalue(k, dim, flag).values, x)
    agree(lambda m, x: x.median(dim, flag).values, x)
    agree(lambda m, x: x.nanmedian(dim, flag).values, x)
    agree(lambda m, x: x.mode(dim, flag).values, x)


def killer(n):
    """Musser's sequence, on which a median of three makes quicksort quadratic."""
    i = np.arange(1, n // 2 + 1)
    return np.concatenate([np.where(i % 2, i, n // 2 + i - 1), 2 * i])


PATTERNS = {
    "normal": lambda r, n: r.standard_normal(n) * 100,
    "ascending": lambda r, n: np.arange(n),
    "descending": lambda r, n: -np.arange(n),
    "constant": lambda r, n: np.ones(n),
    "organ pipe": lambda r, n: np.minimum(np.arange(n), np.arange(n)[::-1]),
    "few": lambda r, n: r.integers(-2, 3, n),
    "killer": lambda r, n: killer(n),
    "special": lambda r, n: r.choice([0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1], n),
    "masked": lambda r, n: np.where(r.random(n) < 0.001, r.random(n), -math.inf),
    "outlier": lambda r, n: np.append(1 + r.random(n - 1) * 1e-4, 1e30),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("shape", "dim", "dtype"),
    [
        ((150_000,), 0, "float32"),
        ((3, 40_000), 1, "float64"),
        ((300, 200), 0, "float32"),
        ((5000, 6), 1, "float64"),
    ],
)
def test_ties_follow_the_stable_order(pattern, shape, dim, dtype):
    data = PATTERNS[pattern](np.random.default_rng(0), math.prod(shape))
    ours, theirs = pair(data.astype(dtype).reshape(shape))
    length = shape[dim]
    for descending in (True, False):
        want = stable_order(theirs, dim, descending)
        got = ours.sort(dim, descending)
        assert_equal(got, want)
        assert np.from_dlpack(got.values).tobytes() == want.values.numpy().tobytes()
        for k in (1, length // 40 + 2, length // 2):
            assert_equal(
                ours.topk(k, dim, descending), [x.narrow(dim, 0, k).contiguous() for x in want]
            )
    for k in (1, length // 3, length):
        assert_equal(ours.kthvalue(k, dim), [x.select(dim, k - 1) for x in want], strides=False)


def test_a_row_that_takes_two_partitions():
    data = np.random.default_rng(1).integers(-(2**63), 2**63, 2_300_000)
    values, indices = map(np.from_dlpack, wick.from_numpy(data).sort())
    assert np.array_equal(values, np.sort(data))
    assert np.array_equal(data[indices], values)


def test_a_sort_survives_writes_to_its_input():
    data, done = np.zeros(200_000, np.float32), threading.Event()
    fills = [np.random.default_rng(0).random(data.size) * scale for scale in (1, -1e30, 0)]

    def scribble():
        while not done.is_set():
            for fill in fills:
                data[:] = fill

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        x = wick.from_numpy(data)
        for _ in range(30):
            assert x.sort().values.shape == x.shape
            assert x.topk(9).values.shape == (9,)
    finally:
        done.set()
        writer.join()


def with_nans(shape, share):
    generator = np.random.default_rng(2)
    data = generator.standard_normal(shape).astype(np.float32)
    return pair(np.where(generator.random(shape) < share, np.float32("nan"), data))


@pytest.mark.parametrize("shape", [(40, 1), (40, 2), (40, 7), (4, 3000), (1, 50_000)])
@pytest.mark.parametrize("share", [0, 0.0002, 0.3, 1])
def test_medians_and_quantiles_with_nans(shape, share):
    ours, theirs = with_nans(shape, share)
    for name in ("median", "nanmedian"):
        assert_equal(getattr(ours, name)(), getattr(theirs, name)())
        got, want = getattr(ours, name)(1), getattr(theirs, name)(1)
        assert_equal(got.values, want.values)
        first_nan = theirs.isnan().byte().argmax(1)
        assert_equal(got.indices, first_nan.where(want.values.isnan(), want.indices))
    for name in ("quantile", "nanquantile"):
        for method in METHODS:
            for q in (0, 0.1, 0.5, 1, [0.25, 1, 0.7]):
                got, want = (
                    getattr(x, name)(m.tensor(q) if type(q) is list else q, 1, interpolation=method)
                    for m, x in [(wick, ours), (torch, theirs)]
                )
                torch.testing.assert_close(torch.from_dlpack(got), want, equal_nan=True)


@given(
    samples(["float32", "float64"]),
    st.sampled_from([0.5, 1.5, math.nan, [], [0.25], [0.0, 0.75], [[0.5]], [-0.1]]),
    st.sampled_from([None, 0, -1]),
    flags,
    st.sampled_from([*METHODS, "cubic"]),
)
def test_quantile(x, q, dim, keepdim, method):
    def call(m, x):
        shares = m.tensor(q, dtype=x.dtype) if type(q) is list else q
        return m.quantile(x, shares, dim, keepdim, interpolation=method)

    agree(call, x, strides=False)


def test_mode_is_the_least_of_the_most_frequent_at_its_last_place():
    data = np.random.default_rng(3).integers(0, 9, (200, 30))
    counts = (data[..., None] == np.arange(9)).sum(1)
    values, indices = wick.from_numpy(data).mode()
    assert values.tolist() == counts.argmax(1).tolist()
    assert indices.tolist() == (29 - (counts.argmax(1) == data.T)[::-1].argmax(0)).tolist()


@given(st.data(), shapes(1, 3), flags, flags, flags)
def test_searchsorted(data, shape, right, out_int32, with_sorter):
    sequence = data.draw(samples(NUMBERS, shape))
    values = data.draw(samples(NUMBERS, (*shape[:-1], 5)) | samples(NUMBERS) | st.integers(0, 9))

    def call(m, sequence, values):
        ordered, sorter = stable_order(sequence.abs() // 2)
        if with_sorter:
            return m.searchsorted(sequence.abs() // 2, values, right=right, sorter=sorter)
        return m.searchsorted(ordered, values, right=right, out_int32=out_int32)

    agree(call, sequence, values, strides=False)
    agree(
        lambda m, s, v: m.bucketize(v, s.abs().msort(), right=right),
        sequence,
        values,
        strides=False,
    )


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_ranks_nan_last(side):
    sequence = np.sort(with_nans(1000, 0.1)[1].numpy())
    values = with_nans(50_000, 0.1)[0]
    got = wick.searchsorted(wick.from_numpy(sequence), values, side=side)
    assert np.array_equal(np.from_dlpack(got), sequence.searchsorted(np.from_dlpack(values), side))


@given(samples(NUMBERS), samples(NUMBERS) | st.integers(0, 9), flags)
def test_isin(elements, tests, invert):
    agree(lambda m, a, b: m.isin(a, b, invert=invert), elements, tests, strides=False)


@given(samples(REALS), st.none() | dims, flags, flags, st.sampled_from(["", "_consecutive"]))
def test_unique(x, dim, inverse, counts, suffix):
    def call(m, x):
        function = getattr(m, "unique" + suffix)
        few = (x > 0).to(x.dtype)
        return function(few, return_inverse=inverse, return_counts=counts, dim=dim)

    agree(call, x, strides=False)


@pytest.mark.parametrize(
    ("shape", "dim"), [((60_000,), None), ((3000, 7), 0), ((2, 5, 900), 2), ((3, 20_001), 0)]
)
def test_unique_of_many(shape, dim):
    data = np.random.default_rng(4).integers(-1, 2, shape)
    data[..., : shape[-1] - 1000] = 0  # long slices differ only near their ends
    got, want = (x.unique(return_inverse=True, return_counts=True, dim=dim) for x in pair(data))
    assert_equal(got, want, strides=False)


def test_each_nan_is_distinct_and_the_zeros_are_not():
    x = wick.tensor([math.nan, -0.0, 0.0, math.nan])
    values, counts = x.unique(return_counts=True)
    assert (repr(values.tolist()), counts.tolist()) == ("[-0.0, nan, nan]", [2, 1, 1])
    assert wick.isin(x, x.repeat(9)).tolist() == [False, True, True, False]


@given(st.data(), shapes(0, 2), st.integers(-1, 70))
def test_bincount(data, shape, minlength):
    x = data.draw(samples(INTEGERS, shape))
    weights = data.draw(st.none() | samples(REALS, shape) | samples(FLOATS, (5,)))
    if math.prod(shape) or weights is None:  # PyTorch ignores the weights of no elements
        agree(lambda m, x, w: m.bincount(x.abs(), w, minlength), x, weights)
        agree(lambda m, x, w: x.bincount(w), x, weights)


def test_out_may_be_the_input():
    x, indices = wick.tensor([3.0, 1.0, 2.0]), wick.empty(0, dtype=wick.int64)
    wick.sort(x, out=(x, indices))
    assert (x.tolist(), indices.tolist()) == ([1, 2, 3], [1, 2, 0])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: (x * 1j).sort(), RuntimeError, "no order"),
        (lambda x: x.topk(4), RuntimeError, r"shape \[3\], not 4"),
        (lambda x: x[:0].mode(), IndexError, "no element"),
        (lambda x: x.quantile(0.5), RuntimeError, "floating-point"),
        (lambda x: x.float().quantile(0.5, 1), IndexError, "dimension 1"),
        (lambda x: wick.searchsorted(x, x, side="up"), RuntimeError, "'up'"),
        (lambda x: wick.searchsorted(x, x, side="left", right=True), RuntimeError, "side"),
        (lambda x: wick.searchsorted(x, x, sorter=x + 1), RuntimeError, "3"),
        (lambda x: (x - 5).bincount(), RuntimeError, "-5 is negative"),
        (lambda x: (x + (2**63 - 3)).bincount(), RuntimeError, "overflows"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(wick.arange(3))


@pytest.mark.parametrize("name", ["mode", "median", "nanmedian"])
def test_no_rows_need_no_memory_however_long(name):
    values, indices = getattr(wick.empty(0, 2**50), name)(1)
    assert values.shape == indices.shape == (0,)
