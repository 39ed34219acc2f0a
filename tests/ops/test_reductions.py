"""Reductions and scans: PyTorch's semantics on small tensors, and exact answers on large ones."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, FLOATS, REALS, Named, agree, samples
from hypothesis import given
from hypothesis import strategies as st

INEXACT = [*FLOATS, "complex64", "complex128"]
SEVERAL_DIMS = st.one_of(
    st.none(), st.integers(-5, 4), st.lists(st.integers(0, 3), max_size=3, unique=True)
)


def as_numpy(x):
    return np.from_dlpack(x.float() if x.dtype == wick.bfloat16 else x)


def call(name, *args, **kwargs):
    return lambda module, x: getattr(module, name)(x, *args, **kwargs)


@pytest.mark.parametrize("name", ["sum", "amin", "amax", "all", "any"])
@given(x=samples(REALS), dim=SEVERAL_DIMS, keepdim=st.booleans())
def test_exact_reductions_are_as_in_pytorch(name, x, dim, keepdim):
    agree(call(name, dim=dim, keepdim=keepdim), x, ulps=1)


@pytest.mark.parametrize("name", ["argmin", "argmax", "min", "max"])
@given(x=samples(REALS[1:]), dim=st.integers(-4, 3), keepdim=st.booleans())
def test_positions_are_as_in_pytorch(name, x, dim, keepdim):
    agree(call(name, dim, keepdim), x, strides=False)
    agree(call(name), x)


@pytest.mark.parametrize("name", ["cumsum", "cummin", "cummax"])
@given(x=samples([name for name in REALS if "16" not in name]), dim=st.integers(-1, 0))
def test_scans_are_as_in_pytorch(name, x, dim):
    agree(call(name, dim), x)


@given(x=samples(REALS), dtype=st.sampled_from(["bool", "int8", "int64", "float64", "complex128"]))
def test_a_sum_is_of_the_elements_in_the_dtype_asked_for(x, dtype):
    agree(lambda _, x, dtype: x.sum(dtype=dtype), x, Named(dtype))


# Shapes on both sides of the engine's limits, for one tile, several, and several chunks.
SHAPES = [
    (70001,), (3, 40000), (40000, 3), (9000, 7), (5, 9000), (130, 1030), (1030, 130), (17, 4100),
    (3000, 2, 11), (6, 37, 15, 19), (2,) * 16,
]  # fmt: skip
LAYOUTS = {
    "dense": lambda a: a,
    "reversed": lambda a: np.ascontiguousarray(a.T).T,
    "gaps": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "padded": lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
}


def dim_sets(ndim):
    every_other = tuple(range(0, ndim, 2))
    return sorted({(0,), (ndim - 1,), (ndim // 2,), every_other, tuple(range(ndim))})


@pytest.fixture
def threads():
    before = wick.get_num_threads()
    yield wick.set_num_threads
    wick.set_num_threads(before)


def logsumexp(a, dim):
    return np.log(np.exp(a).sum(dim))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_large_floats_are_accurate_on_any_number_of_threads(dtype, shape, layout, threads):
    a = LAYOUTS[layout](np.random.default_rng(1).uniform(0.125, 0.5, shape).astype(dtype))
    x, exact = wick.from_numpy(a), a.astype(np.longdouble)
    for dim in dim_sets(a.ndim):
        for ours, want, ulps in [
            (x.sum, exact.sum(dim), 2),
            (x.nanmean, exact.mean(dim), 2),
            (x.var, exact.var(dim, ddof=1), 4),
            (partial(x.norm, 2), np.sqrt((exact * exact).sum(dim)), 2),
            (x.logsumexp, logsumexp(exact, dim), 2),
            (x.amin, exact.min(dim), 0),
        ]:
            threads(1)
            got, limits = as_numpy(ours(dim)), np.finfo(dtype)
            assert np.all(
                np.abs(got - want) <= ulps * limits.eps * want + limits.smallest_subnormal
            )
            threads(5)
            assert as_numpy(ours(dim)).tobytes() == got.tobytes()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_large_integers_are_exact(shape, layout):
    generator = np.random.default_rng(2)
    for dtype in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]:
        limits = np.iinfo(dtype)
        choices = generator.integers(limits.min, limits.max, 999, dtype, endpoint=True)
        a = LAYOUTS[layout](generator.choice(choices, shape))  # so that there are ties
        x = wick.from_numpy(a)
        for dim in dim_sets(a.ndim):
            assert np.array_equal(x.sum(dim), a.sum(dim, dtype=np.int64))
            assert np.array_equal(x.amax(dim), a.max(dim))
            assert np.array_equal((x > 9).any(dim), (a > 9).any(dim))
        for dim in (None, 0, -1):
            assert np.array_equal(x.argmin(dim), a.argmin(dim))
        for dim in (0, -1):
            assert np.array_equal(x.cumsum(dim), a.cumsum(dim, dtype=np.int64))
            assert np.array_equal((x | 1).prod(dim), (a | 1).prod(dim, dtype=np.int64))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(70001,), (40000, 3), (70, 1030)], ids=str)
@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
def test_integers_reduce_to_narrower_floats(dtype, shape, layout):
    a = LAYOUTS[layout](np.random.default_rng(8).integers(0, 2, shape).astype(dtype))
    x = wick.from_numpy(a)
    for dim in dim_sets(a.ndim):
        for ours, theirs in [(wick.float16, "f2"), (wick.float32, "f4")]:
            assert np.array_equal(x.sum(dim, dtype=ours), a.sum(dim).astype(theirs))
            assert np.array_equal(x.nansum(dim, dtype=ours), a.sum(dim).astype(theirs))
            assert np.array_equal(x.mean(dim, dtype=ours), a.mean(dim).astype(theirs))
        np.testing.assert_allclose(x.logsumexp(dim), logsumexp(a, dim), rtol=3e-7)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_first_of_equal_extremes_or_nans_is_found(shape, layout):
    generator = np.random.default_rng(3)
    for rare, usual in [(np.nan, 1.0), (np.inf, 0.0), (-np.inf, -np.inf), (0.0, -0.0)]:
        a = LAYOUTS[layout](np.where(generator.random(shape) < 1e-4, rare, usual).astype("f4"))
        x = wick.from_numpy(a)
        assert x.argmax().item() == a.argmax()
        for dim in (0, -1):
            values, indices = x.max(dim, keepdim=True)
            assert np.array_equal(indices, a.argmax(dim, keepdims=True))
            pointed_at = np.take_along_axis(a, as_numpy(indices), dim)
            assert as_numpy(values).tobytes() == pointed_at.tobytes()


@pytest.mark.parametrize("shape", [(100001,), (300, 1100), (20, 300, 3)], ids=str)
@pytest.mark.parametrize("dtype", INEXACT)
def test_large_scans_follow_pytorch_in_double_precision(dtype, shape):
    theirs = (
        1 + torch.randn(shape, dtype=getattr(torch, dtype), generator=torch.manual_seed(4)) / 99
    )
    x = wick.from_dlpack(theirs)
    wide = theirs.to(torch.complex128 if theirs.is_complex() else torch.float64)
    rtol = max(torch.finfo(theirs.dtype).eps, 1e-12)
    for dim in range(len(shape)):
        for name in ("cumsum", "cumprod", "prod"):
            got = torch.from_dlpack(getattr(x, name)(dim))
            want = getattr(wide, name)(dim).to(theirs.dtype)
            torch.testing.assert_close(got, want, rtol=rtol, atol=1e-7)
        if not theirs.is_complex():
            for got, want in zip(x.cummax(dim), theirs.cummax(dim)):
                assert torch.equal(torch.from_dlpack(got), want)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(5_000_000, 1), (1_000_000, 5), (100_000, 40)])
def test_sums_of_one_value_do_not_drift(dtype, shape):
    """The worst case for rounding, whose errors all lean one way: 4 ulps at any length."""
    for value in np.random.default_rng(7).uniform(1, 2, 5).astype(dtype):
        x = wick.full(shape, value.item(), dtype=getattr(wick, dtype))
        total = as_numpy(x.sum(0))[0]
        error = Fraction(total.item()) - Fraction(value.item()) * shape[0]
        assert abs(error) <= 4 * np.spacing(total)
        assert x.var(0).max().item() == 0


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("dtype", "power"),
    [("f4", p) for p in (-145, -80, 70, 124)] + [("f8", p) for p in (-1065, -600, 520, 1020)],
)
def test_scaling_by_a_power_of_two_scales_the_result(dtype, power, dim):
    """Zeros come first, so that the scale is chosen, and changed, in the middle."""
    a = np.random.default_rng(5).integers(1, 8, (12, 70000)).astype(dtype)
    a[:, :20000] = 0
    a[:, 20000:30000] = 1
    a = a if dim else np.ascontiguousarray(a.T)
    plain, scaled = wick.from_numpy(a), wick.from_numpy(np.ldexp(a, power))
    limits = np.finfo(dtype)
    for name, degree in [("mean", 1), ("nanmean", 1), ("std", 1), ("var", 2), ("norm", 1)]:
        with np.errstate(over="ignore"):
            want = np.ldexp(as_numpy(getattr(plain, name)(dim=dim)), degree * power)
        got = as_numpy(getattr(scaled, name)(dim=dim))
        slack = 300 * limits.smallest_subnormal if "mean" in name else limits.smallest_subnormal
        np.testing.assert_allclose(got, want, rtol=2 * limits.eps, atol=slack, err_msg=name)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("dim", [0, 1])
def test_variance_with_a_large_mean_an_outlier_or_a_trend(dtype, dim):
    noise = np.random.default_rng(6).standard_normal((8, 50000))
    noise[1, 0] = noise[2, -1] = 1e4
    noise[3] += np.arange(50000)
    noise[4, 25000:] += 1e3
    offset = 0.01 / np.finfo(dtype).eps
    a = (noise + offset).astype(dtype)
    want = (a.astype(np.longdouble) - np.dtype(dtype).type(offset)).var(1, ddof=1)
    x = wick.from_numpy(a if dim else np.ascontiguousarray(a.T))
    np.testing.assert_allclose(x.var(dim), want, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dim", [0, 1])
def test_values_that_are_not_finite(dim):
    inf, nan = math.inf, math.nan
    rows = torch.ones(7, 40000)
    rows[0, 5], rows[1, -1], rows[2, 20000], rows[3], rows[4, :30000] = inf, -inf, nan, -inf, -inf
    rows[5, 7], rows[5, 39000], rows[6] = inf, -inf, nan
    rows = rows if dim else rows.T.contiguous()
    for theirs in (rows, rows.double()):
        x = wick.from_dlpack(theirs)
        for name in [
            "sum",
            "nansum",
            "mean",
            "nanmean",
            "var",
            "logsumexp",
            "amax",
            "amin",
            "norm",
        ]:
            got = torch.from_dlpack(getattr(x, name)(dim=dim))
            torch.testing.assert_close(
                got, getattr(theirs, name)(dim=dim), equal_nan=True, msg=name
            )


@pytest.mark.parametrize("order", [0.01, 0.5, 3, 200, -2.5])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_norm_of_any_order_stays_in_range(order, scale):
    a = np.array([1, 0.5] if order == 0.01 else [3, 4, 12], "f4") * np.float32(scale)
    unit = a.astype(np.longdouble) / scale
    with np.errstate(over="ignore"):
        want = np.float32((unit**order).sum() ** (1 / order) * scale)
    assert wick.from_numpy(a).norm(order).item() == pytest.approx(want, rel=3e-7, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_of_no_elements(dtype):
    x = wick.zeros(2, 0, dtype=getattr(wick, dtype))
    assert [x.sum(1).tolist(), x.prod(1).tolist()] == [[0, 0], [1, 1]]
    assert [x.all(1).tolist(), x.any().item(), x.count_nonzero().item()] == [[1, 1], 0, 0]
    if dtype in INEXACT:
        assert x.mean(1).isnan().all() and x.norm().item() == 0
        with pytest.warns(UserWarning, match="degrees of freedom"):
            assert x.var().isnan()


def test_any_byte_but_zero_is_true():
    x = wick.tensor([2, 255, 4] * 99, dtype=wick.uint8).view(wick.bool)
    assert [x.sum().item(), x.argmax().item(), x.cumsum(0)[-1].item()] == [297, 0, 297]
    assert x.all().view(wick.uint8).item() == x.max().view(wick.uint8).item() == 1


def test_the_overloads_of_max_and_var():
    x = wick.tensor([[1, 5], [7, 2]])
    assert wick.max(x, wick.tensor(1)).tolist() == [[1, 5], [7, 2]]
    best = x.max(1)
    assert (best.values.tolist(), best.indices.tolist()) == ([5, 7], [1, 0])
    assert x.max(axis=1, keepdims=True).values.tolist() == [[5], [7]]
    assert x.aminmax().max.item() == 7
    assert x.double().var(False).item() == x.double().var(correction=0).item() == 5.6875
    with pytest.raises(TypeError, match="not both"):
        x.double().var(unbiased=False, correction=1)


def test_equal_and_allclose_give_python_bools():
    x = wick.arange(4.0)
    assert [x.equal(x.int()), x.equal(x[None]), x.equal(x + 1e-6)] == [True, False, False]
    assert x.allclose(x * 1.000001) is True and x.allclose(x + 1) is False
    assert 3 in x.view(2, 2) and 4 not in x.view(2, 2)


@pytest.mark.slow
def test_more_than_two_billion_elements():
    count = 2**31 + 77
    assert wick.full((1,), 0.25).expand(count).sum().item() == np.float32(count / 4)
    assert wick.tensor([1.0, 3.0]).expand(count // 2, 2).var(correction=0).item() == 1
    x = wick.zeros(count, dtype=wick.uint8)
    x[-3] = 9
    assert [x.argmax().item(), x.sum().item(), x.max().item()] == [count - 3, 9, 9]


@pytest.mark.parametrize("dtype", [wick.float16, wick.float32, wick.float64])
@pytest.mark.parametrize("count", [7, 64, 65, 1001, 8193, 100_003])
def test_two_columns_are_summed_apart(dtype, count):
    columns = np.random.default_rng(count).integers(-3, 4, (3, count, 2)) * [1, 2]
    x = wick.tensor(columns).to(dtype)
    for got, want in [
        (x.sum(1), columns.sum(1)),
        (x[:, 1:].sum((0, 1)), columns[:, 1:].sum((0, 1))),
        (x.norm(1, dim=1), abs(columns).sum(1)),
    ]:
        assert wick.equal(got, wick.tensor(want).to(dtype))


def test_one_of_two_columns_may_overflow_on_the_way():
    x = wick.tensor([[3e38, 1.0]]).repeat(9000, 1)
    assert x.mean(0).tolist() == pytest.approx([3e38, 1], rel=1e-6)
    assert x.sum(0).tolist() == [math.inf, 9000]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint32", "int16"])
@pytest.mark.parametrize("count", [16, 63, 64, 129, 257, 1000, 4097, 8193, 100_003])
def test_two_columns_have_their_own_extremes(dtype, count):
    rng = np.random.default_rng(count)
    for planted in (0, 99, math.nan, -math.inf) if "float" in dtype else (0, 99):
        for places in ([0], [count - 1], rng.integers(count, size=3)):
            values = rng.integers(1, 60, (3, count, 2)).astype(dtype)
            values[0, places, 0] = values[1, places, 1] = values[2, :, 1] = planted
            x = wick.from_numpy(values)
            for name in ("min", "max"):
                want, where = getattr(values, name)(1), getattr(values, "arg" + name)(1)
                got = getattr(x, name)(1)
                np.testing.assert_array_equal(got.indices.numpy(), where)
                np.testing.assert_array_equal(got.values.numpy(), want)
                np.testing.assert_array_equal(getattr(x, "a" + name)(1).numpy(), want)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("shape", [(1, 7), (3, 41), (301, 70), (2, 50021), (50021, 2), (700, 1100)])
def test_a_product_of_narrow_floats_is_rounded_once(name, shape):
    logs = np.random.default_rng(1).uniform(-0.005, 0.005, shape)
    x = wick.from_numpy(np.exp(logs)).to(getattr(wick, name))
    for view in (x, x.T, x[:, 1::2]):
        for dim in (0, 1):
            exact = as_numpy(view).astype(np.float64).prod(dim)
            half_ulp = wick.finfo(x.dtype).eps * 0.501
            np.testing.assert_allclose(as_numpy(view.prod(dim)), exact, rtol=half_ulp)


def test_a_float32_product_does_not_overflow_on_the_way():
    x = wick.tensor([2.0**100] * 3 + [2.0**-100] * 3 + [3.0])
    assert x.prod().item() == 3
    assert x[:, None].repeat(1, 40).prod(0).tolist() == [3] * 40
