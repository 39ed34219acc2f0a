"""New, converted and joined tensors beside PyTorch."""

import itertools
import math

import pytest
import wick
from beside_torch import DTYPES, FLOATS, INTEGERS, Named, Sample, agree, samples, shapes
from hypothesis import given
from hypothesis import strategies as st

FORMATS = ["preserve_format", "contiguous_format", "channels_last", "channels_last_3d"]
FORMAT = st.sampled_from(FORMATS).map(Named)


def dtypes(names=DTYPES):
    return st.none() | st.sampled_from(names).map(Named)


def test_full_checks_that_its_value_fits():
    values = [
        True,
        1,
        -1,
        127,
        128,
        256,
        -129,
        2**31,
        2**63 - 1,
        -2.5,
        1e10,
        1e300,
        math.inf,
        math.nan,
        2j,
    ]
    for value, dtype in itertools.product(values, ["bool", *INTEGERS, *DTYPES[-4:]]):
        agree(lambda m, v, dtype: m.full((2,), v, dtype=dtype), value, Named(dtype))


@given(shapes(), st.sampled_from([True, 3, 2.5, 1j]), dtypes(DTYPES[-2:]))
def test_full_takes_its_dtype_from_its_value(shape, value, dtype):
    agree(lambda m, dtype: m.full(shape, value, dtype=dtype), dtype)


@given(st.integers(-1, 4), st.integers(-1, 4), dtypes())
def test_eye(rows, columns, dtype):
    agree(lambda m, dtype: m.eye(rows, columns, dtype=dtype), dtype)


@given(samples(), dtypes())
def test_like(x, dtype):
    agree(lambda m, x, dtype: m.ones_like(x, dtype=dtype), x, dtype)
    agree(lambda m, x, dtype: x.new_full((2, 3), 5, dtype=dtype), x, dtype)


@given(shapes(3, 5).flatmap(lambda shape: samples(shape=shape)), FORMAT)
def test_memory_formats(x, memory_format):
    agree(lambda m, x, f: x.clone(memory_format=f), x, memory_format)
    agree(lambda m, x, f: x.contiguous(memory_format=f), x, memory_format)
    agree(lambda m, x, f: x.is_contiguous(memory_format=f), x, memory_format)


@given(samples(), st.sampled_from([d for d in DTYPES if d != "uint8"]), st.booleans())
def test_to(x, dtype, copy):
    agree(lambda m, x, dtype: x.to(dtype, copy=copy), x, Named(dtype))


QUARTERS = st.integers(-9, 9) | st.integers(-40, 40).map(lambda n: n / 4)


@given(QUARTERS, QUARTERS, QUARTERS, dtypes(FLOATS))
def test_arange(start, end, step, dtype):
    agree(lambda m, dtype: m.arange(start, end, step, dtype=dtype), dtype)


@given(QUARTERS, QUARTERS | st.just(2j), st.sampled_from([-1, 0, 1, 2, 5, 65]), dtypes(DTYPES[-4:]))
def test_linspace(start, end, steps, dtype):
    agree(lambda m, dtype: m.linspace(start, end, steps, dtype=dtype), dtype)


@pytest.mark.parametrize(
    "ends", [(0.0, math.inf), (-1.7e308, 1.7e308), (-0.0, 1.0), (1.0, math.nan)]
)
@pytest.mark.parametrize("steps", [2, 3, 70])
def test_linspace_includes_any_ends_exactly(ends, steps):
    got = wick.linspace(*ends, steps, dtype=wick.float64).tolist()
    assert repr((got[0], got[-1])) == repr(ends)


def test_linspace_includes_large_integers_exactly():
    got = wick.linspace(2**62 + 1, 2**63 - 1, 5, dtype=wick.int64).tolist()
    assert (got[0], got[-1]) == (2**62 + 1, 2**63 - 1)


def test_arange_spans_more_than_the_largest_float():
    got = wick.arange(-(2.0**1023), 2.0**1023, 2.0**1022, dtype=wick.float64)
    assert got.tolist() == [-(2.0**1023), -(2.0**1022), 0, 2.0**1022]


def test_arange_is_exact_above_int64():
    bounds = (2**64 - 9, 2**64 - 1, 3)
    assert wick.arange(*bounds, dtype=wick.uint64).tolist() == list(range(*bounds))


@given(st.data(), shapes(), st.integers(-3, 3), st.sampled_from(["cat", "stack"]))
def test_joining(data, shape, dim, name):
    parts = data.draw(st.lists(samples(shape=shape), min_size=1, max_size=3))
    agree(lambda m, parts: getattr(m, name)(parts, dim), parts, strides=len(shape) < 3)


def test_cat_keeps_channels_last_and_passes_over_an_empty_vector():
    image = Sample("float32", (2, 3, 4, 5), (60, 1, 15, 3))
    for other in [
        image,
        Sample("int8", (2, 1, 4, 5), (20, 20, 5, 1)),
        Sample("float64", (0,), (1,)),
    ]:
        agree(lambda m, parts: m.cat(parts, 1), [other, image])


def test_a_factory_takes_the_dtype_of_out():
    out = Sample("int16", (0,), (1,))
    agree(lambda m, out: m.ones(2, 3, out=out), out)
    agree(lambda m, out: m.arange(5, out=out), out)


@pytest.mark.parametrize("kind", [bool, int, float, complex])
def test_pythons_types_name_dtypes(kind):
    agree(lambda m: (m.ones(2, dtype=kind), m.tensor([1], dtype=kind), m.ones(2).to(kind)))
